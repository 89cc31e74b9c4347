"""`adaptrl NAME=VALUE ...`: run the jobs of a command line, and print their scores."""

import math
import statistics
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from adaptrl.cli import dry_run
from adaptrl.config.command import Command, Refusal, parse
from adaptrl.config.job import Job
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.metric import COUNTED_AT_CAP, LEARN, NO_MEAN, Metric, diverged_score
from adaptrl.core.text import columns, name_seeds, printable, warn
from adaptrl.core.yaml_files import as_yaml
from adaptrl.engine.execute import execute
from adaptrl.engine.messages import cautions, failures, no_better_than_chance, tracebacks
from adaptrl.engine.seeds import SeedResult, SeedResults

NO_SCORE = "none"
FAILED = "failed"


class Row(NamedTuple):
    """A job's line in a sweep's table. The fields are the table's headings."""

    job: str
    seeds: str
    metric: str = ""
    first: str = ""
    last: str = ""
    folder: str = ""


def main(args: list[str]) -> int:
    """Train the run or the sweep that the arguments describe. Returns the exit status."""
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
    results = execute(jobs, command, all_or_none=not is_sweep)

    remarks: list[str] = []
    rows = [_row(job, by_seed, remarks) for job, by_seed in zip(jobs, results, strict=True)]
    if is_sweep:
        rows += [Row(title, FAILED) for title, _ in refusals]
        print(columns([Row._fields, *rows]))
    elif rows[0].seeds != FAILED:
        print(_summary(jobs[0], results[0], rows[0]))
    notes = *cautions(jobs, results), *no_better_than_chance(jobs, results)
    for remark in dict.fromkeys(remarks):
        print(printable(remark))
    for note in notes:
        print(printable(f"Note: {note}."))
    sys.stdout.flush()

    print(tracebacks(results), end="", file=sys.stderr)
    causes = failures(jobs, results, refusals)
    for cause in causes:
        print(f"error: {cause}", file=sys.stderr)
    return 1 if causes else 0


def _row(job: Job, results: SeedResults, remarks: list[str]) -> Row:
    """A job's row in a sweep's table. It adds to `remarks` if other seeds count than usual."""
    finished = {seed: result for seed, result in results.items() if not result.failure}
    if not finished:
        return Row(job.title, FAILED)
    seeds = str(len(finished))
    if len(finished) < len(results):
        seeds += f" of {len(results)}"
    if reused := sum(result.is_reused for result in finished.values()):
        seeds += f" ({reused} reused)"
    phase, metric = job.scoring
    cap = job.protocol.max_steps if phase == LEARN else job.protocol.max_test_steps
    worst = diverged_score(metric, cap)
    diverged_scores = [
        worst or 0.0 for result in results.values() if result.failure.startswith(DIVERGENCE)
    ]
    digits = 3 if job.protocol.continuing else 1
    first = _first(finished.values(), diverged_scores, digits, remarks)
    last = _spread([result.last for result in finished.values()] + diverged_scores, digits)
    if diverged_scores:
        remarks.append(COUNTED_AT_CAP if worst is not None else NO_MEAN)
        if worst is None:
            first = last = "diverged"
    if tried := finished.keys() & job.folder.seeds("trials"):
        remarks.append(
            f"These means include {name_seeds(tried)} of a search; reports leave those out."
        )
    return Row(job.title, seeds, metric.noun, first, last, str(job.folder.path))


def _first(
    finished: Collection[SeedResult], diverged_scores: list[float], digits: int, remarks: list[str]
) -> str:
    """The measure `first`, over the stretch that the tests of all seeds cover."""
    curves = [
        (result.beginning, result.spacing)
        for result in finished
        if result.beginning and result.spacing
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
    spread = _spread(scores + diverged_scores, digits)
    return f"{spread} (from step {start})" if start else spread


def _summary(job: Job, results: SeedResults, row: Row) -> str:
    """The summary of a single job: its row, its optimum and its further columns."""
    protocol = job.protocol
    window = min(result.spacing.window for result in results.values() if result.spacing)
    rows = [
        ("seeds", row.seeds),
        (f"{row.metric}, {_span(job, 'first', window)}", row.first),
        (f"{row.metric}, {_span(job, 'last', window)}", row.last),
    ]
    optimum = job.env.optimum()
    if optimum and not protocol.continuing:
        caveat = "" if optimum.exact else " (an estimate)"
        rows.append(("optimal steps", f"{optimum.steps:.2f}{caveat}"))
    for name in job.columns:
        sizes = [
            result.sizes.get(name, math.nan) for result in results.values() if not result.failure
        ]
        rows.append((Metric(name).noun, _spread(sizes, 3 if max(sizes) < 1 else 1)))
    tests = "frozen" if protocol.frozen_tests else "not frozen: still updating values"
    rows.append(("tests", tests if protocol.tests else "none"))
    return f"{row.job}\n{columns(rows, '  ')}\nResults: {row.folder}"


def _span(job: Job, measure: str, window: int) -> str:
    """What the measure `first` or `last` averages, in words."""
    protocol = job.protocol
    if job.scoring.phase == LEARN:
        unit = "steps" if protocol.total_steps or protocol.continuing else "episodes"
        return f"{measure} {window} learning {unit}"
    return f"tests of the {measure} {window} {'steps' if protocol.total_steps else 'episodes'}"


def _spread(numbers: Sequence[float], digits: int = 1) -> str:
    """Mean ± sd, unless some seed has no number."""
    if not all(map(math.isfinite, numbers)):
        return NO_SCORE
    mean = f"{statistics.fmean(numbers):.{digits}f}"
    return f"{mean} ± {statistics.stdev(numbers):.{digits}f}" if len(numbers) > 1 else mean


def _print_settings(command: Command, jobs: Sequence[Job], refusals: Sequence[Refusal]) -> None:
    """Print what --cfg asks for: the jobs' settings, Hydra's, or both."""
    options = command.options
    if command.printed != "hydra":
        for job in jobs:
            print(f"# {job.folder.path}\n{as_yaml(job.config)}")
    if refusals:
        raise UserError(refusals[0][1])
    if command.printed != "job":
        is_sweep = command.multirun or len(jobs) > 1
        mode = "MULTIRUN" if is_sweep else options.mode or "RUN"
        sweep = options.sweep | command.sweep
        hydra = {"mode": mode, "sweeper": {"params": sweep or None}}
        logs = Path(jobs[0].run.out, "_logs", "DATE")
        print(as_yaml({"hydra": hydra | options.resolved(jobs[0].tree, logs)}))
