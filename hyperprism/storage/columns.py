"""The columns of a run's tables."""

from collections.abc import Sequence

import pyarrow as pa

from bridge.contract.report import FATES, schema

LOSSES = {
    cause: f"lost_{cause.replace('-', '_')}" for cause in FATES.values() if cause not in ("delivered", "overflow")
}
COLUMNS = [
    "round", "time", "present", "accuracy", "accuracy_std", "loss", "consensus_distance", "density", "link_density",
    "mean_degree", "largest_component", "delivery_ratio", "bytes_sent", "bytes_on_air", "energy", "latency_mean",
    "staleness_mean", "delivered", *LOSSES.values(),
]  # fmt: skip
WITH_SERVER = ["selected", "updates", "routing_bytes"]
WITH_BACKHAUL = ["bytes_wired", "wired_latency_mean", "wired_delivered", "wired_lost_overflow", "wired_lost_off"]
WITH_CONTROL = [
    "control_bytes_sent", "control_bytes_on_air", "control_delivered", "control_delivery_ratio", "control_latency_mean",
]  # fmt: skip
STANDARD_ERRORS = ["accuracy_se", "loss_se"]
"""A run has them if it scores on slices of the test set."""
WITH_PARTS = ["coordinate_delivery_ratio"]
ALL_COLUMNS = [*COLUMNS, *WITH_PARTS, *WITH_SERVER, *WITH_BACKHAUL, *WITH_CONTROL]
COUNTS = {
    "round", "present", "bytes_sent", "bytes_on_air", "delivered", *LOSSES.values(), *WITH_SERVER, *WITH_BACKHAUL,
    *WITH_CONTROL[:3],
} - {"wired_latency_mean"}  # fmt: skip
MERGES = schema(round="i4", time="f8", device="i4", message="i8", sender="i4", weight="f8", share="f8")
SEGMENT = pa.field("segment", pa.int32())
"""A further column of `merges`, if models are sent in segments."""


def metric_names(
    scores: Sequence[str], served: bool, wired: bool = False, protocol: bool = False, partial: bool = False
) -> list[str]:
    """Those of `metrics`. The first of the models' `scores` takes the place of accuracy, and the others follow it."""
    place = COLUMNS.index("accuracy")
    main = [scores[0], f"{scores[0]}_std", *scores[1:]] if scores else COLUMNS[place : place + 2]
    return [
        *COLUMNS[:place],
        *main,
        "loss",
        *["loss_se"] * ("accuracy_se" in scores),
        *COLUMNS[place + 3 :],
        *WITH_PARTS * partial,
        *WITH_SERVER * served,
        *WITH_BACKHAUL * wired,
        *WITH_CONTROL * protocol,
    ]


def metrics_layout(names: Sequence[str]) -> pa.Schema:
    return schema(**{name: "i8" if name in COUNTS else "f8" for name in names})


def device_metrics_layout(scores: Sequence[str]) -> pa.Schema:
    traffic = {"bytes_sent": "i8", "bytes_received": "i8", "bytes_on_air": "i8", "energy": "f8"}
    return schema(round="i4", device="i4", **dict.fromkeys(scores, "f8"), **traffic)
