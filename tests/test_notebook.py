"""`adaptrl.report`, the public names, and the example notebook."""

import base64
import inspect
import io
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from reports import around, write_run
from support import ROOT
from support import adaptrl as command

import adaptrl


@pytest.fixture
def runs(tmp_path, monkeypatch, unsaved_pictures):
    monkeypatch.chdir(tmp_path)
    for name, level in ("quick", 20), ("slow", 40):
        write_run(Path(name), around(level), agent={"name": name})


def test_keywords_give_the_report_that_flags_do(runs, capsys):
    command("report quick slow --out cli --seeds 0:3 --window 20 --baseline slow --label quick=Q")
    printed = capsys.readouterr().out
    result = adaptrl.report(
        [Path("quick"), "slow"], out=Path("python"), seeds=range(3), window=np.int64(20),
        baseline="slow", label={"quick": "Q"},
    )  # fmt: skip
    assert f"{result!r}\n" == printed.replace("cli/", "python/")
    assert result.page.read_text() == Path("cli/index.html").read_text()
    stored = pd.read_csv("cli/summary.csv")
    assert list(result.summary) == list(stored)
    assert result.summary["setting"].tolist() == stored["setting"].tolist()
    assert result.summary["mean"].tolist() == pytest.approx(stored["mean"].tolist())
    assert result.figures.keys() == {path.stem for path in Path("cli").glob("*.png")} != set()


def test_a_notebook_gets_the_users_text_escaped(runs):
    html = adaptrl.report("quick", "slow", label="quick=<script>x</script>")._repr_html_()
    assert "&lt;script&gt;x" in html
    assert "<script>" not in html


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"windw": 5}, "did you mean window"),
        ({"top": 0}, "out of range"),
        ({"top": 99}, "too many lines"),
        ({"x": "time"}, "is unknown"),
        ({"seeds": 5}, "not a range"),
        ({"seeds": range(0, 6, 2)}, "not a range"),
        ({"all_edits": "no"}, "true or false"),
        ({"help": True}, "unknown setting help"),
        ({"baseline": "nobody"}, "fits no run"),
    ],
)
def test_a_bad_flag_raises(runs, flags, message):
    with pytest.raises(ValueError, match=message):
        adaptrl.report("quick", **flags)


def test_dir_and_report_import_no_more_than_they_need(runs):
    script = """
import sys, adaptrl
assert "report" in dir(adaptrl) and not {"pandas", "numba"} & sys.modules.keys()
assert len(adaptrl.report("quick").summary) and "numba" not in sys.modules
import adaptrl.cli.report
assert callable(adaptrl.report)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_each_public_name_explains_its_arguments_and_has_an_example():
    names = [name for name in dir(adaptrl) if not name.startswith("_")]
    assert names == ["evaluate", "load_agent", "load_runs", "make_agent", "report", "train"]
    for name in names:
        function = getattr(adaptrl, name)
        assert f"adaptrl.{name}(" in function.__doc__
        for argument in inspect.signature(function).parameters:
            assert f"{argument}: " in function.__doc__


def test_the_example_notebook_trains_its_agent_and_shows_a_report(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # few steps, for which compiling is too slow
    brief = ': 6, "protocol.test_every_steps": 3, "protocol.max_steps": 3'
    for cell in notebook.cells:
        cell.source = cell.source.replace("seeds=10", "seeds=2").replace(": 5000", brief)
    nbclient.execute(notebook, cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    _, report, table, figure = (output.data for output in outputs if "data" in output)
    for part in "<table>", ">QLearning<", ">multiscale<", "data:image/png;base64,iVBOR":
        assert part in report["text/html"]
    assert "paired t-tests" in report["text/plain"]
    assert "QLearning" in table["text/html"]
    assert np.asarray(Image.open(io.BytesIO(base64.b64decode(figure["image/png"])))).std() > 10
    episodes = adaptrl.load_runs(tmp_path / "runs")
    learned = episodes.query("phase == 'learn'").groupby(["agent", "seed"], observed=True).steps
    assert learned.sum().tolist() == [6] * 4
