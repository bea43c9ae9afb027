"""Each frame's fate and each device's energy, against the plain ns-3 script."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.validate.bench import crowd, play
from benchmarks.validate.check import Check, gap
from benchmarks.validate.plain import Traces, play_plain
from benchmarks.validate.references import FLOOR, free_space_loss, log_distance_range
from bridge.contract.report import FATES
from ns3_scenarios.engines.scene import Scene
from ns3_scenarios.radio.settings import Energy, Radio
from ns3_scenarios.trajectory import Floats


def our_fates(deliveries: pd.DataFrame) -> pd.Series:
    """By message, frame and device."""
    letters = {
        (message, frame, device): FATES[letter]
        for message, device, frames in deliveries[["message", "receiver", "frames"]].itertuples(index=False)
        for frame, letter in enumerate(frames)
    }
    return pd.Series(letters).rename_axis(["message", "frame", "device"])


def traced_fates(traces: Traces) -> pd.Series:
    """The fate of every signal at every device, from ns-3's traces alone. One with no cause is "unexplained"."""
    sent, arrived = traces.events["sent"].reset_index("device"), traces.events["arrived"]
    start, device = arrived["time"].to_numpy(), arrived.index.get_level_values("device").to_numpy()
    end = start + sent["value"].reindex(arrived.index.droplevel("device")).to_numpy()

    def overlaps(devices: Floats, starts: Floats, ends: Floats) -> NDArray[np.int64]:
        counts = np.zeros(len(start), int)
        for each in np.unique(device):
            here, there = device == each, devices == each
            counts[here] = ((starts[there] < end[here, None]) & (ends[there] > start[here, None])).sum(axis=1)
        return counts

    audible = arrived["value"].to_numpy() >= -101
    causes = {
        "delivered": arrived.index.isin(traces.events["received"].index),
        "weak": arrived["value"] < FLOOR,
        "half-duplex": overlaps(*(c.to_numpy() for c in (sent["device"], sent["time"], sent["time"] + sent["value"])))
        > 0,
        "collision": overlaps(device[audible], start[audible], end[audible]) > 1,
    }
    return pd.Series(np.select(list(causes.values()), list(causes), "unexplained"), index=arrived.index)


def fates(scene: Scene) -> pd.DataFrame:
    """Ours beside ns-3's, for each frame that either holds for an addressed receiver or as received."""
    ours, theirs = our_fates(play(scene)["deliveries"]), traced_fates(play_plain(scene, traced=True))
    both = pd.concat({"ours": ours, "ns-3": theirs}, axis=1)
    return both[both["ours"].notna() | (both["ns-3"] == "delivered")]


def unaccounted(scene: Scene) -> tuple[int, int]:
    """By how many frames the tables miss a fate for each frame and receiver within the link budget, and how many."""
    metres = log_distance_range(16.02 - FLOOR + free_space_loss(5.15e9) - scene.radio.loss_at_one_metre, 5.15e9, 3)
    legs = np.array([station.legs[0] for station in scene.devices])
    frames, expected = len(scene.transport.frames(scene.message_bytes)), {}
    for message, sender, time in zip(*(scene.messages[k] for k in ("message", "sender", "sent_at")), strict=True):
        places = legs[:, 1:3] + time * legs[:, 4:6]
        near = np.flatnonzero(np.linalg.norm(places - places[sender], axis=1) <= metres)
        expected |= {(message, receiver): frames for receiver in near if receiver != sender}
    addressed = play(scene)["deliveries"].query("addressed").set_index(["message", "receiver"])
    counted = addressed["frames"].map(lambda letters: sum(letter in FATES for letter in letters))
    wanted = pd.Series(expected).rename_axis(counted.index.names)
    return int(wanted.sub(counted, fill_value=0).abs().sum()), int(wanted.sum())


def changed_by_recording(scene: Scene) -> tuple[int, int]:
    """How many receptions differ from those of a script that records nothing else, and how many there are."""
    received = play_plain(scene, traced=False).events["received"]
    deliveries = play(replace(scene, captures=[(1, device) for device in range(len(scene.devices))]))["deliveries"]
    ours = our_fates(deliveries)
    frames = ours.index[ours == "delivered"].symmetric_difference(received.index)
    last = deliveries.set_index(["message", "receiver"])["heard_at"].dropna().rename_axis(["message", "device"])
    late = ~((last - received["time"].groupby(["message", "device"]).max()).abs() < 0.5e-9)
    return len(frames) + int(late.sum()), len(received)


def joules(scene: Scene) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Ours and ns-3's for each device: in all, and for sending and receiving, which idling would otherwise hide."""
    radios, watts = play(scene)["radios"], Energy()
    ours = pd.DataFrame(
        {"sending": radios["tx_time"] * watts.sending, "receiving": radios["rx_time"] * watts.receiving}
    )
    ours.insert(0, "all", ours.sum(axis=1) + radios["idle_time"] * watts.idle)
    return ours, play_plain(scene, traced=True).joules


def seconds_sending(scene: Scene) -> tuple[pd.Series, pd.Series]:
    """Ours for each device, and the airtimes of the frames that ns-3 traces from it."""
    sent = play_plain(scene, traced=True).events["sent"]
    return play(scene)["radios"]["tx_time"], sent["value"].groupby("device").sum()


def in_turn(scene: Scene) -> Scene:
    """The scene with no overlap. ns-3's energy model stops charging a sender once it senses another's signal."""
    return replace(scene, messages=scene.messages | {"sent_at": 0.015 * np.arange(len(scene.devices))})


def validate(figure: Figure) -> list[Check]:
    scenes = [
        crowd(radio, 30, seed) for radio in (Radio(), Radio(fading="nakagami", coherence_time=0)) for seed in range(3)
    ]
    both = pd.concat(map(fates, scenes), ignore_index=True)
    counts = both.apply(pd.Series.value_counts).fillna(0)
    left, right = figure.subplots(1, 2)
    for shift, name in ((-0.23, "ours"), (0.23, "ns-3")):
        left.bar_label(left.bar(np.arange(len(counts)) + shift, counts[name], 0.42, label=name), fontsize=7)
    left.set(title="Fates of frames", ylabel="frames", xticks=range(len(counts)), xticklabels=counts.index)
    left.margins(y=0.08)
    left.legend()
    ours, theirs = (pd.concat(side, ignore_index=True) for side in zip(*map(joules, scenes), strict=True))
    ours_in_turn, theirs_in_turn = joules(in_turn(crowd(Radio(), 30)))
    right.axline((0.01, 0.01), (1, 1), color="0.3", linewidth=1)
    for name in ours:
        right.loglog(theirs[name], ours[name], "o", markersize=4, label=name)
    right.annotate(
        "ns-3's model stops charging a sender\nthat senses another signal",
        (theirs["sending"].median(), ours["sending"].median()),
        (0.35, 0.06),
        textcoords="axes fraction",
        arrowprops={"arrowstyle": "-", "color": "0.5"},
        fontsize=8,
    )
    right.set(title="Energy of each device, crowded", xlabel="WifiRadioEnergyModel, J", ylabel="ours, J")
    right.legend()
    changed, receptions = np.sum([changed_by_recording(scene) for scene in scenes], axis=0)
    missing, addressed = np.sum([unaccounted(scene) for scene in scenes], axis=0)
    sending = (np.concatenate(side) for side in zip(*map(seconds_sending, scenes), strict=True))
    print(counts.to_string())
    print(f"when crowded, ns-3's model charges {theirs['sending'].sum() / ours['sending'].sum():.0%} of the sending")
    return [
        Check(f"frames for a receiver in range without one fate, of {addressed:,}", missing),
        Check(f"fates that differ from ns-3's traces, of {len(both):,}", (both["ours"] != both["ns-3"]).sum()),
        Check(f"receptions that recording changes, of {receptions:,}", changed),
        *(gap(f"energy when crowded, {name}", ours[name], theirs[name], 1) for name in ("all", "receiving")),
        gap("time spent sending when crowded, against the traced frames", *sending, 1),
        *(gap(f"energy when sending in turn, {name}", ours_in_turn[name], theirs_in_turn[name], 1) for name in ours),
    ]
