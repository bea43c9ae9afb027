"""Where a resumed run goes on from, and whether it is still the same run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridge.support.errors import InputError
from hyperprism import scenario
from hyperprism.config.inputs import Tree
from hyperprism.runs.writer import FolderWriter
from hyperprism.storage.checkpoints import last_checkpoint
from hyperprism.storage.folder import read_settings, settings_digest


def last_round(folder: FolderWriter, wanted: scenario.Scenario, learn: bool, summary: Mapping[str, Any]) -> int:
    """The last round that need not be done again. `summary` is the one that the folder already holds."""
    if (summary.get("algorithm") is not None) != learn:
        command = "network" if learn else "run"
        raise InputError(f"{folder.path} was made by `hyperprism {command}`. Resume it with that command.")
    if wanted.rounds < (intact := folder.intact_rounds()):
        raise InputError(f"rounds is {wanted.rounds}, but {folder.path} already has {intact}.")
    if folder.replays_itself and (copied := folder.recording.open()[1].facts.rounds) < wanted.rounds:
        raise InputError(
            f"rounds is {wanted.rounds}, but {folder.path} holds only {copied} rounds of the recording that it "
            "replays. Name the run that recorded them with --set network.recording=FOLDER."
        )
    return last_checkpoint(folder.path, intact) if learn else intact


def refuse_changes(folder: Path, tree: Tree, checksums: Mapping[str, str], summary: Mapping[str, Any]) -> None:
    """`tree` is the scenario.toml that this run would write, and `summary` is the folder's."""
    earlier, earlier_checksums = tree, summary.get("checksums", {})
    if summary.get("settings_sha256") != settings_digest(tree):
        # A setting that the folder's version did not have yet had its default.
        earlier = scenario.validated([("scenario.toml", read_settings(folder, summary))]).tree()
    before, now = (scenario.flatten(each) | {"groups": list(each["groups"])} for each in (earlier, tree))
    changes = [
        f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
        for key in before | now
        if key != "rounds" and before.get(key) != now.get(key)
    ]
    changes += [
        f"{name} has changed" for name, value in checksums.items() if earlier_checksums.get(name, value) != value
    ]
    if changes:
        raise InputError(f"--resume may change only rounds, but {'; '.join(changes)}.")
