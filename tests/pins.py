"""Short trajectories, pinned to the revisions that gave them. `make pin` runs this file."""

import json
import typing

import numpy as np
import pytest
from events import eventful
from support import (
    AGENTS,
    COMPILED,
    DATA,
    ENVS,
    KINDS,
    behaviour,
    busy,
    catalogue,
    job,
    light,
    play,
)

from adaptrl.core.schema import spell

FILE = DATA / "pins.json"
WANDER = "agent=fourier agent.exploration=1 protocol.episodes=3 protocol.tests=1"
WANDER += " protocol.max_steps=100 protocol.max_test_steps=20"
TRACES = "agent.trace_decay=0.8 agent.rate_decay=0.5"
# What it takes for a switch to show, where it does not in a busy run.
OCCASIONS = {
    "retrace": "env.start=[0.1,0.1]",
    "cut_traces_first": TRACES,
    "own_rates": TRACES,
    "stopping_rule": "agent.insert_every=5",
    "forget_errors": "env=gridworld agent.insert_every=2 protocol.episodes=300",
    "bootstrap_at_goal": "env=gridworld env.goal=[0.83,0.83,1,1] agent.exploration=1",
}


def choices(settings):
    """Each switch of some settings with each of its values, and whether that is the present one."""
    for key, hint in typing.get_type_hints(type(settings)).items():
        if key == "test_env":  # Gymnasium's own envs give the same rows either way
            continue
        is_choice = typing.get_origin(hint) is typing.Literal
        for value in typing.get_args(hint) if is_choice else (False, True) * (hint is bool):
            yield key, spell(value), value == getattr(settings, key)


def switches():
    """For each other value of a switch, the pairs of a line and that line with the value."""
    for name in AGENTS:
        for key, value, is_default in choices(job(f"agent={name}").agent):
            bases = [busy(name), *([f"{busy(name)} {OCCASIONS[key]}"] if key in OCCASIONS else [])]
            if not is_default:
                yield [(base, f"{base} agent.{key}={value}") for base in bases]
    for name in ENVS:
        for key, value, is_default in choices(job(base := f"env={name} {WANDER}").env):
            if not is_default:
                yield [(base, f"{base} env.{key}={value}")]
    for key, value, is_default in choices(job(base := busy("tile_coding")).protocol):
        if not is_default:
            yield [(base, f"{base} protocol.{key}={value}")]


def lines():
    """Each agent, also through all its events; and each env, protocol and switch."""
    found = [line for pairs in switches() for pair in pairs for line in pair]
    for name in AGENTS:
        found += busy(name), eventful(name)
    for name in ENVS:
        found.append(base := f"env={name} {WANDER}")
        found += (f"{base} env.{key}={value}" for key, value, _ in choices(job(base).env))
    found += (f"{busy('tile_coding')} protocol={name}" for name in catalogue().files("protocol"))
    found.append(f"{busy('tile_coding')} protocol.total_steps=5000 protocol.frozen_tests=true")
    found.append(f"{busy('multiscale')} agent.directions=3 agent.focus=0.5")
    found.append(f"env=Pendulum-v1 {light('multiscale')} protocol.episodes=6 protocol.tests=1")
    return sorted(set(found))


def _is_compiled(line):
    """Where the tests have the machine code anyway. It gives what plain Python gives."""
    names = job(line).names
    return (names["env"] if names["env"] in KINDS else "maze3", names["agent"]) in COMPILED


def measure(line):
    trainer = play(line, compiled=_is_compiled(line))
    rows, found = behaviour(trainer)
    sums = [*np.arange(1, len(rows) + 1) @ rows, np.abs(found).sum()]
    return {"hash": trainer.job.hash, "revisions": trainer.job.revisions, "sums": sums}


def check(line, now, pinned):
    if (now["hash"], now["revisions"]) == (pinned["hash"], pinned["revisions"]):
        message = f"{line} gives other results; raise REVISION in one of {list(now['revisions'])}"
        assert now["sums"] == pytest.approx(pinned["sums"], rel=1e-9), message


if __name__ == "__main__":
    before, pins = json.loads(FILE.read_text()), {line: measure(line) for line in lines()}
    for line in pins.keys() & before.keys():
        check(line, pins[line], before[line])
    rows = (f"{json.dumps(line)}: {json.dumps(pin)}" for line, pin in pins.items())
    FILE.write_text("{\n" + ",\n".join(rows) + "\n}\n")
