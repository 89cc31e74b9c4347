"""Submitting through submitit, and knowing which seeds are in Slurm's queue.

Hydra's plugin would send one array of any size, put all jobs into the pickle of each, and give up
at the first job that is lost. So only its settings are used.
"""

import contextlib
import getpass
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adaptrl.core.errors import UserError
from adaptrl.runs.files import replacing
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.heartbeat import read_heartbeat

TARGET = re.compile(r"hydra_plugins\.hydra_submitit_launcher\..*\.(Slurm|Local)Launcher")
# The settings that submitit takes without a prefix such as `slurm_`.
SHARED = {
    "timeout_min",
    "cpus_per_task",
    "gpus_per_node",
    "tasks_per_node",
    "mem_gb",
    "nodes",
    "name",
    "stderr_to_stdout",
}
DEFAULT_ARRAY_SIZE = 1001
ENDING = "COMPLETING"  # such a job may yet be queued again
KILLED = {
    "CANCELLED",
    "TIMEOUT",
    "OUT_OF_MEMORY",
    "NODE_FAIL",
    "BOOT_FAIL",
    "DEADLINE",
    "PREEMPTED",
}
ENDED = {*KILLED, "COMPLETED", "FAILED", None}  # None: Slurm has forgotten the job


@dataclass
class Claim:
    """A file in a run folder which says that a Slurm job was sent to compute some seeds."""

    job_id: str
    seeds: Sequence[int]
    folder: RunFolder
    cluster: str  # if it was sent to another than this machine's
    user: str = field(default_factory=getpass.getuser)

    @property
    def keys(self) -> set[tuple[Path, int]]:
        """The claimed seeds, each with the path of its run folder."""
        return {(self.folder.path, seed) for seed in self.seeds}

    @property
    def path(self) -> Path:
        """The claim's file."""
        return self.folder.path / "status" / f"job_{self.job_id}.json"

    def write(self) -> None:
        """Store the claim, so that later commands wait for its seeds."""
        with replacing(self.path) as file:
            claim = {"seeds": self.seeds, "user": self.user, "cluster": self.cluster}
            file.write(json.dumps(claim).encode())

    def release(self) -> None:
        """Delete the claim of a job that is over, and any heartbeats that it left behind."""
        with contextlib.suppress(OSError):
            self.path.unlink()
            for seed in self.seeds:
                if read_heartbeat(self.folder, seed).running:
                    self.folder.file("status", seed).write_text("{}")


def live_claims(folders: Iterable[RunFolder]) -> list[Claim]:
    """The claims in these folders whose jobs are queued or running. The others are released."""
    claims = [claim for folder in folders for claim in _read_claims(folder)]
    while claims:
        if (states := queue(claims)) is None:
            raise UserError(
                "squeue does not answer, so the jobs of an earlier command may still be queued; "
                "try again when it does"
            )
        if not any(states.get(claim.job_id) == ENDING for claim in claims):
            for claim in claims:
                if states.get(claim.job_id) in ENDED:
                    claim.release()
            return [claim for claim in claims if states.get(claim.job_id) not in ENDED]
        time.sleep(2)
    return []


def _read_claims(folder: RunFolder) -> list[Claim]:
    """The claims in a folder. One that cannot be read is left out."""
    claims = []
    for path in folder.path.glob("status/job_*.json"):
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(path.read_bytes())
            job_id = path.stem.removeprefix("job_")
            seeds = [int(seed) for seed in stored["seeds"]]
            cluster = str(stored.get("cluster", ""))
            claims.append(Claim(job_id, seeds, folder, cluster, stored["user"]))
    return claims


def queue(claims: Collection[Claim]) -> dict[str, str] | None:
    """The state of each of these jobs that Slurm still knows. None if it does not answer."""
    states: dict[str, str] = {}
    for cluster in {claim.cluster for claim in claims}:
        claims_there = [claim for claim in claims if claim.cluster == cluster]
        users = ",".join({str(claim.user) for claim in claims_there})
        ids = {claim.job_id for claim in claims_there}
        options = "--noheader", "--array", "--all", "--states=all", f"--user={users}"
        lines = _ask("squeue", cluster, *options, "--format=%i %T")
        if lines is None:
            return None
        listed = re.findall(r"^(\S+) (\S+)$", lines, re.MULTILINE)
        states |= {job_id: state for job_id, state in listed if job_id in ids}
    return states


def _ask(program: str, cluster: str, *arguments: str) -> str | None:
    """The output of a Slurm command, without the user's variables, which would filter it."""
    hidden = "SQUEUE_", "SLURM_CLUSTERS"
    variables = {name: text for name, text in os.environ.items() if not name.startswith(hidden)}
    command = [program]
    if cluster:
        command.append(f"--clusters={cluster}")
    command += arguments
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, text=True, check=True, env=variables)
        return done.stdout
    return None


class Submitter:
    """submitit's executor for `slurm` or `local`, set up from the launcher's settings."""

    def __init__(self, settings: Mapping[str, Any], backend: str) -> None:
        import submitit

        self.is_slurm = backend == "slurm"
        folder = settings["submitit_folder"]
        parameters = {
            key if key in SHARED else f"{backend}_{key}": value
            for key, value in settings.items()
            if key not in ("_target_", "submitit_folder")  # `_target_` is Hydra's launcher class
        }
        for_constructor = {}
        if "slurm_max_num_timeout" in parameters:
            for_constructor["slurm_max_num_timeout"] = parameters.pop("slurm_max_num_timeout")
        if max(parameters.get("nodes") or 1, parameters.get("tasks_per_node") or 1) > 1:
            raise UserError(
                "each task of a job would compute the same seeds; leave hydra.launcher.nodes and "
                "tasks_per_node at 1, and raise cpus_per_task or sweep over first_seed"
            )
        try:
            self.executor = submitit.AutoExecutor(folder, cluster=backend, **for_constructor)
            self.executor.update_parameters(**parameters)
        except (RuntimeError, ValueError, NameError) as error:
            raise UserError(f"cannot use this launcher: {str(error).splitlines()[0]}") from None
        self.parallelism = parameters.get("slurm_array_parallelism")
        extra = parameters.get("slurm_additional_parameters") or {}
        self.clusters = str(  # sbatch chooses among several
            os.environ.get("SBATCH_CLUSTERS")
            or os.environ.get("SLURM_CLUSTERS")
            or extra.get("clusters")
            or ""
        )

    def arrays(self, count: int) -> list[slice]:
        """Split `count` jobs into job arrays that are within the cluster's limit."""
        first = self.clusters.partition(",")[0]  # scontrol takes only one
        config = _ask("scontrol", first, "show", "config") if self.is_slurm else None
        limits = re.findall(r"(?:MaxArraySize *= |max_array_tasks=)(\d+)", config or "")
        size = max(min(map(int, limits), default=DEFAULT_ARRAY_SIZE) - 1, 1)
        return [slice(start, start + size) for start in range(0, count, size)]

    def submit(
        self, tasks: Sequence[Callable[[], Any]], array_count: int, earlier: Any
    ) -> list[Any]:
        """Submit `tasks` as one of a sweep's job arrays, and return submitit's handle of each.

        The arrays share the user's limit on running jobs equally. If they are more than that limit,
        they run one after another: this one waits for `earlier`, a handle from the last array.
        """
        if self.parallelism and array_count > 1:
            if share := self.parallelism // array_count:
                self.executor.update_parameters(slurm_array_parallelism=share)
            elif earlier:
                after = f"afterany:{earlier.job_id.partition('_')[0]}"
                self.executor.update_parameters(slurm_dependency=after)
        return list(self.executor.submit_array(tasks))

    def cluster_of(self, handle: Any) -> str:
        """The cluster that took a job, or nothing for this machine's. submitit does not tell."""
        number = handle.job_id.partition("_")[0]
        logs = str(handle.paths.folder.parent)  # submitit puts the job's script there
        # A line has an array's number and the path of its script.
        options = "--all", "--states=all", f"--user={getpass.getuser()}", "--format=%F %o"
        for clusters in self.clusters, "all":
            name = ""
            for line in (_ask("squeue", clusters, *options) or "").splitlines():
                if line.startswith("CLUSTER: "):
                    name = line.removeprefix("CLUSTER: ")
                elif line.startswith(f"{number} ") and logs in line:  # numbers are not unique
                    return name
        return self.clusters
