"""The settings that the tile coders have for many dimensions."""

import math
from dataclasses import replace
from typing import Annotated, ClassVar

from adaptrl.core.agent import AgentSettings
from adaptrl.core.env import Space
from adaptrl.core.schema import Count, Range


class LayoutSettings(AgentSettings):
    """The settings that `cmac` and `tile_coding` share. conf/agent/_layout.yaml explains them."""

    axes: Count | None = None
    max_weights: Annotated[int, Range(1000, 2**31)] | None = None
    rescale: bool = False

    leaves_cube: ClassVar[bool] = True

    def space_for_agent(self, space: Space) -> Space:
        """With `rescale`, take all continuous axes as unbounded, so the states set their scale."""
        if not self.rescale:
            return space
        low = tuple(x if n else -math.inf for x, n in zip(space.low, space.counts, strict=True))
        high = tuple(x if n else math.inf for x, n in zip(space.high, space.counts, strict=True))
        return replace(space, low=low, high=high)
