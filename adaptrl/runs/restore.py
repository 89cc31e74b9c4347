"""Rebuilding an agent from stored arrays, and checking that compiled code can safely run it.

Compiled code checks no index. So each array must have the shape that the settings give, except
along an axis that may grow, and each part of the agent is asked whether its indices are in range.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adaptrl.core.agent import overrides
from adaptrl.core.arrays import Array, Arrays, marks, parts_of, resized
from adaptrl.core.containers import Growing
from adaptrl.core.jit import is_built_in
from adaptrl.runs.arrays import flatten


def missing_arrays(template: Any, arrays: Arrays, prefix: str = "") -> list[str]:
    """The paths of the template's arrays that are needed, and not among the stored ones."""
    return [path for path in flatten(_without_constants(template), prefix) if path not in arrays]


def _without_constants(tree: Any) -> Any:
    """A tree with None for each array that follows from the settings."""
    if not (parts_of(tree) and is_built_in(type(tree))):
        return tree
    parts = {
        name: None if mark == "constant" else _without_constants(getattr(tree, name))
        for name, mark in marks(tree).items()
    }
    return tree._replace(**parts)


def restore(template: Any, arrays: Arrays, prefix: str = "") -> Any:
    """A tree like `template` that holds the stored arrays. Raises ValueError if they do not fit.

    An array that is not stored keeps the template's values.
    """
    grows = hasattr(template, "grown") and overrides(template, "grown", "with_capacity", "packed")
    return _restore(template, arrays, prefix, grows, {})


def _restore(tree: Any, arrays: Arrays, prefix: str, grows: bool, lengths: dict[Any, int]) -> Any:
    """Restore one part. `lengths` has each growing axis as first met; all its arrays must agree."""
    parts = parts_of(tree)
    if not parts:
        return tree
    if isinstance(tree, Growing):
        grows, lengths = True, {}
    built_in = is_built_in(type(tree))
    marked = marks(tree) if built_in else {}
    for name, part in parts.items():
        path = f"{prefix}{name}."
        mark = marked.get(name)
        if not isinstance(part, np.ndarray):
            parts[name] = _restore(part, arrays, path, grows, lengths if built_in else {})
        elif mark != "constant":
            axes: Sequence[Any]  # the names of those that may grow
            if not grows:
                axes = ()
            elif built_in:
                axes = mark or ()
            else:  # a user's own code is checked as it runs, so any of its axes may grow
                axes = [(path, axis) for axis in range(part.ndim)]
            parts[name] = _fill(part, arrays, path, axes, lengths)
    restored = tree._make(parts.values()) if hasattr(tree, "_make") else tuple(parts.values())
    indices_fit = getattr(restored, "indices_fit", None)
    if callable(indices_fit) and not indices_fit():
        raise ValueError(f"an index of its {type(tree).__name__} is out of range")
    return restored


def _fill(
    fresh: Array, arrays: Arrays, path: str, growing: Sequence[Any], lengths: dict[Any, int]
) -> Array:
    """A copy of a new agent's array, grown as needed, with the stored values in it."""
    stored = {key: arrays[key] for key in flatten(fresh, path) if key in arrays}
    for array in stored.values():
        for name, length in zip(growing, array.shape, strict=False):
            if name:
                lengths.setdefault(name, length)
    shape = [lengths.get(name, n) for name, n in zip(growing, fresh.shape, strict=False)]
    filled = resized(fresh, *shape)
    for key, target in flatten(filled, path).items():
        if key in stored:
            if stored[key].shape != target.shape:
                raise ValueError(f"{key} has the shape {stored[key].shape}, not {target.shape}")
            np.copyto(target, stored[key], casting="equiv")
    return filled
