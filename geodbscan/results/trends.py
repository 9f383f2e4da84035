"""The trend of each cluster's counts, and its test against the trend of all points."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import BoolArray, Float64Array, Int64Array
from ..data.columns import SIGNIFICANCE_LEVEL

# A growth rate requires this many points in total, and outside the peak period.
_MIN_RATE_POINTS = 20
_MIN_OFF_PEAK_POINTS = 5
_MIN_STEP_POINTS = 5  # For a comparison of two windows, which needs no rate.
_PRIOR_DEGREES_OF_FREEDOM = 8  # The dispersion has a floor, and so is known even from few periods.


class RelativeTrends(NamedTuple):
    """By cluster. All are null where it has too few points."""

    percentages: pa.Array
    p_values: pa.Array
    classes: pa.Array

    @classmethod
    def create_null(cls, cluster_count: int) -> RelativeTrends:
        numbers = pa.nulls(cluster_count, pa.float64())
        return cls(numbers, numbers, pa.nulls(cluster_count, pa.string()))


def compute_trends(counts: Int64Array, exposures: Float64Array) -> dict[str, pa.Array]:
    """Compute from `counts` (clusters, periods) the least-squares slope and the percent rate."""
    if len(exposures) < 2:
        return dict.fromkeys(("trend", "trend_pct"), pa.nulls(len(counts), pa.float64()))
    x = np.arange(len(exposures), dtype=np.float64) - (len(exposures) - 1) / 2
    has_rate = _mark_rate_clusters(counts)
    rates = np.full(len(counts), np.nan)
    rate_counts = counts[has_rate]
    rates[has_rate] = _fit_poisson_slopes(rate_counts @ x / rate_counts.sum(axis=1), x, exposures)
    return {
        "trend": pa.array((counts / exposures) @ x / (x @ x)),
        "trend_pct": pa.array(100 * np.expm1(rates), mask=~has_rate),
    }


def compare_period_trends(
    counts: Int64Array, totals: Int64Array, stack_sizes: Float64Array
) -> RelativeTrends:
    """Test each cluster's share of the `totals` of all points for a log-linear trend.

    `stack_sizes` gives by cluster the mean number of rows that share a point's location and time.
    """
    x = np.arange(len(totals), dtype=np.float64)
    return _test_shares(counts, totals, x, stack_sizes, _mark_rate_clusters(counts))


def compare_windows(
    counts: Int64Array, totals: Int64Array, stack_sizes: Float64Array
) -> RelativeTrends:
    """Test each cluster's share for a step between the first and the second half of the bins."""
    x = np.repeat([0.0, 1.0], len(totals) // 2)
    return _test_shares(counts, totals, x, stack_sizes, counts.sum(axis=1) >= _MIN_STEP_POINTS)


def _mark_rate_clusters(counts: Int64Array) -> BoolArray:
    totals = counts.sum(axis=1)
    off_peak_totals = totals - counts.max(axis=1, initial=0)
    mask: BoolArray = (totals >= _MIN_RATE_POINTS) & (off_peak_totals >= _MIN_OFF_PEAK_POINTS)
    return mask


def _test_shares(
    counts: Int64Array,
    totals: Int64Array,
    x: Float64Array,
    stack_sizes: Float64Array,
    test_mask: BoolArray,
) -> RelativeTrends:
    """Run a quasi-Poisson likelihood ratio test on `x`, with the `totals` as exposures."""
    x = x[totals > 0]
    if not (test_mask.any() and len(x) and np.ptp(x)):
        return RelativeTrends.create_null(len(counts))
    counts = counts[test_mask][:, totals > 0]
    shares = totals[totals > 0] / totals.sum()
    x = x - shares @ x
    sizes = counts.sum(axis=1)
    # Half a point of average time keeps the slope finite if all lie at one end.
    means = counts @ x / (sizes + 0.5)
    slopes = _fit_poisson_slopes(means, x, shares)
    log_rates = np.outer(slopes, x)
    max_log_rates = log_rates.max(axis=1)
    fitted = shares * np.exp(log_rates - max_log_rates[:, None])
    log_normalizers = np.log(fitted.sum(axis=1)) + max_log_rates
    deviances = (2 * sizes * (slopes * means - log_normalizers)).clip(0)
    fitted *= (sizes / fitted.sum(axis=1))[:, None]
    # A cluster that holds most points cannot differ much from all of them.
    outside_shares = np.maximum(1 - sizes / totals.sum(), 1 / totals.sum())
    residual_count = len(x) - 2
    residuals = np.square(counts - fitted) / np.maximum(fitted, 1)
    dispersions = residuals.sum(axis=1) / outside_shares / max(residual_count, 1)
    dispersions = np.maximum(dispersions, np.median(dispersions)) * (residual_count > 0)
    variances = np.maximum(dispersions, stack_sizes[test_mask]) * outside_shares
    degrees_of_freedom = len(counts) * residual_count + _PRIOR_DEGREES_OF_FREEDOM
    p_values = _compute_t_test_p_values(deviances / variances, degrees_of_freedom)
    directions = np.where(slopes > 0, "rising", "falling")
    classes = np.where(_mark_discoveries(p_values), directions, "steady")
    indices = pa.array(np.cumsum(test_mask) - 1, mask=~test_mask)
    columns = 100 * np.expm1(slopes), p_values, classes
    return RelativeTrends._make(pa.array(column).take(indices) for column in columns)


def _compute_t_test_p_values(squared_t: Float64Array, degrees_of_freedom: int) -> Float64Array:
    """Compute two-sided p-values by Wallace's normalizing transformation of Student's t."""
    factor = (8 * degrees_of_freedom + 1) / (8 * degrees_of_freedom + 3)
    z = factor * np.sqrt(degrees_of_freedom * np.log1p(squared_t / degrees_of_freedom))
    return np.array([*map(math.erfc, z / math.sqrt(2))])


def _mark_discoveries(p_values: Float64Array) -> BoolArray:
    """Mark the p-values that the Benjamini-Hochberg procedure rejects."""
    sorted_p_values = np.sort(p_values)
    limits = SIGNIFICANCE_LEVEL * np.arange(1, len(p_values) + 1) / len(p_values)
    mask: BoolArray = p_values <= sorted_p_values[sorted_p_values <= limits].max(initial=-1)
    return mask


def _fit_poisson_slopes(
    observed_means: Float64Array, x: Float64Array, exposures: Float64Array
) -> Float64Array:
    """Fit the slope of a Poisson regression on `x` for each cluster.

    At that slope, the count-weighted mean of `x` equals the cluster's entry of `observed_means`.
    """
    slopes = np.zeros(len(observed_means))
    unconverged = np.arange(len(observed_means))
    base_step = 2 / np.ptp(x)  # Under uneven exposures, a full Newton step can overshoot.
    for _ in range(200):
        log_rates = np.outer(slopes[unconverged], x)
        fitted = exposures * np.exp(log_rates - log_rates.max(axis=1, keepdims=True))
        fitted /= fitted.sum(axis=1, keepdims=True)
        means = fitted @ x
        steps = (observed_means[unconverged] - means) / (fitted @ (x * x) - means * means)
        max_steps = np.maximum(base_step, np.abs(slopes[unconverged]) / 2)
        slopes[unconverged] += steps.clip(-max_steps, max_steps)
        unconverged = unconverged[np.abs(steps) > 1e-9 / len(x)]
        if not len(unconverged):
            break
    return slopes
