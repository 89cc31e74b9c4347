"""A seed on disk: its results, and the snapshots that learning can go on from.

A checkpoint is always a snapshot. A saved agent is one only if packing it left nothing out.
"""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

from adaptrl.core import VERSION
from adaptrl.core.agent import overrides
from adaptrl.core.errors import UserError
from adaptrl.core.opened_files import merged
from adaptrl.core.protocol import NEVER
from adaptrl.core.schema import values
from adaptrl.engine import machine
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import RNG_PATH, Arrays, arrays_digest, flatten, read_arrays, write_arrays
from adaptrl.runs.episodes import read_episodes, read_header, write_episodes
from adaptrl.runs.files import FORMAT, parsing, replacing
from adaptrl.runs.folder import RunFolder
from adaptrl.runs.inputs import agent_digest, files_in, place_for_job, record, why_changed
from adaptrl.runs.job import Job
from adaptrl.runs.restore import missing_arrays, restore
from adaptrl.runs.revisions import Header, why_stale
from adaptrl.runs.seal import write_seal
from adaptrl.runs.status import file_status

AGENT_PATH, LOOP_PATH = "agent.", "game."


def made_from(job: Job, seed: int, trainer: Trainer | None = None) -> dict[str, Any]:
    """The part of a header that tells whether a result still stands."""
    files = job.files_read()
    if trainer:
        earlier, began_from = trainer.earlier_files, trainer.began_from
        files = {group: merged(earlier.get(group, {}), own) for group, own in files.items()}
    else:
        began_from = agent_digest(job.origin.folder, seed) if job.origin else None
    found = record(files, job.folder, began_from)
    return {"revisions": job.revisions, "inputs": found, "hash": job.hash, "seed": seed}


def _header(trainer: Trainer) -> dict[str, Any]:
    job = trainer.job
    beyond = job.env.share_beyond_bounds(trainer.envs)
    return {
        "format": FORMAT,
        "adaptrl": VERSION,
        "numpy": np.__version__,
        "numba": numba.__version__,
        "cpu": machine.cpu(),
        "cpu_seconds": round(trainer.cpu_seconds, 6),
        "fingerprint": job.fingerprint,
        **made_from(job, trainer.seed, trainer),
        "family": job.family,
        "episodes": job.protocol.episodes,
        "total_steps": job.protocol.total_steps,
    } | ({} if beyond is None else {"beyond_bounds": beyond})


def save_result(trainer: Trainer, summary: dict[str, Any], env_changed: bool = False) -> None:
    job, seed, now = trainer.job, trainer.seed, trainer.clock
    header = _header(trainer) | {"episodes": int(now.learned), "steps": int(now.spent)}
    header |= {"env_changed": True} if env_changed else {}
    arrays = flatten(trainer.agent.packed(), blank_scratch=True)
    arrays |= {RNG_PATH: trainer.loop.agent_rng.words} | trainer.env_arrays.changed()
    settings = {"agent": values(job.agent), "shape": [job.space.dims, job.space.actions]}
    more = {"settings": settings, "snapshot": not overrides(trainer.agent, "packed")}
    # The table marks the seed as finished, so it lands last, and only once the agent has.
    with (
        replacing(job.folder.file("episodes", seed)) as table_file,
        replacing(job.folder.file("agents", seed)) as agent_file,
    ):
        write_arrays(agent_file, arrays, header | more)
        write_episodes(table_file, trainer.table(), header | {"agent": arrays_digest(agent_file)})
        table_file.flush()
        write_seal(table_file, agent_file, summary)
    job.folder.file("checkpoints", seed).unlink(missing_ok=True)


def save_checkpoint(trainer: Trainer) -> None:
    if trainer.job.env.in_python:
        return
    arrays = {AGENT_PATH + path: array for path, array in flatten(trainer.agent).items()}
    arrays |= flatten(trainer.loop.played(), LOOP_PATH) | trainer.env_arrays.changed()
    with replacing(trainer.job.folder.file("checkpoints", trainer.seed)) as file:
        write_arrays(file, arrays, _header(trainer))


def resume(trainer: Trainer, say: Callable[[str], None]) -> None:
    """Skip ahead by the checkpoint, or else by the longest finished run that is shorter."""
    job, seed = trainer.job, trainer.seed
    if job.env.in_python:
        return
    try:
        with contextlib.suppress(FileNotFoundError):
            _from_checkpoint(trainer)
            say(f"seed {seed} resumes from its checkpoint, after {trainer.clock.learned} episodes")
            return
    except UserError as error:
        say(f"{error}; going on without that checkpoint")
    for episodes, folder in [] if job.run.force is True else shorter_runs(job, seed):
        if overrides(trainer.agent, "packed"):
            say(f"a saved {job.names['agent']} cannot learn on, so the longer run starts afresh")
            return
        try:
            _from_shorter_run(trainer, folder, episodes)
        except (UserError, OSError) as error:
            say(f"{error}; going on without that shorter run")
        else:
            say(f"continuing from the {episodes} episodes of {folder.path}")
            return


def shorter_runs(job: Job, seed: int) -> list[tuple[int, RunFolder]]:
    """The runs that have this seed and that the job begins with, longest first."""
    found, plan = [], job.protocol
    for folder in job.relatives:
        with contextlib.suppress(UserError, OSError, KeyError):
            header = read_header(folder.file("episodes", seed))
            episodes = header["episodes"]
            # The longer run has no tests after a last, short round, so they must have left no mark.
            unmarked = plan.frozen_tests or episodes % plan.test_every == 0
            spent = header.get("total_steps") or header.get("steps", NEVER)
            is_within = episodes <= (plan.episodes or NEVER) and spent <= (
                plan.total_steps or NEVER
            )
            if header["family"] == job.family and is_within and unmarked:
                found.append((episodes, folder))
    return sorted(found, key=lambda pair: -pair[0])


def _check_header(trainer: Trainer, path: Path, header: Header, **length: int | None) -> None:
    job = trainer.job
    ours = {"family": job.family, "seed": trainer.seed, **length}
    if any(header.get(key) != value for key, value in ours.items()):
        raise UserError(f"{path} belongs to another run or seed")
    if cause := why_stale(header, job.config) or why_changed(header, job.folder, job.needs):
        raise UserError(f"{path} was {cause}")
    # One who forces a run may have changed the code without raising its revision.
    if job.run.force is True and header["fingerprint"] != job.fingerprint:
        raise UserError(f"{path} was written by other code")


def _whole(path: Path, template: Any, arrays: Arrays, prefix: str = "") -> Any:
    if missing := missing_arrays(template, arrays, prefix):
        raise UserError(f"{path} is no complete snapshot, as it lacks {missing[0]}")
    return restore(template, arrays, prefix)


def _from_checkpoint(trainer: Trainer) -> None:
    job, path = trainer.job, trainer.job.folder.file("checkpoints", trainer.seed)
    (arrays, header), plan = read_arrays(path), job.protocol
    arrays.setdefault(f"{LOOP_PATH}clock.spent", np.zeros(1, int))  # `go_on` counts it
    with parsing(path):
        _check_header(trainer, path, header, episodes=plan.episodes, total_steps=plan.total_steps)
        own = {k.removeprefix(AGENT_PATH): v for k, v in arrays.items() if k.startswith(AGENT_PATH)}
        agent = _whole(path, trainer.agent, job.agent.upgraded_arrays(own))
        played = int(arrays[f"{LOOP_PATH}clock.episode"][0])
        trainer.make_room(min(played + 1, len(arrays[f"{LOOP_PATH}rows.steps"])))
        loop = _whole(path, trainer.loop.played(played), arrays, LOOP_PATH)
        now = loop.clock[0]
        # Under a budget of steps, any round may be the last.
        episodes = now.learned if plan.total_steps and now.tests_due else plan.episodes or NEVER
        if (now.learned, now.tests_due) != plan.position(played, episodes):
            raise ValueError("its clock is off the schedule")
        _take_over(trainer, agent, loop, arrays, header)


def _take_over(trainer: Trainer, agent: Any, loop: Any, arrays: Arrays, header: Header) -> None:
    trainer.go_on(agent, loop, float(header["cpu_seconds"]))
    trainer.env_arrays.load(arrays)
    for group, name, digest in files_in(header):
        place = place_for_job(header, trainer.job.folder, name)
        trainer.earlier_files.setdefault(group, {})[place] = digest


def _from_shorter_run(trainer: Trainer, folder: RunFolder, episodes: int) -> None:
    job, plan = trainer.job, trainer.job.protocol
    path, table_path = (folder.file(kind, trainer.seed) for kind in ("agents", "episodes"))
    played = episodes + episodes // plan.test_every * plan.tests
    arrays, header = read_arrays(path)
    trainer.make_room(played + 1)
    loop = restore(trainer.loop.played(played), {})  # a copy, so that a failure leaves no trace
    with parsing(table_path):
        _check_header(trainer, table_path, read_header(table_path), episodes=episodes)
        targets = flatten(loop.rows) | dict(zip(job.agent.columns, loop.sizes.T, strict=True))
        table = read_episodes(table_path, targets)
        for name, target in targets.items():
            target[:played] = table[name][:played].reshape(played)
    with parsing(path):
        _check_header(trainer, path, header, episodes=episodes)
        if not header.get("snapshot", True):
            raise UserError(f"{path} is no complete snapshot")
        agent = _whole(path, trainer.agent, job.agent.upgraded_arrays(arrays))
        loop.agent_rng.words[:] = arrays[RNG_PATH]
        loop.clock[0].episode, loop.clock[0].learned = played, episodes
        _take_over(trainer, agent, loop, arrays, header)
    if episodes % plan.test_every and trainer.loop.has_learned_enough(trainer.schedule):
        trainer.clock.tests_due = plan.tests  # this run ends with the same short round


def saved_agent(trainer: Trainer, folder: RunFolder) -> Any:
    """The trainer's agent, with all that a run saved for its seed."""
    path = folder.file("agents", trainer.seed)
    arrays, header = read_arrays(path)
    status = file_status(folder, folder.config, trainer.seed, path, header)
    if status.cause:
        raise UserError(f"cannot go on from {path}: {status.cause}")
    with parsing(path):
        return _whole(path, trainer.agent, trainer.job.agent.upgraded_arrays(arrays))
