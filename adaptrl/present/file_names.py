"""The names of a comparison's files. They follow from its own settings, and from no other run."""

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
    run = comparison.runs[0]
    named = {"env.id", f"env.{CODE_DIGEST}"}.union(*(each.changed for each in comparison.runs))
    own = {k: v for k, v in run.conditions.items() if k in named and (v or k not in LENGTHS)}
    text = " ".join([run.env, *(f"{k.partition('.')[2]} {spell(v)}" for k, v in own.items())])
    stem = "_".join(re.findall(r"[a-z0-9_]+(?:\.[0-9]+)?", text.lower())) or "env"
    if len(stem) > MAX_LENGTH or not text.isascii() or re.search(r"[ ,:\[]-\d", text):
        stem = f"{stem[:MAX_LENGTH]}_{_digest(comparison)}"  # the words alone do not tell it apart
    words = [stem, *re.findall(r"[a-z]+", run.aside)]
    return "_".join(words) + "_training" * (run.phase == "learn")


def _digest(comparison: Comparison) -> str:
    return digest(canonical(comparison.runs[0].conditions))[:8]
