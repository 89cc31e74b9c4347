"""Reuse, continuation and damage: the answer to every failure is the same command again."""

import json
import shutil

import pyarrow.parquet as pq
import pytest
from support import adaptrl, assert_same_results, job, only_run

from adaptrl.core.errors import UserError
from adaptrl.engine.saving import save_checkpoint
from adaptrl.engine.trainer import Trainer
from adaptrl.runs.arrays import read_arrays, write_arrays

TILES = "env=maze3 agent=tile_coding protocol.episodes=40"


def stamps(run):
    return {path.name: path.stat().st_mtime_ns for path in run.glob("episodes/*")}


def rewrite_header(path, **changes):
    rows = pq.read_table(path)
    header = json.loads(rows.schema.metadata[b"adaptrl"]) | changes
    pq.write_table(rows.replace_schema_metadata({"adaptrl": json.dumps(header)}), path)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Two finished seeds in runs/, and a copy of them in clean/."""
    monkeypatch.chdir(tmp_path)
    adaptrl(f"{TILES} seeds=2")
    shutil.copytree("runs", "clean")
    capsys.readouterr()
    return only_run("runs")


def test_more_seeds_compute_only_the_new_ones(run, capsys):
    before = stamps(run)
    adaptrl(f"{TILES} seeds=5")
    assert before.items() < stamps(run).items()
    assert "5 (2 reused)" in capsys.readouterr().out


def test_changed_settings_never_reuse_results(run, capsys):
    adaptrl(f"{TILES} seeds=2 agent.discount=0.9500001")
    assert "reused" not in capsys.readouterr().out
    assert len(list(run.parent.iterdir())) == 2


def test_a_folder_named_against_other_defaults_is_still_found(run, capsys):
    run.rename(run.with_name("old-name" + run.name[-13:]))
    adaptrl(f"{TILES} seeds=2")
    assert "2 (2 reused)" in capsys.readouterr().out


def test_seeds_of_other_code_are_neither_reused_nor_mixed_silently(run, capsys):
    rewrite_header(run / "episodes/seed_0001.parquet", fingerprint="another")
    with pytest.raises(UserError, match=r"other code than this wrote seed 1 .* force=true"):
        adaptrl(f"{TILES} seeds=3")
    assert adaptrl(f"{TILES} seeds=1") == 0
    assert "other code than this wrote seed 1" in capsys.readouterr().err
    assert adaptrl(f"{TILES} seeds=2 force=true") == adaptrl(f"{TILES} seeds=2") == 0
    assert_same_results(run, only_run("clean"))


@pytest.mark.parametrize(
    ("line", "shorter"),
    [
        ("env=maze3 agent=xcsf_rtc", 60),
        ("env=maze3 agent=xcsf_linear", 60),
        ("env=mountain_car agent=cmac", 60),
        ("env=acrobot agent=gng_q_plus", 60),
        ("env=continuous_world agent=gng_q", 63),  # ends within a round
    ],
)
def test_a_longer_run_continues_a_shorter_one_and_equals_an_unbroken_one(
    line, shorter, tmp_path, capsys
):
    adaptrl(f"{line} protocol.episodes={shorter}", f"out={tmp_path}/a")
    short = only_run(tmp_path / "a")
    before = stamps(short)
    for out in "ab":
        adaptrl(f"{line} protocol.episodes=100", f"out={tmp_path / out}")
    assert capsys.readouterr().err.count(f"continuing from the {shorter} episodes") == 1
    unbroken = only_run(tmp_path / "b")
    assert_same_results(short.with_name(unbroken.name), unbroken)
    assert stamps(short) == before


def cut(path):
    path.write_bytes(path.read_bytes()[:-50])


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 4] ^= 0x55
    path.write_bytes(data)


def swap(path):
    shutil.copy(path.with_stem("seed_0000"), path)


@pytest.mark.parametrize("harm", [cut, flip, swap])
@pytest.mark.parametrize("name", ["episodes/seed_0001.parquet", "agents/seed_0001.npz"])
def test_a_damaged_file_is_named_and_computed_again(run, name, harm, capsys):
    harm(run / name)
    assert adaptrl(f"{TILES} seeds=2") == 0
    assert str(run / name) in capsys.readouterr().err
    assert_same_results(run, only_run("clean"))


def test_a_damaged_config_is_written_again(run):
    (run / "config.yaml").write_text("env: [")
    assert adaptrl(f"{TILES} seeds=2") == 0
    assert (run / "config.yaml").read_text() == (only_run("clean") / "config.yaml").read_text()


def from_other_code(path):
    arrays, header = read_arrays(path)
    with path.open("wb") as file:
        write_arrays(file, arrays, header | {"fingerprint": "another"})


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (None, "resumes from its checkpoint"),
        (cut, "is damaged"),
        (flip, "is damaged"),
        (from_other_code, "other code"),
    ],
)
def test_a_bad_checkpoint_costs_only_that_seeds_progress(run, harm, said, capsys):
    (run / "episodes/seed_0001.parquet").unlink()
    trainer = Trainer(job(TILES), 1)
    trainer.advance(5000)
    save_checkpoint(trainer)
    if harm:
        harm(run / "checkpoints/seed_0001.npz")
    assert adaptrl(f"{TILES} seeds=2") == 0
    assert said in capsys.readouterr().err
    assert_same_results(run, only_run("clean"))
    assert not any((run / "checkpoints").iterdir())


def test_a_file_of_a_newer_format_is_refused_and_kept(run):
    rewrite_header(run / "episodes/seed_0001.parquet", format=2)
    before = stamps(run)
    with pytest.raises(
        UserError, match=r"seed_0001\.parquet has format version 2.*upgrade adaptrl"
    ):
        adaptrl(f"{TILES} seeds=2 force=true")
    assert stamps(run) == before
