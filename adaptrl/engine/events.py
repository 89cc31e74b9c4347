"""A seed's curves as TensorBoard's event files, for `tensorboard=true`."""

import contextlib
import shutil
import time
from typing import Any

import numpy as np

from adaptrl.config.job import Job
from adaptrl.core.metric import steps_learned
from adaptrl.runs.episodes import Columns, read_episodes

MAX_POINTS = 100  # of a curve; each costs as much as a thousand steps of a quick agent


class Events:
    """Writes a round's mean test and the agent's sizes, for the first round in each hundredth.

    It starts from the first round, even in a seed that resumes.
    """

    def __init__(self, job: Job, seed: int) -> None:
        self.job, self.folder = job, job.folder.events(seed)
        self._writer: Any = None
        self._rows = self._spent = 0  # the rows that it has seen, and the steps learned from
        self._stretch = -1  # the hundredth of the latest point

    def add(self, table: Columns, rows: int, is_finished: bool = False) -> None:
        """Write the rounds that have ended within the first `rows` of the seed's table."""
        plan = self.job.protocol
        period = plan.test_every + plan.tests
        count = (rows if is_finished else rows // period * period) - self._rows
        if not (self.job.run.tensorboard and count):
            return
        new = {name: column[self._rows :][:count] for name, column in table.items()}
        ends = np.append(np.arange(period, count, period), count)
        is_test, learned = plan.timeline(count - len(ends) * plan.tests)
        spent = self._spent + steps_learned(new["steps"], is_test, plan.frozen_tests)
        learned += self._rows // period * plan.test_every
        places = (spent if plan.total_steps else learned)[ends - 1]
        stretches = places * MAX_POINTS // plan.length
        for n in np.flatnonzero(np.diff(stretches, prepend=self._stretch)):
            metric, tests = self.job.env.metric, slice(ends[n] - plan.tests, ends[n])
            values = {f"test/{metric}": new[metric][tests].mean()}
            values |= {f"agent/{name}": new[name][tests][-1] for name in self.job.agent.columns}
            self._write(int(places[n]), values)
        self._rows, self._spent, self._stretch = self._rows + count, spent[-1], stretches[-1]

    def _write(self, step: int, values: dict[str, Any]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        if self._writer is None:
            self._writer = EventFileWriter(str(self.folder.absolute()), MAX_POINTS, flush_secs=1)
        scalars = [{"tag": tag, "simple_value": float(value)} for tag, value in values.items()]
        self._writer.add_event(Event(wall_time=time.time(), step=step, summary={"value": scalars}))

    def remove_earlier(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()


def write_stored(job: Job, seed: int) -> None:
    """Give a reused seed its events, unless the command that computed it has."""
    if job.run.tensorboard and not job.folder.events(seed).exists():
        names = {"steps", job.env.metric, *job.agent.columns}
        table = read_episodes(job.folder.file("episodes", seed), names)
        with contextlib.closing(Events(job, seed)) as events:
            events.add(table, len(table["steps"]), is_finished=True)
