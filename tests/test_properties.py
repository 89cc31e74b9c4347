"""Rules that must hold for any input, tried on inputs that Hypothesis draws from a fixed seed."""

import contextlib
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support import AGENTS, assert_same_results, job, light

from adaptrl.config.command import Command
from adaptrl.core.errors import UserError
from adaptrl.engine.checkpoints import resume, save_checkpoint
from adaptrl.engine.execute import execute
from adaptrl.engine.trainer import Trainer
from adaptrl.importing.finding import Options, read_logs

pytestmark = pytest.mark.usefixtures("uncompiled_here")


def examples(count):
    """The same examples in every run. Each makes its own folder, so they may share a fixture."""
    unchecked = list(HealthCheck)
    return settings(
        max_examples=count, derandomize=True, database=None, deadline=None,
        suppress_health_check=unchecked,
    )  # fmt: skip


@contextlib.contextmanager
def new_folder():
    with tempfile.TemporaryDirectory(dir=".") as folder:
        yield Path(folder)


def finish(line, out):
    made = job(line, f"out={out}")
    (results,) = execute([made], Command())
    assert not results[0].failure
    return made.folder.path


PROTOCOLS = [
    "protocol=alternating",
    "protocol=learn_test protocol.test_every=2 protocol.tests=2",
    "protocol=learn_test protocol.test_every=3 protocol.tests=1 protocol.frozen_tests=false",
]


@examples(20)
@given(
    name=st.sampled_from(AGENTS),
    protocol=st.sampled_from(PROTOCOLS),
    in_steps=st.booleans(),
    # Each stage: by how much the run grows, and after how many steps it is stopped, each time.
    stages=st.lists(
        st.tuples(st.integers(1, 3), st.lists(st.integers(1, 25), max_size=3)),
        min_size=1, max_size=3,
    ),
)  # fmt: skip
def test_any_stops_and_lengthenings_equal_an_unbroken_run(name, protocol, in_steps, stages):
    base = f"env=gridworld env.step_size=0.3 {light(name)} {protocol} protocol.max_steps=8"
    length = 0
    with new_folder() as folder:
        for growth, stops in stages:
            length += growth
            budget = f"total_steps={7 * length}" if in_steps else f"episodes={length}"
            line = f"{base} protocol.{budget}"
            for steps in stops:
                trainer = Trainer(job(line, f"out={folder}/broken"), 0)
                resume(trainer, print)
                if not trainer.advance(steps):
                    save_checkpoint(trainer)
            broken = finish(line, folder / "broken")
        assert_same_results(broken, finish(line, folder / "unbroken"))


def spellings(value):
    """Ways to type one number."""
    forms = [repr(value), f"{value:e}", f"{value:.8f}", f"+{value}", f"'{value}'"]
    forms += [str(int(value))] * (value == int(value)) + [repr(value)[1:]] * (0 < value < 1)
    return st.sampled_from(forms)


SETTINGS = {
    "agent.tilings": st.sampled_from([1.0, 4.0, 16.0, 100.0]),
    "agent.discount": st.sampled_from([0.5, 0.95, 1.0]),
    "agent.exploration": st.sampled_from([0.0, 0.1, 0.125, 1.0]),
    "env.step_size": st.sampled_from([0.05, 0.25]),
    "protocol.episodes": st.sampled_from([10.0, 1000.0]),
}
NO_PART_OF_THE_HASH = ["seeds=3", "first_seed=2", "workers=1", "force=true", "checkpoint_every=1"]


@examples(20)
@given(chosen=st.fixed_dictionaries({}, optional=SETTINGS), data=st.data())
def test_equal_settings_have_one_hash_however_they_are_spelt(chosen, data):
    plain = job("env=gridworld agent=tile_coding", *(f"{k}={v:g}" for k, v in chosen.items()))
    words, own = ["env=gridworld", "agent=own"], ["defaults: [tile_coding]"]
    for key, value in chosen.items():
        text = data.draw(spellings(value))
        if key.startswith("agent.") and data.draw(st.booleans()):
            own.append(f"{key.removeprefix('agent.')}: {text}")
        else:
            words.append(f"{data.draw(st.sampled_from(['', '+', '++']))}{key}={text}")
    if data.draw(st.booleans()):  # a default, written out
        words.append(f"agent.learning_rate={plain.agent.learning_rate}")
    words += data.draw(st.sets(st.sampled_from(NO_PART_OF_THE_HASH)))
    with new_folder() as folder:
        (folder / "agent").mkdir()
        line_end = data.draw(st.sampled_from(["\n", "\r\n"]))
        (folder / "agent/own.yaml").write_bytes(line_end.join(own).encode("utf-8-sig"))
        spelt = job(f"--config-dir={folder}", *data.draw(st.permutations(words)))
    assert spelt.hash == plain.hash
    assert job("env=gridworld agent=tile_coding agent.discount=0.94").hash != plain.hash


def assert_is_clean(refusal, name):
    """One line that names the file."""
    assert "\n" not in str(refusal) and name in str(refusal)


def corrupted(text):
    """A valid file with a few characters put in, changed or taken out."""
    junk = st.sampled_from(["", *"#.GS%P \t\r\n,;\"'-e0179x\0\xa0é", "nan", "\ufeff"])
    edits = st.lists(st.tuples(st.integers(0, len(text)), st.integers(0, 2), junk), max_size=4)

    def edited(changes):
        found = text
        for at, dropped, added in changes:
            found = found[:at] + added + found[at + dropped :]
        return found.encode()

    return edits.map(edited) | st.binary(max_size=40)


@examples(120)
@given(corrupted("#######\n#S..#.#\n#.#...#\n#...#G#\n#######\n"))
def test_a_map_gives_a_maze_that_can_be_solved_or_a_clean_refusal(content):
    Path("map.txt").write_bytes(content)
    try:
        made = job("env.map=map.txt agent=grid_q")
    except UserError as refusal:
        assert_is_clean(refusal, "map.txt")
    else:
        assert 0 < made.env.optimum().steps < np.inf


TABLE = "seed,steps,return\n0,12,-12.5\n0,9,-9\n1,20,-20\n1,7,-7.25\n"
MONITOR = '#{"t_start": 1.5, "env_id": "A-v0"}\nr,l,t\n-12.5,12,0.1\n-9,9,0.2\n-20,20,0.4\n'


@examples(200)
@given(corrupted(TABLE) | corrupted(MONITOR))
@example(MONITOR.replace("1.5", "1.500.000").encode())
def test_a_log_gives_numbers_that_it_holds_or_a_clean_refusal(content):
    Path("log.csv").write_bytes(content)
    try:
        logs = read_logs([Path("log.csv")], Options({}, None, None, None), cap=10**6)
    except UserError as refusal:
        assert_is_clean(refusal, "log.csv")
        return
    text = content.decode(errors="replace")
    written = {float(x) for x in re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", text)}
    assert logs
    for rows in (log.rows for log in logs):
        assert len(rows) and {*rows.total_reward} <= written
        assert "steps" not in rows or (rows.steps >= 1).all()
