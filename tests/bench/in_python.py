"""What Python costs: a plain agent in our loop, and our agents in a user's loop."""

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
from adaptrl.config.catalogue import Catalogue

sys.path.append(str(Path(__file__).parents[1]))
from manual import write_files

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
    for name in sorted(Catalogue().files("agent")):
        pairs = []
        for seed in range(3):
            trainer = ours.learning(f"env=maze3 agent={name}", episodes, seed)
            while not trainer.advance():
                pass
            inside = 1e6 * trainer.cpu_seconds / trainer.loop.rows["steps"].sum()
            pairs.append((inside, own := in_own_loop(name, seed, episodes), own - inside))
        row(f"`{name}`", *(f"{statistics.median(side):.1f}" for side in zip(*pairs, strict=True)))
