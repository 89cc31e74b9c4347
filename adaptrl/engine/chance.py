"""Whether a job's seeds do better than random actions."""

import contextlib
import functools
import math
import statistics
import time

from adaptrl.config.job import Job
from adaptrl.core.errors import UserError
from adaptrl.core.metric import Metric
from adaptrl.core.schema import canonical, values
from adaptrl.engine.trajectories import random_policy, trajectories_so_far

LEAST_EPISODES, MOST_EPISODES = 4, 100
MOST_SECONDS = 1.0
CLEAR = 3  # a gap of so many standard errors needs no further episodes


class Chance:
    """What random actions score on each env. It plays only as many episodes as a verdict needs."""

    def __init__(self) -> None:
        self._scores: dict[str, list[float]] = {}

    def unbeaten(self, job: Job, lasts: list[float]) -> float | None:
        """The score of random actions, if no seed's last tests beat it by its standard error."""
        sign = Metric(job.env.metric).sign
        best = max((sign * last for last in lasts if math.isfinite(last)), default=None)
        if best is None or job.protocol.continuing:  # random episodes would say nothing of that
            return None
        if job.env.why_only_algorithms:
            return None
        code = job.code["env"]
        key = canonical([code.name, code.texts, values(job.env), job.protocol.max_test_steps])
        scores = self._scores.get(key, [])
        if not _is_clear(best, scores):
            play = functools.partial(_random_scores, best=best)
            with contextlib.suppress(UserError):
                scores = job.call(play, 0) if job.has_users_env else play(job)
                self._scores[key] = scores
        if len(scores) < LEAST_EPISODES:
            return None
        mean = statistics.fmean(scores)
        return None if best > mean + _standard_error(scores) else sign * mean


def _random_scores(job: Job, best: float) -> list[float]:
    """Scores of random episodes, where higher is better. A user's env may fail at any of them."""
    scores: list[float] = []
    deadline = time.monotonic() + MOST_SECONDS
    policy = random_policy(job.space)
    turns = trajectories_so_far(job.env, policy, job.protocol.max_test_steps, MOST_EPISODES)
    with contextlib.suppress(Exception), contextlib.closing(turns):
        for paths in turns:
            if job.env.metric == Metric.STEPS:
                scores = [-(len(path.states) - 1) for path in paths]
            else:
                scores = [path.total_reward for path in paths]
            if _is_clear(best, scores) or time.monotonic() > deadline:
                break
    return scores


def _standard_error(scores: list[float]) -> float:
    return statistics.stdev(map(float, scores)) / math.sqrt(len(scores))


def _is_clear(best: float, scores: list[float]) -> bool:
    """Whether there are enough random scores to tell on which side of them `best` lies."""
    if len(scores) < LEAST_EPISODES:
        return False
    gap = abs(best - statistics.fmean(scores))
    return len(scores) == MOST_EPISODES or gap >= CLEAR * _standard_error(scores)
