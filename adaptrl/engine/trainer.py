"""One seed in memory: builds the objects, and drives the compiled loop in short turns."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from adaptrl.config.code import machine_code
from adaptrl.config.compose import watching
from adaptrl.config.hook_names import check_agent_class
from adaptrl.core.agent import overrides, watched
from adaptrl.core.arrays import resized
from adaptrl.core.containers import with_room
from adaptrl.core.diagnostics import new_agent
from adaptrl.core.env import Env
from adaptrl.core.errors import UserError
from adaptrl.core.fields import check_fields, check_numbers_kept, shared_arrays
from adaptrl.core.jit import is_built_in
from adaptrl.core.loop import (
    AGENT_FULL,
    DONE,
    PAUSED,
    ROWS_FULL,
    LoopState,
    check_stop,
    new_loop_state,
    play,
)
from adaptrl.core.metric import steps_learned
from adaptrl.core.opened_files import Digests
from adaptrl.core.protocol import MAX_ROWS
from adaptrl.engine.env_arrays import EnvArrays
from adaptrl.runs.episodes import Columns
from adaptrl.runs.job import Job

TURN_SECONDS = 0.05  # how long Ctrl-C, the progress bar and checkpoints may have to wait
MAX_TURN_STEPS = 100_000
PIECE_ROWS = 2**18


class Trainer:
    def __init__(
        self, job: Job, seed: int, agent: Any = None, envs: tuple[Env, Env] | None = None
    ) -> None:
        self.job, self.seed = job, seed
        space = job.space
        self.loop = new_loop_state(
            seed, job.protocol.least_rows, len(job.agent.columns), space.dims, space.actions
        )
        with watching(job.all_watches, "agent"):
            self.agent: Any = agent or new_agent(job.agent, space, self.loop.agent_rng)
        if job.code["agent"].source and not agent:
            _check_users_agent(self.agent, job)
        with watching(job.all_watches, "env"):
            self.envs: tuple[Env, Env] = envs or job.env.build_both(seed)
        is_compiled_by_user = bool(job.code["env"].source) and not job.env.in_python
        self.env_arrays = EnvArrays(self.envs, is_compiled_by_user)
        self.began_from: str | None = None  # the digest of the agent of `init`
        self.earlier_files: dict[str, Digests] = {}  # those read before the snapshot that it took
        self.schedule, self.scale = job.protocol.schedule(job.env), space.scale()
        self.cpu_seconds = 0.0
        self._turn_steps = 16
        self._play: Callable[..., int] | None = None

    @property
    def clock(self) -> Any:
        return self.loop.clock[0]

    def go_on(self, agent: Any, played: LoopState, cpu_seconds: float) -> None:
        """Take over a snapshot, whose rows end with the episode under way."""
        ahead = played.clock[0].episode + played.clock[0].tests_due
        self.make_room(max(len(played.rows), ahead))
        rows, sizes = self.loop.rows, self.loop.sizes
        rows[: len(played.rows)], sizes[: len(played.sizes)] = played.rows, played.sizes
        self.agent, self.loop = agent, played._replace(rows=rows, sizes=sizes)
        self.cpu_seconds, self._play = cpu_seconds, None
        # Older snapshots lack this count.
        plan, now = self.job.protocol, self.clock
        is_test = plan.timeline(max(now.learned, 1))[0][: now.episode]
        spent = steps_learned(rows["steps"][: now.episode], is_test, plan.frozen_tests)
        now.spent = spent[-1] if len(spent) else 0

    def make_room(self, count: int) -> None:
        """For so many rows, or more."""
        if count > MAX_ROWS + 1:
            raise UserError(
                f"the seed needs more rows than the limit of {MAX_ROWS:,}; "
                "raise protocol.test_every or lower protocol.tests"
            )
        if count > len(self.loop.rows):
            self._resize(min(max(count, 2 * len(self.loop.rows)), MAX_ROWS + 1))

    def _resize(self, count: int) -> None:
        rows, sizes = resized(self.loop.rows, count), resized(self.loop.sizes, count)
        self.loop = self.loop._replace(rows=rows, sizes=sizes)

    @property
    def progress(self) -> int:
        """In the unit of the protocol's length."""
        plan, now = self.job.protocol, self.clock
        return min(int(now.spent if plan.total_steps else now.learned), plan.length)

    def _arguments(self, budget: int, until: int | None = None) -> tuple[Any, ...]:
        loop = self.loop._replace(rows=self.loop.rows[:until])
        return self.schedule, *self.env_arrays.envs, self.scale, self.agent, loop, budget

    def compile(self, announce: Callable[[], None] = lambda: None) -> Callable[..., int]:
        codes, key = self.job.code.values(), self.job.fingerprint
        self._play = machine_code(play, self._arguments(0), codes, key, announce)
        return self._play

    def advance(self, steps: int | None = None, until: int | None = None) -> bool:
        """Play some steps, by default a turn's worth.

        Returns whether the seed is finished, or has as many rounds as fit into `until` rows.
        """
        self.make_room(until or 0)
        play_on = self._play or self.compile()
        began, cpu_before = time.perf_counter(), time.thread_time()
        watches = self.job.all_watches
        # Uncompiled, NumPy would warn of what the loop reports.
        with np.errstate(all="ignore"), watching(watches, "env" if "env" in watches else "agent"):
            why = play_on(*self._arguments(steps or self._turn_steps, until))
        if why == AGENT_FULL:
            self._grow()
        elif why == ROWS_FULL and until is None:
            self.make_room(len(self.loop.rows) + 1)
        elif why == DONE and len(self.loop.rows) > self.clock.episode:
            self._resize(self.clock.episode)
        elif why == PAUSED:
            pace = min(TURN_SECONDS / (time.perf_counter() - began + 1e-9), 4.0)
            self._turn_steps = min(int(self._turn_steps * pace) + 1, MAX_TURN_STEPS)
        self.cpu_seconds += time.thread_time() - cpu_before
        for env in self.envs:
            self.job.env.check_health(env)
        check_stop(why, self.loop, self.job.agent.on_divergence)
        return why == DONE or (why == ROWS_FULL and until is not None)

    def close(self) -> None:
        for env in self.envs:
            self.job.env.close(env)

    def _grow(self) -> None:
        with watching(self.job.all_watches, "agent"):
            agent = with_room(self.agent.grown() if self.agent.is_full() else self.agent)
        if self.job.code["agent"].source:
            check_numbers_kept(self.agent, agent)
        if agent.is_full():
            raise UserError(
                f"agent={self.job.names['agent']} is still full after grown(); give it more room"
            )
        before, self.agent = self.agent, agent
        if _layout(before) != _layout(agent):
            self._play = None  # the machine code takes its arguments' types on trust

    def recent_steps(self) -> float | None:
        """The mean length of the last ten tests."""
        plan, now = self.schedule, self.clock
        period = plan.test_every + plan.tests
        rows = np.arange(max(now.episode - 10 * period, 0), now.episode)
        tests = rows[rows % period >= plan.test_every][-max(10, plan.tests) :]
        return float(self.loop.rows["steps"][tests].mean()) if len(tests) else None

    def table(self) -> Iterator[Columns]:
        """The finished seed's columns, in pieces."""
        is_test, learned = self.job.protocol.timeline(self.clock.learned)
        for start in range(0, len(is_test), PIECE_ROWS):
            piece = slice(start, start + PIECE_ROWS)
            rows = self.loop.rows[piece]
            yield {
                "seed": np.full(len(rows), self.seed),
                "episode": np.arange(start, start + len(rows)),
                "is_test": is_test[piece],
                "learned": learned[piece],
                "steps": rows["steps"].astype(np.int64),
                "total_reward": rows["total_reward"],
                "terminated": rows["terminated"],
            } | {
                name: self.loop.sizes[piece, column].astype(kind)
                for column, (name, kind) in enumerate(self.job.agent.columns.items())
            }


def _check_users_agent(agent: Any, job: Job) -> None:
    """Refuse one that would lose state in a checkpoint, or whose hooks would not be called."""
    check_fields(agent, "agent")
    for one, other in shared_arrays(agent):
        raise UserError(
            f"the agent's fields {one} and {other} share an array, and a checkpoint would part "
            "them; give it to one alone, or set its flags.writeable to False"
        )
    if not is_built_in(kind := type(watched(agent))):
        check_agent_class(kind, job.code["agent"].text)
    inherited = (
        vars(base).get("columns", ()) for base in type(job.agent).__mro__ if is_built_in(base)
    )
    own = job.agent.columns.keys() - set(job.agent.extra_columns).union(*inherited)
    if own and not overrides(agent, "measure"):
        raise UserError("the agent's columns need a method measure(sizes) that fills them")


def _layout(tree: Any) -> Any:
    """All that decides how compiled code reads a tree of tuples."""
    if isinstance(tree, np.ndarray):
        return tree.dtype, tree.ndim, tree.flags.c_contiguous
    return type(tree), [_layout(part) for part in tree] if isinstance(tree, tuple) else None
