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

FIELDS = "numerosity", "fitness", "error", "experience", "set_size"
SLOPE_STEP = 1e-3  # of an axis


def parts(agent: Any, space: Space) -> pd.DataFrame | None:
    """One row for each part, if the agent is of a built-in kind."""
    if isinstance(getattr(agent, "network", None), Network):
        return neurons(agent, space)
    tables: dict[type, Any] = {
        Xcsf: rules, Auto: cells, Multiscale: random_tilings, Vqql: codewords,
        AdaptiveTiles: halves, GridQ: bins, Grid: tile_cells, Tilings: tilings, Staggered: tilings,
        FourierBasis: features,
    }  # fmt: skip
    own = getattr(agent, "approximator", agent)
    return tables[type(own)](own, space) if type(own) in tables else None


def action_columns(q: Array, space: Space) -> dict[str, Array]:
    values = {f"q_{space.first_action + i}": q[:, i] for i in range(space.actions)}
    return {"action": q.argmax(axis=1) + space.first_action} | values


def region_table(noun: str, centres: Array, q: Array, space: Space) -> pd.DataFrame:
    places = space.from_unit(centres)
    positions = {f"position_{i}": places[:, i] for i in range(space.dims)}
    return pd.DataFrame({noun: np.arange(len(q))} | positions | action_columns(q, space))


def positions(agent: Any) -> Array:
    """The neurons' positions in the unit cube, one row each."""
    return np.asarray(agent.network.positions.T[: agent.network.size()])


def q_vectors(agent: Any) -> Array:
    table = agent.network.table
    return np.asarray(table.q.reshape(-1, table.actions)[: agent.network.size()])


def connections(agent: Any) -> Array:
    """The connections, each once, as rows of two neurons."""
    pairs = sorted((a, b) for a, b in agent.network.edges.listed() if a < b)
    return np.array(pairs, int).reshape(-1, 2)


def neurons(agent: Any, space: Space) -> pd.DataFrame:
    regions = region_table("neuron", positions(agent), q_vectors(agent), space)
    pairs = connections(agent)
    neighbours = [np.sort(pairs[:, ::-1][pairs == neuron]) for neuron in regions["neuron"]]
    return regions.assign(neighbours=[" ".join(map(str, others)) for others in neighbours])


def codewords(agent: Vqql, space: Space) -> pd.DataFrame:
    return region_table("codeword", agent.codebook, agent.q, space)


def rules(agent: Xcsf, space: Space) -> pd.DataFrame:
    """The `classifiers`, each with its prediction."""
    return classifiers(agent, space, _predictions(agent, space))


def _predictions(agent: Xcsf, space: Space) -> dict[str, Any]:
    """Each classifier's prediction at the centre of its condition, and how it varies within."""
    stored, predictor = agent.population.classifiers[: agent.population.size()], agent.predictor
    centres = (stored["lower"].astype(float) + stored["upper"]) / 2

    def at(states: Array) -> Array:
        return np.array([predictor.extrapolate(n, tuple(s)) for n, s in enumerate(states.tolist())])

    columns: dict[str, Any] = {"prediction": at(centres)}
    if isinstance(predictor, TilePredictor):
        places = predictor.tables[: len(stored)]
        tables = [predictor.weights[table["start"] :][: table["cells"]] for table in places]
        lowest, highest = [table.min() for table in tables], [table.max() for table in tables]
        return columns | {"prediction_min": lowest, "prediction_max": highest}
    # A central difference is exact for constant, linear and quadratic predictions.
    for axis, step in enumerate(np.eye(space.dims) * SLOPE_STEP):
        change = at(centres + step) - at(centres - step)
        columns[f"slope_{axis}"] = change / (2 * SLOPE_STEP * space.widths[axis])
    return columns


def classifiers(agent: Any, space: Space, more: dict[str, Any] | None = None) -> pd.DataFrame:
    """A table of the classifiers, the most numerous first. `more` has further columns, by slot."""
    stored = agent.population.classifiers[: agent.population.size()]
    bounds = {side: space.from_unit(stored[side]) for side in ("lower", "upper")}
    frame = pd.DataFrame(
        {f"{side}_{i}": bounds[side][:, i] for i in range(space.dims) for side in bounds}
        | {"action": stored["action"] + space.first_action}
        | (more or {})
        | {name: stored[name] for name in FIELDS}
    )
    if isinstance(agent.predictor, TilePredictor):
        genes = agent.predictor.genes[stored["gene"]]
        frame = frame.assign(tilings=genes["tilings"].astype(int), resolution=genes["resolution"])
    return frame.sort_values(["numerosity", "fitness"], ascending=False, ignore_index=True)


def halves(agent: AdaptiveTiles, space: Space) -> pd.DataFrame:
    tree = agent.tree.rows[: agent.tree.size()]
    tiles = tree[tree["halves"] == 0]
    ends = {side: space.from_unit(tiles[side]) for side in ("lower", "upper")}
    bounds = {f"{side}_{i}": ends[side][:, i] for i in range(space.dims) for side in ends}
    return pd.DataFrame(
        {"tile": np.arange(len(tiles))} | bounds | action_columns(tiles["q"], space)
    )


def cuts(agent: Auto, space: Space) -> list[Array]:
    """For each axis, its cuts and both its ends, in the env's units."""
    edges = space.from_unit(agent.grid.cuts.T).T
    return [edges[axis, : n + 1] for axis, n in enumerate(agent.grid.intervals)]


def transitions(agent: Auto) -> Array:
    """How many remembered transitions began in each cell, as an array shaped like the grid."""
    tries = agent.model.pairs["tries"][: agent.grid.cells() * agent.model.actions]
    return np.asarray(tries.reshape(*agent.grid.intervals, -1).sum(axis=-1))


def cells(agent: Auto, space: Space) -> pd.DataFrame:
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
    shape = [len(own) - 1 for own in edges]
    columns = {"cell": np.arange(np.prod(shape))}
    for axis, places in enumerate(np.unravel_index(columns["cell"], shape)):
        columns |= {f"lower_{axis}": edges[axis][places], f"upper_{axis}": edges[axis][places + 1]}
    return columns


def _even_grid(inner_edges: list[Array], q: Array, space: Space) -> pd.DataFrame:
    edges = [
        space.from_unit(np.array([0, *own, 1])[:, None])[:, axis]
        for axis, own in enumerate(inner_edges)
    ]
    return pd.DataFrame(_grid(edges) | action_columns(q, space))


def bins(agent: GridQ, space: Space) -> pd.DataFrame:
    axes = zip(agent.bins, agent.offsets, agent.densities, strict=True)
    edges = [(np.arange(1, count) - offset) / density for count, offset, density in axes]
    return _even_grid(edges, agent.table.q.reshape(-1, space.actions), space)


def tile_cells(own: Grid, space: Space) -> pd.DataFrame:
    edges = [np.arange(1, side) / own.cells_per_unit for side in own.shape]
    return _even_grid(edges, own.tables.T, space)


def tilings(own: Tilings | Staggered, space: Space) -> pd.DataFrame:
    """Each tiling, with the width of its tiles and how far it is shifted downwards."""
    density, columns = own.layout.density, dict[str, Any]()
    with np.errstate(divide="ignore"):  # a tile is endless along an axis that it does not span
        widths = space.widths / density
    offsets = own.layout.offsets * np.where(density > 0, widths, 0)
    for axis in range(space.dims):
        columns |= {f"width_{axis}": widths[:, axis], f"offset_{axis}": offsets[:, axis]}
    if not own.layout.is_hashed:  # else the tilings share their weights
        columns["weight_sd"] = _spreads(own.weights.reshape(len(density), -1))
    return pd.DataFrame({"tiling": np.arange(len(density))} | columns)


def _spreads(weights: Array) -> list[float]:
    """For each tiling, the spread of its learned weights: how much it tells states apart."""
    return [float(row[row != 0].std()) if row.any() else 0.0 for row in weights]


def random_tilings(agent: Multiscale, space: Space) -> pd.DataFrame:
    """Each tiling, with the mean distance between two edges on a line along each axis."""
    own, tilings = agent.learner, len(agent.learner.active)
    density = own.density[: space.dims].astype(float)
    for cut in range(own.directions.cuts):
        vectors = own.directions.vectors[:, first_direction(cut) :][:, :tilings]
        density += np.abs(vectors) * own.density[space.dims + cut]
    with np.errstate(divide="ignore"):  # a tiling of no bits has one tile
        widths = np.where(own.counts, 1.0, own.span * space.widths)[:, None] / density
    columns = {f"width_{axis}": row for axis, row in enumerate(widths)}
    acting = agent.average if agent.window() else own
    values = 1 if space.has_real_actions else space.actions  # the rest is no value
    weights = acting.weights.reshape(tilings, -1, len(own.sums))[..., :values]
    return pd.DataFrame({"tiling": np.arange(tilings)} | columns | {"weight_sd": _spreads(weights)})


def features(own: FourierBasis, space: Space) -> pd.DataFrame:
    """Each cosine, with its half periods along each axis and its weight for each action."""
    c = np.array([*itertools.product(range(own.order + 1), repeat=space.dims)])[:, ::-1]
    columns = {f"frequency_{axis}": c[:, axis] for axis in range(space.dims)}
    columns |= {f"weight_{space.first_action + a}": w[: len(c)] for a, w in enumerate(own.weights)}
    return pd.DataFrame({"feature": np.arange(len(c))} | columns)
