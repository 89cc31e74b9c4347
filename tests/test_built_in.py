"""Adding to the package itself, tried on a copy of it."""

from forks import forked
from support import UNCOMPILED, copy_of_package, edit

LINE_1D = """
from typing import NamedTuple

from adaptrl.core.env import EnvSettings, Space
from adaptrl.core.jit import compiled

@compiled
class Line(NamedTuple):
    length: float

    def reset(self, rng):
        return (rng.random(),)

    def step(self, state, action, rng):
        x = min(max(state[0] + 2 * action - 1, 0.0), self.length)
        return (x,), -1.0, x >= self.length

class Settings(EnvSettings):
    length: float

    def space(self):
        return Space((0.0,), (self.length,), actions=2)

    def build(self):
        return Line(self.length)
"""
EVERY_USE = """
import glob, gymnasium
from adaptrl.analysis import optimal
from adaptrl.present import style
from adaptrl.run import run

style.DPI = style.MIN_PIXELS = optimal.MAX_POINTS = 30
SHORT = "protocol.episodes=5", "protocol.max_steps=20"
assert run(["env=line1d", "agent=grid_q", "agent.discount.line1d=0.5", *SHORT]) == 0
for words in ["list"], ["report"], ["show", "env=line1d"], ["show", *glob.glob("runs/line1d/*/*")]:
    assert run(words) == 0
env = gymnasium.make("adaptrl:adaptrl/Line1D-v0", length=9, render_mode="rgb_array")
env.reset()
before = env.render()
env.step(1)
assert (env.render() != before).any()
"""


def with_new_env(folder):
    module = copy_of_package(folder) / "envs/line1d.py"
    module.write_text(LINE_1D)
    (folder / "conf/env/line1d.yaml").write_text("# Walk along a line\ncode: line1d\nlength: 5\n")
    return module


def test_a_new_env_is_one_module_and_one_yaml_file(tmp_path):
    with_new_env(tmp_path)
    printed = forked(script=EVERY_USE, cwd=tmp_path, env=UNCOMPILED).stdout
    assert "Walk along a line" in printed
    assert len(list(tmp_path.glob("runs/show/**/*.png"))) == 4


def test_a_mistake_is_reported_with_its_file_and_line(tmp_path):
    edit(with_new_env(tmp_path), "rng.random()", "rng.randum()")
    for env, is_advised in (UNCOMPILED, False), ({}, True):
        said = forked("env=line1d agent=grid_q", cwd=tmp_path, env=env, status=1).stderr
        assert "envs/line1d.py, line 12: " in said and "randum" in said
        assert ("NUMBA_DISABLE_JIT" in said) == is_advised
