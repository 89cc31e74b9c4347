"""A video of the frozen agent, from the frames that its env renders."""

import itertools
import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from PIL import Image

from adaptrl.core.errors import UserError, one_line
from adaptrl.engine.drivers import Outcome
from adaptrl.engine.player import EVALUATION_STARTS, Player, with_player
from adaptrl.present.pictures.scenery import FRAME_RATE, frame
from adaptrl.present.publish import Animation
from adaptrl.present.style import as_gif
from adaptrl.runs.folder import RunFolder

EPISODES, MAX_FRAMES = 3, 600
MAX_RATE, MAX_PIXELS = 25, 480  # frames a second, and along a side
PAUSE_MS = 700  # after each episode
MODE = "rgb_array"


def video(folder: RunFolder, seed: int, trust_code: bool, modules: Sequence[Path]) -> Animation:
    """The first episodes of `adaptrl evaluate`, as a GIF."""
    overrides = _for_rendering(folder.config["env"])
    try:
        return with_player(folder, seed, _recorded, trust_code, modules, overrides)
    except UserError as error:
        if not re.search("argument 'render_mode'|takes no arguments", str(error)):
            raise
        raise UserError(
            "the env cannot draw itself, as its __init__ takes no render_mode; give it that "
            f"argument, and a render() that returns an image for {MODE}"
        ) from None


def _for_rendering(env: Mapping[str, Any]) -> dict[str, Any]:
    """The changes to a run's env that make it give frames."""
    if env.get("code") != "gymnasium":
        return {}
    changes = {"env.kwargs.render_mode": MODE}
    spec = gymnasium.registry.get(str(env.get("id")))
    is_robot = spec and str(spec.entry_point).startswith("gymnasium.envs.mujoco.")
    if is_robot and not any("camera" in key for key in env.get("kwargs", ())):
        changes["env.kwargs.camera_name"] = "track"  # or it would walk out of the picture
    return changes


def _recorded(player: Player) -> Animation:
    """Film a few episodes, and caption them with their scores."""
    # This is a process of its own, and nothing has been drawn in it yet.
    for driver in "SDL_VIDEODRIVER", "SDL_AUDIODRIVER":
        os.environ.setdefault(driver, "dummy")
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("MUJOCO_GL", "egl")
    camera = _Camera(player)
    outcomes = []
    for start in range(1 if player.has_one_episode else EPISODES):
        if camera.steps_left() > 0:
            print(f"Recording episode {start + 1}...", file=sys.stderr, flush=True)
            outcomes.append(camera.film(start))
    scores = (f"{o.steps} steps and a return of {o.total_reward:.1f}" for o in outcomes)
    caption = f"The frozen agent, from the first starts of an evaluation: {'; '.join(scores)}."
    if camera.steps_left() <= 0:
        caption += f" The video stops after {MAX_FRAMES} frames, which may cut the last one short."
    return Animation("video", caption, as_gif(camera.images, camera.times))


class _Camera:
    """Plays episodes, and keeps a frame of every few steps."""

    def __init__(self, player: Player) -> None:
        self.player = player
        self.images: list[Image.Image] = []
        self.times: list[int] = []  # how long each is shown, in milliseconds
        rate = player.env.metadata.get("render_fps") or FRAME_RATE
        self._stride = math.ceil(rate / MAX_RATE)  # steps from one frame to the next
        self._time = round(1000 * self._stride / rate)

    def steps_left(self) -> int:
        return (MAX_FRAMES - len(self.images)) * self._stride

    def film(self, start: int) -> Outcome:
        """Play one episode, from the evaluation's start of this number."""
        agent = self.player.agents_policy()
        steps = itertools.count()

        def policy(observation: Any, info: dict[str, Any]) -> Any:
            if next(steps) % self._stride == 0:
                self._shoot(self._time)
            return agent(observation, info)

        cap = min(self.player.job.protocol.max_test_steps, self.steps_left())
        outcome = self.player.play(policy, EVALUATION_STARTS, start, cap)
        self._shoot(PAUSE_MS)
        return outcome

    def _shoot(self, time: int) -> None:
        settings, env = self.player.job.env, self.player.env
        pixels = _rendered(env) if settings.in_python else frame(settings, env.state)
        image = Image.fromarray(pixels).convert("RGB")
        image.thumbnail((MAX_PIXELS, MAX_PIXELS))
        self.images.append(image.quantize(method=Image.Quantize.FASTOCTREE))
        self.times.append(time)


def _rendered(env: Any) -> Any:
    """The image that a Gymnasium env renders, or an error that says why it gives none."""
    try:
        pixels = np.asarray(env.render())
    except gymnasium.error.DependencyNotInstalled as error:
        raise UserError(f"the env cannot draw itself: {error}") from None
    except Exception as error:
        advice = f"it needs a render() for render_mode={MODE}"
        if hasattr(env.unwrapped, "mujoco_renderer"):
            advice = "without a display, MuJoCo needs EGL: apt install libegl1 libgl1-mesa-dri"
        raise UserError(f"the env cannot draw itself ({one_line(error)[:200]}); {advice}") from None
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (3, 4):
        raise UserError(
            f"with render_mode={MODE}, the env's render() must return an array of uint8 with the "
            "shape (height, width, 3)"
        )
    return pixels
