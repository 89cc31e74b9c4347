"""An agent that is given as a class of settings, in the place of a YAML file and its code."""

import dataclasses
import re
import typing
from typing import Any, NamedTuple

from adaptrl.config.code import FROM_CLASS, Code
from adaptrl.config.python_values import plain, without_interpolation
from adaptrl.core.agent import AgentSettings
from adaptrl.core.errors import UserError, one_line
from adaptrl.core.jit import is_built_in
from adaptrl.core.schema import LABELS, Schema
from adaptrl.user.copied_class import ClassCopy


class AgentClass(NamedTuple):
    """What a job needs of an agent that was given as a class."""

    name: str  # the agent's, unless the user gives another
    code: Code
    defaults: dict[str, Any]


def agent_class(settings: Any) -> AgentClass:
    """Check and copy a class of settings, as it is now."""
    _check_kind(settings)
    defaults = _defaults(settings)
    try:
        copy = ClassCopy.of(settings, f"agent={settings.__name__}")
    except Exception as error:  # pickling runs anyone's code
        raise UserError(
            f"agent={settings.__name__} cannot be copied to a seed's process ({one_line(error)}); "
            "it uses such an object as a global or an attribute, so make that in build() instead"
        ) from error
    code = Code("agent", FROM_CLASS, copy.text, copy.helpers, pickle=copy.data)
    return AgentClass(_name(settings, copy), code, without_interpolation(defaults))


def _check_kind(settings: Any) -> None:
    """Refuse anything but a user's subclass of `AgentSettings` whose types can be resolved."""
    if isinstance(settings, AgentSettings):
        raise UserError(
            f"agent is an instance of {type(settings).__name__}; give the class itself, and its "
            'values as in **{"agent.learning_rate": 0.1}'
        )
    if not (isinstance(settings, type) and issubclass(settings, AgentSettings)):
        raise UserError(
            f"agent cannot be {settings!r:.60}; give a name, or a subclass of AlgorithmSettings or "
            "AgentSettings whose build() returns your agent"
        )
    if is_built_in(settings):
        raise UserError(
            f"agent={settings.__module__}.{settings.__name__} is adaptrl's own class; "
            "give a name from `adaptrl list`, or a subclass of yours"
        )
    try:
        typing.get_type_hints(settings)
    except NameError as error:
        raise UserError(
            f"a setting of {settings.__name__} has an unknown type ({error}); "
            "import that at the top"
        ) from None


def _defaults(settings: type[Any]) -> dict[str, Any]:
    """The values in the class body, also where a subclass gives one without repeating its type."""
    defaults = {}
    for field in dataclasses.fields(settings):
        if field.name in LABELS:
            raise UserError(f"a setting cannot be called {field.name}; rename it")
        if field.default_factory is not dataclasses.MISSING:
            defaults[field.name] = field.default_factory()
        elif hasattr(settings, field.name):
            defaults[field.name] = getattr(settings, field.name)
    return {name: plain(f"agent.{name}", value) for name, value in defaults.items()}


def _name(settings: type, copy: ClassCopy) -> str:
    """The agent's name: `Dyna` for `DynaSettings`.

    A class that is called just `Settings` takes the name of its module, or of what it builds.
    """
    if name := settings.__name__.removesuffix("Settings").strip("_"):
        return name
    if "." not in settings.__qualname__ and settings.__module__ not in ("__main__", "builtins"):
        return settings.__module__.rpartition(".")[2]
    used = [cls.__name__ for cls in copy.classes if not issubclass(cls, Schema)]
    returned = [name for name in re.findall(r"return (\w+)\(", copy.text) if name in used]
    candidates = returned or used
    return candidates[0] if candidates else "Settings"
