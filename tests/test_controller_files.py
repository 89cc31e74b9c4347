"""The files of an exported controller: they agree, need nothing of ours, and keep text as text."""

import ast
import ctypes
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from adaptrl.export.controller import Controller
from adaptrl.export.interface import interface_of
from adaptrl.export.sources import c_source, load_act, neurons_table, python_source

VECTOR = spaces.Box(-2, 2, (3,))
HOSTILE = ["*/ \"'''\nimport os", "a \\", "b ??/", "coding: rot13 \r\x00\u202e θ {{ 1 }}"]
SPACES = {
    "choices from -1": (VECTOR, spaces.Discrete(3, start=-1)),
    "one number": (spaces.Discrete(9), spaces.MultiDiscrete([2, 3])),
    "a matrix": (spaces.Box(-2, 2, (2, 2)), spaces.MultiBinary(2)),
    "nested": (
        spaces.Dict({HOSTILE[0]: spaces.Tuple([spaces.Discrete(3), VECTOR]), "b": VECTOR}),
        spaces.Dict({HOSTILE[1]: spaces.Discrete(2), "b": spaces.MultiDiscrete([2, 2])}),
    ),
    "real": (VECTOR, spaces.Box(np.float32([-1, 0]), np.float32([3, 0.6]))),
    "a real matrix": (VECTOR, spaces.Box(-1, 1, (2, 2))),
    "one real number": (VECTOR, spaces.Box(-1, 1, ())),
}


def interface_for(observations, actions):
    env = gymnasium.Env()
    env.observation_space, env.action_space = observations, actions
    settings = SimpleNamespace(in_python=True, aliases=lambda: ["Mine-v0"])
    return interface_of(SimpleNamespace(env=settings, is_algorithm=True), env)


def random_controller(interface, size=5):
    rng, space = np.random.default_rng(0), interface.space
    weights, positions = rng.uniform(0.5, 2, space.dims), rng.normal(size=(size, space.dims)) * 2
    if not space.has_real_actions:
        return Controller(weights.round(2), positions.round(2), np.arange(size) % space.actions)
    actions, gains = (rng.normal(size=(size, space.actions, *n)) / 2 for n in ([], [space.dims]))
    return Controller(weights.round(2), positions.round(2), actions.round(3), gains.round(3))


def compiled_act(path, action_size):
    """The function of a controller.c, for one array of numbers."""
    library = path.with_suffix(".so").resolve()
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC"]
    subprocess.run(["gcc", *flags, path, "-o", library], check=True)
    function = ctypes.CDLL(library).act

    def act(numbers):
        observation, action = np.array(numbers, np.float32), np.zeros(action_size, np.float32)
        function(observation.ctypes, action.ctypes)
        return action.tolist()

    return act


def act_by_table(table, state):
    """What neurons.csv says, before a law's action is cut to its bounds."""
    gaps = state - table.filter(like="position").to_numpy()
    n = np.linalg.norm(table.filter(like="weight").to_numpy() * gaps, axis=1).argmin()
    action, gains = (table.filter(like=name).to_numpy()[n] for name in ("action", "gain"))
    return action + (gains.reshape(len(action), -1) @ gaps[n] if gains.size else 0)


@pytest.mark.parametrize("name", SPACES)
def test_python_c_and_the_table_give_the_same_actions_in_the_envs_own_form(name, tmp_path):
    observations, actions = SPACES[name]
    interface = interface_for(observations, actions)
    controller = random_controller(interface)
    (tmp_path / "controller.c").write_text(c_source(controller, interface))
    table, act = (
        neurons_table(controller, interface),
        load_act(python_source(controller, interface)),
    )
    act_in_c = compiled_act(tmp_path / "controller.c", table.filter(like="action").shape[1])
    observations.seed(0)
    taken = set()
    for observation in (observations.sample() for _ in range(200)):
        action, state = act(observation), interface.state(observation)
        assert interface.for_env(action) in actions
        expected = act_by_table(table, state)
        if isinstance(actions, spaces.Box):
            assert np.shape(action) == actions.shape
            expected = expected.clip(actions.low.ravel(), actions.high.ravel())
        assert interface.numbers(action) == pytest.approx(expected, abs=1e-6)
        assert act_in_c(state) == pytest.approx(expected, abs=1e-6)
        taken.add(repr(action))
    assert len(taken) > 1


@pytest.mark.parametrize("name", ["choices from -1", "real"])
def test_the_python_file_runs_without_numpy_and_refuses_a_short_observation(name, tmp_path):
    interface = interface_for(*SPACES[name])
    source = python_source(random_controller(interface), interface)
    (tmp_path / "controller.py").write_text(source)
    program = (
        "import importlib.util, sys; assert not importlib.util.find_spec('numpy'); "
        "sys.path.append('.'); from controller import act; print(act([0.5, -1, 2])); act([0.5, -1])"
    )
    bare = [sys.executable, "-I", "-S", "-c", program]
    done = subprocess.run(bare, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{load_act(source)([0.5, -1, 2])}\n" and "ValueError" in done.stderr


def test_an_agents_dict_of_actions_may_have_its_keys_in_any_order():
    parts = spaces.Dict({"a": spaces.Discrete(2), "b": spaces.Discrete(3)})
    interface = interface_for(VECTOR, spaces.Tuple([parts, spaces.MultiBinary(2)]))
    assert interface.numbers([{"b": 2, "a": 1}, np.array([0, 1])]) == [1, 2, 0, 1]


def test_names_cannot_become_code(tmp_path):
    plain = interface_for(spaces.Box(-2, 2, (4,)), spaces.Discrete(4))
    named = replace(plain, scene=replace(plain.scene, axis_names=HOSTILE, action_names=HOSTILE))
    controller = random_controller(plain)

    def programs(interface, remarks):
        (path := Path(tmp_path, "controller.c")).write_text(
            c_source(controller, interface, remarks)
        )
        flags = ["-std=c99", "-Wall", "-Werror", "-E", "-P"]
        tokens = subprocess.run(["gcc", *flags, path], check=True, capture_output=True).stdout
        return ast.dump(ast.parse(python_source(controller, interface, remarks).encode())), tokens

    assert programs(named, HOSTILE) == programs(plain, [])
    assert "θ {{ 1 }}" in python_source(controller, named)
