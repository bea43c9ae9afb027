"""Reads a folder of files as one trace. A file without ids is the device that it, or its subfolder, is named after."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from bridge.support.errors import InputError
from bridge.support.files import members
from bridge.support.input_file import FileMessages, InputFile, some
from ns3_scenarios.traces import samples as limits
from ns3_scenarios.traces.detection import detect
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.registry import FORMATS
from ns3_scenarios.traces.samples import LINE, TIME, Samples
from ns3_scenarios.trajectory import Floats

# What data sets ship beside their traces: San Francisco's _cabs.txt, GeoLife's labels.txt.
NOT_TRACES = re.compile(r"_.*|(readme|licen[cs]e|labels)(\..*)?", re.IGNORECASE)
# A row's line is stored as this times its file's number, plus the line in that file.
LINES_A_FILE = 10**10


@dataclass
class TraceFolder(FileMessages):
    files: list[Path] = field(default_factory=list)

    def where(self, line: float) -> str:
        number, line = divmod(int(line), LINES_A_FILE)
        return f"{self.files[number].relative_to(self.path)}, {super().where(line)}"


def read_folder(folder: TraceFolder, options: ReadOptions) -> tuple[str, Samples]:
    format = _find_files(folder, options.format, options)
    options = replace(options, format=format, in_folder=True)
    if not FORMATS[format].in_folder:
        allowed = ", ".join(name for name, spec in FORMATS.items() if spec.in_folder)
        raise folder.error(f"a folder may hold {allowed}, but this holds {format}. Name one file in mobility.file.")
    parts: dict[str, list[Floats]] = defaultdict(list)
    recordings: dict[str, list[tuple[float, float]]] = defaultdict(list)
    timesteps, count = [], 0
    for number, (path, device) in enumerate(zip(folder.files, _device_names(folder), strict=True)):
        with (file := InputFile(path, folder.notices)).blaming_lines():
            own = FORMATS[format].load().read(file, options)
        if number == 0:
            first, folder.counted = own, file.counted
        elif (traits := _traits(own)) != _traits(first):
            raise file.error(f"this has {traits}, but {folder.files[0].name} has {_traits(first)}. Make them alike.")
        if own.clock == "none" and "id" not in own.columns:
            raise file.error("no column is known to be the time. Name it with mobility.columns.time.")
        for name, rows in own.rows.items():
            rows[:, LINE] += number * LINES_A_FILE
            parts[name if own.has_ids else device].append(rows)
            if not own.has_ids or name in own.recordings:
                whole = [(rows[0, TIME], rows[-1, TIME])]
                recordings[name if own.has_ids else device] += own.recordings.get(name, whole)
            count += len(rows)
        if count > limits.MAX_SAMPLES:
            raise folder.error(f"the files have more than {limits.MAX_SAMPLES:,} positions. Use a part of them.")
        timesteps += [] if own.timesteps is None else [own.timesteps]
    if "id" not in options.columns:
        _refuse_shared_ids(folder, {name: own for name, own in parts.items() if first.has_ids})
    joined = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    steps = np.unique(np.concatenate(timesteps)) if timesteps else None
    return format, replace(first, rows=joined, recordings=dict(recordings), timesteps=steps)


def _find_files(folder: TraceFolder, format: str, options: ReadOptions) -> str:
    """Those with the commonest ending decide the format. Others are read too if they are traces."""
    everything = members(folder.path)
    by_ending = defaultdict(list)
    for path in everything:
        if path.is_file() and path.stat().st_size and not NOT_TRACES.fullmatch(path.name):
            by_ending[Path(path.name.lower().removesuffix(".gz")).suffix].append(path)
    if not by_ending:
        raise folder.error("the folder holds no trace files.")
    found: dict[str, list[Path]] = defaultdict(list)
    refusals = []
    for paths in sorted(by_ending.values(), key=len, reverse=True):
        try:
            found[detect(InputFile(paths[0]), options)] += paths
        except InputError as error:
            refusals.append((len(paths), error))
    if refusals and refusals[0][0] > max(map(len, found.values()), default=0):
        raise refusals[0][1]
    if format == "auto" and len(found) > 1:
        raise folder.error(f"the files have several formats: {', '.join(found)}. Choose one with mobility.format.")
    format = next(iter(found)) if format == "auto" else format
    if format not in found:
        raise folder.error(f"mobility.format is {format!r}, but the files are {', '.join(found)}.")
    folder.files = sorted(found[format])
    if others := [str(path.relative_to(folder.path)) for path in sorted(set(everything) - set(folder.files))]:
        folder.tell(f"left out, as they are empty or no {format} traces: {some(others)}.")
    return format


def _device_names(folder: TraceFolder) -> list[str]:
    """The first part of each file's path in which the files differ. GeoLife has USER/Trajectory/TRIP.plt."""
    paths = [path.relative_to(folder.path) for path in folder.files]
    if all(path.parent.name == "Trajectory" for path in paths):
        return [path.parent.parent.name or folder.path.name for path in paths]
    common = os.path.commonpath([path.parent for path in paths])
    below = [path.relative_to(common).parts for path in paths]
    return [parts[0] if len(parts) > 1 else Path(parts[0].removesuffix(".gz")).stem for parts in below]


def _traits(samples: Samples) -> str:
    """What files must share if their positions and times are to be compared."""
    clock = "numbers" if samples.clock == "seconds" or samples.clock.startswith("units") else samples.clock
    heights = ", altitudes" if samples.altitudes else ""
    ids = "ids, " if "id" in samples.columns else ""
    return f"{ids}{'degrees' if samples.coordinates == 'degrees' else 'x and y'}{heights} and {clock} for times"


def _refuse_shared_ids(folder: TraceFolder, parts: dict[str, list[Floats]]) -> None:
    """Loggers often call every device 0 or 1. Files that follow one another in time may well share their ids."""
    for name, own in parts.items():
        for earlier, later in pairwise(sorted(own, key=lambda rows: rows[0, TIME])):
            if later[0, TIME] < earlier[-1, TIME]:
                raise folder.error(
                    f"device {name} is also in {folder.where(earlier[0, LINE])} during this time. If each file is a "
                    'device of its own, set mobility.columns.id = "".',
                    later[0, LINE],
                )
