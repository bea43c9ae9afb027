"""The published work behind each choice that a run can make."""

import re
from collections.abc import Iterable
from pathlib import Path

HYPERPRISM = "du2024hyperprism"
# For each setting, the keys in references.bib that each of its values stands for.
KEYS = {
    "learning.algorithm": {
        "hyperprism": HYPERPRISM, "hyperprism-adaptive": HYPERPRISM, "hyperprism-assisted": HYPERPRISM,
        "power-control": "lian2017dpsgd",
        "dpsgd": "lian2017dpsgd", "swarm-sgd": "nadiradze2021swarm", "mudag": "ye2020mudag", "adom": "kovalev2021adom",
        "gradient-tracking": "pu2021tracking", "quasi-global": "lin2021quasi", "push-sum": "assran2019push",
        "choco-sgd": "koloskova2019choco", "epidemic": "devos2023epidemic", "fedavg": "mcmahan2017fedavg",
        "fedprox": "li2020fedprox", "scaffold": "karimireddy2020scaffold", "feddyn": "acar2021feddyn",
        "feddc": "gao2022feddc", "fedhc": "fedhc2024", "event-triggered": "zehtabi2022event",
        "cached-dfl": "wang2025cached", "wafl": "ochiai2022wafl", "token-gossip": "hegedus2019gossip danner2018token",
        "fedasync": "xie2019fedasync", "fedbuff": "nguyen2022fedbuff", "hierfavg": "liu2020hierfavg",
    },
    "mobility.model": {
        "random-waypoint": "navidi2004waypoint", "random-walk": "camp2002mobility", "group": "hong1999group",
        "random-direction": "camp2002mobility", "gauss-markov": "liang1999gauss", "manhattan": "bai2003manhattan",
    },
    "mobility.format": {"fcd": "lopez2018sumo"},
    "radio.standard": {"lte-v2x": "3gpp36213", "nr-v2x": "3gpp38214"},
    "radio.loss": {
        "two-ray-interference": "sommer2012tworay", "winner-b1": "winner2010", "3gpp-v2v-urban": "3gpp2019v2x",
        "3gpp-v2v-highway": "3gpp2019v2x",
    },
    "server.routing": {"olsr": "clausen2003olsr", "aodv": "perkins2003aodv"},
    "data.dataset": {
        "mnist": "lecun1998mnist", "mnist-5k": "lecun1998mnist", "fashion-mnist": "xiao2017fashion",
        "emnist-l": "cohen2017emnist", "cifar10": "krizhevsky2009cifar", "cifar100": "krizhevsky2009cifar",
    },
    "learning.model": {
        "lenet5": "lecun1998mnist", "gn-lenet": "hsieh2020quagmire",
        **dict.fromkeys(("resnet8", "resnet18", "resnet20"), "he2016resnet"),
    },
    "learning.optimiser": {"adam": "kingma2015adam", "adahessian": "yao2021adahessian"},
    "learning.aggregation": {"median": "yin2018robust", "trimmed-mean": "yin2018robust", "clipped": "he2022clipped"},
    "attack.kind": {"alie": "baruch2019alie"},
}  # fmt: skip


def cite(setting: str, value: object) -> str:
    """In Pandoc's notation, after a space. It is empty if the value stands for no published work."""
    keys = KEYS[setting].get(str(value), "").split()
    return f" [{'; '.join(f'@{key}' for key in keys)}]" if keys else ""


def bibtex(text: str) -> str:
    """The entries that the text cites."""
    cited: Iterable[str] = re.findall(r"(?<=[\[ ])@(\w+)", text)
    entries = Path(__file__).with_name("references.bib").read_text(encoding="utf-8").split("\n\n")
    return "\n".join(entry.strip() + "\n" for entry in entries if entry.partition("{")[2].partition(",")[0] in cited)
