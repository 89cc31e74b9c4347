"""Reading one observation or a batch, in any form that an env or a vector env gives."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from adaptrl.core.arrays import Array
from adaptrl.core.env import Space

MISFITS = ValueError, TypeError, LookupError  # what a value of the wrong form may raise


def as_rows(observation: Any, space: Space) -> Array:
    """An observation as `space.dims` numbers, after the batch's axes if it is a batch.

    For a Tuple space, the types tell what is meant, since the sizes may coincide. A tuple of
    arrays or lists has a batch for each part, and a list, or a tuple of tuples, has observations.
    Raises one of `MISFITS` if nothing fits.
    """
    if not space.encoding.parts:
        return _rows(observation, space.shapes[0])
    if isinstance(observation, Mapping):
        return _from_parts(observation, space)
    is_numbers = isinstance(observation, np.ndarray) and observation.dtype != object
    if not is_numbers and not isinstance(observation, str):
        with contextlib.suppress(*MISFITS):
            return _from_parts(observation, space)
        with contextlib.suppress(*MISFITS):
            return np.stack([as_rows(item, space) for item in observation])
    return _rows(observation, (space.dims,))


def _from_parts(observation: Any, space: Space) -> Array:
    """The rows of a nested observation, whose parts may all be batches."""
    parts = space.encoding.leaves(observation)
    rows = [_rows(part, shape) for part, shape in zip(parts, space.shapes, strict=True)]
    batch_shapes = {part_rows.shape[:-1] for part_rows in rows}
    if len(batch_shapes) > 1:  # no batch, but a part may have a spare axis
        return space.encoding.flat(observation, space.dims)
    is_listing = isinstance(observation, list | np.ndarray) or (
        isinstance(observation, tuple) and any(isinstance(part, tuple) for part in parts)
    )
    if is_listing and rows[0].ndim > 1:
        raise ValueError("its items are observations")
    return np.concatenate(rows, axis=-1)


def _rows(value: Any, shape: tuple[int, ...]) -> Array:
    """An array of this shape as one row, or a batch of such arrays as many."""
    array = np.asarray(value, float)
    size = math.prod(shape)
    if shape and array.shape[-len(shape) :] == shape:
        batch = array.shape[: -len(shape)]
    elif array.ndim > 1 and array.shape[-1] == size:  # flat already
        batch = array.shape[:-1]
    elif not shape:
        batch = array.shape
    elif array.size == size:
        batch = ()
    else:
        batch = array.shape[:1]
    return array.reshape(*batch, size)
