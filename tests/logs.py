"""Logs as other libraries write them, and what `adaptrl import` makes of them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import adaptrl, stamps

import adaptrl as api
from adaptrl.core.errors import UserError

CAR = "env=gymnasium env.id=MountainCar-v0"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())
    return path


def monitor(lengths, start=0.0, env="MountainCar-v0", pace=0.01):
    """The text of a Monitor file. A step takes `pace` seconds, and its reward is -1."""
    rows = zip(lengths, np.cumsum(lengths) * pace, strict=True)
    first = json.dumps({"t_start": 1.6e9 + start, "env_id": env})
    return f"#{first}\nr,l,t\n" + "".join(f"{-n}.0,{n},{t:.6f}\n" for n, t in rows)


def load(*paths, words=CAR, name="DQN", **columns):
    named = [f"--column={key}={column}" for key, column in columns.items()]
    adaptrl(f"import {words}", *paths, *named, "--name", name)


def stored_seeds(column="steps"):
    """A column of each seed under runs/."""
    groups = api.load_runs().groupby(["run", "seed"], observed=True)
    return [rows[column].tolist() for _, rows in groups]


def assert_refused(expected, *paths, **options):
    """With a message that holds `expected`, and without a change to any result."""

    def files():
        return {k: v for k, v in stamps(Path()).items() if k.suffix in (".parquet", ".yaml")}

    before = files()
    with pytest.raises(UserError, match=re.escape(expected)):
        load(*paths, **options)
    assert files() == before
