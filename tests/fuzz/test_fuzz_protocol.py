import functools
import math

import pyarrow as pa
from fuzzing import damaged, fuzz
from hypothesis import strategies as st
from support import IDEAL, learner, network, scenario

from bridge.contract import validation
from bridge.contract.report import Report, Roster
from bridge.contract.wire import Packet, WireRequest
from hyperprism.runs import hosts
from hyperprism.storage import metrics
from ns3_scenarios.energy import EnergyMeter

TINY = IDEAL | {"devices": 3, "rounds": 2, "network.density": 1, "learning.local_steps": 1, "learning.batch_size": 1}
ALGORITHMS = ["dpsgd", "swarm-sgd", "feddc"]
CELLS = [
    None,
    0,
    1,
    2,
    -1,
    3,
    2**31 - 1,
    0.0,
    4.9,
    -1e300,
    1e300,
    math.nan,
    math.inf,
    "",
    "merge",
    "prepare",
    "weak",
    True,
]


@functools.cache
def history(algorithm):
    settings = scenario(TINY | {"learning.algorithm": algorithm, "schedule.mode": "rounds"})
    return settings, *network(settings)


def changed(rows, column, row, cell):
    """One cell replaced or, where its column cannot hold the value, one row dropped or repeated."""
    values, name = rows.to_pylist(), rows.column_names[column % rows.num_columns]
    if not values:
        return rows
    row %= len(values)
    try:
        return pa.Table.from_pylist([*values[:row], values[row] | {name: cell}, *values[row + 1 :]], rows.schema)
    except (pa.ArrowException, TypeError):
        return pa.Table.from_pylist(
            [*values[:row], *[values[row]] * (2 * (column % 2)), *values[row + 1 :]], rows.schema
        )


def flipped(part, flips):
    data = bytearray(part)
    for place, value in flips:
        data[place * 7919 % len(data)] = value
    return bytes(data)


def test_a_damaged_packet_is_used_or_refused_with_a_message():
    settings, roster, reports = history("feddc")
    own = hosts.shared_settings(settings)
    requests = [WireRequest(want="roster", session="s", plan=settings.plan(), settings=each) for each in (None, own)]
    headers = [Packet("request", each.model_dump()).encode()[0] for each in requests]
    packets = {"roster": Packet.of(roster).encode(), "report": Packet.of(reports[0]).encode()}
    small = st.integers(0, 10_000)
    names = st.sampled_from(["devices", "positions", "presence", "links", "events", "events", "messages", "deliveries"])
    cases = st.one_of(
        st.tuples(st.just("request"), damaged(headers)),
        *(st.tuples(st.just("header"), st.just(kind), damaged(parts[:1])) for kind, parts in packets.items()),
        st.tuples(
            st.just("bytes"),
            st.sampled_from(list(packets)),
            small,
            st.lists(st.tuples(small, st.integers(0, 255)), min_size=1, max_size=3),
        ),
        *[st.tuples(st.just("cell"), st.sampled_from(ALGORITHMS), names, small, small, st.sampled_from(CELLS))] * 3,
    )

    def attempt(case):
        match case:
            case "request", header:
                request = WireRequest.decode([header])
                return hosts.compare_settings(settings, own, request.plan, request.settings or own)
            case "header", kind, header:
                return use(kind, Packet.decode([header, *packets[kind][1:]]))
            case "bytes", kind, which, flips:
                parts = list(packets[kind])
                which = 1 + which % (len(parts) - 1)
                parts[which] = flipped(parts[which], flips)
                return use(kind, Packet.decode(parts))
            case "cell", algorithm, name, *how:
                made, first, (one, two) = history(algorithm)
                if name == "devices":
                    return learn(made, Roster(first.facts, changed(first.devices, *how)), [one, two])
                return learn(made, first, [Report(1, {**one.tables, name: changed(one.tables[name], *how)}), two])

    def use(kind, packet):
        return learn(settings, packet.roster(), []) if kind == "roster" else learn(settings, roster, [packet.report(1)])

    def learn(made, first, rounds):
        count, plan = validation.checked_roster(first, made.plan()).devices.num_rows, made.plan()
        for report in rounds:
            validation.checked_report(report, first, plan)
        pupil = learner(made, first)
        for report in rounds:
            pupil.advance(report)
            metrics.of_network(report, 5.0, EnergyMeter.of(made, first.devices))
            metrics.of_devices(report, count, EnergyMeter.of(made, first.devices), None)
        assert pupil.models.isfinite().all()

    fuzz(cases, attempt)
