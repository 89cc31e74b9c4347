"""One seed from its first step to its files, and its result."""

import bdb
import contextlib
import math
import signal
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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

UNSAVED_ENV = {  # what that costs, by `env.test_env`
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
    trainer, result, has_begun = None, None, False
    try:
        trainer = new_trainer(job, seed)
        with contextlib.closing(trainer), contextlib.closing(Events(job, seed)) as events:
            resume(trainer, tell)
            is_plain = isinstance(trainer, Trainer) and trainer.learner.is_plain
            agent = "the loop of plain agents" if is_plain else job.names["agent"]
            names = f"{agent} for {job.names['env']}"
            trainer.compile(lambda: tell(f"Compiling {names} (only the first time)..."))
            tell(Position(*trainer.position()))
            if (has_begun := not signals.received) and _train(trainer, tell, signals, events):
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
    job, seed, now = trainer.job, trainer.seed, trainer.clock
    findings = job.env.findings(trainer.envs)
    header = trainer.header() | findings | {"episodes": int(now.learned), "steps": int(now.spent)}
    # The table marks the seed as finished, so it lands last, and only once the agent has.
    with (
        replacing(job.folder.file("episodes", seed)) as table_file,
        contextlib.ExitStack() as stack,
    ):
        digest, path = None, job.folder.file("agents", seed)
        if job.saves_agents or path.exists():  # a search takes no agent from another command
            write_agent(agent_file := stack.enter_context(replacing(path)), trainer, header, tell)
            digest = arrays_digest(agent_file)
        episodes.write_episodes(table_file, trainer.table(), header | {"agent": digest})
    job.folder.file("checkpoints", seed).unlink(missing_ok=True)
    for warning in trainer.warnings:
        tell(f"warning: {warning}")
    return _scored(job, trainer.columns(trainer.loop), header)


def write_agent(
    file: BinaryIO, trainer: BaseTrainer, header: Header, tell: Callable[[News], None]
) -> None:
    job, agent = trainer.job, trainer.saved_agent()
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
    header = {**header, **agent.header} | {"settings": settings, "flaw": agent.flaw}
    is_large = sum(array.nbytes for array in arrays.values()) > LARGE_AGENT
    write_arrays(file, arrays, header, compress=is_large)


def read_result(job: Job, seed: int) -> SeedResult:
    """The result of a stored seed. Raises unless the files that the job needs are whole."""
    path = job.folder.file("episodes", seed)
    if job.saves_agents:
        if (agent := check_seed(job.folder, seed, "agents", job)).stage == Stage.DAMAGED:
            raise DamagedFileError(agent.cause)
        verify_arrays(job.folder.file("agents", seed))
    with parsing(path):
        header = episodes.read_header(path)
        if episodes.count_whole_rows(path) != job.protocol.rows(
            header["episodes"], header.get("steps", 0)
        ):
            raise ValueError("rows are missing")
        table = episodes.read_episodes(path, {*SCORED_COLUMNS, *job.columns})
        return _scored(job, table, header)


def _scored(job: Job, table: episodes.Columns, header: Header) -> SeedResult:
    plan, capped, keys = job.protocol, 0.0, job.env.recorded_keys
    curve, spacing = _curve(job, table, job.scoring.metric)
    caps = plan.max_steps, plan.max_test_steps
    has_no_limit = job.env.in_python and job.env.step_limit() is None
    if has_no_limit and DEFAULT_STEP_LIMIT in caps and not plan.continuing:
        capped = float(((table["steps"] == DEFAULT_STEP_LIMIT) & ~table["terminated"]).mean())
    sizes = {name: _latest_finite(table[name]) for name in job.agent.columns}
    unrecorded = {key: _share_without(key, job, table) for key in keys}
    result = SeedResult(
        None, spacing, math.nan, sizes, capped, header.get("beyond_bounds", 0.0), unrecorded
    )
    if not len(curve.places):  # no learning episode has ended
        return result
    sizes |= {
        key: _curve(job, table, Metric(key))[0].last(spacing) for key in keys if not unrecorded[key]
    }
    return replace(result, beginning=curve.beginning(spacing.window), last=curve.last(spacing))


def _share_without(key: str, job: Job, table: episodes.Columns) -> float:
    """The share of episodes that lack a recorded key, but for one that the budget cut short."""
    is_whole = episodes.whole_episodes(table, values(job.protocol))
    return float((np.isnan(table[key]) & is_whole).mean())


def _curve(job: Job, table: episodes.Columns, metric: Metric) -> tuple[Curve, Spacing]:
    """A seed's curve along the axis of its budget, as a report would measure it."""
    plan, phase = job.protocol, job.scoring.phase
    is_scored = (table["is_test"] == (phase == TEST)) & episodes.whole_episodes(table, values(plan))
    follows_rounds = bool(plan.test_every) and not plan.total_steps
    if plan.total_steps or plan.continuing:
        places = episodes.with_steps_so_far(table, plan.frozen_tests)[STEPS_SO_FAR]
        spacing = by_steps(min(plan.total_steps or NEVER, int(places[-1])))
    else:
        places = table["learned"]
        spacing = by_episodes(plan.length, plan.test_every if phase == TEST else 1)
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
        cause = f"{TOO_LARGE}: out of memory; {job.agent.memory(job.space)[1] or 'lower workers'}"
    elif isinstance(error, OSError) and error.strerror:
        cause = f"cannot use {job.folder.path} ({error.strerror}); mend that and run again"
    else:
        advice = "; to debug it as plain Python, set NUMBA_DISABLE_JIT=1"
        files = [file for code in job.code.values() for file in code.files]
        cause = locate(error, files) + advice * (not numba.config.DISABLE_JIT)
    header = trainer.header() if trainer and cause.startswith(DIVERGENCE) else None
    try:
        heartbeat.write_heartbeat(job.folder, seed, cause, header)
    except OSError as unwritten:
        if header:  # a divergence counts as a result only once it is stored
            return fail(job, seed, unwritten)
    return SeedResult(failure=cause, traceback=getattr(error, "traceback", ""))
