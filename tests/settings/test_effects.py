"""Whatever setting a scenario accepts must change some result, under every built-in method and on every source."""

import contextlib
import copy
import itertools
import json
import re
from types import SimpleNamespace

import pytest
import torch
from trials import BASE, EXCEPTIONS, FILES, ROADSIDE, TRIALS

import hyperprism
from bridge.contract.report import arrays
from hyperprism import InputError
from hyperprism.config.layers import SWITCHES
from hyperprism.config.resolved import Scenario
from hyperprism.config.setting_errors import setting_names
from hyperprism.config.toml_files import to_toml
from hyperprism.config.trees import flatten, from_changes
from hyperprism.runs.training import Training
from hyperprism.scenario import resolve
from learner.registry import METHODS
from ns3_scenarios.energy import EnergyMeter
from ns3_scenarios.engines.cache import Cache
from ns3_scenarios.sources.closed_loop import ClosedLoop
from ns3_scenarios.sources.contacts import ContactSource
from ns3_scenarios.sources.ideal import IdealSource
from ns3_scenarios.sources.replay import ReplaySource
from ns3_scenarios.sources.simulated import SimulatedSource

# No method's code sees these tables, so they are tried with one method for each kind of traffic.
SHARED = ("mobility", "groups", "radio", "background", "energy", "pcap", "data", "evaluation", "compute")
KINDS = ("dpsgd", "fedavg", "event-triggered")
# These switch on what they need.
OPENERS = {*map(".".join, SWITCHES), "attack.share", "background.senders", "background.positions", "backhaul.cloud"}
OPENERS |= {"pcap.devices"}
RECORDINGS, ACTED = {}, set()


@pytest.fixture(scope="module", autouse=True)
def files(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("files")):
        for name, text in FILES.items():
            (folder / name).write_text(text)
        torch.save({"1.weight": torch.ones(4, 3), "1.bias": torch.ones(4)}, "weights.pt")
        yield


def channel(scenario):
    if scenario.network.source.simulated:
        # If the cache's key missed a setting, the second run of a pair would get the first one's blocks.
        return SimulatedSource(scenario, scenario.plan(), 0, Cache.from_environment())
    if scenario.network.source.traced:
        return ContactSource(scenario, scenario.plan())
    return (ReplaySource if scenario.network.source.recorded else IdealSource)(scenario, scenario.plan())


def recording(scenario):
    """The roster and the reports of fixed traffic."""
    if (key := json.dumps([scenario.network_tree(), scenario.plan().model_dump()])) not in RECORDINGS:
        source = channel(scenario)
        RECORDINGS[key] = source.roster, list(source.reports())
    return RECORDINGS[key]


def of_network(scenario, roster, reports):
    meter = EnergyMeter.of(scenario, roster.devices)
    energy = [meter.joules(arrays(report.tables["radios"])).tolist() for report in reports]
    return roster.devices, roster.buildings, [dict(report.tables) for report in reports], energy


def learned(scenario):
    """All results, a round at a time."""
    training = Training(scenario)
    if scenario.plan().closed_loop:
        roster, client = (source := channel(scenario)).roster, ClosedLoop(source)
    else:
        roster, client = recording(scenario)[0], SimpleNamespace(reports=lambda _: recording(scenario)[1])
    training.set_up(roster, lambda: None)
    for report in training.reports(client, SimpleNamespace(report=None), 0, roster.facts.rounds):
        scored = training.score(training.advance(report), report.round)
        numbers = scored and (scored.metrics, {name: each.tolist() for name, each in scored.of_devices.items()})
        # As text, NaN equals NaN.
        yield repr(numbers), scored and scored.merges, training._learner.models.numpy().tobytes()
        yield of_network(scenario, roster, [report])


def differ(before, after, baseline):
    if not (before.plan().closed_loop or after.plan().closed_loop):
        one, other = (of_network(each, *recording(each)) for each in (before, after))
        if one != other:
            return True
    if before.plan().closed_loop and before.network.source.simulated:
        # A process holds one simulation at a time, so a protocol's cannot be left half done.
        baseline = list(copy.copy(baseline))
    return any(one != other for one, other in itertools.zip_longest(copy.copy(baseline), learned(after)))


def tried(method, source, names):
    """For each setting that is accepted, whether it changed a result.

    A trial's context is given as a built-in scenario's settings are, and so is dropped wherever it cannot act.
    """
    base = BASE | (ROADSIDE if "backhaul.rate" in METHODS[method].settings else {}) | source
    contexts, found = {}, {}
    for name in names:
        values, context = TRIALS[name]
        given = from_changes([*base.items(), ("learning.algorithm", method), *context.items()])
        with contextlib.suppress(InputError):
            if repr(context) not in contexts:
                scenario = resolve("adhoc50", (), given)
                contexts[repr(context)] = scenario, itertools.tee(learned(scenario), 1)[0]
            before, baseline = contexts[repr(context)]
            # That an idle setting is refused is the same for all, and is tried once, below.
            if before.applies(name) or name in OPENERS:
                own = flatten(before.tree()).get(name)
                value = next(each for each in values if each != own) if isinstance(values, tuple) else values
                found[name] = differ(before, resolve("adhoc50", [(name, value)], given), baseline)
    ACTED.update(name for name in found if found[name])
    return found


def idle(found):
    assert found
    return " ".join(name for name in found if not found[name])


def test_every_setting_has_a_trial_or_a_reason():
    names = {name.replace("*", "a") for name in setting_names(Scenario) if not name.startswith("groups.*.mobility.")}
    tables = {name.rpartition(".")[0] for name in names} - {""} | {"groups"}
    assert names - tables == TRIALS.keys() ^ EXCEPTIONS.keys()


@pytest.mark.parametrize("method", METHODS)
def test_a_setting_that_is_accepted_changes_a_result(method):
    """The radio takes longer, so all but one method try on it only what ideal links do not accept."""
    names = [name for name in TRIALS if method in KINDS or not name.startswith(SHARED)]
    found = tried(method, {"network.kind": "ideal"}, names)
    assert idle(found) == ""
    rest = [name for name in names if method == KINDS[0] or name not in found or name == "rounds"]
    assert idle(tried(method, {"network.kind": "ns3"}, rest)) == ""


def test_a_setting_that_a_replay_accepts_changes_a_result(tmp_path):
    changes = {"learning.algorithm": "dpsgd", "radio.tx_power": 23}
    (tmp_path / "base.toml").write_text(to_toml(resolve("adhoc50", changes.items(), BASE).stored()))
    recorded = hyperprism.run(tmp_path / "base.toml", out=tmp_path / "run", learn=False)
    assert idle(tried("hyperprism", {"network.recording": recorded.folder}, TRIALS)) == ""


def test_every_trial_was_accepted_somewhere(request):
    if sum(item.module is request.module for item in request.session.items) < len(METHODS):
        pytest.skip("it sums up the other tests of this file")
    assert " ".join(TRIALS.keys() - ACTED) == ""


@pytest.mark.parametrize("changes", [{}, {"learning.algorithm": "fedavg", "network.kind": "ideal"}])
def test_a_setting_that_cannot_act_is_refused_by_name(changes):
    scenario = resolve("adhoc50", changes.items(), BASE)
    names = [name for name in TRIALS if not (scenario.applies(name) or name in OPENERS)]
    # 802.11a has one width only, and any other is refused as such.
    names = [name for name in names if name != "radio.width"]
    assert len(names) > 80
    refusals = dict.fromkeys(names, "")
    for name in names:
        values = TRIALS[name][0]
        try:
            resolve("adhoc50", [*changes.items(), (name, values[0] if isinstance(values, tuple) else values)], BASE)
        except InputError as error:
            refusals[name] = str(error)
    assert {
        name: text for name, text in refusals.items() if not re.match(rf"--set: {name}\S* has no effect", text)
    } == {}
