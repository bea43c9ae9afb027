import re
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from support import invoked

from hyperprism import InputError
from hyperprism import scenario as scenarios


def resolve(*changes, name="adhoc50"):
    return scenarios.resolve(str(name), map(scenarios.parse_change, changes))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("mobility.modle=static", r"--set: mobility.modle is not a setting. Did you mean mobility.model\?"),
        ("mobilty.model=static", r"mobilty.model is not a setting. Did you mean mobility.model\?"),
        ("learning_rate=1", r"Did you mean learning.learning_rate\?"),
        ("Rounds=1", r"Did you mean rounds\?"),
        ("groups.a.mobility.sped=1", r"Did you mean groups.a.mobility.speed\?"),
        ("mobility.model=random_walk", r"Did you mean random-walk\?"),
        ("learning.algorithm=D-PSGD", r"learning.algorithm must be .*Did you mean dpsgd\?"),
        ("rounds=ten", "rounds must be a whole number, not 'ten'"),
        ("rounds=true", "rounds must be a whole number, not true"),
        ("rounds=0", "rounds must be greater than or equal to 1"),
        ("rounds=100001", "rounds must be less than or equal to 100000"),
        ("devices=2001", "devices must be less than or equal to 2000"),
        ("seed=-1", "seed must be greater"),
        ("radio.tx_power=nan", "radio.tx_power must be a finite number"),
        ("mobility.area=[inf, 3]", "mobility.area must be a finite number"),
        ("mobility.area=[1, 2, 3]", "mobility.area must have at most 2 values"),
        ("mobility.speed=[5, 1]", "mobility.speed must give the lowest speed first"),
        ("mobility.speed=[0, 5]", "mobility.speed must start at 0.01"),
        ("mobility=static", r"mobility is a table.*Did you mean mobility.model\?"),
        ("hyperprism.power=nan", 'hyperprism.power must be "adaptive" or a number'),
        ("schedule.train_time=5", "do not fit in schedule.period"),
        ("radio.rate=11", "only 6, 9, 12, 18, 24, 36, 48, 54 Mb/s"),
        ("mobility.model=trace", "needs mobility.file"),
        ("mobility.model=gone.py:walk", "mobility.model: there is no file .*gone.py"),
        ("network.kind=replay", "needs network.recording"),
        ("groups.a.slowdown=2", "groups.a.count is missing"),
        ("groups={a={count=1,data_share=0.5}}", "add up to 0.5"),
        ("rounds", "write KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(change, message):
    with pytest.raises(InputError, match=message):
        resolve(change)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[mobility]\nmodle = 'static'", "mine.toml: mobility.modle is not a setting"),
        (b"rounds = ", r"mine.toml is not valid TOML"),
        ("rounds = 3".encode("utf-16"), "not UTF-8"),
        (b"extends = 'mine.toml'", "extends itself"),
        (b"extends = 'adhoc5'", "Did you mean adhoc50"),
        (b"extend = 'adhoc50'", "Did you mean extends"),
        (b"format = 3", "has format 3"),
        (b"#" * 1_000_001, "larger than"),
        (b"a = " + b"[" * 5000, "not valid TOML"),
        (b"# nothing yet\n", "mine.toml is empty"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        resolve(name=tmp_path / "mine.toml")


def test_later_layers_win_and_paths_are_relative_to_their_file(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "t.csv").touch()
    (tmp_path / "base" / "a.toml").write_text("extends = 'adhoc50'\nrounds = 5\nseed = 1\nmobility.file = 't.csv'")
    (tmp_path / "b.toml").write_bytes(b"\xef\xbb\xbfextends = 'base/a.toml'\r\nrounds = 7\r\n[data]\r\nalpha = 1\r\n")
    made = resolve("seed=2", "mobility.model=trace", name=tmp_path / "b.toml")
    assert (made.rounds, made.seed, made.data.alpha, made.data.fallback) == (7, 2, 1, "mnist-5k")
    assert made.mobility.file == str(tmp_path / "base" / "t.csv")


def test_python_values_are_taken_as_toml_would_give_them():
    changes = {
        "mobility.area": (30, np.float32(40)),
        "rounds": np.int64(3),
        "data": {"alpha": 2},
        "data.fallback": None,
    }
    made = scenarios.resolve("adhoc50", changes.items())
    assert (made.mobility.area, made.rounds, made.data.alpha, made.data.fallback) == ([30, 40], 3, 2, None)


@pytest.mark.parametrize("name", scenarios.builtins())
def test_what_show_prints_is_the_same_scenario(name, tmp_path):
    shown = invoked("show", name).stdout
    frames = {"cifar20": 120, "cifar50": 120, "best-cifar50": 31, "cifar-city": 30, "v2x-highway": 1}.get(name, 14)
    (tmp_path / "shown.toml").write_text(shown)
    assert resolve(name=tmp_path / "shown.toml").tree() == resolve(name=name).tree()
    assert (f"frames per message: {frames} " in shown) == (name != "fedhc100")
    assert re.findall(r"Warning: (\S+)", shown) == ["transport.message_bytes"] * (name == "v2x-highway")
    assert re.search(r"# time: about \d+:\d\d:\d\d on \d+ cores?\n# memory: about [\d.]+ GB", shown)
    assert tomllib.loads(shown)["format"] == 2


def test_list_names_the_scenarios():
    listed = invoked("list").stdout
    assert all(name in listed for name in ("adhoc50", "campus", "city", "convoy", "sparse", "gauss-markov", "dpsgd"))


def test_bad_input_exits_with_2_before_anything_heavy_loads(tmp_path):
    words = [sys.executable, "-X", "importtime", "-m", "hyperprism", "run", "adhoc50", "--set", "devise=3"]
    done = subprocess.run(words, capture_output=True, text=True, cwd=tmp_path)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        2,
        "--set: devise is not a setting. Did you mean devices?",
    )
    assert "pydantic" in loaded
    assert not loaded & {"torch", "cppyy", "pandas", "pyarrow", "matplotlib"}
    assert not list(tmp_path.iterdir())


def test_choices_may_be_typed_in_any_letter_case():
    typed = {"learning.algorithm": "HyperPrism", "mobility.model": "Gauss-Markov", "data.fallback": "MNIST"}
    typed |= {"radio.loss": "Friis", "hyperprism.power": "Adaptive", "schedule.mode": "Rounds"}
    lower = {key: value.lower() for key, value in typed.items()}
    assert scenarios.resolve("adhoc50", typed.items()) == scenarios.resolve("adhoc50", lower.items())


def test_text_that_no_scenario_file_could_hold_is_refused():
    with pytest.raises(InputError, match="cannot be stored"):
        scenarios.resolve("adhoc50", [('groups."caf\udce9".count', 3)])


@pytest.mark.parametrize("setting", ["radio.width", "evaluation.every"])
def test_a_whole_number_without_a_limit_of_its_own_must_fit_in_64_bits(setting):
    with pytest.raises(InputError, match=f"{setting} must fit in 64 bits"):
        scenarios.resolve("adhoc50", [(setting, 10**400)])
