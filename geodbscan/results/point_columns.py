"""The output columns of the points, for a result's own rows and for assigned ones."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, BoolArray, Int32Array
from ..data.arrow import build_arrow_table, list_field_column_pairs, to_numpy
from ..data.column_names import rename_conflicting_columns
from ..data.columns import POINT_TYPES
from ..data.layer import Layer
from ..data.output import OutputLayer
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from .cluster_colors import get_color_ids
from .naming import get_cluster_names
from .outliers import get_outlier_scores
from .store import ResultStore


def build_label_columns(
    store: ResultStore,
    prepared: PreparedPoints,
    labels: Int32Array,
    is_core: BoolArray | None,
    progress: Progress,
) -> dict[str, Any]:
    """Build, for each row of `prepared.layer`, the columns that follow from its label."""
    layer = prepared.layer
    is_clustered = (labels >= 0).view(np.int8)
    if is_core is None:
        point_types = is_clustered * POINT_TYPES.index("member")
    else:
        point_types = is_clustered + is_core
    row_types = to_numpy(
        prepared.expand_to_rows(point_types).fill_null(POINT_TYPES.index("skipped"))
    )
    if prepared.control_rows is not None:
        row_types = row_types.copy()
        row_types[prepared.control_rows] = POINT_TYPES.index("control")
    sizes = np.append(store.members.sizes, 0).astype(np.int32)
    color_ids = np.append(get_color_ids(store, progress), np.int32(-1))
    return {
        "cluster_id": prepared.expand_to_rows(store.labels_to_ids(labels)),
        "cluster_size": prepared.expand_to_rows(sizes[labels], labels < 0),
        "point_type": pa.array(POINT_TYPES).take(row_types),
        "color_id": prepared.expand_to_rows(color_ids[labels]),
        "source_row": np.arange(len(layer)) if layer.source_rows is None else layer.source_rows,
        "row_share": layer.feature_fractions,
    }


def build_name_column(
    store: ResultStore, prepared: PreparedPoints, labels: Int32Array, progress: Progress
) -> pa.Array:
    """Build the cluster name of each row of `prepared.layer`."""
    return get_cluster_names(store, progress).texts.take(
        prepared.expand_to_rows(labels, labels < 0)
    )


def build_outlier_columns(store: ResultStore, progress: Progress) -> dict[str, pa.Array]:
    k_distances, scores, nearest_labels, nearest_distances = get_outlier_scores(store, progress)
    prepared = store.prepared
    meters_per_unit = prepared.metric.meters_per_unit or 1.0
    has_no_nearest = nearest_labels < 0
    return {
        "k_distance_m": prepared.expand_to_rows(
            k_distances * meters_per_unit, np.isinf(k_distances)
        ),
        "outlier_score": prepared.expand_to_rows(scores, np.isinf(scores)),
        "nearest_cluster_id": prepared.expand_to_rows(nearest_labels, has_no_nearest),
        "nearest_cluster_m": prepared.expand_to_rows(
            nearest_distances * meters_per_unit, has_no_nearest
        ),
    }


def build_distance_columns(store: ResultStore, progress: Progress) -> dict[str, pa.Array]:
    """Build the distance's own columns, in meters. Skipped rows have values too."""
    lengths = store.input.distance.compute_row_lengths(store.prepared.layer, progress)
    meters_per_unit = store.prepared.metric.ground_meters_per_unit if lengths else 1.0
    return {
        name: pa.array(values * meters_per_unit, mask=np.isinf(values))
        for name, values in lengths.items()
    }


def append_output_columns(layer: Layer, columns: dict[str, Any]) -> pa.Table:
    """Append `columns` to the attributes of `layer`, whose conflicting names get an ending."""
    input_names, _ = rename_conflicting_columns(layer.attributes.column_names, list(columns))
    input_columns = list_field_column_pairs(layer.attributes.rename_columns(input_names))
    return build_arrow_table(input_columns + list_field_column_pairs(pa.table(columns)))


def build_points_layer(layer: Layer, table: pa.Table, rows: AnyArray | None = None) -> OutputLayer:
    """Build the output layer of `table` with the geometry of `layer`, for `rows` or for all."""
    wkb = layer.geometry.to_wkb()
    if rows is not None:
        table = table.take(rows)
        wkb = wkb.take(rows)
    points = OutputLayer.from_layer(layer, "points", table, wkb, layer.geometry.geometry_type)
    return points._replace(has_mixed_dimensions=layer.geometry.has_mixed_dimensions)
