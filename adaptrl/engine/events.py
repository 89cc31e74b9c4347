"""A seed's curves as TensorBoard's event files, for `tensorboard=true`."""

import contextlib
import shutil
import time
from typing import Any

import numpy as np

from adaptrl.config.job import Job
from adaptrl.core.metric import STEPS_SO_FAR, TEST
from adaptrl.core.schema import values
from adaptrl.runs.episodes import (
    Columns,
    metric_values,
    read_episodes,
    whole_episodes,
    with_steps_so_far,
)

MAX_POINTS = 100  # of a curve; each costs as much as a thousand steps of a quick agent


class Events:
    """Writes a curve of at most 100 evenly spaced points, with the agent's sizes.

    A point is the mean of one round of tests or, where learning episodes are scored, of those
    since the point before. It starts from the first row, even in a seed that resumes.
    """

    def __init__(self, job: Job, seed: int) -> None:
        self.job, self.folder = job, job.folder.events(seed)
        self._writer: Any = None
        self._rows_done = 0
        self._latest_stretch = -1  # the hundredth of the run in which the latest point lies

    def add(self, table: Columns, rows: int, is_finished: bool = False) -> None:
        """Write the points that lie within the first `rows` of the seed's table."""
        if not self.job.run.tensorboard:
            return
        protocol, phase = self.job.protocol, self.job.scoring.phase
        new_rows = slice(self._rows_done, rows)
        is_scored = table["is_test"][new_rows] == (phase == TEST)
        if is_finished:
            is_scored &= whole_episodes(table, values(protocol))[new_rows]
        scored = self._rows_done + np.flatnonzero(is_scored)
        round_size = protocol.tests if phase == TEST else 1
        ends = np.arange(round_size, len(scored) + 1, round_size)  # among the scored rows
        places = table[STEPS_SO_FAR if protocol.total_steps else "learned"][scored[ends - 1]]
        stretches = places.astype(np.int64) * MAX_POINTS // protocol.length
        previous_end = 0
        # The first round that ends in each new stretch gives a point.
        for n in np.flatnonzero(np.diff(stretches, prepend=self._latest_stretch)):
            start = ends[n] - round_size if phase == TEST else previous_end
            chosen = scored[start : ends[n]]
            point = {name: column[chosen] for name, column in table.items()}
            self._write(int(places[n]), self._scalars(point))
            previous_end = ends[n]
            self._rows_done = int(chosen[-1]) + 1
            self._latest_stretch = stretches[n]

    def _scalars(self, point: Columns) -> dict[str, Any]:
        """The values of a point by their tags, from the rows that it stands for."""
        phase, metric = self.job.scoring
        scalars = {f"{phase}/{metric}": metric_values(point, metric).mean()}
        scalars |= {f"agent/{name}": point[name][-1] for name in self.job.agent.columns}
        scalars |= {f"{phase}/{key}": point[key].mean() for key in self.job.env.recorded_keys}
        return scalars

    def _write(self, step: int, by_tag: dict[str, Any]) -> None:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        if self._writer is None:
            self._writer = EventFileWriter(str(self.folder.absolute()), MAX_POINTS, flush_secs=1)
        scalars = [{"tag": tag, "simple_value": float(value)} for tag, value in by_tag.items()]
        self._writer.add_event(Event(wall_time=time.time(), step=step, summary={"value": scalars}))

    def remove_earlier(self) -> None:
        """Delete the event files of an earlier attempt at this seed."""
        shutil.rmtree(self.folder, ignore_errors=True)

    def close(self) -> None:
        """Flush the event file and close it."""
        if self._writer is not None:
            self._writer.close()


def write_stored(job: Job, seed: int) -> None:
    """Give a reused seed its events, unless the command that computed it has."""
    if job.run.tensorboard and not job.folder.events(seed).exists():
        table = read_episodes(job.folder.file("episodes", seed))
        table = with_steps_so_far(table, job.protocol.frozen_tests)
        with contextlib.closing(Events(job, seed)) as events:
            events.add(table, len(table["steps"]), is_finished=True)
