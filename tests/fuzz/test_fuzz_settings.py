from fuzzing import damaged, fuzz
from hypothesis import strategies as st

from hyperprism import scenario
from hyperprism.config.resolved import Scenario
from hyperprism.config.setting_errors import setting_names
from hyperprism.config.toml_files import to_toml
from hyperprism.study import definition
from ns3_scenarios.sources.simulated import estimate

NAMES = [name.replace("*", "g") for name in setting_names(Scenario)]
WORDS = [
    "fedhc", "mudag", "push-sum", "trace", "static", "ideal", "replay", "cnn", "cifar100", "top-k", "range", "two-ray",
    "ax", "p", "ns3::X", "a.py:b", "~nobody/x", ".", "/", "", "a" * 300, "\0", "\ud800", "adhoc50", "rounds",
]  # fmt: skip
NUMBERS = st.sampled_from([0, 1, -1, 2, 100, 2000, 10**6, 2**63, 10**400, 5e-324, 1e-9, 0.01, 0.5, 1e30, 1e308])
SCALARS = NUMBERS | st.floats() | st.booleans() | st.sampled_from(WORDS) | st.dates()
VALUES = NUMBERS | st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*WORDS, "count"]), inner, max_size=2),
    max_leaves=5,
)
CHANGE = st.tuples(st.sampled_from(NAMES), VALUES) | st.tuples(
    st.just("learning.algorithm"), st.sampled_from(WORDS[:3])
)
PARTS = sorted({part.encode() for name in NAMES for part in name.split(".")} | {b"extends", b"format"})


def texts(folder):
    return [file.read_bytes() for file in sorted(folder.glob("*.toml"))]


EVERYTHING = [
    to_toml(scenario.resolve("adhoc50", [("learning.algorithm", name), ("background.senders", 1)]).tree()).encode()
    for name in WORDS[:3]
]
CASES = st.one_of(
    st.tuples(st.just("set"), st.lists(CHANGE, min_size=1, max_size=3)),
    st.tuples(st.just("scenario"), damaged(EVERYTHING)),
    st.tuples(st.just("option"), damaged([b"mobility.area=[120, 80]", b'groups."a b".count=3', b"rounds=20"], PARTS)),
    st.tuples(st.just("scenario"), damaged(texts(scenario.BUILTIN), PARTS)),
    st.tuples(st.just("study"), damaged(texts(definition.BUILTIN), PARTS)),
)


def test_damaged_settings_give_a_scenario_that_can_be_stored_or_a_message(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def attempt(case):
        kind, content = case
        if kind in ("scenario", "study"):
            (tmp_path / "file.toml").write_bytes(content)
        if kind == "study":
            definition.read("file.toml")
            return
        changes = [scenario.parse_change(content.decode(errors="surrogateescape"))] if kind == "option" else content
        made = scenario.resolve("file.toml") if kind == "scenario" else scenario.resolve("adhoc50", changes)
        budget = estimate(made, made.plan())
        assert all(isinstance(line, str) for line in [*budget.describe(), *budget.warnings(made)])
        (tmp_path / "stored.toml").write_text(to_toml(made.stored()), encoding="utf-8")
        assert scenario.resolve("stored.toml").stored() == made.stored()

    fuzz(CASES, attempt)
