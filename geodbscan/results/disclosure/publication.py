"""The cluster table and the layers of a result under disclosure control."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from ...data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ...data.arrow import to_float64
from ...data.column_names import find_named_column
from ...data.output import OutputLayer
from ...data.projection import Projection, wrap_longitudes
from ...data.times import to_python_compatible
from ...preprocessing.groups import encode_groups
from ...runtime import Progress
from ...significance.groups import get_groups
from ..attribute_statistics import count_summarized_values, name_summary_columns
from ..cluster_table import ClusterTable
from ..naming import get_coarse_names
from .counts import WITHHELD, SuppressionRule
from .zones import DisclosureGrid

_COUNT_COLUMNS = "size", "weight_sum", "recent_count", "observed", "visits", "track_count"


class Publication:
    """All that may be shown of the clusters. Whatever is published takes it from here."""

    def __init__(self, table: ClusterTable, threshold: int, progress: Progress) -> None:
        self.rule = SuppressionRule(threshold)
        self._table = table
        self._store = table.store
        self._progress = progress
        self._zones: dict[int, Any] = {}
        self._amounts = to_float64(table.get_column(self._store.settings.size_column, progress))

    @functools.cached_property
    def grid(self) -> DisclosureGrid:
        return DisclosureGrid(self._store, self.rule.threshold)

    def is_small(self, label: int) -> bool:
        """Check whether the cluster `label` has too few members, or too little weight."""
        return self.rule.is_small(self._amounts[label]) or self.rule.is_small(
            int(self._store.members.sizes[label])
        )

    def is_amount_shown(self, label: int) -> bool:
        """Check whether the size of the cluster `label`, or its total weight, is published."""
        if self._store.settings.population:
            return not self.rule.is_small(self._amounts[label])
        return not self.is_small(label)

    @functools.cached_property
    def ranks(self) -> Int32Array:
        """The ranks, with all small counts tied, since their order would tell them apart."""
        settings = self._store.settings
        ranks = self._table.get_ranks(self._progress).copy()
        name = settings.size_column if settings.rank_by == "size" else settings.rank_by
        if name not in _COUNT_COLUMNS:
            return ranks
        counts = to_float64(self._table.get_column(name, self._progress))
        is_small = (counts > 0) & (counts < self.rule.threshold)
        is_kept = self._table.compute_keep_mask(settings.top, settings.max_p, self._progress)
        for is_tied in (is_small & is_kept, is_small & ~is_kept):
            ranks[is_tied] = np.sort(ranks[is_tied])
        return ranks

    def compute_centers(self, labels: Sequence[int]) -> tuple[Float64Array, Float64Array]:
        x, y = shapely.get_coordinates(shapely.centroid(self.get_zones(labels))).T
        return (wrap_longitudes(x) if self._store.prepared.is_georeferenced else x), y

    def get_zones(self, labels: Sequence[int]) -> AnyArray:
        for label in labels:
            self._progress.raise_if_cancelled()
            if label not in self._zones:
                self._zones[label] = self.grid.build_zone(label, self.is_small(label))
        return np.array([self._zones[label] for label in labels], object)

    @functools.cached_property
    def is_total_safe(self) -> bool:
        """Whether the total, less the counts that are shown, is no small count."""
        shown_total = self._amounts[self._amounts >= self.rule.threshold].sum()
        total = self._store.prepared.points.total_weight
        sizes = self._store.members.sizes
        hidden_size = len(self._store.labels) - int(sizes[sizes >= self.rule.threshold].sum())
        return not (self.rule.is_small(total - shown_total) or self.rule.is_small(hidden_size))

    def build_rows(self, labels: Sequence[int]) -> list[dict[str, Any]]:
        store = self._store
        indices = np.array(labels, np.int64)
        table = self._table.to_arrow(self._progress).take(indices)
        names = get_coarse_names(store, self._progress).texts.take(indices)
        table = table.set_column(table.column_names.index("name"), "name", names)
        rows = pa.table([*map(to_python_compatible, table.columns)], table.column_names).to_pylist()
        rows = [
            self.rule.protect_row(
                row | {"rank": int(self.ranks[label])},
                store.settings,
                self._case_shares[label],
                {name: int(counts[label]) for name, counts in self._value_counts.items()},
            )
            for label, row in zip(labels, rows, strict=True)
        ]
        if not self.is_total_safe:  # With the observed and the expected count, they give the total.
            rows = [
                row | dict.fromkeys(row.keys() & {"relative_risk", "llr"}, WITHHELD) for row in rows
            ]
        return rows

    @functools.cached_property
    def _value_counts(self) -> dict[str, Int64Array]:
        """By column of a mean or a sum, and by cluster: the members that have a value."""
        return {
            name: count_summarized_values(self._store, summary)
            for summary, name in name_summary_columns(self._store.settings).items()
            if summary.statistic in ("mean", "sum")
        }

    @functools.cached_property
    def _case_shares(self) -> list[float | None]:
        """By cluster: the share of cases among the rows of its group."""
        store = self._store
        prepared = store.prepared
        if prepared.control_rows is None:
            return [None] * store.cluster_count
        groups = get_groups(prepared.points)
        case_counts = np.bincount(groups)
        control_counts = np.array([len(prepared.control_rows)])
        if store.settings.group:
            column = find_named_column(prepared.layer.attributes, store.settings.group)
            control_groups = encode_groups(*column)[0][prepared.control_rows]
            control_counts = np.bincount(control_groups, minlength=len(case_counts))[
                : len(case_counts)
            ]
        shares = case_counts / np.maximum(case_counts + control_counts, 1)
        return [*map(float, shares[groups[store.members.first_points]])]

    def build_layers(self, labels: Sequence[int]) -> tuple[OutputLayer, OutputLayer]:
        """Build the layers `centers` and `clusters`. A column with any text is text throughout."""
        rows = self.build_rows(labels)
        names = rows[0] if rows else ("cluster_id", "rank", "name", "size", "color_id")
        table = pa.table({name: _to_column([row[name] for row in rows]) for name in names})
        zones = self.get_zones(labels)
        crs = pyproj.CRS(4326) if self._store.prepared.is_georeferenced else None

        def build_layer(name: str, shapes: AnyArray, geometry_type: str) -> OutputLayer:
            wkb = pa.array(shapely.to_wkb(shapes), pa.large_binary())
            projection = Projection(crs) if crs else None
            return OutputLayer(
                name, table, wkb, geometry_type, crs.to_wkt() if crs else None, projection
            )

        centers = build_layer("centers", shapely.points(*self.compute_centers(labels)), "Point")
        return centers, build_layer("clusters", zones, "MultiPolygon")


def _to_column(values: list[Any]) -> pa.Array:
    if not values:
        return pa.array([], pa.int64())
    if not any(isinstance(value, str) for value in values):
        return pa.array(values)
    texts = (f"{value:.6g}" if isinstance(value, float) else value for value in values)
    return pa.array([None if text is None else str(text) for text in texts], pa.string())
