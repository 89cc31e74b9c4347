"""What a search would cost, from a short piece of one seed of each agent's defaults."""

import contextlib
import io
import sys
from typing import NamedTuple

from adaptrl.config.code import located
from adaptrl.config.job import Job
from adaptrl.core import signals
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.engine.seeds import write_agent
from adaptrl.engine.warm_start import new_trainer

SAMPLE_SECONDS = 2.0
SEED_SECONDS = 0.03  # to set a seed up, to store it and to read it again
FILE_BYTES, CELL_BYTES = 5000, 1.5  # of a seed's table


class Cost(NamedTuple):
    """That of one seed."""

    seconds: float
    table_bytes: float
    agent_bytes: float


def sample(job: Job) -> Cost:
    """Learn for a moment, in memory, and scale what that took to the job's length."""
    return job.call(_sample, job.seeds[0])


def _sample(job: Job) -> Cost:
    compiling = f"Compiling {job.names['agent']} for {job.names['env']} (only the first time)..."
    with (
        located(job.code.values()), signals.interruptible(),
        contextlib.closing(new_trainer(job, job.seeds[0])) as trainer,
    ):  # fmt: skip
        trainer.compile(lambda: print(compiling, file=sys.stderr))
        try:
            trainer.run(lambda: trainer.cpu_seconds <= SAMPLE_SECONDS or not trainer.position()[0])
        except UserError as error:
            if not str(error).startswith(DIVERGENCE):  # a search goes on past that
                raise
        write_agent(agent := io.BytesIO(), trainer, {}, lambda _: None)
    scale = 1 if trainer.is_finished else job.protocol.length / max(trainer.position()[0], 1)
    cells = scale * trainer.clock.episode * len(trainer.columns(trainer.loop))
    return Cost(
        SEED_SECONDS + scale * trainer.cpu_seconds, FILE_BYTES + CELL_BYTES * cells,
        len(agent.getvalue()),
    )  # fmt: skip
