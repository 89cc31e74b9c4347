"""A user's own agent and env, as the manual writes them."""

import re
import shutil
from pathlib import Path

import numba
import pytest
from manual import write_files
from support import adaptrl, assert_same_results, job, learned, only_run, play, same_arrays

import adaptrl as api
from adaptrl.config.stored import stored_code
from adaptrl.core.errors import UserError
from adaptrl.runs.folder import RunFolder

LINE = "--config-dir mine env=river agent=boxes"
HOOKS = {
    "grown": """
    def is_full(self):
        return len(self.q) == 100

    def grown(self):
        q = zeros((200, 3))
        q[:100] = self.q
        return self._replace(q=q)
""",
    "packed": """
    def packed(self):
        return self._replace(q=self.q.round())
""",
}


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    write_files("docs/extending.md", tmp_path)
    monkeypatch.chdir(tmp_path)


def edit(old, new, path=Path("mine/agent/boxes.py")):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_they_run_compiled_learn_and_continue(capsys):
    adaptrl(f"{LINE} protocol.episodes=100")
    rows = api.train(*LINE.split(), "reuse=true")
    assert "continuing from the 100 episodes" in capsys.readouterr().err
    tests = rows[rows.phase == "test"].total_reward
    assert tests.head(10).mean() < -25 < tests.tail(100).mean()
    adaptrl(f"{LINE} out=unbroken")
    assert_same_results(Path(rows.run[0]), only_run("unbroken"))


def test_an_edit_takes_effect_in_a_folder_of_its_own():
    before, text = api.train(*LINE.split()), Path("mine/agent/boxes.py").read_text()
    edit("0.1, learning", "0.9, learning")
    after = api.train(*LINE.split())
    assert (
        after[after.phase == "learn"].steps.mean()
        > 1.2 * before[before.phase == "learn"].steps.mean()
    )
    assert before.run[0] != after.run[0]
    assert Path(before.run[0], "source/agent.py.txt").read_text() == text


def test_line_ends_a_byte_order_mark_and_the_files_place_do_not_count_as_edits():
    before, path = job(LINE).hash, Path("mine/agent/boxes.py")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    shutil.move("mine", "moved")
    assert job(LINE.replace("mine", "moved")).hash == before


def test_the_xcsf_variants_new_setting_has_an_effect():
    line = "--config-dir mine agent=xcsf_gauss agent.ga_every=1 "
    line += "protocol.episodes=1 protocol.max_steps=80"
    assert not same_arrays(learned(play(line)), learned(play(f"{line} agent.mutation_sd=0.3")))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "ahead[ahead.argmax()]",
            "ahead.largest()",
            "does not compile .*largest.*NUMBA_DISABLE_JIT=1",
        ),
        (
            "ahead[ahead.argmax()]",
            "(ahead + ahead)[0]",
            "does not compile .*allocat.*NUMBA_DISABLE_JIT=1",
        ),
        ("index = 0", "index = = 0", "SyntaxError"),
        ("space.actions))", "space.action))", "AttributeError"),
    ],
)
def test_a_mistake_is_reported_with_its_file_and_line(old, new, expected):
    edit(old, new)
    lines = Path("mine/agent/boxes.py").read_text().splitlines()
    number = next(n for n, line in enumerate(lines, 1) if new in line)
    with pytest.raises(UserError, match=rf"boxes\.py, line {number}: {expected}"):
        api.train(*LINE.split())
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("index = 0", "index = 99", "IndexError"),
        ("return epsilon_greedy(", "return 3 + epsilon_greedy(", "outside 0 to 2"),
    ],
)
def test_a_wild_index_is_an_error_and_not_a_crash(old, new, expected):
    edit(old, new)
    with pytest.raises(UserError, match=expected):
        api.train(*LINE.split())


@pytest.mark.usefixtures("no_report_pictures")
def test_a_strangers_code_runs_only_when_trusted():
    run = Path(api.train(*LINE.split(), "protocol.episodes=20").run[0])
    edit("from typing", "open('ran', 'w').close()\nfrom typing", run / "source/agent.py.txt")
    assert len(api.load_runs("runs")) == 40
    adaptrl("report runs")
    for attempt in lambda: api.load_agent(run, 0), lambda: adaptrl("rerun", run):
        with pytest.raises(UserError, match=re.escape("--trust-code")):
            attempt()
    assert not Path("ran").exists()
    assert api.load_agent(run, 0, trust_code=True).q_values([0, 5]).min() < 0
    assert Path("ran").exists()


def test_a_stored_run_cannot_name_a_module_to_import():
    run = Path(api.train("agent=tile_coding", "protocol.episodes=1").run[0])
    edit("code: tile_coding", "code: ..execution.pool", run / "config.yaml")
    with pytest.raises(UserError, match="is not built in"):
        stored_code(RunFolder(run), "agent", trust_code=False)


@pytest.mark.parametrize(
    ("hook", "said"), [("grown", "continuing from"), ("packed", "starts afresh")]
)
def test_an_agent_that_grows_or_forgets_is_lengthened_exactly(hook, said, capsys, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    edit("    def box(", HOOKS[hook] + "\n    def box(")
    line = f"{LINE} protocol.max_steps=20 protocol.episodes"
    adaptrl(f"{line}=3")
    longer = api.train(*f"{line}=6 reuse=true".split())
    adaptrl(f"{line}=6 out=unbroken")
    assert said in capsys.readouterr().err
    assert_same_results(Path(longer.run[0]), only_run("unbroken"))
    assert api.load_agent(longer.run[0], trust_code=True).q_values([0, 5]).shape == (3,)
