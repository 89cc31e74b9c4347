import signal
import time
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import yaml
from forks import Fork
from scipy import stats
from support import AGENTS, ENVS, adaptrl, job, stamps

from adaptrl.config.command import parse
from adaptrl.config.hydra_adapter import Interval
from adaptrl.core.errors import UserError
from adaptrl.engine.progress import Progress
from adaptrl.tuning.request import requests
from adaptrl.tuning.search import Search
from adaptrl.tuning.trials import Trial, score_trials

SHORT = "protocol.episodes=20 protocol.max_steps=100"
TILES = f"tune env=maze1 agent=tile_coding {SHORT}"

# Its column `miss` is the distance of its settings from x = 0.7 and y = 30.
AIM = """
import math
from typing import NamedTuple
from adaptrl.extend import AgentSettings, Count, Probability, compiled_agent

@compiled_agent
class Aim(NamedTuple):
    miss: float
    error: float
    def predict(self, state, values):
        values[:] = 0
    def act(self, state, learning, rng):
        return 0
    def learn(self, state, action, reward, next_state, terminal, learning, rng):
        return self.error
    def measure(self, sizes):
        sizes[0] = self.miss

class Settings(AgentSettings):
    x: Probability
    y: Count
    fails_from: float
    unlucky: Probability
    columns = {"miss": float}
    def build(self, space, rng):
        fails = self.x > self.fails_from or rng.random() < self.unlucky
        miss = math.hypot(self.x - 0.7, math.log10(self.y / 30) / 3)
        return Aim(miss, math.nan if fails else 0.0)
"""
AIM_YAML = """
code: aim.py
x: 0.1
y: 1
fails_from: 0.9
unlucky: 0
search-space:
  x: interval(0, 1)
  y: tag(log, interval(1, 1000))
"""


@pytest.fixture(autouse=True)
def here(nothing_new_compiled, request):
    request.getfixturevalue("rough_pictures" if "page" in request.node.name else "unsaved_pictures")


@pytest.fixture(scope="module")
def aim(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "agent"
    folder.mkdir()
    (folder / "aim.py").write_text(AIM)
    (folder / "aim.yaml").write_text(AIM_YAML)
    return f"tune --config-dir {folder.parent} agent=aim protocol.episodes=1 protocol.max_steps=5"


def read(name, out="runs"):
    (path,) = Path(out).glob(f"tuning/*/{name}.csv")
    return pd.read_csv(path)


def tuning(line, space=None):
    if space is not None:
        Path("space.yaml").write_text(space)
    return requests(parse(line.split()), None if space is None else Path("space.yaml"))[0]


def test_it_finds_a_known_best_setting_and_goes_on_past_divergence(aim):
    adaptrl(f"{aim} seeds=1 --metric miss --trials 80 --confirm 2")
    trials = read("trials")
    assert trials.loc[0, ["agent.x", "agent.y"]].tolist() == [0.1, 1]
    diverged = trials["agent.x"] > 0.9
    assert diverged.any()
    assert (np.isinf(trials.score) == diverged).all()
    assert trials.failure[diverged].str.contains("diverged").all()
    assert trials.score.min() < 0.03
    # Far nearer than blind draws, whose median is 0.4.
    assert trials.score[40:].median() < 0.2
    means = read("confirmation").set_index("which")["mean"]
    assert means.to_dict() == pytest.approx(
        {"default": trials.score[0], "tuned": trials.score.min()}
    )


def test_seeds_that_diverge_in_the_confirmation_are_counted(aim, capsys):
    line = f"{aim} agent.unlucky=0.3 seeds=1 --trials 1 --confirm 12"
    adaptrl(line)
    assert "count as at the step cap" in capsys.readouterr().err
    assert read("confirmation").seeds.tolist() == [12, 12]
    adaptrl(f"{line} --metric miss out=other")
    assert "no mean" in capsys.readouterr().err
    assert read("confirmation", "other")["mean"].isna().all()


def test_defaults_that_diverge_stop_no_estimate_and_are_named_in_the_table(aim):
    line = f"{aim} env=maze1,maze3 agent.fails_from=0.05 agent.x=interval(0,0.04) --per-env seeds=1"
    adaptrl(f"{line} --dry-run")
    adaptrl(f"{line} --trials 2 --confirm 2")
    (table,) = Path("runs").glob("tuning/*/all_envs-area.tex")
    assert "aim default & diverged & diverged" in table.read_text()


def test_the_page_has_results_from_fresh_seeds_and_the_winner_is_an_agent():
    adaptrl(f"{TILES} agent=tile_coding,grid_q seeds=2 --trials 9 --confirm 4")
    (folder,) = Path("runs/tuning").iterdir()
    assert (folder / "index.html").read_text().count("<img") == 3
    trials, results, samples = read("trials"), read("confirmation"), {}
    assert trials.groupby("agent").size().tolist() == [9, 9]
    for row in results.itertuples():
        name = row.agent + "_tuned" * (row.which == "tuned")
        line = f"--config-dir {folder} env=maze1 agent={name} {SHORT} seeds=6 out=again"
        adaptrl(line)
        table = pd.read_parquet(job(line).folder.path / "episodes").query("phase == 'test'")
        areas = table.groupby("seed").steps.mean().to_numpy()
        own = trials[trials.agent == row.agent].score
        assert areas[:2].mean() == pytest.approx(own.min() if row.which == "tuned" else own.iloc[0])
        assert (row.seeds, row.mean, row.sd) == pytest.approx(
            (4, areas[2:].mean(), areas[2:].std(ddof=1))
        )
        samples[f"{row.agent} {row.which}"] = areas[2:]
    tests = read("paired").dropna()
    plain = [
        stats.ttest_rel(samples[t.setting], samples[t.minus]).pvalue for t in tests.itertuples()
    ]
    assert tests.p.min() == pytest.approx(min(min(plain) * len(tests), 1))


@pytest.mark.parametrize("envs", ["maze1", "maze1,maze2"])
def test_more_trials_extend_the_search_whatever_the_workers(envs):
    line = f"{TILES} env={envs} seeds=1 --confirm 0"
    adaptrl(f"{line} --trials 19 workers=1 out=whole")
    adaptrl(f"{line} --trials 10 workers=3")
    before = {p: t for p, t in stamps(Path("runs/maze1")).items() if p.suffix == ".parquet"}
    adaptrl(f"{line} --trials 19 workers=2")
    pd.testing.assert_frame_equal(read("trials"), read("trials", "whole"))
    assert len(before) == 10
    assert before.items() <= stamps(Path("runs/maze1")).items()


def test_a_stopped_search_goes_on_to_the_same_trials():
    line = f"{TILES} --trials 18 --confirm 2 seeds=2"
    adaptrl(f"{line} out=whole")
    for stop, status, runs in (signal.SIGINT, 130, 5), (signal.SIGKILL, -signal.SIGKILL, 11):
        process = Fork(line)
        while process.is_running() and len([*Path("runs").glob("maze1/*/*")]) < runs:
            time.sleep(0.02)
        process.send(stop)
        process.ends_with(status)
    adaptrl(f"{line} workers=1")
    for name in "trials", "confirmation":
        pd.testing.assert_frame_equal(read(name), read(name, "whole"))


def test_one_bar_counts_the_whole_search(monkeypatch):
    bars, expect = [], Progress.expect

    def spy(self, protocols):
        expect(self, protocols)
        bars.append((id(self), self._total))

    monkeypatch.setattr(Progress, "expect", spy)
    adaptrl(f"{TILES} --trials 12 --confirm 2")
    assert bars == [(bars[0][0], (12 * 3 + 2 * 2) * 20)] * 3


def test_a_refused_trial_counts_as_the_worst():
    adaptrl(f"{TILES} agent.tilings=4,5 seeds=1 --trials 8 --confirm 0")
    trials = read("trials")
    assert trials.failure.str.contains("not a square").tolist().count(True) > 0
    assert (np.isinf(trials.score) == (trials["agent.tilings"] == 5)).all()


def test_no_setting_is_tried_twice_if_its_values_are_lists():
    line = "env=acrobot agent=grid_q"
    plan = tuning(line, "spans: [[1, 1, 0.03, 0.03], [1, 1, 1, 1]]\nrandom_ties: [true, false]")
    search = Search(plan.spaces["grid_q"], plan.shared_defaults("grid_q"))
    settings = [*iter(search.ask, None)]
    assert len({plan.jobs("grid_q", each)[0].hash for each in settings}) == len(settings) == 4


def test_each_env_weighs_the_same_whatever_its_scale():
    scores = [(1000, 1), (990, 3), (0, 2), (0, 0)]
    trials = [Trial({}, [np.array([a]), np.array([b])]) for a, b in scores]
    score_trials([*trials, failed := Trial({}, failure="refused")])
    assert [8 * trial.score for trial in trials] == [5, 6, 3.5, 1.5]
    assert failed.score == -np.inf


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_ships_a_space_that_it_accepts_on_every_env(agent):
    for env in ENVS:
        plan = tuning(f"env={env} agent={agent}")
        search = Search(plan.spaces[agent], {})
        hashes = {plan.jobs(agent, search.ask())[0].hash for _ in range(4)}
        assert len(hashes) == 4, env


def test_a_file_replaces_the_space_and_the_command_line_overrides_both():
    line = "agent=tile_coding,grid_q agent.exploration=0.2 agent.bins=interval(5,9)"
    by_agent = "tile_coding:\n  agent.tilings: choice(16, 4)\n  exploration: [0.1, 0.3]"
    plan = tuning(line, by_agent)
    assert plan.spaces["tile_coding"] == {"tilings": [4, 16]}
    assert plan.spaces["grid_q"].keys() == {"bins", "rate_decay", "trace_decay"}
    assert plan.spaces["grid_q"]["bins"] == Interval(5, 9, False, True)
    assert [jobs[0].agent.exploration for jobs in plan.defaults.values()] == [0.2, 0.2]
    flat = tuning("agent=tile_coding,grid_q", "discount: [0.9, 1]\nbins: range(2, 5)").spaces
    assert flat["tile_coding"] == {"discount": [0.9, 1]}
    assert flat["grid_q"] == {"bins": [2, 3, 4], "discount": [0.9, 1]}


def test_several_envs_share_only_the_values_that_suit_all():
    space = tuning("env=maze1,acrobot agent=tile_coding").spaces["tile_coding"]
    assert space["tilings"] == [1, 16, 256]
    assert space["resolution"] == Interval(0.04, 0.25, True, False)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("tilngs: [1, 4]", "key tilngs: .*did you mean tilings"),
        ("tile_coding:\n  bins: [1, 4]", "key tile_coding.bins: it is no setting"),
        ("tile_coding: {tilings: [4]}\ngrid: {}", "key grid: it is no agent"),
        ("grid_q: {bins: [4]}", "has no space for tile_coding"),
        ("tile_coding: [4]", "key tile_coding: it holds no settings"),
        ("learning_rate: interval(0.5, 2)", "key learning_rate: .*out of range"),
        ("learning_rate: interval(0.5, 0.1)", "key learning_rate: .*to a higher one"),
        ("learning_rate: interval(0.5", "key learning_rate: cannot read"),
        ("learning_rate: 0.5", "key learning_rate: 0.5 is no set of values"),
        ("learning_rate: {low: 0.1, high: 1}", "key learning_rate: .*is no set of values"),
        ("exploration: tag(log, interval(0, 1))", "key exploration: .*above 0"),
        ("exploration: tag(lin, interval(0, 1))", "key exploration: .*unknown tag"),
        ("tilings: []", "key tilings: a list takes"),
        ("tilings: range(1, 1000000000)", "key tilings: a list takes"),
        ("tilings: [2, 3]", "key tilings, every value is refused: .*not a square"),
        ("tilings: [1, many]", "key tilings: .*not a number"),
        ("tilings: [1]\nagent.tilings: [4]", "key agent.tilings: .*twice"),
        ("protocol.episodes: [1, 2]", "key protocol.episodes: it is no setting"),
    ],
)
def test_a_bad_space_is_refused_with_its_file_and_key(space, message):
    Path("space.yaml").write_text(space)
    with pytest.raises(UserError, match=f"^space.yaml,? {message}"):
        adaptrl(f"{TILES} --space space.yaml")
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("protocol.episodes=10,20", "all trials must share it"),
        ("env=maze1,maze1", "named twice"),
        ("env.noise=interval(0,1)", "not a list of values"),
        ("agent.tilngs=1,4", "did you mean tilings"),
        ("--metric neurons", "has no column neurons"),
        ("--confirm 1", "--confirm takes"),
        ("--trials 10001", "at most"),
        ("init=runs", "leave out init"),
        ("+experiment=lanzi_tilings", "hydra.sweeper.params"),
    ],
)
def test_an_unfair_or_mistaken_command_is_refused(words, message):
    with pytest.raises(UserError, match=message):
        adaptrl(f"{TILES} {words}")
    assert not Path("runs").exists()


def test_a_report_plots_against_a_setting_and_shows_the_best_of_each_agent(monkeypatch):
    figures = {}

    def keep(figure, stem):
        figures[stem.name.rpartition("-")[2]] = figure
        return Path(__file__)

    monkeypatch.setattr("adaptrl.present.publish.save", keep)
    adaptrl(f"-m agent=tile_coding agent.tilings=1,16 agent.exploration=0.1,0.2 seeds=2 {SHORT}")
    adaptrl(f"agent=grid_q agent.bins=1 seeds=2 {SHORT}")
    adaptrl("report --against agent.tilings --top 1")
    summary = pd.read_csv("runs/report/summary.csv").query("measure == 'area'")
    best = [summary[summary.setting.str.contains(rf"tilings={t}\b")]["mean"].min() for t in (1, 16)]
    line = figures["against"].axes[3].containers[0].lines[0]
    assert line.get_xydata().ravel().tolist() == pytest.approx([1, best[0], 16, best[1]])
    labels = figures["learning"].axes[0].get_legend_handles_labels()[1]
    assert sorted(label.split()[0] for label in labels) == ["grid_q", "optimum", "tile_coding"]
    with pytest.raises(UserError, match=r"did you mean agent\.tilings"):
        adaptrl("report --against tilings")
    assert Path("runs/report/summary.csv").exists()


def test_a_large_batch_is_no_random_search(aim):
    adaptrl(f"{aim} seeds=1 --metric miss --trials 64 --batch 64 --confirm 0")
    assert read("trials").score[32:].median() < 0.25  # that of blind draws is 0.4


def test_a_small_grid_is_tried_once_and_the_search_is_recorded(aim, capsys):
    adaptrl(line := f"{aim} agent.x=0.1,0.5,0.7 agent.y=1,5,30,99 --confirm 0 seeds=1")
    assert len(read("trials")) == len(read("trials").groupby(["agent.x", "agent.y"])) == 12
    assert "needed only 12" in " ".join(capsys.readouterr().out.split())
    record = yaml.safe_load(next(Path("runs").glob("tuning/*/search.yaml")).read_text())
    assert (record["command"], record["optuna"]) == (f"adaptrl {line}", optuna.__version__)


def test_a_trial_that_is_too_large_for_a_node_counts_as_the_worst():
    line = f"tune hydra/launcher=submitit_local agent=grid_q {SHORT} seeds=1 --trials 2 --confirm 0"
    Path("space.yaml").write_text("bins: [100000]")
    adaptrl(f"{line} --space space.yaml")
    assert read("trials").failure.fillna("").str.startswith("too large").tolist() == [False, True]
