"""Cases against a population: a replicate deals the cases to the sites by their populations."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..algorithms.algorithm import Clustering
from ..data.arrays import AnyArray, Float64Array, Int64Array
from ..data.layer import Layer
from ..data.overlay import reproject_coordinates
from ..engine.point_set import PointSet
from ..errors import DataError
from ..formatting import mention_option
from ..neighbors.search import NeighborSearch
from ..preprocessing.prepared import PreparedPoints
from ..preprocessing.row_filters import RowFilter
from ..runtime import Progress
from .census_units import match_census_units, read_populations
from .groups import copy_sites_to_groups, get_groups, sum_by_group
from .likelihood import ScanStatistics, score_counts
from .null_model import FixedSiteModel, NullModel, NullModelFactory, Replicate, Zones
from .sampling_units import SamplingUnits, SiteSampler, compute_size_discounts, find_stacks
from .scan.sites import ScanSites, SiteCounts, WholeUnitSites


class _MultinomialSampler:
    """Deals the cases of each group one by one."""

    def __init__(self, sites: NeighborSearch, case_counts: Float64Array) -> None:
        groups = get_groups(sites.points)
        order = np.argsort(groups, kind="stable")
        sites_by_group = np.split(order, np.cumsum(np.bincount(groups))[:-1])
        case_totals = sum_by_group(groups, case_counts)
        populations = sites.weights
        self._site_count = len(sites)
        self._multinomials = [
            (indices, round(case_total), populations[indices] / populations[indices].sum())
            for indices, case_total in zip(sites_by_group, case_totals, strict=True)
            if case_total
        ]

    def draw_counts(self, rng: np.random.Generator) -> Float64Array:
        case_counts = np.zeros(self._site_count)
        for indices, case_total, probabilities in self._multinomials:
            case_counts[indices] = rng.multinomial(case_total, probabilities)
        return case_counts


class _MultinomialSites(ScanSites):
    """The distinct locations of `sites`, to which single cases are dealt."""

    def __init__(
        self,
        sites: NeighborSearch,
        case_counts: Float64Array,
        point_sites: AnyArray,
        progress: Progress,
    ) -> None:
        stacks = find_stacks(sites, progress)
        search = sites.subset(stacks.first_points)
        populations = stacks.sum_by_unit(sites.weights)
        search = search.with_points(replace(search.points, weights=populations))
        case_counts = stacks.sum_by_unit(case_counts)
        counts = SiteCounts(get_groups(search.points), case_counts, populations, False)
        super().__init__(search, stacks.point_units[point_sites], counts, counts)
        self._sampler = _MultinomialSampler(search, case_counts)

    def resample(self, rng: np.random.Generator) -> tuple[Int64Array, Float64Array]:
        case_counts = self._sampler.draw_counts(rng)
        sites = np.flatnonzero(case_counts)
        return sites, case_counts[sites]


class PopulationModel(FixedSiteModel):
    """The weights of its sites are their populations. A replicate deals single cases."""

    def __init__(self, sites: NeighborSearch, case_counts: Float64Array) -> None:
        observed_search = sites.with_points(replace(sites.points, weights=case_counts))
        super().__init__(Replicate(observed_search, np.arange(len(sites)), case_counts), sites)
        self._sampler = _MultinomialSampler(sites, case_counts)
        self._case_totals = sum_by_group(self._site_groups, case_counts)
        self._discounted_totals = self._case_totals

    def resample(self, rng: np.random.Generator, eps: float) -> Replicate:
        case_counts = self._sampler.draw_counts(rng)
        return self._build_replicate(case_counts, case_counts)

    def _build_replicate(self, counts: Float64Array, discounted_counts: Float64Array) -> Replicate:
        search = self.sites.with_points(replace(self.sites.points, weights=counts))
        return Replicate(search, self.observed.sites, discounted_counts)

    def compute_expected(
        self, replicate: Replicate, eps: float, progress: Progress
    ) -> Float64Array:
        case_totals = self._case_totals[self._site_groups]
        return self._compute_weight_shares(replicate, eps, progress) * case_totals

    def score_zones(self, zones: Zones, is_discounted: bool, progress: Progress) -> ScanStatistics:
        replicate = zones.replicate
        case_counts = replicate.site_counts if is_discounted else replicate.search.points.weights
        assert case_counts is not None
        populations, observed = self._get_zone_index(zones.eps, progress).compute_totals(
            zones.cores, zones.labels, case_counts
        )
        groups = zones.find_groups()
        case_totals = (self._discounted_totals if is_discounted else self._case_totals)[groups]
        expected = case_totals * populations / self._group_weights[groups]
        return score_counts(observed, expected, case_totals)

    def build_scan_sites(self, progress: Progress) -> ScanSites:
        case_counts = self.observed.search.weights
        return _MultinomialSites(self.sites, case_counts, self.observed.sites, progress)


class CensusModel(PopulationModel):
    """Its sites are census units. A replicate deals whole `stacks` of points, if it has any."""

    def __init__(
        self,
        sites: NeighborSearch,
        point_sites: Int64Array,
        point_counts: Float64Array,
        stacks: SamplingUnits | None,
    ) -> None:
        super().__init__(sites, sum_by_group(point_sites, point_counts, len(sites)))
        self._point_sites = point_sites
        self._point_counts = point_counts
        self._stacks = stacks
        if stacks is None:
            return
        stack_sites = point_sites[stacks.first_points]
        self._stack_groups = self._site_groups[stack_sites]
        self._stack_counts = stacks.sum_by_unit(point_counts)
        self._discounted_counts = self._stack_counts * compute_size_discounts(self._stack_counts)
        self._discounted_totals = sum_by_group(self._stack_groups, self._discounted_counts)
        self._site_sampler = SiteSampler(self._site_groups, sites.weights)
        self.observed = self._deal_stacks(stack_sites)

    def resample(self, rng: np.random.Generator, eps: float) -> Replicate:
        if self._stacks is None:
            return super().resample(rng, eps)
        return self._deal_stacks(self._site_sampler.draw_sites(rng, self._stack_groups))

    def _deal_stacks(self, stack_sites: Int64Array) -> Replicate:
        return self._build_replicate(
            sum_by_group(stack_sites, self._stack_counts, len(self.sites)),
            sum_by_group(stack_sites, self._discounted_counts, len(self.sites)),
        )

    def build_scan_sites(self, progress: Progress) -> ScanSites:
        scan_sites: ScanSites
        if self._stacks is None:
            case_counts = self.observed.search.weights
            scan_sites = _MultinomialSites(self.sites, case_counts, self._point_sites, progress)
        else:
            scan_sites = WholeUnitSites(
                self.sites, self._point_sites, self._point_counts, self._stacks
            )
        scan_sites.has_points_at_sites = False
        return scan_sites

    def map_to_rows(
        self, clustering: Clustering, statistics: ScanStatistics
    ) -> tuple[Clustering, ScanStatistics]:
        assert clustering.is_core is not None
        labels = clustering.labels[self._point_sites]
        clustering = Clustering(labels, clustering.is_core[self._point_sites], {})
        # A cluster of sites without cases, whose neighbors all went to others, has no rows.
        has_rows = np.bincount(labels + 1, minlength=len(statistics.llr) + 1)[1:] > 0
        return clustering.keep_clusters(has_rows), statistics.select_clusters(has_rows)

    def map_from_rows(self, points: AnyArray) -> AnyArray:
        return self._point_sites.take(points)


class PopulationFactory(NullModelFactory):
    @functools.cached_property
    def _populations(self) -> Float64Array:
        """By row of the population layer, or without one of the input."""
        assert self.settings.population
        return read_populations(self.null_model_layer or self.layer, self.settings.population)

    @functools.cached_property
    def _row_units(self) -> Int64Array:
        assert self.null_model_layer
        return match_census_units(self.layer, self.null_model_layer, self.progress)

    def list_row_filters(self) -> Iterator[RowFilter]:
        is_unpopulated = np.isnan(self._populations)
        if self.null_model_layer is None:
            yield RowFilter(is_unpopulated, "without a population")
            return
        yield RowFilter(self._row_units < 0, f"in no place of {self.null_model_layer.name}")
        yield RowFilter(is_unpopulated[self._row_units], "in places without a population")

    def build_model(
        self, prepared: PreparedPoints, search: NeighborSearch
    ) -> tuple[PreparedPoints, NullModel]:
        case_counts = search.weights
        fractional_counts = case_counts[case_counts % 1 > 0]
        if len(fractional_counts):
            raise DataError(
                f"Against a population, {mention_option('weight')} must count whole cases, and not "
                f"{fractional_counts[0]:g}: round it."
            )
        if self.null_model_layer is not None:
            return self._build_census_model(prepared, search, self.null_model_layer)
        site_points = replace(
            prepared.points, weights=prepared.take_point_values(self._populations)
        )
        return prepared, PopulationModel(search.with_points(site_points), case_counts)

    def _build_census_model(
        self, prepared: PreparedPoints, search: NeighborSearch, census_layer: Layer
    ) -> tuple[PreparedPoints, NullModel]:
        """Move the points to the centers of their units, each of which is a site of every group."""
        points = prepared.points
        if points.surface.is_curved:
            x, y, _ = census_layer.lonlat
        else:
            x, y = reproject_coordinates(self.layer, census_layer)
        populated = np.flatnonzero(np.isfinite(self._populations + x + y))
        units = PointSet(x[populated], y[populated], points.surface, self._populations[populated])
        point_units = populated.searchsorted(prepared.take_point_values(self._row_units))
        unit_search = self.distance.create_search(units, census_layer, populated)
        sites, point_sites = copy_sites_to_groups(unit_search, point_units, points)
        stacks = None if self.settings.independent_rows else find_stacks(search, self.progress)
        moved_points = replace(points, x=units.x[point_units], y=units.y[point_units])
        model = CensusModel(sites, point_sites, search.weights, stacks)
        return replace(prepared, points=moved_points), model


FACTORY = PopulationFactory
