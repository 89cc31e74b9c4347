"""Which runs a report reads, and along which axis. It needs only their config.yaml."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adaptrl.analysis.runs import Run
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
        groups = {group: config[group] for group in GROUPS} | {"agent": dotted(config["agent"])}
        settings = {f"{group}.{k}": v for group in GROUPS for k, v in groups[group].items()}
        canonical(settings)  # YAML can hold what JSON cannot, such as a list within itself
        for group in ("env", "agent"):
            settings.setdefault(f"{group}.name", settings.get(f"{group}.code", group))
        is_imported = settings.get("agent.code") == IMPORTED
        lengths = [key for key in LENGTHS if settings.get(key) is not None]
        counts = lengths or ([] if is_imported else ["protocol.episodes"])
        if settings["protocol.test_every"] is not None:
            counts.append("protocol.test_every")
        for key in counts:
            settings[key] = int(settings[key])
            if settings[key] < 1:
                raise ValueError(f"{key} is below 1")
        facts = config.get("facts") or {}
        changed = dict(str(change).partition("=")[::2] for change in facts.get("changed") or [])
        if "env.map" in changed:
            settings["env.name"] = f"map {changed['env.map']}"
        if settings.get("env.actions") == REAL and "bounds" in facts.get("forms", {}):
            # That is a trait of the agent. Its rivals on the same task get the usual choices.
            settings |= {"env.actions": usual_choices(int(facts["actions"])), "agent.actions": REAL}
            changed.pop("env.actions", None)
        if init := folder.warm_start(config)[1]:  # it sets an agent apart, on the same task
            key = "agent.init_run" if "agent.init" in settings else "agent.init"
            settings[key] = changed[key] = init
        from_gymnasium = settings.get("env.code", settings["env.name"]) == "gymnasium"
        own = facts.get("metric", Metric.RETURN if from_gymnasium else Metric.STEPS)
        is_continuing = bool(settings["protocol.continuing"])
        phase = settings.get("protocol.phase", LEARN) if is_imported else selection.phase
        scoring = default_scoring(
            settings.get("protocol.tests", 1), is_continuing, own, phase or ""
        )
        metric = Metric(selection.metric or scoring.metric)
        steps = float(facts.get("optimum") or math.nan)
        in_steps = is_imported or is_continuing or settings.get("protocol.total_steps")
        return Run(
            folders=[folder],
            settings=settings,
            changed=set(changed),
            metric=metric,
            optimum=steps if metric == Metric.STEPS and math.isfinite(steps) else None,
            optimum_is_exact=bool(facts.get("optimum_is_exact")),
            x=selection.x or ("steps" if in_steps else "episodes"),
            phase=scoring.phase,
            is_cut=bool(selection.until),
            wanted=selection.seeds,
        )


def merged(runs: Iterable[Run]) -> list[Run]:
    """Join the folders that have the same settings; under `--until`, whatever their lengths."""
    found: dict[str, Run] = {}
    for run in runs:
        ignored = {"protocol.name", *(WITH_LENGTH if run.is_cut else ())}
        key = canonical([run.x, {k: v for k, v in run.settings.items() if k not in ignored}])
        if (known := found.setdefault(key, run)) is not run:
            if _lengths(run) == _lengths(known) and _interval(run) != _interval(known):
                known.warnings.append(
                    f"{known.folders[0].path} and {run.folders[0].path} differ only in when they "
                    "test, so --until takes them for one run."
                )
            known.folders += run.folders
            known.changed |= run.changed
            if known.optimum is None:
                known.optimum, known.optimum_is_exact = run.optimum, run.optimum_is_exact
    for run in found.values():
        run.folders.sort(key=lambda f: [-(f.config["protocol"].get(k[9:]) or 0) for k in LENGTHS])
    return list(found.values())


def _lengths(run: Run) -> list[int | None]:
    return [run.settings.get(key) for key in LENGTHS]


def _interval(run: Run) -> int | None:
    return run.settings.get("protocol.test_every_steps")


def in_roles(run: Run, picks: Sequence[Pick]) -> list[Run]:
    """A run once for each part that it plays in a search, or else as it is."""
    places = {folder.path.resolve() for folder in run.folders}
    roles: dict[str, set[int]] = {}
    for pick in (pick for pick in picks if pick.path.resolve() in places):
        roles.setdefault(pick.role, set()).update(filter(run.wants, pick.seeds))
    if not roles:
        return [run]
    return [run.unread(role=role, wanted=seeds, stored=[]) for role, seeds in roles.items()]


def newest_edits(runs: Sequence[Run], kept: Collection[Any]) -> tuple[list[Run], list[str]]:
    """Drop older edits of a user's agents, except the folders in `kept`. Also returns remarks."""
    saved: dict[str, dict[str, float]] = {}
    for run, folder in ((each, folder) for each in runs for folder in each.folders):
        if moment := folder.edit_times(folder.config).get("agent"):
            times, edit = saved.setdefault(run.agent, {}), run.settings["agent.code_digest"]
            times[edit] = max(moment, times.get(edit, 0))
    newest = {agent: max(times, key=times.__getitem__) for agent, times in saved.items()}

    def is_used(run: Run) -> bool:
        edit = run.settings.get("agent.code_digest")
        is_older = edit in saved.get(run.agent, ()) and edit != newest[run.agent]
        return not is_older or any(folder.path.resolve() in kept for folder in run.folders)

    return [*filter(is_used, runs)], [
        f"Only the newest edit of {agent} is used (code_digest={newest[agent]}); "
        "for the older ones too, add --all-edits."
        for agent in sorted({run.agent for run in runs if not is_used(run)})
    ]
