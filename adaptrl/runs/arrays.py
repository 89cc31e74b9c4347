"""Agents and checkpoints as .npz files of plain arrays.

An object is a tree of NamedTuples. Each array in it is stored under its path, such as
`network.positions`, and each field of a record array apart: `population.classifiers.fitness`.
Numbers in the tree come from the settings, so they are not stored.
"""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from adaptrl.core.arrays import Arrays, parts_of
from adaptrl.core.sources import digest
from adaptrl.runs.files import check_format, parsing

RNG_PATH = "random_stream"
PICKLE_SUFFIX = ":pickle"  # of the name of an array that holds a user's object
# The file and `np.savez` have a use for these names, so a field of such a name gets a dot in front.
TAKEN = ("header", RNG_PATH, "file", "allow_pickle")


def flatten(tree: Any, prefix: str = "", blank_scratch: bool = False) -> Arrays:
    """The arrays of a tree by their paths. With `blank_scratch`, scratch arrays are zeros."""
    if isinstance(tree, np.ndarray):
        if tree.dtype.names is not None:
            return {prefix + field: tree[field] for field in tree.dtype.names}
        path = prefix.removesuffix(".")
        return {f".{path}" if path in TAKEN else path: tree}
    has_scratch = callable(getattr(tree, "scratch", None))
    blank = tree.scratch() if blank_scratch and has_scratch else ()
    arrays: Arrays = {}
    for name, part in parts_of(tree).items():
        if any(part is array for array in blank):
            part = np.zeros_like(part)
        arrays |= flatten(part, f"{prefix}{name}.", blank_scratch)
    return arrays


def write_arrays(
    file: BinaryIO, arrays: Arrays, header: Mapping[str, Any], compress: bool = False
) -> None:
    """Write arrays as an .npz file, with the header as JSON in the array `header`."""
    save = np.savez_compressed if compress else np.savez
    save(file, allow_pickle=False, header=np.array(json.dumps(header)), **arrays)


def arrays_digest(file: Path | BinaryIO) -> str:
    """A digest of a file's arrays without its header, from the checksums in the zip directory."""
    with zipfile.ZipFile(file) as archive:
        entries = {entry.filename: (entry.CRC, entry.file_size) for entry in archive.infolist()}
    entries["header.npy"] = (0, 0)
    return digest(repr(sorted(entries.items())))[:16]


def array_names(path: Path) -> set[str]:
    """The names of a file's arrays, without reading them."""
    with parsing(path), zipfile.ZipFile(path) as archive:
        return {name.removesuffix(".npy") for name in archive.namelist()}


def verify_arrays(path: Path) -> None:
    """Raise unless every array fits its checksum."""
    with parsing(path), zipfile.ZipFile(path) as archive:
        if name := archive.testzip():
            raise ValueError(f"{name} does not fit its checksum")


def read_arrays(
    path: Path, only_header: bool = False, with_pickles: bool = False
) -> tuple[Arrays, dict[str, Any]]:
    """A file's arrays and its header. The zip format's checksums expose damage.

    Opening a pickle can run code, so ask for those only with the user's consent.
    """
    with parsing(path), path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        header = json.loads(stored["header"].item())
        check_format(path, header)
        names = [] if only_header else [name for name in stored.files if name != "header"]
        if not with_pickles:
            names = [name for name in names if not name.endswith(PICKLE_SUFFIX)]
        return {name: stored[name] for name in names}, header
