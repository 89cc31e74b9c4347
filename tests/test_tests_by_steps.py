"""Tests after every so many steps, runs without tests, and tasks without episodes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from own_code import GYM, train, write_stairs
from plain_agents import interrupt, write_drifter
from support import (
    AGENTS,
    KINDS,
    PlainTrainer,
    adaptrl,
    assert_same_results,
    busy,
    finish,
    job,
    learned,
    only_run,
    play,
    same_arrays,
    table,
)

from adaptrl.core.errors import UserError
from adaptrl.engine.checkpoints import resume, save_checkpoint

LINE = "env=gridworld env.step_size=0.25 agent=tile_coding protocol.max_steps=40"
SHORT = LINE.replace("max_steps=40", "max_steps=9")
SO_FAR = "run.total_steps"


def learning_rows(rows):
    is_test = rows.is_test if "is_test" in rows else rows.phase == "test"
    others = rows.filter(regex=r"^(episode|run|phase|protocol\.)").columns
    return rows[~is_test].drop(columns=others).reset_index(drop=True)


def plan(line):
    found = job(line).protocol
    return found.test_every, found.test_every_steps, found.frozen_tests


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("env=acrobot", (10, None, True)),
        ("env=acrobot protocol.total_steps=5000", (None, 200, True)),
        ("env=acrobot protocol.total_steps=1010", (None, 41, True)),
        ("env=acrobot protocol.total_steps=5000 protocol.test_every=10", (10, None, True)),
        ("env=acrobot protocol.total_steps=5000 protocol.test_every_steps=null", (10, None, True)),
        ("env=acrobot protocol.total_steps=5000 protocol.frozen_tests=false", (10, None, False)),
        ("env=maze1 protocol.total_steps=5000", (1, None, False)),
        ("env=maze1 protocol.total_steps=5000 protocol.frozen_tests=true", (None, 200, True)),
        ("env=maze1 protocol.test_every_steps=7", (None, 7, True)),
        ("env=maze1 protocol.total_steps=5000 protocol.continuing=true", (None, 200, True)),
        ("env=maze1 protocol.total_steps=5000 protocol.tests=0", (None, None, True)),
    ],
)
def test_when_a_protocol_tests(line, expected):
    assert plan(line) == expected


def test_a_users_file_gives_test_every_and_the_command_line_beats_it(tmp_path):
    (tmp_path / "protocol").mkdir()
    (tmp_path / "protocol/mine.yaml").write_text("defaults: [learn_test, _self_]\ntest_every: 10")
    line = f"--config-dir {tmp_path} protocol=mine protocol.total_steps=5000"
    assert plan(line) == (10, None, True)
    assert plan(f"{line} protocol.test_every_steps=50") == (None, 50, True)


@pytest.mark.parametrize(
    "pair",
    [
        "test_every=5 protocol.test_every_steps=5",
        "frozen_tests=false protocol.test_every_steps=5",
        "frozen_tests=false protocol.continuing=true",
    ],
)
def test_settings_that_exclude_each_other_are_refused(pair):
    with pytest.raises(UserError, match="leave one out"):
        job(f"protocol.{pair}")


def test_a_default_schedule_is_no_change_and_shares_its_folder():
    line = "env=acrobot protocol.total_steps=5000"
    assert job(line).changed == ("protocol.total_steps=5000",)
    assert job(f"{line} protocol.test_every_steps=200").hash == job(line).hash
    assert "protocol.test_every=10" in job(f"{line} protocol.test_every=10").changed


@pytest.mark.parametrize(("budget", "every"), [(1, 1), (30, 1), (333, 40), (320, 40), (99, 500)])
def test_rounds_come_at_exact_steps_and_the_run_ends_at_its_budget(budget, every):
    words = f"total_steps={budget} protocol.test_every_steps={every} protocol.tests=2"
    rows = table(play(f"{LINE} protocol.{words}"))
    rounds = [*range(0, budget, every), budget]
    assert rows[rows.is_test][SO_FAR].tolist() == np.repeat(rounds, 2).tolist()
    assert rows[~rows.is_test][SO_FAR].tolist() == rows[~rows.is_test].steps.cumsum().tolist()
    assert rows[~rows.is_test].steps.sum() == budget
    assert rows[SO_FAR].is_monotonic_increasing and rows.is_test.tail(2).all()


def test_tests_at_one_step_are_the_same_whatever_the_other_rounds():
    def tests(every):
        rows = table(play(f"{LINE} protocol.total_steps=600 protocol.test_every_steps={every}"))
        return rows[rows.is_test & (rows[SO_FAR] % 60 == 0)].steps.tolist()

    assert tests(20) == tests(60) and len(set(tests(60))) > 2


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("continuing", [False, True])
def test_no_agent_is_disturbed_by_tests_within_its_episodes(name, continuing):
    line = f"{busy(name)} protocol.total_steps=6000 protocol.continuing={continuing}"
    schedules = "tests=0", "test_every_steps=7 protocol.max_test_steps=9", "test_every_steps=1000"
    first, *others = (play(f"{line} protocol.{words}", compiled=True) for words in schedules)
    for other in others:
        pd.testing.assert_frame_equal(learning_rows(table(first)), learning_rows(table(other)))
        assert same_arrays(learned(first), learned(other))
        sizes = table(other)[[*other.job.agent.columns]]
        assert not (sizes < 0).any(axis=None) and sizes[1:].notna().all(axis=None)


@pytest.mark.parametrize("env", KINDS)
def test_no_env_is_disturbed_by_tests_within_its_episodes(env):
    line = f"env={env} agent=grid_q protocol.total_steps=150 protocol.max_steps=40"
    tested = f"{line} protocol.test_every_steps=13 protocol.tests=1 protocol.max_test_steps=5"
    with_tests, without = play(tested), play(f"{line} protocol.tests=0")
    pd.testing.assert_frame_equal(learning_rows(table(with_tests)), learning_rows(table(without)))
    assert same_arrays(learned(with_tests), learned(without))


NOISY = """
import random

class Stairs(Base):
    def begin(self):
        self.sum = 0.0

    def step(self, action):
        self.sum += random.random() + np.random.random() + self.np_random.random()
        self.sum += self.observation_space.sample().item()
        return super().step(action)

    def pay(self):
        return self.sum
"""


@pytest.mark.parametrize("agent", ["", "--config-dir mine agent=own"])
@pytest.mark.parametrize("test_env", ["copy", "new"])
def test_users_code_that_draws_from_global_generators_is_not_disturbed(
    agent, test_env, nothing_new_compiled
):
    write_stairs(NOISY)
    write_drifter()
    line = f"{GYM} {agent} env.test_env={test_env} protocol.total_steps=200"
    line = line.replace("agent=grid_q", "") if agent else line
    tested = train(f"{line} protocol.test_every_steps=25 protocol.tests=1")
    pd.testing.assert_frame_equal(
        learning_rows(tested), learning_rows(train(f"{line} protocol.tests=0"))
    )


def test_each_round_within_an_episode_gets_a_new_copy_of_the_env(nothing_new_compiled):
    write_stairs("""
class Stairs(Base):
    t = 0
    def reset(self, **arguments):
        self.copied_at = self.t
        return super().reset(**arguments)
    def pay(self):
        return self.copied_at
""")
    rows = train(f"{GYM} protocol.total_steps=50 protocol.test_every_steps=20 protocol.tests=1")
    assert rows[rows.phase == "test"].total_reward.tolist() == [0, 20, 40, 50]


@pytest.mark.parametrize(
    "protocol",
    [
        "test_every_steps=23 protocol.tests=2",
        "tests=0",
        "continuing=true protocol.test_every_steps=23",
        "continuing=true protocol.test_every=2",
    ],
)
def test_it_resumes_from_any_step(protocol, tmp_path):
    made = job(f"{SHORT} protocol.{protocol} protocol.total_steps=333", f"out={tmp_path}")
    broken, said = PlainTrainer(made, 0), []
    while not broken.advance(7):
        save_checkpoint(broken)
        resume(broken := PlainTrainer(made, 0), said.append)
    assert all("resumes" in line for line in said) and 40 < len(said) < 200
    whole = finish(PlainTrainer(made, 0))
    pd.testing.assert_frame_equal(table(broken), table(whole))
    assert same_arrays(learned(broken), learned(whole))


def test_a_plain_agent_on_a_users_env_resumes_to_the_same_rows(nothing_new_compiled, capsys):
    write_stairs(NOISY)
    write_drifter()
    line = "env=stairs:Stairs-v0 --config-dir mine agent=own protocol.total_steps=400"
    line += " protocol.test_every_steps=70 protocol.tests=1 reuse=true"
    interrupt(line, after=6)
    adaptrl(line)
    assert "resumes from its checkpoint" in capsys.readouterr().err
    adaptrl(f"{line} out=whole")
    assert_same_results(only_run("runs"), only_run("whole"))


@pytest.mark.parametrize(
    ("length", "words"), [("episodes", "continuing from"), ("total_steps", "starts afresh")]
)
def test_a_longer_run_has_the_rows_of_an_unbroken_one(length, words, uncompiled_here, capsys):
    line = f"{SHORT} protocol.test_every_steps=20 protocol.{length}="
    adaptrl(f"{line}25")
    shorter = only_run("runs")
    adaptrl(f"{line}50")
    assert words in capsys.readouterr().err
    adaptrl(f"{line}50 out=whole")
    assert_same_results(*set(Path().glob("runs/*/*/*")) - {shorter}, only_run("whole"))


def test_a_longer_run_under_the_default_schedule_says_that_it_starts_afresh(
    uncompiled_here, capsys
):
    for budget in 50, 100:
        adaptrl(f"{SHORT} protocol.frozen_tests=true protocol.total_steps={budget}")
        assert ("starts afresh" in capsys.readouterr().err) == (budget == 100)


def test_rerun_keeps_the_schedule_unless_it_is_told_another(uncompiled_here):
    adaptrl(f"{LINE} protocol.total_steps=100 protocol.frozen_tests=true")
    adaptrl(f"rerun {only_run('runs')} out=again")
    assert_same_results(only_run("runs"), only_run("again"))
    adaptrl(f"rerun {only_run('runs')} protocol.total_steps=200 out=longer")
    direct = job(f"{LINE} protocol.total_steps=200 protocol.frozen_tests=true")
    assert only_run("longer").name.endswith(direct.hash)
    adaptrl(f"rerun {only_run('runs')} protocol.test_every=2 out=other")
    assert SO_FAR not in pd.read_parquet(only_run("other") / "episodes")


def test_a_continuing_task_is_never_reset(nothing_new_compiled):
    write_stairs("""
class Stairs(Base):
    def step(self, action):
        self.t += 1
        return np.zeros(1), float(self.t), False, False, {}
""")
    line = f"{GYM} env.kwargs.max_episode_steps=10 protocol.total_steps=35 protocol.continuing=true"
    rows = learning_rows(train(line))
    assert rows.steps.tolist() == [10, 10, 10, 5]
    assert rows.total_reward.tolist() == [55, 155, 255, 165]


def test_the_cap_of_a_continuing_task_changes_nothing_but_the_rows():
    line = "env=pendulum_v1 agent=grid_q protocol.total_steps=300 protocol.continuing=true"
    short, long = (play(f"{line} protocol.tests=0 protocol.max_steps={cap}") for cap in (7, 300))
    assert same_arrays(learned(short), learned(long))
    assert table(short).total_reward.sum() == pytest.approx(table(long).total_reward.item())


def test_a_terminal_state_still_ends_an_episode_of_a_continuing_task():
    line = "env=cart_pole_v1 agent=grid_q protocol.total_steps=200 protocol.tests=0"
    rows = table(play(f"{line} protocol.continuing=true"))
    pd.testing.assert_frame_equal(rows, table(play(line)))
    assert rows.terminated.sum() > 2
