"""A study: a search on each env, what it stores and costs, and the report on its folder."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from reports import Report
from support import adaptrl, job, only_run, stamps

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.engine.trainer import Trainer
from adaptrl.run import run

pytestmark = pytest.mark.usefixtures("nothing_new_compiled", "unsaved_pictures")

SHORT = "protocol.total_steps=300 protocol.max_steps=30 workers=1"
TASK = f"env=maze1 env.start=[[0.8,0.8,1,1]] agent=tile_coding {SHORT}"
ONE = f"tune {TASK} seeds=2"


def search(out="runs"):
    (folder,) = Path(out, "tuning").iterdir()
    return folder


def test_each_env_has_its_own_search_and_all_share_one_report_and_one_winner():
    envs, agents = ["maze1", "CartPole-v1", "cart_pole_v1"], ["tile_coding", "grid_q"]
    short = f"{SHORT} protocol.total_steps=100"
    line = f"tune agent={','.join(agents)} {short} seeds=1 --trials 3"
    adaptrl(f"{line} env={','.join(envs)} --per-env --confirm 2")
    adaptrl(f"{line} env=maze1 --confirm 0 out=alone")
    trials, alone = (pd.read_csv(search(out) / "trials.csv") for out in ("runs", "alone"))
    assert trials.query("env == 'maze1'").score.tolist() == alone.score.tolist()
    assert trials.groupby(["env", "agent"]).size().tolist() == [3] * 6

    Path("runs").rename("moved")
    report = Report(search("moved"), "--label", "grid_q=Grid")
    summary = report.csv("summary", "area")
    names = {
        f"{agent} {role}" for agent in ("tile_coding", "Grid") for role in ("default", "tuned")
    }
    assert set(report.csv("aggregate").setting) == names and "flatters" not in report.text
    assert set(summary.seeds) == {2} and len(summary) == 12
    confirmed = pd.read_csv(search("moved") / "confirmation.csv")
    assert sorted(summary["mean"]) == pytest.approx(sorted(confirmed["mean"]))
    assert (
        r"setting & cart\_pole\_v1 & CartPole-v1 & maze1"
        in (search("moved") / "all_envs-area.tex").read_text()
    )

    for agent, label in zip(agents, ("tile_coding", "Grid"), strict=True):
        winners = (job(f"-cd {search('moved')} agent={agent}_tuned env={e} {short}") for e in envs)
        reported = summary[summary.setting == f"{label} tuned"].run
        assert {own.hash for own in winners} == {path[-12:] for path in reported}
        elsewhere = (
            f"-cd {search('moved')} agent={a} env=acrobot" for a in (agent, f"{agent}_tuned")
        )
        assert len({job(words).hash for words in elsewhere}) == 1
    winner = yaml.safe_load((search("moved") / "agent/grid_q_tuned.yaml").read_text())
    assert len({winner["exploration"][env] for env in envs}) > 1


def test_a_report_goes_by_the_searchs_score_and_keeps_its_confirmation():
    line = f"{ONE} protocol.test_every_steps=20 --trials 3 --score first --metric return"
    adaptrl(f"{line} --confirm 3")
    adaptrl(f"{line} --confirm 0")
    report = Report(search())
    assert re.search(r"a mean return of \S+ in the tests of the first", report.text)
    assert set(report.csv("summary").seeds) == {3} and "flatters" not in report.text
    shutil.copytree(search(), "apart")
    with pytest.raises(UserError, match=r"the search's runs, such as .* are gone"):
        adaptrl("report apart")
    adaptrl(f"{line} --confirm 2 agent.discount=0.5")
    with pytest.raises(UserError, match="several of these searches have tile_coding on maze1"):
        adaptrl("report", *Path("runs/tuning").iterdir())


def test_envs_that_a_winners_file_could_not_tell_apart_are_refused():
    with pytest.raises(UserError, match="2 envs are named maze1"):
        adaptrl(f"{ONE} env.noise=0,0.01 --per-env")
    assert not Path("runs").exists()


def test_an_entry_for_an_id_wins_over_that_for_all_of_gymnasium():
    line = "agent=grid_q agent.exploration={gymnasium:0.1,CartPole-v1:0.2}"
    found = [job(f"{line} env={env}").agent.exploration for env in ("CartPole-v1", "Acrobot-v1")]
    assert found == [0.2, 0.1]


def test_a_large_agent_is_stored_in_a_fraction_of_its_size():
    adaptrl("env=maze1 agent=multiscale protocol.total_steps=500")
    path = next(Path("runs").rglob("*.npz"))
    with np.load(path) as arrays:
        assert path.stat().st_size < sum(array.nbytes for array in arrays.values()) / 4


def test_only_the_confirmation_saves_agents_and_no_other_commands_agent_is_lost(capsys):
    adaptrl(TASK)
    default = only_run("runs")
    for more in "", "force=true":
        adaptrl(f"{ONE} --trials 5 --confirm 2 {more}")
        agents = [(path.parts[3], path.stem[-1]) for path in Path("runs").rglob("*.npz")]
        assert {seed for name, seed in agents if name == default.name} == {"0", "2", "3"}
        assert {seed for name, seed in agents if name != default.name} == {"2", "3"}
        assert len(agents) == 5 and len([*Path("runs").rglob("*.parquet")]) == 14
    capsys.readouterr()
    adaptrl("status")
    assert "damaged" not in capsys.readouterr().out
    with pytest.raises(UserError, match=r"seed 1 .* was a trial .* `adaptrl rerun`"):
        api.load_agent(default, 1)
    before = pd.read_parquet(default / "episodes")
    adaptrl(f"{TASK} seeds=2")
    assert "2 (1 reused)" in (said := capsys.readouterr()).out and not said.err
    pd.testing.assert_frame_equal(before, pd.read_parquet(default / "episodes"))
    assert len(api.load_agent(default, 1).q_values([0.1, 0.1])) == 4


def test_a_dry_run_writes_nothing_and_counts_what_the_search_then_stores(capsys):
    line = f"{ONE} env=maze1,maze3 agent=tile_coding,grid_q --per-env --trials 3 --confirm 2"
    Path("space.yaml").write_text("exploration: interval(0, 1)")
    before = stamps(Path())
    adaptrl(f"{line} --space space.yaml --dry-run")
    assert stamps(Path()) == before
    assert "At most 12 trials and 40 seeds.\nTime: unknown" in capsys.readouterr().out
    adaptrl(f"-m {ONE.removeprefix('tune ')} env=maze1,maze3 agent=tile_coding,grid_q seeds=1")
    adaptrl(f"{line} --space space.yaml --dry-run")
    said = capsys.readouterr().out
    assert re.search(r"Time: about \d", said)
    adaptrl(f"{line} --space space.yaml")
    stored = [path for path in Path("runs").glob("maze*/**/*") if path.is_file()]
    assert 32 <= sum(path.suffix == ".parquet" for path in stored) <= 40
    kilobytes = float(re.search(r"Disk: about (\S+) kB", said)[1])
    assert kilobytes == pytest.approx(sum(p.stat().st_size for p in stored) / 1024, rel=0.3)
    adaptrl(f"{ONE} --space space.yaml agent.exploration=0.3,0.4 --dry-run")
    assert "At most 3 trials and 66 seeds." in capsys.readouterr().out


def test_a_report_on_a_running_search_draws_what_is_finished_and_says_what_is_not(monkeypatch):
    advance, reports, begun = Trainer.advance, [], []

    def watched(trainer):
        if trainer not in begun and len(begun) in (
            17,
            21,
        ):  # in round two; at the fourth fresh seed
            assert run(["report", str(search())]) == 0
            reports.append((search() / "report/index.html").read_text())
        begun.extend({trainer} - {*begun})
        return advance(trainer)

    monkeypatch.setattr(Trainer, "advance", watched)
    adaptrl(f"{ONE} --trials 9 --confirm 2")
    searching, confirming = reports
    assert "8 of 9 trials are done. No winner is confirmed" in searching and "flatters" in searching
    assert "it lacks seed 3" in confirming and "flatters" not in confirming
    assert "tile_coding tuned" in searching and "still running" in confirming
