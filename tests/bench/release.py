"""What users wait for, beside the latest release. The two versions take turns."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import ours
from tables import head, row

ROOT, COMMIT, REPEATS = Path(__file__).parents[2], "02fd441", 3
WALL, CPU = range(2)
HEADLINE = "env=maze3 agent=xcsf_rtc seeds=10"
GYMNASIUM = "env=gymnasium env.id=Acrobot-v1 agent=cmac seeds=6 protocol.episodes=100"
MANY = "agent=tile_coding protocol.episodes=20 protocol.max_steps=50 seeds=1000"
SWEEP = "-m env=cart_pole_v1,mountain_car_v0,acrobot_v1 agent=multiscale,cmac"
SWEEP += " protocol.total_steps=2000"
FIGURES = "figures lanzi --seeds 2 protocol.episodes=100 protocol.max_steps=100"
FIGURES += " protocol.max_test_steps=100"


def compiling(line):
    def seconds(source, folder):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (ours.command(line, cache, source)[CPU] for _ in range(2))
        return cold - warm

    return seconds


def afresh(line, clock):
    return lambda source, folder: ours.command(line, source=source)[clock]


def again(line, clock):
    return lambda source, folder: ours.command(line, source=source, folder=folder)[clock]


def each_figure(source, folder):
    seconds = again(FIGURES, WALL)(source, folder)
    return seconds / len([*folder.glob("runs/figures/**/*.png")])


COMPILING = {  # these are long, so each is timed once
    "Compiling `xcsf_rtc`, CPU-s": compiling("env=maze3 protocol.episodes=1"),
    "Compiling `multiscale` and `cmac` for three twins, CPU-s": compiling(SWEEP),
}
WORK = {
    f"`{HEADLINE}`, s": afresh(HEADLINE, WALL),
    "The same, when its seeds are stored, s": again(HEADLINE, WALL),
    "Six seeds of `cmac` on `Acrobot-v1`, s": afresh(GYMNASIUM, WALL),
    "Repeating a finished command of 1000 seeds, CPU-s": again(MANY, CPU),
    "Redrawing `figures`, s for each": each_figure,
}


def release(chosen=()):
    head("Work", f"At {COMMIT}", "Now", "Gain")
    with tempfile.TemporaryDirectory() as home:
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT, *ours.PARTS])
        subprocess.run(["tar", "-x", "-C", home], input=archive, check=True)
        for name, measure in (COMPILING | WORK).items():
            if chosen and not any(word in name for word in chosen):
                continue
            sides = [(source, Path(tempfile.mkdtemp(dir=home))) for source in (home, ROOT)]
            rounds = [[measure(*side) for side in sides]]
            if name in WORK:  # that round has compiled, and made the runs that are to be reused
                rounds = [[measure(*side) for side in sides] for _ in range(REPEATS)]
            medians = (f"{statistics.median(side):.3g}" for side in zip(*rounds, strict=True))
            row(name, *medians, f"{statistics.median(old / new for old, new in rounds):.2f}×")


if __name__ == "__main__":
    release(sys.argv[1:])
