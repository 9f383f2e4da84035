"""The statistics of zones: Kulldorff's log-likelihood ratio, and the relative risk."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array
from ..engine.likelihood import write_llr


class ScanStatistics(NamedTuple):
    """By cluster, for its zone."""

    observed: Float64Array
    expected: Float64Array
    case_totals: Float64Array  # In its whole group.
    llr: Float64Array
    scores: Float64Array  # What replicates are compared with: the llr of discounted counts.

    @classmethod
    def create_empty(cls) -> ScanStatistics:
        return cls(*np.empty((len(cls._fields), 0)))

    def select_clusters(self, clusters: AnyArray) -> ScanStatistics:
        return ScanStatistics._make(column[clusters] for column in self)

    def compute_relative_risks(self) -> Float64Array:
        """Compute the risk inside over that outside, which is NaN if no case is outside."""
        outside_counts = self.case_totals - self.observed
        outside_counts[outside_counts <= 1e-9 * self.case_totals] = np.nan
        return self.observed / self.expected * (self.case_totals - self.expected) / outside_counts


def score_counts(
    observed: Float64Array,
    expected: Float64Array,
    case_totals: Float64Array,
    case_shares: Float64Array | None = None,
) -> ScanStatistics:
    """Score each zone against the rest of its group, which has `case_totals` with it.

    The model is Poisson, or with `case_shares`, the share of cases among its rows, Bernoulli.
    """
    llr = np.empty(len(observed))
    if case_shares is None:
        case_shares = np.zeros(len(observed))
    write_llr(observed, expected, case_totals, case_shares, llr)
    return ScanStatistics(observed, expected, case_totals, llr, llr)
