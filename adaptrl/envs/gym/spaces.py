"""Gymnasium's spaces as a box of states and a list of actions.

Gymnasium's own wrappers do not serve here. One makes each Discrete a vector of zeros and ones,
which has too many dimensions for a tiling, and the other leaves out the ends of a Box of actions.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from adaptrl.core.encoding import Encoding, evenly
from adaptrl.core.env import MAX_ACTIONS, MAX_DIMS
from adaptrl.core.errors import UserError
from adaptrl.core.schema import spell

HUGE = 1e30  # some envs write the largest float32 for infinity
LOOSE = 1e6  # an env's own bound that is so large tells nothing of its scale
MANY_ACTIONS = 100

Counts = int | tuple[int, ...] | None


class Axis(NamedTuple):
    name: str
    low: float
    high: float
    is_category: bool


def axes(space: Any) -> list[Axis]:
    """The name and bounds of each dimension of a space. An integer n gets the interval n ± 0.5."""
    if (dims := sum(_size(part) for _, part in _parts(space))) > MAX_DIMS:
        raise UserError(f"has {dims} dimensions; the limit is {MAX_DIMS}")
    found = []
    for keys, part in _parts(space):
        if isinstance(part, spaces.Box):
            low, high = _bounds(part)
        else:
            first = np.broadcast_to(getattr(part, "start", 0), part.shape).ravel() - 0.5
            count = 2 if isinstance(part, spaces.MultiBinary) else getattr(part, "nvec", None)
            low, high = (
                first.tolist(),
                (first + np.ravel(part.n if count is None else count)).tolist(),
            )
        for i, bounds in enumerate(zip(low, high, strict=True)):
            path = [*keys, i] if len(low) > 1 or not keys else keys
            name = " ".join(map(str, path if isinstance(path[0], str) else ["dimension", *path]))
            found.append(Axis(name, *bounds, not isinstance(part, spaces.Box)))
    return found


def encoding(observations: Any, actions: Any, counts: Counts) -> Encoding:
    nested = isinstance(observations, spaces.Tuple | spaces.Dict)
    parts = [[keys, _size(part)] for keys, part in _parts(observations)] if nested else None
    if isinstance(actions, spaces.Discrete):
        if counts is not None:
            raise UserError("has Discrete actions already; leave out env.actions")
        return Encoding(parts)
    if not isinstance(actions, spaces.Box):
        raise UserError(
            f"has {type(actions).__name__} actions; adaptrl needs Discrete or Box, "
            "so register a wrapped env"
        )
    return Encoding(parts, _choices(actions, counts), list(actions.shape), str(actions.dtype))


def default_counts(box: Any) -> int | tuple[int, ...]:
    """Three choices an axis, or its two ends if three would be too many or not whole numbers."""
    count = 3 if 3 ** _size(box) <= MANY_ACTIONS else 2
    if box.dtype.kind == "f" or not (is_odd := (box.high.astype(int) - box.low) % 2).any():
        return count
    return tuple(2 if odd else count for odd in is_odd.flat)


def _choices(box: Any, counts: Counts) -> list[list[float]]:
    counts = counts or default_counts(box)
    each = (counts,) * _size(box) if isinstance(counts, int) else counts
    if len(each) != _size(box):
        raise UserError(
            f"has actions of size {_size(box)}; give env.actions one number, or as many"
        )
    if math.prod(each) > MAX_ACTIONS:
        raise UserError(
            f"would have {math.prod(each):.4g} actions with env.actions={spell(counts)}; "
            f"the limit is {MAX_ACTIONS}"
        )
    if not box.is_bounded() or np.abs(np.array([box.low, box.high], float)).max() > HUGE:
        raise UserError("has actions without finite bounds; register a wrapped env")
    if box.dtype.kind == "f":
        return list(map(evenly, _exactly(box.low), _exactly(box.high), each))
    lines = []  # in Python's integers, which are exact at any size
    for low, high, count in zip(map(int, box.low.flat), map(int, box.high.flat), each, strict=True):
        stride, rest = divmod(high - low, count - 1)
        if rest:
            raise UserError(f"takes whole actions, which env.actions={spell(counts)} does not give")
        lines.append(
            [float(x) if abs(x) < 2**53 else x for x in (low + n * stride for n in range(count))]
        )
    return lines


def _parts(space: Any, keys: tuple[Any, ...] = ()) -> Iterator[tuple[list[Any], Any]]:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _parts(part, (*keys, key))
    elif isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    ):
        yield list(keys), space
    else:
        raise UserError(
            f"has {type(space).__name__} observations; adaptrl needs Box, Discrete, "
            "MultiDiscrete or MultiBinary, or a Tuple or Dict of those"
        )


def _size(space: Any) -> int:
    return int(math.prod(space.shape))


def _bounds(box: Any) -> tuple[list[float], list[float]]:
    """A Box's lower and upper bounds. Those that are loose, as in ±3.4e38, become infinite."""
    low, high = (np.array(_exactly(bound + 0)) for bound in (box.low, box.high))
    is_loose = high / 2 - low / 2 >= LOOSE / 2
    low[is_loose & (low <= -LOOSE)], high[is_loose & (high >= LOOSE)] = -math.inf, math.inf
    return low.tolist(), high.tolist()


def _exactly(bound: Any) -> list[float]:
    """The bounds as floats, read through str so that float32 0.6 stays 0.6, not 0.6000000238."""
    return [float(str(x)) for x in np.ravel(bound)]
