"""The claims of Lanzi and Loiacono, with a function for each that yields its cases.

`CLAIMS`, at the end, states each claim and its rule. Where the paper's tables bear on a rule, their
numbers pass it. As in the paper, t is the number of tilings and r is the resolution.
"""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from scipy import stats

from adaptrl.analysis.statistics import ALPHA
from adaptrl.core.arrays import Array
from adaptrl.papers.claims import Case, Claim, between, both, lower, ratio
from adaptrl.papers.lanzi_subspaces import differ_by_place
from adaptrl.papers.lanzi_tables import ADAPTIVE, MAZES, NAMES
from adaptrl.papers.results import Results
from adaptrl.present.tables import p_value

TILINGS = [f"agent.tilings={t}" for t in (1, 4, 16, 64, 256)]
RESOLUTIONS = [f"agent.resolution={r}" for r in (0.0125, 0.025, 0.05, 0.1, 0.2)]
COARSE_RESOLUTIONS = RESOLUTIONS[-2:]
# For an adaptive variant, the settings of tile coding that it is compared with.
SWEEPS = {"xcsf_tc": TILINGS, "xcsf_rc": RESOLUTIONS}


def _mean(sample: Array) -> float:
    return float(sample.mean())


def steps(results: Results, measure: str, maze: str, agent: str, setting: str = "") -> Array:
    """Each seed's mean steps by a measure: `first`, `last` or `curve`."""
    return results.run(f"env={maze} agent={agent} {setting}").scores(measure)


def best(results: Results, measure: str, maze: str, agent: str, settings: Iterable[str]) -> Array:
    """Each seed's steps under the setting that has the lowest mean."""
    return min((steps(results, measure, maze, agent, setting) for setting in settings), key=_mean)


def pooled(results: Results, measure: str, maze: str, agent: str, settings: Iterable[str]) -> Array:
    """Each seed's steps, averaged over some settings."""
    samples = [steps(results, measure, maze, agent, setting) for setting in settings]
    return np.asarray(np.mean(samples, axis=0))


def xcsf_c_and_tiles(
    results: Results, measure: str, maze: str, settings: Iterable[str]
) -> tuple[Array, Array]:
    """The steps of XCSF-C and of tile coding, each averaged over some settings."""
    return (
        pooled(results, measure, maze, "xcsf_c", settings),
        pooled(results, measure, maze, "tile_coding", settings),
    )


def variant_and_best_tiles(
    results: Results, measure: str, maze: str, agent: str
) -> tuple[Array, Array]:
    """The steps of an adaptive variant, and of the best tile coding in its sweep."""
    tiles = best(results, measure, maze, "tile_coding", SWEEPS[agent])
    return steps(results, measure, maze, agent), tiles


def worst_and_best_variant(results: Results, measure: str, maze: str) -> tuple[Array, Array]:
    """The steps of the worst and of the best of the three adaptive variants."""
    ranked = sorted((steps(results, measure, maze, agent) for agent in ADAPTIVE), key=_mean)
    return ranked[-1], ranked[0]


def poor_tilings(results: Results, maze: str, settings: Iterable[str]) -> list[str]:
    """The settings other than the one with which tile coding does best."""
    ranked = sorted(settings, key=lambda t: _mean(steps(results, "curve", maze, "tile_coding", t)))
    return ranked[1:]


def evolved(results: Results, maze: str, agent: str) -> Array:
    """The curves, as (seeds, points), of XCSF-TC's mean t or of XCSF-RC's mean r."""
    column = "mean_tilings" if agent == "xcsf_tc" else "mean_resolution"
    return results.run(f"env={maze} agent={agent}").curves(column)


def final_and_peak_r(results: Results, maze: str) -> tuple[Array, Array]:
    """Each seed's mean r in XCSF-RC at the end, and where the mean over seeds is highest."""
    curves = evolved(results, maze, "xcsf_rc")
    peak = curves.mean(axis=0).argmax()
    return curves[:, -1], curves[:, peak]


def _xcsf_c_starts_faster(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        xcsf, tiles = xcsf_c_and_tiles(results, "first", maze, TILINGS)
        yield lower(maze, xcsf, tiles)


def _xcsf_c_is_better_at_a_poor_t(results: Results) -> Iterator[Case]:
    for maze in "maze2", "maze3", "maze4":
        xcsf, tiles = xcsf_c_and_tiles(results, "curve", maze, poor_tilings(results, maze, TILINGS))
        yield lower(maze, xcsf, tiles)


def _large_t_harms_tile_coding(results: Results) -> Iterator[Case]:
    for maze in "maze3", "maze4":
        large_t = steps(results, "last", maze, "tile_coding", TILINGS[-1])
        yield ratio(maze, large_t, best(results, "last", maze, "tile_coding", TILINGS), low=1.5)


def _large_t_hardly_harms_xcsf_c(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        large_t = steps(results, "last", maze, "xcsf_c", TILINGS[-1])
        yield ratio(maze, large_t, best(results, "last", maze, "xcsf_c", TILINGS), high=1.5)


def _one_tiling_ends_worst(results: Results) -> Iterator[Case]:
    for maze, agent in [
        ("maze1", "tile_coding"),
        ("maze1", "xcsf_c"),
        ("maze2", "tile_coding"),
        ("maze2", "xcsf_c"),
        ("maze3", "xcsf_c"),
    ]:
        one_tiling, *more_tilings = (steps(results, "last", maze, agent, t) for t in TILINGS)
        yield both(
            lower(f"{maze}, {NAMES[agent]}", np.mean(more_tilings, axis=0), one_tiling),
            ratio("the worst of the others", max(more_tilings, key=_mean), one_tiling, high=1),
        )


def _winner_depends_on_the_maze(results: Results) -> Iterator[Case]:
    xcsf, tiles = xcsf_c_and_tiles(results, "last", "maze1", TILINGS)
    yield lower("maze1, tile coding", tiles, xcsf, significantly=False)
    xcsf, tiles = xcsf_c_and_tiles(results, "last", "maze4", TILINGS)
    yield lower("maze4, XCSF-C", xcsf, tiles)


def _adaptive_ends_level(results: Results) -> Iterator[Case]:
    for maze, agent in itertools.product(MAZES, SWEEPS):
        xcsf, tiles = variant_and_best_tiles(results, "last", maze, agent)
        yield ratio(f"{maze}, {NAMES[agent]}", xcsf, tiles, high=1.15)


def _adaptive_starts_faster(results: Results) -> Iterator[Case]:
    for maze, agent in itertools.product(("maze1", "maze2"), SWEEPS):
        xcsf, tiles = variant_and_best_tiles(results, "first", maze, agent)
        yield lower(f"{maze}, {NAMES[agent]}", xcsf, tiles)


def _adaptive_starts_slower(results: Results) -> Iterator[Case]:
    for agent in SWEEPS:
        xcsf, tiles = variant_and_best_tiles(results, "first", "maze3", agent)
        name = f"tile coding against {NAMES[agent]}"
        yield lower(name, tiles, xcsf, significantly=agent == "xcsf_rc")


def _coarse_r_fails(results: Results) -> Iterator[Case]:
    for maze, r in itertools.product(MAZES, COARSE_RESOLUTIONS):
        best_r = best(results, "last", maze, "tile_coding", RESOLUTIONS)
        yield ratio(f"{maze}, {r}", steps(results, "last", maze, "tile_coding", r), best_r, low=5)


def _t_falls_with_difficulty(results: Results) -> Iterator[Case]:
    runs = [results.run(f"env={maze} agent=xcsf_tc") for maze in MAZES]
    shortest = min(run.length for run in runs)  # as t may go on falling in a longer run
    t_by_maze = [run.curves("mean_tilings")[:, run.points.searchsorted(shortest)] for run in runs]
    maze_numbers = np.repeat(np.arange(len(MAZES)), [len(t) for t in t_by_maze])
    # If every t is the same, τ and p are NaN. Then 1 for both makes the case fail.
    tau, p = np.nan_to_num(stats.kendalltau(maze_numbers, np.concatenate(t_by_maze)), nan=1.0)
    means = ", ".join(f"{t.mean():.4g}" for t in t_by_maze)
    evidence = f"{means} (Kendall's τ = {tau:.2f}, p {p_value(p)})"
    yield Case("maze1 to maze4", evidence, bool(tau < 0 and p < ALPHA))


def _r_falls(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        final, peak = final_and_peak_r(results, maze)
        yield both(lower(maze, final, peak, paired=True), ratio("that is", final, peak, high=0.9))


def _r_settles(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        yield between(maze, evolved(results, maze, "xcsf_rc")[:, -1], low=0.04, high=0.06)


def _variants_are_alike(results: Results) -> Iterator[Case]:
    for measure, maze in itertools.product(("first", "last"), MAZES):
        if (measure, maze) != ("first", "maze3"):
            worst_variant, best_variant = worst_and_best_variant(results, measure, maze)
            yield ratio(f"{maze}, {measure}", worst_variant, best_variant, high=1.25)


CLAIMS = [
    Claim(
        "XCSF-C starts faster than tile coding at equal t (6.1).",
        "XCSF-C's first tests take significantly fewer steps, averaged over the five t. Each maze "
        "is a case.",
        _xcsf_c_starts_faster,
    ),
    Claim(
        "XCSF-C is better than tile coding at a poor t (6.1).",
        "XCSF-C's curve is significantly lower, averaged over the four t that are not tile "
        "coding's best. The cases are maze2 to maze4.",
        _xcsf_c_is_better_at_a_poor_t,
    ),
    Claim(
        "A large t harms tile coding in the harder mazes (6.1).",
        "t = 256 ends with at least 1.5 times the steps of the best t. The cases are maze3 and "
        "maze4.",
        _large_t_harms_tile_coding,
    ),
    Claim(
        "A large t hardly harms XCSF-C (6.1).",
        "t = 256 ends with at most 1.5 times the steps of the best t. Each maze is a case.",
        _large_t_hardly_harms_xcsf_c,
    ),
    Claim(
        "A single tiling ends worst (6.1).",
        "t = 1 ends with more steps than any other t, and significantly more than their mean. The "
        "cases are the five pairs of maze and system in which the paper's own table shows this.",
        _one_tiling_ends_worst,
    ),
    Claim(
        "Tile coding ends better than XCSF-C in maze1, and worse in maze4 (6.1).",
        "The claimed winner ends with fewer steps, averaged over the five t. The difference must "
        "be significant only in maze4, as it is in the paper's own table.",
        _winner_depends_on_the_maze,
    ),
    Claim(
        "XCSF-TC and XCSF-RC end level with the best tile coding (6.2, 6.3).",
        "The variant ends with at most 15% more steps than tile coding at its best t (for XCSF-TC) "
        "or its best r (for XCSF-RC). Each pair of maze and variant is a case.",
        _adaptive_ends_level,
    ),
    Claim(
        "XCSF-TC and XCSF-RC start faster than the best tile coding in maze1 and maze2 (6.2, 6.3).",
        "The variant's first tests take significantly fewer steps. Each pair of maze and variant "
        "is a case.",
        _adaptive_starts_faster,
    ),
    Claim(
        "XCSF-TC and XCSF-RC start slower than the best tile coding in maze3 (6.2, 6.3).",
        "The variant's first tests take more steps. The difference must be significant only for "
        "XCSF-RC, since the paper claims that only for XCSF-RC.",
        _adaptive_starts_slower,
    ),
    Claim(
        "Tile coding fails with a coarse resolution (6.3).",
        "Tile coding ends with at least 5 times the steps of its best r. The cases are r = 0.1 and "
        "r = 0.2 in each maze.",
        _coarse_r_fails,
    ),
    Claim(
        "The harder the maze, the fewer tilings XCSF-TC evolves (6.2).",
        "Over all seeds, the mean t has a significant, negative rank correlation with the maze's "
        "number. In every maze, t is taken at the episode where the shortest run ends.",
        _t_falls_with_difficulty,
    ),
    Claim(
        "The resolution that XCSF-RC evolves falls during learning (6.3).",
        "The final mean r is significantly below its peak, and by at least a tenth. Each maze is a "
        "case.",
        _r_falls,
    ),
    Claim(
        "The resolution that XCSF-RC evolves settles near 0.05 (6.3).",
        "The final mean r lies between 0.04 and 0.06. Each maze is a case.",
        _r_settles,
    ),
    Claim(
        "The three adaptive variants perform alike (6.4).",
        "The worst variant takes at most 25% more steps than the best. The cases are the first and "
        "the last tests in each maze, except the first tests in maze3.",
        _variants_are_alike,
    ),
    Claim(
        "The evolved t and r differ between parts of a maze (abstract, 7).",
        "XCSF-RTC's even seeds pick the quarter of the maze with the lowest values, and the "
        "quarter with the highest. In its odd seeds, the first quarter has significantly lower "
        "values than the second. The cases are t and r in each maze.",
        differ_by_place,
    ),
]
