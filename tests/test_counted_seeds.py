"""Which seeds a mean is of: those that diverged count, and those that chose a winner do not."""

import re
from pathlib import Path

import pandas as pd
import pytest
from own_code import OWN, TALLY, reported, train, write_agent
from support import adaptrl

import adaptrl as api
from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("nothing_new_compiled", "no_report_pictures")

# It walks straight to the goal, but a share of its seeds diverges.
FRAGILE = (
    TALLY.replace("rng.below(4)", "1 if state[0] < 0.75 else 3")
    .replace("values[0] = self.total[0]", "values[1], values[3] = state[0] < 0.75, 0.5")
    .replace("zeros(1), 1.0", "zeros(1), np.nan if rng.random() < self.risk else 1.0")
    .replace("    columns", "    risk: float\n    columns")
)
SWEEP = f"-m {OWN} protocol.episodes=3 seeds=6 agent.risk=0,0.4,1"


@pytest.fixture
def survivors(capsys):
    """The mean steps of each seed that did not diverge at a risk of 0.4, and the summary."""
    write_agent(FRAGILE, "risk: 0")
    adaptrl(SWEEP, status=1)
    (run,) = Path("runs").glob("*/*/*risk-0.4*")
    means = pd.read_parquet(run / "episodes").query("phase == 'test'").groupby("seed").steps.mean()
    assert 1 < len(means) < 6
    return run, means, capsys.readouterr().out


def test_a_diverged_seed_counts_as_at_the_cap_in_every_command(survivors, capsys):
    run, means, summary = survivors
    expected = (means.sum() + 30 * (6 - len(means))) / 6
    assert re.search(rf"risk=0.4 .* {expected:.1f} ±", summary)
    adaptrl(f"evaluate {run} --episodes 4 --trust-code")
    played = pd.read_csv(run / "evaluation.csv").groupby("seed").steps.mean()
    frozen = (played.sum() + 30 * (6 - len(means))) / 6
    assert re.search(rf"mean +{frozen:.1f} ", capsys.readouterr().out)

    adaptrl("report")
    (table,) = Path("runs/report").glob("*-evaluation.tex")
    assert re.search(rf"risk=0.4 & 6 & 4 & \D*{frozen:.3f} ", table.read_text("utf-8"))
    rows = reported()
    assert rows.setting.tolist() == ["risk=0.0", "risk=0.4", "risk=1.0"]
    assert (rows.seeds.tolist(), rows.diverged.tolist()) == ([6] * 3, [0, 6 - len(means), 6])
    assert rows["mean"].iloc[1] == pytest.approx(expected)
    assert "diverged" in next(Path("runs/report").glob("*-last.tex")).read_text()
    with pytest.warns(UserWarning, match="diverged"):
        api.load_runs(run)


@pytest.mark.parametrize("metric", ["return", "tally"])
def test_without_a_cap_a_setting_with_a_diverged_seed_has_no_mean_and_ranks_last(survivors, metric):
    adaptrl(f"report --metric {metric} --label risk=0.4=Shaky")
    rows = reported()
    assert rows.setting.tolist() == ["risk=0.0", "Shaky", "risk=1.0"]
    assert (rows["rank"].tolist(), rows["mean"].isna().tolist()) == ([1, 2, 2], [False, True, True])


def test_a_seed_that_diverges_when_it_is_computed_again_outweighs_its_old_rows(monkeypatch):
    write_agent(
        FRAGILE.replace("self.risk", "float(os.getenv('RISK', 0))") + "import os", "risk: 0"
    )
    train(line := f"{OWN} protocol.episodes=3 seeds=2")
    monkeypatch.setenv("RISK", "1")
    adaptrl(f"{line} seeds=1 force=true", status=1)
    adaptrl("report")  # the other seed is from before the force=true, and so stands apart
    assert reported()[["seeds", "diverged"]].to_numpy().tolist() == [[1, 0], [1, 1]]


@pytest.mark.usefixtures("unsaved_pictures")
def test_the_seeds_of_a_search_count_only_if_they_are_asked_for(capsys):
    task = "env=gridworld env.step_size=0.25 protocol.episodes=3 protocol.max_steps=30"
    adaptrl(f"tune {task} agent=grid_q seeds=2 --trials 4 --confirm 3")
    adaptrl("report")
    assert "use --seeds 0:2" in capsys.readouterr().err
    assert set(reported().seeds) == {3}
    assert set(api.evaluate("runs", episodes=1).seed) == {2, 3, 4}
    adaptrl("report --seeds 0:2")
    assert reported().seeds.tolist() == [2] * 4
    adaptrl("rerun", trial := min(Path("runs").glob("gridworld/*/*")))  # which saves its agents
    assert set(api.evaluate(trial, episodes=1, seeds=range(2)).seed) == {0, 1}

    (search,) = Path("runs/tuning").iterdir()
    winner = f"--config-dir {search} {task} agent=grid_q_tuned seeds=4"
    for n, (more, counted) in enumerate([("protocol.episodes=4", 2), ("env.step_size=0.2", 4)]):
        adaptrl(f"{winner} {more} out={n}")
        adaptrl(f"report {n} --out runs/report")
        assert reported().seeds.tolist() == [counted]
    adaptrl("rerun", *Path("0").glob("*/*/*"), "seeds=2", "out=copy")
    with pytest.raises(UserError, match="no seed in copy can be reported"):
        adaptrl("report copy")
