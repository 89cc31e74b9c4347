"""The evaluations.npz that Stable-Baselines3's EvalCallback writes."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError
from adaptrl.importing.cells import MAX_COUNT
from adaptrl.importing.log import Log
from adaptrl.importing.table import check_size
from adaptrl.runs.files import parsing

ARRAYS = ("timesteps", "results", "ep_lengths")


def read_evaluations(path: Path) -> Log:
    """Read the test episodes of an evaluations.npz, each with the learning steps before it."""
    totals, returns, lengths = _arrays(path)
    if not (totals.size and returns.size):
        raise UserError(f"{path} holds no episodes")
    if totals.shape != returns.shape[:1] or returns.shape[:2] != lengths.shape[:2]:
        raise UserError(f"{path} needs a row of results and of ep_lengths for each of timesteps")
    if returns.size != lengths.size or not np.isfinite(returns).all():
        raise UserError(f"{path} needs one finite number in results for each of ep_lengths")
    for name, counts, least in ("timesteps", totals, 0), ("ep_lengths", lengths, 1):
        if not ((counts % 1 == 0) & (least <= counts) & (counts <= MAX_COUNT)).all():
            raise UserError(f"{path}: its {name} must be whole numbers from {least}")
    if (np.diff(totals.astype(np.int64)) < 0).any() or not totals.any():
        raise UserError(f"{path}: its timesteps do not rise, so it is not the log of one run")
    rows = {
        "total_reward": returns.ravel(),
        "steps": lengths.ravel().astype(np.int64),
        "total_steps": totals.astype(np.int64).repeat(returns[0].size),
    }
    return Log((path,), pd.DataFrame(rows, copy=False), phase="test")


def _arrays(path: Path) -> list[Array]:
    with parsing(path), zipfile.ZipFile(path) as archive:
        check_size(path, sum(entry.file_size for entry in archive.infolist()))
        for name in ARRAYS:
            if f"{name}.npy" not in archive.namelist():
                raise UserError(f"{path} has no array {name}, so it is no evaluations.npz")
        try:
            with np.load(path, allow_pickle=False) as stored:
                return [stored[name].astype(float, casting="same_kind") for name in ARRAYS]
        except (ValueError, TypeError):
            raise UserError(
                f"{path} holds other things than tables of numbers, and is never unpickled"
            ) from None
