"""The in-memory representation of the input."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyproj
import shapely

from ..formatting import POINT_NOUN, Noun
from ..settings import ReadOptions
from .arrays import AnyArray, Float64Array, Int64Array
from .arrow import take_rows
from .geometry import Geometry, parse_shapes
from .location import LonLat, compute_lonlat
from .projection import Projection, is_georeferenced_crs
from .result_metadata import ResultMetadata

# With "either", as for degrees, a single point or comma is never a thousands separator.
DecimalSeparator = Literal[".", ",", "either"]


@dataclass(frozen=True, eq=False)
class Layer:
    """The filtered rows of one input, or of several concatenated inputs, with their locations."""

    name: str
    paths: tuple[Path, ...]  # The input paths as specified. Empty for a data frame.
    files: tuple[Path, ...]  # All files read, including those in a directory. Never overwritten.
    options: ReadOptions
    attributes: pa.Table
    geometry: Geometry
    crs: pyproj.CRS | None
    source_rows: Int64Array | None  # The input index of each row, if rows were filtered or split.
    # Each row's fraction of its feature, if any feature was split.
    feature_fractions: Float64Array | None
    unfiltered_attributes: pa.Table | None  # The attributes of all rows, if there is a filter.
    unfiltered_row_count: int
    sublayer: str | None
    encoding: str | None
    # Of a text table, for parsing numeric columns stored as text.
    decimal_separator: DecimalSeparator | None
    location_columns: tuple[str, ...]
    result_metadata: ResultMetadata | None  # Set if the input is a geodbscan result.
    notices: list[str]
    frame_index: Any  # The index of the source data frame, if any.
    declared_crs: pyproj.CRS | None  # The CRS stored in the file, which `options.crs` overrides.
    parent_layer: Layer | None = None  # The layer before the time filter, if there is one.

    def __len__(self) -> int:
        return len(self.geometry.x)

    @functools.cached_property
    def projection(self) -> Projection | None:
        """The transformation to WGS 84. None if the CRS is missing or not georeferenced."""
        if self.crs is None or not is_georeferenced_crs(self.crs):
            return None
        return Projection(self.crs).select_operation(self.geometry.x, self.geometry.y)

    @functools.cached_property
    def lonlat(self) -> LonLat:
        """The WGS 84 coordinates. Raises `AmbiguousInputError` if there is no georeference."""
        x, y = self.geometry.x, self.geometry.y
        return compute_lonlat(self.name, x, y, self.crs, self.projection, self.options.swap_xy)

    def take(self, rows: Int64Array, **changes: Any) -> Layer:
        """Select `rows` by index, as a filter would, and replace the fields in `changes`."""
        source_rows = self.source_rows
        if self.unfiltered_attributes is not None:
            unfiltered = self.unfiltered_attributes
        elif source_rows is None:
            unfiltered = self.attributes
        else:
            _, first_rows = np.unique(source_rows, return_index=True)
            unfiltered = take_rows(self.attributes, first_rows)
        subset = replace(
            self,
            attributes=take_rows(self.attributes, rows),
            geometry=self.geometry.take(rows),
            source_rows=rows if source_rows is None else source_rows[rows],
            feature_fractions=None
            if self.feature_fractions is None
            else self.feature_fractions[rows],
            unfiltered_attributes=unfiltered,
            **changes,
        )
        # Fill the cached properties, so that the subset has the same coordinate operation and is
        # not transformed again.
        vars(subset)["projection"] = self.projection
        if cached_lonlat := vars(self).get("lonlat"):
            lon, lat = cached_lonlat.lon[rows], cached_lonlat.lat[rows]
            notices = cached_lonlat.notices if np.isnan(lon).any() else []
            vars(subset)["lonlat"] = LonLat(lon, lat, notices)
        return subset

    def to_shapes(self, rows: AnyArray | None = None) -> AnyArray:
        """Convert `rows`, or all rows, to Shapely objects, with None for a missing geometry."""
        wkb = self.geometry.to_wkb()
        return parse_shapes(shapely.from_wkb, wkb if rows is None else wkb.take(rows))

    @property
    def overridden_crs(self) -> str | None:
        """The CRS stored in the file, if it has one and `options.crs` overrides it."""
        return self.declared_crs.to_string() if self.options.crs and self.declared_crs else None

    @property
    def is_partial_result(self) -> bool:
        """Whether the input is a result saved with only some clusters, or only the noise."""
        return bool(self.result_metadata and self.result_metadata.is_part)

    @property
    def filtered_row_count(self) -> int:
        """The number of input rows that pass the filter, before MultiPoints are split."""
        parent_rows = self.geometry.parent_rows
        return len(self) if parent_rows is None else int(np.count_nonzero(np.diff(parent_rows))) + 1

    @property
    def noun(self) -> Noun:
        return POINT_NOUN if self.geometry.has_only_points else Noun("feature", "features")

    @property
    def crs_label(self) -> str:
        if self.crs is None:
            return "no CRS"
        crs_id = self.crs.to_json_dict().get("id")
        return self.crs.name + (f" ({crs_id['authority']}:{crs_id['code']})" if crs_id else "")
