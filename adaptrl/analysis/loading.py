"""Loading runs for analysis, seed by seed. None of their code is run.

Whatever cannot be used is left out and named in `warnings`. Only a newer format is refused.
"""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from adaptrl.analysis.imports import beside_imports
from adaptrl.analysis.measures import by_episodes, by_steps, measure_seed
from adaptrl.analysis.runs import Evaluated, Run, Seed, grouped
from adaptrl.analysis.selection import Selection, describe, in_roles, merged, newest_edits
from adaptrl.analysis.stored_seeds import apart_by_revision, list_seeds
from adaptrl.core.errors import DIVERGENCE, one_line
from adaptrl.core.metric import DIVERGED, PLACE, diverged_score
from adaptrl.core.schema import canonical
from adaptrl.core.text import listed, name_seeds, trials_left_out
from adaptrl.runs.episodes import NotRecordedError, read_length, read_phase
from adaptrl.runs.evaluations import evaluation_files, read_evaluation, was_played
from adaptrl.runs.files import UNREADABLE, parsing
from adaptrl.runs.folder import RunFolder, asked_seeds
from adaptrl.runs.heartbeat import read_heartbeat
from adaptrl.runs.inputs import why_changed
from adaptrl.runs.status import StoredSeed, diverged_seeds, stale_warnings, why_revised

EVERYTHING = Selection()


def read_seeds(folder: RunFolder, seeds: Sequence[int], metric: str | None = None) -> Run:
    """One run with exactly these seeds, in this metric or else in its env's."""
    run = describe(folder, selection := Selection(seeds, metric=metric))
    list_seeds(run)
    _read_seeds(run, selection, _shared_length([run], selection))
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
    chosen = [run for run in chosen if run.stored or run.warnings or not run.trial_seeds]
    runs = beside_imports(apart_by_revision(chosen), selection.x)
    for group in grouped(runs, lambda run: canonical(run.conditions)).values():
        length = _shared_length(group, selection)
        # Libraries test at different intervals, and rare tests would raise a rising curve's area.
        is_centred = any(run.is_imported and run.phase == "test" for run in group)
        for run in group:
            _read_seeds(run, selection, length, is_centred)
            warnings += [] if run.seeds else run.warnings
    return [run for run in runs if run.seeds or run.diverged], warnings


def _has_only_other_seeds(run: Run) -> bool:
    begun = [n for folder in run.folders for n in (*folder.seeds(), *folder.seeds("status"))]
    return bool(begun) and not any(map(run.wants, begun))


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


def _read_seed(
    run: Run, stored: StoredSeed, until: int | None, selection: Selection, is_centred: bool
) -> Seed:
    folder, number = stored.folder, stored.number
    path = folder.file("episodes", number)
    # The episode that spends a budget ends past it, and its tests are the run's last.
    is_whole = run.x == "steps" and until == folder.config["protocol"].get("total_steps")
    rows, length = read_phase(
        path, number, run.metric, run.phase, run.x, run.is_frozen, None if is_whole else until
    )
    length = min(length, until or length)
    rows[PLACE] = rows[PLACE].clip(max=length)
    spacing = by_steps(length, selection.window, is_centred)
    if run.x == "episodes":
        spacing = by_episodes(length, _round(run), selection.window)
    measures = measure_seed(rows, run.metric, spacing._replace(smooth=selection.smooth or 0))
    return Seed(**vars(measures), number=number, header=stored.header, stale=stored.stale)


def _round(run: Run) -> int:
    """The smallest step along a run's axis: a round of learning episodes, or else 1."""
    is_tested = run.x == "episodes" and run.phase == "test"
    return int(run.settings["protocol.test_every"]) if is_tested else 1


def _read_seeds(
    run: Run, selection: Selection, until: int | None, is_centred: bool = False
) -> None:
    every, place = _round(run), run.folders[0].path
    # Whole rounds only, as a longer run has no tests in the middle of one.
    until = run.until = until and (until // every * every or until)
    length = until or run.settings["protocol.episodes"]
    seeds: dict[int, Seed] = {}
    homes: dict[int, RunFolder] = {}
    for stored in (stored for stored in run.stored if not stored.diverged):
        if stored.number in seeds and seeds[stored.number].spacing.length == length:
            continue  # a copy
        try:
            seeds[stored.number] = _read_seed(run, stored, until, selection, is_centred)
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
    if run.seeds and run.phase == "test" and not run.is_cut:  # they are of the very last agents
        for folder, path in ((f, path) for f in run.folders for path in evaluation_files(f)):
            try:
                _read_evaluation(run, folder, path)
            except UNREADABLE as error:
                run.warnings.append(f"{one_line(error)}; it is left out.")


def _count_diverged(run: Run, causes: Mapping[int, str]) -> None:
    """Give diverged seeds the worst score. Leaving them out would reward a setting for them."""
    run.diverged, total = sorted(causes), len(run.seeds) + len(causes)
    cap = run.settings.get(
        "protocol.max_test_steps" if run.phase == "test" else "protocol.max_steps"
    )
    if run.seeds and cap and (worst := diverged_score(run.metric, cap)):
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
