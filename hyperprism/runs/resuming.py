"""Where a resumed run goes on from, and whether it is still the same run."""

import contextlib
import shlex
from collections.abc import Mapping

from bridge.support.errors import InputError
from hyperprism.config.derived import DERIVED
from hyperprism.config.resolved import Scenario
from hyperprism.config.trees import Tree, flatten, without
from hyperprism.storage.checkpoints import last_checkpoint
from hyperprism.storage.folder import BY_AGENT, settings_digest
from hyperprism.storage.reader import RunReader


def continued(earlier: RunReader, asked: Scenario) -> Scenario:
    """What the user leaves to follow from other settings stays as the run began, although a default may have changed.

    A damaged folder, or a change that is not allowed, is reported later.
    """
    with contextlib.suppress(InputError):
        stored, given = flatten(earlier.settings), flatten(asked.tree()).keys() - asked.stored()["derived"].keys()
        return asked.changed((name, stored[name]) for name in DERIVED.keys() & stored.keys() - given)
    return asked


def last_round(earlier: RunReader, wanted: Scenario, learn: bool) -> int:
    """The last round that need not be done again."""
    folder, replayed = earlier.folder, wanted.network.recording
    if earlier.summary.get(BY_AGENT):
        raise InputError(f"{folder} is an episode, which cannot go on without its agent.")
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
    before, now = (flatten(without(each, ("derived",))) | {"groups": list(each["groups"])} for each in (stored, tree))
    changes = [
        f"{key} was {before.get(key)!r} and is now {now.get(key)!r}"
        for key in before | now
        if key != "rounds" and before.get(key) != now.get(key)
    ]
    changes += [
        f"{name} has changed" for name, value in checksums.items() if earlier_checksums.get(name, value) != value
    ]
    folder = shlex.quote(str(earlier.folder))
    if changes:
        raise InputError(
            f"--resume may change only rounds, but {'; '.join(changes)}. To go on with the settings and the files that "
            f"the folder holds: hyperprism run {folder} --resume"
        )
    if earlier.corrections:
        raise InputError(
            f"{earlier.folder} cannot be resumed, because its results have been corrected since. "
            f"{' '.join(earlier.corrections)} To run it anew: hyperprism run {folder}"
        )
