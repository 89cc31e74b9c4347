"""Hydra's flags and overrides: each works as in a plain Hydra app, or is refused with our way."""

import os
import re
from pathlib import Path

import pytest
import yaml
from forks import forked
from support import adaptrl, only_run

import adaptrl as api
from adaptrl.config.command import parse
from adaptrl.core.errors import UserError
from adaptrl.engine.trainer import Trainer

TINY = "agent=tile_coding protocol.episodes=2"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path("own", name).parent.mkdir(parents=True, exist_ok=True)
    Path("own", name).write_text(f"# @package _global_\n{text}")


def swept(key, *words):
    return [each[key] for each in parse(words).combinations()]


@pytest.mark.parametrize(
    ("key", "words", "expected"),
    [
        ("env", "-m env=glob(maze*)", ["maze1", "maze2", "maze3", "maze4"]),
        ("agent", "-m agent=glob([gng*,cmac],exclude=*plus)", ["cmac", "gng_q", "gng_q_merge"]),
        ("env", "-m env=choice(maze1,maze3)", ["maze1", "maze3"]),
        ("x", "-m x=range(0.1,0.35,0.1)", [0.1, 0.2, 0.3]),
        ("x", "-m x=range(0,0.9,0.3)", [0, 0.3, 0.6]),
        ("x", "-m x=sort(range(0.1,0.4,0.1),reverse=true)", [0.3, 0.2, 0.1]),
        ("x", "-m x=range(5,0,-2)", [5, 3, 1]),
        ("x", "-m ++x=int(sort(2.5,1.5))", [1, 2]),
        ("seeds", "hydra.mode=MULTIRUN seeds=1,2", [1, 2]),
        ("seeds", "-m hydra.sweeper.params.seeds=3", [3]),
        ("seeds", "-m +hydra.sweeper.params.seeds='3,4'", [3, 4]),
        ("seeds", "-m hydra.sweeper.params.seeds=3,4 seeds=5", [5]),
        ("seeds", "-r seeds=2 hydra.job.chdir=false hydra.output_subdir=null", [2]),
        ("seeds", "seeds=2 hydra/job_logging=disabled hydra/hydra_logging=none", [2]),
    ],
)
def test_sweeps_expand_as_in_hydra(key, words, expected):
    assert swept(key, *words.split()) == expected


@pytest.mark.parametrize(
    ("words", "way_out"),
    [
        ("hydra.run.dir=x", "write out=FOLDER"),
        ("-m hydra.sweep.dir=x", "write out=FOLDER"),
        ("hydra.sweep.subdir=x", "write out=FOLDER"),
        ("hydra.searchpath=[file://own]", "write --config-dir"),
        ("hydra.verbose=true", "add --cfg"),
        ("hydra.job.chdir=true", "stays in the current folder"),
        ("hydra.output_subdir=x", "config.yaml"),
        ("hydra/job_logging=stdout", "writes no log files"),
        ("+hydra.callbacks.a._target_=x", "call adaptrl.train"),
        ("hydra.sweeper.max_batch_size=2", "set workers"),
        ("hydra/sweeper=optuna", "sweep over lists of values"),
        ("hydra.help.header=x", "leave it out"),
        ("+hydra.launcher.partition=short", "partition"),
        ("hydra.mode=RUN -m seeds=1,2", "asks for one job"),
        ("hydra.mode=quick", "[RUN, MULTIRUN]"),
        ("hydra.job.env_copy=[NO_SUCH_NAME]", "NO_SUCH_NAME"),
        ("hydra/launcher=slurm hydra.launcher.mem_gb=4 hydra.launcher.mem_per_cpu=1G", "=null"),
        ("hydra/launcher=submitit_local hydra.launcher.tasks_per_node=2", "the same seeds"),
        ("-m hydra/launcher=slurm hydra.launcher.timeout_min=1,2", "Sweeping over Hydra"),
        ("-m env=glob(nothing*)", "matches nothing"),
        ("-m seeds=glob(*)", "matches nothing"),
        ("-m seeds=range(1,5,0)", "never ends"),
        ("-m seeds=interval(1,5)", "not a list of values"),
        ("-m seeds=tag(log,choice(1,2))", "has tags"),
        ("-m hydra.sweeper.params={seeds:3}", "hydra.sweeper.params.NAME="),
        ("~seeds", "cannot be deleted"),
        ("--config-name mine", "+experiment=NAME"),
        ("-cp own", "write --config-dir"),
        ("--cfg job -p env", "prints all the settings"),
        ("--cfg everything", "job, hydra, all"),
        ("--info", "adaptrl list"),
        ("--resolve", "add --cfg"),
        ("--experimental-rerun x", "adaptrl rerun"),
        ("out=${oc.env:NO_SUCH_NAME}/runs", "NO_SUCH_NAME"),
        ("out=${hydra:runtime.cwd}/runs", "paths start from the current folder"),
        ("show env=maze1 hydra.verbose=true", "has no part"),
        ("figures hydra.run.dir=x", "write out=FOLDER"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(words, way_out):
    with pytest.raises(UserError, match=re.escape(way_out)) as refusal:
        adaptrl(words)
    assert "\n" not in str(refusal.value)
    assert not list(Path().rglob("*.parquet"))


@pytest.mark.parametrize(
    ("name", "text", "way_out"),
    [
        ("experiment/x", "defaults: [{override /hydra/sweeper: optuna}]", "sweep over lists"),
        ("experiment/x", "defaults: [{override /hydra/sweeper: mine}]", "sweep over lists"),
        ("experiment/x", "hydra: {run: {dir: here}}", "write out=FOLDER"),
        ("experiment/x", "hydra: {searchpath: [pkg://x]}", "write --config-dir"),
        ("env/x", "defaults: [gridworld, {override /hydra/launcher: slurm}]", "an experiment's"),
        ("agent/x", "defaults: [cmac]\nhydra: {mode: MULTIRUN}", "an experiment's"),
    ],
)
def test_a_file_is_held_to_the_same_rule(name, text, way_out):
    write("hydra/sweeper/mine.yaml", "hydra: {sweeper: {_target_: some.Sweeper}}")
    write(f"{name}.yaml", text)
    with pytest.raises(UserError, match=way_out):
        adaptrl(f"--config-dir own +{name.replace('/', '=')}")


def test_an_experiment_chooses_the_launcher_and_the_command_line_wins(capsys):
    launcher = "{partition: short, cpus_per_task: '${seeds}', mem_per_cpu: 1G, timeout_min: 5}"
    chosen = "defaults: [{override /hydra/launcher: slurm}]"
    write("experiment/x.yaml", f"{chosen}\nhydra: {{launcher: {launcher}}}")
    line = "--config-dir own +experiment=x seeds=7 hydra.launcher.timeout_min=9"
    adaptrl(f"{line} --cfg hydra --resolve")
    (printed,) = yaml.safe_load(capsys.readouterr().out).values()
    expected = {"partition": "short", "cpus_per_task": 7, "timeout_min": 9, "mem_gb": None}
    assert printed["launcher"].items() >= (expected | {"name": "adaptrl"}).items()
    with pytest.raises(UserError, match="differ in their launchers"):
        _ = parse(["+experiment=x,lanzi_tilings"], "own").options


def test_cfg_prints_the_job_or_hydra_or_both(capsys):
    for which, expected in ("job", {"env"}), ("hydra", {"hydra"}), ("all", {"env", "hydra"}):
        adaptrl(f"--cfg {which}")
        assert yaml.safe_load(capsys.readouterr().out).keys() & {"env", "hydra"} == expected


def test_out_is_resolved_in_a_run_and_in_a_rerun(monkeypatch):
    monkeypatch.setenv("SCRATCH", "my scratch")
    adaptrl(TINY, "out=${oc.env:SCRATCH}/${env.name}")
    adaptrl("rerun", only_run("my scratch/maze1"), "out=${oc.env:UNSET,again}/runs")
    assert sorted(path.name for path in Path().iterdir()) == ["again", "my scratch"]


def test_a_range_shares_its_folders_with_the_numbers_as_typed():
    ranged = api.train("-m", *TINY.split(), "agent.exploration=range(0.1,0.35,0.1)")
    assert api.train(*TINY.split(), "agent.exploration=0.3").run[0] == ranged.run.iloc[-1]


def test_a_job_gets_the_variables_that_hydra_is_told_to_set(monkeypatch):
    seen, advance = set(), Trainer.advance
    monkeypatch.setattr(Trainer, "advance", lambda self: seen.add(os.getenv("X")) or advance(self))
    api.train(*TINY.split(), "+hydra.job.env_set.X=${seeds}")
    assert (seen, os.getenv("X")) == ({"1"}, None)


def test_another_launcher_is_left_to_hydra(tmp_path):
    Path("hydra_plugins/plain").mkdir(parents=True)
    Path("hydra_plugins/plain/__init__.py").write_text(
        "from hydra._internal.core_plugins import basic_launcher as basic\n"
        "class Plain(basic.BasicLauncher):\n"
        "    def launch(self, jobs, initial_job_idx):\n"
        "        print('launching', len(jobs))\n"
        "        return super().launch(jobs, initial_job_idx)\n"
    )
    write("hydra/launcher/plain.yaml", "hydra: {launcher: {_target_: hydra_plugins.plain.Plain}}")
    write("experiment/x.yaml", "defaults: [{override /hydra/launcher: plain}]")
    line = f"-m --config-dir own +experiment=x {TINY} first_seed=0,1"
    said = forked(line).stdout
    assert "launching 2" in said
    assert len(list(Path("runs").rglob("*.parquet"))) == 2
