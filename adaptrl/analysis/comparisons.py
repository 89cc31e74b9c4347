"""Grouping runs into comparisons, and naming each run and comparison by what sets it apart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adaptrl.analysis.reconstructions import is_reconstruction
from adaptrl.analysis.runs import Run, grouped, shared_measures
from adaptrl.core.curves import MEASURES
from adaptrl.core.metric import LEARN, TEST, Metric
from adaptrl.core.schema import canonical, spell
from adaptrl.runs.folder import WITH_LENGTH

LONGEST_VALUE = 60
TRAINING = " (training episodes)"
TEST_EVERY_STEPS = "protocol.test_every_steps"
PACE = (*WITH_LENGTH, "protocol.test_every")  # each is null where another takes its place


@dataclass(frozen=True)
class Comparison:
    """Runs that share all env and protocol settings, from the best `last` to the worst."""

    name: str
    runs: list[Run]
    labels: list[str]
    caption: str = ""  # what the user calls it
    unscored: Sequence[tuple[str, Run]] = ()  # labelled runs whose diverged seeds leave no mean

    @property
    def settings(self) -> list[tuple[str, Run]]:
        """Every run with its label, those without a mean last."""
        return [*zip(self.labels, self.runs, strict=True), *self.unscored]

    @property
    def all_runs(self) -> list[Run]:
        """Every run, those without a mean last."""
        return [run for _, run in self.settings]

    @property
    def env(self) -> str:
        """The name of the env that all the runs share."""
        return self.runs[0].env

    @property
    def title(self) -> str:
        """Its name in headings and captions: the user's `--label`, if there is one."""
        return self.caption or env_title(self.name)

    @property
    def metric(self) -> Metric:
        """The column by which all the runs are scored."""
        return self.runs[0].metric

    @property
    def measures(self) -> list[str]:
        """The measures that all its runs have."""
        return shared_measures(self.runs)

    @property
    def begins(self) -> int:
        """The place by which every seed of every run has had its first test or episode."""
        return max(run.begins for run in self.runs)

    def span(self, measure: str) -> tuple[int, int]:
        """Where on the axis a measure starts and ends."""
        first = self.runs[0]
        start = self.begins if first.phase == TEST else max(run.known_span[0] for run in self.runs)
        if measure == "last":
            return max(first.length - first.window, start), max(first.length, start)
        if measure == "first":
            return start, first.window
        return start, first.length

    @property
    def ends(self) -> int:
        """The place up to which the curve of every seed of every run is known."""
        return min(run.known_span[1] for run in self.runs)

    @property
    def why_empty(self) -> str:
        """A sentence on the measures that its runs cannot give, or "" if they give all."""
        empty = [name for name in MEASURES if name not in self.measures]
        if not empty:
            return ""
        names = empty[0] if len(empty) == 1 else f"{', '.join(empty[:-1])} or {empty[-1]}"
        run = self.runs[0]
        return (
            f"There is no {names}, as some seed has its first value only "
            f"after {self.begins:,} of {run.length:,} {run.unit}."
        )

    @property
    def is_reconstruction(self) -> bool:
        """Whether the env is one of our reconstructions of Lanzi and Loiacono's mazes."""
        settings = self.runs[0].settings.items()
        env = {key.removeprefix("env."): value for key, value in settings if key.startswith("env.")}
        return is_reconstruction(env)


def ranking(runs: Sequence[Run], measure: str) -> list[int]:
    """The positions of the runs, best first."""
    losses = [-run.metric.sign * run.scores(measure).mean() for run in runs]
    return sorted(range(len(runs)), key=lambda position: losses[position])


def leaders(runs: Sequence[Run], top: int) -> list[int]:
    """The positions of the first `top` of some ranked runs, and of each agent's best."""
    best_by_agent: dict[str, int] = {}
    for position, run in enumerate(runs):
        best_by_agent.setdefault(run.agent, position)
    return sorted({*range(min(top, len(runs))), *best_by_agent.values()})


def conditions(run: Run) -> dict[str, Any]:
    """The settings that a comparison's runs share. A run that was cut has its cut length."""
    key = "protocol.episodes" if run.x == "episodes" else "protocol.total_steps"
    return run.conditions | ({key: run.until} if run.is_cut else {})


def agent_settings(run: Run) -> dict[str, Any]:
    """A run's settings that start with `agent.`."""
    return {key: value for key, value in run.settings.items() if key.startswith("agent.")}


def comparisons(runs: Iterable[Run]) -> list[Comparison]:
    """Group the runs by their env and protocol settings, and rank and label each group."""
    groups = list(grouped(runs, lambda run: canonical(conditions(run))).values())
    result = []
    for name, group in zip(_comparison_names(groups), groups, strict=True):
        scored = [run for run in group if run.seeds]
        diverged = [run for run in group if not run.seeds]
        if scored:
            ranked = [scored[i] for i in ranking(scored, "last")]
            names = labels(ranked + diverged)
            unscored = list(zip(names[len(ranked) :], diverged, strict=True))
            result.append(Comparison(name, ranked, names[: len(ranked)], unscored=unscored))
    return sorted(result, key=lambda comparison: comparison.name)


def labels(runs: Sequence[Run]) -> list[str]:
    """A label for each run: its agent, unless all share it, and the settings that were varied."""
    agents_differ = len({run.agent for run in runs}) > 1
    result = []
    for run, keys in zip(runs, varied_settings(runs), strict=True):
        words = setting_words(run, keys)
        if agents_differ or run.role or not words:
            words.insert(0, run.agent)
        result.append(" ".join(words))
    return numbered(result)


def varied_settings(runs: Sequence[Run]) -> list[set[str]]:
    """For each run, the agent's settings that tell it from the others."""
    by_agent = grouped(runs, lambda run: run.agent)
    swept = {agent: _differing(map(agent_settings, group)) for agent, group in by_agent.items()}
    all_settings = [agent_settings(run) for run in runs]
    unshared = _differing(all_settings)
    # Defaults that differ between agents come with the agent's name; what was set by hand does not.
    set_by_hand = set[str]().union(*swept.values(), *(run.changed for run in runs))
    varied_by_hand = set()
    for key in set_by_hand:
        values = {canonical(settings[key]) for settings in all_settings if key in settings}
        if len(values) > 1:
            varied_by_hand.add(key)
    result = []
    for run, settings in zip(runs, all_settings, strict=True):
        in_use = {key for key in varied_by_hand if settings.get(key) is not None}
        result.append(swept[run.agent] | (run.changed & unshared) | in_use)
    return result


def setting_words(run: Run, keys: set[str]) -> list[str]:
    """Some of a run's agent settings, as `name=value`. In a search, its role replaces them all."""
    if run.role:
        return [run.role]
    return [
        _assignment(key.removeprefix("agent."), value)
        for key, value in agent_settings(run).items()
        if key in keys
    ]


def length_hints(comparisons: Sequence[Comparison]) -> list[str]:
    """A sentence for each set of comparisons that differ in length alone."""
    any_length = dict.fromkeys(WITH_LENGTH)
    families = grouped(comparisons, lambda c: canonical(conditions(c.runs[0]) | any_length))
    hints = []
    for family in families.values():
        lengths = sorted({comparison.runs[0].length for comparison in family})
        if len(lengths) > 1:
            hints.append(
                f"The runs on {family[0].env} with {' and '.join(map(str, lengths))} "
                f"{family[0].runs[0].unit} are reported apart. "
                f"To compare them, use --until {lengths[0]}."
            )
    return hints


def _comparison_names(groups: Sequence[Sequence[Run]]) -> list[str]:
    """A name for each group of runs: its env, and the settings that are changed or set it apart."""

    def task(run: Run) -> str:
        """A key for a run's task. A Gymnasium id is in it, as it implies the bounds and the cap."""
        return canonical([run.env, run.settings.get("env.id"), run.phase, run.remeasured])

    by_task = grouped((runs[0] for runs in groups), task)
    differing = {key: _differing(map(conditions, runs)) for key, runs in by_task.items()}
    names = []
    for runs in groups:
        first = runs[0]
        changed = set[str]().union(*(run.changed for run in runs))
        named = {"env.id"} | differing[task(first)] | changed
        if TEST_EVERY_STEPS not in changed:  # it follows from the budget
            named.discard(TEST_EVERY_STEPS)
        name = first.env
        for key, value in conditions(first).items():
            is_replaced = value is None and key in PACE
            if key in named and "." in key and not is_replaced:
                name += f" {_assignment(key, value)}"
        if first.remeasured:
            name += f" ({first.remeasured})"
        if first.phase == LEARN:
            name += TRAINING
        names.append(name)
    return numbered(names)


def _differing(all_settings: Iterable[dict[str, Any]]) -> set[str]:
    """The keys that have several values, or that only some have."""
    items = []
    for settings in all_settings:
        items.append({(key, canonical(value)) for key, value in settings.items()})
    return {key for key, _ in set.union(*items) - set.intersection(*items)}


def _assignment(key: str, value: Any) -> str:
    text = spell(value)
    return f"{key}={text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + '…'}"


def env_title(words: str) -> str:
    """An env and its settings as a heading names them: a Gymnasium env by its id alone."""
    return words.removeprefix("gymnasium env.id=")


def numbered(names: Sequence[str]) -> list[str]:
    """Append a number to names that are equal, as they can be once long values are cut short."""
    counts = Counter(names)
    return [
        name if counts[name] == 1 else f"{name} ({names[:i].count(name) + 1})"
        for i, name in enumerate(names)
    ]
