"""One seed of an agent that goes step by step, played by the compiled loop in short turns."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from adaptrl.config.code import machine_code
from adaptrl.config.job import Job
from adaptrl.core.env import Env
from adaptrl.core.errors import CannotResumeError
from adaptrl.core.global_rngs import global_states, set_global_states
from adaptrl.core.loop import AGENT_FULL, DONE, PAUSED, ROWS_FULL, LoopState, check_stop, play
from adaptrl.core.protocol import NEVER
from adaptrl.engine.base_trainer import TURN_SECONDS, BaseTrainer, SavedAgent
from adaptrl.engine.learner import Learner
from adaptrl.engine.plain_learner import new_learner
from adaptrl.user.plain_agent import CurrentTest

MAX_TURN_STEPS = 100_000


class Trainer(BaseTrainer):
    """Drives the compiled loop for one seed. By default its learner and its envs are new."""

    def __init__(
        self,
        job: Job,
        seed: int,
        learner: Learner | None = None,
        envs: tuple[Env, Env] | None = None,
    ) -> None:
        self.learner = learner or new_learner(job.agent, job.code["agent"], job.space, seed)
        super().__init__(job, seed, envs)
        self.take(self.learner)
        if self.learner.is_plain:  # it may answer one state in several ways
            self.schedule = self.schedule._replace(skip_cycles=False, repeat_tests=False)
        if self._uses_global_generators and self.schedule.frozen_tests:
            self.schedule = self.schedule._replace(stops_between_phases=True)
        self.seeks_pause = False  # if so, a turn of `run` ends with its episode or round of tests
        self._generators_before_round: dict[str, Any] | None = None
        self._turn_steps = 16
        self._compiled_for: Any = None
        self._play: Callable[..., int] = play

    @property
    def in_python(self) -> bool:
        """Whether the loop calls into Python, for the env or for the agent."""
        return self.job.env.in_python or self.learner.is_plain

    @property
    def _uses_global_generators(self) -> bool:
        return self.learner.is_plain or (self.job.env.in_python and self.job.has_users_env)

    @property
    def is_at_pause(self) -> bool:
        """Whether a snapshot can be taken now: in Python, not within an episode or a round."""
        rows, episode = self.loop.rows, self.clock.episode
        is_in_test = episode < len(rows) and rows["steps"][episode] != 0
        is_in_episode = is_in_test or self.loop.learning_row[0].steps > 0
        is_in_round = 0 < self.clock.tests_due < self.schedule.tests
        return not (self.in_python and (is_in_episode or is_in_round))

    def take(self, learner: Learner) -> None:
        """Go on with this learner, and with its random stream."""
        self.learner = learner
        self.loop = self.loop._replace(agent_rng=learner.rng)

    def resume_from(self, learner: Learner, played: LoopState, cpu_seconds: float) -> None:
        """Take over a stored agent and loop, whose rows end with the episode under way."""
        ahead = played.clock[0].episode + played.clock[0].tests_due
        self.make_room(max(len(played.rows), ahead))
        rows, sizes = self.loop.rows, self.loop.sizes
        rows[: len(played.rows)] = played.rows
        sizes[: len(played.sizes)] = played.sizes
        self.loop = played._replace(rows=rows, sizes=sizes)
        self.cpu_seconds = cpu_seconds
        learner.rng.words[:] = played.agent_rng.words
        self.take(learner)

    def _arguments(self, budget: int, until: int | None = None) -> tuple[Any, ...]:
        """The arguments of `play`, for at most `budget` steps and `until` rows."""
        loop = self.loop._replace(rows=self.loop.rows[:until])
        envs = self.env_arrays.envs if self.env_arrays else self.envs
        return self.schedule, *envs, self.learner.scale, self.learner.agent, loop, budget

    def compile(self, announce: Callable[[], None] = lambda: None) -> None:
        codes = [self.job.code["env"], *self.learner.compiled_code]
        key = "" if self.learner.is_plain else self.job.fingerprint
        self._play = machine_code(play, self._arguments(0), codes, key, announce)
        self._compiled_for = self.learner.agent

    def run(self, go_on: Callable[[], bool] = lambda: True) -> bool:
        while True:
            is_finished = self.advance_to_pause() if self.seeks_pause else self.advance()
            if is_finished:
                return True
            if not go_on():
                return False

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
        began = time.perf_counter()
        cpu_before = time.thread_time()
        job = self.job
        # Uncompiled, NumPy would warn of what the loop reports.
        errstate = np.errstate(all="ignore" if self._play is play else None)
        with errstate, self.learner.running(is_frozen), self.learner.testing(self._current_test):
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
            self._adapt_turn(time.perf_counter() - began)
        self.cpu_seconds += time.thread_time() - cpu_before
        for env in self.envs:
            job.env.check_health(env)
        check_stop(why, self.loop, job.agent.on_divergence)
        needed = self.clock.episode + max(self.clock.tests_due, 1)
        return why == DONE or (why == ROWS_FULL and needed > (until or NEVER))

    def _adapt_turn(self, seconds: float) -> None:
        """Aim the next turn at TURN_SECONDS, given how long the last took. It grows gradually."""
        factor = min(TURN_SECONDS / (seconds + 1e-9), 4.0)
        self._turn_steps = min(int(self._turn_steps * factor) + 1, MAX_TURN_STEPS)

    def _current_test(self) -> CurrentTest:
        return CurrentTest(int(self.clock.episode), self.job.env.latest_info(self.envs[1]))

    def _keep_tests_apart(self, is_frozen: bool) -> None:
        """Before a turn of users' Python: see to it that a round of tests leaves no mark."""
        is_over = self.clock.learned and self.loop.has_learned_enough(self.schedule)
        if is_frozen and is_over and self.is_at_pause:
            self.learner.set_aside()
        # An episode that the round interrupts goes on drawing from these. A plain agent keeps its
        # generators itself, but a user's env also needs them beside a compiled agent.
        if is_frozen and not self._generators_before_round:
            self._generators_before_round = global_states()
        elif not is_frozen and self._generators_before_round:
            set_global_states(self._generators_before_round)
            self._generators_before_round = None

    def advance_to_pause(self) -> bool:
        """Like `advance`, but not past the episode or the round of tests that is under way."""
        self.advance(until=self.clock.episode + max(self.clock.tests_due, 1))
        return self.is_finished

    def saved_agent(self) -> SavedAgent:
        learner = self.learner
        header = {"snapshot": learner.is_saved_whole, "plain": learner.is_plain}
        try:
            arrays = learner.saved()
        except CannotResumeError as error:
            return SavedAgent({}, header | {"can_predict": False}, str(error))
        return SavedAgent(arrays, header | {"can_predict": True}, learner.why_not_resumable)
