"""The lint rules that keep the source out of other people's code do find what they are for."""

import subprocess
import sys

import pytest
from closed_box import assignments
from support import ROOT


@pytest.mark.parametrize(
    "line",
    [
        "parquet.ParquetFile.__init__ = print",
        "setattr(parquet, 'read_table', print)",
        "vars(parquet)['read_table'] = print",
        "vars(module).setdefault('hash', print)",
        "sys.path.insert(0, '.')",
        "del sys.modules['mine']",
    ],
)
def test_an_assignment_into_another_module_is_found(line):
    harmless = "self.path = sys.path\nnp.append(rows, 1)"
    source = f"import sys, numpy as np\nfrom pyarrow import parquet\n{line}\n{harmless}"
    assert [number for number, _ in assignments(source)] == [3]


@pytest.mark.parametrize(
    "line", ["sys.addaudithook(print)", "import dis", "sys._getframe()", "inspect.currentframe()"]
)
def test_a_look_into_running_code_is_found(line):
    words = "-m ruff check --select TID251 --stdin-filename adaptrl/user/new.py -"
    done = subprocess.run(
        [sys.executable, *words.split()],
        input=f"import inspect, sys\n{line}\n", capture_output=True, text=True, cwd=ROOT,
    )  # fmt: skip
    assert done.returncode == 1 and "TID251" in done.stdout
