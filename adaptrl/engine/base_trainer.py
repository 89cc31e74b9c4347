"""What every seed has in memory, whatever its agent: its envs, its schedule and its rows."""

import abc
import contextlib
import platform
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name

from adaptrl.config.job import Job
from adaptrl.core import VERSION
from adaptrl.core.arrays import Arrays, resized
from adaptrl.core.env import Env
from adaptrl.core.errors import UserError
from adaptrl.core.loop import EVALUATION_STREAM, LoopState, new_loop_state
from adaptrl.core.metric import STEPS_SO_FAR, TEST
from adaptrl.core.protocol import MAX_ROWS
from adaptrl.core.rng import stream
from adaptrl.runs import inputs
from adaptrl.runs.arrays import flatten
from adaptrl.runs.episodes import Columns, as_kind, metric_values
from adaptrl.runs.files import FORMAT, Header
from adaptrl.user.env_arrays import EnvArrays

TURN_SECONDS = 0.05  # how long Ctrl-C, the progress bar and checkpoints may have to wait
PIECE_ROWS = 2**18  # of a table, written at a time
STORED_KINDS: dict[str, type] = {
    "is_test": bool,
    "learned": int,
    "steps": int,
    "total_reward": float,
    "terminated": bool,
}
RECENT_ROWS = 2**15  # among which to look for the latest tests, unless the protocol tells


class SavedAgent(NamedTuple):
    """A finished seed's agent, as its file is to hold it."""

    arrays: Arrays
    header: Header
    flaw: str = ""  # why it cannot learn on, or why it could not be saved at all


class BaseTrainer(abc.ABC):
    """One seed of a job. A subclass adds the agent, and plays it in turns of a few steps."""

    def __init__(self, job: Job, seed: int, envs: tuple[Env, Env] | None = None) -> None:
        """By default the env for learning and that for tests are new."""
        self.job, self.seed = job, seed
        # Headers record these two as they were when the seed started.
        self.files = job.named_files()
        self.forced = job.folder.forced
        self.loop = new_loop_state(seed, job.protocol.least_rows, len(job.columns), job.space)
        code = job.code["env"]
        with code.program.seeded() if code.source else contextlib.nullcontext():
            self.envs: tuple[Env, Env] = envs or job.env.build_both(seed)
        is_compiled_by_user = bool(code.source) and not job.env.in_python
        self.env_arrays = EnvArrays(self.envs) if is_compiled_by_user else None
        self.began_from: str | None = None  # the digest of the agent of `init`
        self.schedule = job.protocol.schedule(job.env)
        if self.schedule.tests_by_steps:
            self.clock.tests_due = self.schedule.tests
        self.cpu_seconds = 0.0
        self.warnings: list[str] = []  # for the user, once the seed has finished

    @abc.abstractmethod
    def compile(self, announce: Callable[[], None] = lambda: None) -> None:
        """Fetch the machine code. `announce` is called if that must be compiled first."""

    @abc.abstractmethod
    def run(self, go_on: Callable[[], bool] = lambda: True) -> bool:
        """Play on, and ask `go_on` between turns. Returns whether the seed is finished."""

    @abc.abstractmethod
    def saved_agent(self) -> SavedAgent:
        """The agent as it is to be stored."""

    @property
    def clock(self) -> Any:
        """The loop's counters of episodes, steps and due tests, as a record that can be written."""
        return self.loop.clock[0]

    @property
    def is_finished(self) -> bool:
        """Whether the seed has learned for its whole length, and played its last tests."""
        return not self.clock.tests_due and self.loop.has_learned_enough(self.schedule)

    def play_only_tests(self) -> None:
        """Play one round of tests without learning, from the starts of an evaluation."""
        self.schedule = self.schedule._replace(episodes=0)
        self.loop.test_root.words[:] = stream(0, EVALUATION_STREAM).words
        self.clock.tests_due = self.job.protocol.tests
        self.run()

    def env_state(self, is_last: bool = False) -> Arrays:
        """What a snapshot must hold of the envs. May raise CannotResumeError."""
        if self.env_arrays:
            return self.env_arrays.changed()
        return self.job.env.state(self.envs, is_last)

    def load_env_state(self, arrays: Arrays) -> None:
        """Put the envs back into a state that `env_state` gave."""
        self.job.env.load_state(self.envs, arrays)
        if self.env_arrays:
            self.env_arrays.load(arrays)

    def make_room(self, count: int) -> None:
        """Make room for at least `count` rows."""
        if count > MAX_ROWS + 1:
            raise UserError(
                f"the seed needs more rows than the limit of {MAX_ROWS:,}; "
                + self.job.protocol.way_to_fewer_rows
            )
        if count > len(self.loop.rows):
            self._resize(min(max(count, 2 * len(self.loop.rows)), MAX_ROWS + 1))

    def _resize(self, count: int) -> None:
        rows = resized(self.loop.rows, count)
        sizes = resized(self.loop.sizes, count)
        self.loop = self.loop._replace(rows=rows, sizes=sizes)

    def close(self) -> None:
        """Close both envs."""
        for env in self.envs:
            self.job.env.close(env)

    def header(self) -> dict[str, Any]:
        """The metadata of this seed's files: what they were made from, and with."""
        job = self.job
        header = {
            "format": FORMAT,
            "adaptrl": VERSION,
            "numpy": np.__version__,
            "numba": numba.__version__,
            "cpu": f"{platform.machine()} {get_host_cpu_name()}",
            "cpu_seconds": round(self.cpu_seconds, 6),
            "fingerprint": job.fingerprint,
            "revisions": job.revisions,
            "inputs": inputs.record(self.files, job.folder, self.began_from),
            "hash": job.hash,
            "seed": self.seed,
            "total_steps": job.protocol.total_steps,
        }
        if self.forced:
            header["forced"] = self.forced
        return header

    def position(self) -> tuple[int, float | None]:
        """How much of the protocol's length is done, and the mean of the last ten scores."""
        protocol = self.job.protocol
        done = self.loop.steps_learned() if protocol.total_steps else int(self.clock.learned)
        return min(done, protocol.length), self._recent_score()

    def _recent_score(self) -> float | None:
        """The mean of the last ten scores, or of a round's worth if that is more."""
        protocol = self.job.protocol
        phase, metric = self.job.scoring
        if protocol.test_every:
            reach = 10 * (protocol.test_every + protocol.tests)
        else:
            reach = RECENT_ROWS + protocol.tests
        end = self.clock.episode
        rows = self.loop.rows[max(end - reach, 0) : end]
        scored = np.flatnonzero(rows["is_test"] == (phase == TEST))
        latest = scored[-max(10, protocol.tests) :]
        scores = metric_values(flatten(rows[latest]), metric)
        return float(scores.mean()) if len(scores) else None

    def columns(self, loop: LoopState) -> Columns:
        """The rows of a loop and the further columns, as views."""
        rows = flatten(loop.rows)
        rows[STEPS_SO_FAR] = rows.pop("spent")
        return rows | dict(zip(self.job.columns, loop.sizes.T, strict=True))

    def table(self) -> Iterator[Columns]:
        """The finished seed's columns, in pieces."""
        kinds = dict(STORED_KINDS)
        if self.schedule.tests_by_steps:  # else it follows from the other columns
            kinds[STEPS_SO_FAR] = int
        kinds |= self.job.columns
        columns = self.columns(self.loop)
        count = self.clock.episode
        for start in range(0, count, PIECE_ROWS):
            end = min(start + PIECE_ROWS, count)
            numbers = {"seed": np.full(end - start, self.seed), "episode": np.arange(start, end)}
            yield numbers | {
                name: as_kind(columns[name][start:end], kind) for name, kind in kinds.items()
            }
