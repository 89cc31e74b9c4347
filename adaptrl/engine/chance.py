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
from adaptrl.engine.trajectories import random_policy, so_far

LEAST_EPISODES, MOST_EPISODES, MOST_SECONDS = 4, 100, 1.0
CLEAR = 3  # standard errors


class Chance:
    """What random actions score on each env. It plays only as many episodes as a verdict needs."""

    def __init__(self) -> None:
        self._scores: dict[str, list[float]] = {}

    def unbeaten(self, job: Job, lasts: list[float]) -> float | None:
        """The score of random actions, if no seed's last tests beat it by its standard error."""
        sign, cap = Metric(job.env.metric).sign, job.protocol.max_test_steps
        best = max((sign * last for last in lasts if math.isfinite(last)), default=None)
        if best is None or job.protocol.continuing:  # random episodes would say nothing of that
            return None
        if job.env.why_only_algorithms:
            return None
        key = canonical([job.code["env"].name, job.code["env"].texts, values(job.env), cap])
        if not _is_clear(best, scores := self._scores.get(key, [])):
            play = functools.partial(_played, best=best)
            with contextlib.suppress(UserError):
                scores = self._scores[key] = job.call(play, 0) if job.has_users_env else play(job)
        if len(scores) < LEAST_EPISODES or best > statistics.fmean(scores) + _error(scores):
            return None
        return sign * statistics.fmean(scores)


def _played(job: Job, best: float) -> list[float]:
    """Scores of random episodes, where higher is better. A user's env may fail at any of them."""
    scores, deadline = list[float](), time.monotonic() + MOST_SECONDS
    games = so_far(job.env, random_policy(job.space), job.protocol.max_test_steps, MOST_EPISODES)
    with contextlib.suppress(Exception), contextlib.closing(games):
        for paths in games:
            is_steps = job.env.metric == Metric.STEPS
            scores = [1 - len(path.states) if is_steps else path.total_reward for path in paths]
            if _is_clear(best, scores) or time.monotonic() > deadline:
                break
    return scores


def _error(scores: list[float]) -> float:
    return statistics.stdev(map(float, scores)) / math.sqrt(len(scores))


def _is_clear(best: float, scores: list[float]) -> bool:
    if len(scores) < LEAST_EPISODES:
        return False
    gap = abs(best - statistics.fmean(scores))
    return len(scores) == MOST_EPISODES or gap >= CLEAR * _error(scores)
