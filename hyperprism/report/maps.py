"""The data of the report's animated map: positions, scores, links and outcomes for each round shown."""

import base64
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bridge.contract.report import BROADCAST
from hyperprism.analysis.results import Run
from hyperprism.report.infrastructure import infrastructure
from hyperprism.report.sample import SampledRun, numbers
from hyperprism.storage.columns import LOSSES

# A byte for each ordered pair of devices says what happened to it in a round, with a bit for each of these.
FLAGS = ["in range", "delivered", *LOSSES]
MAX_LINES = 3_000
MAX_NAME, MAX_CORNERS = 40, 100_000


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


def _pairs(sample: SampledRun, number: int) -> str:
    """The matrix of FLAGS by sender and receiver. Compressed, it is small enough to hold every pair of any run."""
    flags = np.zeros((len(sample.run.devices),) * 2, np.uint8)
    links, deliveries = sample.run.reader.table("network/links", number), sample.deliveries[number]
    flags[links["sender"].to_numpy(), links["receiver"].to_numpy()] = 1
    bits = np.uint8(1) << pc.index_in(deliveries["outcome"], pa.array(FLAGS)).to_numpy().astype(np.uint8)
    np.bitwise_or.at(flags, (deliveries["sender"].to_numpy(), deliveries["receiver"].to_numpy()), bits)
    return base64.b64encode(zlib.compress(flags.tobytes(), 1)).decode()


def _roles(sample: SampledRun) -> dict[int, str]:
    run, groups = sample.run, sample.run.settings["groups"]
    roles = dict.fromkeys(np.flatnonzero(run.devices.get("attacker", [])).tolist(), "attacker")
    units = run.devices["group"].isin([name for name, group in groups.items() if group.get("roadside")])
    roles |= dict.fromkeys(np.flatnonzero(units).tolist(), "roadside unit")
    roles |= {len(run.devices) - 1: "cloud"} if run.reader.scenario.backhaul.cloud else {}
    return roles | ({run.settings["server"]["device"]: "server"} if sample.served else {})


def animation(sample: SampledRun) -> dict[str, Any]:
    run, metrics = sample.run, sample.metrics.set_index("round")
    score = sample.score
    scored = metrics.index[metrics[score.name].notna()].to_numpy()
    latest = {number: int(scored[scored <= number][-1]) for number in sample.rounds if (scored <= number).any()}
    scores = run.reader.read("device_metrics", sorted(set(latest.values())))
    values = scores.pivot(index="round", columns="device", values=score.name)
    values = score.scale * values.reindex(columns=range(len(run.devices)))
    shown = dict(zip(values.index, values.to_numpy(float), strict=True))
    built = infrastructure(sample)

    def frame(number: int) -> dict[str, Any]:
        positions, sent = run.reader.rows("network/positions", number), run.reader.on_air("network/messages", number)
        senders, to_all = sent["sender"].to_numpy(), sent["destination"].to_numpy() == BROADCAST
        return {
            "round": number,
            "time": float(metrics["time"][number]),
            "devices": positions["device"].tolist(),
            "x": positions["x"].round(1).tolist(),
            "y": positions["y"].round(1).tolist(),
            "scored": latest.get(number),
            "scores": numbers(shown[latest[number]][positions["device"]], 3 if score.percent else 4)
            if latest.get(number) in shown
            else [],
            "delivered": int(metrics["delivered"][number]),
            "senders": np.unique(senders).tolist(),
            "broadcasters": [] if sample.served else np.unique(senders[to_all]).tolist(),
            "pairs": _pairs(sample, number),
        }

    return {
        "name": sample.name,
        "names": [name[:MAX_NAME] for name in run.devices["name"]],
        "roles": _roles(sample),
        "churn": sample.has_churn,
        "buildings": _svg_path(outlines(run)),
        "score": {"name": score.label, "unit": "%" * score.percent},
        "infrastructure": built
        and {name: getattr(built, name).tolist() for name in ("units", "cloud", "cover", "wires")},
        "frames": [frame(number) for number in sample.rounds.tolist()],
    }
