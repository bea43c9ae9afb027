"""The part of the ns-3 scenario that every technology shares: the stations' paths, and the gain between them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.contract.report import arrays
from bridge.contract.rows import Rows
from bridge.support import seeds
from ns3_scenarios.bindings.loader import interpreter, load, load_ours
from ns3_scenarios.bindings.preflight import check_type, factory
from ns3_scenarios.bindings.records import to_cpp
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio import link_budget
from ns3_scenarios.radio.loss_models import LIGHT, is_random
from ns3_scenarios.radio.propagation import Propagation
from ns3_scenarios.radio.settings import Radio
from ns3_scenarios.trajectory import Floats

PROBE_DRAWS = 32
# Under Clarke's model, the coherence time is about this over the Doppler shift.
COHERENT_WAVELENGTHS = 0.423
LEG_COLUMNS = ("time", "x", "y", "z", "vx", "vy", "vz", "odometer")


def bindings() -> Any:
    """Our namespace, with all that is the same for any technology."""
    # `internals` is one library, so it cannot be loaded without ns-3's Wi-Fi.
    load("mobility", "propagation", "wifi")
    return load_ours("mobility", "propagation", "internals", "traffic", headers=["traffic/closed-loop-simulation.h"])


def build(technology: Callable[[Any], Any], scene: Scene, threshold: float, reach: float) -> tuple[Any, Any]:
    """A C++ `Technology` that `technology` makes for the scene's block, with its medium set up, and its nodes."""
    cpp, powers = bindings(), [station.tx_power for station in scene.devices]
    times = {"start": scene.start, "end": scene.end, "period": scene.period}
    counts = {"first_round": scene.rounds.start, "rounds": len(scene.rounds), "devices": len(scene.devices)}
    links = {"threshold": threshold, "reach": reach, **link_bounds(scene.radio, powers, threshold)}
    network = technology(to_cpp(cpp.Block, **times, **counts, **links))
    network.__python_owns__ = True
    _set_loss(cpp, network, scene)
    return network, _add_stations(cpp, network, scene)


def link_bounds(radio: Radio, powers: Sequence[float], threshold: float) -> dict[str, float]:
    """The `link_reach` and the `link_step` of a C++ `Block` or `Tuning` whose stations have these powers."""
    step = link_budget.link_step(radio, min(powers) - threshold) if threshold > -math.inf else 0.0
    return {"link_reach": link_budget.farthest(radio, max(powers) - threshold) if step else math.inf, "link_step": step}


def _add_stations(cpp: Any, network: Any, scene: Scene) -> Any:
    stations = scene.devices + scene.background_senders
    legs = legs_to_cpp(np.concatenate([station.legs for station in stations]), scene.radio)
    entries, exits = np.concatenate([station.spans for station in stations]).T
    setups = to_cpp(
        cpp.StationSetup,
        tx_power=[station.tx_power for station in stations],
        rate=scene.radio.mbps,
        legs=[len(station.legs) for station in stations],
        spans=[len(station.spans) for station in stations],
    )
    spans = to_cpp(cpp.Span, entry=entries, exit=exits)
    return network.AddStations(setups, len(stations), legs, spans)


def legs_to_cpp(legs: Floats, radio: Propagation) -> Any:
    """The legs have the odometer as an eighth column."""
    columns = dict(zip(LEG_COLUMNS, legs.T, strict=True))
    if not radio.model:
        # Models such as Okumura-Hata take a device's z for the height of its antenna, and abort at 0.
        columns["z"] = columns["z"] + radio.antenna_height
    return to_cpp(bindings().Leg, **columns)


def _set_loss(cpp: Any, network: Any, scene: Scene) -> None:
    radio, nothing = scene.radio, interpreter().nullptr
    if scene.buildings:
        walls = _walls(scene.buildings)
        network.SetBuildings(to_cpp(cpp.Wall, **walls), len(walls["building"]), *radio.building_losses)
    kind, loss = _path_loss(radio)
    lasting, by_speed = radio.fading != "none" and radio.coherence_time != 0, radio.coherence_time == "auto"
    propagation = to_cpp(
        cpp.Propagation,
        model=int(getattr(cpp.PathLoss, kind)),
        frequency=radio.hertz,
        probe_draws=PROBE_DRAWS if is_random(radio) else 1,
        coherence_time=radio.coherence_time if lasting and not by_speed else 0.0,
        coherence_distance=COHERENT_WAVELENGTHS * LIGHT / radio.hertz if lasting and by_speed else 0.0,
        nakagami_m=radio.nakagami_m if radio.fading == "nakagami" else 0.0,
        **radio.model_dump(
            include={"antenna_height", "clutter_height", "shadowing", "shadowing_distance", "fading_sigma"}
        ),
        **{f"{purpose}_seed": seeds.derive(scene.seed, purpose) for purpose in ("shadowing", "fading", "model")},
    )
    points = scene.loss_points
    table = to_cpp(cpp.LossPoint, log_distance=points[:, 0], loss=points[:, 1])
    network.SetLoss(loss or nothing, nothing if lasting else _fading(radio) or nothing, propagation, table, len(points))


def _path_loss(radio: Propagation) -> tuple[str, Any]:
    """Its name in `PathLoss`, and a factory if it is one of ns-3's."""
    if not (model := radio.model):
        names = check_type(str(radio.loss), "ns3::PropagationLossModel", radio.loss_attributes, "radio.loss")
        carrier = {"Frequency": radio.hertz} if "Frequency" in names else {}
        return "BY_TYPE_ID", factory(str(radio.loss), carrier | radio.loss_attributes)
    return ("NAMED", factory(model.kind, model.attributes(radio))) if model.attributes else (model.kind, None)


def sigma_for_each_frame(radio: Radio) -> float:
    """The dB of the fading that is left to a C++ `FramePowers`, which only the sidelink uses."""
    drawn = radio.is_sidelink and radio.model and radio.fading == "log-normal" and radio.coherence_time == 0
    return radio.fading_sigma if drawn else 0.0


def _fading(radio: Radio) -> Any:
    """A factory of ns-3's model that draws for each frame."""
    if radio.fading == "nakagami":
        return factory("ns3::NakagamiPropagationLossModel", dict.fromkeys(("m0", "m1", "m2"), radio.nakagami_m))
    if radio.fading == "log-normal" and not sigma_for_each_frame(radio):
        variable = f"ns3::NormalRandomVariable[Mean=0|Variance={radio.fading_sigma**2}]"
        return factory("ns3::RandomPropagationLossModel", {"Variable": variable})
    return None


def _walls(buildings: pa.Table) -> Rows:
    """A ring ends with its first corner again."""
    corners = arrays(buildings)
    first = np.flatnonzero(np.diff(corners["ring"]) == 0)
    ends = {f"{axis}{end}": corners[axis][first + end - 1] for axis in "xy" for end in (1, 2)}
    return {"building": corners["building"][first], **ends}
