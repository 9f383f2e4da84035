"""Outbreaks: a replicate keeps the locations, and permutes the times among them."""

from dataclasses import replace

import numpy as np

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array
from ..data.date_range import compute_date_range
from ..neighbors.search import NeighborSearch
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from ..settings.units import MILLISECONDS_PER_DAY
from .groups import permute_within_groups, sum_by_group
from .likelihood import ScanStatistics, score_counts
from .null_model import FixedSiteModel, NullModel, NullModelFactory, Replicate, Zones
from .sampling_units import (
    PooledShuffle,
    SamplingUnits,
    compute_size_discounts,
    find_sampling_units,
)

_WEEKDAY_COUNT = 7


class _TimeIndex:
    """The weight of each stratum's rows in any span of time."""

    def __init__(self, strata: AnyArray, times: Float64Array, weights: Float64Array) -> None:
        keys = strata + 1j * times  # Complex numbers sort by their real parts first.
        order = np.argsort(keys)
        self._sorted_keys = keys[order]
        self._running_weights = np.append(0, np.cumsum(weights[order]))
        self._stratum_weights = sum_by_group(strata, weights, strata.max() + _WEEKDAY_COUNT)

    def compute_shares(
        self, strata: AnyArray, starts: Float64Array, ends: Float64Array
    ) -> Float64Array:
        """Compute the share of each of `strata` from its start to its end, both included."""
        stop_positions = self._sorted_keys.searchsorted(strata + 1j * ends, "right")
        start_positions = self._sorted_keys.searchsorted(strata + 1j * starts)
        weights = self._running_weights[stop_positions] - self._running_weights[start_positions]
        shares: Float64Array = weights / np.where(weights > 0, self._stratum_weights[strata], 1)
        return shares


class TimePermutationModel(FixedSiteModel):
    def __init__(
        self, search: NeighborSearch, units: SamplingUnits, wall_clock: Float64Array | None = None
    ) -> None:
        """With `wall_clock`, the local time of each point, the test is prospective.

        Times are then permuted within each weekday, and a cluster must reach the last day.
        """
        sites = search.with_points(replace(search.points, times=None))
        super().__init__(Replicate(search, np.arange(len(search))), sites)
        times = _get_times(self.observed)
        self._time_tolerance = search.points.time_eps
        self._units = units
        self._last_day_span: tuple[float, float] | None = None
        self._phase_count = 1  # A stratum is one phase of one group.
        self._phases = np.zeros(len(times), np.int64)
        if wall_clock is not None:
            days = (wall_clock // MILLISECONDS_PER_DAY).astype(np.int64)
            last_day_times = times[days == _find_last_day(wall_clock)]
            self._last_day_span = last_day_times.min(), last_day_times.max()
            self._phase_count = _WEEKDAY_COUNT
            self._phases = days % _WEEKDAY_COUNT
        self._strata = (self._site_groups * self._phase_count + self._phases).astype(np.int32)
        self._discounts: Float64Array | None = None  # By row.
        if units.has_stacks:
            sizes = units.sum_by_unit()
            discounts = compute_size_discounts(sizes)
            self._discounts = discounts[units.point_units]
            unit_strata = self._strata[units.first_points]
            self._shuffle = PooledShuffle(unit_strata, sizes * discounts, sizes > 0)
            self._moving_times = times[units.first_points[self._shuffle.sources]]

    def resample(self, rng: np.random.Generator, eps: float) -> Replicate:
        search = self.observed.search
        if self._units.has_stacks:
            unit_times = np.empty(len(self._moving_times))
            unit_times[self._shuffle.draw_targets(rng)] = self._moving_times
            times = unit_times[self._units.point_units]
        else:
            times = _get_times(self.observed)[permute_within_groups(self._strata, rng)]
        return self.observed._replace(
            search=search.with_points(replace(search.points, times=times))
        )

    def find_required_points(self, replicate: Replicate) -> BoolArray | None:
        if self._last_day_span is None:
            return None
        start, end = self._last_day_span
        times = _get_times(replicate)
        return (times >= start) & (times <= end)

    def compute_expected(
        self, replicate: Replicate, eps: float, progress: Progress
    ) -> Float64Array:
        def sum_neighbors_by_phase() -> list[Float64Array]:
            return [
                self.sites.with_points(
                    replace(self.sites.points, weights=weights)
                ).sum_neighbor_weights(eps, progress)
                for weights in self._get_phase_weights(None)
            ]

        times = _get_times(replicate)
        spans = times[:, None] + np.array([-1, 1]) * self._time_tolerance
        phase_totals = self._get_for_radius("neighbors", eps, sum_neighbors_by_phase)
        return self._sum_expected(phase_totals, self._site_groups, spans, None)

    def score_zones(self, zones: Zones, is_discounted: bool, progress: Progress) -> ScanStatistics:
        discounts = self._discounts if is_discounted else None
        _, eps, cores, labels = zones
        times = _get_times(zones.replicate)
        groups = zones.find_groups()
        spans = np.full((len(groups), 2), [np.inf, -np.inf])
        np.minimum.at(spans[:, 0], labels, times[cores] - self._time_tolerance)
        np.maximum.at(spans[:, 1], labels, times[cores] + self._time_tolerance)
        zone_index = self._get_zone_index(eps, progress, discounts)
        zone_rows, observed = zone_index.compute_totals(cores, labels, times, spans)
        phase_totals = [zone_rows]
        if self._phase_count > 1:
            phase_totals = [
                zone_index.compute_totals(cores, labels, weights)[1]
                for weights in self._get_phase_weights(discounts)
            ]
        expected = self._sum_expected(phase_totals, groups, spans, discounts)
        row_totals = self.cache.get_or_compute(
            ("row totals", discounts is None), lambda: sum_by_group(self._site_groups, discounts)
        )
        return score_counts(observed, expected, row_totals[groups])

    def _get_phase_weights(self, discounts: Float64Array | None) -> list[Float64Array]:
        """Get, for each phase, the weight of each row that is in it."""

        def split_by_phase() -> list[Float64Array]:
            weights = np.ones(len(self.sites)) if discounts is None else discounts
            return [weights * (self._phases == phase) for phase in range(self._phase_count)]

        return self.cache.get_or_compute(("phase weights", discounts is None), split_by_phase)

    def _sum_expected(
        self,
        phase_totals: list[Float64Array],
        groups: Int32Array,
        spans: Float64Array,
        discounts: Float64Array | None,
    ) -> Float64Array:
        """Sum over the phases: a zone's rows at any time, times the share of all in its span."""

        def build_index() -> _TimeIndex:
            weights = np.ones(len(self.sites)) if discounts is None else discounts
            return _TimeIndex(self._strata, _get_times(self.observed), weights)

        time_index = self.cache.get_or_compute(("time index", discounts is None), build_index)
        expected = np.zeros(len(groups))
        for phase, totals in enumerate(phase_totals):
            strata = groups * self._phase_count + phase
            expected += totals * time_index.compute_shares(strata, spans[:, 0], spans[:, 1])
        return expected


def _find_last_day(wall_clock: Float64Array) -> int:
    """Find the latest day since the epoch that has a row, date outliers aside."""
    inner_times = wall_clock[wall_clock < compute_date_range(wall_clock).end]
    return int(inner_times.max() // MILLISECONDS_PER_DAY)


def _get_times(replicate: Replicate) -> Float64Array:
    times = replicate.search.points.times
    assert times is not None
    return times


class TimePermutationFactory(NullModelFactory):
    def build_model(
        self, prepared: PreparedPoints, search: NeighborSearch
    ) -> tuple[PreparedPoints, NullModel]:
        wall_clock = None
        if self.settings.prospective:
            assert prepared.times
            wall_clock = prepared.times.wall_clock
            last_date = np.datetime64(_find_last_day(wall_clock), "D")
            prepared.notices.append(f"A cluster is ongoing if it has a point on {last_date}.")
        units = find_sampling_units(search, self.settings.independent_rows, self.progress)
        return prepared, TimePermutationModel(search, units, wall_clock)


FACTORY = TimePermutationFactory
