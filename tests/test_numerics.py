import math

import numpy as np
import pytest
import quick_python

from adaptrl.core.jit import lowest_bit, put, zero_cell
from adaptrl.core.jit.cache import specialise
from adaptrl.core.jit.simd import least, load, ramp, store, total, where_less
from adaptrl.core.rng import Rng, stream
from adaptrl.core.trigonometry import sine_and_cosine


@pytest.mark.parametrize("bits", [quick_python.shipped_bits, quick_python.bits])
def test_the_random_stream_is_numpys_sfc64(bits, monkeypatch):
    monkeypatch.setattr(Rng, "bits", bits)
    generator = np.random.Generator(np.random.SFC64(np.random.SeedSequence(7, spawn_key=(2,))))
    rng = stream(7, 2)
    assert [rng.random() for _ in range(100)] == generator.random(100).tolist()


def test_neighbouring_branches_look_independent_and_normal_draws_normal():
    root, rng, draws = stream(0), stream(1), []
    for major in range(60):
        for minor in range(50):
            rng.branch(root, major, minor)
            draws.append(rng.normal())
    assert (np.mean(draws), np.std(draws)) == pytest.approx((0, 1), abs=0.06)
    for lag in 1, 50:
        assert abs(np.corrcoef(draws[:-lag], draws[lag:])[0, 1]) < 0.06


def test_sines_and_cosines_are_as_close_as_stated():
    for angle in np.linspace(-math.pi, math.pi, 2001):
        expected = math.sin(angle), math.cos(angle)
        assert sine_and_cosine(angle) == pytest.approx(expected, abs=2e-15, rel=0)


def use_every_primitive(values, count):
    lanes = load(values, 1, count) * 2.0 - ramp(1.0, 0.5)
    store(values, 1, count, where_less(lanes, 0.0, 9.0, 1.0 + lanes))
    return total(lanes), least(lanes), put(zero_cell((0.5, 0.5)), 1, lowest_bit(np.uint64(40)))


def test_compiled_primitives_give_the_values_worked_out_by_hand():
    values = np.array([7.0, 3.0, 0.0, 5.0, 7.0])
    function = specialise(
        use_every_primitive, (values, 3), str(use_every_primitive.__code__.co_code)
    )
    # The lanes are 5, -1.5, 8, then -2.5 down to -4.5.
    assert function(values, 3) == (-6.0, -4.5, (0, 3))
    assert values.tolist() == [7, 6, 9, 9, 7]
    with pytest.raises(IndexError):
        function(values, 5)
