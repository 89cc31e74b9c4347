"""Migrating the loop in an earlier release's checkpoint to today's layout."""

import numpy as np

from adaptrl.core.arrays import Arrays
from adaptrl.core.metric import steps_learned
from adaptrl.core.protocol import NEVER, ProtocolSettings


def upgraded_loop(arrays: Arrays, prefix: str, protocol: ProtocolSettings) -> Arrays:
    """A checkpoint's arrays in today's layout.

    The loop once had rows without a phase, and kept a learning episode under way among them.
    """
    if f"{prefix}rows.is_test" in arrays:
        return arrays
    old = {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
    played, learned = int(old["clock.episode"][0]), int(old["clock.learned"][0])
    numbers = np.arange(len(old["rows.steps"]))
    every = protocol.test_every or NEVER
    is_test = numbers % (every + protocol.tests) >= every
    is_test |= np.cumsum(~is_test) > learned  # the last round may come early
    is_test[played:] = False
    new = {
        "rows.is_test": is_test,
        "rows.learned": np.cumsum(~is_test, dtype=np.int32),
        "rows.spent": steps_learned(old["rows.steps"], is_test, protocol.frozen_tests),
        "clock.goes_on": np.zeros(1, bool),
        "test_state": old["state"],
        "test_rng.words": old["env_rng.words"],
    }
    for name, column in (old | new).items():
        if name.startswith("rows."):
            column = column.copy()
            under_way = np.zeros(1, column.dtype)
            if not old["clock.tests_due"][0] and played < len(column):
                under_way[0] = column[played]
                column[played] = 0
            new[name] = column
            new[f"learning_row.{name.removeprefix('rows.')}"] = under_way
    return arrays | {prefix + name: array for name, array in new.items()}
