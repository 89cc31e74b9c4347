"""One seed in memory: a learner, an env and a protocol, played in short turns."""

import contextlib
import platform
import time
from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from llvmlite.binding import get_host_cpu_name

from adaptrl.config.code import machine_code
from adaptrl.config.job import Job
from adaptrl.core import VERSION
from adaptrl.core.arrays import Arrays, resized
from adaptrl.core.env import Env
from adaptrl.core.errors import UserError
from adaptrl.core.global_rngs import global_states, set_global_states
from adaptrl.core.loop import (
    AGENT_FULL,
    DONE,
    PAUSED,
    ROWS_FULL,
    LoopState,
    check_stop,
    new_loop_state,
    play,
)  # fmt: skip
from adaptrl.core.metric import STEPS_SO_FAR, TEST
from adaptrl.core.protocol import MAX_ROWS, NEVER
from adaptrl.engine.learner import Learner
from adaptrl.engine.plain_learner import new_learner
from adaptrl.runs import inputs
from adaptrl.runs.arrays import flatten
from adaptrl.runs.episodes import Columns, as_kind, metric_values
from adaptrl.runs.files import FORMAT
from adaptrl.user.env_arrays import EnvArrays

TURN_SECONDS = 0.05  # how long Ctrl-C, the progress bar and checkpoints may have to wait
MAX_TURN_STEPS = 100_000
PIECE_ROWS = 2**18
STORED_KINDS: dict[str, type] = {
    "is_test": bool,
    "learned": int,
    "steps": int,
    "total_reward": float,
    "terminated": bool,
}
RECENT_ROWS = 2**15  # among which to look for the latest tests, unless the protocol tells


class Trainer:
    """Drives the compiled loop for one seed. By default its learner and its envs are new."""

    def __init__(
        self, job: Job, seed: int, learner: Learner | None = None,
        envs: tuple[Env, Env] | None = None,
    ) -> None:  # fmt: skip
        self.job, self.seed = job, seed
        self.files, self.forced = job.named_files(), job.folder.forced  # as they are at the start
        space = job.space
        self.learner = learner or new_learner(job.agent, job.code["agent"], space, seed)
        self.loop = new_loop_state(
            seed, job.protocol.least_rows, len(job.agent.columns), space.dims, space.actions
        )._replace(agent_rng=self.learner.rng)
        code = job.code["env"]
        with code.program.seeded() if code.source else contextlib.nullcontext():
            self.envs: tuple[Env, Env] = envs or job.env.build_both(seed)
        is_compiled_by_user = bool(code.source) and not job.env.in_python
        self.env_arrays = EnvArrays(self.envs) if is_compiled_by_user else None
        self.began_from: str | None = None  # the digest of the agent of `init`
        self.schedule = job.protocol.schedule(job.env)
        if self.learner.is_plain:  # it may answer one state in several ways
            self.schedule = self.schedule._replace(skip_cycles=False, repeat_tests=False)
        if self._uses_global_generators and self.schedule.frozen_tests:
            self.schedule = self.schedule._replace(stops_between_phases=True)
        if self.schedule.tests_by_steps:
            self.clock.tests_due = self.schedule.tests
        self._generators_before_round: dict[str, Any] | None = None
        self.cpu_seconds = 0.0
        self._turn_steps = 16
        self._compiled_for: Any = None
        self._play: Callable[..., int] = play

    @property
    def clock(self) -> Any:
        return self.loop.clock[0]

    @property
    def is_finished(self) -> bool:
        return not self.clock.tests_due and self.loop.has_learned_enough(self.schedule)

    @property
    def in_python(self) -> bool:
        return self.job.env.in_python or self.learner.is_plain

    @property
    def _uses_global_generators(self) -> bool:
        return self.learner.is_plain or (self.job.env.in_python and self.job.has_users_env)

    @property
    def is_at_pause(self) -> bool:
        """Whether a snapshot can be taken now: in Python, not within an episode or a round."""
        is_in_test = self.loop.rows[self.clock.episode :][:1]["steps"].any()
        is_in_episode = is_in_test or self.loop.learning_row[0].steps > 0
        is_in_round = 0 < self.clock.tests_due < self.schedule.tests
        return not (self.in_python and (is_in_episode or is_in_round))

    def env_state(self, is_last: bool = False) -> Arrays:
        """What a snapshot must hold of the envs. May raise CannotResumeError."""
        if self.env_arrays:
            return self.env_arrays.changed()
        return self.job.env.state(self.envs, is_last)

    def load_env_state(self, arrays: Arrays) -> None:
        self.job.env.load_state(self.envs, arrays)
        if self.env_arrays:
            self.env_arrays.load(arrays)

    def take(self, learner: Learner) -> None:
        self.learner, self.loop = learner, self.loop._replace(agent_rng=learner.rng)

    def go_on(self, learner: Learner, played: LoopState, cpu_seconds: float) -> None:
        """Take over a stored agent and loop, whose rows end with the episode under way."""
        ahead = played.clock[0].episode + played.clock[0].tests_due
        self.make_room(max(len(played.rows), ahead))
        rows, sizes = self.loop.rows, self.loop.sizes
        rows[: len(played.rows)], sizes[: len(played.sizes)] = played.rows, played.sizes
        self.loop, self.cpu_seconds = played._replace(rows=rows, sizes=sizes), cpu_seconds
        learner.rng.words[:] = played.agent_rng.words
        self.take(learner)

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
        rows, sizes = resized(self.loop.rows, count), resized(self.loop.sizes, count)
        self.loop = self.loop._replace(rows=rows, sizes=sizes)

    def _arguments(self, budget: int, until: int | None = None) -> tuple[Any, ...]:
        loop = self.loop._replace(rows=self.loop.rows[:until])
        envs = self.env_arrays.envs if self.env_arrays else self.envs
        return self.schedule, *envs, self.learner.scale, self.learner.agent, loop, budget

    def compile(self, announce: Callable[[], None] = lambda: None) -> None:
        """Fetch the loop's machine code. `announce` is called if that must be compiled first."""
        codes = [self.job.code["env"], *self.learner.compiled_code]
        key = "" if self.learner.is_plain else self.job.fingerprint
        self._play = machine_code(play, self._arguments(0), codes, key, announce)
        self._compiled_for = self.learner.agent

    def advance(self, steps: int | None = None, until: int | None = None) -> bool:
        """Play some steps, by default a turn's worth.

        Returns whether the seed is finished, or, given `until`, has filled so many rows.
        """
        is_frozen = self.schedule.frozen_tests and self.clock.tests_due > 0
        if self.schedule.stops_between_phases:
            self._keep_tests_apart(is_frozen)
        if until:
            self.make_room(until)
        if self._compiled_for is not self.learner.agent:  # machine code takes its types on trust
            self.compile()
        began, cpu_before = time.perf_counter(), time.thread_time()
        job = self.job
        # Uncompiled, NumPy would warn of what the loop reports.
        is_quiet = np.errstate(all="ignore" if self._play is play else None)
        with is_quiet, self.learner.running(is_frozen):
            why = self._play(*self._arguments(steps or self._turn_steps, until))
        if why == AGENT_FULL:
            self.learner.grow()
            if not job.code["agent"].source:  # ours keep their types, and looking costs 2 ms
                self._compiled_for = self.learner.agent
        elif why == ROWS_FULL and until is None:
            self.make_room(len(self.loop.rows) + 1)
        elif why == DONE and len(self.loop.rows) > self.clock.episode:
            self._resize(self.clock.episode)
        elif why == PAUSED:
            pace = min(TURN_SECONDS / (time.perf_counter() - began + 1e-9), 4.0)
            self._turn_steps = min(int(self._turn_steps * pace) + 1, MAX_TURN_STEPS)
        self.cpu_seconds += time.thread_time() - cpu_before
        for env in self.envs:
            job.env.check_health(env)
        check_stop(why, self.loop, job.agent.on_divergence)
        needed = self.clock.episode + max(self.clock.tests_due, 1)
        return why == DONE or (why == ROWS_FULL and needed > (until or NEVER))

    def _keep_tests_apart(self, is_frozen: bool) -> None:
        """Before a turn of users' Python: see to it that a round of tests leaves no mark."""
        is_over = self.clock.learned and self.loop.has_learned_enough(self.schedule)
        if is_frozen and is_over and self.is_at_pause:
            self.learner.set_aside()
        # An episode that the round interrupts goes on drawing from these.
        if is_frozen and not self._generators_before_round:
            self._generators_before_round = global_states()
        elif not is_frozen and self._generators_before_round:
            set_global_states(self._generators_before_round)
            self._generators_before_round = None

    def advance_to_pause(self) -> bool:
        """Like `advance`, but not past the episode or the round of tests that is under way."""
        self.advance(until=self.clock.episode + max(self.clock.tests_due, 1))
        return self.is_finished

    def close(self) -> None:
        for env in self.envs:
            self.job.env.close(env)

    def header(self) -> dict[str, Any]:
        """The metadata of this seed's files: what they were made from, and with."""
        job = self.job
        return {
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
        } | ({"forced": self.forced} if self.forced else {})

    def position(self) -> tuple[int, float | None]:
        """How much of the protocol's length is done, and the mean of the last ten scores."""
        plan, now, (phase, metric) = self.job.protocol, self.clock, self.job.scoring
        done = self.loop.steps_learned() if plan.total_steps else int(now.learned)
        reach = 10 * (plan.test_every + plan.tests) if plan.test_every else RECENT_ROWS + plan.tests
        rows = self.loop.rows[max(now.episode - reach, 0) : now.episode]
        scored = np.flatnonzero(rows["is_test"] == (phase == TEST))[-max(10, plan.tests) :]
        scores = metric_values(flatten(rows[scored]), metric)
        return min(done, plan.length), float(scores.mean()) if len(scores) else None

    def columns(self, loop: LoopState) -> Columns:
        """The rows of a loop and the agent's own columns, as views."""
        rows = flatten(loop.rows)
        rows[STEPS_SO_FAR] = rows.pop("spent")
        return rows | dict(zip(self.job.agent.columns, loop.sizes.T, strict=True))

    def table(self) -> Iterator[Columns]:
        """The finished seed's columns, in pieces."""
        kinds = dict(STORED_KINDS)
        if self.schedule.tests_by_steps:  # else it follows from the other columns
            kinds[STEPS_SO_FAR] = int
        kinds |= self.job.agent.columns
        columns, count = self.columns(self.loop), self.clock.episode
        for start in range(0, count, PIECE_ROWS):
            end = min(start + PIECE_ROWS, count)
            numbers = {"seed": np.full(end - start, self.seed), "episode": np.arange(start, end)}
            yield numbers | {
                name: as_kind(columns[name][start:end], kind) for name, kind in kinds.items()
            }
