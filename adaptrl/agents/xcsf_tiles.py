"""XCSF with tile coding prediction: XCSF-C, -TC, -RC and -RTC (Lanzi and Loiacono, section 4).

The variants differ in two switches: t evolves if `tilings` is null, and r if `resolution` is.
"""

import math
from typing import Annotated, ClassVar

from adaptrl.agents.tiles import cell_index, tile_cells
from adaptrl.agents.xcsf.prediction import Predictors, Rows
from adaptrl.agents.xcsf.settings import XcsfSettings
from adaptrl.agents.xcsf.tile_prediction import tile_predictor
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.schema import Count, Positive, Range

REVISION = 1

Resolution = Annotated[float, Range(1e-6, 1)]


class Settings(XcsfSettings):
    """The settings of XCSF with tile coding prediction.

    The number of tilings t evolves if `tilings` is null, and the resolution r if `resolution` is.
    Derive from it to replace one part of the agent, by overriding `mutation`, `parent_selection`,
    `deletion_vote` or `tile_evolution`. conf/agent/xcsf_rtc.yaml and _xcsf.yaml explain each
    setting, and docs/hooks.md has examples.
    """

    tilings: Count | None
    resolution: Resolution | None
    max_tilings: Count | None
    min_resolution: Resolution | None
    max_resolution: Resolution | None
    max_tile_width: Positive | None

    columns: ClassVar[dict[str, type]] = {
        **XcsfSettings.columns,
        "mean_tilings": float,
        "mean_resolution": float,
    }

    def __post_init__(self) -> None:
        for name, limit, fixing_agent, evolving_agent in (
            ("tilings", "max_tilings", "xcsf_rc", "xcsf_tc"),
            ("resolution", "min_resolution", "xcsf_tc", "xcsf_rc"),
            ("resolution", "max_resolution", "xcsf_tc", "xcsf_rc"),
        ):
            value, bound = getattr(self, name), getattr(self, limit)
            if value is not None and bound is not None:
                raise UserError(
                    f"agent.{name}={value} fixes what agent.{limit}={bound} evolves; "
                    f"xcsf_c and {fixing_agent} take agent.{name}, "
                    f"while {evolving_agent} and xcsf_rtc evolve it"
                )
            if value is None and bound is None:
                raise UserError(f"agent.{name} is null, so it evolves; give agent.{limit} too")
        if self.tilings and self.resolution and self.max_tile_width:
            raise UserError(
                f"agent.max_tile_width={self.max_tile_width} limits evolved tiles, and this "
                "agent's are fixed; leave it null, or use agent=xcsf_rtc"
            )
        if not self.resolutions():
            raise UserError(
                f"agent.min_resolution={self.min_resolution} exceeds "
                f"agent.max_resolution={self.max_resolution}; swap them"
            )

    def widths(self, dims: int) -> list[int]:
        """The possible tile widths k, in cells. There are t = k^d tilings."""
        if self.max_tilings is None:
            return [tile_cells(self.tilings or 1, dims)]
        return [2**n for n in range(30) if 2 ** (n * dims) <= self.max_tilings]

    def resolutions(self) -> list[float]:
        """The possible resolutions r."""
        if self.min_resolution is None or self.max_resolution is None:
            return [self.resolution or 1.0]
        doubled = (self.min_resolution * 2**n for n in range(30))
        return [r for r in doubled if r <= self.max_resolution * (1 + 1e-9)]

    def check(self, space: Space) -> None:
        super().check(space)
        if isinstance(self.predictors(space), Rows):
            raise UserError("a predictor of your own has no tiles; derive from XcsfLinearSettings")
        narrowest = self.widths(space.dims)[0] * self.resolutions()[0]
        if narrowest > (self.max_tile_width or math.inf) + 1e-9:
            raise UserError(
                f"agent.max_tile_width={self.max_tile_width} rules out every tile, as the "
                f"narrowest is {narrowest:g} wide; raise it, or use fewer tilings"
            )

    def memory(self, space: Space) -> tuple[float, str]:
        # A guess, as conditions evolve: a quarter of the population distinct, each a third of
        # every axis wide, with as much again for deleted tables; and room for the widest newcomers.
        finest = self.resolutions()[0]
        side = cell_index(1.0, 1 / finest) + 1
        tables = self.population_size / 2 * min(side / 3 + 1, side) ** space.dims
        newcomers = (4 * space.actions + 2) * side**space.dims
        key = "resolution" if self.resolution else "min_resolution"
        return 8 * (tables + newcomers), f"raise agent.{key}={finest:g}"

    def predictor(self, space: Space) -> Predictors:
        """Tile coding prediction. To write a predictor, derive from `XcsfLinearSettings`."""
        return tile_predictor(
            space.dims, self.widths(space.dims), self.resolutions(),
            self.max_tile_width or math.inf, self.prediction_rate,
        )  # fmt: skip
