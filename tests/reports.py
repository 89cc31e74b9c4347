"""Run folders made by hand, as a user with pandas might make them, and reports on them."""

import html.parser
import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from adaptrl.analysis.comparisons import comparisons
from adaptrl.analysis.loading import read_runs
from adaptrl.cli.report import main
from adaptrl.runs.folder import find_runs

CAP = 1000


def around(level):
    """Noisy tests, other for each seed and level."""
    return lambda seed, learned: np.random.default_rng([seed, level]).poisson(level, len(learned))


def write_seed(folder, seed, steps, episodes=200, every=1, tests=1, header=None, **columns):
    is_test = np.tile(np.repeat([False, True], [every, tests]), episodes // every)
    learned = np.cumsum(~is_test)
    taken = np.where(is_test, steps(seed, learned), 777)
    table = pa.table(
        {
            "seed": np.full(len(learned), seed),
            "episode": np.arange(len(learned)),
            "phase": pa.array(["learn", "test"]).take(is_test.astype(int)),
            "learned": learned,
            "steps": taken,
            "total_reward": 2.0 * taken,
            "terminated": taken < CAP,
        }
        | {name: column(seed, learned) for name, column in columns.items()},
        metadata=header and {"adaptrl": json.dumps(header)},
    )
    path = folder / "episodes" / f"seed_{seed:04d}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
    return path


def write_run(
    folder, steps=None, seeds=range(3), agent=(), env=(), facts=None,
    episodes=200, every=1, tests=1, **more,
):  # fmt: skip
    config = {
        "env": {"name": "maze1", "step_size": 0.05, **dict(env)},
        "agent": {"name": "tile_coding", "tilings": 16, "discount": 0.95, **dict(agent)},
        "protocol": {
            "episodes": episodes, "test_every": every, "tests": tests,
            "frozen_tests": every > 1, "max_steps": CAP,
        },
    }  # fmt: skip
    (folder / "episodes").mkdir(parents=True)
    text = yaml.safe_dump(config | ({"facts": facts} if facts else {}), sort_keys=False)
    (folder / "config.yaml").write_text(text)
    for seed in seeds:
        write_seed(folder, seed, steps or around(50), episodes, every, tests, **more)
    return folder


def write_sweep(root, levels):
    for level in levels:
        write_run(root / str(level), around(level), agent={"tilings": level})


class Report:
    """The command's output, with the page as a reader sees it."""

    def __init__(self, root, *args):
        assert main([str(root), *map(str, args)]) == 0
        self.out, self.tags, pieces = root / "report", set(), []
        parser = html.parser.HTMLParser()
        parser.handle_data = pieces.append
        parser.handle_starttag = lambda tag, _: self.tags.add(tag)
        parser.feed((self.out / "index.html").read_text(encoding="utf-8"))
        self.text = " ".join(pieces)
        files = [*self.out.glob("*.csv"), *self.out.glob("*.tex")]
        for text in (self.text, *(path.read_text(encoding="utf-8") for path in files)):
            assert not re.search(r"\b(nan|inf|None)\b", text)

    def csv(self, name, measure="last"):
        frame = pd.read_csv(self.out / f"{name}.csv")
        return frame[frame.measure == measure]

    def row(self, measure="last"):
        (row,) = self.csv("summary", measure).itertuples()
        return row


def only_comparison(root):
    (comparison,) = comparisons(read_runs(find_runs([root]))[0])
    return comparison


def assert_compiles(name):
    """With pdflatex, within the margins, with no text under 7 pt and no bitmap font."""
    if not (shutil.which("pdflatex") and shutil.which("pdffonts")):
        pytest.skip("it needs pdflatex and poppler-utils")

    def output(*command):
        return subprocess.run(command, capture_output=True, errors="replace").stdout

    log, pdf = output("pdflatex", "-interaction=nonstopmode", name), name.replace(".tex", ".pdf")
    assert "Output written" in log
    assert not re.findall(r"^!.*|Overfull.*|Float too large.*", log, re.MULTILINE)
    assert "Type 3" not in output("pdffonts", pdf)
    layout = output("pdftohtml", "-xml", "-zoom", "3", "-i", "-stdout", pdf)
    assert min(map(float, re.findall(r'<fontspec [^>]*size="([\d.]+)"', layout))) >= 7 * 3
