"""How the devices moved and met, over a whole run."""

from collections.abc import Iterable

import numpy as np

from bridge.contract.rows import Rows


def contact_statistics(rounds: Iterable[tuple[Rows, Rows]], devices: int, period: float) -> dict[str, float | None]:
    """Mean speed, link duration and inter-contact time, from the positions and links at the end of each round.

    Only devices that are present at the end of two rounds in a row count. A duration is the total time spent in a
    state, divided by how often that state ended. The mean of the finished contacts alone would be too short, because
    the end of the run cuts off mostly the long ones.
    """
    metres = steps = linked = breaks = apart = meetings = 0.0
    was_present, was_linked = np.zeros(devices, bool), np.zeros((2, 0), int)
    for positions, links in rounds:
        present = np.zeros_like(was_present)
        present[positions["device"]] = True
        stayed, is_linked = present & was_present, np.stack([links["sender"], links["receiver"]])
        metres += positions["distance_moved"][stayed[positions["device"]]].sum()
        steps += (count := stayed.sum())
        before, now = (
            np.unique((ends[0] * devices + ends[1])[stayed[ends].all(axis=0) & (ends[0] != ends[1])])
            for ends in (was_linked, is_linked)
        )
        lasting = len(np.intersect1d(before, now, assume_unique=True))
        linked += len(before)
        breaks += len(before) - lasting
        apart += count * (count - 1) - len(before)
        meetings += len(now) - lasting
        was_present, was_linked = present, is_linked
    return {
        "mean_speed": float(metres / steps / period) if steps else None,
        "link_duration": float(period * linked / breaks) if breaks else None,
        "time_between_contacts": float(period * apart / meetings) if meetings else None,
    }
