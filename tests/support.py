"""What many tests need: jobs from overrides, seeds played in memory, and the command."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.command import parse
from adaptrl.core.loop import play as play_loop
from adaptrl.core.rng import stream
from adaptrl.core.schema import values
from adaptrl.engine.trainer import Trainer
from adaptrl.run import run
from adaptrl.runs.arrays import read_arrays, write_arrays
from adaptrl.runs.episodes import read_header

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"
COMMAND = [sys.executable, "-m", "adaptrl"]
UNCOMPILED = {"NUMBA_DISABLE_JIT": "1"}

catalogue = functools.cache(Catalogue)
BASELINES = ["sb3_dqn", "sb3_ppo", "sb3_sac"]  # algorithms, which need PyTorch
AGENTS = sorted(catalogue().files("agent").keys() - BASELINES)
ENVS = sorted(catalogue().files("env"))
TWINS = {
    "cart_pole_v1": "CartPole-v1",
    "mountain_car_v0": "MountainCar-v0",
    "acrobot_v1": "Acrobot-v1",
    "pendulum_v1": "Pendulum-v1",
}
# The other mazes differ from maze3 in their numbers alone.
KINDS = [
    name for name in ENVS if name not in ("maze1", "maze2", "maze4", "gridworld", "random_maze")
]

# Each pair of an agent's and an env's code takes seconds to compile, so tests keep to these where
# they can: every agent in a maze, and every other env with grid_q or with these.
PARTNERS = {
    "acrobot": ["auto", "gng_q_plus"],
    "continuous_world": ["gng_q"],
    "mountain_car": ["cmac", "fourier"],
}
COMPILED = [
    (env, name)
    for name in AGENTS
    for env in KINDS
    if env == "maze3" or name in PARTNERS.get(env, ["grid_q"])
]

# Values that make rare events common, for whichever agents have such a setting.
BUSY = {"population_size": 300, "ga_every": 5, "error_threshold": 0.3, "transitions": 4000}
BUSY |= {"merge_every": 1, "codewords": 40, "samples_per_codeword": 5, "half_life": 500}
BUSY |= {"max_tiles": 100, "patience": 10, "cover_range": 0.25, "mutation_range": 0.25}


# As plain Python, these agents' defaults take too long.
LIGHT = {
    "multiscale": "agent.tilings=3 agent.replay=2",
    "vqql": "agent.codewords=4 agent.samples_per_codeword=3 agent.iterations=2",
}


def light(name):
    return f"agent={name} {LIGHT.get(name, '')}".strip()


def job(line, *more):
    command = parse([*line.split(), *map(str, more)])
    if len(command.catalogue.folders) == 1:
        command.catalogue = catalogue()  # which remembers what it has composed
    return command.jobs()[0][0]


def agent(line):
    """A new agent. Called from Python, its methods run uncompiled."""
    made = job(line)
    return made.agent.build(made.space, stream(0))


class PlainTrainer(Trainer):
    """Runs the loop as Python, which is quicker than compiling it for a few steps."""

    def compile(self, announce=None):
        self._play = play_loop


def finish(trainer, steps=None):
    while not trainer.advance(steps):
        pass
    return trainer


def play(line, seed=0, compiled=False):
    return finish((Trainer if compiled else PlainTrainer)(job(line), seed))


def table(trainer):
    return pd.concat(map(pd.DataFrame, trainer.table()), ignore_index=True)


def learned(trainer):
    """The agent's arrays as they would be saved."""
    return trainer.learner.saved()


def same_arrays(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


def q_values(learner, state, actions):
    values = np.zeros(actions)
    learner.predict(state, values)
    return values


def busy(name):
    """An agent in maze3, for long enough to grow, shrink and delete."""
    own = values(job(f"agent={name}").agent)
    changes = "".join(f" agent.{key}={value}" for key, value in BUSY.items() if key in own)
    return f"env=maze3 {light(name)}{changes} protocol.episodes=40 protocol.max_steps=300"


def behaviour(trainer, states=50):
    """What a user can see of a finished seed: its episodes, and its values at some states."""
    space = trainer.job.space
    points = np.random.default_rng(0).random((states, space.dims)).tolist()
    size = trainer.learner.actions.prediction_size()
    found = [q_values(trainer.learner.agent, tuple(state), size) for state in points]
    return table(trainer)[["steps", "total_reward"]].to_numpy().tolist(), np.array(found).tolist()


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def rewrite_header(path, **changes):
    """Of a table, an agent or a checkpoint. None removes a key."""

    def changed(header):
        return {key: value for key, value in (header | changes).items() if value is not None}

    if path.suffix == ".npz":
        arrays, header = read_arrays(path, with_pickles=True)
        with path.open("wb") as file:
            write_arrays(file, arrays, changed(header))
    else:
        text = json.dumps(changed(read_header(path)))
        pq.write_table(pq.read_table(path).replace_schema_metadata({"adaptrl": text}), path)


def rewrite_arrays(path, changes):
    arrays, header = read_arrays(path, with_pickles=True)
    with path.open("wb") as file:
        write_arrays(file, {k: v for k, v in (arrays | changes).items() if v is not None}, header)


def adaptrl(line, *more, status=0):
    """The command, in this process. It must end with `status`."""
    ended = run([*line.split(), *map(str, more)])
    assert ended == status, f"adaptrl {line} ended with status {ended}"


def subprocess_adaptrl(line, *more, status=0, env=None, **options):
    """The command in a new interpreter, likewise. Returns what `subprocess.run` does."""
    done = subprocess.run(
        [*COMMAND, *line.split(), *map(str, more)],
        capture_output=True, text=True, env=os.environ | (env or {}), timeout=600, **options,
    )  # fmt: skip
    assert done.returncode == status, done.stderr
    return done


def copy_of_package(folder):
    """One that may be edited. `python -m adaptrl` takes it, if run in `folder`."""
    for name in "adaptrl", "conf":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("*.nb[ci]"))
    return folder / "adaptrl"


def only_run(out):
    (config,) = Path(out).glob("*/*/*/config.yaml")
    return config.parent


def stored(run_folder):
    """Every seed's table and agent."""
    agents = {}
    for path in sorted(run_folder.glob("agents/*.npz")):
        with np.load(path) as file:
            # Equal objects may have different pickles.
            keys = set(file.files) - {"header", "agent:pickle", "env:pickle"}
            agents |= {f"{path.stem}/{key}": file[key] for key in keys}
    return pd.read_parquet(run_folder / "episodes"), agents


def assert_same_results(one, other):
    (table_one, agents_one), (table_other, agents_other) = stored(one), stored(other)
    pd.testing.assert_frame_equal(table_one, table_other, check_exact=True)
    assert agents_one
    assert same_arrays(agents_one, agents_other)
