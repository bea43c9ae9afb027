"""From a study file to its runs. Nothing is simulated or trained here."""

import shlex

import pytest
from studies import planned, study_file, swept
from support import invoked

from hyperprism import InputError, scenario
from hyperprism.config.toml_files import to_toml
from hyperprism.study import definition

START = 'scenario = "adhoc50"\n'


def runs_of(file):
    return planned(file, dry_run=True).runs


def test_the_runs_are_the_product_and_those_with_equal_traffic_share_a_history(tmp_path):
    vary = {"mobility.model": ["random-waypoint", "gauss-markov"], "learning.compression": ["none", "8-bit"]}
    methods = {"plain": {}, "tuned": {"learning": {"algorithm": "dpsgd", "learning_rate": 0.5}}}
    runs = runs_of(study_file(tmp_path, seeds=[3, 4], vary=vary, variants={"method": methods}))
    assert len({run.key for run in runs}) == len(runs) == 16
    radios = [(run.scenario.mobility.model, run.scenario.learning.compression, run.scenario.seed) for run in runs]
    assert len(set(zip(radios, (run.history for run in runs), strict=True))) == len({run.history for run in runs}) == 8
    for run in runs:
        step = 0.5 if run.values["method"] == "tuned" else 0.01
        assert (run.values["learning.learning_rate"], run.scenario.learning.learning_rate) == (step, step)


@pytest.mark.parametrize(
    ("setting", "values", "histories"),
    [
        ("rounds", [5, 10], 1),
        ("data.alpha", [0.1, 1], 1),
        ("schedule.max_age", [5, 10], 1),
        ("schedule.period", [5, 10], 2),
        ("radio.tx_power", [10, 20], 2),
        ("transport.parity_frames", [0, 2], 2),
        ("learning.model", ["logistic", "lenet5"], 2),
        ("mobility.speed", [1, [1, 5]], 2),
        ("learning.algorithm", ["wafl", "token-gossip"], 2),
    ],
)
def test_a_history_is_shared_only_where_the_radio_cannot_differ(tmp_path, setting, values, histories):
    runs = runs_of(study_file(tmp_path, vary={setting: values}))
    assert (len({run.key for run in runs}), len({run.history for run in runs})) == (2, histories)


def test_a_setting_that_a_run_ignores_does_not_make_it_twice(tmp_path):
    runs = runs_of(
        study_file(tmp_path, vary={"learning.algorithm": ["hyperprism", "dpsgd"], "hyperprism.power": [3, 5]})
    )
    assert [run.key == runs[-1].key for run in runs] == [False, False, True, True]


def test_a_trace_counts_by_its_content_and_the_command_works_from_any_folder(tmp_path):
    def keys(folder, x):
        folder.mkdir(exist_ok=True)
        (folder / "my walk.csv").write_text(f"time,id,x,y\n0,a,0,0\n99,a,{x},0\n")
        (run,) = runs_of(study_file(folder, {"mobility.model": "trace", "mobility.file": "my walk.csv"}, seeds=[7]))
        _, _, name, *words = shlex.split(run.command)
        again = scenario.resolve(name, map(scenario.parse_change, words[1::2]))
        assert (again.seed, again.devices, again.mobility.file) == (7, 8, str(folder / "my walk.csv"))
        return run.key, run.history

    assert keys(tmp_path / "here", 10) == keys(tmp_path / "moved", 10)
    assert not set(keys(tmp_path / "here", 10)) & set(keys(tmp_path / "here", 11))


@pytest.mark.parametrize(
    "text",
    [
        '[vary]\n"mobility.speed" = [1, 2]',
        "[vary]\nmobility.speed = [1, 2]",
        "[vary.mobility]\nspeed = [1.0, 2.0,]",
        '[variants.slow]\nmobility.speed = 1\n[variants."fast, 2"]\n"mobility.speed" = 2',
        "[variants.pace]\nradio = { mobility.speed = 1 }\nhyperprism = { mobility.speed = 2 }",
        "vary = { mobility = { speed = [[1, 1], [2, 2]] } }",
    ],
)
def test_every_way_to_write_it_gives_the_same_runs(tmp_path, text):
    expected = [run.key for run in runs_of(study_file(tmp_path, vary={"mobility.speed": [1, 2]}))]
    (tmp_path / "base.toml").write_text(to_toml(runs_of(study_file(tmp_path))[0].scenario.tree()))
    (file := tmp_path / "typed.toml").write_text(f'scenario = "base.toml"\n{text}', "utf-8-sig", newline="\r\n")
    assert [run.key for run in runs_of(file)] == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("seeds = [0]", "scenario is missing"),
        ('scenario = "adhoc5"', "Did you mean adhoc50?"),
        (START + "seed = [0]", "Did you mean seeds?"),
        (START + "rounds = 5", "Settings go under [set] or [vary]"),
        (START + "seeds = []", "seeds is an empty list"),
        (START + "seeds = 3", "seeds must be a list"),
        (START + "seeds = [1, 1]", "more than once"),
        (START + "target_accuracy = 80", "target_accuracy must be less than or equal to 1"),
        (START + '[vary]\n"mobility.modle" = ["static"]', "Did you mean mobility.model?"),
        (START + "[vary]\nrounds = []", "vary.rounds is an empty list"),
        (START + "[vary]\nrounds = 5", "must be a list"),
        (START + "[vary]\nrounds = [5, 6, -1]", "This is the run with rounds = -1"),
        (START + "[vary]\nseed = [1, 2]", "List the seeds at the top"),
        (START + "[vary]\nrounds = [5]\nseeds = [1, 2]", "List the seeds at the top"),
        (START + f"[vary]\nrounds = {list(range(1, 102))}\ndevices = {list(range(1, 101))}", "the limit is 10,000"),
        (START + "[vary]\nrounds = [1]\n[variants.size]\nlong = { rounds = 2 }", "rounds is varied twice"),
        (START + "[variants]\nrounds = 2", "must be a table of settings"),
        (START + "[variants.tuned]\nlearning.learning_rat = 2", "Did you mean learning.learning_rate?"),
        (START + "[variants.status]\na = {}", "a column status of their own"),
        (START + "[variants.dataset]\na = {}", "a column dataset of their own"),
        (START + '[variants.size]\n"a\\nb" = {}', "a name is one line"),
        (START + 'measure = "delivery_ratio"', "Did you mean mean_delivery_ratio?"),
        (START + 'table.columns = ["energie"]', "Did you mean energy?"),
        (START + "table.colums = []", "Did you mean columns?"),
        (START + "precision = 1", "one point is precision = 0.01"),
        (START + "precision = 0.01\nseeds = [0, 1]", "from 3 to 30"),
        (START + "max_seeds = 20", "precision is not set"),
        (START + '[figures."../x"]\nx = "round"', "names a file"),
        (START + '[vary]\nrounds = [1]\n[figures.a]\nx = "devices"', "must be one of rounds, round"),
        (START + '[vary]\nrounds = [1]\n[figures.a]\nx = "rounds"\nonly.rounds = 2', "no run has the values"),
    ],
)
def test_a_bad_study_is_refused_before_anything_is_written(tmp_path, text, complaint):
    (file := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError) as refusal:
        swept(file, tmp_path / "out")
    assert complaint in str(refusal.value)
    assert str(refusal.value).startswith("bad.toml: ")
    assert not (tmp_path / "out").exists()


def test_the_command_refuses_without_a_traceback():
    result = invoked("sweep", "mobilty")
    assert result.returncode == 2
    assert result.stderr == "mobilty is neither a built-in study nor a study file. Did you mean mobility?\n"


def test_a_folder_that_is_not_a_studys_is_left_alone(tmp_path):
    with pytest.raises(InputError, match="neither empty nor a study folder"):
        swept(study_file(tmp_path), tmp_path)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("mobility", "160 runs and 160 delivery traces"),
        ("radio-or-graph", "120 runs and 30 delivery"),
        ("fedhc-table7", "18 runs and 0 delivery"),
    ],
)
def test_a_dry_run_lists_a_built_in_study_even_without_its_data(tmp_path, capsys, name, counts):
    _, printed = swept(name, tmp_path / "out", dry_run=True)
    assert counts in printed
    assert "Roughly" in printed
    assert ("ends sooner" in printed) == (name == "fedhc-table7")
    assert "cannot run without it" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="MNIST is not in"):
        swept(name, tmp_path / "out")


def test_a_study_extends_a_built_in_one(tmp_path):
    (file := tmp_path / "mine.toml").write_text('extends = "fedhc-table6"\nseeds = [4]\n[set]\nrounds = 7')
    made = definition.read(str(file))
    assert (made.seeds, made.targets, made.speed_up_over) == ([4], {"accuracy": [0.96, 0.98]}, "FedAvg")
    assert made.fixed == {"rounds": 7, "server.participation": 1, "evaluation.stop_at": 0.98}
    for text, message in [
        ('extends = "fedhc-tabel6"', "Did you mean fedhc-table6"),
        ('extends = "fedhc-table6"\nspeed_up_over = "fedavg"', "speed_up_over must name exactly one variant"),
    ]:
        file.write_text(text)
        with pytest.raises(InputError, match=message):
            definition.read(str(file))


def test_a_study_says_that_its_messages_have_a_stated_size(tmp_path):
    made = planned(study_file(tmp_path, {"transport.message_bytes": 1000}))
    assert [notice for notice in made.notices if "makes a message 1,000 bytes long" in notice]
