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
    name: str, env: Any, seed: int, settings: Mapping[str, Any],
    config_dir: str | os.PathLike[str] | None,
) -> Agent:  # fmt: skip
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise UserError(
            "env must be one env from gymnasium.make, not a vector env, since an agent learns "
            "from one episode at a time; for autoreset, use gymnasium.wrappers.Autoreset"
        )
    if not isinstance(env, gymnasium.Env):
        raise UserError(f"env must be one env from gymnasium.make, not {env!r:.80}")
    plain = {key: _plain(value) for key, value in settings.items()}
    of_env = dict.fromkeys(VIEW) | {k: plain.pop(k) for k in VIEW if k in plain}
    catalogue = Catalogue(config_dir)
    # One of our own envs gets the defaults that it has in the runner.
    own = env.spec.kwargs.get("name") if env.spec and env.spec.namespace == "adaptrl" else None
    overrides = {key if key == "reading" else f"agent.{key}": value for key, value in plain.items()}
    overrides |= {"agent": name, "env": own if own in catalogue.files("env") else "gymnasium"}
    try:
        job = compose(
            overrides | {"first_seed": _plain(seed)}, catalogue, env=described(env, of_env)
        )
        check_size(job)
    except UserError as error:  # name the arguments as the caller writes them
        message = re.sub(rf"env\.({'|'.join(VIEW)})|first_(seed)", r"\1\2", str(error))
        raise UserError(message) from error.__cause__
    for key in sorted(job.idle.keys() & overrides.keys()):
        warn_once(f"{key} has no effect, as {job.idle[key]}")
    with located(job.code.values()):
        learner = new_learner(job.agent, job.code["agent"], job.space, job.seeds[0])
    resetters = (layer for layer in layers(env) if isinstance(layer, gymnasium.wrappers.Autoreset))
    return Agent(learner, name, watch=AutoresetWatch(next(resetters, None)))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def stored_agent(
    path: Path, seed: int | None, trust_code: bool, warn: Callable[[str], None]
) -> Agent | TrainedAlgorithm:
    """The agent in a file, or that of one seed of a run."""
    if path.suffix == ".npz" or path.is_file():
        header = read_arrays(path, only_header=True)[1]
        with parsing(path):
            if seed not in (None, header["seed"]):
                raise UserError(f"{path} holds one agent, of seed {header['seed']}; leave out seed")
            if "space" in header:
                if revised := why_revised(header):
                    warn(f"{path} was {revised}")
                return Agent(*read_agent(path, header, trust_code))
            path, seed = path.absolute().parent.parent, int(header["seed"])  # one of a run's files
    folder, seed = RunFolder(path), seed or 0
    saved = check_seed(folder, seed, "agents").header
    if saved.get("algorithm"):
        return load_algorithm(folder, seed, trust_code, warn)
    learner = load_learner(folder, seed, trust_code, warn)
    is_whole = saved.get("snapshot") and not saved.get("flaw")
    make_whole = functools.partial(_made_whole, folder, seed, trust_code)
    name = str(folder.config["agent"].get("name"))
    return Agent(learner, name, make_whole=None if is_whole else make_whole)


def _made_whole(folder: RunFolder, seed: int, trust_code: bool) -> Learner:
    job = stored_job(folder, {}, trust_code, Catalogue().module_folders)
    with located(job.code.values()):
        arrays = whole_snapshot(job, folder, seed)
        new = new_learner(job.agent, job.code["agent"], job.space, seed)
    learner = new.restored(arrays, folder.file("agents", seed))
    learner.rng.words[:] = arrays[RNG_PATH]
    return learner
