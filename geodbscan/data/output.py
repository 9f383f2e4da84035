"""The layers and metadata of a result, as passed to the writers."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from .arrays import AnyArray
from .arrow import Column, list_field_column_pairs, to_numpy
from .column_names import make_unique_name
from .layer import Layer
from .projection import Projection
from .result_metadata import ResultMetadata
from .times import parse_datetime_columns
from .wkb import wkb_to_shapes


class OutputLayer(NamedTuple):
    """One table of a result, with its geometry if it has any."""

    name: str
    table: pa.Table
    wkb: Column | None = None
    geometry_type: str | None = None  # pyogrio's name for the geometry type.
    crs: str | None = None
    projection: Projection | None = None  # None if the layer is not georeferenced.
    has_mixed_dimensions: bool = False
    shapes: AnyArray | None = None  # `wkb` as Shapely objects, if they exist already.

    @classmethod
    def from_layer(
        cls, layer: Layer, name: str, table: pa.Table, wkb: Column, geometry_type: str
    ) -> OutputLayer:
        """Build an output layer whose `wkb` is in the CRS of `layer`."""
        crs = layer.crs.to_wkt() if layer.crs else None
        return cls(name, table, wkb, geometry_type, crs, layer.projection)

    def to_frame(self) -> Any:
        """Convert to a GeoDataFrame, or to a DataFrame if there is no geometry.

        Integer and boolean columns with nulls get pandas' nullable dtypes, which are lossless.
        """
        import geopandas
        import pandas as pd

        table = parse_datetime_columns(self.table)
        frame = table.to_pandas()
        for field, column in list_field_column_pairs(table):
            if column.null_count and (pa.types.is_integer(field.type) or field.type == pa.bool_()):
                nullable_dtype = pd.array(to_numpy(column.slice(0, 0))).dtype
                frame[field.name] = nullable_dtype.__from_arrow__(column)
        if self.wkb is None:
            return frame
        geometry_name = (
            "geometry" if "geometry" not in frame else make_unique_name("geometry", frame)
        )
        frame[geometry_name] = geopandas.array.GeometryArray(wkb_to_shapes(self.wkb), self.crs)
        return geopandas.GeoDataFrame(frame, geometry=geometry_name, copy=False)


class OutputContent(NamedTuple):
    """The complete content of a result file."""

    layers: Iterator[OutputLayer]  # Built lazily, with `points` first.
    # Lazy, because its credits depend on the cluster names.
    build_metadata: Callable[[], ResultMetadata]
    row_count: int
    location_columns: tuple[str, ...]  # The input's coordinate or geometry columns.
