"""Loading runs for analysis, seed by seed. None of their code is run.

Whatever cannot be used is left out and named in `warnings`. Only a newer format is refused.
"""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from adaptrl.analysis.imports import beside_imports
from adaptrl.analysis.measures import measure_seed
from adaptrl.analysis.runs import Evaluated, Run, Seed, grouped
from adaptrl.analysis.selection import Selection, describe, in_roles, merged, newest_edits
from adaptrl.analysis.stored_seeds import apart_by_revision, list_seeds
from adaptrl.core.curves import Curve, Interpolated, by_episodes, by_steps, kind_of_curve
from adaptrl.core.errors import DIVERGENCE, one_line
from adaptrl.core.metric import DIVERGED, ENV_METRICS, LEARN, TEST, Scoring, diverged_score
from adaptrl.core.schema import canonical
from adaptrl.core.text import listed, name_seeds, trials_left_out
from adaptrl.runs.episodes import Episodes, NotRecordedError, read_length, read_phase
from adaptrl.runs.evaluations import evaluation_files, read_evaluation, was_played
from adaptrl.runs.files import UNREADABLE, parsing
from adaptrl.runs.folder import RunFolder, asked_seeds
from adaptrl.runs.heartbeat import read_heartbeat
from adaptrl.runs.inputs import why_changed
from adaptrl.runs.status import StoredSeed, diverged_seeds, stale_warnings, why_revised

EVERYTHING = Selection()


def read_seeds(folder: RunFolder, selection: Selection, start: int = 0) -> Run:
    """One run, with the seeds of `selection`. Its curves count from `start` at the earliest."""
    run = describe(folder, selection)
    list_seeds(run)
    _read_seeds(run, selection, _shared_length([run], selection), max(start, _shared_start([run])))
    return run


def read_runs(
    folders: Iterable[RunFolder],
    selection: Selection = EVERYTHING,
    old_edits: Sequence[Path] | None = None,
) -> tuple[list[Run], list[str]]:
    """The runs that have seeds, finished or diverged, and warnings about the rest.

    Given `old_edits`, older edits of a user's agent are read only from those folders.
    """
    runs, warnings = [], []
    for folder in folders:
        try:
            runs.append(describe(folder, selection))
        except UNREADABLE as error:
            warnings.append(f"{one_line(error)}; its run is left out.")
    runs = [own for run in merged(runs) for own in in_roles(run, selection.picks)]
    chosen = [run for run in runs if run.role or not _has_only_other_seeds(run)]
    if unselected := len(runs) - len(chosen):
        warnings.append(f"{unselected} of {len(runs)} runs have none of these seeds: left out.")
    if old_edits is not None:
        chosen, remarks = newest_edits(chosen, {path.resolve() for path in old_edits})
        warnings += remarks
    for run in chosen:
        list_seeds(run)
    if searched := [run.trial_seeds for run in chosen if run.trial_seeds]:
        warnings.append(trials_left_out(searched))
    if any(
        read_heartbeat(f, n).running for r in runs for f in r.folders for n in f.seeds("status")
    ):
        warnings.append("A command is still running here. Runs that it has not begun are missing.")
    for run in chosen:
        if lacking := _lacking_phase(run, selection):
            warnings.append(f"{run.folders[0].path} has no {lacking}; it is left out.")
    chosen = [run for run in chosen if not _lacking_phase(run, selection)]
    chosen = [run for run in chosen if run.stored or run.warnings or not run.trial_seeds]
    runs = beside_imports(apart_by_revision(chosen), selection.x)
    for group in grouped(runs, lambda run: canonical(run.conditions)).values():
        length = _shared_length(group, selection)
        start = _shared_start(group, length)
        for run in group:
            _read_seeds(run, selection, length, start)
            warnings += [] if run.seeds else run.warnings
    return [run for run in runs if run.seeds or run.diverged], warnings


def _has_only_other_seeds(run: Run) -> bool:
    begun = [n for folder in run.folders for n in (*folder.seeds(), *folder.seeds("status"))]
    return bool(begun) and not any(map(run.wants, begun))


def _lacking_phase(run: Run, selection: Selection) -> str:
    """The episodes that `--phase` asks for, in words, if the run has none."""
    if selection.phase == LEARN and run.phase == TEST:
        return "training episodes"
    has_tests = run.phase == TEST and run.settings.get("protocol.tests") != 0
    return "tests" if selection.phase == TEST and not has_tests else ""


def _shared_length(runs: Sequence[Run], selection: Selection) -> int | None:
    """The length to which all seeds of some runs are cut: `--until`, or else the shortest."""
    first, budget = runs[0], runs[0].settings.get("protocol.total_steps")
    if selection.until or not (budget or first.x == "steps" or any(r.is_imported for r in runs)):
        return selection.until
    lengths = [budget] if budget and first.x == "steps" else []
    for run, seed in ((each, seed) for each in runs for seed in each.stored if not seed.diverged):
        with contextlib.suppress(NotRecordedError, *UNREADABLE):  # it is named when it is read
            lengths.append(
                read_length(seed.folder.file("episodes", seed.number), run.x, run.is_frozen)
            )
    return min(lengths, default=None)


def _shared_start(runs: Sequence[Run], length: int | None = None) -> int:
    """The place from which the curves of all seeds of some runs are known.

    Measuring each from its own first test would favour the seeds that are tested late.
    """
    starts = [0]
    for run in runs:
        is_tested_at_once = _is_tested_by_steps(run) and run.metric in ENV_METRICS
        if _kind(run) is not Interpolated or is_tested_at_once:
            continue
        firsts = []
        for stored in (stored for stored in run.stored if not stored.diverged):
            with contextlib.suppress(NotRecordedError, *UNREADABLE):  # it is named when it is read
                episodes = _episodes(run, stored)
                firsts.append(Interpolated(episodes.places, episodes.columns[run.metric]).start)
        if not (run.is_cut and length and max(firsts, default=0) > length):  # else it is left out
            starts += firsts
    return max(starts)


def _is_tested_by_steps(run: Run) -> bool:
    """Whether its tests begin at step 0. An imported run merely bears the protocol of ours."""
    return bool(run.settings.get("protocol.test_every_steps")) and not run.is_imported


def _kind(run: Run) -> type[Curve]:
    is_regular = not (run.is_imported or _is_tested_by_steps(run))
    return kind_of_curve(Scoring(run.phase, run.metric), is_regular and run.x == "episodes")


def _episodes(run: Run, stored: StoredSeed) -> Episodes:
    path, scoring = stored.folder.file("episodes", stored.number), Scoring(run.phase, run.metric)
    episodes = read_phase(path, stored.number, scoring, run.x, stored.folder.config["protocol"])
    # A mean of only those episodes that give a key would mislead, as when only successes do.
    lacking = [key for key in run.recorded if np.isnan(episodes.columns.get(key, 0.0)).any()]
    if run.metric in lacking:
        raise NotRecordedError(f"{run.metric} in some {run.episode}s of seed {stored.number}")
    columns = {name: column for name, column in episodes.columns.items() if name not in lacking}
    return episodes._replace(columns=columns)


def _read_seed(
    run: Run, stored: StoredSeed, until: int | None, start: int, selection: Selection
) -> Seed:
    episodes, kind = _episodes(run, stored), _kind(run)
    length = min(episodes.length, until or episodes.length)
    # The episode that spends a budget may end past it, and its tests are the run's last.
    is_whole = run.x == "steps" and until == stored.folder.config["protocol"].get("total_steps")
    if not is_whole and not np.isfinite(episodes.until(length).columns[run.metric]).any():
        # To go on without this seed would choose seeds by the lengths of their episodes.
        raise NotRecordedError(
            f"{run.episode}s in seed {stored.number} before the cut at {length:,} {run.x}"
        )
    if kind is not Interpolated:  # which needs the next round too
        episodes = episodes if is_whole else episodes.until(length)
        episodes = episodes._replace(places=episodes.places.clip(max=length))
        is_whole |= run.x == "episodes"  # there, no episode reaches across a cut
    spacing = by_steps(length, selection.window)
    if run.x == "episodes":
        spacing = by_episodes(length, _round(run), selection.window)
    spacing = spacing._replace(smooth=selection.smooth or 0, start=start, is_whole=is_whole)
    measures = measure_seed(episodes, run.metric, kind, spacing, run.recorded)
    return Seed(**vars(measures), number=stored.number, header=stored.header, stale=stored.stale)


def _round(run: Run) -> int | None:
    """The smallest step along a run's axis: a round of learning episodes, or else 1.

    None for tests by steps along episodes, which have no regular rounds.
    """
    is_tested = run.x == "episodes" and run.phase == TEST
    return run.settings["protocol.test_every"] if is_tested else 1


def _read_seeds(run: Run, selection: Selection, until: int | None, start: int) -> None:
    every, place = _round(run) or 1, run.folders[0].path
    # Whole rounds only, as a longer run has no tests in the middle of one.
    until = run.until = until and (until // every * every or until)
    length = until or run.settings["protocol.episodes"]
    seeds: dict[int, Seed] = {}
    homes: dict[int, RunFolder] = {}
    for stored in (stored for stored in run.stored if not stored.diverged):
        if stored.number in seeds and seeds[stored.number].spacing.length == length:
            continue  # a copy
        try:
            seeds[stored.number] = _read_seed(run, stored, until, start, selection)
            homes[stored.number] = stored.folder
        except NotRecordedError as error:
            run.warnings.append(f"{place} has no {error}; it is left out.")
            return
        except UNREADABLE as error:
            run.warnings.append(f"{one_line(error)}; it is left out.")
    diverged = {s.number: s.cause for s in run.stored if s.diverged and s.number not in seeds}
    if not (seeds or diverged):
        among = "" if run.wanted is None else " among those asked for"
        run.warnings.append(f"{place} has no finished seeds{among}; it is left out.")
        return

    lengths = {number: seed.spacing.length for number, seed in seeds.items()}
    if lengths and not until and length not in lengths.values():
        run.warnings.append(
            f"The seeds of {place} have {max(lengths.values())} {run.unit}, "
            f"though its config.yaml says {length}."
        )
        length = max(lengths.values())
    run.seeds = [seeds[number] for number in sorted(seeds) if lengths[number] == length]
    for other in sorted({*lengths.values()} - {length}):
        numbers = [number for number in seeds if lengths[number] == other]
        run.warnings.append(
            f"In {homes[numbers[0]].path}, {name_seeds(numbers)} ended after {other} {run.unit}, "
            f"not {length}: left out. To include them, use --until {min(other, length)}."
        )
    for folder in run.folders:
        used = {seed.number for seed in run.seeds if homes[seed.number] is folder}
        own = (seed for seed in run.stored if seed.folder is folder and seed.number in used)
        run.warnings += stale_warnings(folder, own)
    if diverged:
        _count_diverged(run, diverged)
    _check_whole(run)
    is_as_usual = run.phase == TEST or run.settings.get("protocol.tests") == 0
    if run.seeds and is_as_usual and not run.is_cut:  # evaluations are of the very last agents
        for folder, path in ((f, path) for f in run.folders for path in evaluation_files(f)):
            try:
                _read_evaluation(run, folder, path)
            except UNREADABLE as error:
                run.warnings.append(f"{one_line(error)}; it is left out.")


def _count_diverged(run: Run, causes: Mapping[int, str]) -> None:
    """Give diverged seeds the worst score. Leaving them out would reward a setting for them."""
    run.diverged, total = sorted(causes), len(run.seeds) + len(causes)
    if run.seeds and run.cap and (worst := diverged_score(run.metric, run.cap)):
        for number in run.diverged:
            run.add_diverged(number, worst)
        run.seeds.sort(key=lambda seed: seed.number)
    else:
        run.seeds = []
    places = [
        f"seed {n}{causes[n].removeprefix(DIVERGENCE).partition(';')[0]}" for n in run.diverged
    ]
    run.warnings.append(
        f"{run.folders[0].path}: {len(causes)} of {total} seeds diverged ({listed(places)}). "
        + DIVERGED[bool(run.seeds)]
    )


def _read_evaluation(run: Run, folder: RunFolder, path: Path) -> None:
    evaluation = read_evaluation(path, folder)
    with parsing(path):
        cause = why_revised(evaluation.made_from) or why_changed(evaluation.made_from, folder)
    if cause:
        run.warnings.append(f"The evaluation in {path} was {cause}: left out; evaluate it again.")
        return
    finished = {seed.number for seed in run.finished}
    own = [stored for stored in run.stored if stored.number in finished]
    known = {s.number for s in own if was_played(evaluation, s.folder, s.number, s.header)}
    if lacking := {seed.number for seed in own} - known:
        run.warnings.append(
            f"The evaluation in {path} is older than {name_seeds(lacking)}; evaluate it again."
        )
    if known and (scores := evaluation.with_diverged(sorted(known), len(run.diverged))):
        run.evaluations.append(
            Evaluated(evaluation.words, evaluation.metric, evaluation.episodes, scores)
        )


def _check_whole(run: Run) -> None:
    """Warn of seeds that were asked for and are not there."""
    missing = set[int]().union(*(asked_seeds(folder.config) for folder in run.folders))
    for folder in run.folders:
        missing.difference_update(folder.seeds(), diverged_seeds(folder), run.trial_seeds)
    if wanted := list(filter(run.wants, missing)):
        run.is_unfinished = True
        run.warnings.append(
            f"{run.folders[0].path} is unfinished: it lacks {name_seeds(wanted)}. "
            "Slow seeds finish last, so the rest may look too good."
        )
