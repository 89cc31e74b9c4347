"""What holds for every agent, on every env."""

import numpy as np
import pandas as pd
import pytest
from support import (
    AGENTS,
    ENVS,
    PlainTrainer,
    finish,
    job,
    learned,
    play,
    q_values,
    same_arrays,
    table,
)

from adaptrl.core.schema import spell, values
from adaptrl.engine.saving import resume, save_checkpoint
from adaptrl.engine.trainer import Trainer

TINY = "protocol.episodes=3 protocol.max_steps=12 protocol.max_test_steps=9"
FROZEN = "protocol=learn_test protocol.test_every=2 protocol.tests=2"
# The other mazes differ from this one in their numbers alone.
KINDS = [name for name in ENVS if name not in ("maze1", "maze2", "maze4")]


def assert_equal_runs(one, other):
    pd.testing.assert_frame_equal(table(one), table(other), check_exact=True)
    assert same_arrays(learned(one), learned(other))


@pytest.mark.parametrize(
    "env", [*KINDS, "continuous_world env.dims=1", "continuous_world env.dims=6"]
)
@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_runs_on_every_env_and_resumes_from_any_step(name, env, tmp_path):
    for protocol in "protocol=alternating", FROZEN:
        made = job(f"env={env} agent={name} {protocol} {TINY}", f"out={tmp_path}")
        whole = finish(PlainTrainer(made, 3))
        rows = table(whole)
        assert (len(rows), rows.learned.iloc[-1]) == (7 if protocol == FROZEN else 6, 3)
        assert rows.steps.between(1, 12).all()
        assert np.isfinite(rows.to_numpy(float)).all()
        assert np.isfinite(
            q_values(whole.agent, (1.0,) * made.space.dims, made.space.actions)
        ).all()
        if made.env.in_python or made.space.dims == 6:
            continue
        broken = PlainTrainer(made, 3)
        while not broken.advance(17):
            save_checkpoint(broken)
            broken = PlainTrainer(made, 3)
            resume(broken, lambda message: None)
            assert broken.loop.rows["steps"][0] > 0
        assert_equal_runs(whole, broken)


@pytest.mark.parametrize("name", AGENTS)
def test_frozen_tests_change_nothing_in_the_agent(name):
    line = f"env=puddle_world agent={name} {FROZEN} protocol.episodes=4 protocol.max_steps=25"
    few, many = play(line), play(f"{line} protocol.tests=5 protocol.test_every=1")
    assert same_arrays(learned(few), learned(many))
    assert not same_arrays(learned(few), learned(play(line, seed=1)))


# Settings that make rare events common, and other values where half of one will not do.
XCSF = "env=maze3 agent.population_size=300 agent.ga_every=5 agent.error_threshold=0.3"
WORLD = "env=continuous_world env.step_size=0.2 protocol.max_steps=25 agent.exploration=0.2"
Q_LAMBDA = f"{WORLD} agent.rate_decay=0.5 agent.trace_decay=0.8"
BUSY = {
    "xcsf_rtc": XCSF,
    "xcsf_linear": XCSF,
    "xcsf_c": XCSF,
    "tile_coding": WORLD,
    "fourier": WORLD,
    "cmac": WORLD,
    "auto": "env=acrobot env.torque=5 protocol.max_steps=200 agent.transitions=400",
    "grid_q": f"{Q_LAMBDA} agent.bins=2",
    "gng_q_plus": f"{Q_LAMBDA} agent.insert_every=1",
    "gng_q": f"{Q_LAMBDA} agent.insert_every=20",
}
OTHER = {
    "accuracy_power": 2, "ga_every": 9, "tilings": 4, "order": 2, "bins": 4, "offset": 0.4,
    "insert_every": 3, "max_age": 1, "min_trace": 0.9, "tie_tolerance": 0.5, "move_threshold": 30,
}  # fmt: skip


@pytest.mark.parametrize("name", BUSY)
def test_every_agent_setting_has_an_effect(name):
    line = f"agent={name} {BUSY[name]} protocol.episodes=30 protocol.tests=1"
    compiled, idle = "xcsf" in name or name == "auto", []
    usual = learned(play(line, compiled=compiled))
    for key, value in values(job(line).agent).items():
        if value is not None:
            other = not value if isinstance(value, bool) else OTHER.get(key, value / 2)
            changed = play(f"{line} agent.{key}={spell(other)}", compiled=compiled)
            idle += [key] * same_arrays(usual, learned(changed))
    assert not idle


@pytest.mark.parametrize(
    ("line", "change"),
    [
        ("env=gridworld", "env.obstacles=[[0,0,0.5,0.9]]"),
        ("env=gridworld", "env.step_size=0.1"),
        ("env=continuous_world", "env.dims=3"),
        ("env=continuous_world", "env.step_size=0.1"),
        ("env=acrobot", "env.torque=5"),
        ("env=acrobot env.torque=5", "env.dynamics=gymnasium"),
        ("env=acrobot env.torque=5", "env.dynamics=rl_library"),
        ("env=mountain_car", "env.starts=uniform"),
        ("env=puddle_world", "env.noise=0.1"),
        ("env=gymnasium", "env.low=[-1,-1,-1,-1]"),
        ("env=gymnasium", "env.high=[1,1,1,1]"),
        ("env=gymnasium", "env.kwargs.sutton_barto_reward=true"),
        ("env=maze1", "protocol.frozen_tests=true"),
    ],
)
def test_every_other_setting_has_an_effect(line, change):
    line += f" agent=fourier {TINY} protocol.tests=1"
    assert not same_arrays(learned(play(line)), learned(play(f"{line} {change}")))


@pytest.mark.parametrize(
    "line",
    [
        "env=maze3 agent=tile_coding",
        "env=maze3 agent=xcsf_linear",
        "env=acrobot agent=gng_q_plus agent.insert_every=1",
        "env=continuous_world agent=gng_q agent.insert_every=10",
        "env=mountain_car agent=cmac",
        "env=mountain_car agent=fourier",
        "env=puddle_world agent=grid_q",
        "env=maze3 agent=auto",
    ],
)
def test_compiled_code_in_any_turns_gives_what_plain_python_gives(line):
    line += (
        " protocol.episodes=5 protocol.max_steps=100 protocol.max_test_steps=50 protocol.tests=1"
    )
    assert_equal_runs(play(line), finish(Trainer(job(line), 0), steps=7))
