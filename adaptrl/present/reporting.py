"""Making a report from its flags, for `adaptrl report` and `adaptrl.report` alike."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from adaptrl.analysis.baseline import find_baselines
from adaptrl.analysis.comparisons import comparisons, length_hints
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.loading import read_runs
from adaptrl.analysis.relabel import relabelled
from adaptrl.analysis.searches import Searches, refuse_rivals
from adaptrl.analysis.selection import Selection
from adaptrl.core.errors import UserError
from adaptrl.core.schema import Count, Schema, read
from adaptrl.core.text import printable, warn
from adaptrl.present.against import sweeps_of
from adaptrl.present.publish import Content
from adaptrl.present.report import write_report
from adaptrl.present.study import Study
from adaptrl.present.terminal import overview
from adaptrl.runs.folder import find_runs

MAX_TOP = 32


class Flags(Schema):
    """The flags of a report. `adaptrl report --help` explains them."""

    out: str | None = None
    top: Count = 8
    baseline: str | None = None
    against: str | None = None
    seeds: range | None = None
    until: Count | None = None
    window: Count | None = None
    smooth: Count | None = None
    x: Literal["episodes", "steps"] | None = None
    phase: Literal["test", "learn"] | None = None
    metric: str | None = None
    label: tuple[str, ...] = ()
    width: Literal["column", "page"] = "page"
    all_edits: bool = False


class Written(NamedTuple):
    """A report that is on the disk."""

    page: Path
    overview: str  # what the command prints


def make_report(
    places: Sequence[str], flags: Mapping[str, Any], keep: Callable[[Content], None] | None = None
) -> Written:
    """Write the report on the runs in some folders. `keep` is given each part of the page."""
    options = read(Flags, flags)
    if options.top > MAX_TOP:
        raise UserError(f"--top {options.top} is too many lines for a plot; use at most {MAX_TOP}")
    metric = "total_reward" if options.metric == "return" else options.metric
    searches = Searches(places)
    selection = Selection(
        options.seeds, options.until, options.window, options.x, metric or searches.column,
        options.smooth, searches.picks, options.phase or searches.phase,
    )  # fmt: skip
    if not (folders := find_runs([*places, *searches.folders])):
        raise UserError(
            f"there are no runs in {', '.join(places)}; "
            "name a results folder, or make one with: adaptrl seeds=10"
        )
    named = [Path(place).expanduser() for place in (*places, options.baseline or "")]
    named += searches.folders
    runs, warnings = read_runs(folders, selection, None if options.all_edits else named)
    warnings += searches.warnings(options.seeds)
    refuse_rivals(found := comparisons(runs))
    if len(places) > 1:
        empty = [
            place for place in places if not (place in searches.by_place or find_runs([place]))
        ]
        warnings += [f"{place} holds no runs." for place in empty]
    warnings += [warning for run in runs for warning in run.warnings]
    warnings = list(dict.fromkeys(warnings))
    for warning in warnings:
        warn(warning)
    if not found:
        raise UserError(f"no seed in {', '.join(places)} can be reported, for the reasons above")

    remarks = length_hints(found)
    strides = {(run.seeds[0].spacing.stride, run.unit) for each in found for run in each.runs}
    remarks += [
        f"--smooth {options.smooth} adds nothing where each point averages {stride:,} {unit}."
        for stride, unit in sorted(strides)
        if options.smooth and options.smooth <= stride
    ]
    baselines: list[int | None] = [None] * len(found)
    if options.baseline is not None:
        baselines = find_baselines(options.baseline, found)
        remarks += [
            f"No run of {comparison.name} fits --baseline {options.baseline}."
            for comparison, baseline in zip(found, baselines, strict=True)
            if baseline is None
        ]
    found = relabelled(found, options.label)
    everything = list(map(Findings, found, baselines))
    measure = searches.measure if all(searches.measure in c.measures for c in found) else "last"
    diverged = [run for run in runs if not run.seeds]
    study = Study(everything, options.top, options.width, measure, diverged)
    if options.against is not None:
        sweeps_of(study.runs, options.against)  # to fail before anything is drawn
    out = Path(options.out or Path(places[0], "report")).expanduser()
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot write to {out} ({error.strerror}); use --out DIR") from None
    page = write_report(study, out, warnings + remarks, selection, options.against, keep)
    ending = "\n".join([*map(printable, remarks), f"Report: {page}"])
    return Written(page, "\n\n".join([*overview(study), ending]))
