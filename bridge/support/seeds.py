"""Random streams that are seeded by their purpose, so that no draw depends on what was drawn before."""

import hashlib

import numpy as np


def derive(seed: int, purpose: str, *keys: int | str) -> int:
    """A 63-bit seed for one purpose and, through `keys`, for one device, round or cycle."""
    name = "\0".join(map(str, (seed, purpose, *keys)))
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) >> 1


def stream(seed: int, purpose: str, *keys: int | str) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64(derive(seed, purpose, *keys)))


def uniform(seed: int, purpose: str, device: int, first: int, count: int) -> np.typing.NDArray[np.float64]:
    """Draws `first` to `first + count - 1` of a device's stream, without making the earlier ones."""
    bits = np.random.PCG64(derive(seed, purpose, device))
    return np.random.Generator(bits.advance(first)).random(count)
