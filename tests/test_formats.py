"""Runs that earlier releases stored open whole. The files in data/format1* are never rewritten.

There is one run for each kind of stored agent. expected.json holds what the release that wrote
them answered: each run's rows and summed steps, and its Q-values at some observations.
"""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import (
    AGENTS,
    DATA,
    ENVS,
    adaptrl,
    assert_same_results,
    edit,
    job,
    only_run,
    rewrite_header,
    stamps,
)

from adaptrl import load_agent, load_runs
from adaptrl.agents.auto import Auto
from adaptrl.analysis.comparisons import comparisons
from adaptrl.analysis.loading import read_runs
from adaptrl.config.code import machine_code
from adaptrl.core.errors import UserError
from adaptrl.engine import trained, trainer
from adaptrl.present.pictures import cells, classifiers, gallery, values, voronoi
from adaptrl.runs import revisions
from adaptrl.runs.arrays import read_arrays, write_arrays
from adaptrl.runs.folder import RunFolder, find_runs
from adaptrl.runs.overview import overview
from adaptrl.runs.upgrade import ADDED

CASES = DATA / "format1_cases"  # written by adaptrl 0.1.0 too, but `imported` by 0.2.0
EXPECTED = json.loads((DATA / "format1/expected.json").read_text())


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    # Only auto learns too slowly as plain Python.
    monkeypatch.setattr(trained, "machine_code", lambda function, *_: function)
    monkeypatch.setattr(
        trainer,
        "machine_code",
        lambda f, args, *rest: machine_code(f, args, *rest) if isinstance(args[4], Auto) else f,
    )
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(DATA / "format1", tmp_path / "runs")


@pytest.mark.filterwarnings("ignore:.*possibly wrong")
@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_has_its_rows_and_its_agent(runs, name):
    expected, rows = EXPECTED[name], load_runs(runs / name)
    assert (len(rows), rows["steps"].sum()) == (expected["rows"], expected["steps"])
    found = load_agent(runs / name, 0).q_values(expected["observations"])
    assert found == pytest.approx(np.array(expected["q_values"]), rel=1e-9)


def test_stored_runs_are_reported(runs):
    assert adaptrl("report") == 0
    assert len(set(pd.read_csv(runs / "report/summary.csv")["run"])) == len(EXPECTED)


@pytest.mark.parametrize(
    ("agent", "picture"), [("xcsf_rtc", "tiles"), ("gng_q_plus", "neurons"), ("auto", "cells")]
)
def test_stored_agents_are_shown(runs, agent, picture, monkeypatch):
    for module in values, gallery, voronoi, classifiers, cells:
        monkeypatch.setattr(module, "PIXELS", 8)
    monkeypatch.setattr(values, "ARROWS", 4)
    (run,) = runs.glob(f"*/{agent}/*")
    assert adaptrl("show --out=shown", run) == 0
    assert (runs.parent / f"shown/{picture}.png").read_bytes().startswith(b"\x89PNG")


def test_an_agent_of_a_newer_format_is_refused(runs):
    (path,) = runs.glob("*/cmac/*/agents/seed_0000.npz")
    arrays, header = read_arrays(path)
    with path.open("wb") as file:
        write_arrays(file, arrays, header | {"format": 99})
    with pytest.raises(UserError, match=r"format version 99.*upgrade"):
        load_agent(path.parents[1], 0)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_is_reused_untouched_and_todays_code_gives_its_rows(runs, name, capsys):
    before = stamps(runs / name)
    assert adaptrl("rerun", runs / name) == 0
    printed = capsys.readouterr()
    assert "reused" in printed.out and stamps(runs / name) == before
    assert ("warning" in printed.err) == ("/auto/" in name)
    adaptrl("rerun", runs / name, "out=again")
    old, new = (pd.read_parquet(run / "episodes") for run in (runs / name, only_run("again")))
    pd.testing.assert_frame_equal(old, new, check_exact=True)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_run_is_lengthened_to_the_rows_of_an_unbroken_one(runs, name):
    for out in runs, "unbroken":
        assert adaptrl("rerun", runs / name, "protocol.episodes=12", "seeds=1", f"out={out}") == 0
    unbroken = only_run("unbroken")
    assert_same_results((runs / name).with_name(unbroken.name), unbroken)


def test_a_seed_by_an_edited_copy_of_the_release_is_stale(runs):
    (run,) = runs.glob("*/cmac/*")
    rewrite_header(run / "episodes/seed_0000.parquet", fingerprint="0123456789abcdef")
    with pytest.raises(UserError, match="other code than any release"):
        adaptrl("rerun", run)


@pytest.mark.parametrize("name", ["auto", "gng_q_plus", "xcsf_linear"])
def test_a_stored_checkpoint_is_gone_on_from(name, capsys):
    (run,) = shutil.copytree(CASES / "interrupted", Path("cut")).glob(f"*/{name}/*")
    assert adaptrl("rerun", run) == adaptrl("rerun", run, "out=unbroken") == 0
    assert "resumes from its checkpoint" in capsys.readouterr().err
    assert_same_results(run, only_run("unbroken"))


def test_an_auto_run_that_the_release_lengthened_is_never_used_without_a_warning(runs, capsys):
    run = only_run(shutil.copytree(CASES / "lengthened", Path("alone")))
    for command in f"rerun {run}", "report alone", "status alone":
        assert adaptrl(command) == 0
        assert "possibly wrong" in "".join(capsys.readouterr())
    for load in load_runs, load_agent:
        with pytest.warns(UserWarning, match="possibly wrong"):
            load(run)

    # Beside the run that it was made from, it is not reused at all.
    beside = shutil.copytree(run, runs / run.relative_to("alone"))
    wrong = pd.read_parquet(run / "episodes")
    assert adaptrl("rerun", beside) == adaptrl("rerun", run, "force=stale") == 0
    assert "seed 0 is computed again" in capsys.readouterr().err
    assert_same_results(beside, run)
    assert not wrong.equals(load_runs(run)[list(wrong)])


def test_edits_to_stored_settings_are_found_by_their_hash(runs):
    own = only_run(shutil.copytree(CASES / "own", Path("own")))
    assert load_agent(own, trust_code=True).q_values([0, 5]).min() < 0
    assert adaptrl("rerun --trust-code", own) == 0 and only_run("own") == own
    (built_in,) = runs.glob("*/tile_coding/*")
    for run, old, new in (own, "bins: 10", "bins: 9"), (built_in, "tilings: 16", "tilings: 36"):
        edit(run / "config.yaml", old, new)
        with pytest.raises(UserError, match="was edited"):
            _ = RunFolder(run).config


def test_a_stored_variant_is_stale_once_the_agent_that_it_derives_from_changes(monkeypatch):
    (run,) = (CASES / "variant").glob("*/*/*")
    assert overview(RunFolder(run)).done == 1
    monkeypatch.setattr(revisions, "revision", lambda module: 1 + (module == "agents.xcsf_tiles"))
    assert overview(RunFolder(run)).remarks[0].startswith("stale")


def test_every_setting_that_was_added_later_is_filled_into_old_runs():
    for group, names in ("env", ENVS), ("agent", AGENTS):
        for name in set(names) - {"random_maze", "gng_q_merge"}:  # no old run has these
            made = job(f"{group}={name}")
            fields = dataclasses.fields(getattr(made, group))
            later = {f.name: f.default for f in fields if f.default is not dataclasses.MISSING}
            assert later == ADDED.get((group, made.code[group].name), {})


def test_a_report_sets_an_old_run_and_a_new_one_side_by_side(tmp_path):
    shutil.copytree(DATA / "format1/maze3/tile_coding", tmp_path / "both/old")
    line = "env=maze3 agent=tile_coding agent.tilings=4 protocol.episodes=10 protocol.max_steps=30"
    assert adaptrl(line, f"out={tmp_path}/both") == 0
    (only,) = comparisons(read_runs(find_runs([tmp_path / "both"]))[0])
    assert len(only.runs) == 2
