"""The names of a comparison's files. They depend on its settings, and on no other run."""

import re
from collections import Counter
from collections.abc import Sequence

from adaptrl.analysis.comparisons import Comparison
from adaptrl.core.schema import CODE_DIGEST, canonical, spell
from adaptrl.core.sources import digest
from adaptrl.runs.folder import LENGTHS

MAX_LENGTH = 80
ALL_ENVS = "all_envs"


def file_stems(comparisons: Sequence[Comparison]) -> list[str]:
    """A file name stem for each comparison, safe and distinct on every file system."""
    stems = [_stem(comparison) for comparison in comparisons]
    counts = Counter([*stems, ALL_ENVS, f"{ALL_ENVS}_training"])
    # Stems can clash, as after an edit to an env's YAML file. Then both get a digest, so that no
    # paper which includes the file silently gets the other's numbers.
    return [
        stem if counts[stem] == 1 else f"{stem}_{_digest(comparison)}"
        for stem, comparison in zip(stems, comparisons, strict=True)
    ]


def _stem(comparison: Comparison) -> str:
    """The env and its changed settings in lower case, such as `maze1_step_size_0.1`."""
    first = comparison.runs[0]
    named = {"env.id", f"env.{CODE_DIGEST}"}.union(*(run.changed for run in comparison.runs))
    text = first.env
    for key, value in first.conditions.items():
        is_unused_length = key in LENGTHS and not value
        if key in named and not is_unused_length:
            text += f" {key.partition('.')[2]} {spell(value)}"
    stem = "_".join(re.findall(r"[a-z0-9_]+(?:\.[0-9]+)?", text.lower())) or "env"
    has_negative_number = re.search(r"[ ,:\[]-\d", text)
    if len(stem) > MAX_LENGTH or not text.isascii() or has_negative_number:
        stem = f"{stem[:MAX_LENGTH]}_{_digest(comparison)}"  # the words alone do not tell it apart
    words = [stem, *re.findall(r"[a-z]+", first.remeasured)]
    if first.phase == "learn":
        words.append("training")
    return "_".join(words)


def _digest(comparison: Comparison) -> str:
    return digest(canonical(comparison.runs[0].conditions))[:8]
