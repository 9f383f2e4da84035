"""When each cluster was active: its span, its counts by period and its trend."""

import numpy as np
import pyarrow as pa

from ..data.arrays import Float64Array, Int64Array
from ..engine.point_set import hash_rows
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from .periods import (
    PeriodCalendar,
    PeriodCounts,
    RecentCounts,
    compute_time_spans,
    count_recent_bins,
    count_recent_points,
    find_date_range,
)
from .store import ResultStore, StoredValue
from .track_statistics import get_visits
from .trends import RelativeTrends, compare_period_trends, compare_windows, compute_trends


@StoredValue
def get_time_spans(store: ResultStore, progress: Progress) -> dict[str, pa.Array]:
    assert store.prepared.times
    return compute_time_spans(store.members, store.prepared.times.wall_clock)


@StoredValue
def get_calendar(store: ResultStore, progress: Progress) -> PeriodCalendar | None:
    period = store.settings.period
    return PeriodCalendar(store.prepared.get_cached(find_date_range), period) if period else None


@StoredValue
def get_period_counts(store: ResultStore, progress: Progress) -> PeriodCounts | None:
    calendar = get_calendar(store)
    times = store.prepared.times
    if not (calendar and times):
        return None
    counts = calendar.count_points(store.labels, times.wall_clock, store.cluster_count)
    return PeriodCounts(calendar.names, counts)


@StoredValue
def get_trends(store: ResultStore, progress: Progress) -> dict[str, pa.Array]:
    calendar = get_calendar(store)
    period_counts = get_period_counts(store)
    assert calendar
    assert period_counts
    covered_mask = calendar.covered_mask
    return compute_trends(period_counts.counts[:, covered_mask], calendar.exposures[covered_mask])


@StoredValue
def get_relative_trends(store: ResultStore, progress: Progress) -> RelativeTrends:
    """Get the trends over the periods, or without any from the earlier to the recent window."""
    calendar = get_calendar(store)
    period_counts = get_period_counts(store)
    times = store.prepared.times
    if not (calendar and period_counts and times):
        return get_recent_trends(store, progress)
    if store.settings.time_eps:  # Such a cluster is a burst by construction.
        return RelativeTrends.create_null(store.cluster_count)
    covered_mask = calendar.covered_mask
    totals = calendar.count_points(np.zeros_like(store.labels), times.wall_clock, 1)[0]
    return compare_period_trends(
        period_counts.counts[:, covered_mask], totals[covered_mask], _average_stack_sizes(store)
    )


@StoredValue
def get_recent_trends(store: ResultStore, progress: Progress) -> RelativeTrends:
    recent_counts = get_recent_counts(store)
    window = store.settings.recent
    times = store.prepared.times
    assert recent_counts
    assert window
    assert times
    if store.settings.time_eps or recent_counts.earlier_counts.null_count:
        return RelativeTrends.create_null(store.cluster_count)
    date_range = store.prepared.get_cached(find_date_range)
    counts = count_recent_bins(
        store.labels, times.wall_clock, date_range, window, store.cluster_count
    )
    return compare_windows(counts[1:], counts.sum(axis=0), _average_stack_sizes(store))


def _average_stack_sizes(store: ResultStore) -> Float64Array:
    stack_sizes = store.prepared.get_cached(_count_coincident_rows)
    means: Float64Array = store.members.sum_by_cluster(stack_sizes) / store.members.sizes
    return means


def _count_coincident_rows(prepared: PreparedPoints) -> Int64Array:
    """Count, for each point, the rows at its location and time."""
    assert prepared.times
    instants = prepared.times.instants
    keys = hash_rows(prepared.positions.x, prepared.positions.y, instants)
    _, indices, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.where(np.isnan(instants), 1, counts[indices])


@StoredValue
def get_recent_counts(store: ResultStore, progress: Progress) -> RecentCounts | None:
    times = store.prepared.times
    if not (store.settings.recent and times):
        return None
    date_range = store.prepared.get_cached(find_date_range)
    return count_recent_points(store.members, times.wall_clock, date_range, store.settings.recent)


def list_time_notices(store: ResultStore) -> list[str]:
    """List what the time statistics assumed. A loaded result computes none of them."""
    if store.saved:
        return []
    visits = get_visits(store) if store.settings.track_column else None
    statistics = get_calendar(store), get_recent_counts(store), visits
    notices = [notice for statistic in statistics if statistic for notice in statistic.notices]
    times = store.prepared.times
    has_night_shares = (
        visits and times and store.prepared.is_georeferenced and not times.is_date_only
    )
    if has_night_shares and times and np.array_equal(times.instants, times.wall_clock, True):
        notices.append("night_share takes the times as UTC.")
    return notices
