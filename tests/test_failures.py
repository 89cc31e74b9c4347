"""Real processes that are killed, interrupted, starved of disk and raced against each other."""

import contextlib
import random
import resource
import signal
import subprocess
import time

import pandas as pd
import psutil
import pytest
from support import COMMAND, adaptrl, assert_same_results, only_run, subprocess_adaptrl

LINE = "env=maze3 agent=xcsf_rtc protocol.episodes=400 seeds=3"


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    adaptrl(LINE, f"out={out}")
    return only_run(out)


def start(line, out):
    return subprocess.Popen(
        [*COMMAND, *line.split(), f"out={out}"],
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
    )  # fmt: skip


def wait_for_a_write(process, out):
    def files():
        with contextlib.suppress(FileNotFoundError):
            return {(path, path.stat().st_mtime_ns) for path in out.rglob("*") if path.is_file()}

    before = files()
    while process.poll() is None and files() == before:
        time.sleep(0.005)


def test_twenty_kills_at_random_moments_change_no_result(unbroken, tmp_path):
    draw, kills, out = random.Random(0), 0, tmp_path / "0"
    while kills < 20:
        process = start(f"{LINE} checkpoint_every=0.01", out)
        wait_for_a_write(process, out)
        time.sleep(draw.uniform(0, 0.25))
        process.kill()
        process.communicate()
        if process.returncode == 0:
            assert_same_results(only_run(out), unbroken)
            out = tmp_path / str(kills)
            continue
        assert process.returncode == -signal.SIGKILL
        kills += 1
        for episodes in {path.parent for path in out.rglob("*.parquet")}:
            assert (pd.read_parquet(episodes).groupby("seed").size() == 800).all()
    assert adaptrl(LINE, f"out={out}") == 0
    assert_same_results(only_run(out), unbroken)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint_and_says_how_to_go_on(number, unbroken, tmp_path, capsys):
    process = start(f"{LINE} workers=2", tmp_path)
    wait_for_a_write(process, tmp_path)
    assert not psutil.Process(process.pid).children(recursive=True)
    process.send_signal(number)
    _, said = process.communicate()
    assert process.returncode == 128 + number
    assert "Run the same command again" in said
    assert "Traceback" not in said
    adaptrl(LINE, f"out={tmp_path}")
    assert "resumes from its checkpoint" in capsys.readouterr().err
    assert_same_results(only_run(tmp_path), unbroken)


def test_a_forced_run_does_not_promise_to_go_on(unbroken, tmp_path):
    process = start(f"{LINE} force=true", tmp_path)
    wait_for_a_write(process, tmp_path)
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1]
    assert "starts over" in said and "force=stale" in said and "same command" not in said


def test_two_commands_on_one_run_both_end_well(unbroken, tmp_path):
    rivals = [start(f"{LINE} checkpoint_every=0.01", tmp_path) for _ in range(2)]
    assert ["error" in process.communicate()[1] for process in rivals] == [False, False]
    assert [process.returncode for process in rivals] == [0, 0]
    assert_same_results(only_run(tmp_path), unbroken)


def test_a_failed_write_under_force_keeps_the_old_results(unbroken, tmp_path):
    adaptrl(LINE, f"out={tmp_path}")
    done = subprocess_adaptrl(
        f"{LINE} force=true", f"out={tmp_path}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )  # fmt: skip
    assert done.returncode == 1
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
        assert adaptrl(f"{LINE} workers=1", f"out={tmp_path}") == 1
        assert "No space left on device" in capsys.readouterr().err
        assert pd.read_parquet(only_run(tmp_path) / "episodes").groupby("seed").size().tolist() == [
            800
        ]
        assert mount("remount,size=100m")
        assert adaptrl(LINE, f"out={tmp_path}") == 0
        assert_same_results(only_run(tmp_path), unbroken)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
