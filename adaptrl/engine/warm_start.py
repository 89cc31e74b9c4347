"""Starting from what a stored seed has learned: from its saved agent, or by learning it again."""

import contextlib
from collections.abc import Collection, Iterator

import numpy as np

from adaptrl.config.job import Job
from adaptrl.config.stored import has_code, stored_job, stored_space
from adaptrl.core.errors import UserError
from adaptrl.core.schema import same_value, spell
from adaptrl.core.text import name_seeds
from adaptrl.engine.learner import Learner
from adaptrl.engine.stored_agent import why_unsaved
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import read_arrays
from adaptrl.runs.episodes import read_episodes
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.inputs import agent_digest
from adaptrl.runs.status import Stage, check_seed

# They say how an agent learns, and not what its arrays mean.
FREE_SETTINGS = ("learning_rate", "rate_decay", "exploration", "discount", "trace_decay")


def check_warm_start(job: Job, folder: RunFolder, seeds: Collection[int]) -> None:
    """Refuse `init=RUN` unless the job can go on from that run's agents of these seeds."""
    culprit = f"init={folder.path}"
    if not folder.config_file.exists():
        raise UserError(
            f"{culprit} is not a run folder; if that run has moved, give its new place as init="
        )
    ours, other = job.config["agent"], folder.config["agent"]
    if not has_code(folder, job.code["agent"]):
        raise UserError(
            f"{culprit} holds agent={other.get('name')}, whose code is not that of this "
            f"agent={ours['name']}; choose the same agent, in the same edit"
        )
    # A plain agent's state may hold any setting, as an optimiser's does its learning rate.
    free = () if job.has_plain_agent else FREE_SETTINGS
    for key in ours.keys() - {"name", "code", "revision", *free}:
        if not same_value(ours[key], other.get(key)):
            raise UserError(
                f"{culprit} learned with agent.{key}={spell(other.get(key))}, and this run "
                f"has {spell(ours[key])}; give it the same"
            )
    if job.space != (space := stored_space(folder)):
        key = next(key for key in vars(space) if getattr(space, key) != getattr(job.space, key))
        own, found = (spell(getattr(each, key))[:80] for each in (job.space, space))
        raise UserError(
            f"{culprit} learned in another space: it has {key}={found}, and "
            f"env={job.names['env']} has {own}"
        )
    stored = [check_seed(folder, n, kind) for n in sorted(seeds) for kind in ("episodes", "agents")]
    if lacking := [seed for seed in stored if seed.stage != Stage.DONE]:
        if unsaved := why_unsaved(lacking[0]):
            raise UserError(f"{culprit} cannot be used: {unsaved}")
        raise UserError(
            f"{culprit} has no sound agent for {name_seeds({seed.number for seed in lacking})} "
            f"({lacking[0]}); run that first"
        )
    for flaw in filter(None, (seed.header.get("flaw") for seed in stored)):
        raise UserError(f"{culprit} holds an agent that cannot learn on, as {flaw}")


def new_trainer(job: Job, seed: int) -> Trainer:
    """A trainer at its first episode, with a new agent or with that of `init`."""
    trainer = Trainer(job, seed)
    if not (folder := job.warm_start):
        return trainer
    check_warm_start(job, folder, [seed])
    trainer.began_from, path = agent_digest(folder, seed), folder.file("agents", seed)
    if trainer.learner.is_saved_whole:
        arrays = read_arrays(path)[0]
    else:
        arrays = whole_learner(
            stored_job(folder, {}, False, known=job.code), folder, seed
        ).snapshot()
    trainer.take(trainer.learner.restored(arrays, path))
    return trainer


def whole_learner(job: Job, folder: RunFolder, seed: int) -> Learner:
    """A stored seed's agent with all that saving left out, by learning it again."""
    *_, trainer = relearn(job, folder, seed, [])
    return trainer.learner


def relearn(job: Job, folder: RunFolder, seed: int, stops: list[int]) -> Iterator[Trainer]:
    """Learn a stored seed again. Gives its trainer after each number of rows, and at the end.

    All is seeded, so the agent is the same at every moment. It raises if the episodes differ.
    """
    stored = read_episodes(folder.file("episodes", seed), ["steps", "total_reward"])
    with contextlib.closing(new_trainer(job, seed)) as trainer:
        for rows in [*stops, None]:
            while not trainer.advance(until=rows):
                pass
            played = trainer.loop.rows[: trainer.clock.episode]
            if not all(np.array_equal(played[key], stored[key][: len(played)]) for key in stored):
                raise UserError(
                    f"seed {seed} of {folder.path} does not repeat here, as its code, an input "
                    "or the CPU differs; compute it again with force=true"
                )
            yield trainer
