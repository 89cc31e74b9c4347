"""One saved agent, played frozen on the env as learning left it."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adaptrl.config.code import located
from adaptrl.config.job import Job
from adaptrl.config.stored import stored_job, stored_space
from adaptrl.core import signals
from adaptrl.core.errors import UserError
from adaptrl.core.text import warn
from adaptrl.engine.algorithm_trainer import AlgorithmTrainer
from adaptrl.engine.base_trainer import BaseTrainer
from adaptrl.engine.stored_agent import load_learner, read_agent_arrays
from adaptrl.engine.trainer import Trainer
from adaptrl.engine.warm_start import copy_for_each_test_if_old, relearn
from adaptrl.runs.arrays import array_names, read_arrays
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.status import StoredSeed
from adaptrl.user import gym_env, old_files

# Where the env comes from.
NEW, STORED, LEARNED_AGAIN = "new", "stored", "learned again"


def check_same_space(job: Job, folder: RunFolder) -> None:
    """Raise unless a run's agents can play the env of a job."""
    if job.space != dataclasses.replace(stored_space(folder), categories=job.space.categories):
        raise UserError(
            f"{folder.path} learned with other bounds or actions than this env has; "
            "change only what keeps them"
        )


def source_of_env(job: Job, seed: StoredSeed) -> str:
    """How to get the env back on which a seed learned. A pickle is opened only with trust."""
    if job.code["env"].source:
        return STORED
    if not isinstance(job.env, gym_env.UsersEnv) or job.env.test_env == "new" or not seed.header:
        return NEW
    names = array_names(seed.folder.file("agents", seed.number))
    if seed.folder.has_whole_envs:
        return STORED if gym_env.PICKLE in names and job.opens_pickles else LEARNED_AGAIN
    if not seed.header.get("env_changed"):
        return NEW
    return STORED if old_files.has_env(names) else LEARNED_AGAIN


def job_to_learn_again(folder: RunFolder, trust_code: bool, modules: Sequence[Path]) -> Job:
    """The job of a run whose env is `LEARNED_AGAIN`. It warns, since that may take long."""
    job = stored_job(folder, {}, trust_code, modules)
    warn(
        f"{folder.path} first learns again to get its env back, as that was not saved or needs "
        "--trust-code; env.test_env=new would play on a new one"
    )
    return job


@contextlib.contextmanager
def restored_trainer(
    folder: RunFolder, seed: int, source: str, learning: Job | None, testing: Job
) -> Iterator[BaseTrainer]:
    """A trainer of `testing` that holds the saved agent, and the env from its `source`.

    `learning` is the run's job, if the seed is to learn again.
    """
    with located(testing.code.values()), signals.interruptible(), contextlib.ExitStack() as stack:
        new_trainer: Callable[[], BaseTrainer]
        if testing.is_algorithm:
            arrays = read_agent_arrays(folder, seed, testing.code["agent"], lambda _: None)
            new_trainer = functools.partial(AlgorithmTrainer, testing, seed, arrays)
        else:
            learner = load_learner(folder, seed, warn=lambda _: None, code=testing.code["agent"])
            new_trainer = functools.partial(Trainer, testing, seed, learner)
        learned = None
        if learning:  # first, so that the env's globals are as they were then
            relearning = relearn(learning, folder, seed, stops=[])
            stack.callback(relearning.close)
            learned = next(relearning)
        trainer = stack.enter_context(contextlib.closing(new_trainer()))
        if learned:
            gym_env.replace_learning_env(trainer.envs, gym_env.learning_env(learned.envs))
        elif source == STORED:
            arrays, _ = read_arrays(folder.file("agents", seed), with_pickles=testing.opens_pickles)
            trainer.load_env_state(arrays)
        elif testing.env.has_statistics:
            arrays, _ = read_arrays(folder.file("agents", seed))
            testing.env.load_statistics(trainer.envs, arrays)
        if source != NEW:
            copy_for_each_test_if_old(trainer, folder)
        yield trainer


def play_frozen(
    folder: RunFolder, seed: int, source: str, learning: Job | None, testing: Job
) -> dict[str, Any]:
    """Play a saved agent's tests, and return their columns. See `restored_trainer`."""
    with restored_trainer(folder, seed, source, learning, testing) as trainer:
        trainer.play_only_tests()
    table = trainer.columns(trainer.loop)
    names = "total_reward", "terminated", *testing.env.recorded_keys
    return {"steps": table["steps"].astype(np.int64)} | {name: table[name] for name in names}
