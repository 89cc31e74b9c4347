"""Playing saved agents, frozen, on fresh starts that all of them share."""

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.command import paths_and_overrides, single_values
from adaptrl.config.compose import compose_env
from adaptrl.config.job import Job
from adaptrl.config.stored import has_code, stored_job
from adaptrl.core.errors import UserError
from adaptrl.core.schema import CODE_DIGEST, canonical
from adaptrl.core.text import trials_left_out, warn
from adaptrl.engine import frozen
from adaptrl.engine.frozen import LEARNED_AGAIN, NEW
from adaptrl.engine.stored_agent import why_unsaved
from adaptrl.envs.gymnasium import TIME_LIMIT
from adaptrl.runs.evaluations import CAP, Evaluation, write_evaluation
from adaptrl.runs.folder import RunFolder, find_runs
from adaptrl.runs.inputs import agent_digest, record
from adaptrl.runs.status import StoredSeed, check_seed, diverged_seeds, stale_warnings
from adaptrl.user import old_files
from adaptrl.user.gym_env import UsersEnv

MAX_EPISODES = 100_000


def evaluations(
    words: Sequence[str],
    episodes: int,
    catalogue: Catalogue,
    trust_code: bool,
    seeds: Collection[int] | None = None,
) -> Iterator[tuple[str, Evaluation]]:
    """Evaluate each run in some folders: by default, all its seeds but those of `tune`'s trials."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise UserError(f"--episodes {episodes} is out of range; choose from 1 to {MAX_EPISODES}")
    places, settings = paths_and_overrides(words)
    overrides = single_values(settings, catalogue, "evaluate plays on one env at a time")
    for folder, chosen in _seeds_to_evaluate(places, seeds).items():
        evaluation = _evaluate(folder, chosen, episodes, overrides, catalogue, trust_code)
        yield str(folder.path), evaluation


def as_frame(by_run: Mapping[str, Evaluation]) -> pd.DataFrame:
    """The episodes of some evaluations as one table, with the column `run` in front."""
    frames = [pd.DataFrame({"run": run} | evaluation.rows) for run, evaluation in by_run.items()]
    return pd.concat(frames, ignore_index=True)


def _seeds_to_evaluate(
    places: Sequence[str], asked: Collection[int] | None
) -> dict[RunFolder, list[int]]:
    """The runs that have saved agents, each with its chosen seeds. Warns of what is left out."""
    runs = {}
    left_out_trials = []
    flaws = []
    for folder in find_runs(places):
        diverged = set(diverged_seeds(folder))
        trials = set(folder.seeds("trials"))
        ended = diverged.union(folder.seeds())
        if asked is None:
            chosen = ended - trials
            if ended & trials:
                left_out_trials.append(trials)
        else:
            chosen = {seed for seed in ended if seed in asked}
        finished = chosen - diverged
        if flaw := _why_any_unsaved(folder, finished):
            flaws.append(flaw)
        elif finished and not folder.is_imported:
            runs[folder] = sorted(chosen)
        elif asked is not None:
            warn(f"{folder.path} has no saved agents among those asked for; it is left out")
        elif chosen or not ended:  # else it has only trials, which get one warning below
            warn(f"{folder.path} has no saved agents; it is left out")
    if left_out_trials:
        warn(trials_left_out(left_out_trials))
    if flaws and not runs:
        raise UserError(flaws[0])
    for flaw in flaws:
        warn(f"{flaw}; it is left out")
    if not runs:
        raise UserError(f"there are no saved agents in {', '.join(places) or '.'}; name a run")
    return runs


def _why_any_unsaved(folder: RunFolder, seeds: Collection[int]) -> str:
    """Why the first of these seeds without a saved agent has none. Empty if all have one."""
    for seed in sorted(seeds):
        if flaw := why_unsaved(check_seed(folder, seed, "agents")):
            return flaw
    return ""


def _evaluate(
    folder: RunFolder,
    seeds: Sequence[int],
    episodes: int,
    overrides: Mapping[str, Any],
    catalogue: Catalogue,
    trust_code: bool,
) -> Evaluation:
    """Play these seeds, but for any that diverged. The result is also stored, for reports."""
    diverged = sorted(set(seeds).intersection(diverged_seeds(folder)))
    stored = [check_seed(folder, seed, "agents") for seed in seeds if seed not in diverged]
    _check_same_origin(folder, stored)
    job = _job(folder, overrides, catalogue, trust_code)
    frozen.check_same_space(job, folder)
    if job.is_algorithm and overrides and job.env.in_python:
        runs_env = _job(folder, {}, catalogue, trust_code).env
        if runs_env.in_python and runs_env.gym_spaces() != job.env.gym_spaces():
            raise UserError(
                f"{folder.path} learned in other spaces than this env has; "
                "change only what keeps them"
            )
    for warning in stale_warnings(folder, stored):
        warn(warning)
    changes = _shown_changes(job, folder, overrides)
    is_runs_env = not _changes(job, folder, but_for=TIME_LIMIT)
    sources = {
        seed.number: frozen.source_of_env(job, seed) if is_runs_env else NEW for seed in stored
    }
    learning = None
    if LEARNED_AGAIN in sources.values():
        learning = frozen.job_to_learn_again(folder, trust_code, catalogue.module_folders)
    elif not is_runs_env and isinstance(job.env, UsersEnv) and job.env.test_env == "copy":
        warn(
            f"{folder.path} plays on a new instance of a changed env, not on the one it learned on"
        )

    testing = dataclasses.replace(job, protocol=job.protocol.only_tests(episodes))
    files = job.named_files()
    tables, agents = [], {}
    for seed, source in sources.items():
        agents[str(seed)] = str(agent_digest(folder, seed))
        again = learning.for_seed(seed) if learning and source == LEARNED_AGAIN else None
        play = functools.partial(frozen.play_frozen, folder, seed, source, again)
        rows = testing.call(play, seed)
        tables.append({"seed": np.full(episodes, seed), "episode": np.arange(episodes)} | rows)
    revisions = {name: n for name, n in job.revisions.items() if not name.startswith("agents.")}
    evaluation = Evaluation(
        rows={name: np.concatenate([table[name] for table in tables]) for name in tables[0]},
        changes=changes,
        metric=str(job.env.metric),
        agents=agents,
        made_from={"revisions": revisions, "inputs": record(files, folder, None)},
        cap=job.protocol.max_test_steps,
        diverged=diverged,
    )
    try:
        write_evaluation(folder, evaluation)
    except OSError as error:
        warn(f"cannot write to {folder.path} ({error.strerror}), so reports will lack this")
    return evaluation


def _check_same_origin(folder: RunFolder, stored: Sequence[StoredSeed]) -> None:
    """Raise if the seeds come from different code or inputs, as they have no common mean."""
    origins = {(seed.stale, seed.header.get("forced")) for seed in stored if seed.header}
    if len(origins) > 1:
        if warnings := stale_warnings(folder, stored):
            cause = warnings[0].removesuffix(".")
        else:
            cause = f"{folder.path} has seeds from both sides of a force=true; compute them again"
        raise UserError(f"{cause}, or choose others with --seeds")


def _job(
    folder: RunFolder, overrides: Mapping[str, Any], catalogue: Catalogue, trust_code: bool
) -> Job:
    """The stored run, with its env changed or replaced as the overrides say."""
    for key in overrides:
        if key.partition(".")[0] != "env" and key != CAP:
            raise UserError(f"{key} has no part in an evaluation; change only env.NAME or {CAP}")
    if "env" not in overrides:
        return stored_job(folder, overrides, trust_code, catalogue.module_folders, with_init=False)
    job = stored_job(folder, {}, trust_code, catalogue.module_folders, with_init=False)
    new = compose_env(overrides, catalogue, not job.is_algorithm, job.space.has_real_actions)
    names = {**job.names, "env": new.names["env"]}
    code = {**job.code, "env": new.code["env"]}
    return dataclasses.replace(job, env=new.env, protocol=new.protocol, names=names, code=code)


def _shown_changes(job: Job, folder: RunFolder, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that tell this evaluation from the run's others, in reports and in its file."""
    changes = _changes(job, folder)
    if "env" in overrides or "env.map" in overrides:  # a name says more than a list of walls
        changes = {key: str(value) for key, value in overrides.items()} | {"layout": job.hash}
    if job.protocol.max_test_steps != folder.config["protocol"]["max_test_steps"]:
        changes[CAP] = job.protocol.max_test_steps
    return changes


def _changes(job: Job, folder: RunFolder, but_for: str = "") -> dict[str, Any]:
    """The settings in which a job's env differs from a run's, `but_for` one of `env.kwargs`."""
    new, old = dict(job.config["env"]), dict(folder.config["env"])
    for settings in new, old:
        if but_for and settings.get("code") == "gymnasium":
            settings["kwargs"] = {**settings["kwargs"], but_for: None}
    del new["name"]
    if _has_same_source(job, folder):
        del new[CODE_DIGEST]
    return {
        f"env.{key}": value
        for key, value in new.items()
        if canonical(value) != canonical(old.get(key))
    }


def _has_same_source(job: Job, folder: RunFolder) -> bool:
    """Whether a user's env has the run's source. Earlier releases hashed that differently."""
    if isinstance(job.env, UsersEnv) and not folder.has_whole_envs:
        return old_files.has_source(folder.sources.get("env", ""), job.code_texts.get("env", ""))
    return bool(job.code["env"].source) and has_code(folder, job.code["env"])
