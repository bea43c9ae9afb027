"""Measure a radio in ns-3 before its run, so that the answers hold for any rate, loss model and raw attribute."""

import functools
from dataclasses import replace

import numpy as np

from bridge.contract.report import BROADCAST, arrays
from bridge.contract.rows import Rows
from bridge.contract.transport import Transport
from ns3_scenarios.bindings.preflight import in_child
from ns3_scenarios.engines import wifi
from ns3_scenarios.engines.scene import Scene, Station
from ns3_scenarios.engines.simulation import simulate
from ns3_scenarios.radio import block_errors
from ns3_scenarios.radio.engine import Engine, choose_engine
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Floats

FRAMES = 16
# Even free space loses 80 dB between these metres. A median of several receivers evens out a random model.
NEAR, FAR, CLEAR_LOSS, PROBES = 10.0, 100_000.0, 20.0, 15
_thresholds: dict[tuple[str, int, Engine], float] = {}


def threshold(radio: Radio, frame_bytes: int, engine: Engine = "auto", *, aside: bool = False) -> float:
    """The dBm at which half of all full frames get through on a quiet channel.

    Measuring restarts ns-3, so while a simulation is under way it must be done `aside`, in a child process.
    """
    if radio.is_sidelink:
        return block_errors.threshold(radio, frame_bytes)
    if (key := (radio.model_dump_json(), frame_bytes, engine)) not in _thresholds:
        measure = functools.partial(_measure_threshold, radio, frame_bytes, engine)
        _thresholds[key] = in_child(measure, f"a rate of {radio.mbps:g} Mb/s") if aside else measure()
    return _thresholds[key]


def _measure_threshold(radio: Radio, frame_bytes: int, engine: Engine) -> float:
    wifi.bindings()
    radio = _without_setup(radio)

    def ladder(powers: Floats) -> Scene:
        return replace(_ladder(radio, frame_bytes, powers), engine=choose_engine(engine, radio))

    def half_way(powers: Floats) -> float:
        """The threshold that a ladder of falling powers shows."""
        rungs_reached = sum(fates.count("+") for fates in _deliveries(ladder(powers - gain))["frames"]) / FRAMES
        return round(float(powers[0] - (powers[0] - powers[1]) * (rungs_reached - 1)), 3)

    one_rung = ladder(np.array([-60.0]))
    if radio.attributes or not radio.model:
        _preflight(replace(one_rung, radio=radio))
    # Antenna gains shift every rung, and the fine ladder must have its rungs on round numbers to find a floor exactly.
    gain = round(float(_deliveries(one_rung)["rx_power"][0]) + 60, 4)
    rough = half_way(np.arange(-20.0, -132.0, -1.0))
    return half_way(round(rough) + np.arange(100, -200, -4) / 100)


def loss_grows(radio: Radio) -> bool:
    """Whether the loss model takes clearly more from a far signal than from a near one."""
    places = [[0.0, 0.0], *([metres, float(side)] for metres in (NEAR, FAR) for side in range(PROBES))]
    devices = [Station.fixed(place, 0.0) for place in places]
    plain = _without_setup(radio).model_copy(update={"shadowing": 0.0})
    powers = _preflight(replace(_ladder(radio, 64, np.empty(0)), radio=plain, devices=devices))["rx_power"]
    return bool(np.median(powers[:PROBES]) - np.median(powers[PROBES:]) > CLEAR_LOSS)


def _without_setup(radio: Radio) -> Radio:
    """The user's function expects the scenario's devices, and may write files."""
    return radio.model_copy(update={"setup": None, "setup_library": None})


def _preflight(scene: Scene) -> Rows:
    """The deliveries, from a child process, as ns-3 may abort on the user's loss model or attributes."""
    wifi.bindings()
    named = scene.radio.model_dump(include={"loss", "loss_attributes", "attributes"})
    return in_child(lambda: _deliveries(scene), ", ".join(f"radio.{k} = {v}" for k, v in named.items() if v))


def _deliveries(scene: Scene) -> Rows:
    return arrays(simulate(scene, -np.inf)["deliveries"])


def _ladder(radio: Radio, frame_bytes: int, powers: Floats) -> Scene:
    """One sender, and a receiver for each power."""
    plain = {"loss": "log-distance", "exponent": 10.0, "reference_loss": 0.0, "fading": "none", "shadowing": 0.0}
    # A raw reference distance would move the rungs.
    attributes = {name: value for name, value in radio.attributes.items() if not name.endswith("::ReferenceDistance")}
    # A hair above each power, so that a rung exactly on one of ns-3's floors is not lost to rounding.
    places = [0.0, *10 ** ((50 - powers - 1e-6) / 100)]
    return Scene(
        seed=0,
        rounds=range(1, 2),
        period=1.0,
        lifetime=1.0,
        radio=radio.model_copy(update={**plain, "loss_attributes": {}, "attributes": attributes}),
        transport=Transport(frame_bytes=frame_bytes),
        message_bytes=FRAMES * frame_bytes,
        devices=[Station.fixed([x, 0.0], 50.0) for x in places],
        messages={"message": np.array([1]), "round": np.array([1]), "sender": np.array([0]), "sent_at": np.zeros(1)}
        | {"destination": np.array([BROADCAST])},
    )
