"""What an agent is made of, as a table in the env's units: its neurons, classifiers or cells."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from adaptrl.agents.adaptive_tiles import AdaptiveTiles
from adaptrl.agents.auto import Auto
from adaptrl.agents.cmac import Tilings
from adaptrl.agents.directions import first_direction
from adaptrl.agents.fourier import FourierBasis
from adaptrl.agents.gng.network import Network
from adaptrl.agents.grid_q import GridQ
from adaptrl.agents.multiscale import Multiscale
from adaptrl.agents.planning.planner import EXPECTED
from adaptrl.agents.tile_coding import Grid, Staggered
from adaptrl.agents.vqql import Vqql
from adaptrl.agents.xcsf.agent import Xcsf
from adaptrl.agents.xcsf.tile_prediction import TilePredictor
from adaptrl.core.arrays import Array
from adaptrl.core.env import Space

CLASSIFIER_FIELDS = "numerosity", "fitness", "error", "experience", "set_size"
SLOPE_STEP = 1e-3  # of a central difference, in the unit cube


def parts(agent: Any, space: Space) -> pd.DataFrame | None:
    """A table with a row for each part of a built-in agent, or None for any other agent."""
    if isinstance(getattr(agent, "network", None), Network):
        return neurons(agent, space)
    tables: dict[type, Any] = {
        Xcsf: rules,
        Auto: cells,
        Multiscale: random_tilings,
        Vqql: codewords,
        AdaptiveTiles: adaptive_tiles,
        GridQ: bins,
        Grid: tile_cells,
        Tilings: tilings,
        Staggered: tilings,
        FourierBasis: features,
    }
    approximator = getattr(agent, "approximator", agent)
    tabulate = tables.get(type(approximator))
    return tabulate(approximator, space) if tabulate else None


def action_columns(q: Array, space: Space) -> dict[str, Array]:
    """The columns for the best action and each action's value. `q` has a row for each part."""
    values = {f"q_{space.first_action + i}": q[:, i] for i in range(space.actions)}
    return {"action": q.argmax(axis=1) + space.first_action} | values


def bound_columns(boxes: Array, space: Space) -> dict[str, Array]:
    """The columns for the `lower` and `upper` corners of some records, in the env's units."""
    lower, upper = space.from_unit(boxes["lower"]), space.from_unit(boxes["upper"])
    columns = {}
    for axis in range(space.dims):
        columns[f"lower_{axis}"] = lower[:, axis]
        columns[f"upper_{axis}"] = upper[:, axis]
    return columns


def region_table(noun: str, centres: Array, q: Array, space: Space) -> pd.DataFrame:
    """A table of regions around centres. `noun` names the column that numbers them."""
    places = space.from_unit(centres)
    positions = {f"position_{i}": places[:, i] for i in range(space.dims)}
    return pd.DataFrame({noun: np.arange(len(q))} | positions | action_columns(q, space))


def positions(agent: Any) -> Array:
    """The neurons' positions in the unit cube, one row each."""
    return np.asarray(agent.network.positions.T[: agent.network.size()])


def q_vectors(agent: Any) -> Array:
    """The neurons' Q-vectors, one row each."""
    table = agent.network.table
    return np.asarray(table.q.reshape(-1, table.actions)[: agent.network.size()])


def connections(agent: Any) -> Array:
    """The connections, each once, as rows of two neurons."""
    pairs = sorted((a, b) for a, b in agent.network.edges.listed() if a < b)
    return np.array(pairs, int).reshape(-1, 2)


def neurons(agent: Any, space: Space) -> pd.DataFrame:
    """Each neuron, with its position, its values and its neighbours."""
    regions = region_table("neuron", positions(agent), q_vectors(agent), space)
    pairs = connections(agent)
    other_ends = pairs[:, ::-1]
    neighbours = [np.sort(other_ends[pairs == neuron]) for neuron in regions["neuron"]]
    return regions.assign(neighbours=[" ".join(map(str, numbers)) for numbers in neighbours])


def codewords(agent: Vqql, space: Space) -> pd.DataFrame:
    """Each codeword, with its position and its values."""
    return region_table("codeword", agent.codebook, agent.q, space)


def rules(agent: Xcsf, space: Space) -> pd.DataFrame:
    """The `classifiers`, each with its prediction."""
    return classifiers(agent, space, _predictions(agent, space))


def _predictions(agent: Xcsf, space: Space) -> dict[str, Any]:
    """Each classifier's prediction at the centre of its condition, and how it varies within."""
    predictor = agent.predictor
    stored = agent.population.classifiers[: agent.population.size()]
    centres = (stored["lower"].astype(float) + stored["upper"]) / 2

    def at(states: Array) -> Array:
        return np.array([predictor.extrapolate(n, tuple(s)) for n, s in enumerate(states.tolist())])

    columns: dict[str, Any] = {"prediction": at(centres)}
    if isinstance(predictor, TilePredictor):
        tables = predictor.tables[: len(stored)]
        weights = [predictor.weights[table["start"] :][: table["cells"]] for table in tables]
        columns["prediction_min"] = [values.min() for values in weights]
        columns["prediction_max"] = [values.max() for values in weights]
        return columns
    # A central difference is exact for constant, linear and quadratic predictions.
    for axis, step in enumerate(np.eye(space.dims) * SLOPE_STEP):
        change = at(centres + step) - at(centres - step)
        columns[f"slope_{axis}"] = change / (2 * SLOPE_STEP * space.widths[axis])
    return columns


def classifiers(agent: Any, space: Space, more: dict[str, Any] | None = None) -> pd.DataFrame:
    """A table of the classifiers, the most numerous first. `more` has further columns, by slot."""
    stored = agent.population.classifiers[: agent.population.size()]
    frame = pd.DataFrame(
        bound_columns(stored, space)
        | {"action": stored["action"] + space.first_action}
        | (more or {})
        | {name: stored[name] for name in CLASSIFIER_FIELDS}
    )
    if isinstance(agent.predictor, TilePredictor):
        genes = agent.predictor.genes[stored["gene"]]
        frame = frame.assign(tilings=genes["tilings"].astype(int), resolution=genes["resolution"])
    return frame.sort_values(["numerosity", "fitness"], ascending=False, ignore_index=True)


def adaptive_tiles(agent: AdaptiveTiles, space: Space) -> pd.DataFrame:
    """Each tile that has not been split, with its bounds and its values."""
    tree = agent.tree.rows[: agent.tree.size()]
    tiles = tree[tree["halves"] == 0]
    columns = {"tile": np.arange(len(tiles))} | bound_columns(tiles, space)
    return pd.DataFrame(columns | action_columns(tiles["q"], space))


def cuts(agent: Auto, space: Space) -> list[Array]:
    """For each axis, its cuts and both its ends, in the env's units."""
    edges = space.from_unit(agent.grid.cuts.T).T
    return [edges[axis, : n + 1] for axis, n in enumerate(agent.grid.intervals)]


def transitions(agent: Auto) -> Array:
    """How many remembered transitions began in each cell, as an array shaped like the grid."""
    tries = agent.model.pairs["tries"][: agent.grid.cells() * agent.model.actions]
    return np.asarray(tries.reshape(*agent.grid.intervals, -1).sum(axis=-1))


def cells(agent: Auto, space: Space) -> pd.DataFrame:
    """Each cell of the grid of `auto`, with its bounds, its transitions and its values."""
    counts = transitions(agent)
    columns = _grid(cuts(agent, space))
    values = agent.planner.values[: counts.size, EXPECTED]
    q = np.zeros((counts.size, space.actions))
    for cell, row in enumerate(q):
        agent.evaluate(cell, EXPECTED, row)
    columns |= {"transitions": counts.ravel(), "value": values}
    return pd.DataFrame(columns | action_columns(q, space))


def _grid(edges: list[Array]) -> dict[str, Array]:
    """The number and the bounds of each cell between these edges. The last axis varies fastest."""
    shape = [len(axis_edges) - 1 for axis_edges in edges]
    columns = {"cell": np.arange(np.prod(shape))}
    for axis, places in enumerate(np.unravel_index(columns["cell"], shape)):
        columns |= {f"lower_{axis}": edges[axis][places], f"upper_{axis}": edges[axis][places + 1]}
    return columns


def _even_grid(inner_edges: list[Array], q: Array, space: Space) -> pd.DataFrame:
    """A table of the cells of a grid, given each axis's edges strictly between 0 and 1."""
    edges = [
        space.from_unit(np.array([0, *inner, 1])[:, None])[:, axis]
        for axis, inner in enumerate(inner_edges)
    ]
    return pd.DataFrame(_grid(edges) | action_columns(q, space))


def bins(agent: GridQ, space: Space) -> pd.DataFrame:
    """Each cell of the grid of `grid_q`, with its bounds and its values."""
    axes = zip(agent.bins, agent.offsets, agent.densities, strict=True)
    edges = [(np.arange(1, count) - offset) / density for count, offset, density in axes]
    return _even_grid(edges, agent.table.q.reshape(-1, space.actions), space)


def tile_cells(grid: Grid, space: Space) -> pd.DataFrame:
    """Each cell of a tile coder's table, with its bounds and its values."""
    edges = [np.arange(1, side) / grid.cells_per_unit for side in grid.shape]
    return _even_grid(edges, grid.tables.T, space)


def tilings(coder: Tilings | Staggered, space: Space) -> pd.DataFrame:
    """Each tiling, with the width of its tiles and how far it is shifted downwards."""
    density = coder.layout.density
    columns: dict[str, Any] = {}
    with np.errstate(divide="ignore"):  # a tile is endless along an axis that it does not span
        widths = space.widths / density
    offsets = coder.layout.offsets * np.where(density > 0, widths, 0)
    for axis in range(space.dims):
        columns |= {f"width_{axis}": widths[:, axis], f"offset_{axis}": offsets[:, axis]}
    if not coder.layout.is_hashed:  # else the tilings share their weights
        columns["weight_sd"] = _spreads(coder.weights.reshape(len(density), -1))
    return pd.DataFrame({"tiling": np.arange(len(density))} | columns)


def _spreads(weights: Array) -> list[float]:
    """For each tiling, the spread of its learned weights: how much it tells states apart."""
    return [float(row[row != 0].std()) if row.any() else 0.0 for row in weights]


def random_tilings(agent: Multiscale, space: Space) -> pd.DataFrame:
    """Each tiling, with the mean distance between two edges on a line along each axis."""
    learner = agent.learner
    tilings = len(learner.active)
    density = learner.density[: space.dims].astype(float)
    for cut in range(learner.directions.cuts):
        vectors = learner.directions.vectors[:, first_direction(cut) :][:, :tilings]
        density += np.abs(vectors) * learner.density[space.dims + cut]
    with np.errstate(divide="ignore"):  # a tiling of no bits has one tile
        widths = np.where(learner.counts, 1.0, learner.span * space.widths)[:, None] / density
    columns = {f"width_{axis}": row for axis, row in enumerate(widths)}
    acting = agent.average if agent.window() else learner
    # A tile's further weights are padding, or describe the parabolas of real actions.
    values = 1 if space.has_real_actions else space.actions
    weights = acting.weights.reshape(tilings, -1, len(learner.sums))[..., :values]
    return pd.DataFrame({"tiling": np.arange(tilings)} | columns | {"weight_sd": _spreads(weights)})


def features(basis: FourierBasis, space: Space) -> pd.DataFrame:
    """Each cosine, with its half periods along each axis and its weight for each action."""
    combinations = list(itertools.product(range(basis.order + 1), repeat=space.dims))
    frequencies = np.array(combinations)[:, ::-1]  # in the basis, the first axis runs fastest
    columns: dict[str, Array] = {"feature": np.arange(len(frequencies))}
    for axis in range(space.dims):
        columns[f"frequency_{axis}"] = frequencies[:, axis]
    for action, weights in enumerate(basis.weights, space.first_action):
        columns[f"weight_{action}"] = weights[: len(frequencies)]
    return pd.DataFrame(columns)
