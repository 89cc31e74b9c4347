"""When to explore, and how: by repeating one random action for a random time.

That is the temporally extended ε-greedy of Dabney, Ostrovski and Barreto. It reaches the walls
and corners that a cell hides from the planner, and it breaks loops that the model cannot see.
"""

import math
from typing import NamedTuple

from adaptrl.core.arrays import Array, records
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng

HEAD_START = 5000  # free steps of exploring; after them, each greedy step earns one more
OVERDRAFT = 200  # how far an episode may explore beyond what has been earned
EPSILON = 0.025  # the chance that a random action begins, while exploring or lost
MAX_REPEATS = 300  # lengths are log-uniform, so that no scale is favoured
ESCAPE_CHANCE = 0.9  # that a random action taken in trouble is followed by another
PATIENCE = 50  # how far a greedy episode may fall short of its plan, in mean rewards


@compiled
class Explorer(NamedTuple):
    """Splits the steps about evenly between exploring and greedy episodes, and escapes loops."""

    status: Array  # one record

    def begin(self, learning: bool) -> None:
        """Start an episode. It explores if the agent is learning and has credit left."""
        status = self.status[0]
        status.exploring = learning and status.credit > 0
        status.repeats = 0
        status.escaping = False
        status.shortfall = 0.0

    def repeats_random_action(self, lost: bool, rng: Rng, actions: int) -> bool:
        """Decide whether this step takes a random action, which is then `status.action`."""
        status = self.status[0]
        if status.repeats == 0:
            if status.escaping:
                chance = ESCAPE_CHANCE
            elif lost or status.exploring:
                chance = EPSILON
            else:
                chance = 0.0
            if rng.random() >= chance:
                status.escaping = False
                return False
            status.escaping = status.escaping or lost
            status.repeats = int(math.pow(MAX_REPEATS, rng.random()))
            status.action = rng.below(actions)
        status.repeats -= 1
        return True

    def observe_step(self, collided: bool, error: float) -> None:
        """Update the credit and the shortfall. `error` is the TD error, in mean rewards."""
        status = self.status[0]
        status.credit += -1 if status.exploring else 1
        if not (status.exploring or status.escaping or status.repeats):
            status.shortfall = max(status.shortfall - error, 0.0)
            if status.shortfall > PATIENCE:
                status.escaping = True
                status.shortfall = 0.0
        if status.credit < -OVERDRAFT:
            status.exploring = False
        if collided:
            status.repeats = 0


def new_explorer() -> Explorer:
    """An explorer with HEAD_START steps of credit."""
    status = records(
        1,
        shortfall=float,  # how far this episode has fallen behind its plan
        credit=int,  # steps of exploring that it has earned
        repeats=int,  # steps left of the random action under way
        action=int,
        exploring=bool,
        escaping=bool,  # from a loop, or from where the model knows no way on
    )
    status[0].credit = HEAD_START
    return Explorer(status)
