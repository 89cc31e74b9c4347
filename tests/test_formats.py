"""Runs that earlier releases stored open whole. The files in data/format1 are never written again.

There is one run for each kind of stored agent. expected.json holds what the release that wrote
them answered: each run's rows and summed steps, and its Q-values at some observations.
"""

import json
import shutil

import numba
import numpy as np
import pandas as pd
import pytest
from support import DATA, adaptrl

from adaptrl import load_agent, load_runs
from adaptrl.core.errors import UserError
from adaptrl.present.pictures import cells, classifiers, gallery, neurons, values
from adaptrl.runs.arrays import read_arrays, write_arrays

EXPECTED = json.loads((DATA / "format1/expected.json").read_text())


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "DISABLE_JIT", True)
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(DATA / "format1", tmp_path / "runs")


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
    for module in values, gallery, neurons, classifiers, cells:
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
