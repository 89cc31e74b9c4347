"""adaptrl's side of the benchmarks: rates of the compiled loop, and times of whole commands."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from adaptrl.config.command import parse
from adaptrl.engine.trainer import Trainer

PARTS = "adaptrl", "conf", "tests/bench"  # of another version


def learning(line, episodes, seed):
    """A compiled seed that does nothing but learn."""
    only = f"protocol.episodes={episodes} protocol.test_every={episodes} protocol.tests=1"
    trainer = Trainer(parse(f"{line} {only}".split()).jobs()[0][0], seed)
    trainer.compile()
    return trainer


def rate(line, episodes, seed):
    """Steps a CPU-second; for XCSF, from when the population is full."""
    trainer, match_sets = learning(line, episodes, seed), []
    full = getattr(trainer.job.agent, "population_size", 0)
    is_xcsf = bool(full)
    while is_xcsf and trainer.learner.agent.population.counts[0].microclassifiers < full:
        assert not trainer.advance(500), "the population never filled"
    steps = trainer.loop.rows["steps"]
    before, trainer.cpu_seconds = steps.sum(), 0.0
    while not trainer.advance(2000 if is_xcsf else None):
        if is_xcsf:
            match_sets.append(trainer.learner.agent.population.sizes[:-1].sum())
    return {
        "rate": (steps.sum() - before) / trainer.cpu_seconds,
        "reached": steps[-51:-1].mean(),
        "match_set": np.mean(match_sets) if is_xcsf else None,
        "size": trainer.loop.sizes[-1, 0] if trainer.job.agent.columns else None,
    }


def command(line, cache=None, source=None, folder=None):
    """Wall seconds, CPU-seconds and peak megabytes of the command, by default in an empty folder.

    `cache` is a folder for its machine code, and `source` holds another version of adaptrl.
    """
    with tempfile.TemporaryDirectory() as empty:
        env = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
        env |= {"PYTHONPATH": str(source)} if source else {}
        meter = Path(__file__).with_name("meter.py")
        call = [sys.executable, meter, sys.executable, "-m", "adaptrl", *line.split()]
        return json.loads(subprocess.check_output(call, cwd=folder or empty, env=env))


def runs_alone(line, settings):
    """Wall seconds of a new process that runs these settings in one pool."""
    code = (
        "import json, sys, gc; gc.set_threshold(100_000)\n"
        "from adaptrl.config.command import Command, single_values\n"
        "from adaptrl.config.compose import CommandCache, compose\n"
        "from adaptrl.engine.execute import execute\n"
        "from adaptrl.engine.messages import failures\n"
        "files, cache = (command := Command()).catalogue, CommandCache()\n"
        "shared = single_values(sys.argv[1].split(), files, 'no sweep')\n"
        "jobs = [compose(shared | own, files, cache) for own in json.loads(sys.argv[2])]\n"
        "assert not failures(jobs, execute(jobs, command))"
    )
    with tempfile.TemporaryDirectory() as folder:
        meter = Path(__file__).with_name("meter.py")
        call = [sys.executable, meter, sys.executable, "-c", code, line, json.dumps(settings)]
        return json.loads(subprocess.check_output(call, cwd=folder))[0]


def rate_in(source, line, episodes, seed):
    """By another version of adaptrl, and its own copy of this file."""
    code = f"import json, ours; print(json.dumps(ours.rate({line!r}, {episodes}, {seed})))"
    env, home = os.environ | {"PYTHONPATH": str(source)}, Path(source, "tests/bench")
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=env, cwd=home))
