"""Handing jobs to one of Hydra's launchers, such as submitit's for Slurm."""

import dataclasses
import functools
import importlib.util
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from adaptrl.errors import UserError, one_line
from adaptrl.execution.admission import admit
from adaptrl.execution.outcomes import Outcome, read_score
from adaptrl.execution.pool import run_jobs
from adaptrl.execution.signals import Interrupted
from adaptrl.settings.build import BadJob, build_job
from adaptrl.settings.catalogue import Catalogue, quoted
from adaptrl.settings.job import Job
from adaptrl.settings.schema import values


def wants_launcher(hydra_overrides: Sequence[str], catalogue: Catalogue) -> bool:
    if not hydra_overrides:
        return False
    if any(
        "submitit" in word or "slurm" in word for word in hydra_overrides
    ) and not importlib.util.find_spec("submitit"):
        raise UserError(
            "this launcher needs the extra `cluster`; in the checkout, run pip install '.[cluster]'"
        )
    hydra = catalogue.load(hydra_overrides).hydra
    if not hydra.sweeper._target_.endswith("BasicSweeper"):
        raise UserError("hydra/sweeper cannot be changed; sweep over lists of values with -m")
    return not hydra.launcher._target_.endswith("BasicLauncher")


def launch(
    jobs: Sequence[Job | BadJob], hydra_overrides: Sequence[str], catalogue: Catalogue
) -> list[Outcome]:
    """Submit the jobs that have work left, and wait for them."""
    outcomes, sent = [], {}
    for number, job in enumerate(jobs):
        try:
            if isinstance(job, BadJob):
                raise UserError(job.cause)
            admit(job, functools.partial(print, file=sys.stderr), here=False)
        except UserError as error:
            outcomes.append(Outcome(job.title, refusal=str(error)))
            continue
        outcomes.append(_found(job, ""))
        outcomes[-1].reused = len(outcomes[-1].scores)
        if job.run.force or not outcomes[-1].complete:
            sent[number] = job
    if not sent:
        return outcomes

    stamp = f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{uuid.uuid4().hex[:4]}"
    logs = Path(next(iter(sent.values())).run.out).expanduser().absolute() / "_logs" / stamp
    ours = [
        f"hydra.sweep.dir={quoted(str(logs))}",
        "hydra.output_subdir=null",
        "hydra.job.name=adaptrl",
    ]
    config = catalogue.load([*ours, "hydra.job.chdir=false", *hydra_overrides])
    task = functools.partial(
        _work,
        {number: _parcel(job) for number, job in sent.items()},
        config.hydra.launcher.get("cpus_per_task"),
    )
    launcher = Plugins.instance().instantiate_launcher(
        HydraContext(catalogue.loader, Callbacks(config)), task, config
    )
    try:
        returns = launcher.launch([[f"+job={number}"] for number in sent], initial_job_idx=0)
        for number, returned in zip(sent, returns, strict=True):
            outcomes[number] = returned.return_value
    except Exception as error:
        # The launcher gives up at the first job that it lost; the files tell the rest.
        for number, job in sent.items():
            outcomes[number] = _found(
                job, f"the launcher lost it ({one_line(error)[:200]}); logs are in {logs}"
            )
    return outcomes


def _found(job: Job, cause: str) -> Outcome:
    outcome = Outcome(job.title, len(job.seeds))
    for seed in job.seeds:
        try:
            outcome.scores[seed] = read_score(job, seed)
        except (UserError, OSError):
            outcome.failures[seed] = cause
    return outcome


def _parcel(job: Job) -> dict[str, Any]:
    """A job as plain data. It carries the user's source, so later edits miss a queued job."""
    tree = {group: job.config()[group] for group in ("env", "agent", "protocol")} | values(job.run)
    tree["out"] = str(Path(job.run.out).expanduser().absolute())
    return {"tree": tree, "code": job.code, "changed": job.changed, "seeds": job.seeds}


def _work(parcels: dict[int, dict[str, Any]], cores: int | None, config: DictConfig) -> Outcome:
    parcel = parcels[config.job]
    job = build_job(parcel["tree"], parcel["code"])
    job = dataclasses.replace(job, changed=parcel["changed"], seeds=parcel["seeds"])
    try:
        return run_jobs([job], cores or 1)[0]
    except Interrupted as stop:
        return _found(job, str(stop))
