"""`adaptrl figures`. Runs are tiny; verdicts are tried on the papers' numbers."""

import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from reports import only_comparison, write_run
from scipy import stats
from support import adaptrl, job

import adaptrl as api
from adaptrl.analysis import optimal
from adaptrl.config.catalogue import Catalogue
from adaptrl.core.errors import DIVERGENCE, UserError
from adaptrl.core.metric import Metric
from adaptrl.engine.trainer import Trainer
from adaptrl.papers import baumann, lanzi, robustness
from adaptrl.papers.auto import episodes_needed
from adaptrl.papers.baumann_runs import on_acrobot, oscillation, settling
from adaptrl.papers.claims import Case, Claim, lower, verdict
from adaptrl.papers.open_points import OpenPoint
from adaptrl.papers.published import published
from adaptrl.papers.results import Results
from adaptrl.papers.suite import Item, Suite, choose, require
from adaptrl.present import publish
from adaptrl.present.pictures import voronoi

TINY = ["protocol.episodes=2", "protocol.max_steps=4", "protocol.max_test_steps=4", "workers=1"]
TINY += ["protocol.tests=1"]


pytestmark = pytest.mark.usefixtures("nothing_new_compiled")


def planned(word, seeds, readings=()):
    require(choose([word], readings), results := Results([], Catalogue()), seeds)
    return {job.title: len(job.seeds) for job in results.jobs.values()}


def diverge_if(monkeypatch, is_unstable):
    advance = Trainer.advance

    def diverge(self):
        if is_unstable(self):
            raise UserError(f"{DIVERGENCE} in learning episode 2; lower it")
        return advance(self)

    monkeypatch.setattr(Trainer, "advance", diverge)


def test_every_table_and_figure_of_both_papers_is_made(monkeypatch):
    def skip_rendering(figure, stem):
        assert all(axes.get_xlabel() and axes.get_ylabel() for axes in figure.axes)
        stem.parent.mkdir(exist_ok=True)
        stem.with_suffix(".png").touch()
        return stem.with_suffix(".png")

    monkeypatch.setattr(publish, "save", skip_rendering)
    monkeypatch.setattr(optimal, "MAX_POINTS", 5)
    for module in lanzi, voronoi:
        monkeypatch.setattr(module, "PIXELS", 20)
    adaptrl("figures", "--seeds", "1", *TINY)
    out = Path("runs/figures")
    wanted = [f"lanzi/figure{n}.png" for n in range(2, 11)]
    wanted += [f"baumann/figure{n}.png" for n in range(3, 12)]
    tables = [f"lanzi/table{n}{part}" for n in range(1, 5) for part in ("a", "b", "_anova")]
    tables += ["baumann/table1", "lanzi/claims", "baumann/claims"]
    wanted += [f"{table}.{kind}" for table in tables for kind in ("csv", "tex")]
    assert [name for name in wanted if not (out / name).is_file()] == []
    text = re.sub("<[^>]*>", " ", (out / "index.html").read_text())
    assert not re.search(r"\b(nan|inf|None)\b", text)
    assert text.index("departs from the papers") < text.index("Settings were changed")
    groups = pd.read_csv(out / "lanzi/table2a.csv").query("env == 'maze4'")["published_group"]
    assert "".join(groups) == "baabcb"
    for table in {*out.glob("lanzi/*.tex")} - {out / "lanzi/open_points.tex"}:
        assert "reconstructions" in table.read_text(), table


@pytest.mark.usefixtures("rough_pictures")
def test_a_table_holds_the_runs_means_beside_the_papers_and_says_what_was_changed():
    adaptrl("figures", "lanzi/table4", "--seeds=3", *TINY, "env.step_size=0.4")
    tests = api.load_runs("runs").query("phase == 'test' and env == 'maze3'")
    by_seed = tests.groupby(["agent", "seed"], observed=True)["steps"].mean()
    row = pd.read_csv("runs/figures/lanzi/table4b.csv").set_index(["env", "agent"]).loc["maze3"]
    row = row.loc["xcsf_rtc"]
    assert row["mean"] == pytest.approx(by_seed["xcsf_rtc"].mean())
    assert (row["published_mean"], row["published_sd"]) == (29.42, 2.22)
    assert row["deviation"] == pytest.approx((row["mean"] - 29.42) / 29.42)
    anova = pd.read_csv("runs/figures/lanzi/table4_anova.csv").set_index(["env", "measure"])
    expected = stats.f_oneway(*by_seed.unstack().to_numpy()).statistic
    assert anova.loc[("maze3", "last"), "F"] == pytest.approx(expected)
    page = Path("runs/figures/index.html").read_text()
    assert re.search("Settings were changed.*protocol.episodes=2", page)


@pytest.mark.usefixtures("rough_pictures")
def test_auto_is_set_beside_the_other_agents_with_welchs_test():
    adaptrl("figures", "auto/classics", "--seeds=3", *TINY)
    tests = api.load_runs("runs/puddle_world").query("phase == 'test'")
    returns = tests.groupby(["agent", "seed"], observed=True)["total_reward"].mean()
    rows = pd.read_csv("runs/figures/auto/classics.csv").set_index(["task", "agent"])
    rows, agents = rows.loc["puddle world"], ["auto", "multiscale", "xcsf_rtc", "gng_q_plus"]
    assert list(rows["last"]) == pytest.approx([returns[agent].mean() for agent in agents])
    p = [stats.ttest_ind(returns[a], returns["auto"], equal_var=False).pvalue for a in agents[1:]]
    assert rows["last_p"].min() == pytest.approx(min(3 * min(p), 1))


@pytest.mark.parametrize(("metric", "sign"), [("steps", 1), ("total_reward", -1)])
def test_episodes_needed_end_at_the_first_point_within_a_fifth(metric, sign):
    curves = sign * np.array([[300, 120, 130], [300, 200, 121], [90, 300, 300]])
    found = SimpleNamespace(
        metric=Metric(metric), curves=lambda: curves, points=np.array([10, 20, 30])
    )
    assert list(episodes_needed(found, sign * 100)) == [20, np.inf, 10]


def test_finished_seeds_are_reused_and_only_those_asked_for_are_drawn():
    def written():
        return {path: path.stat().st_mtime_ns for path in Path("here").rglob("*.parquet")}

    adaptrl("figures baumann/figure5", *TINY, "out=here", "--seeds", "2")
    before = written()
    adaptrl("figures baumann/figure5", *TINY, "out=here", "--seeds", "1", "--out", "page")
    assert written() == before and len(before) == 4
    assert "over 1 seed," in Path("page/index.html").read_text()
    assert Path("here/figures/baumann/figure5.pdf").read_bytes().startswith(b"%PDF")


def test_no_figure_is_drawn_without_a_seed_that_failed(monkeypatch, capsys):
    advance = Trainer.advance
    monkeypatch.setattr(Trainer, "advance", lambda self: 1 / self.seed and advance(self))
    adaptrl("figures", "baumann/figure6", "--seeds", "2", *TINY, status=1)
    assert "seed 0" in capsys.readouterr().err
    assert not Path("runs/figures/index.html").exists()


def test_paper_counts_are_the_papers():
    assert sorted(planned("baumann", "paper").values()) == [30] * 17 + [100] * 20
    assert set(planned("lanzi/table4", "paper").values()) == {10}


def test_one_figure_needs_only_its_own_runs():
    assert planned("lanzi/figure7", 3) == {f"env=maze{n} agent=xcsf_tc": 3 for n in range(1, 5)}


@pytest.mark.usefixtures("rough_pictures")
def test_both_readings_stand_side_by_side(monkeypatch):
    diverge_if(
        monkeypatch, lambda t: (t.seed, t.job.env.torque, t.job.agent.own_rates) == (1, 5, False)
    )
    words = "baumann/numbers baumann/table1 --reading both --seeds 2 protocol.max_test_steps=30"
    adaptrl("figures", *TINY[:2], *TINY[3:], *words.split())
    out = Path("runs/figures")
    numbers = pd.read_csv(out / "baumann/numbers.csv").set_index(["reading", "measure", "torque"])
    for reading, name in ("default", "table1"), ("literal", "table1_literal"):
        own = pd.read_csv(out / f"baumann/{name}.csv").query("system != 'grid, offset 0.5'")
        assert list(numbers.query(f"reading == '{reading}' and measure == 'last'")["mean"]) == list(
            own["mean"]
        )
    assert set(numbers["seeds"]) == {2}
    assert set(numbers.query("measure == 'neurons'")["verdict"]) == {"differs"}
    page = (out / "index.html").read_text()
    assert page.count("1 of 2 seeds diverged (seed 1 in learning episode 2)") == 2
    assert "departs from the papers" not in page and "Literal reading. Steps" in page


def test_a_claim_fails_as_printed_only_if_it_fails_under_each_open_point(monkeypatch):
    def claim(text, *passing_caps):
        def cases(results):
            run = results.run("env=maze4 agent=tile_coding")
            cap = run.settings["protocol.max_steps"]
            return [Case("maze4", str(len(run.seeds)), cap in passing_caps)]

        return Claim(text, "", cases)

    suite = Suite(
        "A paper", "", [Item("runs", "Runs", ["robustness_tiles env=maze4"], lambda _: [])],
        claims=[claim("holds", 1000), claim("depends", 3), claim("fails")],
        open_points=[
            OpenPoint("short", "", "maze*/tile_*", "protocol.max_steps=3"),
            OpenPoint("less short", "", "*/*", "protocol.max_steps=5"),
            OpenPoint("unstable", "", "*/*", "protocol.max_steps=6"),
            OpenPoint("of another agent", "", "*/cmac", "protocol.max_steps=7"),
        ],
    )  # fmt: skip
    monkeypatch.setattr(lanzi, "SUITE", suite)
    diverge_if(monkeypatch, lambda trainer: trainer.job.protocol.max_steps == 6)
    adaptrl("figures lanzi --reading both --seeds 2 protocol.episodes=1 workers=1")
    claims = pd.read_csv("runs/figures/lanzi/claims.csv")
    assert list(claims["literal verdict"]) == ["holds", "depends on an open point", "does not hold"]
    assert list(claims["verdict"]) == ["holds", "does not hold", "does not hold"]
    assert claims["depends on"][1] == "short (holds)"
    retrials = pd.read_csv("runs/figures/lanzi/retrials.csv")
    assert retrials[["claim", "open point"]].to_numpy().tolist() == [
        [number, point] for number in (2, 3) for point in ("short", "less short", "unstable")
    ]
    assert set(retrials["evidence"]) == {
        "maze4: 2", "env=maze4 agent=tile_coding: every seed diverged",
    }  # fmt: skip
    assert len(list(Path("runs/maze4/tile_coding").iterdir())) == 5


@pytest.mark.parametrize(
    ("suite", "runs"),
    [
        (lanzi.SUITE, [f"env=maze1 agent={name}" for name in ("tile_coding", "xcsf_rc")]),
        (baumann.SUITE, [on_acrobot("grid_q", 1), baumann.GNG_Q_PLUS]),
    ],
    ids=["lanzi", "baumann"],
)
def test_each_alternative_differs_from_the_literal_reading(suite, runs):
    for point in suite.open_points:
        lines = [f"reading=literal {run}" for run in runs if point.bears_on(job(run))]
        assert lines, point.name
        assert all(job(f"{line} {point.alternative}").hash != job(line).hash for line in lines)


def test_a_seed_settles_where_it_last_exceeds_twice_the_optimum():
    curves = np.array([[50, 10, 21, 10], [50, 20, 10, 10], [10, 10, 10, 10]])
    run = SimpleNamespace(optimum=10, points=np.array([1, 2, 3, 4]), curves=lambda: curves)
    assert list(settling(run)) == [3, 1, 0]


@pytest.mark.parametrize("order", [1, -1], ids=["last", "first"])
def test_a_diverged_seed_counts_at_the_cap_and_not_in_sizes(tmp_path, order):
    write_run(tmp_path / "a", lambda *_: 20, seeds=[0], neurons=lambda _, n: 0 * n + 7)
    (found,) = only_comparison(tmp_path).runs
    found.add_diverged(1, 100.0)
    assert list(found.scores("last")) == list(found.curves()[:, 0]) == [20, 100]
    found.seeds = found.seeds[::order]
    assert found.columns == ["neurons"] and list(found.curves("neurons")[:, -1]) == [7]


@pytest.mark.parametrize("repairs", [lanzi.REPAIRS, baumann.REPAIRS], ids=["lanzi", "baumann"])
def test_the_repairs_lead_from_the_literal_reading_to_the_default(repairs):
    for task in repairs.tasks.values():
        hashes = [job(f"+experiment={line}").hash for line in repairs.steps(task).values()]
        ends = [job(f"+experiment={task} reading={r}").hash for r in ("literal", "default")]
        assert [hashes[0], hashes[-1]] == ends and ends[0] != ends[1]


@pytest.mark.parametrize(("paper", "repairs"), [("lanzi", 5), ("baumann", 5)])
@pytest.mark.usefixtures("rough_pictures")
def test_the_table_of_repairs_has_a_row_for_each(paper, repairs):
    adaptrl("figures", f"{paper}/repairs", "--seeds=1", *TINY)
    assert pd.read_csv(f"runs/figures/{paper}/repairs.csv")["repair"].nunique() == 1 + repairs


def test_repairs_are_run_only_if_named_or_under_both_readings():
    def has_them(word, *readings):
        return "repairs" in [item.name for item in choose([word], readings)["lanzi"].items]

    assert has_them("lanzi", "default", "literal") and has_them("lanzi/repairs")
    assert not has_them("lanzi") and not has_them("lanzi", "literal")


@pytest.mark.usefixtures("rough_pictures")
def test_robustness_counts_layouts(monkeypatch):
    monkeypatch.setattr(robustness, "LAYOUTS", robustness.LAYOUTS[:3:2])
    (item,) = robustness.SUITE.items
    few = replace(
        robustness.SUITE,
        items=[replace(item, experiments=item.experiments[:4] + item.experiments[8:12])],
    )
    monkeypatch.setattr(robustness, "SUITE", few)
    adaptrl("figures", "robustness", "--seeds=1", *TINY, "env.start=[0.92,0.97]")
    layouts = pd.read_csv("runs/figures/robustness/layouts.csv").set_index(["claim", "reading"])
    tests = api.load_runs("runs").query("phase == 'test' and agent == 'xcsf_rc'")
    own = layouts.loc["r settles near 0.05"]
    assert sorted(own["effect"]) == pytest.approx(
        sorted(tests.groupby("run", observed=True)["mean_resolution"].last())
    )
    shares = pd.read_csv("runs/figures/robustness/shares.csv").set_index("claim")
    assert shares.loc["Tile coding fails at a coarse r", "literal layouts"] == "0 of 2 [0%, 66%]"


class Printed:
    """Stands in for the results, with ten seeds that have each published mean and sd."""

    def __init__(self, swap=None):
        self.swap = swap or {}

    def run(self, words):
        given = dict(word.split("=") for word in words.split())
        agent = self.swap.get(given["agent"], given["agent"])
        rows = published().query(f"env == '{given['env']}' and agent == '{agent}'")
        for key, table in ("agent.tilings", "1"), ("agent.resolution", "3"), ("env.torque", ""):
            if key in given:
                fits = [f"{key}={given[key]}" in setting.split() for setting in rows["setting"]]
                rows = rows[np.array(fits) & rows["table"].str.startswith(table)]
        unit = stats.zscore(np.arange(10), ddof=1)
        seeds = {row.measure: row.mean + row.sd * unit for row in rows.itertuples()}
        return SimpleNamespace(scores=seeds.get, capped=lambda _: 0)


# The claims on which the papers' tables bear.
TABULATED = [lanzi.SUITE.claims[n] for n in (0, *range(2, 10), 13)]
TABULATED += [baumann.SUITE.claims[n] for n in (11, 14, 15)]


@pytest.mark.parametrize("claim", TABULATED, ids=lambda claim: claim.text[:40])
def test_a_claim_holds_on_the_numbers_of_its_own_paper(claim):
    assert verdict(list(claim.cases(Printed()))) == "holds"


def test_claims_fail_when_the_agents_trade_their_numbers():
    swapped = Printed({"xcsf_c": "tile_coding", "tile_coding": "xcsf_c"})
    found = [verdict(list(lanzi.SUITE.claims[n].cases(swapped))) for n in (0, 2, 3, 5)]
    assert found == ["does not hold", "does not hold", "partly", "does not hold"]


def test_a_policy_that_never_leaves_the_cap_decides_nothing():
    stuck = SimpleNamespace(scores=lambda _: np.array([3000.0]), capped=lambda _: 1)
    cases = list(baumann.SUITE.claims[14].cases(SimpleNamespace(run=lambda _: stuck)))
    assert (
        verdict(cases) == "cannot be decided" and verdict([*cases, Case("", "", True)]) == "holds"
    )


def test_oscillation_is_over_time_and_not_between_seeds(tmp_path):
    write_run(
        tmp_path / "a", lambda seed, n: 100 * seed + 20 + n // 100 % 2 * 10, episodes=8000, every=10
    )
    assert list(oscillation(only_comparison(tmp_path).runs[0])) == [5, 5, 5]


def test_a_verdict_is_partly_from_a_third_of_the_cases_to_all_but_one():
    found = [verdict([Case("", "", n < passed) for n in range(6)]) for passed in range(7)]
    assert found == ["does not hold"] * 2 + ["partly"] * 4 + ["holds"]


def test_a_lower_mean_within_the_noise_is_not_significantly_lower():
    noisy = np.array([0.0, 10.0, 20.0])
    assert not lower("", noisy, noisy + 1).passed
    assert not lower("", noisy[:1], noisy[1:2]).passed
    assert lower("", noisy, noisy + 100).passed


@pytest.mark.parametrize(
    ("words", "way_out"),
    [
        ("lanzi/tabel1", "did you mean lanzi/table1?"),
        ("--seeds 0", "nor `paper`"),
        ("seeds=3", "write --seeds N"),
        ("reading=literal", "write --reading literal"),
        ("protocol.episodes=5,6", "one value"),
        ("env=maze1", "choose env themselves"),
        ("lanzi/table1 agent.tilings=4", "choose agent.tilings themselves"),
        ("lanzi/table4 protocol.episods=4", "did you mean protocol.episodes?"),
    ],
)
def test_bad_arguments_name_the_way_out(words, way_out):
    with pytest.raises(UserError, match=re.escape(way_out)):
        adaptrl("figures", *words.split())
    assert not Path("runs").exists()
