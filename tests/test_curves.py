"""The measures of agents whose true learning curves are known."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from own_code import write_agent
from reports import Report, only_comparison, write_run
from support import adaptrl, only_run

from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("no_report_pictures", "nothing_new_compiled")

# Each step pays the action's number.
FLAT = """
import gymnasium
import numpy as np

class Flat(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        return np.zeros(1), {}

    def step(self, action):
        return np.zeros(1), float(action), False, False, {}

gymnasium.register("Flat-v0", Flat, max_episode_steps=20)
"""
# Its tests pay nothing until it has learned from `turn` steps, and its learning until `online`.
LATE = """
from adaptrl.extend import AgentSettings

class Late:
    def __init__(self, settings):
        self.turn, self.online, self.steps = settings.turn, settings.online, 0

    def predict(self, state, values):
        values[:] = 0.5, self.steps >= self.turn

    def act(self, state, learning, rng):
        return int(self.steps >= self.online)

    def learn(self, *step):
        self.steps += 1

    def measure(self, sizes):
        sizes[:] = self.steps if self.steps > 500 else float("nan")
        1 / self.steps  # it counts on having made a step

class Settings(AgentSettings):
    turn: int
    online: int
    columns = {"loss": float, "count": int}

    def build(self, space, rng):
        return Late(self)
"""
LINE = "--config-dir mine agent=own env=flat:Flat-v0 protocol.total_steps=1000"


@pytest.fixture(autouse=True)
def late_learner(nothing_new_compiled):
    Path("flat.py").write_text(FLAT)
    write_agent(LATE, "turn: 330\nonline: 600")


def means(*flags):
    report = Report(Path("runs"), *flags)
    return {name: report.row(name).mean for name in ("first", "last", "area")}, report


@pytest.mark.parametrize("turn", [121, 330, 879])
@pytest.mark.parametrize("schedule", ["", "protocol.test_every_steps=10"])
def test_area_is_within_three_hundredths_of_the_range(turn, schedule):
    adaptrl(f"{LINE} agent.turn={turn} protocol.tests=1 {schedule}")
    found, _ = means()
    assert found["area"] == pytest.approx(20 * (1 - turn / 1000), abs=0.03 * 20)
    assert (found["first"], found["last"]) == (0, 20)


def test_steps_before_the_first_test_are_in_no_measure(capsys):
    adaptrl(f"{LINE} protocol.test_every=10")  # rounds at 200, 400, ..., with 0, 20, 20, ...
    assert re.search(r"tests of the first 100 steps +none", capsys.readouterr().out)
    found, report = means()
    assert np.isnan(found["first"]) and "only after 200 of 1,000" in report.row("first").why_empty
    assert found["area"] == pytest.approx((10 * 200 + 20 * 600) / 800)
    assert (report.row("area").start, report.row("area").end) == (200, 1000)
    assert "averaged from 200 to 1,000 steps" in report.text
    assert means("--until", 300)[0]["area"] == pytest.approx(5)  # half way up the line to 400


def test_a_single_round_gives_only_last():
    adaptrl(f"{LINE} protocol.test_every=999")
    found, report = means()
    assert found["last"] == 20 and np.isnan([found["first"], found["area"]]).all()
    assert "There is no first, curve or area" in report.text


def test_all_runs_of_a_comparison_cover_the_same_steps():
    # A pair of episodes is 800 steps in one, and 1000 in the other.
    write_run(Path("runs/a"), lambda *_: 23, agent={"name": "a"})
    write_run(Path("runs/b"), lambda *_: 223, agent={"name": "b"})
    assert Report(Path("runs"), "--x", "steps").csv("summary", "area").start.tolist() == [1000] * 2


def test_a_window_before_the_first_round_of_episodes_is_empty():
    write_run(Path("runs/a"), every=50)
    assert np.isnan(Report(Path("runs"), "--window", 20).row("first").mean)


def test_runs_of_two_lengths_are_compared_with_until():
    adaptrl(f"{LINE} protocol.tests=1")
    adaptrl(f"{LINE.replace('=1000', '=2000')} protocol.tests=1 agent.turn=650")
    assert "use --until 1000" in Report(Path("runs")).text
    areas = Report(Path("runs"), "--until", 1000).csv("summary", "area")
    assert areas.comparison.nunique() == 1
    assert sorted(areas["mean"]) == pytest.approx([7, 13.4], abs=0.6)


@pytest.mark.parametrize(("tests", "flags"), [(1, ["--phase", "learn"]), (0, [])])
def test_online_measures_come_from_the_learning_episodes(tests, flags):
    adaptrl(f"{LINE} protocol.tests={tests}")
    found, report = means(*flags)
    assert found == pytest.approx({"first": 0, "last": 20, "area": 8})
    assert report.row().phase == "learn"


def test_the_episode_that_the_budget_cuts_short_is_not_scored(capsys):
    adaptrl(f"{LINE.replace('=1000', '=1005')} protocol.tests=0")
    assert re.search(r"last 100 learning steps +20.0", capsys.readouterr().out)
    found, report = means()
    assert (found["last"], found["area"]) == pytest.approx((20, 8))
    assert "at the earliest after 1,000 steps" in report.text


def test_imported_tests_begin_late_even_beside_ours():
    Path("eval.csv").write_text("total_steps,return\n200,0\n600,20\n1000,20\n")
    adaptrl("import eval.csv env=flat:Flat-v0 --name Other")
    adaptrl(f"{LINE} protocol.tests=1 agent.turn=0")
    rows = Report(Path("runs")).csv("summary", "area").set_index("agent")
    assert rows["mean"].to_dict() == {"own": 20, "Other": 15} and set(rows.start) == {200}
    assert Report(Path("runs")).csv("summary", "first")["mean"].isna().all()


def test_a_run_without_tests_is_left_out_of_a_report_on_tests(capsys):
    adaptrl(f"{LINE} protocol.tests=0")
    with pytest.raises(UserError, match="no seed in runs can be reported"):
        adaptrl("report runs --phase test")
    assert "has no tests; it is left out" in capsys.readouterr().err


def test_a_continuing_task_is_scored_by_its_reward_a_step():
    adaptrl(f"{LINE} protocol.continuing=true protocol.max_steps=300 protocol.tests=1")
    found, report = means()
    assert found == pytest.approx({"first": 0, "last": 1, "area": 0.4})
    assert report.row().metric == "reward_per_step"


@pytest.mark.parametrize(("flags", "best"), [("", "turn: 100"), ("--phase learn", "online: 100")])
def test_a_search_goes_by_its_phase_and_its_winner_can_move(flags, best):
    space = "agent.turn=100,330 agent.online=100,600"
    adaptrl(f"tune {LINE} protocol.tests=1 {space} seeds=1 --trials 4 --confirm 0 {flags}")
    (search,) = Path("runs/tuning").iterdir()
    trials = pd.read_csv(search / "trials.csv")
    assert trials.score.max() == pytest.approx(18, abs=0.1)
    assert set(Report(search).csv("summary").phase) == {flags[8:] or "test"}
    winner = (search / "agent/own_tuned.yaml").read_text()
    assert best in winner and str(Path.cwd()) not in winner
    Path("mine").rename("gone")
    search.rename("moved")
    adaptrl("--config-dir moved agent=own_tuned env=flat:Flat-v0 protocol.episodes=1 out=again")


def test_a_search_refuses_a_measure_that_its_tests_cannot_give():
    line = f"tune {LINE} protocol.test_every=10 agent.turn=1,2 seeds=1 --trials 1 --score first"
    with pytest.raises(UserError, match="--score first cannot be measured"):
        adaptrl(line)


def test_an_agents_column_may_have_gaps(capsys):
    for _ in "computed", "reused":
        adaptrl(f"{LINE} protocol.tests=1 seeds=2 reuse=true")
        assert re.search(r"loss +1000.0 ± 0.0\n +count +1000.0", capsys.readouterr().out)
    rows = pd.read_parquet(only_run("runs") / "episodes")
    assert rows["count"].isna().equals(rows["run.total_steps"] <= 500)
    for column in "loss", "count":
        found, report = means("--metric", column)
        assert found["area"] == pytest.approx((520 + 1000) / 2) and np.isnan(found["first"])
        assert "damaged" not in report.text
    assert np.isnan(means("--metric", "loss", "--phase", "learn")[0]["first"])
    (run,) = only_comparison("runs").runs
    assert np.isnan(run.curves("loss")[0]).tolist() == (run.points < 520).tolist()
