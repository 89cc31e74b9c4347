"""When to explore, and the dashes: one random action, kept up for a random time.

Dashes are the temporally extended ε-greedy of Dabney, Ostrovski and Barreto. They reach the walls
and corners that a cell hides from the planner, and they break loops that the model cannot see.
"""

import math
from typing import NamedTuple

from adaptrl.jit import Array, compiled, records
from adaptrl.rng import Rng

HEAD_START = 5000  # steps of exploring before it has to be earned, one for each greedy step
OVERDRAFT = 200  # how far an episode may explore beyond what has been earned
DASH_CHANCE = 0.025  # a step, while exploring or lost
LONGEST_DASH = 300  # lengths are log-uniform, so that no scale is favoured
FLURRY = 0.9  # the chance that a dash made in trouble is followed by another
PATIENCE = 50  # steps' worth of reward by which a greedy episode may fall short of its plan


@compiled
class Explorer(NamedTuple):
    status: Array  # one record

    def begin(self, learning: bool) -> None:
        status = self.status[0]
        status.exploring = learning and status.credit > 0
        status.dash, status.flurry, status.shortfall = 0, False, 0.0

    def is_dashing(self, lost: bool, rng: Rng, actions: int) -> bool:
        """Whether this step belongs to a dash, whose action is then `heading`."""
        status = self.status[0]
        if status.dash == 0:
            chance = FLURRY if status.flurry else DASH_CHANCE if lost or status.exploring else 0.0
            if rng.random() >= chance:
                status.flurry = False
                return False
            status.flurry = status.flurry or lost
            status.dash = int(math.pow(LONGEST_DASH, rng.random()))
            status.heading = rng.below(actions)
        status.dash -= 1
        return True

    def follow(self, bumped: bool, surprise: float) -> None:
        """Take note of a step. `surprise` is its TD error, in steps' worth of reward."""
        status = self.status[0]
        status.credit += -1 if status.exploring else 1
        if not (status.exploring or status.flurry or status.dash):
            status.shortfall = max(status.shortfall - surprise, 0.0)
            if status.shortfall > PATIENCE:
                status.flurry, status.shortfall = True, 0.0
        if status.credit < -OVERDRAFT:
            status.exploring = False
        if bumped:
            status.dash = 0


def new_explorer() -> Explorer:
    status = records(
        1,
        shortfall=float,
        credit=int,  # steps of exploring that it has earned
        dash=int,  # steps left of the dash under way
        heading=int,  # its action
        exploring=bool,
        flurry=bool,
    )
    status[0].credit = HEAD_START
    return Explorer(status)
