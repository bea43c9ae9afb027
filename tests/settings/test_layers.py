"""What becomes of a setting that cannot act, and of a value that follows from others."""

import pytest

from hyperprism import InputError
from hyperprism.config.toml_files import to_toml
from hyperprism.scenario import resolve


def from_file(folder, text, changes=None, name="mine.toml"):
    (folder / name).write_text(text)
    return resolve(str(folder / name), (changes or {}).items())


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("adhoc50", {"radio.range": 200}),
        ("adhoc50", {"attack.kind": "noise"}),
        ("adhoc50", {"radio.nakagami_m": 1}),
        ("adhoc50", {"network.kind": "ideal", "mobility.target_density": 0.1}),
        ("adhoc50", {"learning.algorithm": "wafl", "learning.mixing": "uniform"}),
        ("adhoc50", {"learning.algorithm": "event-triggered", "learning.mixing": "oracle"}),
        ("adhoc50", {"learning.algorithm": "fedavg", "transport.parity_frames": 2}),
        ("adhoc50", {"learning.algorithm": "swarm-sgd", "learning.aggregation": "median"}),
        ("roadside", {"federated.optimiser": "adahessian"}),
        ("roadside", {"learning.half_life": 3}),
        ("roadside", {"schedule.max_age": 3}),
    ],
)
def test_the_last_of_these_is_refused_by_name(name, changes):
    with pytest.raises(InputError, match=f"--set: {list(changes)[-1]} has no effect here, because it needs"):
        resolve(name, changes.items())


def test_a_file_switches_on_the_trace_that_it_is(tmp_path):
    (tmp_path / "x.csv").write_text("id,t,x,y\n0,0,0,0\n")
    tree = resolve("adhoc50", [("mobility.file", tmp_path / "x.csv")]).tree()
    assert tree["mobility"]["model"] == "trace"
    assert not {"area", "speed"} & tree["mobility"].keys()


def test_a_later_layer_drops_what_it_makes_idle_and_says_so_if_a_comparison_suffers(tmp_path):
    text = "hyperprism.scale = 0.5\nlearning.optimiser = 'adam'\n"
    plain, own_step = (from_file(tmp_path, text, {"learning.algorithm": name}) for name in ("dpsgd", "mudag"))
    assert ("hyperprism" in plain.tree(), plain.learning.optimiser, plain.notices()) == (False, "adam", [])
    assert own_step.notices()[0].startswith("learning.optimiser is left out")
    with pytest.raises(InputError, match=r"mine\.toml: hyperprism\.scale has no effect"):
        from_file(tmp_path, text + "learning.algorithm = 'dpsgd'")


def test_a_value_means_the_same_however_many_others_are_written_out(tmp_path):
    written = resolve("adhoc50", [("radio.standard", "p")])
    text = to_toml(written.tree()).replace("format = 2\n", "")
    assert from_file(tmp_path, text).radio == written.radio
    assert (
        resolve("adhoc50", {"learning.algorithm": "adom", "adom.condition_number": 300}.items()).learning.weight_decay
        == 0
    )


def test_a_file_with_a_built_in_name_is_the_users_own(tmp_path):
    (tmp_path / "rows.csv").write_text("who,x,y\n" + "".join(f"{n % 8},{n},{n % 2}\n" for n in range(80)))
    text = "devices = 3\n[data]\ndataset = 'rows.csv'\ntarget = 'y'\nowner = 'who'\npartition = 'owner'\n"
    assert from_file(tmp_path, text, name="campus.toml").devices == 3
    assert from_file(tmp_path, text.removeprefix("devices = 3\n")).devices == 8
