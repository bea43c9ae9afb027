"""Reading contact traces."""

import os
from pathlib import Path

import pandas as pd
import pytest
from support import invoked

from bridge.support.errors import InputError
from ns3_scenarios.settings import Network

# Devices 1 and 2 meet for 60 s, 2 and 3 for 20 s, and then 1 and 3 for 20 s.
CONTACTS = [("1", "2", 0, 60), ("1", "3", 100, 120), ("2", "3", 40, 60)]
FILES = {
    "haggle": "1 2 500 540 1 0\n2 1 520 560 1 0\n3 2 540 560 1 0\n1 3 600 620 1 0\n1 9 500 510 1 0\n",
    "sociopatterns": "".join(
        f"{1291597340 + time}\t{pair}\tMED\tADM\n"
        for time, pair in [(0, "1\t2"), (20, "1\t2"), (40, "2\t1"), (40, "2\t3"), (100, "1\t3")]
    ),
    "one": "# from the ONE\n0 CONN 1 2 up\n9 C M1 1 2 500\n30 CONN 2 1 up\n40 CONN 2 3 UP wifi\n60 CONN 2 1 down\n"
    "60 CONN 2 3 down\n70 CONN 1 3 down\n100 CONN 1 3 up\n120 CONN 1 3 down\n",
    "table": "node_a,node_b,start,end\n1,2,10,70\n2,3,50,70\n1,3,110,130\n",
    "table with a title and durations": "Ward 3\n\nfrom;to;start (min);duration (s)\n1;2;0,5;60\n"
    "2.0;3;1,166666666667;20\n1;3;2,166666666667;20\n",
    "table with dates": "source,target,begin,end\n1,2,12/03/2026 23:59:30,13/03/2026 00:00:30\n"
    "2,3,13/03/2026 00:00:10,13/03/2026 00:00:30\n1,3,13/03/2026 00:01:10,13/03/2026 00:01:30\n",
    "table with a column of dates": "date,time,duration,user,peer\n2026-03-01,23:59:30,0:01:00,1,2\n"
    "2026-03-02,00:00:10,0:00:20,2,3\n2026-03-02,00:01:10,0:00:20,1,3\n",
    "table in POSIX milliseconds": "id1 id2 start end\n1 2 1700000000000 1700000060000\n"
    "2 3 1700000040000 1700000060000\n1 3 1700000100000 1700000120000\n",
}
FOLDER = os.environ.get("HYPERPRISM_TEST_TRACES")


@pytest.fixture
def read(tmp_path):
    def trace(text, **settings):
        (file := tmp_path / f"{len(list(tmp_path.iterdir()))}.txt").write_text(text)
        return Network(kind="contacts", contacts=str(file), **settings).trace()

    return trace


def listed(trace, rows=None):
    rows = zip(*(values.tolist() for values in (rows or trace.contacts(both_ways=True)).values()), strict=True)
    return [(trace.names[one], trace.names[other], start, end) for one, other, start, end in rows]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_contacts(read, name):
    trace = read(FILES[name])
    assert (trace.format, trace.names, trace.duration) == (name.split()[0], ["1", "2", "3"], 120)
    assert listed(trace) == CONTACTS


def test_parquet_is_a_table_too(tmp_path):
    pd.DataFrame(CONTACTS, columns=["a", "b", "start", "end"]).to_parquet(file := tmp_path / "met.parquet")
    assert listed(Network(contacts=str(file)).trace()) == CONTACTS
    assert "Contacts    3, between 3 of 3 pairs" in invoked("trace", file).stdout


def test_the_user_chooses_the_devices_and_the_time(read):
    assert listed(read(FILES["table"], start=50.0, end=110.0)) == [
        ("1", "2", 0, 10),
        ("1", "3", 50, 60),
        ("2", "3", 0, 10),
    ]
    assert read(FILES["table"], start=70.0).names == ["1", "3"]
    assert listed(read(FILES["table"], ids=[3, 1])) == [("3", "1", 100, 120)]
    assert read(FILES["table"], max_devices=2).names == ["1", "2"]


def test_haggle_has_outsiders_single_sightings_and_a_direction(read):
    text = FILES["haggle"] + "2 3 700 700 1 0\n"
    assert "outsiders" in " ".join(read(text).notices)
    assert read(text, ids=["1", "9"]).names == ["1", "9"]
    assert listed(read(text))[-1] == ("2", "3", 200, 320)
    assert listed(read(text, sighting=5.0))[-1] == ("2", "3", 200, 205)
    one_way = read(text, one_way=True)
    assert listed(one_way) == [("1", "2", 20, 40)]
    assert ("3", "1", 100, 120) in listed(one_way, one_way.links)
    # Where each pair is listed in one order, the highest id never comes first, and is no outsider.
    assert read("1 2 0 60\n2 3 40 60\n1 3 100 120\n").names == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("title", "cell", "value"),
    [
        ("rate", "2", 2),
        ("Rate (kb/s)", "250", 0.25),
        ("rate [MB/s]", "2", 16),
        ("PDR", "80 %", 0.8),
        ("pdr (%)", "5", 0.05),
    ],
)
def test_a_rate_or_a_delivery_ratio_has_the_unit_of_its_title(read, title, cell, value):
    qualities = read(f"a,b,start,end,{title}\n1,2,0,9,{cell}\n").qualities
    assert qualities["rate" if "ate" in title else "delivery_ratio"] == pytest.approx([value] * 2)


@pytest.mark.parametrize(
    ("text", "settings", "words"),
    [
        (FILES["table"] + "1,2,90,80\n", {}, "line 5: the contact ends before it starts"),
        (FILES["table"] + "1,2,soon,80\n", {}, "line 5: the value of 'start' is not a number"),
        (FILES["table"] + "1,,70,80\n", {}, "line 5: the id in 'node_b' is missing"),
        (FILES["haggle"] + "1 2 700\n", {}, "line 6: the row has 3 cells"),
        (FILES["haggle"] + "n/a 2 700 720 1 0\n", {}, "line 6: an id is not a number"),
        ("#DIV/0! 2 0 9 1 0\n" + FILES["haggle"], {}, "line 1: #DIV/0! is a spreadsheet's error"),
        ("1 2 22.508 22.863\n2 1 23.100 24.000\n", {}, r"line 1: .* group thousands.*network\.time_unit"),
        ("a,b,start,duration\n1,2,46095.95833,20\n", {}, r"line 2: .* spreadsheet's days.*network\.time_unit"),
        ("a,b,start,end\nEli,Gus,0,9\nELI,Gus,9,20\n", {}, r"line 3: .* may be one device.*network\.ids"),
        ("0,CONN,1,2,up\n9,CONN,1,2,down\n", {}, "line 1: the rows are events"),
        (FILES["one"] + "1e300 CONN 1 2 up\n", {}, "line 11: the time is too large"),
        (FILES["one"] + "130 CONN 1 2 sideways\n", {}, "line 11: .* is not like"),
        ("a,b,start,end,pdr\n1,2,0,9,80\n", {}, "line 2: .* from 0 to 1"),
        ("a,b,start,end,rate\n1,2,0,9,0\n", {}, "line 2: .* at least 1 bit"),
        ("time,a,b\n0,1,2\n300,1,2\n", {}, r"line 2: .* Set network\.sighting .* 300 s apart"),
        ("1 2 20\n2 3 40\n1 3 60\n", {}, r"line 1: no header .* network\.columns"),
        ("10 20 1 2\n20 30 2 3\n25 40 1 3\n", {}, r"line 1: no header .* network\.columns"),
        ("who,whom,start,end\nx,y,0,9\n", {}, r"line 1: a contact needs two ids .* network\.columns"),
        ("a,b,start,end\n1,2,01/02/2026 10:00,02/02/2026 10:00\n", {}, "line 2: .* day or the month first"),
        (FILES["one"], {"one_way": True}, r"network\.one_way .* no direction"),
        (FILES["table"], {"ids": ["7"]}, r"network\.ids has '7'"),
        (FILES["table"], {"start": 500.0}, "lasts only 120 s"),
        (
            "a,b,start,end\n" + "".join(f"0,{n},0,9\n" for n in range(1, 2001)),
            {},
            r"2,001 devices .* network\.max_devices",
        ),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_bad_file_gets_its_line_and_its_cause(read, text, settings, words):
    with pytest.raises(InputError, match=words):
        read(text, **settings)


def test_an_id_is_the_same_however_it_is_encoded(read):
    assert read("a,b,start,end\nZo\u00eb,x,0,9\nZoe\u0308,x,20,29\n").names == ["Zo\u00eb", "x"]
    assert listed(read(FILES["haggle"].replace("3 2 ", "3e0 2 "))) == CONTACTS


def test_columns_can_be_named(read):
    trace = read("1 2 20\n1 2 40\n", columns={"device": 1, "other": 2, "time": 3}, sighting=20.0)
    assert listed(trace) == [("1", "2", 0, 40)]


def test_the_command_summarises_contacts_and_a_run_says_where_they_belong(tmp_path):
    (file := tmp_path / "ward.tsv").write_text(FILES["sociopatterns"])
    assert invoked("trace", file, "--plot", tmp_path / "ward.png").stdout.splitlines()[3:8] == [
        "Times       seconds; a single sighting lasts 20 s",
        "Devices     3 (1, 2, 3)",
        "Duration    120 s",
        "Contacts    3, between 3 of 3 pairs",
        "Lengths     100 s in all, median 20 s and at most 60 s",
    ]
    assert (tmp_path / "ward.png").stat().st_size
    refused = invoked("network", "adhoc50", "--set", f"mobility.file={file}", "--out", tmp_path / "run")
    assert "Give it as network.contacts" in refused.stderr


@pytest.mark.skipif(not FOLDER, reason="HYPERPRISM_TEST_TRACES does not name a folder of real traces")
@pytest.mark.parametrize(("name", "devices"), [("haggle_infocom05.dat", 41), ("sociopatterns_hospital.tsv", 75)])
def test_a_real_trace_has_the_devices_and_the_contact_time_of_a_direct_count(name, devices):
    file = Path(FOLDER, "contacts", name)
    rows = [line.split() for line in file.read_text().splitlines()]
    if "haggle" in name:
        observers = {row[0] for row in rows}
        spans = [
            (a, b, int(first), int(last) + 120 * (first == last)) for a, b, first, last, *_ in rows if b in observers
        ]
    else:
        spans = [(a, b, int(time) - 20, int(time)) for time, a, b, *_ in rows]
    seconds, counted_until = 0, {}
    for a, b, start, end in sorted(spans, key=lambda span: span[2]):
        until = counted_until.get(pair := frozenset((a, b)), 0)
        seconds, counted_until[pair] = seconds + max(0, end - max(start, until)), max(end, until)
    trace = Network(contacts=str(file)).trace()
    assert len(trace.names) == len(frozenset.union(*counted_until)) == devices
    assert sum(end - start for *_, start, end in listed(trace)) == seconds
