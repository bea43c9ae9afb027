"""Robust rules for combining one receiver's messages."""

import math

import numpy as np
import torch
from torch import Tensor

from learner.settings import Learning


def aggregate(
    learning: Learning,
    own: Tensor,
    messages: Tensor,
    gains: Tensor | None,
    weights: Tensor,
    votes: bool = True,
    width: int | None = None,
) -> tuple[Tensor, Tensor]:
    """What takes the place of `own`, and the weight that each message had in it, as a mean over its coordinates.

    Unless all coordinates are there, `gains` has a factor on the weight for each, which is 0 for one that is missing.
    `own` may be a segment of `width` coordinates. A message that holds NaN or infinity is dropped, and so is one of
    weight 0. `votes` says whether `own` is one of the values of a median or a trimmed mean.
    """
    values = messages if gains is None else messages.where(gains > 0, 0)
    sound, given = values.abs().amax(1).isfinite() & (weights > 0), torch.zeros_like(weights)
    if not sound.any():
        return own, given
    if not sound.all():
        values, gains = values[sound], None if gains is None else gains[sound]
    if learning.aggregation == "clipped":
        result, shares = _clipped(learning, own, values, weights[sound], gains, width or len(own))
    else:
        values = values if gains is None else values.where(gains > 0, math.nan)
        trim = 0.5 if learning.aggregation == "median" else learning.trim
        result, shares = _trimmed_mean(torch.cat([values, own[None]]) if votes else values, trim)
        result, shares = result.to(own), shares[: len(values)].to(given)
        if gains is not None:
            result, shares = result.where((gains > 0).any(0), own), shares * len(own) / (gains > 0).sum(1).clamp_(min=1)
    given[sound] = shares.to(given)
    return result.to(own), given


def _trimmed_mean(rows: Tensor, trim: float) -> tuple[Tensor, Tensor]:
    """Yin et al. 2018, in each coordinate over the values that are not NaN. Trimming a half leaves the median."""
    values = rows.cpu().numpy()
    # numpy sorts short rows many times faster than torch does, and puts NaN last.
    ordered = np.ascontiguousarray(np.sort(values.T.copy()).T)
    counts = (~np.isnan(ordered)).sum(0) if np.isnan(ordered[-1]).any() else np.array([len(ordered)])
    cut = np.minimum(np.floor(trim * counts + 1e-9).astype(int), (counts - 1) // 2)
    ranks = np.arange(len(ordered))[:, None]
    mean = ordered.sum(0, np.float64, where=(cut <= ranks) & (ranks < counts - cut)) / (counts - 2 * cut)
    low, high = (np.take_along_axis(ordered, rank[None], 0) for rank in (cut, counts - cut - 1))
    # Values that tie with one that was kept share its weight.
    kept = ((low <= values) & (values <= high)).astype(np.float32)
    return torch.from_numpy(mean), torch.from_numpy((kept / kept.sum(0).clip(1)).mean(1))


def _clipped(
    learning: Learning, own: Tensor, values: Tensor, weights: Tensor, gains: Tensor | None, width: int
) -> tuple[Tensor, Tensor]:
    """ClippedGossip (He, Karimireddy and Jaggi 2022): x + sum_j a_j clip(x_j - x, radius).

    Unless the radius is fixed, it is the largest distance among the nearer half of the messages. The distance of a part
    is scaled to that of a whole model, or a fragment would seem near.
    """
    differences = values.double() - own
    counts = width if gains is None else (gains > 0).sum(1).clamp_(min=1).double()
    distances = torch.linalg.vector_norm(differences if gains is None else differences * (gains > 0), dim=1)
    distances *= (width / counts) ** 0.5
    radius = learning.radius or float(distances.sort().values[max(0, len(distances) // 2 - 1)])
    shares = weights.double() * (radius / distances).where(distances > radius, 1)
    if gains is None:
        return own + shares @ differences, shares
    return own + shares @ (differences * gains), shares * gains.sum(1) / counts
