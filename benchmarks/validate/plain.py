"""Play a scene of `bench.crowd` in the plain ns-3 script."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ns3_scenarios.bindings.loader import interpreter, load, restart
from ns3_scenarios.engines import wifi
from ns3_scenarios.engines.scene import Scene

KINDS = ("received", "sent", "arrived")


@dataclass(frozen=True)
class Traces:
    events: dict[str, pd.DataFrame]
    """By kind: `time` and `value`, indexed by message, frame and device."""
    joules: pd.DataFrame


def _rows(vector: Any, columns: int) -> np.ndarray:
    return np.array(vector).reshape(-1, columns)


def play_plain(scene: Scene, *, traced: bool) -> Traces:
    wifi.bindings()
    ns3 = load("energy", headers=[Path(__file__).with_name("plain.h")])
    # The same random streams as the radio, so that the two can be compared frame by frame.
    restart(ns3, scene.seed, "radio", scene.rounds.start)
    # ns-3's default is 0.0002 dB less, which would put a rare frame on the other side of the floor.
    reference_loss = ns3.StringValue(str(scene.radio.loss_at_one_metre))
    ns3.Config.SetDefault("ns3::LogDistancePropagationLossModel::ReferenceLoss", reference_loss)
    paths = np.ravel([station.legs[0, [1, 2, 4, 5]] for station in scene.devices])
    shape = scene.radio.nakagami_m if scene.radio.fading == "nakagami" else 0.0
    script = interpreter().gbl.validate.Plain(paths, len(scene.devices), -scene.start, shape, traced)
    for message, sender, time in zip(
        *(scene.messages[k].tolist() for k in ("message", "sender", "sent_at")), strict=True
    ):
        for frame, size in enumerate(scene.transport.frames(scene.message_bytes)):
            script.Send(time, sender, message, frame, size)
    script.Run(scene.period)
    key = ["message", "frame", "device"]
    rows = pd.DataFrame(_rows(script.events, 6), columns=["kind", "device", "message", "frame", "time", "value"])
    rows = rows.astype(dict.fromkeys(key, int)).set_index(key)
    joules = pd.DataFrame(_rows(script.joules, 3), columns=["all", "sending", "receiving"])
    return Traces({name: rows[rows["kind"] == kind] for kind, name in enumerate(KINDS)}, joules)
