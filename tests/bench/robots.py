"""`make bench-deep`, second part: `multiscale` beside Stable-Baselines3's SAC and PPO, on robots.

Usage: robots.py SEEDS [OUT]. The three take turns, seed by seed, and finished seeds are reused.
CPU time is that of learning, with the env's; it leaves out imports, compiling and tests.
"""

import sys
from statistics import mean
from typing import NamedTuple

from llvmlite.binding import get_host_cpu_name
from tables import head, row

import adaptrl
from adaptrl.runs.episodes import read_header
from adaptrl.runs.folder import RunFolder

ENVS = "Hopper-v5", "HalfCheetah-v5"
SECONDS, EPISODES = 300, 20
# The library's defaults are those of both papers for these tasks. PPO counts on normalised states.
AGENTS = {
    "multiscale": ["agent=multiscale"],
    "SAC": ["agent=sb3_sac"],
    "PPO": ["agent=sb3_ppo", "env.wrappers=[gymnasium.wrappers.NormalizeObservation]"],
}
# A run of so many steps tells how many fit into the time.
PILOT_STEPS = {"multiscale": 500_000, "SAC": 4000, "PPO": 20 * 2048 + 1}


class Result(NamedTuple):
    steps: int
    cpu_seconds: float
    score: float


def learn(agent, env, seed, steps):
    words = f"env={env}", f"first_seed={seed}", f"protocol.total_steps={steps}", "protocol.tests=0"
    run = adaptrl.train(*AGENTS[agent], *words, f"out={out}").run[0]
    header = read_header(RunFolder(run).file("episodes", seed))
    played = adaptrl.evaluate(run, episodes=EPISODES)
    return Result(steps, header["cpu_seconds"], played[played.seed == seed].total_reward.mean())


def learn_for_the_time(agent, env, seed):
    pilot = learn(agent, env, 0, PILOT_STEPS[agent])
    return learn(agent, env, seed, int(round(pilot.steps * SECONDS / pilot.cpu_seconds, -3)))


def print_row(env, agent, results, *more):
    seconds = mean(result.cpu_seconds for result in results)
    scores = ", ".join(f"{result.score:.0f}" for result in results)
    row(env, agent, f"{results[0].steps:,}", f"{seconds:.1f}", scores, *more)


seeds, out = range(int(sys.argv[1])), sys.argv[2] if sys.argv[2:] else "runs/bench-robots"
timed = {(env, agent): [] for env in ENVS for agent in AGENTS}
matched = {env: [] for env in ENVS}  # multiscale, with the steps that SAC had
for seed in seeds:
    for env in ENVS:
        for agent in AGENTS:
            timed[env, agent].append(learn_for_the_time(agent, env, seed))
        matched[env].append(learn("multiscale", env, seed, timed[env, "SAC"][-1].steps))

print(f"{get_host_cpu_name()}; returns are over {EPISODES} frozen episodes a seed")
head("Env", "Agent", f"Steps that fit into {SECONDS} s", "CPU-s", "Each seed's return")
for (env, agent), results in timed.items():
    print_row(env, agent, results)
head("Env", "Agent", "SAC's steps", "CPU-s", "Each seed's return", "SAC's CPU over ours")
for env, ours in matched.items():
    theirs = timed[env, "SAC"]
    ratio = sum(each.cpu_seconds for each in theirs) / sum(each.cpu_seconds for each in ours)
    print_row(env, "multiscale", ours, f"{ratio:.0f}×")
