"""Gymnasium's spaces as a box of states, with a list or a box of actions.

Gymnasium's own wrappers do not serve here. One makes each Discrete a vector of zeros and ones,
which has too many dimensions for a tiling, and the other leaves out the ends of a Box of actions.
"""

import enum
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from adaptrl.core.encoding import REAL, Encoding, evenly, usual_choices
from adaptrl.core.env import MAX_ACTIONS, MAX_DIMS
from adaptrl.core.errors import UserError
from adaptrl.core.schema import spell

HUGE = 1e30  # some envs write the largest float32 for infinity
LOOSE = 1e6  # an env's own bound that is so large tells nothing of its scale

DISCRETE = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary

Counts = int | tuple[int, ...] | str | None  # as in `env.actions`


class Axis(NamedTuple):
    """One dimension of an observation."""

    name: str
    low: float
    high: float
    is_category: bool


def axes(space: Any) -> list[Axis]:
    """The name and bounds of each dimension of a space. An integer n gets the interval n ± 0.5."""
    dims = sum(_size(part) for _, part in _parts(space))
    if dims > MAX_DIMS:
        raise UserError(
            f"has {dims} dimensions; the limit is {MAX_DIMS}, but for algorithms such as sb3_ppo"
        )
    all_axes = []
    for keys, part in _parts(space):
        if isinstance(part, spaces.Box):
            low, high = _bounds(part)
        else:
            ranges = _ranges(part)
            low = [numbers.start - 0.5 for numbers in ranges]
            high = [numbers.stop - 0.5 for numbers in ranges]
        for i, bounds in enumerate(zip(low, high, strict=True)):
            path = [*keys, i] if len(low) > 1 or not keys else keys
            if not isinstance(path[0], str):
                path = ["dimension", *path]
            name = " ".join(map(str, path))
            all_axes.append(Axis(name, *bounds, is_category=not isinstance(part, spaces.Box)))
    return all_axes


def is_standard(space: Any) -> bool:
    """Whether a space and all its parts are of Gymnasium's classes, which any process can have."""
    parts = getattr(space, "spaces", ())
    parts = list(parts.values() if isinstance(parts, dict) else parts)
    parts += [getattr(space, name, None) for name in ("feature_space", "node_space", "edge_space")]
    is_gymnasiums = type(space).__module__.startswith("gymnasium.")
    return is_gymnasiums and all(is_standard(part) for part in parts if part is not None)


def encoding(observations: Any, actions: Any, counts: Counts) -> Encoding:
    """The `Encoding` of an env's spaces. `counts` is the setting `env.actions`.

    The UserError for spaces that our agents cannot use is worded to follow the env's name.
    """
    is_nested = isinstance(observations, spaces.Tuple | spaces.Dict)
    parts = list(_parts(observations))
    base = Encoding(
        parts=[[keys, _size(part)] for keys, part in parts] if is_nested else None,
        part_shapes=[_shape(part) for _, part in parts],
    )
    if isinstance(actions, spaces.Box) and counts == REAL:
        return replace(base, bounds=_real_bounds(actions), **_array_form(actions))
    if isinstance(actions, spaces.Box):
        choices = _choices(actions, counts)
        return replace(base, choices=choices, **_array_form(actions))
    ranges = [axis for _, part in _leaves(actions) for axis in _action_ranges(part, actions)]
    if counts is not None:
        raise UserError(f"has {type(actions).__name__} actions already; leave out env.actions")
    if isinstance(actions, spaces.Discrete):
        return base
    if not ranges:
        raise UserError(f"has no actions to choose from in {actions}")
    count = math.prod(axis.stop - axis.start for axis in ranges)
    if count > MAX_ACTIONS:
        raise UserError(
            f"has {count} combinations of actions, and the limit is {MAX_ACTIONS}; "
            "register a wrapped env that has fewer"
        )
    base = replace(base, choices=[list(axis) for axis in ranges])
    if isinstance(actions, DISCRETE):
        return replace(base, **_array_form(actions))
    return replace(base, nesting=_nesting(actions))


def _action_ranges(part: Any, actions: Any) -> list[range]:
    """The `_ranges` of one part of a space of actions. Raises unless that part is discrete."""
    if not isinstance(part, DISCRETE):
        within = "" if part is actions else f" within a {type(actions).__name__}"
        raise UserError(
            f"has {type(part).__name__} actions{within}; adaptrl needs one Box, or Discrete, "
            "MultiDiscrete or MultiBinary, or a Tuple or Dict of those three, "
            "so register a wrapped env"
        )
    return _ranges(part)


def _ranges(space: Any) -> list[range]:
    """The whole numbers along each axis of a Discrete, MultiDiscrete or MultiBinary."""
    if isinstance(space, spaces.MultiBinary):
        return [range(2)] * _size(space)
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    pairs = zip(np.ravel(space.start).tolist(), np.ravel(counts).tolist(), strict=True)
    return [range(start, start + count) for start, count in pairs]


def _nesting(actions: Any) -> dict[str, Any]:
    """The structure of a space of actions, as `NestedAction` describes it."""
    if isinstance(actions, spaces.Tuple):
        return {"tuple": [_nesting(part) for part in actions]}
    if isinstance(actions, spaces.Dict):
        return {"dict": [[_plain_key(key), _nesting(part)] for key, part in actions.items()]}
    return _array_form(actions)


def _array_form(space: Any) -> dict[str, Any]:
    return {"shape": _shape(space), "dtype": str(space.dtype)}


def default_counts(box: Any) -> int | tuple[int, ...]:
    """The default of `env.actions` for a Box. An axis of integers without a middle gets 2."""
    count = usual_choices(_size(box))
    if box.dtype.kind == "f":
        return count
    is_odd = (box.high.astype(int) - box.low) % 2
    if not is_odd.any():
        return count
    return tuple(2 if odd else count for odd in is_odd.flat)


def is_real(actions: Any) -> bool:
    """Whether a space of actions is a Box of real numbers."""
    return isinstance(actions, spaces.Box) and actions.dtype.kind == "f"


def _real_bounds(box: Any) -> list[list[float]]:
    if not is_real(box):
        raise UserError(f"takes whole actions, which env.actions={REAL} does not give")
    if not 1 <= _size(box) <= MAX_DIMS:
        raise UserError(f"has actions of size {_size(box)}; the limits are 1 to {MAX_DIMS}")
    _check_bounded(box)
    return [_exactly(box.low), _exactly(box.high)]


def _check_bounded(box: Any) -> None:
    if not box.is_bounded() or np.abs(np.array([box.low, box.high], float)).max() > HUGE:
        raise UserError(
            "has actions without finite bounds; give its action_space bounds, "
            "or register a wrapped env"
        )


def _choices(box: Any, counts: Any) -> list[list[float]]:
    """The evenly spaced choices along each axis of a Box of actions."""
    counts = counts or default_counts(box)
    axis_counts = (counts,) * _size(box) if isinstance(counts, int) else counts
    if len(axis_counts) != _size(box):
        raise UserError(
            f"has actions of size {_size(box)}; give env.actions one number, or as many"
        )
    if math.prod(axis_counts) > MAX_ACTIONS:
        raise UserError(
            f"would have {math.prod(axis_counts):.4g} actions with env.actions={spell(counts)}; "
            f"the limit is {MAX_ACTIONS}"
        )
    _check_bounded(box)
    if box.dtype.kind == "f":
        float_axes = zip(_exactly(box.low), _exactly(box.high), axis_counts, strict=True)
        return [evenly(low, high, count) for low, high, count in float_axes]
    choices = []  # in Python's integers, which are exact at any size
    for low, high, count in zip(
        map(int, box.low.flat), map(int, box.high.flat), axis_counts, strict=True
    ):
        stride, rest = divmod(high - low, count - 1)
        if rest:
            raise UserError(f"takes whole actions, which env.actions={spell(counts)} does not give")
        numbers = [low + n * stride for n in range(count)]
        choices.append([float(x) if abs(x) < 2**53 else x for x in numbers])
    return choices


def _parts(observations: Any) -> Iterator[tuple[list[Any], Any]]:
    """The leaves of a space of observations. Raises unless all are numbers."""
    for keys, part in _leaves(observations):
        if not isinstance(part, spaces.Box | DISCRETE):
            raise UserError(
                f"has {type(part).__name__} observations; adaptrl needs Box, Discrete, "
                "MultiDiscrete or MultiBinary, or a Tuple or Dict of those"
            )
        yield keys, part


def _leaves(space: Any, keys: tuple[Any, ...] = ()) -> Iterator[tuple[list[Any], Any]]:
    """Each space within any Tuples and Dicts, with the keys that lead to it."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, part in parts:
            yield from _leaves(part, (*keys, _plain_key(key)))
    else:
        yield list(keys), space


def _plain_key(key: Any) -> Any:
    """A Dict's key as a file can store it. It is equal to the key, and so finds the same item."""
    if isinstance(key, enum.Enum) and key == key.value:
        return key.value
    return key.item() if isinstance(key, np.generic) else key


def _shape(space: Any) -> list[int]:
    return [int(length) for length in space.shape]


def _size(space: Any) -> int:
    return int(math.prod(space.shape))


def _bounds(box: Any) -> tuple[list[float], list[float]]:
    """A Box's lower and upper bounds. Those that are loose, as in ±3.4e38, become infinite."""
    low = np.array(_exactly(box.low + 0))  # adding 0 turns bools into numbers
    high = np.array(_exactly(box.high + 0))
    is_loose = high / 2 - low / 2 >= LOOSE / 2  # halved, so that the difference cannot overflow
    low[is_loose & (low <= -LOOSE)] = -math.inf
    high[is_loose & (high >= LOOSE)] = math.inf
    return low.tolist(), high.tolist()


def _exactly(bound: Any) -> list[float]:
    """The bounds as floats, read through str so that float32 0.6 stays 0.6, not 0.6000000238."""
    return [float(str(x)) for x in np.ravel(bound)]
