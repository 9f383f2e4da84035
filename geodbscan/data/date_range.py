"""The interval of time that data covers, and calendar periods."""

from typing import NamedTuple

import numpy as np

from ..settings.units import MILLISECONDS_PER_DAY
from .arrays import Float64Array, Int64Array

PERIOD_DTYPES = {"year": "M8[Y]", "month": "M8[M]", "week": "M8[D]", "day": "M8[D]"}


class DateRange(NamedTuple):
    """The interval that the data covers, in wall-clock milliseconds. `end` is exclusive."""

    start: float
    end: float
    mean_interval: float  # The mean interval between consecutive rows.
    outlier_times: Float64Array  # The times of the few rows that are far outside the range.


def to_period_indices(times: Float64Array, period: str) -> Int64Array:
    """Convert epoch milliseconds to the number of periods since the epoch."""
    days = np.floor(times / MILLISECONDS_PER_DAY).astype(np.int64)
    if period == "week":
        return (days + 3) // 7  # 1970 began on a Thursday.
    return days.astype("M8[D]").astype(PERIOD_DTYPES[period]).astype(np.int64)


def to_start_days(period_indices: Int64Array, period: str) -> Int64Array:
    """Convert periods since the epoch to their first days, in days since the epoch."""
    if period == "week":
        return period_indices * 7 - 3
    return period_indices.astype(PERIOD_DTYPES[period]).astype("M8[D]").astype(np.int64)


def compute_date_range(wall_clock: Float64Array) -> DateRange:
    """Compute the range of the finite times in `wall_clock`, excluding outliers at both ends."""
    times = np.sort(wall_clock[np.isfinite(wall_clock)])
    if not len(times):
        return DateRange(0, 1, 0, times)
    start_index = _count_leading_outliers(times)
    stop_index = len(times) - _count_leading_outliers(-times[::-1])
    outlier_times = np.append(times[:start_index], times[stop_index:])
    times = times[start_index:stop_index]
    start = times[0]
    end = times[-1] + 1
    mean_interval = (times[-1] - times[0]) / len(times)
    distinct_times = times[np.diff(times, prepend=-np.inf) > 0]
    if len(distinct_times) == 1 and not start % MILLISECONDS_PER_DAY:
        end = start + MILLISECONDS_PER_DAY
    elif 1 < len(distinct_times) <= (end - start) / MILLISECONDS_PER_DAY + 2:
        # One date per period, always at about the same offset, represents the whole period.
        for period in PERIOD_DTYPES:
            period_indices = to_period_indices(distinct_times, period)
            period_starts = MILLISECONDS_PER_DAY * to_start_days(period_indices, period)
            period_ends = MILLISECONDS_PER_DAY * to_start_days(period_indices + 1, period)
            tolerance = (period_ends - period_starts).min() / 8
            offsets = distinct_times - period_starts
            if np.diff(period_indices).all() and np.ptp(offsets) <= tolerance:
                start = period_starts[0]
                end = period_ends[-1]
                break
    return DateRange(float(start), float(end), float(mean_interval), outlier_times)


def _count_leading_outliers(times: Float64Array) -> int:
    """Count the few leading values of sorted `times` that a long gap separates from the rest."""
    max_count = max(len(times) // 20, min(len(times) // 10, 3))
    if not max_count:
        return 0
    inner_times = times[max_count:-max_count]
    inner_duration = inner_times[-1] - inner_times[0]
    intervals = np.diff(times[: max_count + 1])
    candidate_counts = np.arange(1, max_count + 1)
    is_long = intervals > max(
        3 * np.diff(inner_times).max(), inner_duration / 10, 7 * MILLISECONDS_PER_DAY
    )
    # At the rate of `inner_times`, the elapsed time would contain twenty times as many rows.
    elapsed_times = times[1 : max_count + 1] - times[0]
    is_sparse = 20 * candidate_counts * inner_duration < len(inner_times) * elapsed_times
    return int(candidate_counts[is_long & is_sparse].max(initial=0))
