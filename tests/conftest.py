import os

# Before Numba is imported, here or in any subprocess: an index out of range must fail a test.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
