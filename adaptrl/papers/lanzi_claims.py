"""The claims of Lanzi and Loiacono. Where their tables bear on a rule, their numbers pass it."""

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
SWEEPS = {"xcsf_tc": TILINGS, "xcsf_rc": RESOLUTIONS}  # tile coding's sweep to compare with


def steps(results: Results, measure: str, maze: str, agent: str, setting: str = "") -> Array:
    return results.run(f"env={maze} agent={agent} {setting}").scores(measure)


def best(results: Results, measure: str, maze: str, agent: str, settings: Iterable[str]) -> Array:
    samples = (steps(results, measure, maze, agent, setting) for setting in settings)
    return min(samples, key=lambda sample: float(sample.mean()))


def pooled(results: Results, measure: str, maze: str, agent: str, settings: Iterable[str]) -> Array:
    """Each seed's mean over some settings."""
    samples = [steps(results, measure, maze, agent, setting) for setting in settings]
    return np.asarray(np.mean(samples, axis=0))


def against_tiles(
    results: Results, measure: str, maze: str, settings: Iterable[str]
) -> tuple[Array, Array]:
    """The scores of XCSF-C and of tile coding, each averaged over some settings."""
    return (
        pooled(results, measure, maze, "xcsf_c", settings),
        pooled(results, measure, maze, "tile_coding", settings),
    )


def against_best(results: Results, measure: str, maze: str, agent: str) -> tuple[Array, Array]:
    """The scores of an adaptive XCSF, and of the best tile coding in its sweep."""
    tiles = best(results, measure, maze, "tile_coding", SWEEPS[agent])
    return steps(results, measure, maze, agent), tiles


def poor_tilings(results: Results, maze: str, settings: Iterable[str]) -> list[str]:
    """The settings other than the one with which tile coding does best."""
    means = {t: steps(results, "curve", maze, "tile_coding", t).mean() for t in settings}
    return sorted(means, key=means.__getitem__)[1:]


def evolved(results: Results, maze: str, agent: str) -> Array:
    """The curves, as (seeds, points), of XCSF-TC's mean t or of XCSF-RC's mean r."""
    column = "mean_tilings" if agent == "xcsf_tc" else "mean_resolution"
    return results.run(f"env={maze} agent={agent}").curves(column)


def xcsf_c_starts_faster(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        yield lower(maze, *against_tiles(results, "first", maze, TILINGS))


def xcsf_c_is_better_at_a_poor_t(results: Results) -> Iterator[Case]:
    for maze in MAZES[1:]:
        poor = poor_tilings(results, maze, TILINGS)
        yield lower(maze, *against_tiles(results, "curve", maze, poor))


def large_t(results: Results, maze: str, agent: str, **bounds: float) -> Case:
    large = steps(results, "last", maze, agent, TILINGS[-1])
    return ratio(maze, large, best(results, "last", maze, agent, TILINGS), **bounds)


def one_tiling_ends_worst(results: Results) -> Iterator[Case]:
    for maze, agent in [
        *itertools.product(MAZES[:2], ("tile_coding", "xcsf_c")),
        ("maze3", "xcsf_c"),
    ]:
        one, *others = (steps(results, "last", maze, agent, t) for t in TILINGS)
        worst = max(others, key=lambda sample: float(sample.mean()))
        yield both(
            lower(f"{maze}, {NAMES[agent]}", np.mean(others, axis=0), one),
            ratio("the worst of the others", worst, one, high=1),
        )


def winners(results: Results) -> Iterator[Case]:
    xcsf, tiles = against_tiles(results, "last", "maze1", TILINGS)
    yield lower("maze1, tile coding", tiles, xcsf, significantly=False)
    yield lower("maze4, XCSF-C", *against_tiles(results, "last", "maze4", TILINGS))


def adaptive_ends_level(results: Results) -> Iterator[Case]:
    for maze, agent in itertools.product(MAZES, SWEEPS):
        yield ratio(
            f"{maze}, {NAMES[agent]}", *against_best(results, "last", maze, agent), high=1.15
        )


def adaptive_starts_faster(results: Results) -> Iterator[Case]:
    for maze, agent in itertools.product(MAZES[:2], SWEEPS):
        yield lower(f"{maze}, {NAMES[agent]}", *against_best(results, "first", maze, agent))


def adaptive_starts_slower(results: Results) -> Iterator[Case]:
    for agent in SWEEPS:
        xcsf, tiles = against_best(results, "first", "maze3", agent)
        yield lower(f"tile coding against {NAMES[agent]}", tiles, xcsf, agent == "xcsf_rc")


def coarse_r_fails(results: Results) -> Iterator[Case]:
    for maze, r in itertools.product(MAZES, RESOLUTIONS[-2:]):
        fine = best(results, "last", maze, "tile_coding", RESOLUTIONS)
        yield ratio(f"{maze}, {r}", steps(results, "last", maze, "tile_coding", r), fine, low=5)


def t_falls_with_difficulty(results: Results) -> Iterator[Case]:
    runs = [results.run(f"env={maze} agent=xcsf_tc") for maze in MAZES]
    shortest = min(run.length for run in runs)  # as t may go on falling in a longer run
    ends = [run.curves("mean_tilings")[:, run.points.searchsorted(shortest)] for run in runs]
    numbers = np.repeat(np.arange(len(MAZES)), [len(own) for own in ends])
    means = ", ".join(f"{own.mean():.4g}" for own in ends)
    tau, p = np.nan_to_num(stats.kendalltau(numbers, np.concatenate(ends)), nan=1.0)
    evidence = f"{means} (Kendall's τ = {tau:.2f}, p {p_value(p)})"
    yield Case("maze1 to maze4", evidence, bool(tau < 0 and p < ALPHA))


def end_and_peak(results: Results, maze: str) -> tuple[Array, Array]:
    """XCSF-RC's mean r at the end, and where its mean over seeds is highest."""
    curves = evolved(results, maze, "xcsf_rc")
    return curves[:, -1], curves[:, curves.mean(axis=0).argmax()]


def r_falls(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        pair = end_and_peak(results, maze)
        yield both(lower(maze, *pair, paired=True), ratio("that is", *pair, high=0.9))


def r_settles(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        yield between(maze, evolved(results, maze, "xcsf_rc")[:, -1], 0.04, 0.06)


def worst_and_best_variant(results: Results, measure: str, maze: str) -> tuple[Array, Array]:
    samples = (steps(results, measure, maze, agent) for agent in ADAPTIVE)
    ranked = sorted(samples, key=lambda sample: float(sample.mean()))
    return ranked[-1], ranked[0]


def variants_are_alike(results: Results) -> Iterator[Case]:
    for measure, maze in itertools.product(("first", "last"), MAZES):
        if (measure, maze) != ("first", "maze3"):
            pair = worst_and_best_variant(results, measure, maze)
            yield ratio(f"{maze}, {measure}", *pair, high=1.25)


CLAIMS = [
    Claim(
        "XCSF-C starts faster than tile coding at equal t (6.1).",
        "over the five t, its first tests take significantly fewer steps; for each maze",
        xcsf_c_starts_faster,
    ),
    Claim(
        "XCSF-C is better than tile coding at a poor t (6.1).",
        "over the four t that are not tile coding's best, its curve is significantly lower; for "
        "maze2 to maze4",
        xcsf_c_is_better_at_a_poor_t,
    ),
    Claim(
        "A large t harms tile coding in the harder mazes (6.1).",
        "t = 256 ends at 1.5 times the steps of the best t, or more; for maze3 and maze4",
        lambda results: [large_t(results, maze, "tile_coding", low=1.5) for maze in MAZES[2:]],
    ),
    Claim(
        "A large t hardly harms XCSF-C (6.1).",
        "t = 256 ends within 1.5 times the steps of the best t; for each maze",
        lambda results: [large_t(results, maze, "xcsf_c", high=1.5) for maze in MAZES],
    ),
    Claim(
        "One tiling ends worst (6.1).",
        "t = 1 ends above each other t, and significantly above their mean; for the five pairs of "
        "maze and system in which the paper's own table shows it",
        one_tiling_ends_worst,
    ),
    Claim(
        "Tile coding ends better than XCSF-C in maze1, and worse in maze4 (6.1).",
        "over the five t, the winner ends at fewer steps; in maze4 significantly, as only there "
        "the paper's own table does",
        winners,
    ),
    Claim(
        "XCSF-TC and XCSF-RC end level with the best tile coding (6.2, 6.3).",
        "it ends at most 15% above the best t, or for XCSF-RC the best r; for each maze and both",
        adaptive_ends_level,
    ),
    Claim(
        "They start faster than the best tile coding in maze1 and maze2 (6.2, 6.3).",
        "its first tests take significantly fewer steps; for each maze and variant",
        adaptive_starts_faster,
    ),
    Claim(
        "They start slower than the best tile coding in maze3 (6.2, 6.3).",
        "its first tests take more steps; for XCSF-RC significantly, as only for it the paper "
        "says so",
        adaptive_starts_slower,
    ),
    Claim(
        "Tile coding fails with a coarse resolution (6.3).",
        "it ends at 5 times the steps of the best r, or more; for each maze, at r = 0.1 and 0.2",
        coarse_r_fails,
    ),
    Claim(
        "The harder the maze, the fewer tilings XCSF-TC evolves (6.2).",
        "over all seeds, the mean t at the end of the shortest run has a significant, negative "
        "rank correlation with the maze's number",
        t_falls_with_difficulty,
    ),
    Claim(
        "The resolution that XCSF-RC evolves falls during learning (6.3).",
        "the final mean r is below its peak, significantly and by a tenth or more; for each maze",
        r_falls,
    ),
    Claim(
        "That resolution settles near 0.05 (6.3).",
        "the final mean r lies between 0.04 and 0.06; for each maze",
        r_settles,
    ),
    Claim(
        "The three adaptive variants are alike (6.4).",
        "the worst is within 25% of the best; for the first and last tests of each maze, but for "
        "the first of maze3",
        variants_are_alike,
    ),
    Claim(
        "The evolved t and r differ by subspace (abstract, 7).",
        "the quarters of the maze where XCSF-RTC's even seeds have their lowest and their highest "
        "values differ significantly, and in that order, in its odd seeds; for each maze, t and r",
        differ_by_place,
    ),
]
