"""A stored result is stale once a file that a setting names, or its first agent, differs."""

import os
import shutil
from pathlib import Path

import pytest
from own_code import GYM, OWN, TALLY, reported, returns, train, write_agent, write_stairs
from support import adaptrl, only_run

from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("uncompiled_here", "no_report_pictures")

SHORT = f"{GYM} protocol.episodes=2 protocol.tests=1 reuse=true"
NAMED = f"{SHORT} env.kwargs.file=pay.txt"
READER = """
class Stairs(Base):
    def __init__(self, file=None):
        self.amount = float(open(file).read()) if file else 0
    def pay(self):
        return self.amount
"""


def pay(amount):
    Path("pay.txt").write_text(str(amount))


def test_a_file_that_a_setting_names_is_an_input(capsys):
    write_stairs(READER)
    pay(3)
    assert returns(train(NAMED), "test") == [3]
    os.utime("pay.txt")
    adaptrl(NAMED)
    assert "1 reused" in capsys.readouterr().out
    pay(4)
    with pytest.raises(UserError, match=r"pay\.txt, which has changed .* force=stale"):
        train(NAMED)
    adaptrl("status")
    assert "stale: made from pay.txt" in capsys.readouterr().out
    assert returns(train(f"{NAMED} protocol.episodes=3"), "learn") == [4] * 3
    assert returns(train(f"{NAMED} force=stale reuse=false"), "test") == [4]


def test_a_log_that_a_setting_names_is_no_input(capsys):
    write_stairs(
        "class Stairs(Base):\n def __init__(s, file): s.file = file\n"
        " def pay(s): return open(s.file, 'a').write('x')"
    )
    for _ in range(2):
        adaptrl(f"{NAMED} seeds=2")
    assert "2 reused" in capsys.readouterr().out


CLOSURE = """
from adaptrl.extend import kernel
def constant(value):
    return kernel(lambda: value)
paid = constant(float(open('pay.txt').read()))
"""


@pytest.mark.parametrize(
    ("use", "source"), [("PAY", "PAY = float(open('pay.txt').read())"), ("paid()", CLOSURE)],
    ids=["global", "closure"],
)  # fmt: skip
def test_machine_code_does_not_outlive_a_value_that_came_from_a_file(use, source, monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", False)
    write_agent(TALLY.replace("+= self.worth", f"+= {use}") + source)
    for amount in 1, 2:
        pay(amount)
        rows = train(f"{OWN} protocol.episodes=2 force=true")
        assert rows.tally.iloc[-1] == amount * rows.steps.sum()


def test_a_project_may_move_and_its_copy_has_inputs_of_its_own(tmp_path, monkeypatch, capsys):
    Path("one").mkdir()
    monkeypatch.chdir("one")
    write_stairs(READER)
    pay(1)
    train(NAMED)
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "two"))
    adaptrl(NAMED)
    assert "1 reused" in capsys.readouterr().out
    pay(2)
    monkeypatch.chdir(tmp_path)
    adaptrl("status one two")
    assert ["stale" in row for row in capsys.readouterr().out.splitlines()[1:]] == [False, True]


def test_seeds_made_from_other_data_are_never_pooled():
    write_stairs(READER)
    for first, amount in (0, 3), (2, 5):
        pay(amount)
        adaptrl(f"{NAMED} seeds=2 first_seed={first}")
    for _ in "with the file", "on a machine without it":
        adaptrl("report")
        rows = reported()
        assert sorted(zip(rows["mean"], rows.seeds, strict=True)) == [(3, 2), (5, 2)]
        assert rows.comparison.nunique() == 2
        Path("pay.txt").unlink(missing_ok=True)


@pytest.fixture
def source(monkeypatch):
    """A run, and a function that computes it again to another result, with no other trace."""
    write_agent(TALLY.replace("zeros(1), 1.0", "zeros(1), float(os.getenv('W', 1))") + "import os")
    train(line := f"{OWN} protocol.episodes=2 seeds=2")

    def again(worth, more=""):
        with monkeypatch.context() as patch:
            patch.setenv("W", str(worth))
            train(f"{line} force=true {more}")

    return only_run("runs"), again


def test_a_run_is_stale_once_the_agents_that_it_began_from_differ(source):
    folder, again = source
    old = train(child := f"{OWN} protocol.episodes=1 seeds=2 init={folder} out=child reuse=true")
    again(1)
    assert train(child).equals(old)
    again(5)
    train(f"{child} seeds=1 force=stale")
    with pytest.raises(UserError, match=r"seed 1: begun from an agent of .* has changed"):
        train(child)
    adaptrl("report child --out runs/report")
    assert reported().seeds.tolist() == [1, 1]
    assert train(f"{child} force=stale").equals(train(f"{child} out=fresh").assign(run=old.run))


def test_a_run_outlives_the_place_of_its_source(source, capsys):
    folder, _ = source
    old = train(child := f"{OWN} protocol.episodes=1 init={folder} reuse=true")
    rerun = f"rerun {old.run[0]} --trust-code reuse=true"
    Path("runs/gridworld/old").mkdir()
    folder = folder.rename(Path("runs/gridworld/old", folder.name))
    adaptrl(f"{rerun} force=true")
    folder = folder.rename("far")
    adaptrl(rerun)
    assert train(child).equals(old)
    with pytest.raises(UserError, match="give its new place as init="):
        adaptrl(f"{rerun} force=true")
    assert train(f"{child} init=far").equals(old)
    adaptrl(f"{rerun} force=true")


def test_an_evaluation_is_shown_only_for_the_agents_that_it_played(source):
    _, again = source
    adaptrl("evaluate runs --episodes 2 --trust-code")
    for worth, is_shown in (1, True), (5, False):
        again(worth)
        adaptrl("report")
        assert ("The saved agents" in Path("runs/report/index.html").read_text("utf-8")) == is_shown


def test_an_evaluation_is_shown_only_for_the_data_that_it_met():
    write_stairs(READER)
    pay(3)
    train(SHORT)
    adaptrl("evaluate runs --episodes 2 --trust-code env.kwargs.file=pay.txt")
    for amount, is_shown in (3, True), (4, False):
        pay(amount)
        adaptrl("report")
        assert ("The saved agents" in Path("runs/report/index.html").read_text("utf-8")) == is_shown
