"""Optimal values of an env's states: from its solver if it has one, else by value iteration."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse

from adaptrl.config.code import Code, machine_code
from adaptrl.core.arrays import Array, State
from adaptrl.core.env import TERMINAL, Env, EnvSettings, Space
from adaptrl.core.jit import as_state
from adaptrl.core.metric import Metric
from adaptrl.core.rng import Rng, stream

MAX_WEIGHTS = 8_000_000  # of the interpolation; bounds both memory and time
MAX_POINTS, FINE_POINTS, MIN_POINTS = 201, 100, 5  # along an axis
NOISE_SAMPLES = 12
MAX_HORIZON = 1000
TOLERANCE = 1e-3


class Optimal(NamedTuple):
    """The optimal values of some states, with words for a caption."""

    values: Array
    quantity: str  # what the values are
    method: str  # how they were found, as a sentence


def optimal_values(env: EnvSettings, code: Code, states: Array, cap: int) -> Optimal | None:
    """The optimal steps to the goal, or else total reward, from each state. None if unknown."""
    if (steps := env.optimal_steps(states)) is not None:
        optimum = env.optimum()
        if not optimum or optimum.exact:
            return Optimal(steps, "optimal steps", "The values are exact.")
        if env.deterministic:
            method = "The walls were rounded."
        else:
            method = "They are from value iteration over cells."
        return Optimal(steps, "optimal steps (an estimate)", method)
    space = env.space()
    samples = 1 if env.deterministic else NOISE_SAMPLES
    affordable = (MAX_WEIGHTS / (space.actions * samples)) ** (1 / space.dims) / 2
    points = min(int(affordable), MAX_POINTS)
    if points % 2 == 0:  # an odd number, so that the centre is one of them
        points -= 1
    if env.in_python or any(space.unbounded) or points < MIN_POINTS:
        return None
    horizon = min(cap, MAX_HORIZON)
    table, stuck = _value_iteration(env, code, points, samples, horizon)
    weights = _without(stuck, _interpolation(states.reshape(-1, space.dims), space, points))
    values = np.where(weights @ stuck > 0, np.nan, weights @ table)
    metric = Metric(env.metric)
    method = (
        f"The values are an estimate, by value iteration on a grid of {points} points an axis, "
        f"without discount and for at most {horizon} steps."
    )
    if points < FINE_POINTS:
        method += " So coarse a grid shows their shape, but may miss their size by half or more."
    values = metric.sign * values.reshape(states.shape[:-1])
    return Optimal(values, f"optimal {metric.noun} (an estimate)", method)


def try_actions(
    env: Env, like: State, rng: Rng, states: Array, after: Array, rewards: Array, ended: Array
) -> None:
    """Step the env from each state by each action. Results are by (action, state, sample)."""
    actions, count, samples = rewards.shape
    for action in range(actions):
        for n in range(count):
            for sample in range(samples):
                state, reward, ending = env.step(as_state(states[n], like), action, rng)
                rewards[action, n, sample] = reward
                ended[action, n, sample] = ending == TERMINAL
                for i in range(len(like)):
                    after[action, n, sample, i] = state[i]


def _value_iteration(
    env: EnvSettings, code: Code, points: int, samples: int, cap: int
) -> tuple[Array, Array]:
    """The values at the grid's points, and which points are stuck, as within a wall."""
    space = env.space()
    lines = np.linspace(space.low, space.high, points).T
    states = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, space.dims)
    shape = space.actions, len(states), samples
    after = np.zeros((*shape, space.dims))
    rewards = np.zeros(shape)
    ended = np.zeros(shape, bool)
    args = env.build(), space.scale().low, stream(0), states, after, rewards, ended
    machine_code(try_actions, args, [code])(*args)

    if env.metric == Metric.STEPS:
        rewards[...] = -1.0
    successors = _interpolation(after.reshape(-1, space.dims), space, points)
    stuck = _stuck(successors, ended, rewards)
    successors = _without(stuck, successors)
    values = np.zeros(len(states))
    for _ in range(cap):
        future = np.where(ended, 0.0, (successors @ values).reshape(shape))
        before = values
        values = (rewards + future).mean(axis=2).max(axis=0)
        if np.abs(values - before)[~stuck].max() < TOLERANCE:
            break
    return values, stuck


def _stuck(successors: sparse.csr_array, ended: Array, rewards: Array) -> Array:
    """A mask of the grid points that never end an episode and always cost, while others do end."""
    can_end = ended.any(axis=(0, 2))
    before = 0
    while can_end.sum() > before:
        before = can_end.sum()
        can_end |= (successors @ can_end > 1e-6).reshape(ended.shape).any(axis=(0, 2))
    is_costly = can_end.any() and (rewards[:, ~can_end] < 0).all()
    return np.asarray(~can_end & is_costly)


def _without(stuck: Array, weights: sparse.csr_array) -> sparse.csr_array:
    """Interpolation weights that leave out stuck points, wherever others are there to use."""
    if not stuck.any():
        return weights
    free = np.repeat(weights @ ~stuck, np.diff(weights.indptr))
    shares = np.where(free > 1e-6, ~stuck[weights.indices] / np.maximum(free, 1e-6), 1)
    return sparse.csr_array((weights.data * shares, weights.indices, weights.indptr), weights.shape)


def _interpolation(states: Array, space: Space, points: int) -> sparse.csr_array:
    """The matrix that takes values on the grid to multilinear estimates at the states."""
    scale = space.scale()
    place = np.clip(np.nan_to_num((states - scale.low) * scale.factor), 0, 1) * (points - 1)
    below = np.minimum(place.astype(np.int32), points - 2)
    beyond = place - below
    corners = np.array([*itertools.product((0, 1), repeat=space.dims)])
    strides = points ** np.arange(space.dims - 1, -1, -1)
    weights = np.column_stack([np.where(c, beyond, 1 - beyond).prod(axis=1) for c in corners])
    columns = np.add.outer(below @ strides, corners @ strides)
    row_starts = np.arange(len(states) + 1) * len(corners)
    return sparse.csr_array(
        (weights.ravel(), columns.ravel(), row_starts), shape=(len(states), points**space.dims)
    )
