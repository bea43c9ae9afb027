"""Contacts, delivery by distance and the age of information on whole runs."""

import numpy as np
import pandas as pd
import pytest
from support import IDEAL, run, scenario

from bridge.contract.transport import Transport
from bridge.support.errors import InputError
from hyperprism.analysis.contacts import survival
from hyperprism.analysis.scores import Score
from hyperprism.analysis.spread import spread
from ns3_scenarios.fleet import assemble

FAST = {"mobility.model": "manhattan", "mobility.speed": 20, "mobility.area": 150, "network.block_rounds": 4}
FAST |= {"mobility.mean_on": 20, "mobility.mean_off": 4, "radio.loss": "range", "schedule.lifetime": 3}


@pytest.fixture(scope="module")
def fast(tmp_path_factory):
    return run(tmp_path_factory.mktemp("fast"), FAST | {"transport.message_bytes": 300_000}, learn=False)


def test_contacts_are_those_of_the_paths(fast):
    fleet, times = assemble(scenario(FAST), 6), np.arange(0.0005, 30, 0.001)
    places, present = fleet.places(times), fleet.present(times)
    one, other = np.triu_indices(8, 1)
    together = present[:, one] & present[:, other]
    linked = together & (np.linalg.norm(places[:, one] - places[:, other], axis=-1) <= 50)
    moved = np.diff(linked.astype(int), axis=0) * (together[1:] & together[:-1])
    assert fast.summary["link_duration"] == pytest.approx(0.001 * linked.sum() / (moved < 0).sum(), rel=0.002)
    apart = 0.001 * (together & ~linked).sum()
    assert fast.summary["time_between_contacts"] == pytest.approx(apart / (moved > 0).sum(), rel=0.02)
    edges = np.diff(np.pad(linked, [(1, 1), (0, 0)]).astype(int), axis=0).T
    (pair, start), (_, end) = np.nonzero(edges > 0), np.nonzero(edges < 0)
    found = fast.contacts.sort_values(["device", "other", "start"])
    expected = np.column_stack([one[pair], other[pair], start / 1000, end / 1000])
    assert found[["device", "other", "start", "end"]].to_numpy() == pytest.approx(expected, abs=0.002)
    assert (found["end_seen"].sum(), found["start_seen"].sum()) == ((moved < 0).sum(), (moved > 0).sum())
    gaps = np.where(np.diff(pair) == 0, (start[1:] - end[:-1]) / 1000, np.nan)
    assert found["time_to_next"].to_numpy()[:-1] == pytest.approx(gaps, abs=0.003, nan_ok=True)
    assert (found["duration"] < 5).sum() > 10


def test_delivery_by_distance_counts_the_pairs_that_heard_nothing(fast):
    fleet, rows = assemble(scenario(FAST), 6), []
    heard = fast.deliveries.set_index(["message", "receiver"])
    for message in fast.messages.itertuples():
        places = fleet.places(np.array([message.sent_at]))[0]
        for device, path in enumerate(fleet.trajectories):
            if device != message.sender and path.present(5 * message.round - 5, 5 * message.round):
                frames = heard["frames"].get((message.message, device), "").count("+")
                rows.append((np.linalg.norm(places[device] - places[message.sender]), frames == 134, frames))
    pairs, bands = pd.DataFrame(rows, columns=["distance", "whole", "frames"]), fast.delivery_by_distance
    by_band = pairs.groupby(np.searchsorted(bands["distance_from"], pairs["distance"], side="right"))
    assert bands["pairs"].tolist() == by_band.size().tolist()
    assert bands["message_ratio"].tolist() == pytest.approx(by_band["whole"].mean().tolist())
    assert bands["frame_ratio"].tolist() == pytest.approx((by_band["frames"].mean() / 134).tolist())
    assert bands["pairs"].sum() > 2 * len(heard)


def test_the_age_of_information_is_the_mean_over_time(fast):
    arrived = fast.deliveries.dropna(subset="arrived_at").merge(fast.messages[["message", "created_at"]])
    expected = {}
    for (number, device), links in fast.links.groupby(["round", "receiver"]):
        times, ages = 5 * number - np.arange(0.0005, 5, 0.001), []
        for _, own in arrived[arrived["sender"].isin(links["sender"]) & (arrived["receiver"] == device)].groupby(
            "sender"
        ):
            latest = np.searchsorted(own["arrived_at"], times) - 1
            ages += (times - own["created_at"].to_numpy()[latest])[latest >= 0].tolist()
        expected[number, device] = np.mean(ages) if ages else np.nan
    found = fast.age_of_information.set_index(["round", "device"])["age"]
    assert found.to_dict() == pytest.approx(expected, abs=0.01, nan_ok=True)
    assert found.notna().sum() > 5


def test_a_stated_size_is_on_the_air_and_in_the_results(fast):
    assert set(fast.messages["bytes"]) == {300_000}
    assert "300,000 bytes long on the air, in place of the 31,416" in fast.summary["notices"][0]
    busy = fast.radios["busy_time"]
    assert (busy >= fast.radios["tx_time"] + fast.radios["rx_time"] - 1e-9).all()
    assert 0 < fast.summary["mean_busy_ratio"] < 0.2


def test_a_stated_size_changes_no_learning_on_ideal_links(tmp_path):
    true, stated = (run(tmp_path / str(n), IDEAL | {"rounds": 2, "transport.message_bytes": n}) for n in (None, 16))
    assert stated.metrics["loss"].tolist() == true.metrics["loss"].tolist()
    assert stated.summary["bytes_sent"] * 31_416 == true.summary["bytes_sent"] * 16
    with pytest.raises(InputError, match=r"partial_merge.*transport.message_bytes"):
        scenario({"transport.message_bytes": 99, "learning.partial_merge": True})
    sizes = [Transport(message_bytes=5000).on_air(116, models) for models in (0, 0.5, 1, 3)]
    assert sizes == [16, 2500, 5000, 15_000]


def test_kaplan_meier_and_the_worst_tenth():
    shares = survival(pd.Series([1, 2, 3, 3, 4]), pd.Series([True, False, True, False, True]))
    assert shares.to_dict() == pytest.approx({1: 0.8, 3: 0.8 * 2 / 3, 4: 0})
    scores = pd.DataFrame({"round": [1] * 11 + [2] * 3, "accuracy": [*range(10, -1, -1), 0.5, 0.25, None]})
    assert spread(scores, Score("accuracy"))[["devices", "worst_tenth", "median"]].to_numpy().tolist() == [
        [11, 0.5, 5],
        [2, 0.25, 0.375],
    ]
    sliced = spread(scores.assign(accuracy_se=[0.1] * 11 + [0] * 3), Score("accuracy"))
    assert sliced[["lowest", "highest"]].fillna(-1).to_numpy().tolist() == [[-1, -1], [0.25, 0.5]]
