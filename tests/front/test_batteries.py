"""Training costs time and energy, sending costs what its power needs, and a spent battery ends a device."""

import numpy as np
import pandas as pd
import pytest
from support import IDEAL, assert_same_tables, run, scenario, timetable

from bridge.support.errors import InputError
from hyperprism import scenario as scenarios
from hyperprism.cli.result_lines import result_lines
from hyperprism.config.toml_files import to_toml

# For one sample, the logistic model multiplies and adds 784 inputs into 10 outputs.
STEP = 3 * 2 * 7840 * 16
GROUPS = {"fast": {"count": 2, "gflops": 1}, "slow": {"count": 2, "gflops": 0.001, "battery": 25, "tx_power": 23}}
DRAINING = {"groups": GROUPS, "mobility.area": 20, "energy.battery": 17, "rounds": 7, "schedule.stragglers": 0.0}


@pytest.mark.parametrize(("steps", "cycle"), [(1, 5), (4, 5), (12, 12 * STEP / 1e6 + 1)])
def test_training_takes_the_time_of_its_operations(steps, cycle):
    settings = scenario({"compute.gflops": 0.001, "learning.local_steps": steps, "schedule.stragglers": 0.0})
    events = timetable(settings).events(range(1, 7))
    merges, trained = (
        events["time"][(events["device"] == 0) & (events["kind"] == kind)] for kind in ("merge", "prepare")
    )
    assert trained[0] - merges[0] == pytest.approx(steps * STEP / 1e6)
    assert merges[1] - merges[0] == pytest.approx(cycle)


def test_operations_are_counted_for_convolutions_and_follow_a_stored_scenario(tmp_path):
    lenet = scenario({"compute.gflops": 1, "learning.model": "lenet5"})
    products = 28 * 28 * 25 * 6 + 10 * 10 * 150 * 16 + 400 * 120 + 120 * 84 + 84 * 10
    assert lenet.compute.operations == 3 * 2 * products * 16 * 2
    for given, expected in ((None, 6 * lenet.compute.operations), (1e9, 1e9)):
        stored = scenario({"compute": {"gflops": 1, "operations": given}, "learning.model": "lenet5"})
        (file := tmp_path / "s.toml").write_text(to_toml(stored.stored()))
        assert scenarios.resolve(str(file), [("learning.local_steps", 12)]).compute.operations == expected


def test_the_power_for_sending_follows_tx_power_unless_it_was_stated(tmp_path):
    assert [scenario().energy.sending_at(dbm) for dbm in (0, 23)] == pytest.approx([1.14, 2.814], abs=1e-3)
    assert scenario({"energy.sending": 2}).energy.sending_at(23) == 2
    tree = scenario().stored()
    (file := tmp_path / "s.toml").write_text(to_toml(tree))
    assert scenarios.resolve(str(file), [("energy.sending", 2)]).energy.sending_at(23) == 2
    stated = scenario({"energy": {"sending": 2, "follow_tx_power": True}})
    assert stated.energy.sending_at(23) == pytest.approx(2.814, abs=1e-3)


@pytest.mark.parametrize("algorithm", ["dpsgd", "event-triggered"])
def test_a_device_goes_off_when_its_rows_sum_to_its_battery(tmp_path, algorithm):
    made = run(tmp_path / "whole", DRAINING | {"learning.algorithm": algorithm})
    radios, spent = made.radios, made.device_metrics.groupby("device")["energy"]
    sending = np.where(radios["device"] < 2, 1.219, 2.814)
    joules = sending * radios["tx_time"] + 0.939 * radios["rx_time"] + 0.819 * radios["idle_time"]
    assert spent.sum().tolist() == pytest.approx(
        (joules + 4 * radios["train_time"]).groupby(radios["device"]).sum(), rel=1e-4
    )
    assert radios.query("device == 2")["train_time"].max() == pytest.approx(2 * STEP / 1e6)
    left = np.array([17, 17, 25, 25]) - spent.sum()
    assert radios.groupby("device")["battery"].last().tolist() == pytest.approx(left.tolist())
    assert (left.abs() < spent.max()).all()
    assert left[:2].abs().max() < 0.5
    assert made.metrics["present"].tolist()[::6] == [4, 0]
    on = (radios["tx_time"] + radios["rx_time"] + radios["idle_time"]).groupby(radios["device"]).sum().to_numpy()
    assert (made.messages["sent_at"] <= on[made.messages["sender"]]).all()
    arrived = made.deliveries.dropna(subset="arrived_at")
    assert (arrived["arrived_at"] <= on[arrived["receiver"]]).all()
    run(tmp_path / "resumed", DRAINING | {"learning.algorithm": algorithm, "rounds": 2})
    assert_same_tables(run(tmp_path / "resumed", DRAINING | {"learning.algorithm": algorithm}, resume=True), made)


def test_a_battery_needs_a_radio():
    with pytest.raises(InputError, match=r'energy\.battery has no effect here, because it needs network\.kind = "ns3"'):
        scenario(IDEAL | {"energy.battery": 5})


def test_devices_whose_batteries_are_spent_stay_in_the_results_and_are_counted(tmp_path):
    made = run(tmp_path, {"devices": 4, "rounds": 6, "energy.battery": 18, "compute.gflops": 0.005, "data.alpha": 9.0})
    on = made.radios.assign(on=lambda rows: rows["tx_time"] + rows["rx_time"] + rows["idle_time"]).groupby("device")[
        "on"
    ]
    assert pd.read_csv(tmp_path / "devices.csv")["exit"].tolist() == pytest.approx(on.sum().tolist())
    last = made.device_metrics.query("round == 6")["accuracy"]
    assert (made.metrics["present"].iloc[-1], len(last), made.summary["batteries_spent"]) == (0, 4, 4)
    assert made.summary["final_accuracy"] == made.metrics["accuracy"].iloc[-2] == pytest.approx(last.mean())
    assert result_lines(made)[0].endswith("with 0 of 4 devices alive at the end")
    assert made.summary["energy_above_idle"] == pytest.approx(made.summary["energy"] - 0.819 * on.sum().sum())


@pytest.mark.parametrize("algorithm", ["dpsgd", "event-triggered"])
def test_a_device_that_does_not_train_pays_for_no_training(tmp_path, algorithm):
    changes = {"devices": 4, "rounds": 3, "compute.gflops": 0.005, "energy.battery": 1000, "data.partition": "iid"}
    made = run(tmp_path, changes | {"attack": {"share": 0.25, "kind": "free-rider"}, "learning.algorithm": algorithm})
    used = made.device_metrics.groupby("device")["energy"].sum()
    assert (used - 0.819 * 15 < 0.5).tolist() == made.devices["attacker"].tolist()
    assert made.radios.groupby("device")["battery"].last().tolist() == pytest.approx((1000 - used).tolist())
