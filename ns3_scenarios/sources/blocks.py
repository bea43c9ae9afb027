"""Rounds are worked out a block at a time, and reported one at a time."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from bridge.contract.report import SCHEMAS, Report, presence_from, table
from ns3_scenarios.schedule.timetable import Timetable


def blocks(first_round: int, last_round: int, length: int) -> Iterator[range]:
    """The blocks, counted from round 1, that hold these rounds.

    The last one ends a round after the last round, because nothing later can change what comes before.
    """
    if first_round <= last_round:
        for start in range(first_round - (first_round - 1) % length, last_round + 1, length):
            yield range(start, min(start + length, last_round + 2))


def reports_of(
    block: range, timetable: Timetable, tables: Mapping[str, pa.Table], seconds: float = 0.0
) -> Iterator[Report]:
    """Add what the timetable and the paths already say, and cut out the rounds up to the run's last."""
    whole = {name: layout.empty_table() for name, layout in SCHEMAS.items()}
    positions = timetable.fleet.positions(block)
    whole |= {"positions": positions, "presence": presence_from(positions), "legs": timetable.fleet.legs(block)}
    whole |= (
        {}
        if timetable.plan.served or timetable.plan.closed_loop
        else {"events": table(SCHEMAS["events"], timetable.events(block))}
    )
    whole |= tables
    wanted = range(block.start, min(block.stop, timetable.fleet.roster.facts.rounds + 1))
    for number in wanted:
        parts = {name: whole[name].filter(pc.equal(whole[name]["round"], number)) for name in SCHEMAS}
        yield Report(number, parts, seconds / len(wanted))
