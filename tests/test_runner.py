"""How jobs are run: refusals in a sweep, travelling to another process, and the progress bar."""

import dataclasses
import pickle
import signal

import numba
import pytest
from own_code import GYM, OWN, write_agent, write_stairs
from support import AGENTS, edit, job, light, only_run, rewrite_header

from adaptrl.cli.train import main
from adaptrl.config.command import Command, parse
from adaptrl.core.containers import with_room
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.signals import Signals
from adaptrl.engine.checkpoints import save_checkpoint
from adaptrl.engine.execute import execute
from adaptrl.engine.messages import failures
from adaptrl.engine.seeds import compute
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.heartbeat import write_heartbeat
from adaptrl.runs.status import check_seed

pytestmark = pytest.mark.usefixtures("uncompiled_here")

LINE = "agent=grid_q protocol.episodes=2 protocol.max_steps=5"


def run(line, **options):
    command = parse(line.split())
    jobs, _ = command.jobs()
    return jobs, execute(jobs, command, **options)


def make_stale():
    run(f"{LINE} agent.discount=0.5")
    rewrite_header(only_run("runs") / "episodes/seed_0000.parquet", revisions={"core.loop": 0})


def test_a_refused_job_fails_its_seeds_and_the_others_go_on():
    make_stale()
    jobs, (refused, other) = run(f"-m {LINE} agent.discount=0.5,0.6 seeds=2")
    assert all(result.failure for result in refused.values())
    assert not any(result.failure for result in other.values())
    (line,) = failures(jobs, [refused, other])
    assert line.startswith(f"{jobs[0].title}: {jobs[0].folder.path}, seed 0: written by revision 0")
    assert [each.folder.seeds() for each in jobs] == [[0], [0, 1]]


def test_with_all_or_none_a_refused_job_stops_the_others_before_they_run():
    make_stale()
    with pytest.raises(UserError, match=r"agent\.discount=0\.5.*force=stale"):
        run(f"-m {LINE} agent.discount=0.6,0.5", all_or_none=True)
    assert only_run("runs")


def test_a_sweep_with_one_job_left_still_names_every_refusal(capsys):
    make_stale()
    assert main(f"-m {LINE} agent.discount=0.5,7".split()) == 1
    said = capsys.readouterr().err
    assert "force=stale" in said and "agent.discount=7 is out of range" in said


def test_a_seed_that_diverged_goes_on_from_its_checkpoint(capsys):
    made = job(LINE)
    made.record()
    trainer = Trainer(made, 0)
    trainer.advance(7)
    save_checkpoint(trainer)
    write_heartbeat(made.folder, 0, DIVERGENCE, trainer.header())
    run(LINE)
    assert "resumes from its checkpoint" in capsys.readouterr().err


def test_a_stop_before_the_first_step_keeps_a_stored_divergence():
    made = job(LINE)
    made.record()
    write_heartbeat(made.folder, 0, DIVERGENCE)
    assert compute(made, 0, print, Signals([signal.SIGINT])) is None
    assert check_seed(made.folder, 0).diverged


def test_jobs_that_share_a_folder_each_get_their_own_seeds():
    jobs, results = run(f"-m {LINE} seeds=2 first_seed=0,1,5")
    assert [list(own) for own in results] == [[0, 1], [1, 2], [5, 6]]
    assert results[0][1] == results[1][1]
    assert jobs[0].folder.seeds() == [0, 1, 2, 5, 6]


def test_a_pickled_job_is_the_same_job_whatever_happens_meanwhile():
    write_agent()
    made = job(f"{OWN} protocol.episodes=2 seeds=2 first_seed=3")
    sent = pickle.dumps(made)
    made.folder.path.with_name(f"another_name-{made.hash}").mkdir(parents=True)
    edit("mine/agent/own.py", "zeros(1), 1.0", "zeros(1), 2.0")
    copy = pickle.loads(sent)
    assert (copy.config, copy.folder.path, copy.seeds) == (made.config, made.folder.path, (3, 4))
    assert copy.code_texts == made.code_texts != job(OWN).code_texts


def test_a_job_runs_its_gymnasium_env_as_it_was_when_the_job_was_sent():
    write_stairs("class Stairs(Base):\n def pay(s): return 3")
    sent = pickle.dumps(job(f"{GYM} protocol.episodes=1 protocol.tests=1"))
    write_stairs("class Stairs(Base):\n def pay(s): return 4")
    assert execute([pickle.loads(sent)], Command())[0][0].last == 3


def test_a_stored_name_cannot_lead_out_of_the_results_folder():
    made = dataclasses.replace(job(LINE), names={"env": "../up", "agent": "grid_q"})
    with pytest.raises(UserError, match=r"env\.name is not a file name"):
        _ = made.folder


@pytest.mark.parametrize("name", AGENTS)
def test_a_built_in_agent_keeps_its_types_as_it_grows(name):
    """The trainer goes on with the same machine code."""
    agent = Trainer(job(light(name)), 0).learner.agent
    assert numba.typeof(agent) == numba.typeof(agent.grown()) == numba.typeof(with_room(agent))
