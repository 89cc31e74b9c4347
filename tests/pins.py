"""Short trajectories, pinned to the revisions that gave them. `make pin` runs this file."""

import json
import typing

import numpy as np
import pytest
from support import AGENTS, DATA, ENVS, behaviour, busy, job, play

from adaptrl.core.schema import spell, values

FILE = DATA / "pins.json"
WANDER = "agent=fourier agent.exploration=1 protocol.episodes=3 protocol.tests=1"
WANDER += " protocol.max_steps=100 protocol.max_test_steps=20"


def lines():
    """Each agent, also with each of its switches flipped, and each env with each of its choices."""
    for name in AGENTS:
        own = values(job(f"agent={name}").agent)
        yield busy(name)
        for key in (key for key in own if isinstance(own[key], bool)):
            yield f"{busy(name)} agent.{key}={spell(not own[key])}"
    for name in ENVS:
        yield f"env={name} {WANDER}"
        for key, hint in typing.get_type_hints(type(job(f"env={name}").env)).items():
            for choice in (
                typing.get_args(hint) if typing.get_origin(hint) is typing.Literal else ()
            ):
                yield f"env={name} {WANDER} env.{key}={choice}"


def measure(line):
    trainer = play(line, compiled=WANDER not in line)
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
