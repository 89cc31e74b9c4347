"""The text of a config.yaml, and the seeds that it asks for."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from adaptrl.core.safe_yaml import SafeLoader
from adaptrl.core.schema import MAX_SEEDS


def asked_seeds(config: Mapping[str, Any]) -> set[int]:
    """Those of every command so far."""
    stretches = [(config.get("first_seed", 0), config.get("seeds", 0))]
    stretches += config.get("more_seeds", [])
    return {seed for first, n in stretches for seed in range(first, first + min(n, MAX_SEEDS))}


def seed_settings(seeds: Iterable[int]) -> dict[str, Any]:
    """The reverse. `more_seeds` holds any further stretches, as [first_seed, seeds]."""
    stretches: list[list[int]] = []
    for seed in sorted(seeds):
        if stretches and sum(stretches[-1]) == seed and stretches[-1][1] < MAX_SEEDS:
            stretches[-1][1] += 1
        else:
            stretches.append([seed, 1])
    (first, count), *more = stretches
    return {"seeds": count, "first_seed": first} | ({"more_seeds": more} if more else {})


class QuickLoader(SafeLoader):  # type: ignore[misc]
    """It remembers scalars, which thousands of runs share. That halves the time."""

    resolve = staticmethod(functools.lru_cache(4096)(yaml.resolver.Resolver().resolve))

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if node.id == "scalar":
            return _scalar(node.tag, node.value)
        return super().construct_object(node, deep)


@functools.lru_cache(4096)
def _scalar(tag: str, text: str) -> Any:
    return yaml.constructor.SafeConstructor().construct_document(yaml.ScalarNode(tag, text))


def as_yaml(config: dict[str, Any]) -> str:
    return yaml.dump(config, Dumper=_Dumper, allow_unicode=True, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    """Writes each list of numbers on one line."""


_Dumper.add_representer(
    list,
    lambda dumper, items: dumper.represent_sequence(
        "tag:yaml.org,2002:seq", items, not any(isinstance(x, list | dict) for x in items)
    ),
)


_Dumper.add_representer(
    str,  # text such as "1e3" must not come back as a number
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, "'" if re.search(r"^[-+.]?\d|\xa0", text) else None
    ),
)
