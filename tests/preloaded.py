"""What the server of `forks` loads once. None of it is adaptrl's: each fork imports that anew."""

import gc
import importlib

import numba

for name in "gymnasium", "hydra._internal.hydra", "loky", "pandas", "psutil", "pyarrow.parquet":
    importlib.import_module(name)
numba.njit(lambda: 0)()  # the first compilation sets up Numba's tables
gc.freeze()
