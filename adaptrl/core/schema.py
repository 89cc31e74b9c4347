"""Typed schemas: a dataclass states each setting's type and range, and `read` enforces them."""

import contextlib
import dataclasses
import json
import math
import re
import types
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

from adaptrl.core.errors import UserError, suggest

GROUPS = ("env", "agent", "protocol")
CODE_DIGEST = "code_digest"  # tells one edit of a user's code from another
LABELS = ("name", "code", CODE_DIGEST)  # config.yaml has these beside a group's settings
SEARCH_SPACE = "search-space"  # in an agent's file; no setting can have such a name
CHOSEN_ON = "chosen-on"  # in an agent's file: the runs and seeds on which `tune` chose it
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
"""The type of a setting that is a number from 0 to 1, both included."""
Fraction = Annotated[float, Range(0, 1, above=True)]
"""The type of a setting that is a number above 0 and at most 1, such as a learning rate."""
Positive = Annotated[float, Range(0, above=True)]
"""The type of a setting that is a number above 0."""
Count = Annotated[int, Range(1, 10**9)]
"""The type of a setting that is a whole number from 1 to 1,000,000,000."""
NonNegative = Annotated[float, Range(0)]
Whole = Annotated[int, Range(0, 10**9)]
Bound = typing.NewType("Bound", float)  # a number that may be infinite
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


def read(schema: type[S], plain: Mapping[str, Any], prefix: str = "") -> S:
    """Check plain values, and make settings of them. `prefix` is their group, such as "agent."."""
    hints = typing.get_type_hints(schema, include_extras=True)
    fields = {field.name: field for field in dataclasses.fields(schema)}  # type: ignore[arg-type]
    for key in plain:
        if key not in fields:
            raise UserError(f"unknown setting {prefix}{key}; {suggest(str(key), fields, prefix)}")
    for name, field in fields.items():
        is_required = field.default is MISSING and field.default_factory is MISSING
        if is_required and name not in plain:
            raise UserError(f"{prefix}{name} has no value; give it one")
    return schema(**{key: convert(prefix + key, plain[key], hints[key]) for key in plain})


def values(settings: Any) -> dict[str, Any]:
    """All settings as plain values."""
    plain = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return typing.cast(dict[str, Any], json.loads(json.dumps(plain)))


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """An agent's settings, with `kwargs` spread out into keys such as `kwargs.learning_rate`."""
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
    """The settings that go into a run's hash: those that differ from their class's default."""
    plain = values(settings)
    for field in dataclasses.fields(settings):
        if getattr(settings, field.name) == field.default:
            del plain[field.name]
    return plain


def spell(value: Any) -> str:
    """A value as one types it on the command line."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)


def canonical(value: Any) -> str:
    """Settings as a text that is the same whatever the order of their keys, and for 1 and 1.0."""
    plain = json.loads(json.dumps(value, default=str), parse_int=float)
    return json.dumps(plain, sort_keys=True)


def same_value(first: Any, second: Any) -> bool:
    """Whether two values are equal, where either may still be text, such as '1e-3'."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if float(first) == float(second):
            return True
    return spell(first) == spell(second) or bool(first == second)


def are_numbers(choices: Sequence[Any]) -> bool:
    """Whether a setting's values are all numbers, and so have an order."""
    return all(type(choice) in (int, float) for choice in choices)


def _depth(value: Any) -> int:
    """How deeply lists are nested in a value."""
    if not isinstance(value, list | tuple):
        return 0
    return 1 + _depth(value[0]) if value else 1


def _depth_of_hint(hint: Any) -> int:
    """How deeply lists are nested in the values of a type."""
    is_list = typing.get_origin(hint) in (tuple, list)
    return 1 + _depth_of_hint(typing.get_args(hint)[0]) if is_list else 0


def convert(key: str, value: Any, hint: Any) -> Any:
    """A plain value as the type that `hint` names. `key` is the setting, for the error."""
    generic, args = typing.get_origin(hint), typing.get_args(hint)
    if generic in (typing.Union, types.UnionType):
        return None if value is None else convert(key, value, _member_for(value, args))
    if generic is Annotated:
        number = convert(key, value, args[0])
        if number not in args[1]:
            raise _refusal(key, value, f"is out of range; it must be {args[1]}")
        return number
    if generic is Literal:
        if value not in args:
            advice = suggest(str(value), [spell(arg) for arg in args])
            raise _refusal(key, value, f"is unknown; {advice}")
        return args[args.index(value)]  # the listed one, as 1 is equal to True
    if generic in (tuple, list):
        if not isinstance(value, list | tuple):
            raise _refusal(key, value, "is not a list; write it in square brackets")
        return tuple(convert(f"{key}[{i}]", item, args[0]) for i, item in enumerate(value))
    if hint is Bound:
        if spell(value).lstrip("+-") in INFINITY:
            return float(spell(value).replace(".", ""))
        return _number(key, value, float)
    if hint in (int, float):
        return _number(key, value, hint)
    if hint is str and isinstance(value, int | float):
        return spell(value)
    if not isinstance(value, generic or hint):
        wanted = {bool: "true or false", str: "text", dict: "a mapping such as {a: 1}"}
        raise _refusal(key, value, f"must be {wanted.get(generic or hint, hint)}")
    return value


def _member_for(value: Any, members: Sequence[Any]) -> Any:
    """The member of a union of types that a value is meant as, or else the first."""
    kinds = [kind for kind in members if kind is not types.NoneType]
    if isinstance(value, str) and value.isalpha():  # such as a number or a certain word
        kinds = [kind for kind in kinds if typing.get_origin(kind) is Literal] or kinds
    for kind in kinds:  # such as one rectangle or a list of them
        if _depth_of_hint(kind) == _depth(value):
            return kind
    return kinds[0]


def _number(key: str, value: Any, kind: type) -> Any:
    """A plain value as a finite int or float."""
    if isinstance(value, str):  # in quotes, or such as -.5, which YAML leaves as text
        if re.fullmatch(r"[-+]?\d+(,\d+)+", value):
            raise _refusal(key, value, HAS_COMMA)
        with contextlib.suppress(ValueError):
            value = float(value)
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e300:
        raise _refusal(key, value, "is not a number; write one such as 10 or 0.5")
    if kind is int and value != int(value):
        neighbours = f"{math.floor(value)} or {math.ceil(value)}"
        raise _refusal(key, value, f"is not a whole number; use {neighbours}")
    return kind(value) + 0  # adding 0 turns -0.0 into 0.0, so that both hash alike


def _refusal(key: str, value: Any, reason: str) -> UserError:
    return UserError(f"{key}={spell(value)[:80]} {reason}")
