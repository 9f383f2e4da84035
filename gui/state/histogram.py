"""A histogram of a layer's timestamps, with bins aligned to whole clock or calendar units."""

import itertools
from typing import NamedTuple

import numpy as np

from geodbscan.data.arrays import Float64Array, Int64Array
from geodbscan.data.date_range import compute_date_range
from geodbscan.pipeline import Pipeline
from geodbscan.read.time_filter import compute_hour_and_weekday_mask, compute_time_window
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from geodbscan.settings.time_filters import parse_date_or_datetime
from geodbscan.settings.units import MILLISECONDS_PER_DAY, MILLISECONDS_PER_HOUR

_MAX_BIN_COUNT = 160
_MINUTE = MILLISECONDS_PER_HOUR // 60
_FIXED_BIN_WIDTHS = (
    _MINUTE,
    5 * _MINUTE,
    15 * _MINUTE,
    MILLISECONDS_PER_HOUR,
    3 * MILLISECONDS_PER_HOUR,
    6 * MILLISECONDS_PER_HOUR,
    MILLISECONDS_PER_DAY,
    2 * MILLISECONDS_PER_DAY,
    7 * MILLISECONDS_PER_DAY,
    14 * MILLISECONDS_PER_DAY,
)
BinRange = tuple[int, int]  # Start and stop bin index, half-open.


class TimeHistogram(NamedTuple):
    """Row counts per time bin."""

    edges: Float64Array  # (bins + 1,), in milliseconds of the data's wall clock.
    counts: Int64Array

    @classmethod
    def from_pipeline(
        cls, pipeline: Pipeline, settings: Settings, progress: Progress
    ) -> TimeHistogram | None:
        """Count the rows that pass the hour and weekday filters, excluding outlier dates.

        Returns None if no row passes.
        """
        times = pipeline.get_times(settings)
        assert times
        timestamps = times.wall_clock[compute_hour_and_weekday_mask(times, settings)]
        if not len(timestamps):
            return None
        date_range = compute_date_range(timestamps)
        edges = _compute_bin_edges(date_range.start, date_range.end, times.is_date_only)
        return cls(edges, np.histogram(timestamps, edges)[0])

    def find_bin_range(self, settings: Settings) -> BinRange:
        """Find the bins that overlap the time window of `settings`. The range is never empty."""
        start_time, stop_time = compute_time_window(settings)
        bin_count = len(self.counts)
        start = int(np.clip(self.edges.searchsorted(start_time, "right") - 1, 0, bin_count - 1))
        stop = int(np.clip(self.edges.searchsorted(stop_time), start + 1, bin_count))
        return start, stop

    def to_window_options(self, bin_range: BinRange) -> dict[str, str | None]:
        """Convert `bin_range` to the `since` and `until` settings. The full range clears both."""
        if bin_range == (0, len(self.counts)):
            return {"since": None, "until": None}
        start, stop = self.edges[list(bin_range)].astype("M8[ms]")
        if not (self.edges % MILLISECONDS_PER_DAY).any():
            return {"since": str(start.astype("M8[D]")), "until": str(stop.astype("M8[D]") - 1)}
        return {
            "since": parse_date_or_datetime(start.astype("M8[m]")),
            "until": parse_date_or_datetime(stop.astype("M8[m]")),
        }


def _compute_bin_edges(start: float, stop: float, is_date_only: bool) -> Float64Array:
    """Compute the edges of the narrowest bins that cover `start` to `stop`, in milliseconds."""
    for bin_width in _FIXED_BIN_WIDTHS:
        if (
            bin_width >= MILLISECONDS_PER_DAY or not is_date_only
        ) and stop - start <= _MAX_BIN_COUNT * bin_width:
            multiples = np.arange(start // bin_width, (stop - 1) // bin_width + 2, dtype=np.float64)
            return multiples * bin_width
    months = np.array([start, stop - 1]).astype("M8[ms]").astype("M8[M]")
    min_month, max_month = months.astype(np.int64)
    months_per_bin = next(
        month_count
        for month_count in itertools.chain((1, 3, 6), itertools.count(12, 12))
        if max_month - min_month < _MAX_BIN_COUNT * month_count
    )
    multiples = np.arange(min_month // months_per_bin, max_month // months_per_bin + 2)
    return (multiples * months_per_bin).astype("M8[M]").astype("M8[ms]").astype(np.float64)
