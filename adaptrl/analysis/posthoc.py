"""The four post hoc tests of Lanzi and Loiacono, and letters for groups that do not differ."""

import string
from collections.abc import Sequence

import numpy as np
import scipy

from adaptrl.analysis import studentized_range
from adaptrl.analysis.statistics import ALPHA, why_untestable
from adaptrl.core.arrays import Array

TESTS = {"tukey": "Tukey", "scheffe": "Scheffé", "bonferroni": "Bonferroni", "snk": "SNK"}


def posthoc(samples: Sequence[Array]) -> dict[str, Array]:
    """For each of `TESTS`, the symmetric matrix of corrected p-values. Empty if untestable.

    All four use the variance pooled over the samples, and Kramer's rule for unequal counts.
    """
    if why_untestable(samples):
        return {}
    k = len(samples)
    means = np.array([x.mean() for x in samples])
    counts = np.array([len(x) for x in samples])
    df = int(counts.sum()) - k
    variance = sum(x.var() * len(x) for x in samples) / df
    order = np.argsort(means, kind="stable")
    low, high = np.triu_indices(k, 1)  # ranks
    a, b = order[low], order[high]
    t = (means[b] - means[a]) / np.sqrt(variance * (1 / counts[a] + 1 / counts[b]))
    by_pair = {
        "tukey": studentized_range.tail(t * np.sqrt(2), k, df),
        "scheffe": scipy.stats.f.sf(t**2 / (k - 1), k - 1, df),
        "bonferroni": np.minimum(2 * scipy.stats.t.sf(t, df) * len(t), 1),
        "snk": _newman_keuls(t * np.sqrt(2), low, high, df),
    }
    matrices = {test: np.ones((k, k)) for test in TESTS}
    for test, p in by_pair.items():
        matrices[test][a, b] = matrices[test][b, a] = p
    return matrices


def _newman_keuls(q: Array, low: Array, high: Array, df: int) -> Array:
    """Test each pair as a range of the means that it spans.

    A pair differs only if every range around it does, so its p is the largest of theirs.
    """
    k = int(high.max()) + 1
    p = np.zeros((k, k))
    for span in range(2, k + 1):
        pairs = high - low + 1 == span
        p[low[pairs], high[pairs]] = studentized_range.tail(q[pairs], span, df)
    p = np.maximum.accumulate(p, axis=0)
    return np.maximum.accumulate(p[:, ::-1], axis=1)[:, ::-1][low, high]


def groups(p: Array, ranking: Sequence[int]) -> list[list[int]]:
    """Group the samples, best first, so that two share a group exactly if they do not differ."""
    alike = (p >= ALPHA)[np.ix_(ranking, ranking)]
    ungrouped = alike.copy()  # the pairs that do not differ, and share no group yet
    result = []
    for first in range(len(ranking)):
        while ungrouped[first].any():
            second = int(ungrouped[first].argmax())
            members = {first, second}
            may_join = alike[first] & alike[second]
            for candidate in (*range(first, len(ranking)), *range(first)):
                if may_join[candidate]:
                    members.add(candidate)
                    may_join &= alike[candidate]
            ranks = sorted(members)
            ungrouped[np.ix_(ranks, ranks)] = False
            result.append([int(ranking[rank]) for rank in ranks])
    return result


def letters(p: Array, ranking: Sequence[int]) -> list[str]:
    """The compact letter display: for each sample, the names of its `groups`.

    Group `a` holds the best sample, and `c–f` means c, d, e and f. Over 26 groups are numbered.
    """
    all_groups = groups(p, ranking)
    ranges: list[list[list[int]]] = [[] for _ in ranking]  # by sample: its consecutive groups
    for number, group in enumerate(all_groups):
        for sample in group:
            if ranges[sample] and ranges[sample][-1][-1] == number - 1:
                ranges[sample][-1].append(number)
            else:
                ranges[sample].append([number])

    def spelt(numbers: list[int]) -> str:
        if len(all_groups) <= len(string.ascii_lowercase):
            names = [string.ascii_lowercase[n] for n in numbers]
            is_short = len(names) <= 3
        else:
            names = [str(n + 1) for n in numbers]
            is_short = len(names) == 1
        return "".join(names) if is_short else f"{names[0]}–{names[-1]}"

    return [", ".join(map(spelt, of_sample)) for of_sample in ranges]
