"""Which training samples each device holds. No sample goes to two devices."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.support import seeds
from bridge.support.errors import InputError
from learner.settings import Data

Indices = NDArray[np.intp]


class Strips(NamedTuple):
    """The outer two reach beyond the area."""

    axis: str = "x"
    borders: NDArray[np.float64] = np.empty(0)

    @classmethod
    def cut(cls, count: int, devices: Mapping[str, NDArray[Any]], area: list[float] | None) -> "Strips":
        """Along the longer axis of what holds the area and the first places of the devices with data."""
        places = np.column_stack([devices["x"], devices["y"]])[devices["data_share"] > 0]
        places = np.vstack([places, [0, 0], area]) if area else places
        along = places[:, longer := np.ptp(places, axis=0).argmax()]
        if count > 1 and not np.ptp(along) > 0:
            raise InputError('"place" cuts the area in which devices start into strips, but all start at one point.')
        return cls("xy"[longer], np.linspace(along.min(), along.max(), count + 1)[1:-1])

    def notices(self) -> list[str]:
        borders = ", ".join(f"{border:.0f}" for border in self.borders)
        return [f"The strips of the data meet at {self.axis} = {borders} m."] * bool(borders)


def partition(
    labels: NDArray[Any], devices: Mapping[str, NDArray[Any]], data: Data, seed: int, strips: Strips | None = None
) -> list[Indices]:
    """`devices` holds the roster's columns."""
    rng = seeds.stream(seed, "partition")
    samples = rng.permutation(len(labels))
    shares = devices["data_share"]
    if data.partition == "iid":
        return _deal(samples, shares)
    if data.partition == "stratified":
        return _stratified(samples[np.argsort(labels[samples], kind="stable")], shares)
    if data.partition == "equal-dirichlet":
        return _equal_dirichlet(samples, labels, shares, data.alpha, rng)
    if data.partition == "place":
        return _by_place(samples, labels, devices, strips or Strips.cut(data.regions, devices, None))
    if data.partition == "shards":
        return _in_shards(samples[np.argsort(labels[samples], kind="stable")], shares, data.shards, rng)
    # Each group first gets its share of everything, so that the share is exact however skewed its devices are.
    members = [np.flatnonzero(devices["group"] == group) for group in dict.fromkeys(devices["group"])]
    held: dict[int, Indices] = {}
    for group, pool in zip(members, _deal(samples, np.array([shares[m].sum() for m in members])), strict=True):
        piles = [pool] if data.partition == "quantity" else [pool[labels[pool] == label] for label in np.unique(labels)]
        hands = [_deal(pile, rng.dirichlet(np.full(len(group), data.alpha))) for pile in piles]
        held |= {device: np.concatenate(parts) for device, *parts in zip(group, *hands, strict=True)}
    return [held[device] for device in range(len(shares))]


def like_training(samples: list[Indices], labels: NDArray[Any], test_labels: NDArray[Any], seed: int) -> list[Indices]:
    """Test samples for each device. Each label is divided among the devices as its training samples are."""
    tests, kinds = seeds.stream(seed, "local test").permutation(len(test_labels)), int(labels.max()) + 1
    counts = np.array([np.bincount(labels[own], minlength=kinds) for own in samples], float)
    hands = [_deal(tests[test_labels[tests] == label], counts[:, label]) for label in np.flatnonzero(counts.any(0))]
    return [np.sort(np.concatenate(parts)) for parts in zip(*hands, strict=True)]


def region_of(labels: NDArray[Any], regions: int) -> NDArray[np.intp]:
    return np.asarray(labels.astype(int) * regions // (int(labels.max()) + 1))


def _stratified(by_label: Indices, shares: NDArray[np.float64]) -> list[Indices]:
    """Each device takes its samples at even steps through the whole, so it has its share of each label."""
    sizes = [len(hand) for hand in _deal(by_label, shares)]
    turns = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in sizes])
    owners = np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]
    return [by_label[owners == device] for device in range(len(sizes))]


def _equal_dirichlet(
    samples: Indices, labels: NDArray[Any], shares: NDArray[np.float64], alpha: float, rng: np.random.Generator
) -> list[Indices]:
    """Each device draws a taste for labels. Then a random device with room takes a sample of a label that is left."""
    piles = [samples[labels[samples] == label].tolist() for label in np.unique(labels)]
    # A device whose labels have all run out takes any.
    tastes = rng.dirichlet(np.full(len(piles), alpha), len(shares)) + 1e-300
    room = [len(hand) for hand in _deal(samples, shares)]
    hands: list[list[int]] = [[] for _ in room]
    waiting, bounds = [device for device, size in enumerate(room) if size], tastes.cumsum(axis=1)
    for who, what in rng.random((len(samples), 2)).tolist():
        device = waiting[int(who * len(waiting))]
        label = bounds[device].searchsorted(what * bounds[device, -1], side="right")
        hands[device].append(piles[label].pop())
        if len(hands[device]) == room[device]:
            waiting.remove(device)
        if not piles[label]:
            tastes[:, label] = 0
            bounds = tastes.cumsum(axis=1)
    return [np.array(hand, np.intp) for hand in hands]


def _in_shards(by_label: Indices, shares: NDArray[np.float64], each: int, rng: np.random.Generator) -> list[Indices]:
    owners = rng.permutation(np.repeat(np.arange(len(shares)), each))
    shards = _deal(by_label, shares[owners])
    return [np.concatenate([shards[k] for k in np.flatnonzero(owners == device)]) for device in range(len(shares))]


def _by_place(
    samples: Indices, labels: NDArray[Any], devices: Mapping[str, NDArray[Any]], strips: Strips
) -> list[Indices]:
    """Sizes follow the devices' shares, so the most crowded strip sets them, and the others have samples left over."""
    count, shares = len(strips.borders) + 1, devices["data_share"]
    if count > (kinds := int(labels.max()) + 1):
        raise InputError(f"data.regions is {count}, but each strip needs a label and there are {kinds}. Lower it.")
    region, homes = region_of(labels[samples], count), strips.borders.searchsorted(devices[strips.axis])
    piles = {strip: samples[region == strip] for strip in np.unique(homes[shares > 0])}
    whole = min(len(pile) / shares[homes == strip].sum() for strip, pile in piles.items())
    held: dict[int, Indices] = {}
    for strip, pile in piles.items():
        there = np.flatnonzero(homes == strip)
        held |= zip(there, _deal(pile[: round(whole * shares[there].sum())], shares[there]), strict=True)
    return [held.get(device, samples[:0]) for device in range(len(shares))]


def _deal(samples: Indices, shares: NDArray[np.float64]) -> list[Indices]:
    cuts = np.round(np.cumsum(shares)[:-1] / shares.sum() * len(samples))
    return np.split(samples, cuts.astype(int))
