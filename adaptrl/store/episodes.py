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
from numpy.typing import NDArray

from adaptrl.store.files import check_format, reading

Columns = dict[str, NDArray[Any]]

BASE_COLUMNS = ("seed", "episode", "phase", "learned", "steps", "total_reward", "terminated")
METADATA_KEY = b"adaptrl"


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
    with reading(path), pq.ParquetFile(path) as file:
        return _header(path, file)


def count_whole_rows(path: Path) -> int:
    """Read all of a file, a piece at a time, so that damage anywhere in it shows."""
    with (
        reading(path),
        pq.ParquetFile(path, page_checksum_verification=True) as file,
    ):
        return sum(len(piece) for piece in file.iter_batches(2**18, use_threads=False))


def read_table(path: Path, names: Iterable[str] | None = None) -> Any:
    """An Arrow table of all columns, or of those among `names` that the file has."""
    with reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
        _header(path, file)
        present = file.schema_arrow.names
        if missing := [name for name in BASE_COLUMNS if name not in present]:
            raise KeyError(f"no column {missing[0]}")
        wanted = present if names is None else [name for name in names if name in present]
        return file.read(wanted, use_threads=False)


def read_episodes(path: Path, names: Iterable[str] | None = None) -> Columns:
    """Like `read_table`, as NumPy arrays, and with `is_test` for `phase`."""
    table = read_table(path, names)
    with reading(path):
        return dict(_to_numpy(name, table[name].combine_chunks()) for name in table.column_names)


def _header(path: Path, file: Any) -> dict[str, Any]:
    header: dict[str, Any] = json.loads((file.metadata.metadata or {}).get(METADATA_KEY, "{}"))
    check_format(path, header)
    return header


def _to_arrow(name: str, values: NDArray[Any]) -> tuple[str, Any]:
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


def _to_numpy(name: str, array: Any) -> tuple[str, NDArray[Any]]:
    if name == "phase":
        name, array = "is_test", pc.starts_with(array.cast(pa.string()), "test")
    if array.type == pa.bool_():
        return name, np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return name, np.from_dlpack(array)
