"""Our agents in a loop of the user's own."""

import copy
import pickle
import random
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import iterate
from gymnasium.wrappers import Autoreset, RecordEpisodeStatistics, TimeLimit
from manual import write_files
from own_code import train
from support import AGENTS, BUSY, finish, job, learned, light, same_arrays

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.core.schema import values
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import read_arrays, write_arrays

pytestmark = pytest.mark.usefixtures("nothing_new_compiled")


def maze():
    return gymnasium.make("adaptrl/Maze3-v0", max_episode_steps=40)


def settings(name):
    """Values that make growth and deletion common."""
    made = job(light(name))
    own = values(made.agent)
    return {key: BUSY.get(key, own[key]) for key in own}


def loop(agent, env, episodes):
    for episode in episodes:
        (observation, _), is_over = env.reset(seed=episode), False
        while not is_over:
            action = agent.act(observation, learning=True)
            after, reward, terminated, truncated, _ = env.step(action)
            agent.learn(observation, action, reward, after, terminated, truncated)
            observation, is_over = after, terminated or truncated
    return agent


def arrays(agent):
    return agent._learner.saved()


class Recorded:
    """An env for the runner's loop that keeps every step."""

    def __init__(self, env):
        self.env, self.episodes = env, []

    def reset(self, rng):
        self.episodes.append([])
        return self.env.reset(rng)

    def step(self, state, action, rng):
        self.episodes[-1].append((state, action, *self.env.step(state, action, rng)))
        return self.episodes[-1][-1][2:]


@pytest.mark.parametrize("name", AGENTS)
def test_given_the_runners_steps_it_acts_and_learns_alike_whatever_else_is_asked(name, tmp_path):
    own, points = settings(name), np.random.default_rng(0).random((1000, 2))
    words = " ".join(f"agent.{key}={BUSY[key]}" for key in own if key in BUSY)
    line = f"env=maze3 {light(name)} {words} protocol.episodes=5 protocol.max_steps=40"
    made = job(f"{line} protocol.frozen_tests=true protocol.test_every=9")
    env = Recorded(made.env.build())
    runner = finish(Trainer(made, 3, envs=(env, made.env.build())))
    agent = api.make_agent(name, maze(), seed=3, **values(made.agent))
    for episode in env.episodes:
        for n, (state, action, after, reward, terminal) in enumerate(episode, 1):
            agent.q_values(points[n])
            assert agent.act(np.array(state), learning=True) == action
            agent.act(points[-n])
            agent.learn(state, action, reward, after, terminal, n == len(episode))
            if n == 7:
                agent.save(tmp_path / "mine.npz")
                agent = api.load_agent(tmp_path / "mine.npz")
    assert same_arrays(arrays(agent), learned(runner))
    assert np.array_equal(agent.q_values(points[:9]), runner.learner.q_values(points[:9]))
    parts = agent.parts()
    assert len(parts) and not parts.isna().any(axis=None)
    values_of_parts = parts.filter(regex="^(q_|prediction|weight)").to_numpy()
    assert values_of_parts.size and values_of_parts.any() == agent.q_values(points).any()


@pytest.mark.parametrize("name", AGENTS)
def test_the_agent_of_a_run_learns_on_as_the_run_would(name):
    line = f"env=maze3 {light(name)} protocol.episodes=2 protocol.max_steps=20"
    run = train(line).run[0]
    stored, fresh = api.load_agent(run), api.make_agent(name, maze())
    assert type(stored) is type(fresh)
    fresh._learner = finish(Trainer(job(line), 0)).learner
    assert same_arrays(*(arrays(loop(agent, maze(), [0])) for agent in (stored, fresh)))


@pytest.mark.parametrize("name", AGENTS)
def test_calls_in_any_order_are_refused_or_stay_within_all_arrays(name):
    """As Python, an index out of range raises an IndexError."""
    agent, draw, refused = api.make_agent(name, maze(), **settings(name)), random.Random(0), 0
    points, action = [(0.0, 1.0), (0.5, 0.5), (-7.0, 1e300), (0.93, 0.99)], 0
    for _ in range(300):
        one, other, call = draw.choice(points), draw.choice(points), draw.random()
        try:
            if call < 0.3:
                action = agent.act(one, learning=True)
            elif call < 0.95:
                agent.learn(one, action, draw.choice([-1, 0, 50]), other, call < 0.4, call > 0.9)
            else:
                agent.end_episode()
        except UserError:
            refused += 1
    assert 0 < refused < 280 and np.isfinite(agent.q_values(points)).all()


HERE, THERE = (0.1, 0.2), (0.3, 0.4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda agent, a: agent.act(HERE, learning=True), "called twice"),
        (lambda agent, a: agent.learn(THERE, a, 0, THERE, False, False), "observation that act"),
        (lambda agent, a: agent.learn(HERE, a + 1, 0, THERE, False, False), "action that act"),
        (lambda agent, a: agent.learn(HERE, a, 0, [1, 2, 3], False, False), "2 finite numbers"),
        (lambda agent, a: agent.learn(HERE, a, 0, [1, np.nan], False, False), "2 finite numbers"),
        (lambda agent, a: agent.learn(HERE, a, 0, (THERE, {}), False, False), "not an observ"),
        (lambda agent, a: agent.learn(HERE, a, THERE, THERE, False, False), "reward must"),
        (lambda agent, a: agent.learn(HERE, a, np.nan, THERE, False, False), "reward must"),
        (lambda agent, a: agent.learn(HERE, a, 0, THERE, False, {}), "truncated must"),
        (lambda agent, a: agent.q_values([1, 2, 3]), "must be 2 numbers"),
        (lambda agent, a: agent.save("mine.npz"), "awaits learn"),
    ],
)
def test_a_wrong_call_is_named_and_changes_nothing(call, cause):
    agent, other = (api.make_agent("xcsf_linear", maze()) for _ in range(2))
    with pytest.raises(UserError, match="learn must follow act"):
        agent.learn(HERE, 0, 0, THERE, False, False)
    action, _ = (each.act(HERE, learning=True) for each in (agent, other))
    with pytest.raises(UserError, match=cause):
        call(agent, action)
    for each in agent, other:
        each.learn(HERE, np.int32(action), np.float32(-1), THERE, np.False_, 0)
    assert same_arrays(*(arrays(loop(each, maze(), [0])) for each in (agent, other)))


def test_an_observation_from_elsewhere_ends_the_episode_as_truncation_does():
    agents = [api.make_agent("multiscale", maze(), tilings=3) for _ in range(2)]
    for agent, truncated in zip(agents, (True, False), strict=True):
        agent.learn(HERE, agent.act(HERE, learning=True), -1, THERE, False, truncated)
    assert same_arrays(*(arrays(loop(agent, maze(), [0])) for agent in agents))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_after_a_divergence_it_refuses_to_learn():
    agent = api.make_agent("tile_coding", maze(), learning_rate=1, discount=1)
    with pytest.raises(UserError, match="diverged"):
        for _ in range(50):
            agent.learn(HERE, agent.act(HERE, learning=True), 1e308, HERE, False, False)
    with pytest.raises(UserError, match="diverged"):
        agent.act(HERE, learning=True)


def test_settings_get_the_runners_defaults_and_checks():
    for name, env, line in [
        ("cmac", gymnasium.make("MountainCar-v0"), "env=gymnasium env.id=MountainCar-v0"),
        ("gng_q_plus", gymnasium.make("CartPole-v1"), "env=gymnasium env.id=CartPole-v1"),
        ("xcsf_rtc", maze(), "env=maze3"),
        ("gng_q_plus", gymnasium.make("adaptrl/Acrobot-v0"), "env=acrobot"),
    ]:
        for reading in "default", "literal":
            learner = api.make_agent(name, env, reading=reading)._learner
            made = job(f"{line} agent={name} reading={reading}")
            assert (learner.settings, learner.space) == (made.agent, made.space)
    for name, given, cause in [
        ("cmac", {"tiling": 2}, "did you mean agent.tilings"),
        ("cmac", {"tilings": np.int64(0)}, "tilings=0 is out of range"),
        ("cmac", {"seed": -1}, "^seed=-1"),
        ("cmac", {"low": [0]}, "^low has 1 numbers"),
        ("grid_q", {"bins": 10**6}, "too large"),
        ("cmak", {}, "did you mean cmac"),
    ]:
        with pytest.raises(ValueError, match=cause):
            api.make_agent(name, maze(), **given)
    with pytest.raises(ValueError, match=r"one env from.*autoreset"):
        api.make_agent("cmac", gymnasium.make_vec("CartPole-v1", 2))


@pytest.mark.parametrize(
    ("env_id", "given"), [("Pendulum-v1", {"actions": 3}), ("Blackjack-v1", {}), ("Taxi-v4", {})]
)
def test_it_takes_and_gives_what_the_env_does_also_after_loading(env_id, given):
    env = gymnasium.make(env_id, max_episode_steps=5)
    loop(api.make_agent("grid_q", env, **given), env, range(3)).save("mine.npz")
    agent = loop(api.load_agent("mine.npz"), env, [3])
    observations = [env.reset(seed=n)[0] for n in range(4)]
    assert env.action_space.contains(agent.act(observations[0]))
    assert agent.q_values(observations).tolist() == [
        agent.q_values(o).tolist() for o in observations
    ]


@pytest.mark.parametrize("name", ["grid_q", "tile_coding", "auto", "adaptive_tiles", "vqql"])
def test_parts_are_in_the_envs_units_and_have_the_values_that_hold_there(name):
    env = gymnasium.make("MountainCar-v0", max_episode_steps=60)
    own = {"grid_q": {"offset": 0.3}, "tile_coding": {"resolution": 0.03}}.get(name)
    agent = loop(api.make_agent(name, env, **(own or settings(name))), env, range(5))
    parts = agent.parts()
    if name == "vqql":
        inside = parts.filter(like="position").to_numpy()
    else:
        lower, upper = (parts.filter(like=side).to_numpy() for side in ("lower", "upper"))
        assert np.allclose([lower.min(0), upper.max(0)], [[-1.2, -0.07], [0.6, 0.07]])
        inside = (lower + upper) / 2
    assert np.array_equal(parts.filter(like="q_"), q := agent.q_values(inside)) and q.any()


@pytest.mark.parametrize("name", ["plain_boxes", "boxes"])
def test_a_users_agent_is_saved_with_its_code_which_runs_only_if_trusted(name):
    write_files("docs/extending.md", Path())
    agent = loop(api.make_agent(name, maze(), config_dir="mine"), maze(), [0])
    agent.save("mine.npz")
    Path("mine").rename("gone")
    with pytest.raises(UserError, match="trust_code=True"):
        api.load_agent("mine.npz")
    loaded = api.load_agent("mine.npz", trust_code=True)
    one, other = (loop(each, maze(), [1]).unwrapped.q for each in (agent, loaded))
    assert one.any() and np.array_equal(one, other)


def test_a_file_of_a_run_opens_as_that_seed_and_a_damaged_file_is_refused():
    run = Path(train("agent=grid_q seeds=2 protocol.episodes=2").run[0])
    by_file = api.load_agent(run / "agents" / "seed_0001.npz")
    assert same_arrays(arrays(by_file), arrays(api.load_agent(run, 1)))
    by_file.save(path := Path("mine.npz"))
    stored, header = read_arrays(path)
    for change in {"reached": [0.5]}, {"space": {}}, {"code": "os"}, {"format": 99}, {"seed": None}:
        with path.open("wb") as file:
            write_arrays(file, stored, header | change)
        with pytest.raises(UserError):
            api.load_agent(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match="damaged"):
        api.load_agent(path)


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_a_copy_learns_on_alike_and_apart(clone):
    other = clone(agent := loop(api.make_agent("gng_q_plus", maze()), maze(), [0]))
    assert not same_arrays(arrays(loop(agent, maze(), [1])), arrays(other))
    assert same_arrays(arrays(agent), arrays(loop(other, maze(), [1])))


@pytest.mark.parametrize("cap", [1, 2, 3])
@pytest.mark.filterwarnings("error")
def test_a_loop_may_cut_episodes_without_saying_so(cap):
    env = gymnasium.make("FrozenLake-v1", desc=["SFG", "FFF"])
    silent, told = (api.make_agent("grid_q", env) for _ in range(2))
    for agent in silent, told:
        seen = env.reset(seed=0)[0]
        for _ in range(90):
            for _ in range(cap):
                after, reward, terminated, _, _ = env.step(action := agent.act(seen, learning=True))
                agent.learn(seen, action, reward - 1, after, terminated, False)
                seen = after
                if terminated:
                    break
            last, seen = seen, env.reset()[0]
            if agent is told and seen != last:
                agent.end_episode()
    assert silent.q_values(0).any() and same_arrays(arrays(silent), arrays(told))


def test_a_loop_that_never_moves_on_from_its_observation_gets_a_warning():
    agent = api.make_agent("grid_q", maze())
    with pytest.warns(UserWarning, match="observation of the step before"):
        for step in range(150):
            agent.learn(HERE, agent.act(HERE, learning=True), -1, THERE, step % 20 == 19, False)


class Sampled(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, observations):
        self.observation_space = copy.deepcopy(observations)

    def reset(self, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}


DIE, PAIR = spaces.Discrete(6, start=1), spaces.Box(0, 1, (2,))


@pytest.mark.parametrize(
    "space",
    [
        DIE, PAIR, spaces.Box(0, 1, ()), spaces.Box(0, 1, (1,)), spaces.Box(0, 1, (1, 2)),
        spaces.Box(0, 1, (2, 1)), spaces.MultiDiscrete([9]), spaces.MultiBinary([2, 2]),
        spaces.Tuple([DIE]), spaces.Tuple([DIE] * 2), spaces.Tuple([DIE] * 3),
        spaces.Tuple([PAIR] * 2), spaces.Tuple([spaces.Box(0, 1, (1,))] * 2),
        spaces.Tuple([spaces.Tuple([DIE] * 2)] * 2), spaces.Dict(a=PAIR, b=DIE),
        spaces.Dict({0: DIE, 1: DIE}), spaces.Dict(a=spaces.Box(0, 1, (2, 2))),
        spaces.Tuple([spaces.Dict(a=DIE, b=spaces.Tuple([DIE, PAIR])), spaces.MultiBinary(1)]),
    ],
    ids=str,
)  # fmt: skip
def test_a_batch_of_any_size_has_the_values_of_its_observations(space):
    env = Sampled(space)
    agent = api.make_agent("grid_q", env, bins=4)
    for seed in range(8):
        seen = env.reset(seed=seed)[0]
        agent.learn(seen, agent.act(seen, learning=True), seed + 1, seen, True, False)
    agent = copy.deepcopy(agent)  # through its file
    for count in range(1, 6):
        many = gymnasium.vector.SyncVectorEnv([lambda: Sampled(space)] * count)
        batch = many.reset(seed=0)[0]
        each = list(iterate(many.observation_space, batch))
        right = np.array([agent.q_values(one) for one in each])
        assert right.shape == (count, 2) and right.any(axis=1).all()
        for given in batch, each, tuple(each):
            assert np.array_equal(agent.q_values(given), right)
    assert len(np.unique(right, axis=0)) > 1


@pytest.mark.parametrize(
    "given",
    [(np.ones(3), np.ones(4)), (np.ones(3),), [np.ones(3), np.ones(3)], {"a": 1}, "ab", None],
    ids=str,
)
def test_what_is_no_batch_is_refused(given):
    with pytest.raises(UserError, match="neither one nor a batch"):
        api.make_agent("grid_q", Sampled(spaces.Tuple([DIE] * 2))).q_values(given)


class Chain(gymnasium.Env):
    """State 0 pays 1 and leads to state 1, which pays 0 and is the last. Both are starts."""

    observation_space, action_space, episodes = spaces.Discrete(2), spaces.Discrete(2), 0

    def reset(self, seed=None, options=None):
        self.place, self.episodes = self.episodes % 2, self.episodes + 1
        return self.place, {}

    def step(self, action):
        left, self.place = self.place, 1
        return 1, float(left == 0), left == 1, False, {}


def stream(agent, env, steps, resets=False):
    """Learn for some steps, by default without ever calling `reset` again."""
    seen = env.reset(seed=0)[0]
    for _ in range(steps):
        after, reward, terminated, truncated, _ = env.step(action := agent.act(seen, learning=True))
        agent.learn(seen, action, reward, after, terminated, truncated)
        seen = env.reset()[0] if resets and (terminated or truncated) else after
    return agent


class OneOfMany:
    """A vector env of one env, as a loop that takes the first of each answer sees it."""

    def __init__(self, env, mode):
        self.many = gymnasium.vector.SyncVectorEnv([lambda: env], autoreset_mode=mode)

    def reset(self, seed=None):
        return self.many.reset(seed=seed)[0][0], {}

    def step(self, action):
        return *(answer[0] for answer in self.many.step([action])[:4]), {}


@pytest.mark.parametrize("name", AGENTS)
def test_under_the_autoreset_wrapper_an_agent_learns_as_in_an_ordinary_loop(name):
    def car():
        return gymnasium.make("MountainCar-v0", max_episode_steps=9)

    env, few = RecordEpisodeStatistics(Autoreset(car())), settings(name)
    wrapped = stream(api.make_agent(name, env, **few), env, 3 * 10)
    ordinary = stream(api.make_agent(name, car(), **few), car(), 3 * 9, resets=True)
    assert same_arrays(arrays(wrapped), arrays(ordinary))


@pytest.mark.parametrize("resets", [False, True])
def test_the_autoreset_wrapper_gives_the_true_values_whoever_resets(resets):
    env = Autoreset(Chain())
    agent = stream(api.make_agent("grid_q", env, discount=0.9), env, 600, resets)
    assert agent.q_values([0, 1]).max(axis=1) == pytest.approx([1, 0], abs=0.01)


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize(
    "make", [Chain, lambda: gymnasium.make("MountainCar-v0", max_episode_steps=5)]
)
@pytest.mark.parametrize("resetting", [Autoreset, lambda env: OneOfMany(env, "NextStep")])
def test_an_autoreset_that_the_agent_cannot_see_stops_the_loop(resetting, make, is_loaded):
    agent = api.make_agent("grid_q", make())
    if is_loaded:
        agent = copy.deepcopy(stream(agent, make(), 20, resets=True))
    with pytest.raises(UserError, match="autoreset"):
        stream(agent, resetting(make()), 200)


def test_episodes_of_one_step_do_not_hide_an_autoreset():
    env = OneOfMany(TimeLimit(Chain(), 1), "NextStep")
    with pytest.raises(UserError, match="autoreset"):
        stream(api.make_agent("grid_q", Chain()), env, 200)


@pytest.mark.parametrize(("mode", "resets"), [("SameStep", False), ("Disabled", True)])
def test_a_vector_env_without_a_resetting_step_gives_the_true_values(mode, resets):
    agent = api.make_agent("grid_q", Chain(), discount=0.9)
    stream(agent, OneOfMany(Chain(), mode), 600, resets)
    assert agent.q_values([0, 1]).max(axis=1) == pytest.approx([1, 0], abs=0.01)


class Ring(Chain):
    """State 0 pays 0 and leads to 1, which pays 1 and ends the episode in state 0."""

    def reset(self, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place = 1 - self.place
        return self.place, float(self.place == 0), self.place == 0, False, {}


@pytest.mark.parametrize("wrap", [lambda env: env, Autoreset])
def test_an_ordinary_loop_that_looks_like_an_autoreset_loses_no_step(wrap):
    env = wrap(Ring())
    agent = stream(api.make_agent("grid_q", env, discount=0.9), env, 301, resets=True)
    agent = stream(copy.deepcopy(agent), env, 300, resets=True)
    assert agent.q_values([0, 1]).max(axis=1) == pytest.approx([0.9, 1], abs=0.01)


def test_end_episode_tells_a_true_start_from_an_autoreset():
    agent = api.make_agent("grid_q", Sampled(spaces.Discrete(200)))
    for start in range(0, 198, 2):  # each episode begins where the last has ended
        agent.learn(start, agent.act(start, learning=True), 0, start + 1, False, False)
        agent.learn(start + 1, agent.act(start + 1, learning=True), 1, start + 2, True, False)
        agent.end_episode()
    assert agent.q_values(range(1, 198, 2)).any(axis=1).all()


@pytest.mark.parametrize("name", AGENTS)
def test_an_episode_may_end_before_its_first_step(name):
    env = maze()
    agent = api.make_agent(name, env, **settings(name))
    observation, _ = env.reset(seed=0)
    before = agent.q_values(observation)
    agent.act(observation, learning=True)
    agent.end_episode()
    assert np.array_equal(agent.q_values(observation), before)
