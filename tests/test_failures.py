"""Real processes that are killed, interrupted, starved of disk and raced against each other."""

import contextlib
import random
import shutil
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
from forks import MAIN, Fork, forked
from support import adaptrl, assert_same_results, only_run

LINE = "env=maze3 agent=xcsf_rtc protocol.episodes=250 seeds=3"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    adaptrl(LINE, f"out={out}")
    return only_run(out)


def wait_for_a_write(process, out):
    def files():
        with contextlib.suppress(FileNotFoundError):
            return {(path, path.stat().st_mtime_ns) for path in out.rglob("*") if path.is_file()}

    before = files()
    while process.is_running() and files() == before:
        time.sleep(0.005)


def test_twenty_kills_at_random_moments_change_no_result(unbroken, tmp_path):
    draw, kills, out = random.Random(0), 0, tmp_path / "0"
    while kills < 20:
        process = Fork(f"{LINE} checkpoint_every=0.01", f"out={out}")
        wait_for_a_write(process, out)
        time.sleep(draw.uniform(0, 0.15))
        process.kill()
        if process.ends_with(0, -signal.SIGKILL).status == 0:
            assert_same_results(only_run(out), unbroken)
            out = tmp_path / str(kills)
            continue
        kills += 1
        for episodes in {path.parent for path in out.rglob("*.parquet")}:
            assert (pd.read_parquet(episodes).groupby("seed").size() == 500).all()
    adaptrl(LINE, f"out={out}")
    assert_same_results(only_run(out), unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint_and_says_how_to_go_on(number, unbroken, tmp_path, capsys):
    process = Fork(f"{LINE} workers=2", f"out={tmp_path}")
    wait_for_a_write(process, tmp_path)
    assert not psutil.Process(process.pid).children(recursive=True)
    process.send(number)
    said = process.ends_with(128 + number).stderr
    assert "Run the same command again" in said
    assert "Traceback" not in said
    adaptrl(LINE, f"out={tmp_path}")
    assert "resumes from its checkpoint" in capsys.readouterr().err
    assert_same_results(only_run(tmp_path), unbroken)


def test_a_forced_run_does_not_promise_to_go_on(tmp_path):
    process = Fork(f"{LINE} force=true", f"out={tmp_path}")
    wait_for_a_write(process, tmp_path)
    process.send(signal.SIGINT)
    said = process.ends_with(130).stderr
    assert "starts over" in said and "force=stale" in said and "same command" not in said


def test_two_commands_on_one_run_both_end_well(unbroken, tmp_path):
    rivals = [Fork(f"{LINE} checkpoint_every=0.01", f"out={tmp_path}") for _ in range(2)]
    assert ["error" in process.ends_with(0).stderr for process in rivals] == [False, False]
    assert_same_results(only_run(tmp_path), unbroken)


def test_a_failed_write_under_force_keeps_the_old_results(unbroken, tmp_path):
    shutil.copytree(unbroken.parents[2], tmp_path, dirs_exist_ok=True)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    done = forked(f"{LINE} force=true", f"out={tmp_path}", script=f"{limit}; {MAIN}", status=1)
    assert "File too large" in done.stderr
    assert not list(tmp_path.rglob("*.tmp"))
    assert_same_results(only_run(tmp_path), unbroken)


def test_after_a_full_disk_the_same_command_finishes_the_run(unbroken, tmp_path, capsys):
    def mount(options):
        command = ["mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path]
        return subprocess.run(command, capture_output=True).returncode == 0

    room = sum(path.stat().st_size for path in unbroken.rglob("*")) // 2
    if not mount(f"size={room}"):
        pytest.skip("mounting a small disk needs root")
    try:
        adaptrl(f"{LINE} workers=1", f"out={tmp_path}", status=1)
        assert "No space left on device" in capsys.readouterr().err
        assert pd.read_parquet(only_run(tmp_path) / "episodes").groupby("seed").size().tolist() == [
            500
        ]
        assert mount("remount,size=100m")
        adaptrl(LINE, f"out={tmp_path}")
        assert_same_results(only_run(tmp_path), unbroken)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
