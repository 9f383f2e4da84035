"""The rows that move together in a replicate, and how much each counts in the test statistic.

A unit's rows are not independent evidence, and a tall stack is in every replicate. Counted in
full, it would hide all real clusters, so the statistic discounts its rows.
"""

from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int64Array
from ..engine.point_set import hash_rows
from ..engine.shuffle import shuffle_pool_heads
from ..neighbors.search import NeighborSearch
from ..runtime import Progress
from .groups import expand_ranges, sum_by_group

_KNEE_QUANTILE = 0.95


class SamplingUnits(NamedTuple):
    first_points: Int64Array  # By unit.
    point_units: Int64Array  # By point.

    @property
    def has_stacks(self) -> bool:
        return len(self.first_points) < len(self.point_units)

    def sum_by_unit(self, amounts: AnyArray | None = None) -> Float64Array:
        """Sum `amounts`, which are by point, or count the points without them."""
        return sum_by_group(self.point_units, amounts)


def find_stacks(search: NeighborSearch, progress: Progress) -> SamplingUnits:
    """Find the points that share a location, group and time. Row order does not affect theirs."""
    points = search.points
    keys = search.compute_location_keys(progress)
    keys = keys ^ hash_rows(np.zeros(len(keys)), points.groups, points.times)
    _, first_points, point_units = np.unique(keys, return_index=True, return_inverse=True)
    return SamplingUnits(first_points, point_units)


def find_sampling_units(
    search: NeighborSearch, has_independent_rows: bool, progress: Progress
) -> SamplingUnits:
    if has_independent_rows:
        return SamplingUnits(np.arange(len(search)), np.arange(len(search)))
    return find_stacks(search, progress)


def compute_size_discounts(unit_totals: Float64Array) -> Float64Array:
    """Compute the factor on each unit's total that makes it logarithmic above the 95th percentile.

    The factors are scaled so that a sum of discounted totals has Poisson variance.
    """
    is_positive = unit_totals > 0
    if not is_positive.any():
        return np.ones(len(unit_totals))
    knee = np.quantile(unit_totals[is_positive], _KNEE_QUANTILE, method="lower")
    multiples = np.maximum(unit_totals / knee, 1)
    factors = (1 + np.log(multiples)) / multiples
    damped_totals = unit_totals * factors
    discounts: Float64Array = factors * damped_totals.sum() / np.square(damped_totals).sum()
    return discounts


def compute_correlation_discounts(sizes: Float64Array, case_counts: Float64Array) -> Float64Array:
    """Compute 1 / design effect for units of `sizes` rows, from their intraclass correlation.

    Of two estimates the higher is used: one from the variance within units, and one from pairs
    of rows, which a single tall stack dominates.
    """
    case_share = case_counts.sum() / sizes.sum()
    variance = case_share * (1 - case_share)
    pair_count = (sizes * (sizes - 1)).sum()
    if not pair_count:
        return np.ones(len(sizes))
    within_variance = (case_counts * (1 - case_counts / sizes)).sum() / (sizes - 1).sum()
    squared_residuals = case_counts * (1 - 2 * case_share) + sizes * case_share**2
    covariance = ((case_counts - sizes * case_share) ** 2 - squared_residuals).sum() / pair_count
    correlation = np.clip(max(variance - within_variance, covariance) / variance, 0, 1)
    discounts: Float64Array = 1 / (1 + (sizes - 1) * correlation)
    return discounts


class PooledShuffle:
    """Permutes units within pools: those of one stratum whose sizes are within half an octave."""

    def __init__(self, strata: AnyArray, sizes: Float64Array, moving_mask: AnyArray) -> None:
        """Prepare to draw a target for each unit of `moving_mask`. Their order is `sources`."""
        size_classes = np.rint(2 * np.log2(sizes / sizes.min())).astype(np.int64)
        pools = np.unique(strata.astype(np.int64) << 32 | size_classes, return_inverse=True)[1]
        self._units = np.argsort(pools, kind="stable").astype(np.int32)
        self.sources = self._units[moving_mask[self._units]]
        self._pool_starts = np.append(0, np.cumsum(np.bincount(pools)))
        self._head_sizes = np.bincount(pools[moving_mask], minlength=pools.max() + 1)
        _, self._head_indices = expand_ranges(
            self._head_sizes, self._pool_starts[:-1], self._head_sizes
        )

    def draw_targets(self, rng: np.random.Generator) -> Int64Array:
        """Draw distinct units, one from the pool of each of `sources`."""
        units = self._units.copy()
        uniforms = rng.random(len(self.sources))
        shuffle_pool_heads(units, self._pool_starts, self._head_sizes, uniforms)
        return units[self._head_indices].astype(np.int64)


class SiteSampler:
    """Draws sites of given groups, with probabilities in proportion to their weights."""

    def __init__(self, site_groups: AnyArray, site_weights: Float64Array) -> None:
        self._sites = np.argsort(site_groups, kind="stable")
        self._running_weights = np.cumsum(site_weights[self._sites])
        self._group_weights = sum_by_group(site_groups, site_weights)
        self._group_stops = np.cumsum(np.bincount(site_groups))
        self._group_offsets = np.append(0, self._running_weights[self._group_stops[:-1] - 1])

    def draw_sites(self, rng: np.random.Generator, groups: AnyArray) -> Int64Array:
        """Draw a site for each entry of `groups`."""
        offsets = (
            self._group_offsets[groups] + rng.random(len(groups)) * self._group_weights[groups]
        )
        positions = self._running_weights.searchsorted(offsets, "right")
        sites: Int64Array = self._sites[np.minimum(positions, self._group_stops[groups] - 1)]
        return sites
