"""Typed schemas: a dataclass states each setting's type and range, and `read` enforces them."""

import contextlib
import dataclasses
import json
import math
import re
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

from adaptrl.core.errors import UserError, suggest

GROUPS = ("env", "agent", "protocol")
CODE_DIGEST = "code_digest"  # tells one edit of a user's code from another
LABELS = ("name", "code", CODE_DIGEST)  # config.yaml has these beside a group's settings
SEARCH_SPACE = "search-space"  # in an agent's file; no setting can have such a name
CHOSEN_ON = "chosen-on"  # likewise: the runs and seeds on which `tune` chose its values
KWARGS = "kwargs"  # the setting that holds the arguments for another library
MAX_SEEDS = 100_000  # of one job
HAS_COMMA = "has a comma; write decimals with a point, and thousands without a mark"


@dataclasses.dataclass(frozen=True)
class Range:
    """The values that a number may take, for use in `Annotated`."""

    low: float
    high: float = math.inf
    above: bool = False  # `low` itself is excluded

    def __contains__(self, value: float) -> bool:
        return (value > self.low if self.above else value >= self.low) and value <= self.high

    def __str__(self) -> str:
        low = f"{'above' if self.above else 'at least'} {self.low:.12g}"
        return low if self.high == math.inf else f"{low} and at most {self.high:.12g}"


Probability = Annotated[float, Range(0, 1)]
Fraction = Annotated[float, Range(0, 1, above=True)]
Positive = Annotated[float, Range(0, above=True)]
NonNegative = Annotated[float, Range(0)]
Count = Annotated[int, Range(1, 10**9)]
Whole = Annotated[int, Range(0, 10**9)]
Bound = typing.NewType("Bound", float)  # it may be infinite
INFINITY = ("inf", ".inf", "Infinity")  # as Python, YAML and JSON write it


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Schema:
    """The base class of all settings; each subclass is a frozen dataclass.

    Defaults belong in the YAML files. A default in the class marks a setting that was added
    later, and must be the value that gives the earlier behaviour: runs stored without the setting
    get it, and at that value the setting stays out of a run's hash.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)


S = TypeVar("S", bound=Schema)


def read(schema: type[S], given: Mapping[str, Any], prefix: str = "") -> S:
    """Check and convert plain values. `prefix` is their group, such as "agent."."""
    hints = typing.get_type_hints(schema, include_extras=True)
    fields = {field.name: field for field in dataclasses.fields(schema)}  # type: ignore[arg-type]
    for key in given.keys() - fields.keys():
        raise UserError(f"unknown setting {prefix}{key}; {suggest(str(key), fields, prefix)}")
    for name, field in fields.items():
        if name not in given and field.default is field.default_factory is dataclasses.MISSING:
            raise UserError(f"{prefix}{name} has no value; give it one")
    return schema(**{key: convert(prefix + key, given[key], hints[key]) for key in given})


def values(settings: Any) -> dict[str, Any]:
    """All settings as plain values."""
    plain = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return typing.cast(dict[str, Any], json.loads(json.dumps(plain)))


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An agent's settings, with each of its `kwargs` as one of them: `kwargs.learning_rate`."""
    if not isinstance(settings.get(KWARGS), dict):
        return dict(settings)
    others = {key: value for key, value in settings.items() if key != KWARGS}
    return others | {name: holder[key] for name, holder, key in arguments(settings[KWARGS])}


def arguments(holder: dict[str, Any], path: str = KWARGS) -> Iterator[tuple[str, Any, str]]:
    """Each argument in `kwargs`, however deep: its dotted name, what holds it, and its key there.

    A mapping with the entry `default` is one argument, whose value goes by the env.
    """
    for key, value in holder.items():
        if isinstance(value, dict) and value and "default" not in value:
            yield from arguments(value, f"{path}.{key}")
        else:
            yield f"{path}.{key}", holder, key


def hashed_values(settings: Any) -> dict[str, Any]:
    """The settings that go into a run's hash."""
    idle = {f.name for f in dataclasses.fields(settings) if getattr(settings, f.name) == f.default}
    return {key: value for key, value in values(settings).items() if key not in idle}


def spell(value: Any) -> str:
    """A value as one types it on the command line."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def canonical(value: Any) -> str:
    """Settings as a text that is the same whatever the order of their keys, and for 1 and 1.0."""
    plain = json.loads(json.dumps(value, default=str), parse_int=float)
    return json.dumps(plain, sort_keys=True)


def same_value(one: Any, other: Any) -> bool:
    """Whether two values are equal, where either may still be text, such as '1e-3'."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if float(one) == float(other):
            return True
    return spell(one) == spell(other) or bool(one == other)


def is_ordered(choices: Sequence[Any]) -> bool:
    return all(type(choice) in (int, float) for choice in choices)


def _depth(value: Any) -> int:
    """How deeply lists are nested in a value."""
    return 1 + _depth(next(iter(value), None)) if isinstance(value, list | tuple) else 0


def _depth_of_hint(hint: Any) -> int:
    is_list = typing.get_origin(hint) in (tuple, list)
    return 1 + _depth_of_hint(typing.get_args(hint)[0]) if is_list else 0


def convert(key: str, value: Any, hint: Any) -> Any:
    """A plain value as the type that `hint` names. `key` is the setting, for the error."""

    def refuse(reason: str) -> UserError:
        return UserError(f"{key}={spell(value)[:80]} {reason}")

    generic, args = typing.get_origin(hint), typing.get_args(hint)
    if generic in (typing.Union, types.UnionType):
        kinds = [arg for arg in args if arg is not types.NoneType]
        if isinstance(value, str) and value.isalpha():  # such as a number or a certain word
            kinds = [kind for kind in kinds if typing.get_origin(kind) is Literal] or kinds
        if len(kinds) > 1:  # such as one rectangle or a list of them
            kinds = [kind for kind in kinds if _depth_of_hint(kind) == _depth(value)] or kinds
        return None if value is None else convert(key, value, kinds[0])
    if generic is Annotated:
        number = convert(key, value, args[0])
        if number not in args[1]:
            raise refuse(f"is out of range; it must be {args[1]}")
        return number
    if generic is Literal:
        if value not in args:
            raise refuse(f"is unknown; {suggest(str(value), [*map(spell, args)])}")
        return args[args.index(value)]
    if generic in (tuple, list):
        if not isinstance(value, list | tuple):
            raise refuse("is not a list; write it in square brackets")
        return tuple(convert(f"{key}[{i}]", item, args[0]) for i, item in enumerate(value))
    if hint is Bound:
        if spell(value).lstrip("+-") in INFINITY:
            return float(spell(value).replace(".", ""))
        hint = float
    if hint in (int, float):
        if isinstance(value, str) and re.fullmatch(r"[-+]?\d+(,\d+)+", value):
            raise refuse(HAS_COMMA)
        if isinstance(value, str):  # in quotes, or such as -.5, which YAML leaves as text
            with contextlib.suppress(ValueError):
                value = float(value)
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
            raise refuse("is not a number; write one such as 10 or 0.5")
        if hint is int and value != int(value):
            raise refuse(f"is not a whole number; use {math.floor(value)} or {math.ceil(value)}")
        return hint(value) + 0  # -0.0 and 0.0 must hash alike
    if hint is str and isinstance(value, int | float):
        return spell(value)
    if not isinstance(value, generic or hint):
        wanted = {bool: "true or false", str: "text", dict: "a mapping such as {a: 1}"}
        raise refuse(f"must be {wanted.get(generic or hint, hint)}")
    return value
