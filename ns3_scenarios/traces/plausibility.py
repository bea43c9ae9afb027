"""Catches ids and times that can be read, but would make movement that never happened."""

import re

import numpy as np

from bridge.support.input_file import FileMessages, look_alikes
from ns3_scenarios.traces.samples import LINE, PLACE, TIME, Samples
from ns3_scenarios.trajectory import Floats

SUMMARY = re.compile(r"(grand |sub)?totals?|sum|mean|average")
# A spreadsheet stores a date as days since 1900. These span 1982 to 2091.
DAY_NUMBERS = (30_000, 70_000)
# Metres a second.
CREEP, TOO_FAST = 0.05, 1000.0
DAY, LONG_STEP = 86_400.0, 10_000.0
METRES_A_DEGREE = 111e3


def check_ids(file: FileMessages, samples: Samples) -> None:
    for name, rows in samples.rows.items():
        if SUMMARY.fullmatch(name.lower().strip(" .:#")) and len(rows) == 1:
            raise file.error(f"{name!r} looks like a summary and not a device. Remove the row.", rows[0, LINE])
    for name, other in look_alikes(samples.rows):
        line = samples.rows[name][0, LINE]
        file.tell(f"{name!r} and {other!r} are spelled differently, so they are two devices.", line)


def check_times(file: FileMessages, samples: Samples, coordinates: str) -> None:
    first, last = samples.extent()
    if samples.clock == "times of day" and last < DAY:
        moments = np.unique(np.concatenate([rows[:, TIME] for rows in samples.rows.values()]))
        if len(moments) > 1 and np.diff(moments).max() > 0.75 * DAY:
            raise file.error("the times of day seem to pass midnight. Give dates, or count on with 24:00:00.")
    if not samples.clock_assumed:
        return
    speed = samples.typical_speed() * (METRES_A_DEGREE if coordinates == "degrees" else 1)
    steps = np.concatenate([np.diff(rows[:1000, TIME]) for rows in samples.rows.values()])
    step = float(np.median(steps[steps > 0])) if steps.any() else 0.0
    # Phones report POSIX time every few minutes and mostly lie still, and two rows far apart may just mean "for ever".
    long_steps = step >= (LONG_STEP if 1e8 < first < 1e10 or not speed else LONG_STEP / 100)
    if long_steps and speed < CREEP and (speed or len(steps) > len(samples.rows)):
        raise file.error(
            f"if the column {samples.columns['time']!r} holds seconds, the trace lasts {last - first:,.0f} s in steps "
            f"of {step:,.0f} s, and devices move at {speed:.2g} m/s. Set mobility.time_unit to the seconds in one of "
            "its units: 0.001 for milliseconds, 1e-6 for microseconds, or 1 if they are seconds."
        )
    if DAY_NUMBERS[0] < first < last < DAY_NUMBERS[1] and speed > TOO_FAST:
        raise file.error(
            f"with times such as {first} in seconds, devices move at {speed:,.0f} m/s. If these are a spreadsheet's "
            "day numbers, set mobility.time_unit = 86400, or save them as dates.",
            next(iter(samples.rows.values()))[0, LINE],
        )


def check_speeds(file: FileMessages, rows: Floats, spans: Floats, times: Floats) -> None:
    """`rows` are in metres, with one for each of `times`."""
    speeds = np.linalg.norm(np.diff(rows[:, PLACE], axis=0), axis=1) / np.maximum(np.diff(times), 1e-6)
    for row in rows[1:][(speeds > TOO_FAST) & ~np.isin(times[1:], spans[:, 0])][:1]:
        file.tell(f"a device moves at over {TOO_FAST:,.0f} m/s. Is the position wrong, or a column or unit?", row[LINE])
