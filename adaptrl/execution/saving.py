"""A seed on disk: its results, its checkpoint, and going on from either."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np

import adaptrl
from adaptrl.errors import UserError
from adaptrl.execution import machine
from adaptrl.execution.trainer import Trainer
from adaptrl.settings.job import Job
from adaptrl.settings.schema import values
from adaptrl.store.arrays import flatten, read_arrays, restore, write_arrays
from adaptrl.store.episodes import read_episodes, read_header, write_episodes
from adaptrl.store.files import FORMAT, DamagedFileError, reading, replacing
from adaptrl.store.folder import RunFolder

RNG = "random_stream"


def _header(trainer: Trainer) -> dict[str, Any]:
    job = trainer.job
    return {
        "format": FORMAT,
        "adaptrl": adaptrl.__version__,
        "numpy": np.__version__,
        "numba": numba.__version__,
        "cpu": machine.cpu(),
        "cpu_seconds": round(trainer.cpu_seconds, 6),
        "fingerprint": job.fingerprint,
        "hash": job.hash,
        "family": job.family,
        "seed": trainer.seed,
        "episodes": job.protocol.episodes,
    }


def check_place(path: Path, header: dict[str, Any], job: Job, seed: int) -> None:
    """A file that was renamed, or copied in from another run, is not this seed's result."""
    if (header.get("hash"), header.get("seed")) != (job.hash, seed):
        raise DamagedFileError(f"{path} belongs to another run or seed")


def save_result(trainer: Trainer) -> None:
    folder, seed, header = trainer.job.folder, trainer.seed, _header(trainer)
    arrays = flatten(trainer.agent.packed(), blank_scratch=True) | {
        RNG: trainer.game.agent_rng.words
    }
    space = trainer.job.space
    settings = {"agent": values(trainer.job.agent), "shape": [space.dims, space.actions]}
    # The table marks the seed as finished, so it lands last, and only once the agent has.
    with replacing(folder.episodes_file(seed)) as table_file:
        write_episodes(table_file, trainer.table(), header)
        table_file.flush()
        with replacing(folder.agent_file(seed)) as agent_file:
            write_arrays(agent_file, arrays, header | {"settings": settings})
    folder.checkpoint_file(seed).unlink(missing_ok=True)


def save_checkpoint(trainer: Trainer) -> None:
    if trainer.job.env.in_python:
        return
    game, played = trainer.game, trainer.clock.episode + 1
    game = game._replace(rows=game.rows[:played], sizes=game.sizes[:played])
    with replacing(trainer.job.folder.checkpoint_file(trainer.seed)) as file:
        write_arrays(
            file, flatten(trainer.agent, "agent.") | flatten(game, "game."), _header(trainer)
        )


def resume(trainer: Trainer, say: Callable[[str], None]) -> None:
    """Skip ahead by the checkpoint, or else by the longest finished run that is shorter."""
    job = trainer.job
    if job.env.in_python:
        return
    try:
        if _from_checkpoint(trainer, say):
            return
    except UserError as error:
        say(f"{error}; going on without that checkpoint")
    for episodes, folder in [] if job.run.force else _shorter_runs(job, trainer.seed):
        try:
            _from_shorter_run(trainer, folder, episodes)
        except (UserError, OSError) as error:
            say(f"{error}; going on without that shorter run")
        else:
            say(f"continuing from the {episodes} episodes of {folder.path}")
            return


def _from_checkpoint(trainer: Trainer, say: Callable[[str], None]) -> bool:
    path = trainer.job.folder.checkpoint_file(trainer.seed)
    try:
        arrays, header = read_arrays(path)
    except FileNotFoundError:
        return False
    check_place(path, header, trainer.job, trainer.seed)
    if header.get("fingerprint") != trainer.job.fingerprint:
        raise UserError(f"{path} was written by other code")
    with reading(path):
        agent, game = (
            restore(trainer.agent, arrays, "agent."),
            restore(trainer.game, arrays, "game."),
        )
    rows, sizes = trainer.game.rows, trainer.game.sizes
    rows[: len(game.rows)], sizes[: len(game.sizes)] = game.rows, game.sizes
    trainer.agent, trainer.game = agent, game._replace(rows=rows, sizes=sizes)
    trainer.cpu_seconds = header["cpu_seconds"]
    say(f"seed {trainer.seed} resumes from its checkpoint, after {trainer.clock.learned} episodes")
    return True


def _shorter_runs(job: Job, seed: int) -> list[tuple[int, RunFolder]]:
    found = []
    for folder in job.relatives():
        try:
            header = read_header(folder.episodes_file(seed))
        except (UserError, OSError):
            continue
        if _is_ancestor(header, job, seed):
            found.append((header["episodes"], folder))
    return sorted(found, key=lambda pair: -pair[0])


def _is_ancestor(header: dict[str, Any], job: Job, seed: int) -> bool:
    ours = {"family": job.family, "fingerprint": job.fingerprint, "seed": seed}
    if any(header.get(key) != value for key, value in ours.items()):
        return False
    # The longer run has no tests after a last, short round, so they must have left no mark.
    unmarked = job.protocol.frozen_tests or header["episodes"] % job.protocol.test_every == 0
    return bool(unmarked and header["episodes"] < job.protocol.episodes)


def _from_shorter_run(trainer: Trainer, folder: RunFolder, episodes: int) -> None:
    job, game, path = trainer.job, trainer.game, folder.agent_file(trainer.seed)
    arrays, header = read_arrays(path)
    if not _is_ancestor(header, job, trainer.seed) or header["episodes"] != episodes:
        raise UserError(f"{path} does not belong to its table")
    names = [*flatten(game.rows), *job.agent.columns]
    table = read_episodes(folder.episodes_file(trainer.seed), names)
    with reading(path):
        trainer.agent = restore(trainer.agent, arrays)
    played = episodes + episodes // job.protocol.test_every * job.protocol.tests
    targets = flatten(game.rows) | dict(zip(job.agent.columns, game.sizes.T, strict=True))
    for name, target in targets.items():
        target[:played] = table[name][:played]
    game.agent_rng.words[:] = arrays[RNG]
    trainer.clock.episode, trainer.clock.learned = played, episodes
    trainer.cpu_seconds = header["cpu_seconds"]
