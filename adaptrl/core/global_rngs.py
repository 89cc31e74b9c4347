"""The global generators of `random`, NumPy and PyTorch, from which a user's code may draw."""

import contextlib
import random
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

LATE_TORCH = "PyTorch was imported too late to be seeded; import it at the top"


def seed_globals(seed: int) -> None:
    """Seed each global generator. PyTorch counts only if the user has imported it."""
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def global_states() -> dict[str, Any]:
    """The current state of each global generator, by library."""
    states = {"random": random.getstate(), "numpy": np.random.get_state(legacy=False)}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state()
    return states


def set_global_states(states: Mapping[str, Any]) -> None:
    """Put the global generators into states that `global_states` has returned."""
    random.setstate(states["random"])
    numpy_state = states["numpy"]
    if numpy_state["bit_generator"] == "MT19937":  # it reads a list ten times as fast as an array
        key = np.asarray(numpy_state["state"]["key"]).tolist()
        numpy_state = numpy_state | {"state": numpy_state["state"] | {"key": key}}
    np.random.set_state(numpy_state)
    if "torch" in states:
        sys.modules["torch"].set_rng_state(states["torch"])


@contextlib.contextmanager
def globals_kept() -> Iterator[None]:
    """After the block, put the global generators back as they were."""
    states = global_states()
    try:
        yield
    finally:
        set_global_states(states)


@contextlib.contextmanager
def seeded(
    seed: int, entropy: random.Random | None = None, states: Mapping[str, Any] | None = None
) -> Iterator[None]:
    """A block in which the global generators start from `seed`, or go on from given `states`.

    Afterwards they are as before. A generator of NumPy or `random` that the block makes without a
    seed gets one from `entropy`, which by default follows from `seed` too.
    """
    draw = (entropy or random.Random(seed)).getrandbits
    seed_python = random.Random.seed

    def seed_unseeded(generator: random.Random, a: Any = None, version: int = 2) -> None:
        seed_python(generator, draw(128) if a is None else a, version)

    with globals_kept():
        seed_globals(seed)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(seed)  # its GPUs too, which is too slow for each episode
        if states:
            set_global_states(states)
        # Neither NumPy nor Python offers a way to set its source of entropy.
        randbits = np.random.bit_generator.randbits  # type: ignore[attr-defined]
        np.random.bit_generator.randbits = draw  # type: ignore[attr-defined]
        random.Random.seed = seed_unseeded  # type: ignore[method-assign,assignment]
        try:
            yield
        finally:
            np.random.bit_generator.randbits = randbits  # type: ignore[attr-defined]
            random.Random.seed = seed_python  # type: ignore[method-assign]
