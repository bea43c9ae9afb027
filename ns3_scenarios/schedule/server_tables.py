"""From what became of each download and upload to a report's events, messages and deliveries."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bridge.contract.plan import DOWN, MESSAGES_PER_ROUND, UP
from bridge.contract.report import BROADCAST, SCHEMAS, table
from bridge.contract.rows import Rows, join, select
from ns3_scenarios.schedule.selection import Selections
from ns3_scenarios.trajectory import Floats, Trajectory


def trained_at(selections: Selections, paths: Sequence[Trajectory], arrived: Floats) -> Floats:
    """For each selection, when its device's update is ready. NaN if the device leaves first, or the round ends."""
    rows = selections.rows
    ready = arrived + rows["training"]
    return np.where(
        (ready < rows["round"] * selections.period) & stay(paths, rows["device"], arrived, ready), ready, np.nan
    )


def stay(paths: Sequence[Trajectory], devices: NDArray[np.intp], start: Floats, end: Floats) -> NDArray[np.bool_]:
    return np.array([paths[device].present(*span) for device, *span in zip(devices, start, end, strict=True)], bool)


def tables(
    selections: Selections, paths: Sequence[Trajectory], down: Rows, up: Rows, rounds: range
) -> dict[str, pa.Table]:
    """`down` and `up` have a row for each selection, with the columns of `deliveries` that were measured.

    In the server's own row, `down` arrives as the round begins and has the bytes of the broadcast. An upload that
    never began has no `sent_at`. Selections outside `rounds` were only a warm-up.
    """
    server, rows = selections.server.device, selections.rows
    number, device = rows["round"], rows["device"]
    own, ready = device == server, trained_at(selections, paths, down["arrived_at"])
    start, end = (number - 1) * selections.period, number * selections.period
    wanted, everybody = np.isin(number, rounds), np.ones(len(number), int)
    common = {"round": number, "cycle": number - 1}

    def event_rows(which: NDArray[np.bool_], time: Floats, exchange: int, kind: str) -> Rows:
        facts = {"time": time, "device": device, "exchange": exchange * everybody, "kind": np.full(len(time), kind)}
        return select(common | facts, which & wanted)

    events = join(
        [
            event_rows(own, start, DOWN, "prepare"),
            event_rows(
                ~np.isnan(down["arrived_at"]) & np.isfinite(rows["training"]), down["arrived_at"], DOWN, "merge"
            ),
            event_rows(~np.isnan(ready), ready, UP, "prepare"),
            event_rows(own & paths[server].present(end), end, UP, "merge"),
        ]
    )

    def transfers(measured: Rows, exchange: int, **facts: NDArray[np.generic]) -> Rows:
        return (
            common
            | measured
            | facts
            | {"exchange": exchange * everybody, "bytes": selections.sizes[exchange] * everybody}
        )

    # A download is its round's first message, and an upload is numbered after its sender.
    first, hub = number * MESSAGES_PER_ROUND, server * everybody
    down = transfers(down, DOWN, message=first, sender=hub, receiver=device, created_at=start, sent_at=start)
    up = transfers(up, UP, message=first + 1 + device, sender=device, receiver=hub, created_at=ready)
    up = select(up | {"destination": hub}, wanted & ~own & ~np.isnan(up["sent_at"]))
    down |= {"destination": BROADCAST * everybody, "acked_at": np.full(len(number), np.nan)}
    if "bytes_on_air" in down:
        down["bytes_on_air"] = np.array([down["bytes_on_air"][number == each].sum() for each in number])
    messages, deliveries = (join([select(down, wanted & which), up]) for which in (own, ~own))
    messages["others"] = np.sum([path.present(messages["sent_at"]) for path in paths], axis=0) - 1
    return {
        "events": table(SCHEMAS["events"], select(events, np.lexsort([events["time"], events["round"]]))),
        "messages": table(SCHEMAS["messages"], select(messages, np.argsort(messages["message"]))),
        "deliveries": table(
            SCHEMAS["deliveries"],
            select(deliveries, np.argsort(deliveries["message"], kind="stable")) | {"addressed": True},
        ),
    }
