"""The visits of tracks to clusters, their share at night, and the moves between clusters."""

import numpy as np
import pyarrow as pa
import shapely

from ..data.arrays import AnyArray, Float64Array
from ..data.arrow import to_numpy
from ..data.times import from_milliseconds
from ..runtime import Progress
from ..settings.units import MILLISECONDS_PER_HOUR
from ..significance.groups import sum_by_group
from .geometry import get_center_wkb
from .store import ResultStore, StoredValue
from .sun import mark_night
from .visits import Visits, build_tracks, find_visits


@StoredValue
def get_visits(store: ResultStore, progress: Progress) -> Visits:
    tracks = store.prepared.get_cached(build_tracks)
    return find_visits(tracks, store.labels, store.settings.max_gap)


def count_visits(store: ResultStore, progress: Progress) -> AnyArray:
    return np.bincount(get_visits(store, progress).labels, minlength=store.cluster_count)


def sum_dwell_hours(store: ResultStore, progress: Progress) -> Float64Array:
    visits = get_visits(store, progress)
    return (
        sum_by_group(visits.labels, visits.dwell_times, store.cluster_count) / MILLISECONDS_PER_HOUR
    )


def compute_night_shares(store: ResultStore, progress: Progress) -> Float64Array:
    """Compute the share of each cluster's dwell time in which the sun is down, or NaN."""
    prepared = store.prepared
    times = prepared.times
    assert times
    if times.is_date_only or not prepared.is_georeferenced:
        return np.full(store.cluster_count, np.nan)
    visits = get_visits(store, progress)
    is_member = store.labels[visits.tracks.order] >= 0
    points = visits.tracks.order[is_member]
    durations = visits.fix_times[is_member]
    positions = prepared.positions
    night_mask = mark_night(positions.x[points], positions.y[points], times.instants[points])
    labels = store.labels[points]
    total_times = sum_by_group(labels, durations, store.cluster_count)
    night_times = sum_by_group(labels, durations * night_mask, store.cluster_count)
    return night_times / np.where(total_times > 0, total_times, np.nan)


@StoredValue
def get_visit_table(store: ResultStore, progress: Progress) -> pa.Table | None:
    """Get a row for each visit, by track and time, or None without tracks."""
    times = store.prepared.times
    if not (times and store.settings.track_column):
        return None
    visits = get_visits(store, progress)
    tracks = visits.tracks
    columns = {
        "track": tracks.track_values.take(tracks.track_ids[visits.starts]),
        "cluster_id": store.cluster_ids[visits.labels],
        "start": from_milliseconds(times.wall_clock[tracks.order[visits.starts]]),
        "end": from_milliseconds(times.wall_clock[tracks.order[visits.stops - 1]]),
        "dwell_hours": visits.dwell_times / MILLISECONDS_PER_HOUR,
        "fix_count": visits.stops - visits.starts,
    }
    return pa.table(columns)


@StoredValue
def get_move_table(store: ResultStore, progress: Progress) -> pa.Table | None:
    """Get a row for each ordered pair of clusters that a track visits one after the other."""
    times = store.prepared.times
    if not (times and store.settings.track_column):
        return None
    visits = get_visits(store, progress)
    order = visits.tracks.order
    is_same_track = np.diff(visits.tracks.track_ids[visits.starts]) == 0
    origins = np.flatnonzero(is_same_track & (np.diff(visits.labels) != 0))
    departures = times.instants[order[visits.stops[origins] - 1]]
    hours = (times.instants[order[visits.starts[origins + 1]]] - departures) / MILLISECONDS_PER_HOUR
    keys = visits.labels[origins].astype(np.int64) << 32 | visits.labels[origins + 1]
    hours = hours[np.lexsort((hours, keys))]
    keys, counts = np.unique(keys, return_counts=True)
    starts = np.cumsum(counts) - counts
    columns = {
        "from_cluster_id": store.cluster_ids[keys >> 32],
        "to_cluster_id": store.cluster_ids[keys & 0xFFFFFFFF],
        "move_count": counts,
        "median_hours": (hours[starts + (counts - 1) // 2] + hours[starts + counts // 2]) / 2,
    }
    return pa.table(columns)


def find_move_labels(store: ResultStore, moves: pa.Table) -> AnyArray:
    """Find the labels (moves, 2) of the origin and the destination of each of `moves`."""
    cluster_ids = [to_numpy(moves[name]) for name in ("from_cluster_id", "to_cluster_id")]
    return store.ids_to_labels(np.column_stack(cluster_ids))


def build_move_lines(store: ResultStore, moves: pa.Table, progress: Progress) -> AnyArray:
    """Build a line from center to center for each of `moves`, in the layer's CRS."""
    centers = shapely.get_coordinates(shapely.from_wkb(to_numpy(get_center_wkb(store, progress))))
    lines: AnyArray = shapely.linestrings(centers[find_move_labels(store, moves)])
    return lines
