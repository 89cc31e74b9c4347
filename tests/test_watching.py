"""Watching a run: the progress bar, recent scores in `status`, and TensorBoard's files."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import adaptrl, assert_same_results, job, only_run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from adaptrl.core.errors import UserError
from adaptrl.engine.progress import Position, Progress
from adaptrl.engine.trainer import Trainer
from adaptrl.run import run

pytestmark = pytest.mark.usefixtures("nothing_new_compiled")

GNG = "agent=gng_q_plus protocol.max_steps=30"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_sums_over_seeds_and_has_a_score_for_each_running_setting(monkeypatch):
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    maze, puddle = (job(f"env={env} protocol.episodes=100") for env in ("maze1", "puddle_world"))
    progress = Progress()
    progress.expect([maze.protocol] * 3)

    def screen(message):  # a message draws the bar again
        terminal.seek(0), terminal.truncate()
        progress.hear(maze, 0, message)
        return re.sub(" +", " ", terminal.getvalue())

    for own, seed, *news in (maze, 0, 10, 99), (maze, 1, 20, 30), (maze, 0, 35, 40):
        progress.hear(own, seed, Position(*news))
    progress.hear(puddle, 0, Position(5, -0.25))
    shown = screen("compiling")
    assert "compiling" in shown and "60/300 episodes" in shown and not screen("compiling")
    assert f"recent steps 35.0 {maze.title}" in shown
    assert "recent return -0.250 env=puddle_world" in shown
    progress.hear(puddle, 0, Position(100, None))
    assert "puddle" not in screen("done")
    progress.close()


def test_status_has_the_recent_score_and_a_report_says_that_more_is_coming(
    monkeypatch, capsys, no_report_pictures
):
    advance, line = Trainer.advance, "env=puddle_world agent=grid_q protocol.max_steps=9"

    def watched(trainer):
        if (trainer.seed, trainer.clock.episode) == (1, 24):
            assert [run(["status"]), run(["report"])] == [0, 0]
        return advance(trainer, until=trainer.clock.episode // 2 * 2 + 2) and trainer.is_finished

    monkeypatch.setattr(Trainer, "advance", watched)
    monkeypatch.setattr("adaptrl.runs.heartbeat.INTERVAL", 0)
    adaptrl(f"{line} protocol.episodes=13 seeds=2 workers=1")
    tests = pd.read_parquet(only_run("runs") / "episodes").query("seed == 1 and phase == 'test'")
    said = capsys.readouterr()
    recent = re.search(r"1 of 2 .* recent return (\S+); seed 1 running", said.out)[1]
    assert float(recent) == pytest.approx(tests.total_reward[2:12].mean(), abs=0.05)
    assert "it lacks seed 1" in said.err and "still running" in said.err


def scalars(folder, seed=0):
    reader = EventAccumulator(str(folder / f"tensorboard/seed_{seed:04d}")).Reload()
    return {
        tag: [(event.step, event.value) for event in reader.Scalars(tag)]
        for tag in reader.Tags()["scalars"]
    }


@pytest.mark.parametrize(
    ("protocol", "points"),
    [
        ("protocol.episodes=12", 12),
        ("protocol.episodes=700", 101),
        ("protocol=learn_test protocol.episodes=25 protocol.tests=3", 3),
        ("protocol.total_steps=1000", None),
        (
            "protocol=learn_test protocol.total_steps=1000 protocol.test_every=3",
            None,
        ),
    ],
)
def test_tensorboards_reader_finds_the_values_of_the_table(protocol, points, monkeypatch):
    monkeypatch.setattr("adaptrl.runs.heartbeat.INTERVAL", 0)  # so they come piece by piece
    adaptrl(f"{GNG} {protocol} env.start=[[0.7,0.7,1,1]] tensorboard=true")
    table = pd.read_parquet((folder := only_run("runs")) / "episodes")
    is_free = (table.phase == "test") & ("learn_test" in protocol)
    table["spent"] = table.steps.where(~is_free, 0).cumsum()
    rounds = table.query("phase == 'test'").groupby("learned").agg(
        {"steps": "mean", "neurons": "last", "spent": "last"}
    )  # fmt: skip
    rounds = rounds.set_index("spent") if "total_steps" in protocol else rounds
    found = scalars(folder)
    assert found.keys() == {"test/steps", "agent/neurons"}
    for tag, own in found.items():
        steps, values = map(list, zip(*own, strict=True))
        assert values == pytest.approx(rounds.loc[steps, tag.partition("/")[2]].tolist())
        assert steps[-1] == rounds.index[-1] and (np.diff(steps) > 0).all()
        assert len(steps) == (points or len(rounds))


def test_tensorboard_has_the_rounds_by_steps_or_else_the_learning_episodes(monkeypatch):
    monkeypatch.setattr("adaptrl.runs.heartbeat.INTERVAL", 0)
    line = f"{GNG} env.start=[[0.7,0.7,1,1]] tensorboard=true"
    adaptrl(f"{line} protocol.total_steps=100 protocol.test_every_steps=25 protocol.tests=2")
    table = pd.read_parquet(only_run("runs") / "episodes").query("phase == 'test'")
    rounds = table.groupby("run.total_steps").steps.mean()
    assert scalars(only_run("runs"))["test/steps"] == [*rounds.items()] and len(rounds) == 5
    adaptrl(f"{line} protocol.episodes=200 protocol.tests=0 out=online")
    steps = pd.read_parquet(only_run("online") / "episodes").steps
    found = dict(scalars(only_run("online"))["learn/steps"])
    assert [found[n] for n in (1, 2, 4, 200)] == [*steps[:2], steps[2:4].mean(), steps[198:].mean()]


def test_events_change_no_result_and_follow_the_stored_seed():
    line = f"{GNG} protocol.episodes=9"
    adaptrl(f"{line} tensorboard=true out=watched")
    adaptrl(line)
    plain, watched = only_run("runs"), only_run("watched")
    assert plain.name == watched.name and not (plain / "tensorboard").exists()
    assert_same_results(plain, watched)
    for more in "", "", "force=true":  # reused, reused again, and computed again
        adaptrl(f"{line} tensorboard=true {more}")
        assert scalars(plain) == scalars(watched)
    adaptrl(f"{line} force=true")
    assert not [*plain.glob("tensorboard/*")]


def test_without_the_extra_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install '\.\[tensorboard\]'"):
        adaptrl(f"{GNG} tensorboard=true")
    assert not Path("runs").exists()
