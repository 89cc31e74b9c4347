"""`make bench`: adaptrl beside its peers, end to end, and at ten times the size.

Usage: compare.py PEERS_PYTHON [SECTION ...]. Prints Markdown tables of medians. The two sides of
a comparison take turns, so that a noisy machine slows both alike.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium
import numba
import ours
import pandas as pd
from in_python import algorithm, library, plain
from llvmlite.binding import get_host_cpu_name
from plain_loops import vectors
from release import release
from tables import head, row
from twins import twins

from adaptrl.engine import resources

REPEATS = 5
HEADLINE = "env=maze3 agent=xcsf_rtc seeds=10"
WORK = [
    ("env=gridworld agent=xcsf_rtc", 2000, "xcsf"),
    (
        "env=gridworld agent=xcsf_linear agent.exploration=0.1 agent.cover_range=0.25 "
        "agent.mutation_range=0.25",
        4000,
        "xcsf",
    ),
    ("env=mountain_car agent=cmac agent.trace_decay=0", 10000, "PyFixedReps + PyRlEnvs"),
    ("env=mountain_car agent=cmac", 10000, "MountainCar-v0 alone"),
    (
        "env=mountain_car agent=fourier agent.order=5 agent.learning_rate=0.001",
        10000,
        "MountainCar-v0 alone",
    ),
    ("env=acrobot agent=gng_q_plus", 20000, "Acrobot-v1 alone"),
]


def median(results, key):
    found = [result[key] for result in results if result.get(key) is not None]
    return f"{statistics.median(found):,.0f}" if found else "–"


def peers():
    head("Work", "Steps/s", "Peer", "Its steps/s", "Ratio", "Steps reached", "Match set")
    for line, episodes, peer in WORK:
        mine, theirs = [], []
        for seed in range(REPEATS):
            mine.append(ours.rate(line, episodes, seed))
            call = [sys.argv[1], Path(__file__).with_name("peers.py"), peer, str(seed)]
            theirs.append(json.loads(subprocess.check_output(call).splitlines()[-1]))
        ratio = statistics.median(a["rate"] / b["rate"] for a, b in zip(mine, theirs, strict=True))
        both = [f"{median(mine, key)} / {median(theirs, key)}" for key in ("reached", "match_set")]
        row(f"`{line}`", median(mine, "rate"), peer, median(theirs, "rate"), f"{ratio:.0f}×", *both)


def commands():
    lines = [
        "--help", "agent=tile_coding protocol.episodes=1", HEADLINE,
        "env=acrobot agent=gng_q_plus", "env=acrobot agent=gng_q_plus protocol.episodes=400000",
    ]  # fmt: skip
    head("Command", "Seconds", "CPU-seconds", "Peak MB")
    for line in lines[1:4]:
        ours.command(line)  # compiles
    rounds = [[ours.command(line) for line in lines] for _ in range(3)]
    for line, results in zip(lines, zip(*rounds, strict=True), strict=True):
        wall, cpu, memory = map(statistics.median, zip(*results, strict=True))
        row(f"`adaptrl {line}`", f"{wall:.1f}", f"{cpu:.1f}", f"{memory:.0f}")
    with tempfile.TemporaryDirectory() as cache:
        wall, cpu, memory = ours.command(HEADLINE, cache)
    row(f"`adaptrl {HEADLINE}`, compiling first", f"{wall:.1f}", f"{cpu:.1f}", f"{memory:.0f}")


def workers():
    head("Seeds", "Two workers against one")
    for seeds in 10, 40:
        line = f"env=maze3 agent=xcsf_rtc seeds={seeds} workers="
        ratios = [ours.command(f"{line}1")[0] / ours.command(f"{line}2")[0] for _ in range(3)]
        row(seeds, f"{statistics.median(ratios):.2f}×")


def growth():
    head("Work", "Classifiers or neurons", "Match set", "µs a step", "Peak MB")
    for line, episodes in [
        ("env=maze3 agent=xcsf_rtc agent.population_size=5000", 6000),
        ("env=maze3 agent=xcsf_rtc agent.population_size=50000", 6000),
        ("env=maze3 agent=xcsf_rtc reading=literal", 1000),
        ("env=continuous_world agent=gng_q agent.insert_every=1000", 10000),
        ("env=continuous_world agent=gng_q agent.insert_every=100", 10000),
    ]:
        result = [ours.rate(line, episodes, 0)]
        memory = ours.command(
            f"{line} protocol.episodes={episodes} protocol.test_every={episodes}"
        )[2]
        row(
            f"`{line}`",
            median(result, "size"),
            median(result, "match_set"),
            f"{1e6 / result[0]['rate']:.2f}",
            f"{memory:.0f}",
        )


def bridge():
    """What a step on a Gymnasium env costs beyond the env's own work, the agent's included."""
    extra, env = [], gymnasium.make("MountainCar-v0")
    for seed in range(REPEATS):
        inside = (
            1e6 / ours.rate("env=gymnasium env.id=MountainCar-v0 agent=cmac", 200, seed)["rate"]
        )
        began = time.process_time()
        for _ in range(200):
            env.reset()
            for _ in range(200):
                env.step(1)
        extra.append(inside - (time.process_time() - began) * 1e6 / 200**2)
    print(
        f"\nA step through Gymnasium costs {statistics.median(extra):.1f} µs beyond the env's own."
    )


def tuning():
    """A search, against the sweep of just its runs. Both start up once."""
    head("Work", "Seconds", "Its runs alone", "Ratio")
    line, pairs = "env=maze3 agent=tile_coding seeds=3", []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            whole = ours.command(f"tune {line} --trials 200 --confirm 0", folder=folder)[0]
            trials = pd.read_csv(next(Path(folder).glob("runs/tuning/*/trials.csv")))
            settings = trials.filter(like="agent.").to_dict("records")
            pairs.append((whole, ours.runs_alone(line, settings)))
    ratio = statistics.median(whole / alone for whole, alone in pairs)
    seconds = (f"{statistics.median(side):.1f}" for side in zip(*pairs, strict=True))
    row("200 trials of `tile_coding` on maze3", *seconds, f"{ratio:.2f}")


if __name__ == "__main__":
    print(f"{get_host_cpu_name()}, {resources.cores()} cores, Numba {numba.__version__}")
    for section in (
        peers,
        commands,
        workers,
        growth,
        bridge,
        twins,
        plain,
        algorithm,
        library,
        tuning,
        release,
        vectors,
    ):
        if section.__name__ in (sys.argv[2:] or [section.__name__]):
            began = time.monotonic()
            section()
            print(f"\n({section.__name__}: {time.monotonic() - began:.0f} s)", flush=True)
