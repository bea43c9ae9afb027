"""Senders that share the channel: all in earshot, or hidden from each other."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.validate import references
from benchmarks.validate.bench import play, scene
from benchmarks.validate.check import Check, gap
from bridge.contract.report import FATES
from ns3_scenarios.radio.settings import Radio

FRAME = references.frame_seconds(2262, 24)


def saturated(senders: int, seconds: float) -> float:
    """Frames a second that reach a listener. All signals are equally strong, so no frame survives an overlap."""
    sends = [(sender, 0.0) for sender in range(senders)]
    sizes = {"message_bytes": 2250 * int(seconds / FRAME + 1), "period": seconds, "lifetime": seconds}
    tables = play(scene(np.arange(senders + 1.0), sends, Radio(loss="range"), **sizes))
    heard = tables["deliveries"].query(f"receiver == {senders}")
    return "".join(heard["frames"]).count("+") / seconds


def against_dcf(counts: list[int], seconds: float) -> pd.DataFrame:
    rows = [(saturated(n, seconds), references.dcf_classic(n, FRAME), references.dcf_frozen(n, FRAME)) for n in counts]
    return pd.DataFrame(rows, index=counts, columns=["measured", "classic", "frozen"])


def between(apart: float, messages: int, frames: int = 1) -> pd.Series:
    """The share of frames with each fate at a device half way between two, the second starting in the first's frame."""
    sends = [(sender, 0.1 * index + 0.0003 * sender) for index in range(messages) for sender in (0, 1)]
    deliveries = play(scene([0, apart, apart / 2], sends, lifetime=0.09, message_bytes=2250 * frames))["deliveries"]
    letters = "".join(deliveries.query("receiver == 2")["frames"])
    return pd.Series({fate: letters.count(letter) / len(letters) for letter, fate in FATES.items()})


def validate(figure: Figure) -> list[Check]:
    rates = against_dcf([2, 3, 4, 5, 6, 8, 10, 12, 15, 20], 4.0)
    left, right = figure.subplots(1, 2)
    left.plot(rates["classic"], "--", color="0.6", label="classic model")
    left.plot(rates["frozen"], color="0.3", label="model with frozen counters")
    left.plot(rates["measured"], "o", label="measured")
    left.set(title="Saturated broadcast", xlabel="senders", ylabel="frames received a second", ylim=(0, None))
    left.set_xticks([2, 5, 10, 15, 20])
    left.legend()
    metres = (20, 30, 40, 45, 50, 53, 60, 70, 80, 90, 100)
    lost = pd.DataFrame({n: {apart: 100 * between(apart, 40, n)["collision"] for apart in metres} for n in (1, 14)})
    right.plot(lost, "o-", label=["messages of 1 frame", "of 14 frames"])
    right.axvline(51.5, color="0.3", linestyle=":", label="range")
    right.set(
        title="The device between two senders", xlabel="metres between the senders", ylabel="% of frames collided"
    )
    right.legend(loc="center right")
    gaps = {f"% from {model}": 100 * (rates["measured"] / rates[model] - 1) for model in ("classic", "frozen")}
    print(rates.assign(**gaps).round(1).to_string(), lost.round(1).to_string(), sep="\n")
    hidden, heard = lost[1][lost.index > 51.5], lost[1][lost.index < 51.5]
    return [
        gap("saturated broadcast against the model with frozen counters", rates["measured"], rates["frozen"], 10),
        Check("hidden senders' frames that do not collide", 100 - hidden.min(), 0, "%"),
        Check("frames that collide once the senders hear each other", heard.max(), 0, "%"),
    ]
