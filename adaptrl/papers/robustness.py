"""The maze claims of Lanzi and Loiacono on random layouts, since the paper's own are lost.

The statistical unit is the layout, not the seed. So a rule here asks for an effect of some size on
one layout, never for significance.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from adaptrl.config.mappings import READINGS
from adaptrl.core.arrays import Array
from adaptrl.papers.claims import UNNAMED_READING, headers
from adaptrl.papers.lanzi_claims import (
    COARSE_RESOLUTIONS,
    RESOLUTIONS,
    TILINGS,
    best,
    evolved,
    final_and_peak_r,
    pooled,
    poor_tilings,
    steps,
    variant_and_best_tiles,
    worst_and_best_variant,
    xcsf_c_and_tiles,
)
from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item, Suite
from adaptrl.present.curves import LOG_RATIO, add_legend, log_scale
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.style import MARKERS, PALETTE, new_figure
from adaptrl.present.tables import NOTHING, Table, number, p_value

# From 1 wall to 16. No two share a seed, as then one would hold the other's walls.
LAYOUTS = [f"random_maze env.walls={1 + 2 * n // 3} env.layout={n}" for n in range(24)]
THREE_TILINGS = TILINGS[::2]  # t = 1, 16 and 256, as in the paper's figures

Quotient = tuple[Array, Array]  # two samples; an effect is the first's mean over the second's


class Effect(NamedTuple):
    """A claim as a quotient that is measured on each layout, and the range in which it holds.

    The range includes `low` and excludes `high`. A claim with neither is about the trend alone.
    """

    claim: str
    name: str  # of the quotient
    samples: Callable[[Results, str], Quotient]  # on a layout
    low: float = 0.0
    high: float = math.inf

    @property
    def rule(self) -> str:
        """The range in words, or "" if there is none."""
        bounds = []
        if self.low > 0:
            bounds.append(f"from {self.low:g}")
        if self.high < math.inf:
            bounds.append(f"below {self.high:g}")
        return ", ".join(bounds)


def _xcsf_c_over_tiles(measure: str, results: Results, maze: str) -> Quotient:
    return xcsf_c_and_tiles(results, measure, maze, THREE_TILINGS)


def _xcsf_c_over_poor_tiles(results: Results, maze: str) -> Quotient:
    return xcsf_c_and_tiles(results, "curve", maze, poor_tilings(results, maze, THREE_TILINGS))


def _large_over_best_t(agent: str, results: Results, maze: str) -> Quotient:
    large_t = steps(results, "last", maze, agent, THREE_TILINGS[-1])
    return large_t, best(results, "last", maze, agent, THREE_TILINGS)


def _one_over_more_tilings(agent: str, results: Results, maze: str) -> Quotient:
    one, *more = THREE_TILINGS
    return steps(results, "last", maze, agent, one), pooled(results, "last", maze, agent, more)


def _over_best_tiles(measure: str, agent: str, results: Results, maze: str) -> Quotient:
    return variant_and_best_tiles(results, measure, maze, agent)


def _coarse_over_best_r(results: Results, maze: str) -> Quotient:
    coarse_r = best(results, "last", maze, "tile_coding", COARSE_RESOLUTIONS)
    return coarse_r, best(results, "last", maze, "tile_coding", RESOLUTIONS)


def _finally_evolved(agent: str, results: Results, maze: str) -> Quotient:
    return evolved(results, maze, agent)[:, -1], np.ones(1)


def _worst_over_best_variant(measure: str, results: Results, maze: str) -> Quotient:
    return worst_and_best_variant(results, measure, maze)


EFFECTS = [
    Effect("XCSF-C starts faster at equal t", "first: XCSF-C / tile coding",
           partial(_xcsf_c_over_tiles, "first"), high=1),
    Effect("XCSF-C is better at a poor t", "curve: XCSF-C / tile coding",
           _xcsf_c_over_poor_tiles, high=1),
    Effect("A large t harms tile coding", "last: t = 256 / best t",
           partial(_large_over_best_t, "tile_coding"), low=1.5),
    Effect("A large t hardly harms XCSF-C", "last: t = 256 / best t",
           partial(_large_over_best_t, "xcsf_c"), high=1.5),
    Effect("One tiling ends worse: tile coding", "last: t = 1 / others",
           partial(_one_over_more_tilings, "tile_coding"), low=1),
    Effect("One tiling ends worse: XCSF-C", "last: t = 1 / others",
           partial(_one_over_more_tilings, "xcsf_c"), low=1),
    Effect("XCSF-C gains as mazes get harder", "last: XCSF-C / tile coding",
           partial(_xcsf_c_over_tiles, "last")),
    Effect("XCSF-TC ends level", "last: XCSF-TC / best t",
           partial(_over_best_tiles, "last", "xcsf_tc"), high=1.15),
    Effect("XCSF-RC ends level", "last: XCSF-RC / best r",
           partial(_over_best_tiles, "last", "xcsf_rc"), high=1.15),
    Effect("XCSF-TC starts faster", "first: XCSF-TC / best t",
           partial(_over_best_tiles, "first", "xcsf_tc"), high=1),
    Effect("XCSF-RC starts faster", "first: XCSF-RC / best r",
           partial(_over_best_tiles, "first", "xcsf_rc"), high=1),
    Effect("Tile coding fails at a coarse r", "last: better coarse r / best r",
           _coarse_over_best_r, low=5),
    Effect("Harder mazes get fewer tilings", "XCSF-TC's final t",
           partial(_finally_evolved, "xcsf_tc")),
    Effect("r falls", "XCSF-RC's r: final / peak",
           final_and_peak_r, high=0.9),
    Effect("r settles near 0.05", "XCSF-RC's final r",
           partial(_finally_evolved, "xcsf_rc"), low=0.04, high=0.06),
    # At the spread of Table 4a, single seeds of three equal systems pass this 19 times in 20.
    Effect("The variants start alike", "first: worst / best",
           partial(_worst_over_best_variant, "first"), high=2),
    Effect("The variants end alike", "last: worst / best",
           partial(_worst_over_best_variant, "last"), high=1.25),
]  # fmt: skip


def _measure_effects(results: Results) -> pd.DataFrame:
    """A row for each reading, layout and effect."""
    records = []
    for reading, view in results.by_reading().items():
        for maze in LAYOUTS:
            run = view.run(f"env={maze} agent=xcsf_tc")
            for effect in EFFECTS:
                numerator, denominator = effect.samples(view, maze)
                size = numerator.mean() / denominator.mean()
                records.append(
                    {
                        "claim": effect.claim,
                        "reading": reading,
                        "layout": run.settings["env.layout"],
                        "walls": run.settings["env.walls"],
                        "optimum": run.optimum,
                        "effect": size,
                        "holds": bool(effect.low <= size < effect.high) if effect.rule else None,
                    }
                )
    return pd.DataFrame(records)


def _cells(effect: Effect, layouts: pd.DataFrame) -> list[str]:
    """The share of layouts on which a claim holds, its median effect, and the effect's trend."""
    share = trend = NOTHING
    if effect.rule:
        test = stats.binomtest(int(layouts["holds"].sum()), len(layouts))
        low, high = test.proportion_ci(method="wilson")
        share = f"{test.k} of {test.n} [{low:.0%}, {high:.0%}]"
    if layouts["effect"].nunique() > 1 and layouts["optimum"].nunique() > 1:
        tau, p = stats.kendalltau(layouts["optimum"], layouts["effect"])
        trend = f"{tau:+.2f} ({p_value(p)})"
    return [share, number(layouts["effect"].median(), 3), trend]


def _shares_sheet(frame: pd.DataFrame, results: Results) -> Sheet:
    rows = []
    for effect in EFFECTS:
        row = [effect.claim, effect.name, effect.rule or "it falls with difficulty"]
        for reading in results.readings:
            row += _cells(effect, frame[(frame.claim == effect.claim) & (frame.reading == reading)])
        rows.append(row)
    header = ["claim", "effect", "holds if", *headers(results, "layouts", "median", "trend")]
    caption = (
        "“Layouts” counts those on which the claim holds, with a 95% Wilson interval for their "
        "share. “Median” is the median effect. “Trend” is Kendall's τ between the effect and the "
        "layout's optimal steps, with its uncorrected p."
    )
    if len(results.readings) > 1:
        caption += f" {UNNAMED_READING}"
    return Sheet("shares", Table(header, rows, caption, text_columns=3))


def _draw_effect(axes: Axes, effect: Effect, frame: pd.DataFrame) -> None:
    """Plot an effect against each layout's difficulty, and shade the range in which it holds."""
    for reading in frame.reading.unique():
        layouts = frame[frame.reading == reading]
        style = READINGS.index(reading)
        x, y = layouts["optimum"], layouts["effect"]
        axes.scatter(x, y, s=14, c=PALETTE[style], marker=MARKERS[style], label=reading)
    shown = list(frame["effect"])
    shown += [bound for bound in (effect.low, effect.high) if 0 < bound < math.inf]
    if max(shown) > LOG_RATIO * min(shown):
        log_scale(axes, min(shown), max(shown))
    else:
        axes.set_ylim(min(shown) / 1.05, max(shown) * 1.05)
    if effect.rule:
        top = min(effect.high, axes.get_ylim()[1])
        axes.axhspan(effect.low, top, color="#009E73", alpha=0.12, linewidth=0, label="holds")
    axes.set_title(effect.claim, fontsize=10)
    axes.set_xlabel("optimal steps", fontsize=9)
    axes.set_ylabel(effect.name, fontsize=9)


def where_claims_hold(results: Results) -> Iterator[Content]:
    """A table of the layouts on which each claim holds, and a plot of each effect."""
    frame = _measure_effects(results)
    yield _shares_sheet(frame, results)
    yield Sheet("layouts", None, frame)

    figure, panels = new_figure(math.ceil(len(EFFECTS) / 4), 4, (3.2, 2.5))
    for spare in panels[len(EFFECTS) :]:
        spare.remove()
    for axes, effect in zip(panels, EFFECTS, strict=False):
        _draw_effect(axes, effect, frame[frame.claim == effect.claim])
    add_legend(figure)
    yield Picture("effects", "Each effect against difficulty. A point is a layout.", figure)


def _experiments() -> Iterator[str]:
    for maze in LAYOUTS:
        for settings in TILINGS, RESOLUTIONS:
            yield f"robustness_tiles env={maze} {_as_sweep(settings)}"
        yield f"robustness_xcsf env={maze}"
        yield f"robustness_xcsf env={maze} agent=xcsf_c {_as_sweep(THREE_TILINGS)}"


def _as_sweep(settings: list[str]) -> str:
    """Join overrides such as "a=1" and "a=2" into "a=1,2"."""
    name = settings[0].partition("=")[0]
    values = [setting.partition("=")[2] for setting in settings]
    return f"{name}={','.join(values)}"


SUITE = Suite(
    title="Lanzi and Loiacono's claims on random layouts",
    note=f"{len(LAYOUTS)} layouts of random_maze, with 1 to 16 walls, fixed before any was run. "
    "By default, each XCSF has one seed on each layout. Tile coding has five, so that its best "
    "setting is not just its luckiest. XCSF-C runs with t = 1, 16 and 256, and is compared with "
    "tile coding at those values.",
    readings=READINGS,
    seeds=None,
    items=[
        Item(
            "claims",
            "Where each claim holds",
            list(_experiments()),
            where_claims_hold,
            compares_readings=True,
        )
    ],
)
