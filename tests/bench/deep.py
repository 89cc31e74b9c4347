"""`make bench-deep`: `multiscale` beside Stable-Baselines3's DQN, in returns and CPU time.

Usage: deep.py SEEDS [OUT]. The two take turns, seed by seed, and finished seeds are reused.
CPU time is that of learning, with the env's; it leaves out imports, compiling and tests.
"""

import sys
from statistics import mean

from llvmlite.binding import get_host_cpu_name
from tables import head, row

import adaptrl
from adaptrl.run import run
from adaptrl.runs.episodes import read_header
from adaptrl.runs.folder import RunFolder

ENVS = "Acrobot-v1", "LunarLander-v3"
STEPS, EPISODES = 100_000, 100
TESTS = "protocol.test_every_steps=5000", "protocol.tests=20"
# RL Baselines3 Zoo 2.9.2 has these for both Acrobot-v1 and LunarLander-v3.
ZOO = (
    "agent.kwargs={learning_rate:0.00063,batch_size:128,buffer_size:50000,learning_starts:0,"
    "target_update_interval:250,gradient_steps:-1,exploration_fraction:0.12,"
    "exploration_final_eps:0.1,policy_kwargs:{net_arch:[256,256]}}"
)
OURS, DQN = ("agent=multiscale",), ("agent=sb3_dqn", ZOO)


class Seed:
    """One seed of one agent: its curve of tests, its final return, and its times."""

    def __init__(self, agent, env, seed):
        self.words, self.seed = (*agent, f"env={env}", f"first_seed={seed}"), seed
        rows, self.header = self.train(STEPS, *TESTS, f"out={out}")
        self.curve = rows[rows.phase == "test"].groupby("run.total_steps").total_reward.mean()
        # All seeds so far, since a run keeps only its latest evaluation for the report.
        played = adaptrl.evaluate(rows.run[0], episodes=EPISODES)
        self.score = played[played.seed == seed].total_reward.mean()
        self.cpu_seconds = self.seconds_for(STEPS)

    def train(self, steps, *words):
        rows = adaptrl.train(*self.words, f"protocol.total_steps={steps}", *words)
        return rows, read_header(RunFolder(rows.run[0]).file("episodes", self.seed))

    def seconds_for(self, steps):
        """Each of DQN's steps costs the same. Ours replays more at first, so it is run again."""
        if "test_seconds" in self.header:
            return (self.header["cpu_seconds"] - self.header["test_seconds"]) * steps / STEPS
        return self.train(steps, "protocol.tests=0", f"out={out}-untested")[1]["cpu_seconds"]

    def seconds_to(self, goal):
        """The CPU time at the first test that reaches the goal, or None."""
        reached = self.curve.index[(self.curve >= goal) & (self.curve.index > 0)]
        return self.seconds_for(int(reached[0])) if len(reached) else None


def listed(values):
    return ", ".join("never" if value is None else f"{value:.1f}" for value in values)


seeds, out = range(int(sys.argv[1])), sys.argv[2] if sys.argv[2:] else "runs/bench-deep"
found = {(env, n): (Seed(OURS, env, n), Seed(DQN, env, n)) for n in seeds for env in ENVS}
sides = {env: [*zip(*(found[env, n] for n in seeds), strict=True)] for env in ENVS}

print(
    f"{get_host_cpu_name()}; {len(seeds)} seeds; returns are over {EPISODES} frozen episodes a seed"
)
head("Env", "multiscale's returns", "DQN's", "multiscale's CPU-s", "DQN's", "Ratio")
for env, both in sides.items():
    cpu = [mean(seed.cpu_seconds for seed in side) for side in both]
    cells = [listed(seed.score for seed in side) for side in both]
    row(env, *cells, *(f"{seconds:.1f}" for seconds in cpu), f"{cpu[1] / cpu[0]:.0f}×")
head("Env", "DQN's mean final return", "multiscale's CPU-s to reach it", "DQN's", "Ratio")
for env, both in sides.items():
    goal = mean(seed.score for seed in both[1])
    ours, theirs = ([seed.seconds_to(goal) for seed in side] for side in both)
    # A seed of DQN that never gets there would need more than all its time.
    least = mean(time or seed.cpu_seconds for time, seed in zip(theirs, both[1], strict=True))
    bound = "over " if None in theirs else ""
    ratio = "" if None in ours else f"{bound}{least / mean(ours):.0f}×"
    row(env, f"{goal:.1f}", listed(ours), listed(theirs), ratio)
sys.exit(run(["report", out, "--label", "sb3_dqn=DQN"]))
