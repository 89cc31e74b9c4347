"""What Python costs: plain agents and algorithms in the runner, and our agents in a user's loop."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import ours
from tables import head, row

import adaptrl

sys.path.append(str(Path(__file__).parents[1]))
from manual import write_files
from support import AGENTS

REPEATS = 5
IDLE = """
import os, time
from adaptrl.extend import AgentSettings

class Settings(AgentSettings):
    def build(self, space, rng):
        return Idle()

class Idle:
    def predict(self, state, values):
        values[:] = 0

    def act(self, state, learning, rng):
        return 0

    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        return 0.0
"""
# It plays the same random actions on our env and on a bare one, in turns.
TIMER = """
import time
import gymnasium
from adaptrl.extend import AlgorithmSettings

class Settings(AlgorithmSettings):
    columns = {"added": float}

    def build(self, env, seed):
        return Timer(env)

class Timer:
    def __init__(self, env):
        self.env, self.added = env, 0.0

    def train(self, steps):
        bare = gymnasium.make(self.env.spec.id, disable_env_checker=True)
        envs, seconds = (self.env, bare), [0, 0]
        actions = [self.env.action_space.sample() for _ in range(1000)]
        for env in envs:
            env.reset()
        for turn in range(1, steps // 1000 + 1):
            for side, env in enumerate(envs):
                began = time.process_time()
                for action in actions:
                    _, _, terminated, truncated, _ = env.step(action)
                    if terminated or truncated:
                        env.reset()
                seconds[side] += time.process_time() - began
            self.added = 1000 * (seconds[0] - seconds[1]) / turn

    def policy(self): ...

    def measure(self, sizes):
        sizes[0] = self.added
"""
OWN_CART = """
import gymnasium
gymnasium.register("Cart-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=500)
"""


def algorithm():
    head("Random actions on", "Steps an episode", "µs that an algorithm's env adds to a step")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent").mkdir()
        Path(folder, "agent/timer.py").write_text(TIMER, encoding="utf-8")
        Path(folder, "agent/timer.yaml").write_text("code: timer.py\n", encoding="utf-8")
        Path(folder, "cart.py").write_text(OWN_CART, encoding="utf-8")
        words = f"agent=timer protocol.total_steps=50000 protocol.tests=0 seeds={REPEATS} workers=1"
        for env in "MountainCar-v0", "CartPole-v1", "cart:Cart-v0":
            rows = adaptrl.train(f"env={env}", *words.split(), f"out={folder}", config_dir=folder)
            added = rows.groupby("seed").added.last().median()
            row(f"`{env}`", f"{rows.steps.mean():.0f}", f"{added:.1f}")


def first_step(folder, edit):
    """Seconds from starting a command to the first step of a plain agent that was just edited."""
    source = IDLE.replace("return 0\n", f"print(time.time(), flush=True); os._exit({edit})\n")
    Path(folder, "mine/agent/idle.py").write_text(source, encoding="utf-8")
    call = [sys.executable, "-m", "adaptrl", "--config-dir", "mine", "agent=idle", "workers=1"]
    began = time.time()
    return float(subprocess.run(call, cwd=folder, capture_output=True, check=False).stdout) - began


def plain():
    head("A plain agent", "Median")
    with tempfile.TemporaryDirectory() as folder:
        write_files("docs/extending.md", Path(folder))
        Path(folder, "mine/agent/idle.py").write_text(IDLE, encoding="utf-8")
        Path(folder, "mine/agent/idle.yaml").write_text("code: idle.py\n", encoding="utf-8")
        mine = f"--config-dir {folder}{os.sep}mine"

        def rates(line, episodes):
            return [ours.rate(f"{mine} {line}", episodes, seed)["rate"] for seed in range(REPEATS)]

        idle = statistics.median(rates("agent=idle protocol.max_steps=500", 200))
        row("µs a step of an agent that does nothing, the maze's included", f"{1e6 / idle:.1f}")
        slow, fast = (rates(f"env=river agent={name}", 3000) for name in ("plain_boxes", "boxes"))
        gain = statistics.median(b / a for a, b in zip(slow, fast, strict=True))
        row("Gain from compiling the manual's agent", f"{gain:.0f}×")
        waits = [first_step(folder, edit) for edit in range(REPEATS)]
        row("Seconds from an edit to the first step", f"{statistics.median(waits):.1f}")
        line = f"{mine} env=river agent=plain_boxes protocol.episodes=1 workers=1"
        ours.command(line)  # which may compile
        more = [ours.command(f"{line} seeds=21")[0] - ours.command(line)[0] for _ in range(REPEATS)]
        row("Seconds for each further seed of one episode", f"{statistics.median(more) / 20:.2f}")


def in_own_loop(name, seed, episodes):
    """µs that `act` and `learn` take together in maze3."""
    env, spent, steps = gymnasium.make("adaptrl/Maze3-v0"), 0.0, 0
    agent = adaptrl.make_agent(name, env, seed)
    agent.act(env.reset(seed=seed)[0], learning=True)  # compiles
    agent.end_episode()
    for _ in range(episodes):
        (observation, _), is_over = env.reset(), False
        while not is_over:
            before_act = time.perf_counter()
            action = agent.act(observation, learning=True)
            before_step = time.perf_counter()
            after, reward, terminated, truncated, _ = env.step(action)
            before_learn = time.perf_counter()
            agent.learn(observation, action, reward, after, terminated, truncated)
            spent += time.perf_counter() - before_learn + before_step - before_act
            observation, is_over, steps = after, terminated or truncated, steps + 1
    return 1e6 * spent / steps


def library(episodes=100):
    head("Agent on maze3", "µs a step in the runner", "`act` and `learn`", "More")
    for name in AGENTS:
        pairs = []
        for seed in range(3):
            trainer = ours.learning(f"env=maze3 agent={name}", episodes, seed)
            while not trainer.advance():
                pass
            inside = 1e6 * trainer.cpu_seconds / trainer.loop.rows["steps"].sum()
            pairs.append((inside, own := in_own_loop(name, seed, episodes), own - inside))
        row(f"`{name}`", *(f"{statistics.median(side):.1f}" for side in zip(*pairs, strict=True)))
