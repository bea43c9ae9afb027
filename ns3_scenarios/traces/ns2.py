"""Reads ns-2 movement files, as written by setdest, BonnMotion and SUMO."""

import math
import re
from collections.abc import Callable

import numpy as np

from ns3_scenarios.traces.coordinates import surface_distance
from ns3_scenarios.traces.numbers import number
from ns3_scenarios.traces.samples import LINE, TIME, Collector, Samples, X, Y, Z
from ns3_scenarios.traces.source import Source, quoted
from ns3_scenarios.traces.times import MAX_SECONDS, seconds
from ns3_scenarios.trajectory import Floats

ORDER = r"\$node_?\((?P<id>[^)\s]+)\)\s+(?:set\s+(?P<axis>[XYZ])_\s+([^\s\";]+)|setdest\s+(\S+)\s+(\S+)\s+([^\s\";]+))"
COMMAND = re.compile(rf'\s*(?:\$ns_?\s+at\s+(?P<time>\S+)\s+"\s*)?{ORDER}\s*(?(time)")[\s;]*(?:#.*)?\s*')
# setdest also writes the hop counts that ns-2's routing oracle needs.
NO_MOVEMENT = re.compile(r'\s*(#.*|set god_ \[God instance\]|(\$ns_?\s+at\s+\S+\s+")?\$god_\s[-\w\s]*(?(2)")[\s;]*)\s*')
# Commands without a time take effect before those at time 0.
AT_LOAD = -1.0

Distance = Callable[[list[float], list[float]], float]


def read(source: Source, coordinates: str) -> Samples:
    commands = Samples(_commands(source)).rows
    # SUMO introduces each device with a setdest to where it stands. Such a file says nothing about the time before.
    entries = [_introduction(rows) for rows in commands.values()]
    introduced = None not in entries
    origin = min(entry for entry in entries if entry is not None) if introduced and entries else 0.0
    distance = surface_distance() if coordinates == "degrees" else math.dist
    rows = {name: _follow(source, name, commands.pop(name), origin, distance) for name in list(commands)}
    return Samples(rows, lacks_departures=introduced and len(set(entries)) > 1)


def _commands(source: Source) -> dict[str, Floats]:
    """A setdest is a row (time, x, y, speed, line). A set is (time, axis, value, -1, line)."""
    collector = Collector()
    for line, text in source.lines():
        command = COMMAND.fullmatch(text)
        try:
            if command:
                when, name, axis, value, x, y, pace = command.groups()
                time = seconds(when) if when else AT_LOAD if axis else 0.0
                if when and time < 0:
                    raise ValueError(f"time is negative ({when}).")
                if axis:
                    collector.add(name, time, "XYZ".index(axis), number(value, f"{axis}_"), -1, line)
                    if text.endswith(value):
                        source.doubt_ending(line)
                elif (speed := number(pace, "speed")) < 0:
                    raise ValueError(f"speed is negative ({pace}).")
                else:
                    collector.add(name, time, number(x, "x"), number(y, "y"), speed, line)
            elif not NO_MOVEMENT.fullmatch(text):
                if collector.count or re.search(r"\$|node_|[XYZ]_", text):
                    raise ValueError(_complaint(text))
                source.skip_title(text, line)
        except ValueError as error:
            raise source.error(str(error), line) from None
    return collector.tables()


def _complaint(text: str) -> str:
    if "$g(" in text:
        return "this is SUMO's activity file. Give it as mobility.activity, and the movement as mobility.file."
    if re.search(r"RoutingAgent|setdest(\s+[-+.\d]\S*){4}", text):
        return (
            "this has more than X Y SPEED, as BonnMotion's export has in 3D and for DisasterArea. Use the 3D "
            "movements file itself, or export DisasterArea with `NSFile -d`."
        )
    cause = "is not a movement command" if text.endswith("\n") else "is cut short"
    return f"""{quoted(text)} {cause}. Expected $ns_ at TIME "$node_(ID) setdest X Y SPEED" or $node_(ID) set X_ X."""


def _introduction(commands: Floats) -> float | None:
    """The time of the device's first command, if that sends it to where it already is."""
    placed = commands[commands[:, TIME] == AT_LOAD]
    if len(placed) == len(commands):
        return None
    place = dict(placed[:, [X, Y]].tolist())
    time, x, y, speed, _ = commands[len(placed)].tolist()
    return time if speed >= 0 and (x, y) == (place.get(0), place.get(1)) else None


def _follow(source: Source, name: str, commands: Floats, origin: float, distance: Distance) -> Floats:
    """The waypoints of a device that obeys these commands. Each command ends the journey that is under way."""
    here = [math.nan, math.nan, 0.0]
    waypoints: list[list[float]] = []
    for time, x, y, speed, line in commands.tolist():
        time = max(time, origin)
        if waypoints and waypoints[-1][TIME] > time:
            arrival, departure = waypoints.pop(), waypoints[-1]
            share = (time - departure[TIME]) / (arrival[TIME] - departure[TIME])
            here = [departure[axis] + share * (arrival[axis] - departure[axis]) for axis in (X, Y, Z)]
        placed = not math.isnan(here[0] + here[1])
        if placed and waypoints[-1][TIME] < time:
            waypoints.append([time, *here, line])
        if speed < 0:
            here[int(x)] = y
            if not math.isnan(here[0] + here[1]):
                waypoints.append([time, *here, line])
        elif not placed:
            raise source.error(f"device {name} moves, but has no set X_ and set Y_ to start from.", line)
        elif speed > 0:
            travel = distance(here[:2], [x, y]) / speed
            if not travel < MAX_SECONDS:
                raise source.error(f"device {name} would never reach ({x:g}, {y:g}) at speed {speed:g}.", line)
            here = [x, y, here[2]]
            waypoints.append([time + travel, *here, line])
    if not waypoints:
        raise source.error(f"device {name} needs both set X_ and set Y_.", commands[0, LINE])
    if waypoints[0][TIME] > origin:
        waypoints.insert(0, [origin, *waypoints[0][X:]])
    return np.array(waypoints)
