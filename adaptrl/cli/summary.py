"""What the terminal shows when the jobs have ended."""

import statistics
from collections.abc import Iterator, Sequence

from adaptrl.core.metric import DIVERGED, Metric, diverged_score
from adaptrl.core.text import columns, name_seeds
from adaptrl.engine.outcomes import Outcome
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob


def _spread(numbers: Sequence[float], digits: int = 1) -> str:
    mean = f"{statistics.fmean(numbers):.{digits}f}"
    return f"{mean} ± {statistics.stdev(numbers):.{digits}f}" if len(numbers) > 1 else mean


def _seeds(outcome: Outcome) -> str:
    count = str(outcome.seeds) if outcome.complete else f"{len(outcome.scores)} of {outcome.seeds}"
    return count + (f" ({outcome.reused} reused)" if outcome.reused else "")


def _means(job: Job, outcome: Outcome) -> tuple[str, str]:
    """`first` and `last` over the seeds, with any that diverged."""
    worst = diverged_score(job.env.metric, job.protocol.max_test_steps)
    if outcome.diverged and worst is None:
        return "diverged", "diverged"
    lost, scores = [worst or 0.0] * len(outcome.diverged), outcome.scores.values()
    return _spread([s.first for s in scores] + lost), _spread([s.last for s in scores] + lost)


def describe(job: Job, outcome: Outcome) -> str:
    """One job: mean ± sd over its seeds."""
    scores, metric, plan = outcome.scores.values(), Metric(job.env.metric).noun, job.protocol
    span = "test problems" if plan.test_every == plan.tests == 1 else "episodes' tests"
    span = "steps' tests" if plan.total_steps else span
    first, last = _means(job, outcome)
    rows = [
        ("seeds", _seeds(outcome)),
        (f"{metric}, first {plan.window} {span}", first),
        (f"{metric}, last {plan.window} {span}", last),
    ]
    if optimum := job.env.optimum():
        caveat = "" if optimum.exact else " (an estimate)"
        rows.append(("optimal steps", f"{optimum.steps:.2f}{caveat}"))
    for name in job.agent.columns:
        sizes = [score.sizes[name] for score in scores]
        rows.append((name.replace("_", " "), _spread(sizes, 3 if max(sizes) < 1 else 1)))
    rows.append(("tests", "frozen" if plan.frozen_tests else "not frozen: still updating values"))
    return f"{job.title}\n{columns(rows, '  ')}\nResults: {job.folder.path}"


def tabulate(jobs: Sequence[Job | BadJob], outcomes: Sequence[Outcome]) -> str:
    """A sweep: one row a job."""
    rows = [("job", "seeds", "metric", "first", "last", "folder")]
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(job, BadJob) or not outcome.scores:
            rows.append((job.title, "failed", "", "", "", ""))
        else:
            first, last = _means(job, outcome)
            metric, folder = Metric(job.env.metric).noun, str(job.folder.path)
            rows.append((job.title, _seeds(outcome), metric, first, last, folder))
    return columns(rows)


def remarks(jobs: Sequence[Job | BadJob], outcomes: Sequence[Outcome]) -> Iterator[str]:
    """Sentences on which seeds the means are of."""
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(job, BadJob) or not outcome.scores:
            continue
        if outcome.diverged:
            yield DIVERGED[diverged_score(job.env.metric, job.protocol.max_test_steps) is not None]
        if tried := outcome.scores.keys() & job.folder.seeds("trials"):
            yield f"These means include {name_seeds(tried)} of a search; reports leave those out."
