"""Reuse, continuation and damage: the answer to every failure is the same command again."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import (
    adaptrl,
    assert_same_results,
    edit,
    job,
    only_run,
    rewrite_arrays,
    rewrite_header,
    stamps,
)

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.engine.checkpoints import save_checkpoint
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.folder import find_runs

TILES = "env=maze3 agent=tile_coding protocol.episodes=40"
pytestmark = pytest.mark.usefixtures("no_report_pictures")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Two finished seeds in runs/, and a copy of them in clean/."""
    monkeypatch.chdir(tmp_path)
    adaptrl(f"{TILES} seeds=2")
    shutil.copytree("runs", "clean")
    capsys.readouterr()
    return only_run("runs")


def test_more_seeds_compute_only_the_new_ones(run, capsys):
    before = {path: path.stat().st_mtime_ns for path in run.glob("*/*")}
    adaptrl(f"{TILES} seeds=5")
    assert before.items() < stamps(run).items()
    assert "5 (2 reused)" in capsys.readouterr().out


def test_changed_settings_never_reuse_results(run, capsys):
    adaptrl(f"{TILES} seeds=2 agent.discount=0.9500001")
    assert "reused" not in capsys.readouterr().out
    assert len(list(run.parent.iterdir())) == 2


def test_a_folder_named_against_other_defaults_is_still_found(run, capsys):
    run.rename(run.with_name("old-name" + run.name[-13:]))
    adaptrl(f"{TILES} seeds=2")
    assert "2 (2 reused)" in capsys.readouterr().out


def test_a_forced_run_takes_no_checkpoint_from_before_an_edit(run, capsys):
    trainer = Trainer(job(TILES), 0)
    trainer.advance(5000)
    save_checkpoint(trainer)
    rewrite_header(run / "checkpoints/seed_0000.npz", fingerprint="before")
    adaptrl(f"{TILES} force=true")
    assert "written by other code; going on without" in capsys.readouterr().err


def test_a_shorter_run_that_fails_halfway_leaves_no_trace(run, capsys):
    rewrite_arrays(run / "agents/seed_0000.npz", {"random_stream": None})
    for out in "runs", "unbroken":
        adaptrl(f"{TILES} protocol.episodes=50 out={out}")
    assert "going on without that shorter run" in capsys.readouterr().err
    assert_same_results(run.with_name(only_run("unbroken").name), only_run("unbroken"))


@pytest.mark.parametrize(
    ("old", "new"),
    [("tilings: 16", "tilings: 36"), ("step_size: 0.05", "step_size: 0.1"),
     ("max_steps: 1000", "max_steps: 900"), ("metric: steps", "metric: total_reward")],
)  # fmt: skip
def test_edited_settings_are_never_reported_and_the_command_repairs_them(run, old, new, capsys):
    adaptrl(f"{TILES} agent.tilings=4")
    edit(run / "config.yaml", old, new)
    adaptrl("report")
    assert f"{run / 'config.yaml'} was edited" in capsys.readouterr().err
    assert pd.read_csv("runs/report/summary.csv").run.nunique() == 1
    with pytest.warns(UserWarning, match="was edited"):
        assert api.load_runs("runs").run.nunique() == 1
    adaptrl(f"{TILES} seeds=2")
    assert "2 (2 reused)" in capsys.readouterr().out
    assert (run / "config.yaml").read_text() == (only_run("clean") / "config.yaml").read_text()


def test_rerun_runs_edited_settings_in_a_folder_of_their_own(run, capsys):
    edit(run / "config.yaml", "tilings: 16", "tilings: 36")
    adaptrl("rerun", run)
    assert "was edited" in capsys.readouterr().err
    adaptrl(f"{TILES} seeds=2 agent.tilings=36")
    assert "2 (2 reused)" in capsys.readouterr().out


@pytest.mark.parametrize("later", ["seeds=1 force=true", "first_seed=7", "first_seed=2 seeds=2"])
def test_seeds_once_asked_for_stay_asked_for(run, later, capsys):
    (run / "episodes/seed_0001.parquet").unlink()
    adaptrl(f"{TILES} {later}")
    adaptrl("report")
    assert "is unfinished: it lacks seed 1." in capsys.readouterr().err


def test_linked_folders_are_followed_once(run):
    Path("elsewhere").mkdir()
    for name, target in ("linked", "../runs"), ("again", "../runs/maze3"), ("loop", "."):
        Path("elsewhere", name).symlink_to(target)
    assert [folder.path.resolve() for folder in find_runs(["elsewhere"])] == [run.resolve()]


def test_a_seed_more_lists_no_folder_more(run, monkeypatch):
    counts = []
    for name in "scandir", "listdir":
        real = getattr(os, name)
        monkeypatch.setattr(os, name, lambda path, real=real: counts.append(path) or real(path))

    def listings(seeds):
        counts.clear()
        adaptrl(f"{TILES} seeds={seeds} out={seeds} workers=1")
        return sum(str(path).startswith(f"{seeds}/") for path in counts)

    assert listings(2) == listings(12) > 0


def test_what_a_killed_write_left_is_removed(run):
    left, fresh = (run / f"agents/.seed_0005.npz.{digit * 12}.tmp" for digit in "01")
    left.touch(), fresh.touch()
    os.utime(left, (0, 0))
    adaptrl(f"{TILES} seeds=3")
    assert (left.exists(), fresh.exists()) == (False, True)


def cut(path):
    path.write_bytes(path.read_bytes()[:-50])


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 0x55
    path.write_bytes(data)


def test_a_reused_seed_has_the_scores_that_it_had_when_it_was_new(run, capsys):
    printed = []
    for more in "", "force=true":
        adaptrl(f"{TILES} seeds=2 {more}")
        printed.append(capsys.readouterr().out.splitlines())
    assert "(2 reused)" in printed[0][1] and printed[0][2:] == printed[1][2:]


def swap(path):
    shutil.copy(path.with_stem("seed_0000"), path)


@pytest.mark.parametrize("harm", [cut, flip, swap])
@pytest.mark.parametrize("name", ["episodes/seed_0001.parquet", "agents/seed_0001.npz"])
def test_a_damaged_file_is_named_and_computed_again(run, name, harm, capsys):
    harm(run / name)
    adaptrl(f"{TILES} seeds=2")
    assert str(run / name) in capsys.readouterr().err
    assert_same_results(run, only_run("clean"))


def test_a_damaged_config_is_written_again(run):
    (run / "config.yaml").write_text("env: [")
    adaptrl(f"{TILES} seeds=2")
    assert (run / "config.yaml").read_text() == (only_run("clean") / "config.yaml").read_text()


def from_other_code(path):
    rewrite_header(path, revisions={"core.loop": 0})


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (None, "resumes from its checkpoint"),
        (cut, "is damaged"),
        (flip, "is damaged"),
        (from_other_code, "revision 0"),
    ],
)
def test_a_bad_checkpoint_costs_only_that_seeds_progress(run, harm, said, capsys):
    (run / "episodes/seed_0001.parquet").unlink()
    trainer = Trainer(job(TILES), 1)
    trainer.advance(5000)
    save_checkpoint(trainer)
    if harm:
        harm(run / "checkpoints/seed_0001.npz")
    adaptrl(f"{TILES} seeds=2")
    assert said in capsys.readouterr().err
    assert_same_results(run, only_run("clean"))
    assert not any((run / "checkpoints").iterdir())


def test_a_file_of_a_newer_format_is_refused_and_kept(run):
    rewrite_header(run / "episodes/seed_0001.parquet", format=2)
    before = stamps(run)
    with pytest.raises(
        UserError, match=r"seed_0001\.parquet has format version 2.*upgrade adaptrl"
    ):
        adaptrl(f"{TILES} seeds=2 force=true")
    assert stamps(run) == before
