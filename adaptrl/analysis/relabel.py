"""`--label SELECTOR=TEXT`: the user's own names for the runs and envs of a report.

A selector is an env's name, a run's label, or words such as `tile_coding tilings=16`.
"""

import dataclasses
from collections.abc import Sequence

from adaptrl.analysis.baseline import fits
from adaptrl.analysis.comparisons import TRAINING, Comparison, numbered
from adaptrl.analysis.runs import Run
from adaptrl.core.errors import UserError

Rule = tuple[str, str]  # a selector, and the text for what it selects


def relabelled(comparisons: Sequence[Comparison], options: Sequence[str]) -> list[Comparison]:
    """The comparisons, with the names that the `--label` options give their runs and envs."""
    rules = [_parse(option, comparisons) for option in options]
    return [_with_labels(comparison, rules) for comparison in comparisons]


def _parse(option: str, comparisons: Sequence[Comparison]) -> Rule:
    """Split SELECTOR=TEXT. Both may hold `=`, so the selector is the longest that selects any."""
    selector = text = ""
    for n, char in enumerate(option):
        if char == "=" and any(_selects_any(option[:n], comparison) for comparison in comparisons):
            selector, text = option[:n], option[n + 1 :].strip()
    if not text:
        raise UserError(
            f"--label {option!r} names no setting or env, or has no text; "
            f"write one such as '{comparisons[0].labels[0]}=My name'"
        )
    return selector, text


def _env_names(comparison: Comparison) -> list[object]:
    """The selectors of a comparison's env, the most specific first."""
    env_id = comparison.runs[0].settings.get("env.id")
    return [comparison.name.removesuffix(TRAINING), env_id, comparison.env]


def _selects_any(selector: str, comparison: Comparison) -> bool:
    """Whether a selector names the comparison's env, or one of its runs."""
    if selector in _env_names(comparison):
        return True
    return any(selector == label or fits(run, selector) for label, run in comparison.settings)


def _with_labels(comparison: Comparison, rules: Sequence[Rule]) -> Comparison:
    runs = comparison.all_runs  # those with a score come first
    labels = []
    for label, run in comparison.settings:
        new_label = _new_label(run, label, runs, rules)
        if new_label:
            run.label = new_label  # the figures over all envs name it so too
        labels.append(new_label or label)
    labels = numbered(labels)

    texts = dict(rules)
    caption = next((texts[str(name)] for name in _env_names(comparison) if name in texts), "")
    if caption and comparison.name.endswith(TRAINING):  # the heading must still say so
        caption += TRAINING
    scored = len(comparison.runs)
    unscored = list(zip(labels[scored:], runs[scored:], strict=True))
    return dataclasses.replace(
        comparison, labels=labels[:scored], caption=caption, unscored=unscored
    )


def _new_label(run: Run, label: str, runs: Sequence[Run], rules: Sequence[Rule]) -> str | None:
    """The label that the rules give one of some runs, or None if no rule selects it."""

    def runs_selected(rule: Rule) -> int:
        return sum(fits(other, rule[0]) for other in runs)

    fitting = [rule for rule in rules if rule[0] == label or fits(run, rule[0])]
    if not fitting:
        return None
    rule = min(reversed(fitting), key=runs_selected)  # the most specific, and of those the last
    selector, text = rule
    if runs_selected(rule) <= 1:
        return text
    # Several runs must stay apart: `tile_coding=TC` makes "tile_coding tilings=4" "TC tilings=4".
    replaced = {word.removeprefix("agent.") for word in selector.split()} | {run.agent}
    return " ".join([text, *(word for word in label.split() if word not in replaced)])
