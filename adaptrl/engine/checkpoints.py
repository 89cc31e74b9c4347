"""Going on from where a seed once was: from its checkpoint, or from a shorter run.

Either must be a snapshot: all that learning needs. A checkpoint always is one. A saved agent is one
if saving it left nothing out.
"""

import contextlib
from collections.abc import Callable

import numpy as np

from adaptrl.config.job import Job
from adaptrl.core.arrays import Arrays
from adaptrl.core.errors import UserError
from adaptrl.core.loop import LoopState
from adaptrl.core.protocol import NEVER, Schedule
from adaptrl.engine.base_trainer import BaseTrainer
from adaptrl.engine.learner import Learner
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import RNG_PATH, flatten, read_arrays, write_arrays
from adaptrl.runs.episodes import read_episodes, read_header, with_steps_so_far
from adaptrl.runs.files import Header, parsing, replacing
from adaptrl.runs.old_checkpoints import upgraded_loop
from adaptrl.runs.restore import missing_arrays, restore
from adaptrl.runs.status import Stage, check_seed, has_agent

AGENT_PATH, LOOP_PATH = "agent.", "game."  # prefixes in a checkpoint


def save_checkpoint(trainer: Trainer) -> None:
    """Raises CannotResumeError if the agent or the env has state that it would miss."""
    arrays = {AGENT_PATH + path: array for path, array in trainer.learner.snapshot().items()}
    arrays |= flatten(trainer.loop.played(), LOOP_PATH) | trainer.env_state()
    with replacing(trainer.job.folder.file("checkpoints", trainer.seed)) as file:
        write_arrays(file, arrays, trainer.header())


def resume(trainer: BaseTrainer, say: Callable[[str], None]) -> None:
    """Move a new trainer on to its checkpoint, or else to the end of the longest shorter run."""
    job, seed = trainer.job, trainer.seed
    if job.is_algorithm and check_seed(job.folder, seed, job=job).stage == Stage.INTERRUPTED:
        say(f"seed {seed} was interrupted, and starts again, as {job.why_not_resumable}")
    has_checkpoint = job.folder.file("checkpoints", seed).exists()
    shorter_runs = [] if job.run.force is True else _shorter_runs(trainer)
    if shorter_runs and not has_checkpoint and not any(_leads_on(s, job) for _, s in shorter_runs):
        say(
            "the stored run cut an episode short or tests at other steps, so this one starts afresh"
        )
    shorter_runs = [run for run in shorter_runs if _leads_on(run[1], job)]
    if not (has_checkpoint or shorter_runs):
        return
    if job.why_not_resumable or not isinstance(trainer, Trainer):
        say(f"seeds start again, as {job.why_not_resumable}")
        return
    if not job.may_reuse:
        say("seeds of your own code start again; with reuse=true they go on from what was saved")
        return
    if has_checkpoint:
        try:
            _from_checkpoint(trainer)
        except (UserError, FileNotFoundError) as error:
            say(f"{error}; going on without that checkpoint")
        else:
            say(f"seed {seed} resumes from its checkpoint, after {trainer.clock.learned} episodes")
            return
    for episodes, shorter in shorter_runs:
        if not trainer.learner.is_saved_whole:
            say(f"a saved {job.names['agent']} cannot learn on, so the longer run starts afresh")
            return
        try:
            _from_shorter_run(trainer, shorter, episodes)
        except (UserError, OSError) as error:
            say(f"{error}; going on without that shorter run")
        else:
            say(f"continuing from the {episodes} episodes of {shorter.folder.path}")
            return


def _leads_on(shorter: Job, longer: Job) -> bool:
    """Whether a shorter run is the beginning of a longer one, but for its last round of tests."""
    plan = shorter.protocol
    has_same_tests = plan.test_every_steps == longer.protocol.test_every_steps
    return has_same_tests and not (plan.ends_at_budget or plan.continuing)


def _shorter_runs(trainer: BaseTrainer) -> list[tuple[int, Job]]:
    """This seed's finished shorter runs, as (episodes, job), longest first."""
    found, job, seed, plan = [], trainer.job, trainer.seed, trainer.job.protocol
    # Nothing from before the latest force=true, at any length, may flow in.
    forced = max(each.folder.forced for each in (job, *job.other_lengths))
    for other in job.other_lengths:
        with contextlib.suppress(UserError, OSError, KeyError):
            header = read_header(other.folder.file("episodes", seed))
            episodes, spent = header["episodes"], header.get("total_steps") or header["steps"]
            is_within = episodes <= (plan.episodes or NEVER) and spent <= (
                plan.total_steps or NEVER
            )
            # The longer run has no tests after a last, short round, so they must have left no mark.
            fits = plan.frozen_tests or episodes % (plan.test_every or 1) == 0
            if is_within and fits and has_agent(header) and header.get("forced", "") == forced:
                found.append((episodes, other))
    return sorted(found, key=lambda pair: -pair[0])


def _sound_header(job: Job, seed: int, kind: str) -> Header:
    """The header of one of a seed's files. Raises unless learning may go on from that file."""
    stored, path = check_seed(job.folder, seed, kind, job), job.folder.file(kind, seed)
    if stored.stage != Stage.DONE:
        is_damaged = stored.stage == Stage.DAMAGED
        raise UserError(stored.cause if is_damaged else f"{path} is {stored}")
    return stored.header


def _from_checkpoint(trainer: Trainer) -> None:
    job = trainer.job
    header = _sound_header(job, trainer.seed, "checkpoints")
    path = job.folder.file("checkpoints", trainer.seed)
    arrays, _ = read_arrays(path, with_pickles=job.opens_pickles)
    with parsing(path):
        # One who forces a run may have changed the code without raising its revision.
        if job.run.force is True and header["fingerprint"] != job.fingerprint:
            raise UserError(f"{path} was written by other code")
        own = {k.removeprefix(AGENT_PATH): v for k, v in arrays.items() if k.startswith(AGENT_PATH)}
        learner = trainer.learner.restored(own, path)
        arrays = upgraded_loop(arrays, LOOP_PATH, job.protocol)
        played = int(arrays[f"{LOOP_PATH}clock.episode"][0])
        trainer.make_room(min(played + 1, len(arrays[f"{LOOP_PATH}rows.steps"])))
        if missing := missing_arrays(trainer.loop, arrays, LOOP_PATH):
            raise KeyError(missing[0])
        loop = restore(trainer.loop.played(played), arrays, LOOP_PATH)
        if not _is_on_schedule(loop, trainer.schedule):
            raise ValueError("its clock is off the schedule")
        _take_over(trainer, learner, loop, arrays, header)


def _is_on_schedule(loop: LoopState, schedule: Schedule) -> bool:
    """Whether a stored clock agrees with the stored rows. Compiled code trusts it blindly."""
    now = loop.clock[0]
    tests = int(loop.rows["is_test"][: now.episode].sum())
    if now.learned != now.episode - tests or not 0 <= now.tests_due <= schedule.tests:
        return False
    if (tests + now.tests_due) % max(schedule.tests, 1):
        return False
    return now.tests_due == 0 or loop.is_round_due(schedule)


def _from_shorter_run(trainer: Trainer, shorter: Job, episodes: int) -> None:
    plan, seed = trainer.job.protocol, trainer.seed
    _, header = (_sound_header(shorter, seed, kind) for kind in ("episodes", "agents"))
    if flaw := header.get("flaw"):
        raise UserError(f"{shorter.folder.path} cannot be continued, as {flaw}")
    with parsing(path := shorter.folder.file("episodes", seed)):
        table = with_steps_so_far(read_episodes(path), plan.frozen_tests)
        learned = int(np.flatnonzero(~table["is_test"])[-1]) + 1
        # The last round is played again if it is due: a plain agent is saved as it was before it.
        played = learned if plan.frozen_tests else len(table["is_test"])
        trainer.make_room(played + 1)
        loop = restore(trainer.loop.played(played), {})  # a copy, so that a failure leaves no trace
        for name, target in trainer.columns(loop).items():
            target[:played] = table[name][:played]
    with parsing(path := shorter.folder.file("agents", seed)):
        if not header["snapshot"] or header["episodes"] != episodes:
            raise ValueError("it is no complete snapshot of that run")
        arrays, _ = read_arrays(path, with_pickles=trainer.job.opens_pickles)
        now = loop.clock[0]
        loop.agent_rng.words[:] = arrays[RNG_PATH]
        now.episode, now.learned, now.spent = played, episodes, loop.rows["spent"][played - 1]
        now.tests_due = (
            plan.tests if plan.frozen_tests and loop.is_round_due(trainer.schedule) else 0
        )
        _take_over(trainer, trainer.learner.restored(arrays, path), loop, arrays, header)


def _take_over(
    trainer: Trainer, learner: Learner, loop: LoopState, arrays: Arrays, header: Header
) -> None:
    """Hand a snapshot to the trainer, with the state of its env."""
    trainer.load_env_state(arrays)
    trainer.go_on(learner, loop, float(header["cpu_seconds"]))
