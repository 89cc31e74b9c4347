"""Small envs and agents as users write them, and runs of them in the current folder."""

from pathlib import Path

import pandas as pd

import adaptrl as api

OWN = "--config-dir mine agent=own env=gridworld env.step_size=0.25 protocol.max_steps=30"
GYM = "env=gymnasium env.id=stairs:Stairs-v0 agent=grid_q workers=1"

# It counts its steps, and reports `worth` for each.
TALLY = """
from typing import NamedTuple
import numpy as np
from adaptrl.extend import AgentSettings, Array, compiled_agent, zeros

@compiled_agent
class Tally(NamedTuple):
    total: Array
    worth: float

    def predict(self, state, values):
        values[0] = self.total[0]

    def act(self, state, learning, rng):
        return rng.below(4)

    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        self.total[0] += self.worth
        return self.worth

    def measure(self, sizes):
        sizes[0] = self.total[0]

class Settings(AgentSettings):
    columns = {"tally": float}

    def build(self, space, rng):
        return Tally(zeros(1), 1.0)
"""

# Every episode has 60 steps, which is more than the probe plays.
STAIRS = """
import functools, glob, os, threading
import gymnasium
import numpy as np

class Base(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 60, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    episodes = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.episodes = 0, self.episodes + 1
        self.begin()
        return np.zeros(1), {}

    def step(self, action):
        self.t += 1
        is_last = self.t == 60
        return np.full(1, self.t), float(self.pay()) if is_last else 0.0, is_last, False, {}

    def begin(self):
        pass
"""


def write_agent(source=TALLY, settings=""):
    Path("mine/agent").mkdir(parents=True, exist_ok=True)
    Path("mine/agent/own.py").write_text(source)
    Path("mine/agent/own.yaml").write_text(f"{settings}\ncode: own.py\n")


def write_stairs(source):
    """`source` defines `class Stairs(Base)`, whose `pay()` is the return of an episode."""
    Path("stairs.py").write_text(f"{STAIRS}{source}\ngymnasium.register('Stairs-v0', Stairs)\n")


def train(line):
    return api.train(*line.split())


def returns(rows, phase):
    return rows[rows.phase == phase].total_reward.tolist()


def reported(name="summary", measure="last"):
    return pd.read_csv(f"runs/report/{name}.csv").query("measure == @measure")
