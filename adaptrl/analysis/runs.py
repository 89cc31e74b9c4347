"""Reading runs seed by seed. It needs only config.yaml and episodes/, and runs none of their code.

Whatever cannot be used is left out and named in `warnings`. Only a newer format is refused.
"""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adaptrl.analysis.measures import Array, Seed, read_seed
from adaptrl.errors import one_line
from adaptrl.store.episodes import read_header
from adaptrl.store.files import DamagedFileError, reading
from adaptrl.store.folder import GROUPS, RunFolder
from adaptrl.text import name_seeds

UNREADABLE = (DamagedFileError, OSError)
UNKNOWN = "unknown"  # the fingerprint of a file that has lost its metadata


@dataclass(frozen=True)
class Selection:
    """What to read of each run."""

    seeds: Sequence[int] | None = None
    until: int | None = None  # learning episodes
    window: int | None = None

    def holds(self, seed: int) -> bool:
        return self.seeds is None or seed in self.seeds


EVERYTHING = Selection()


@dataclass
class Run:
    """One env, agent and protocol, with its seeds from however many folders."""

    folders: list[RunFolder]
    settings: dict[str, Any]  # such as "agent.name" and "agent.tilings"
    changed: set[str]  # the settings that were not at their defaults, if recorded
    metric: str
    optimum: float | None  # in the metric
    optimum_is_exact: bool
    seeds: list[Seed] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def env(self) -> str:
        return str(self.settings["env.name"])

    @property
    def agent(self) -> str:
        return str(self.settings["agent.name"])

    @property
    def episodes(self) -> int:
        return self.seeds[0].episodes

    @property
    def window(self) -> int:
        return self.seeds[0].window

    @property
    def learned(self) -> Array:
        """The learning episodes at each point of `curves`."""
        return self.seeds[0].learned

    @property
    def columns(self) -> list[str]:
        """The agent's own, such as `neurons`."""
        names = [name for name in self.seeds[0].curves if name != self.metric]
        return [name for name in names if all(name in seed.curves for seed in self.seeds)]

    @property
    def fingerprints(self) -> list[str]:
        return sorted({_fingerprint(seed.header) for seed in self.seeds})

    @property
    def known_fingerprints(self) -> list[str]:
        return [code for code in self.fingerprints if code != UNKNOWN]

    def scores(self, measure: str) -> Array:
        """One number a seed: `first`, `last` or `curve`."""
        return np.array([seed.scores[measure] for seed in self.seeds])

    def capped(self, measure: str) -> float:
        """The share of a measure's tests that ended at the cap."""
        return float(np.mean([seed.capped[measure] for seed in self.seeds]))

    def curves(self, column: str | None = None) -> Array:
        """(seeds, points) of the metric, or of one of `columns`. The last point is the end."""
        return np.array([seed.curves[column or self.metric] for seed in self.seeds])

    def sampled(self) -> Array:
        """(seeds, samples): the curves that the statistics use."""
        return np.array([seed.sampled for seed in self.seeds])

    def cpu_seconds(self) -> Array:
        """Of the seeds whose files record it, for their whole length."""
        headers = (seed.header for seed in self.seeds)
        return np.array([header["cpu_seconds"] for header in headers if "cpu_seconds" in header])


def read_run(folder: RunFolder, selection: Selection = EVERYTHING) -> Run:
    """One folder. If none of its seeds can be used, `seeds` is empty and `warnings` says why."""
    run = _describe(folder)
    _read_seeds(run, selection)
    return run


def read_runs(
    folders: Iterable[RunFolder], selection: Selection = EVERYTHING
) -> tuple[list[Run], list[str]]:
    """The runs that have seeds, and warnings about the rest.

    Folders with the same settings make one run. Under `until`, so do those of different lengths.
    """
    runs: dict[str, Run] = {}
    warnings = []
    ignored = {"protocol.name", "protocol.episodes"} if selection.until else {"protocol.name"}
    for folder in folders:
        try:
            run = _describe(folder)
        except UNREADABLE as error:
            warnings.append(f"{one_line(error)}; its run is left out.")
            continue
        key = canonical({k: v for k, v in run.settings.items() if k not in ignored})
        known = runs.setdefault(key, run)
        if known is not run:
            known.folders.append(folder)
            known.changed |= run.changed
            if known.optimum is None:
                known.optimum, known.optimum_is_exact = run.optimum, run.optimum_is_exact
    unselected = 0
    for run in runs.values():
        run.folders.sort(key=lambda folder: -int(folder.config["protocol"]["episodes"]))
        finished = [number for folder in run.folders for number in folder.seeds()]
        if finished and not any(map(selection.holds, finished)):
            unselected += 1
            continue
        _read_seeds(run, selection)
        if not run.seeds:
            warnings += run.warnings
    if unselected:
        warnings.append(f"{unselected} of {len(runs)} runs have none of these seeds: left out.")
    return [run for run in runs.values() if run.seeds], warnings


class Optimum(NamedTuple):
    steps: float
    exact: bool


def optimum(runs: Iterable[Run]) -> Optimum | None:
    """The optimum, if some of the runs record it and all of those agree."""
    known = {Optimum(run.optimum, run.optimum_is_exact) for run in runs if run.optimum}
    return min(known) if known and max(known).steps - min(known).steps < 0.01 else None


def canonical(value: Any) -> str:
    """Equal for equal settings, whatever the order of their keys, and for 1 and 1.0."""
    plain = json.loads(json.dumps(value, default=str), parse_int=float)
    return json.dumps(plain, sort_keys=True)


def _facts(folder: RunFolder) -> dict[str, Any]:
    return dict(folder.config.get("facts") or {})


def _describe(folder: RunFolder) -> Run:
    config = folder.config
    with reading(folder.config_file):
        settings = {f"{group}.{k}": v for group in GROUPS for k, v in config[group].items()}
        canonical(settings)  # YAML can hold what JSON cannot, such as a list within itself
        for group in ("env", "agent"):
            settings.setdefault(f"{group}.name", settings.get(f"{group}.code", group))
        for key in ("protocol.episodes", "protocol.test_every"):
            settings[key] = int(settings[key])
            if settings[key] < 1:
                raise ValueError(f"{key} is below 1")
        facts = _facts(folder)
        from_gymnasium = settings.get("env.code", settings["env.name"]) == "gymnasium"
        metric = facts.get("metric", "total_reward" if from_gymnasium else "steps")
        if metric not in ("steps", "total_reward"):
            raise ValueError("facts.metric is neither steps nor total_reward")
        steps = float(facts.get("optimum") or math.nan)
        return Run(
            [folder],
            settings,
            {str(change).partition("=")[0] for change in facts.get("changed") or []},
            metric,
            steps if metric == "steps" and math.isfinite(steps) else None,
            bool(facts.get("optimum_is_exact")),
        )


def _read_seeds(run: Run, selection: Selection) -> None:
    every, place = run.settings["protocol.test_every"], run.folders[0].path
    # Whole rounds only, as a longer run has no tests in the middle of one.
    until = selection.until and (selection.until // every * every or selection.until)
    length = until or run.settings["protocol.episodes"]
    seeds: dict[int, Seed] = {}
    origins: dict[int, Path] = {}
    for folder in run.folders:
        for number in filter(selection.holds, folder.seeds()):
            try:
                if number in seeds and seeds[number].episodes == length:
                    run.warnings += _check_copy(folder, seeds[number])
                    continue
                path = folder.episodes_file(number)
                seeds[number] = _in_place(
                    read_seed(path, run.metric, every, until, selection.window), folder, number
                )
                origins[number] = folder.path
            except UNREADABLE as error:
                run.warnings.append(f"{one_line(error)}; it is left out.")
    if not seeds:
        among = "" if selection.seeds is None else " among those asked for"
        run.warnings.append(f"{place} has no finished seeds{among}; it is left out.")
        return

    lengths = {seed.episodes for seed in seeds.values()}
    if not until and length not in lengths:
        run.warnings.append(
            f"The seeds of {place} have {max(lengths)} learning episodes, "
            f"though its config.yaml says {length}."
        )
        length = max(lengths)
    run.seeds = [seed for _, seed in sorted(seeds.items()) if seed.episodes == length]
    for other in sorted(lengths - {length}):
        numbers = [number for number, seed in seeds.items() if seed.episodes == other]
        run.warnings.append(
            f"In {origins[numbers[0]]}, {name_seeds(numbers)} ended after {other} learning "
            f"episodes, not {length}: left out. To include them, use --until {min(other, length)}."
        )
    run.warnings += _check_whole(run, selection)


def _fingerprint(header: Any) -> str:
    return str(header.get("fingerprint", UNKNOWN))


def _in_place(seed: Seed, folder: RunFolder, number: int) -> Seed:
    """A file that was renamed, or copied in from another run, is not this seed's result."""
    path = folder.episodes_file(number)
    if seed.number != number:
        raise DamagedFileError(f"{path} holds seed {seed.number}")
    ours, its = _facts(folder).get("hash"), seed.header.get("hash")
    if ours and its and ours != its:
        raise DamagedFileError(f"{path} belongs to another run")
    return seed


def _check_copy(folder: RunFolder, used: Seed) -> list[str]:
    path = folder.episodes_file(used.number)
    if len({_fingerprint(read_header(path)), _fingerprint(used.header)} - {UNKNOWN}) < 2:
        return []
    return [f"{path} is left out: the seed was found before, written by different code."]


def _check_whole(run: Run, selection: Selection) -> list[str]:
    """Warn of seeds that were asked for and are not there, and of seeds by different code."""
    warnings, place = [], run.folders[0].path
    missing: set[int] = set()
    for folder in run.folders:
        first, count = folder.config.get("first_seed", 0), folder.config.get("seeds", 0)
        if isinstance(first, int) and isinstance(count, int):
            missing.update(range(first, first + min(count, 100_000)))
    missing.difference_update(*(folder.seeds() for folder in run.folders))
    if wanted := list(filter(selection.holds, missing)):
        warnings.append(
            f"{place} is unfinished: it lacks {name_seeds(wanted)}. "
            "Slow seeds finish last, so the rest may look too good."
        )
    if len(run.fingerprints) > 1:
        origins = "; ".join(
            f"{code}: "
            + name_seeds([seed.number for seed in run.seeds if _fingerprint(seed.header) == code])
            for code in run.fingerprints
        )
        were = "were" if len(run.known_fingerprints) > 1 else "may have been"
        warnings.append(
            f"The seeds of {place} {were} written by different code (fingerprint {origins}), and "
            "are mixed here. To compute them again, run it with force=true."
        )
    return warnings
