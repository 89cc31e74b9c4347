"""Tile-coding prediction, where each classifier has a table of its own size."""

import math
from typing import Annotated, NamedTuple, Self

import numpy as np

from adaptrl.agents.tiles import ALMOST_ONE, cell_index, flat_index, spread
from adaptrl.agents.xcsf.deletion import PerSlot
from adaptrl.core.arrays import (
    Array,
    Cell,
    Constant,
    Grows,
    Record,
    State,
    records,
    resized,
    within,
    zeros,
)
from adaptrl.core.jit import compiled, put, zero_cell
from adaptrl.core.rng import Rng


@compiled
class TilePredictor(NamedTuple):
    """Tile-coding prediction: a table per classifier, over its condition's cells (see `tiles`).

    Genes number the pairs (t, r) row by row, with t down the rows and r along them.
    """

    # All tables, end to end; those of deleted classifiers stay until `with_room`.
    weights: Annotated[Array, Grows("cells")]
    tables: PerSlot  # one record each
    used: Array  # one number: the weights handed out
    genes: Constant  # one record a gene
    resolutions: int  # how many values r can take
    largest_table: int  # in cells
    rate: float  # η

    def draw_gene(self, rng: Rng) -> int:
        while True:
            gene = rng.below(len(self.genes))
            if self.genes[gene].allowed:
                return gene

    def mutate_gene(self, gene: int, rate: float, rng: Rng) -> int:
        """Mutate t and r, each to a neighbouring value, unless the tile would be too wide."""
        tiling_choices = len(self.genes) // self.resolutions
        gene = self.mutate_allele(gene, self.resolutions, tiling_choices, rate, rng)
        return self.mutate_allele(gene, 1, self.resolutions, rate, rng)

    def mutate_allele(self, gene: int, stride: int, choices: int, rate: float, rng: Rng) -> int:
        """Mutate t or r, which has `choices` values whose genes lie `stride` apart."""
        if choices > 1 and rng.random() < rate:
            move = 1 if rng.below(2) else -1
            allele = gene // stride % choices
            if 0 <= allele + move < choices and self.genes[gene + move * stride].allowed:
                return gene + move * stride
        return gene

    def nearest_gene(self, tilings: float, resolution: float) -> int:
        """The allowed gene nearest to these values: first by the ratio of r, then by that of t."""
        if not (0 < tilings < np.inf and 0 < resolution < np.inf):
            raise ValueError("t and r must be numbers above 0")
        nearest, least = 0, (np.inf, np.inf)
        for n in range(len(self.genes)):
            r = self.genes[n].resolution / resolution
            t = self.genes[n].tilings / tilings
            distance = max(r, 1 / r), max(t, 1 / t)
            if self.genes[n].allowed and distance < least:
                nearest, least = n, distance
        return nearest

    def create(self, slot: int, classifier: Record, like: State) -> None:
        """Give a classifier a table of zeros, over the cells that its condition touches."""
        table, gene = self.tables[slot], self.genes[classifier.gene]
        table.cells_per_unit = 1.0 / gene.resolution
        table.tile_cells = gene.tile_cells
        table.start = self.used[0]
        table.cells = 1
        for i in range(len(like)):
            table.first[i] = cell_index(classifier.lower[i], table.cells_per_unit)
            last = cell_index(classifier.upper[i], table.cells_per_unit)
            table.extent[i] = last + 1 - table.first[i]
            table.cells *= table.extent[i]
        self.used[0] += table.cells

    def inherit(self, slot: int, parent: int, like: State) -> None:
        """Fill each cell of a new table with the parent's prediction at that cell's centre."""
        table = self.tables[slot]
        centre = like
        for index in range(table.cells):
            rest = index
            for i in range(len(like) - 1, -1, -1):
                cell = table.first[i] + rest % table.extent[i]
                centre = put(centre, i, (cell + 0.5) / table.cells_per_unit)
                rest //= table.extent[i]
            self.weights[table.start + index] = self.extrapolate(parent, centre)

    def move(self, old: int, new: int) -> None:
        self.tables[new] = self.tables[old]

    def cell(self, table: Record, state: State) -> Cell:
        """The cell of a state, counted from the table's first cell."""
        cell = zero_cell(state)
        for i in range(len(state)):
            cell = put(cell, i, cell_index(state[i], table.cells_per_unit) - int(table.first[i]))
        return cell

    def predict(self, slot: int, state: State) -> float:
        table = self.tables[slot]
        return float(self.weights[table.start + flat_index(self.cell(table, state), table.extent)])

    def extrapolate(self, slot: int, state: State) -> float:
        """The value of the table's cell that is nearest to a state."""
        table = self.tables[slot]
        cell = self.cell(table, state)
        for i in range(len(state)):
            cell = put(cell, i, min(max(cell[i], 0), int(table.extent[i]) - 1))
        return float(self.weights[table.start + flat_index(cell, table.extent)])

    def update(self, slot: int, state: State, target: float) -> float:
        table = self.tables[slot]
        error = target - self.predict(slot, state)
        cell = self.cell(table, state)
        spread(self.weights, table.start, table.extent, cell, table.tile_cells, self.rate * error)
        return error

    def measure(self, classifiers: Array, sizes: Array) -> None:
        """Write the mean t and r of the microclassifiers into `sizes`."""
        if not len(classifiers):  # before the first step
            sizes[0] = sizes[1] = math.nan
            return
        copies = tilings = resolution = 0.0
        for slot in range(len(classifiers)):
            numerosity = classifiers[slot].numerosity
            gene = self.genes[classifiers[slot].gene]
            copies += numerosity
            tilings += numerosity * gene.tilings
            resolution += numerosity * gene.resolution
        sizes[0] = tilings / copies
        sizes[1] = round(resolution / copies * 1e12) / 1e12  # so that a fixed r comes out exactly

    def has_room(self, newcomers: int) -> bool:
        return bool(self.used[0] + newcomers * self.largest_table <= len(self.weights))

    def with_room(self, size: int, slots: int, newcomers: int) -> Self:
        """A copy without the tables of deleted classifiers, and with room for `newcomers`."""
        tables = resized(self.tables[:size], slots)
        starts, cells = tables["start"].tolist(), tables["cells"].tolist()
        used = sum(cells)
        spare = newcomers * self.largest_table + max(used, 2**18) if newcomers else 0
        weights = zeros(used + spare)
        pieces = [self.weights[at : at + n] for at, n in zip(starts, cells, strict=True)]
        np.concatenate([zeros(0), *pieces], out=weights[:used])
        tables["start"] = np.cumsum(cells) - cells
        return self._replace(weights=weights, tables=tables, used=resized(np.array([used]), 1))

    def tables_fit(self, classifiers: Array) -> bool:
        """Whether the tables are those that `create` makes for these classifiers."""
        if not within(classifiers["gene"], 0, len(self.genes) - 1):
            return False
        tables, genes = self.tables[: len(classifiers)], self.genes[classifiers["gene"]]
        per_unit = 1.0 / genes["resolution"]
        first = (np.minimum(classifiers["lower"], ALMOST_ONE) * per_unit[:, None]).astype(int)
        last = (np.minimum(classifiers["upper"], ALMOST_ONE) * per_unit[:, None]).astype(int)
        extent = last + 1 - first
        expected = {
            "cells_per_unit": per_unit,
            "tile_cells": genes["tile_cells"],
            "first": first,
            "extent": extent,
            "cells": extent.prod(axis=1),
        }
        return (
            all(np.array_equal(tables[name], expected[name]) for name in expected)
            and within(self.used, 0, len(self.weights))
            and within(tables["start"], 0, self.used[0] - tables["cells"])
        )


def tile_predictor(
    dims: int, widths: list[int], resolutions: list[float], max_width: float, rate: float
) -> TilePredictor:
    """A predictor with a gene for each k in `widths` and each r, allowed if k·r <= `max_width`."""
    count = len(widths) * len(resolutions)
    genes = records(count, tile_cells=int, tilings=float, resolution=float, allowed=bool)
    genes[:] = [(k, k**dims, r, k * r <= max_width + 1e-9) for k in widths for r in resolutions]
    tables = records(
        0,
        start=int,  # in `weights`
        cells_per_unit=float,  # 1 / r
        first=(np.int32, (dims,)),  # its lowest cell, on the lattice over the whole space
        extent=(np.int32, (dims,)),  # its cells along each axis
        tile_cells=int,  # k: the width of a tile
        cells=int,
    )
    return TilePredictor(
        weights=zeros(0),
        tables=tables,
        used=zeros(1, int),
        genes=genes,
        resolutions=len(resolutions),
        largest_table=(cell_index(1.0, 1 / min(resolutions)) + 1) ** dims,
        rate=rate,
    )
