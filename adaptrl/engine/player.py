"""A saved agent and its env, for playing single episodes from Python: the agent's, or another's."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from adaptrl.config.job import Job
from adaptrl.config.stored import stored_job
from adaptrl.core.algorithm import Policy
from adaptrl.core.arrays import Array
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.global_rngs import seeded
from adaptrl.core.loop import EVALUATION_STREAM
from adaptrl.core.rng import stream
from adaptrl.core.text import warn
from adaptrl.engine import frozen
from adaptrl.engine.algorithm_env import has_diverged
from adaptrl.engine.algorithm_trainer import AlgorithmTrainer
from adaptrl.engine.base_trainer import BaseTrainer
from adaptrl.engine.drivers import Drivers, Outcome
from adaptrl.engine.plain_learner import PlainLearner
from adaptrl.engine.stored_agent import sound_seed
from adaptrl.engine.trainer import Trainer
from adaptrl.envs.gym.driver import Driver, Tester, episode_seed
from adaptrl.runs.folder import RunFolder
from adaptrl.user.checks import new_policy
from adaptrl.user.plain_agent import CurrentTest

T = TypeVar("T")

EVALUATION_STARTS = 0  # the series of starts that `adaptrl evaluate` plays


class Player:
    """Plays any policy on the env of a saved seed, with the env's own observations and actions.

    Starts come in numbered series, and each series is the same for every policy.
    """

    def __init__(self, trainer: BaseTrainer) -> None:
        self.job = trainer.job
        self._trainer = trainer
        self._drivers = Drivers(trainer)
        self._root_rng = stream(0, EVALUATION_STREAM)
        self._policies_given = 0
        self.renew_env()

    @property
    def env(self) -> Any:
        """The Gymnasium env that episodes are played on, until the next `renew_env`."""
        return self._drivers.testing.env

    @property
    def has_one_episode(self) -> bool:
        """Whether a policy plays every episode alike, as neither starts nor steps are random."""
        return self.job.env.has_one_episode()

    def renew_env(self) -> None:
        """Take back whatever earlier episodes have changed in the env."""
        self._drivers.hold_test_env()

    def prepare_envs(self, prepare: Callable[[Any], Any]) -> None:
        """Pass each renewed env through `prepare`. It needs an env that is made anew or copied."""
        tester = self._drivers.testing
        assert isinstance(tester, Tester)
        renew = tester.renew
        tester.renew = lambda: prepare(renew())

    def agents_policy(self) -> Policy:
        """The frozen agent's policy for one episode."""
        trainer = self._trainer
        if isinstance(trainer, AlgorithmTrainer):
            return new_policy(trainer.algorithm)
        assert isinstance(trainer, Trainer)
        learner, space = trainer.learner, self.job.space
        self._policies_given += 1
        episode = self._policies_given

        def act(observation: Any, info: dict[str, Any]) -> Any:
            with learner.testing(lambda: CurrentTest(episode, info)):
                action = learner.greedy(space.encoding.flat(observation, space.dims))
            return learner.env_action(action)

        return act

    @property
    def acts_by_values(self) -> bool:
        """Whether the agent acts by its `predictions` alone, and not by a `policy()`."""
        if not isinstance(self._trainer, Trainer):
            return False
        learner = self._trainer.learner
        return not (isinstance(learner, PlainLearner) and learner.plain.has_policy)

    def predictions(self, states: Array) -> Array:
        """The `Learner.q_values` at some states, for an agent that `acts_by_values`."""
        assert isinstance(self._trainer, Trainer)
        return self._trainer.learner.q_values(states)

    def play(self, policy: Policy, series: int, number: int, cap: int | None = None) -> Outcome:
        """Play one episode, from the start that has this `number` in a `series`."""
        rng = self._trainer.loop.test_rng
        rng.branch(self._root_rng, series, number)
        seed = episode_seed(rng) if self.job.env.in_python else 0
        start = self._drivers.reset(self._drivers.testing, seed)
        cap = cap or self.job.protocol.max_test_steps
        return self._drivers.play_test(policy, start, cap, self._blame)

    def _blame(self, error: Exception, action: Any) -> BaseException:
        if has_diverged(action):
            return UserError(f"{DIVERGENCE}, and its action is NaN or infinite")
        return Driver.blame(self._drivers.env_name, "step", error)


def with_player(
    folder: RunFolder,
    seed: int,
    function: Callable[[Player], T],
    trust_code: bool,
    modules: Sequence[Path],
    overrides: Mapping[str, Any] | None = None,
) -> T:
    """`function(player)` for one seed of a run, in a process of its own where there can be one.

    The env is as learning left it. With `overrides` of its settings, it is a new one.
    """
    job = stored_job(folder, overrides or {}, trust_code, modules, with_init=False)
    stored = sound_seed(folder, seed, warn)
    frozen.check_same_space(job, folder)
    source = frozen.NEW if overrides else frozen.source_of_env(job, stored)
    learning = None
    if source == frozen.LEARNED_AGAIN:
        learning = frozen.job_to_learn_again(folder, trust_code, modules).for_seed(seed)

    def call(job: Job) -> T:
        with frozen.restored_trainer(folder, seed, source, learning, job) as trainer, seeded(seed):
            return function(Player(trainer))

    return job.call(call, seed, prefers_own_process=True)
