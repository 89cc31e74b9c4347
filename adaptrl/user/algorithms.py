"""Building an algorithm, saving it, and restoring it.

A user's algorithm is saved as a pickle: of its `state_dict` if it has one, and else of the whole
object. A built-in one has a `state_dict` of arrays, which are stored as they are. `source` is the
text of the user's code, and is empty for a built-in algorithm.
"""

import contextlib
import copy
import sys
from typing import Any

import gymnasium
import numpy as np

from adaptrl.core.algorithm import AlgorithmSettings
from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.errors import CannotResumeError, UserError, one_line
from adaptrl.core.global_rngs import global_states, seeded
from adaptrl.user.checks import check_algorithm, new_policy
from adaptrl.user.light_copy import copy_or_itself
from adaptrl.user.pickles import ADVICE, AGENT_PICKLE, has_own_state_dict, pickled, unpickled

STATE = "state."  # in front of the names of a `state_dict`'s arrays
SAMPLE_STEPS = 50

Sample = list[tuple[Any, dict[str, Any]]]  # the observations and infos of a test episode


def build_algorithm(
    settings: AlgorithmSettings, source: str, env: Any, seed: int
) -> tuple[Any, dict[str, Any]]:
    """Build an algorithm. Return it with the states in which it has left the global generators."""
    had_torch = "torch" in sys.modules
    with seeded(seed):
        algorithm = settings.build(env, seed)
        generators = global_states()
    if source and "torch" in sys.modules and not had_torch:  # it was imported unseeded
        return build_algorithm(settings, source, env, seed)
    check_algorithm(algorithm, settings, source)
    return algorithm, generators


def save_algorithm(algorithm: Any, is_users: bool, env: Any, sample: Sample) -> Arrays:
    """Turn an algorithm into arrays. A user's comes with its actions along `sample`, as a check."""
    if not is_users:
        return {STATE + name: array for name, array in algorithm.state_dict().items()}
    stored = {"env": env, "check": b""}
    with contextlib.suppress(Exception):  # it is saved unchecked if an info cannot be pickled
        tested = copy_or_itself(algorithm)
        actions = _actions(tested, env, sample)
        # Nothing can be expected of a policy that draws from a generator of its own.
        is_repeatable = _are_close(actions, _actions(tested, env, sample))
        stored["check"] = pickled((sample, actions if is_repeatable else None))
    has_state_dict = has_own_state_dict(algorithm)
    try:
        form = {"state": algorithm.state_dict()} if has_state_dict else {"whole": algorithm}
        return {AGENT_PICKLE: pickled(stored | form)}
    except Exception as error:  # pickling runs anyone's code
        raise CannotResumeError(
            f"it cannot be pickled ({one_line(error)[:200]}); {ADVICE}"
        ) from None


def restore_algorithm(
    settings: AlgorithmSettings, source: str, env: Any, seed: int, arrays: Arrays
) -> Any:
    """Restore a saved algorithm. If it must be built anew, it gets `env` or else a stand-in."""
    if not source:
        algorithm, _ = build_algorithm(settings, source, env, seed)
        state = {key.removeprefix(STATE): arrays[key] for key in arrays if key.startswith(STATE)}
        algorithm.load_state_dict(state)
        return algorithm
    stored = unpickled(arrays[AGENT_PICKLE])
    sample, expected = unpickled(stored["check"]) if len(stored["check"]) else ([], None)
    if "whole" in stored:
        algorithm = stored["whole"]
    else:
        stored["env"].start = sample[0] if sample else None  # `build` may want an observation
        algorithm, _ = build_algorithm(settings, source, env or stored["env"], seed)
        algorithm.load_state_dict(stored["state"])
    if expected is not None:
        actions = _actions(copy_or_itself(algorithm), stored["env"], sample)
        if not _are_close(actions, expected):
            raise UserError(
                f"the saved algorithm acts otherwise than when it was saved; {ADVICE}, also any "
                "global or generator. If it hashes strings, start Python with PYTHONHASHSEED=0"
            )
    return algorithm


def _actions(algorithm: Any, env: Any, sample: Sample) -> Array:
    """The actions that a policy takes along a sample, as numbers."""
    with seeded(0):
        policy = new_policy(algorithm)
        actions = [policy(observation, info) for observation, info in copy.deepcopy(sample)]
    flat = [gymnasium.spaces.flatten(env.action_space, action) for action in actions]
    return np.array(flat, float)


def _are_close(actions: Array, expected: Array) -> bool:
    """Whether two sets of actions differ by no more than another CPU's rounding may."""
    return bool(np.allclose(actions, expected, rtol=1e-3, atol=1e-3, equal_nan=True))
