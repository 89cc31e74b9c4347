"""`--label SETTING=TEXT`: the user's own names for settings and envs."""

import dataclasses
from collections.abc import Sequence

from adaptrl.analysis.baseline import fits
from adaptrl.analysis.comparisons import TRAINING, Comparison, numbered
from adaptrl.core.errors import UserError


def relabelled(comparisons: Sequence[Comparison], options: Sequence[str]) -> list[Comparison]:
    """Apply `--label` options. Both sides may hold `=`, so SETTING is the longest known prefix."""
    texts = {}
    for option in options:
        splits = [(option[:n], option[n + 1 :]) for n, char in enumerate(option) if char == "="]
        known = [pair for pair in splits if any(_names(pair[0], each) for each in comparisons)]
        if not known or not known[-1][1].strip():
            raise UserError(
                f"--label {option!r} names no setting or env, or has no text; "
                f"write one such as '{comparisons[0].labels[0]}=My name'"
            )
        texts[known[-1][0]] = known[-1][1].strip()
    return [_with(texts, comparison) for comparison in comparisons]


def _env_names(comparison: Comparison) -> list[object]:
    return [
        comparison.name.removesuffix(TRAINING),
        comparison.runs[0].settings.get("env.id"),
        comparison.env,
    ]


def _names(setting: str, comparison: Comparison) -> bool:
    fitting = (setting == label or fits(run, setting.split()) for label, run in comparison.settings)
    return setting in _env_names(comparison) or any(fitting)


def _with(texts: dict[str, str], comparison: Comparison) -> Comparison:
    labels, runs = [], [run for _, run in comparison.settings]
    for label, run in comparison.settings:
        fitting = [setting for setting in texts if setting == label or fits(run, setting.split())]
        if fitting:
            named = {each: sum(fits(r, each.split()) for r in runs) for each in fitting}
            best = min(reversed(fitting), key=named.__getitem__)
            # A name for several settings takes the place of only what they share.
            is_shared = named[best] > 1
            said = {word.removeprefix("agent.") for word in best.split()} | {run.agent}
            rest = [word for word in label.split() if word not in said and is_shared]
            run.label = label = " ".join([texts[best], *rest])
        labels.append(label)
    caption = next((texts[str(name)] for name in _env_names(comparison) if name in texts), "")
    if caption and comparison.name.endswith(TRAINING):
        caption += TRAINING
    labels, count = numbered(labels), len(comparison.runs)
    unscored = [*zip(labels, runs, strict=True)][count:]
    return dataclasses.replace(
        comparison, labels=labels[:count], caption=caption, unscored=unscored
    )
