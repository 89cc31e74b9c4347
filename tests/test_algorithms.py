"""Algorithms with loops of their own: the env that they get, their tests, and their files."""

import signal
import time
from pathlib import Path

import gymnasium
import pandas as pd
import pytest
from algorithms import LOOP, RANDOM, SETTINGS, STEPWISE, TABLE, rows, train, write
from forks import Fork
from manual import write_files
from support import ENVS, UNCOMPILED, adaptrl, only_run

import adaptrl as api
from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("uncompiled_here")

LAKE = "env=FrozenLake-v1 agent=loop protocol.total_steps=100"
WORLD = "env=gridworld env.step_size=0.25 protocol.max_steps=20 protocol.frozen_tests=true"


def write_loop(more="", **marks):
    write("loop", TABLE + LOOP.replace("\nclass Settings", f"{more}\nclass Settings"), **marks)


@pytest.mark.parametrize(
    "line",
    [
        "env=FrozenLake-v1 protocol.total_steps=403 seeds=2",
        "env=FrozenLake-v1 protocol.total_steps=60 protocol.test_every_steps=1 protocol.tests=1",
        "env=FrozenLake-v1 protocol.total_steps=200 protocol.test_every=3",
        "env=FrozenLake-v1 protocol.episodes=25 protocol.max_steps=6 env.record=[prob]",
        "env=FrozenLake-v1 protocol.total_steps=300 protocol.tests=0",
        "env=CliffWalking-v1 env.kwargs.max_episode_steps=9 protocol.total_steps=205 "
        "protocol.continuing=true protocol.tests=1",
        "env=FrozenLake-v1 protocol.episodes=30 protocol.continuing=true protocol.max_steps=4",
        "env=tasks:Growing-v0 protocol.total_steps=100 protocol.test_every_steps=6",
        f"{WORLD} protocol.episodes=15",
        f"{WORLD} env.noise=0.05 protocol.total_steps=250",
    ],
)
def test_an_algorithm_gives_the_rows_that_it_gives_step_by_step(line):
    write_loop()
    write("steps", TABLE + STEPWISE)
    own_loop, stepwise = (rows(train(f"{line} agent={name}")) for name in ("loop", "steps"))
    assert own_loop.steps.nunique() > 1 or own_loop.total_reward.nunique() > 1
    pd.testing.assert_frame_equal(own_loop, stepwise)


@pytest.mark.parametrize("env", ENVS)
def test_it_plays_every_built_in_env(env):
    write("random", RANDOM + SETTINGS)
    caps = "protocol.max_steps=7 protocol.max_test_steps=3 protocol.tests=1"
    table = train(f"env={env} agent=random protocol.total_steps=20 {caps}")
    assert table[table.phase == "learn"].steps.sum() == 20
    assert table.groupby("phase").steps.max().to_dict() == {"learn": 7, "test": 3}


def test_tests_leave_learning_and_all_generators_alone():
    draws = (
        "random.random() + np.random.rand() + self.rng.random() + np.random.default_rng().random()"
    )
    more = f"""
    def explore(self, cell):
        import random
        return int(1000 * ({draws}) + self.env.action_space.sample()) % 4
"""
    write_loop(more, testing="self.explore(0); self.q.clear()")
    learned = [rows(train(f"{LAKE} protocol.tests={n}"), "learn") for n in (0, 1, 3)]
    for other in learned[1:]:
        pd.testing.assert_frame_equal(learned[0], other[learned[0].columns])


@pytest.mark.parametrize("size", [0, 2000])
def test_so_do_tests_that_read_a_table_which_draws_its_new_values(size):
    built = f"""import collections
        known = dict.fromkeys(range({size}), np.ones(1))
        agent.q = collections.defaultdict(lambda: agent.rng.random(4), known)
        agent.values = lambda cell: agent.q[cell]"""
    write_loop(built=built, testing="self.values(len(self.q) + 0.5)")
    untested, tested = (rows(train(f"{LAKE} protocol.tests={n}"), "learn") for n in (0, 2))
    pd.testing.assert_frame_equal(untested, tested[untested.columns])
    assert len(api.evaluate("runs", episodes=1, trust_code=True)) == 2


def test_so_does_a_plain_agents_policy():
    policy = "def policy(self): return lambda state, info: self.explore(self.cell(state))"
    write("steps", TABLE + STEPWISE.replace("(Table):\n", f"(Table):\n    {policy}\n"))
    line = LAKE.replace("loop", "steps")
    one, three = (rows(train(f"{line} protocol.tests={n}"), "learn") for n in (1, 3))
    pd.testing.assert_frame_equal(one, three)


COUNTER = """
from typing import NamedTuple
from adaptrl.extend import Array, EnvSettings, Space, compiled, zeros

@compiled
class Counter(NamedTuple):
    episodes: Array

    def reset(self, rng):
        self.episodes[0] += 1
        return (0.0,)

    def step(self, state, action, rng):
        return (state[0] + 0.5,), self.episodes[0] * (action + 1), state[0] > 0

class Settings(EnvSettings):
    def space(self):
        return Space((0.0,), (1.0,), 2)

    def build(self):
        return Counter(zeros(1))
"""


@pytest.mark.parametrize("env", ["counter", "tasks:Growing-v0"])
def test_a_loop_that_resets_before_it_learns_is_tested_after_it_has(env):
    update = "self.update(cell(observation), action, reward, cell(after), terminated)"
    reset = "env.reset()[0] if terminated or truncated else after"
    early = LOOP.replace(reset, "ahead").replace(update, f"ahead = {reset}; {update}")
    write("loop", TABLE + early)
    write("steps", TABLE + STEPWISE)
    Path("mine/env").mkdir()
    Path("mine/env/counter.py").write_text(COUNTER)
    Path("mine/env/counter.yaml").write_text("code: counter.py")
    line = f"env={env} protocol.total_steps=60 protocol.test_every_steps=6 protocol.tests=2"
    tests = [rows(train(f"{line} agent={name}"), "test") for name in ("loop", "steps")]
    pd.testing.assert_frame_equal(*tests)


def test_a_users_env_does_not_seed_the_algorithms_generators():
    note = "assert np.random.rand() == np.random.RandomState(0).rand(2)[1]"
    write_loop(built="np.random.rand()", training=f"env.reset(); {note}")
    assert len(train("env=tasks:Growing-v0 agent=loop protocol.episodes=2")) > 2


def test_an_algorithm_that_cannot_be_copied_is_tested_as_it_is(capsys):
    write_loop()
    expected = rows(train(LAKE))
    write_loop(built="import threading; agent.lock = threading.Lock()")
    pd.testing.assert_frame_equal(rows(train(LAKE)), expected)
    said = capsys.readouterr().err
    assert "cannot be copied" in said
    assert "has no saved agent" in said


SWALLOWING = """
        while True:
            try:
                if any(env.step(0)[2:4]) if vars(self).get("begun") else True:
                    self.begun = env.reset()
            except BaseException:
                %s"""


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"training": "steps = 40"}, r"train\(\) returned after 40 steps, 40% of the run"),
        ({"training": "return"}, r"train\(\) returned after 0 steps"),
        ({"training": SWALLOWING % "return"}, "caught the exception"),
        ({"training": SWALLOWING % "pass"}, "caught the exception"),
        ({"training": "env.step(0)"}, "call env.reset"),
        ({"training": "env.reset(); [env.step(1) for _ in range(99)]"}, "call env.reset"),
        ({"training": "env.reset(options={'x': 1})"}, "takes no options"),
        ({"training": "env.reset(); env.step(9)"}, r"FrozenLake-v1 raised KeyError: 9, in step"),
        ({"training": "env.reset(); env.step(np.nan)"}, "learning diverged"),
        ({"training": "import copy; copy.deepcopy(env).reset()"}, "not by a copy"),
        ({"training": "1 / 0"}, r"loop.py, line \d+: ZeroDivisionError"),
        ({"training": "raise SystemExit"}, "SystemExit"),
        ({"built": "env.reset(); env.step(0)"}, r"only by train\(\)"),
        ({"testing": "self.env.reset()"}, r"only by train\(\)"),
        ({"testing": "return lambda *_: (0, None)"}, "raised KeyError"),
        ({"testing": "return 3"}, "must return a function"),
        ({"built": "del Agent.train"}, r"needs a method train\(self, steps\)"),
    ],
)
def test_a_faulty_loop_gives_a_clear_error_and_no_result(marks, message):
    write_loop(**marks)
    with pytest.raises(UserError, match=message):
        train(LAKE)
    assert not [*Path().glob("runs/**/*.parquet")]


def test_an_error_in_a_test_cannot_be_caught_by_the_loop():
    catching = "\n        try: env.reset()\n        except Exception: pass"
    write_loop(training=catching, testing="1 / 0")
    with pytest.raises(UserError, match="ZeroDivisionError") as caught:
        train(LAKE)
    assert "in policy" in caught.value.__notes__[0]


def test_resets_in_build_and_closing_the_env_change_nothing():
    write_loop()
    expected = rows(train(LAKE))
    write_loop(built="env.reset()", training="env.close(); env.reset(); env.reset()")
    pd.testing.assert_frame_equal(rows(train(LAKE)), expected)


def test_a_loop_may_reset_as_it_ends_and_measure_its_progress():
    training = """try:
            while True: env.reset(); env.step(3)
        finally: env.reset()"""
    write_loop("\n    def measure(self, sizes): sizes[0] = self.env.progress\n", training=training)
    table = train(LAKE)
    assert table.total.tolist() == (table["run.total_steps"] / 100).tolist()


def test_an_evaluation_refuses_other_spaces():
    write_loop()
    train(LAKE)
    assert len(api.evaluate("runs", "env.kwargs.is_slippery=false", episodes=1, trust_code=True))
    with pytest.raises(UserError, match="other spaces"):
        api.evaluate("runs", "env.kwargs.map_name=8x8", trust_code=True)


def test_an_episode_that_the_loop_gives_up_is_a_row():
    write_loop(training="env.reset(); env.step(3); env.step(3); steps -= 2")
    first = rows(train(LAKE), "learn").iloc[0]
    assert (first.steps, first.terminated) == (2, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LAKE} protocol.frozen_tests=false", "tests are frozen"),
        (f"{LAKE} init=runs", "leave out init"),
        ("env=tasks:Picture-v0 agent=grid_q", "4800 dimensions; the limit is 512"),
        ("env=tasks:Strict-v0 agent=grid_q", "an illegal action"),
    ],
)
def test_what_cannot_work_is_refused(line, message):
    write_loop()
    with pytest.raises(UserError, match=message):
        train(line)


def test_settings_for_our_agents_view_are_said_to_be_idle(capsys):
    write("random", RANDOM + SETTINGS)
    train("env=Pendulum-v1 agent=random env.actions=5 protocol.total_steps=5 protocol.tests=0")
    assert "env.actions has no effect" in capsys.readouterr().err


def test_a_sweep_says_how_to_compare_it_with_agents_whose_tests_learn():
    write_loop()
    with pytest.warns(UserWarning, match="add protocol.frozen_tests=true"):
        train("-m agent=loop,grid_q protocol.episodes=2 protocol.max_steps=5")


SWINGING = """
import numpy as np

class Mine:
    '''A search for the gain with which to pump energy into the pendulum, and then to hold it.'''
    def __init__(self, env, seed):
        self.env, self.gain = env, 0.0

    def torque(self, observation, gain):
        cos, sin, speed = observation
        pump = speed * (15 * (1 - cos) - speed**2 / 2) / 20
        hold = -10 * sin - 2 * speed
        return np.clip([gain * (hold if cos > 0.85 else pump)], -2, 2).astype(np.float32)

    def train(self, steps):
        returns = {}
        for gain in [-1.0, 0.0, 1.0] * 99:
            (observation, _), truncated = self.env.reset(), False
            while not truncated:
                observation, reward, _, truncated, _ = self.env.step(self.torque(observation, gain))
                returns[gain] = returns.get(gain, 0) + reward
            self.gain = max(returns, key=returns.get)

    def policy(self):
        return lambda observation, info: self.torque(observation, self.gain)
"""


def test_it_swings_the_pendulum_up_with_real_valued_actions():
    write("swing", SWINGING + SETTINGS)
    tests = rows(train("env=Pendulum-v1 agent=swing protocol.episodes=6"), "test")
    assert tests.total_reward.mean() > -400  # where doing nothing has about -1200
    agent = api.load_agent(only_run("runs"), trust_code=True)
    assert agent.act([1.0, 0.01, 0.0]) == pytest.approx([-0.1])


def test_the_manuals_first_agent_learns_taxi_and_never_takes_an_illegal_action():
    write_files("docs/algorithms.md", Path())
    Path("guard.py").write_text(
        "import gymnasium\n"
        "class Guard(gymnasium.Wrapper):\n"
        "    def step(self, action):\n"
        "        assert self.unwrapped.action_mask(self.unwrapped.s)[action]\n"
        "        return self.env.step(action)\n"
    )
    line = "env=Taxi agent=masked_q env.wrappers=[guard.Guard] protocol.total_steps=40000"
    tests = rows(train(f"{line} protocol.test_every_steps=40000"), "test")
    assert tests.groupby("run.total_steps").terminated.mean().tolist() == [0, 1]


LOOKING = """
import collections
import numpy as np

class Mine:
    '''It learns which action pays after each first observation, which it remembers.'''
    def __init__(self, env, seed):
        self.env, self.paid = env, collections.Counter()

    def train(self, steps):
        while True:
            observation, _ = self.env.reset()
            action, terminated = np.random.randint(2), False
            while not terminated:
                _, reward, terminated, _, _ = self.env.step(action)
            self.paid[np.asarray(observation).tobytes(), action] += reward

    def policy(self):
        seen = []

        def act(observation, info):
            seen.append(np.asarray(observation).tobytes())
            return max((0, 1), key=lambda action: self.paid[seen[0], action])

        return act
"""


@pytest.mark.parametrize("env", ["Cue", "Picture"])
def test_it_remembers_a_cue_and_sees_images(env):
    write("look", LOOKING + SETTINGS)
    table = train(f"env=tasks:{env}-v0 agent=look protocol.episodes=30 protocol.tests=20")
    assert table.total_reward.tail(20).tolist() == [1] * 20
    assert api.evaluate("runs", episodes=20, trust_code=True).total_reward.tolist() == [1] * 20


def test_a_loaded_algorithm_remembers_until_its_episode_ends():
    write("look", LOOKING + SETTINGS)
    train("env=tasks:Cue-v0 agent=look protocol.episodes=30")
    with pytest.raises(UserError, match="trust"):
        api.load_agent(only_run("runs"))
    agent = api.load_agent(only_run("runs"), trust_code=True)
    for cue in 1, 0:
        assert [agent.act(cue), agent.act(2), agent.policy()(cue, {})] == [cue] * 3
        agent.end_episode()


def test_no_limit_on_spaces_applies(unsaved_pictures):
    write("random", RANDOM + SETTINGS)
    table = train("env=tasks:Chat-v0 agent=random protocol.episodes=40 seeds=2 tensorboard=true")
    assert 0.3 < table.total_reward.mean() < 0.7
    assert [*Path().glob("runs/**/events.out.*")]
    changed = api.evaluate("runs", "env=tasks:Chat-v0", episodes=4, trust_code=True)
    assert len(changed) == 8
    adaptrl("report runs")
    adaptrl("status runs")
    adaptrl(f"rerun {only_run('runs')} --trust-code seeds=3 reuse=true")
    assert api.load_runs().seed.nunique() == 3


REMEMBERING = """
from adaptrl.extend import AgentSettings

class Agent:
    def act(self, state, learning, rng):
        return 0

    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        pass

    def policy(self):
        first = []

        def act(state, info):
            first.append((int(state[0] * 3), info))
            cue, its_info = first[0]
            return its_info["cue"] if UNBOUNDED else cue

        return act

class Settings(AgentSettings):
    def build(self, space, rng):
        global UNBOUNDED
        UNBOUNDED = any(space.unbounded)
        return Agent()
"""


@pytest.mark.parametrize("view", ["", "env.categories=[] env.high=[inf]"])
def test_a_plain_agents_policy_begins_anew_in_each_test(view):
    write("memory", REMEMBERING)
    table = train(f"env=tasks:Cue-v0 agent=memory protocol.total_steps=10 {view}")
    assert set(rows(table, "test").total_reward) == {1}
    assert set(api.evaluate("runs", episodes=20, trust_code=True).total_reward) == {1}
    agent = api.load_agent(only_run("runs"), trust_code=True)
    for cue in 1, 0:
        assert [agent.act(cue, info={"cue": cue}), agent.act(2)] == [cue, cue]
        agent.end_episode()


@pytest.mark.parametrize(
    "member",
    [
        "policy = [0]",
        "def policy(self): return self.q",
        "def policy(self, state): 1 / 0",
        "policy = property(lambda _: len)",
    ],
)
def test_a_plain_agent_may_call_something_else_its_policy(member):
    write("steps", TABLE + STEPWISE.replace("(Table):\n", f"(Table):\n    {member}\n"))
    assert len(rows(train("env=FrozenLake-v1 agent=steps protocol.episodes=2"), "test")) == 5


LEARNS_INTO_A_GLOBAL = """
LEARNED = {"action": 0}

class Mine:
    def __init__(self, env, seed):
        self.env, self.first, self.cap = env, env.reset(), env.spec.max_episode_steps

    def train(self, steps):
        LEARNED["action"] = 1
        self.env.reset()
        self.env.step(0)

    def policy(self):
        return lambda observation, info: LEARNED["action"]
"""
STATE_DICT = """
    def state_dict(self):
        return LEARNED

    def load_state_dict(self, state):
        LEARNED.update(state)
"""


def test_a_saved_algorithm_must_act_as_it_did():
    line = "env=FrozenLake-v1 agent=global protocol.total_steps=1"
    write("global", LEARNS_INTO_A_GLOBAL + SETTINGS)
    train(line)
    with pytest.raises(UserError, match=r"acts otherwise.*state_dict"):
        api.evaluate("runs", episodes=1, trust_code=True)
    write("global", LEARNS_INTO_A_GLOBAL + STATE_DICT + SETTINGS)
    train(f"{line} out=mended")
    assert len(api.evaluate("mended", episodes=1, trust_code=True)) == 1
    assert api.load_agent(only_run("mended"), trust_code=True).act(0) == 1


@pytest.mark.parametrize("env", ["FrozenLake-v1", "tasks:Growing-v0"])
def test_an_evaluation_meets_the_starts_of_any_other_agent(env):
    write_loop()
    write("steps", TABLE + STEPWISE)
    train(f"-m env={env} agent=loop,steps protocol.total_steps=300 protocol.tests=1")
    played = api.evaluate("runs", episodes=30, trust_code=True)
    own_loop, stepwise = (each.drop(columns="run").values for _, each in played.groupby("run"))
    assert own_loop.tolist() == stepwise.tolist()


def test_commands_that_need_values_refuse_it():
    write_loop()
    train(LAKE)
    with pytest.raises(UserError, match="loop of its own"):
        adaptrl(f"show {only_run('runs')} --trust-code")
    with pytest.raises(UserError, match="loop of its own"):
        api.make_agent("loop", gymnasium.make("FrozenLake-v1"), config_dir="mine")


def test_it_is_tuned_by_its_settings_and_its_kwargs(unsaved_pictures, capsys):
    source = LOOP.replace("    columns =", "    kwargs: dict\n    columns =")
    source = source.replace("pass  # testing", "return lambda observation, info: self.action")
    built = "agent.action = self.kwargs.get('action', 0) + 0; assert self.kwargs['net'] == {'a': 1}"
    write(
        "loop",
        TABLE + source,
        "kwargs: {net: {a: 1}}\nsearch-space: {kwargs.action: [1, 2]}",
        built=built,
    )
    line = "tune -cd mine env=MountainCar-v0,CartPole-v1 --per-env agent=loop seeds=1 --confirm 2"
    adaptrl(f"{line} protocol.episodes=1 protocol.max_steps=20 agent.kwargs.action=0,1 --dry-run")
    adaptrl(f"{line} protocol.episodes=1 protocol.max_steps=20 agent.kwargs.action=0,1")
    assert "kwargs.action" in capsys.readouterr().out
    assert set(api.load_runs()["agent.kwargs.action"].dropna()) == {0, 1}
    (winner,) = Path("runs/tuning").glob("*/**/agent/*.yaml")
    assert len(
        api.train(
            f"agent={winner.stem}",
            "env=CartPole-v1",
            "protocol.episodes=1",
            config_dir=winner.parents[1],
        )
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_seed_starts_again_and_says_so(number, capsys):
    waiting = """import os, time
        while os.path.exists("wait"):
            time.sleep(0.05), env.reset(), env.step(3)"""
    write_loop(training=waiting)
    line = "-cd mine env=FrozenLake-v1 agent=loop protocol.total_steps=2000 protocol.tests=1"
    adaptrl(f"{line} out=unbroken")
    Path("wait").touch()
    process = Fork(line, env=UNCOMPILED)
    while process.is_running() and not [*Path().glob("runs/*/*/*/status/*")]:
        time.sleep(0.01)
    process.send(number)
    said = process.ends_with(130, -signal.SIGINT, -signal.SIGKILL).stderr
    assert ("will start again" in said) == (number == signal.SIGINT)
    Path("wait").unlink()
    adaptrl(line)
    assert "seed 0 was interrupted, and starts again" in capsys.readouterr().err
    pd.testing.assert_frame_equal(*(rows(api.load_runs(out)) for out in ("runs", "unbroken")))
