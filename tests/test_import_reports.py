"""Imported runs in a report, beside ours."""

from pathlib import Path

import numpy as np
import pytest
from logs import load, monitor, write
from matplotlib.figure import Figure
from reports import Report, only_comparison

import adaptrl as api
from adaptrl.present.curves import draw_runs

GRID = "env=gridworld env.step_size=0.25"
POLE = "env=gymnasium env.id=CartPole-v1"
MEANS = "total_steps,return\n400,-90\n500,-70\n1000,-30\n"
pytestmark = pytest.mark.usefixtures("nothing_new_compiled", "no_report_pictures")


def test_training_episodes_are_compared_with_training_episodes():
    log = write("log.csv", "steps,return\n" + "100,-50\n" * 9 + "50,-25\n" * 2)
    load(log, words=GRID, name="DQN <b>")
    ours = api.train(
        *GRID.split(), "agent=tile_coding", "protocol=learn_test", "protocol.total_steps=2000"
    )
    result = Report(Path("runs"), "--window", 100)
    rows = result.csv("summary").set_index(["phase", "agent"])
    assert sorted(rows.index) == [
        ("learn", "DQN <b>"),
        ("learn", "tile_coding"),
        ("test", "tile_coding"),
    ]
    learning = ours[ours.phase == "learn"]
    late = learning.steps[learning.steps.cumsum().between(901, 1000)].mean()
    assert rows["mean"]["learn"].to_dict() == {"DQN <b>": 50, "tile_coding": pytest.approx(late)}
    assert rows.comparison["learn"].str.endswith("(training episodes)").all()
    assert "cut to the 1,000 steps" in result.text and "Steps per training episode" in result.text
    assert "DQN <b>" in result.text


def test_means_lie_at_their_steps_meet_our_returns_and_are_called_means():
    load(write("log.csv", MEANS), words=GRID)
    ours = api.train(
        *GRID.split(), "agent=tile_coding", "protocol=learn_test", "protocol.total_steps=1000",
        "protocol.test_every=10",
    )  # fmt: skip
    result = Report(Path("runs"), "--window", 550)
    rows = result.csv("summary").set_index(["phase", "agent"])["mean"]["learn"]
    learning = ours[ours.phase == "learn"]
    late = learning.total_reward[learning.steps.cumsum() > 450].mean()
    assert rows.to_dict() == {"DQN": -50, "tile_coding": pytest.approx(late)}
    assert "The values of DQN are means that the other library took" in result.text


def test_a_curve_is_not_drawn_before_its_first_value():
    load(write("log.csv", MEANS), words=GRID)
    axes = Figure().subplots()
    draw_runs(axes, only_comparison(Path("runs")).runs, ["DQN"])
    points = axes.lines[0].get_xydata().tolist()
    assert (points[0], points[-1]) == ([400, -90], [1000, -30])


def test_evaluations_stand_beside_our_frozen_tests():
    lengths = np.array([[10, 20], [30, 50]])
    np.savez("evaluations.npz", timesteps=[150, 300], results=lengths * 1.0, ep_lengths=lengths)
    load("evaluations.npz", words=POLE)
    api.train(*POLE.split(), "agent=grid_q", "protocol.total_steps=300")
    rows = Report(Path("runs"), "--window", 100).csv("summary").set_index("agent")
    assert (rows.comparison.nunique(), {*rows.phase}, len(rows)) == (1, {"test"}, 2)
    assert rows["mean"]["DQN"] == 40


def test_the_area_of_one_learner_is_the_same_however_often_it_was_tested():
    for every in 10, 500:
        rows = "".join(f"{steps},{steps / 2}\n" for steps in range(0, 1001, every))
        path = write(f"{every}.csv", f"total_steps,test\n{rows}")
        load(path, words=POLE, name=f"every {every}", total_reward="test")
    assert Report(Path("runs")).csv("summary", "area")["mean"].tolist() == pytest.approx([250] * 2)


def test_a_cut_before_the_first_episode_of_a_seed_never_leaves_just_the_other_seeds():
    load(write("short.csv", "steps,return\n50,1\n"), words=POLE, name="short")
    load(write("long.csv", "seed,steps,return\n0,20,1\n0,90,1\n1,70,1\n"), words=POLE)
    result = Report(Path("runs"))
    assert result.row().agent == "short"
    assert "has no training episodes in seed 1 before the cut at 50 steps" in result.text


def test_a_log_of_a_retired_env_stays_marked():
    write("monitor.csv", monitor([30], env="Pendulum-v0"))
    load("monitor.csv", words="env=gymnasium env.id=Pendulum-v1 env.actions=3")
    load("monitor.csv", words="env=gymnasium env.id=Pendulum-v0", name="SAC")
    result = Report(Path("runs"))
    assert "DQN ran on the retired Pendulum-v0" in result.text
    assert "env.id=Pendulum-v0" in result.csv("summary").set_index("agent").comparison["SAC"]
