"""The note in `status/` that says who is computing a seed, or why it failed."""

import contextlib
import json
import platform
import time
from pathlib import Path

import psutil

HEARTBEAT = 10  # seconds between two touches of a running seed's note
SILENCE = 120  # after so many without one, a process on another machine counts as dead


def write_note(path: Path, failure: str = "") -> None:
    """Without a failure, it says that this process is at work. No result depends on it."""
    process = psutil.Process()
    note = {"host": platform.node(), "pid": process.pid, "started": process.create_time()}
    with contextlib.suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(note | {"failure": failure}))


def read_note(path: Path) -> tuple[bool, str]:
    """Whether its process is still at work, and the failure if there was one."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, psutil.Error):
        note = json.loads(path.read_bytes())
        if note["failure"]:
            return False, str(note["failure"])
        if note["host"] != platform.node():
            return time.time() - path.stat().st_mtime < SILENCE, ""
        process = psutil.Process(note["pid"])
        is_same = abs(process.create_time() - note["started"]) < SILENCE  # numbers are used again
        return is_same and process.status() != psutil.STATUS_ZOMBIE, ""
    return False, ""
