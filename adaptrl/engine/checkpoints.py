"""Going on from where a seed once was: from its checkpoint, or from a shorter run.

Either must be a snapshot: all that learning needs. A checkpoint always is one. A saved agent is one
if saving it left nothing out.
"""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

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


class ShorterRun(NamedTuple):
    """A shorter run with the same settings, in which a seed has finished."""

    episodes: int  # the learning episodes of that seed
    job: Job


def save_checkpoint(trainer: Trainer) -> None:
    """Write a seed's checkpoint. Raises CannotResumeError if the agent or env cannot be saved."""
    arrays = {AGENT_PATH + path: array for path, array in trainer.learner.snapshot().items()}
    arrays |= flatten(trainer.loop.up_to_episode(), LOOP_PATH) | trainer.env_state()
    with replacing(trainer.job.folder.file("checkpoints", trainer.seed)) as file:
        write_arrays(file, arrays, trainer.header())


def resume(trainer: BaseTrainer, say: Callable[[str], None]) -> None:
    """Move a new trainer on to its checkpoint, or else to the end of the longest shorter run."""
    job, seed = trainer.job, trainer.seed
    if job.is_algorithm and check_seed(job.folder, seed, job=job).stage == Stage.INTERRUPTED:
        say(f"seed {seed} was interrupted, and starts again, as {job.why_not_resumable}")
    has_checkpoint = job.folder.file("checkpoints", seed).exists()
    candidates = [] if job.run.force is True else _shorter_runs(job, seed)
    shorter_runs = [run for run in candidates if _is_beginning_of(run.job, job)]
    if candidates and not shorter_runs and not has_checkpoint:
        say(
            "the stored run cut an episode short or tests at other steps, so this one starts afresh"
        )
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


def _is_beginning_of(shorter: Job, longer: Job) -> bool:
    """Whether a shorter run is the beginning of a longer one, but for its last round of tests."""
    protocol = shorter.protocol
    has_same_tests = protocol.test_every_steps == longer.protocol.test_every_steps
    return has_same_tests and not (protocol.ends_at_budget or protocol.continuing)


def _shorter_runs(job: Job, seed: int) -> list[ShorterRun]:
    """The shorter runs that have finished this seed and saved its agent, the longest first."""
    protocol = job.protocol
    most_episodes = protocol.episodes or NEVER
    most_steps = protocol.total_steps or NEVER
    # Nothing from before the latest force=true, at any length, may flow in.
    forced = max(sibling.folder.forced for sibling in (job, *job.other_lengths))
    runs = []
    for sibling in job.other_lengths:
        with contextlib.suppress(UserError, OSError, KeyError):
            header = read_header(sibling.folder.file("episodes", seed))
            episodes = header["episodes"]
            steps = header.get("total_steps") or header["steps"]
            is_within = episodes <= most_episodes and steps <= most_steps
            # The longer run has no tests after a last, short round, so they must have left no mark.
            fits = protocol.frozen_tests or episodes % (protocol.test_every or 1) == 0
            if is_within and fits and has_agent(header) and header.get("forced", "") == forced:
                runs.append(ShorterRun(episodes, sibling))
    return sorted(runs, key=lambda run: -run.episodes)


def _sound_header(job: Job, seed: int, kind: str) -> Header:
    """The header of one of a seed's files. Raises unless learning may go on from that file."""
    stored = check_seed(job.folder, seed, kind, job)
    if stored.stage == Stage.DAMAGED:
        raise UserError(stored.cause)
    if stored.stage != Stage.DONE:
        raise UserError(f"{job.folder.file(kind, seed)} is {stored}")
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
        agent_arrays = {
            name.removeprefix(AGENT_PATH): array
            for name, array in arrays.items()
            if name.startswith(AGENT_PATH)
        }
        learner = trainer.learner.restored(agent_arrays, path)
        arrays = upgraded_loop(arrays, LOOP_PATH, job.protocol)
        played = int(arrays[f"{LOOP_PATH}clock.episode"][0])
        trainer.make_room(min(played + 1, len(arrays[f"{LOOP_PATH}rows.steps"])))
        if missing := missing_arrays(trainer.loop, arrays, LOOP_PATH):
            raise KeyError(missing[0])
        loop = restore(trainer.loop.up_to_episode(played), arrays, LOOP_PATH)
        if not _is_on_schedule(loop, trainer.schedule):
            raise ValueError("its clock is off the schedule")
        _take_over(trainer, learner, loop, arrays, header)


def _is_on_schedule(loop: LoopState, schedule: Schedule) -> bool:
    """Whether a stored clock agrees with the stored rows. Compiled code trusts it blindly."""
    clock = loop.clock[0]
    tests = int(loop.rows["is_test"][: clock.episode].sum())
    if clock.learned != clock.episode - tests or not 0 <= clock.tests_due <= schedule.tests:
        return False
    if (tests + clock.tests_due) % max(schedule.tests, 1):
        return False
    return clock.tests_due == 0 or loop.is_round_due(schedule)


def _from_shorter_run(trainer: Trainer, shorter: Job, episodes: int) -> None:
    protocol, seed = trainer.job.protocol, trainer.seed
    _sound_header(shorter, seed, "episodes")
    header = _sound_header(shorter, seed, "agents")
    if flaw := header.get("flaw"):
        raise UserError(f"{shorter.folder.path} cannot be continued, as {flaw}")
    path = shorter.folder.file("episodes", seed)
    with parsing(path):
        table = with_steps_so_far(read_episodes(path), protocol.frozen_tests)
        end_of_learning = int(np.flatnonzero(~table["is_test"])[-1]) + 1
        # The last round is played again if it is due: a plain agent is saved as it was before it.
        played = end_of_learning if protocol.frozen_tests else len(table["is_test"])
        trainer.make_room(played + 1)
        loop = restore(
            trainer.loop.up_to_episode(played), {}
        )  # a copy, so that a failure leaves no trace
        for name, target in trainer.columns(loop).items():
            target[:played] = table[name][:played]
    path = shorter.folder.file("agents", seed)
    with parsing(path):
        if not header["snapshot"] or header["episodes"] != episodes:
            raise ValueError("it is no complete snapshot of that run")
        arrays, _ = read_arrays(path, with_pickles=trainer.job.opens_pickles)
        loop.agent_rng.words[:] = arrays[RNG_PATH]
        clock = loop.clock[0]
        clock.episode = played
        clock.learned = episodes
        clock.spent = loop.rows["spent"][played - 1]
        is_round_due = protocol.frozen_tests and loop.is_round_due(trainer.schedule)
        clock.tests_due = protocol.tests if is_round_due else 0
        _take_over(trainer, trainer.learner.restored(arrays, path), loop, arrays, header)


def _take_over(
    trainer: Trainer, learner: Learner, loop: LoopState, arrays: Arrays, header: Header
) -> None:
    """Hand a snapshot to the trainer, with the state of its env."""
    trainer.load_env_state(arrays)
    trainer.resume_from(learner, loop, float(header["cpu_seconds"]))
