"""What the maps show: buildings, roadside units, and each round's positions, scores, links and outcomes.

Where devices have no positions they stand on a circle, and the map is a graph.
"""

import base64
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.contract.report import BROADCAST
from bridge.contract.rows import Rows
from hyperprism.analysis.results import Run
from hyperprism.analysis.sampling import shrunk
from hyperprism.report.sample import SampledRun, evenly_spaced, numbers
from hyperprism.storage.columns import LOSSES

# A byte for each ordered pair of devices says what happened to it in a round, with a bit for each of these.
FLAGS = ["in range", "delivered", *LOSSES]
MAX_LINES = 3_000
MAX_NAME, MAX_CORNERS, MAX_COVER = 40, 100_000, 4000


def outlines(run: Run) -> list[NDArray[np.float64]]:
    """The rings of the buildings. Of a very large town, those nearest to where the devices start."""
    corners = run.buildings
    if len(corners) > MAX_CORNERS:
        distance = np.hypot(*(corners[axis] - run.devices[axis].median() for axis in "xy"))
        nearest = distance.groupby(corners["building"]).transform("min")
        corners = corners[nearest <= nearest.quantile(MAX_CORNERS / len(corners))]
    starts = np.flatnonzero(np.diff(corners["ring"], prepend=-1))
    return np.split(corners[["x", "y"]].to_numpy(), starts)[1:]


def _svg_path(rings: list[NDArray[np.float64]]) -> str:
    return "".join("M" + "L".join(f"{x:.1f},{y:.1f}" for x, y in ring[:-1].tolist()) + "Z" for ring in rings)


def time_together(sample: SampledRun) -> NDArray[np.float64]:
    """By device and device, the seconds that they were in contact."""
    seconds, found = np.zeros((len(sample.run.devices),) * 2), sample.run.contacts
    np.add.at(seconds, (found["device"], found["other"]), found["duration"])
    return seconds + seconds.T


def circle(sample: SampledRun) -> NDArray[np.float64]:
    """A place (x, y) on the unit circle for each device. Those that are long in contact are near each other."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    closeness = np.log1p(time_together(sample))
    apart = (closeness.max() - closeness)[np.triu_indices(len(closeness), 1)]
    order = leaves_list(linkage(apart, "average")) if len(apart) else [0]
    angles = 2 * np.pi * np.argsort(order) / len(closeness)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _pairs(sample: SampledRun, number: int) -> str:
    """The matrix of FLAGS by sender and receiver. Compressed, it is small enough to hold every pair of any run."""
    flags = np.zeros((len(sample.run.devices),) * 2, np.uint8)
    links, deliveries = sample.run.reader.table("network/links", number), sample.deliveries[number]
    flags[links["sender"].to_numpy(), links["receiver"].to_numpy()] = 1
    bits = np.uint8(1) << pc.index_in(deliveries["outcome"], pa.array(FLAGS)).to_numpy().astype(np.uint8)
    np.bitwise_or.at(flags, (deliveries["sender"].to_numpy(), deliveries["receiver"].to_numpy()), bits)
    return base64.b64encode(zlib.compress(flags.tobytes(), 1)).decode()


def _backhaul(sample: SampledRun, number: int) -> list[list[Any]]:
    """A row (sender, receiver, outcome, messages) for what went over the backhaul in this round."""
    rows, keys = sample.run.reader.table("network/deliveries", number), ["sender", "receiver", "outcome"]
    counts = rows.filter(rows["wired"]).group_by(keys).aggregate([([], "count_all")]).select([*keys, "count_all"])
    return sorted(list(row.values()) for row in counts.to_pylist())


def roles(sample: SampledRun) -> dict[str, list[int]]:
    """The devices that have each."""
    devices, settings = sample.run.devices, sample.run.settings
    roadside = [name for name, group in settings["groups"].items() if group.get("roadside")]
    return {
        "attacker": np.flatnonzero(devices.get("attacker", [])).tolist(),
        "roadside unit": np.flatnonzero(devices["group"].isin(roadside)).tolist(),
        "cloud": [len(devices) - 1] if sample.run.reader.scenario.backhaul.cloud else [],
        "server": [settings["server"]["device"]] if sample.served else [],
    }


def infrastructure(sample: SampledRun) -> dict[str, NDArray[np.float64]]:
    """Rows of (x, y) for the `units`, the `cloud`, both ends of the `wires`, and the `cover`, if there are units.

    The cloud has no place, so it is drawn above the map. The cover is where a device was in range of a unit as a round
    ended, so it holds for any channel and any buildings.
    """
    run, special = sample.run, roles(sample)
    if not (ours := special["roadside unit"]) or run.devices["x"].isna().all():
        return {}
    positions, links = (run.reader.read(f"network/{name}", sample.rounds) for name in ("positions", "links"))
    heard = links[links["sender"].isin(ours) & ~links["receiver"].isin(ours)]
    covered = positions.merge(heard[["round", "receiver"]].drop_duplicates().rename(columns={"receiver": "device"}))
    cover = np.unique(covered[["x", "y"]].to_numpy().round(), axis=0)[: None if sample.has_radio else 0]
    units = run.devices.loc[ours, ["x", "y"]].to_numpy()
    places = np.concatenate([units, positions[["x", "y"]]])
    low, high = places.min(axis=0), places.max(axis=0)
    cloud = np.array([[(low[0] + high[0]) / 2, high[1] + 0.1 * (high - low).max() + 1]])[: len(special["cloud"])]
    wires = np.stack(np.broadcast_arrays(units, cloud if len(cloud) else units[:1]), axis=1)
    return {"units": units, "cloud": cloud, "wires": wires, "cover": evenly_spaced(cover, MAX_COVER)}


def animation(sample: SampledRun) -> dict[str, Any]:
    run, metrics = sample.run, sample.metrics.set_index("round")
    score = sample.score
    scored = metrics.index[metrics[score.name].notna()].to_numpy()
    latest = {number: int(scored[scored <= number][-1]) for number in sample.rounds if (scored <= number).any()}
    scores = shrunk(run.reader.read("device_metrics", sorted(set(latest.values()))))
    values = scores.pivot(index="round", columns="device", values=score.name)
    values = score.scale * values.reindex(columns=range(len(run.devices)))
    shown = dict(zip(values.index, values.to_numpy(float), strict=True))
    graph = circle(sample) if run.devices["x"].isna().all() else None

    def places(number: int) -> Rows:
        if graph is None:
            return run.reader.rows("network/positions", number)
        present = run.reader.rows("network/presence", number)["device"]
        x, y = 100 * graph[present].T
        return {"device": present, "x": x, "y": y, "z": np.zeros(len(present))}

    placed = {number: places(number) for number in sample.rounds.tolist()}
    has_heights = len(np.unique(np.concatenate([each["z"] for each in placed.values()]).round(1))) > 1

    def frame(number: int) -> dict[str, Any]:
        positions, sent = placed[number], run.reader.on_air("network/messages", number)
        senders, to_all = sent["sender"].to_numpy(), sent["destination"].to_numpy() == BROADCAST
        every = run.reader.table("network/messages", number)
        return {
            "round": number,
            "time": float(metrics["time"][number]),
            "devices": positions["device"].tolist(),
            "x": positions["x"].round(1).tolist(),
            "y": positions["y"].round(1).tolist(),
            "z": positions["z"].round(1).tolist() if has_heights else [],
            "scored": latest.get(number),
            "scores": numbers(shown[latest[number]][positions["device"]], 3 if score.percent else 4)
            if latest.get(number) in shown
            else [],
            "delivered": int(metrics["delivered"][number]),
            "senders": np.unique(senders).tolist(),
            "others": np.setdiff1d(every["sender"], senders).tolist(),
            "backhaul": _backhaul(sample, number) if "bytes_wired" in metrics else None,
            "broadcasters": [] if sample.served else np.unique(senders[to_all]).tolist(),
            "pairs": _pairs(sample, number),
        }

    return {
        "name": sample.name,
        "names": [name[:MAX_NAME] for name in run.devices["name"]],
        "roles": {device: role for role, devices in roles(sample).items() for device in devices},
        "steered": run.summary.get("steered", []),
        "graph": graph is not None,
        "churn": sample.has_churn,
        "buildings": _svg_path(outlines(run)),
        "score": {"name": score.label, "unit": "%" * score.percent},
        "infrastructure": {name: places.tolist() for name, places in infrastructure(sample).items()} or None,
        "frames": [frame(number) for number in sample.rounds.tolist()],
    }
