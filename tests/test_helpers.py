"""The modules that a user's agent imports are part of its run."""

import sys
from importlib import util
from pathlib import Path

import numba
import pytest
from forks import forked
from manual import write_files
from support import adaptrl, assert_same_results, edit, job, only_run

import adaptrl as api
from adaptrl.config.command import parse
from adaptrl.core.errors import UserError
from adaptrl.engine.execute import execute

LINE = "--config-dir mine env=gridworld agent=boxes protocol.episodes=5 protocol.max_steps=50"
RIVER = f"{LINE} env=river"  # which compiles sooner than a maze
CLASS = """
from typing import NamedTuple
from adaptrl.extend import compiled

@compiled
class Part(NamedTuple):
    size: int
"""
HELPER = "from adaptrl.extend import kernel\n@kernel\ndef chance():\n    return 0.1\n"
LATER = """
    def check(self, space):
        import chances

    def build("""


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    write_files("docs/extending.md", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "lib")
    # Each test's file is its own, as it would be in a process of its own.
    edit("mine/agent/boxes.py", "from typing", f"# {tmp_path.name}\nfrom typing")
    yield
    sys.modules.pop("chances", None)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def use(statement):
    edit("mine/agent/boxes.py", "\n\n@compiled_agent", f"\n{statement}\n@compiled_agent")
    edit("mine/agent/boxes.py", "0.1, learning", "chance(), learning")


def steps(*more):
    rows = api.train(*LINE.split(), *more)
    return rows.run[0], rows.steps.tolist() + api.load_agent(rows.run[0], trust_code=True).q_values(
        [0.5, 0.5]
    ).tolist()


@pytest.mark.parametrize(
    ("statement", "files"),
    [
        ("from chances import chance", {"lib/chances.py": HELPER}),
        ("from chances import chance", {"mine/agent/chances.py": HELPER}),
        ("from tools.chances import chance", {"lib/tools/chances.py": HELPER}),
        (
            "from tools import chance",
            {
                "lib/tools/chances.py": HELPER,
                "lib/tools/__init__.py": "from .chances import chance",
            },
        ),
        (
            "from tools import chance",
            {
                "lib/chances.py": "RATE = 0.1",
                "lib/tools.py": "import chances\n" + HELPER.replace("0.1", "chances.RATE"),
            },
        ),
        (
            "import sys; sys.path.append('far'); from chances import chance",
            {"far/chances.py": HELPER},
        ),
        ("chance = __import__('chances').chance", {"lib/chances.py": HELPER}),
    ],
    ids=[
        "on the path",
        "beside it",
        "in a folder",
        "in a package",
        "a constant",
        "on a path that it adds",
        "without a statement",
    ],
)
def test_an_edit_to_a_helper_gets_new_results_in_a_folder_of_its_own(statement, files, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    write(files)
    use(statement)
    first = steps()
    edit(next(iter(files)), "0.1", "0.9")
    second = steps()
    assert first[0] != second[0] and first[1] != second[1]
    edit(next(iter(files)), "0.9", "0.1")
    assert steps("force=true") == first


def test_no_stale_machine_code_runs_and_a_run_keeps_its_own_helper():
    write({"mine/agent/chances.py": HELPER + CLASS})
    use("from chances import Part, chance")
    edit("mine/agent/boxes.py", "    rate: float\n", "    rate: float\n    part: Part = Part(1)\n")
    forked(f"{RIVER} out=first")
    edit("mine/agent/chances.py", "0.1", "0.9")
    adaptrl(f"{RIVER} out=second")
    edit("mine/agent/boxes.py", "chance(), learning", "0.9, learning")
    forked(f"{RIVER} out=inline", env={"NUMBA_DISABLE_JIT": "1"})
    assert_same_results(only_run("second"), only_run("inline"))

    Path("mine/agent/chances.py").unlink()
    assert not forked("rerun --trust-code", only_run("first"), "out=again").stderr
    assert only_run("again").name == only_run("first").name
    assert_same_results(only_run("again"), only_run("first"))


def test_an_import_in_a_function_counts_without_running_and_a_library_does_not_count():
    write({"lib/chances.py": "from tools import plots", "lib/tools/plots.py": "open('ran', 'w')"})
    edit("mine/agent/boxes.py", "\n    def build(", LATER.replace("check", "debug"))
    edit("mine/agent/boxes.py", "from typing", "import math, colorsys, scipy.special\nfrom typing")
    assert job(LINE).code_texts.keys() == {"agent", "agent/chances", "agent/tools/plots"}
    assert not Path("ran").exists()


def test_a_relative_import_that_never_runs_does_no_harm():
    edit(
        "mine/agent/boxes.py",
        "\n\n@compiled_agent",
        "\ndef _idle():\n    from . import x\n@compiled_agent",
    )
    assert job(LINE).code["agent"].helpers == ()


def test_an_env_an_agent_and_the_caller_each_keep_their_own_module_of_one_name(monkeypatch):
    write({"mine/env/chances.py": "RATE = 3.0", "mine/agent/chances.py": "RATE = 0.0"})
    edit("mine/agent/boxes.py", "from typing", "import chances\nfrom typing")
    edit("mine/env/river.py", "return Space(", "from chances import RATE\n        return Space(")
    edit("mine/env/river.py", "actions=3", "actions=int(RATE)")
    callers = util.module_from_spec(util.spec_from_file_location("chances", "notes/chances.py"))
    monkeypatch.setitem(sys.modules, "chances", callers)
    made = job(f"{LINE} env=river")
    write({"mine/env/chances.py": "RATE = 5.0"})  # too late for this job
    actions = made.call(lambda made: made.space.actions, seed=0)
    assert (actions, job(f"{LINE} env=river").space.actions) == (3, 5)
    assert sys.modules["chances"] is callers


def test_compiled_code_of_an_installed_package_is_never_taken_from_the_cache():
    write({"lib/chances.py": HELPER, "lib/chances-1.dist-info/RECORD": ""})
    use("from chances import chance")
    for _ in range(2):
        said = forked(f"{RIVER} force=true", env={"PYTHONPATH": "lib"}).stderr
        assert "Compiling" in said


def test_an_edit_to_a_helper_does_not_reach_the_later_seeds_of_a_command(monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    write({"mine/agent/chances.py": HELPER})
    use("from chances import chance")
    adaptrl(f"{LINE} seeds=2 out=unedited")
    jobs, _ = (command := parse(f"{LINE} seeds=2".split())).jobs()
    edit("mine/agent/chances.py", "0.1", "0.9")
    execute(jobs, command)
    assert_same_results(only_run("runs"), only_run("unedited"))


def test_a_mistake_in_a_helper_is_reported_with_its_file_and_line():
    write({"lib/chances.py": HELPER + "1 / 0\n"})
    use("from chances import chance")
    with pytest.raises(UserError, match=r"chances\.py, line 5: ZeroDivisionError"):
        job(LINE)
