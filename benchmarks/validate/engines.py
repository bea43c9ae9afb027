"""The parked engine against stock ns-3, on random scenarios. Every table must be identical."""

from dataclasses import replace

from benchmarks.validate.check import Check
from benchmarks.validate.random_scenarios import draw
from bridge.contract.report import Tables
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import Scene, stage
from ns3_scenarios.engines.simulation import simulate
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.sources.simulated import SimulatedSource

SCENES = 400


def play(scene: Scene, engine: str) -> Tables:
    # The reference skips no radio, so that the search for near ones is checked as well.
    edge = threshold(scene.radio, scene.transport.frame_bytes)
    return simulate(replace(scene, engine=engine), edge, skip_far=engine == "parked")


def random_scene(number: int) -> Scene:
    drawn, plan = draw(number)
    drawn["schedule"] |= {"mode": "rounds"} if plan.in_step else {}
    settings = NetworkSettings.model_validate(drawn)
    return stage(settings, SimulatedSource(settings, plan, workers=0).timetable, range(1, plan.rounds + 1))


def compare(number: int) -> tuple[list[str], str]:
    """The tables in which the engines differ on one scene, and the fates of all its frames."""
    scene = random_scene(number)
    parked, stock = play(scene, "parked"), play(scene, "stock")
    return [name for name in stock if parked[name] != stock[name]], "".join(stock["deliveries"]["frames"].to_pylist())


def validate(scenes: int = SCENES) -> list[Check]:
    differing = frames = 0
    for number in range(scenes):
        tables, fates = compare(number)
        differing += bool(tables)
        frames += len(fates)
        if tables:
            print(f"Scene {number} differs in {', '.join(tables)}: {draw(number)}", flush=True)
    return [Check(f"scenes that differ between the engines, of {scenes} with {frames:,} fates of frames", differing)]
