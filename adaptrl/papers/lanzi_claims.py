"""The claims of Lanzi and Loiacono. Where their tables bear on a rule, their numbers pass it."""

import itertools
from collections.abc import Iterable, Iterator

from adaptrl.core.arrays import Array
from adaptrl.papers.claims import Case, Claim, between, lower, ratio
from adaptrl.papers.lanzi_tables import ADAPTIVE, MAZES
from adaptrl.papers.results import Results

TILINGS = [f"agent.tilings={t}" for t in (1, 4, 16, 64, 256)]
RESOLUTIONS = [f"agent.resolution={r}" for r in (0.0125, 0.025, 0.05, 0.1, 0.2)]


def _steps(results: Results, measure: str, maze: str, agent: str, setting: str = "") -> Array:
    return results.run(f"env={maze} agent={agent} {setting}").scores(measure)


def _best(results: Results, measure: str, maze: str, agent: str, settings: Iterable[str]) -> Array:
    samples = (_steps(results, measure, maze, agent, setting) for setting in settings)
    return min(samples, key=lambda sample: float(sample.mean()))


def _best_tile_coding(results: Results, measure: str, maze: str) -> Array:
    return _best(results, measure, maze, "tile_coding", TILINGS + RESOLUTIONS)


def xcsf_c_starts_faster(results: Results) -> Iterator[Case]:
    for maze, t in itertools.product(MAZES, TILINGS):
        xcsf, tiles = (_steps(results, "first", maze, a, t) for a in ("xcsf_c", "tile_coding"))
        yield lower(f"{maze}, {t}", xcsf, tiles, significantly=False)


def large_t_harms_tile_coding(results: Results) -> Iterator[Case]:
    for maze in MAZES[2:]:
        large = _steps(results, "last", maze, "tile_coding", TILINGS[-1])
        yield ratio(maze, large, _best(results, "last", maze, "tile_coding", TILINGS), low=1.5)


def large_t_spares_xcsf(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        large = _steps(results, "last", maze, "xcsf_c", TILINGS[-1])
        yield ratio(maze, large, _best(results, "last", maze, "xcsf_c", TILINGS), high=1.5)


def adaptive_ends_level(results: Results) -> Iterator[Case]:
    for maze, agent in itertools.product(MAZES, ADAPTIVE):
        ours, best = _steps(results, "last", maze, agent), _best_tile_coding(results, "last", maze)
        yield ratio(f"{maze}, {ADAPTIVE[agent]}", ours, best, high=1.15)


def adaptive_starts_faster(results: Results) -> Iterator[Case]:
    for maze, agent in itertools.product(MAZES[:2], ("xcsf_tc", "xcsf_rc")):
        best = _best_tile_coding(results, "first", maze)
        yield lower(f"{maze}, {ADAPTIVE[agent]}", _steps(results, "first", maze, agent), best)


def adaptive_starts_slower(results: Results) -> Iterator[Case]:
    best = _best_tile_coding(results, "first", "maze3")
    for agent, name in ADAPTIVE.items():
        yield lower(f"tile coding against {name}", best, _steps(results, "first", "maze3", agent))


def coarse_r_fails(results: Results) -> Iterator[Case]:
    for maze, r in itertools.product(MAZES, RESOLUTIONS[-2:]):
        best = _best(results, "last", maze, "tile_coding", RESOLUTIONS)
        yield ratio(f"{maze}, {r}", _steps(results, "last", maze, "tile_coding", r), best, low=5)


def t_falls_with_difficulty(results: Results) -> Iterator[Case]:
    evolved = {
        maze: results.run(f"env={maze} agent=xcsf_tc").curves("mean_tilings")[:, -1]
        for maze in MAZES
    }
    for easier, harder in itertools.combinations(MAZES, 2):
        yield lower(f"{harder} against {easier}", evolved[harder], evolved[easier])


def _resolutions(results: Results, maze: str) -> Array:
    return results.run(f"env={maze} agent=xcsf_rc").curves("mean_resolution")


def r_falls(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        yield lower(maze, _resolutions(results, maze)[:, -1], _resolutions(results, maze)[:, 0])


def r_settles(results: Results) -> Iterator[Case]:
    for maze in MAZES:
        yield between(maze, _resolutions(results, maze)[:, -1], 0.04, 0.06)


CLAIMS = [
    Claim(
        "XCSF-C starts faster than tile coding at equal t (6.1).",
        "its first tests take fewer steps; for each maze and t",
        xcsf_c_starts_faster,
    ),
    Claim(
        "A large t harms tile coding in the harder mazes (6.1).",
        "t = 256 ends at 1.5 times the steps of the best t, or more; for maze3 and maze4",
        large_t_harms_tile_coding,
    ),
    Claim(
        "A large t hardly harms XCSF-C (6.1).",
        "t = 256 ends within 1.5 times the steps of the best t; for each maze",
        large_t_spares_xcsf,
    ),
    Claim(
        "Adaptive XCSF ends level with the best tile coding (6.2 to 6.4).",
        "it ends at most 15% above the best of the nine settings; for each maze and variant",
        adaptive_ends_level,
    ),
    Claim(
        "XCSF-TC and XCSF-RC start faster than the best tile coding in maze1 and maze2 (6.2, 6.3).",
        "its first tests take significantly fewer steps; for each maze and variant",
        adaptive_starts_faster,
    ),
    Claim(
        "Adaptive XCSF starts slower than the best tile coding in maze3 (6.2 to 6.4).",
        "its first tests take significantly more steps; for each variant",
        adaptive_starts_slower,
    ),
    Claim(
        "Tile coding fails with a coarse resolution (6.3).",
        "it ends at 5 times the steps of the best r, or more; for each maze, at r = 0.1 and 0.2",
        coarse_r_fails,
    ),
    Claim(
        "The harder the maze, the fewer tilings XCSF-TC evolves (6.2).",
        "the final mean t is significantly lower in the later maze; for each pair of mazes",
        t_falls_with_difficulty,
    ),
    Claim(
        "The resolution that XCSF-RC evolves falls during learning (6.3).",
        "the final mean r is significantly below that at the curve's first point; for each maze",
        r_falls,
    ),
    Claim(
        "That resolution settles near 0.05 (6.3).",
        "the final mean r lies between 0.04 and 0.06; for each maze",
        r_settles,
    ),
]
