"""MazeWorld with random thin walls.

Walls run along a lattice of 10 × 10 rooms. Each grows from the border or from an earlier wall, and
stops before it touches another, so no room is ever cut off. A layout with more walls keeps those of
the same layout with fewer. All draws are from our own generator, so no library can change a layout.
"""

import itertools
from collections.abc import Iterator
from typing import Annotated

from adaptrl.core.rng import stream
from adaptrl.core.schema import Range, Whole
from adaptrl.envs.maze import MazeSettings
from adaptrl.envs.mazes.solver import Rectangles

REVISION = 1

ROOMS = 10
MAX_WALLS = 20
DIRECTIONS = (1, 0), (0, 1), (-1, 0), (0, -1)

Node = tuple[int, ...]  # a point of the lattice, where the corners of rooms meet


def random_walls(layout: int) -> Iterator[tuple[float, ...]]:
    """The MAX_WALLS walls of a layout in the order in which they grow, each as a rectangle."""
    rng = stream(layout)
    nodes = list(itertools.product(range(ROOMS + 1), repeat=2))
    free = set(itertools.product(range(1, ROOMS), repeat=2))  # on no wall, nor on the border

    def ray_from(root: Node, direction: Node) -> list[Node]:
        """The free nodes in a straight line from `root`, up to the next wall."""
        ahead = ((root[0] + n * direction[0], root[1] + n * direction[1]) for n in range(1, ROOMS))
        return list(itertools.takewhile(lambda node: node in free, ahead))

    for later_walls in reversed(range(MAX_WALLS)):
        # A ray is as likely as it is long, and its wall covers half of it or more.
        choices = []
        for root, direction in itertools.product(nodes, DIRECTIONS):
            if root not in free:
                ray = ray_from(root, direction)
                choices += [(root, ray)] * len(ray)
        root, ray = choices[rng.below(len(choices))]
        length = len(ray) - rng.below(len(ray) // 2 + 1)
        wall = ray[: min(length, len(free) - later_walls)]  # each later wall needs a node
        free.difference_update(wall)
        # In hundredths: a wall is 0.02 thick, like those of maze1 to maze4.
        low, high = sorted([root, wall[-1]])
        edges = [10 * x - 1 for x in low] + [10 * x + 1 for x in high]
        yield tuple(min(max(edge, 0), 100) / 100 for edge in edges)


class Settings(MazeSettings):
    """The settings of a maze whose walls are drawn at random."""

    walls: Annotated[int, Range(0, MAX_WALLS)]
    layout: Whole

    def rectangles(self) -> Rectangles:
        return tuple(itertools.islice(random_walls(self.layout), self.walls))
