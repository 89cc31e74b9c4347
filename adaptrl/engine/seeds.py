"""One seed from its first step to its files, and its result."""

import bdb
import contextlib
import math
import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numba
import numpy as np

from adaptrl.config.job import Job
from adaptrl.config.mappings import DEFAULT_STEP_LIMIT
from adaptrl.core.arrays import Array
from adaptrl.core.curves import Curve, Spacing, by_episodes, by_steps, kind_of_curve
from adaptrl.core.errors import DIVERGENCE, TOO_LARGE, CannotResumeError, UserError
from adaptrl.core.metric import STEPS_SO_FAR, TEST, Metric, Scoring
from adaptrl.core.protocol import NEVER
from adaptrl.core.schema import values
from adaptrl.core.signals import Signals
from adaptrl.core.tracebacks import locate
from adaptrl.engine.base_trainer import BaseTrainer
from adaptrl.engine.checkpoints import resume
from adaptrl.engine.events import Events
from adaptrl.engine.progress import News, Position
from adaptrl.engine.supervisor import NOT_RESUMABLE, Supervisor, flaw_warning
from adaptrl.engine.trainer import Trainer
from adaptrl.engine.warm_start import new_trainer
from adaptrl.runs import episodes, heartbeat
from adaptrl.runs.arrays import RNG_PATH, arrays_digest, verify_arrays, write_arrays
from adaptrl.runs.files import DamagedFileError, Header, parsing, replacing
from adaptrl.runs.status import Stage, check_seed

UNSAVED_ENV = {  # what a seed loses if its env cannot be saved, by `env.test_env`
    "copy": "cannot be lengthened, and `evaluate` will first learn it again",
    "new": "cannot be lengthened",
}
SCORED_COLUMNS = ("phase", "learned", "steps", "total_reward", "terminated", STEPS_SO_FAR)
LARGE_AGENT = 4e6  # in bytes. Compressing a smaller one costs more time than its room is worth


@dataclass(frozen=True)
class SeedResult:
    """What became of one seed: its scores, or why it failed."""

    beginning: Curve | None = None  # as much of its curve as the measure `first` needs
    spacing: Spacing | None = None
    last: float = np.nan
    sizes: dict[str, float] = field(default_factory=dict)  # the further columns at the end
    capped: float = 0.0  # the share of episodes that were cut off at the default cap
    beyond_bounds: float = 0.0  # the share of observations
    unrecorded: dict[str, float] = field(default_factory=dict)  # by key: the share of episodes
    is_reused: bool = False
    failure: str = ""
    traceback: str = ""  # of a failure in a plain agent
    is_refused: bool = False  # the failure is that of its whole job, which did not run


SeedResults = dict[int, SeedResult]  # of one job, by seed
Key = tuple[Path, int]  # a run folder and a seed


def compute(
    job: Job, seed: int, tell: Callable[[News], None], signals: Signals
) -> SeedResult | None:
    """Train one seed and store it. Returns None if a signal has stopped it."""
    trainer = result = None
    has_begun = False
    try:
        trainer = new_trainer(job, seed)
        with contextlib.closing(trainer), contextlib.closing(Events(job, seed)) as events:
            resume(trainer, tell)
            is_plain = isinstance(trainer, Trainer) and trainer.learner.is_plain
            agent = "the loop of plain agents" if is_plain else job.names["agent"]
            names = f"{agent} for {job.names['env']}"
            trainer.compile(lambda: tell(f"Compiling {names} (only the first time)..."))
            tell(Position(*trainer.position()))
            has_begun = not signals.received
            if has_begun and _train(trainer, tell, signals, events):
                result = _save(trainer, tell)
    except bdb.BdbQuit:
        signal.raise_signal(signal.SIGINT)  # who quits the debugger wants no further seed
    except BaseException as error:  # a user's env may even call sys.exit
        if not signals.received:
            return fail(job, seed, error, trainer)
    if has_begun:
        end_heartbeat(job, seed, is_interrupted=result is None, tell=tell)
    return result


def end_heartbeat(job: Job, seed: int, is_interrupted: bool, tell: Callable[[News], None]) -> None:
    """Remove a seed's heartbeat. An algorithm's stays, as the only trace of an interruption."""
    if is_interrupted and job.is_algorithm:
        tell(f"seed {seed} will start again, as {job.why_not_resumable}")
    else:
        job.folder.file("status", seed).unlink(missing_ok=True)


def _train(
    trainer: BaseTrainer, tell: Callable[[News], None], signals: Signals, events: Events
) -> bool:
    """Play turn after turn. Returns whether the seed finished."""
    job = trainer.job
    if not job.folder.is_prepared:  # only now, so that a job that cannot start leaves no folder
        job.record()
        job.folder.prepare()
    events.remove_earlier()
    supervisor = Supervisor(trainer, tell, signals, events)
    if is_finished := trainer.run(supervisor.between_turns):
        events.add(trainer.columns(trainer.loop), trainer.clock.episode, is_finished=True)
    return is_finished


def _save(trainer: BaseTrainer, tell: Callable[[News], None]) -> SeedResult:
    """Write a finished seed's table and agent."""
    job, seed = trainer.job, trainer.seed
    findings = job.env.findings(trainer.envs)
    length = {"episodes": int(trainer.clock.learned), "steps": int(trainer.clock.spent)}
    header = trainer.header() | findings | length
    # The table marks the seed as finished, so it lands last, and only once the agent has.
    with (
        replacing(job.folder.file("episodes", seed)) as table_file,
        contextlib.ExitStack() as stack,
    ):
        digest = None
        path = job.folder.file("agents", seed)
        if job.saves_agents or path.exists():  # a search takes no agent from another command
            agent_file = stack.enter_context(replacing(path))
            write_agent(agent_file, trainer, header, tell)
            digest = arrays_digest(agent_file)
        episodes.write_episodes(table_file, trainer.table(), header | {"agent": digest})
    job.folder.file("checkpoints", seed).unlink(missing_ok=True)
    for warning in trainer.warnings:
        tell(f"warning: {warning}")
    return _scored(job, trainer.columns(trainer.loop), header)


def write_agent(
    file: BinaryIO, trainer: BaseTrainer, header: Header, tell: Callable[[News], None]
) -> None:
    """Write a trainer's agent with the state of its env, and warn of what cannot be saved."""
    job = trainer.job
    agent = trainer.saved_agent()
    arrays = {RNG_PATH: trainer.loop.agent_rng.words} | job.env.statistics(trainer.envs)
    try:
        arrays |= trainer.env_state(is_last=True)
    except CannotResumeError as error:
        tell(flaw_warning(job, str(error), UNSAVED_ENV[getattr(job.env, "test_env", "copy")]))
    arrays |= agent.arrays
    if agent.flaw:
        loss = NOT_RESUMABLE if agent.header["can_predict"] else "has no saved agent"
        tell(flaw_warning(job, agent.flaw, loss))
    settings = {"agent": values(job.agent), "shape": [job.space.dims, job.space.actions]}
    header = {**header, **agent.header, "settings": settings, "flaw": agent.flaw}
    is_large = sum(array.nbytes for array in arrays.values()) > LARGE_AGENT
    write_arrays(file, arrays, header, compress=is_large)


def read_result(job: Job, seed: int) -> SeedResult:
    """The result of a stored seed. Raises unless the files that the job needs are whole."""
    path = job.folder.file("episodes", seed)
    if job.saves_agents:
        agent = check_seed(job.folder, seed, "agents", job)
        if agent.stage == Stage.DAMAGED:
            raise DamagedFileError(agent.cause)
        verify_arrays(job.folder.file("agents", seed))
    with parsing(path):
        header = episodes.read_header(path)
        rows = episodes.count_whole_rows(path)
        if rows != job.protocol.rows(header["episodes"], header.get("steps", 0)):
            raise ValueError("rows are missing")
        table = episodes.read_episodes(path, {*SCORED_COLUMNS, *job.columns})
        return _scored(job, table, header)


def _scored(job: Job, table: episodes.Columns, header: Header) -> SeedResult:
    """A finished seed's result, from its table of episodes."""
    curve, spacing = _curve(job, table, job.scoring.metric)
    sizes = {name: _latest_finite(table[name]) for name in job.agent.columns}
    unrecorded = {key: _share_without(key, job, table) for key in job.env.recorded_keys}
    beginning, last = None, math.nan
    if len(curve.places):  # else no learning episode has ended
        beginning, last = curve.beginning(spacing.window), curve.last(spacing)
        for key, share in unrecorded.items():
            if not share:
                recorded_curve, _ = _curve(job, table, Metric(key))
                sizes[key] = recorded_curve.last(spacing)
    return SeedResult(
        beginning=beginning,
        spacing=spacing,
        last=last,
        sizes=sizes,
        capped=_share_capped(job, table),
        beyond_bounds=header.get("beyond_bounds", 0.0),
        unrecorded=unrecorded,
    )


def _share_capped(job: Job, table: episodes.Columns) -> float:
    """The share of episodes that ended at the default cap for an env without a time limit."""
    protocol = job.protocol
    has_no_limit = job.env.in_python and job.env.step_limit() is None
    has_default_cap = DEFAULT_STEP_LIMIT in (protocol.max_steps, protocol.max_test_steps)
    if has_no_limit and has_default_cap and not protocol.continuing:
        return float(((table["steps"] == DEFAULT_STEP_LIMIT) & ~table["terminated"]).mean())
    return 0.0


def _share_without(key: str, job: Job, table: episodes.Columns) -> float:
    """The share of episodes that lack a recorded key, but for one that the budget cut short."""
    is_whole = episodes.whole_episodes(table, values(job.protocol))
    return float((np.isnan(table[key]) & is_whole).mean())


def _curve(job: Job, table: episodes.Columns, metric: Metric) -> tuple[Curve, Spacing]:
    """A seed's curve along the axis of its budget, as a report would measure it."""
    protocol, phase = job.protocol, job.scoring.phase
    is_scored = table["is_test"] == (phase == TEST)
    is_scored &= episodes.whole_episodes(table, values(protocol))
    follows_rounds = bool(protocol.test_every) and not protocol.total_steps
    if protocol.total_steps or protocol.continuing:
        places = episodes.with_steps_so_far(table, protocol.frozen_tests)[STEPS_SO_FAR]
        spacing = by_steps(min(protocol.total_steps or NEVER, int(places[-1])))
    else:
        places = table["learned"]
        spacing = by_episodes(protocol.length, protocol.test_every if phase == TEST else 1)
    kind = kind_of_curve(Scoring(phase, metric), follows_rounds)
    scores = episodes.metric_values(table, metric)
    return kind(places[is_scored], scores[is_scored]), spacing._replace(is_whole=True)


def _latest_finite(column: Array) -> float:
    finite = column[np.isfinite(column)]
    return float(finite[-1]) if len(finite) else math.nan


def fail(
    job: Job, seed: int, error: BaseException, trainer: BaseTrainer | None = None
) -> SeedResult:
    """Put an error into words, and record it in the seed's folder."""
    if isinstance(error, UserError):
        cause = str(error)
    elif isinstance(error, MemoryError):
        _, way_out = job.agent.memory(job.space)
        cause = f"{TOO_LARGE}: out of memory; {way_out or 'lower workers'}"
    elif isinstance(error, OSError) and error.strerror:
        cause = f"cannot use {job.folder.path} ({error.strerror}); mend that and run again"
    else:
        files = [file for code in job.code.values() for file in code.files]
        cause = locate(error, files)
        if not numba.config.DISABLE_JIT:
            cause += "; to debug it as plain Python, set NUMBA_DISABLE_JIT=1"
    header = trainer.header() if trainer and cause.startswith(DIVERGENCE) else None
    try:
        heartbeat.write_heartbeat(job.folder, seed, cause, header)
    except OSError as unwritten:
        if header:  # a divergence counts as a result only once it is stored
            return fail(job, seed, unwritten)
    return SeedResult(failure=cause, traceback=getattr(error, "traceback", ""))
