"""Random changes to training images."""

import torch
from torch import Tensor
from torch.nn import functional

SHIFT = 4


def augmented(images: Tensor, generator: torch.Generator) -> Tensor:
    """Each image is mirrored with a chance of a half, and with another half shifted by up to 4 pixels each way."""
    count, channels, height, width = images.shape
    mirrored, shifted = torch.rand(2, count, 1, generator=generator, device=images.device) < 0.5
    shifts = torch.randint(2 * SHIFT + 1, (2, count, 1), generator=generator, device=images.device)
    down, right = shifts.where(shifted, SHIFT)
    rows, columns = (torch.arange(side, device=images.device) for side in (height, width))
    rows, columns = down + rows, right + columns.flip(0).where(mirrored, columns)
    padded = functional.pad(images, (SHIFT,) * 4)
    strips = padded.gather(2, rows[:, None, :, None].expand(-1, channels, -1, width + 2 * SHIFT))
    return strips.gather(3, columns[:, None, None, :].expand(-1, channels, height, -1))
