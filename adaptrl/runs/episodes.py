"""A seed's table of episodes, as Parquet.

Columns pass as NumPy arrays, through raw buffers: pyarrow's own conversions import pandas, which
would take a third of the time of a short run. In memory, `phase` is the boolean `is_test`.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError
from adaptrl.core.metric import BASE_COLUMNS, PLACE, steps_learned
from adaptrl.core.text import name_seeds
from adaptrl.runs.files import DamagedFileError, check_format, parsing

Columns = dict[str, Array]

METADATA_KEY = b"adaptrl"
LOGGED_STEPS = "log.total_steps"  # where another library's tests and means lie along steps


def write_episodes(file: BinaryIO, pieces: Iterable[Columns], header: Mapping[str, Any]) -> None:
    """Write a table piece by piece, so that a long one is never in memory twice."""
    writer = None
    for piece in pieces:
        columns = dict(_to_arrow(name, values) for name, values in piece.items())
        table = pa.Table.from_arrays(
            [*columns.values()], [*columns], metadata={METADATA_KEY: json.dumps(header)}
        )
        counters = {"episode": "DELTA_BINARY_PACKED", "learned": "DELTA_BINARY_PACKED"}
        writer = writer or pq.ParquetWriter(
            file,
            table.schema,
            use_dictionary=[name for name in columns if name not in counters],
            column_encoding=counters,
            write_page_checksum=True,
        )
        writer.write_table(table)
    if writer:
        writer.close()


def read_header(path: Path) -> dict[str, Any]:
    """A file's metadata; empty if another program has rewritten the file without it."""
    with parsing(path), pa.OSFile(str(path)) as file:
        reader = pq.ParquetReader()  # half the time of a ParquetFile
        reader.open(file)
        return _header(path, reader.metadata)


def count_whole_rows(path: Path) -> int:
    """Count the rows by reading the whole file, so that damage anywhere in it shows."""
    with (
        parsing(path),
        pq.ParquetFile(path, page_checksum_verification=True) as file,
    ):
        return sum(len(piece) for piece in file.iter_batches(2**18, use_threads=False))


def read_table(path: Path, names: Iterable[str] | None = None) -> Any:
    """An Arrow table of all columns, or of those among `names` that the file has."""
    with parsing(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
        _header(path, file.metadata)
        present = file.schema_arrow.names
        if missing := [name for name in BASE_COLUMNS if name not in present]:
            raise KeyError(f"no column {missing[0]}")
        wanted = present if names is None else [name for name in names if name in present]
        return file.read(wanted, use_threads=False)


def read_episodes(path: Path, names: Iterable[str] | None = None) -> Columns:
    """Like `read_table`, as NumPy arrays, and with `is_test` for `phase`."""
    table = read_table(path, names)
    with parsing(path):
        return dict(_to_numpy(name, table[name].combine_chunks()) for name in table.column_names)


class NotRecordedError(UserError):
    """An undamaged file lacks a column or a phase. The message names what it lacks."""


def read_phase(
    path: Path, seed: int, metric: str, phase: str, x: str, frozen: bool, until: int | None
) -> tuple[Columns, int]:
    """A phase's episodes up to `until`, in order, even if pandas has rewritten the file.

    The columns are `PLACE`, in episodes or steps, and as floats `terminated`, the metric and the
    agent's own. Also returns where the whole seed ends.
    """
    table = read_table(path)
    is_known = metric in (*_own_columns(table), "steps", "total_reward", "terminated")
    is_logged = LOGGED_STEPS in table.column_names  # such a file is null where its log was silent
    if not is_known or (is_logged and table[metric].null_count):
        raise NotRecordedError(f"column {metric}")
    with parsing(path):
        if (numbers := pc.unique(table["seed"]).to_pylist()) != [seed]:
            raise DamagedFileError(f"{path} holds {name_seeds(numbers)}")
        is_test, places = _places(table, x, frozen)
        rows = np.flatnonzero((is_test == (phase == "test")) & (places <= (until or np.inf)))
        if not len(rows):
            kind = "tests" if phase == "test" else "training episodes"
            if until and (is_test == (phase == "test")).any():
                # To go on without this seed would choose seeds by the lengths of their episodes.
                raise NotRecordedError(f"{kind} in seed {seed} before the cut at {until:,} {x}")
            raise DamagedFileError(f"{path} holds no {kind}")
        rows = rows[np.argsort(places[rows], kind="stable")]
        names = ["terminated", metric, *_own_columns(table)]
        found = {name: np.asarray(table[name].to_numpy()[rows], float) for name in names}
        if not np.isfinite(found[metric] + (0 if is_logged else found["terminated"])).all():
            raise DamagedFileError(f"{path} is damaged (it has gaps)")
        return found | {PLACE: places[rows]}, int(places.max())


def read_length(path: Path, x: str, frozen: bool) -> int:
    """The length of a seed, in learning episodes or in the steps that were learned from."""
    with parsing(path):
        if length := read_header(path).get(x):
            return int(length)
        table = read_table(path, ["episode", "phase", "learned", "steps", LOGGED_STEPS])
        return int(_places(table, x, frozen)[1].max())


def _places(table: Any, x: str, frozen: bool) -> tuple[Array, Array]:
    """For each row: is it a test, and where on the axis does it lie?"""
    is_test = pc.equal(table["phase"].cast(pa.string()), "test").to_numpy()
    if LOGGED_STEPS in table.column_names:
        if x == "episodes":
            raise NotRecordedError("count of episodes, only of steps")
        return is_test, table[LOGGED_STEPS].to_numpy().astype(np.int64, casting="same_kind")
    if x == "episodes":
        return is_test, table["learned"].to_numpy().astype(np.int64, casting="same_kind")
    order = np.argsort(table["episode"].to_numpy(), kind="stable")
    steps, places = table["steps"].cast(pa.int64()).to_numpy(), np.empty(len(order), np.int64)
    places[order] = steps_learned(
        steps.astype(np.int64, casting="equiv")[order], is_test[order], frozen
    )
    return is_test, places


def _own_columns(table: Any) -> list[str]:
    """The agent's columns, such as `neurons`, without any that rewriting with pandas adds."""
    return [
        field.name
        for field in table.schema
        if field.name not in (*BASE_COLUMNS, "index", "__index_level_0__")
        and "." not in field.name
        and (pa.types.is_integer(field.type) or pa.types.is_floating(field.type))
    ]


def _header(path: Path, footer: Any) -> dict[str, Any]:
    header: dict[str, Any] = json.loads((footer.metadata or {}).get(METADATA_KEY, "{}"))
    check_format(path, header)
    return header


def _to_arrow(name: str, values: Array) -> tuple[str, Any]:
    if isinstance(values, pa.Array):
        return name, values
    data = (
        np.packbits(values, bitorder="little")
        if values.dtype == bool
        else np.ascontiguousarray(values)
    )
    array = pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)]
    )
    if name != "is_test":
        return name, array
    offsets = pa.py_buffer(np.array([0, 5, 9], np.int32))
    phases = pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"learntest")])
    return "phase", phases.take(array.cast(pa.int8()))


def _to_numpy(name: str, array: Any) -> tuple[str, Array]:
    if name == "phase":
        name, array = "is_test", pc.starts_with(array.cast(pa.string()), "test")
    if array.type == pa.bool_():
        return name, np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return name, np.from_dlpack(array)
