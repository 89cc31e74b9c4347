"""The part of a report that sets several envs side by side."""

import re
from collections.abc import Iterator, Sequence

import pandas as pd

from adaptrl.analysis.across import NORMALISATION, Across, Aggregate, Improvement
from adaptrl.analysis.comparisons import TRAINING, Comparison, leaders, numbered
from adaptrl.core.text import listed
from adaptrl.present import report_plots, report_sentences
from adaptrl.present.curves import bands
from adaptrl.present.file_names import ALL_ENVS
from adaptrl.present.page import Notice, Paragraph
from adaptrl.present.publish import Content, Picture, Sheet
from adaptrl.present.report_plots import MAX_PANELS
from adaptrl.present.study import Part, Study
from adaptrl.present.tables import NOTHING, Table, bold, decimals, interval, number, spread

PHASES = {"test": ("", ALL_ENVS), "learn": (TRAINING, f"{ALL_ENVS}_training")}


class AllEnvs:
    """The figures and tables over all envs, for one phase. Tests and training stay apart."""

    def __init__(self, study: Study, across: Across, phase: str) -> None:
        self.study, self.across, self.phase = study, across, phase
        self.stem, self.titles = PHASES[phase][1], _titles(across.envs)
        self.title = f"All envs{PHASES[phase][0]}"
        self.remarks = caveats(across.envs)
        self.aggregates = across.aggregates()
        scores = {own.setting: own.iqm for own in self.aggregates if own.measure == study.measure}
        self.order = sorted(across.runs, key=lambda name: -scores.get(name, -1))
        ranked = [name for name in self.order if name in scores]
        best = leaders([across.runs[name][0] for name in ranked], study.top)
        self.leaders = [ranked[n] for n in best]
        self.improvements = list(across.improvements(self.leaders))

    def part(self) -> Part:
        return Part(self.title, self._answer(), self._rest())

    def _answer(self) -> Iterator[Content]:
        yield Paragraph(self.verdict())
        yield self._curves()
        yield self._by_env(self.study.measure)
        notes = [
            f"{n} is left out here, as its env is shown already." for n in self.across.left_out
        ]
        if partial := [name for name in self.order if name not in self.across.complete]:
            notes.append(
                f"The aggregate leaves out what lacks a score on some env: {listed(partial)}."
            )
        yield Notice(notes)

    def _rest(self) -> Iterator[Content]:
        if self.aggregates:
            yield Sheet(f"{self.stem}-aggregate", self._aggregate(), has_csv=False)
        if self.improvements:
            yield self._profiles()
            yield Sheet(f"{self.stem}-improvement", self._improvement(), has_csv=False)
        yield from (
            self._by_env(name) for name in self.across.measures if name != self.study.measure
        )

    def _is_best(self, name: str, position: int, measure: str) -> bool:
        env = self.across.envs[position]
        best = self.study.findings(env).measures[measure].best
        return any(env.runs[n] is self.across.runs[name][position] for n in best)

    def verdict(self) -> str:
        """Which setting is best over all envs, and how sure that is."""
        count, measure = len(self.titles), self.study.measure
        if len(self.across.complete) < 2:
            which = f"Only {self.order[0]}" if self.across.complete else "No setting"
            return f"{which} has a score on all {count} envs, so there is no ranking over them."
        level = self._level_with_best(measure)
        best = [aggregate.setting for aggregate in level if aggregate.iqm == level[0].iqm]
        close = [aggregate.setting for aggregate in level[len(best) :]]
        if level[0].ci_low is None:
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

    def _level_with_best(self, measure: str) -> list[Aggregate]:
        """The best aggregate, and then those whose interval reaches its own."""
        own = sorted((a for a in self.aggregates if a.measure == measure), key=lambda a: -a.iqm)
        low = own[0].iqm if own[0].ci_low is None else own[0].ci_low
        return [a for a in own if (a.iqm if a.ci_high is None else a.ci_high) >= low]

    def _curves(self) -> Picture:
        study, runs, panels = self.study, self.across.runs, {}
        for position, title in enumerate(self.titles[:MAX_PANELS]):
            own = [(name, runs[name][position]) for name in self.order if position in runs[name]]
            best = leaders([run for _, run in own], study.top)
            panels[title] = study.in_order(dict(own[n] for n in best))
        drawn = [run for lines in panels.values() for run in lines.values()]
        caption = f"Learning curves: {bands(drawn)} {self.remarks}"
        if len(self.order) > study.top or len(self.titles) > MAX_PANELS:
            caption += (
                f" At most {MAX_PANELS} envs are shown, each with the best {study.top} settings "
                "and the best of every agent."
            )
        return Picture(f"{self.stem}-learning", caption, report_plots.env_curves(panels, study))

    def _by_env(self, measure: str) -> Sheet:
        envs, diverged = self.across.envs, self.across.diverged
        rows = {name: [name] for name in (*self.order, *sorted(name for name, _ in diverged))}
        for position in range(len(envs)):
            runs = {
                name: own[position] for name, own in self.across.runs.items() if position in own
            }
            digits = decimals([run.scores(measure).mean() for run in runs.values()], 3)
            for name, row in rows.items():
                absent = "diverged" if (name, position) in diverged else NOTHING
                cell = spread(runs[name].scores(measure), digits) if name in runs else absent
                row.append(bold(cell, name in runs and self._is_best(name, position, measure)))
        what, *others = dict.fromkeys(report_sentences.describe(env, measure) for env in envs)
        if others:
            spans = (
                "{}: {:,} to {:,}".format(title, *env.span(measure))
                for title, env in zip(self.titles, envs, strict=True)
            )
            what = f"the measure {measure}, in each env's own span ({'; '.join(spans)})"
        counts = sorted({len(run.seeds) for env in envs for run in env.runs})
        seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
        caption = f"Mean ± sd over {seeds} seeds of {what}. {report_sentences.BOLD} {self.remarks}"
        table = Table(["setting", *self.titles], [*rows.values()], caption)
        return Sheet(f"{self.stem}-{measure}", table, has_csv=False)

    def _aggregate(self) -> Table:
        rows = {name: [name] for name in self.order if name in self.across.complete}
        level = {
            each for measure in self.across.measures for each in self._level_with_best(measure)
        }
        for each in self.aggregates:
            is_best = len(rows) > 1 and each in level
            rows[each.setting].append(bold(_with_interval(*each[2:]), is_best))
        caption = (
            f"The interquartile mean of normalised scores over {len(self.titles)} envs, from "
            f"{self.across.envs[0].runs[0].episode}s, with a 95% stratified bootstrap interval; "
            "higher is better. Bold are the best, and those whose interval overlaps its own. "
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
        for each in self.improvements:
            rows.setdefault(each[:2], [*each[:2]]).append(_with_interval(*each[3:]))
        caption = (
            "The probability of improvement: the chance that a seed of the first setting beats one "
            f"of the second, on one of the {len(self.titles)} envs drawn at random, with a 95% "
            "Clopper-Pearson interval. A tie counts half."
        )
        return Table(["setting", "over", *self.across.measures], [*rows.values()], caption, 2)


def all_envs(study: Study) -> list[AllEnvs]:
    """One for each phase that has several envs."""
    found = {
        phase: Across([each for each in study.comparisons if each.runs[0].phase == phase])
        for phase in PHASES
    }
    return [AllEnvs(study, across, phase) for phase, across in found.items() if across.envs[1:]]


def csv_files(phases: Sequence[AllEnvs]) -> Iterator[Sheet]:
    for name, kind in ("aggregate", Aggregate), ("improvement", Improvement):
        rows = [(*row, own.phase) for own in phases for row in getattr(own, f"{name}s")]
        if phases:
            yield Sheet(name, None, pd.DataFrame(rows, columns=[*kind._fields, "phase"]))


def _with_interval(value: float, low: float | None, high: float | None) -> str:
    return number(value, 2) + ("" if low is None else f" {interval(low, high, 2)}")


def _titles(envs: Sequence[Comparison]) -> list[str]:
    """A short title for each env, without the settings that all of them share."""
    names = [env.name.removesuffix(TRAINING) for env in envs]
    words = [re.sub(r"^gymnasium env\.id=", "", name).split() for name in names]
    shared = {word for word in words[0] if "=" in word and all(word in own for own in words)}
    short = (" ".join(w.removeprefix("env.") for w in own if w not in shared) for own in words)
    return numbered(
        [env.caption.removesuffix(TRAINING) or own for env, own in zip(envs, short, strict=True)]
    )


def caveats(envs: Sequence[Comparison]) -> str:
    """The caveats for a caption over several envs. One that holds for only some names them."""
    said: dict[str, list[str]] = {}
    for env, title in zip(envs, _titles(envs), strict=True):
        for sentence in report_sentences.circumstances(env, across=True):
            said.setdefault(sentence, []).append(title)
    return " ".join(
        sentence if len(own) == len(envs) else f"{sentence[:-1]} ({', '.join(own)})."
        for sentence, own in said.items()
    )
