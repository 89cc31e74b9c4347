"""`adaptrl report`: several envs, labels, other columns, edits, and the names of its files."""

import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure
from reports import Report, around, write_run, write_sweep
from scipy import stats

from adaptrl.core.errors import UserError
from adaptrl.present import report_plots

pytestmark = pytest.mark.usefixtures("no_report_pictures")


@pytest.fixture(autouse=True)
def panels(monkeypatch):
    drawn = {}
    monkeypatch.setattr(report_plots, "env_curves", lambda own, _: drawn.update(own) or Figure())
    monkeypatch.setattr(report_plots, "profiles", lambda *_: Figure())
    return drawn


def test_the_aggregate_is_the_iqm_of_scores_normalised_within_each_env(tmp_path, panels):
    steps = {
        ("maze1", "a"): [10, 20, 30, 40], ("maze1", "b"): [50, 60, 70, 110], ("maze1", "c"): [1, 1],
        ("poles", "a"): [100, 200, 300, 500], ("poles", "b"): [100, 100, 100, 100],
    }  # fmt: skip
    for (env, agent), own in steps.items():
        write_run(
            tmp_path / (env + agent), lambda seed, _, own=own: own[seed], range(len(own)),
            {"name": agent, "discount": len(env) / 9 + (env == "poles")}, {"name": env},
            {"metric": "total_reward" if env == "poles" else "steps"},
        )  # fmt: skip
    result = Report(tmp_path)
    rows = result.csv("aggregate").set_index("setting")
    assert rows.iqm.to_dict() == pytest.approx(
        {"a": np.mean([0.5, 0.7, 0.8, 0.9]), "b": np.mean([0, 0, 0, 0.4])}
    )
    assert ((rows.ci_low <= rows.iqm) & (rows.iqm < rows.ci_high)).all()
    assert "lacks a score on some env: c." in result.text and "the best has 1" in result.text
    assert {env: sorted(own) for env, own in panels.items()} == {
        "maze1": ["a", "b", "c"],
        "poles": ["a", "b"],
    }
    table = (result.out / "all_envs-last.tex").read_text()
    assert r"a & \textbf{\boldmath 25.00 $\pm$ 12.91} & \textbf{\boldmath 550.0 $" in table
    assert "a ends best over the 2 envs." in result.text
    (row,) = result.csv("improvement").itertuples()
    assert (row.setting, row.over, row.probability) == ("a", "b", pytest.approx((1 + 7 / 8) / 2))
    assert "fewer is better (maze1)" in table and "higher is better (poles)" in table


def test_the_baseline_is_paired_only_where_seeds_match(tmp_path, capsys):
    luck = np.random.default_rng(0).integers(50, 500, 9)
    for name, seeds, more in ("base", 6, 0), ("same", 6, 1), ("more", 8, 1):
        steps = lambda seed, _, n=more: luck[seed] + n * (5 + seed % 2)  # noqa: E731
        write_run(tmp_path / name, steps, range(seeds), {"name": name})
    rows = Report(tmp_path, "--baseline", "base").csv("baseline").set_index("setting")
    paired = stats.ttest_rel(luck[:6] + np.tile([5, 6], 3), luck[:6])
    assert rows.paired.to_dict() == {"same": True, "more": False}
    assert rows.p["same"] == pytest.approx(2 * paired.pvalue) and rows.p["more"] > 0.5
    assert (rows.ci_low["same"], rows.ci_high["same"]) == pytest.approx(
        paired.confidence_interval()
    )
    assert "same     last     5.5" in capsys.readouterr().out


def test_any_column_can_be_tested(tmp_path):
    for size in 7, 3:
        neurons = lambda seed, learned, n=size: n + seed + 0 * learned  # noqa: E731
        write_run(tmp_path / str(size), agent={"tilings": size}, neurons=neurons)
    write_run(tmp_path / "without")
    result = Report(tmp_path, "--metric", "neurons")
    assert result.csv("summary")[["metric", "mean"]].to_numpy().tolist() == [
        ["neurons", 4],
        ["neurons", 8],
    ]
    assert result.csv("anova").F.item() == pytest.approx(24)
    assert "without has no column neurons" in result.text


def test_only_the_newest_edit_of_an_agent_is_tested_unless_asked(tmp_path):
    for edit, saved in ("old", 5), ("new", 9):
        agent, facts = {"name": "mine", "code_digest": edit}, {"edited": {"agent": saved}}
        write_run(tmp_path / edit, around(saved), agent=agent, facts=facts)
    result = Report(tmp_path)
    assert result.row().run.endswith("new") and "Only the newest edit of mine" in result.text
    for asked in "--all-edits", tmp_path / "old":
        assert len(Report(tmp_path, asked).csv("summary")) == 2


def test_labels_rename_settings_and_envs(tmp_path):
    write_sweep(tmp_path, [4, 16, 64])
    labels = "tilings=16=t = 16", "tile_coding=Tiles", "maze1=The first maze"
    result = Report(tmp_path, *(f"--label={label}" for label in labels))
    assert list(result.csv("summary").setting) == ["Tiles tilings=4", "t = 16", "Tiles tilings=64"]
    assert r"\caption{The first maze: " in (result.out / "maze1-last.tex").read_text()
    with pytest.raises(UserError, match="names no setting or env"):
        Report(tmp_path, "--label", "tilings=5=Five")


def test_a_label_that_joins_settings_across_envs_gives_them_one_style(tmp_path, monkeypatch):
    styles = []

    def keep(panels, study):
        styles.extend(study.styles([own["Mine"] for own in panels.values()]))
        return Figure()

    monkeypatch.setattr(report_plots, "env_curves", keep)
    for env, tilings in ("maze1", 4), ("maze1", 16), ("maze3", 1), ("maze3", 16):
        write_run(tmp_path / f"{env}-{tilings}", agent={"tilings": tilings}, env={"name": env})
    result = Report(tmp_path, "--label", "tilings=1=Mine", "--label", "tilings=4=Mine")
    assert len(styles) == 2 and len(set(styles)) == 1
    assert " end equally well" in result.text  # as all have the same scores


def test_a_folder_without_runs_is_named(tmp_path):
    write_run(tmp_path / "a")
    (tmp_path / "logs").mkdir()
    assert "logs holds no runs" in Report(tmp_path, tmp_path / "logs").text


def test_names_stay_as_runs_come_and_stale_files_go(tmp_path):
    def tables():
        return {path.name for path in Report(tmp_path).out.glob("*-last.tex")}

    write_run(tmp_path / "a")
    assert tables() == {"maze1-last.tex"}
    write_run(tmp_path / "b", env={"step_size": 0.1}, facts={"changed": ["env.step_size=0.1"]})
    assert tables() == {"maze1-last.tex", "maze1_step_size_0.1-last.tex", "all_envs-last.tex"}
    shutil.rmtree(tmp_path / "a")
    (tmp_path / "report/mine-last.tex").write_text("")
    with (tmp_path / "report/.report-files").open("a") as file:
        file.write(f"../outside.tex\n{tmp_path}/outside.tex\n")
    (tmp_path / "outside.tex").write_text("")
    assert tables() == {"maze1_step_size_0.1-last.tex", "mine-last.tex"}
    assert (tmp_path / "outside.tex").exists() and not (tmp_path / "report/aggregate.csv").exists()


def test_two_comparisons_that_would_share_a_name_both_lose_it(tmp_path):
    for size in 0.1, 0.2:
        write_run(tmp_path / str(size), env={"step_size": size})
    names = [path.name for path in Report(tmp_path).out.glob("maze1*-last.tex")]
    assert len(names) == 2 and "maze1-last.tex" not in names


def test_gymnasium_envs_are_titled_by_their_ids_without_their_bounds(tmp_path, panels):
    for name, low in ("A-v0", [-1]), ("B-v0", [-2]):
        write_run(tmp_path / name, env={"name": "gymnasium", "id": name, "low": low})
    Report(tmp_path)
    assert list(panels) == ["A-v0", "B-v0"]
