"""The cache of machine code."""

import os
import subprocess
import sys

import pytest
from forks import forked

SCRIPT = """
from adaptrl.core.jit.cache import specialise
def double(x):
    return 2 * x
print(specialise(double, (4,), "", lambda: print("compiling"))(4))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def output(**env):
        script = f"import runpy; runpy.run_path({str(tmp_path / 'script.py')!r})"
        env |= {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        if "NUMBA_CPU_NAME" not in env:
            return forked(script=script, env=env).stdout.split()
        # A fork has chosen its CPU already.
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, env=os.environ | env, text=True).split()

    assert output() == ["compiling", "8"]
    return output


def test_a_damaged_file_is_compiled_again_and_replaced(run, tmp_path):
    def flipped(data):
        return data[:2000] + bytes([data[2000] ^ 1]) + data[2001:]

    for ending, harm in ("nbi", lambda data: data[:40]), ("nbc", lambda _: b""), ("nbc", flipped):
        (path,) = tmp_path.rglob(f"*.{ending}")
        path.write_bytes(harm(path.read_bytes()))
        assert run() == ["compiling", "8"]
    assert run() == ["8"]


def test_each_type_of_cpu_has_files_of_its_own(run, tmp_path):
    assert run(NUMBA_CPU_NAME="generic") == ["compiling", "8"]
    assert sorted("_generic_" in path.name for path in tmp_path.rglob("*.nbi")) == [False, True]


ALSO_BY_NUMBA = """
import numba
from adaptrl.core.jit.cache import specialise
from adaptrl.core.rng import stream
from adaptrl.envs.acrobot_v1 import Settings

def swing(env, rng):
    total = 0.0
    for _ in range(3):  # each method is called in two places, so that none is inlined
        total += env.step(env.reset(rng), 0, rng)[0][0] + env.step(env.reset(rng), 2, rng)[0][1]
    return total

env = Settings().build()
ours = specialise(swing, (env, stream(0)), "")(env, stream(0))
assert numba.njit(swing)(env, stream(0)) == ours == swing(env, stream(0))
"""


def test_a_users_own_numba_code_never_links_to_our_optimised_copy_of_a_method(tmp_path):
    forked(script=ALSO_BY_NUMBA, env={"NUMBA_CACHE_DIR": str(tmp_path)})
