"""Which runs may be compared, and names for them that hold only what differs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from adaptrl.analysis.reconstructions import is_reconstruction
from adaptrl.analysis.runs import Run, grouped, shared_measures
from adaptrl.core.curves import MEASURES
from adaptrl.core.metric import TEST, Metric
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
    unscored: Sequence[
        tuple[str, Run]
    ] = ()  # labelled runs without a mean, as their seeds diverged

    @property
    def settings(self) -> list[tuple[str, Run]]:
        """Every run with its label, those without a mean last."""
        return [*zip(self.labels, self.runs, strict=True), *self.unscored]

    @property
    def env(self) -> str:
        return self.runs[0].env

    @property
    def title(self) -> str:
        return self.caption or env_title(self.name)

    @property
    def metric(self) -> Metric:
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
        """The stretch of the axis that a measure covers."""
        run = self.runs[0]
        start = self.begins if run.phase == TEST else max(each.known[0] for each in self.runs)
        if measure == "last":
            return max(run.length - run.window, start), max(run.length, start)
        return start, run.window if measure == "first" else run.length

    @property
    def ends(self) -> int:
        """The place up to which the curve of every seed of every run is known."""
        return min(run.known[1] for run in self.runs)

    @property
    def why_empty(self) -> str:
        """A sentence on the measures that its runs cannot give, if there are any."""
        if not (empty := [name for name in MEASURES if name not in self.measures]):
            return ""
        first, names = self.runs[0], " or ".join(filter(None, [", ".join(empty[:-1]), empty[-1]]))
        return (
            f"There is no {names}, as some seed has its first value only "
            f"after {self.begins:,} of {first.length:,} {first.unit}."
        )

    @property
    def is_reconstruction(self) -> bool:
        own = self.runs[0].settings.items()
        return is_reconstruction({k[4:]: v for k, v in own if k.startswith("env.")})


def ranking(runs: Sequence[Run], measure: str) -> list[int]:
    """The positions of the runs, best first."""
    losses = [-run.metric.sign * run.scores(measure).mean() for run in runs]
    return sorted(range(len(runs)), key=losses.__getitem__)


def leaders(runs: Sequence[Run], top: int) -> list[int]:
    """The positions of the first `top` of some ranked runs, and of each agent's best."""
    firsts = {run.agent: position for position, run in reversed([*enumerate(runs)])}
    return sorted({*range(min(top, len(runs))), *firsts.values()})


def conditions(run: Run) -> dict[str, Any]:
    """The settings that a comparison's runs share. A run that was cut has its cut length."""
    key = "protocol.episodes" if run.x == "episodes" else "protocol.total_steps"
    return run.conditions | ({key: run.until} if run.is_cut else {})


def agent_settings(run: Run) -> dict[str, Any]:
    return {key: value for key, value in run.settings.items() if key.startswith("agent.")}


def comparisons(runs: Iterable[Run]) -> list[Comparison]:
    sets = list(grouped(runs, lambda run: canonical(conditions(run))).values())
    result = []
    for name, members in zip(_comparison_names(sets), sets, strict=True):
        scored, rest = [run for run in members if run.seeds], [r for r in members if not r.seeds]
        ranked = [scored[i] for i in ranking(scored, "last")]
        if ranked:
            names = labels(ranked + rest)
            unscored = [*zip(names[len(ranked) :], rest, strict=True)]
            result.append(Comparison(name, ranked, names[: len(ranked)], unscored=unscored))
    return sorted(result, key=lambda comparison: comparison.name)


def labels(runs: Sequence[Run]) -> list[str]:
    """A label for each run: its agent, unless all share it, and the settings that were varied."""
    named = len({run.agent for run in runs}) > 1
    result = []
    for run, keys in zip(runs, varied_settings(runs), strict=True):
        words = setting_words(run, keys)
        result.append(" ".join([run.agent] * bool(named or run.role or not words) + words))
    return numbered(result)


def varied_settings(runs: Sequence[Run]) -> list[set[str]]:
    """For each run, the agent's settings that tell it from the others."""
    by_agent = grouped(runs, lambda run: run.agent)
    swept = {agent: _differing(map(agent_settings, own)) for agent, own in by_agent.items()}
    # Defaults that differ between agents come with the agent's name; what was set by hand does not.
    by_hand = set().union(*swept.values(), *(run.changed for run in runs))
    settings = [agent_settings(run) for run in runs]
    across = {
        key for key in by_hand if len({canonical(own[key]) for own in settings if key in own}) > 1
    }
    unshared = _differing(settings)
    return [
        swept[run.agent] | (run.changed & unshared) | {k for k in across if own.get(k) is not None}
        for run, own in zip(runs, settings, strict=True)
    ]


def setting_words(run: Run, keys: set[str]) -> list[str]:
    """Some of a run's settings in words. In a search, its role stands for them all."""
    if run.role:
        return [run.role]
    own = agent_settings(run).items()
    return [_assignment(key.removeprefix("agent."), value) for key, value in own if key in keys]


def length_hints(comparisons: Sequence[Comparison]) -> list[str]:
    """A sentence for each set of comparisons that differ in length alone."""
    any_length = dict.fromkeys(WITH_LENGTH)
    families = grouped(comparisons, lambda each: canonical(conditions(each.runs[0]) | any_length))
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


def _comparison_names(sets: Sequence[Sequence[Run]]) -> list[str]:
    """A name for each set of runs: its env, and the settings that are changed or set it apart."""

    def task(run: Run) -> str:
        """A key for a run's task. A Gymnasium id is in it, as it implies the bounds and the cap."""
        return canonical([run.env, run.settings.get("env.id"), run.phase, run.aside])

    by_env = grouped((runs[0] for runs in sets), task)
    differing = {env: _differing(map(conditions, runs)) for env, runs in by_env.items()}
    names = []
    for runs in sets:
        named = differing[task(runs[0])].union({"env.id"}, *(run.changed for run in runs))
        if not any(TEST_EVERY_STEPS in run.changed for run in runs):  # it follows from the budget
            named.discard(TEST_EVERY_STEPS)
        words = [
            _assignment(k, v)
            for k, v in conditions(runs[0]).items()
            if k in named and "." in k and (v is not None or k not in PACE)
        ]
        words += [f"({runs[0].aside})"] * bool(runs[0].aside)
        names.append(" ".join([runs[0].env, *words]) + TRAINING * (runs[0].phase == "learn"))
    return numbered(names)


def _differing(settings: Iterable[dict[str, Any]]) -> set[str]:
    """The keys that have several values, or that only some have."""
    items = [{(key, canonical(value)) for key, value in each.items()} for each in settings]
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
