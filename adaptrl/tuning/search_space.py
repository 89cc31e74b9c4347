"""Search spaces: those in the agents' files, a user's own file, and the command line's."""

import contextlib
import json
import math
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from adaptrl.config.catalogue import Catalogue
from adaptrl.config.hydra_adapter import Interval, Tree
from adaptrl.config.job import Job
from adaptrl.config.mappings import choose_for_env
from adaptrl.core.errors import UserError, suggest
from adaptrl.core.schema import (
    KWARGS,
    SEARCH_SPACE,
    canonical,
    convert,
    dotted,
    is_ordered,
    spell,
    values,
)
from adaptrl.core.yaml_files import load_yaml

MAX_CHOICES = 1000
FORMS = "write choice(1, 4, 16), interval(0, 1) or tag(log, interval(0.01, 1))"

Values = Interval | list[Any]
SearchSpace = dict[str, Values]  # by the name of an agent's setting


class Entry(NamedTuple):
    """The values for one setting, as they were written."""

    given: Any
    place: str  # the file and the key, for messages


@contextlib.contextmanager
def blaming(place: str) -> Iterator[None]:
    """Put the place where some values were written in front of any error about them."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def shipped(agent: str, catalogue: Catalogue) -> dict[str, Entry]:
    given = catalogue.compose({"agent": agent}).search_space
    return _entries(given or {}, f"{catalogue.files('agent')[agent]}, key {SEARCH_SPACE}.")


def from_file(
    path: Path, agents: Mapping[str, Job], catalogue: Catalogue
) -> dict[str, dict[str, Entry]]:
    """The entries of a `--space` file, for each agent that it names or whose setting it names."""
    data, names = load_yaml(path), catalogue.files("agent")
    if not data.keys() & names.keys():
        entries = _entries(data, f"{path}, key ")
        return by_agent(entries, agents)
    for key in data.keys() - names.keys():
        raise UserError(f"{path}, key {key}: it is no agent; {suggest(str(key), names)}")
    if not data.keys() & agents.keys():
        raise UserError(f"{path} has no space for {' or '.join(agents)}; add a key of that name")
    return {name: _entries(data[name], f"{path}, key {name}.") for name in agents if name in data}


def by_agent(
    entries: Mapping[str, Entry], agents: Mapping[str, Job]
) -> dict[str, dict[str, Entry]]:
    """Give each entry to the agents that have such a setting."""
    settings = {name: values(job.agent) for name, job in agents.items()}
    known = set[str]().union(*settings.values())
    found: dict[str, dict[str, Entry]] = {}
    for key, entry in entries.items():
        if (setting := key.partition(".")[0]) not in known:
            raise UserError(
                f"{entry.place}: it is no setting of {' or '.join(agents)}; {suggest(key, known)}"
            )
        for name in (name for name in agents if setting in settings[name]):
            found.setdefault(name, {})[key] = entry
    return found


def _entries(data: Any, place: str) -> dict[str, Entry]:
    if not isinstance(data, dict):
        raise UserError(f"{place.rstrip('.')}: it holds no settings; write `name: values` a line")
    entries: dict[str, Entry] = {}
    for key, given in dotted(data).items():
        if (name := str(key).removeprefix("agent.")) in entries:
            raise UserError(f"{place}{key}: {name} is there twice; keep one")
        entries[name] = Entry(given, f"{place}{key}")
    return entries


def read_space(
    entries: Mapping[str, Entry], jobs: Sequence[Job], catalogue: Catalogue
) -> SearchSpace:
    """One agent's space, given its job on each env. Only values that suit all the envs stay."""
    hints = typing.get_type_hints(type(jobs[0].agent), include_extras=True)
    settings, space = values(jobs[0].agent), {}
    for key, (given, place) in entries.items():
        with blaming(place):
            is_argument = key.startswith(f"{KWARGS}.") and KWARGS in settings
            if key not in settings and not is_argument:
                agent = jobs[0].names["agent"]
                raise UserError(f"it is no setting of {agent}; {suggest(key, settings)}")
            by_env = [_for_env(key, given, job, catalogue) for job in jobs]
            if None not in by_env:
                hint = hints.get(key, object)  # the type of an argument is its library's business
                space[key] = _shared([_values(key, own, hint, catalogue) for own in by_env])
    return dict(sorted(space.items()))


def _for_env(key: str, given: Any, job: Job, catalogue: Catalogue) -> Any:
    if isinstance(given, dict) and "low" in given:  # as other tools write an interval
        raise UserError(f"{spell(given)[:80]} is no set of values; {FORMS}")
    env = {"name": job.names["env"], "code": job.code["env"].name}
    tree: Tree = {"env": env, "agent": {key: given}, "protocol": {}}
    choose_for_env(tree, job.env, catalogue.env_names)
    return tree["agent"][key]


def _values(key: str, given: Any, hint: Any, catalogue: Catalogue) -> Values:
    name = f"agent.{key}"
    if isinstance(given, str) and re.match(r"\w+\s*\(", given):
        given = catalogue.hydra.interval(name, given) or catalogue.hydra.values(
            name, given, True, MAX_CHOICES + 1, []
        )
    if isinstance(given, Interval):
        low, high = (convert(name, end, hint) for end in given[:2])
        if type(low) not in (int, float) or not low < high:
            raise UserError("an interval goes from a number to a higher one")
        if given.log and low <= 0:
            raise UserError("a log interval must start above 0")
        return Interval(low, high, given.log, given.whole or isinstance(low, int))
    if not isinstance(given, list):
        raise UserError(f"{spell(given)[:80]} is no set of values; {FORMS}")
    if not 1 <= len(given) <= MAX_CHOICES:
        raise UserError(f"a list takes 1 to {MAX_CHOICES} values; {FORMS}")
    # As plain data, like the defaults that they are compared with: a tuple equals no list.
    plain = (json.loads(json.dumps(convert(name, item, hint))) for item in given)
    choices = [*{canonical(x): x for x in plain}.values()]
    return sorted(choices) if is_ordered(choices) else choices


def _shared(by_env: Sequence[Values]) -> Values:
    """The values that the sets of all envs have in common."""
    intervals = [own for own in by_env if isinstance(own, Interval)]
    if lists := [own for own in by_env if isinstance(own, list)]:
        if choices := [x for x in lists[0] if all(holds(own, x) for own in by_env)]:
            return choices
    elif (low := max(own.low for own in intervals)) < (high := min(own.high for own in intervals)):
        return intervals[0]._replace(low=low, high=high)
    raise UserError("its values for these envs have nothing in common; give some for all of them")


def holds(among: Values, value: Any) -> bool:
    if isinstance(among, list):
        return value in among
    is_number = is_ordered([value]) and not (among.whole and value != math.floor(value))
    return is_number and among.low <= value <= among.high


def settings_in(space: SearchSpace) -> float:
    """How many settings a space holds: without end, if it has an interval of real numbers."""
    return math.prod(
        len(own) if isinstance(own, list) else own.high - own.low + 1 if own.whole else math.inf
        for own in space.values()
    )


def spell_values(among: Values) -> str:
    if isinstance(among, list):
        return ", ".join(map(spell, among))
    return f"{among.low:g} to {among.high:g}" + ", log" * among.log
