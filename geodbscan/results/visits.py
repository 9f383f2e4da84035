"""Visit counts and dwell times per cluster, from the position fixes of animals or vehicles."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ..data.arrow import Column
from ..data.column_names import find_named_column
from ..engine.network.graph import argsort_stable
from ..errors import DataError
from ..preprocessing.groups import encode_groups
from ..preprocessing.prepared import PreparedPoints
from ..read.parse.times import read_row_times
from ..settings import Duration
from ..settings.units import MILLISECONDS_PER_HOUR


class Tracks(NamedTuple):
    """The points that have a time (fixes), sorted by track and time. All times are milliseconds."""

    order: Int64Array
    track_ids: AnyArray  # Per fix.
    track_values: Column  # By track id.
    step_durations: Float64Array  # The duration from each fix to the next. Infinite between tracks.
    default_max_gaps: Float64Array  # Per fix, from its track's sampling interval.
    is_step_filtered: AnyArray  # Per step: whether the filter removed fixes within it.
    intervals: Float64Array  # (2, fixes): to the previous and to the next fix, before any filter.


class Visits(NamedTuple):
    """The runs of consecutive fixes in one cluster, by track and time."""

    tracks: Tracks
    labels: Int32Array  # By visit.
    starts: Int64Array  # By visit: its range in `tracks.order`.
    stops: Int64Array
    dwell_times: Float64Array  # By visit, in milliseconds.
    fix_times: Float64Array  # By entry of `tracks.order`: the milliseconds that it accounts for.
    notices: list[str]

    def count_tracks(self, cluster_count: int) -> Int64Array:
        """Count the distinct tracks of each cluster."""
        keys = self.labels.astype(np.int64) << 32 | self.tracks.track_ids[self.starts]
        return np.bincount(np.unique(keys) >> 32, minlength=cluster_count)


def _sort_fixes(track_ids: AnyArray, times: Float64Array) -> tuple[Int64Array, Float64Array]:
    """Sort the rows that have a time by track and time. Return the order and step durations."""
    dated_rows = np.flatnonzero(np.isfinite(times))
    order = dated_rows[np.argsort(times[dated_rows], kind="stable")]
    order = order[argsort_stable(track_ids[order])]
    return order, np.where(np.diff(track_ids[order]) == 0, np.diff(times[order]), np.inf)


def _compute_default_max_gaps(
    track_ids: AnyArray, durations: Float64Array, track_count: int
) -> Float64Array:
    """Compute three times the 90th percentile of each track's positive step `durations`."""
    is_valid = (durations > 0) & np.isfinite(durations)
    track_ids = track_ids[is_valid]
    durations = durations[is_valid]
    sizes = np.bincount(track_ids, minlength=track_count)
    indices = np.where(sizes > 0, np.cumsum(sizes) - sizes + (sizes - 1) * 9 // 10, -1)
    percentiles: Float64Array = np.append(durations[np.lexsort((durations, track_ids))], 0)[indices]
    return 3 * percentiles


def _read_unfiltered_fixes(
    prepared: PreparedPoints,
) -> tuple[AnyArray, Float64Array, AnyArray] | None:
    """Read the track and time of every input row, and the source row of each point.

    Return None if there is no filter, or if the unfiltered times cannot be parsed.
    """
    layer = prepared.layer
    settings = prepared.settings
    if layer.unfiltered_attributes is None or layer.source_rows is None:
        return None
    track_ids, _ = encode_groups(
        *find_named_column(layer.unfiltered_attributes, settings.track_column or "")
    )
    try:
        times = read_row_times(layer.unfiltered_attributes, settings)
    except DataError:  # The filter excludes the rows with invalid times.
        return None
    return track_ids, times.instants, prepared.take_point_values(layer.source_rows)


def build_tracks(prepared: PreparedPoints) -> Tracks:
    """Build one track for each value of the track column.

    Sampling intervals come from the unfiltered rows, because a filter by hour would inflate them.
    """
    assert prepared.times
    column = find_named_column(prepared.layer.attributes, prepared.settings.track_column or "")
    row_track_ids, track_values = encode_groups(*column)
    point_track_ids = prepared.take_point_values(row_track_ids)
    order, durations = _sort_fixes(point_track_ids, prepared.times.instants)
    if unfiltered_fixes := _read_unfiltered_fixes(prepared):
        track_ids, times, rows = unfiltered_fixes
        unfiltered_order, unfiltered_durations = _sort_fixes(track_ids, times)
    else:
        track_ids = point_track_ids
        rows = np.arange(len(prepared))
        unfiltered_order = order
        unfiltered_durations = durations
    max_gaps = _compute_default_max_gaps(
        track_ids[unfiltered_order[1:]], unfiltered_durations, track_ids.max() + 1
    )
    is_dropped = np.ones(len(track_ids), np.bool_)
    is_dropped[rows] = False
    cumulative_drop_counts = np.zeros(len(track_ids), np.int64)
    cumulative_drop_counts[unfiltered_order] = np.cumsum(is_dropped[unfiltered_order])
    rows = rows[order]
    next_intervals, previous_intervals = np.full((2, len(track_ids)), np.inf)
    next_intervals[unfiltered_order[:-1]] = unfiltered_durations
    previous_intervals[unfiltered_order[1:]] = unfiltered_durations
    is_filtered = np.diff(cumulative_drop_counts[rows]) > 0
    intervals = np.array([previous_intervals[rows], next_intervals[rows]])
    return Tracks(
        order,
        point_track_ids[order],
        track_values,
        durations,
        max_gaps[track_ids[rows]],
        is_filtered,
        intervals,
    )


def find_visits(tracks: Tracks, labels: Int32Array, max_gap: Duration | None) -> Visits:
    """Find the runs of consecutive fixes in each cluster, and sum their dwell time.

    A fix accounts for half of each adjacent interval, unless that interval exceeds `max_gap`.
    """
    labels = labels[tracks.order]
    durations = tracks.step_durations
    notices = []
    if max_gap:
        is_continuous = durations <= max_gap.milliseconds
    else:
        # A visit continues across filtered-out fixes only if the step is shorter than an hour.
        is_interrupted = tracks.is_step_filtered & (durations >= MILLISECONDS_PER_HOUR)
        is_continuous = (durations <= tracks.default_max_gaps[1:]) & ~is_interrupted
        max_gaps = tracks.default_max_gaps[tracks.default_max_gaps > 0]
        if len(max_gaps):
            shortest_text = Duration.from_milliseconds_rounded(max_gaps.min()).label
            longest_text = Duration.from_milliseconds_rounded(max_gaps.max()).label
            range_text = (
                ""
                if shortest_text == longest_text
                else f" to {longest_text}, depending on the track,"
            )
            notices.append(f"A pause of over {shortest_text}{range_text} ends a visit.")
    is_same_visit = is_continuous & (np.diff(labels) == 0)
    starts = np.flatnonzero(np.append(True, ~is_same_visit)[: len(labels)])
    stops = np.append(starts[1:], len(labels))[: len(starts)]
    max_intervals = max_gap.milliseconds if max_gap else tracks.default_max_gaps
    previous_intervals, next_intervals = np.where(
        tracks.intervals <= max_intervals, tracks.intervals, 0
    )
    previous_intervals[1:][is_continuous] = durations[is_continuous]
    next_intervals[:-1][is_continuous] = durations[is_continuous]
    fix_times = (previous_intervals + next_intervals) / 2
    is_visit = labels[starts] >= 0
    dwell_times = np.add.reduceat(fix_times, starts)[is_visit]
    starts = starts[is_visit]
    return Visits(tracks, labels[starts], starts, stops[is_visit], dwell_times, fix_times, notices)
