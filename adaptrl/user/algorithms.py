"""Building an algorithm, saving it, and restoring it.

A user's is saved as a pickle: of its `state_dict` if it has one, and else of the whole object.
One of ours has a `state_dict` of arrays, which are stored as they are.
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


def built(
    settings: AlgorithmSettings, source: str, env: Any, seed: int
) -> tuple[Any, dict[str, Any]]:
    """A new algorithm, and the states in which it has left the global generators."""
    had_torch = "torch" in sys.modules
    with seeded(seed):
        algorithm, generators = settings.build(env, seed), global_states()
    if source and "torch" in sys.modules and not had_torch:  # it was imported unseeded
        return built(settings, source, env, seed)
    check_algorithm(algorithm, settings, source)
    return algorithm, generators


def saved(algorithm: Any, is_users: bool, env: Any, sample: Sample) -> Arrays:
    """An algorithm as arrays. A user's comes with its actions in `sample`, as a check."""
    if not is_users:
        return {STATE + name: array for name, array in algorithm.state_dict().items()}
    stored = {"env": env, "check": b""}
    with contextlib.suppress(Exception):  # it is saved unchecked if an info cannot be pickled
        tested = copy_or_itself(algorithm)
        actions, again = (_actions(tested, env, sample) for _ in range(2))
        # Nothing can be expected of a policy that draws from a generator of its own.
        stored["check"] = pickled((sample, actions if _are_close(actions, again) else None))
    has_own = has_own_state_dict(algorithm)
    try:
        form = {"state": algorithm.state_dict()} if has_own else {"whole": algorithm}
        return {AGENT_PICKLE: pickled(stored | form)}
    except Exception as error:  # pickling runs anyone's code
        raise CannotResumeError(
            f"it cannot be pickled ({one_line(error)[:200]}); {ADVICE}"
        ) from None


def restored(settings: AlgorithmSettings, source: str, env: Any, seed: int, arrays: Arrays) -> Any:
    """The algorithm that was `saved`. If it must be built anew, it gets `env` or a stand-in."""
    if not source:
        algorithm, _ = built(settings, source, env, seed)
        state = {k.removeprefix(STATE): array for k, array in arrays.items() if k.startswith(STATE)}
        algorithm.load_state_dict(state)
        return algorithm
    stored = unpickled(arrays[AGENT_PICKLE])
    sample, expected = unpickled(stored["check"]) if len(stored["check"]) else ([], None)
    if "whole" in stored:
        algorithm = stored["whole"]
    else:
        stored["env"].start = next(iter(sample), None)  # `build` may want to see an observation
        algorithm, _ = built(settings, source, env or stored["env"], seed)
        algorithm.load_state_dict(stored["state"])
    if expected is None or _are_close(
        _actions(copy_or_itself(algorithm), stored["env"], sample), expected
    ):
        return algorithm
    raise UserError(
        f"the saved algorithm acts otherwise than when it was saved; {ADVICE}, also any "
        "global or generator. If it hashes strings, start Python with PYTHONHASHSEED=0"
    )


def _actions(algorithm: Any, env: Any, sample: Sample) -> Array:
    """The actions that a policy takes along a sample, as numbers."""
    with seeded(0):
        policy = new_policy(algorithm)
        actions = [policy(*seen) for seen in copy.deepcopy(sample)]
    flat = [gymnasium.spaces.flatten(env.action_space, action) for action in actions]
    return np.array(flat, float)


def _are_close(found: Array, expected: Array) -> bool:
    """Whether two sets of actions differ by no more than another CPU's rounding may."""
    return bool(np.allclose(found, expected, rtol=1e-3, atol=1e-3, equal_nan=True))
