"""`make bench-deep`: `multiscale` beside Stable-Baselines3's DQN, in returns and CPU time.

Usage: deep.py PEERS_PYTHON SEEDS [OUT]. The two take turns, seed by seed, and finished seeds are
reused. CPU time is that of learning, with the env's; it leaves out imports and compiling.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import mean

from compare import head, row
from llvmlite.binding import get_host_cpu_name

import adaptrl
from adaptrl.run import run
from adaptrl.runs.episodes import read_header
from adaptrl.runs.folder import RunFolder

ENVS = "Acrobot-v1", "LunarLander-v3"
STEPS, EPISODES = 100_000, 100
# Like the peer, it plays no tests while it learns.
OURS = f"agent=multiscale protocol.total_steps={STEPS} protocol.test_every={STEPS} protocol.tests=1"


def dqn(name, seed):
    prefix = out / "logs" / f"{name}_{seed}"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    if not Path(f"{prefix}.json").exists():
        script = Path(__file__).with_name("dqn.py")
        subprocess.check_call([python, script, name, *map(str, (seed, STEPS, EPISODES)), prefix])
    return json.loads(Path(f"{prefix}.json").read_text()) | {"log": f"{prefix}.monitor.csv"}


def task(name):
    return ["env=gymnasium", f"env.id={name}"]


def multiscale(name, seed):
    folder = adaptrl.train(*task(name), *OURS.split(), f"first_seed={seed}", f"out={out}").run[0]
    header = read_header(RunFolder(folder).file("episodes", seed))
    return {"cpu_seconds": header["cpu_seconds"], "run": folder}


python, seeds = sys.argv[1], range(int(sys.argv[2]))
out = Path(sys.argv[3] if sys.argv[3:] else "runs/bench-deep")
found = {(name, n): (multiscale(name, n), dqn(name, n)) for n in seeds for name in ENVS}

print(
    f"{get_host_cpu_name()}; {len(seeds)} seeds; returns are over {EPISODES} frozen episodes a seed"
)
head("Env", "multiscale's returns", "DQN's", "multiscale's CPU-s", "DQN's", "Ratio")
for name in ENVS:
    ours, theirs = zip(*(found[name, seed] for seed in seeds), strict=True)
    played = adaptrl.evaluate(ours[0]["run"], episodes=EPISODES).groupby("seed").total_reward.mean()
    returns = played[list(seeds)], [result["return"] for result in theirs]
    cpu = [mean(result["cpu_seconds"] for result in side) for side in (ours, theirs)]
    cells = [", ".join(f"{value:.1f}" for value in side) for side in returns]
    row(name, *cells, *(f"{seconds:.1f}" for seconds in cpu), f"{cpu[1] / cpu[0]:.0f}×")
for name in ENVS:
    logs = [found[name, seed][1]["log"] for seed in seeds]
    if status := run(["import", *logs, *task(name), "--name", "DQN", "--out", str(out)]):
        sys.exit(status)
sys.exit(run(["report", str(out)]))
