"""A stored result is stale once a file or an agent that it was made from differs."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from forks import forked
from own_code import (
    GYM,
    OWN,
    STAIRS,
    TALLY,
    forget_stairs,
    reported,
    returns,
    train,
    write_agent,
    write_stairs,
)
from support import adaptrl, only_run, rewrite_header

from adaptrl.core.errors import UserError

pytestmark = [
    pytest.mark.usefixtures("uncompiled_here", "no_report_pictures"),
    pytest.mark.filterwarnings("ignore:.*Overriding environment"),
]

SHORT = f"{GYM} protocol.episodes=2 protocol.tests=1"
READ = "float(open('pay.txt').read())"
READERS = {
    "when made": f"class Stairs(Base):\n def __init__(s): s.x = {READ}\n def pay(s): return s.x",
    "in a late step": f"class Stairs(Base):\n def pay(s): return {READ}",
    "once, into a cache": f"@functools.cache\ndef load(): return {READ}\n"
    "class Stairs(Base):\n def __init__(s): s.x = load()\n def pay(s): return s.x",
    "on another thread": "class Stairs(Base):\n def pay(s):\n"
    f"  t = threading.Thread(target=lambda: setattr(s, 'x', {READ})); t.start(); t.join()\n"
    "  return s.x",
    "late, into a cache": f"load = functools.cache(lambda: {READ})\n"
    "class Stairs(Base):\n def pay(s): return load()",
    "by NumPy": "class Stairs(Base):\n def pay(s): return np.loadtxt(os.path.abspath('pay.txt'))",
}
WORTH = TALLY.replace("zeros(1), 1.0", f"zeros(1), {READ}")


def pay(amount):
    Path("pay.txt").write_text(str(amount))


@pytest.mark.parametrize("way", READERS)
def test_a_file_that_an_env_reads_is_an_input(way, capsys):
    write_stairs(READERS[way])
    pay(3)
    assert returns(train(SHORT), "test") == [3]
    os.utime("pay.txt")
    adaptrl(SHORT)
    assert "1 reused" in capsys.readouterr().out
    pay(4)
    with pytest.raises(UserError, match=r"pay\.txt, which has changed .* force=stale"):
        train(SHORT)
    adaptrl("status")
    assert "stale: made from pay.txt" in capsys.readouterr().out
    assert returns(train(f"{SHORT} force=stale"), "test") == [4]
    assert returns(train(SHORT), "test") == [4]
    pay(5)
    assert returns(train(f"{SHORT} force=stale"), "test") == [5]


@pytest.mark.parametrize("when", ["once", "late"])
def test_a_notebook_that_holds_an_old_copy_of_a_file_is_told_so(when):
    source = f"{STAIRS}{READERS[f'{when}, into a cache']}\ngymnasium.register('{when}-v0', Stairs)"
    exec(source, {"__name__": "__main__"})
    pay(3)
    train(line := f"{SHORT} env.id={when}-v0")
    pay(4)
    with pytest.raises(UserError, match=r"pay\.txt has changed, and your code still holds"):
        train(f"{line} force=stale")


def test_data_that_a_module_reads_on_import_is_read_again():
    write_stairs(f"PAY = [{READ}]\nclass Stairs(Base):\n def pay(s): return PAY[0]")
    for amount in 3, 4:
        pay(amount)
        assert returns(train(SHORT), "test") == [amount]


def test_every_job_of_a_sweep_records_what_only_the_first_one_read():
    write_stairs(READERS["once, into a cache"].replace("__init__(s)", "__init__(s, n)"))
    pay(3)
    train(f"-m {SHORT} env.kwargs.n=1,2")
    pay(4)
    forget_stairs()
    with pytest.raises(UserError, match=r"pay\.txt"):
        train(f"{SHORT} env.kwargs.n=2")


def test_a_file_of_another_setting_is_no_input():
    write_stairs(
        "load = functools.cache(lambda name: float(open(name).read()))\nclass Stairs(Base):\n"
        " def __init__(s, name): s.x = load(name)\n def pay(s): return s.x"
    )
    for name in "ab":
        Path(name).write_text("1")
    train(f"-m {SHORT} env.kwargs.name=a,b")
    Path("a").write_text("2")
    assert returns(train(f"{SHORT} env.kwargs.name=b"), "test") == [1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda: Path("pays/b.txt").write_text("1"), r"pays/\*\.txt, which has changed"),
     (lambda: Path("pays/a.txt").unlink(), r"pays/")],
    ids=["added", "removed"],
)  # fmt: skip
def test_the_files_of_a_folder_that_is_listed_are_inputs(change, cause):
    write_stairs(
        "class Stairs(Base):\n"
        " def pay(s): return sum(float(open(f).read()) for f in glob.glob('pays/*.txt'))"
    )
    Path("pays").mkdir()
    Path("pays/a.txt").write_text("1")
    train(SHORT)
    Path("pays/notes.md").touch()
    train(SHORT)
    change()
    with pytest.raises(UserError, match=cause):
        train(SHORT)


@pytest.mark.parametrize("place", ["d/a.parquet", "d"])
def test_parquet_files_are_inputs_though_arrow_opens_them(place):
    write_stairs(
        f"import pandas\nclass Stairs(Base):\n"
        f" def pay(s): return pandas.read_parquet('{place}').x.sum()"
    )
    Path("d").mkdir()
    pd.DataFrame({"x": [1]}).to_parquet("d/a.parquet")
    train(SHORT)
    pd.DataFrame({"x": [2]}).to_parquet("d/b.parquet" if place == "d" else place)
    with pytest.raises(UserError, match=r"parquet, which has changed"):
        train(SHORT)


def test_seeds_that_found_other_folders_are_never_pooled():
    write_stairs("class Stairs(Base):\n def pay(s): return len([*map(open, glob.glob('d/*/x'))])")
    for first, name in (0, "a"), (2, "b"):
        Path("d", name).mkdir(parents=True)
        Path("d", name, "x").touch()
        adaptrl(f"{SHORT} seeds=2 first_seed={first}")
    adaptrl("report")
    assert sorted(reported()["mean"]) == [1, 2]


def test_an_env_that_finds_its_data_beside_itself_may_move(tmp_path, monkeypatch, capsys):
    Path("one").mkdir()
    monkeypatch.chdir("one")
    write_stairs(
        "DATA = os.path.dirname(__file__) + '/pay.txt'\n"
        "class Stairs(Base):\n def pay(s): return float(open(DATA).read())"
    )
    pay(1)
    train(SHORT)
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "two"))
    adaptrl(SHORT)
    assert "1 reused" in capsys.readouterr().out


def test_what_an_env_writes_is_no_input(capsys):
    write_stairs("""
import tempfile, warnings
class Stairs(Base):
    def begin(self):
        with open("log.txt", "a") as log, tempfile.NamedTemporaryFile() as scratch:
            log.write(str(len(open(scratch.name).read())))
    def pay(self):
        return len(open("log.txt").read()) > 0
""")
    for _ in range(2):
        adaptrl(f"{SHORT} seeds=2")
    assert "2 reused" in capsys.readouterr().out


def test_workers_record_the_files_too():
    write_stairs(
        READERS["once, into a cache"].replace("s.x = load()", "pass").replace("s.x", "load()")
    )
    pay(3)
    done = forked(f"{SHORT} seeds=4 workers=2", env={"NUMBA_DISABLE_JIT": "1"})
    assert not done.stderr
    pay(4)
    with pytest.raises(UserError, match=r"seeds 0 to 3: made from pay\.txt"):
        train(f"{SHORT} seeds=4")


@pytest.mark.parametrize(
    "source",
    [WORTH, TALLY.replace("zeros(1), 1.0", "zeros(1), PAY") + f"PAY = {READ}"],
    ids=["in build", "on import"],
)
def test_a_file_that_an_agent_reads_is_an_input_and_no_snapshot_outlives_it(source):
    write_agent(source)
    pay(1)
    train(f"{OWN} protocol.episodes=2")
    pay(2)
    with pytest.raises(UserError, match=r"pay\.txt"):
        train(f"{OWN} protocol.episodes=2")
    longer = train(f"{OWN} protocol.episodes=3")
    assert longer.tally.iloc[-1] == 2 * longer.steps.sum()


def test_machine_code_does_not_outlive_a_global_that_came_from_a_file(monkeypatch):
    monkeypatch.setattr("numba.config.DISABLE_JIT", False)
    write_agent(TALLY.replace("+= self.worth", "+= PAY") + f"PAY = {READ}")
    for amount in 1, 2:
        pay(amount)
        rows = train(f"{OWN} protocol.episodes=2 force=stale")
        assert rows.tally.iloc[-1] == amount * rows.steps.sum()


def test_a_project_may_move_and_its_copy_has_inputs_of_its_own(tmp_path, monkeypatch, capsys):
    Path("one").mkdir()
    monkeypatch.chdir("one")
    write_agent(WORTH.replace("'pay.txt'", "__file__[:-6] + 'pay.txt'"))
    Path("mine/agent/pay.txt").write_text("1")
    train(line := f"{OWN} protocol.episodes=2")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "two"))
    adaptrl(line)
    assert "1 reused" in capsys.readouterr().out
    Path("mine/agent/pay.txt").write_text("2")
    monkeypatch.chdir(tmp_path)
    adaptrl("status one two")
    assert ["stale" in row for row in capsys.readouterr().out.splitlines()[1:]] == [False, True]


def test_a_seed_that_records_no_inputs_is_reused_only_if_the_code_reads_none(capsys):
    for source, out in (TALLY, "none"), (WORTH, "some"):
        write_agent(source)
        pay(1)
        train(line := f"{OWN} protocol.episodes=2 out={out}")
        rewrite_header(only_run(out) / "episodes/seed_0000.parquet", inputs=None)
        if out == "none":
            adaptrl(line)
            assert "1 reused" in capsys.readouterr().out
    with pytest.raises(UserError, match=r"without a record of pay\.txt"):
        train(line)


def test_seeds_made_from_other_data_are_never_pooled():
    write_stairs(READERS["when made"])
    for first, amount in (0, 3), (2, 5):
        pay(amount)
        adaptrl(f"{SHORT} seeds=2 first_seed={first}")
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
    old = train(child := f"{OWN} protocol.episodes=1 seeds=2 init={folder} out=child")
    again(1)
    assert train(child).equals(old)
    again(5, "seeds=1")
    with pytest.raises(UserError, match=r"seed 0: begun from an agent of .* has changed"):
        train(child)
    adaptrl("report child --out runs/report")
    assert reported().seeds.tolist() == [1, 1]
    assert train(f"{child} force=stale").equals(train(f"{child} out=fresh").assign(run=old.run))


def test_a_run_outlives_the_place_of_its_source(source, capsys):
    folder, _ = source
    old = train(child := f"{OWN} protocol.episodes=1 init={folder}")
    rerun = f"rerun {old.run[0]} --trust-code"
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


def test_an_evaluation_is_shown_only_for_the_agents_that_it_played(source, capsys):
    _, again = source
    adaptrl("evaluate runs --episodes 2 --trust-code")
    for worth, is_shown in (1, True), (5, False):
        again(worth)
        adaptrl("report")
        assert ("The saved agents" in capsys.readouterr().out) == is_shown


def test_an_evaluation_is_shown_only_for_the_data_that_it_met(capsys):
    write_stairs(
        "class Stairs(Base):\n def __init__(s, f=0): s.f = f\n def pay(s): return s.f and " + READ
    )
    pay(3)
    train(SHORT)
    adaptrl("evaluate runs --episodes 2 --trust-code env.kwargs.f=1")
    for amount, is_shown in (3, True), (4, False):
        pay(amount)
        adaptrl("report")
        assert ("The saved agents" in capsys.readouterr().out) == is_shown
