"""A page's folder: only our own files are replaced, and all of them or none."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from own_code import train
from reports import Report, write_run
from support import adaptrl, only_run

from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("nothing_new_compiled", "no_report_pictures")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_file_that_only_looks_like_ours_stays(tmp_path):
    write_run(tmp_path / "a")
    Path("paper").mkdir()
    shutil.copy(Report(tmp_path).out / "maze1-ranking.tex", "paper/submitted-ranking.tex")
    Path("paper/submitted-last.tex").write_text("by hand")
    own = contents("paper")
    for _ in range(2):
        adaptrl("report a --out paper")
    assert own.items() < contents("paper").items()


@pytest.mark.parametrize("name", ["index.html", "summary.csv", "maze1-last.tex"])
def test_a_file_of_the_users_is_not_overwritten(name, tmp_path):
    write_run(tmp_path / "a")
    Path("paper").mkdir()
    Path("paper", name).write_text("by hand")
    with pytest.raises(UserError, match=f"{name} would be replaced"):
        adaptrl("report a --out paper")
    assert contents("paper") == {name: b"by hand"}


def test_an_edit_to_one_of_our_files_is_kept_beside_the_new_one(tmp_path):
    write_run(tmp_path / "a")
    before = contents(out := Report(tmp_path).out)
    (out / "maze1-last.tex").write_text("by hand")
    after = contents(Report(tmp_path).out)
    assert [after[name] for name in after.keys() - before.keys()] == [b"by hand"]
    assert after["maze1-last.tex"] == before["maze1-last.tex"]


def test_an_evaluation_overwrites_no_other_table():
    Path("evaluation.csv").write_text("by hand")
    with pytest.raises(UserError, match="would be replaced"):
        adaptrl("evaluate runs --out .")


def test_a_report_that_fails_midway_changes_nothing(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_run(tmp_path / "a")
    before = contents(out := Report(tmp_path).out)
    write_run(tmp_path / "b", agent={"tilings": 1})
    monkeypatch.setattr("adaptrl.present.publish.write_page", full_disk)
    with pytest.raises(OSError, match="No space"):
        Report(tmp_path)
    assert contents(out) == before


def test_what_a_killed_evaluation_left_is_removed_by_the_next():
    train("agent=grid_q protocol.episodes=1 protocol.max_steps=5")
    script = "import os, sys, pathlib, adaptrl.runs.files as f\n"
    script += "with f.replacing(pathlib.Path(sys.argv[1])): os._exit(1)"
    for path in "runs/evaluation.csv", only_run("runs") / "evaluations/x.parquet":
        assert subprocess.run([sys.executable, "-c", script, path]).returncode == 1
    assert len([*Path().rglob("*.tmp")]) == 2
    adaptrl("evaluate runs --episodes 1")
    assert not [*Path().rglob("*.tmp")]


@pytest.mark.parametrize(
    ("env", "is_ours"),
    [("maze1", True), ("maze3 env.noise=0.01", True),
     ("maze1 env.obstacles=[[0.4,0,0.45,0.7]]", False),
     ("gridworld env.obstacles=[[0.74,0.1,0.76,1]]", True)],
)  # fmt: skip
@pytest.mark.usefixtures("unsaved_pictures")
def test_only_our_walls_are_called_a_reconstruction(env, is_ours, capsys):
    line = f"env={env} agent=grid_q protocol.episodes=1 protocol.max_steps=5 seeds=1"
    for command in f"tune {line} --trials 1 --confirm 2", "report":
        adaptrl(command)
        assert ("reconstruction" in capsys.readouterr().out) == is_ours
