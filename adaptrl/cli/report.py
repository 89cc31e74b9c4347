"""`adaptrl report`."""

import argparse
import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from adaptrl.cli import Parser
from adaptrl.core.errors import UserError
from adaptrl.core.text import columns, printable, warn

if TYPE_CHECKING:
    from adaptrl.analysis.findings import Findings

MAX_TOP = 32


def main(args: list[str]) -> int:
    options = _parser().parse_intermixed_args(args)
    if options.top > MAX_TOP:
        raise UserError(f"--top {options.top} is too many lines for a plot; use at most {MAX_TOP}")

    from adaptrl.analysis.baseline import find_baselines
    from adaptrl.analysis.comparisons import code_warnings, comparisons, length_hints
    from adaptrl.analysis.findings import Findings
    from adaptrl.analysis.reading import Selection, read_runs
    from adaptrl.present.report import write_report
    from adaptrl.runs.folder import find_runs

    places, selection = options.dirs, Selection(options.seeds, options.until, options.window)
    folders = find_runs(places)
    if not folders:
        raise UserError(
            f"there are no runs in {', '.join(places)}; "
            "name a results folder, or make one with: adaptrl seeds=10"
        )
    runs, warnings = read_runs(folders, selection)
    found = comparisons(runs)
    warnings += [warning for run in runs for warning in run.warnings] + code_warnings(found)
    for warning in warnings:
        warn(warning)
    if not runs:
        raise UserError(f"no seed in {', '.join(places)} can be reported, for the reasons above")

    remarks = length_hints(found)
    baselines: list[int | None] = [None] * len(found)
    if options.baseline is not None:
        baselines = find_baselines(options.baseline, found)
        remarks += [
            f"No run of {comparison.name} fits --baseline {options.baseline}."
            for comparison, baseline in zip(found, baselines, strict=True)
            if baseline is None
        ]
    out = Path(options.out or Path(places[0], "report")).expanduser()
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot write to {out} ({error.strerror}); use --out DIR") from None
    everything = list(map(Findings, found, baselines))
    page = write_report(everything, out, warnings + remarks, selection, options.top)
    for findings in everything:
        print(_overview(findings, options.top), end="\n\n")
    print(*map(printable, remarks), f"Report: {page}", sep="\n")
    return 0


def _parser() -> Parser:
    parser = Parser("adaptrl report", description="Tables, statistical tests and curves for runs.")
    add = parser.add_argument
    add("dirs", nargs="*", default=["runs"], metavar="DIR", help="where to look (default: runs)")
    add("--out", metavar="DIR", help="where to write (default: report, in the first DIR)")
    add("--top", type=_count, default=8, metavar="N", help="plot the best N settings (default: 8)")
    add("--baseline", metavar="SETTING", help="compare each setting with this label or run folder")
    add("--seeds", type=_seeds, metavar="A:B", help="read only the seeds from A up to B - 1")
    add("--until", type=_count, metavar="N", help="cut all runs to N learning episodes")
    add("--window", type=_count, metavar="N", help="the learning episodes in `first` and `last`")
    return parser


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999999999")
    return int(text)


def _seeds(text: str) -> range:
    match = re.fullmatch(r"([0-9]+):([0-9]+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range such as 0:10, for seeds 0 to 9")
    return range(int(match[1]), int(match[2]))


def _overview(findings: "Findings", top: int) -> str:
    from adaptrl.analysis.measures import MEASURES
    from adaptrl.present import report_tables

    comparison, table = findings.comparison, report_tables.ranked(findings)
    lines = columns([table.header, *table.rows[:top]]).split("\n")
    if len(table.rows) > top:
        lines.append(f"and {len(table.rows) - top} more")
    verdicts = {measure: report_tables.verdict(findings, measure) for measure in MEASURES}
    if len(set(verdicts.values())) == 1:
        lines.append(f"{verdicts['last']}")
    else:
        lines += [f"{measure + ':':<7}{verdict}" for measure, verdict in verdicts.items()]
    lines += textwrap.wrap(report_tables.circumstances(comparison), 98)
    return "\n  ".join(map(printable, [comparison.name, *lines]))
