"""The keywords of `adaptrl.train`, as overrides beside the words of a command."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from adaptrl.config.agent_classes import agent_class
from adaptrl.config.catalogue import CHOICES, Catalogue
from adaptrl.config.command import SETTING_NAME, Command
from adaptrl.config.python_values import plain, without_interpolation
from adaptrl.core.errors import UserError


def add_keywords(command: Command, keywords: Mapping[str, Any]) -> None:
    """Add these overrides to a command. Each is one value, but a list of choices is a sweep."""
    taken = [word.lstrip("+").partition("=")[0] for word in command.overrides]
    taken.extend(command.sweep)
    for keyword, value in keywords.items():
        key = keyword.lstrip("+")
        _check_key(key, taken)
        taken.append(key)
        if key == "agent":
            command.keywords[key] = list(_agent_names(_items(key, value), command.catalogue))
        elif key in CHOICES:
            command.keywords[key] = [_choice(key, item) for item in _items(key, value)]
        else:
            command.keywords[key] = [without_interpolation(plain(key, value))]


def _check_key(key: str, taken: list[str]) -> None:
    """Refuse a keyword that names no setting, or that overlaps a key which is already given."""
    if re.match(r"hydra\b", key):
        raise UserError(f'{key} is Hydra\'s own; give it as a word, as in "{key}=VALUE"')
    if not re.fullmatch(SETTING_NAME, key):
        raise UserError(f"{key} is not the name of a setting; write one such as agent.tilings")
    for earlier in taken:
        if earlier == key:
            raise UserError(f"{key} is given twice; give it as a word or as a keyword, not both")
        whole, part = sorted([key, earlier], key=len)
        if whole not in CHOICES and part.startswith(f"{whole}."):
            raise UserError(f"{whole} and {part} are both given; put the second into the first")


def _items(key: str, value: Any) -> list[Any]:
    """One choice or several, as a list."""
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    if not items or (isinstance(value, Mapping) and not value):
        raise UserError(f"{key} is empty; give at least one")
    return items


def _choice(group: str, value: Any) -> str:
    """The name of an env, a protocol or an experiment."""
    if isinstance(value, str):
        return str(plain(group, value))
    way_out = f'give its settings as in **{{"{group}.NAME": VALUE}}'
    if group == "env" and not isinstance(value, Mapping):
        way_out = "for an env of your own, call gymnasium.register and give its id"
    raise UserError(f"{group} must be a name or a list of names, not {value!r:.60}; {way_out}")


def _agent_names(agents: list[Any], catalogue: Catalogue) -> Iterator[str]:
    """The names of some agents. Classes are added to the catalogue, under a mapping's keys."""
    taken = set(catalogue.files("agent"))
    for agent in agents:
        if isinstance(agent, Mapping):
            taken.update(agent)
    seen: list[type] = []
    for agent in agents:
        if isinstance(agent, str):
            yield _choice("agent", agent)
        elif isinstance(agent, Mapping):
            for name, settings in agent.items():
                _check_named(name, settings, catalogue)
                catalogue.classes[name] = agent_class(settings)
                yield name
        elif not any(agent is earlier for earlier in seen):
            seen.append(agent)
            copied = agent_class(agent)
            name = copied.name
            number = 1
            while name in taken:
                number += 1
                name = f"{copied.name}_{number}"
            taken.add(name)
            catalogue.classes[name] = copied
            yield name


def _check_named(name: Any, settings: Any, catalogue: Catalogue) -> None:
    """Refuse an entry in a dict of agents, unless it gives a class a new and usable name."""
    if not isinstance(settings, type):
        raise UserError(
            f'a dict of agents gives names to classes, as in {{"mine": Settings}}, and {name!r} '
            'has none; give an agent\'s settings as in **{"agent.NAME": VALUE}'
        )
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.+-]*", name)):
        raise UserError(f"{name!r} cannot name an agent's folder; use letters, digits and _.+-")
    if name in catalogue.files("agent") or name in catalogue.classes:
        raise UserError(f"there is an agent {name} already; give your class another name")
