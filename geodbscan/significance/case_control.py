"""Cases against controls: a replicate permutes the cases among the locations."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int64Array
from ..data.arrow import to_numpy
from ..errors import DataError
from ..formatting import mention_option
from ..neighbors.search import NeighborSearch
from ..preprocessing.prepared import PreparedPoints
from ..preprocessing.row_filters import RowFilter
from ..read.where import evaluate_condition
from ..runtime import Progress
from .groups import expand_ranges, get_groups, permute_within_groups, sum_by_group
from .likelihood import ScanStatistics, score_counts
from .null_model import FixedSiteModel, NullModel, NullModelFactory, Replicate, Zones
from .sampling_units import (
    PooledShuffle,
    SamplingUnits,
    compute_correlation_discounts,
    find_sampling_units,
    find_stacks,
)
from .scan.sites import ScanSites, SiteCounts


class CaseControlModel(FixedSiteModel):
    """Its sites are the rows. A replicate gives each unit the share of cases of another."""

    def __init__(self, sites: NeighborSearch, case_mask: BoolArray, units: SamplingUnits) -> None:
        cases = np.flatnonzero(case_mask)
        super().__init__(Replicate(sites.subset(cases), cases, case_mask), sites)
        self._case_mask = case_mask
        self._units = units
        self._discounts: Float64Array | None = None  # By row.
        if not units.has_stacks:
            return
        self._unit_sizes = units.sum_by_unit()
        unit_cases = units.sum_by_unit(case_mask)
        unit_groups = self._site_groups[units.first_points]
        self._shuffle = PooledShuffle(unit_groups, self._unit_sizes, unit_cases > 0)
        self._moving_shares = (unit_cases / self._unit_sizes)[self._shuffle.sources]
        self._rows_by_unit = np.argsort(units.point_units, kind="stable")
        self._unit_starts = (np.cumsum(self._unit_sizes) - self._unit_sizes).astype(np.int64)
        unit_discounts = compute_correlation_discounts(self._unit_sizes, unit_cases)
        self._discounts = unit_discounts[units.point_units]

    def resample(self, rng: np.random.Generator, eps: float) -> Replicate:
        cases = self._draw_cases(rng, eps)
        case_mask = np.zeros(len(self.sites), np.bool_)
        case_mask[cases] = True
        return Replicate(self.sites.subset(cases), cases, case_mask)

    def _draw_cases(self, rng: np.random.Generator, eps: float) -> AnyArray:
        observed_cases = self.observed.sites
        if self._units.has_stacks:
            targets = self._shuffle.draw_targets(rng)
            exact_counts = self._moving_shares * self._unit_sizes[targets]
            counts = (exact_counts + rng.uniform(1e-6, 1 - 1e-6, len(targets))).astype(np.int64)
            return self._rows_by_unit[expand_ranges(targets, self._unit_starts[targets], counts)[1]]
        if self.sites.points.groups is None:
            positions = rng.choice(len(self.sites), len(observed_cases), False, shuffle=False)
            return self._get_zone_index(eps, Progress()).order[np.sort(positions)]
        return permute_within_groups(self._site_groups, rng)[observed_cases]

    def compute_expected(
        self, replicate: Replicate, eps: float, progress: Progress
    ) -> Float64Array:
        groups = get_groups(replicate.search.points)
        return self._compute_weight_shares(replicate, eps, progress) * np.bincount(groups)[groups]

    def score_zones(self, zones: Zones, is_discounted: bool, progress: Progress) -> ScanStatistics:
        replicate = zones.replicate
        assert replicate.site_counts is not None
        discounts = self._discounts if is_discounted else None
        site_counts = replicate.site_counts
        case_counts = None
        row_totals = self._group_weights
        if discounts is not None:
            site_counts = site_counts * discounts
            case_counts = discounts[replicate.sites]
            row_totals = self.cache.get_or_compute(
                "row totals", lambda: sum_by_group(self._site_groups, discounts)
            )
        zone_rows, observed = self._get_zone_index(zones.eps, progress, discounts).compute_totals(
            replicate.sites[zones.cores], zones.labels, site_counts
        )
        groups = zones.find_groups()
        case_totals = sum_by_group(get_groups(replicate.search.points), case_counts)[groups]
        case_shares = case_totals / row_totals[groups]
        return score_counts(observed, zone_rows * case_shares, case_totals, case_shares)

    def build_scan_sites(self, progress: Progress) -> ScanSites:
        stacks = find_stacks(self.sites, progress)
        return _CaseControlSites(self.sites, self._case_mask, stacks, self._units.has_stacks)


class _CaseControlSites(ScanSites):
    """A site is a stack of rows. Without `moves_stacks`, a replicate permutes single rows."""

    def __init__(
        self, rows: NeighborSearch, case_mask: BoolArray, stacks: SamplingUnits, moves_stacks: bool
    ) -> None:
        search = rows.subset(stacks.first_points)
        groups = get_groups(search.points)
        sizes = stacks.sum_by_unit()
        cases = stacks.sum_by_unit(case_mask)
        discounts = compute_correlation_discounts(sizes, cases) if moves_stacks else 1.0
        counts = SiteCounts(groups, cases, sizes, True)
        discounted_counts = SiteCounts(groups, cases * discounts, sizes * discounts, True)
        super().__init__(search, stacks.point_units[case_mask], counts, discounted_counts)
        if moves_stacks:
            self._unit_sites = np.arange(len(search))
            self._unit_sizes = sizes * discounts
            unit_shares = cases / sizes
        else:
            self._unit_sites = np.sort(stacks.point_units)
            self._unit_sizes = np.ones(len(rows))
            unit_shares = case_mask[np.argsort(stacks.point_units)].astype(np.float64)
        self._shuffle = PooledShuffle(groups[self._unit_sites], self._unit_sizes, unit_shares > 0)
        self._moving_shares = unit_shares[self._shuffle.sources]

    def resample(self, rng: np.random.Generator) -> tuple[Int64Array, Float64Array]:
        targets = self._shuffle.draw_targets(rng)
        return self._unit_sites[targets], self._moving_shares * self._unit_sizes[targets]


class CaseControlFactory(NullModelFactory):
    @functools.cached_property
    def _is_case(self) -> pa.Array:
        """True, false or null, by row."""
        layer = self.layer
        assert self.settings.cases
        return evaluate_condition(
            layer.attributes, len(layer), self.settings.cases, layer.decimal_separator, "cases"
        )

    def list_row_filters(self) -> Iterator[RowFilter]:
        null_mask = to_numpy(self._is_case.is_null())
        yield RowFilter(null_mask, "for which the condition of the cases is NULL")

    def build_model(
        self, prepared: PreparedPoints, search: NeighborSearch
    ) -> tuple[PreparedPoints, NullModel]:
        case_mask = prepared.take_point_values(to_numpy(self._is_case.fill_null(False)))
        if case_mask.all() or not case_mask.any():
            quantifier, missing = ("All", "controls") if case_mask.any() else ("None", "cases")
            raise DataError(
                f"{quantifier} of the {len(case_mask):,} rows match {mention_option('cases')}, so "
                f"there are no {missing}: change it."
            )
        units = find_sampling_units(search, self.settings.independent_rows, self.progress)
        return prepared.split_off_controls(case_mask), CaseControlModel(search, case_mask, units)


FACTORY = CaseControlFactory
