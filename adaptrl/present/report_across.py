"""The part of a report that sets several envs side by side."""

from collections.abc import Iterator, Sequence

import pandas as pd

from adaptrl.analysis.across import NORMALISATION, AcrossEnvs, Aggregate, Improvement
from adaptrl.analysis.comparisons import TRAINING, Comparison, env_title, leaders, numbered
from adaptrl.analysis.runs import Run
from adaptrl.core.metric import LEARN, PHASES
from adaptrl.core.text import listed
from adaptrl.present import report_plots, report_sentences
from adaptrl.present.curves import curves_caption
from adaptrl.present.file_names import ALL_ENVS
from adaptrl.present.page import Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.report_plots import MAX_PANELS
from adaptrl.present.study import Part, Study
from adaptrl.present.tables import NOTHING, Table, bold, decimals, interval, number, spread


class AllEnvs:
    """The figures and tables over all envs, for one phase. Tests and training stay apart."""

    def __init__(self, study: Study, across: AcrossEnvs, phase: str) -> None:
        self.study = study
        self.across = across
        self.phase = phase
        self.stem = f"{ALL_ENVS}_training" if phase == LEARN else ALL_ENVS
        self.title = f"All envs{TRAINING}" if phase == LEARN else "All envs"
        self.titles = _titles(across.envs)
        self.remarks = caveats(across.envs)
        self.aggregates = across.aggregates()
        iqms = {a.setting: a.iqm for a in self.aggregates if a.measure == study.measure}
        # Best first, and last the settings without an aggregate.
        self.order = sorted(across.runs, key=lambda name: -iqms.get(name, -1))
        ranked = [name for name in self.order if name in iqms]
        best = leaders([across.runs[name][0] for name in ranked], study.top)
        self.leaders = [ranked[n] for n in best]
        self.improvements = list(across.improvements(self.leaders))

    def part(self) -> Part:
        """This section of the page."""
        return Part(self.title, self._answer(), self._details())

    def _answer(self) -> Iterator[Content]:
        yield Paragraph(self.verdict())
        yield self._curves()
        yield self._by_env(self.study.measure)
        notes = [
            f"{title} is left out here, as its env is shown already."
            for title in self.across.left_out
        ]
        if partial := [name for name in self.order if name not in self.across.complete]:
            notes.append(
                "The aggregate leaves out each setting that lacks a score on some env: "
                f"{listed(partial)}."
            )
        yield Notice(notes)

    def _details(self) -> Iterator[Content]:
        if self.aggregates:
            yield Sheet(f"{self.stem}-aggregate", self._aggregate(), has_csv=False)
        if self.improvements:
            yield self._profiles()
            yield Sheet(f"{self.stem}-improvement", self._improvement(), has_csv=False)
        for measure in self.across.measures:
            if measure != self.study.measure:
                yield self._by_env(measure)

    def _is_best(self, name: str, position: int, measure: str) -> bool:
        env = self.across.envs[position]
        best = self.study.findings_of(env).measures[measure].best
        return any(env.runs[n] is self.across.runs[name][position] for n in best)

    def verdict(self) -> str:
        """Which setting is best over all envs, and how sure that is."""
        count = len(self.titles)
        measure = self.study.measure
        if len(self.across.complete) < 2:
            which = f"Only {self.order[0]}" if self.across.complete else "No setting"
            return f"{which} has a score on all {count} envs, so there is no ranking over them."
        tied = self._tied_with_best(measure)
        best = [aggregate.setting for aggregate in tied if aggregate.iqm == tied[0].iqm]
        close = [aggregate.setting for aggregate in tied[len(best) :]]
        if tied[0].ci_low is None:
            certainty = "It has one seed on some env, and an interval needs at least two."
        elif close:
            certainty = f"Its 95% interval overlaps that of {listed(close, 5)}."
        elif len(best) == len(self.across.complete):
            certainty = "No difference was found."
        elif len(best) > 1:
            certainty = "No other setting's 95% interval overlaps theirs."
        else:
            certainty = "Its 95% interval overlaps no other's."
        return f"{report_sentences.are_best(best, measure)} over the {count} envs. {certainty}"

    def _tied_with_best(self, measure: str) -> list[Aggregate]:
        """The best aggregate, and then those whose intervals overlap its interval."""
        ranked = sorted((a for a in self.aggregates if a.measure == measure), key=lambda a: -a.iqm)
        best = ranked[0]
        low = best.iqm if best.ci_low is None else best.ci_low
        return [a for a in ranked if (a.iqm if a.ci_high is None else a.ci_high) >= low]

    def _runs_on(self, position: int) -> dict[str, Run]:
        """The runs on one env by their settings' names, in the order of the aggregate."""
        runs = self.across.runs
        return {name: runs[name][position] for name in self.order if position in runs[name]}

    def _curves(self) -> Picture:
        study = self.study
        panels = {}
        for position, title in enumerate(self.titles[:MAX_PANELS]):
            named = list(self._runs_on(position).items())
            best = leaders([run for _, run in named], study.top)
            panels[title] = study.in_order(dict(named[n] for n in best))
        drawn = [run for lines in panels.values() for run in lines.values()]
        caption = f"Learning curves: {curves_caption(drawn)} {self.remarks}"
        if len(self.order) > study.top or len(self.titles) > MAX_PANELS:
            caption += (
                f" At most {MAX_PANELS} envs are shown, each with the best {study.top} settings "
                "and the best of every agent."
            )
        return Picture(f"{self.stem}-learning", caption, report_plots.env_curves(panels, study))

    def _by_env(self, measure: str) -> Sheet:
        """The table of one measure, with a row for each setting and a column for each env."""
        envs, diverged = self.across.envs, self.across.diverged
        rows = {name: [name] for name in (*self.order, *sorted(name for name, _ in diverged))}
        for position in range(len(envs)):
            runs = self._runs_on(position)
            digits = decimals([run.scores(measure).mean() for run in runs.values()], 3)
            for name, row in rows.items():
                if name in runs:
                    cell = spread(runs[name].scores(measure), digits)
                    row.append(bold(cell, self._is_best(name, position, measure)))
                else:
                    row.append("diverged" if (name, position) in diverged else NOTHING)
        descriptions = {report_sentences.describe(env, measure) for env in envs}
        if len(descriptions) == 1:
            subject = descriptions.pop()
        else:
            spans = []
            for title, env in zip(self.titles, envs, strict=True):
                start, end = env.span(measure)
                spans.append(f"{title}: {start:,} to {end:,}")
            subject = f"the measure “{measure}”, whose span differs by env ({'; '.join(spans)})"
        counts = sorted({len(run.seeds) for env in envs for run in env.runs})
        seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        caption = (
            f"Mean ± sd over {seeds} seeds of {subject}. {report_sentences.BOLD} {self.remarks}"
        )
        table = Table(["setting", *self.titles], list(rows.values()), caption)
        return Sheet(f"{self.stem}-{measure}", table, has_csv=False)

    def _aggregate(self) -> Table:
        rows = {name: [name] for name in self.order if name in self.across.complete}
        tied = {a for measure in self.across.measures for a in self._tied_with_best(measure)}
        for aggregate in self.aggregates:
            cell = _with_interval(aggregate.iqm, aggregate.ci_low, aggregate.ci_high)
            rows[aggregate.setting].append(bold(cell, len(rows) > 1 and aggregate in tied))
        caption = (
            f"The interquartile mean of normalised scores over {len(self.titles)} envs, from "
            f"{self.across.envs[0].runs[0].episode}s, with a 95% stratified bootstrap interval; "
            "higher is better. Bold marks the best, and those whose intervals overlap the best's. "
            + NORMALISATION
        )
        return Table(["setting", *self.across.measures], list(rows.values()), caption)

    def _profiles(self) -> Picture:
        lines = self.study.in_order({name: self.across.runs[name][0] for name in self.leaders})
        caption = (
            f"Performance profiles over {len(self.titles)} envs: the share of seeds whose "
            "normalised score lies above τ, with a 95% Clopper-Pearson band; higher is "
            f"better. {NORMALISATION}"
        )
        figure = report_plots.profiles(self.across.normalised, lines, self.study)
        return Picture(f"{self.stem}-profile", caption, figure)

    def _improvement(self) -> Table:
        rows: dict[tuple[str, str], list[str]] = {}
        for setting, over, _, probability, low, high in self.improvements:
            row = rows.setdefault((setting, over), [setting, over])
            row.append(_with_interval(probability, low, high))
        caption = (
            "The probability of improvement: the chance that a seed of the first setting beats one "
            f"of the second, on one of the {len(self.titles)} envs drawn at random, with a 95% "
            "Clopper-Pearson interval. A tie counts half."
        )
        header = ["setting", "over", *self.across.measures]
        return Table(header, list(rows.values()), caption, text_columns=2)


def all_envs(study: Study) -> list[AllEnvs]:
    """A section over all envs for each phase, tests or training, that has several envs."""
    sections = []
    for phase in PHASES:
        across = AcrossEnvs([c for c in study.comparisons if c.runs[0].phase == phase])
        if len(across.envs) > 1:
            sections.append(AllEnvs(study, across, phase))
    return sections


def csv_files(sections: Sequence[AllEnvs]) -> Iterator[Sheet]:
    """The files aggregate.csv and improvement.csv, if the report has several envs."""
    if not sections:
        return
    aggregates = [(*row, section.phase) for section in sections for row in section.aggregates]
    yield Sheet("aggregate", None, pd.DataFrame(aggregates, columns=[*Aggregate._fields, "phase"]))
    pairs = [(*row, section.phase) for section in sections for row in section.improvements]
    yield Sheet("improvement", None, pd.DataFrame(pairs, columns=[*Improvement._fields, "phase"]))


def _with_interval(value: float, low: float | None, high: float | None) -> str:
    if low is None:
        return number(value, 2)
    return f"{number(value, 2)} {interval(low, high, 2)}"


def _titles(envs: Sequence[Comparison]) -> list[str]:
    """A short title for each env, without the settings that all of them share."""
    names = [env_title(env.name.removesuffix(TRAINING)).split() for env in envs]
    shared = {word for word in names[0] if "=" in word and all(word in name for name in names)}
    titles = []
    for env, words in zip(envs, names, strict=True):
        short = " ".join(word.removeprefix("env.") for word in words if word not in shared)
        titles.append(env.caption.removesuffix(TRAINING) or short)
    return numbered(titles)


def caveats(envs: Sequence[Comparison]) -> str:
    """The caveats for a caption over several envs. One that holds for only some names them."""
    envs_by_sentence: dict[str, list[str]] = {}
    for env, title in zip(envs, _titles(envs), strict=True):
        for sentence in report_sentences.circumstances(env, across=True):
            envs_by_sentence.setdefault(sentence, []).append(title)
    sentences = []
    for sentence, titles in envs_by_sentence.items():
        if len(titles) != len(envs):
            sentence = f"{sentence.removesuffix('.')} ({', '.join(titles)})."
        sentences.append(sentence)
    return " ".join(sentences)
