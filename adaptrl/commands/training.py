"""Running the jobs of a command line, and printing what became of them."""

import sys
from collections.abc import Sequence

from adaptrl.errors import UserError
from adaptrl.execution import summary
from adaptrl.execution.outcomes import Outcome
from adaptrl.execution.pool import run_jobs
from adaptrl.settings.build import BadJob
from adaptrl.settings.catalogue import Catalogue
from adaptrl.settings.command import Command
from adaptrl.settings.job import Job
from adaptrl.store.folder import as_yaml


def execute(jobs: Sequence[Job | BadJob], command: Command, catalogue: Catalogue) -> list[Outcome]:
    """Here, or through the launcher that the command names."""
    if command.hydra_overrides:
        from adaptrl.execution import cluster

        if cluster.wants_launcher(command.hydra_overrides, catalogue):
            return cluster.launch(jobs, command.hydra_overrides, catalogue)
    return run_jobs(jobs)


def carry_out(jobs: Sequence[Job | BadJob], command: Command, catalogue: Catalogue) -> int:
    if command.print_only:
        for job in jobs:
            if isinstance(job, BadJob):
                raise UserError(job.cause)
            print(f"# {job.folder.path}\n{as_yaml(job.config())}")
        return 0
    outcomes = execute(jobs, command, catalogue)
    if len(jobs) > 1:
        print(summary.tabulate(jobs, outcomes), flush=True)
    elif outcomes[0].refusal:
        raise UserError(outcomes[0].refusal)
    elif outcomes[0].scores and isinstance(jobs[0], Job):
        print(summary.describe(jobs[0], outcomes[0]), flush=True)
    for line in summary.failures(outcomes):
        print(f"error: {line}", file=sys.stderr)
    return 0 if all(outcome.complete for outcome in outcomes) else 1
