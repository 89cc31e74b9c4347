import os

import pytest

# Before Numba is imported, here or in any subprocess: an index out of range must fail a test.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")


@pytest.fixture
def no_report_pictures(monkeypatch):
    """Drawing and saving them is slow."""
    monkeypatch.setattr("adaptrl.present.report._pictures", lambda *_: [])


@pytest.fixture
def uncompiled_here(tmp_path, monkeypatch):
    """An empty current folder, and runs as plain Python, which is quicker for a few steps."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
