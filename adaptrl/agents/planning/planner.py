"""Value iteration on the model, a little at every step, for two sets of values at once.

Expected values take the model at its word, and serve the greedy policy. Optimistic values serve
exploration: as in Szita and Lőrincz's optimistic initial model, every pair has an imaginary
transition to the best of all states, which fades as real ones come in.
"""

import math
from typing import Annotated, NamedTuple

from adaptrl.agents.planning.model import COLLISION_WEIGHT, Model
from adaptrl.core.arrays import Array, Grows, records, zeros
from adaptrl.core.jit import compiled

EXPECTED, OPTIMISTIC = 0, 1

BACKUPS_PER_STEP = 20  # on average: what a step leaves unused is saved up
HEAD_START = 3_000_000  # backups saved up at the start, when every step changes the model
# These two are in units of the mean size of a reward.
TOLERANCE = 0.02  # a smaller change of a value calls for no further sweep
PESSIMISM = 0.03  # the extra cost of a step by an untried pair, in the expected values


@compiled
class Planner(NamedTuple):
    """The expected and optimistic value of each cell, and the sweeps that update them."""

    values: Annotated[Array, Grows("cells")]  # (cells, 2): EXPECTED and OPTIMISTIC
    status: Array  # one record
    discount: float
    optimism: float

    def worst(self) -> float:
        """The lowest value possible, given the rewards seen so far."""
        return float(self.status[0].least_reward) / (1.0 - self.discount)

    def best(self) -> float:
        """The highest value possible, given the rewards seen so far."""
        return float(self.status[0].most_reward) / (1.0 - self.discount)

    def is_lost(self, cell: int) -> bool:
        """Whether a cell's expected value is about the lowest possible: no way on is known."""
        return bool(self.values[cell, EXPECTED] <= 0.99 * self.worst() + 0.01 * self.best())

    def observe_reward(self, reward: float, steps: int, cells: int) -> None:
        """Learn the scale of the rewards, and keep values that are at a bound at that bound."""
        status = self.status[0]
        old_worst, old_best = self.worst(), self.best()
        status.credit += BACKUPS_PER_STEP
        status.unit += (abs(reward) - status.unit) / steps
        if not status.least_reward <= reward <= status.most_reward:
            status.least_reward = min(status.least_reward, reward)
            status.most_reward = max(status.most_reward, reward)
            for cell in range(cells):
                if self.values[cell, EXPECTED] <= old_worst:
                    self.values[cell, EXPECTED] = self.worst()
                self.values[cell, OPTIMISTIC] += self.best() - old_best

    def pair_values(self, model: Model, number: int) -> tuple[float, float]:
        """The expected and optimistic value of keeping to an action until it leaves the cell."""
        pair = model.pairs[number]
        if pair.samples == 0:
            return self.worst(), self.best()
        expected = optimistic = 0.0
        for place in range(model.chances.shape[1]):
            cell, chance = model.successors[number, place], model.chances[number, place]
            expected += chance * self.values[cell, EXPECTED]
            optimistic += chance * self.values[cell, OPTIMISTIC]
        reward = pair.reward / pair.samples
        staying = self.discount * pair.staying
        penalty = PESSIMISM * self.status[0].unit / (1 + pair.tries)
        expected = (reward - penalty + self.discount * expected) / (1.0 - staying)
        evidence = pair.tries + (COLLISION_WEIGHT - 1) * pair.collisions if pair.tries else 0
        optimistic = evidence * (reward + self.discount * optimistic) + self.optimism * self.best()
        optimistic /= evidence * (1.0 - staying) + self.optimism
        return max(expected, self.worst()), optimistic

    def back_up(self, model: Model, cell: int, cells: int) -> None:
        """Do a Bellman backup of one cell. A large change makes all `cells` due for another."""
        expected = optimistic = -math.inf
        for action in range(model.actions):
            q_expected, q_optimistic = self.pair_values(model, cell * model.actions + action)
            expected = max(expected, q_expected)
            optimistic = max(optimistic, q_optimistic)
        values, status = self.values[cell], self.status[0]
        change = max(abs(expected - values[EXPECTED]), abs(optimistic - values[OPTIMISTIC]))
        if change > TOLERANCE * status.unit:
            status.due = cells
        values[EXPECTED], values[OPTIMISTIC] = expected, optimistic

    def sweep(self, model: Model, cells: int, limit: int) -> None:
        """Back up the cells to and fro, until none changes or the credit or `limit` is spent."""
        status = self.status[0]
        for _ in range(min(limit, status.credit)):
            if status.due == 0:
                return
            status.credit -= 1
            status.due -= 1
            status.cursor += 1
            if status.cursor >= cells:  # reverse; an unfinished sweep then covers all cells again
                status.cursor = 0
                status.backwards = not status.backwards
                status.due = cells - 1 if status.due else 0
            cell = cells - 1 - status.cursor if status.backwards else status.cursor
            self.back_up(model, cell, cells)


def new_planner(discount: float, optimism: float) -> Planner:
    """A planner without cells. Its values grow along the axis `cells`."""
    status = records(
        1,
        least_reward=float,  # at most 0, which is what follows an episode's end
        most_reward=float,  # at least 0
        unit=float,  # the mean size of a reward
        credit=int,  # backups that it may still make
        due=int,  # backups until the values count as settled
        cursor=int,  # how far the sweep under way has come
        backwards=bool,
    )
    status[0].credit = HEAD_START
    return Planner(zeros((0, 2)), status, discount, optimism)
