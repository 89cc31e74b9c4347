"""Stored seeds stand until a declared revision rises, and a revision rises when results change."""

import json
import shutil
import signal
from pathlib import Path

import pandas as pd
import pins
import pytest
from forks import forked
from manual import write_files
from support import (
    UNCOMPILED,
    adaptrl,
    assert_same_results,
    copy_of_package,
    edit,
    job,
    only_run,
    rewrite_header,
    stamps,
)

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.engine import pool
from adaptrl.runs.episodes import read_header

LINE = "agent=tile_coding protocol.episodes=3 protocol.max_steps=20"
OLD = {"core.loop": 1, "envs.maze": 1, "agents.tile_coding": 0}
PINS = json.loads(pins.FILE.read_text())


@pytest.mark.parametrize("line", PINS)
def test_results_change_only_with_a_revision(line):
    now, pinned = pins.measure(line), PINS[line]
    pins.check(line, now, pinned)
    assert (now["hash"], now["revisions"]) == (pinned["hash"], pinned["revisions"]), (
        "run `make pin`"
    )


def test_every_agent_env_and_switch_is_pinned_and_nothing_else():
    assert PINS.keys() == set(pins.lines()), "run `make pin`"


def test_every_switch_shows_in_a_pin():
    idle = [
        pairs[0][1]
        for pairs in pins.switches()
        if all(PINS[one]["sums"] == PINS[other]["sums"] for one, other in pairs)
    ]
    assert not idle, "add to OCCASIONS in pins.py, and run `make pin`"


@pytest.fixture
def run(nothing_new_compiled, rough_pictures, capsys):
    """Four seeds in runs/, of which 1 and 2 are stale, and in clean/ as they should be."""
    adaptrl(f"{LINE} seeds=4")
    shutil.copytree("runs", "clean")
    for path in Path("runs").rglob("seed_000[12].*"):
        rewrite_header(path, revisions=OLD)
    capsys.readouterr()
    return only_run("runs")


def test_stale_seeds_are_neither_reused_nor_replaced_unasked(run, capsys):
    before = stamps(run)
    with pytest.raises(UserError, match=r"seeds 1, 2: written by revision 0 .* force=stale"):
        adaptrl(f"{LINE} seeds=5")
    adaptrl(f"{LINE} seeds=1")
    assert "seeds 1, 2: written by revision 0" in capsys.readouterr().err
    assert stamps(run) == before


def test_stale_seeds_are_read_with_a_warning_and_never_pooled(run, capsys):
    adaptrl("report runs")
    for text in capsys.readouterr().err, Path("runs/report/index.html").read_text("utf-8"):
        assert "seeds 1, 2: written by revision 0" in text
    rows = pd.read_csv("runs/report/summary.csv").query("measure == 'last'")
    assert dict(zip(rows.setting, rows.seeds, strict=True)) == {
        "tile_coding": 2,
        "computed_with=revision 0 of agents.tile_coding": 2,
    }
    with pytest.raises(UserError, match=r"seeds 1, 2: written by revision 0 .* --seeds"):
        adaptrl("evaluate runs")
    assert "stale" in next(Path("runs/report").glob("*-last.tex")).read_text("utf-8")
    with pytest.warns(UserWarning, match="seeds 1, 2: written by revision 0"):
        assert api.load_runs("runs").seed.nunique() == 4
    with pytest.warns(UserWarning, match="seed 2: written by revision 0"):
        api.load_agent(run, 2)


def test_force_stale_computes_only_those_and_goes_on_after_an_interruption(
    run, monkeypatch, capsys
):
    computed, compute = [], pool.compute

    def stopping_after_one(job, seed, tell, signals):
        computed.append(seed)
        result = compute(job, seed, tell, signals)
        signals.received.append(signal.SIGINT)
        return result

    monkeypatch.setattr(pool, "compute", stopping_after_one)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            adaptrl(f"{LINE} seeds=4 force=stale workers=1")
    assert computed == [1, 2]
    adaptrl(f"{LINE} seeds=4")
    assert "warning" not in capsys.readouterr().err
    assert_same_results(run, only_run("clean"))


def test_a_stale_seed_is_never_lengthened(run, capsys):
    adaptrl(f"{LINE} protocol.episodes=5 first_seed=1")
    said = capsys.readouterr().err
    assert "going on without that shorter run" in said and "continuing" not in said


def test_figures_stops_at_a_stale_seed(run, capsys):
    line = "figures baumann/figure5 --seeds 1 protocol.episodes=2 protocol.max_steps=4"
    adaptrl(line)
    (table,) = Path("runs").glob("*/gng_q/*/episodes/*")
    rewrite_header(table, revisions={"agents.gng_q": 0})
    with pytest.raises(UserError, match=r"written by revision 0 .* force=stale"):
        adaptrl(line)
    adaptrl(f"{line} force=stale")
    assert "revision 0" not in Path("runs/figures/index.html").read_text("utf-8")


def test_a_variant_has_the_revision_of_the_agent_that_it_derives_from(tmp_path):
    write_files("docs/extending.md", tmp_path)
    made = job("env=river agent=xcsf_gauss", f"--config-dir={tmp_path}/mine")
    assert made.revisions.keys() == {"core.loop", "agents.xcsf_tiles"}


def test_an_edit_to_the_source_keeps_seeds_unless_it_raises_a_revision(tmp_path):
    package = copy_of_package(tmp_path)

    def command(line, status=0):
        return forked(line, status=status, cwd=tmp_path, env=UNCOMPILED)

    command(LINE)
    for name in "agents/tile_coding.py", "agents/tiles.py", "envs/maze.py", "core/loop.py":
        with (package / name).open("a") as file:
            file.write("# a comment\n")
    more = command(f"{LINE} seeds=2")
    assert ("2 (1 reused)" in more.stdout, more.stderr) == (True, "")
    headers = [read_header(path) for path in tmp_path.rglob("*.parquet")]
    assert len({header["fingerprint"] for header in headers}) == 2  # which keys the machine code

    edit(package / "envs/maze.py", "REVISION = 1", "REVISION = 2")
    assert "stale: written by revision 1 of envs.maze" in command("status").stdout
    command(LINE, status=2)
