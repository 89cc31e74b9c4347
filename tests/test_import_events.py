"""`adaptrl import` on TensorBoard's event files."""

import sys
from pathlib import Path

import numpy as np
import pytest
from logs import assert_refused, load, monitor, stored_seeds, write
from reports import Report
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

import adaptrl as api

RETURN, LENGTH = "charts/episodic_return", "charts/episodic_length"
EPISODES = {200: 200, 350: 150, 450: 100}  # each length, by the step at which it ends
pytestmark = pytest.mark.usefixtures("uncompiled_here", "no_report_pictures")


def events(folder, points, number=0, purge_step=None):
    """Write an event file of (step, tag, value). An array is written as TensorFlow 2 does it."""
    written = [Event(wall_time=1.7e9 + number, file_version="brain.Event:2")]
    if purge_step:
        written.append(Event(step=purge_step, session_log={"status": "START"}))
    for step, tag, value in points:
        is_tensor = isinstance(value, np.ndarray)
        content = {"tensor": make_tensor_proto(value)} if is_tensor else {"simple_value": value}
        written.append(Event(step=step, summary={"value": [{"tag": tag, **content}]}))
    path = Path(folder, f"events.out.tfevents.{1_700_000_000 + number}.test-box.7.0")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for event in written:
            RecordWriter(file).write(event.SerializeToString())
    return path


def cleanrl(episodes):
    pairs = episodes.items() if isinstance(episodes, dict) else episodes
    return [point for step, n in pairs for point in ((step, RETURN, -n), (step, LENGTH, n))]


def curves():
    rows = api.load_runs().sort_values("phase", key=lambda phase: phase.astype(str), kind="stable")
    return rows[["phase", "log.total_steps", "total_reward"]].to_numpy().tolist()


@pytest.mark.parametrize("first_step", [0, 1])
def test_cleanrls_folders_give_the_episodes_of_their_seeds(first_step, capsys):
    points = cleanrl({step - 1 + first_step: n for step, n in EPISODES.items()})
    others = [(0, "hyperparameters", np.array(b"|seed|")), (0, "eval/episodic_return", 5)]
    for seed in 1, 7:
        events(f"logs/MountainCar-v0__dqn__{seed}__1700000000", [*others, *points])
    write("logs/notes.txt", "went well")
    load("logs")
    assert stored_seeds("total_reward") == [[-200, -150, -100]] * 2
    assert stored_seeds("learned") == [[1, 2, 3]] * 2
    assert stored_seeds("seed") == [[1] * 3, [7] * 3]
    assert "DQN: training episodes" in capsys.readouterr().out


def test_cleanrls_runs_of_other_envs_or_algorithms_are_not_pooled():
    events("logs/MountainCar-v0__c51__1__1700000000", cleanrl(EPISODES))
    assert_refused("is a log of MountainCar-v0", "logs", words="env=Acrobot-v1")
    events("logs/MountainCar-v0__pqn__2__1700000000", cleanrl(EPISODES))
    assert_refused("seem to be of different algorithms", "logs")


def test_episodes_of_several_envs_stay_at_their_steps_and_meet_ours():
    events("a", cleanrl([(400, 100), (400, 90), (800, 20)]))
    events("b", [(400, RETURN, -100), (800, RETURN, -40)])
    load("a", "b")
    assert stored_seeds("log.total_steps") == [[400, 400, 800], [400, 800]]
    assert stored_seeds()[0] == [100, 90, 20]
    api.train("env=MountainCar-v0", "agent=grid_q", "protocol.total_steps=800")
    result = Report(Path("runs"), "--window", 100)
    rows = result.csv("summary").query("phase == 'learn'").set_index("agent")
    assert (rows.comparison.nunique(), len(rows), rows["mean"]["DQN"]) == (1, 2, -30)
    assert "are means" not in result.text


@pytest.mark.parametrize(
    ("learn", "test"),
    [
        ("rollout/ep_rew_mean", "eval/mean_reward"),
        ("train/reward", "test/reward"),
        ("train/returns_stat/mean", "test/returns_stat/mean"),
    ],
)
def test_the_usual_tags_of_means_give_training_and_tests_apart(learn, test, capsys):
    events("a", [(0, test, -9), (50, learn, np.nan), (100, learn, -7.5), (100, test, -5)])
    load("a")
    assert curves() == [["learn", 100, -7.5], ["test", 0, -9], ["test", 100, -5]]
    assert capsys.readouterr().out.count("DQN: means of") == 2
    load("a", "--phase=test")
    assert capsys.readouterr().out.count("unchanged") == 1


@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int64])
def test_a_tag_of_tensors_is_chosen_by_name(kind):
    path = events("a", [(n * 100, "score", np.array(-n, kind)) for n in (1, 2)])
    assert_refused("has the tags score; name that of the returns with --column", "a")
    assert_refused("has no tag Score2; give --column one of these", path, total_reward="Score2")
    load(path, total_reward="score")
    assert curves() == [["learn", 100, -1], ["learn", 200, -2]]


def test_steps_that_count_episodes_are_not_taken_for_the_envs():
    rows = [(30, 30), (50, 80)]
    tags = "score", "len", "frames"
    values = [(-length, length, total) for length, total in rows]
    events("a", [(n, *pair) for n in (0, 1) for pair in zip(tags, values[n], strict=True)])
    assert_refused("rise by 1", "a", total_reward="score")
    load("a", total_reward="score", steps="len", name="lengths")
    load("a", total_reward="score", total_steps="frames", name="totals")
    load("a", total_reward="score", total_steps="step", name="as logged")
    stored = api.load_runs().groupby("agent", observed=True)
    assert stored.get_group("lengths").steps.tolist() == [30, 50]
    assert stored.get_group("totals")["log.total_steps"].tolist() == [30, 80]
    assert stored.get_group("as logged")["log.total_steps"].tolist() == [0, 1]


def test_the_same_tag_in_a_folder_named_eval_is_not_taken_for_training():
    for folder in "train", "eval":
        events(f"a/{folder}", [(100, "score", -1)])
    assert_refused("going by the name 'eval'", "a", total_reward="score")


def test_a_run_that_goes_on_in_a_second_file_has_grown(capsys):
    events("a", cleanrl({200: 200}))
    load("a")
    events("a", [], number=1)
    events("a", cleanrl({350: 150}), number=2)
    load(*Path("a").iterdir())
    assert stored_seeds() == [[200, 150]]
    assert "grown" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "expected"), [("yes", [[200, 90, 60]]), ("no", [[200, 150, 100], [90, 60]])]
)
def test_steps_that_come_again_need_the_users_word(answer, expected):
    events("a", cleanrl(EPISODES))
    events("a", cleanrl({290: 90, 350: 60}), number=1)
    assert_refused("goes back from step 450 to 290; if the run was resumed there", "a")
    load("a", "--resumed", answer)
    assert stored_seeds() == expected


def test_a_writer_that_says_where_it_resumed_is_believed():
    events("a", cleanrl(EPISODES))
    events("a", cleanrl({390: 190}), number=1, purge_step=201)
    load("a")
    assert stored_seeds() == [[200, 190]]


@pytest.mark.parametrize("lost", [1, 30, 45, 60])
def test_a_file_that_is_cut_off_gives_its_whole_episodes(lost, capsys):
    path = events("a", cleanrl(EPISODES))
    path.write_bytes(path.read_bytes()[:-lost])
    load("a")
    assert stored_seeds() == [[200, 150]]
    assert "is cut off within an event" in capsys.readouterr().err


def test_a_damaged_file_is_refused():
    path = events("a", cleanrl(EPISODES))
    path.write_bytes(path.read_bytes().replace(b"length", b"lenght", 1))
    assert_refused("is damaged at byte", "a")
    path.write_text("step,value\n1,2\n")
    assert_refused("or no event file", "a")
    path.write_text("")
    assert_refused("hold no scalars", "a")
    events("a", [(200, RETURN, np.nan)])
    assert_refused("step 200: charts/episodic_return must be a finite number", "a")


def test_a_run_that_was_logged_twice_counts_once_and_only_events_need_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    events("a", cleanrl(EPISODES))
    assert_refused("pip install '.[tensorboard]'", "a")
    write("a/monitor.csv", monitor([30]))
    load("a")
    assert stored_seeds() == [[30]]


def test_no_option_is_ignored():
    events("a", cleanrl(EPISODES))
    assert_refused("--column seed is for tables", "a", seed="run")
    assert_refused("--vectorised is for files such as", "a", "--vectorised=yes")
    assert_refused("--resumed is for", write("monitor.csv", monitor([30])), "--resumed=yes")


@pytest.mark.torch
def test_the_files_of_pytorchs_writer_are_read():
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter("a") as writer:
        writer.add_text("hyperparameters", "|seed|1|")
        writer.add_histogram("weights", np.arange(9.0), 200)
        for step, tag, value in cleanrl(EPISODES):
            writer.add_scalar(tag, value, step, new_style=step > 200)
    load("a")
    assert stored_seeds() == [[200, 150, 100]]
