"""`make bench-deep`: `multiscale` beside Stable-Baselines3's DQN, in returns and CPU time.

Usage: deep.py PEERS_PYTHON SEEDS [OUT]. The two take turns, seed by seed, and finished seeds are
reused. CPU time is that of learning, with the env's; it leaves out imports, compiling and tests.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import mean

from llvmlite.binding import get_host_cpu_name
from tables import head, row

import adaptrl
from adaptrl.run import run
from adaptrl.runs.episodes import read_header
from adaptrl.runs.folder import RunFolder

ENVS = "Acrobot-v1", "LunarLander-v3"
STEPS, EPISODES = 100_000, 100
EVERY, TESTS = 5000, 20  # on the way, both play so many frozen episodes after each so many steps
OURS = f"agent=multiscale protocol.test_every={STEPS} protocol.tests=1"


def dqn(name, seed):
    prefix = out / "logs" / f"{name}_{seed}"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    if not Path(f"{prefix}.json").exists():
        script = Path(__file__).with_name("dqn.py")
        numbers = map(str, (STEPS, EPISODES, EVERY, TESTS))
        subprocess.check_call([python, script, name, str(seed), prefix, *numbers])
    return json.loads(Path(f"{prefix}.json").read_text()) | {"log": f"{prefix}.monitor.csv"}


def task(name):
    return ["env=gymnasium", f"env.id={name}"]


def multiscale(name, seed, steps=STEPS, episodes=EPISODES):
    place = out if steps == STEPS else f"{out}-early"  # which keeps short runs out of the report
    own = f"protocol.total_steps={steps}", f"first_seed={seed}", f"out={place}"
    folder = adaptrl.train(*task(name), *OURS.split(), *own).run[0]
    header = read_header(RunFolder(folder).file("episodes", seed))
    played = adaptrl.evaluate(folder, episodes=episodes, seeds=[seed])
    return {"cpu_seconds": header["cpu_seconds"], "return": played.total_reward.mean()}


def curve(name, seed):
    return (multiscale(name, seed, steps, TESTS) for steps in range(EVERY, STEPS + 1, EVERY))


def time_to(goal, points):
    """The CPU time at the first point of a curve that reaches the goal, or None."""
    return next((point["cpu_seconds"] for point in points if point["return"] >= goal), None)


def listed(values):
    return ", ".join("never" if value is None else f"{value:.1f}" for value in values)


python, seeds = sys.argv[1], range(int(sys.argv[2]))
out = Path(sys.argv[3] if sys.argv[3:] else "runs/bench-deep")
found = {(name, n): (multiscale(name, n), dqn(name, n)) for n in seeds for name in ENVS}

print(
    f"{get_host_cpu_name()}; {len(seeds)} seeds; returns are over {EPISODES} frozen episodes a seed"
)
head("Env", "multiscale's returns", "DQN's", "multiscale's CPU-s", "DQN's", "Ratio")
for name in ENVS:
    ours, theirs = zip(*(found[name, seed] for seed in seeds), strict=True)
    cpu = [mean(result["cpu_seconds"] for result in side) for side in (ours, theirs)]
    cells = [listed(result["return"] for result in side) for side in (ours, theirs)]
    row(name, *cells, *(f"{seconds:.1f}" for seconds in cpu), f"{cpu[1] / cpu[0]:.0f}×")
head("Env", "DQN's mean final return", "multiscale's CPU-s to reach it", "DQN's", "Ratio")
for name in ENVS:
    theirs = [found[name, seed][1] for seed in seeds]
    goal = mean(result["return"] for result in theirs)
    ours = [time_to(goal, curve(name, seed)) for seed in seeds]
    times = [time_to(goal, result["curve"]) for result in theirs]
    # A seed of DQN that never gets there would need more than all its time.
    least = mean(time or result["cpu_seconds"] for time, result in zip(times, theirs, strict=True))
    ratio = "" if None in ours else "over " * (None in times) + f"{least / mean(ours):.0f}×"
    row(name, f"{goal:.1f}", listed(ours), listed(times), ratio)
for name in ENVS:
    logs = [found[name, seed][1]["log"] for seed in seeds]
    if status := run(["import", *logs, *task(name), "--name", "DQN", "--out", str(out)]):
        sys.exit(status)
sys.exit(run(["report", str(out)]))
