"""methods.md and references.bib."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import IDEAL, has_tex, run

import hyperprism
from hyperprism.analysis.summary import headcount
from hyperprism.report import citations, methods
from hyperprism.study import methods as study_methods
from learner.registry import DATASETS, METHODS
from ns3_scenarios.mobility.settings import NAMED

STORED = Path(__file__).parents[1] / "formats/format-1"
ALL = Path(citations.__file__).with_name("references.bib").read_text()


def written(folder):
    text = re.sub(" +", " ", (folder / "methods.md").read_text())
    return text, re.findall(r"@\w+{(\w+),", (folder / "references.bib").read_text())


def test_a_run_cites_what_it_used_and_nothing_else(tmp_path):
    changes = {"learning.algorithm": "dpsgd", "learning.optimiser": "adam", "learning.weight_decay": 0.25, "rounds": 1}
    text, keys = written(run(tmp_path, IDEAL | changes | {"mobility.model": "static"}).folder)
    assert set(keys) == {"lian2017dpsgd", "kingma2015adam", "lecun1998mnist", "paszke2019pytorch"}
    for words in ("without loss", "5,000 images of MNIST", "| weight decay | 0.25 |", "| learning rate | 0.01 |"):
        assert words in text
    assert not re.search("ns-3|802.11|transmit power|HyperPrism power", text)


def test_a_stored_run_over_the_radio_and_a_stored_study_get_theirs(tmp_path):
    stored = shutil.copytree(STORED, tmp_path / "stored")
    assert methods.write(hyperprism.load(stored / "server")) == []
    text, keys = written(stored / "server")
    assert {"riley2010ns3", "navidi2004waypoint"} < set(keys)
    assert all(words in text for words in ("3 devices for 2 rounds of 5 s", "ns-3 3.44 [", "the server's model"))
    assert study_methods.write(hyperprism.load(stored / "study")) == []
    text, keys = written(stored / "study")
    assert {"lian2017dpsgd", "du2024hyperprism"} < set(keys)
    assert re.search(r"We varied algorithm \(.*one seed", text)


def test_names_stay_text_and_cite_nothing():
    assert citations.bibtex(methods.escaped("a [@stein1945] b @stein1945")) == ""
    assert methods.escaped("a|b\n<i>*") == r"a\|b \<i\>\*"


def test_units_and_the_cloud_are_not_counted_as_devices_that_learn():
    groups = {"cars": {"count": 50}, "a": {"count": 3, "roadside": True}}
    groups["b"] = {"roadside": True, "mobility": {"positions": [[0, 0]]}}
    settings = {"devices": 55, "groups": groups, "backhaul": {"cloud": True}}
    assert headcount(settings) == "50 devices, 4 roadside units and a cloud"


def test_every_built_in_choice_has_its_words_and_its_entry():
    assert METHODS.keys() - citations.KEYS["learning.algorithm"].keys() == {"local", "centralized"}
    assert DATASETS.keys() == citations.KEYS["data.dataset"].keys() == methods.DATASETS.keys()
    assert set(NAMED) <= methods.MOBILITY.keys()
    keys = {key for table in citations.KEYS.values() for each in table.values() for key in each.split()}
    assert [key for key in keys if f"{{{key}," not in ALL] == []


def test_bibtex_reads_every_entry_without_a_warning(tmp_path):
    if not has_tex("bibtex", "plain.bst"):
        pytest.skip("needs bibtex, from texlive-latex-base")
    (tmp_path / "all.bib").write_text(ALL)
    (tmp_path / "paper.aux").write_text("\\citation{*}\n\\bibstyle{plain}\n\\bibdata{all}\n")
    done = subprocess.run(["bibtex", "paper"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Warning" in done.stdout) == (0, False), done.stdout
    assert (tmp_path / "paper.bbl").read_text().count("\\bibitem") == ALL.count("\n@") + 1
