"""Making a report from its flags, for `adaptrl report` and `adaptrl.report` alike."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from adaptrl.analysis.baseline import find_baselines
from adaptrl.analysis.comparisons import Comparison, comparisons, length_hints
from adaptrl.analysis.findings import Findings
from adaptrl.analysis.loading import read_runs
from adaptrl.analysis.relabel import relabelled
from adaptrl.analysis.runs import Run
from adaptrl.analysis.searches import Searches, refuse_duplicate_searches
from adaptrl.analysis.selection import Selection
from adaptrl.core.errors import UserError
from adaptrl.core.schema import Count, Schema, read
from adaptrl.core.text import printable, warn
from adaptrl.present.against import sweeps_of
from adaptrl.present.overview import overview
from adaptrl.present.publish import Content
from adaptrl.present.report import write_report
from adaptrl.present.report_across import all_envs
from adaptrl.present.study import Study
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
        seeds=options.seeds,
        until=options.until,
        window=options.window,
        x=options.x,
        metric=metric or searches.column,
        smooth=options.smooth,
        picks=searches.picks,
        phase=options.phase or searches.phase,
    )
    runs, warnings = _read(places, searches, selection, options)
    compared = comparisons(runs)
    refuse_duplicate_searches(compared)
    for warning in warnings:
        warn(warning)
    if not compared:
        raise UserError(f"no seed in {', '.join(places)} can be reported, for the reasons above")

    remarks = length_hints(compared) + _smoothing_hints(compared, options.smooth)
    baselines: list[int | None] = [None] * len(compared)
    if options.baseline is not None:
        baselines = find_baselines(options.baseline, compared)
        remarks += [
            f"No run of {comparison.name} fits --baseline {options.baseline}."
            for comparison, baseline in zip(compared, baselines, strict=True)
            if baseline is None
        ]
    compared = relabelled(compared, options.label)
    findings = list(map(Findings, compared, baselines))
    measure = searches.measure if all(searches.measure in c.measures for c in compared) else "last"
    diverged = [run for run in runs if not run.seeds]
    study = Study(findings, options.top, options.width, measure, diverged)
    if options.against is not None:
        sweeps_of(study.runs, options.against)  # to fail before anything is drawn
    out = Path(options.out or Path(places[0], "report")).expanduser()
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot write to {out} ({error.strerror}); use --out DIR") from None
    phases = all_envs(study)
    page = write_report(study, phases, out, warnings + remarks, selection, options.against, keep)
    ending = "\n".join([*map(printable, remarks), f"Report: {page}"])
    return Written(page, "\n\n".join([*overview(study, phases), ending]))


def _read(
    places: Sequence[str], searches: Searches, selection: Selection, options: Flags
) -> tuple[list[Run], list[str]]:
    """The runs in some folders and searches, and each distinct warning about them."""
    folders = find_runs([*places, *searches.folders])
    if not folders:
        raise UserError(
            f"there are no runs in {', '.join(places)}; "
            "name a results folder, or make one with: adaptrl seeds=10"
        )
    # An older edit of a user's agent is still reported if its folder is named.
    named = [Path(place).expanduser() for place in (*places, options.baseline or "")]
    named += searches.folders
    runs, warnings = read_runs(folders, selection, None if options.all_edits else named)
    warnings += searches.warnings(options.seeds)
    if len(places) > 1:
        for place in places:
            if place not in searches.by_place and not find_runs([place]):
                warnings.append(f"{place} holds no runs.")
    warnings += [warning for run in runs for warning in run.warnings]
    return runs, list(dict.fromkeys(warnings))


def _smoothing_hints(compared: Sequence[Comparison], smooth: int | None) -> list[str]:
    strides = {(run.seeds[0].spacing.stride, run.unit) for c in compared for run in c.runs}
    return [
        f"--smooth {smooth} adds nothing where each point averages {stride:,} {unit}."
        for stride, unit in sorted(strides)
        if smooth and smooth <= stride
    ]
