"""A job as a worker process gets it: with its identity, and the user's code as it is in memory."""

import contextlib
import copy
import pickle
import sys
import sysconfig
import threading
from collections.abc import Iterator
from typing import Any

import cloudpickle

from adaptrl.config.code import located
from adaptrl.config.compose import read_group
from adaptrl.core.agent import AgentSettings
from adaptrl.core.env import EnvSettings
from adaptrl.core.errors import UserError, one_line
from adaptrl.runs.job import Job

_packing = threading.Lock()


class CannotTravelError(UserError):
    """The job must run in the process that composed it."""


def pack(job: Job) -> bytes:
    _ = job.config, job.folder, job.fingerprint, job.revisions, job.origin  # not to be found anew
    _ = job.all_watches, job.first_files
    light = copy.copy(job)
    # The settings of a user's file are made again from its text, which the job holds.
    vars(light).update({group: None for group, code in job.code.items() if code.source})
    with _packing, _users_modules_by_value(), _travelling():
        return bytes(cloudpickle.dumps(light))


def unpack(parcel: bytes) -> Job:
    with _travelling():
        job: Job = pickle.loads(parcel)
    own = [code for code in job.code.values() if code.source]
    with located(own):
        for code in own:
            base: Any = EnvSettings if code.group == "env" else AgentSettings
            settings = read_group(code.settings_class(base), job.config, code.group)
            vars(job)[code.group] = settings.resolved() if code.group == "env" else settings
    return job


@contextlib.contextmanager
def _travelling() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pickling runs anyone's code
        raise CannotTravelError(one_line(error)[:200]) from None


@contextlib.contextmanager
def _users_modules_by_value() -> Iterator[None]:
    """Imported afresh, they would lack whatever a script has assigned to their globals."""
    libraries = sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib")
    before = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in [*sys.modules.items()]
        if (file := str(getattr(module, "__dict__", {}).get("__file__"))).endswith(".py")
        and not (file.startswith(libraries) or "-packages" in file)
        and name.partition(".")[0] not in ("adaptrl", "gymnasium", *before)
        and module.__name__ == name
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
