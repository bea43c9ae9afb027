import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from pyarrow import parquet

from bridge.support.codes import likely_codes
from bridge.support.errors import InputError
from learner.data import loading, sheet, table
from learner.settings import Data, Learning

CLEAN = """vehicle,when,speed,load,road,firmware,fuel
a,2026-03-14 10:00:00,10.5,1200,town,3,4.25
a,2026-03-14 10:00:05,20.25,1300,lane,3,5.5
b,2026-03-14 10:00:10,30.5,1400,town,3,6.75
b,2026-03-14 10:00:15,-1.5,1500,lane,3,7.5
"""
INPUTS, FUEL = [[1200, 10.5], [1300, 20.25], [1400, 30.5], [1500, -1.5]], [[4.25], [5.5], [6.75], [7.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",").replace(";1200;", ";1.200;").replace("2026-03-14", "14.03.2026")


def load(folder, text=CLEAN, loss="mse", name="readings.csv", **settings):
    """By default the table is its own test set, so that all rows are trained on."""
    (file := folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    given = {"target": "fuel", "owner": "vehicle", "test": str(file), "normalise": False, "partition": "owner"}
    given = {key: value for key, value in (given | settings).items() if value is not None}
    return loading.load(Data(dataset=str(file), **given), Learning(loss=loss))[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        "\ufeffsep=;\r\n" + EUROPEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t").replace("vehicle", " Vehicle ").replace("fuel", "FUEL"),
        "Fuel, by vehicle and when,,,,,,\n\n" + CLEAN.replace("\nb", "\n,,,,,,\nb") + "\n\n",
        "fuel vehicle when\n" + CLEAN.replace("1300", '"1,300"').replace("-1.5", "\u22121.5"),
        CLEAN.replace("\na,2026-03-14 10:00:05", "\nA,2026-03-14T10:00:05"),
        CLEAN.replace("fuel\n", "fuel\n,,m/s,kg,,-,l\n") + "Total,,59.75,5400,,12,24\n",
        pd.read_csv(io.StringIO(CLEAN)).to_csv(),
        pd.read_csv(io.StringIO(CLEAN), parse_dates=["when"]).set_axis([7, 3, 4, 1]).to_parquet(),
    ],
    ids=range(10),
)
def test_a_table_as_people_save_it(tmp_path, text):
    data = load(tmp_path, text, time="when", name="readings.parquet" if isinstance(text, bytes) else "readings.csv")
    assert (data.train_images.tolist(), data.train_labels.tolist()) == (INPUTS, FUEL)
    assert (data.train_owners.tolist(), data.times.tolist()) == (list("aabb"), [0, 5, 10, 15])
    assert any("leaves out 'road'" in notice for notice in data.notices)
    assert any("constant in the training rows is left out, which is 'firmware'" in notice for notice in data.notices)


def test_text_is_one_hot_and_whole_numbers_stay_integers(tmp_path):
    (tmp_path / "test.csv").write_text("fuel;road;vehicle;load\n1,5;TOWN;A;1\n2;field;b;2\n")
    data = load(tmp_path, features=["road", "load"], test=str(tmp_path / "test.csv"))
    assert data.columns == {"inputs": ["road = lane", "road = town", "load"], "outputs": ["fuel"]}
    assert (data.test_images.tolist(), data.test_images.dtype) == ([[0, 1, 1], [0, 0, 2]], np.int64)
    assert data.test_owners.tolist() == ["a", "b"]
    assert load(tmp_path, CLEAN.replace("\nb", "\nu\u0308")).train_owners[-1] == "\u00fc"
    slip = load(tmp_path, CLEAN.replace("town", "town.", 1), features="road")
    assert any("'town' and 'town.' are different names" in notice for notice in slip.notices)
    classes = load(tmp_path, loss="cross-entropy", target="road")
    assert (classes.train_labels.tolist(), classes.columns["outputs"]) == ([1, 0, 1, 0], ["lane", "town"])


def test_the_unit_of_times(tmp_path):
    def times(title, *cells, **settings):
        rows = "".join(f"a,{cell},{n},{n}\n" for n, cell in enumerate(cells))
        return load(tmp_path, f"vehicle,{title},x,fuel\n{rows}", time=title, **settings).times.tolist()

    assert times("time (ms)", 1000, 3500) == times("t", "9:59:58", "10:00:00.5") == times("t", 7, 9.5) == [0, 2.5]
    assert times("t", 46095.4166666667, 46095.416724537, time_unit=86400.0) == pytest.approx([0, 5], abs=1e-4)
    for cells in ((46095.4166666667, 46095.416724537), (1773482400000, 1773482405000)):
        with pytest.raises(InputError, match=r"'t' may not count seconds\. Set data\.time_unit"):
            times("t", *cells)


def test_missing_values(tmp_path):
    holes = CLEAN.replace("20.25", "N/A").replace("7.5", "")
    assert load(tmp_path, holes, missing="drop").train_images.tolist() == [INPUTS[0], INPUTS[2]]
    filled = load(tmp_path, holes, missing="mean")
    assert (filled.train_images[:, 1].tolist(), filled.train_labels.tolist()) == ([10.5, 20.5, 30.5], FUEL[:3])
    assert any("1 row of 4 had a missing value" in notice for notice in filled.notices)


def test_na_is_no_owner_and_no_class_unless_the_column_is_declared_text(tmp_path):
    text = CLEAN + "NA,2026-03-14 10:00:20,1,1,town,3,1\nb,2026-03-14 10:00:25,2,2,NA,3,2\n"
    given = {"loss": "cross-entropy", "target": "road", "missing": "drop"}
    data = load(tmp_path, text, **given)
    assert ("".join(data.train_owners), data.columns["outputs"]) == ("aabb", ["lane", "town"])
    (tmp_path / "r.csv").write_text(text)
    declared = Data(dataset=str(tmp_path / "r.csv"), test=str(tmp_path / "r.csv"), target="road", text="road")
    assert table.load(declared, "classification").columns["outputs"] == ["NA", "lane", "town"]
    assert load(tmp_path, CLEAN.replace("lane", "none"), **given).columns["outputs"] == ["none", "town"]
    assert load(tmp_path, text, features="road", owner=None, partition="iid").columns["inputs"][1] == "road = NA"
    assert len(load(tmp_path, text, features="road", missing="drop").train_labels) == 4


def test_a_code_for_missing_values_is_doubted_until_it_is_declared(tmp_path):
    coded = CLEAN + "b,2026-03-14 10:00:20,1,1,town,3,-999.0\nunknown,2026-03-14 10:00:25,2,2,lane,3,2\n"
    assert any("line 6: the column 'fuel' holds -999 in 1 of" in notice for notice in load(tmp_path, coded).notices)
    data = load(tmp_path, coded, missing="drop", missing_values=[-999, "Unknown", 77])
    assert data.train_labels.tolist() == FUEL
    assert [notice for notice in data.notices if "missing_values" in notice] == [
        "readings.csv: no column that is used holds '77' of data.missing_values."
    ]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-9999, 0, 1, 1, 2, 999], [-9999, 999]),
        ([-200, -200, *range(30)], [-200]),
        ([-200, *range(30)], []),
        ([*range(-9, 100)], []),
        ([0] * 50 + [*range(1, 30)], []),
        ([0, 0, 1, 1, 1], []),
    ],
)
def test_which_numbers_look_like_codes(values, codes):
    assert likely_codes(np.array(values, float)) == codes


def test_categories_may_begin_with_a_digit_or_be_declared(tmp_path):
    text = "mode,cell,fuel\n" + "".join(f"{mode},0{n},{n}.5\n" for n, mode in enumerate(["4G", "5G", "WiFi"])) * 3
    alone = {"owner": None, "partition": "iid"}
    assert load(tmp_path, text, "cross-entropy", target="mode", **alone).columns["outputs"] == ["4G", "5G", "WiFi"]
    assert load(tmp_path, text, features="mode", **alone).train_images[:3].tolist() == np.eye(3).tolist()
    declared = Data(dataset=str(tmp_path / "readings.csv"), target="fuel", features="cell", text="cell")
    assert table.load(declared, "regression").columns["inputs"] == ["cell = 00", "cell = 01", "cell = 02"]
    with pytest.raises(InputError, match=r"data\.text has 'fuel', but as data\.target"):
        table.load(declared.model_copy(update={"text": ["fuel"]}), "regression")


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("1,7,yes\n3,5,no\n2,3,yes\n", 3),
        ("  1  7  yes\n  3  5  no\n  2  3  yes\n", "column 3"),
        ("0,1,2\n1,7,yes\n3,5,no\n2,3,yes\n", 2),
        ('"a" "b" "ok"\n"1" 1 7 "yes"\n"2" 3 5 "no"\n"3" 2 3 "yes"\n', "ok"),
        ("a\tb\tok\nr1\t1\t7\tyes\nr2\t3\t5\tno\nr3\t2\t3\tyes\n", "ok"),
    ],
)
def test_tables_without_a_header_or_with_row_names(tmp_path, text, target):
    data = load(tmp_path, text, "cross-entropy", "set.data", target=target, owner=None, partition="iid")
    assert (data.train_images.tolist(), data.train_labels.tolist()) == ([[1, 7], [3, 5], [2, 3]], [1, 0, 1])


def test_a_table_of_text_alone_keeps_its_first_row(tmp_path):
    given = {"target": 1, "features": [2], "owner": None, "partition": "iid"}
    data = load(tmp_path, "p,x\ne,x\ne,b\np,b\n", "cross-entropy", **given)
    assert data.train_labels.tolist() == [1, 0, 0, 1]


def test_the_points_of_geoparquet_can_be_features(tmp_path):
    geo = json.dumps({"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB"}}})
    points = shapely.to_wkb(shapely.points([(7.5, 50), (8, 51.5)]))
    columns = {"vehicle": ["a", "b"], "x": [1, 2], "fuel": [1.5, 2.5], "geometry": points}
    parquet.write_table(pa.table(columns, metadata={"geo": geo}), stream := io.BytesIO())
    given = {"text": stream.getvalue(), "name": "map.geoparquet"}
    assert load(tmp_path, **given).train_images.tolist() == [[1], [2]]
    assert load(tmp_path, **given, features=["longitude", "latitude"]).train_images.tolist() == [[7.5, 50], [8, 51.5]]


@pytest.mark.parametrize(
    ("text", "settings", "complaint"),
    [
        (CLEAN.replace("20.25", ""), {}, r"line 3: the column 'speed' has no value.* data\.missing"),
        (CLEAN.replace("\nb", "\n", 1), {}, "line 4: the column 'vehicle' has no value"),
        (CLEAN.replace("30.5", "fast"), {}, r"line 4: the value of 'speed' is not a number \('fast'\)"),
        (
            CLEAN.replace("\nb", "\nNA", 1),
            {},
            r"line 4: the column 'vehicle' has no value.* add the column to data\.text",
        ),
        (CLEAN.replace("30.5", "inf"), {}, "line 4: the value of 'speed' is not a number"),
        (CLEAN.replace("00,", "00 kg,"), {"features": "load"}, "line 2: the value of 'load' is not a number"),
        (CLEAN.replace(",town,", ",old,town,"), {}, "line 2: the row has 8 cells"),
        ("vehicle;x;fuel\na;1,200;3\nb;2;4\n", {}, "line 2: 1,200 could be 1.200 or 1200"),
        (CLEAN.replace("load", "speed"), {}, "2 columns have that title"),
        (CLEAN, {"target": "fule"}, r"data\.target is 'fule', but the columns are .* Did you mean 'fuel'"),
        (CLEAN, {"target": None, "owner": None, "partition": "iid"}, r"data\.target must name .* 7 = 'fuel'"),
        (CLEAN, {"features": ["speed", "Fuel"]}, "name the column 'fuel' twice"),
        (CLEAN, {"features": "firmware"}, "no column of varying numbers"),
        (CLEAN, {"target": "firmware"}, "the target has one value"),
        (CLEAN, {"target": "road"}, "line 2: the value of 'road' is not a number"),
        (CLEAN, {"loss": "cross-entropy"}, 'not whole.* set learning.loss = "mse"'),
        (CLEAN, {"loss": "own.py:loss", "target": "load"}, r"classes or quantities\. Set learning\.task"),
        (CLEAN, {"time": "when", "start": "noon"}, r"data\.start is 'noon'"),
        (CLEAN, {"time": "when", "start": 5.0}, r"data\.start is 5"),
        (CLEAN.partition("\n")[0], {}, "the table has no rows"),
        (CLEAN.partition("\n")[2], {}, "the table has no header"),
        (b"PAR1 and no more", {}, "the Parquet file is cut short"),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) and "\n" not in each else "",
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        load(tmp_path, text, **settings)


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="more than 100 bytes"):
        load(tmp_path)


def test_the_test_set_is_a_share_of_each_owners_rows_and_has_no_say_in_the_scaling(tmp_path):
    rows = "".join(f"{owner},{1.7e9 + n},{n}\n" for n, owner in enumerate("a" * 20 + "b" * 10 + "c"))
    data = load(tmp_path, "vehicle,stamp,fuel\n" + rows, test=None, normalise=None)
    assert "".join(data.test_owners) == "aaaabb"
    mean, deviation = (data.columns[f"output_{name}"][0] for name in ("means", "deviations"))
    fuel = np.concatenate([data.train_labels, data.test_labels]) * deviation + mean
    assert sorted(fuel.ravel()) == pytest.approx(range(31))
    assert (data.train_images.mean(), data.train_images.std()) == pytest.approx((0, 1), abs=1e-7)
    np.testing.assert_allclose(data.test_images, data.test_labels, atol=1e-7)
    tuning = load(tmp_path, "vehicle,stamp,fuel\n" + rows, test=None, validation=0.25)
    assert "".join(tuning.test_owners) == "aaaabb"
    assert not set(tuning.test_labels.ravel()) & set(fuel[-6:].ravel().round())


def test_a_rare_label_that_falls_into_the_test_set_is_only_a_warning(tmp_path):
    rows = "".join(f"a,{n},kind {n}\n" for n in range(5))
    data = load(tmp_path, "vehicle,x,fuel\n" + rows, "cross-entropy", test=None)
    assert (data.classes, data.notices[-1].endswith("is in the test set only.")) == (5, True)


@pytest.mark.parametrize("owner", [None, "vehicle"])
def test_the_latest_rows_are_the_test_set_and_those_before_them_the_validation_data(tmp_path, owner):
    rows = "".join(f"{'ab'[time % 2]},{time},{time},{time}.5\n" for time in np.random.default_rng(0).permutation(20))
    (file := tmp_path / "log.csv").write_text(f"vehicle,t,x,fuel\n{rows}")
    data = table.load(Data(dataset=str(file), target="fuel", time="t", owner=owner), "regression")
    assert sorted(data.test_images.ravel()) == [16, 17, 18, 19]
    assert sorted(data.for_validation(0.25).test_images.ravel()) == [12, 13, 14, 15]
