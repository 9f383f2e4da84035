"""The readers that give a loaded result its values as they were saved."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ..data.arrays import AnyArray, Float64Array, Int32Array
from ..data.arrow import to_float64, to_numpy
from ..read.saved_result import ClusterFeatures, SavedResult
from .change_significance import get_gone_clusters
from .cluster_colors import get_color_ids
from .geometry import get_footprint, get_outlines
from .naming import ClusterNames, get_cluster_names
from .outliers import OutlierScores, get_outlier_scores
from .outlines.hulls import OutlineRings
from .outlines.polygons import ClusterPolygons
from .p_values import get_p_values
from .periods import PeriodCounts
from .store import ResultStore, StoredValue, ValueReader
from .stretches import get_stretches
from .time_statistics import get_period_counts
from .track_statistics import get_move_table, get_visit_table


def select_value_readers(saved: SavedResult) -> dict[StoredValue[Any], ValueReader]:
    """Select a reader for each value that the file holds."""
    readers: dict[StoredValue[Any], ValueReader] = {
        get_color_ids: _read_color_ids,
        get_outlines: _read_outlines,
        get_footprint: _read_footprint,
        get_visit_table: _read_visits,
        get_move_table: _read_moves,
        get_stretches: _read_stretches,
        get_outlier_scores: _read_outlier_scores,
        get_period_counts: _read_period_counts,
        get_gone_clusters: _read_gone_clusters,
    }
    column_names = saved.clusters.statistics.column_names
    if "p_value" in column_names:
        readers[get_p_values] = _read_p_values
    if "name" in column_names:  # Format version 1 has none.
        readers[get_cluster_names] = _read_cluster_names
    return readers


def _get_saved(store: ResultStore) -> SavedResult:
    assert store.saved
    return store.saved


def _read_cluster_column(store: ResultStore, name: str) -> Float64Array:
    return to_float64(_get_saved(store).clusters.statistics[name])


def _read_color_ids(store: ResultStore) -> Int32Array:
    return _read_cluster_column(store, "color_id").astype(np.int32)


def _read_p_values(store: ResultStore) -> Float64Array:
    return _read_cluster_column(store, "p_value")


def _read_cluster_names(store: ResultStore) -> ClusterNames:
    saved = _get_saved(store)
    return ClusterNames(saved.clusters.statistics["name"].combine_chunks(), saved.metadata.credits)


def _read_footprint(store: ResultStore) -> None:
    """Return no footprint, since a file holds only the outlines around it."""


def _read_stretches(store: ResultStore) -> AnyArray | None:
    saved_stretches = _get_saved(store).stretches
    if saved_stretches is None:
        return None
    # The extra entry takes the lines of clusters that the file no longer holds.
    stretches = np.full(store.cluster_count + 1, shapely.MultiLineString())
    labels = store.ids_to_labels(to_numpy(saved_stretches.statistics["cluster_id"]))
    stretches[labels] = saved_stretches.shapes
    return stretches[:-1]


def _read_visits(store: ResultStore) -> pa.Table | None:
    return _get_saved(store).visits


def _read_moves(store: ResultStore) -> pa.Table | None:
    return _get_saved(store).moves


def _read_gone_clusters(store: ResultStore) -> ClusterFeatures | None:
    return _get_saved(store).gone_clusters


def _read_outlines(store: ResultStore) -> ClusterPolygons:
    shapes = _get_saved(store).clusters.shapes
    polygons, polygon_labels = shapely.get_parts(shapely.orient_polygons(shapes), return_index=True)
    rings, ring_polygons = shapely.get_rings(polygons, return_index=True)
    x, y = shapely.get_coordinates(rings).T
    projection = store.prepared.layer.projection
    if projection and store.prepared.is_georeferenced:
        x, y = projection.to_lonlat(x, y)
    ring_offsets = np.append(0, np.cumsum(shapely.get_num_coordinates(rings)))
    sizes = _read_cluster_column(store, "size")
    density_areas = 1e6 * sizes / _read_cluster_column(store, "density_km2")
    return ClusterPolygons(
        shapes,
        _read_cluster_column(store, "area_m2"),
        density_areas,
        OutlineRings(x, y, ring_offsets, polygon_labels[ring_polygons].astype(np.int32)),
        np.zeros(store.cluster_count, np.bool_),
    )


def _read_outlier_scores(store: ResultStore) -> OutlierScores:
    def read_point_column(name: str, null_value: float) -> Any:
        column = _get_saved(store).point_columns[name]
        return store.prepared.take_point_values(to_numpy(column.fill_null(null_value)))

    meters_per_unit = store.prepared.metric.meters_per_unit or 1.0
    return OutlierScores(
        read_point_column("k_distance_m", np.inf) / meters_per_unit,
        read_point_column("outlier_score", np.inf),
        store.ids_to_labels(read_point_column("nearest_cluster_id", -1)),
        read_point_column("nearest_cluster_m", np.inf) / meters_per_unit,
    )


def _read_period_counts(store: ResultStore) -> PeriodCounts | None:
    table = _get_saved(store).periods
    if table is None:
        return None
    period_names = table["period"].unique()
    # The extra row takes the counts of clusters that the file no longer holds.
    counts = np.zeros((store.cluster_count + 1, len(period_names)), np.int64)
    labels = store.ids_to_labels(to_numpy(table["cluster_id"]))
    period_indices = to_numpy(pc.index_in(table["period"], period_names))
    counts[labels, period_indices] = to_numpy(table["count"])
    return PeriodCounts(to_numpy(period_names).astype(str), counts[:-1])
