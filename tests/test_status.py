"""`adaptrl status` and `--dry-run`: both only look."""

import json
import os
import platform
import re
from pathlib import Path

import numba
import pytest
from manual import write_files
from support import adaptrl, edit, job, only_run, rewrite_header, stamps

from adaptrl.core.errors import UserError
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.heartbeat import write_heartbeat
from adaptrl.runs.status import check_seed

LINE = "agent=tile_coding protocol.episodes=3 protocol.max_steps=20"


@pytest.fixture(autouse=True)
def uncompiled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)


@pytest.fixture
def look(capsys):
    """The output of a command that must write nothing, with single spaces."""

    def output(line, status=0):
        capsys.readouterr()
        before = stamps(Path())
        adaptrl(line, status=status)
        assert stamps(Path()) == before
        return re.sub(" +", " ", capsys.readouterr().out)

    return output


def test_status_tells_every_kind_of_seed_apart(look):
    adaptrl(f"{LINE} seeds=10")
    folder = RunFolder(only_run("runs"))
    for seed in range(1, 7):
        folder.file("episodes", seed).unlink()
    write_heartbeat(folder, 2)
    write_heartbeat(folder, 3, "out of cheese")
    for seed, host in (4, platform.node()), (5, "another"), (6, "another"):
        note = {"host": host, "pid": 2**22 + 1, "started": 0, "failure": ""}
        folder.file("status", seed).write_text(json.dumps(note))
    os.utime(folder.file("status", 6), (0, 0))
    rewrite_header(folder.file("episodes", 7), revisions={"core.loop": 0})
    folder.file("agents", 8).write_bytes(b"PK")
    folder.file("episodes", 9).write_bytes(b"PAR1")
    line = look("status").splitlines()[1]
    assert line.startswith(f"{folder.path} 1 of 10 ")
    for words in (
        "seed 1 missing", "seeds 2, 5 running", "seed 3 failed: out of cheese",
        "seeds 4, 6 interrupted", "seed 7 stale: written by revision 0",
        "seed 8 damaged: agents/seed_0008.npz", "seed 9 damaged: episodes/seed_0009.parquet",
    ):  # fmt: skip
        assert words in line


def test_a_seed_is_running_while_it_runs_and_keeps_its_failure_until_it_succeeds(look, monkeypatch):
    seen, advance = [], Trainer.advance

    def failing(trainer):
        seen.append(str(check_seed(trainer.job.folder, 0)))
        raise UserError("out of cheese")

    monkeypatch.setattr(Trainer, "advance", failing)
    adaptrl(LINE, status=1)
    assert seen == ["running"]
    assert re.search("0 of 1 .* seed 0 failed: out of cheese", look("status"))
    monkeypatch.setattr(Trainer, "advance", advance)
    adaptrl(LINE)
    assert re.search(r"1 of 1 .* s\n", look("status"))


def test_status_gives_cost_size_and_age_and_goes_on_past_a_bad_folder(look):
    adaptrl(f"-m {LINE} agent.tilings=1,4,9 seeds=2")
    good, edited, newer = sorted(Path("runs").glob("*/*/*"))
    for path in good.glob("episodes/*"):
        rewrite_header(path, cpu_seconds=600)
    files = [path for path in good.rglob("*") if path.is_file()]
    for path in files:
        os.utime(path, (0, path.stat().st_mtime - 3 * 86_400))
    edit(edited / "config.yaml", "tilings: 4", "tilings: 36")
    edit(newer / "config.yaml", "format: 1", "format: 99")
    lines = look("status runs").splitlines()
    kilobytes = sum(path.stat().st_size for path in files) / 1024
    assert lines[1] == f"{good} 2 of 2 20 min {kilobytes:.1f} kB 3 days"
    assert "damaged" in lines[2] and "was edited" in lines[2] and "upgrade" in lines[3]


def test_the_newest_edit_is_the_one_saved_last(look, tmp_path):
    write_files("docs/extending.md", tmp_path)
    line, source = f"--config-dir mine {LINE} agent=boxes reuse=true", Path("mine/agent/boxes.py")

    def save_and_run(old, new, moment):
        edit(source, old, new)
        os.utime(source, (moment, moment))
        adaptrl(line)
        return job(line).folder.path

    def newest():
        (found,) = (row.split()[0] for row in look("status").splitlines() if "newest edit" in row)
        return Path(found)

    first, second = save_and_run("0.99", "0.9", 100), save_and_run("0.9", "0.8", 200)
    adaptrl("rerun --trust-code", first, "seeds=2", "reuse=true")
    assert newest() == second
    assert save_and_run("0.8", "0.9", 300) == newest() == first


def test_a_dry_run_counts_what_the_command_then_does(look):
    sweep = f"-m {LINE} agent.tilings=1,4 seeds=3"
    assert "2 jobs: 6 seeds to compute, 0 to reuse." in look(f"{sweep} --dry-run")
    assert "Time: unknown" in look(f"--dry-run {LINE}")
    adaptrl(f"{LINE} agent.tilings=4 seeds=2")
    for path in Path("runs").rglob("*.parquet"):
        rewrite_header(path, cpu_seconds=600)
    said = look(f"{sweep} workers=2 --dry-run")
    assert "4 seeds to compute, 2 to reuse." in said and "for 2 seeds at a time" in said
    assert "about 40 min of CPU, or 20 min here" in said
    assert "about 60 min of CPU" in look(f"{LINE} agent.tilings=4 protocol.episodes=18 --dry-run")
    assert "6 seeds to compute, 0 to reuse." in look(f"{sweep} force=true --dry-run")
    assert "0 seeds to compute, 2 to reuse." in look(f"rerun {only_run('runs')} --dry-run")


def test_a_dry_run_gives_memory_and_refusals_and_submits_nothing(look):
    # Four tables of 1000 × 1000 floats.
    assert " 30.5 MB " in look(f"{LINE} agent.resolution=0.001 --dry-run")
    assert "refused" in look(f"-m {LINE} agent.tilings=4,5 --dry-run", status=1)
    assert "1 seed to compute" in look(f"{LINE} hydra/launcher=submitit_local --dry-run")
    assert "12 jobs: 36 seeds to compute" in look("figures lanzi/table4 --seeds 3 --dry-run")


def test_a_run_that_waits_in_a_queue_is_listed(look):
    job(f"{LINE} seeds=3").record()
    assert re.search("0 of 3 .* seeds 0 to 2 missing", look("status"))
