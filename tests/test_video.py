"""`adaptrl show RUN --video`."""

import html
from pathlib import Path

import algorithms
import pytest
from PIL import Image, ImageSequence
from support import adaptrl, only_run

from adaptrl import api
from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("nothing_new_compiled", "few_pixels", "unsaved_pictures")

FILMED = """
class Filmed(Cue):
    '''Its frames grow brighter with each step.'''
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}

    def __init__(self, render_mode=None, fault=""):
        self.render_mode, self.fault = render_mode, fault

    def render(self):
        if self.fault == "library":
            raise gymnasium.error.DependencyNotInstalled("run pip install crayons")
        return None if self.fault else np.full((20, 30, 3), 80 * self.t, np.uint8)

gymnasium.register("Filmed-v0", Filmed)
"""


def show_algorithm(env):
    algorithms.write("mine", algorithms.RANDOM + algorithms.SETTINGS)
    Path("tasks.py").write_text(algorithms.ENVS + FILMED)
    run = algorithms.train(f"env=gymnasium env.id=tasks:{env} agent=mine protocol.episodes=1").run[
        0
    ]
    adaptrl(f"show {run} --video --trust-code --config-dir mine --out shown")


def test_a_video_has_the_envs_own_frames_at_its_own_rate():
    show_algorithm("Filmed-v0")
    with Image.open("shown/video.gif") as gif:
        frames = [
            (frame.convert("L").getpixel((0, 0)), frame.info["duration"])
            for frame in ImageSequence.Iterator(gif)
        ]
    assert frames == [(0, 100), (80, 100), (160, 100), (240, 700)] * 3


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Filmed-v0 env.kwargs.fault=library", "pip install crayons"),
        ("Filmed-v0 env.kwargs.fault=blank", r"render\(\) must return an array"),
        ("Cue-v0", "takes no render_mode"),
    ],
)
def test_an_env_that_cannot_draw_says_what_it_lacks(env, message):
    with pytest.raises(UserError, match=message):
        show_algorithm(env)


@pytest.mark.parametrize("env", ["CartPole-v1", "maze3"])
def test_a_video_needs_no_display_and_shows_the_episodes_of_evaluate(env, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    adaptrl(f"env={env} agent=grid_q protocol.episodes=2 protocol.max_test_steps=12")
    adaptrl(f"show {only_run('runs')} --video --out shown")
    page = html.unescape(Path("shown/index.html").read_text())
    rows = api.evaluate("runs", episodes=3).itertuples()
    assert "; ".join(f"{r.steps} steps and a return of {r.total_reward:.1f}" for r in rows) in page
    with Image.open("shown/video.gif") as gif:
        assert gif.n_frames >= 3 and "values.png" in page
