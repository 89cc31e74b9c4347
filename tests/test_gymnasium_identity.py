"""Which edits to a Gymnasium env start a new run, and which do not."""

import dataclasses
import linecache
import os
import shutil
import subprocess
import sys
import uuid

import gymnasium
import numpy as np
import pytest
from forks import MAIN, forked
from support import DATA, adaptrl, job
from test_gymnasium import CORRIDOR, LINE, Walk, run_cell

import adaptrl as api

# The probe never gets a thousand steps far.
FAR = CORRIDOR.replace("return PAY", "return PAY if PAY > 1000 else 0") + "t = 1\nlog = []\n"
FAR = FAR.replace("self.x = 0", "self.x = self.t = 0; log.append(seed)")


def run_ipython_cell(text):
    """IPython leaves each cell's text where tracebacks find it."""
    name = f"/tmp/ipykernel/{uuid.uuid4().hex}.py"
    linecache.cache[name] = len(text), None, text.splitlines(keepends=True), name
    gymnasium.registry.pop("Corridor-v0", None)
    exec(compile(text, name, "exec"), {"__name__": "__main__"})


def hash_with(**kwargs):
    gymnasium.registry.pop("Walk-v0", None)
    gymnasium.register("Walk-v0", Walk, kwargs=kwargs)
    return job("env=gymnasium env.id=Walk-v0").hash


@pytest.mark.parametrize(
    ("old", "new"),
    [("PAY = 1.0", "PAY = 2.0"), ("return PAY", "return -PAY"), ("self.x = 0", "self.x = 1"),
     ("end=4", "end=3"), ("steps=6", "steps=7"), ("Box(0, 2", "Box(0, 3")],
)  # fmt: skip
def test_without_any_source_the_probe_notices_an_edit(old, new):
    hashes = []
    for text in CORRIDOR, "\n# run again\n" + CORRIDOR, CORRIDOR.replace(old, new):
        run_cell(text)
        hashes.append((made := job(f"{LINE} protocol.max_steps=5")).hash)
        assert "env" not in made.code_texts
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [("> 1000", "> 2000", False), ("end=4", "end=400", False),
     ("t = 1\n", "t = 2\n", True), ("log = []", "log = [1]", True),
     ("import gy", "\nimport gy", True)],
)  # fmt: skip
def test_a_notebooks_source_counts_but_not_what_lies_around(old, new, is_same):
    jobs = []
    for text in FAR, FAR.replace(old, new):
        run_ipython_cell(text)
        jobs.append(job(LINE))
    assert (jobs[0].hash == jobs[1].hash) == is_same
    assert "def pay():\n    return PAY if PAY > 1000" in jobs[0].code_texts["env"]


@pytest.mark.parametrize("make", [lambda x: x, lambda x: {"a": [0, x]}, str])
def test_registered_arguments_count_if_they_are_plain(make):
    assert hash_with(unused=make(1)) == hash_with(unused=make(1)) != hash_with(unused=make(2))


def test_a_script_has_the_same_hash_in_every_process(tmp_path):
    (tmp_path / "main.py").write_text(
        CORRIDOR.replace("end=4", "end=4, names=0")
        .replace("steps=6", "steps=6, kwargs=dict(names=N)")
        .replace("PAY = 1.0", "PAY, N = 1.0, [set('abcdefg'), object(), lambda: 1]")
        + f"from adaptrl.run import run\nassert run('{LINE} --cfg'.split()) == 0"
    )  # fmt: skip
    command = [sys.executable, "main.py"]
    one, other = (
        subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert one == other and b"code_digest:" in one


def test_an_env_that_ignores_its_seed_is_named_and_keeps_one_folder(capsys):
    def stepped(observation, done):
        return observation, np.random.default_rng().random(), done, False, {}

    assert hash_with(stepped=stepped) == hash_with(stepped=stepped)
    adaptrl("env=Walk-v0 --dry-run")
    assert "answers the same seed in different ways" in capsys.readouterr().err


def test_a_revision_starts_a_new_folder_and_is_kept_by_rerun(tmp_path, capsys):
    line = f"env=gymnasium agent=grid_q protocol.episodes=1 out={tmp_path}"
    assert (
        len({job(line).hash, *(job(f"{line} env.revision={r}").hash for r in (1.1, "1.10"))}) == 3
    )
    run = api.train(*line.split(), "env.revision=new (2)").run[0]
    adaptrl("rerun", run)
    assert "1 reused" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:.*without a record of revisions")
def test_a_users_env_that_the_first_release_stored_still_opens():
    (run,) = DATA.glob("format1_cases/gymnasium/*/*/id-Corridor*")
    assert api.load_runs(run).steps.between(4, 6).all()
    assert api.load_agent(run).act([0]) in (5, 6)


def test_a_module_that_an_entry_point_names_counts_and_is_stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (package := tmp_path / "halls").mkdir()
    (package / "__init__.py").write_text(
        "import gymnasium\ngymnasium.register('Hall-v0', 'halls.far:Corridor', max_episode_steps=6)"
    )
    (package / "far.py").write_text(FAR)
    run = api.train(*LINE.split(), "env.id=halls:Hall-v0").run[0]
    played = api.evaluate(run, episodes=2, trust_code=True)
    (package / "far.py").write_text(FAR.replace("> 1000", "> 2000"))
    assert not run.endswith(job(f"{LINE} env.id=halls:Hall-v0").hash)
    shutil.rmtree(package)
    assert api.evaluate(run, episodes=2, trust_code=True).equals(played)


def test_an_env_is_gymnasiums_own_only_as_gymnasium_registered_it(monkeypatch):
    spec = gymnasium.spec("CartPole-v1")
    assert not job("env=CartPole-v1").has_users_code
    for change in {"id": "CartPole-v9"}, {"kwargs": {"sutton_barto_reward": True}}:
        other = dataclasses.replace(spec, **change)
        monkeypatch.setitem(gymnasium.registry, other.id, other)
        assert job(f"env={other.id}").has_users_code


def test_a_module_has_one_hash_whether_or_not_the_script_has_imported_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hashes, line = [], f"{LINE} env.id=hall:Corridor-v0"
    for text in FAR, FAR.replace("PAY = 1.0", "PAY = 2.0"):
        (tmp_path / "hall.py").write_text(text)
        hashes.append(job(line).hash)
        assert hashes[-1] in forked(f"{line} --cfg", script=f"import hall; {MAIN}").stdout
    assert hashes[0] != hashes[1]


def test_an_env_finds_the_data_beside_it_after_an_edit_to_a_comment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = FAR.replace("PAY = 1.0", "PAY = float(open(__file__ + '.pay').read())")
    (tmp_path / "hall.py").write_text(text)
    (tmp_path / "hall.py.pay").write_text("1")
    run = api.train(*LINE.split(), "env.id=hall:Corridor-v0").run[0]
    (tmp_path / "hall.py").write_text(f"# Mine\n{text}")
    assert len(api.evaluate(run, episodes=2, trust_code=True)) == 2
