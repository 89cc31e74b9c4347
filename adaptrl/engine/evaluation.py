"""Playing saved agents, frozen, on fresh starts that all of them share."""

import dataclasses
import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.command import single_values, split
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
from adaptrl.runs.status import check_seed, diverged_seeds, stale_warnings
from adaptrl.user import old_files
from adaptrl.user.gym_env import UsersEnv

MAX_EPISODES = 100_000


def evaluations(
    words: Sequence[str], episodes: int, catalogue: Catalogue, trust_code: bool,
    seeds: Collection[int] | None = None,
) -> Iterator[tuple[str, Evaluation]]:  # fmt: skip
    """Evaluate each run in some folders: by default, all its seeds but those of `tune`'s trials."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise UserError(f"--episodes {episodes} is out of range; choose from 1 to {MAX_EPISODES}")
    places, settings = split(words)
    overrides = single_values(settings, catalogue, "evaluate plays on one env at a time")
    runs, searched, unsaved = {}, [], []
    for folder in find_runs(places):
        diverged, trials = {*diverged_seeds(folder)}, {*folder.seeds("trials")}
        known = diverged.union(folder.seeds())
        chosen = known - trials if seeds is None else {n for n in known if n in seeds}
        searched += [trials] * bool(seeds is None and known & trials)
        flaws = (why_unsaved(check_seed(folder, n, "agents")) for n in sorted(chosen - diverged))
        if flaw := next(filter(None, flaws), ""):
            unsaved.append(flaw)
        elif chosen - diverged and not folder.is_imported:
            runs[folder] = sorted(chosen)
        elif chosen or seeds is not None or not known:
            among = "" if seeds is None else " among those asked for"
            warn(f"{folder.path} has no saved agents{among}; it is left out")
    if searched:
        warn(trials_left_out(searched))
    if unsaved and not runs:
        raise UserError(unsaved[0])
    for flaw in unsaved:
        warn(f"{flaw}; it is left out")
    if not runs:
        raise UserError(f"there are no saved agents in {', '.join(places) or '.'}; name a run")
    for folder, own in runs.items():
        yield str(folder.path), _evaluate(folder, own, episodes, overrides, catalogue, trust_code)


def as_frame(found: Mapping[str, Evaluation]) -> pd.DataFrame:
    frames = [pd.DataFrame({"run": run} | each.rows) for run, each in found.items()]
    return pd.concat(frames, ignore_index=True)


def _evaluate(
    folder: RunFolder, seeds: Sequence[int], episodes: int, overrides: Mapping[str, Any],
    catalogue: Catalogue, trust_code: bool,
) -> Evaluation:  # fmt: skip
    """Play these seeds, but for any that diverged. The result is also stored, for reports."""
    diverged = sorted({*seeds}.intersection(diverged_seeds(folder)))
    seeds = [seed for seed in seeds if seed not in diverged]
    stored = [check_seed(folder, seed, "agents") for seed in seeds]
    origins = {(seed.stale, seed.header.get("forced")) for seed in stored if seed.header}
    if len(origins) > 1:  # they have no common mean
        mixed = f"{folder.path} has seeds from both sides of a force=true; compute them again."
        cause = next(iter(stale_warnings(folder, stored)), mixed)
        raise UserError(f"{cause[:-1]}, or choose others with --seeds")
    job = _job(folder, overrides, catalogue, trust_code)
    frozen.check_same_space(job, folder)
    if job.is_algorithm and overrides and job.env.in_python:
        env = _job(folder, {}, catalogue, trust_code).env
        if env.in_python and env.gym_spaces() != job.env.gym_spaces():
            raise UserError(
                f"{folder.path} learned in other spaces than this env has; "
                "change only what keeps them"
            )
    for warning in stale_warnings(folder, stored):
        warn(warning)
    changes = _changes(job, folder)
    is_runs_env = not _changes(job, folder, but_for=TIME_LIMIT)
    sources = {s.number: frozen.source_of_env(job, s) if is_runs_env else NEW for s in stored}
    learning = None
    if LEARNED_AGAIN in sources.values():
        learning = frozen.job_to_learn_again(folder, trust_code, catalogue.module_folders)
    elif not is_runs_env and isinstance(job.env, UsersEnv) and job.env.test_env == "copy":
        warn(
            f"{folder.path} plays on a new instance of a changed env, not on the one it learned on"
        )
    if "env" in overrides or "env.map" in overrides:  # a name says more than a list of walls
        changes = {key: str(value) for key, value in overrides.items()} | {"layout": job.hash}
    if job.protocol.max_test_steps != folder.config["protocol"]["max_test_steps"]:
        changes[CAP] = job.protocol.max_test_steps

    testing = dataclasses.replace(job, protocol=job.protocol.only_tests(episodes))
    files, tables, agents = job.named_files(), [], {}
    for seed in seeds:
        agents[str(seed)] = str(agent_digest(folder, seed))
        again = learning.for_seed(seed) if learning and sources[seed] == LEARNED_AGAIN else None
        play = functools.partial(frozen.play_frozen, folder, seed, sources[seed], again)
        rows = testing.call(play, seed)
        tables.append({"seed": np.full(episodes, seed), "episode": np.arange(episodes)} | rows)
    columns = {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
    revisions = {name: n for name, n in job.revisions.items() if not name.startswith("agents.")}
    made_from = {"revisions": revisions, "inputs": record(files, folder, None)}
    metric, cap = str(job.env.metric), job.protocol.max_test_steps
    found = Evaluation(columns, changes, metric, agents, made_from, cap, diverged)
    try:
        write_evaluation(folder, found)
    except OSError as error:
        warn(f"cannot write to {folder.path} ({error.strerror}), so reports will lack this")
    return found


def _job(
    folder: RunFolder, overrides: Mapping[str, Any], catalogue: Catalogue, trust_code: bool
) -> Job:
    """The stored run, with its env changed or replaced as the overrides say."""
    for key in (key for key in overrides if key.partition(".")[0] != "env" and key != CAP):
        raise UserError(f"{key} has no part in an evaluation; change only env.NAME or {CAP}")
    if "env" not in overrides:
        return stored_job(folder, overrides, trust_code, catalogue.module_folders, with_init=False)
    job = stored_job(folder, {}, trust_code, catalogue.module_folders, with_init=False)
    other = compose_env(overrides, catalogue, not job.is_algorithm, job.space.has_real_actions)
    names, code = {**job.names, "env": other.names["env"]}, {**job.code, "env": other.code["env"]}
    return dataclasses.replace(job, env=other.env, protocol=other.protocol, names=names, code=code)


def _changes(job: Job, folder: RunFolder, but_for: str = "") -> dict[str, Any]:
    """The settings in which a job's env differs from a run's, `but_for` one of `env.kwargs`."""
    new, old = dict(job.config["env"]), dict(folder.config["env"])
    for settings in new, old:
        if but_for and settings.get("code") == "gymnasium":
            settings["kwargs"] = {**settings["kwargs"], but_for: None}
    del new["name"]
    if _has_same_source(job, folder):
        del new[CODE_DIGEST]
    return {f"env.{key}": x for key, x in new.items() if canonical(x) != canonical(old.get(key))}


def _has_same_source(job: Job, folder: RunFolder) -> bool:
    """Whether a user's env has the run's source. Earlier releases hashed that differently."""
    if isinstance(job.env, UsersEnv) and not folder.has_whole_envs:
        stored, source = (texts.get("env", "") for texts in (folder.sources, job.own_code))
        return old_files.has_source(stored, source)
    return bool(job.code["env"].source) and has_code(folder, job.code["env"])
