"""What many tests need: jobs from overrides, seeds played in memory, and the command."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.command import parse
from adaptrl.core.loop import play as play_loop
from adaptrl.core.rng import stream
from adaptrl.engine.trainer import Trainer
from adaptrl.run import run
from adaptrl.runs.arrays import flatten
from adaptrl.runs.plan import plan

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"
COMMAND = [sys.executable, "-m", "adaptrl"]
UNCOMPILED = {"NUMBA_DISABLE_JIT": "1"}

catalogue = functools.cache(Catalogue)
AGENTS = sorted(catalogue().files("agent"))
ENVS = sorted(catalogue().files("env"))


def job(line, *more):
    command = parse([*line.split(), *map(str, more)])
    return plan(command, Catalogue(command.config_dir) if command.config_dir else catalogue())[0]


def agent(line):
    """A new agent. Called from Python, its methods run uncompiled."""
    made = job(line)
    return made.agent.build(made.space, stream(0))


class PlainTrainer(Trainer):
    """Runs the loop as Python, which is quicker than compiling it for a few steps."""

    def compile(self, announce=None):
        self._play = play_loop
        return self._play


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
    return flatten(trainer.agent.packed(), blank_scratch=True)


def same_arrays(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


def q_values(learner, state, actions):
    values = np.zeros(actions)
    learner.predict(state, values)
    return values


def adaptrl(line, *more):
    """The command, in this process. Returns its exit status."""
    return run([*line.split(), *map(str, more)])


def subprocess_adaptrl(line, *more, env=None, **options):
    return subprocess.run(
        [*COMMAND, *line.split(), *map(str, more)],
        capture_output=True, text=True, env=os.environ | (env or {}), timeout=600, **options,
    )  # fmt: skip


def only_run(out):
    (config,) = Path(out).glob("*/*/*/config.yaml")
    return config.parent


def stored(run_folder):
    """Every seed's table and agent."""
    agents = {}
    for path in sorted(run_folder.glob("agents/*.npz")):
        with np.load(path) as file:
            agents |= {f"{path.stem}/{key}": file[key] for key in file.files if key != "header"}
    return pd.read_parquet(run_folder / "episodes"), agents


def assert_same_results(one, other):
    (table_one, agents_one), (table_other, agents_other) = stored(one), stored(other)
    pd.testing.assert_frame_equal(table_one, table_other, check_exact=True)
    assert agents_one
    assert same_arrays(agents_one, agents_other)
