"""Telling whether a class, function or module is the user's or an installed library's."""

import sys
from types import ModuleType
from typing import Any

NEVER_THE_USERS = {"adaptrl", "gymnasium", *sys.stdlib_module_names} - {"__main__"}
# Any run rests on these, and their versions count in no run's hash.
COMMON_LIBRARIES = {*NEVER_THE_USERS, "numpy", "scipy", "pandas", "matplotlib", "numba"}


def module_of(owner: Any) -> str:
    return (
        owner.__name__
        if isinstance(owner, ModuleType)
        else str(getattr(owner, "__module__", "builtins"))
    )


def package_of(owner: Any) -> str:
    return module_of(owner).partition(".")[0]


def is_library(owner: Any) -> bool:
    file = getattr(sys.modules.get(package := package_of(owner)), "__file__", None) or ""
    return package in NEVER_THE_USERS or ("-packages" in file and package != "__main__")
