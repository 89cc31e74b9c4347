"""Quicker stand-ins for two things on which the tests that run agents as Python spend their time.

Compiled code never meets them.
"""

import numpy as np

from adaptrl.core.rng import Rng

WORD = 2**64 - 1
OF_NUMPY = frozenset(dir(np.record))
numpys_getattribute, shipped_bits = np.record.__getattribute__, Rng.bits


def getattribute(record, name):
    if name not in OF_NUMPY and name in np.void.__getattribute__(record, "dtype").fields:
        return np.void.__getitem__(record, name)
    return numpys_getattribute(record, name)


def bits(rng):
    a, b, c, counter = rng.words.tolist()
    result = (a + b + counter) & WORD
    rng.words[:] = b ^ (b >> 11), 9 * c & WORD, ((c << 24 | c >> 40) + result) & WORD, counter + 1
    return np.uint64(result)


def install():
    np.record.__getattribute__, Rng.bits = getattribute, bits
