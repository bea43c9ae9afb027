"""Copies of a study's inputs, taken as it starts, so that all of its runs use one version of each."""

import shutil
from pathlib import Path

from bridge.support import plugins
from bridge.support.errors import InputError
from hyperprism.config import inputs
from hyperprism.config.trees import Tree
from learner.data import user_data
from learner.settings import Data, Learning


class Snapshot:
    """Each input has a folder of its own. A recording is a run folder, which does not change, and is not copied."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._copies, self._digests = folder, dict[str, str](), dict[str, str]()

    def digest(self, setting: str, file: str) -> str:
        if file not in self._digests:
            self._digests[file] = inputs.fingerprint(
                setting, file if setting == "network.recording" else self._copy(file)
            )
        return self._digests[file]

    def returned(self, data: Data, learning: Learning) -> str | None:
        """The digest of what a data function returned."""
        if (function := plugins.REFERENCE.fullmatch(dataset := data.dataset)) and dataset not in self._digests:
            self._digests[dataset] = user_data.keep_returned(data, learning, Path(self._copy(function["file"])))
        return self._digests[dataset] if function else None

    def on_copies(self, settings: Tree) -> Tree:
        return inputs.map_files(settings, lambda _, file: self._copy(file))

    def with_originals(self, message: str) -> str:
        for file, copy in self._copies.items():
            message = message.replace(copy, file)
        return message

    def _copy(self, file: str) -> str:
        if file not in self._copies:
            source, copy = Path(file), self._folder / str(len(self._copies)) / Path(file).name
            try:
                copy.parent.mkdir()
                (shutil.copytree if source.is_dir() else shutil.copyfile)(source, copy)
            except OSError as error:
                raise InputError(f"{file} cannot be copied to {self._folder}: {error.strerror or error}.") from error
            if source.suffix == ".py":
                # The plug-in finds the files beside it through its __file__.
                plugins.beside(copy, "origin").symlink_to(source)
            self._copies[file] = str(copy)
        return self._copies[file]
