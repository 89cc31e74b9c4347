"""How an env's observations and actions map to our numbers, as data that a run can store."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from adaptrl.core.arrays import Array


@dataclass(frozen=True)
class Encoding:
    """By default, an observation is some numbers, and an action is one of a range."""

    # For a nested observation, each part in turn: [the keys that lead to it, its size].
    parts: list[Any] | None = None
    # For an action that is an array: the choices along each axis, its shape and its type.
    choices: list[list[float]] | None = None
    shape: list[int] | None = None
    dtype: str | None = None

    def __eq__(self, other: object) -> bool:
        """Choices count as equal up to rounding, which differs between releases."""
        if not isinstance(other, Encoding):
            return False
        if any(own != vars(other)[name] for name, own in vars(self).items() if name != "choices"):
            return False
        return all(
            len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=1e-12, atol=1e-12)
            for ours, theirs in zip(self.choices or (), other.choices or (), strict=True)
        )

    def flat(self, observation: Any, size: int) -> Array:
        """An observation as `size` numbers. Raises an error unless every part has its size."""
        if self.parts is None:
            return np.asarray(observation, float).reshape(size)
        found = []
        for keys, count in self.parts:
            part = observation
            for depth, key in enumerate(keys):
                is_first_item = key == 0 and isinstance(part, tuple | list)
                if is_first_item and len(part) != self._width(keys[:depth]):
                    raise ValueError(f"a tuple has {len(part)} items")
                part = part[key]
            found.append(np.asarray(part, float).reshape(count))
        return np.concatenate(found)

    def _width(self, path: list[Any]) -> int:
        depth = len(path)
        return len({keys[depth] for keys, _ in self.parts or () if keys[:depth] == path})

    def arrays(self) -> list[Array]:
        """The array that each action stands for, if any. The last axis varies fastest."""
        every = itertools.product(*self.choices) if self.choices else ()
        return [np.array(action, self.dtype).reshape(self.shape or ()) for action in every]


def evenly(low: float, high: float, count: int) -> list[float]:
    """`count` evenly spaced values. Inner ones are rounded, so that the middle of ±0.3 is 0."""
    digits = 12 if high - low > 1e-3 or high == low else 12 - math.floor(math.log10(high - low))
    between = np.linspace(low, high, count)[1:-1].round(digits).clip(low, high)
    return [low, *between.tolist(), high]
