"""Adding to the package itself, tried on a copy of it."""

import os
import subprocess
import sys

from support import UNCOMPILED, copy_of_package, edit, subprocess_adaptrl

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
from adaptrl.run import run

assert run(["env=line1d", "agent=grid_q", "agent.discount.line1d=0.5", "protocol.episodes=5"]) == 0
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
    command = [sys.executable, "-c", EVERY_USE]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | UNCOMPILED, text=True)
    assert "Walk along a line" in printed
    assert len(list(tmp_path.glob("runs/show/**/*.png"))) == 4


def test_a_mistake_is_reported_with_its_file_and_line(tmp_path):
    edit(with_new_env(tmp_path), "rng.random()", "rng.randum()")
    for env, is_advised in (UNCOMPILED, False), ({}, True):
        said = subprocess_adaptrl("env=line1d agent=grid_q", cwd=tmp_path, env=env).stderr
        assert "envs/line1d.py, line 12: " in said and "randum" in said
        assert ("NUMBA_DISABLE_JIT" in said) == is_advised
