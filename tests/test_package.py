"""The package as users install it, run from an empty folder. Needs the package index and git."""

import os
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.package

# CI points this at the newest Python that Numba supports.
NEWEST = os.environ.get("NEWEST_PYTHON", sys.executable)


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("source", "python"), [("wheel", sys.executable), ("git", NEWEST)], ids=["wheel", "git"]
)
def test_it_installs_and_runs_from_an_empty_folder(source, python, tmp_path):
    venv, work = tmp_path / "venv", tmp_path / "my wörk"
    work.mkdir()
    call(python, "-m", "venv", venv)
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(venv / "bin/pip", "wheel", "--no-deps", "-w", tmp_path, ROOT)
        (package,) = tmp_path.glob("adaptrl-*.whl")
    call(venv / "bin/pip", "install", package)

    env = {
        key: value for key, value in os.environ.items() if not key.startswith(("NUMBA", "PYTHON"))
    }
    # Nothing can be cached beside the code, as in a read-only install; this stops root too.
    (installed,) = venv.glob("lib/*/site-packages/adaptrl")
    for cache in list(installed.rglob("__pycache__")):
        call("rm", "-r", cache)
        cache.touch()
    env["XDG_CACHE_HOME"] = str(tmp_path / "cache")

    def adaptrl(line):
        return call(venv / "bin/adaptrl", *line.split(), cwd=work, env=env)

    assert "28.22" in adaptrl("env=maze3 agent=xcsf_rtc seeds=10")
    assert len(list(work.glob("runs/maze3/xcsf_rtc/*/episodes/*.parquet"))) == 10
    adaptrl("report")
    assert "xcsf_rtc" in (work / "runs/report/index.html").read_text()
    adaptrl("figures lanzi/table4 --seeds 2 protocol.episodes=20")
    assert "reconstruction" in (work / "runs/figures/index.html").read_text()
    code = "import gymnasium; print(gymnasium.make('adaptrl:adaptrl/Maze3-v0').action_space)"
    assert call(venv / "bin/python", "-c", code, cwd=work, env=env).strip() == "Discrete(4)"
