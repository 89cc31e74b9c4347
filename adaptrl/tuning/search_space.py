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
    are_numbers,
    canonical,
    convert,
    dotted,
    spell,
    values,
)
from adaptrl.core.yaml_files import load_yaml

MAX_CHOICES = 1000
FORMS = "write choice(1, 4, 16), interval(0, 1) or tag(log, interval(0.01, 1))"

Domain = Interval | list[Any]  # the values that one setting may take
SearchSpace = dict[str, Domain]  # by the name of an agent's setting


class Entry(NamedTuple):
    """The values for one setting, as they were written."""

    written: Any
    place: str  # the file and the key, for messages


@contextlib.contextmanager
def errors_located_at(place: str) -> Iterator[None]:
    """Put the place where some values were written in front of any error about them."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def from_agent_file(agent: str, catalogue: Catalogue) -> dict[str, Entry]:
    """The entries of the search space in an agent's YAML file."""
    written = catalogue.compose({"agent": agent}).search_space
    return _entries(written or {}, f"{catalogue.files('agent')[agent]}, key {SEARCH_SPACE}.")


def from_space_file(
    path: Path, agents: Mapping[str, Job], catalogue: Catalogue
) -> dict[str, dict[str, Entry]]:
    """The entries of a `--space` file, for each agent that it names or whose setting it names."""
    data = load_yaml(path)
    all_agents = catalogue.files("agent")
    if not data.keys() & all_agents.keys():
        return by_agent(_entries(data, f"{path}, key "), agents)
    for key in data:
        if key not in all_agents:
            raise UserError(f"{path}, key {key}: it is no agent; {suggest(str(key), all_agents)}")
    if not data.keys() & agents.keys():
        raise UserError(f"{path} has no space for {' or '.join(agents)}; add a key of that name")
    return {name: _entries(data[name], f"{path}, key {name}.") for name in agents if name in data}


def by_agent(
    entries: Mapping[str, Entry], agents: Mapping[str, Job]
) -> dict[str, dict[str, Entry]]:
    """Give each entry to the agents that have such a setting."""
    settings = {name: values(job.agent) for name, job in agents.items()}
    all_settings = {setting for names in settings.values() for setting in names}
    agent_entries: dict[str, dict[str, Entry]] = {}
    for key, entry in entries.items():
        setting = key.partition(".")[0]
        if setting not in all_settings:
            advice = suggest(key, all_settings)
            raise UserError(f"{entry.place}: it is no setting of {' or '.join(agents)}; {advice}")
        for name in agents:
            if setting in settings[name]:
                agent_entries.setdefault(name, {})[key] = entry
    return agent_entries


def _entries(data: Any, place: str) -> dict[str, Entry]:
    if not isinstance(data, dict):
        raise UserError(f"{place.rstrip('.')}: it holds no settings; write `name: values` a line")
    entries: dict[str, Entry] = {}
    for key, written in dotted(data).items():
        name = str(key).removeprefix("agent.")
        if name in entries:
            raise UserError(f"{place}{key}: {name} is there twice; keep one")
        entries[name] = Entry(written, f"{place}{key}")
    return entries


def read_space(
    entries: Mapping[str, Entry], jobs: Sequence[Job], catalogue: Catalogue
) -> SearchSpace:
    """One agent's space, given its job on each env. Only values that suit all the envs stay."""
    hints = typing.get_type_hints(type(jobs[0].agent), include_extras=True)
    settings = values(jobs[0].agent)
    space = {}
    for key, (written, place) in entries.items():
        with errors_located_at(place):
            is_argument = key.startswith(f"{KWARGS}.") and KWARGS in settings
            if key not in settings and not is_argument:
                agent = jobs[0].names["agent"]
                raise UserError(f"it is no setting of {agent}; {suggest(key, settings)}")
            by_env = [_for_env(key, written, job, catalogue) for job in jobs]
            if None not in by_env:  # null takes a setting out of the search
                hint = hints.get(key, object)  # the type of an argument is its library's business
                space[key] = _intersection([_domain(key, form, hint, catalogue) for form in by_env])
    return dict(sorted(space.items()))


def _for_env(key: str, written: Any, job: Job, catalogue: Catalogue) -> Any:
    """What an entry holds for a job's env, since its values may depend on the env."""
    if isinstance(written, dict) and "low" in written:  # as other tools write an interval
        raise UserError(f"{spell(written)[:80]} is no set of values; {FORMS}")
    env = {"name": job.names["env"], "code": job.code["env"].name}
    tree: Tree = {"env": env, "agent": {key: written}, "protocol": {}}
    choose_for_env(tree, job.env, catalogue.env_names)
    return tree["agent"][key]


def _domain(key: str, written: Any, hint: Any, catalogue: Catalogue) -> Domain:
    """Read and check a list, an interval, or a text in Hydra's syntax for either."""
    name = f"agent.{key}"
    if isinstance(written, str) and re.match(r"\w+\s*\(", written):
        written = catalogue.hydra.interval(name, written) or catalogue.hydra.values(
            name, written, True, MAX_CHOICES + 1, []
        )
    if isinstance(written, Interval):
        low, high = (convert(name, end, hint) for end in (written.low, written.high))
        if type(low) not in (int, float) or not low < high:
            raise UserError("an interval goes from a number to a higher one")
        if written.log and low <= 0:
            raise UserError("a log interval must start above 0")
        return Interval(low, high, written.log, written.whole or isinstance(low, int))
    if not isinstance(written, list):
        raise UserError(f"{spell(written)[:80]} is no set of values; {FORMS}")
    if not 1 <= len(written) <= MAX_CHOICES:
        raise UserError(f"a list takes 1 to {MAX_CHOICES} values; {FORMS}")
    # As plain data, like the defaults that they are compared with: a tuple equals no list.
    plain = (json.loads(json.dumps(convert(name, item, hint))) for item in written)
    choices = list({canonical(value): value for value in plain}.values())  # without repeats
    return sorted(choices) if are_numbers(choices) else choices


def _intersection(domains: Sequence[Domain]) -> Domain:
    """The values that the domains for all envs have in common."""
    lists = [domain for domain in domains if isinstance(domain, list)]
    intervals = [domain for domain in domains if isinstance(domain, Interval)]
    if lists:
        choices = [x for x in lists[0] if all(contains(domain, x) for domain in domains)]
        if choices:
            return choices
    else:
        low = max(interval.low for interval in intervals)
        high = min(interval.high for interval in intervals)
        if low < high:
            return intervals[0]._replace(low=low, high=high)
    raise UserError("its values for these envs have nothing in common; give some for all of them")


def contains(domain: Domain, value: Any) -> bool:
    """Whether a value lies in a domain."""
    if isinstance(domain, list):
        return value in domain
    is_number = are_numbers([value])
    if not is_number or (domain.whole and value != math.floor(value)):
        return False
    return bool(domain.low <= value <= domain.high)


def count_combinations(space: SearchSpace) -> float:
    """How many combinations a space holds: infinitely many, if it has an interval of reals."""
    return math.prod(_size(domain) for domain in space.values())


def _size(domain: Domain) -> float:
    if isinstance(domain, list):
        return len(domain)
    return domain.high - domain.low + 1 if domain.whole else math.inf


def spell_domain(domain: Domain) -> str:
    """A domain in words, for a table."""
    if isinstance(domain, list):
        return ", ".join(map(spell, domain))
    text = f"{domain.low:g} to {domain.high:g}"
    return f"{text}, log" if domain.log else text
