"""A seed's file in `status/`, which says which process is computing it, or why it failed."""

import contextlib
import json
import platform
import time
from typing import NamedTuple

import psutil

from adaptrl.runs.files import Header
from adaptrl.runs.folder import RunFolder

INTERVAL = 10  # the most seconds between two heartbeats of a running seed
SILENCE = 120  # after so many without one, a process on another machine counts as dead


class Heartbeat(NamedTuple):
    """What a seed's file in `status/` says."""

    running: bool = False  # its process is still at work
    failure: str = ""
    header: Header | None = None  # of a divergence: the revisions and the inputs that led to it
    recent: float | None = None  # the mean score of its latest tests


def write_heartbeat(
    folder: RunFolder,
    seed: int,
    failure: str = "",
    header: Header | None = None,
    recent: float | None = None,
) -> None:
    """Record that this process is computing the seed, or that the seed failed."""
    process = psutil.Process()
    path = folder.file("status", seed)
    writer = {"host": platform.node(), "pid": process.pid, "started": process.create_time()}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(writer | {"failure": failure, "header": header, "recent": recent}))


def read_heartbeat(folder: RunFolder, seed: int) -> Heartbeat:
    """What the seed's file says. A missing or damaged one means neither running nor failed."""
    path = folder.file("status", seed)
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, psutil.Error):
        last = json.loads(path.read_bytes())
        if last["failure"]:
            return Heartbeat(False, str(last["failure"]), dict(last.get("header") or {}))
        recent = None if last.get("recent") is None else float(last["recent"])
        if last["host"] != platform.node():
            return Heartbeat(time.time() - path.stat().st_mtime < SILENCE, recent=recent)
        process = psutil.Process(last["pid"])
        is_same = abs(process.create_time() - last["started"]) < SILENCE  # pids are used again
        return Heartbeat(is_same and process.status() != psutil.STATUS_ZOMBIE, recent=recent)
    return Heartbeat()
