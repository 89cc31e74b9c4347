"""Playing saved agents, frozen, on fresh starts that all of them share."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.code import located
from adaptrl.config.compose import compose_env
from adaptrl.core.errors import UserError
from adaptrl.core.loop import EVALUATION_STREAM
from adaptrl.core.rng import globals_kept, stream
from adaptrl.core.schema import canonical
from adaptrl.core.text import warn
from adaptrl.engine import signals
from adaptrl.engine.replay import replay
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import read_arrays
from adaptrl.runs.episodes import read_header
from adaptrl.runs.evaluations import CAP, Evaluation, write_evaluation
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.inputs import agent_digest, record
from adaptrl.runs.job import Job
from adaptrl.runs.status import Stage, diverged_seeds, seed_status, stale_warnings
from adaptrl.runs.stored import stored_job, stored_space
from adaptrl.runs.stored_agent import stored_agent


def evaluate(
    folder: RunFolder, seeds: Sequence[int], episodes: int, overrides: Mapping[str, Any],
    catalogue: Catalogue, trust_code: bool,
) -> Evaluation:  # fmt: skip
    """Play these seeds, but for any that diverged. The result is also stored, for reports."""
    diverged = sorted({*seeds}.intersection(diverged_seeds(folder)))
    seeds = [seed for seed in seeds if seed not in diverged]
    _refuse_a_mixture(folder, seeds)
    job = _job(folder, overrides, catalogue, trust_code)
    if job.space != stored_space(folder):
        raise UserError(
            f"{folder.path} learned with other bounds or actions than this env has; "
            "change only what keeps them"
        )
    own = {key: value for key, value in folder.config["env"].items() if key != "name"}
    changes = {
        f"env.{key}": value
        for key, value in job.config["env"].items()
        if key != "name" and canonical(value) != canonical(own.get(key))
    }
    if "env" in overrides or "env.map" in overrides:  # a name says more than a list of walls
        changes = {key: str(value) for key, value in overrides.items()} | {"layout": job.hash}
    if job.protocol.max_test_steps != folder.config["protocol"]["max_test_steps"]:
        changes[CAP] = job.protocol.max_test_steps

    testing = Job.of(job, protocol=job.protocol.only_tests(episodes))
    _ = testing.first_files  # before any seed opens one, so that those kept in memory show
    tables, agents = [], {}
    for seed in seeds:
        agents[str(seed)] = str(agent_digest(folder, seed))
        stored = stored_agent(folder, seed, trust_code)
        for warning in stored.warnings:
            warn(warning)
        with located(job.code.values()), globals_kept(), signals.interruptible():
            if overrides:
                rows = _play_anew(testing, seed, stored.agent)
            elif not read_header(folder.file("episodes", seed)).get("env_changed"):
                rows = _play_anew(testing, seed, stored.agent, folder.file("agents", seed))
            else:  # no file can hold the state of such an env, so the seed is learned again
                whole = stored_job(folder, {}, trust_code, catalogue.module_folders)
                for learned in replay(whole, folder, seed, []):
                    rows = _play(Trainer(testing, seed, stored.agent, learned.envs))
        testing.check_files()
        tables.append({"seed": np.full(episodes, seed), "episode": np.arange(episodes)} | rows)
    columns = {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
    revisions = {name: n for name, n in job.revisions.items() if not name.startswith("agents.")}
    made_from = {"revisions": revisions, "inputs": record(testing.files_read(), folder, None)}
    metric, cap = str(job.env.metric), job.protocol.max_test_steps
    found = Evaluation(columns, changes, metric, agents, made_from, cap, diverged)
    try:
        write_evaluation(folder, found)
    except OSError as error:
        warn(f"cannot write to {folder.path} ({error.strerror}), so reports will lack this")
    return found


def _refuse_a_mixture(folder: RunFolder, seeds: Sequence[int]) -> None:
    """Seeds of different revisions have no common mean."""
    statuses = {seed: seed_status(folder, folder.config, seed) for seed in seeds}
    known = {n: s for n, s in statuses.items() if s.header}
    causes = {n: s.cause if s.stage == Stage.STALE else "" for n, s in known.items()}
    if len(set(causes.values())) > 1:
        raise UserError(f"{stale_warnings(folder, causes)[0][:-1]}, or choose others with --seeds")


def _job(
    folder: RunFolder, overrides: Mapping[str, Any], catalogue: Catalogue, trust_code: bool
) -> Job:
    for key in (key for key in overrides if key.partition(".")[0] != "env" and key != CAP):
        raise UserError(f"{key} has no part in an evaluation; change only env.NAME or {CAP}")
    if "env" not in overrides:
        return stored_job(folder, overrides, trust_code, catalogue.module_folders, with_init=False)
    job = stored_job(folder, {}, trust_code, catalogue.module_folders, with_init=False)
    other = compose_env(overrides, catalogue)
    names, code = {**job.names, "env": other.names["env"]}, {**job.code, "env": other.code["env"]}
    watches = {**other.watches} | {g: own for g, own in job.watches.items() if g != "env"}
    return Job.of(
        job, env=other.env, protocol=other.protocol, names=names, code=code, watches=watches
    )


def _play_anew(job: Job, seed: int, agent: Any, saved: Path | None = None) -> dict[str, Any]:
    """On a new instance of the env, with any of its arrays that the file `saved` holds."""
    with contextlib.closing(Trainer(job, seed, agent)) as trainer:
        if saved and trainer.env_arrays.may_change:
            trainer.env_arrays.load(read_arrays(saved)[0])
        return _play(trainer)


def _play(trainer: Trainer) -> dict[str, Any]:
    trainer.schedule = trainer.schedule._replace(episodes=0)
    trainer.loop = trainer.loop._replace(test_root=stream(0, EVALUATION_STREAM))
    trainer.clock.tests_due = trainer.job.protocol.tests
    while not trainer.advance():
        pass
    rows = trainer.loop.rows
    return {
        "steps": rows["steps"].astype(np.int64),
        "total_reward": rows["total_reward"],
        "terminated": rows["terminated"],
    }
