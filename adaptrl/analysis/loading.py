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
from adaptrl.analysis.stored_seeds import list_seeds, split_by_revision
from adaptrl.core.curves import Curve, Interpolated, by_episodes, by_steps, kind_of_curve
from adaptrl.core.errors import DIVERGENCE, one_line
from adaptrl.core.metric import (
    COUNTED_AT_CAP,
    ENV_METRICS,
    LEARN,
    NO_MEAN,
    TEST,
    Scoring,
    diverged_score,
)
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
    """Read one run, with the seeds of `selection`. Its measures begin no earlier than `start`."""
    run = describe(folder, selection)
    list_seeds(run)
    _read_seeds(run, selection, _shared_length([run], selection), max(start, _shared_start([run])))
    return run


def read_runs(
    folders: Iterable[RunFolder],
    selection: Selection = EVERYTHING,
    old_edits: Sequence[Path] | None = None,
) -> tuple[list[Run], list[str]]:
    """Read the runs that have seeds, finished or diverged. Also returns warnings about the rest.

    Given `old_edits`, older edits of a user's agent are read only from those folders.
    """
    runs, warnings = _choose_runs(folders, selection, old_edits)
    runs = beside_imports(split_by_revision(runs), selection.x)
    for group in grouped(runs, lambda run: canonical(run.conditions)).values():
        length = _shared_length(group, selection)
        start = _shared_start(group, length)
        for run in group:
            _read_seeds(run, selection, length, start)
            if not run.seeds:
                warnings += run.warnings
    return [run for run in runs if run.seeds or run.diverged], warnings


def _choose_runs(
    folders: Iterable[RunFolder], selection: Selection, old_edits: Sequence[Path] | None
) -> tuple[list[Run], list[str]]:
    """The runs to report, with their stored seeds listed but not read, and warnings."""
    described, warnings = [], []
    for folder in folders:
        try:
            described.append(describe(folder, selection))
        except UNREADABLE as error:
            warnings.append(f"{one_line(error)}; its run is left out.")
    runs = [copy for run in merged(described) for copy in in_roles(run, selection.picks)]
    selected = [run for run in runs if run.role or not _has_only_other_seeds(run)]
    if unselected := len(runs) - len(selected):
        warnings.append(f"{unselected} of {len(runs)} runs have none of these seeds: left out.")
    if old_edits is not None:
        selected, remarks = newest_edits(selected, {path.resolve() for path in old_edits})
        warnings += remarks
    for run in selected:
        list_seeds(run)
    if searched := [run.trial_seeds for run in selected if run.trial_seeds]:
        warnings.append(trials_left_out(searched))
    if any(_is_running(folder) for run in selected for folder in run.folders):
        warnings.append("A command is still running here. Runs that it has not begun are missing.")
    chosen = []
    for run in selected:
        has_only_trials = run.trial_seeds and not (run.stored or run.warnings)
        if lacking := _lacking_phase(run, selection):
            warnings.append(f"{run.folders[0].path} has no {lacking}; it is left out.")
        elif not has_only_trials:
            chosen.append(run)
    return chosen, warnings


def _is_running(folder: RunFolder) -> bool:
    return any(read_heartbeat(folder, seed).running for seed in folder.seeds("status"))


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
    budget = runs[0].settings.get("protocol.total_steps")
    along_steps = runs[0].x == "steps"
    lengths_may_differ = budget or along_steps or any(run.is_imported for run in runs)
    if selection.until or not lengths_may_differ:
        return selection.until
    lengths = [budget] if budget and along_steps else []
    for run in runs:
        for stored in _finished(run):
            with contextlib.suppress(NotRecordedError, *UNREADABLE):  # it is named when it is read
                path = stored.folder.file("episodes", stored.number)
                lengths.append(read_length(path, run.x, run.is_frozen))
    return min(lengths, default=None)


def _finished(run: Run) -> list[StoredSeed]:
    return [stored for stored in run.stored if not stored.diverged]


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
        for stored in _finished(run):
            with contextlib.suppress(NotRecordedError, *UNREADABLE):  # it is named when it is read
                episodes = _episodes(run, stored)
                firsts.append(Interpolated(episodes.places, episodes.columns[run.metric]).start)
        will_be_left_out = run.is_cut and length and max(firsts, default=0) > length
        if not will_be_left_out:
            starts += firsts
    return max(starts)


def _is_tested_by_steps(run: Run) -> bool:
    """Whether its tests begin at step 0. An imported run only borrows a native run's protocol."""
    return bool(run.settings.get("protocol.test_every_steps")) and not run.is_imported


def _kind(run: Run) -> type[Curve]:
    is_regular = not (run.is_imported or _is_tested_by_steps(run))
    return kind_of_curve(Scoring(run.phase, run.metric), is_regular and run.x == "episodes")


def _episodes(run: Run, stored: StoredSeed) -> Episodes:
    path = stored.folder.file("episodes", stored.number)
    scoring = Scoring(run.phase, run.metric)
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
    episodes = _episodes(run, stored)
    kind = _kind(run)
    length = min(episodes.length, until or episodes.length)
    # The episode that spends a budget may end past it, and its tests are the run's last.
    is_whole = run.x == "steps" and until == stored.folder.config["protocol"].get("total_steps")
    if not is_whole and not np.isfinite(episodes.until(length).columns[run.metric]).any():
        # To go on without this seed would choose seeds by the lengths of their episodes.
        raise NotRecordedError(
            f"{run.episode}s in seed {stored.number} before the cut at {length:,} {run.x}"
        )
    if kind is not Interpolated:  # interpolation needs the round after the cut too
        if not is_whole:
            episodes = episodes.until(length)
        episodes = episodes._replace(places=episodes.places.clip(max=length))
        if run.x == "episodes":  # there, no episode lies across a cut
            is_whole = True
    if run.x == "episodes":
        spacing = by_episodes(length, _round(run), selection.window)
    else:
        spacing = by_steps(length, selection.window)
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
    """Fill in a run's seeds, cut to `until` and measured from `start`, and its evaluations."""
    place = run.folders[0].path
    round_length = _round(run) or 1
    if until and until >= round_length:
        # Whole rounds only, as a longer run has no tests in the middle of one.
        until -= until % round_length
    run.until = until
    length = until or run.settings["protocol.episodes"]
    seeds: dict[int, Seed] = {}
    folders: dict[int, RunFolder] = {}  # from which each seed was read
    for stored in _finished(run):
        if stored.number in seeds and seeds[stored.number].spacing.length == length:
            continue  # a copy
        try:
            seeds[stored.number] = _read_seed(run, stored, until, start, selection)
            folders[stored.number] = stored.folder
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

    lengths = {seed.spacing.length for seed in seeds.values()}
    if lengths and not until and length not in lengths:
        run.warnings.append(
            f"The seeds of {place} have {max(lengths)} {run.unit}, "
            f"though its config.yaml says {length}."
        )
        length = max(lengths)
    run.seeds = [seeds[n] for n in sorted(seeds) if seeds[n].spacing.length == length]
    for wrong_length in sorted(lengths - {length}):
        numbers = [n for n in seeds if seeds[n].spacing.length == wrong_length]
        run.warnings.append(
            f"In {folders[numbers[0]].path}, {name_seeds(numbers)} ended after {wrong_length} "
            f"{run.unit}, not {length}: left out. "
            f"To include them, use --until {min(wrong_length, length)}."
        )
    for folder in run.folders:
        numbers = [seed.number for seed in run.seeds if folders[seed.number] is folder]
        used = [seed for seed in run.stored if seed.folder is folder and seed.number in numbers]
        run.warnings += stale_warnings(folder, used)
    if diverged:
        _count_diverged(run, diverged)
    _warn_of_missing_seeds(run)
    _read_evaluations(run)


def _count_diverged(run: Run, causes: Mapping[int, str]) -> None:
    """Give diverged seeds the worst score. Leaving them out would reward a setting for them."""
    run.diverged = sorted(causes)
    total = len(run.seeds) + len(causes)
    worst = diverged_score(run.metric, run.cap) if run.cap else None
    if run.seeds and worst:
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
        + (COUNTED_AT_CAP if run.seeds else NO_MEAN)
    )


def _read_evaluations(run: Run) -> None:
    """Add the results of `adaptrl evaluate`, if the run is measured as usual and to its end."""
    is_usual_phase = run.phase == TEST or run.settings.get("protocol.tests") == 0
    if not run.seeds or not is_usual_phase or run.is_cut:
        return
    for folder in run.folders:
        for path in evaluation_files(folder):
            try:
                _read_evaluation(run, folder, path)
            except UNREADABLE as error:
                run.warnings.append(f"{one_line(error)}; it is left out.")


def _read_evaluation(run: Run, folder: RunFolder, path: Path) -> None:
    evaluation = read_evaluation(path, folder)
    with parsing(path):
        cause = why_revised(evaluation.made_from) or why_changed(evaluation.made_from, folder)
    if cause:
        run.warnings.append(f"The evaluation in {path} was {cause}: left out; evaluate it again.")
        return
    finished = {seed.number for seed in run.finished}
    reported = [stored for stored in run.stored if stored.number in finished]
    played = {s.number for s in reported if was_played(evaluation, s.folder, s.number, s.header)}
    if lacking := finished - played:
        run.warnings.append(
            f"The evaluation in {path} is older than {name_seeds(lacking)}; evaluate it again."
        )
    if not played:
        return
    if scores := evaluation.with_diverged(sorted(played), len(run.diverged)):
        run.evaluations.append(
            Evaluated(evaluation.words, evaluation.metric, evaluation.episodes, scores)
        )


def _warn_of_missing_seeds(run: Run) -> None:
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
