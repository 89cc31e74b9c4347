"""Reading and writing YAML as plain data, with errors that name the file and the line."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from adaptrl.core.errors import UserError
from adaptrl.core.schema import HAS_COMMA

MAX_BYTES = 1_000_000
# The numbers that YAML would read otherwise than the one who typed them meant.
MISREAD = {
    r"[-+]?\d+(,\d+)+(e[-+]?\d+)?": HAS_COMMA,
    r"[-+]?0\d+": "has a leading zero, which makes it octal; "
    "drop the zero, or write decimals with a point",
}
SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # in C, if PyYAML has libyaml


def load_yaml(path: Path, loader: Any = None) -> dict[str, Any]:
    """Read a file of settings. By default 1e-3 is a number, and a repeated key is refused."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for settings")
    try:
        text = path.read_text(encoding="utf-8-sig")
        # Text copied from a web page has no-break spaces, which YAML would take for letters.
        if "\xa0" in text and (pasted := re.search(r"^[^#'\"\n]*\xa0", text, re.MULTILINE)):
            number = text.count("\n", 0, pasted.end()) + 1
            raise UserError(f"{path}, line {number}: it has a no-break space; use plain spaces")
        data = yaml.load(text, loader or _loader())
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)
        if "'\\t'" in problem:
            problem = "a tab is not allowed here; use spaces"
        raise UserError(f"{path}{line}: {problem}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}; save it as UTF-8 text") from None
    if not isinstance(data, dict):
        raise UserError(f"{path} holds no settings; write one `name: value` a line")
    return data


@functools.cache
def _loader() -> Any:
    from omegaconf._utils import get_yaml_loader  # slow, and stored runs do without it

    loader = get_yaml_loader()
    # It would build pathlib objects for these tags.
    loader.yaml_constructors = {
        tag: build for tag, build in loader.yaml_constructors.items() if "python/" not in str(tag)
    }

    class Loader(loader):  # type: ignore[misc,valid-type]
        def construct_document(self, root: yaml.Node) -> Any:
            for node in _nodes(root):
                if isinstance(node, yaml.MappingNode):
                    # A Gymnasium env's arguments are Python's, so a bare None there is null.
                    for own in (n for k, v in node.value if k.value == "kwargs" for n in _nodes(v)):
                        if own.value == "None" and not own.style:  # type: ignore[attr-defined]
                            own.tag = "tag:yaml.org,2002:null"
                elif isinstance(node, yaml.ScalarNode) and not node.style:
                    for pattern in (own for own in MISREAD if re.fullmatch(own, node.value)):
                        problem = f"{node.value} {MISREAD[pattern]}"
                        raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            return super().construct_document(root)

    return Loader


def _nodes(root: Any) -> Iterator[yaml.Node]:
    """Every node once, except under `hydra`, where commas separate the values of a sweep."""
    waiting, seen = [root], set()
    while waiting:
        if id(node := waiting.pop()) not in seen:
            seen.add(id(node))
            yield node
            if isinstance(node, yaml.MappingNode):
                waiting += [
                    part for pair in node.value if pair[0].value != "hydra" for part in pair
                ]
            elif isinstance(node, yaml.SequenceNode):
                waiting += node.value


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
