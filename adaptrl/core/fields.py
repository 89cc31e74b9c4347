"""Checks that a user's compiled env or agent keeps all its state where it can be saved."""

import itertools
from typing import Any

import numpy as np

from adaptrl.core.arrays import leaves
from adaptrl.core.errors import UserError

CONSTANTS = type(None), bool, int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype


def check_fields(tree: Any, owner: str) -> None:
    """Refuse anything that can change and is no array. `owner` is `agent` or `env`."""
    for path, part in leaves(tree):
        is_array = isinstance(part, np.ndarray) and not part.dtype.hasobject
        is_function = callable(part) and hasattr(part, "__name__")
        if not (is_array or is_function or isinstance(part, CONSTANTS)):
            culprit = f"the {owner}'s field {path}" if path else f"the {owner}"
            raise UserError(
                f"{culprit} is of type {type(part).__name__}, which a checkpoint cannot hold; "
                "use a NamedTuple of numbers and of arrays from zeros(), records() or growing()"
            )


def shared_arrays(tree: Any) -> list[tuple[str, str]]:
    """The pairs of fields whose arrays overlap in memory and may be written."""
    arrays = [(p, a) for p, a in leaves(tree) if isinstance(a, np.ndarray) and a.flags.writeable]
    pairs = itertools.combinations(arrays, 2)
    return [(one, other) for (one, a), (other, b) in pairs if np.shares_memory(a, b)]


def check_numbers_kept(before: Any, after: Any) -> None:
    """Refuse a grown agent that differs in more than its arrays, as only those are saved."""
    old, new = (
        {path: "array" if isinstance(own, np.ndarray) else repr(own) for path, own in leaves(tree)}
        for tree in (before, after)
    )
    for path in sorted(path for path in old | new if old.get(path) != new.get(path)):
        raise UserError(
            f"the agent's grown() changes its field {path}, and a checkpoint holds only arrays; "
            "keep that in an array, or take it from an array's length"
        )
