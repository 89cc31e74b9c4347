"""`adaptrl NAME=VALUE ...`: running the jobs of a command line."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from adaptrl.cli import dry_run, summary
from adaptrl.config import hydra_adapter
from adaptrl.config.catalogue import Catalogue
from adaptrl.config.command import Command, options_of, parse
from adaptrl.config.hydra_options import HydraOptions
from adaptrl.core.errors import UserError
from adaptrl.core.text import printable
from adaptrl.engine import cluster
from adaptrl.engine.outcomes import Outcome, cautions, failures, how_to_go_on
from adaptrl.engine.pool import run_jobs
from adaptrl.engine.progress import Progress
from adaptrl.runs.config_file import as_yaml
from adaptrl.runs.job import Job
from adaptrl.runs.plan import BadJob, plan


def main(args: list[str]) -> int:
    command = parse(args)
    catalogue = Catalogue(command.config_dir)
    return carry_out(plan(command, catalogue), command, catalogue)


def execute(
    jobs: Sequence[Job | BadJob], command: Command, catalogue: Catalogue,
    bar: Progress | None = None,
) -> list[Outcome]:  # fmt: skip
    """Here, or through the launcher that the command or its experiment names."""
    options = options_of(command, catalogue)
    try:
        with hydra_adapter.environment(_environment(options, jobs)):
            if options.launcher:
                return cluster.launch(jobs, options, catalogue)
            return run_jobs(jobs, bar=bar)
    except KeyboardInterrupt as stop:
        stop.add_note(how_to_go_on(jobs))
        raise


def _hydras(options: HydraOptions, jobs: Sequence[Job | BadJob]) -> dict[str, Any]:
    first = next((job for job in jobs if isinstance(job, Job)), None)
    return cluster.settled(options, first, Path(first.run.out, "_logs", "DATE")) if first else {}


def _environment(options: HydraOptions, jobs: Sequence[Job | BadJob]) -> dict[str, str]:
    """Jobs on a cluster inherit it."""
    given = options.job["env_set"] and _hydras(options, jobs).get("job", {}).get("env_set", {})
    return {name: str(value) for name, value in given.items()}


def _print_settings(jobs: Sequence[Job | BadJob], command: Command, options: HydraOptions) -> None:
    for job in jobs:
        if isinstance(job, BadJob):
            raise UserError(job.cause)
        if command.printed != "hydra":
            print(f"# {job.folder.path}\n{as_yaml(job.config)}")
    if command.printed != "job":
        mode = "MULTIRUN" if command.multirun or len(jobs) > 1 else options.mode or "RUN"
        sweeper = {"params": options.sweep | command.sweep or None}
        print(as_yaml({"hydra": {"mode": mode, "sweeper": sweeper} | _hydras(options, jobs)}))


def carry_out(jobs: Sequence[Job | BadJob], command: Command, catalogue: Catalogue) -> int:
    options = options_of(command, catalogue)
    if command.printed:
        _print_settings(jobs, command, options)
    if command.dry_run:
        return dry_run.describe(jobs, here=not options.launcher)
    if command.printed:
        return 0
    outcomes = execute(jobs, command, catalogue)
    if len(jobs) > 1:
        print(summary.tabulate(jobs, outcomes), flush=True)
    elif outcomes[0].refusal:
        raise UserError(outcomes[0].refusal)
    elif outcomes[0].scores and isinstance(jobs[0], Job):
        print(summary.describe(jobs[0], outcomes[0]), flush=True)
    for line in dict.fromkeys(summary.remarks(jobs, outcomes)):
        print(line, flush=True)
    for line in cautions(outcomes):
        print(f"Note: {printable(line)}.", flush=True)
    for line in failures(outcomes):
        print(f"error: {line}", file=sys.stderr)
    return 0 if all(outcome.complete for outcome in outcomes) else 1
