"""The store of a saved result, once the file is checked to be complete and unedited."""

import numpy as np
import pyarrow as pa
import shapely

from ..algorithms.algorithm import Clustering
from ..data.arrays import AnyArray, Int32Array
from ..data.arrow import to_float64, to_numpy
from ..data.columns import CLUSTER_COLUMNS, POINT_COLUMNS
from ..data.layer import Layer
from ..data.palette import CLUSTER_COLORS
from ..errors import DataError
from ..formatting import format_name_list
from ..methods.clustering_input import ClusteringInput
from ..methods.method import MethodOutput
from ..neighbors.distance import Distance
from ..preprocessing.preparation import prepare_points
from ..preprocessing.prepared import PreparedPoints
from ..preprocessing.row_filters import RowFilter
from ..read.parse.times import ParsedTimes
from ..read.saved_result import SavedResult
from ..settings import Settings
from ..settings.methods import METHODS
from ..write.geopackage_encoding import GeometryColumn
from .geometry import get_center_wkb
from .saved_values import select_value_readers
from .store import ResultStore


def restore_store(
    layer: Layer,
    times: ParsedTimes | None,
    settings: Settings,
    saved: SavedResult,
    distance: Distance,
) -> ResultStore:
    """Restore the store from a result's points `layer` and its `saved` tables.

    The layer that `distance` measures along is not read until a new query needs it.
    """
    _check_complete(layer.name, settings, saved)
    point_columns = saved.point_columns
    point_types = to_numpy(point_columns["point_type"].fill_null("skipped"))
    prepared = _restore_points(layer, times, settings, point_types)
    point_ids = prepared.take_point_values(to_numpy(point_columns["cluster_id"].fill_null(-1)))
    used_ids = np.unique(point_ids[point_ids >= 0])
    stored_ids = to_numpy(saved.clusters.statistics["cluster_id"])
    if len(missing_ids := np.setdiff1d(used_ids, stored_ids)):
        raise DataError(f"{layer.name} has lost its cluster {missing_ids[0]}: cluster it again.")
    labels = np.where(point_ids < 0, -1, used_ids.searchsorted(point_ids)).astype(np.int32)
    is_core = prepared.take_point_values(point_types) == "core" if settings.eps else None
    score_names = {"probability"} & {*point_columns.column_names}
    scores = {
        name: prepared.take_point_values(to_float64(point_columns[name])) for name in score_names
    }
    saved = saved._replace(clusters=saved.clusters.take(stored_ids.searchsorted(used_ids)))
    _check_unedited(layer.name, saved.clusters.statistics, point_columns, labels)
    store = ResultStore(
        ClusteringInput.from_points(prepared, distance),
        settings,
        MethodOutput(Clustering(labels, is_core, scores)),
        saved=saved,
        readers=select_value_readers(saved),
    )
    if _has_moved_points(store, saved):
        raise DataError(
            f"The points of {layer.name} were moved, added or deleted after it was saved, so "
            "its clusters no longer describe them: cluster it again."
        )
    return store


def _restore_points(
    layer: Layer, times: ParsedTimes | None, settings: Settings, point_types: AnyArray
) -> PreparedPoints:
    if not len(layer):  # A result that kept no cluster has no rows from which to read these.
        settings = settings.with_changes(depth=None, height=None)
    skipped_rows = RowFilter(point_types == "skipped", "as when this result was made")
    prepared = prepare_points(layer, times, settings, [skipped_rows])
    if settings.cases:
        return prepared.split_off_controls(prepared.take_point_values(point_types) != "control")
    return prepared


def _has_moved_points(store: ResultStore, saved: SavedResult) -> bool:
    """Compare with the checksum or, before format version 3, with the stored centers."""
    if (checksum := saved.metadata.geometry_checksum) is not None:
        return (
            GeometryColumn.from_wkb(store.prepared.layer.geometry.to_wkb()).compute_checksum()
            != checksum
        )
    if not store.cluster_count:
        return False
    stored_ids = to_numpy(saved.centers.statistics["cluster_id"])
    _, labels, rows = np.intersect1d(store.cluster_ids, stored_ids, return_indices=True)
    centers = shapely.from_wkb(to_numpy(get_center_wkb(store)))[labels]
    displacements = shapely.distance(centers, saved.centers.shapes[rows])
    west, south, east, north = shapely.bounds(saved.clusters.shapes[labels]).T
    return bool((displacements > np.hypot(east - west, north - south)).any())


def _check_complete(name: str, settings: Settings, saved: SavedResult) -> None:
    """Check that the stored settings are final, and that the tables have their columns."""
    completed_options = METHODS[settings.method].completed_options
    missing = [option for option in completed_options if getattr(settings, option) is None]
    for columns, table in (
        (POINT_COLUMNS, saved.point_columns),
        (CLUSTER_COLUMNS, saved.clusters.statistics),
    ):
        expected_names = {
            column.name
            for column in columns
            if column.is_in_every_version and column.is_in_output(settings)
        }
        missing += sorted(expected_names - {*table.column_names})
    if missing:
        raise DataError(
            f"{name} lacks {format_name_list(missing)}, which its stored settings call for: "
            "cluster it again."
        )


def _check_unedited(name: str, clusters: pa.Table, points: pa.Table, labels: Int32Array) -> None:
    """Check the columns that the map and the statistics rest on. A name may be edited."""
    sizes = to_float64(clusters["size"])
    ranks = to_float64(clusters["rank"])
    palette = np.arange(len(CLUSTER_COLORS))
    for column, is_valid in (
        ("size", np.array_equal(sizes, np.bincount(labels + 1)[1:])),
        ("rank", (ranks >= 1).all()),
        ("color_id", np.isin(to_float64(clusters["color_id"]), palette).all()),
        ("color_id", np.isin(to_float64(points["color_id"].drop_null()), [-1, *palette]).all()),
    ):
        if not is_valid:
            raise DataError(
                f"{name} has been edited, so that its {column} no longer fits: cluster it again."
            )
