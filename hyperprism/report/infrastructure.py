"""Roadside units as the maps show them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hyperprism.report.sample import SampledRun, evenly_spaced

MAX_COVER = 4000


@dataclass(frozen=True)
class Infrastructure:
    """Rows of (x, y)."""

    units: NDArray[np.float64]
    cloud: NDArray[np.float64]
    """It has no place, so it is drawn above the map, if there is one."""
    cover: NDArray[np.float64]
    """Where a device was in range of a unit as a round ended. So it holds for any channel and any buildings."""

    @property
    def wires(self) -> NDArray[np.float64]:
        """The two ends of each, from a unit to the cloud or else to the first unit."""
        hub = self.cloud if len(self.cloud) else self.units[:1]
        return np.stack([self.units, np.broadcast_to(hub, self.units.shape)], axis=1)


def infrastructure(sample: SampledRun) -> Infrastructure | None:
    run = sample.run
    groups = [name for name, group in run.settings["groups"].items() if group.get("roadside")]
    if (units := run.devices[run.devices["group"].isin(groups)]).empty:
        return None
    positions, links = (run.reader.read(f"network/{name}", sample.rounds) for name in ("positions", "links"))
    heard = links[links["sender"].isin(units["device"]) & ~links["receiver"].isin(units["device"])]
    covered = positions.merge(heard[["round", "receiver"]].drop_duplicates().rename(columns={"receiver": "device"}))
    cover = np.unique(covered[["x", "y"]].to_numpy().round(), axis=0)[: None if sample.has_radio else 0]
    places = np.concatenate([units[["x", "y"]], positions[["x", "y"]]])
    low, high = places.min(axis=0), places.max(axis=0)
    cloud = np.array([[(low[0] + high[0]) / 2, high[1] + 0.1 * (high - low).max() + 1]])
    return Infrastructure(
        units[["x", "y"]].to_numpy(), cloud[: int(run.reader.scenario.backhaul.cloud)], evenly_spaced(cover, MAX_COVER)
    )
