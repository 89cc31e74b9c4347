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
    """An env that begins each episode with the arrays of another."""

    env: Env
    own: tuple[Array, ...]  # as bytes
    leaders: tuple[Array, ...]

    def reset(self, rng: Rng) -> State:
        for n in range(len(self.own)):
            own, leader = self.own[n], self.leaders[n]
            for i in range(len(own)):
                own[i] = leader[i]
        return self.env.reset(rng)

    def step(self, state: State, action: int, rng: Rng) -> tuple[State, float, int]:
        return self.env.step(state, action, rng)


class EnvArrays:
    """The arrays of one seed's two envs: that for learning, and that for tests."""

    def __init__(self, envs: tuple[Env, Env]) -> None:
        self.envs = envs  # as the loop is to play them
        self._held: list[tuple[Array, Array]] = []
        self._kept: dict[str, Array] = {}
        self._constant: list[tuple[str, Array, int]] = []
        check_fields(envs[0], "env")
        pairs = []
        for (path, one), (_, other) in zip(*map(leaves, self.envs), strict=True):
            if not (isinstance(one, np.ndarray) and one.flags.writeable):
                continue
            is_simple = one.nbytes <= MAX_BYTES and one.flags.forc and one.shape == other.shape
            if is_simple and not np.may_share_memory(one, other):
                pairs.append(
                    [array.ravel("K").view(np.uint8, np.ndarray) for array in (one, other)]
                )
                self._kept |= {f"{PREFIX}{n}.{path}": pairs[-1][n] for n in (0, 1)}
            else:
                self._constant += [(path, array, _checksum(array)) for array in (one, other)]
        self._as_built = {key: array.copy() for key, array in self._kept.items()}
        if pairs:
            learning, tests = zip(*pairs, strict=True)
            nothing = tuple(array[:0] for array in learning)
            self.envs = (
                Following(self.envs[0], nothing, nothing),
                Following(self.envs[1], tests, learning),
            )

    def with_holding(self) -> tuple[Env, Env]:
        """The two envs, where tests begin with the arrays as they were at the last `hold`."""
        learning, tests = self.envs
        if isinstance(tests, Following):
            self._held = [(leader.copy(), leader) for leader in tests.leaders]
            tests = tests._replace(leaders=tuple(held for held, _ in self._held))
        return learning, tests

    def hold(self) -> None:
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
        return {k: a for k, a in self._kept.items() if not np.array_equal(a, self._as_built[k])}

    def load(self, arrays: dict[str, Array]) -> None:
        for key in self._kept.keys() & arrays.keys():
            self._kept[key][:] = arrays[key]


def _checksum(array: Any) -> int:
    return zlib.crc32(array.tobytes())
