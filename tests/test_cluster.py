"""The path to a cluster, through submitit's local launcher."""

import algorithms
import plain_agents
from forks import forked
from plain_agents import write_drifter
from support import UNCOMPILED, adaptrl, assert_same_results, only_run

LINE = "env=maze3 agent=tile_coding protocol.episodes=50"


def test_launched_jobs_fill_one_folder_with_the_tables_of_a_local_run(tmp_path):
    (tmp_path / "own/experiment").mkdir(parents=True)
    (tmp_path / "own/experiment/far.yaml").write_text(
        "# @package _global_\ndefaults: [{override /hydra/launcher: submitit_local}]"
    )
    sweep = f"-m --config-dir own +experiment=far {LINE} seeds=2 first_seed=0,2"
    forked(sweep, "out=my runs", cwd=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"my runs", "own"}
    assert len(list(tmp_path.rglob("*_result.pkl"))) == 2

    again = forked(sweep, "out=my runs", cwd=tmp_path)
    assert again.stdout.count("2 (2 reused)") == 2
    assert len(list(tmp_path.rglob("*_result.pkl"))) == 2

    adaptrl(f"{LINE} seeds=4", f"out={tmp_path}/local")
    assert_same_results(only_run(tmp_path / "my runs"), only_run(tmp_path / "local"))


def test_failures_come_back_with_their_causes(tmp_path):
    sweep = "-m hydra/launcher=submitit_local env=mountain_car agent=fourier protocol.episodes=20"
    done = forked(f"{sweep} agent.learning_rate=1,7,0.001", cwd=tmp_path, status=1)
    assert "diverged" in done.stderr
    assert "out of range" in done.stderr
    assert len(list(tmp_path.rglob("*.parquet"))) == 1
    assert "seed 0 failed: learning diverged" in forked("status", cwd=tmp_path).stdout


def test_the_jobs_of_one_command_share_a_folder_of_a_users_code_and_the_next_command_asks(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_drifter()
    sweep = f"-m hydra/launcher=submitit_local {plain_agents.LINE} first_seed=0,1"
    forked(sweep, env=UNCOMPILED)
    assert "reuse=true" in forked(sweep, status=2).stderr
    assert forked(sweep, "reuse=true").stdout.count("1 (1 reused)") == 2


def test_an_algorithm_on_a_wrapped_env_gives_a_node_the_rows_that_it_gives_here(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    algorithms.write("random", algorithms.RANDOM + algorithms.SETTINGS)
    line = "-cd mine env=tasks:Picture-v0 agent=random protocol.episodes=9 env.record=[is_success]"
    line += " env.wrappers=[gymnasium.wrappers.GrayscaleObservation]"
    forked(f"-m hydra/launcher=submitit_local {line} out=far", env=UNCOMPILED)
    forked(f"{line} out=near", env=UNCOMPILED)
    assert_same_results(only_run("far"), only_run("near"))
