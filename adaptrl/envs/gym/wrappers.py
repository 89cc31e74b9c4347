"""The entries of `env.wrappers`, and what Gymnasium's own wrappers learn from an env."""

import functools
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from adaptrl.core.arrays import Array, Arrays
from adaptrl.core.errors import UserError, nearest, one_line
from adaptrl.core.schema import spell

STOCK = "gymnasium.wrappers"
# The attributes in which Gymnasium's wrappers keep something from one episode to the next.
STATISTICS = {
    "NormalizeObservation": ("obs_rms.mean", "obs_rms.var", "obs_rms.count"),
    "NormalizeReward": (
        "return_rms.mean",
        "return_rms.var",
        "return_rms.count",
        "discounted_reward",
    ),
    "MaxAndSkipObservation": ("_obs_buffer",),
}


class Wrapper(NamedTuple):
    """One entry of `env.wrappers`: a class or a function, and its arguments after the env."""

    module: str
    name: str
    arguments: dict[str, Any]

    @property
    def is_stock(self) -> bool:
        """Whether it is one of Gymnasium's own wrappers."""
        return self.module == STOCK

    @property
    def is_harmless(self) -> bool:
        """Whether a stranger's run may name it: it is Gymnasium's, and writes no file."""
        return self.is_stock and self.name != "RecordVideo"

    def as_entry(self) -> str | dict[str, Any]:
        """This wrapper as `env.wrappers` spells it."""
        dotted = f"{self.module}.{self.name}"
        return {dotted: self.arguments} if self.arguments else dotted

    def around(self, env: Any) -> Any:
        """Import this wrapper, and apply it to an env."""
        dotted = f"{self.module}.{self.name}"
        arguments = dict(self.arguments)
        if self.is_stock and isinstance(arguments.get("shape"), list):  # YAML has no tuples
            arguments["shape"] = tuple(arguments["shape"])
        try:
            wrapped = pkgutil.resolve_name(f"{self.module}:{self.name}")(env, **arguments)
        except Exception as error:
            raise UserError(
                f"cannot apply {dotted} ({one_line(error)[:300]}); check env.wrappers"
            ) from error
        if not isinstance(wrapped, gymnasium.Env):
            raise UserError(f"{dotted} in env.wrappers returns {wrapped!r:.60}, and not an env")
        return wrapped


def read_wrappers(entries: Any) -> list[Wrapper]:
    """The wrappers that the value of `env.wrappers` names. It imports nothing."""
    if not isinstance(entries, list | tuple):
        raise UserError(f"env.wrappers={spell(entries)} is not a list; write it in square brackets")
    return [_read_entry(entry) for entry in entries]


def _read_entry(entry: Any) -> Wrapper:
    dotted, arguments = entry, None
    if isinstance(entry, dict) and len(entry) == 1:
        dotted, arguments = next(iter(entry.items()))
    is_name = isinstance(dotted, str) and all(map(str.isidentifier, dotted.split(".")))
    if not is_name or not isinstance(arguments, dict | None):
        raise UserError(
            f"env.wrappers has the entry {spell(entry)[:80]}; write a dotted name such as "
            f"mine.Shaped, or one with its arguments, as in {{{STOCK}.TimeLimit: "
            "{max_episode_steps: 50}}"
        )
    module, _, name = dotted.rpartition(".")
    stock_names = [export for export in gymnasium.wrappers.__all__ if export[0].isupper()]
    if not module or (module == STOCK and name not in stock_names):
        meant = nearest(name, stock_names)
        way_out = f"did you mean {STOCK}.{meant}?" if meant else f"write MODULE.{name}"
        raise UserError(f"env.wrappers names {dotted}, which is unknown; {way_out}")
    if module == "__main__":
        raise UserError(f"env.wrappers names {dotted}; move it to a module, for seeds to import")
    return Wrapper(module, name, arguments or {})


def users_modules(wrappers: Iterable[Wrapper]) -> tuple[str, ...]:
    """The modules of those wrappers that are not Gymnasium's own."""
    return tuple(dict.fromkeys(wrapper.module for wrapper in wrappers if not wrapper.is_stock))


def layers(env: Any) -> Iterator[Any]:
    """Each layer of an env, from its outermost wrapper inwards."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


def statistics(env: Any) -> Arrays:
    """What Gymnasium's wrappers around an env have gathered, such as the mean observation."""
    return {key: np.array(getattr(owner, name)) for key, owner, name in _statistics(env)}


def with_statistics(env: Any, arrays: Mapping[str, Array]) -> Any:
    """Load any `statistics` among `arrays` into an env's wrappers, and return the env."""
    for key, owner, name in _statistics(env):
        if key in arrays:
            is_float = isinstance(getattr(owner, name), float)  # NumPy's would change the rounding
            setattr(owner, name, float(arrays[key]) if is_float else arrays[key].copy())
    return env


def freeze_statistics(env: Any) -> None:
    """Stop Gymnasium's normalisers from updating, so that one test does not shift the next."""
    normalisers = gymnasium.wrappers.NormalizeObservation, gymnasium.wrappers.NormalizeReward
    for layer in layers(env):
        if isinstance(layer, normalisers):
            layer.update_running_mean = False


def _statistics(env: Any) -> Iterator[tuple[str, Any, str]]:
    """For each statistic: its key in a snapshot, the object that holds it, and its name there."""
    stock = [layer for layer in layers(env) if type(layer).__module__.startswith(STOCK)]
    keepers = [layer for layer in stock if type(layer).__name__ in STATISTICS]
    for number, layer in enumerate(keepers):
        for path in STATISTICS[type(layer).__name__]:
            *owners, name = path.split(".")
            yield f"env:{number}.{path}", functools.reduce(getattr, owners, layer), name
