"""Where in a maze XCSF-RTC evolves which t and r. The paper claims that they differ by place."""

import itertools
from collections.abc import Iterator

import numpy as np
from matplotlib import ticker
from matplotlib.colors import LogNorm

from adaptrl.agents.parts import classifiers
from adaptrl.core.arrays import Array
from adaptrl.papers.claims import Case, lower
from adaptrl.papers.lanzi_tables import MAZES, RECONSTRUCTED
from adaptrl.papers.results import Results
from adaptrl.present.pictures.classifiers import GENES, gene_map
from adaptrl.present.pictures.view import view_of
from adaptrl.present.publish import Content, Picture
from adaptrl.present.style import new_figure

PIXELS = 40


def _log_maps(results: Results, maze: str, gene: str) -> Array:
    """Maps of log t or log r, as (seeds, rows, columns). Unmatched places get the seed's mean."""
    words = f"env={maze} agent=xcsf_rtc"
    job = results.job(words)
    view = view_of(job.space, job.env)
    maps = []
    for agent in results.agents(words):
        logs = np.log(gene_map(view, classifiers(agent, job.space), gene, PIXELS))
        maps.append(np.where(np.isnan(logs), np.nanmean(logs), logs))
    return np.array(maps)


def differ_by_place(results: Results) -> Iterator[Case]:
    """Test whether t and r differ by place.

    Chance alone makes places differ, so even seeds pick the places and odd seeds test them.
    """
    for maze in MAZES:
        for gene, symbol in GENES.items():
            maps = _log_maps(results, maze, gene).reshape(-1, PIXELS**2)
            even_seeds, odd_seeds = maps[::2], maps[1::2]
            if len(odd_seeds) < 2:
                yield Case(f"{maze}, {symbol}", "too few seeds", None)
                continue
            quarters = np.array_split(even_seeds.mean(axis=0).argsort(), 4)
            low = np.exp(odd_seeds[:, quarters[0]].mean(axis=1))
            high = np.exp(odd_seeds[:, quarters[-1]].mean(axis=1))
            yield lower(f"{maze}, {symbol}", low, high, paired=True)


def subspaces(results: Results) -> Iterator[Content]:
    """Maps of the t and r that XCSF-RTC ends with in each maze."""
    figure, panels = new_figure(len(GENES), len(MAZES), (3.3, 2.7))
    for axes, (gene, maze) in zip(panels, itertools.product(GENES, MAZES), strict=True):
        maps = _log_maps(results, maze, gene)
        mean = np.exp(maps.mean(axis=0))
        job = results.job(f"env={maze} agent=xcsf_rtc")
        view = view_of(job.space, job.env)
        view.frame(axes)
        scale = LogNorm(mean.min() / 1.01, mean.max() * 1.01)
        bar = view.heat_map(axes, mean, "", norm=scale)
        bar.set_ticks(np.geomspace(mean.min(), mean.max(), 3).tolist())
        bar.formatter = ticker.StrMethodFormatter("{x:.3g}")
        bar.minorticks_off()
        axes.set_title(f"{maze}: {gene} {GENES[gene]}")
    caption = (
        "The t and r that XCSF-RTC ends with in each place: the geometric mean over the matching "
        f"classifiers, weighted by fitness, and over {len(maps)} seeds. Each panel has its own "
        f"scale. The paper has no such figure. {RECONSTRUCTED}"
    )
    yield Picture("subspaces", caption, figure)
