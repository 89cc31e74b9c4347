"""What `adaptrl evaluate` prints for a run: a verdict, and a row for each seed."""

from statistics import fmean

import numpy as np

from adaptrl.analysis import intervals
from adaptrl.analysis.limits import limits_from_cap
from adaptrl.core.metric import COUNTED_AT_CAP, NO_MEAN, Metric
from adaptrl.core.text import counted
from adaptrl.present.report_sentences import mean_of
from adaptrl.present.tables import Table, number
from adaptrl.present.terminal import section
from adaptrl.runs.evaluations import Evaluation

Score = tuple[float, float, float]  # the mean, the median, and the share of episodes at the cap


def describe(run: str, evaluation: Evaluation) -> str:
    """The evaluation of a run's saved agents, as text."""
    seeds = list(evaluation.by_seed().keys())
    # A seed that diverged counts as at the cap. If the metric has no cap, there are no scores.
    scores = evaluation.with_diverged(seeds, len(evaluation.diverged))
    title = f"{run} {evaluation.words}".strip()
    return section(title, _verdict(evaluation, scores), _table(evaluation, scores))


def _verdict(evaluation: Evaluation, scores: list[Score]) -> str:
    if not scores:
        return NO_MEAN
    metric = Metric(evaluation.metric)
    limits = limits_from_cap(metric, evaluation.cap)
    mean, low, high = map(float, intervals.mean(np.array(scores)[:, 0], limits))
    score, episodes = mean_of(metric, number(mean)), counted(evaluation.episodes, "episode")
    if len(scores) == 1:
        verdict = f"The saved agent has {score} in {episodes}."
    else:
        verdict = (
            f"The saved agents have {score} in {episodes} each "
            f"(95% interval over {len(scores)} seeds: {number(low)} to {number(high)})."
        )
    return f"{verdict} {COUNTED_AT_CAP}" if evaluation.diverged else verdict


def _table(evaluation: Evaluation, scores: list[Score]) -> Table:
    metric = Metric(evaluation.metric)
    recorded = evaluation.recorded_means()  # the columns of `env.record`; diverged seeds have none
    # If steps count, an episode at the cap has failed. If the return does, it may be the best.
    capped = "failed" if metric == Metric.STEPS else "at cap"
    header = ["seed", f"mean {metric.noun}", "median", capped]
    header += [Metric(name).noun for name in recorded]
    blank = [""] * len(recorded)
    rows = []
    for seed, score in evaluation.by_seed().items():
        values = [f"{by_seed[seed]:.3g}" for by_seed in recorded.values()]
        rows.append([str(seed), *_cells(*score), *values])
    rows += [[str(seed), "diverged", "", "", *blank] for seed in evaluation.diverged]
    if scores:
        values = [f"{fmean(by_seed.values()):.3g}" for by_seed in recorded.values()]
        overall = _cells(*np.mean(scores, axis=0))
        rows.append(["mean", *overall, *(blank if evaluation.diverged else values)])
    return Table(header, rows)


def _cells(mean: float, median: float, capped: float) -> list[str]:
    return [f"{mean:.1f}", f"{median:.1f}", f"{capped:.1%}"]
