"""Reads ns-2 movement files, as written by setdest, BonnMotion and SUMO."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import number
from bridge.support.times import MAX_SECONDS, seconds
from ns3_scenarios.traces.coordinates import surface_distance
from ns3_scenarios.traces.formats.ns2_activity import apply_activity
from ns3_scenarios.traces.options import ReadOptions
from ns3_scenarios.traces.presence import joined
from ns3_scenarios.traces.samples import LINE, MAX_COORDINATE, TIME, Collector, Samples, X, Y, Z
from ns3_scenarios.trajectory import Floats

ORDER = r"\$node_?\((?P<id>[^)\s]+)\)\s+(?:set\s+(?P<axis>[XYZ])_\s+([^\s\";]+)|setdest\s+(\S+)\s+(\S+)\s+([^\s\";]+))"
AT = r'\s*(?:\$ns_?\s+at\s+(?P<time>\S+)\s+"\s*)?{}\s*(?(time)")[\s;]*(?:#.*)?\s*'
COMMAND = re.compile(AT.format(ORDER))
# ns-2 has "on" and "off". ETH Zurich's vehicular traces say "switch ON" and "switch OFF".
SWITCH = re.compile(AT.format(r"\$node_?\((?P<id>[^)\s]+)\)\s+(?:switch\s+)?(?P<state>(?i:on|off))"))
# setdest also writes the hop counts that ns-2's routing oracle needs.
NO_MOVEMENT = re.compile(r'\s*(#.*|set god_ \[God instance\]|(\$ns_?\s+at\s+\S+\s+")?\$god_\s[-\w\s]*(?(2)")[\s;]*)\s*')
# Commands without a time take effect before those at time 0.
AT_LOAD = -1.0

# For each device, (time, whether it is switched on, line).
Switches = dict[str, list[tuple[float, bool, int]]]
Distance = Callable[[list[float], list[float]], float]


def recognises(file: InputFile, options: ReadOptions) -> bool:
    return any(re.match(r"\s*\$(node_?\(|ns_?\s|god_\s)", text) for _, text in file.head)


def read(file: InputFile, options: ReadOptions) -> Samples:
    switches: Switches = defaultdict(list)
    commands = Samples(_commands(file, switches)).rows
    # SUMO introduces each device with a setdest to where it stands. Such a file says nothing about the time before.
    entries = [_introduction(rows) for rows in commands.values()]
    introduced = None not in entries and not switches
    origin = min(entry for entry in entries if entry is not None) if introduced and entries else 0.0
    distance = surface_distance() if options.coordinates == "degrees" else math.dist
    samples = Samples({name: _follow(file, name, commands.pop(name), origin, distance) for name in list(commands)})
    for name, events in switches.items():
        if name not in samples.rows:
            raise file.error(f"device {name} is switched, but has no set X_ and set Y_.", events[0][2])
        samples.spans[name], samples.time_zero = _switched_on(events), 0.0
    if options.activity and switches:
        raise file.error("the file switches its devices on and off itself. Remove mobility.activity.")
    if options.activity and samples.rows:
        with (activity := InputFile(options.activity, file.notices)).blaming_lines():
            apply_activity(activity, samples)
    elif introduced and len(set(entries)) > 1:
        file.tell("this looks like SUMO's export. Without mobility.activity, every vehicle is present throughout.")
    return samples


def _switched_on(events: list[tuple[float, bool, int]]) -> Floats:
    """Before its first switch a device is in the other state."""
    events = sorted(events, key=lambda event: event[0])
    since, periods = None if events[0][1] else 0.0, []
    for time, on, _ in [*events, (math.inf, False, 0)]:
        if not on and since is not None and since < time:
            periods.append((since, time))
        since = None if not on else time if since is None else since
    return joined(periods)


def _commands(file: InputFile, switches: Switches) -> dict[str, Floats]:
    """A setdest is a row (time, x, y, speed, line). A set is (time, axis, value, -1, line)."""
    collector = Collector()
    for line, text in file.lines():
        command = COMMAND.fullmatch(text)
        if command:
            when, name, axis, value, x, y, pace = command.groups()
            time = seconds(when) if when else AT_LOAD if axis else 0.0
            if when and time < 0:
                raise ValueError(f"time is negative ({when}).")
            if axis:
                collector.add(name, time, "XYZ".index(axis), number(value, f"{axis}_"), -1, line)
                if text.endswith(value):
                    file.doubt_ending(line)
            elif (speed := number(pace, "speed")) < 0:
                raise ValueError(f"speed is negative ({pace}).")
            else:
                # A huge speed stands for a jump, as to the place where a device waits while it is switched off.
                collector.add(name, time, number(x, "x"), number(y, "y"), min(speed, MAX_COORDINATE), line)
        elif switch := SWITCH.fullmatch(text):
            if (time := seconds(switch["time"] or "0")) < 0:
                raise ValueError(f"time is negative ({switch['time']}).")
            switches[switch["id"]].append((time, switch["state"].lower() == "on", line))
        elif not NO_MOVEMENT.fullmatch(text):
            if collector.count or re.search(r"\$|node_|[XYZ]_", text):
                raise ValueError(_complaint(text))
            file.skip_title(text, line)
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


class _Journey(NamedTuple):
    start: tuple[float, float]
    goal: tuple[float, float]
    seconds: float

    def resumed(self, time: float, here: list[float]) -> list[list[float]]:
        """The waypoints after a timed set, as ns-2's MobileNode::update_position makes them.

        The set only overwrites a coordinate. Each axis keeps the velocity of the last setdest, even after an arrival,
        until it reaches the destination. An axis that was set beyond the destination is put back on it.
        """
        place, arrivals = list(here), {}
        for axis, (start, goal) in enumerate(zip(self.start, self.goal, strict=True)):
            share = (goal - here[axis]) / (goal - start) if goal != start else 0.0
            if share < 0:
                place[axis] = goal
            elif 0 < share * self.seconds < MAX_SECONDS:
                arrivals[axis] = share * self.seconds
        waypoints = [[time, *place]] if place != here else []
        for elapsed in sorted(set(arrivals.values())):
            point = list(place)
            for axis, needed in arrivals.items():
                point[axis] = self.goal[axis] + (place[axis] - self.goal[axis]) * max(0.0, 1 - elapsed / needed)
            waypoints.append([time + elapsed, *point])
        return waypoints


def _follow(file: InputFile, name: str, commands: Floats, origin: float, distance: Distance) -> Floats:
    """The waypoints of a device that obeys these commands. A setdest ends the journey that is under way."""
    journey: _Journey | None = None
    last_set = 0
    here = [math.nan, math.nan, 0.0]
    waypoints: list[list[float]] = []
    for time, x, y, speed, line in commands.tolist():
        time = max(time, origin)
        if last_set and waypoints[last_set - 1][TIME] == time:
            # ns-2 moves a device only once time has passed, so the commands of one moment go on from the last set.
            del waypoints[last_set:]
            here = waypoints[-1][X:LINE]
        last_set = 0
        if waypoints and waypoints[-1][TIME] > time:
            while waypoints[-1][TIME] > time:
                arrival = waypoints.pop()
            departure = waypoints[-1]
            share = (time - departure[TIME]) / (arrival[TIME] - departure[TIME])
            here = [departure[axis] + share * (arrival[axis] - departure[axis]) for axis in (X, Y, Z)]
        placed = not math.isnan(here[0] + here[1])
        if placed and waypoints[-1][TIME] < time:
            waypoints.append([time, *here, line])
        if speed < 0:
            here[int(x)] = y
            if not math.isnan(here[0] + here[1]):
                waypoints.append([time, *here, line])
                last_set = len(waypoints)
            if journey and (onward := journey.resumed(time, here)):
                waypoints += [[*waypoint, line] for waypoint in onward]
                here = onward[-1][X:]
                file.tell("as in ns-2, a device goes on to its last setdest after a timed set X_, Y_ or Z_.", line)
        elif not placed:
            raise file.error(f"device {name} moves, but has no set X_ and set Y_ to start from.", line)
        elif speed == 0:
            journey = _Journey((here[0], here[1]), (x, y), math.inf)
        else:
            travel = distance(here[:2], [x, y]) / speed
            if not travel < MAX_SECONDS:
                raise file.error(f"device {name} would never reach ({x:g}, {y:g}) at speed {speed:g}.", line)
            journey = _Journey((here[0], here[1]), (x, y), travel)
            here = [x, y, here[2]]
            waypoints.append([time + travel, *here, line])
    if not waypoints:
        raise file.error(f"device {name} needs both set X_ and set Y_.", commands[0, LINE])
    if waypoints[0][TIME] > origin:
        waypoints.insert(0, [origin, *waypoints[0][X:]])
    return np.array(waypoints)
