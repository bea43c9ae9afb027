"""methods.md and references.bib: the paragraph, the parameter table and the references that a paper needs."""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from tabulate import tabulate

from bridge.support.errors import InputError
from bridge.support.files import write_text
from hyperprism.analysis.labels import algorithm_label, setting_label, setting_words
from hyperprism.analysis.results import Run
from hyperprism.analysis.summary import headcount
from hyperprism.report.citations import bibtex, cite
from hyperprism.report.failures import failure_as_notice
from hyperprism.report.page import listed
from hyperprism.report.settings import RunSettings, shown
from learner.algorithm_settings import AlgorithmSettings
from ns3_scenarios.radio import standards

NAME, REFERENCES = "methods.md", "references.bib"
# The table has these where they are used, the algorithm's own, and all that differ from the nearest built-in scenario.
USUAL = (
    "devices", "rounds", "schedule.mode", "schedule.period", "schedule.train_time", "schedule.stragglers",
    "schedule.straggler_slowdown", "schedule.max_age", "mobility.model", "mobility.area", "mobility.speed",
    "steering.top_speed", "radio.mcs", "radio.subcarrier_spacing", "radio.subchannel_size", "radio.subchannels",
    "radio.reservation_period", "radio.keep_probability", "radio.rsrp_threshold", "radio.retransmissions",
    "radio.congestion_control", "radio.in_band_emission", "radio.bler",
    "network.contacts", "network.rate", "network.sighting", "network.one_way",
    "network.graph", "network.density", "radio.standard", "radio.band", "radio.width", "radio.rate", "radio.tx_power",
    "radio.sensitivity", "radio.noise_figure", "radio.loss", "radio.exponent", "radio.reference_loss", "radio.fading",
    "radio.buildings", "radio.wall_loss", "radio.indoor_loss", "transport.frame_bytes", "server.participation",
    "server.routing", "backhaul.rate", "backhaul.delay", "data.dataset", "data.partition", "data.alpha",
    "learning.algorithm", "learning.model", "learning.learning_rate", "learning.batch_size", "learning.local_steps",
)  # fmt: skip
NO_PARAMETERS = (
    "seed",
    "network.kind",
    "network.recording",
    "network.recorded",
    "network.engine",
    "learning.backend",
    "pcap.",
    "evaluation.",
)
MOBILITY = {
    "static": "stood still", "random-waypoint": "moved by steady-state random waypoint", "group": "moved in groups",
    "random-walk": "moved by random walk", "random-direction": "moved by random direction",
    "gauss-markov": "moved by the Gauss-Markov model", "manhattan": "moved on a Manhattan grid",
    "highway": "moved on a highway", "trace": "followed a trace",
}  # fmt: skip
MODELS = {
    "logistic": "logistic regression", "linear": "a linear model", "lenet5": "LeNet-5",
    "mlp": "a perceptron with two hidden layers of 200 units", "cnn": "a convolutional network",
    "mlp-100": "a perceptron with two hidden layers of 100 units", "gn-lenet": "GN-LeNet",
    "small-cnn": "a network of three convolutions with group normalisation",
    **{f"resnet{depth}": f"ResNet-{depth} with group normalisation" for depth in (8, 18, 20)},
}  # fmt: skip
DATASETS = {
    "mnist": "MNIST", "mnist-5k": "5,000 images of MNIST", "fashion-mnist": "Fashion-MNIST", "cifar10": "CIFAR-10",
    "emnist-l": "the first ten letters of EMNIST", "cifar100": "CIFAR-100",
}  # fmt: skip
SPLITS = {
    "iid": "at random", "stratified": "at random, with equal shares of each label", "quantity": "in unequal sizes",
    "dirichlet": "by Dirichlet-distributed shares of each label", "shards": "in shards that are sorted by label",
    "equal-dirichlet": "in equal sizes, with Dirichlet-distributed labels", "place": "by place", "owner": "by owner",
}  # fmt: skip
MODES = {"lte-v2x": "LTE-V2X mode 4", "nr-v2x": "NR-V2X mode 2"}
SELECTIONS = {"sensing": "sensing", "random": "random selection"}
OPTIMISERS = {"sgd": "SGD", "momentum": "SGD with momentum", "adam": "Adam", "adahessian": "AdaHessian"}


class Described:
    """One run, and the phrases for its choices. A phrase is empty if it does not apply."""

    def __init__(self, run: Run) -> None:
        self.summary, self.settings = run.summary, RunSettings(run)
        self.used, self.algorithm = self.settings.used, run.summary.get("algorithm")
        self.external = run.summary.get("network") == "external"
        self.radio = not self.external and bool(run.metrics["bytes_on_air"].notna().any())
        self.traced = not self.external and "network.contacts" in self.used
        self.served, self.headcount = "updates" in run.metrics, headcount(run.settings)
        self.sidelink = self.radio and self.settings["radio.standard"] in standards.SIDELINKS
        self.sliced = "accuracy_se" in run.metrics
        self.steers = any(name.endswith("top_speed") for name in self.used)
        self.retunes = self.radio and "control_delivered" in run.metrics and _retunes(run)

    def named(self, setting: str, words: Mapping[str, str], value: object = None) -> str:
        value = self.settings[setting] if value is None else value
        return (words.get(str(value)) or escaped(Path(str(value)).name)) + cite(setting, value)

    def mobility(self) -> Iterable[str]:
        for name, model in self.used.items():
            if name.endswith("mobility.model") and not self.external:
                words = MOBILITY.get(model) or f"moved by {escaped(Path(model).name)}"
                file_format = self.settings[name.replace(".model", ".format")] if model == "trace" else None
                yield words + cite("mobility.model", model) + cite("mobility.format", file_format)

    def channel(self) -> str:
        if not self.radio:
            return ""
        own = self.settings
        loss = self.named("radio.loss", {}) if isinstance(own["radio.loss"], str) else "tabulated"
        parts = [f"{loss} path loss", *[f"{own['radio.fading']} fading"] * (own["radio.fading"] != "none")]
        parts += ["log-normal shadowing"] * bool(own["radio.shadowing"])
        if own["radio.buildings"] != "none":
            walls = bool(own["radio.wall_loss"] or own["radio.indoor_loss"])
            parts += ["obstruction by buildings" + " [@sommer2011buildings]" * walls]
        return listed(parts)

    def optimiser(self) -> str:
        own = self.settings["learning.optimiser"] or self.settings["federated.optimiser"] or "sgd"
        return self.named("learning.optimiser", OPTIMISERS, own)


def _retunes(run: Run) -> bool:
    """Whether a message went at another power or rate than the settings give its sender."""
    rate, powers = run.reader.scenario.radio.mbps, run.devices["tx_power"].to_numpy()
    with contextlib.suppress(InputError):
        for number in run.metrics["round"]:
            sent = run.reader.rows("network/messages", number)
            if (((sent["tx_power"] != powers[sent["sender"]]) | (sent["rate"] != rate)) & (sent["rate"] > 0)).any():
                return True
    return False


def write(run: Run) -> list[str]:
    """Gives a notice if that failed."""
    return write_files(run.folder, [[run]], f"The seed was {run.settings['seed']}.")


def write_files(folder: Path, points: Sequence[Sequence[Run]], design: str, varied: Iterable[str] = ()) -> list[str]:
    """The runs of each of `points` differ only in their seeds. `design` tells of the seeds and the statistics."""
    notices: list[str] = []
    with failure_as_notice(NAME, [folder / NAME, folder / REFERENCES], notices):
        described = [[Described(run) for run in runs] for runs in points]
        runs = [each[0] for each in described]
        parts = ["# Methods", " ".join([*_network(runs), *_learning(runs)]), design, _table(described, varied)]
        parts += [f"Citations are in Pandoc's notation, and {REFERENCES} has their entries.\n"]
        write_text(folder / NAME, text := "\n\n".join(parts))
        write_text(folder / REFERENCES, bibtex(text))
    return notices


def _network(runs: Sequence[Described]) -> Iterable[str]:
    period, sizes = (_values(runs, name) for name in ("schedule.period", "transport.message_bytes"))
    rounds = _choices(runs, lambda run: str(run.summary["rounds"]))
    yield (
        f"We simulated {_choices(runs, lambda run: run.headcount)} for {rounds} rounds of {period} with the "
        f"HyperPrism testbed {_versions(runs, 'hyperprism')}."
    )
    if moving := listed((words for run in runs for words in run.mobility()), "or"):
        yield f"The devices {moving}{', except where the protocol steered them' * any(run.steers for run in runs)}."
    if any(name.endswith(".propulsion") and run.used[name] == "rotary-wing" for run in runs for name in run.used):
        yield "Drones drew the propulsion power of a rotary wing [@zeng2019rotary]."
    on_air = [run for run in runs if run.radio]
    yield from _radios(on_air, len(runs))
    if any(run.retunes for run in runs):
        yield "The protocol changed the transmit power or the data rate from the values in the table."
    if traced := [run for run in runs if run.traced]:
        files = _choices(traced, lambda run: escaped(Path(run.settings["network.contacts"]).name))
        yield (
            f"{'In some runs, the' if len(traced) < len(runs) else 'The'} devices met as in the contact trace {files}. "
            "Each sent one message at a time, and a frame could arrive only if a contact lasted while it was sent. "
            "Interference was not simulated."
        )
    if ideal := [run for run in runs if not (run.radio or run.traced or run.external)]:
        graphs = {"random": "a random graph that was drawn anew in each round", "ring": "a ring"}
        graph = _choices(ideal, lambda run: graphs.get(run.settings["network.graph"], "a complete graph"))
        yield f"{'In the other runs, messages' if on_air or traced else 'Messages'} went without loss over {graph}."
    if any(run.external for run in runs):
        yield "Another simulator decided which messages arrived."
    if routed := [run for run in on_air + traced if run.served]:
        words = {"computed": "computed routes that cost no traffic", "olsr": "OLSR", "aodv": "AODV"}
        yield f"The server was reached by {_choices(routed, lambda run: run.named('server.routing', words))}."
    if sizes:
        yield f"On the air, messages were given a size of {sizes} in place of the model's own."


def _radios(on_air: Sequence[Described], total: int) -> Iterable[str]:
    def every(some: Sequence[Described], kind: str) -> str:
        which = f"In the runs with {'a radio' if len(some) == len(on_air) else kind}, every"
        return f"{which if len(some) < total else 'Every'} frame was sent over"

    if wifi := [run for run in on_air if not run.sidelink]:
        standard = _choices(wifi, lambda run: standards.label(run.settings["radio.standard"]))
        yield (
            f"{every(wifi, '802.11')} {standard} in ad hoc mode, as simulated by the Yans model [@lacage2006yans] of "
            f"ns-3 {_versions(wifi, 'ns3')} [@riley2010ns3], with {_choices(wifi, Described.channel)}."
        )
    if cellular := [run for run in on_air if run.sidelink]:
        selection = _choices(cellular, lambda run: SELECTIONS[run.settings["radio.resource_selection"]])
        yield (
            f"{every(cellular, 'a sidelink')} {_choices(cellular, lambda run: run.named('radio.standard', MODES))} as "
            f"one transport block, under semi-persistent scheduling with {selection}. The sidelink was the testbed's "
            f"own model of slots and subchannels on the simulator ns-3 {_versions(cellular, 'ns3')} [@riley2010ns3], "
            f"with {_choices(cellular, Described.channel)}."
        )


def _learning(runs: Sequence[Described]) -> Iterable[str]:
    if not (runs := [run for run in runs if run.algorithm]):
        return

    def named(setting: str, words: Mapping[str, str]) -> str:
        return _choices(runs, lambda run: run.named(setting, words))

    def dataset(run: Described) -> str:
        return run.named("data.dataset", DATASETS, run.summary["dataset"].removesuffix(" (validation)"))

    split = _choices(runs, lambda run: SPLITS[run.settings["data.partition"]])
    yield (
        f"The devices trained {named('learning.model', MODELS)} on {_choices(runs, dataset)}, which was split between "
        f"them {split}."
    )
    labels = {run.algorithm or "": escaped(algorithm_label(Path(run.algorithm or "").name)) for run in runs}
    yield (
        f"They learned by {named('learning.algorithm', labels)}, with local steps of "
        f"{_choices(runs, Described.optimiser)} in PyTorch {_versions(runs, 'torch')} [@paszke2019pytorch], and used "
        "only the messages that had arrived."
    )
    if attacked := [run for run in runs if run.summary.get("attackers")]:
        kinds = _choices(attacked, lambda run: run.named("attack.kind", {}))
        yield f"Attackers made the attack {kinds}, and were left out of the scores."
    if any(run.settings["learning.aggregation"] not in ("mean", None) for run in runs):
        rules = _choices(runs, lambda run: run.named("learning.aggregation", {"None": "of the method itself"}))
        yield f"Messages were combined by the rule {rules}."
    whose = {True: "that of the server's model", False: "the mean over the devices' models"}
    scored = _choices(runs, lambda run: whose[run.served])
    held_out = _choices(runs, lambda run: "a validation split" if run.settings["data.validation"] else "the test set")
    yield f"A score is {scored} on {held_out}."
    if any(run.sliced for run in runs):
        yield "The last round was scored on all of it, and earlier rounds on a random slice for each model."


def _table(points: Sequence[Sequence[Described]], varied: Iterable[str]) -> str:
    runs = [each[0] for each in points]
    wanted = {*USUAL, *varied, *(name for run in runs for name in run.settings.changes[1])}
    rows = []
    for name in dict.fromkeys(name for run in runs for name in run.used):
        own = name.partition(".")[0] in (*AlgorithmSettings.model_fields, "plugin", "groups", "attack")
        if (own or name in wanted) and not name.startswith(NO_PARAMETERS):
            if any(each[0].settings[name] != each[-1].settings[name] for each in points):
                value = "found for each seed"
            else:
                values = (_value(name, run.used[name]) for run in runs if name in run.used)
                value = "; ".join(dict.fromkeys(values))
            rows.append([escaped(setting_label(name)), value])
    return str(tabulate(rows, ["Parameter", "Value"], "github", disable_numparse=True))


def _value(name: str, value: object) -> str:
    if isinstance(value, list) and len(value) == 2 and name.endswith(("mobility.area", "mobility.speed")):
        sides = [shown(name, each) for each in value]
        return " by ".join(sides) if name.endswith("area") else " to ".join(dict.fromkeys(sides))
    return escaped(shown(name, Path(value).name if isinstance(value, str) and "/" in value else value))


def _values(runs: Sequence[Described], name: str) -> str:
    """With the unit. It is empty if no run has the setting."""
    values = _choices(runs, lambda run: "" if run.settings[name] is None else _value(name, run.settings[name]))
    return values and f"{values} {setting_words(name)[1]}"


def _versions(runs: Sequence[Described], package: str) -> str:
    """Without the suffixes that only name a build."""
    return _choices(runs, lambda run: re.sub(r"(\.post|\+).*", "", run.summary.get("versions", {}).get(package) or ""))


def _choices(runs: Sequence[Described], phrase: Callable[[Described], str]) -> str:
    return listed(map(phrase, runs), "or")


def escaped(words: str) -> str:
    """Users' names stay text in Markdown."""
    return re.sub(r"([\\`*_\[\]<>|@$&~^])", r"\\\1", " ".join(words.split()))
