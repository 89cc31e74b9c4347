"""The hook that draws and mutates a classifier's number of tilings t and its resolution r.

The hook works with t and r themselves. A classifier stores its gene instead: the position of the
pair among the allowed ones, which are `TilePredictor.genes`.
"""

from typing import Any, Protocol

from adaptrl.core.jit import kernel
from adaptrl.core.rng import Rng


class TileEvolution(Protocol):
    """Proposes t and r; the agent takes the nearest allowed pair. `time` counts learning steps."""

    def draw(self, time: int, rng: Rng) -> tuple[float, float]:
        """t and r of a covering classifier."""

    def mutate(self, tilings: float, resolution: float, time: int, rng: Rng) -> tuple[float, float]:
        """t and r of an offspring, given its parent's."""


@kernel
def drawn_gene(hook: TileEvolution | None, predictor: Any, time: int, rng: Rng) -> int:
    """The gene of a covering classifier: from the hook if there is one, else at random."""
    if hook is None:
        return int(predictor.draw_gene(rng))
    tilings, resolution = hook.draw(time, rng)
    return int(predictor.nearest_gene(tilings, resolution))


@kernel
def mutated_gene(
    hook: TileEvolution | None, predictor: Any, gene: int, rate: float, time: int, rng: Rng
) -> int:
    """The gene of an offspring: from the hook if there is one, else by the paper's mutation."""
    if hook is None:
        return int(predictor.mutate_gene(gene, rate, rng))
    parent = predictor.genes[gene]
    tilings, resolution = hook.mutate(parent.tilings, parent.resolution, time, rng)
    return int(predictor.nearest_gene(tilings, resolution))
