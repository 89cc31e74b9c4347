"""XCSF-RTC with guided t and r: the future work of Lanzi and Loiacono (section 7).

Covering begins with wide tiles, which spread the first rewards quickly. Both covering and mutation
choose the wider of two tiles ever less often as learning goes on.
"""

from typing import NamedTuple

from adaptrl.agents.xcsf_tiles import Settings as XcsfTileSettings
from adaptrl.core.env import Space
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Count, Positive

REVISION = 1


@compiled
class Guidance(NamedTuple):
    """The hook that draws and mutates t and r, favouring wide tiles early in learning."""

    first_tilings: float
    first_resolution: float
    doubling: float  # the factor on t that doubles a tile's width
    rate: float  # μ
    half_life: int

    def widening(self, time: int) -> float:
        """The chance of choosing the wider of two tiles, after `time` learning steps."""
        return self.half_life / (self.half_life + time)

    def draw(self, time: int, rng: Rng) -> tuple[float, float]:
        is_coarse = rng.random() < self.widening(time)
        return self.first_tilings, self.first_resolution * (2.0 if is_coarse else 1.0)

    def mutate(self, tilings: float, resolution: float, time: int, rng: Rng) -> tuple[float, float]:
        widening = self.widening(time)
        if rng.random() < self.rate:
            tilings *= self.doubling if rng.random() < widening else 1 / self.doubling
        if rng.random() < self.rate:
            resolution *= 2.0 if rng.random() < widening else 0.5
        return tilings, resolution


class Settings(XcsfTileSettings):
    """The settings of XCSF-RTC, and those of its guidance."""

    first_width: Positive
    first_resolution: Positive
    half_life: Count

    def tile_evolution(self, space: Space) -> Guidance:
        tilings = (self.first_width / self.first_resolution) ** space.dims
        return Guidance(
            tilings, self.first_resolution, 2.0**space.dims, self.mutation_rate, self.half_life
        )
