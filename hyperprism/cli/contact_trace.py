"""What `hyperprism trace` says and draws of a contact trace."""

from typing import TYPE_CHECKING

import numpy as np

from bridge.support.input_file import some
from ns3_scenarios.traces.contacts.options import FORMATS
from ns3_scenarios.traces.contacts.reading import ContactTrace

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BINS = 200


def facts(trace: ContactTrace) -> dict[str, str]:
    """A contact lasts while at least one of its two devices can reach the other."""
    contacts, source, count = trace.contacts(both_ways=False), trace.source, len(trace.names)
    seconds, pairs = contacts["end"] - contacts["start"], np.unique(contacts["device"] * count + contacts["other"])
    found = {
        "Format": f"{trace.format} ({FORMATS[trace.format]})",
        "Columns": ", ".join(f"{role} = {title!r}" for role, title in source.columns.items()),
        "Ignored": some([repr(title) for title in source.ignored], 20),
        "Times": source.clock + (f"; a single sighting lasts {trace.sighting:g} s" if trace.sighting else ""),
        "Devices": f"{count:,} ({some(trace.names)})",
        "Duration": _seconds(trace.duration) + f" ({trace.duration / 3600:,.1f} hours)" * (trace.duration >= 7200),
        "Contacts": f"{len(seconds):,}, between {len(pairs):,} of {count * (count - 1) // 2:,} pairs",
    }
    if len(seconds):
        total, median, longest = map(_seconds, (seconds.sum(), np.median(seconds), seconds.max()))
        found["Lengths"] = f"{total} in all, median {median} and at most {longest}"
        found["Neighbours"] = f"{2 * seconds.sum() / count / trace.duration:.3g} for a device, on average"
    for label, name, unit in ("Rates", "rate", " Mb/s"), ("Delivery", "delivery_ratio", ""):
        values = (trace.qualities or {}).get(name, np.empty(0))
        if len(values := values[~np.isnan(values)]):
            found[label] = f"from {values.min():g} to {values.max():g}{unit}, median {np.median(values):g}"
    return found


def picture(trace: ContactTrace, title: str) -> "Figure":
    """How many pairs are in contact over time, from which a user can choose the start and the end of a run."""
    from matplotlib.figure import Figure

    contacts, edges = trace.contacts(both_ways=False), np.linspace(0, trace.duration, BINS + 1)
    # The seconds of contact before each edge.
    before = [np.maximum(np.minimum(contacts["end"], edge) - contacts["start"], 0).sum() for edge in edges]
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.stairs(np.diff(before) / np.diff(edges), edges, fill=True)
    axes.set(title=title, xlabel="time (s)", ylabel="pairs in contact", xlim=(0, trace.duration))
    axes.xaxis.set_major_formatter("{x:,.10g}")
    return figure


def _seconds(value: float) -> str:
    return f"{value:,.3f}".rstrip("0").removesuffix(".") + " s"
