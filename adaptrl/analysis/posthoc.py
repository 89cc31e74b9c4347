"""The four post hoc tests of Lanzi and Loiacono, and the groups that they cannot tell apart."""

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
    means, counts = np.array([x.mean() for x in samples]), np.array([len(x) for x in samples])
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
    lacking, found = alike.copy(), []
    for first in range(len(ranking)):
        while lacking[first].any():
            members = {first, int(lacking[first].argmax())}
            fitting = alike[first] & alike[lacking[first].argmax()]
            for other in (*range(first, len(ranking)), *range(first)):
                if fitting[other]:
                    members.add(other)
                    fitting &= alike[other]
            lacking[np.ix_([*members], [*members])] = False
            found.append([int(ranking[place]) for place in sorted(members)])
    return found


def letters(p: Array, ranking: Sequence[int]) -> list[str]:
    """For each sample, its groups: `a` holds the first of `ranking`, and `c–f` is c, d, e and f."""
    found = groups(p, ranking)
    stretches: list[list[list[int]]] = [[] for _ in ranking]
    for number, group in enumerate(found):
        for own in (stretches[sample] for sample in group):
            if not own or own[-1][-1] != number - 1:
                own.append([])
            own[-1].append(number)
    are_few = len(found) <= len(string.ascii_lowercase)

    def spelt(stretch: list[int]) -> str:
        names = [string.ascii_lowercase[n] if are_few else str(n + 1) for n in stretch]
        return "".join(names) if len(names) <= (3 if are_few else 1) else f"{names[0]}–{names[-1]}"

    return [", ".join(map(spelt, own)) for own in stretches]
