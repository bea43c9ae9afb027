"""Whether a contact trace can carry the messages, worked out on paper as advice."""

import bisect
import math

import numpy as np

from bridge.contract.plan import HEADER_BYTES, Exchange, Plan
from bridge.contract.transport import MAX_SEGMENTS
from ns3_scenarios.schedule.offered_load import BRIEF, LONG
from ns3_scenarios.settings import NetworkSettings


def describe(settings: NetworkSettings, plan: Plan) -> list[str]:
    size, trace = plan.exchanges[0].bytes, settings.network.trace()
    return [
        f"trace: {len(trace.names):,} devices for {trace.duration:,.0f} s",
        f"contact time: {_contact_time(settings):.3g} s on average",
        f"frames per message: {settings.transport.count(size)} ({1000 * _seconds(settings, size):.1f} ms)",
    ]


def warnings(settings: NetworkSettings, plan: Plan) -> list[str]:
    first, schedule, contact = plan.exchanges[0], settings.schedule, _contact_time(settings)
    seconds, copies = _seconds(settings, first.bytes), len(plan.exchanges) * first.copies
    if not plan.served and copies * seconds > schedule.expiry:
        what = "A message needs" if copies == 1 else f"A cycle's {copies} messages need"
        why = f"{what} {copies * seconds:.3g} s, but frames expire after {schedule.expiry:g} s."
        ways = [f"schedule.period = {math.ceil(20 * copies * seconds)} with the default schedule.lifetime"]
    elif copies and seconds > LONG * contact:
        why = f"A message needs {seconds:.3g} s, and a contact lasts {contact:.3g} s on average, so many are cut off."
        ways = ["a smaller learning.model"]
    else:
        return []
    ways = ['transport.segments = "auto"'] * plan.divisible + ways
    return [f"{why} Try {', or '.join(ways)}."]


def fewest_segments(settings: NetworkSettings, exchanges: list[Exchange], whole: int) -> int:
    """Those with which a cycle's messages fit twice into their lifetime, and one is brief beside a contact."""
    longest = min(
        settings.schedule.expiry / max(1, 2 * len(exchanges) * exchanges[0].copies), BRIEF * _contact_time(settings)
    )

    def is_easy(segments: int) -> bool:
        return _seconds(settings, HEADER_BYTES + math.ceil((whole - HEADER_BYTES) / segments)) <= longest

    return 1 + bisect.bisect_left(range(1, min(settings.transport.needed(whole), MAX_SEGMENTS)), True, key=is_easy)


def _seconds(settings: NetworkSettings, size: int) -> float:
    """How long a message takes at the median rate of the contacts."""
    rate, stated = settings.network.rate, (settings.network.trace().qualities or {}).get("rate", np.empty(0))
    rate = float(np.median(np.nan_to_num(stated, nan=rate))) if len(stated) else rate
    return sum(settings.transport.frames(size)) * 8e-6 / rate


def _contact_time(settings: NetworkSettings) -> float:
    links = settings.network.trace().links
    return float(np.mean(links["end"] - links["start"])) if len(links["end"]) else math.inf
