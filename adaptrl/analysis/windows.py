"""The measures `first` and `last`: one number a seed, from its tests."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def default_window(protocol: Mapping[str, Any], episodes: int) -> int:
    """In learning episodes: 100 if each is tested, else an eighth of the run in whole rounds."""
    every = int(protocol["test_every"])
    if every == 1:
        return min(100, episodes)
    return min(max(episodes // 8 // every, 1) * every, episodes)


def first_and_last(learned: NDArray[Any], values: NDArray[Any], window: int) -> tuple[float, float]:
    """The mean of the tests that follow the first, and the last, `window` learning episodes."""
    first = learned <= max(window, learned[0])
    last = learned > learned[-1] - window
    return float(np.mean(values[first])), float(np.mean(values[last]))
