"""Asking before anything is reused that an earlier command made with a user's code.

Its source is in the hash, but nobody can tell all that it has read: so only the user can know.
"""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from adaptrl.config.command import Command
from adaptrl.config.job import Job
from adaptrl.core.errors import GO_ON, UserError
from adaptrl.core.text import counted, name_seeds
from adaptrl.runs.status import Stage, check_seed

FORCED = (
    "with force=true a command starts over each time; leave it out to keep the seeds that are "
    "there, or write force=stale to compute only the stale ones again"
)


def ask_before_reusing(jobs: Iterable[Job], command: Command) -> None:
    """Raise if a job without `reuse=true` or `force=true` meets an earlier command's seeds."""
    earlier_seeds = {}
    for job in jobs:
        is_answered = job.may_reuse or job.run.force is True
        if not is_answered and job.folder.path not in command.folders:
            with contextlib.suppress(UserError, OSError):  # the preflight will say what is wrong
                if seeds := _sound_seeds(job):
                    earlier_seeds[job.folder.path] = seeds
    if earlier_seeds:
        path, seeds = next(iter(earlier_seeds.items()))
        more_runs = len(earlier_seeds) - 1
        others = f", and on {counted(more_runs, 'other run')}" if more_runs else ""
        raise UserError(
            f"an earlier command worked on {name_seeds(seeds)} of {path}{others}; "
            "your source is unchanged, but its data may not be.\n"
            "Add reuse=true to use what is there, or force=true to compute it again."
        )


def _sound_seeds(job: Job) -> set[int]:
    """The seeds with a result or a checkpoint that is neither stale nor damaged."""
    folder = job.folder
    begun = {*folder.seeds(), *folder.seeds("status")}
    stored = [check_seed(folder, seed, job=job) for seed in begun]
    stored += [check_seed(folder, seed, "checkpoints", job) for seed in folder.seeds("checkpoints")]
    return {
        seed.number
        for seed in stored
        if seed.stage == Stage.DONE or (seed.diverged and not seed.stale)
    }


def take_folders(jobs: Iterable[Job], command: Command) -> None:
    """From now on, what these jobs' folders hold counts as this command's own work.

    Under `force=true`, what a user's code has left there becomes stale instead.
    """
    for job in jobs:
        folder = job.folder
        is_forced = job.has_users_code and job.run.force is True
        is_first_look = folder.path not in command.folders
        if is_forced and is_first_look and (folder.path.exists() or job.other_lengths):
            folder.mark_forced()
        command.folders.add(folder.path)


def overrides_to_go_on(jobs: Sequence[Job]) -> list[str] | None:
    """What a stopped command needs in order to resume. None if no command can."""
    is_forced = any(job.run.force is True for job in jobs)
    if is_forced and not any(job.has_users_code for job in jobs):
        return None
    if is_forced:
        return ["force=stale", "reuse=true"]
    return [] if all(job.may_reuse for job in jobs) else ["reuse=true"]


def how_to_go_on(jobs: Sequence[Job]) -> str:
    """The advice on how to resume these jobs, for the message after a stop."""
    if (overrides := overrides_to_go_on(jobs)) is None:
        return FORCED
    return f"to go on from here, add {' '.join(overrides)}" if overrides else GO_ON


@contextlib.contextmanager
def advising(jobs: Sequence[Job], starts_over: bool = False) -> Iterator[None]:
    """If the block is interrupted, attach the way to go on, in words and as `overrides`."""
    try:
        yield
    except KeyboardInterrupt as stop:
        if starts_over and any(job.has_users_code for job in jobs):
            vars(stop).update(__notes__=["the same command starts over"], overrides=None)
        else:
            vars(stop).update(__notes__=[how_to_go_on(jobs)], overrides=overrides_to_go_on(jobs))
        raise
