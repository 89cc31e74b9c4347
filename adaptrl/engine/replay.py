"""A stored seed, learned again. All is seeded, so that gives the same agent at every moment."""

from collections.abc import Iterator

import numpy as np

from adaptrl.core.agent import overrides
from adaptrl.core.errors import UserError
from adaptrl.engine.saving import saved_agent
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import flatten
from adaptrl.runs.episodes import read_episodes
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.inputs import agent_digest
from adaptrl.runs.job import Job
from adaptrl.runs.restore import restore
from adaptrl.runs.stored import stored_job


def new_trainer(job: Job, seed: int) -> Trainer:
    """At its first episode, with a new agent or with that of `init`."""
    trainer = Trainer(job, seed)
    if not job.origin:
        return trainer
    job.origin.require()
    trainer.began_from = agent_digest(job.origin.folder, seed)
    if overrides(trainer.agent, "packed"):
        # Such an agent is saved without all that learning needs.
        source = stored_job(job.origin.folder, {}, trust_code=False, known=job.code)
        *_, replayed = replay(source, job.origin.folder, seed, [])
        trainer.agent = restore(trainer.agent, flatten(replayed.agent))
    else:
        trainer.agent = saved_agent(trainer, job.origin.folder)
    return trainer


def replay(job: Job, folder: RunFolder, seed: int, stops: list[int]) -> Iterator[Trainer]:
    """The trainer after so many rows, and at the end. Raises if it leaves the stored course."""
    stored = read_episodes(folder.file("episodes", seed), ["steps", "total_reward"])
    trainer = new_trainer(job, seed)
    try:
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
    finally:
        trainer.close()
