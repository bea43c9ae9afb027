"""Before the first round: write the settings that will really be used, the inputs and the devices to the folder."""

import itertools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bridge.contract.report import Roster
from bridge.support.errors import InputError, RunError
from bridge.support.files import checksum, write_text
from hyperprism.config import inputs
from hyperprism.config.resolved import Scenario
from hyperprism.config.toml_files import to_toml
from hyperprism.runs import resuming
from hyperprism.runs.writer import FolderWriter
from hyperprism.storage.columns import metric_names
from hyperprism.storage.folder import EXTERNAL, settings_digest
from hyperprism.storage.reader import RunReader
from hyperprism.storage.summary_file import SummaryFile

if TYPE_CHECKING:
    from hyperprism.runs.training import Training


def prepare(
    scenario: Scenario,
    roster: Roster,
    training: "Training | None",
    earlier: RunReader | None,
    summary: SummaryFile,
    notices: list[str],
    remote: bool,
) -> tuple[Scenario, FolderWriter]:
    """The returned scenario has the values that the network and the learner decided, such as the device count."""
    facts, done = roster.facts, summary.content["rounds"]
    used = _settled(scenario, facts.settled | {"rounds": facts.rounds} | (training.settled if training else {}), roster)
    stored = inputs.stored_names(used.tree())
    tree = inputs.map_files(used.stored(), lambda _, file: stored[Path(file)])
    if used.network.source.recorded:
        tree["network"]["recording"] = "."
    checksums = {name: checksum(file) for file, name in stored.items()}
    checksums |= training.dataset.checksums if training else {}
    notices = notices + facts.notices + (training.notices if training else [])
    source: str = used.network.kind
    if remote and "versions.hyperprism" not in facts.made_by:
        source = EXTERNAL
        notices.append("The reports come from another simulator, which the network settings may not describe.")
    if earlier:
        resuming.refuse_changes(earlier, tree, checksums)
        if (earlier.summary.get("network") == EXTERNAL) != (source == EXTERNAL):
            raise InputError(f"{earlier.folder} was begun with another simulator. Resume it with that one.")
        if training and done:
            training.restore(earlier.folder, done)
        if done and earlier.unmeasured:
            summary.content["unmeasured"] = earlier.unmeasured
        earlier.upgrade()

    folder = FolderWriter(summary.folder, training is not None, used.network.recording)
    summary.writable = True
    if training:
        summary.score_by(training.metrics)
        summary.content |= training.facts()
    summary.save(
        dataset=training.dataset.title if training else None,
        network=source,
        engine=facts.made_by.get("engine"),
        settings_sha256=settings_digest(tree),
        checksums=checksums,
        notices=notices,
        **({"network_host": {key: facts.made_by[key] for key in facts.made_by if key != "engine"}} if remote else {}),
    )
    # scenario.toml refers to these copies, so they must be written before it.
    folder.store_inputs(stored, used.plan(), roster)
    write_text(folder.path / "scenario.toml", to_toml(tree), durable=True)
    folder.write_devices(training.described(roster.devices) if training else roster.devices)
    folder.continue_after(done, metric_columns(used, training))
    return used, folder


def metric_columns(scenario: Scenario, training: "Training | None") -> list[str]:
    """Those of metrics.csv. A protocol may add more in any round."""
    plan, scores = scenario.outline, training.scores if training else []
    assert plan
    ours = metric_names(scores, plan.served, scenario.is_wired, plan.closed_loop, scenario.learning.partial_merge)
    return ours + (training.columns() if training else [])


def _settled(scenario: Scenario, changes: dict[str, Any], roster: Roster) -> Scenario:
    if (period := scenario.schedule.period) != roster.facts.period:
        raise InputError(f"schedule.period is {period:g} s, but the network's is {roster.facts.period:g} s.")
    try:
        return scenario.changed(itertools.starmap(_by_group, (changes | {"devices": roster.devices.num_rows}).items()))
    except InputError as error:
        raise RunError(f"The roster settles settings that are not valid: {roster.facts.settled!a:.300}.") from error


def _by_group(key: str, value: Any) -> tuple[str, Any]:
    """A group's name may hold quotes and dots, so it cannot be part of a dotted name."""
    found = re.fullmatch(r'groups\."(.*)"\.mobility\.(\w+)', key)
    return ("groups", {found[1]: {"mobility": {found[2]: value}}}) if found else (key, value)
