"""`adaptrl report`: its plots, its text, and its agreement with a real run."""

import itertools
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from own_code import write_agent
from reports import Report, around, assert_compiles, only_comparison, write_run, write_sweep
from support import adaptrl, edit

from adaptrl.analysis.comparisons import comparisons
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.loading import read_runs
from adaptrl.present import publish, report_plots
from adaptrl.present.against import against
from adaptrl.present.csv_files import write_csv
from adaptrl.present.latex import latex
from adaptrl.present.study import Study
from adaptrl.present.style import AGENT_COLOURS, SPARE_COLOURS, line_styles
from adaptrl.runs.folder import find_runs


def lines_of(root):
    found = only_comparison(root)
    return dict(zip(found.labels, found.runs, strict=True)), Study([Findings(found)])


def test_a_sweep_ranks_all_and_plots_the_best_and_the_baseline(tmp_path, monkeypatch):
    legends, save = [], publish.save
    monkeypatch.setattr(publish, "save", lambda f, stem: legends.extend(f.legends) or save(f, stem))
    write_sweep(tmp_path, [100, 20, 80, 40, 60])
    result = Report(tmp_path, "--top", 2, "--baseline", "tilings=100")
    assert list(result.csv("summary").setting) == [f"tilings={t}" for t in (20, 40, 60, 80, 100)]
    assert [t.get_text() for t in legends[0].texts] == ["tilings=20", "tilings=40", "tilings=100"]
    assert (result.out / "maze1-learning.png").read_bytes().startswith(b"\x89PNG")
    assert (result.out / "maze1-learning.pdf").read_bytes().startswith(b"%PDF")
    page = (result.out / "index.html").read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(#|data:|.)', page)) == {"data:", "."}
    files = {path.name for path in result.out.glob("[!.]*")} - {"index.html"}
    assert set(re.findall(r'href="./(.*?)"', page)) == files
    opening = page.partition("<details")[0]
    assert [opening.count(tag) for tag in ("<img", "<table")] == [1, 1]
    assert "tilings=20 ends best, with a mean of 19.63 steps" in opening


def test_curves_show_the_mean_its_band_the_optimum_and_the_size(tmp_path):
    write_run(
        tmp_path / "a", lambda seed, learned: learned + 10 * seed,
        facts={"optimum": 32.0, "optimum_is_exact": True}, neurons=lambda _, learned: 2 * learned,
    )  # fmt: skip
    (axes,) = report_plots.learning_curves(*lines_of(tmp_path)).axes
    curve, optimum = axes.lines
    assert tuple(curve.get_xydata()[-1]) == (200, 205.5)
    assert curve.get_color() == AGENT_COLOURS["tile_coding"]
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(205.5 + 4.3027 * 10 / 3**0.5, abs=1e-3)  # Student's t
    assert (optimum.get_label(), optimum.get_ydata()[0]) == ("optimum", 32)
    (axes,) = report_plots.size_curves(*lines_of(tmp_path)).axes
    assert (axes.get_ylabel(), tuple(axes.lines[0].get_xydata()[-1])) == ("neurons", (200, 400))


def test_smoothing_averages_the_curve_is_stated_and_changes_no_measure(tmp_path, monkeypatch):
    curves = []

    def keep(figure, stem):
        curves.extend(figure.axes[0].lines[:1] * stem.name.endswith("learning"))
        return tmp_path / "a/config.yaml"

    monkeypatch.setattr(publish, "save", keep)
    write_run(tmp_path / "a", lambda seed, learned: learned + seed - 1)
    before = (Report(tmp_path).out / "summary.csv").read_text()
    result = Report(tmp_path, "--smooth", 50)
    assert [curve.get_ydata()[-1] for curve in curves] == [195.5, 175.5]
    assert "Each point averages the 50 learning episodes up to it." in result.text
    assert (result.out / "summary.csv").read_text() == before
    assert "--smooth 3 adds nothing" in Report(tmp_path, "--smooth", 3).text


def test_a_setting_looks_the_same_in_every_figure_and_unlike_others_in_grey(tmp_path, monkeypatch):
    looks = {}

    def keep(figure, stem):
        for line in (line for axes in figure.axes for line in axes.lines):
            grey = str(line._unscaled_dash_pattern), line.get_marker(), line.get_mfc() == "white"
            looks.setdefault(line.get_label(), set()).add((line.get_color(), grey))
        return tmp_path / "maze10/config.yaml"

    monkeypatch.setattr(publish, "save", keep)
    settings = [("cmac", 4), ("cmac", 9), ("mine", 4), ("tile_coding", 4)]
    for env, order in ("maze1", settings), ("maze2", settings[:0:-1]):  # in another order of rank
        for n, (agent, tilings) in enumerate(order):
            write_run(
                tmp_path / f"{env}{n}", around(20 + 9 * n), range(3),
                {"name": agent, "tilings": tilings}, {"name": env},
                {"changed": [f"agent.tilings={tilings}"]}, neurons=lambda _, learned: learned,
            )  # fmt: skip
    Report(tmp_path)
    named = [own for label, own in looks.items() if label[0] != "_"]
    assert list(map(len, named)) == [1] * 4
    assert len({grey for own in named for _, grey in own}) == 4


@pytest.mark.parametrize("settings", [1, 2, 10])
def test_no_two_of_many_lines_differ_in_colour_alone(settings):
    for agents in itertools.combinations([*AGENT_COLOURS, "mine"], 3):
        assert len({style[1:] for style in line_styles(agents * settings)}) == 3 * settings
    assert len({style[1:] for style in line_styles(["cmac"] * settings)}) == settings


@pytest.mark.usefixtures("no_report_pictures")
def test_the_best_and_those_that_do_not_differ_from_it_are_bold(tmp_path):
    for name, level, seeds in ("a", 50, 6), ("b", 51, 6), ("c", 70, 6), ("alone", 52, 1):
        write_run(tmp_path / name, lambda s, _, n=level: n + s, range(seeds), {"name": name})
    result = Report(tmp_path)
    for table in "ranking", "area":
        rows = (result.out / f"maze1-{table}.tex").read_text().splitlines()
        # The one seed of `alone` is the best, and no test can put another beside it.
        assert [row.split(" & ")[table == "ranking"] for row in rows if "textbf" in row] == [
            "alone"
        ]
    assert "has one seed, and a test needs at least two" in result.text
    shutil.rmtree(tmp_path / "alone")
    result = Report(tmp_path)
    bold = re.findall(r"<strong>(\S+)", (result.out / "index.html").read_text())
    assert set(bold) == {"52.50", "53.50"}
    assert "a ends best, " in result.text and "difference from b may be chance." in result.text


def test_every_agent_has_a_colour_that_stands_apart():
    for one, other in itertools.combinations([*AGENT_COLOURS.values(), *SPARE_COLOURS], 2):
        assert np.linalg.norm(np.subtract(to_rgb(one), to_rgb(other))) > 0.27, (one, other)
    agents = ["tile_coding", *(f"mine{n}" for n in range(9))]
    assert len({style.colour for style in line_styles(agents)}) == 10
    assert line_styles(["mine", "cmac"])[0].colour == line_styles(["mine"])[0].colour


@pytest.mark.parametrize(("env", "said"), [("maze3", True), ("gridworld", False)])
@pytest.mark.usefixtures("no_report_pictures")
def test_mazes_are_called_reconstructions(tmp_path, env, said):
    write_run(tmp_path / "a", env={"name": env})
    result = Report(tmp_path)
    assert "Tests were not frozen" in result.text
    tables = [path.read_text(encoding="utf-8") for path in result.out.glob("*.tex")]
    assert {"reconstruction" in text for text in (result.text, *tables)} == {said}


@pytest.mark.usefixtures("rough_pictures")
def test_labels_stay_text(tmp_path, monkeypatch):
    names = ["=1+1 <script>x</script> & 50%", r"_$\undefined{$ é"]
    for number, name in enumerate(names):
        write_run(tmp_path / str(number), agent={"name": name}, env={"name": "../<b>$^$"})
    result = Report(tmp_path)
    assert all(name in result.text for name in names) and not result.tags & {"script", "b"}
    assert list(result.csv("summary").agent) == ["'" + names[0], names[1]]
    table = (result.out / "b-ranking.tex").read_text(encoding="utf-8")
    assert r"\_\$\textbackslash{}undefined\{\$ é" in table and r"\& 50\%" in table

    figure, drawn = report_plots.learning_curves(*lines_of(tmp_path)), []
    renderer = FigureCanvasAgg(figure).get_renderer()
    monkeypatch.setattr(renderer, "draw_text", lambda gc, x, y, text, *_, **__: drawn.append(text))
    figure.draw(renderer)
    assert set(names) <= {text.strip("\N{ZERO WIDTH SPACE}") for text in drawn}


def test_latex_keeps_what_it_would_change():
    assert latex("[1] --top a~b λ ε") == r"{[}1{]} -{}-top a\textasciitilde{}b $\lambda$ $\epsilon$"


def test_it_imports_neither_numba_nor_the_code_that_a_run_names(tmp_path):
    (tmp_path / "mine.py").write_text("open('imported', 'w')")
    run = write_run(tmp_path / "runs/a", agent={"code": "mine.py"}, env={"id": "mine:Env-v0"})
    (run / "source").mkdir()
    shutil.copy(tmp_path / "mine.py", run / "source/agent.py.txt")
    script = (
        "import os, sys; from adaptrl.run import run; os.chdir(sys.argv[1]); "
        "assert run(['report']) == 0; "
        "assert not {'numba', 'mine', 'matplotlib.pyplot'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert (tmp_path / "runs/report/index.html").exists()
    assert not (tmp_path / "imported").exists()


@pytest.mark.usefixtures("rough_pictures")
def test_it_agrees_with_the_summary_that_a_real_run_prints(tmp_path, capsys):
    command = ["env=gridworld", "agent=gng_q_plus", "seeds=2", "workers=1", f"out={tmp_path}"]
    short = ["protocol.episodes=12", "protocol.max_steps=60"]
    adaptrl("", *command, *short)
    printed = capsys.readouterr().out
    row = Report(tmp_path).row()
    assert f"{row.mean:.1f} ± {row.sd:.1f}" in printed
    (run,) = only_comparison(tmp_path).runs
    assert re.search(rf"neurons +{run.curves('neurons')[:, -1].mean():.1f} ", printed)
    assert re.search(rf"optimal steps +{run.optimum:.2f}", printed)
    assert len(run.cpu_seconds()) == 2 and not run.warnings


def test_csv_leaves_every_kind_of_gap_empty(tmp_path):
    write_csv(pd.DataFrame({"p": [None, float("nan"), "=a"], "n": 1}, dtype=object), tmp_path / "a")
    assert (tmp_path / "a").read_text().split() == ["p,n", ",1", ",1", "'=a,1"]


def test_a_wide_band_ends_at_one_step_and_the_cap_and_does_not_set_the_axis(tmp_path):
    folder = write_run(tmp_path / "a", lambda seed, _: [20, 30, 1000][seed])
    edit(folder / "config.yaml", "max_steps", "max_test_steps")
    (axes,) = report_plots.learning_curves(*lines_of(tmp_path)).axes
    assert axes.get_yscale() == "log"
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == (1, 1000) and 15 < axes.get_ylim()[0] < 20


DIVERGING = """
from adaptrl.extend import AgentSettings

class Own:
    def __init__(self, rate):
        self.rate, self.steps = rate, 0
    def predict(self, state, values):
        values[:] = 0
    def act(self, state, learning, rng):
        return 0
    def learn(self, *step):
        self.steps += 1
        return float("nan") if {fails} else 0.0

class Settings(AgentSettings):
    rate: float
    def build(self, space, rng):
        return Own(self.rate)
"""


@pytest.mark.parametrize("setting", ["agent.rate", "protocol.max_steps"])
def test_the_against_figure_marks_the_values_that_diverged(setting, nothing_new_compiled):
    fails = "self.rate > 10" if setting == "agent.rate" else "self.steps > 30"
    write_agent(DIVERGING.format(fails=fails), "rate: 1")
    line = "-m --config-dir mine agent=own env=pendulum_v1 protocol.episodes=1 protocol.tests=1"
    adaptrl(f"{line} protocol.max_test_steps=5 {setting}=1,2,37,59", status=1)
    assert "Seeds of own diverged at 37, 59." in Report(Path("runs"), "--against", setting).text
    runs, _ = read_runs(find_runs(["runs"]))
    study = Study([*map(Findings, comparisons(runs))], diverged=[r for r in runs if not r.seeds])
    (picture,) = against(study, setting)
    for axes in picture.figure.axes:
        (crosses,) = (line for line in axes.lines if line.get_label() == "own diverged")
        assert sorted(crosses.get_xdata()) == [37, 59] and axes.get_xlim()[1] > 59


@pytest.mark.parametrize(("width", "float_"), [("column", "figure"), ("page", "figure*")])
def test_all_of_a_report_compiles_legibly_in_two_columns(width, float_, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [
        'Büning ąćșþ «中文» Жук Ωμ ǹ "q" `t` 🙂',
        "a_" * 25,
        r"\end{table} 5% #1 -3",
        *"abcdefghij",
    ]
    for number, name in enumerate(names):
        for env in ("maze1", "maze2") if number < 3 else ("maze1",):
            write_run(
                tmp_path / f"{env}{number}", agent={"name": name}, env={"name": env},
                neurons=lambda _, learned: learned,
            )  # fmt: skip
    out = Report(tmp_path, "--width", width, "--baseline", "a", "--top", 4).out
    tables = [rf"\input{{report/{path.stem}}}\clearpage" for path in out.glob("*.tex")]
    figures = [
        rf"\begin{{{float_}}}\includegraphics[width=\linewidth]{{report/{path.stem}}}\end{{{float_}}}"
        for path in out.glob("*.pdf")
    ]
    start = (
        r"\documentclass[twocolumn]{article}\usepackage{array,booktabs,graphicx}\begin{document}"
    )
    (tmp_path / "a.tex").write_text(
        "\n".join([start, *figures, r"\clearpage", *tables, r"\end{document}"])
    )
    assert_compiles("a.tex")
    assert (tmp_path / "a.aux").read_text().count(r"\newlabel{tab:") == len(tables) > 15
