"""The state in the arrays of a user's compiled env, which tests copy and checkpoints store."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from adaptrl.core.arrays import Array, State, leaves
from adaptrl.core.env import Env
from adaptrl.core.errors import UserError
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.user.checks import check_fields

MAX_BYTES = 2**16  # of an array that may change, since it is copied before every test
PREFIX = "env:"


@compiled
class Following(NamedTuple):
    """An env whose `arrays` are overwritten by another env's, the `leaders`, at each reset."""

    env: Env
    arrays: tuple[Array, ...]  # as bytes
    leaders: tuple[Array, ...]

    def reset(self, rng: Rng) -> State:
        for n in range(len(self.arrays)):
            array, leader = self.arrays[n], self.leaders[n]
            for i in range(len(array)):
                array[i] = leader[i]
        return self.env.reset(rng)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, int]:
        return self.env.step(state, action, rng)


class EnvArrays:
    """The arrays of one seed's two envs: that for learning, and that for tests."""

    def __init__(self, envs: tuple[Env, Env]) -> None:
        self.envs = envs  # as the loop is to play them
        self._held: list[tuple[Array, Array]] = []  # a copy of each learning array, with that array
        self._mutable: dict[str, Array] = {}  # as bytes, by their keys in a snapshot
        self._constant: list[tuple[str, Array, int]] = []  # path, array and checksum
        learning_env, test_env = envs
        check_fields(learning_env, "env")
        leaders, followers = [], []
        pairs = zip(leaves(learning_env), leaves(test_env), strict=True)
        for (path, learning), (_, test) in pairs:
            if not (isinstance(learning, np.ndarray) and learning.flags.writeable):
                continue
            if _may_change(learning, test):
                leaders.append(_as_bytes(learning))
                followers.append(_as_bytes(test))
                self._mutable[f"{PREFIX}0.{path}"] = leaders[-1]
                self._mutable[f"{PREFIX}1.{path}"] = followers[-1]
            else:
                self._constant += [(path, array, _checksum(array)) for array in (learning, test)]
        self._as_built = {key: array.copy() for key, array in self._mutable.items()}
        if leaders:
            # The learning env follows nothing, and is wrapped so that both have the same type.
            nothing = tuple(array[:0] for array in leaders)
            self.envs = (
                Following(learning_env, nothing, nothing),
                Following(test_env, tuple(followers), tuple(leaders)),
            )

    def envs_with_held_tests(self) -> tuple[Env, Env]:
        """The two envs, where tests begin with the arrays as they were at the last `hold`."""
        learning, tests = self.envs
        if isinstance(tests, Following):
            self._held = [(leader.copy(), leader) for leader in tests.leaders]
            tests = tests._replace(leaders=tuple(held for held, _ in self._held))
        return learning, tests

    def hold(self) -> None:
        """Copy the learning env's arrays as they are now, for the next tests to begin with."""
        for held, leader in self._held:
            held[:] = leader

    def changed(self) -> dict[str, Array]:
        """The arrays that are no longer as they were built, which a snapshot must hold."""
        for path, array, checksum in self._constant:
            if _checksum(array) != checksum:
                raise UserError(
                    f"the env changes its array {path}; such an array must be made anew in "
                    f"build(), and hold at most {MAX_BYTES:,} bytes, or else the "
                    "env must be a Gymnasium env"
                )
        return {
            key: array
            for key, array in self._mutable.items()
            if not np.array_equal(array, self._as_built[key])
        }

    def load(self, arrays: dict[str, Array]) -> None:
        """Put the `changed` arrays of a snapshot back into the envs."""
        for key in self._mutable.keys() & arrays.keys():
            self._mutable[key][:] = arrays[key]


def _may_change(learning: Array, test: Array) -> bool:
    """Whether an env may change an array: it is small and contiguous, and each env has its own."""
    is_simple = learning.nbytes <= MAX_BYTES and learning.flags.forc
    return is_simple and learning.shape == test.shape and not np.may_share_memory(learning, test)


def _as_bytes(array: Array) -> Array:
    return array.ravel("K").view(np.uint8, np.ndarray)


def _checksum(array: Any) -> int:
    return zlib.crc32(array.tobytes())
