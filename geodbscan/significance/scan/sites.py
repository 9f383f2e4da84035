"""A null model as the scan sees it: fixed sites, and a way to resample their cases."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from ...data.arrays import Float64Array, Int32Array, Int64Array
from ...neighbors.search import Footprint, LineSegments, NeighborSearch
from ...runtime import Progress
from ..groups import get_groups, sum_by_group
from ..likelihood import ScanStatistics, score_counts
from ..sampling_units import SamplingUnits, SiteSampler, compute_size_discounts

_LINKED_SITE_COUNT = 3  # A zone's outline links each site to this many, itself included.


class SiteCounts:
    """The cases and the weight of each site. Cases are expected in proportion to weight."""

    def __init__(
        self, groups: Int32Array, cases: Float64Array, weights: Float64Array, is_bernoulli: bool
    ) -> None:
        """With `is_bernoulli`, `weights` count the cases and controls."""
        self.groups = groups
        self.cases = cases
        self.case_totals = sum_by_group(groups, cases)
        rates = self.case_totals / np.maximum(sum_by_group(groups, weights), np.finfo(float).tiny)
        self.case_shares = rates * is_bernoulli
        self.expected = weights * rates[groups]

    def score_zones(self, site_labels: Int32Array) -> ScanStatistics:
        """Score disjoint zones, where the label -1 is in none."""
        zone_groups = np.zeros(site_labels.max() + 2, np.int32)
        zone_groups[site_labels + 1] = self.groups
        return score_counts(
            sum_by_group(site_labels + 1, self.cases)[1:],
            sum_by_group(site_labels + 1, self.expected)[1:],
            self.case_totals[zone_groups[1:]],
            self.case_shares[zone_groups[1:]],
        )


class ScanSites(ABC):
    has_points_at_sites = True  # Otherwise a site only stands for them, as a census unit does.

    def __init__(
        self,
        search: NeighborSearch,
        point_sites: Int64Array,
        counts: SiteCounts,
        discounted_counts: SiteCounts,
    ) -> None:
        """Store the `search` among the sites, and the site of each prepared point."""
        self.search = search
        self.point_sites = point_sites
        self.counts = counts
        self.discounted_counts = discounted_counts

    @abstractmethod
    def resample(self, rng: np.random.Generator) -> tuple[Int64Array, Float64Array]:
        """Sample a replicate: sites, which may repeat, and the discounted cases at each."""

    def compute_linkage_radii(self, site_labels: Int32Array, progress: Progress) -> Float64Array:
        """Compute, by zone, the radius that links each of its sites to the few nearest."""
        sites = np.flatnonzero(site_labels >= 0)
        labels = site_labels[sites]
        search = self.search.subset(sites)
        # In a zone with fewer sites, each weighs more.
        weights = np.maximum(_LINKED_SITE_COUNT / np.bincount(labels), 1)[labels]
        search = search.with_points(replace(search.points, groups=labels, weights=weights))
        distances = search.compute_core_distances(_LINKED_SITE_COUNT, progress)
        radii = np.zeros(labels.max() + 1)
        np.maximum.at(radii, labels, np.nan_to_num(distances, posinf=0))
        return radii

    def trace_zones(
        self, site_labels: Int32Array, radii: Float64Array, progress: Progress
    ) -> Footprint | None:
        """Trace what the zones cover, or return None if only their members show that."""
        if not self.has_points_at_sites:
            return None
        if footprint := self.search.trace_footprint(site_labels, radii, progress):
            return footprint
        sites = np.flatnonzero(site_labels >= 0)
        points = self.search.points
        ends = np.column_stack([sites, sites])
        return Footprint(LineSegments(points.x, points.y, ends, site_labels[sites]))


class WholeUnitSites(ScanSites):
    """Sites that each sampling unit is dealt to whole, in proportion to their weights."""

    def __init__(
        self,
        search: NeighborSearch,
        point_sites: Int64Array,
        point_counts: Float64Array,
        units: SamplingUnits,
    ) -> None:
        groups = get_groups(search.points)
        unit_sites = point_sites[units.first_points]
        unit_totals = units.sum_by_unit(point_counts)
        self._unit_groups = groups[unit_sites]
        self._unit_counts = unit_totals * compute_size_discounts(unit_totals)
        self._sampler = SiteSampler(groups, search.weights)
        counts, discounted_counts = (
            SiteCounts(groups, sum_by_group(unit_sites, totals, len(search)), search.weights, False)
            for totals in (unit_totals, self._unit_counts)
        )
        super().__init__(search, point_sites, counts, discounted_counts)

    def resample(self, rng: np.random.Generator) -> tuple[Int64Array, Float64Array]:
        return self._sampler.draw_sites(rng, self._unit_groups), self._unit_counts
