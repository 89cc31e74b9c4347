"""The maze claims of Lanzi and Loiacono on random layouts, since the paper's own are lost.

The layout is the unit. So a rule here asks for an effect on one layout, never for significance.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from adaptrl.config.mappings import READINGS
from adaptrl.core.arrays import Array
from adaptrl.papers.claims import UNMARKED, headers
from adaptrl.papers.lanzi_claims import (
    RESOLUTIONS,
    TILINGS,
    against_best,
    against_tiles,
    best,
    end_and_peak,
    evolved,
    pooled,
    poor_tilings,
    steps,
    worst_and_best_variant,
)
from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item, Suite
from adaptrl.present.curves import LOG_RATIO, add_legend, log_scale
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import MARKERS, PALETTE, new_figure
from adaptrl.present.tables import NOTHING, Table, number, p_value

# From 1 wall to 16. No two share a seed, as then one would hold the other's walls.
LAYOUTS = [f"random_maze env.walls={1 + 2 * n // 3} env.layout={n}" for n in range(24)]
THREE = TILINGS[::2]  # the values of t in the paper's figures


class Effect(NamedTuple):
    """A claim as a ratio that is measured on each layout, and the range in which it holds."""

    claim: str
    name: str
    pair: Callable[[Results, str], tuple[Array, Array]]  # the effect is the quotient of their means
    low: float = 0.0  # the claim holds from here
    high: float = math.inf  # to below here; with neither, it is about the trend alone

    @property
    def rule(self) -> str:
        ends = [f"from {self.low:g}"] * (self.low > 0) + [f"below {self.high:g}"] * (
            self.high < math.inf
        )
        return ", ".join(ends)


def _large_t(agent: str) -> Callable[[Results, str], tuple[Array, Array]]:
    return lambda r, maze: (
        steps(r, "last", maze, agent, THREE[-1]),
        best(r, "last", maze, agent, THREE),
    )


def _one_tiling(agent: str) -> Callable[[Results, str], tuple[Array, Array]]:
    return lambda r, maze: (
        steps(r, "last", maze, agent, THREE[0]),
        pooled(r, "last", maze, agent, THREE[1:]),
    )


def _over_best(measure: str, agent: str) -> Callable[[Results, str], tuple[Array, Array]]:
    return lambda results, maze: against_best(results, measure, maze, agent)


def _final(agent: str) -> Callable[[Results, str], tuple[Array, Array]]:
    return lambda results, maze: (evolved(results, maze, agent)[:, -1], np.ones(1))


EFFECTS = [
    Effect("XCSF-C starts faster at equal t", "first: XCSF-C / tile coding",
           lambda r, maze: against_tiles(r, "first", maze, THREE), high=1),
    Effect("XCSF-C is better at a poor t", "curve: XCSF-C / tile coding",
           lambda r, maze: against_tiles(r, "curve", maze, poor_tilings(r, maze, THREE)), high=1),
    Effect("A large t harms tile coding", "last: t = 256 / best t", _large_t("tile_coding"), 1.5),
    Effect("A large t hardly harms XCSF-C", "last: t = 256 / best t", _large_t("xcsf_c"), high=1.5),
    Effect("One tiling ends worse: tile coding", "last: t = 1 / others",
           _one_tiling("tile_coding"), 1),
    Effect("One tiling ends worse: XCSF-C", "last: t = 1 / others", _one_tiling("xcsf_c"), 1),
    Effect("XCSF-C gains as mazes get harder", "last: XCSF-C / tile coding",
           lambda r, maze: against_tiles(r, "last", maze, THREE)),
    Effect("XCSF-TC ends level", "last: XCSF-TC / best t", _over_best("last", "xcsf_tc"),
           high=1.15),
    Effect("XCSF-RC ends level", "last: XCSF-RC / best r", _over_best("last", "xcsf_rc"),
           high=1.15),
    Effect("XCSF-TC starts faster", "first: XCSF-TC / best t", _over_best("first", "xcsf_tc"),
           high=1),
    Effect("XCSF-RC starts faster", "first: XCSF-RC / best r", _over_best("first", "xcsf_rc"),
           high=1),
    Effect("Tile coding fails at a coarse r", "last: better coarse r / best r",
           lambda r, maze: (best(r, "last", maze, "tile_coding", RESOLUTIONS[-2:]),
                            best(r, "last", maze, "tile_coding", RESOLUTIONS)), 5),
    Effect("Harder mazes get fewer tilings", "XCSF-TC's final t", _final("xcsf_tc")),
    Effect("r falls", "XCSF-RC's r: final / peak", end_and_peak, high=0.9),
    Effect("r settles near 0.05", "XCSF-RC's final r", _final("xcsf_rc"), 0.04, 0.06),
    # At the spread of Table 4a, single seeds of three equal systems pass this 19 times in 20.
    Effect("The variants start alike", "first: worst / best",
           lambda r, maze: worst_and_best_variant(r, "first", maze), high=2),
    Effect("The variants end alike", "last: worst / best",
           lambda r, maze: worst_and_best_variant(r, "last", maze), high=1.25),
]  # fmt: skip


def _measured(results: Results) -> pd.DataFrame:
    rows = []
    for reading, view in results.each().items():
        for maze in LAYOUTS:
            run = view.run(f"env={maze} agent=xcsf_tc")
            layout = {key: run.settings[f"env.{key}"] for key in ("layout", "walls")}
            for effect in EFFECTS:
                above, below = effect.pair(view, maze)
                size = above.mean() / below.mean()
                holds = bool(effect.low <= size < effect.high) if effect.rule else None
                keys = {"claim": effect.claim, "reading": reading, **layout, "optimum": run.optimum}
                rows.append(keys | {"effect": size, "holds": holds})
    return pd.DataFrame(rows)


def _cells(effect: Effect, own: pd.DataFrame) -> list[str]:
    share = trend = NOTHING
    if effect.rule:
        test = stats.binomtest(int(own["holds"].sum()), len(own))
        low, high = test.proportion_ci(method="wilson")
        share = f"{test.k} of {test.n} [{low:.0%}, {high:.0%}]"
    if own["effect"].nunique() > 1 and own["optimum"].nunique() > 1:
        tau, p = stats.kendalltau(own["optimum"], own["effect"])
        trend = f"{tau:+.2f} ({p_value(p)})"
    return [share, number(own["effect"].median(), 3), trend]


def shares(results: Results) -> Iterator[Content]:
    frame = _measured(results)
    parts = dict(iter(frame.groupby(["claim", "reading"])))
    rows = [
        [effect.claim, effect.name, effect.rule or "it falls with difficulty"]
        + [cell for r in results.readings for cell in _cells(effect, parts[effect.claim, r])]
        for effect in EFFECTS
    ]
    header = ["claim", "effect", "holds if", *headers(results, "layouts", "median", "trend")]
    caption = (
        "Layouts: those on which the claim holds, with a 95% Wilson interval for their share. "
        "Median: of the effect. Trend: Kendall's τ of the effect with the layout's optimal steps, "
        f"and its p without correction. {UNMARKED if len(results.readings) > 1 else ''}"
    )
    yield Sheet("shares", Table(header, rows, caption.strip(), text_columns=3))
    yield Sheet("layouts", None, frame)

    figure, panels = new_figure(math.ceil(len(EFFECTS) / 4), 4, (3.2, 2.5))
    for spare in panels[len(EFFECTS) :]:
        spare.remove()
    for axes, effect in zip(panels, EFFECTS, strict=False):
        for reading in results.readings:
            own, n = parts[effect.claim, reading], READINGS.index(reading)
            axes.scatter(
                own["optimum"], own["effect"], 14, PALETTE[n], marker=MARKERS[n], label=reading
            )
        sizes = [*frame.loc[frame["claim"] == effect.claim, "effect"]]
        sizes += [end for end in (effect.low, effect.high) if 0 < end < math.inf]
        if max(sizes) > LOG_RATIO * min(sizes):
            log_scale(axes, min(sizes), max(sizes))
        else:
            axes.set_ylim(min(sizes) / 1.05, max(sizes) * 1.05)
        if effect.rule:
            top = min(effect.high, axes.get_ylim()[1])
            axes.axhspan(effect.low, top, color="#009E73", alpha=0.12, linewidth=0, label="holds")
        axes.set_title(effect.claim, fontsize=10)
        axes.set_xlabel("optimal steps", fontsize=9)
        axes.set_ylabel(effect.name, fontsize=9)
    add_legend(figure)
    yield Picture("effects", "Each effect against difficulty. A point is a layout.", figure)


def _experiments() -> Iterator[str]:
    for maze in LAYOUTS:
        for sweep in TILINGS, RESOLUTIONS:
            yield f"robustness_tiles env={maze} {_swept(sweep)}"
        yield f"robustness_xcsf env={maze}"
        yield f"robustness_xcsf env={maze} agent=xcsf_c {_swept(THREE)}"


def _swept(settings: list[str]) -> str:
    return ",".join([settings[0], *(setting.partition("=")[2] for setting in settings[1:])])


SUITE = Suite(
    title="Lanzi and Loiacono's claims on random layouts",
    note=f"{len(LAYOUTS)} layouts of random_maze, with 1 to 16 walls, fixed before any was run. "
    "By default each XCSF has one seed on each. Tile coding has five, so that its best "
    "setting is not just its luckiest. XCSF-C has t = 1, 16 and 256, and is set against tile "
    "coding at those.",
    readings=READINGS,
    seeds=None,
    items=[Item("claims", "Where each claim holds", [*_experiments()], shares, compares=True)],
)
