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
        for number, line in enumerate(text.split("\n"), 1):
            if "\xa0" in line and re.match(r"[^#'\"]*\xa0", line):  # not in a comment or quotes
                raise UserError(f"{path}, line {number}: it has a no-break space; use plain spaces")
        data = yaml.load(text, loader or _loader())
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem)
        if "'\\t'" in problem:
            problem = "a tab is not allowed here; use spaces"
        raise UserError(f"{path}{place}: {problem}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}; save it as UTF-8 text") from None
    if not isinstance(data, dict):
        raise UserError(f"{path} holds no settings; write one `name: value` a line")
    return data


@functools.cache
def _loader() -> Any:
    """OmegaConf's loader, made to build only plain data and to refuse misread numbers."""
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
                    for key, value in node.value:
                        if key.value == "kwargs":
                            _read_none_as_null(value)
                elif _is_bare(node):
                    _refuse_misread_number(node)
            return super().construct_document(root)

    return Loader


def _is_bare(node: yaml.Node) -> bool:
    """Whether a node is a single value without quotes."""
    return isinstance(node, yaml.ScalarNode) and not node.style


def _read_none_as_null(kwargs: yaml.Node) -> None:
    """The arguments in `kwargs` are Python's, so a bare None there means null and not text."""
    for node in _nodes(kwargs):
        if _is_bare(node) and node.value == "None":
            node.tag = "tag:yaml.org,2002:null"


def _refuse_misread_number(node: yaml.Node) -> None:
    for pattern, flaw in MISREAD.items():
        if re.fullmatch(pattern, node.value):
            raise yaml.MarkedYAMLError(problem=f"{node.value} {flaw}", problem_mark=node.start_mark)


def _nodes(root: yaml.Node) -> Iterator[yaml.Node]:
    """Every node once, except under `hydra`, where commas separate the values of a sweep."""
    waiting = [root]
    seen = set()  # an alias leads to a node again
    while waiting:
        node = waiting.pop()
        if id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value != "hydra":
                    waiting += [key, value]
        elif isinstance(node, yaml.SequenceNode):
            waiting += node.value


def as_yaml(config: dict[str, Any]) -> str:
    """Plain data as YAML text, with its keys in their order."""
    return yaml.dump(config, Dumper=_Dumper, allow_unicode=True, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    """Writes each flat list on one line, and quotes text that might be read as something else."""

    def represent_items(self, items: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, list | dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Text such as "1e3" must not come back as a number, and a bare no-break space is refused.
        style = "'" if re.search(r"^[-+.]?\d|\xa0", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(list, _Dumper.represent_items)
_Dumper.add_representer(str, _Dumper.represent_text)
