"""Lengthening and loading, for every agent in the catalogue, and killing."""

import contextlib
import signal

import numba
import numpy as np
import pytest
from forks import forked
from support import (
    AGENTS,
    PlainTrainer,
    adaptrl,
    assert_same_results,
    busy,
    job,
    only_run,
    rewrite_arrays,
    rewrite_header,
    stamps,
)

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.engine.checkpoints import resume, save_checkpoint
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import flatten, read_arrays, write_arrays
from adaptrl.runs.files import DamagedFileError
from adaptrl.runs.restore import restore

# The process kills itself, so that this happens in the middle of the seed on any machine.
KILLED = """
import os, sys
from adaptrl.engine import supervisor, trainer
from adaptrl.run import run

def save_and_die(seed, save=supervisor.save_checkpoint):
    if seed.clock.learned >= 25:
        save(seed)
        os.kill(os.getpid(), 9)

supervisor.save_checkpoint, trainer.MAX_TURN_STEPS = save_and_die, 101
run(sys.argv[1:])
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("shorter", ["20", "23 protocol=learn_test protocol.tests=3"])
@pytest.mark.parametrize("name", AGENTS)
def test_a_lengthened_run_equals_an_unbroken_one(name, shorter, capsys):
    line = f"{busy(name)} protocol.episodes={shorter}"
    adaptrl(line)
    short = only_run("runs")
    before = stamps(short)
    for out in "runs", "unbroken":
        adaptrl(f"{line} protocol.episodes=40 out={out}")
    assert_same_results(short.with_name(only_run("unbroken").name), only_run("unbroken"))
    assert stamps(short) == before
    is_snapshot = read_arrays(short / "agents/seed_0000.npz")[1]["snapshot"]
    assert ("continuing from" if is_snapshot else "starts afresh") in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "shorter"),
    [
        ("env=mountain_car agent=cmac", 60),
        ("env=acrobot agent=gng_q_plus", 60),
        ("env=continuous_world agent=gng_q", 63),  # ends within a round
    ],
)
def test_so_does_one_on_another_env(line, shorter, capsys):
    adaptrl(f"{line} protocol.episodes={shorter}")
    short = only_run("runs")
    for out in "runs", "unbroken":
        adaptrl(f"{line} protocol.episodes=100 out={out}")
    assert capsys.readouterr().err.count(f"continuing from the {shorter} episodes") == 1
    assert_same_results(short.with_name(only_run("unbroken").name), only_run("unbroken"))


def test_a_killed_run_goes_on_to_the_result_of_an_unbroken_one(capsys):
    name = "xcsf_rtc"  # that every agent goes on from a checkpoint is part of the contract
    adaptrl(f"{busy(name)} out=unbroken")
    forked(f"{busy(name)} checkpoint_every=1e-9", script=KILLED, status=-signal.SIGKILL)
    adaptrl("status")
    assert "seed 0 interrupted" in capsys.readouterr().out
    adaptrl(busy(name))
    assert "resumes from its checkpoint, after 2" in capsys.readouterr().err
    assert_same_results(only_run("runs"), only_run("unbroken"))


def spoilt(arrays):
    """Each array cut short along each axis, and each array of whole numbers far out of range."""
    for path, array in arrays.items():
        for axis in range(array.ndim):
            yield path, np.take(array, range(array.shape[axis] // 2), axis)
        for wild in (10**6, -(10**6)) if array.dtype.kind == "i" else (10**6,):
            if array.dtype.kind != "b":
                yield path, np.full_like(array, wild)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", AGENTS)
def test_a_snapshot_that_is_accepted_has_no_index_out_of_range(name):
    """With its bounds checks, compiled code raises an IndexError where it would leave an array."""
    made = job(f"{busy(name)} protocol.max_steps=15")
    trainer, refused = Trainer(made, 0), 0
    while trainer.loop.rows["steps"].sum() < 100:
        trainer.advance(7)
    arrays, template = flatten(trainer.learner.agent), PlainTrainer(made, 0).learner.agent
    for path, array in spoilt(arrays):
        try:
            agent = restore(template, arrays | {path: array})
        except ValueError:
            refused += 1
            continue
        going_on = Trainer(made, 0)
        going_on.learner.agent = agent
        going_on.resume_from(going_on.learner, restore(trainer.loop, {}), 0.0)
        with contextlib.suppress(UserError):  # it may diverge
            while going_on.clock.episode < trainer.clock.episode + 2:
                going_on.advance(7)
    assert refused


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.usefixtures("nothing_new_compiled")
def test_a_saved_agent_with_any_array_cut_short_is_refused_or_answers_alike(name):
    adaptrl(f"{busy(name)} protocol.episodes=3 protocol.max_steps=30")
    run, states = only_run("runs"), np.random.default_rng(0).random((5, 2))
    path, expected = run / "agents/seed_0000.npz", api.load_agent(run).q_values(states)
    arrays, header = read_arrays(path)
    for key, array in arrays.items():
        with path.open("wb") as file:
            write_arrays(file, arrays | {key: array[:0]}, header)
        try:
            assert np.array_equal(api.load_agent(run).q_values(states), expected)
        except DamagedFileError as error:
            assert str(path) in str(error)


@pytest.mark.parametrize("shape", [[3, 4], [2, 5]])
def test_an_agent_that_learned_in_another_space_is_refused(shape, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    adaptrl("agent=tile_coding protocol.episodes=1 protocol.max_steps=5")
    path = only_run("runs") / "agents/seed_0000.npz"
    settings = read_arrays(path)[1]["settings"]
    assert settings["shape"] == [2, 4]
    rewrite_header(path, settings=settings | {"shape": shape})
    with pytest.raises(DamagedFileError, match="was not learned with the settings"):
        api.load_agent(only_run("runs"))


@pytest.mark.parametrize("field", ["episode", "learned", "tests_due"])
@pytest.mark.parametrize("wild", [-3, 10**6])
def test_a_checkpoint_with_a_wild_clock_is_not_used(field, wild):
    made, said = job(busy("tile_coding")), []
    trainer = PlainTrainer(made, 0)
    trainer.advance(700)
    save_checkpoint(trainer)
    rewrite_arrays(made.folder.file("checkpoints", 0), {f"game.clock.{field}": np.array([wild])})
    resume(PlainTrainer(made, 0), said.append)
    assert "going on without that checkpoint" in said[0]


def test_an_agent_whose_file_lacks_an_array_is_refused_and_never_gone_on_from(monkeypatch, capsys):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    line = "agent=gng_q_plus protocol.max_steps=30"
    adaptrl(f"{line} protocol.episodes=3")
    run = only_run("runs")
    rewrite_arrays(run / "agents/seed_0000.npz", {"network.table.visits": None})
    with pytest.raises(UserError, match=r"saved without network\.table\.visits, .* force=true"):
        api.load_agent(run)
    adaptrl(f"{line} protocol.episodes=4")
    assert "going on without that shorter run" in capsys.readouterr().err
