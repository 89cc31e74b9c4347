"""Budgets of steps, and reports along steps."""

import numpy as np
import pandas as pd
import pytest
from reports import Report, write_run
from support import PlainTrainer, adaptrl, assert_same_results, finish, job, only_run, play, table

from adaptrl.engine.checkpoints import resume, save_checkpoint

LINE = "env=gridworld env.step_size=0.25 agent=tile_coding protocol.max_steps=40"
PROTOCOLS = [
    "protocol=alternating",
    "protocol.test_every=3 protocol.tests=2",
    "protocol=learn_test protocol.test_every=4 protocol.tests=3",
]
pytestmark = pytest.mark.usefixtures("no_report_pictures")


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("budget", [1, 150, 333])
def test_a_run_ends_with_the_episode_that_spends_its_budget_and_a_round_of_tests(protocol, budget):
    trainer = play(f"{LINE} {protocol} protocol.total_steps={budget}")
    rows, plan = table(trainer), trainer.job.protocol
    spent = rows.steps.where(~(rows.is_test & plan.frozen_tests), 0).cumsum()
    spender = spent.searchsorted(budget)
    assert rows.is_test.iloc[spender + 1 :].all() and rows.is_test.tail(plan.tests).all()
    by_episodes = play(f"{LINE} {protocol} protocol.episodes={rows.learned[spender]}")
    pd.testing.assert_frame_equal(rows, table(by_episodes))


def test_episodes_limit_a_budget_only_if_they_are_given(tmp_path):
    assert job("env=maze4 protocol.total_steps=9").protocol.episodes is None
    assert table(play(f"{LINE} protocol.total_steps=9000 protocol.episodes=3")).learned.max() == 3
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/x.yaml").write_text("# @package _global_\nprotocol: {episodes: 1000}")
    line = f"--config-dir {tmp_path} +experiment=x protocol.total_steps=9"
    assert job(line).protocol.episodes == 1000


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_budget_resumes_from_any_step(protocol, tmp_path):
    made = job(f"{LINE} {protocol} protocol.total_steps=333 out={tmp_path}")
    broken, said = PlainTrainer(made, 0), []
    while not broken.advance(7):
        assert len(said) < 200
        save_checkpoint(broken)
        resume(broken := PlainTrainer(made, 0), said.append)
    assert all("resumes" in line for line in said) and len(said) > 40
    pd.testing.assert_frame_equal(table(broken), table(finish(PlainTrainer(made, 0))))


@pytest.mark.parametrize("protocol", [PROTOCOLS[0], PROTOCOLS[2]])
@pytest.mark.parametrize(
    ("shorter", "longer"),
    [("total_steps=150", "total_steps=700"), ("total_steps=150", "total_steps=151"),
     ("episodes=5", "total_steps=700"), ("total_steps=150", "episodes=30")],
)  # fmt: skip
def test_a_budget_lengthens_like_episodes(protocol, shorter, longer, tmp_path, capsys):
    line = f"{LINE} {protocol} seeds=3"
    adaptrl(f"{line} protocol.{shorter} out={tmp_path}/a")
    (first,) = tmp_path.glob("a/*/*/*")
    adaptrl(f"{line} protocol.{longer} out={tmp_path}/a")
    assert "continuing from" in capsys.readouterr().err
    adaptrl(f"{line} protocol.{longer} out={tmp_path}/b")
    assert_same_results(*set(tmp_path.glob("a/*/*/*")) - {first}, only_run(tmp_path / "b"))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_summary_and_the_report_agree_along_steps(protocol, tmp_path, capsys):
    line = f"{LINE} {protocol} protocol.total_steps=2000 seeds=3 out={tmp_path}"
    for _ in "computed", "reused":
        adaptrl(line)
    printed, result = capsys.readouterr().out, Report(tmp_path)
    for row in map(result.row, ("first", "last")):
        assert (row.x, row.window) == ("steps", 200)
        assert printed.count(f"{row.mean:.1f} ± {row.sd:.1f}") == 2


def test_old_runs_are_read_along_steps_and_cut_to_the_shortest(tmp_path):
    # A round is 10 learning episodes of 777 steps, and a frozen test that costs nothing.
    write_run(tmp_path / "a", lambda _, learned: learned, episodes=200, every=10)
    result = Report(tmp_path, "--x", "steps", "--window", 2 * 7770)
    assert [result.row(m).mean for m in ("first", "last", "area")] == pytest.approx([15, 195, 105])
    assert Report(tmp_path, "--x", "steps", "--until", 5 * 7770).row().mean == 50

    # Unfrozen tests count, so a pair of episodes is 800 steps here, and 1000 there.
    for name, steps in ("quick", 23), ("slow", 223):
        write_run(tmp_path / "b" / name, lambda *_, n=steps: n, agent={"name": name})
    result = Report(tmp_path / "b", "--x", "steps")
    assert "cut to the 160,000 steps of the shortest" in result.text
    assert result.csv("summary", "area")["mean"].tolist() == [23, 223]


def test_area_sees_the_early_learning_that_curve_misses(tmp_path):
    for name, needed in ("quick", 10), ("slow", 80):
        steps = lambda _, learned, n=needed: np.where(learned <= n, 500, 20)  # noqa: E731
        write_run(tmp_path / name, steps, agent={"name": name})
    result = Report(tmp_path)
    assert result.csv("summary", "curve")["mean"].tolist() == [20, 20]
    assert result.csv("summary", "area")["mean"].tolist() == pytest.approx([44, 212])


def test_envs_with_equal_settings_do_not_share_the_score_of_random_actions(uncompiled_here, capsys):
    line = "agent=grid_q protocol.total_steps=1 protocol.tests=1 protocol.max_steps=30"
    adaptrl(f"-m env=cart_pole_v1,acrobot_v1 {line}")
    note = next(line for line in capsys.readouterr().out.split("\n") if "Note: env=acro" in line)
    assert note.endswith("scores about -30.")
