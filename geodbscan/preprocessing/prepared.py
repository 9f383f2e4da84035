"""The rows of a layer that take part in a clustering."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int64Array
from ..data.arrow import Column, is_number
from ..data.layer import Layer
from ..engine.point_set import PointSet
from ..read.parse.times import ParsedTimes
from ..runtime import LastValueCache
from ..settings import Settings
from .groups import format_group_names, format_numeric_group
from .metrics import Metric


@dataclass(frozen=True, eq=False)
class PreparedPoints:
    """The rows that take part in a clustering. Every array has an entry for each such point."""

    layer: Layer
    rows: Int64Array | None  # Their indices in the layer, or None if no row is skipped.
    points: PointSet  # What is clustered, in the coordinates of the metric.
    positions: PointSet  # For statistics and maps: longitudes and latitudes, if the layer has any.
    metric: Metric
    times: ParsedTimes | None
    group_values: Column | None  # By group number.
    settings: Settings  # Only the options that prepare points are sure to be in force.
    notices: list[str]
    control_rows: Int64Array | None = None  # The rows of the layer that only the null model uses.
    cache: LastValueCache = field(default_factory=LastValueCache, init=False)

    @property
    def is_georeferenced(self) -> bool:
        return self.positions.surface.is_curved

    @property
    def group_names(self) -> AnyArray:
        """The group values as text, by group number."""
        assert self.group_values is not None
        return format_group_names(self.group_values)

    def __len__(self) -> int:
        return len(self.points)

    def take_point_values(self, row_values: Any) -> Any:
        """Select the points' entries from a NumPy or Arrow column with one for each row."""
        return row_values if self.rows is None else row_values.take(self.rows)

    def expand_to_rows(
        self, point_values: AnyArray, missing_mask: BoolArray | None = None
    ) -> pa.Array:
        """Expand to a column for the whole layer, null where a row is skipped or masked."""
        column = pa.array(point_values, mask=missing_mask)
        if self.rows is None:
            return column
        point_indices = np.full(len(self.layer), -1)
        point_indices[self.rows] = np.arange(len(self))
        return column.take(pa.array(point_indices, mask=point_indices < 0))

    def to_layer_rows(self, point_indices: AnyArray) -> AnyArray:
        """Convert point indices to rows of the layer."""
        return point_indices if self.rows is None else self.rows[point_indices]

    def to_source_rows(self, point_indices: AnyArray) -> AnyArray:
        """Convert point indices to rows of the input, before any filter."""
        rows = self.to_layer_rows(point_indices)
        return rows if self.layer.source_rows is None else self.layer.source_rows[rows]

    def to_positions(self, x: Float64Array, y: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Convert the coordinates of the metric to those of `positions`."""
        is_projected = self.is_georeferenced and not self.metric.surface.is_curved
        projection = self.layer.projection
        return projection.to_lonlat(x, y) if projection and is_projected else (x, y)

    def match_group(self, name: str) -> BoolArray:
        """Mark, by group number, the group that a user's `name` stands for."""
        assert self.group_values is not None
        if is_number(self.group_values.type):
            name = format_numeric_group(name)
        return np.asarray(self.group_names == name)

    def split_off_controls(self, case_mask: BoolArray) -> Self:
        """Keep the points of `case_mask`, and list the rows of the others as `control_rows`."""
        rows = self.to_layer_rows(np.arange(len(self)))
        return replace(
            self,
            rows=rows[case_mask],
            points=self.points.take(case_mask),
            positions=self.positions.take(case_mask),
            times=self.times and self.times.take(case_mask),
            control_rows=rows[~case_mask],
        )

    def get_cached[Value](self, compute: Callable[[PreparedPoints], Value]) -> Value:
        """Return `compute(self)`, cached for all the radii that these points are clustered at."""
        return self.cache.get_or_compute(compute, lambda: compute(self))
