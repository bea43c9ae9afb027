"""The parked engine against stock ns-3, on random scenarios. Every table must be identical."""

from dataclasses import replace
from types import SimpleNamespace

from benchmarks.validate.bench import in_range_from
from benchmarks.validate.check import Check
from benchmarks.validate.random_scenarios import draw
from ns3_scenarios.engines.scene import Scene, stage
from ns3_scenarios.engines.simulation import Tables, simulate
from ns3_scenarios.fleet import assemble
from ns3_scenarios.schedule.timetable import Timetable
from ns3_scenarios.settings import NetworkSettings
from ns3_scenarios.sources.neighbours import NeighbourDiscovery

SCENES = 400


def play(scene: Scene, engine: str) -> Tables:
    # The reference skips no radio, so that the search for near ones is checked as well.
    threshold = in_range_from(scene.radio, scene.transport.frame_bytes)
    return simulate(replace(scene, engine=engine), threshold, skip_far=engine == "parked")


def random_scene(number: int) -> Scene:
    drawn, plan = draw(number)
    settings = NetworkSettings.model_validate(drawn).timed_for(plan)
    fleet = assemble(settings, plan.rounds)
    here = SimpleNamespace(play=lambda scenes: [(play(scene, "parked"), 0) for scene in scenes])
    timetable = Timetable(
        settings.schedule, fleet, plan, settings.seed, NeighbourDiscovery(settings, fleet, here).neighbours
    )
    return stage(settings, timetable, range(1, plan.rounds + 1))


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
