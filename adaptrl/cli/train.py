"""`adaptrl NAME=VALUE ...`: run the jobs of a command line, and print their scores."""

import math
import statistics
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

from adaptrl.cli import dry_run
from adaptrl.config.command import Command, Refusal, parse
from adaptrl.config.job import Job
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.metric import DIVERGED, LEARN, Metric, diverged_score
from adaptrl.core.text import columns, name_seeds, printable, warn
from adaptrl.core.yaml_files import as_yaml
from adaptrl.engine.execute import execute
from adaptrl.engine.messages import cautions, failures, no_better_than_chance, tracebacks
from adaptrl.engine.seeds import SeedResult, SeedResults

NO_SCORE = "none"


def main(args: list[str]) -> int:
    command = parse(args)
    return carry_out(command, *command.jobs())


def carry_out(command: Command, jobs: Sequence[Job], refusals: Sequence[Refusal] = ()) -> int:
    """Run the jobs, or only describe them if a flag says so. Returns the exit status."""
    if command.printed:
        _print_settings(command, jobs, refusals)
    if command.dry_run:
        return dry_run.describe(command, jobs, refusals)
    if command.printed:
        return 0
    is_sweep = len(jobs) + len(refusals) > 1
    if jobs:  # they may take long, so the refusals are named at once
        for title, cause in refusals:
            warn(f"{title} is left out: {cause}")
    results, remarks = execute(jobs, command, all_or_none=not is_sweep), list[str]()
    rows: list[tuple[str, ...]] = [("job", "seeds", "metric", "first", "last", "folder")]
    for job, own in zip(jobs, results, strict=True):
        rows.append(_row(job, own, remarks))
    if is_sweep:
        print(columns(rows + [(title, "failed", "", "", "", "") for title, _ in refusals]))
    elif rows[1][1] != "failed":
        print(_in_full(jobs[0], results[0], rows[1]))
    notes = *cautions(jobs, results), *no_better_than_chance(jobs, results)
    for line in *dict.fromkeys(remarks), *(f"Note: {note}." for note in notes):
        print(printable(line))
    sys.stdout.flush()
    print(tracebacks(results), end="", file=sys.stderr)
    for line in (causes := failures(jobs, results, refusals)):
        print(f"error: {line}", file=sys.stderr)
    return 1 if causes else 0


def _row(job: Job, results: SeedResults, remarks: list[str]) -> tuple[str, ...]:
    """A job's row in a sweep's table. It adds to `remarks` if other seeds count than usual."""
    finished = {seed: result for seed, result in results.items() if not result.failure}
    if not finished:
        return job.title, "failed", "", "", "", ""
    seeds = str(len(finished)) + f" of {len(results)}" * (len(finished) < len(results))
    if reused := sum(result.is_reused for result in finished.values()):
        seeds += f" ({reused} reused)"
    phase, metric = job.scoring
    cap = job.protocol.max_steps if phase == LEARN else job.protocol.max_test_steps
    worst = diverged_score(metric, cap)
    lost = [worst or 0.0 for result in results.values() if result.failure.startswith(DIVERGENCE)]
    digits = 3 if job.protocol.continuing else 1
    first = _first(job, finished.values(), lost, digits, remarks)
    last = _spread([result.last for result in finished.values()] + lost, digits)
    if lost:
        remarks.append(DIVERGED[worst is not None])
        if worst is None:
            first = last = "diverged"
    if tried := finished.keys() & job.folder.seeds("trials"):
        remarks.append(
            f"These means include {name_seeds(tried)} of a search; reports leave those out."
        )
    return job.title, seeds, metric.noun, first, last, str(job.folder.path)


def _first(
    job: Job, finished: Collection[SeedResult], lost: list[float], digits: int, remarks: list[str]
) -> str:
    """The measure `first`, over the stretch that the tests of all seeds cover."""
    curves = [
        (each.beginning, each.spacing) for each in finished if each.beginning and each.spacing
    ]
    if len(curves) < len(finished):
        remarks.append("There is no score where the budget ran out within the first episode.")
        return NO_SCORE
    start = max(curve.start for curve, _ in curves)
    scores = [curve.first(spacing._replace(start=start)) for curve, spacing in curves]
    if any(map(math.isnan, scores)):
        remarks.append(
            f"There is no first score where tests begin only at step {start}; "
            "protocol.test_every_steps tests from step 0."
        )
        return NO_SCORE
    return _spread(scores + lost, digits) + (f" (from step {start})" if start else "")


def _in_full(job: Job, results: SeedResults, row: tuple[str, ...]) -> str:
    """The summary of a single job: its row, its optimum and its further columns."""
    (title, seeds, metric, first, last, folder), plan = row, job.protocol
    window = min(result.spacing.window for result in results.values() if result.spacing)
    span = f"{window} {_span_words(job)}"
    rows = [("seeds", seeds), (f"{metric}, first {span}", first), (f"{metric}, last {span}", last)]
    if (optimum := job.env.optimum()) and not plan.continuing:
        caveat = "" if optimum.exact else " (an estimate)"
        rows.append(("optimal steps", f"{optimum.steps:.2f}{caveat}"))
    for name in job.columns:
        sizes = [
            result.sizes.get(name, math.nan) for result in results.values() if not result.failure
        ]
        rows.append((Metric(name).noun, _spread(sizes, 3 if max(sizes) < 1 else 1)))
    tests = "frozen" if plan.frozen_tests else "not frozen: still updating values"
    rows.append(("tests", tests if plan.tests else "none"))
    return f"{title}\n{columns(rows, '  ')}\nResults: {folder}"


def _span_words(job: Job) -> str:
    """What the windows of `first` and `last` hold."""
    plan = job.protocol
    if job.scoring.phase == LEARN:
        return "learning steps" if plan.total_steps or plan.continuing else "learning episodes"
    if plan.total_steps:
        return "steps' tests"
    return "test problems" if plan.test_every == plan.tests == 1 else "episodes' tests"


def _spread(numbers: Sequence[float], digits: int = 1) -> str:
    """Mean ± sd, unless some seed has no number."""
    if not all(map(math.isfinite, numbers)):
        return NO_SCORE
    mean = f"{statistics.fmean(numbers):.{digits}f}"
    return f"{mean} ± {statistics.stdev(numbers):.{digits}f}" if len(numbers) > 1 else mean


def _print_settings(command: Command, jobs: Sequence[Job], refusals: Sequence[Refusal]) -> None:
    """For --cfg."""
    options = command.options
    for job in jobs if command.printed != "hydra" else ():
        print(f"# {job.folder.path}\n{as_yaml(job.config)}")
    if refusals:
        raise UserError(refusals[0][1])
    if command.printed != "job":
        mode = "MULTIRUN" if command.multirun or len(jobs) > 1 else options.mode or "RUN"
        own = {"mode": mode, "sweeper": {"params": options.sweep | command.sweep or None}}
        logs = Path(jobs[0].run.out, "_logs", "DATE")
        print(as_yaml({"hydra": own | options.resolved(jobs[0].tree, logs)}))
