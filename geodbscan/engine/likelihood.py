"""Kulldorff's log-likelihood ratio of a zone against the rest of its group."""

import math

from ..data.arrays import Float64Array
from .jit import inline_kernel, kernel


@inline_kernel
def _compute_log_term(count: float, expected: float) -> float:
    """Compute count · ln(count / expected), which is 0 for a count of 0."""
    return count * math.log(count / expected) if count > 0 else 0.0


@inline_kernel
def compute_llr(observed: float, expected: float, case_total: float, case_share: float) -> float:
    """Compute the log-likelihood ratio, which is 0 unless `observed` exceeds `expected`.

    `case_share` is the share of cases among all rows in the Bernoulli model, and 0 in the Poisson
    model, which is its limit.
    """
    if not (observed > expected * (1 + 1e-9) and expected < case_total):
        return 0.0
    llr = _compute_log_term(observed, expected)
    llr += _compute_log_term(case_total - observed, case_total - expected)
    if 0 < case_share < 1:
        excess = observed - expected
        controls_per_case = 1 / case_share - 1
        inner_controls = expected * controls_per_case
        outer_controls = (case_total - expected) * controls_per_case
        llr += _compute_log_term(inner_controls - excess, inner_controls)
        llr += _compute_log_term(outer_controls + excess, outer_controls)
    return llr


@inline_kernel
def may_exceed_llr(
    observed: float, expected: float, case_total: float, case_share: float, min_llr: float
) -> bool:
    """Check, without a logarithm, whether `compute_llr` can exceed `min_llr`.

    The bound is half of Pearson's chi-squared, times a factor for the skewness.
    """
    excess = max(observed - expected, 0.0)
    scaled_variance = expected * (1 - case_share) * (case_total - expected)
    skew_factor = case_total * (1 + case_share) + expected
    return excess * excess * skew_factor > 2 * min_llr * scaled_variance


@kernel
def write_llr(
    observed: Float64Array,
    expected: Float64Array,
    case_totals: Float64Array,
    case_shares: Float64Array,
    llr: Float64Array,
) -> None:
    """Write `compute_llr` of each entry to `llr`."""
    for zone in range(len(llr)):
        llr[zone] = compute_llr(
            observed[zone], expected[zone], case_totals[zone], case_shares[zone]
        )
