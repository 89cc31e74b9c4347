"""`adaptrl report`: its measures and statistics, and which files it reads."""

import shutil

import numpy as np
import pandas as pd
import pytest
from reports import CAP, Report, around, only_comparison, write_run, write_seed, write_sweep
from scipy import stats
from statsmodels.stats.oneway import anova_oneway

from adaptrl.cli.report import main
from adaptrl.core.errors import UserError


@pytest.fixture(autouse=True)
def no_pictures(request):
    if "rough_pictures" not in request.fixturenames:
        request.getfixturevalue("no_report_pictures")


def test_measures_come_from_the_tests_of_their_windows(tmp_path):
    write_run(tmp_path / "a", lambda seed, learned: learned + 10 * seed, episodes=300)
    result = Report(tmp_path)
    # Episodes 1 to 100; 201 to 300; and 91 to 100, 191 to 200 and 291 to 300. Seeds add 10.
    means = [result.row(measure).mean for measure in ("first", "last", "curve")]
    assert means == [60.5, 260.5, 205.5]
    row = result.row()
    assert (row.seeds, row.sd, row.window, row.metric, row.env) == (3, 10, 100, "steps", "maze1")
    assert row.ci_high - row.mean == pytest.approx(4.303 * 10 / 3**0.5, rel=1e-3)
    assert Report(tmp_path, "--window", 20).row().mean == 300.5


def test_learn_test_windows_are_an_eighth_of_the_run(tmp_path):
    write_run(tmp_path / "a", lambda _, learned: learned, episodes=240, every=10, tests=5)
    result = Report(tmp_path)
    assert (result.row().window, result.row("first").mean, result.row().mean) == (30, 20, 230)
    assert result.row("curve").mean == 150
    assert "Tests were frozen" in result.text


def test_one_stuck_seed_owns_the_mean_but_not_the_median(tmp_path):
    steps = [10, 20, 30, 40, 60, 70, 80, CAP]
    write_run(tmp_path / "a", lambda seed, _: steps[seed], seeds=range(8))
    row = Report(tmp_path).row()
    assert (row.mean, row.median, row.iqm, row.capped) == (163.75, 50, 50, 1 / 8)


def test_the_statistics_are_those_of_the_seeds(tmp_path):
    for level, seeds in ((50, 3), (51, 5), (60, 4)):
        write_run(tmp_path / str(level), around(level), range(seeds), {"tilings": level})
    samples = [
        pd.read_parquet(tmp_path / name / "episodes")
        .query("phase == 'test' and learned > 100")
        .groupby("seed")
        .steps.mean()
        for name in ("50", "51", "60")
    ]
    result = Report(tmp_path)
    (anova,) = result.csv("anova").itertuples()
    welch, pairs = anova_oneway(samples, use_var="unequal"), result.csv("pairs")
    assert (anova.F, anova.df_between, anova.df_within) == pytest.approx(
        (welch.statistic, *welch.df)
    )
    assert anova.p == pairs.p.min() > welch.pvalue
    assert pairs.significant.tolist() == [False, True, True]
    posthoc, expected = result.csv("posthoc"), stats.tukey_hsd(*samples)
    assert sorted(posthoc.test) == sorted(["tukey", "scheffe", "bonferroni", "snk"] * 3)
    position = {"tilings=50": 0, "tilings=51": 1, "tilings=60": 2}
    for pair in posthoc[posthoc.test == "tukey"].itertuples():
        cell = position[pair.a], position[pair.b]
        assert pair.difference == pytest.approx(expected.statistic[cell])
        assert pair.p == pytest.approx(expected.pvalue[cell], abs=1e-6)
        assert pair.significant == (expected.pvalue[cell] < 0.05)
    assert list(result.csv("curve_anova", "curve").effect) == ["setting", "interaction"]
    assert "so few seeds" not in result.text


def test_too_few_seeds_to_shuffle_are_not_taken_for_no_difference(tmp_path):
    write_sweep(tmp_path, [20, 500])
    result = Report(tmp_path)
    # Of the 20 ways to pick three curves of six, two keep the settings apart.
    assert result.csv("curve_anova", "curve").p.iloc[0] == pytest.approx(2 / 20, abs=0.02)
    assert "the least p is about 0.10" in result.text


@pytest.mark.parametrize(
    "kind", [{"facts": {"metric": "total_reward"}}, {"env": {"name": "gymnasium"}}]
)
def test_a_higher_return_ranks_first(tmp_path, kind):
    for level in (20, 200):
        write_run(tmp_path / str(level), around(level), agent={"tilings": level}, **kind)
    best = Report(tmp_path).csv("summary").iloc[0]
    assert (best.setting, best["rank"], best.metric) == ("tilings=200", 1, "total_reward")
    assert best["mean"] == pytest.approx(400, rel=0.02)


def test_labels_name_only_what_differs(tmp_path):
    agents = [
        {"tilings": 1},
        {"tilings": 16},
        {"name": "xcsf_rtc", "tilings": None, "discount": 0.9},
        {"name": "mine", "tilings": None, "code_digest": "aaa"},
        {"name": "mine", "tilings": None, "code_digest": "bbb"},
    ]
    for number, agent in enumerate(agents):
        write_run(tmp_path / str(number), agent=agent)
    assert only_comparison(tmp_path).labels == [
        "tile_coding tilings=1", "tile_coding tilings=16", "xcsf_rtc",
        "mine code_digest=aaa", "mine code_digest=bbb",
    ]  # fmt: skip


def test_labels_name_what_was_set_by_hand_unless_all_share_it(tmp_path):
    shared = ["agent.discount=0.95"]
    write_run(tmp_path / "a", facts={"changed": shared})
    write_run(
        tmp_path / "b",
        agent={"name": "xcsf_c", "population_size": 500},
        facts={"changed": [*shared, "agent.population_size=500"]},
    )
    assert only_comparison(tmp_path).labels == ["tile_coding", "xcsf_c population_size=500"]


def test_other_envs_and_protocols_are_not_compared(tmp_path):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", agent={"tilings": 1}, env={"step_size": 0.1})
    write_run(tmp_path / "c", agent={"tilings": 4}, episodes=300)
    write_run(tmp_path / "d", agent={"tilings": 9}, env={"name": "gridworld"})
    result = Report(tmp_path)
    assert result.csv("summary").comparison.nunique() == 4
    assert len(list(result.out.glob("*-ranking.tex"))) == 4
    assert result.csv("anova").empty
    assert "use --until 200" in result.text


def test_until_compares_lengths_and_counts_a_continued_run_once(tmp_path):
    def steps(seed, learned):
        return learned + seed

    write_run(tmp_path / "short", steps, range(3), episodes=200)
    write_run(tmp_path / "long", steps, range(5), episodes=400)
    write_run(tmp_path / "other", steps, agent={"tilings": 1}, episodes=300)
    write_run(tmp_path / "too short", steps, agent={"tilings": 4}, episodes=100)
    result = Report(tmp_path, "--until", 200)
    summary = result.csv("summary")
    assert list(zip(summary.setting, summary.seeds, summary["mean"], strict=True)) == [
        ("tilings=1", 3, 151.5),
        ("tilings=16", 5, 152.5),
    ]
    assert summary.run.iloc[1] == str(tmp_path / "long")
    assert "too short, seeds 0 to 2 ended after 100" in result.text


def test_seeds_keeps_fresh_seeds_apart(tmp_path):
    write_run(tmp_path / "a", lambda seed, _: seed, seeds=[0, 1, 100, 102, 130])
    write_sweep(tmp_path, [1, 4])
    result = Report(tmp_path, "--seeds", "100:130")
    assert (result.row().seeds, result.row().mean) == (2, 101)
    assert "2 of 3 runs have none of these seeds" in result.text


def test_copies_and_stray_files_do_not_count(tmp_path):
    run = write_run(tmp_path / "a", lambda seed, _: seed)
    shutil.copytree(run, tmp_path / "from the cluster")
    write_seed(tmp_path / "from the cluster", 3, lambda seed, _: seed)
    shutil.copy(run / "episodes/seed_0002.parquet", run / "episodes/seed_0002 (copy).parquet")
    shutil.copy(run / "episodes/seed_0002.parquet", run / "episodes/seed_0009.parquet")
    result = Report(tmp_path, run)
    assert (result.row().seeds, result.row().mean) == (4, 1.5)
    assert "seed_0009.parquet holds seed 2" in result.text


def test_a_table_that_pandas_rewrote_gives_the_same_numbers(tmp_path):
    run = write_run(tmp_path / "a", header={"format": 1}, neurons=lambda _, learned: learned)
    before = Report(tmp_path).csv("summary")
    for path in run.glob("episodes/*"):
        frame = pd.read_parquet(path).sample(frac=1, random_state=0)
        extra = {"agent.tilings": 16, "classifiers": np.nan, "note": "mine"}
        frame.astype({"phase": "category", "steps": float}).assign(**extra).to_parquet(path)
    pd.testing.assert_frame_equal(Report(tmp_path).csv("summary"), before, check_exact=True)
    assert only_comparison(tmp_path).runs[0].columns == ["neurons"]


@pytest.mark.parametrize(
    ("levels", "seeds", "sentence"),
    [
        ([50], 1, "There is one setting"),
        ([50], 3, "There is one setting"),
        ([50, 60], 1, "Each setting has one seed"),
        ([50, 60], 3, "The settings differ, but their seeds do not"),
        ([CAP, CAP], 3, "Every test ended at the cap"),
    ],
)
def test_what_cannot_be_tested_gets_a_sentence(tmp_path, rough_pictures, levels, seeds, sentence):
    for i, level in enumerate(levels):
        write_run(
            tmp_path / str(i), lambda *_, x=level: x, range(seeds), {"tilings": i}, episodes=3
        )
    result = Report(tmp_path, "--baseline", "tilings=0")
    assert sentence in result.text
    assert list(result.csv("summary")["mean"]) == levels
    assert result.csv("anova").empty and result.csv("posthoc").empty
    assert not result.csv("baseline").significant.any()


def test_a_setting_at_the_cap_is_compared_with_the_others(tmp_path):
    write_run(tmp_path / "a")
    write_run(tmp_path / "b", lambda *_: CAP, range(2), {"tilings": 1})
    result = Report(tmp_path, "--baseline", "tilings=1")
    assert result.csv("posthoc").significant.all() and result.csv("baseline").significant.all()
    assert result.csv("pairs").significant.all() and "the settings differ" in result.text


def test_too_many_pairs_are_left_out_with_a_sentence(tmp_path, monkeypatch):
    monkeypatch.setattr("adaptrl.analysis.findings.MAX_POSTHOC", 2)
    write_sweep(tmp_path, [20, 40, 60])
    result = Report(tmp_path)
    assert result.csv("posthoc").empty and len(result.csv("anova")) == 1
    assert "Pairs are not listed" in result.text


def test_unfinished_runs_are_named(tmp_path):
    with (write_run(tmp_path / "begun") / "config.yaml").open("a") as file:
        file.write("seeds: 5\nfirst_seed: 0\n")
    write_run(tmp_path / "waiting", seeds=[], agent={"tilings": 1})
    result = Report(tmp_path)
    assert result.row().seeds == 3
    assert "begun is unfinished: it lacks seeds 3, 4" in result.text
    assert "waiting has no finished seeds" in result.text


def test_damaged_files_are_named_and_the_rest_is_reported(tmp_path, capsys):
    run = write_run(tmp_path / "a", seeds=range(2), facts={"hash": "ours"})
    cut = write_seed(run, 2, around(50))
    cut.write_bytes(cut.read_bytes()[:-100])
    gaps = write_seed(run, 3, lambda _, learned: np.where(learned == 7, np.nan, 1))
    foreign = write_seed(run, 4, around(50), header={"hash": "theirs"})
    write_seed(run, 5, around(50), episodes=150)
    config = write_run(tmp_path / "b") / "config.yaml"
    config.write_text("env: [")
    result = Report(tmp_path)
    assert result.row().seeds == 2
    for text in (result.text, capsys.readouterr().err):
        assert all(str(path) in text for path in (cut, gaps, foreign, config))
        assert "seed 5 ended after 150" in text


def test_a_whole_copy_stands_in_for_a_damaged_seed(tmp_path):
    shutil.copytree(write_run(tmp_path / "a"), tmp_path / "b")
    (tmp_path / "a/episodes/seed_0001.parquet").write_bytes(b"")
    assert Report(tmp_path).row().seeds == 3


def test_seeds_by_different_code_are_never_pooled(tmp_path):
    run = write_run(tmp_path / "a", header={"fingerprint": "old"})
    assert "computed_with" not in Report(tmp_path).text
    write_seed(run, 3, around(90), header={"fingerprint": "new", "revisions": {}})
    rows = Report(tmp_path).csv("summary")
    assert (rows.fingerprint.tolist(), rows.seeds.tolist()) == (["old", "new"], [3, 1])


def test_settings_by_different_code_say_so_in_their_labels(tmp_path):
    write_run(tmp_path / "a", header={"fingerprint": "old"})
    write_run(tmp_path / "b", header={"fingerprint": "own"}, agent={"name": "cmac"})
    assert "computed_with" not in Report(tmp_path).text
    write_run(tmp_path / "c", header={"fingerprint": "new", "revisions": {}}, agent={"tilings": 1})
    assert "tilings=16 computed_with=no record of revisions" in Report(tmp_path).text


def test_a_newer_format_is_refused(tmp_path):
    write_seed(write_run(tmp_path / "a"), 3, around(50), header={"format": 99})
    with pytest.raises(UserError, match=r"seed_0003.parquet has format version 99.*upgrade"):
        main([str(tmp_path)])


@pytest.mark.parametrize("name", ["tilings=60", "agent=tile_coding agent.tilings=6e1", "{}/60"])
def test_each_setting_is_compared_with_the_baseline(tmp_path, name):
    write_sweep(tmp_path, [40, 60, 90])
    rows = Report(tmp_path, "--baseline", name.format(tmp_path)).csv("baseline")
    assert list(rows.setting) == ["tilings=40", "tilings=90"]
    assert set(rows.baseline) == {"tilings=60"}
    assert list(rows.difference) == pytest.approx([-20, 30], abs=2)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--baseline", "tile_coding"], "fits 2 settings"),
        (["--baseline", "cmac"], "fits no run"),
        (["--seeds", "10"], "0:10"),
        (["--seeds", "50:60"], "no seed"),
        (["--until", "900"], "no seed"),
        (["--top", "0"], "whole number"),
        (["--out", "{}/40/config.yaml"], "cannot write"),
        (["{}/nowhere"], "not a folder"),
    ],
)
def test_bad_arguments_get_one_line(tmp_path, args, message):
    write_sweep(tmp_path, [40, 60])
    with pytest.raises(UserError, match=message):
        main([str(tmp_path), *(arg.format(tmp_path) for arg in args)])
