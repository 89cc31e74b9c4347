"""Starting from what a stored seed has learned: from its saved agent, or by learning it again."""

import contextlib
from collections.abc import Collection, Generator
from typing import Any, cast

import numpy as np

from adaptrl.config.job import Job
from adaptrl.config.stored import has_code, stored_job, stored_space
from adaptrl.core.arrays import Arrays
from adaptrl.core.errors import UserError
from adaptrl.core.schema import LABELS, same_value, spell
from adaptrl.core.text import name_seeds
from adaptrl.engine.algorithm_trainer import AlgorithmTrainer
from adaptrl.engine.base_trainer import BaseTrainer
from adaptrl.engine.stored_agent import why_unsaved
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import RNG_PATH, array_names, read_arrays
from adaptrl.runs.episodes import read_episodes
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.inputs import agent_digest
from adaptrl.runs.status import Stage, check_seed
from adaptrl.user.gym_env import UsersEnv
from adaptrl.user.pickles import AGENT_PICKLE

# These may differ from the stored run's: they say how an agent learns, not what its arrays mean.
FREE_SETTINGS = (
    "learning_rate",
    "rate_decay",
    "exploration",
    "discount",
    "trace_decay",
    "peak_rate",
    "noise",
)


def check_warm_start(job: Job, folder: RunFolder, seeds: Collection[int]) -> None:
    """Refuse `init=RUN` unless the job can go on from that run's agents of these seeds."""
    culprit = f"init={folder.path}"
    if not folder.config_file.exists():
        raise UserError(
            f"{culprit} is not a run folder; if that run has moved, give its new place as init="
        )
    settings, learned_with = job.config["agent"], folder.config["agent"]
    if not has_code(folder, job.code["agent"]):
        raise UserError(
            f"{culprit} holds agent={learned_with.get('name')}, whose code is not that of this "
            f"agent={settings['name']}; choose the same agent, in the same edit"
        )
    stored = [
        check_seed(folder, seed, kind) for seed in sorted(seeds) for kind in ("episodes", "agents")
    ]
    # A plain agent's state may hold any setting, as an optimiser's does its learning rate.
    free = () if any(seed.header.get("plain") for seed in stored) else FREE_SETTINGS
    for key in settings.keys() - {*LABELS, *free}:
        if not same_value(settings[key], learned_with.get(key)):
            raise UserError(
                f"{culprit} learned with agent.{key}={spell(learned_with.get(key))}, and this run "
                f"has {spell(settings[key])}; give it the same"
            )
    space = stored_space(folder)
    if job.space != space:
        key = next(key for key in vars(space) if getattr(space, key) != getattr(job.space, key))
        raise UserError(
            f"{culprit} learned in another space: it has {key}={spell(getattr(space, key)):.80}, "
            f"and env={job.names['env']} has {spell(getattr(job.space, key)):.80}"
        )
    if lacking := [seed for seed in stored if seed.stage != Stage.DONE]:
        if unsaved := why_unsaved(lacking[0]):
            raise UserError(f"{culprit} cannot be used: {unsaved}")
        raise UserError(
            f"{culprit} has no sound agent for {name_seeds({seed.number for seed in lacking})} "
            f"({lacking[0]}); run that first"
        )
    for stored_seed in stored:
        if flaw := stored_seed.header.get("flaw"):
            raise UserError(f"{culprit} holds an agent that cannot learn on, as {flaw}")
    if job.code["agent"].source and not job.opens_pickles:
        for seed in seeds:
            if AGENT_PICKLE in array_names(folder.file("agents", seed)):
                raise UserError(
                    f"{culprit} holds pickled agents, and opening a pickle can run code; "
                    "if you trust that run, add reuse=true"
                )


def new_trainer(job: Job, seed: int) -> BaseTrainer:
    """A trainer at its first episode, with a new agent or with that of `init`."""
    if job.is_algorithm:
        return AlgorithmTrainer(job, seed)
    trainer = Trainer(job, seed)
    folder = job.warm_start
    if not folder:
        return trainer
    check_warm_start(job, folder, [seed])
    trainer.began_from = agent_digest(folder, seed)
    path = folder.file("agents", seed)
    if trainer.learner.is_saved_whole:
        arrays, _ = read_arrays(path, with_pickles=job.opens_pickles)
    else:
        arrays = whole_snapshot(stored_job(folder, {}, False, trusted_code=job.code), folder, seed)
    trainer.take(trainer.learner.restored(arrays, path))
    return trainer


def whole_snapshot(job: Job, folder: RunFolder, seed: int) -> Arrays:
    """A stored seed's agent with all that saving left out, by learning it again."""

    def learn_again(job: Job) -> Arrays:
        *_, trainer = relearn(job, folder, seed, stops=[])
        learner = cast(Trainer, trainer).learner
        return learner.snapshot() | {RNG_PATH: learner.rng.words}

    return job.call(learn_again, seed)


def copy_for_each_test_if_old(trainer: BaseTrainer, folder: RunFolder) -> None:
    """Give each test a new copy of a user's env, as runs had before envs were pickled."""
    if isinstance(trainer.job.env, UsersEnv) and not folder.has_whole_envs:
        tests: Any = trainer.envs[1]
        tests.call.driver.renews_for_each_test = True


def relearn(
    job: Job, folder: RunFolder, seed: int, stops: list[int]
) -> Generator[BaseTrainer, None, None]:
    """Learn a stored seed again. Gives its trainer after each number of rows, and at the end.

    All is seeded, so the agent is the same at every moment. It raises if the episodes differ.
    An algorithm cannot be stopped on the way.
    """
    stored = read_episodes(folder.file("episodes", seed), ["steps", "total_reward"])
    with contextlib.closing(new_trainer(job, seed)) as trainer:
        copy_for_each_test_if_old(trainer, folder)
        for rows in [*stops, None]:
            if rows is None:
                trainer.run()
            elif rows > 0:
                while not cast(Trainer, trainer).advance(until=rows):
                    pass
            played = trainer.loop.rows[: trainer.clock.episode]
            if not all(np.array_equal(played[key], stored[key][: len(played)]) for key in stored):
                raise UserError(
                    f"seed {seed} of {folder.path} does not repeat here, as its code, an input "
                    "or the CPU differs; compute it again with force=true"
                )
            yield trainer
