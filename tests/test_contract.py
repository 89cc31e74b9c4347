"""What holds for every agent, on every env."""

import collections
import contextlib
import functools

import numpy as np
import pandas as pd
import pytest
from events import LATE, counting, eager, eventful, expected
from support import (
    AGENTS,
    COMPILED,
    KINDS,
    PlainTrainer,
    behaviour,
    busy,
    finish,
    job,
    learned,
    light,
    play,
    q_values,
    same_arrays,
    table,
)

from adaptrl.core.errors import UserError
from adaptrl.core.schema import spell, values
from adaptrl.engine.checkpoints import resume, save_checkpoint
from adaptrl.engine.trainer import Trainer

TINY = "protocol.episodes=3 protocol.max_steps=12 protocol.max_test_steps=4"
FROZEN = "protocol=learn_test protocol.test_every=2 protocol.tests=2"


def assert_equal_runs(one, other):
    pd.testing.assert_frame_equal(table(one), table(other), check_exact=True)
    assert same_arrays(learned(one), learned(other))


def in_turns(kind, made, steps):
    """A finished seed, each turn of which went on from a checkpoint; and the events after one."""
    trainer, events = kind(made, 3), collections.Counter()
    is_done = trainer.advance(steps)
    assert not is_done
    while not is_done:
        save_checkpoint(trainer)
        trainer, said = kind(made, 3), []
        resume(trainer, said.append)
        assert "resumes from its checkpoint" in said[0]
        trainer.compile()
        with counting(events):
            is_done = trainer.advance(steps)
    return trainer, set(events)


@pytest.mark.parametrize(
    "env", [*KINDS, "continuous_world env.dims=1", "continuous_world env.dims=6"]
)
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_runs_on_every_env_and_resumes_from_any_step(name, env, tmp_path):
    frozen = f"{light(name)} {FROZEN} protocol.max_steps=4"
    for words in frozen, f"{eager(name)} protocol=alternating":
        made = job(f"env={env} {TINY} {words}", f"out={tmp_path}")
        whole = PlainTrainer(made, 3)
        with counting(events := collections.Counter()):
            rows = table(finish(whole))
        assert (len(rows), rows.learned.iloc[-1]) == (7 if words == frozen else 6, 3)
        assert rows.steps.between(1, 12).all()
        assert np.isfinite(rows.to_numpy(float)).all()
        assert np.isfinite(
            q_values(whole.learner.agent, (1.0,) * made.space.dims, made.space.actions)
        ).all()
    assert set(events) >= expected(made) - LATE
    if not (made.env.in_python or made.space.dims == 6):
        assert_equal_runs(whole, in_turns(PlainTrainer, made, 19)[0])


@pytest.mark.parametrize("name", AGENTS)
def test_all_its_events_happen_alike_in_python_compiled_and_across_checkpoints(name, tmp_path):
    made = job(eventful(name), f"out={tmp_path}")
    whole = finish(Trainer(made, 3), steps=7)
    steps = int(table(whole).steps.sum())
    plain, events = in_turns(PlainTrainer, made, min(steps // 6, 61))
    assert events == expected(made)
    assert_equal_runs(whole, plain)
    for protocol in "", f"{FROZEN} protocol.tests=1":
        made = job(f"{eventful(name)} {protocol}", f"out={tmp_path}")
        assert_equal_runs(finish(Trainer(made, 3)), in_turns(Trainer, made, steps // 4)[0])


@pytest.mark.parametrize("name", AGENTS)
def test_frozen_tests_change_nothing_in_the_agent(name):
    line = f"{eventful(name)} env.noise=0.01 {FROZEN}"
    few, many, other = (
        play(f"{line} {more}", seed, compiled=True)
        for more, seed in [("", 0), ("protocol.tests=5 protocol.test_every=1", 0), ("", 1)]
    )
    assert same_arrays(learned(few), learned(many))
    assert not same_arrays(learned(few), learned(other))


# Some settings show only with traces, with cells larger than the goal, with a network that has
# outgrown its errors, where the start is fixed, under least squares, or with real actions.
SITUATIONS = [
    "",
    "agent.trace_decay=0.8 agent.rate_decay=0.5",
    "env=gridworld agent.bins=2",
    "env=gridworld agent.insert_every=5 protocol.episodes=3",
    "env.start=[0.1,0.1]",
    "env=gridworld agent.merge_every=3 agent.insert_every=2 protocol.episodes=300",
    "agent.update=rls",
    "env=Pendulum-v1 agent.directions=2 protocol.episodes=6 protocol.tests=1",
]


def other_values(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, str):
        return ["policy", "value", "xcslib", "quadratic", "rls"]
    if isinstance(value, int):
        return [value // 4, value * 4, 1]
    return [value / 2, value * 2, 0.9, 30]


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_setting_has_an_effect_on_behaviour(name):
    @functools.cache
    def seen(line):
        with contextlib.suppress(UserError):  # the value is out of range
            return behaviour(play(line, compiled=True), states=5)

    lines = [f"{busy(name)} {more}" for more in SITUATIONS]
    idle = [
        key
        for key, value in values(job(busy(name)).agent).items()
        if value is not None
        and not any(
            seen(f"{line} agent.{key}={spell(other)}") not in (None, seen(line))
            for line in lines
            for other in other_values(value)
            if seen(line)
        )
    ]
    assert not idle


@pytest.mark.parametrize(
    ("line", "change"),
    [
        ("env=gridworld", "env.obstacles=[[0,0,0.5,0.9]]"),
        ("env=gridworld", "env.step_size=0.1"),
        ("env=gridworld", "env.goal=[0,0,1,0.5]"),
        ("env=gridworld", "env.start=[0.5,0.5]"),
        ("env=gridworld", "env.noise=0.01"),
        ("env=random_maze", "env.walls=20"),
        ("env=random_maze env.walls=20", "env.layout=1"),
        ("env=continuous_world", "env.dims=3"),
        ("env=continuous_world", "env.step_size=0.1"),
        ("env=acrobot", "env.torque=5"),
        ("env=acrobot env.torque=5", "env.dynamics=gymnasium"),
        ("env=acrobot env.torque=5", "env.dynamics=rl_library"),
        ("env=mountain_car", "env.starts=uniform"),
        ("env=puddle_world", "env.noise=0.1"),
        ("env=pendulum_v1", "env.actions=5"),
        ("env=gymnasium", "env.low=[-1,-1,-1,-1]"),
        ("env=gymnasium", "env.high=[1,1,1,1]"),
        ("env=gymnasium", "env.kwargs.sutton_barto_reward=true"),
        ("env=maze1", "protocol.frozen_tests=true"),
    ],
)
def test_every_other_setting_has_an_effect(line, change):
    line += f" agent=fourier agent.order=2 {TINY} protocol.tests=1"
    assert behaviour(play(line)) != behaviour(play(f"{line} {change}"))


@pytest.mark.parametrize(("env", "name"), [pair for pair in COMPILED if pair[0] != "maze3"])
def test_every_env_compiled_and_in_any_turns_gives_what_plain_python_gives(env, name):
    line = f"env={env} {eager(name)} protocol.episodes=4 protocol.tests=1"
    line += f" protocol.max_steps={15 if name == 'auto' else 80} protocol.max_test_steps=30"
    assert_equal_runs(play(line), finish(Trainer(job(line), 0), steps=7))
