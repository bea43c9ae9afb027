import functools
import os
import shutil

import pytest
from support import SMALL, scenario, timetable

import bridge
import ns3_scenarios
from hyperprism.scenario import resolve
from ns3_scenarios.engines import cache
from ns3_scenarios.engines.cache import Cache
from ns3_scenarios.engines.calibration import threshold
from ns3_scenarios.engines.scene import stage
from ns3_scenarios.engines.simulation import simulate

BASE = {"devices": 5, "mobility.area": 80, "network.block_rounds": 2, "schedule.stragglers": 0.4}
NS2 = {"mobility.file": "a.tcl"}
FILES = {
    "a.tcl": "".join(
        f'$node_({n}) set X_ {n}\n$node_({n}) set Y_ 0\n$ns_ at 0 "$node_({n}) setdest 50 9 1"\n' for n in (0, 1)
    ),
}


@pytest.fixture
def first_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def make(changes):
        settings = resolve("adhoc50", changes.items(), SMALL | BASE)
        return stage(settings, timetable(settings), range(1, 1 + settings.network.block_rounds))

    return make


@functools.cache
def default_threshold():
    return threshold(scenario().radio, 2250)


def play(scene):
    return simulate(scene, default_threshold())


# That every setting which changes the tables also changes the key is part of tests/settings/test_effects.py.
@pytest.mark.parametrize(
    "change",
    [
        {"radio.rate": 24, "radio.band": 5}, {"rounds": 500}, {"schedule.max_age": 3}, {"energy.idle": 2},
        {"learning.algorithm": "dpsgd", "learning.learning_rate": 1}, {"data.partition": "iid"},
    ],
)  # fmt: skip
def test_what_ns3_is_not_told_keeps_the_key(change, first_scene):
    assert first_scene(change).fingerprint() == first_scene({}).fingerprint()


def test_a_run_on_stock_is_never_served_a_parked_block(first_scene):
    auto, parked, stock = (first_scene({"network.engine": name}).fingerprint() for name in ("auto", "parked", "stock"))
    assert auto == parked != stock


def test_the_key_follows_every_source_file_of_the_network_side(tmp_path, monkeypatch):
    for package in (bridge, ns3_scenarios):
        copy = shutil.copytree(
            package.__path__[0], tmp_path / package.__name__, ignore=shutil.ignore_patterns("__pyc*")
        )
        monkeypatch.setattr(package, "__path__", [copy])
    # A built-in scenario counts through the scene that it makes.
    files = [file for file in tmp_path.rglob("*.*") if file.parent.name != "builtin"]
    keys = set()
    for file in files:
        file.write_text(file.read_text() + "\n")
        keys.add(cache._code.__wrapped__())
    assert len(keys) == len(files) > 100


def test_the_key_follows_a_traces_content_not_its_name(first_scene, tmp_path):
    before = first_scene(NS2).fingerprint()
    (tmp_path / "copy.tcl").write_text(FILES["a.tcl"])
    (tmp_path / "a.tcl").write_text(FILES["a.tcl"].replace("50 9", "50 8"))
    assert first_scene(NS2 | {"mobility.file": "copy.tcl"}).fingerprint() == before != first_scene(NS2).fingerprint()


def test_a_damaged_entry_is_a_miss(first_scene, tmp_path):
    cache, scene, other = Cache(tmp_path / "blocks", 1e9), first_scene({}), first_scene({"seed": 1})
    tables = play(scene)
    cache.put(scene, tables)
    assert cache.get(scene) == tables
    ((file, _),) = cache.entries()
    sound = file.read_bytes()
    for place in range(0, len(sound), 37):
        file.write_bytes(sound[:place] + bytes([sound[place] ^ 0x10]) + sound[place + 1 :])
        assert cache.get(scene) in (None, tables)
    file.write_bytes(sound[: len(sound) // 2])
    assert cache.get(scene) is None
    cache._file(other).write_bytes(sound)
    assert cache.get(other) is None


def test_the_entries_used_longest_ago_go_first(first_scene, tmp_path):
    cache, scenes = Cache(tmp_path / "blocks", 1e9), [first_scene({"seed": seed}) for seed in range(3)]
    for age, scene in enumerate(scenes):
        cache.put(scene, play(scene))
        os.utime(cache._file(scene), (age, age))
    cache.get(scenes[0])
    cache.shrink(sum(status.st_size for _, status in cache.entries()) - 1)
    assert [cache.get(scene) is not None for scene in scenes] == [True, False, True]


def test_a_cache_that_cannot_be_written_is_no_error(first_scene, tmp_path):
    cache, scene = Cache(tmp_path / "a.tcl" / "blocks", 1e9), first_scene({})
    cache.put(scene, play(scene))
    assert cache.get(scene) is None
