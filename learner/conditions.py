"""Which settings of the learner can act, given the choices that a scenario makes."""

import re
from collections.abc import Iterator

from bridge.contract.plan import Plan
from bridge.support import plugins
from bridge.support.conditions import Condition, either, owned
from learner import registry
from learner.registry import METHODS, MODELS
from learner.settings import LearnerSettings, is_builtin, is_table

# Each choice's own settings, in the table of the setting that makes the choice.
CHOICES = {
    "data.partition": {name: ["alpha"] for name in ("dirichlet", "equal-dirichlet", "quantity")}
    | {"shards": ["shards"]},
    "learning.optimiser": {"momentum": ["momentum"], "adam": ["momentum", "beta2", "eps"]},
    "learning.schedule": {name: ["decay_cycles", "decay_factor"] for name in ("step", "exponential", "cosine")},
    "learning.aggregation": {"trimmed-mean": ["trim"], "clipped": ["radius"]},
    "learning.compression": {"top-k": ["top_k"]},
    "attack.kind": {name: ["scale"] for name in ("sign-flip", "noise", "alie")},
}


def of_learner(settings: LearnerSettings, plan: Plan, lossy: bool) -> Iterator[Condition]:
    """`lossy` says whether the network can lose a part of a message."""
    learning, attack = settings.learning, settings.attack
    yield from _of_method(settings, plan)
    yield Condition("attack", "attack.share above 0", attack.share)
    yield Condition(
        "attack", 'anything but learning.algorithm = "centralized"', learning.algorithm != "centralized", notable=True
    )
    yield Condition("attack.scale", "a learning.algorithm that sends messages", plan.exchanges[0].pattern != "none")
    frames = either("network.kind", ("ns3", "contacts"))
    yield Condition("learning.partial_merge hyperprism_adaptive.target_busy", frames, lossy)
    waits = learning.algorithm not in METHODS or METHODS[learning.algorithm].sends_at_ticks
    yield Condition("schedule.lifetime", f"{frames} if a learning.algorithm sends by timers", lossy or waits)
    yield Condition("evaluation.samples evaluation.local", "no learning.shared", not learning.shared)
    for chooser, owners in CHOICES.items():
        table, name = chooser.split(".")
        yield from owned(chooser, owners, owners.get(getattr(getattr(settings, table), name), ()), f"{table}.")
    yield from _of_data(settings)


def _of_method(settings: LearnerSettings, plan: Plan) -> Iterator[Condition]:
    learning, federated, hyperprism = settings.learning, settings.federated, settings.hyperprism
    owners, builtin = {name: spec.settings for name, spec in METHODS.items()}, learning.algorithm in METHODS
    own = owners[learning.algorithm] if builtin else _of_plugin(settings, plan)
    # An attacker that sees the honest messages sees those that are not too old.
    own |= {"schedule.max_age"} if plan.closed_loop and settings.attack.share and settings.attack.omniscient else set()
    for condition in owned("learning.algorithm", owners, own):
        yield condition._replace(notable=condition.settings.startswith(("learning.", "transport.")))
    yield Condition("plugin", 'learning.algorithm = "file.py:Class"', not builtin)
    in_parts = learning.compression != "top-k" or not plan.closed_loop or "transport.segments" in own
    yield Condition(
        "learning.compression", 'a learning.algorithm that merges parts of models for "top-k"', in_parts, notable=True
    )
    known = learning.mixing != "oracle" or not plan.closed_loop
    yield Condition("learning.mixing", 'a learning.algorithm that is no protocol for "oracle"', known, notable=True)
    if not builtin:
        words = _words(learning.algorithm)[1]
        # A loop of the plug-in's own sets its own rate, unless it reads ours.
        ours = "batches" not in words or words & {"learning_rate", "train", "on_tick"}
        yield Condition("learning.learning_rate", "a learning.algorithm that reads it", ours or not plan.closed_loop)
        return
    # Of two models, the median and the trimmed mean are the mean.
    several = plan.exchanges[0].pattern != "pairs" or learning.radius
    yield Condition(
        "learning.aggregation", "learning.radius if a learning.algorithm merges pairs", several, notable=True
    )
    weighted = learning.aggregation in ("mean", "clipped")
    yield Condition(
        "learning.mixing learning.half_life federated.weighting",
        either("learning.aggregation", ("mean", "clipped")),
        weighted,
    )
    yield Condition(
        "learning.local_steps",
        "no federated.local_epochs that act on the learning.algorithm",
        not (federated.local_epochs and "federated.local_epochs" in own),
    )
    yield Condition(
        "learning.local_steps",
        'no adom.inner_steps under learning.algorithm = "adom"',
        not (settings.adom.inner_steps and "adom" in own),
    )
    second_order = settings.second_order and "adahessian" in own
    yield Condition(
        "adahessian",
        'federated.optimiser = "adahessian", which is the default of learning.algorithm = "fedhc"',
        second_order,
    )
    yield Condition(
        " ".join(sorted(registry.OPTIMISER)),
        'a federated.optimiser other than "adahessian"',
        not second_order,
        notable=True,
    )
    convolutions = learning.model not in MODELS or MODELS[learning.model].convolutions
    yield Condition("adahessian.spatial_averaging", "a learning.model with convolutions", convolutions)
    yield Condition(
        "hyperprism.hypernetwork_rate hyperprism.gradient_input",
        'hyperprism.power = "adaptive"',
        hyperprism.power == "adaptive",
    )
    yield Condition("hyperprism.forgetting", "hyperprism.drift_gain above 0", hyperprism.drift_gain)
    yield Condition("fedhc.alpha", "fedhc.drift = true", settings.fedhc.drift)


def _of_plugin(settings: LearnerSettings, plan: Plan) -> frozenset[str]:
    """What the testbed applies to any such plug-in, and whatever the plug-in's file mentions."""
    own = registry.OPTIMISER | (frozenset() if plan.served else registry.SCALED)
    if plan.closed_loop:
        own |= registry.WIRED | registry.COMPRESSED
    elif plan.exchanges[0].pattern != "none":
        own |= registry.ROBUST | ({"learning.compression"} if plan.served else registry.CODED | {"schedule.max_age"})
    code, words = _words(settings.learning.algorithm)
    words |= {"mixing", "half_life"} if "mixing_weights" in words else set()
    merges = plan.closed_loop and "merge" in words
    own |= registry.MIXING | registry.ROBUST | registry.CODED if merges else set()
    # Code that imports more than the plug-in interface may read any setting.
    imports = re.search(r"^\s*(from|import) learner\b", code, re.MULTILINE)
    every = {name for spec in METHODS.values() for name in spec.settings} - registry.CODED - registry.ROBUST
    return own | {name for name in every if imports or name.rpartition(".")[2] in words}


def _words(plugin: str) -> tuple[str, set[str]]:
    """A plug-in's code, and the attributes that it mentions."""
    code = plugins.source(plugin)
    return code, set(re.findall(r"\.\s*(\w+)", code))


def _of_data(settings: LearnerSettings) -> Iterator[Condition]:
    data = settings.data
    yield Condition(
        "data.target data.features data.owner data.time data.missing data.missing_values data.text data.test",
        "a table as data.dataset",
        is_table(data.dataset),
    )
    yield Condition("data.time_unit data.start", "data.time", data.time)
    yield Condition(
        "data.test_share", "a data.dataset of your own, and no data.test", not (is_builtin(data.dataset) or data.test)
    )
    yield Condition("data.fallback", 'data.dataset = "mnist"', data.dataset == "mnist")
    yield Condition(
        "data.regions", 'data.partition or data.arrival to be "place"', "place" in (data.partition, data.arrival)
    )
    yield Condition(
        "data.rate",
        'data.arrival = "place", or "time" without data.time',
        data.arrival == "place" or (data.arrival == "time" and not data.time),
    )
