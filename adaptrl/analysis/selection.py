"""Which runs a report reads, and along which axis. It needs only their config.yaml."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adaptrl.analysis.runs import Run, grouped
from adaptrl.core.encoding import REAL, usual_choices
from adaptrl.core.metric import LEARN, Metric, default_scoring
from adaptrl.core.schema import GROUPS, canonical, dotted
from adaptrl.runs.files import parsing
from adaptrl.runs.folder import IMPORTED, LENGTHS, WITH_LENGTH, RunFolder
from adaptrl.runs.picks import Pick


@dataclass(frozen=True)
class Selection:
    """What to read of each run."""

    seeds: Sequence[int] | None = None
    until: int | None = None  # along the axis, as is the window
    window: int | None = None
    x: str | None = None  # the axis: episodes or steps; by default, that of the run's budget
    metric: str | None = None
    smooth: int | None = None  # along the axis too
    picks: Sequence[Pick] = ()  # runs of which only a search's seeds are read
    phase: str | None = None  # test or learn; by default, as the protocol implies


def describe(folder: RunFolder, selection: Selection) -> Run:
    """A run as its config.yaml describes it, before any seed is read."""
    config = folder.config
    with parsing(folder.config_file):
        settings, changed = _settings(folder)
        facts = config.get("facts") or {}
        is_imported = settings.get("agent.code") == IMPORTED
        is_continuing = bool(settings["protocol.continuing"])
        from_gymnasium = settings.get("env.code", settings["env.name"]) == "gymnasium"
        env_metric = facts.get("metric", Metric.RETURN if from_gymnasium else Metric.STEPS)
        phase = settings.get("protocol.phase", LEARN) if is_imported else selection.phase
        scoring = default_scoring(
            settings.get("protocol.tests", 1), is_continuing, env_metric, phase or ""
        )
        metric = Metric(selection.metric or scoring.metric)
        steps = float(facts.get("optimum") or math.nan)
        in_steps = is_imported or is_continuing or settings.get("protocol.total_steps")
        return Run(
            folders=[folder],
            settings=settings,
            changed=changed,
            metric=metric,
            optimum=steps if metric == Metric.STEPS and math.isfinite(steps) else None,
            optimum_is_exact=bool(facts.get("optimum_is_exact")),
            x=selection.x or ("steps" if in_steps else "episodes"),
            phase=scoring.phase,
            is_cut=bool(selection.until),
            wanted=selection.seeds,
        )


def _settings(folder: RunFolder) -> tuple[dict[str, Any], set[str]]:
    """A run's settings by their dotted names, and the names of those that the user changed."""
    config = folder.config
    groups = {group: config[group] for group in GROUPS} | {"agent": dotted(config["agent"])}
    settings = {f"{group}.{k}": v for group in GROUPS for k, v in groups[group].items()}
    canonical(settings)  # YAML can hold what JSON cannot, such as a list within itself
    for group in ("env", "agent"):
        settings.setdefault(f"{group}.name", settings.get(f"{group}.code", group))
    _check_counts(settings)

    facts = config.get("facts") or {}
    changed = set()
    for change in facts.get("changed") or []:
        key, _, value = str(change).partition("=")
        changed.add(key)
        if key == "env.map":
            settings["env.name"] = f"map {value}"
    if settings.get("env.actions") == REAL and "bounds" in facts.get("forms", {}):
        # Real actions are a trait of the agent. Its rivals on the same task get the usual choices.
        settings |= {"env.actions": usual_choices(int(facts["actions"])), "agent.actions": REAL}
        changed.discard("env.actions")
    if init := folder.warm_start(config)[1]:  # it sets an agent apart, on the same task
        key = "agent.init_run" if "agent.init" in settings else "agent.init"
        settings[key] = init
        changed.add(key)
    return settings, changed


def _check_counts(settings: dict[str, Any]) -> None:
    """Make the run's length and its interval of tests whole numbers, and refuse any below 1."""
    keys = [key for key in LENGTHS if settings.get(key) is not None]
    if not keys and settings.get("agent.code") != IMPORTED:
        keys.append("protocol.episodes")
    if settings["protocol.test_every"] is not None:
        keys.append("protocol.test_every")
    for key in keys:
        settings[key] = int(settings[key])
        if settings[key] < 1:
            raise ValueError(f"{key} is below 1")


def merged(runs: Iterable[Run]) -> list[Run]:
    """Join the folders that have the same settings; under `--until`, whatever their lengths."""

    def identity(run: Run) -> str:
        ignored = {"protocol.name", *WITH_LENGTH} if run.is_cut else {"protocol.name"}
        return canonical([run.x, {k: v for k, v in run.settings.items() if k not in ignored}])

    result = []
    for first, *duplicates in grouped(runs, identity).values():
        for run in duplicates:
            if _lengths(run) == _lengths(first) and _interval(run) != _interval(first):
                first.warnings.append(
                    f"{first.folders[0].path} and {run.folders[0].path} differ only in when they "
                    "test, so --until takes them for one run."
                )
            first.folders += run.folders
            first.changed |= run.changed
            if first.optimum is None:
                first.optimum, first.optimum_is_exact = run.optimum, run.optimum_is_exact
        first.folders.sort(key=_longest_first)
        result.append(first)
    return result


def _longest_first(folder: RunFolder) -> list[int]:
    protocol = folder.config["protocol"]
    return [-(protocol.get(key.removeprefix("protocol.")) or 0) for key in LENGTHS]


def _lengths(run: Run) -> list[int | None]:
    return [run.settings.get(key) for key in LENGTHS]


def _interval(run: Run) -> int | None:
    return run.settings.get("protocol.test_every_steps")


def in_roles(run: Run, picks: Sequence[Pick]) -> list[Run]:
    """A copy of a run for each role (default or tuned) that it has in a search, or else the run."""
    places = {folder.path.resolve() for folder in run.folders}
    roles: dict[str, set[int]] = {}
    for pick in picks:
        if pick.path.resolve() in places:
            roles.setdefault(pick.role, set()).update(filter(run.wants, pick.seeds))
    if not roles:
        return [run]
    return [run.unread_copy(role=role, wanted=seeds, stored=[]) for role, seeds in roles.items()]


def newest_edits(runs: Sequence[Run], kept: Collection[Path]) -> tuple[list[Run], list[str]]:
    """Drop older edits of a user's agents, except the folders in `kept`. Also returns warnings."""
    edit_times: dict[str, dict[str, float]] = {}  # by agent, and by the digest of its code
    for run in runs:
        for folder in run.folders:
            if moment := folder.edit_times(folder.config).get("agent"):
                times = edit_times.setdefault(run.agent, {})
                digest = run.settings["agent.code_digest"]
                times[digest] = max(moment, times.get(digest, 0))

    def newest(agent: str) -> str:
        return max(edit_times[agent], key=lambda digest: edit_times[agent][digest])

    def is_used(run: Run) -> bool:
        digest = run.settings.get("agent.code_digest")
        is_older = digest in edit_times.get(run.agent, ()) and digest != newest(run.agent)
        return not is_older or any(folder.path.resolve() in kept for folder in run.folders)

    warnings = [
        f"Only the newest edit of {agent} is used (code_digest={newest(agent)}); "
        "for the older ones too, add --all-edits."
        for agent in sorted({run.agent for run in runs if not is_used(run)})
    ]
    return [run for run in runs if is_used(run)], warnings
