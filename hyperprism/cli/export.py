"""`hyperprism export`: a run's contacts for another simulator."""

from pathlib import Path

from bridge.support.errors import InputError
from bridge.support.files import write_text
from hyperprism.analysis.results import Run
from ns3_scenarios.traces.contacts import one


def export(folder: Path, out: Path) -> str:
    """Hosts have the numbers of the devices. The cloud has no radio, and is no host."""
    run = Run(folder)
    if run.metrics.empty:
        raise InputError(f"{folder} has no finished round, so it has no contacts.")
    if out.exists() and not (out.is_file() and one.is_export(out)):
        raise InputError(f"{out} exists, and is not an earlier export. Name another file with --out.")
    contacts = {name: run.contacts[name].to_numpy() for name in ("device", "other", "start", "end")}
    hosts, seconds = len(run.devices) - run.reader.scenario.backhaul.cloud, run.metrics["time"].iloc[-1]
    out.parent.mkdir(parents=True, exist_ok=True)
    write_text(out, "".join(one.lines_of(contacts, hosts, seconds)))
    return f"{out}: {len(run.contacts):,} contacts between {hosts:,} hosts in {seconds:,g} s"
