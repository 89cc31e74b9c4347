"""What we make of Slurm's answers, from stand-ins that answer as its manual says."""

import os
import pickle
import shutil
import time
from pathlib import Path
from unittest import mock

import plain_agents
import pytest
from own_code import GYM, write_stairs
from plain_agents import interrupt, write_drifter
from support import adaptrl, job

from adaptrl.core.errors import UserError
from adaptrl.engine import cluster, pool
from adaptrl.engine.cluster_job import ClusterJob
from adaptrl.runs.status import check_seed

pytestmark = pytest.mark.usefixtures("uncompiled_here")

LINE = "agent=grid_q protocol.episodes=1 protocol.max_steps=5"
# Job 7 is known on one cluster only, and any filter hides it.
SQUEUE = """env | grep -q ^SQUEUE_ && exit
case "$*" in *--clusters=far*) asked=far;; *--clusters=*) asked=$WHERE
    echo 'CLUSTER: near'; echo 7 /another/job.sh;; esac
[ "$asked" = "$WHERE" ] || exit 0
[ -n "$WHERE" ] && echo "CLUSTER: $WHERE"
case "$*" in *%o*) echo 7 $(cat script);; *) echo 7 $(cat state);; esac"""


@pytest.fixture
def slurm(monkeypatch):
    """Takes Slurm's state at each look. At `None` the job's files arrive."""
    scripts = dict.fromkeys(["srun", "scontrol", "sacct", "scancel"], "") | {"squeue": SQUEUE}
    scripts["sbatch"] = "echo $1 >script; echo Submitted batch job 7 ${WHERE:+on cluster $WHERE}"
    Path("bin").mkdir()
    for name, text in scripts.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{text}\n")
        Path("bin", name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    adaptrl(f"{LINE} out=node")
    queue = cluster.slurm.queue

    def submit(states, status):
        waiting = list(states)

        def look(claims):
            if (state := waiting.pop(0)) is None:
                shutil.copytree("node", "runs", dirs_exist_ok=True)
            Path("state").write_text(state or "COMPLETED")
            return queue(claims)

        monkeypatch.setattr(cluster.slurm, "queue", look)
        monkeypatch.setattr(cluster, "MAX_PAUSE", 0)
        adaptrl(f"hydra/launcher=slurm {LINE}", status=status)
        assert not waiting

    return submit


@pytest.mark.parametrize(
    ("name", "value"), [("SQUEUE_PARTITION", "gpu"), ("SQUEUE_STATES", "R"), ("WHERE", "far")]
)
def test_a_queued_job_is_found(slurm, name, value, monkeypatch, capsys):
    monkeypatch.setenv(name, value)
    slurm(["PENDING", "RUNNING", "CANCELLED"], status=1)
    assert "job 7 was lost" in capsys.readouterr().err


def test_a_finished_job_is_not_lost_while_its_files_are_on_their_way(slurm):
    slurm(["RUNNING", "COMPLETED", "COMPLETED", None], status=0)


@pytest.mark.parametrize(("state", "lack"), [("OUT_OF_MEMORY", "memory"), ("TIMEOUT", "time")])
def test_a_job_that_slurm_ends_for_its_size_is_too_large(slurm, state, lack, capsys):
    slurm([state], status=1)
    assert f"too large: job 7 ran out of {lack}" in capsys.readouterr().err


def attempts(line, minutes, seeds_each, monkeypatch):
    """The seeds of each attempt at a job that is always stopped after finishing so many."""
    made, result, found = job(line), pool.Pool._result, []
    task = ClusterJob(made, minutes)
    made.record()

    def limited(self, job, seed):
        if seed not in found[-1][:seeds_each]:
            raise UserError("stopped")
        return result(self, job, seed)

    monkeypatch.setattr(pool.Pool, "_result", limited)
    while task and task.job.seeds and len(found) < 9:
        found.append(task.job.seeds)
        time.sleep(0.01)  # so that a new file has a new time
        task()
        task = (again := task.checkpoint()) and pickle.loads(pickle.dumps(again.function))
    return found


@pytest.mark.parametrize(("minutes", "count"), [(5, 1), (240, 3)], ids=["time", "pre-emption"])
def test_a_seed_that_cannot_resume_is_not_queued_for_ever(minutes, count, monkeypatch):
    write_stairs("class Stairs(Base):\n def pay(s): return 0")
    line = f"{GYM} protocol.episodes=1"
    assert len(attempts(line, minutes, 0, monkeypatch)) == count
    assert "none could be saved to resume" in check_seed(job(line).folder, 0).cause


def test_a_forced_job_goes_on_with_the_seeds_that_are_left(monkeypatch):
    adaptrl(f"{LINE} seeds=3")
    assert attempts(f"{LINE} seeds=3 force=true", 5, 1, monkeypatch) == [(0, 1, 2), (1, 2), (2,)]


@pytest.mark.parametrize(("word", "goes_on"), [("", False), ("reuse=true", True)])
def test_a_users_seed_is_queued_again_for_its_checkpoint_only_with_reuse(word, goes_on):
    write_drifter()
    task = ClusterJob(job(line := f"{plain_agents.LINE} {word}"), minutes=5)
    with mock.patch("adaptrl.engine.cluster_job._run", lambda _: interrupt(line)):
        task()
    assert bool(task.checkpoint()) == goes_on


def test_a_command_asks_before_it_waits_for_anothers_seeds_of_a_users_code(slurm):
    write_drifter()
    made = job(plain_agents.LINE)
    made.record()
    cluster.slurm.Claim("7", [0], made.folder, "").write()
    Path("state").write_text("PENDING")
    with pytest.raises(UserError, match=r"(?s)queued or running.*reuse=true.*force=true"):
        adaptrl(f"hydra/launcher=slurm {plain_agents.LINE}")
