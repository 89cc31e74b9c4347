"""Reading a YAML file as plain data, with errors that name the file and the line."""

import re
from pathlib import Path
from typing import Any

import yaml
from omegaconf._utils import get_yaml_loader

from adaptrl.errors import UserError

MAX_BYTES = 1_000_000


def load_yaml(path: Path) -> dict[str, Any]:
    """With OmegaConf's loader, which takes 1e-3 for a number and refuses a repeated key."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes for settings")
    try:
        data = yaml.load(path.read_text(encoding="utf-8-sig"), _loader())
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = (
            "a tab is not allowed here; use spaces"
            if "'\\t'" in str(error.problem)
            else error.problem
        )
        raise UserError(f"{path}{line}: {problem}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: {str(error).splitlines()[0]}; save it as UTF-8 text") from None
    if not isinstance(data, dict):
        raise UserError(f"{path} holds no settings; write one `name: value` a line")
    return data


def _loader() -> Any:
    loader = get_yaml_loader()
    # It would build pathlib objects for these tags.
    loader.yaml_constructors = {
        tag: build for tag, build in loader.yaml_constructors.items() if "python/" not in str(tag)
    }
    return loader


def check_numbers(path: Path) -> None:
    """Refuse the numbers that YAML reads otherwise than the one who typed them meant."""
    text = path.read_text(encoding="utf-8-sig")
    for token in yaml.scan(text):
        if isinstance(token, yaml.ScalarToken) and token.plain:
            place, word = f"{path}, line {token.start_mark.line + 1}", token.value
            if re.fullmatch(r"[-+]?\d+(,\d+)+(e[-+]?\d+)?", word):
                raise UserError(
                    f"{place}: {word} has a comma; "
                    "write decimals with a point, and thousands without a mark"
                )
            if re.fullmatch(r"[-+]?0\d+", word):
                raise UserError(
                    f"{place}: {word} has a leading zero, which makes it octal; "
                    "drop the zero, or write decimals with a point"
                )
