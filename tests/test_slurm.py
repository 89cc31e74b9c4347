"""A real one-node Slurm on 127.0.0.1. Needs root, and Debian's slurm-wlm, munge and rsync."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from plain_agents import write_drifter
from support import COMMAND, adaptrl, assert_same_results, only_run, subprocess_adaptrl

pytestmark = pytest.mark.slurm

LINE = "env=acrobot agent=gng_q_plus"
LONG = f"{LINE} protocol.episodes=400000 protocol.tests=1 checkpoint_every=1000"
CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=debug Nodes=ALL Default=YES State=UP
PartitionName=patient Nodes=ALL GraceTime=10
PartitionName=urgent Nodes=ALL PriorityTier=2
PartitionName=closed Nodes=ALL State=DOWN
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=4
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
"""


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.strip()


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, output("squeue")
        time.sleep(0.1)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def slurm():
    assert shutil.which("slurmctld"), "run: apt-get install slurm-wlm munge rsync"
    daemons = []
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        home = Path(name)
        home.chmod(0o755)
        (home / "key").write_bytes(os.urandom(128))
        (home / "key").chmod(0o600)
        host, ports = socket.gethostname().split(".")[0], (free_port(), free_port())
        (home / "slurm.conf").write_text(CONFIG.format(host=host, home=home, ports=ports))
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        files = (f"--{kind}-file={home / kind}" for kind in ("key", "pid", "log", "seed"))
        try:
            daemons.append(
                subprocess.Popen(["munged", "-F", "-f", f"--socket={home}/munge.socket", *files])
            )
            wait_until((home / "munge.socket").exists)
            daemons += [subprocess.Popen([name, "-D"]) for name in ("slurmctld", "slurmd")]
            wait_until(lambda: output("sinfo", "-h", "-o", "%t") == "idle")
            yield
        finally:
            output("scancel", "--me")
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait(30)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    adaptrl(LONG, f"out={out}")
    return only_run(out)


@pytest.fixture(autouse=True)
def with_an_empty_queue():
    yield
    output("scancel", "--me")
    wait_until(lambda: not output("squeue", "-h", "-a"))


def start(folder, line):
    return subprocess.Popen(
        [*COMMAND, "-m", *line.split()],
        cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
    )  # fmt: skip


def queued():
    return output("squeue", "-h", "-r", "-a", "-o", "%i").split()


def submit_and_await_start(folder, launcher):
    process = start(folder, f"hydra/launcher={launcher} {LONG}")
    wait_until(lambda: list(folder.glob("runs/acrobot/*/*/episodes")))
    return process, output("squeue", "-h", "-t", "running", "-o", "%i")


def is_worker(process, folder):
    """Of a job that this test submitted."""
    with contextlib.suppress(psutil.Error):
        words = process.cmdline()
        return words[1:4] == ["-u", "-m", "submitit.core._submit"] and str(folder) in words[4]


def logs(folder):
    return "".join(path.read_text() for path in folder.glob("runs/_logs/**/*_log.err"))


def test_jobs_fill_one_folder_that_merges_into_local_results(tmp_path):
    line = f"{LINE} protocol.episodes=500"
    subprocess_adaptrl(
        f"-m hydra/launcher=submitit_slurm {line} seeds=2 first_seed=0,2,4", cwd=tmp_path
    )
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]
    adaptrl(f"{line} seeds=2 first_seed=6", f"out={tmp_path}/home")
    subprocess.run(["rsync", "-a", f"{tmp_path}/runs/", f"{tmp_path}/home/"], check=True)
    adaptrl(f"{line} seeds=8", f"out={tmp_path}/local")
    assert_same_results(only_run(tmp_path / "home"), only_run(tmp_path / "local"))


def test_a_job_uses_only_the_core_that_it_was_given(tmp_path):
    sweep = f"-m hydra/launcher=submitit_slurm {LONG} seeds=2"
    process = subprocess.Popen([*COMMAND, *sweep.split()], cwd=tmp_path)
    wait_until(lambda: list(tmp_path.glob("runs/acrobot/*/*/episodes")))
    time.sleep(1)
    assert [path.name for path in tmp_path.rglob("status/seed*")] == ["seed_0000.json"]
    output("scancel", "--partition=debug")
    assert process.wait(120) == 1


def test_a_cancelled_job_goes_on_from_its_checkpoint(unbroken, tmp_path):
    process, job = submit_and_await_start(tmp_path, "submitit_slurm")
    output("scancel", job)
    assert "run the same command again" in process.communicate(timeout=120)[0]
    assert process.returncode == 1
    subprocess_adaptrl(f"-m hydra/launcher=submitit_slurm {LONG}", cwd=tmp_path)
    assert "resumes from its checkpoint" in logs(tmp_path)
    assert_same_results(only_run(tmp_path / "runs"), unbroken)


def test_with_the_preset_a_job_out_of_time_is_queued_again_and_goes_on(unbroken, tmp_path):
    process, job = submit_and_await_start(tmp_path, "slurm")
    output("scancel", "--signal=USR2", job)  # Slurm's warning of the time limit, sent early
    assert_it_goes_on(process, job, tmp_path, unbroken)


def assert_it_goes_on(process, job, folder, unbroken):
    wait_until(lambda: job in output("squeue", "-h", "-t", "pending", "-o", "%i").split())
    # Left alone it waits two minutes, and a node refuses it within the second in which it ended.
    output("scontrol", "update", f"JobId={job}", "StartTime=now+3seconds")
    said = process.communicate(timeout=400)[0]
    assert process.returncode == 0, said
    assert "resumes from its checkpoint" in logs(folder)
    assert_same_results(only_run(folder / "runs"), unbroken)


@pytest.mark.parametrize("partition", ["debug", "patient"])
def test_a_job_that_is_pre_empted_is_queued_again_and_goes_on(partition, unbroken, tmp_path):
    process, job = submit_and_await_start(tmp_path, f"slurm hydra.launcher.partition={partition}")
    (worker,) = (p for p in psutil.process_iter() if is_worker(p, tmp_path))
    output("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
    wait_until(lambda: list(tmp_path.rglob("checkpoints/seed*")))
    time.sleep(1)  # time to end, were it to take SIGTERM for the end
    with contextlib.suppress(psutil.NoSuchProcess):
        worker.suspend()  # so that it cannot finish before it is killed
    assert not list(tmp_path.rglob("*_result.pkl"))
    assert_it_goes_on(process, job, tmp_path, unbroken)


def test_a_lost_job_spares_the_others_and_nothing_is_submitted_twice(tmp_path):
    line = f"hydra/launcher=submitit_slurm {LINE} protocol.episodes=500 first_seed=0,1,2"
    line += " hydra.launcher.partition=closed"
    first = start(tmp_path, line)
    wait_until(lambda: len(list(tmp_path.rglob("job_*.json"))) == 3)
    lost = queued()[0]
    output("scancel", lost)
    wait_until(lambda: len(list(tmp_path.rglob("job_*.json"))) == 2)
    assert first.poll() is None

    second = start(tmp_path, line)
    assert "Waiting for 2 seeds already queued" in second.stdout.readline()
    assert "Submitted 1 job;" in second.stdout.readline()
    assert len(queued()) == 3
    for job in queued():
        output("scontrol", "update", f"JobId={job}", "Partition=debug")
    said = first.communicate(timeout=400)[0]
    assert re.findall(r"seed (\d): job (\S+) was lost", said) in ([("0", lost)], [])
    assert first.returncode == ("was lost" in said)
    assert "seed 1" not in said and "seed 2" not in said
    assert second.wait(400) == 0
    assert len(list(tmp_path.rglob("*_result.pkl"))) == 3


def test_five_thousand_jobs_are_submitted_with_logs_in_proportion(tmp_path):
    line = f"hydra/launcher=slurm hydra.launcher.partition=closed {LINE} first_seed=range(5000)"
    process = start(tmp_path, f"{line} hydra.launcher.mem_per_cpu=500M")
    try:
        assert "Submitted 5000 jobs" in process.stdout.readline()
    finally:
        process.kill()
    assert len(queued()) == 5000
    sizes = [path.stat().st_size for path in tmp_path.glob("runs/_logs/**/*") if path.is_file()]
    assert sum(sizes) < 5000 * 4000
    script = next(tmp_path.rglob("*_submission.sh")).read_text()
    assert re.findall(r"--mem\S*", script) == ["--mem-per-cpu=500M"]
    assert "--array=0-999%51" in script


def test_a_job_that_slurm_refuses_is_reported(tmp_path):
    process = start(tmp_path, f"hydra/launcher=slurm hydra.launcher.partition=nowhere {LINE}")
    assert "invalid partition" in process.communicate(timeout=120)[0].lower()
    assert process.returncode == 1


def test_a_plain_agent_saves_at_its_time_limit_and_goes_on_to_the_same_rows(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    write_drifter(acting="import os, time; time.sleep(0.005 * os.path.exists('slow'))")
    Path("slow").touch()
    line = "--config-dir mine agent=own env=gymnasium env.id=CartPole-v1 protocol.episodes=200"
    process = start(tmp_path, f"hydra/launcher=submitit_slurm {line}")
    wait_until(lambda: list(tmp_path.rglob("status/seed*")))
    output("scancel", "--signal=USR2", *queued())
    wait_until(lambda: list(tmp_path.rglob("checkpoints/seed*")))
    wait_until(lambda: output("squeue", "-h", "-t", "pending"))  # or it would queue itself later
    output("scancel", "--me")
    process.communicate(timeout=120)
    Path("slow").unlink()
    adaptrl(line, "reuse=true")
    assert "resumes from its checkpoint" in capsys.readouterr().err
    adaptrl(line, "out=unbroken")
    assert_same_results(only_run("runs"), only_run("unbroken"))


def test_a_users_seed_that_may_not_resume_fails_at_its_time_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_drifter()
    line = "hydra/launcher=slurm hydra.launcher.timeout_min=9 --config-dir mine agent=own"
    with monkeypatch.context() as patch:
        patch.setenv("SQUEUE_PARTITION", "closed")  # which must not hide the job
        process = start(tmp_path, f"{line} protocol.episodes=1000000")
    wait_until(lambda: list(tmp_path.rglob("status/seed*")))
    output("scancel", "--signal=USR2", *queued())
    assert "none could be saved to resume" in process.communicate(timeout=120)[0]
    assert process.returncode == 1
