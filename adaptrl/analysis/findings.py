"""All the statistics of some runs. `report` and `figures` both take theirs from here."""

import functools
from collections.abc import Sequence

from adaptrl.analysis import posthoc, statistics, unequal_spreads
from adaptrl.analysis.comparisons import Comparison, ranking
from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import Contrast, Summary
from adaptrl.core.arrays import Array

MAX_POSTHOC = 500  # settings: they make 1.5 million rows


def _can_be_paired(*runs: Run) -> bool:
    """Whether the runs have the same seeds, and so can be paired. Imported runs never do."""
    seeds = {tuple(seed.number for seed in run.seeds) for run in runs}
    return len(seeds) == 1 and not any(run.is_imported for run in runs)


class MeasureStatistics:
    """The statistics of one measure over some runs. Lists and matrices are in the runs' order.

    `baseline` is the position of the run against which the others are tested. Those tests are
    paired by seed where the seeds match, unless `pairs` is false.
    """

    def __init__(
        self, runs: Sequence[Run], measure: str, baseline: int | None = None, pairs: bool = True
    ) -> None:
        self.samples = samples = [run.scores(measure) for run in runs]
        self.ranking = ranking(runs, measure)
        self.contrasts: dict[int, Contrast] = {}  # with the baseline
        if baseline is not None:
            others = [i for i in range(len(runs)) if i != baseline]
            paired = [pairs and _can_be_paired(runs[i], runs[baseline]) for i in others]
            tested = statistics.against_baseline(
                [samples[i] for i in others], samples[baseline], paired
            )
            self.contrasts = dict(zip(others, tested, strict=True))

    @functools.cached_property
    def summaries(self) -> list[Summary]:
        """Each run's descriptive statistics."""
        return [statistics.summarise(sample) for sample in self.samples]

    @functools.cached_property
    def verdict(self) -> unequal_spreads.Verdict | None:
        """Whether any runs differ, and which. None if they cannot be tested."""
        return unequal_spreads.verdict(self.samples)

    @property
    def pairs(self) -> Array | None:
        """The verdict's p for each pair of runs, unless they are too many to list."""
        return self.verdict.pairs if self.verdict and len(self.samples) <= MAX_POSTHOC else None

    @functools.cached_property
    def best(self) -> list[int]:
        """The positions of the best run, and of those that do not differ significantly from it."""
        return unequal_spreads.tied_with_best(self.ranking, self.samples, self.verdict)

    @functools.cached_property
    def posthoc(self) -> dict[str, Array]:
        """Pairwise p-values by the four tests of Lanzi and Loiacono, for equal variances."""
        return posthoc.posthoc(self.samples) if len(self.samples) <= MAX_POSTHOC else {}


class Findings:
    """All the statistics of one comparison: those of each measure, and the ANOVA of its curves."""

    def __init__(self, comparison: Comparison, baseline: int | None = None) -> None:
        self.comparison, self.baseline = comparison, baseline
        runs = comparison.runs
        self.measures = {
            name: MeasureStatistics(runs, name, baseline) for name in comparison.measures
        }
        curves = [run.sampled() for run in runs] if "curve" in self.measures else []
        self.curve_anova = unequal_spreads.curve_verdicts(curves)
