"""Temporal statistics of clusters: time spans, and counts by period and in recent windows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int64Array
from ..data.date_range import (
    PERIOD_DTYPES,
    DateRange,
    compute_date_range,
    to_period_indices,
    to_start_days,
)
from ..data.times import from_milliseconds
from ..errors import SettingError
from ..formatting import format_count, mention_option
from ..preprocessing.prepared import PreparedPoints
from ..settings.units import MILLISECONDS_PER_DAY, Duration
from .clusters import ClusterMembership

MAX_PERIOD_ROWS = 20_000_000
RECENT_BINS_PER_WINDOW = 4  # Their scatter shows how much counts vary without any change.

_MIN_COVERAGE = 0.9  # The fraction of a period that the data must cover for it to count.


class PeriodCounts(NamedTuple):
    """The period names, and the point count of each cluster in each period."""

    names: AnyArray
    counts: Int64Array  # Shape (clusters, periods).


class RecentCounts(NamedTuple):
    """Point counts per cluster in the data's last time window, and in the window before it."""

    counts: pa.Array
    earlier_counts: pa.Array
    notices: list[str]


def count_recent_points(
    members: ClusterMembership, times: Float64Array, date_range: DateRange, window: Duration
) -> RecentCounts:
    """Count each cluster's points in the last two intervals of length `window`.

    An interval that the data does not cover yields nulls, because its counts would be too low.
    """
    counts = []
    notices = []
    for window_count, column_name in ((1, "recent_count"), (2, "earlier_count")):
        start = date_range.end - window_count * window.milliseconds
        if date_range.start - start > (1 - _MIN_COVERAGE) * window.milliseconds:
            counts.append(pa.nulls(len(members.sizes), pa.int64()))
            duration_text = Duration.from_milliseconds_rounded(
                date_range.end - date_range.start
            ).label
            notices.append(f"{column_name} is empty, as the data covers only {duration_text}.")
        else:
            is_in_window = (times >= start) & (times < start + window.milliseconds)
            counts.append(pa.array(members.sum_by_cluster(is_in_window)))
    last_date = np.datetime64(int(date_range.end) - 1, "ms").astype("M8[D]")
    notices.append(f"Recent counts end with the rows that take part, on {last_date}.")
    return RecentCounts(counts[0], counts[1], notices)


def count_recent_bins(
    labels: AnyArray,
    times: Float64Array,
    date_range: DateRange,
    window: Duration,
    cluster_count: int,
) -> Int64Array:
    """Count the points (1 + clusters, bins) in the last two windows. The first row is the noise."""
    bin_count = 2 * RECENT_BINS_PER_WINDOW
    bin_width = window.milliseconds / RECENT_BINS_PER_WINDOW
    with np.errstate(divide="ignore", invalid="ignore"):
        bins = np.floor((times - date_range.end) / bin_width) + bin_count
    is_counted = (bins >= 0) & (bins < bin_count)
    keys = (labels[is_counted] + np.int64(1)) * bin_count + bins[is_counted].astype(np.int64)
    return np.bincount(keys, minlength=(cluster_count + 1) * bin_count).reshape(-1, bin_count)


def find_date_range(prepared: PreparedPoints) -> DateRange:
    """Compute the date range of `prepared`, which must have times."""
    assert prepared.times
    return compute_date_range(prepared.times.wall_clock)


class PeriodCalendar:
    """The calendar periods that span the date range of all points, including noise."""

    def __init__(self, date_range: DateRange, period: str) -> None:
        self._period = period
        self._date_range = date_range
        extreme_times = np.array([date_range.start, date_range.end - 1])
        first_period, last_period = to_period_indices(extreme_times, period).tolist()
        # The first day of each period, and the day after the last period.
        self._start_days = to_start_days(np.arange(first_period, last_period + 2), period)
        edges = self._start_days * float(MILLISECONDS_PER_DAY)
        lengths = np.diff(edges)
        uncovered = lengths - np.diff(edges.clip(date_range.start, date_range.end))
        self._coverage = 1 - np.where(uncovered < date_range.mean_interval, 0, uncovered) / lengths
        # Exposures keep a short month or a partly covered period from looking like a decline.
        self.exposures = self._coverage * (lengths / lengths.mean() if period == "month" else 1)

    @property
    def covered_mask(self) -> BoolArray:
        """By period: whether the data covers enough of it for a trend."""
        return self._coverage >= _MIN_COVERAGE

    def __len__(self) -> int:
        return len(self._start_days) - 1

    @property
    def names(self) -> AnyArray:
        """The period names: 2024, 2024-01, or the date of a day or of a week's Monday."""
        start_dates = self._start_days[:-1].astype("M8[D]")
        return start_dates.astype(PERIOD_DTYPES[self._period]).astype(str)

    @property
    def notices(self) -> list[str]:
        """The notices about excluded outliers and partly covered periods."""
        notices = []
        outlier_times = self._date_range.outlier_times
        if len(outlier_times):
            notices.append(
                f"Periods and trends leave out {format_count(len(outlier_times), 'row')} dated far "
                f"from all others, such as {outlier_times[0].astype('M8[ms]').astype('M8[D]')}."
            )
        partial_periods = self.names[~self.covered_mask]
        if len(partial_periods):
            notices.append(
                f"Trends leave out {' and '.join(partial_periods)}, which the data covers only in "
                "part."
            )
        return notices

    def check_size(self, cluster_count: int) -> None:
        """Raise `SettingError` if the table of counts would exceed `MAX_PERIOD_ROWS`."""
        if cluster_count * len(self) > MAX_PERIOD_ROWS:
            raise SettingError(
                f"{cluster_count:,} clusters in {len(self):,} periods make more than the limit of "
                f"{MAX_PERIOD_ROWS:,} counts: choose a longer {mention_option('period')}, or a "
                f"{mention_option('min_cluster_size')}."
            )

    def count_points(self, labels: AnyArray, times: Float64Array, cluster_count: int) -> Int64Array:
        """Count the points by label and period. The result has shape (clusters, periods)."""
        self.check_size(cluster_count)
        is_counted = (
            (times >= self._date_range.start) & (times < self._date_range.end) & (labels >= 0)
        )
        days = np.floor(times[is_counted] / MILLISECONDS_PER_DAY).astype(np.int64)
        period_by_day = np.repeat(np.arange(len(self)), np.diff(self._start_days))
        periods = period_by_day[days - self._start_days[0]]
        flat_counts = np.bincount(
            labels[is_counted] * np.int64(len(self)) + periods, minlength=cluster_count * len(self)
        )
        return flat_counts.reshape(cluster_count, len(self))


def compute_time_spans(members: ClusterMembership, wall_clock: Float64Array) -> dict[str, pa.Array]:
    """Compute each cluster's earliest time, latest time and number of distinct calendar days."""
    times = wall_clock[members.order]
    starts = members.starts[:-1]
    has_time = np.isfinite(times)
    labels = np.repeat(np.arange(len(starts)), members.sizes)[has_time]
    keys = np.sort(
        (labels << 32) + 2**31 + np.floor(times[has_time] / MILLISECONDS_PER_DAY).astype(np.int64)
    )
    day_counts = np.bincount(keys[np.diff(keys, prepend=-1) > 0] >> 32, minlength=len(starts))
    return {
        "start": from_milliseconds(np.fmin.reduceat(times, starts)),
        "end": from_milliseconds(np.fmax.reduceat(times, starts)),
        "distinct_days": pa.array(day_counts),
    }
