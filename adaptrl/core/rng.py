"""Random numbers for compiled code: NumPy's SFC64, with its state in a plain array."""

import math
from typing import NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, resized
from adaptrl.core.jit import compiled


@compiled
class Rng(NamedTuple):
    """A stream of random numbers that works in plain and in compiled code.

    adaptrl passes one, as `rng`, to each method that may draw. It follows from the seed and is
    saved with it, so a run repeats exactly, even if it is resumed.
    """

    words: Array

    def bits(self) -> np.uint64:
        """Return the next 64 random bits."""
        a, b, c, counter = self.words[0], self.words[1], self.words[2], self.words[3]
        result = np.add(np.add(a, b), counter)  # unlike +, it wraps around without a warning
        self.words[0] = b ^ (b >> np.uint64(11))
        self.words[1] = np.add(c, c << np.uint64(3))
        self.words[2] = np.add((c << np.uint64(24)) | (c >> np.uint64(40)), result)
        self.words[3] = counter + np.uint64(1)
        return np.uint64(result)

    def random(self) -> float:
        """Return a float that is uniform on [0, 1)."""
        return float(self.bits() >> np.uint64(11)) * 2.0**-53

    def uniform(self, low: float, high: float) -> float:
        """Return a float that is uniform on [low, high)."""
        return low + (high - low) * self.random()

    def below(self, count: int) -> int:
        """Return an integer that is uniform on 0, ..., count - 1."""
        return int(self.random() * count)

    def normal(self) -> float:
        """Return a float from the standard normal distribution, by Box and Muller's method."""
        radius = math.sqrt(-2.0 * math.log(1.0 - self.random()))
        return radius * math.cos(2.0 * math.pi * self.random())

    def branch(self, root: "Rng", major: int, minor: int) -> None:
        """Become the stream numbered (major, minor) of `root`, which does not advance."""
        self.words[0] = root.words[0] ^ np.uint64(major)
        self.words[1] = root.words[1] ^ np.uint64(minor)
        self.words[2] = root.words[2]
        self.words[3] = root.words[3]
        for _ in range(20):  # SFC64's author mixes a new seed for 12 to 18 rounds
            self.bits()


def stream(seed: int, number: int = 0) -> Rng:
    """A new `Rng` for a seed. Each `number` gives a stream that is independent of the others."""
    generator = np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(number,)))
    return Rng(resized(generator.state["state"]["state"], 4))
