"""Write the commit into wheels and sdists, which have no checkout to ask."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CommitHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        provenance = runpy.run_path(str(Path(self.root, "hyperprism", "storage", "provenance.py")))
        self._scratch = tempfile.TemporaryDirectory()
        if version != "editable" and not provenance["STAMP"].exists() and (commit := provenance["commit"]()):
            stamp = Path(self._scratch.name, provenance["STAMP"].name)
            stamp.write_text(commit)
            build_data["force_include"][str(stamp)] = f"hyperprism/{stamp.name}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
