"""Tab completion, also in real shells."""

import os
import pty
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import AGENTS, BASELINES, ENVS, adaptrl, catalogue

from adaptrl.cli import SUBCOMMANDS


@pytest.fixture
def complete(monkeypatch, capsys):
    def query(line):
        monkeypatch.setenv("COMP_LINE", f"adaptrl {line}")
        adaptrl("-sc query=bash")
        return capsys.readouterr().out.split()

    return query


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rep", ["report"]),
        ("se", ["seeds="]),
        ("seeds=2 ag", ["agent.", "agent="]),
        ("-m env=maze1,mo", ["env=maze1,mountain_car", "env=maze1,mountain_car_v0"]),
        ("+experiment=lanzi_a", ["+experiment=lanzi_adaptive"]),
        ("hydra/launcher=sl", ["hydra/launcher=slurm"]),
        ("env=acrobot env.t", ["env.torque="]),
        ("protocol.ep", ["protocol.episodes="]),
        ("--d", ["--dry-run"]),
        ("report --ba", ["--baseline"]),
        ("show env=pu", ["env=puddle_world"]),
        ("status ", []),
    ],
)
def test_words_are_completed(complete, line, expected):
    assert complete(line) == expected


def test_every_command_choice_and_setting_is_offered(complete):
    assert set(complete("")) > set(SUBCOMMANDS)
    for group, names in ("env", ENVS), ("agent", sorted(AGENTS + BASELINES)):
        assert complete(f"{group}=") == [f"{group}={name}" for name in names]
        for name in names:
            settings = catalogue().compose({group: name}).tree[group].keys() - {"name", "code"}
            assert set(complete(f"{group}={name} {group}.")) == {f"{group}.{s}=" for s in settings}


def test_a_users_files_are_offered(complete, tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/mine.yaml").write_text("defaults: [cmac]\ntinkering: 1")
    assert complete(f"--config-dir {tmp_path} agent=mi") == ["agent=mine"]
    assert complete(f"-cd={tmp_path} agent=mine agent.tin") == ["agent.tinkering="]


@pytest.mark.parametrize("line", ["env=", "agent.", *(f"{name} --" for name in SUBCOMMANDS)])
def test_an_answer_waits_for_no_large_library(line):
    command = [sys.executable, "-Ximporttime", "-m", "adaptrl", "-sc", "query=bash"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"COMP_LINE": f"adaptrl {line}"}
    )
    assert done.returncode == 0 and done.stdout.strip()
    assert not {"numpy", "hydra", "omegaconf"} & set(done.stderr.split())


@pytest.mark.parametrize("shell", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_the_tab_key_completes_in_a_shell(shell, tmp_path):
    if not shutil.which(shell[0]):
        pytest.skip(f"{shell[0]} is not installed")
    (own := tmp_path / "my files/env").mkdir(parents=True)
    (own / "a $(b) c.yaml").write_text("defaults: [acrobot]")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [*shell, "-i"], stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path,
        env=os.environ | {"PATH": path, "HOME": str(tmp_path), "TERM": "vt100"},
        start_new_session=True,
    )  # fmt: skip
    try:
        os.write(ours, f'eval "$(adaptrl -sc install={shell[0]})"; echo rea""dy\n'.encode())
        shown = b""
        while b"ready" not in shown and select.select([ours], [], [], 60)[0]:
            shown += os.read(ours, 4096)
        os.write(ours, b"adaptrl env=acrobot agent=grid\tenv.to\t2 --cfg > typed\n")
        os.write(ours, b"adaptrl --config-dir my\\ files env=a\\ \t--cfg > quoted; exit\n")
        assert process.wait(120) == 0
    finally:
        process.kill()
    assert "acrobot/grid_q/torque-2.0-" in (tmp_path / "typed").read_text()
    assert "runs/a $(b) c/xcsf_rtc" in (tmp_path / "quoted").read_text()
