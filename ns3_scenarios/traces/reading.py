"""From a trace file or folder, and the `mobility` settings, to trajectories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bridge.contract.plan import MAX_DEVICES
from bridge.support.errors import InputError
from bridge.support.input_file import FileMessages, InputFile
from ns3_scenarios.traces import plausibility, presence
from ns3_scenarios.traces.coordinates import decide, middle, project, to_metres
from ns3_scenarios.traces.detection import detect
from ns3_scenarios.traces.folder import TraceFolder, read_folder
from ns3_scenarios.traces.heights import count_from_ground
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.registry import FORMATS, OTHER_LENGTHS
from ns3_scenarios.traces.samples import Samples, Z
from ns3_scenarios.traces.selection import select
from ns3_scenarios.trajectory import Trajectory


@dataclass(frozen=True)
class Trace:
    # Named by their ids, in natural order. Time 0 is the start of the window.
    trajectories: list[Trajectory]
    # Seconds until the trace or the window ends. Infinite for a trace that only places devices.
    window: float
    # The same, or less if the devices of `ids` have all left by then.
    duration: float
    format: str
    coordinates: str
    notices: list[str]
    # The longitude and latitude of (0, 0), for a trace in degrees.
    centre: tuple[float, float] | None
    # How the file was understood. Its rows have become the trajectories.
    source: Samples


def read_trace(
    path: Path,
    *,
    format: str = "auto",
    coordinates: str = "auto",
    columns: Mapping[str, str | int] | None = None,
    time_unit: float | None = None,
    activity: Path | None = None,
    ids: Sequence[str] = (),
    max_devices: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    max_gap: float | None = None,
    device_limit: float = MAX_DEVICES,
) -> Trace:
    """Read a trace, or raise InputError. The arguments are the `mobility` settings described in docs/traces.md."""
    if end is not None and end <= start:
        raise InputError(f"mobility.end is {end!r}. It takes a time after mobility.start ({start:g}).")
    options = ReadOptions(
        format, "metres" if coordinates in OTHER_LENGTHS else coordinates, activity, columns or {}, time_unit
    )
    file, format, samples = _read(path, options)
    spec = FORMATS[format]
    if activity and "activity" not in spec.settings:
        raise file.error(f"mobility.activity goes with an ns-2 export or the ONE's paths, but this is {format}.")
    for setting, given in ("columns", options.names_columns), ("time_unit", time_unit), ("max_gap", max_gap):
        if given and setting not in spec.settings:
            file.tell(f"mobility.{setting} has no effect on the format {format}.")
    if time_unit and "time_unit" in spec.settings and samples.clock == "seconds":
        samples.clock = f"units of {time_unit:g} s"

    unit, coordinates = coordinates, decide(file, samples, options.coordinates, not spec.sampled or format == "one")
    if coordinates == "metres":
        to_metres(file, samples, unit)
    if spec.sampled:
        plausibility.check_times(file, samples, coordinates)
        presence.mark(samples, max_gap)
    selection = select(file, samples, ids, max_devices, start, end)
    if len(selection.spans) > device_limit:
        raise file.error(
            f"{len(selection.spans):,} devices are more than the {MAX_DEVICES:,} that a run can have. Choose some "
            "with mobility.max_devices, mobility.ids, or mobility.start and mobility.end."
        )
    if options.without_heights:
        for rows in samples.rows.values():
            rows[:, Z] = 0.0
    elif coordinates == "degrees" if samples.altitudes is None else samples.altitudes:
        count_from_ground(file, samples, selection, coordinates)

    # From here on, rows that are left out decide nothing, and so cannot be a reason to refuse the trace.
    centre = middle(samples.rows.values()) if coordinates == "degrees" else None
    samples.rows = {name: samples.rows[name] for name in samples.rows if name in selection.spans}
    if "columns" in spec.settings:
        plausibility.check_ids(file, samples)
    samples.rows = {name: selection.needed(name, rows) for name, rows in samples.rows.items()}
    centre = project(file, samples, selection, centre) if centre else None
    trajectories, guessed = [], bool({"id", "time"} & samples.columns.keys() - options.columns.keys())
    for name, spans in selection.spans.items():
        rows = samples.rows.pop(name)
        if spec.sampled:
            rows = presence.one_for_each_time(file, name, rows, guessed)
            plausibility.check_speeds(file, rows, spans, selection.times(rows))
        trajectories.append(selection.trajectory(name, rows))
    last_exit = max(float(spans[-1, 1]) for spans in selection.spans.values())
    duration = min(selection.length, last_exit) if ids else selection.length
    notices = list(file.notices.values())
    unit = unit if unit in OTHER_LENGTHS else coordinates
    return Trace(trajectories, selection.length, duration, format, unit, notices, centre, samples)


def _read(path: Path, options: ReadOptions) -> tuple[FileMessages, str, Samples]:
    file: FileMessages
    if path.is_dir():
        format, samples = read_folder(file := TraceFolder(path), options)
    else:
        file = InputFile(path)
        format = detect(file, options) if options.format == "auto" else options.format
        with file.blaming_lines():
            samples = FORMATS[format].load().read(file, replace(options, format=format))
    if not samples.rows:
        raise file.error(f"the file is empty: read as {format}, it has no device.")
    return file, format, samples
