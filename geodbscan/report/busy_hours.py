"""When in the week a cluster's points fall, and whether some hours are busier than chance."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int64Array
from ..data.columns import SIGNIFICANCE_LEVEL
from ..formatting import format_percentage
from ..preprocessing.prepared import PreparedPoints
from ..settings.units import MILLISECONDS_PER_HOUR
from ..significance.likelihood import score_counts

_WINDOW_HOURS = range(2, 9)


class WeekGrid(NamedTuple):
    counts: Int64Array  # (weekdays from Monday, hours)
    sentence: str  # On the busiest hours. Empty unless they are more than chance.


def build_week_grid(prepared: PreparedPoints, points: AnyArray) -> WeekGrid | None:
    """Count `points` by weekday and hour, or return None if they have no times of day."""
    if prepared.times is None:
        return None
    days, hours = np.divmod(_to_epoch_hours(prepared.times.wall_clock[points]), 24)
    if 10 * np.count_nonzero(hours) <= np.count_nonzero(hours == 0):  # Dates without times.
        return None
    weekdays = (days + 3) % 7  # 1970 began on a Thursday.
    counts = np.bincount(weekdays * 24 + hours, minlength=7 * 24).reshape(7, 24)
    return WeekGrid(counts, _describe_busiest_hours(days, hours, prepared.get_cached(_mark_hours)))


def _to_epoch_hours(wall_clock: Float64Array) -> Int64Array:
    return (wall_clock[np.isfinite(wall_clock)] // MILLISECONDS_PER_HOUR).astype(np.int64)


def _mark_hours(prepared: PreparedPoints) -> BoolArray:
    """Mark the hours of the day in which points can fall."""
    assert prepared.times
    hour_counts = np.bincount(_to_epoch_hours(prepared.times.wall_clock) % 24, minlength=24)
    return (hour_counts > 0) | (not prepared.settings.hours)


def _describe_busiest_hours(days: Int64Array, hours: Int64Array, hour_mask: BoolArray) -> str:
    """Test each window of hours against an even spread over those of `hour_mask`.

    Each date weighs 1 in all, so that one long visit or one incident is no pattern. Then
    exp(-llr) bounds a window's p-value, by Hoeffding's inequality.
    """
    _, day_indices, day_sizes = np.unique(days, return_inverse=True, return_counts=True)
    hour_weights = np.bincount(hours, 1 / day_sizes[day_indices], 24)
    windows = [(start, length) for start in range(24) for length in _WINDOW_HOURS]
    window_masks = np.array([(np.arange(24) - start) % 24 < length for start, length in windows])
    day_counts = np.full(len(windows), float(len(day_sizes)))
    expected = day_counts * (window_masks & hour_mask).sum(axis=1) / hour_mask.sum()
    llr = score_counts(window_masks @ hour_weights, expected, day_counts).llr
    best = int(llr.argmax())
    if len(windows) * np.exp(-llr[best]) > SIGNIFICANCE_LEVEL:
        return ""
    start, length = windows[best]
    percentage = format_percentage(window_masks[best][hours].sum(), len(hours))
    return (
        f"Busiest from {start}:00 to {(start + length) % 24}:00, with {percentage} of its points."
    )
