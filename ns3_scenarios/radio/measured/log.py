"""A log of signal strength as rows of numbers: how far apart the two ends were, and what was heard."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bridge.support.codes import MISSING
from bridge.support.errors import InputError
from bridge.support.headers import plain
from bridge.support.numbers import NUMBER, number
from bridge.support.tables import Floats
from ns3_scenarios.radio.measured.columns import Measurements
from ns3_scenarios.radio.measured.where import Condition
from ns3_scenarios.traces.coordinates import projection

Indices = NDArray[np.intp]
# In dBm, and in metres.
WEAKEST, FARTHEST = -170.0, 1e6
# A lowest reading that is so many dB below the next one is no signal.
LONE_GAP = 15.0


@dataclass(frozen=True)
class LogOptions:
    """Those of `hyperprism fit`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    where: Sequence[str] = ()
    silent: Sequence[str] = ()
    floor: float | None = None
    offset: float = 0.0
    fixed_at: tuple[float, float] | None = None


@dataclass(frozen=True)
class Log:
    """The rows of one link stand together, in the order of their times."""

    metres: Floats
    rssi: Floats
    """In dBm, and NaN where nothing was heard."""
    tx_power: Floats
    sent: Floats
    received: Floats
    """Both are NaN if the log counts no frames."""
    link: Indices
    travelled: Floats
    """The metres that the link's two ends have moved so far, added together, or NaN if the log does not tell."""
    place: Indices
    """Rows with the same number have the same two ends in the same places, and so the same shadowing."""

    def __len__(self) -> int:
        return len(self.metres)

    def __getitem__(self, rows: NDArray[np.bool_] | Indices) -> Self:
        return replace(self, **{each.name: getattr(self, each.name)[rows] for each in fields(self)})

    @property
    def heard(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.rssi)

    @property
    def has_counts(self) -> bool:
        return not np.isnan(self.sent[0])


def read_log(path: Path, options: LogOptions, tx_power: float) -> tuple[Log, Measurements]:
    """`tx_power` is for a table without such a column. The table that is returned holds the notices."""
    table = Measurements(path, options.columns)
    conditions = list(map(Condition.parse, options.where))
    # The other conditions come first, since rows that they leave out may have no distance.
    for condition in sorted(conditions, key=lambda each: each.is_on_distance):
        on_distance = condition.is_on_distance
        table.keep(condition.holds(_geometry(table, options)[0]) if on_distance else table.meets(condition))
        if not len(table.lines):
            raise table.file.error(f"no row is left after --where {''.join(condition)!r}.")
    _doubt_bands(table)
    sent, received = _counts(table)
    rssi = _readings(table, options, received)
    if (unread := np.isnan(rssi) & (received > 0)).any():
        notice = f"rows that received frames but have no reading are left out, which is {unread.sum():,} in all."
        table.file.tell(notice, table.lines[unread][0])
    table.keep(~unread)
    (metres, ends), rssi, sent, received = _geometry(table, options), rssi[~unread], sent[~unread], received[~unread]
    powers = table.of("tx_power") if "tx_power" in table.places else np.full(len(metres), tx_power)
    if "tx_power" in table.places:
        table.refuse("tx_power", np.abs(powers) > 100, "which is no power in dBm.")

    names = np.column_stack([_names(table, role) for role in ("sender", "receiver")])
    pairs = np.unique(names, return_inverse=True)[1].reshape(-1, 2)
    link = _numbered(pairs)
    # A link is the same in both directions.
    spots = _numbered(np.concatenate(ends)).reshape(len(ends), -1).T if ends else metres[:, None]
    place = _numbered(np.column_stack([np.sort(pairs), np.sort(spots)]))
    order = np.lexsort((_times(table), link))
    moved = ends or ([metres[:, None]] if "time" in table.places else [])
    steps = sum(np.linalg.norm(np.diff(end[order], axis=0, prepend=end[order[:1]]), axis=1) for end in moved)
    log = Log(metres, rssi, powers, sent, received, link, np.full(len(link), math.nan), place)[order]
    return replace(log, travelled=np.cumsum(steps)) if moved else log, table


def has_positions(table: Measurements) -> bool:
    return bool(_axes(table, "") or _axes(table, "tx_"))


def _counts(table: Measurements) -> tuple[Floats, Floats]:
    """The table loses the rows in which nothing was sent."""
    if len(found := table.places.keys() & {"sent", "received"}) < 2:
        for role in found:
            title = table.titles[table.places.pop(role)]
            table.file.tell(f"{title!r} is not used. Counts need both --column sent and --column received.")
        return np.full(len(table.lines), math.nan), np.full(len(table.lines), math.nan)
    sent, received = table.of("sent"), table.of("received")
    for role, counts in ("sent", sent), ("received", received):
        table.refuse(role, (counts < 0) | (counts % 1 != 0), "which is no number of frames.")
    table.refuse("received", received > sent, "which is more than were sent.")
    if not sent.any():
        raise table.file.error("no row has a frame that was sent.")
    if not sent.all():
        table.file.tell(f"rows in which nothing was sent are left out, which is {(sent == 0).sum():,} in all.")
    table.keep(sent > 0)
    return sent[sent > 0], received[sent > 0]


def _readings(table: Measurements, options: LogOptions, received: Floats) -> Floats:
    codes = [number(code, "--silent") for code in options.silent if NUMBER.fullmatch(code)]
    written = table.of("rssi", MISSING | dict.fromkeys((code.lower() for code in options.silent), math.nan))
    written = np.where(np.isin(written, codes) | (received == 0), math.nan, written)
    if np.isnan(written).all():
        raise table.file.error("nothing was heard in any row.")
    rssi = written + options.offset
    table.refuse(
        "rssi",
        (rssi >= 0) | (rssi < WEAKEST),
        "which is no received power in dBm. If it means that nothing was heard, give it to --silent. If the card has "
        "a scale of its own, give --offset the dB that make it dBm.",
    )
    if options.floor is not None:
        table.refuse("rssi", rssi < options.floor, "which is below --floor. If it means nothing heard, use --silent.")
        return rssi
    lowest, above = np.nanmin(rssi), rssi[rssi > np.nanmin(rssi)]
    piled = (rssi == lowest).sum() >= max(5, len(rssi) / 100, 2 * (above <= lowest + 2).sum())
    if len(set(above)) > 5 and (piled or above.min() > lowest + LONE_GAP):
        table.refuse(
            "rssi",
            rssi == lowest,
            f"as in {(rssi == lowest).sum():,} rows in all, which stand out from the weakest other readings. If that "
            f"means that nothing was heard, add --silent {np.nanmin(written):g}. If it was measured, add --floor "
            f"{lowest:g}.",
        )
    return rssi


def _geometry(table: Measurements, options: LogOptions) -> tuple[Floats, list[Floats]]:
    """The distances, and the ends."""
    ends = _ends(table, options.fixed_at)
    if "distance" in table.places:
        table.refuse("distance", (metres := table.of("distance")) < 0, "but a distance cannot be negative.")
    else:
        metres = np.linalg.norm(ends[0] - ends[1], axis=1)
    for row in np.flatnonzero(~(metres < FARTHEST))[:1]:
        advice = " --fixed-at takes the longitude first." * bool(options.fixed_at)
        raise table.file.error(f"the two ends are {metres[row] / 1000:,.0f} km apart.{advice}", table.lines[row])
    return metres, ends


def _axes(table: Measurements, end: str) -> list[str]:
    pairs = ([f"{end}lon", f"{end}lat"], [f"{end}x", f"{end}y"])
    return next((pair for pair in pairs if table.places.keys() >= set(pair)), [])


def _ends(table: Measurements, fixed_at: tuple[float, float] | None) -> list[Floats]:
    """The places in metres of none, one or both ends."""
    axes = [pair for end in ("", "tx_") if (pair := _axes(table, end))]
    ends = [np.column_stack([table.of(role) for role in pair]) for pair in axes]
    if fixed_at and (len(ends) != 1 or "distance" in table.places):
        raise InputError("--fixed-at is for a table that has the positions of one end only, and no distance.")
    ends += [np.tile(fixed_at, (len(table.lines), 1))] if fixed_at else []
    if "distance" not in table.places and len(ends) == 1:
        raise table.file.error("the table has the positions of one end only. Give the other's with --fixed-at.")
    if "distance" not in table.places and not ends:
        raise table.lacks("the distance, or the positions of the two ends", "distance")
    if len(on_globe := {pair[0].endswith("lon") for pair in axes}) > 1:
        raise table.file.error("one end is in degrees and the other in metres. Give both in the same way.")
    if True in on_globe:
        for pair, end in zip(axes, ends, strict=False):
            for role, degrees, limit in zip(pair, end.T, (180, 90), strict=True):
                table.refuse(role, np.abs(degrees) > limit, "which is not on the globe.")
        plane = projection(tuple(np.quantile(ends[0], 0.5, axis=0, method="higher").tolist()))
        ends = [np.column_stack(plane(*end.T)) for end in ends]
    if table.places.keys() >= {"z", "tx_z"} and len(axes) == 2:
        return [np.column_stack([end, table.of(role)]) for end, role in zip(ends, ("z", "tx_z"), strict=True)]
    for role in ("z", "tx_z"):
        table.places.pop(role, None)
    return ends


def _names(table: Measurements, role: str) -> NDArray[np.str_]:
    if role not in table.places:
        return np.full(len(table.lines), "")
    coded = table.columns[table.places[role]].dictionary_encode()
    names = np.array([" ".join(name.casefold().split()) for name in coded.dictionary.to_pylist()], str)
    return names.take(np.asarray(coded.indices))


def _times(table: Measurements) -> Floats:
    if (place := table.places.get("time")) is None:
        return table.lines.astype(float)
    clock = table.time_reader(place, alone=True)
    return table.values(place, clock) if clock else table.numbers(place)


def _numbered(rows: NDArray[np.generic]) -> Indices:
    """Equal rows get one number, in the order in which they first come."""
    _, first, which = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[which.ravel()]


def _doubt_bands(table: Measurements) -> None:
    for place, title in enumerate(table.titles):
        if re.search("freq|^band$", plain(title)):
            values = [
                number(cell, title) for cell in table.columns[place].unique().to_pylist() if NUMBER.fullmatch(cell)
            ]
            if values and max(values) > 1.2 * min(values):
                table.file.tell(
                    f"{title!r} runs from {min(values):g} to {max(values):g}, and one channel is fitted to all rows. "
                    "Choose a band with --where."
                )
