"""Tile coding as a table, shared by plain tile coding and XCSF's classifiers.

The t = k^d tilings have tiles of width k·r, offset by every multiple of r in each dimension. All
states in one cell of side r then activate the same tiles, so a table with one value a cell holds
the same function. Two cells share a fraction Π max(0, 1 - |Δcell| / k) of their tiles, and that is
how much of an update to one of them reaches the other.
"""

import math

from adaptrl.core.arrays import Array, Cell, State
from adaptrl.core.errors import UserError
from adaptrl.core.jit import kernel, put, zero_cell
from adaptrl.core.jit.simd import WIDTH, load, ramp, store, where_less

ALMOST_ONE = 1.0 - 1e-12  # the upper border belongs to the last cell


def tile_cells(tilings: int, dims: int) -> int:
    """The width k of a tile in cells. Raises a UserError unless there are k^dims tilings."""
    k = math.floor(math.pow(tilings, 1 / dims) + 1e-9)
    if k**dims != tilings:
        power = {2: "a square", 3: "a cube"}.get(dims, f"a {dims}th power")
        raise UserError(
            f"agent.tilings={tilings} is not {power}, as a {dims}-D grid of tilings must be; "
            f"use {k**dims} or {(k + 1) ** dims}"
        )
    return k


@kernel
def cell_index(x: float, cells_per_unit: float) -> int:
    """The number of the cell that holds x, on an axis from 0 to 1."""
    return int(min(x, ALMOST_ONE) * cells_per_unit)


@kernel
def cell_of(state: State, cells_per_unit: float) -> Cell:
    """The cell that holds a state, as its number along each axis."""
    cell = zero_cell(state)
    for i in range(len(state)):
        cell = put(cell, i, cell_index(state[i], cells_per_unit))
    return cell


@kernel
def flat_index(cell: Cell, shape: Cell | Array) -> int:
    """Where a cell lies in a table that is stored row by row."""
    index = cell[0]
    for i in range(1, len(cell)):
        index = index * shape[i] + cell[i]
    return index


@kernel
def spread(
    weights: Array, start: int, shape: Cell | Array, cell: Cell, k: int, change: float
) -> None:
    """Add `change` to one cell of the table at `start`, and its share to the cells around."""
    low = high = cell
    for i in range(len(cell)):
        low = put(low, i, max(cell[i] - k + 1, 0))
        high = put(high, i, min(cell[i] + k, shape[i]))
    # The last axis lies side by side in memory, so each row takes WIDTH columns at once.
    last = len(cell) - 1
    per_cell = 1.0 / k
    for column in range(low[last], high[last], WIDTH):
        count = high[last] - column
        offsets = ramp(column - cell[last], 1.0)
        changes = where_less(offsets, 0.0, k + offsets, k - offsets) * (per_cell * change)
        row = put(low, last, column)
        done = False
        while not done:
            shared_tiles = 1.0
            for i in range(last):
                shared_tiles *= (k - abs(row[i] - cell[i])) * per_cell
            at = start + flat_index(row, shape)
            store(weights, at, count, load(weights, at, count) + changes * shared_tiles)
            row, done = next_row(row, low, high)


@kernel
def next_row(row: Cell, low: Cell, high: Cell) -> tuple[Cell, bool]:
    """The next row of the box from `low` to `high`, and whether it wrapped round to the first."""
    carry = True
    for i in range(len(row) - 2, -1, -1):
        if carry:
            carry = row[i] + 1 == high[i]
            row = put(row, i, low[i] if carry else row[i] + 1)
    return row, carry
