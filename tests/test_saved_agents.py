"""Evaluating saved agents, learning on from them, and replaying how they learned."""

import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reports import Report
from support import AGENTS, adaptrl, behaviour, job, light, only_run, play, q_values, stamps

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.engine.warm_start import new_trainer
from adaptrl.present.pictures import animation

EASY = "env=gridworld env.step_size=0.2 protocol.max_steps=30"
TILES = f"{EASY} agent=tile_coding agent.resolution=0.2 protocol.episodes=30"
pytestmark = pytest.mark.usefixtures("nothing_new_compiled", "no_report_pictures")


def trained(line):
    return api.train(*line.split()).run[0]


@pytest.mark.parametrize("name", AGENTS)
def test_every_saved_agent_is_evaluated_as_it_acts_and_can_learn_on(name):
    line = f"{EASY} {light(name)} protocol.episodes=3"
    run = trained(line)
    rows, agent = api.evaluate(run, "env.start=[0.5,0.7]", episodes=2), api.load_agent(run)
    env = gymnasium.make("adaptrl/Gridworld-v0", step_size=0.2, start=[0.5, 0.7])
    state, steps, ended = env.reset()[0], 0, False
    while not ended and steps < 30:
        (state, _, ended, _, _), steps = env.step(agent.act(state)), steps + 1
    assert rows[["steps", "terminated"]].to_numpy().tolist() == [[steps, ended]] * 2

    onwards = f"{line} env.noise=0.01 init={run}"
    begun = new_trainer(job(onwards), 0).learner.agent
    states = np.random.default_rng(0).random((20, 2))
    assert np.array_equal([q_values(begun, tuple(s), 4) for s in states], agent.q_values(states))
    later = api.load_agent(trained(onwards)).q_values(states)
    anew = behaviour(play(f"{line} env.noise=0.01", compiled=True))[1]
    assert not np.array_equal(later, agent.q_values(states))
    assert not np.array_equal(later, anew[:20])


def test_all_agents_meet_the_same_fresh_starts_and_nothing_is_learned(capsys):
    # With so many episodes both are optimal, so their steps tell their starts.
    frame = api.train("-m", *TILES.split(), "protocol.episodes=3000", "agent.tilings=1", "seeds=2")
    before = stamps(Path(frame.run[0], "agents"))
    adaptrl("evaluate runs --episodes 300 --out here")
    rows = pd.read_csv("here/evaluation.csv")
    assert list(rows) == ["run", "seed", "episode", "steps", "total_reward", "terminated"]
    one, other = (own.steps.tolist() for _, own in rows.groupby("seed"))
    assert one == other != frame.query("phase == 'test'").steps.tolist()[:300]
    assert np.mean(one) == pytest.approx(4 / (1 - 1 / 25), abs=0.3)
    assert f"{np.mean(one):.1f}  " in capsys.readouterr().out
    pd.testing.assert_frame_equal(rows, api.evaluate("runs", episodes=300), check_dtype=False)
    assert stamps(Path(frame.run[0], "agents")) == before


def test_reports_include_evaluations_and_name_the_seeds_that_they_lack():
    run = trained(f"{TILES} seeds=2")
    plain = api.evaluate(run, episodes=50)
    walled = api.evaluate(run, "env=maze1", episodes=50)
    assert walled.steps.mean() > 5 * plain.steps.mean()
    text = Report(Path("runs")).text
    assert f"{plain.steps.mean():.2f} ±" in text and "env=maze1" in text
    trained(f"{TILES} seeds=3")
    assert "is older than seed 2; evaluate it again" in Report(Path("runs")).text


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("env=mountain_car", "other bounds or actions"),
        ("agent.tilings=4", "has no part in an evaluation"),
        ("env.noise=0,0.1", "one env at a time"),
        ("--episodes 0", "out of range"),
    ],
)
def test_an_evaluation_that_cannot_be_made_is_refused(words, expected):
    with pytest.raises(UserError, match=expected):
        adaptrl(f"evaluate {trained(TILES)} {words}")


def test_the_source_is_part_of_the_hash_wherever_it_lies(capsys):
    one, other = trained(TILES), trained(f"{TILES} protocol.episodes=9")
    shutil.copytree(one, "moved")
    hashes = [job(f"{TILES} {init}").hash for init in ("", f"init={other}", f"init={one}")]
    assert len(set(hashes)) == 3 and job(f"{TILES} init=moved").hash == hashes[2]
    run = trained(f"{TILES} init={one} agent.exploration=0")
    shutil.move("runs", "elsewhere")
    adaptrl("rerun", run.replace("runs", "elsewhere"), "force=true")
    assert len(list(Path("elsewhere").glob("*/*/*"))) == 3
    labels = Report(Path("elsewhere")).csv("summary").setting
    assert sum(f"init=gridworld-{hashes[0]}" in label for label in labels) == 1


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (f"{EASY} agent=cmac", "holds agent=tile_coding"),
        (f"{TILES} agent.resolution=0.21", "learned with agent.resolution=0.2"),
        ("env=mountain_car agent=tile_coding agent.resolution=0.2", "learned in another space"),
        (f"{TILES} seeds=3", "no sound agent for seeds 1, 2"),
        (f"{TILES} init=nowhere", "not a run folder"),
    ],
)
def test_a_source_that_does_not_match_is_refused(words, expected):
    with pytest.raises(UserError, match=expected):
        adaptrl(f"init={trained(TILES)} {words}")
    assert only_run("runs")


@pytest.mark.parametrize("name", ["xcsf_rtc", "gng_q_plus", "auto", "cmac"])
@pytest.mark.usefixtures("few_pixels", "unsaved_pictures")
def test_an_animation_replays_the_seed(name, monkeypatch):
    monkeypatch.setattr(animation, "FRAMES", 4)
    run = trained(f"{EASY} agent={name} protocol.episodes=4")
    adaptrl("show --animate --out page", run)
    assert Image.open("page/learning.gif").n_frames == 2
    assert "data:image/gif" in Path("page/index.html").read_text()


@pytest.mark.usefixtures("few_pixels", "unsaved_pictures")
def test_a_replay_that_leaves_the_stored_course_is_refused():
    run = trained(TILES)
    path = Path(run, "episodes/seed_0000.parquet")
    pd.read_parquet(path).assign(steps=7).to_parquet(path)
    with pytest.raises(UserError, match="does not repeat here"):
        adaptrl("show --animate", run)
