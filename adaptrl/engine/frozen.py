"""One saved agent, played frozen on the env as learning left it."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from adaptrl.config.code import located
from adaptrl.config.job import Job
from adaptrl.core import signals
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


def play_frozen(
    folder: RunFolder, seed: int, source: str, learning: Job | None, testing: Job
) -> dict[str, Any]:
    """The rows of the tests of `testing`. `learning` is the run's job, if it is to learn again."""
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
            again = relearn(learning, folder, seed, [])
            learned = next(stack.enter_context(contextlib.closing(again)))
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
        trainer.play_only_tests()
    table = trainer.columns(trainer.loop)
    names = "total_reward", "terminated", *testing.env.recorded_keys
    return {"steps": table["steps"].astype(np.int64)} | {name: table[name] for name in names}
