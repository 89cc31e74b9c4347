"""Tests meet the env as learning has left it, and do not change what learning meets next."""

import re
import signal
from pathlib import Path

import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from own_code import GYM, returns, train, write_stairs
from plain_agents import interrupt, write_drifter
from support import (
    PlainTrainer,
    adaptrl,
    assert_same_results,
    finish,
    job,
    only_run,
    rewrite_header,
    table,
)

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.core.signals import Interrupted
from adaptrl.engine.checkpoints import resume, save_checkpoint

pytestmark = pytest.mark.usefixtures("uncompiled_here")

ROUNDS = "protocol.episodes=6 protocol.test_every=2 protocol.tests=3"
# Each pays the number of episodes that it has begun.
COUNTERS = {
    "an attribute": "class Stairs(Base):\n def pay(s): return s.episodes",
    "a list of objects": "class Tile: pass\nclass Stairs(Base):\n def __init__(s): s.seen = []\n"
    " def begin(s): s.seen.append(Tile())\n def pay(s): return len(s.seen)",
    "a wrapper": "class Flat(Base):\n def pay(s): return 0\n"
    "class Counting(gymnasium.RewardWrapper):\n n = 0\n"
    " def reward(s, r): s.n += 1; return (s.n % 60 == 0) * s.n / 60\n"
    "def Stairs(): return Counting(Flat())",
    "a slot": "class Stairs(Base):\n __slots__ = ['n']\n def __init__(s): s.n = 0\n"
    " def begin(s): s.n += 1\n def pay(s): return s.n",
    "an env that is pickled by its arguments": "class Stairs(Base, gymnasium.utils.EzPickle):\n"
    " def __init__(s): gymnasium.utils.EzPickle.__init__(s)\n def pay(s): return s.episodes",
}


def evaluated(*words):
    return api.evaluate("runs", *words, episodes=2, trust_code=True).total_reward.tolist()


@pytest.mark.parametrize("place", COUNTERS)
def test_each_round_begins_with_the_episode_that_learning_would_meet_next(place, capsys):
    write_stairs(COUNTERS[place])
    rows = train(f"{GYM} {ROUNDS} seeds=2")
    assert returns(rows, "learn") == [1, 2, 3, 4, 5, 6] * 2
    assert returns(rows, "test") == [3, 4, 5, 5, 6, 7, 7, 8, 9] * 2
    assert evaluated() == [7, 8] * 2
    assert not capsys.readouterr().err


def test_an_evaluation_meets_the_env_as_learning_left_it_unless_its_settings_change(capsys):
    write_stairs(COUNTERS["an attribute"] + "\n def __init__(s, size=1): pass")
    train(f"{GYM} {ROUNDS} env.kwargs.max_episode_steps=59")
    assert evaluated() == evaluated("protocol.max_test_steps=59") == [0, 0]
    assert evaluated("protocol.max_test_steps=60") == [7, 8]
    assert "new instance" not in capsys.readouterr().err
    assert evaluated("protocol.max_test_steps=60", "env.kwargs.size=2") == [1, 2]
    assert "new instance of a changed env" in capsys.readouterr().err
    assert evaluated("protocol.max_test_steps=60", "env.test_env=new") == [1, 2]


UNCOPIED = {
    "cannot pickle 'generator'": "class Stairs(Base):\n"
    " def __init__(s): s.levels = (n for n in range(1, 999))\n def pay(s): return next(s.levels)",
    "cannot pickle '_thread.lock'": "class Stairs(Base):\n"
    " def begin(s): s.lock = threading.Lock()\n def pay(s): return s.episodes",
    "a lambda holds `self`": "class Stairs(Base):\n def __init__(s): s.pay = lambda: s.episodes",
    "a view of another": "class Stairs(Base):\n"
    " def __init__(s): s.all = np.zeros(4); s.part = s.all[2:]\n"
    " def begin(s): s.part += 1\n def pay(s): return s.all[3]",
}


@pytest.mark.parametrize("cause", UNCOPIED)
def test_an_env_that_cannot_be_copied_is_refused_and_may_be_tested_on_a_new_one(cause):
    write_stairs(UNCOPIED[cause])
    with pytest.raises(UserError, match=f"{cause}.*add env.test_env=new"):
        train(f"{GYM} {ROUNDS}")
    assert not Path("runs").exists()
    rows = train(f"{GYM} {ROUNDS} env.test_env=new")
    assert (returns(rows, "learn"), returns(rows, "test")) == ([1, 2, 3, 4, 5, 6], [1, 2, 3] * 3)
    assert evaluated() == [1, 2]


def test_an_env_that_cannot_be_copied_later_on_fails_with_the_same_advice():
    write_stairs(
        "class Stairs(Base):\n def pay(s): s.x = s.episodes > 4 and threading.Lock(); return 0"
    )
    with pytest.raises(UserError, match=r"seed 0: .*lock.*add env\.test_env=new"):
        train(f"{GYM} {ROUNDS}")


def test_state_in_a_global_is_named_and_passes_to_no_other_seed(capsys):
    write_stairs("n = [0]\nclass Stairs(Base):\n def pay(s): n[0] += 1; return n[0]")
    rows = train(f"{GYM} {ROUNDS} seeds=2")
    assert rows.total_reward.tolist() == [*range(1, 16)] * 2
    assert "keeps state in a global" in capsys.readouterr().err


@pytest.mark.parametrize("draw", ["np.random.normal()", "random.random()"])
def test_tests_neither_change_nor_foretell_what_learning_draws(draw):
    write_stairs(f"import random\nclass Stairs(Base):\n def pay(s): return {draw}")
    write_drifter()
    line = f"{GYM} --config-dir mine agent=own protocol.episodes=6 protocol.test_every"
    often, seldom = (train(f"{line}={every}") for every in (1, 6))
    one, other = (rows[rows.phase == "learn"].total.tolist() for rows in (often, seldom))
    assert one == other and often.total_reward.is_unique


@pytest.mark.parametrize("tested", ["copy", "new"])
def test_each_instance_closes_what_it_opened(tested):
    write_stairs(
        "import tempfile\nclass Stairs(Base):\n"
        " def __init__(s): s.home = tempfile.mkdtemp('x', dir='.')\n"
        " def pay(s): return 0\n def close(s): os.rmdir(s.home)"
    )
    train(line := f"{GYM} {ROUNDS} env.test_env={tested}")
    train(f"{line} protocol.episodes=8 reuse=true")
    assert not [*Path().glob("tmp*x")]


@pytest.mark.parametrize(
    "draw", ["np.random.default_rng().random()", "s.np_random.random()", "random.Random().random()"]
)
def test_a_layout_that_is_drawn_without_a_seed_follows_from_the_runs(draw):
    write_stairs(
        f"import random\nclass Stairs(Base):\n def __init__(s): s.x = {draw}\n"
        " def pay(s): return s.x"
    )
    one, again = (train(f"{GYM} {ROUNDS} seeds=2 out={out}") for out in "ab")
    assert one.total_reward.equals(again.total_reward)
    assert (one.total_reward.nunique(), len(one.groupby(["seed", "total_reward"]))) == (2, 2)


LAKE = (
    "env=gymnasium env.id=FrozenLake-v1 env.kwargs.map_name=null agent=grid_q protocol.episodes=2"
)


@pytest.mark.usefixtures("few_pixels", "unsaved_pictures")
def test_a_seed_has_one_random_lake_in_learning_tests_evaluations_and_pictures(monkeypatch):
    lakes, reset = [], FrozenLakeEnv.reset
    monkeypatch.setattr(
        FrozenLakeEnv,
        "reset",
        lambda env, **how: lakes.append(env.desc.tobytes()) or reset(env, **how),
    )
    (run,) = train(f"{LAKE} first_seed=1").run.unique()
    api.evaluate(run, episodes=2)
    adaptrl(f"show {run} --trust-code")
    assert len(set(lakes)) == 1
    train(f"{LAKE} first_seed=2")
    assert len(set(lakes)) == 2


def test_a_seed_that_an_earlier_release_tested_on_another_lake_is_stale():
    train(LAKE)
    rewrite_header(only_run("runs") / "episodes/seed_0000.parquet", inputs=None)
    with pytest.raises(UserError, match="another random lake"):
        train(LAKE)


COMPILED = """
from typing import NamedTuple
from adaptrl.extend import Array, EnvSettings, Space, compiled, zeros

@compiled
class Counter(NamedTuple):
    begun: Array

    def reset(self, rng):
        self.begun[0] += 1
        return (0.0,)

    def step(self, state, action, rng):
        return (state[0] + 1,), self.begun[0] * (state[0] == 2), state[0] == 2

class Settings(EnvSettings):
    size: int

    def space(self):
        return Space((0.0,), (3.0,), 2)

    def build(self):
        return Counter(zeros(self.size))
"""
COUNTER = f"--config-dir mine env=counter agent=grid_q protocol=learn_test {ROUNDS}"


@pytest.fixture
def counter():
    Path("mine/env").mkdir(parents=True)
    Path("mine/env/counter.py").write_text(COMPILED)
    Path("mine/env/counter.yaml").write_text("code: counter.py\nsize: 1")


@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_arrays_of_a_compiled_env_reach_its_tests_and_a_longer_run(
    counter, is_compiled, monkeypatch, capsys
):
    monkeypatch.setattr("numba.config.DISABLE_JIT", not is_compiled)
    train(f"{COUNTER} protocol.episodes=4")
    rows = train(f"{COUNTER} reuse=true")
    assert "continuing from the 4 episodes" in capsys.readouterr().err
    assert returns(rows, "learn") == [1, 2, 3, 4, 5, 6]
    assert returns(rows, "test") == [3, 3, 3, 5, 5, 5, 7, 7, 7]
    assert api.evaluate(rows.run[0], episodes=2, trust_code=True).total_reward.tolist() == [7, 7]


@pytest.mark.parametrize("steps", [4, 10])
def test_the_arrays_of_a_compiled_env_are_in_its_checkpoint(counter, steps):
    first, second, whole = (PlainTrainer(job(f"{COUNTER} reuse=true"), 0) for _ in range(3))
    first.advance(steps)
    save_checkpoint(first)
    resume(second, print)
    assert second.clock.episode > 0
    assert table(finish(second)).equals(table(finish(whole)))


def test_a_compiled_env_may_not_change_an_array_that_is_too_large_to_copy(counter):
    with pytest.raises(UserError, match="the env changes its array begun"):
        train(f"{COUNTER} env.size=100000")


# The signal comes when the info is thrown away, between two steps; or the env swallows it.
BETWEEN = """
import ctypes
class Info(dict):
    __del__ = staticmethod(functools.partial(getattr(ctypes.CDLL(None), "raise"), NUMBER))
class Stairs(Base):
    def pay(self):
        return 1
    def step(self, action):
        is_due = os.path.exists("stop") and self.t == 55 and self.np_random_seed > 100
        return *super().step(action)[:4], Info() if is_due else {}
"""
SWALLOWED = """
import signal
class Stairs(Base):
    def pay(self):
        try:
            os.path.exists("stop") and self.np_random_seed > 100 and signal.raise_signal(NUMBER)
            return 1
        except BaseException:
            return 0
"""


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("source", [BETWEEN, SWALLOWED], ids=["between", "swallowed"])
def test_a_signal_never_leaves_a_wrong_row(source, number, monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", False)
    monkeypatch.setattr("adaptrl.engine.trainer.MAX_TURN_STEPS", 10**9)
    write_stairs(source.replace("NUMBER", str(int(number))))
    train(line := f"{GYM} agent=tile_coding protocol.episodes=1 protocol.tests=1")
    Path("stop").touch()
    for command in f"{line} out=stopped", "evaluate runs --episodes 1 --trust-code":
        with pytest.raises(Interrupted):
            adaptrl(command)
    assert not [*Path().rglob("evaluations/*")]
    Path("stop").unlink()
    adaptrl(f"{line} out=stopped reuse=true")
    assert_same_results(only_run("stopped"), only_run("runs"))


CARRIED = COUNTERS | {
    "a generator": "class Stairs(Base):\n def __init__(s): s.rng = np.random.default_rng(1)\n"
    " def pay(s): return s.rng.random()",
    "a defaultdict": "import collections\nclass Stairs(Base):\n"
    " def __init__(s): s.visits = collections.defaultdict(lambda: 0)\n"
    " def begin(s): s.visits[s.episodes % 3] += 1\n def pay(s): return s.visits[1]",
    "libraries' wrappers": "from gymnasium import wrappers as w\n"
    "class Flat(Base):\n def pay(s): return s.np_random.random()\n"
    "def Stairs(): return w.RecordEpisodeStatistics(w.NormalizeReward(Flat()))",
}
UNSAVED = {
    "a global": "n = [0]\nclass Stairs(Base):\n def pay(s): n[0] += 1; return n[0]",
    "much data": COUNTERS["an attribute"] + "\n def __init__(s): s.data = np.zeros(2_000_000)",
}


@pytest.mark.parametrize("place", CARRIED | UNSAVED)
def test_a_seed_goes_on_exactly_if_its_env_can_be_saved_and_else_afresh(place, capsys):
    write_stairs((CARRIED | UNSAVED)[place])
    line = f"{GYM} {ROUNDS} reuse=true"
    adaptrl(f"{line} protocol.episodes=12 out=unbroken")
    interrupt(line, after=3)
    adaptrl(line)
    assert_same_results(Path(train(f"{line} protocol.episodes=12").run[0]), only_run("unbroken"))
    said = capsys.readouterr().err
    assert ("resumes from" in said) == ("continuing from" in said) == (place in CARRIED)


def test_a_large_env_is_not_stored_and_an_evaluation_learns_it_again(capsys):
    write_stairs(UNSAVED["much data"])
    train(f"{GYM} {ROUNDS}")
    assert re.search(
        "will first learn it again.*16 MB, and the limit is 10", capsys.readouterr().err
    )
    assert sum(path.stat().st_size for path in Path("runs").rglob("*")) < 100_000
    assert evaluated() == [7, 8]
