"""A seed's table of episodes, as Parquet.

Columns pass as NumPy arrays, through raw buffers: pyarrow's own conversions import pandas, which
would take a third of the time of a short run. In memory, `phase` is the boolean `is_test`.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from adaptrl.core.arrays import Array
from adaptrl.core.errors import UserError
from adaptrl.core.metric import BASE_COLUMNS, STEPS_SO_FAR, TEST, Metric, Scoring, steps_learned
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
            list(columns.values()), list(columns), metadata={METADATA_KEY: json.dumps(header)}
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


def as_kind(values: Array, kind: type) -> Any:
    """A column in the type that it is stored in. Whole numbers have a null for NaN or infinity."""
    if kind is not int:
        return values.astype(kind)
    is_known = np.isfinite(values)
    if is_known.all():
        return values.astype(int)
    return pa.array(np.where(is_known, values, 0).astype(int), mask=~is_known)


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
    """A file's columns as NumPy arrays: all, or those among `names`. `phase` becomes `is_test`."""
    table = read_table(path, names)
    with parsing(path):
        return dict(_to_numpy(name, table[name].combine_chunks()) for name in table.column_names)


class NotRecordedError(UserError):
    """An undamaged file lacks a column or a phase. The message names what it lacks."""


def metric_values(columns: Mapping[str, Any], metric: str) -> Array:
    """A metric for each row of some columns."""
    if metric == Metric.RATE:
        return metric_values(columns, Metric.RETURN) / metric_values(columns, Metric.STEPS)
    return np.asarray(columns[metric], float)


def whole_episodes(columns: Mapping[str, Array], protocol: Mapping[str, Any]) -> Array:
    """For each row, whether it is a whole episode, and not one that the budget has cut short.

    In a continuing task any stretch is as good as another.
    """
    is_whole = np.ones(len(columns["steps"]), bool)
    ends_at_budget = protocol.get("total_steps") and not protocol.get("test_every")
    if ends_at_budget and not protocol.get("continuing"):
        learning = np.flatnonzero(~columns["is_test"])
        steps = columns["steps"][learning]
        last = learning[-1]
        is_spent = steps.sum() == protocol["total_steps"]
        if is_spent and steps[-1] < protocol["max_steps"] and not columns["terminated"][last]:
            is_whole[last] = False
    return is_whole


class Episodes(NamedTuple):
    """The episodes of one phase of a seed, in order."""

    places: Array  # where each ended, in learning episodes or in steps
    columns: Columns  # as floats: `terminated`, the metric and the agent's own
    length: int  # of the whole seed

    def until(self, place: int) -> "Episodes":
        """The episodes that ended at or before a place."""
        count = np.searchsorted(self.places, place, "right")
        columns = {name: column[:count] for name, column in self.columns.items()}
        return Episodes(self.places[:count], columns, self.length)


def read_phase(
    path: Path, seed: int, scoring: Scoring, x: str, protocol: Mapping[str, Any]
) -> Episodes:
    """The episodes that a seed is scored by, along `x`, even if pandas has rewritten the file."""
    table = read_table(path)
    phase, metric = scoring
    agents_columns = _agents_columns(table)
    is_logged = LOGGED_STEPS in table.column_names  # such a file is null where its log was silent
    needed = ["steps", "total_reward"] if metric == Metric.RATE else [metric]
    for name in needed:
        is_known = name in (*agents_columns, "steps", "total_reward", "terminated")
        if not is_known or (is_logged and table[name].null_count):
            raise NotRecordedError(f"column {name}")
    with parsing(path):
        seeds = pc.unique(table["seed"]).to_pylist()
        if seeds != [seed]:
            raise DamagedFileError(f"{path} holds {name_seeds(seeds)}")
        is_test, places = _places(table, x, bool(protocol.get("frozen_tests")))
        order = np.argsort(places, kind="stable")
        names = dict.fromkeys(["terminated", "steps", *needed, *agents_columns])
        columns = {name: np.asarray(table[name].to_numpy(), float)[order] for name in names}
        is_test, places = is_test[order], places[order]
        is_scored = is_test == (phase == TEST)
        if not is_scored.any():
            kind = "tests" if phase == TEST else "training episodes"
            raise DamagedFileError(f"{path} holds no {kind}")
        is_scored &= whole_episodes(columns | {"is_test": is_test}, protocol)
        if not is_scored.any():
            raise NotRecordedError(f"whole episode in seed {seed}, as its budget is too low")
        columns[metric] = metric_values(columns, metric)
        kept = "terminated", metric, *agents_columns
        scored = {name: columns[name][is_scored] for name in kept}
        if metric in agents_columns:  # an agent may have nothing to report of an episode
            if not np.isfinite(scored[metric]).any():
                raise NotRecordedError(f"finite value of {metric} in seed {seed}")
        else:
            required = [metric] if is_logged else [metric, "terminated"]
            if not all(np.isfinite(scored[name]).all() for name in required):
                raise DamagedFileError(f"{path} is damaged (it has gaps)")
        return Episodes(places[is_scored], scored, int(places.max()))


def with_steps_so_far(columns: Columns, frozen_tests: bool) -> Columns:
    """Stored columns with the count of steps so far, which only a run tested by steps stores."""
    if STEPS_SO_FAR in columns:
        return columns
    return columns | {
        STEPS_SO_FAR: steps_learned(columns["steps"], columns["is_test"], frozen_tests)
    }


def read_length(path: Path, x: str, frozen: bool) -> int:
    """The length of a seed, in learning episodes or in the steps that were learned from."""
    with parsing(path):
        if length := read_header(path).get(x):
            return int(length)
        table = read_table(
            path, ["episode", "phase", "learned", "steps", LOGGED_STEPS, STEPS_SO_FAR]
        )
        _, places = _places(table, x, frozen)
        return int(places.max())


def _places(table: Any, x: str, frozen: bool) -> tuple[Array, Array]:
    """For each row: is it a test, and where on the axis does it lie?"""
    is_test = pc.equal(table["phase"].cast(pa.string()), "test").to_numpy()
    if LOGGED_STEPS in table.column_names:
        if x == "episodes":
            raise NotRecordedError("count of episodes, only of steps")
        axis = LOGGED_STEPS
    elif x == "episodes":
        axis = "learned"
    elif STEPS_SO_FAR in table.column_names:
        axis = STEPS_SO_FAR
    else:
        return is_test, _count_steps(table, is_test, frozen)
    return is_test, table[axis].to_numpy().astype(np.int64, casting="same_kind")


def _count_steps(table: Any, is_test: Array, frozen: bool) -> Array:
    """The steps learned from by the end of each row, in whatever order the rows are stored."""
    order = np.argsort(table["episode"].to_numpy(), kind="stable")
    steps = table["steps"].cast(pa.int64()).to_numpy().astype(np.int64, casting="equiv")
    counts = np.empty(len(order), np.int64)
    counts[order] = steps_learned(steps[order], is_test[order], frozen)
    return counts


def _agents_columns(table: Any) -> list[str]:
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
    """A column's stored name and its Arrow array. `is_test` becomes the texts of `phase`."""
    if isinstance(values, pa.Array):
        return name, values
    if values.dtype == bool:
        data = np.packbits(values, bitorder="little")
    else:
        data = np.ascontiguousarray(values)
    array = pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(data)]
    )
    if name != "is_test":
        return name, array
    # This is pa.array(["learn", "test"]), which would import pandas.
    offsets = pa.py_buffer(np.array([0, 5, 9], np.int32))
    phases = pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"learntest")])
    return "phase", phases.take(array.cast(pa.int8()))


def _to_numpy(name: str, array: Any) -> tuple[str, Array]:
    """The reverse of `_to_arrow`. A null becomes NaN."""
    if name == "phase":
        name, array = "is_test", pc.starts_with(array.cast(pa.string()), "test")
    if array.type == pa.bool_():
        return name, np.from_dlpack(array.cast(pa.uint8())).view(bool)
    if array.null_count:
        array = array.cast(pa.float64()).fill_null(np.nan)
    return name, np.from_dlpack(array)
