"""How an env's observations and actions map to our numbers, as data that a run can store."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array

REAL = "real"  # as `env.actions`: a Box of actions is not cut into choices
MANY_ACTIONS = 100  # with more than these, a Box gets only two choices on each axis by default


class NestedAction(NamedTuple):
    """An action of a Tuple or Dict space. It has an array's `flat` and `copy`.

    A nesting is `{"tuple": [nesting, ...]}`, `{"dict": [[key, nesting], ...]}`, or for one part
    `{"shape": ..., "dtype": ...}`. A part without axes is one Python integer.
    """

    flat: tuple[float, ...]
    nesting: dict[str, Any]

    def copy(self) -> Any:
        """The action as the env takes it."""
        return _nested(iter(self.flat), self.nesting)


def _nested(numbers: Iterator[float], nesting: dict[str, Any]) -> Any:
    """Take as many numbers as a nesting needs, and arrange them by it."""
    if "tuple" in nesting:
        return tuple(_nested(numbers, part) for part in nesting["tuple"])
    if "dict" in nesting:
        return {key: _nested(numbers, part) for key, part in nesting["dict"]}
    shape = nesting["shape"]
    if not shape:
        return next(numbers)
    return np.fromiter(numbers, nesting["dtype"], math.prod(shape)).reshape(shape)


@dataclass(frozen=True)
class Encoding:
    """The form of an env's own observations and actions.

    The default is for observations that are an array of numbers, and actions that are integers.
    """

    # For a nested observation, each part in turn: [the keys that lead to it, its size].
    parts: list[Any] | None = None
    # For an action that is an array: the choices along each axis, its shape and its type.
    choices: list[list[float]] | None = None
    shape: list[int] | None = None
    dtype: str | None = None
    # For a nested action, how that array is split: see `NestedAction`.
    nesting: dict[str, Any] | None = None
    # The shape of each part of an observation. It serves only to recognise a batch.
    part_shapes: list[list[int]] | None = None
    # For real actions, in place of `choices`: the lower bound of each axis, and the upper.
    bounds: list[list[float]] | None = None

    def __eq__(self, other: object) -> bool:
        """Compare the choices only up to rounding, which differs between releases."""
        if not isinstance(other, Encoding):
            return False
        exact_fields = "parts", "shape", "dtype", "nesting", "bounds"
        if any(getattr(self, name) != getattr(other, name) for name in exact_fields):
            return False
        return all(
            len(axis) == len(other_axis) and np.allclose(axis, other_axis, rtol=1e-12, atol=1e-12)
            for axis, other_axis in zip(self.choices or (), other.choices or (), strict=True)
        )

    def flat(self, observation: Any, size: int) -> Array:
        """An observation as `size` numbers. Raises an error unless every part has its size."""
        if self.parts is None:
            return np.asarray(observation, float).reshape(size)
        arrays = [
            np.asarray(part, float).reshape(part_size)
            for part, (_, part_size) in zip(self.leaves(observation), self.parts, strict=True)
        ]
        return np.concatenate(arrays)

    def leaves(self, observation: Any) -> list[Any]:
        """The value of each part of a nested observation."""
        values = []
        for keys, _ in self.parts or ():
            part = observation
            for depth, key in enumerate(keys):
                is_first_item = key == 0 and isinstance(part, tuple | list)
                if is_first_item and len(part) != self._width(keys[:depth]):
                    raise ValueError(f"a tuple has {len(part)} items")
                part = part[key]
            values.append(part)
        return values

    def _width(self, path: list[Any]) -> int:
        """The number of items in the Tuple or Dict that some keys lead to."""
        depth = len(path)
        return len({keys[depth] for keys, _ in self.parts or () if keys[:depth] == path})

    def arrays(self) -> list[Any]:
        """The array or `NestedAction` that each action stands for, if any.

        The last axis varies fastest. An env is given a `copy()`, since it may change its action.
        """
        actions = itertools.product(*self.choices) if self.choices else ()
        if self.nesting:
            return [NestedAction(action, self.nesting) for action in actions]
        return [np.array(action, self.dtype).reshape(self.shape or ()) for action in actions]


def usual_choices(axes: int) -> int:
    """The choices on each axis of a Box of actions: three, or its ends if that gives too many."""
    return 3 if 3**axes <= MANY_ACTIONS else 2


def evenly(low: float, high: float, count: int) -> list[float]:
    """`count` evenly spaced values. Inner ones are rounded, so that the middle of ±0.3 is 0."""
    digits = 12
    if high != low and high - low <= 1e-3:  # a narrow range needs more
        digits -= math.floor(math.log10(high - low))
    between = np.linspace(low, high, count)[1:-1].round(digits).clip(low, high)
    return [low, *between.tolist(), high]
