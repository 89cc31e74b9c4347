"""The one function that runs jobs, for the command line, the Python API, `tune` and `figures`."""

from collections.abc import Sequence
from pathlib import Path

from adaptrl.config.command import Command
from adaptrl.config.hydra_adapter import environment
from adaptrl.config.job import Job
from adaptrl.engine import reuse
from adaptrl.engine.cluster import Submission
from adaptrl.engine.progress import Progress
from adaptrl.engine.seeds import SeedResults
from adaptrl.engine.workload import Workload


def execute(
    jobs: Sequence[Job],
    command: Command,
    all_or_none: bool = False,
    progress: Progress | None = None,
) -> list[SeedResults]:
    """Reuse or compute every seed of the jobs, here or through the command's launcher.

    A job that must not run fails all its seeds, and the others go on. With `all_or_none` it raises
    an error instead, before anything runs.
    """
    workload = Workload(jobs)
    launcher = command.options.launcher
    variables = _variables_to_set(jobs, command)
    reuse.ask_before_reusing(workload.runs.values(), command)
    with environment(variables):  # a cluster's jobs inherit them
        workload.reuse_stored(here=not launcher, all_or_none=all_or_none)
        reuse.take_folders(workload.runs.values(), command)
        if launcher:
            # The folders are created here, as a cluster's jobs would race to create them.
            with workload.running(create_folders=True):
                if missing := workload.missing():
                    workload.results |= Submission(jobs, missing, command).run()
        else:
            workload.compute_here(progress)
    return workload.results_by_job()


def _variables_to_set(jobs: Sequence[Job], command: Command) -> dict[str, str]:
    """The environment variables of `hydra.job.env_set`, interpolated from the first job."""
    variables = command.options.job["env_set"]
    if variables and jobs:
        variables = command.options.resolved(jobs[0].tree, Path())["job"]["env_set"]
    return {name: str(value) for name, value in variables.items()}
