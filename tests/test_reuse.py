"""Nothing that an earlier command made with a user's code is reused without the user's word."""

import contextlib
import shlex
import sqlite3
from pathlib import Path

import plain_agents
import pytest
from forks import forked
from own_code import GYM, OWN, TALLY, reported, returns, train, write_agent, write_stairs
from plain_agents import interrupt, write_drifter
from support import UNCOMPILED, adaptrl, only_run, stamps

from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("uncompiled_here", "no_report_pictures")

SHORT = f"{GYM} protocol.episodes=2 protocol.tests=1"
QUESTION = r"source is unchanged, but its data may not be\.\nAdd reuse=true .* or force=true"
READER = """
import signal, sqlite3
class Stairs(Base):
    def pay(self):
        if self.np_random_seed > 100 and os.path.exists("stop"):  # past the probe
            os.remove("stop")
            signal.raise_signal(signal.SIGINT)
        return sqlite3.connect("pay.db").execute("select amount from pay").fetchone()[0]
"""


def pay(amount):
    with contextlib.closing(sqlite3.connect("pay.db")) as base:
        base.executescript(f"drop table if exists pay; create table pay as select {amount} amount")


@pytest.fixture(autouse=True)
def stairs(uncompiled_here):
    write_stairs(READER)
    pay(1)


def test_the_same_command_asks_and_then_does_as_it_is_told():
    train(SHORT)
    pay(100)
    before = stamps(Path("runs"))
    said = forked(SHORT, status=2, env=UNCOMPILED).stderr
    assert len(said.splitlines()) == 2 and "reuse=true" in said and "force=true" in said
    assert stamps(Path("runs")) == before
    assert returns(train(f"{SHORT} reuse=true"), "test") == [1]
    assert returns(train(f"{SHORT} force=true"), "test") == [100]
    assert returns(train(f"{SHORT} reuse=true"), "test") == [100]


@pytest.mark.parametrize(
    "words",
    ["first_seed=5", "force=stale", "--dry-run", "-m agent=tile_coding,grid_q", "rerun", "tune"],
)
def test_every_command_that_meets_such_seeds_asks_before_it_computes(words):
    train(SHORT)
    lines = {"rerun": f"rerun {only_run('runs')} --trust-code", "tune": f"tune {SHORT} --trials 2"}
    before = stamps(Path("runs"))
    with pytest.raises(UserError, match=QUESTION):
        adaptrl(lines.get(words, f"{SHORT} {words}"))
    assert stamps(Path("runs")) == before


@pytest.mark.parametrize("kind", ["compiled", "plain"])
def test_a_users_agent_and_a_checkpoint_alone_are_asked_about_too(kind):
    write_agent() if kind == "compiled" else write_drifter()
    interrupt(plain_agents.LINE)
    with pytest.raises(UserError, match=QUESTION):
        train(plain_agents.LINE)


def test_built_in_code_is_reused_unasked_and_says_that_reuse_false_does_nothing(capsys):
    for words in "", "reuse=false":
        adaptrl(f"{SHORT} env.id=CartPole-v1 {words}")
    printed = capsys.readouterr()
    assert "1 reused" in printed.out and "reuse has no effect" in printed.err


def test_a_search_reuses_its_own_seeds_and_a_later_one_does_with_reuse():
    adaptrl(line := f"tune {SHORT} seeds=1 --trials 2 --confirm 2")
    before = stamps(Path("runs/gymnasium"))
    adaptrl(f"{line} reuse=true")
    assert stamps(Path("runs/gymnasium")) == before


def test_seeds_from_before_and_after_a_force_are_never_pooled():
    train(f"{SHORT} seeds=4")
    pay(100)
    train(f"{SHORT} seeds=2 force=true")
    train(f"{SHORT} first_seed=4 reuse=true")
    adaptrl("report")
    assert sorted(zip(reported()["mean"], reported().seeds, strict=True)) == [(1, 2), (100, 3)]
    with pytest.raises(UserError, match="seeds 2, 3: computed before the latest force=true"):
        train(f"{SHORT} seeds=4 reuse=true")
    with pytest.raises(UserError, match="before the latest force=true"):
        adaptrl("evaluate runs --trust-code")
    assert returns(train(f"{SHORT} seeds=4 reuse=true force=stale"), "test") == [100] * 4


def test_a_forced_command_that_is_stopped_prints_one_that_keeps_nothing_older():
    longer = f"-m {SHORT} protocol.episodes=3 agent.bins=2,3 seeds=2"
    train(f"{longer} protocol.episodes=2")
    train(longer)
    pay(100)
    Path("stop").touch()
    said = forked(f"{longer} force=true", status=130, env=UNCOMPILED).stderr
    assert not Path("stop").exists()
    words = shlex.split(said.splitlines()[-1])
    assert words[-2:] == ["force=stale", "reuse=true"] and "force=true" not in words
    rows = train(" ".join(words[1:]))
    assert len(rows) == 16 and set(rows.total_reward) == {100}


@pytest.mark.parametrize("forced", [3, 4], ids=["a shorter one", "this one"])
def test_no_seed_goes_on_from_before_a_force_at_any_length(forced):
    train(f"{SHORT} seeds=2")
    pay(100)
    train(f"{SHORT} protocol.episodes={forced} force=true")
    rows = train(f"{SHORT} protocol.episodes=4 seeds=2 reuse=true")
    assert set(rows.total_reward) == {100}


def test_an_edit_gets_a_new_folder_without_a_question():
    write_agent()
    train(line := f"{OWN} protocol.episodes=1")
    write_agent(TALLY.replace("zeros(1), 1.0", "zeros(1), 2.0"))
    rows = train(line)
    assert rows.tally.iloc[-1] == 2 * rows.steps.sum()
