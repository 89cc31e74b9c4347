"""The checks on a job before any computing: memory, its folder, and whose seeds lie there."""

import contextlib
import tempfile
from collections.abc import Callable

from adaptrl.errors import UserError
from adaptrl.execution import machine
from adaptrl.settings.job import Job
from adaptrl.store.episodes import read_header
from adaptrl.store.files import DamagedFileError
from adaptrl.text import name_seeds


def admit(job: Job, say: Callable[[str], None], here: bool = True) -> None:
    """Raise a UserError if the job cannot run, `here` or on another machine."""
    if here:
        machine.memory_per_seed(job)
    try:
        finished = job.folder.seeds()
        with contextlib.suppress(DamagedFileError):  # it is written again
            if job.folder.config_file.exists():
                _ = job.folder.config  # refuses a newer format
    except OSError as error:
        raise _unwritable(job, error) from None
    if job.run.force or not set(job.seeds) <= set(finished):
        _check_writable(job)
    foreign = [seed for seed in finished if _is_foreign(job, seed)]
    asked = sorted(set(foreign) & set(job.seeds))
    if asked and not job.run.force:
        raise UserError(
            f"other code than this wrote {name_seeds(asked)} of {job.folder.path}; add force=true "
            "to compute them again, or keep them and choose another out=FOLDER"
        )
    if others := sorted(set(foreign) - set(asked)):
        say(
            f"warning: other code than this wrote {name_seeds(others)} of {job.folder.path}; "
            "compute them again with force=true before you compare them with these"
        )


def _is_foreign(job: Job, seed: int) -> bool:
    try:
        return bool(
            read_header(job.folder.episodes_file(seed)).get("fingerprint") != job.fingerprint
        )
    except DamagedFileError:
        return False  # it is named, and computed again, when its turn comes


def _check_writable(job: Job) -> None:
    folder = job.folder.episodes_file(0).absolute().parent
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest, prefix=".").close()
    except OSError as error:
        raise _unwritable(job, error) from None


def _unwritable(job: Job, error: OSError) -> UserError:
    return UserError(
        f"out={job.run.out} cannot be written ({error.strerror}); choose another folder"
    )
