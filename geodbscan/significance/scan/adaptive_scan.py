"""The adaptive scan as a Monte Carlo test: each replicate has the same candidate zones."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...algorithms.algorithm import Clustering
from ...data.arrays import BoolArray, Float64Array, Int32Array, Int64Array
from ...engine.scan import (
    BATCH_SIZE,
    CandidateZones,
    ScanTotals,
    ZoneTier,
    add_block_counts,
    raise_max_scores,
    write_best_zones,
)
from ...neighbors.search import Footprint
from ...runtime import LastValueCache, Progress, run_in_chunks
from ..likelihood import ScanStatistics
from ..monte_carlo import SIMULATION_STAGE, MonteCarloTest
from .selection import select_clusters
from .sites import ScanSites
from .tiers import build_zone_tiers

_TOTAL_COUNT_BITS = 29  # Of all cases in fixed point. A replicate may have a few more.
_CENTERS_PER_CHUNK = 2048

type _Cases = tuple[Int64Array, Int32Array]  # Sites, and the fixed-point count at each.


class ScanZones(NamedTuple):
    """The zones of the scan's clusters."""

    sites: ScanSites
    site_labels: Int32Array

    def keep_clusters(self, keep_mask: BoolArray) -> ScanZones:
        kept = Clustering(self.site_labels, None, {}).keep_clusters(keep_mask)
        return ScanZones(self.sites, kept.labels)

    def compute_linkage_radii(self, progress: Progress) -> Float64Array:
        return self.sites.compute_linkage_radii(self.site_labels, progress)

    def trace_footprint(self, radii: Float64Array, progress: Progress) -> Footprint | None:
        return self.sites.trace_zones(self.site_labels, radii, progress)


class AdaptiveScan(MonteCarloTest):
    def __init__(self, sites: ScanSites, progress: Progress) -> None:
        """Build the candidate zones, and select the clusters of the observed cases."""
        progress.begin_stage("Listing candidate zones")
        self._sites = sites
        self._cache = LastValueCache()
        counts = sites.discounted_counts
        exponent = math.frexp(counts.case_totals.sum())[1] - _TOTAL_COUNT_BITS
        self._totals = ScanTotals(counts.case_totals, counts.case_shares, 2.0**exponent)
        self._tiers = build_zone_tiers(sites.search, counts.expected, progress)
        progress.begin_stage("Scanning")
        cases = np.arange(len(counts.cases)), self._to_fixed_point(counts.cases)
        best_zones = [self._find_best_zones(tier, cases, progress) for tier in self._tiers]
        site_labels, self._scores = select_clusters(self._tiers, best_zones, counts, progress)
        self.zones = ScanZones(sites, site_labels)

    def fit_observed(self, progress: Progress) -> tuple[Clustering, ScanStatistics]:
        site_labels = self.zones.site_labels
        statistics = self._sites.counts.score_zones(site_labels)._replace(scores=self._scores)
        return Clustering(site_labels[self._sites.point_sites], None, {}), statistics

    def simulate_max_scores(
        self, replicate_count: int, seed: int, progress: Progress
    ) -> Float64Array:
        max_scores = np.empty(replicate_count)

        def simulate_batch(start: int, stop: int) -> None:
            rngs = [np.random.default_rng([seed, number]) for number in range(start, stop)]
            replicates = [*map(self._resample, rngs)]
            max_scores[start:stop] = self._compute_max_scores(replicates, progress)

        def simulate_all() -> Float64Array:
            progress.begin_stage(SIMULATION_STAGE)
            run_in_chunks(simulate_batch, replicate_count, progress, BATCH_SIZE, BATCH_SIZE)
            return np.sort(max_scores)

        return self._cache.get_or_compute("replicates", simulate_all, (replicate_count, seed))

    def _to_fixed_point(self, counts: Float64Array) -> Int32Array:
        fixed_counts: Int32Array = np.rint(counts / self._totals.count_unit).astype(np.int32)
        return fixed_counts

    def _resample(self, rng: np.random.Generator) -> _Cases:
        sites, counts = self._sites.resample(rng)
        return sites, self._to_fixed_point(counts)

    def _find_best_zones(self, tier: ZoneTier, cases: _Cases, progress: Progress) -> CandidateZones:
        center_count = len(tier.neighbors)
        starts, stops = np.zeros((2, center_count), np.int64)
        best_zones = CandidateZones(np.zeros(center_count), np.arange(center_count), starts, stops)
        block_counts = _count_by_block(tier, [cases], 1)
        write_chunk = partial(write_best_zones, tier, self._totals, block_counts, best_zones)
        run_in_chunks(write_chunk, center_count, progress, 256, _CENTERS_PER_CHUNK)
        return best_zones

    def _compute_max_scores(self, replicates: list[_Cases], progress: Progress) -> Float64Array:
        max_scores = np.zeros(BATCH_SIZE)
        max_scores[len(replicates) :] = np.inf  # An unused lane must not lower the kernel's bound.
        zone_counts = np.empty(BATCH_SIZE, np.int32)
        for tier in self._tiers:
            block_counts = _count_by_block(tier, replicates, BATCH_SIZE)
            center_count = len(tier.neighbors)
            for start in range(0, center_count, _CENTERS_PER_CHUNK):
                progress.raise_if_cancelled()
                stop = min(start + _CENTERS_PER_CHUNK, center_count)
                raise_max_scores(
                    tier, self._totals, block_counts, zone_counts, max_scores, start, stop
                )
        return max_scores[: len(replicates)]


def _count_by_block(tier: ZoneTier, replicates: list[_Cases], lane_count: int) -> Int32Array:
    """Count the cases (blocks, `lane_count`), with one of `replicates` in each lane."""
    block_counts = np.zeros((len(tier.block_expected), lane_count), np.int32)
    for lane, (sites, counts) in enumerate(replicates):
        add_block_counts(tier.site_blocks, sites, counts, lane, block_counts)
    return block_counts
