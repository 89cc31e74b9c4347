"""Algorithms with loops of their own, and envs for them, as users write them."""

from pathlib import Path

import adaptrl as api

# The same tabular Q-learning twice. Both explore by a generator of their own.
TABLE = """
import numpy as np
from adaptrl.extend import AgentSettings, AlgorithmSettings

class Table:
    def __init__(self, actions):
        self.q, self.actions, self.rng = {}, actions, np.random.default_rng(5)

    def values(self, cell):
        return self.q.get(cell, np.zeros(self.actions))

    def explore(self, cell):
        if self.rng.random() < 0.3:
            return int(self.rng.integers(self.actions))
        return int(self.values(cell).argmax())

    def update(self, cell, action, reward, after, terminal):
        ahead = 0 if terminal else 0.9 * self.values(after).max()
        values = self.q.setdefault(cell, np.zeros(self.actions))
        values[action] += 0.5 * (reward + ahead - values[action])

    def measure(self, sizes):
        sizes[0] = sum(values.sum() for values in self.q.values())
"""
STEPWISE = """
class Agent(Table):
    def cell(self, state):
        return tuple(np.round(self.low + state * self.width, 6) // 0.21)

    def act(self, state, learning, rng):
        return self.explore(self.cell(state))

    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        self.update(self.cell(state), action, reward, self.cell(next_state), terminal)

    def predict(self, state, values):
        values[:] = self.values(self.cell(state))

class Settings(AgentSettings):
    columns = {"total": float}

    def build(self, space, rng):
        agent = Agent(space.actions)
        agent.low, agent.width = np.array(space.low), space.widths
        return agent
"""
LOOP = """
def cell(observation):
    return tuple(np.round(np.ravel(observation).astype(float), 6) // 0.21)

class Agent(Table):
    def train(self, steps):
        env = self.env
        pass  # training
        observation, _ = env.reset(seed=123)
        for _ in range(steps):
            action = self.explore(cell(observation))
            after, reward, terminated, truncated, _ = env.step(action)
            self.update(cell(observation), action, reward, cell(after), terminated)
            observation = env.reset()[0] if terminated or truncated else after

    def policy(self):
        pass  # testing
        return lambda observation, info: int(self.values(cell(observation)).argmax())

class Settings(AlgorithmSettings):
    columns = {"total": float}

    def build(self, env, seed):
        agent = Agent(int(env.action_space.n))
        agent.env = env
        pass  # built
        return agent
"""
# The end of a file whose class `Mine` takes the env and the seed.
SETTINGS = """
from adaptrl.extend import AlgorithmSettings

class Settings(AlgorithmSettings):
    def build(self, env, seed):
        return Mine(env, seed)
"""
RANDOM = """
class Mine:
    def __init__(self, env, seed):
        self.env = env

    def train(self, steps):
        while True:
            observation, _ = self.env.reset()
            assert observation in self.env.observation_space
            while not any(self.env.step(self.env.action_space.sample())[2:4]):
                pass

    def policy(self):
        return lambda observation, info: self.env.action_space.sample()
"""

ENVS = """
import gymnasium
import numpy as np
from gymnasium import spaces

class Cue(gymnasium.Env):
    '''The first observation tells which of two actions pays, three steps later.'''
    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.t = int(self.np_random.integers(2)), 0
        return self.observe(), {"cue": self.cue}

    def observe(self):
        return 2 if self.t else self.cue

    def step(self, action):
        self.t += 1
        is_right = self.t == 3 and action == self.cue
        info = {"is_success": bool(is_right), "t": self.t, "word": "late"}
        info |= {"won": True} if is_right else {}
        return self.observe(), float(is_right), self.t == 3, False, info

class Picture(Cue):
    '''The half of the image that is lit tells the action.'''
    observation_space = spaces.Box(0, 255, (40, 40, 3), np.uint8)

    def observe(self):
        image = np.zeros((40, 40, 3), np.uint8)
        image[:, 20 * self.cue : 20 * self.cue + 20] = 255
        return image

class Chat(Cue):
    observation_space = spaces.Dict({"text": spaces.Text(9), "seen": spaces.Box(0, 9, (50,))})
    action_space = spaces.Tuple([spaces.Discrete(2), spaces.Box(-np.inf, np.inf, (2,))])

    def observe(self):
        return {"text": "ab"[self.cue], "seen": np.full(50, self.t, np.float32)}

    def step(self, action):
        return super().step(action[0])

class Strict(Cue):
    def step(self, action):
        assert action == self.cue, "an illegal action"
        return super().step(action)

class Growing(Cue):
    '''Its rewards grow with each episode, and its starts come from a global generator.'''
    episodes = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.episodes = np.random.randint(2), self.episodes + 1
        return self.observe(), {}

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward * self.episodes, *rest

for kind in Cue, Picture, Chat, Strict, Growing:
    gymnasium.register(f"{kind.__name__}-v0", kind)
"""


def write(name, source, settings="", **marks):
    """An agent in `mine`, with statements in the place of the marks in its source."""
    for mark, statement in marks.items():
        assert f"pass  # {mark}" in source
        source = source.replace(f"pass  # {mark}", statement)
    Path("mine/agent").mkdir(parents=True, exist_ok=True)
    Path(f"mine/agent/{name}.py").write_text(source)
    Path(f"mine/agent/{name}.yaml").write_text(f"code: {name}.py\n{settings}")
    Path("tasks.py").write_text(ENVS)


def train(line):
    return api.train(*line.split(), "workers=1", config_dir="mine")


def rows(frame, phase=None):
    """The columns of some episodes that do not name their run."""
    frame = frame[frame.phase == phase] if phase else frame
    kept = frame.drop(columns=["run", "env", "agent", *(["episode"] if phase else [])])
    return kept.reset_index(drop=True)
