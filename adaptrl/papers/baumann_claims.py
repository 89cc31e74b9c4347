"""The claims of Baumann, Klerx and Kleine Büning, and the runs that they are about."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from adaptrl.agents.parts import positions
from adaptrl.analysis.runs import Run
from adaptrl.core.arrays import Array
from adaptrl.papers.claims import Case, Claim, between, both, either, lower, ratio
from adaptrl.papers.published import published
from adaptrl.papers.results import Results

TORQUES, DYNAMICS = (1, 2, 5), ("sutton", "rl_library")
SQUARE = "env=continuous_world agent=gng_q_plus agent.{}={}"
INSERTION = SQUARE.format("insert_every", "{}")
GNG_Q = "env=continuous_world agent=gng_q agent.discount=0.95 agent.exploration=0.05"
GNG_Q_PLUS = GNG_Q.replace("gng_q", "gng_q_plus")
CUBE = "env=continuous_world env.dims=3 agent={}"
FOUR_D = "env=continuous_world env.dims=4 agent=gng_q_plus"
ACROBOT = "env=acrobot agent=gng_q_plus env.torque={} env.dynamics={}"
GUESS = "rl_library"  # at the paper's dynamics; it is the closer one at torque 1
GRID = ACROBOT.replace("gng_q_plus", "grid_q")
# Section 5.3, by setting: its symbol, the values that were tried, and those that did best.
SWEEPS = {
    "exploration": ("ε", (0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4), (0.01, 0.05)),
    "move_rate": ("ε_b", (0.01, 0.025, 0.05), (0.05,)),
    "rate_decay": ("ω", (0.51, 0.55, 0.6, 0.65, 0.7), (0.55, 0.6, 0.65)),
}
STUCK = 0.99  # the share of tests at the cap from which a policy counts as unable to move


def _during(places: Array, start: float, stop: float) -> Array:
    """A mask of the places in (start, stop], or of the last place if none is in that span."""
    inside = (start < places) & (places <= stop)
    return inside if inside.any() else places == places[-1]


def steps_during(run: Run, start: float, stop: float = math.inf) -> Array:
    """Each seed's mean over a span of its curve."""
    return np.asarray(run.curves()[:, _during(run.points, start, stop)].mean(axis=1))


def oscillation(run: Run, start: float | None = None) -> Array:
    """Each seed's sd over its rounds of tests after `start`; by default, in the last window."""
    rounds = run.sampled()
    places = run.seeds[0].spacing.sample_every * np.arange(1, rounds.shape[1] + 1)
    start = run.length - run.window if start is None else start
    is_finished = [not seed.diverged for seed in run.seeds]
    return np.asarray(rounds[is_finished][:, _during(places, start, math.inf)].std(axis=1))


def settling(run: Run) -> Array:
    """The last point at which each seed's curve is above twice the optimum, or 0."""
    assert run.optimum
    return np.asarray((run.points * (run.curves() > 2 * run.optimum)).max(axis=1))


def neurons(run: Run) -> Array:
    return run.curves("neurons")[:, -1]


def _printed(torque: int, measure: str) -> Array:
    rows = published().query(f"agent == 'gng_q_plus' and measure == '{measure}'")
    return np.asarray(rows.loc[rows["setting"] == f"env.torque={torque}", "mean"])


def _unless_stuck(case: Case, grid: Run) -> Case:
    if grid.capped("last") >= STUCK:
        return Case(case.name, f"{case.evidence}, but the grid never leaves the cap", None)
    return case


def _if_learned(case: Case, run: Run, good: Array) -> Case:
    """Return `case`, failed if the run ends above twice the steps in `good`.

    An agent that never learns is small and steady too.
    """
    return both(case, ratio("its last steps", run.scores("last"), good, high=2))


def sweeps_agree(results: Results) -> Iterator[Case]:
    for setting, (symbol, values, chosen) in SWEEPS.items():
        means = {v: results.run(SQUARE.format(setting, v)).scores("area").mean() for v in values}
        evidence = ", ".join(f"{value}: {mean:.4g}" for value, mean in means.items())
        yield Case(symbol, evidence, min(means, key=means.__getitem__) in chosen)


def rare_insertion_is_faster(results: Results) -> Iterator[Case]:
    for pair in itertools.product((30, 40, 50), (10, 20)):
        rare, often = (results.run(INSERTION.format(n)) for n in pair)
        early = steps_during(rare, 0, 2000), steps_during(often, 0, 2000)
        yield either(
            lower("λ_insert {} against {}".format(*pair), *early),
            lower("episodes to settle", settling(rare), settling(often)),
        )


def _converged(name: str, run: Run, episodes: int, good: Array) -> Case:
    then, last = steps_during(run, episodes, episodes + 1000), run.scores("last")
    return _if_learned(ratio(name, then, last, high=1.25), run, good)


def square_converges(results: Results) -> Iterator[Case]:
    for n in 10, 20, 30, 40, 50:
        run = results.run(INSERTION.format(n))
        yield _converged(f"λ_insert {n}", run, 2000, np.array([run.optimum]))


def neuron_counts(results: Results) -> Iterator[Case]:
    run = results.run(GNG_Q_PLUS)
    yield _if_learned(between("GNG-Q+", neurons(run), high=20), run, np.array([run.optimum]))
    yield between("GNG-Q", neurons(results.run(GNG_Q)), low=100)


def gng_q_leads_early(results: Results) -> Iterator[Case]:
    plus, old = results.run(GNG_Q_PLUS), results.run(GNG_Q)
    yield lower("GNG-Q, up to 1000", steps_during(old, 0, 1000), steps_during(plus, 0, 1000))


def gng_q_plus_catches_up(results: Results) -> Iterator[Case]:
    plus, old = results.run(GNG_Q_PLUS), results.run(GNG_Q)
    yield ratio("after 1000", steps_during(plus, 1000), steps_during(old, 1000), high=1.05)
    yield ratio("last eighth", plus.scores("last"), old.scores("last"), high=1.05)


def steadier_in_the_worlds(results: Results) -> Iterator[Case]:
    rivals = {
        "GNG-Q": (GNG_Q_PLUS, GNG_Q),
        "Fourier": (CUBE.format("gng_q_plus"), CUBE.format("fourier")),
    }
    for name, pair in rivals.items():
        ours, theirs = map(results.run, pair)
        case = lower(f"against {name}", oscillation(ours, 1000), oscillation(theirs, 1000))
        yield _if_learned(case, ours, theirs.scores("last"))


def denser_near_the_goal(results: Results) -> Iterator[Case]:
    for name, words in ("GNG-Q+", GNG_Q_PLUS), ("GNG-Q", GNG_Q):
        places = [positions(agent) for agent in results.agents(words)]
        far = np.array([(own < 0.5).all(axis=1).mean() for own in places])
        near = np.array([(own > 0.5).all(axis=1).mean() for own in places])
        yield lower(f"{name}, far against near", far, near, paired=True)


def fourier_leads_early(results: Results) -> Iterator[Case]:
    gas, fourier = (results.run(CUBE.format(agent)) for agent in ("gng_q_plus", "fourier"))
    yield lower("Fourier, up to 1000", steps_during(fourier, 0, 1000), steps_during(gas, 0, 1000))
    yield lower("GNG-Q+, after 1000", steps_during(gas, 1000), steps_during(fourier, 1000))
    yield lower("GNG-Q+, last eighth", gas.scores("last"), fourier.scores("last"))


def fourier_is_costly(results: Results) -> Iterator[Case]:
    fourier, gas = (results.run(CUBE.format(a)).cpu_seconds() for a in ("fourier", "gng_q_plus"))
    yield ratio("CPU-seconds", fourier, gas, 5, 20)


def learns_in_four_dimensions(results: Results) -> Iterator[Case]:
    run = results.run(FOUR_D)
    median = np.median(run.scores("last"), keepdims=True)
    yield ratio("the median seed against the optimum", median, np.array([run.optimum]), high=1.25)


def as_published(results: Results, measure: str) -> Iterator[Case]:
    for torque in TORQUES:
        run = results.run(ACROBOT.format(torque, GUESS))
        ours = neurons(run) if measure == "neurons" else run.scores(measure)
        case = ratio(f"torque {torque}", ours, _printed(torque, measure), high=1.25)
        yield _if_learned(case, run, _printed(torque, "last")) if measure == "neurons" else case


def acrobot_converges(results: Results) -> Iterator[Case]:
    for torque, episodes in {1: 12000, 2: 5000, 5: 1000}.items():
        run = results.run(ACROBOT.format(torque, GUESS))
        yield _converged(f"torque {torque}", run, episodes, _printed(torque, "last"))


def _grids(results: Results, *torques: int) -> Iterator[tuple[str, Run, Run]]:
    for torque in torques:
        grid, gas = (results.run(words.format(torque, GUESS)) for words in (GRID, ACROBOT))
        yield f"torque {torque}", grid, gas


def beats_grid(results: Results) -> Iterator[Case]:
    for name, grid, gas in _grids(results, 1, 2):
        yield _unless_stuck(ratio(name, grid.scores("last"), gas.scores("last"), low=2), grid)


def grid_wins_when_strong(results: Results) -> Iterator[Case]:
    for name, grid, gas in _grids(results, 5):
        yield _unless_stuck(ratio(name, grid.scores("last"), gas.scores("last"), 0.75, 1), grid)


def steadier_than_the_grid(results: Results) -> Iterator[Case]:
    for name, grid, gas in _grids(results, *TORQUES):
        case = lower(name, oscillation(gas), oscillation(grid), significantly=False)
        yield _unless_stuck(_if_learned(case, gas, grid.scores("last")), grid)


CLAIMS = [
    Claim(
        "In 2-D, the best ε is 0.01 or 0.05, the best ε_b 0.05, and the best ω 0.55 to 0.65 (5.3).",
        "of the paper's values, one of those has the fewest steps over the run; for each sweep",
        sweeps_agree,
    ),
    Claim(
        "A larger λ_insert converges faster (5.3).",
        "it takes significantly fewer steps up to episode 2000, or settles below twice the "
        "optimum significantly earlier; for 30, 40, 50 against 10, 20",
        rare_insertion_is_faster,
    ),
    Claim(
        "With any λ_insert, it has converged after about 2000 episodes (5.3).",
        "the next 1000 episodes are within 25% of the end, and that within twice the optimum; for "
        "each λ_insert",
        square_converges,
    ),
    Claim(
        "GNG-Q+ needs at most 20 neurons, and GNG-Q more than 100 (5.4).",
        "the final count is within that bound, and GNG-Q+ ends within twice the optimal steps; "
        "for each agent",
        neuron_counts,
    ),
    Claim(
        "GNG-Q learns slightly faster than GNG-Q+ at first (5.4).",
        "it takes significantly fewer steps up to episode 1000",
        gng_q_leads_early,
    ),
    Claim(
        "After 1000 episodes, GNG-Q+ is as good as GNG-Q or better (5.4).",
        "it takes at most 5% more steps; after episode 1000, and in the last eighth",
        gng_q_plus_catches_up,
    ),
    Claim(
        "From then on, GNG-Q+ is more stable than GNG-Q, and in 3-D than Fourier (5.4, 5.5.1).",
        "a seed's sd over time is significantly lower, and it ends within twice the rival's steps; "
        "for each rival",
        steadier_in_the_worlds,
    ),
    Claim(
        "Neurons are denser near the goal (5.4).",
        "the quarter of the square with the goal has a significantly larger share of them than "
        "the opposite one; for each agent",
        denser_near_the_goal,
    ),
    Claim(
        "In 3-D, Fourier leads for 1000 episodes, and GNG-Q+ from then on (5.5.1).",
        "the leader takes significantly fewer steps; up to episode 1000, after it, and in the "
        "last eighth",
        fourier_leads_early,
    ),
    Claim(
        "Fourier takes about ten times as long to compute (5.5.1).",
        "a seed takes 5 to 20 times the CPU time, in our code and with its tests",
        fourier_is_costly,
    ),
    Claim(
        "GNG-Q+ learns a nearly optimal policy in four dimensions, with eight actions (6).",
        "in the 4-D world, the median seed ends within 25% of the optimum",
        learns_in_four_dimensions,
    ),
    Claim(
        "It swings the acrobot up in about 118, 33 and 16 steps (5.5.2).",
        "it ends at most 25% above that; for each torque",
        lambda results: as_published(results, "last"),
    ),
    Claim(
        "For that it needs about 61, 30 and 18 neurons (5.5.2).",
        "it ends at most 25% above that, and within twice the paper's steps; for each torque",
        lambda results: as_published(results, "neurons"),
    ),
    Claim(
        "It has a good policy after 12000, 5000 and 1000 episodes (5.5.2).",
        "the next 1000 episodes are within 25% of the end, and that within twice the paper's; for "
        "each torque",
        acrobot_converges,
    ),
    Claim(
        "It beats a grid of equal thirds by a factor of two at torques 1 and 2 (5.5.2).",
        "the grid ends at twice the steps or more; for each torque, unless the grid never "
        "leaves the cap",
        beats_grid,
    ),
    Claim(
        "At torque 5, the grid ends slightly better (5.5.2).",
        "it ends at up to 25% fewer steps",
        grid_wins_when_strong,
    ),
    Claim(
        "GNG-Q+ oscillates less than the grid (5.5.2).",
        "a seed's sd over the last 5000 episodes is lower, and it ends within twice the grid's "
        "steps; for each torque, unless the grid never leaves the cap",
        steadier_than_the_grid,
    ),
]
