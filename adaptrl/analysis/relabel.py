"""`--label SETTING=TEXT`: the user's own names for settings and envs."""

import dataclasses
from collections.abc import Sequence

from adaptrl.analysis.baseline import fits
from adaptrl.analysis.comparisons import TRAINING, Comparison, numbered
from adaptrl.core.errors import UserError


def relabelled(comparisons: Sequence[Comparison], options: Sequence[str]) -> list[Comparison]:
    """The comparisons, with the names that the `--label` options give their settings and envs."""
    texts = dict(_parse(option, comparisons) for option in options)
    return [_with_labels(comparison, texts) for comparison in comparisons]


def _parse(option: str, comparisons: Sequence[Comparison]) -> tuple[str, str]:
    """Split SETTING=TEXT. Both may hold `=`, so SETTING is the longest known prefix."""
    setting = text = ""
    for n, char in enumerate(option):
        if char == "=" and any(_is_in(comparison, option[:n]) for comparison in comparisons):
            setting, text = option[:n], option[n + 1 :].strip()
    if not text:
        raise UserError(
            f"--label {option!r} names no setting or env, or has no text; "
            f"write one such as '{comparisons[0].labels[0]}=My name'"
        )
    return setting, text


def _env_names(comparison: Comparison) -> list[object]:
    return [
        comparison.name.removesuffix(TRAINING),
        comparison.runs[0].settings.get("env.id"),
        comparison.env,
    ]


def _is_in(comparison: Comparison, name: str) -> bool:
    """Whether `name` is that of the comparison's env, or of one of its settings."""
    if name in _env_names(comparison):
        return True
    return any(name == label or fits(run, name) for label, run in comparison.settings)


def _with_labels(comparison: Comparison, texts: dict[str, str]) -> Comparison:
    runs = comparison.all_runs

    def run_count(setting: str) -> int:
        return sum(fits(run, setting) for run in runs)

    labels = []
    for label, run in comparison.settings:
        fitting = [setting for setting in texts if setting == label or fits(run, setting)]
        if fitting:
            setting = min(reversed(fitting), key=run_count)  # the most specific, and then the last
            words = [texts[setting]]
            if run_count(setting) > 1:  # a name for several runs replaces only what they share
                shared = {word.removeprefix("agent.") for word in setting.split()} | {run.agent}
                words += [word for word in label.split() if word not in shared]
            run.label = label = " ".join(words)
        labels.append(label)
    labels = numbered(labels)
    caption = next((texts[str(name)] for name in _env_names(comparison) if name in texts), "")
    if caption and comparison.name.endswith(TRAINING):
        caption += TRAINING
    scored = len(comparison.runs)
    unscored = list(zip(labels[scored:], runs[scored:], strict=True))
    return dataclasses.replace(
        comparison, labels=labels[:scored], caption=caption, unscored=unscored
    )
