"""Value iteration on the model, a little at every step, for two sets of values at once.

Sober values take the model at its word, and serve the greedy policy. Hopeful values serve
exploration: as in Szita and Lőrincz's optimistic initial model, every pair has an imaginary
transition to the best of all states, which fades as real ones come in.
"""

import math
from typing import NamedTuple

from adaptrl.agents.planning.model import BUMP_WEIGHT, Model
from adaptrl.jit import Array, compiled, records, zeros

SOBER, HOPEFUL = 0, 1

BACKUPS_PER_STEP = 20  # on average: what a step leaves unused is saved up
HEAD_START = 3_000_000  # backups saved up at birth, when every step brings news
# These two are in units of the mean size of a reward.
TOLERANCE = 0.02  # a smaller change of a value calls for no further sweep
DOUBT = 0.03  # the sober cost of a step by an untried pair


@compiled
class Planner(NamedTuple):
    values: Array  # (cells, 2): sober and hopeful
    status: Array  # one record
    discount: float
    optimism: float

    def worst(self) -> float:
        """No value can be lower, by the rewards seen so far."""
        return float(self.status[0].least_reward) / (1.0 - self.discount)

    def best(self) -> float:
        return float(self.status[0].most_reward) / (1.0 - self.discount)

    def is_lost(self, cell: int) -> bool:
        """Whether the model knows of nothing better than the worst from here."""
        return bool(self.values[cell, SOBER] <= 0.99 * self.worst() + 0.01 * self.best())

    def notice(self, reward: float, steps: int, cells: int) -> None:
        """Learn the scale of the rewards, and keep values that are at a bound at that bound."""
        status, worst, best = self.status[0], self.worst(), self.best()
        status.credit += BACKUPS_PER_STEP
        status.unit += (abs(reward) - status.unit) / steps
        if not status.least_reward <= reward <= status.most_reward:
            status.least_reward = min(status.least_reward, reward)
            status.most_reward = max(status.most_reward, reward)
            for cell in range(cells):
                if self.values[cell, SOBER] <= worst:
                    self.values[cell, SOBER] = self.worst()
                self.values[cell, HOPEFUL] += self.best() - best

    def pair_values(self, model: Model, number: int) -> tuple[float, float]:
        """The sober and hopeful value of keeping to an action until it leaves the cell."""
        pair = model.pairs[number]
        if pair.samples == 0:
            return self.worst(), self.best()
        sober = hopeful = 0.0
        for place in range(model.chances.shape[1]):
            cell, chance = model.successors[number, place], model.chances[number, place]
            sober += chance * self.values[cell, SOBER]
            hopeful += chance * self.values[cell, HOPEFUL]
        reward, staying = pair.reward / pair.samples, self.discount * pair.staying
        doubt = DOUBT * self.status[0].unit / (1 + pair.tries)
        sober = (reward - doubt + self.discount * sober) / (1.0 - staying)
        evidence = pair.tries + (BUMP_WEIGHT - 1) * pair.bumps if pair.tries else 0
        hopeful = evidence * (reward + self.discount * hopeful) + self.optimism * self.best()
        return max(sober, self.worst()), hopeful / (evidence * (1.0 - staying) + self.optimism)

    def back_up(self, model: Model, cell: int, cells: int) -> None:
        sober = hopeful = -math.inf
        for action in range(model.actions):
            one, other = self.pair_values(model, cell * model.actions + action)
            sober, hopeful = max(sober, one), max(hopeful, other)
        old, status = self.values[cell], self.status[0]
        if max(abs(sober - old[SOBER]), abs(hopeful - old[HOPEFUL])) > TOLERANCE * status.unit:
            status.due = cells
        old[SOBER], old[HOPEFUL] = sober, hopeful

    def sweep(self, model: Model, cells: int, limit: int) -> None:
        """Back up the cells to and fro, until none changes or the credit or `limit` is spent."""
        status = self.status[0]
        for _ in range(min(limit, status.credit)):
            if status.due == 0:
                return
            status.credit -= 1
            status.due -= 1
            status.cursor += 1
            if status.cursor >= cells:  # turning round, it has all the cells before it again
                status.cursor, status.backwards = 0, not status.backwards
                status.due = cells - 1 if status.due else 0
            cell = cells - 1 - status.cursor if status.backwards else status.cursor
            self.back_up(model, cell, cells)


def new_planner(discount: float, optimism: float) -> Planner:
    status = records(
        1,
        least_reward=float,  # or 0, which is what follows an episode's end
        most_reward=float,  # likewise
        unit=float,  # the mean size of a reward
        credit=int,  # backups that it may still make
        due=int,  # backups until the values count as settled
        cursor=int,
        backwards=bool,
    )
    status[0].credit = HEAD_START
    return Planner(zeros((0, 2)), status, discount, optimism)
