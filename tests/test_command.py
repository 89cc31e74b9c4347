"""Runs and sweeps from the command line, and what they leave on disk."""

import io
import os
import pty
import shutil
import subprocess
import sys
import termios

import numpy as np
import pandas as pd
import pytest
from forks import forked
from support import (
    AGENTS,
    COMMAND,
    DATA,
    ENVS,
    ROOT,
    adaptrl,
    assert_same_results,
    only_run,
)

from adaptrl.engine import resources
from adaptrl.runs.episodes import read_header

SHORT = "env=maze3 agent=xcsf_rtc protocol.episodes=120"
TILES = "agent=tile_coding protocol.episodes=30"


def test_a_run_leaves_its_tables_and_prints_their_summary(tmp_path, capsys):
    adaptrl(f"{SHORT} seeds=3 first_seed=2", f"out={tmp_path / 'my résults, 1'}")
    run = only_run(tmp_path / "my résults, 1")
    files = sorted(path.relative_to(run).as_posix() for path in run.rglob("*") if path.is_file())
    assert files == [
        *(f"agents/seed_000{n}.npz" for n in (2, 3, 4)),
        "config.yaml",
        *(f"episodes/seed_000{n}.parquet" for n in (2, 3, 4)),
    ]
    rows = pd.read_parquet(run / "episodes")
    assert " ".join(rows) == (
        "seed episode phase learned steps total_reward terminated "
        "classifiers microclassifiers mean_tilings mean_resolution"
    )
    assert rows.phase.tolist() == ["learn", "test"] * 360
    assert (rows.total_reward == -0.5 * (rows.steps - rows.terminated)).all()
    header = read_header(run / "episodes" / "seed_0002.parquet")
    assert {
        "format",
        "adaptrl",
        "numpy",
        "numba",
        "cpu",
        "cpu_seconds",
        "fingerprint",
    } <= header.keys()

    printed, tests = capsys.readouterr(), rows[rows.phase == "test"].groupby("seed").steps
    lines = [" ".join(line.split()) for line in printed.out.splitlines()]
    for name, window in ("first", tests.head(100)), ("last", tests.tail(100)):
        means = window.groupby(rows.seed).mean()
        assert (
            f"steps, tests of the {name} 100 episodes {means.mean():.1f} ± {means.std():.1f}"
            in lines
        )
    assert {"optimal steps 28.22", f"Results: {run}"} <= set(lines)
    assert "%" not in printed.err


def test_a_seed_depends_neither_on_workers_nor_on_other_seeds(tmp_path):
    adaptrl(f"{SHORT} seeds=3 workers=2", f"out={tmp_path / 'a'}")
    for seed in 2, 0, 1:
        adaptrl(f"{SHORT} first_seed={seed} workers=1", f"out={tmp_path / 'b'}")
    assert_same_results(only_run(tmp_path / "a"), only_run(tmp_path / "b"))


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)

    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run(
        [*COMMAND, "env=maze3"], stderr=theirs, stdout=subprocess.DEVNULL, cwd=tmp_path, check=True
    )
    shown = os.read(ours, 2**16).decode(errors="replace")
    assert "/1,000 episodes" in shown
    assert " left" in shown


def test_a_sweep_goes_on_past_failures_and_lists_them_all(tmp_path):
    sweep = "env=mountain_car agent=fourier -m agent.learning_rate=0.001,1,7 "
    sweep += "seeds=2 protocol.episodes=20"
    done = forked(sweep, cwd=tmp_path, status=1)
    assert ["failed" in row for row in done.stdout.splitlines()[1:]] == [False, True, True]
    assert "agent.learning_rate=7 is out of range" in done.stderr
    assert "learning diverged (NaN or infinity) in learning episode" in done.stderr
    assert "lower agent.learning_rate" in done.stderr
    assert len(list(tmp_path.rglob("*.parquet"))) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_an_experiment_is_a_sweep_and_the_command_line_wins(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment" / "mine.yaml").write_text(
        "# @package _global_\nseeds: 2\nhydra:\n  sweeper:\n    params:\n"
        "      env: maze1,maze2\n      agent.tilings: 1,4,16\n"
    )
    adaptrl(
        f"-m +experiment=mine env=maze3 {TILES}", f"--config-dir={tmp_path}", f"out={tmp_path}/runs"
    )
    found = [path.parts[-5] for path in tmp_path.rglob("*.parquet")]
    assert found == ["maze3"] * 6


def test_list_describes_everything_in_a_line(capsys):
    adaptrl("list")
    described = {
        words[0] for line in capsys.readouterr().out.splitlines() if len(words := line.split()) > 3
    }
    assert {*ENVS, *AGENTS, "alternating", "learn_test"} <= described


def test_help_and_cfg_run_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adaptrl("env=maze3 --help")
    adaptrl("--cfg job env=acrobot agent=gng_q_plus")
    printed = capsys.readouterr().out
    assert "adaptrl env=maze3 agent=xcsf_rtc seeds=10" in printed
    assert "insert_every: 40" in printed
    assert not any(tmp_path.iterdir())


def test_rerun_uses_the_stored_settings_and_all_stored_seeds(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent" / "mine.yaml").write_text("defaults: [tile_coding]\ndiscount: 0.5\n")
    for first in 0, 7:
        adaptrl(
            f"agent=mine protocol.episodes=30 first_seed={first}",
            f"-cd={tmp_path}",
            f"out={tmp_path}/a",
        )
    (tmp_path / "agent" / "mine.yaml").unlink()
    run = only_run(tmp_path / "a")
    adaptrl("rerun", run, f"out={tmp_path}/b")
    assert only_run(tmp_path / "b").name == run.name
    assert_same_results(run, only_run(tmp_path / "b"))

    adaptrl("rerun", run, "protocol.episodes=40")
    (longer,) = run.parent.glob("episodes-40-*")
    assert np.unique(pd.read_parquet(longer / "episodes").seed).tolist() == [0, 7]


@pytest.mark.parametrize("variable", ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_a_slurm_job_uses_only_the_cores_that_it_was_given(variable, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 64)
    monkeypatch.setenv(variable, "3")
    assert resources.cores() == 3


def test_a_container_uses_only_the_cores_of_its_quota(monkeypatch):
    exists, real_open, quota = os.path.exists, open, "/sys/fs/cgroup/cpu.max"
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == quota or exists(path))
    monkeypatch.setattr(
        "builtins.open",
        lambda path, *a, **k: (
            io.StringIO("300000 100000") if path == quota else real_open(path, *a, **k)
        ),
    )
    assert resources.cores() == 3


def test_a_dry_run_counts_on_workers_for_a_gymnasium_env(tmp_path, capsys):
    adaptrl(f"env=gymnasium agent=cmac seeds=4 workers=2 --dry-run out={tmp_path}")
    assert "for 2 seeds at a time" in capsys.readouterr().out


def test_it_starts_without_libyaml_and_whatever_its_hosts_arguments_are(tmp_path):
    script = (
        "import yaml; del yaml.CSafeLoader, yaml.CLoader\n"
        "import adaptrl, gymnasium\nprint(len(adaptrl.load_runs(RUNS)) > 0)\n"
        "print('adaptrl/Maze3-v0' in gymnasium.registry)"
    ).replace("RUNS", repr(str(DATA / "format1")))
    done = subprocess.run(
        [sys.executable, "-c", script, "-sc", "3"], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["True", "True"], done.stderr


def test_make_with_too_old_a_python_leaves_no_venv(tmp_path):
    for name in "Makefile", "pyproject.toml":
        shutil.copy(ROOT / name, tmp_path)
    old = tmp_path / "old"
    old.write_text(f"#!{sys.executable}\nimport sys\nsys.version_info = (3, 9)\nexec(sys.argv[2])")
    old.chmod(0o755)
    done = subprocess.run(
        ["make", "run", f"PYTHON={old}"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert "needs Python 3.11 to 3.15" in done.stderr and "is 3.9" in done.stderr
    assert not (tmp_path / ".venv").exists()


def test_a_slurm_job_counts_on_the_memory_of_its_cpus(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_CPU", "100")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    assert resources.memory() == 300 * 2**20
