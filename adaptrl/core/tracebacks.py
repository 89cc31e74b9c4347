"""An error in an env or an agent, as one line that says where it came from."""

import re
import traceback
from collections.abc import Collection, Iterable
from pathlib import Path

from adaptrl.core import PACKAGE
from adaptrl.core.errors import one_line

COLOUR = r"\x1b\[\d+m"
# A file and a line, as Python's traceback or Numba's report names them.
PLACE = r'(?:File "|During: .* at )(.+?\.py(?:\.txt)?)(?:", line | \()(\d+)'


def locate(error: BaseException, users_files: Iterable[str] = ()) -> str:
    """An error as one line, with its innermost place in the user's files, or else in adaptrl's."""
    if type(error).__module__.startswith("numba"):
        report = re.sub(COLOUR, "", f"{type(error).__name__}: {error}")
        cause = f"does not compile ({_numbas_reason(report)})"
        innermost_first = re.findall(PLACE, report)
    else:
        report = re.sub(COLOUR, "", "".join(traceback.format_exception(error)))
        cause = one_line(error)
        innermost_first = re.findall(PLACE, report)[::-1]
    places = [(Path(name).resolve(), line) for name, line in innermost_first]
    for homes in users_files, (PACKAGE / "envs", PACKAGE / "agents"), [PACKAGE]:
        roots = [Path(home).resolve() for home in homes]
        for path, line in places:
            if any(path.is_relative_to(root) for root in roots):
                return f"{path}, line {line}: {cause}"
    return cause


def users_traceback(error: BaseException, users_files: Collection[str]) -> str:
    """Python's report of an error, from the first call in the user's files. Empty without one."""
    calls = error.__traceback__
    while calls and calls.tb_frame.f_code.co_filename not in users_files:
        calls = calls.tb_next
    return "".join(traceback.format_exception(type(error), error, calls)) if calls else ""


def _numbas_reason(report: str) -> str:
    """The reason why code does not compile, out of Numba's long report."""
    if "NRT required" in report:
        return "it allocates an array, which compiled code cannot do"
    # The reason is nested in one report for each caller: the innermost is the last.
    start = r"(?:pipeline \(step: .*\)\n|Error: (?!Failed in))"
    reasons = re.findall(rf"{start}\s*(\S.*(?:\n\s*\n\s*>>>.*)?)", report)
    return " ".join((reasons[-1] if reasons else report).split())[:200]
