"""Making an `Agent`: a new one for a Gymnasium env, or one from a file or a run."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.code import located
from adaptrl.config.compose import compose
from adaptrl.config.stored import stored_job
from adaptrl.core.errors import UserError
from adaptrl.core.text import warn_once
from adaptrl.engine.learner import Learner
from adaptrl.engine.plain_learner import new_learner
from adaptrl.engine.resources import check_size
from adaptrl.engine.stored_agent import load_learner
from adaptrl.engine.warm_start import whole_snapshot
from adaptrl.envs.gym.wrappers import layers
from adaptrl.envs.gymnasium import VIEW, described
from adaptrl.library.agent import Agent
from adaptrl.library.algorithm import TrainedAlgorithm, load_algorithm
from adaptrl.library.autoreset import AutoresetWatch
from adaptrl.library.files import read_agent
from adaptrl.runs.arrays import RNG_PATH, read_arrays
from adaptrl.runs.files import parsing
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.status import check_seed, why_revised


def new_agent(
    name: str,
    env: Any,
    seed: int,
    settings: Mapping[str, Any],
    config_dir: str | os.PathLike[str] | None,
) -> Agent:
    """An agent that has learned nothing yet, for `adaptrl.make_agent`."""
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise UserError(
            "env must be one env from gymnasium.make, not a vector env, since an agent learns "
            "from one episode at a time; for autoreset, use gymnasium.wrappers.Autoreset"
        )
    if not isinstance(env, gymnasium.Env):
        raise UserError(f"env must be one env from gymnasium.make, not {env!r:.80}")
    catalogue = Catalogue(config_dir)
    env_settings = dict.fromkeys(VIEW)
    overrides = {}
    for key, value in settings.items():
        if key in VIEW:
            env_settings[key] = _without_numpy(value)
        else:
            overrides[key if key == "reading" else f"agent.{key}"] = _without_numpy(value)
    overrides["agent"] = name
    overrides["env"] = _env_name(env, catalogue)
    overrides["first_seed"] = _without_numpy(seed)
    try:
        job = compose(overrides, catalogue, env=described(env, env_settings))
        check_size(job)
    except UserError as error:  # name the arguments as the caller writes them
        message = re.sub(rf"env\.({'|'.join(VIEW)})|first_(seed)", r"\1\2", str(error))
        raise UserError(message) from error.__cause__
    for key in sorted(job.without_effect.keys() & overrides.keys()):
        warn_once(f"{key} has no effect, as {job.without_effect[key]}")
    with located(job.code.values()):
        learner = new_learner(job.agent, job.code["agent"], job.space, job.seeds[0])
    resetters = (layer for layer in layers(env) if isinstance(layer, gymnasium.wrappers.Autoreset))
    return Agent(learner, name, watch=AutoresetWatch(next(resetters, None)))


def _env_name(env: gymnasium.Env[Any, Any], catalogue: Catalogue) -> str:
    """The env's name in the runner, so that a built-in one gets the defaults that it has there."""
    if env.spec and env.spec.namespace == "adaptrl":
        name = env.spec.kwargs.get("name")
        if name in catalogue.files("env"):
            return str(name)
    return "gymnasium"


def _without_numpy(value: Any) -> Any:
    """A value with Python's numbers and lists in place of NumPy's.

    Unlike `python_values.plain`, it keeps the exact value of a float32, as in a space's bounds.
    """
    if isinstance(value, list | tuple):
        return [_without_numpy(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def stored_agent(
    path: Path, seed: int | None, trust_code: bool, warn: Callable[[str], None]
) -> Agent | TrainedAlgorithm:
    """The agent in a file, or that of one seed of a run."""
    if path.suffix == ".npz" or path.is_file():
        _, header = read_arrays(path, only_header=True)
        with parsing(path):
            if seed not in (None, header["seed"]):
                raise UserError(f"{path} holds one agent, of seed {header['seed']}; leave out seed")
            if "space" in header:  # the file is from `Agent.save`
                if revised := why_revised(header):
                    warn(f"{path} was {revised}")
                return Agent(*read_agent(path, header, trust_code))
            # The file is one of a run's, in RUN/agents.
            seed = int(header["seed"])
            path = path.absolute().parent.parent
    folder = RunFolder(path)
    seed = seed or 0
    saved = check_seed(folder, seed, "agents").header
    if saved.get("algorithm"):
        return load_algorithm(folder, seed, trust_code, warn)
    learner = load_learner(folder, seed, trust_code, warn)
    name = str(folder.config["agent"].get("name"))
    if saved.get("snapshot") and not saved.get("flaw"):
        return Agent(learner, name)
    make_whole = functools.partial(_whole_learner, folder, seed, trust_code)
    return Agent(learner, name, make_whole=make_whole)


def _whole_learner(folder: RunFolder, seed: int, trust_code: bool) -> Learner:
    """A seed's learner with all that it needs to learn on, where the run has stored less."""
    job = stored_job(folder, {}, trust_code, Catalogue().module_folders)
    with located(job.code.values()):
        arrays = whole_snapshot(job, folder, seed)
        new = new_learner(job.agent, job.code["agent"], job.space, seed)
    learner = new.restored(arrays, folder.file("agents", seed))
    learner.rng.words[:] = arrays[RNG_PATH]
    return learner
