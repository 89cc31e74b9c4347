"""The part of a report that sets several envs side by side."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from adaptrl.analysis.across import NORMALISATION, Across, Aggregate
from adaptrl.analysis.comparisons import TRAINING, Comparison, leaders, numbered
from adaptrl.analysis.measures import MEASURES
from adaptrl.core.text import listed
from adaptrl.present import report_plots, report_tables
from adaptrl.present.curves import BANDS
from adaptrl.present.file_names import ALL_ENVS
from adaptrl.present.page import Heading, Notice
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.report_plots import MAX_PANELS
from adaptrl.present.tables import NOTHING, Table, decimals, interval, number, spread


def across_envs(comparisons: Sequence[Comparison], top: int, width: str) -> Iterator[Content]:
    """The sections that compare envs, if there are several. Tests and training stay apart."""
    frames = []
    for phase, stem, suffix in ("test", ALL_ENVS, ""), ("learn", f"{ALL_ENVS}_training", TRAINING):
        across = Across([each for each in comparisons if each.runs[0].phase == phase])
        if len(across.envs) > 1:
            aggregates = across.aggregates()
            frames.append(
                pd.DataFrame(aggregates, columns=[*Aggregate._fields]).assign(phase=phase)
            )
            yield Heading(f"All envs{suffix}")
            yield from _section(across, aggregates, stem, top, width)
    if frames:
        yield Sheet("aggregate", None, pd.concat(frames))


def _section(
    across: Across, aggregates: list[Aggregate], stem: str, top: int, width: str
) -> Iterator[Content]:
    scores = {each.setting: each.iqm for each in aggregates if each.measure == "last"}
    order = sorted(across.runs, key=lambda name: -scores.get(name, -1))
    notes = [f"{name} is left out here, as its env is shown already." for name in across.left_out]
    if partial := [name for name in order if name not in scores]:
        notes.append(f"The aggregate leaves out what lacks a score on some env: {listed(partial)}.")
    yield Notice(notes)
    titles = _titles(across.envs)
    remarks = _remarks(across.envs, titles)

    panels = {}
    for position, title in enumerate(titles[:MAX_PANELS]):
        own = [
            (name, across.runs[name][position]) for name in order if position in across.runs[name]
        ]
        panels[title] = dict(own[n] for n in leaders([run for _, run in own], top))
    caption = f"Learning curves: {BANDS} {remarks}"
    if len(order) > top or len(titles) > MAX_PANELS:
        caption += (
            f" At most {MAX_PANELS} envs are shown, each with the best {top} settings and the best "
            "of every agent."
        )
    yield Picture(f"{stem}-learning", caption, report_plots.env_curves(panels, width))

    for measure in MEASURES:
        table = _by_env(across, order, titles, measure, remarks)
        folded = "" if measure == "last" else f"The same for {measure}"
        yield Sheet(f"{stem}-{measure}", table, folded_under=folded, has_csv=False)
    if aggregates:
        yield Sheet(f"{stem}-aggregate", _aggregate(across, aggregates, order), has_csv=False)


def _titles(envs: Sequence[Comparison]) -> list[str]:
    """A short title for each env, without the settings that all of them share."""
    names = [env.name.removesuffix(TRAINING) for env in envs]
    words = [re.sub(r"^gymnasium env\.id=", "", name).split() for name in names]
    shared = {word for word in words[0] if "=" in word and all(word in own for own in words)}
    short = (" ".join(w.removeprefix("env.") for w in own if w not in shared) for own in words)
    return numbered(
        [env.caption.removesuffix(TRAINING) or own for env, own in zip(envs, short, strict=True)]
    )


def _remarks(envs: Sequence[Comparison], titles: list[str]) -> str:
    """The caveats for a caption. One that holds for only some envs names them."""
    said: dict[str, list[str]] = {}
    for env, title in zip(envs, titles, strict=True):
        for sentence in report_tables.circumstances(env, across=True):
            said.setdefault(sentence, []).append(title)
    return " ".join(
        sentence if len(own) == len(envs) else f"{sentence[:-1]} ({', '.join(own)})."
        for sentence, own in said.items()
    )


def _by_env(
    across: Across, order: list[str], titles: list[str], measure: str, remarks: str
) -> Table:
    columns = []
    for position in range(len(across.envs)):
        samples = {
            n: own[position].scores(measure) for n, own in across.runs.items() if position in own
        }
        digits = decimals([sample.mean() for sample in samples.values()], 3)
        columns.append([spread(samples[n], digits) if n in samples else NOTHING for n in order])
    spans = dict.fromkeys(report_tables.describe(env, measure) for env in across.envs)
    what = (
        next(iter(spans)) if len(spans) == 1 else f"the measure {measure}, in each env's own span"
    )
    counts = sorted({len(run.seeds) for env in across.envs for run in env.runs})
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    rows = [[name, *cells] for name, cells in zip(order, zip(*columns, strict=True), strict=True)]
    return Table(["setting", *titles], rows, f"Mean ± sd over {seeds} seeds of {what}. {remarks}")


def _aggregate(across: Across, aggregates: list[Aggregate], order: list[str]) -> Table:
    rows = {name: [name] for name in order if name in across.complete}
    for each in aggregates:
        bounds = "" if each.ci_low is None else f" {interval(each.ci_low, each.ci_high, 2)}"
        rows[each.setting].append(number(each.iqm, 2) + bounds)
    kind = across.envs[0].runs[0].episode
    caption = (
        f"The interquartile mean of normalised scores over {len(across.envs)} envs, from {kind}s, "
        f"with a 95% stratified bootstrap interval; higher is better. {NORMALISATION}"
    )
    return Table(["setting", *MEASURES], list(rows.values()), caption)
