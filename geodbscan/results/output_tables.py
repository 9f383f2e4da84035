"""The layers of a result as Arrow tables, for all of it or for a selection."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ..data.arrays import AnyArray, Int64Array
from ..data.arrow import to_numpy
from ..data.columns import NEAREST_KEY_COLUMN, POINT_COLUMNS
from ..data.output import OutputLayer
from ..runtime import Progress
from . import point_columns
from .change_significance import get_gone_clusters
from .cluster_table import ClusterTable
from .geometry import get_center_wkb, get_extents, get_outlines
from .stretches import get_stretches
from .time_statistics import get_period_counts
from .track_statistics import build_move_lines, find_move_labels, get_move_table, get_visit_table


class OutputTables:
    """`select_labels` lists the clusters to keep, with -1 for the noise. None keeps every row."""

    def __init__(
        self,
        cluster_table: ClusterTable,
        select_labels: Callable[[], AnyArray] | None,
        progress: Progress,
        include_names: bool = False,
    ) -> None:
        store = cluster_table.store
        self._cluster_table = cluster_table
        self._store = store
        self._layer = store.prepared.layer
        self._select_labels = select_labels
        self._progress = progress
        optional_names = {*store.clustering.columns}
        if store.saved:
            optional_names.update(store.saved.metadata.columns)
        if select_labels or self._layer.source_rows is not None:
            optional_names.add("source_row")
        if self._layer.feature_fractions is not None:
            optional_names.add("row_share")
        if include_names:
            optional_names.add("cluster_name")
        self.output_columns = [
            column.name
            for column in POINT_COLUMNS
            if column.is_in_output(store.settings, optional_names)
        ]

    @functools.cached_property
    def _labels(self) -> Int64Array:
        labels = np.arange(self._store.cluster_count)
        return np.intersect1d(self._select_labels(), labels) if self._select_labels else labels

    @functools.cached_property
    def _rows(self) -> Int64Array | None:
        if self._select_labels is None:
            return None
        keep_mask = np.isin(self._store.labels, self._select_labels())
        return self._store.prepared.to_layer_rows(np.flatnonzero(keep_mask))

    def _build_point_columns(self) -> dict[str, Any]:
        store = self._store
        progress = self._progress
        prepared = store.prepared
        labels, is_core, algorithm_columns = store.clustering
        columns = point_columns.build_label_columns(store, prepared, labels, is_core, progress)
        if "cluster_name" in self.output_columns:
            names = point_columns.build_name_column(store, prepared, labels, progress)
            columns["cluster_name"] = names
        if saved := store.saved:
            return columns | {name: saved.point_columns[name] for name in saved.metadata.columns}
        if store.settings.outlier_scores:
            columns |= point_columns.build_outlier_columns(store, progress)
        columns |= point_columns.build_distance_columns(store, progress)
        return columns | {
            name: prepared.expand_to_rows(values) for name, values in algorithm_columns.items()
        }

    def build_attributes(self) -> pa.Table:
        """Build the input's columns and then the output columns, for every row of the layer."""
        columns = self._build_point_columns()
        selected_columns = {name: columns[name] for name in self.output_columns}
        return point_columns.append_output_columns(self._layer, selected_columns)

    def build_points(self) -> OutputLayer:
        return point_columns.build_points_layer(self._layer, self.build_attributes(), self._rows)

    def build_clusters(self) -> OutputLayer:
        table = self._cluster_table.to_arrow(self._progress).take(self._labels)
        shapes = get_outlines(self._store, self._progress).shapes[self._labels]
        return self._build_shape_layer("clusters", table, shapes)

    def build_centers(self) -> OutputLayer:
        store = self._store
        nearest_points = get_extents(store, self._progress).central_points[self._labels]
        nearest_rows = store.prepared.to_layer_rows(nearest_points)
        if self._rows is not None:
            nearest_rows = np.searchsorted(self._rows, nearest_rows)
        table = self._cluster_table.to_arrow(self._progress).take(self._labels)
        table = table.append_column(NEAREST_KEY_COLUMN.name, pa.array(nearest_rows + 1, pa.int64()))
        wkb = get_center_wkb(store, self._progress).take(self._labels)
        return OutputLayer.from_layer(self._layer, "centers", table, wkb, "Point")

    def build_stretches(self) -> OutputLayer | None:
        stretches = get_stretches(self._store, self._progress)
        if stretches is None:
            return None
        table = self._cluster_table.to_arrow(self._progress).take(self._labels)
        return self._build_shape_layer(
            "stretches", table, stretches[self._labels], "MultiLineString"
        )

    def build_periods(self) -> OutputLayer | None:
        period_counts = get_period_counts(self._store)
        if period_counts is None:
            return None
        names, counts = period_counts
        columns = {
            "cluster_id": np.repeat(self._store.cluster_ids[self._labels], len(names)),
            "period": pa.array(names).take(np.tile(np.arange(len(names)), len(self._labels))),
            "count": counts[self._labels].ravel(),
        }
        return OutputLayer("cluster_periods", pa.table(columns))

    def build_visits(self) -> OutputLayer | None:
        visits = get_visit_table(self._store, self._progress)
        if visits is None:
            return None
        labels = self._store.ids_to_labels(to_numpy(visits["cluster_id"]))
        return OutputLayer("visits", visits.filter(np.isin(labels, self._labels)))

    def build_moves(self) -> OutputLayer | None:
        moves = get_move_table(self._store, self._progress)
        if moves is None:
            return None
        moves = moves.filter(
            np.isin(find_move_labels(self._store, moves), self._labels).all(axis=1)
        )
        lines = build_move_lines(self._store, moves, self._progress)
        return self._build_shape_layer("moves", moves, lines, "LineString")

    def build_gone_clusters(self) -> OutputLayer | None:
        gone_clusters = get_gone_clusters(self._store, self._progress)
        if gone_clusters is None:
            return None
        return self._build_shape_layer(
            "clusters_gone", gone_clusters.statistics, gone_clusters.shapes
        )

    def _build_shape_layer(
        self, name: str, table: pa.Table, shapes: AnyArray, geometry_type: str = "MultiPolygon"
    ) -> OutputLayer:
        wkb = pa.array(shapely.to_wkb(shapes), pa.large_binary())
        layer = OutputLayer.from_layer(self._layer, name, table, wkb, geometry_type)
        return layer._replace(shapes=shapes)

    def iter_layers(self) -> Iterator[OutputLayer]:
        """Yield the points first, so that the others can be built while those are written."""
        yield self.build_points()
        yield self.build_clusters()
        yield self.build_centers()
        yield from filter(None, (self.build_stretches(), *self.list_extra_tables()))

    def list_extra_tables(self) -> list[OutputLayer]:
        """List the layers that go with the cluster table into a workbook, if they exist."""
        builders = self.build_periods, self.build_gone_clusters, self.build_visits, self.build_moves
        return [layer for build in builders if (layer := build())]
