"""Plain agents as users write them, and runs of them in the current folder."""

import functools
import math
from unittest import mock

from own_code import write_agent
from support import job

from adaptrl.core.signals import Signals
from adaptrl.engine.seeds import compute

LINE = (
    "--config-dir mine agent=own env=gridworld env.step_size=0.25 workers=1 "
    "protocol.max_steps=30 protocol.episodes=12"
)

# It draws from every kind of generator. Tests replace the marks, or add methods at the end.
DRIFTER = """
import random
import numpy as np
from adaptrl.extend import AgentSettings

class Settings(AgentSettings):
    columns = {"total": float}

    def build(self, space, rng):
        return Drifter(space, rng)

class Drifter:
    def __init__(self, space, rng):
        self.weights = np.random.normal(size=(space.actions, space.dims))
        self.rng, self.own = rng, np.random.default_rng()
        self.steps, self.memory = 0, []
        pass  # built

    def predict(self, state, values):
        values[:] = self.weights @ state

    def act(self, state, learning, rng):
        pass  # acting
        draws = random.random() + np.random.normal() + self.own.random() + self.rng.random()
        return int(100 * draws + rng.below(9)) % len(self.weights)

    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        self.steps += 1
        self.memory.append((next_state, action, reward))
        state, action, reward = random.choice(self.memory)
        self.weights[action] += 0.01 * reward * state
        pass  # learning

    def measure(self, sizes):
        sizes[0] = self.weights.sum()
"""
STATE = """
    def state_dict(self):
        state = {"weights": self.weights, "steps": self.steps, "memory": self.memory}
        return state | {"own": self.own.bit_generator.state}

    def load_state_dict(self, state):
        self.own.bit_generator.state = state["own"]
        self.weights = state["weights"]
        self.steps = state["steps"]
        self.memory = state["memory"]
"""


def write_drifter(more="", settings="", **marks):
    source = DRIFTER + more
    for mark, statement in marks.items():
        assert f"pass  # {mark}" in source
        source = source.replace(f"pass  # {mark}", statement)
    write_agent(source, settings)


def interrupt(line, after=2, seed=0):
    """Stop a seed as a signal does, after some turns. Returns what it said."""
    return job(line).call(functools.partial(_interrupted, seed=seed, after=after), seed)


def _interrupted(made, seed, after):
    said, signals = [], Signals()

    class Later(list):
        looks = 0

        def __bool__(self):
            self.looks += 1
            return self.looks > after

    signals.received = Later()
    # Turns then grow by steps alone, so it stops at the same step on any machine.
    with mock.patch("adaptrl.engine.trainer.TURN_SECONDS", math.inf):
        assert compute(made, seed, said.append, signals) is None
    return [news for news in said if isinstance(news, str)]
