"""Each method runs at settings that suit it."""

import pytest

from benchmarks import defaults
from benchmarks.results import markdown
from hyperprism.config.toml_files import to_toml
from hyperprism.scenario import resolve


@pytest.mark.parametrize("name", defaults.TUNED)
def test_a_default_rate_is_near_the_best_of_those_around_it(name):
    means, rate = defaults.means()[name], resolve("roadside", [("learning.algorithm", name)]).learning.learning_rate
    assert set(defaults.around(rate)) <= set(means.index)
    assert means.max() - means[rate] < 0.015


@pytest.mark.parametrize(
    ("changes", "rate"),
    [
        ({}, 1),
        ({"learning.algorithm": "hyperprism"}, 0.01),
        ({"learning.algorithm": "hyperprism", "hyperprism.power": 1}, 1),
        ({"learning.model": "lenet5"}, 0.05),
        ({"learning.model": "resnet8", "learning.algorithm": "hyperprism"}, 0.05),
        ({"learning.model": "resnet8", "learning.algorithm": "hyperprism", "hyperprism.scale": 1}, 0.01),
        ({"data.normalise": True}, 0.1),
        ({"learning.optimiser": "momentum"}, 0.1),
        ({"learning.optimiser": "adam", "learning.model": "mlp"}, 0.001),
    ],
)
def test_the_rate_follows_the_method_and_the_problem_even_from_a_stored_scenario(tmp_path, changes, rate):
    (stored := tmp_path / "stored.toml").write_text(to_toml(resolve("adhoc50").stored()))
    for name in ("adhoc50", str(stored)):
        assert resolve(name, ({"learning.algorithm": "dpsgd"} | changes).items()).learning.learning_rate == rate


def test_a_scenario_has_no_stragglers_unless_it_asks(tmp_path):
    (file := tmp_path / "mine.toml").write_text("learning.algorithm = 'fedhc'")
    plain = resolve(str(file))
    assert (plain.schedule.stragglers, plain.adahessian.power) == (0, 0.5)


@pytest.mark.parametrize(
    ("changes", "exact"),
    [
        ({}, [False] * 3),
        ({"learning.mixing": "oracle"}, [True, True, False]),
        ({"network.graph": "ring"}, [True] * 3),
        ({"network.graph": "ring", "mobility.mean_off": 5}, [False] * 3),
        ({"network.kind": "ns3", "learning.mixing": "oracle"}, [False] * 3),
    ],
)
def test_a_method_forgets_only_where_links_can_be_unequal(changes, exact):
    links = {"network.kind": "ideal", "schedule.mode": "rounds", "schedule.stragglers": 0} | changes
    for name, expected in zip(("mudag", "gradient-tracking", "choco-sgd"), exact, strict=True):
        tree = resolve("adhoc50", (links | {"learning.algorithm": name}).items()).tree()
        assert (tree[name.replace("-", "_")]["forgetting"] == 0) == expected


def test_the_manual_has_the_kept_table_of_rates():
    assert markdown(defaults.table()) in (defaults.KEPT.parents[1] / "README.md").read_text()
