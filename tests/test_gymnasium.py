"""Any Gymnasium env as an env of adaptrl."""

import os
import pickle
import random
import re
import signal
import threading
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces
from plain_agents import interrupt
from support import PlainTrainer, adaptrl, assert_same_results, finish, job, only_run, play, table
from test_protocol import Recorder

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.core.signals import Interrupted
from adaptrl.envs.gym import stock
from adaptrl.envs.gym.spaces import encoding

CORRIDOR = """
import gymnasium, numpy as np
PAY = 1.0
def pay():
    return PAY
class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 2, (1,))
    action_space = gymnasium.spaces.Discrete(2, start=5)
    def __init__(self, end=4):
        self.end = end
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return np.array([0], np.float32), {}
    def step(self, action):
        self.x += {5: 0, 6: 1}[action]
        return np.array([self.x], np.float32), pay() * (action - 5), self.x >= self.end, False, {}
gymnasium.register("Corridor-v0", Corridor, max_episode_steps=6, disable_env_checker=True)
"""
LINE = "env=gymnasium env.id=Corridor-v0 protocol.episodes=1 protocol.tests=1 agent=tile_coding"


def run_cell(text):
    """As a notebook does: the class has no file."""
    gymnasium.registry.pop("Corridor-v0", None)
    exec(text, {"__name__": "__main__"})


@pytest.mark.parametrize(("action", "steps", "terminal"), [(1, 4, True), (0, 6, False)])
def test_termination_is_kept_apart_from_truncation(action, steps, terminal):
    counting = CORRIDOR.replace("self.x = 0", "self.x = self.n = 0")
    run_cell(counting.replace("False, {}", "(vars(self).update(n=self.n + 1) or self.n == 6), {}"))
    trainer = PlainTrainer(job(f"{LINE} protocol.max_steps=99"), 0)
    trainer.learner.agent = Recorder(action, [], [])
    rows = table(finish(trainer))
    assert [step[1] for step in trainer.learner.agent.steps] == [False] * (steps - 1) + [terminal]
    assert (rows.steps.tolist(), rows.terminated.tolist()) == ([steps] * 2, [terminal] * 2)


def test_a_notebook_env_is_learned_and_its_agent_acts_in_the_envs_numbers(tmp_path, capsys):
    run_cell(CORRIDOR)
    adaptrl(f"{LINE} protocol.episodes=80 env.kwargs.end=5", f"out={tmp_path}")
    assert re.search(r"return, tests of the last .* 5\.0\n", capsys.readouterr().out)
    gymnasium.registry.pop("Corridor-v0")
    assert api.load_agent(only_run(tmp_path), 0).act([7.0]) == 6


def test_an_error_in_the_env_stops_the_seed_with_its_message(tmp_path):
    run_cell(CORRIDOR.replace("return PAY", "raise RuntimeError('out of cheese')"))
    with pytest.raises(UserError, match="Corridor-v0 raised RuntimeError: out of cheese"):
        api.train(*LINE.split(), f"out={tmp_path}")


def test_runs_are_seeded_and_tests_have_an_instance_of_their_own():
    line = "env=gymnasium agent=grid_q protocol.episodes=20"
    one, again, fewer_tests = (
        table(play(more, compiled=True)) for more in (line, line, f"{line} protocol.tests=1")
    )
    pd.testing.assert_frame_equal(one, again)
    assert np.array_equal(one[~one.is_test].steps, fewer_tests[~fewer_tests.is_test].steps)
    assert not one.steps.equals(table(play(line, seed=1, compiled=True)).steps)
    trainer = PlainTrainer(job(line), 0)
    assert len({id(env.call.driver.env) for env in trainer.envs}) == 2


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("env.id=Pendulum-v1 env.actions=[3,3]", "give env.actions one number"),
        ("env.id=Pendulum-v1 env.actions=1", "at least 2"),
        ("env.actions=3", "has Discrete actions already"),
        ("env.id=nowhere:Car-v0", "No module named 'nowhere'"),
        ("env.id=Cartpole-v1", "CartPole"),
        ("env.kwargs.colour=red", "check env.id and env.kwargs"),
        ("env.low=[0,0]", "one for each of the 4 dimensions"),
        ("env.low=[9,0,0,0]", "a low below its high"),
        ("env.id=Corridor-v0 env.categories=[0]", "must be dimensions with finite bounds"),
        ("env.categories=[4]", "counted from 0 to 3"),
    ],
)
def test_what_cannot_be_learned_is_refused(line, expected):
    run_cell(CORRIDOR.replace("Box(0, 2", "Box(0, np.inf"))
    with pytest.raises(UserError, match=re.escape(expected)):
        job(f"env=gymnasium {line}")


class Walk(gymnasium.Env):
    """Four steps to the end. Keyword arguments replace its attributes."""

    observation_space, action_space = spaces.Box(0, 4, (2,), float), spaces.Discrete(2)
    seen = staticmethod(lambda x: np.array([x, 1.0]))
    started = staticmethod(lambda observation: (observation, {}))
    stepped = staticmethod(lambda observation, done: (observation, -1.0, done, False, {}))

    def __init__(self, **own):
        vars(self).update(own)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 0
        return self.started(self.seen(0))

    def step(self, action):
        self.x += int(action)
        return self.stepped(self.seen(self.x), self.x >= 4)


@pytest.fixture
def walk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def train(*words, entry_point=Walk, limit=30, **own):
        gymnasium.registry.pop("Walk-v0", None)
        gymnasium.register("Walk-v0", entry_point, max_episode_steps=limit, kwargs=own)
        line = "env=gymnasium env.id=Walk-v0 agent=tile_coding protocol.episodes=10"
        return api.train(*line.split(), *words)

    return train


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({"started": lambda o: o}, r"in reset\(\): it must return \(observation, info\)"),
        ({"started": lambda o: tuple(o)}, r"in reset\(\): it must return"),
        ({"started": lambda o: None}, r"in reset\(\): it must return"),
        ({"started": lambda o: (o[:1], {})}, r"in reset\(\): the observation .* does not fit"),
        ({"started": lambda o: (0.5, {})}, r"in reset\(\): the observation 0.5 does not fit"),
        ({"started": lambda o: (o * np.nan, {})}, r"reset\(\) gave a state that is NaN"),
        ({"stepped": lambda o, d: (o, -1, d, {})}, r"in step\(\): .* not the old four values"),
        ({"stepped": lambda o, d: (o, -1, d, {}), "limit": None}, "not the old four values"),
        ({"stepped": lambda o, d: (o[:1], -1, d, False, {})}, r"in step\(\): the observation"),
        ({"stepped": lambda o, d: (o, o, d, False, {})}, "reward must be one number"),
        ({"stepped": lambda o, d: (o, None, d, False, {})}, "reward must be one number"),
        ({"stepped": lambda o, d: (o, -1, d, {"a": 1}, False)}, "truncated must be one number"),
        ({"stepped": lambda o, d: (o, np.nan, d, False, {})}, r"step\(\) gave a state or reward"),
    ],
)
def test_an_answer_that_could_be_misread_is_refused_with_its_call(walk, own, expected):
    with pytest.raises(UserError, match=expected):
        walk(**own)


@pytest.mark.parametrize(
    "own",
    [
        {"seen": lambda x: [x, 1]},
        {"seen": lambda x: np.array([[x], [1]], np.int8)},
        {"seen": lambda x: pd.Series({"x": x, "y": 1})},
        {"observation_space": spaces.Box(0, 4, (1, 2, 1))},
        {"started": lambda o: [o, None]},
        {"stepped": lambda o, d: (o, np.array([[-1]]), np.array([d]), np.False_, None)},
        {"stepped": lambda o, d: [o, [np.float32(-1)], int(d), None, {}]},
    ],
)
def test_answers_of_the_right_size_may_have_any_shape(walk, own):
    columns = ["steps", "total_reward", "terminated"]
    assert walk(**own)[columns].equals(walk("out=plain")[columns])


def test_global_generators_are_seeded_and_left_as_they_were(walk):
    class Lazy(Walk):
        def __init__(self):
            self.bonus = np.random.rand()

        def stepped(self, observation, done):
            reward = random.random() + np.random.rand() + self.observation_space.sample()[0]
            return observation, self.bonus + reward, done, False, {}

    random.seed(5), np.random.seed(5)
    one, other = (walk("seeds=2", f"workers={n}", f"out={n}", entry_point=Lazy) for n in (1, 2))
    assert (random.random(), np.random.rand()) == (
        random.Random(5).random(),
        np.random.RandomState(5).rand(),
    )
    assert one.total_reward.equals(other.total_reward)
    assert one.total_reward.is_unique


def test_an_env_lives_on_the_main_thread_from_making_to_closing(walk):
    class Fussy(Walk):
        def __getattribute__(self, name):
            if name in ("reset", "step", "close"):
                Path(f"{name} {threading.current_thread() is threading.main_thread()}").touch()
            return super().__getattribute__(name)

    walk("seeds=3", "workers=1", entry_point=Fussy)
    assert {path.name for path in Path().glob("* *")} == {"reset True", "step True", "close True"}


def test_ctrl_c_stops_an_env_that_hangs(walk, monkeypatch):
    class Stuck(Walk):
        def reset(self, *, seed=None, options=None):
            if seed > 100:  # past the probe
                os.kill(os.getpid(), signal.SIGINT)
                threading.Event().wait()
            return super().reset(seed=seed)

    monkeypatch.setattr("adaptrl.engine.pool.PATIENCE", 0.2)
    with pytest.raises(Interrupted):
        walk(entry_point=Stuck)


@pytest.mark.parametrize(
    ("words", "longest"),
    [("", [200, 200]), ("protocol.max_steps=260", [260, 260]), ("protocol.max_steps=90", [90, 90]),
     ("protocol.max_test_steps=260", [200, 260]), ("env.kwargs.max_episode_steps=230", [230, 230])],
)  # fmt: skip
def test_the_stored_cap_is_the_one_that_ends_episodes(words, longest):
    line = "env=gymnasium env.id=MountainCar-v0 agent=grid_q protocol.episodes=1 protocol.tests=1"
    trainer = play(f"{line} {words}")
    protocol = trainer.job.config["protocol"]
    assert table(trainer).steps.tolist() == longest
    assert [protocol["max_steps"], protocol["max_test_steps"]] == longest


def test_a_time_limit_that_cannot_be_lifted_is_refused(walk):
    with pytest.raises(UserError, match="is wrapped in a TimeLimit of 9 steps"):
        walk("protocol.max_steps=20", entry_point=lambda: gymnasium.wrappers.TimeLimit(Walk(), 9))


def test_the_summary_tells_of_our_default_cap_and_of_observations_beyond_the_bounds(walk, capsys):
    endless = {"stepped": lambda o, d: (o * 0 + 5, -1.0, False, False, {}), "limit": None}
    with pytest.warns(UserWarning) as said:
        walk(**endless)
    assert [str(warning.message)[:27] for warning in said] == [
        "100% of episodes were cut s",
        "100% of observations fell o",
    ]
    line = "env=gymnasium env.id=Walk-v0 agent=tile_coding protocol.episodes=10"
    adaptrl(f"{line} reuse=true")
    assert re.search("1 reused.*cut short at 1000.*outside the bo", capsys.readouterr().out, re.S)
    adaptrl(f"{line} protocol.max_steps=20 env.high=[5,5]")
    adaptrl("env=gymnasium agent=grid_q protocol.episodes=10")  # it ends beyond its bounds
    assert not re.search("cut short|outside the bo", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("x=None", None),
        ("x='None'", "None"),
        ("x=None.csv", "None.csv"),
        ("x={a: None, b: [None,1]}", {"a": None, "b": [None, 1]}),
        ("x.a.b=True", {"a": {"b": True}}),
        ("x=a=1/x.csv", "a=1/x.csv"),
        ("x=my data (2).csv", "my data (2).csv"),
        ("x=~/none.csv", "~/none.csv"),
        ("x=~/x.csv", "HOME/x.csv"),
    ],
)
def test_arguments_reach_the_env_as_they_were_meant(word, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "x.csv").touch()
    gymnasium.registry.pop("Walk-v0", None)
    gymnasium.register("Walk-v0", Walk)
    made = job("env=gymnasium env.id=Walk-v0", f"env.kwargs.{word.replace('x', 'given', 1)}")
    given = made.call(lambda made: made.env.make(0).unwrapped.given, seed=0)
    assert given == (str(tmp_path / "x.csv") if expected == "HOME/x.csv" else expected)


def test_a_bare_none_among_the_arguments_in_a_file_is_no_text(tmp_path):
    (tmp_path / "env").mkdir()
    (tmp_path / "env/pole.yaml").write_text("defaults: [gymnasium]\nkwargs: {render_mode: None}")
    assert job(f"env=pole --config-dir {tmp_path}").env.kwargs == {"render_mode": None}


@pytest.mark.parametrize("place", [".", "own", "own/env"])
def test_the_module_of_an_id_is_found_nearby_and_read_again_after_an_edit(
    place, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own/env").mkdir(parents=True)
    returns = []
    for text in CORRIDOR, CORRIDOR.replace("PAY = 1.0", "PAY = 2.0"):
        gymnasium.registry.pop("Corridor-v0", None)
        (tmp_path / place / "my_corridor.py").write_text(text)
        words = *LINE.split(), "env.id=my_corridor:Corridor", "protocol.episodes=80"
        frame = api.train(*words, config_dir="own")
        assert (tmp_path / frame.run[0] / "source/env.py.txt").read_text() == text
        returns.append(frame.total_reward.iloc[-1])
    assert returns == [4, 8]


def test_an_id_without_a_version_is_the_latest():
    assert job("env=gymnasium env.id=CartPole").hash == job("env=gymnasium").hash


@pytest.mark.parametrize(
    ("space", "seen", "low", "high"),
    [
        (spaces.Discrete(5, start=3), lambda x: x + 3, [2.5], [7.5]),
        (spaces.MultiDiscrete([5, 2]), lambda x: np.array([x, 1]), [-0.5, -0.5], [4.5, 1.5]),
        (spaces.Tuple([spaces.MultiBinary(1), spaces.Box(0, 4)]), lambda x: ([1], np.array([x])),
         [-0.5, 0], [1.5, 4]),
        (spaces.Dict(x=spaces.Box(0, 4, ()), y=spaces.Dict({"z": spaces.Discrete(2)})),
         lambda x: {"y": {"z": 1}, "x": x}, [0, -0.5], [4, 1.5]),
    ],
)  # fmt: skip
def test_other_observations_are_learned_and_a_loaded_agent_takes_them(walk, space, seen, low, high):
    frame = walk("protocol.episodes=60", observation_space=space, seen=seen)
    assert frame.steps.iloc[-1] == 4
    env = job("env=gymnasium env.id=Walk-v0").env
    assert (list(env.low), list(env.high)) == (low, high)
    gymnasium.registry.pop("Walk-v0")
    agent = api.load_agent(frame.run[0])
    assert [agent.act(seen(x)) for x in range(4)] == [1] * 4
    assert (np.diff([agent.q_values(seen(x))[1] for x in range(4)]) > 0.5).all()


@pytest.mark.parametrize("words", ["FrozenLake-v1", "Blackjack-v1", "Pendulum-v1 env.actions=5"])
@pytest.mark.usefixtures("uncompiled_here", "few_pixels", "rough_pictures")
def test_a_loaded_agent_plays_gymnasiums_env_as_it_is(words, tmp_path):
    line = f"env=gymnasium env.id={words} agent=grid_q protocol.episodes=2 protocol.tests=1"
    line += " protocol.max_steps=30"
    agent = api.load_agent(api.train(*line.split(), f"out={tmp_path}").run[0])
    env = gymnasium.make(words.split()[0])
    assert env.action_space.contains(agent.act(env.reset(seed=0)[0]))
    adaptrl("show --trust-code", only_run(tmp_path), "--out", tmp_path / "page")


def test_a_box_of_actions_is_cut_evenly_with_its_ends(walk):
    class Steered(Walk):
        action_space = spaces.Box(np.array([[-1, 0]], np.float32), np.array([[1, 0.6]], np.float32))

        def step(self, action):
            assert self.action_space.contains(action)
            Path("taken {} {}".format(*action.ravel().tolist())).touch()
            return super().step(action.tolist() == [[1, 0]])

    frame = walk("env.actions=[3,2]", "protocol.episodes=100", entry_point=Steered)
    taken = {tuple(map(float, path.name.split()[1:])) for path in Path().glob("taken *")}
    assert taken == {(x, y) for x in (-1, 0, 1) for y in (0, float(np.float32(0.6)))}
    assert api.load_agent(frame.run[0]).act([2, 1]).tolist() == [[1, 0]]


NUMPY_KEYS = spaces.Dict({np.str_("x"): spaces.Dict({np.int64(7): spaces.Discrete(5)})})


@pytest.mark.parametrize(
    ("actions", "best"),
    [
        (spaces.MultiDiscrete([[2, 2]], np.int16, start=[[0, 7]]), np.array([[1, 7]], np.int16)),
        (spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(1)])),
         {"a": (1, np.array([0], np.int8))}),
        (spaces.Box(-2, 4), np.array([4], np.float32)),
    ],
    ids=["MultiDiscrete", "Dict", "ClipAction"],
)  # fmt: skip
@pytest.mark.usefixtures("few_pixels", "rough_pictures")
def test_other_actions_and_numpy_keys_are_learned_evaluated_shown_and_loaded(walk, actions, best):
    class Picky(Walk):
        def step(self, action):
            assert actions.contains(action)
            return super().step(repr(action) == repr(best))

    def make():
        env = Picky(action_space=actions, observation_space=NUMPY_KEYS)
        env.seen = lambda x: {np.str_("x"): {np.int64(7): x}}
        return gymnasium.wrappers.ClipAction(env) if isinstance(actions, spaces.Box) else env

    frame = walk("agent=grid_q", "agent.exploration=0.5", "protocol.episodes=60", entry_point=make)
    assert frame.steps.iloc[-1] == 4
    adaptrl("evaluate --trust-code --episodes 2", frame.run[0])
    adaptrl("show --trust-code", frame.run[0])
    api.load_agent(frame.run[0]).save("mine.npz")
    assert repr(api.load_agent("mine.npz").act({"x": {7: 2}})) == repr(best)


@pytest.mark.parametrize(
    ("box", "count"),
    [(spaces.Box(-np.pi, np.pi, (1,), float), 3), (spaces.Box(-np.pi, np.pi, (2,)), 4),
     (spaces.Box(1e-15, 3e-15, (1,), float), 5), (spaces.Box(0.1, 0.7, (1,), np.float16), 4),
     (spaces.Box(-128, 127, (1,), np.int8), 4), (spaces.Box(-2**62 - 1, 2**62 + 1, (1,), int), 3)],
    ids=str,
)  # fmt: skip
def test_cut_actions_lie_within_their_box_and_reach_its_ends(box, count):
    actions = encoding(spaces.Discrete(2), box, count).arrays()
    assert all(map(box.contains, actions))
    assert (actions[0] == box.low).all() and (actions[-1] == box.high).all()
    assert len({action.tobytes() for action in actions}) == count ** box.shape[0]


@pytest.mark.parametrize("kind", [np.int32, np.int64, np.uint64])
def test_the_full_range_of_a_wide_integer_is_no_bound(walk, kind):
    space = spaces.Box(np.iinfo(kind).min, np.iinfo(kind).max, (2,), kind)
    walk(observation_space=space)
    assert job("env=Walk-v0").space.unbounded == [True, True]


def test_a_box_may_have_a_constant_dimension(walk):
    space = spaces.Box(np.array([0.0, 1]), np.array([4.0, 1]), dtype=float)
    assert walk("protocol.episodes=60", observation_space=space).steps.iloc[-1] == 4


@pytest.mark.usefixtures("uncompiled_here")
@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "Blackjack-v1", "Taxi-v4"])
def test_on_gymnasiums_own_envs_a_stopped_or_lengthened_seed_is_the_unbroken_one(name, capsys):
    line = f"env=gymnasium env.id={name} agent=grid_q protocol.max_steps=20 protocol.episodes"
    adaptrl(f"{line}=40 out=unbroken")
    interrupt(f"{line}=30", after=1)
    adaptrl(f"{line}=30")
    longer = api.train(*f"{line}=40".split()).run[0]
    assert "resumes from" in (said := capsys.readouterr().err) and "continuing from" in said
    assert_same_results(Path(longer), only_run("unbroken"))


RESUMABLE = [
    name
    for name, spec in gymnasium.registry.items()
    if str(spec.entry_point).startswith(stock.KEEP_NOTHING) and "mujoco" not in spec.entry_point
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", RESUMABLE)
def test_an_env_that_may_resume_keeps_nothing_from_one_episode_to_the_next(name):
    def episode(env, seed):
        env.action_space.seed(seed)
        seen = [env.reset(seed=seed)[0]]
        while len(seen) < 300 and not any((step := env.step(env.action_space.sample()))[2:4]):
            seen.append(step[:2])
        return pickle.dumps(seen)

    used = gymnasium.make(name)
    assert all(episode(used, seed) == episode(gymnasium.make(name), seed) for seed in range(6))


@pytest.mark.usefixtures("uncompiled_here")
def test_the_bipedal_walker_starts_again_as_it_keeps_its_world(capsys):
    line = "env=BipedalWalker-v3 agent=cmac agent.tilings=4 protocol.max_steps=20 protocol.tests=1"
    for episodes in 1, 2:
        adaptrl(f"{line} protocol.episodes={episodes}")
    assert "start again, as env.id=BipedalWalker-v3 may keep" in (said := capsys.readouterr().err)
    assert "continuing" not in said
