"""Where a resumed run goes on from, and whether it is still the same run."""

from collections.abc import Mapping

from bridge.support.errors import InputError
from hyperprism import scenario
from hyperprism.config.inputs import Tree
from hyperprism.storage.checkpoints import last_checkpoint
from hyperprism.storage.folder import settings_digest
from hyperprism.storage.reader import RunReader


def last_round(earlier: RunReader, wanted: scenario.Scenario, learn: bool) -> int:
    """The last round that need not be done again."""
    folder, replayed = earlier.folder, wanted.network.recording
    if (earlier.summary.get("algorithm") is not None) != learn:
        command = "network" if learn else "run"
        raise InputError(f"{folder} was made by `hyperprism {command}`. Resume it with that command.")
    if wanted.rounds < (intact := earlier.intact_rounds()):
        raise InputError(f"rounds is {wanted.rounds}, but {folder} already has {intact}.")
    if replayed and folder.samefile(replayed) and (copied := earlier.recording.open()[1].facts.rounds) < wanted.rounds:
        raise InputError(
            f"rounds is {wanted.rounds}, but {folder} holds only {copied} rounds of the recording that it "
            "replays. Name the run that recorded them with --set network.recording=FOLDER."
        )
    return last_checkpoint(folder, intact) if learn else intact


def refuse_changes(earlier: RunReader, tree: Tree, checksums: Mapping[str, str]) -> None:
    """`tree` is the scenario.toml that this run would write. If its digest is the folder's, that file may be lost."""
    stored = tree if earlier.summary.get("settings_sha256") == settings_digest(tree) else earlier.settings
    earlier_checksums = earlier.summary["checksums"]
    before, now = (scenario.flatten(each) | {"groups": list(each["groups"])} for each in (stored, tree))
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
