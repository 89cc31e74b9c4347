"""The scalars in one of TensorBoard's event files."""

import importlib.util
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from adaptrl.core.errors import UserError
from adaptrl.core.text import warn
from adaptrl.importing.table import check_size

LENGTH_BYTES = 8  # with which a record starts
FRAME_BYTES = 16  # of a record beside its event: the length and two checksums
MAX_EVENT_BYTES = 2**31  # the limit of a protocol buffer


@dataclass
class EventFile:
    """What a file holds: for each tag, the step and the value of its points, in order."""

    path: Path
    scalars: dict[str, list[tuple[int, float]]] = field(default_factory=lambda: defaultdict(list))
    started: float = math.inf  # the time of its first event
    resumed_at: int = 0  # the step at which its writer says that it took up an earlier run, if any


def is_event_file(path: Path) -> bool:
    """Whether a file is named like an event file, and not like a table exported from one."""
    return "tfevents" in path.name and path.suffix not in (".csv", ".tsv", ".txt")


def read_event_file(path: Path) -> EventFile:
    """Read all the scalars in an event file."""
    if not importlib.util.find_spec("tensorboard"):
        raise UserError(
            f"{path} is an event file, which needs the extra `tensorboard`; "
            "in the checkout, run pip install '.[tensorboard]'"
        )
    file = EventFile(path)
    for number, event in enumerate(_events(path)):
        if number == 0:
            file.started = event.wall_time
        if event.session_log.status == event.session_log.START and not file.scalars:
            file.resumed_at = event.step
        for value in event.summary.value:
            if (scalar := _scalar(value)) is not None:
                file.scalars[value.tag].append((event.step, scalar))
    return file


def _events(path: Path) -> Iterator[Any]:
    """Yield a file's events. Warn if the last one is cut off, and refuse a damaged one."""
    from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
    from tensorboard.compat.proto.event_pb2 import Event

    size = path.stat().st_size
    check_size(path, size)
    place = 0
    with path.open("rb") as file:
        for record in RawEventFileLoader(str(path.absolute())).Load():
            yield Event.FromString(record)
            place += FRAME_BYTES + len(record)
        if place >= size:
            return
        # TensorBoard's reader stops at a bad record without a word.
        file.seek(place)
        length = int.from_bytes(file.read(LENGTH_BYTES), "little")
    if place + FRAME_BYTES + length <= size or length > MAX_EVENT_BYTES:
        raise UserError(f"{path} is damaged at byte {place:,}, or no event file; copy it again")
    warn(f"{path} is cut off within an event, so its last {size - place:,} bytes are left out")


def _scalar(value: Any) -> float | None:
    """The number in a summary's value, if it is one. TensorFlow 2 writes it as a tensor."""
    if value.HasField("simple_value"):
        return float(value.simple_value)
    if not value.HasField("tensor") or any(dim.size != 1 for dim in value.tensor.tensor_shape.dim):
        return None
    from tensorboard.util.tensor_util import make_ndarray

    try:
        array = make_ndarray(value.tensor)
    except (TypeError, ValueError):  # of a type that NumPy lacks, or without content
        return None
    return float(array.item()) if array.dtype.kind in "fiu" else None
