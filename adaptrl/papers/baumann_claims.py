"""The claims of Baumann, Klerx and Kleine Büning, with a function for each that yields its cases.

`CLAIMS`, at the end, states each claim and its rule.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from adaptrl.agents.parts import positions
from adaptrl.analysis.runs import Run
from adaptrl.core.arrays import Array
from adaptrl.papers.baumann_runs import (
    GNG_Q,
    GNG_Q_PLUS,
    INSERTION_INTERVALS,
    SWEEPS,
    TORQUES,
    in_world,
    neurons,
    on_acrobot,
    oscillation,
    settling,
    steps_during,
    with_setting,
)
from adaptrl.papers.claims import Case, Claim, between, both, either, lower, ratio
from adaptrl.papers.published import published
from adaptrl.papers.results import Results

STUCK = 0.99  # the share of tests at the cap from which a policy counts as unable to move


def _published_mean(torque: int, measure: str) -> Array:
    """The paper's result for GNG-Q+ on the acrobot, as an array of one number."""
    rows = published().query(f"agent == 'gng_q_plus' and measure == '{measure}'")
    return np.asarray(rows.loc[rows["setting"] == f"env.torque={torque}", "mean"])


def _unless_stuck(case: Case, grid: Run) -> Case:
    """Return `case`, undecided if nearly all of the grid's last tests run to the cap."""
    if grid.capped("last") >= STUCK:
        return Case(case.name, f"{case.evidence}, but the grid never leaves the cap", None)
    return case


def _if_learned(case: Case, run: Run, good_steps: Array) -> Case:
    """Return `case`, failed if the run ends above twice `good_steps`.

    An agent that never learns is small and steady too.
    """
    return both(case, ratio("its last steps", run.scores("last"), good_steps, high=2))


def _converged(name: str, run: Run, episode: int, good_steps: Array) -> Case:
    """A case that passes if the run learns, and is near its final steps soon after `episode`."""
    soon_after = steps_during(run, episode, episode + 1000)
    return _if_learned(ratio(name, soon_after, run.scores("last"), high=1.25), run, good_steps)


def _sweeps_agree(results: Results) -> Iterator[Case]:
    for sweep in SWEEPS:
        means = {
            value: results.run(with_setting(sweep.setting, value)).scores("area").mean()
            for value in sweep.values
        }
        best, _ = min(means.items(), key=lambda item: item[1])
        evidence = ", ".join(f"{value}: {mean:.4g}" for value, mean in means.items())
        yield Case(sweep.symbol, evidence, best in sweep.best)


def _rare_insertion_is_faster(results: Results) -> Iterator[Case]:
    for larger, smaller in itertools.product((30, 40, 50), (10, 20)):
        rare = results.run(with_setting("insert_every", larger))
        frequent = results.run(with_setting("insert_every", smaller))
        name = f"λ_insert {larger} against {smaller}"
        yield either(
            lower(name, steps_during(rare, 0, 2000), steps_during(frequent, 0, 2000)),
            lower("episodes to settle", settling(rare), settling(frequent)),
        )


def _converges_in_2d(results: Results) -> Iterator[Case]:
    for interval in INSERTION_INTERVALS:
        run = results.run(with_setting("insert_every", interval))
        yield _converged(f"λ_insert {interval}", run, 2000, np.array([run.optimum]))


def _neuron_counts(results: Results) -> Iterator[Case]:
    plus = results.run(GNG_Q_PLUS)
    yield _if_learned(between("GNG-Q+", neurons(plus), high=20), plus, np.array([plus.optimum]))
    yield between("GNG-Q", neurons(results.run(GNG_Q)), low=100)


def _gng_q_leads_early(results: Results) -> Iterator[Case]:
    plus, gng_q = results.run(GNG_Q_PLUS), results.run(GNG_Q)
    yield lower("GNG-Q, up to 1000", steps_during(gng_q, 0, 1000), steps_during(plus, 0, 1000))


def _gng_q_plus_catches_up(results: Results) -> Iterator[Case]:
    plus, gng_q = results.run(GNG_Q_PLUS), results.run(GNG_Q)
    yield ratio("after 1000", steps_during(plus, 1000), steps_during(gng_q, 1000), high=1.05)
    yield ratio("last eighth", plus.scores("last"), gng_q.scores("last"), high=1.05)


def _steadier_in_the_worlds(results: Results) -> Iterator[Case]:
    for name, plus_words, rival_words in [
        ("GNG-Q", GNG_Q_PLUS, GNG_Q),
        ("Fourier", in_world("gng_q_plus", 3), in_world("fourier", 3)),
    ]:
        plus, rival = results.run(plus_words), results.run(rival_words)
        case = lower(f"against {name}", oscillation(plus, 1000), oscillation(rival, 1000))
        yield _if_learned(case, plus, rival.scores("last"))


def _denser_near_the_goal(results: Results) -> Iterator[Case]:
    for name, words in ("GNG-Q+", GNG_Q_PLUS), ("GNG-Q", GNG_Q):
        by_seed = [positions(agent) for agent in results.agents(words)]
        share_far = np.array([(places < 0.5).all(axis=1).mean() for places in by_seed])
        share_near = np.array([(places > 0.5).all(axis=1).mean() for places in by_seed])
        yield lower(f"{name}, far against near", share_far, share_near, paired=True)


def _fourier_leads_early(results: Results) -> Iterator[Case]:
    plus, fourier = results.run(in_world("gng_q_plus", 3)), results.run(in_world("fourier", 3))
    yield lower("Fourier, up to 1000", steps_during(fourier, 0, 1000), steps_during(plus, 0, 1000))
    yield lower("GNG-Q+, after 1000", steps_during(plus, 1000), steps_during(fourier, 1000))
    yield lower("GNG-Q+, last eighth", plus.scores("last"), fourier.scores("last"))


def _fourier_is_costly(results: Results) -> Iterator[Case]:
    plus, fourier = results.run(in_world("gng_q_plus", 3)), results.run(in_world("fourier", 3))
    yield ratio("CPU-seconds", fourier.cpu_seconds(), plus.cpu_seconds(), low=5, high=20)


def _learns_in_4d(results: Results) -> Iterator[Case]:
    run = results.run(in_world("gng_q_plus", 4))
    median = np.median(run.scores("last"), keepdims=True)
    yield ratio("the median seed against the optimum", median, np.array([run.optimum]), high=1.25)


def _acrobot_steps(results: Results) -> Iterator[Case]:
    for torque in TORQUES:
        steps = results.run(on_acrobot("gng_q_plus", torque)).scores("last")
        yield ratio(f"torque {torque}", steps, _published_mean(torque, "last"), high=1.25)


def _acrobot_neurons(results: Results) -> Iterator[Case]:
    for torque in TORQUES:
        run = results.run(on_acrobot("gng_q_plus", torque))
        expected = _published_mean(torque, "neurons")
        case = ratio(f"torque {torque}", neurons(run), expected, high=1.25)
        yield _if_learned(case, run, _published_mean(torque, "last"))


def _acrobot_converges(results: Results) -> Iterator[Case]:
    for torque, episode in {1: 12000, 2: 5000, 5: 1000}.items():
        run = results.run(on_acrobot("gng_q_plus", torque))
        yield _converged(f"torque {torque}", run, episode, _published_mean(torque, "last"))


def _grid_and_gng_q_plus(results: Results, torque: int) -> tuple[Run, Run]:
    return results.run(on_acrobot("grid_q", torque)), results.run(on_acrobot("gng_q_plus", torque))


def _beats_the_grid(results: Results) -> Iterator[Case]:
    for torque in 1, 2:
        grid, plus = _grid_and_gng_q_plus(results, torque)
        case = ratio(f"torque {torque}", grid.scores("last"), plus.scores("last"), low=2)
        yield _unless_stuck(case, grid)


def _grid_wins_at_torque_5(results: Results) -> Iterator[Case]:
    grid, plus = _grid_and_gng_q_plus(results, 5)
    case = ratio("torque 5", grid.scores("last"), plus.scores("last"), low=0.75, high=1)
    yield _unless_stuck(case, grid)


def _steadier_than_the_grid(results: Results) -> Iterator[Case]:
    for torque in TORQUES:
        grid, plus = _grid_and_gng_q_plus(results, torque)
        case = lower(f"torque {torque}", oscillation(plus), oscillation(grid), significantly=False)
        yield _unless_stuck(_if_learned(case, plus, grid.scores("last")), grid)


CLAIMS = [
    Claim(
        "In 2-D, the best ε is 0.01 or 0.05, the best ε_b 0.05, and the best ω 0.55 to 0.65 (5.3).",
        "Among the values that the paper tries, one that it calls best takes the fewest steps over "
        "the whole run. Each setting is a case.",
        _sweeps_agree,
    ),
    Claim(
        "With a larger λ_insert, GNG-Q+ converges faster (5.3).",
        "The larger λ_insert takes significantly fewer steps up to episode 2000, or settles below "
        "twice the optimum significantly earlier. The cases set each of 30, 40 and 50 against each "
        "of 10 and 20.",
        _rare_insertion_is_faster,
    ),
    Claim(
        "With any λ_insert, GNG-Q+ has converged after about 2000 episodes (5.3).",
        "The next 1000 episodes take at most 25% more steps than the end of the run, and the run "
        "ends within twice the optimum. Each λ_insert is a case.",
        _converges_in_2d,
    ),
    Claim(
        "GNG-Q+ needs at most 20 neurons, and GNG-Q more than 100 (5.4).",
        "The final number of neurons is within that bound. GNG-Q+ must also end within twice the "
        "optimal steps. Each agent is a case.",
        _neuron_counts,
    ),
    Claim(
        "GNG-Q learns slightly faster than GNG-Q+ at first (5.4).",
        "GNG-Q takes significantly fewer steps up to episode 1000.",
        _gng_q_leads_early,
    ),
    Claim(
        "After 1000 episodes, GNG-Q+ is as good as GNG-Q or better (5.4).",
        "GNG-Q+ takes at most 5% more steps than GNG-Q. The cases are all episodes after the first "
        "1000, and the last eighth of the run.",
        _gng_q_plus_catches_up,
    ),
    Claim(
        "After 1000 episodes, GNG-Q+ is more stable than GNG-Q, and in 3-D than the Fourier basis "
        "(5.4, 5.5.1).",
        "A seed's sd over time is significantly lower for GNG-Q+ than for the rival, and GNG-Q+ "
        "ends within twice the rival's steps. Each rival is a case.",
        _steadier_in_the_worlds,
    ),
    Claim(
        "Neurons are denser near the goal (5.4).",
        "The quarter of the square that holds the goal has a significantly larger share of the "
        "neurons than the opposite quarter. Each agent is a case.",
        _denser_near_the_goal,
    ),
    Claim(
        "In 3-D, the Fourier basis leads for 1000 episodes, and GNG-Q+ from then on (5.5.1).",
        "The claimed leader takes significantly fewer steps. The cases are the first 1000 "
        "episodes, all later ones, and the last eighth of the run.",
        _fourier_leads_early,
    ),
    Claim(
        "The Fourier basis takes about ten times as long to compute as GNG-Q+ (5.5.1).",
        "A seed of the Fourier basis takes 5 to 20 times as much CPU time in our code, tests "
        "included.",
        _fourier_is_costly,
    ),
    Claim(
        "GNG-Q+ learns a nearly optimal policy in four dimensions, with eight actions (6).",
        "In the 4-D world, the median seed ends within 25% of the optimum.",
        _learns_in_4d,
    ),
    Claim(
        "GNG-Q+ swings the acrobot up in about 118, 33 and 16 steps, at torques 1, 2 and 5 "
        "(5.5.2).",
        "GNG-Q+ ends with at most 25% more steps than that. Each torque is a case.",
        _acrobot_steps,
    ),
    Claim(
        "At those torques, GNG-Q+ needs about 61, 30 and 18 neurons (5.5.2).",
        "GNG-Q+ ends with at most 25% more neurons than that, and within twice the paper's steps. "
        "Each torque is a case.",
        _acrobot_neurons,
    ),
    Claim(
        "At those torques, GNG-Q+ has a good policy after 12000, 5000 and 1000 episodes (5.5.2).",
        "The next 1000 episodes take at most 25% more steps than the end of the run, and the run "
        "ends within twice the paper's steps. Each torque is a case.",
        _acrobot_converges,
    ),
    Claim(
        "GNG-Q+ beats a grid of equal thirds by a factor of two at torques 1 and 2 (5.5.2).",
        "The grid ends with at least twice the steps of GNG-Q+. Each torque is a case, which is "
        "undecided if the grid never leaves the cap on steps.",
        _beats_the_grid,
    ),
    Claim(
        "At torque 5, the grid ends slightly better than GNG-Q+ (5.5.2).",
        "The grid ends with 0 to 25% fewer steps than GNG-Q+.",
        _grid_wins_at_torque_5,
    ),
    Claim(
        "GNG-Q+ oscillates less than the grid (5.5.2).",
        "A seed's sd over the last 5000 episodes is lower for GNG-Q+, and GNG-Q+ ends within twice "
        "the grid's steps. Each torque is a case, which is undecided if the grid never leaves the "
        "cap on steps.",
        _steadier_than_the_grid,
    ),
]
