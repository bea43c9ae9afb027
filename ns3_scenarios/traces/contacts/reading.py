"""From a contact file and the `network` settings to the contacts of the chosen devices in the chosen time."""

import functools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bridge.contract.plan import MAX_DEVICES
from bridge.contract.rows import Rows, join, select
from bridge.support.input_file import InputFile, look_alikes, natural, some
from bridge.support.parquet import is_parquet
from ns3_scenarios.traces.contacts import one, table
from ns3_scenarios.traces.contacts.intervals import covered
from ns3_scenarios.traces.contacts.options import ContactOptions
from ns3_scenarios.traces.contacts.records import Records
from ns3_scenarios.traces.samples import DECIMALS
from ns3_scenarios.trajectory import Floats

SOCIOPATTERNS_STEP, HAGGLE_SCAN = 20.0, 120.0
QUALITIES = {"rate", "delivery_ratio"}


@dataclass(frozen=True)
class ContactTrace:
    """Time 0 is the start of the window, and devices are numbered by their places in `names`."""

    names: list[str]
    links: Rows
    """The `sender`, `receiver`, `start` and `end` of each time that one device can reach another without a break."""
    qualities: Rows | None
    """The file's own rows in the same form, if they have a `rate` or a `delivery_ratio`. They may overlap."""
    duration: float
    format: str
    sighting: float | None
    """None if the file has no single sighting, or if those carry nothing."""
    notices: list[str]
    source: Records

    def contacts(self, both_ways: bool) -> Rows:
        """The `device`, `other`, `start` and `end` of the times that a pair is linked both ways, or at least one."""
        ends, count = (self.links["sender"], self.links["receiver"]), len(self.names)
        pairs = np.minimum(*ends) * count + np.maximum(*ends)
        pair, start, end = covered(pairs, self.links["start"], self.links["end"], 1 + both_ways)
        return {"device": pair // count, "other": pair % count, "start": start, "end": end}

    def presence(self, timeout: float) -> list[Floats]:
        """For each device, its spans (entry, exit): from a contact's start until it has had none for so long."""
        devices = np.concatenate([self.links["sender"], self.links["receiver"]])
        device, *spans = covered(devices, np.tile(self.links["start"], 2), np.tile(self.links["end"], 2) + timeout)
        return np.split(np.column_stack(spans), np.searchsorted(device, np.arange(1, len(self.names))))


def read_contacts(path: Path, options: ContactOptions, device_limit: float = MAX_DEVICES) -> ContactTrace:
    """An environment asks again for each episode, so the last trace is kept for as long as its file is unchanged."""
    stamp = (status.st_mtime_ns, status.st_size) if path.exists() and (status := path.stat()) else None
    return _read(path, stamp, options, device_limit)


@functools.lru_cache(1)
def _read(path: Path, _: object, options: ContactOptions, device_limit: float) -> ContactTrace:
    file = InputFile(path)
    format, records = _records(file, options)
    if (own := records.rows["sender"] == records.rows["receiver"]).any():
        cause = f"a device meets itself in {own.sum():,} of the rows, and those are left out."
        file.tell(cause, records.rows["line"][own].min())
    rows = select(records.rows, ~own)
    sighting = _sighting(file, format, rows, options.sighting)
    extra = np.where(rows["end"] == rows["start"], sighting or 0.0, 0.0)
    rows |= {"start": rows["start"] - extra} if records.ends_sightings else {"end": rows["end"] + extra}
    rows, duration = _window(file, records, select(rows, rows["end"] > rows["start"]), options)

    names = _devices(file, format, records, rows, options)
    if len(names) > device_limit:
        raise file.error(
            f"{len(names):,} devices are more than the {MAX_DEVICES:,} that a run can have. Choose some with "
            "network.max_devices, network.ids, or network.start and network.end."
        )
    if not options.ids and (alike := next(look_alikes(names), None)):
        cause = f"{alike[0]!r} and {alike[1]!r} may be one device. Spell it one way, or list both in network.ids."
        raise file.error(cause, max(_first_line(records, name) for name in alike))
    numbers = {name: number for number, name in enumerate(names)}
    renumbered = np.array([numbers.get(name, -1) for name in records.names], int)
    rows |= {end: renumbered[rows[end]] for end in ("sender", "receiver")}
    rows = select(rows, (rows["sender"] >= 0) & (rows["receiver"] >= 0))
    if not options.one_way:
        rows = join([rows, rows | {"sender": rows["receiver"], "receiver": rows["sender"]}])
    pair, start, end = covered(pairs := rows["sender"] * len(names) + rows["receiver"], rows["start"], rows["end"])
    links = {"sender": pair // len(names), "receiver": pair % len(names), "start": start, "end": end}
    qualities = rows if QUALITIES & rows.keys() else None
    if qualities and len(covered(pairs, rows["start"], rows["end"], 2)[0]):
        hint = " If each row is one direction, set network.one_way = true." * (not options.one_way)
        file.tell(f"some rows of a pair overlap, and there the lowest rate and delivery ratio count.{hint}")
    return ContactTrace(names, links, qualities, duration, format, sighting, list(file.notices.values()), records)


def _records(file: InputFile, options: ContactOptions) -> tuple[str, Records]:
    is_text = not is_parquet(file)
    if options.format == "one" or (options.format == "auto" and is_text and one.recognises(file)):
        if options.columns:
            raise file.error("network.columns has no effect on the ONE simulator's events. Remove it.")
        format, records = "one", one.read(file, options.time_unit or 1.0)
    else:
        format, records = table.read(file, options)
    if options.one_way and format in ("one", "sociopatterns"):
        raise file.error(f"network.one_way is set, but contacts in the format {format} have no direction. Remove it.")
    return format, records


def _sighting(file: InputFile, format: str, rows: Rows, given: float | None) -> float | None:
    if not (single := rows["end"] == rows["start"]).any():
        if given:
            file.tell("network.sighting has no effect, since every contact has a length.")
        return None
    if given:
        return given
    line, some_rows = rows["line"][single].min(), f"{single.sum():,} of {len(single):,} contacts"
    if format == "haggle":
        file.tell(
            f"{some_rows} are single sightings, and are taken to last {HAGGLE_SCAN:g} s, like a scan at Infocom 2005. "
            "Set network.sighting to the time between your trace's scans.",
            line,
        )
        return HAGGLE_SCAN
    steps = np.diff(np.unique(rows["start"]))
    if format == "sociopatterns" and not (steps % SOCIOPATTERNS_STEP).any():
        if len(steps) and steps.min() > SOCIOPATTERNS_STEP:
            file.tell(f"a row is taken to last {SOCIOPATTERNS_STEP:g} s. If scans are rarer, set network.sighting.")
        return SOCIOPATTERNS_STEP
    if single.all():
        step = f" The closest times are {steps.min():g} s apart." if len(steps) else ""
        raise file.error(
            f"the contacts have no length. Set network.sighting to the seconds that one lasts.{step}", line
        )
    file.tell(f"{some_rows} have no length, and carry nothing unless network.sighting gives them one.", line)
    return None


def _window(file: InputFile, records: Records, rows: Rows, options: ContactOptions) -> tuple[Rows, float]:
    """The rows cut to the window and on its clock, and the window's length."""
    if not len(rows["start"]) and not (records.declared and records.length):
        raise file.error("the file has no contact between two devices.")
    origin = rows["start"].min() if records.origin is None else records.origin
    length = round(float((rows["end"] - origin).max(initial=records.length)), DECIMALS)
    if options.start >= length:
        raise file.error(
            f"network.start is {options.start:g} s, but the trace lasts only {length:g} s. It counts from the trace's "
            "own start."
        )
    duration = min(length, options.end or math.inf) - options.start
    rows |= {
        name: np.round(rows[name] - origin - options.start, DECIMALS).clip(0, duration) for name in ("start", "end")
    }
    return select(rows, rows["end"] > rows["start"]), duration


def _devices(file: InputFile, format: str, records: Records, rows: Rows, options: ContactOptions) -> list[str]:
    """Those of `ids` in that order, or else all that have a contact in the window, in natural order."""
    known = {*records.names, *records.declared}
    if unknown := [name for name in options.ids if name not in known]:
        raise file.error(f"network.ids has {unknown[0]!r}, but the trace's ids are {some(sorted(known, key=natural))}.")
    outsiders = _outsiders(records) if format == "haggle" and not options.ids else []
    if outsiders:
        file.tell(
            f"the ids after the last observer's ({some(outsiders, 3)}) are taken for outsiders, and are left out. "
            "network.ids can name them."
        )
    wanted = set(options.ids) or known - set(outsiders)
    inside = np.array([name in wanted for name in records.names], bool)
    rows, first = select(rows, inside[rows["sender"]] & inside[rows["receiver"]]), np.full(len(inside), np.inf)
    for end in "sender", "receiver":
        np.minimum.at(first, rows[end], rows["start"])
    met = {name: time for name, time in zip(records.names, first.tolist(), strict=True) if time < math.inf}
    if not met and not records.declared:
        raise file.error(
            f"no two devices{' of network.ids' * bool(options.ids)} meet from network.start to network.end."
        )
    names = list(options.ids) or sorted({*met, *records.declared}, key=natural)
    if alone := [name for name in names if name not in met]:
        file.tell(f"these devices meet nobody, so they learn alone: {some(alone)}.")
    if absent := sorted(wanted - set(names), key=natural):
        file.tell(f"left out, as they meet nobody from network.start to network.end: {some(absent)}.")
    earliest = set(sorted(names, key=lambda name: met.get(name, math.inf))[: options.max_devices])
    return [name for name in names if name in earliest]


def _first_line(records: Records, name: str) -> int:
    rows, own = records.rows, np.array(records.names) == name
    return int(min(rows["line"][own[rows["sender"]] | own[rows["receiver"]]], default=0))


def _outsiders(records: Records) -> list[str]:
    """Haggle numbers the participants first, and only those observe. A file that lists a pair one way cannot tell."""
    seen, observer, count = records.rows["sender"], records.rows["receiver"], len(records.names)
    if not (np.isin(seen * count + observer, observer * count + seen) & (seen != observer)).any():
        return []
    last = max(natural(records.names[place]) for place in np.unique(observer))
    return sorted((name for name in records.names if natural(name) > last), key=natural)
