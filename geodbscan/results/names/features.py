"""Cluster names from the features of a user's layer, such as districts, streets or pumps."""

import contextlib
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ...data.arrays import AnyArray, BoolArray, Float64Array, Int32Array, Int64Array
from ...data.arrow import Column, set_null_where, to_numpy
from ...data.basic_types import to_text_column
from ...data.column_names import find_named_column
from ...data.layer import Layer
from ...data.overlay import find_rows_in_polygons
from ...data.projection import wrap_longitudes
from ...errors import DataError, SettingError
from ...formatting import mention_option
from ...preprocessing.prepared import PreparedPoints
from ...settings.units import EARTH_RADIUS
from ..clusters import ClusterExtents
from .streets import append_cross_streets
from .text import TEXT_DTYPE, concatenate_text, format_rounded_distances

# A feature at most this far beyond a cluster's radius names it without a distance prefix.
_ADJACENCY_METERS = 50.0
_CORNER_METERS = 120.0, 250.0  # The bounds on a junction's distance, which is the cluster's radius.
_STREET_COLUMN = re.compile(r"(?i)((street|road|st|rd|full)_?)?name|street|road")
_GENERIC_WORDS = {"name", "code", "num", "number", "nbr", "the", "data", "frame", "boundaries"}


class NearestNames(NamedTuple):
    texts: pa.Array  # By cluster.
    is_adjacent: BoolArray  # Whether the feature lies at the cluster.


class NameLayer:
    """The named features of a secondary layer."""

    def __init__(self, layer: Layer, name_column: str | None) -> None:
        try:
            column_name, values = find_named_column(layer.attributes, name_column or "name")
        except SettingError as error:
            raise SettingError(f"{mention_option('name_column')}: {error.message}") from None
        names = _to_names(column_name, values)
        shapes = layer.to_shapes()
        rows = np.flatnonzero(to_numpy(names.is_valid()) & np.isfinite(layer.geometry.x))
        if not len(rows):
            raise DataError(
                f"{column_name!r} of {layer.name} is empty: choose another "
                f"{mention_option('name_column')}."
            )
        self.layer = layer
        self._column_name = column_name
        self._shapes = shapes[rows]
        self._dimensions = shapely.get_dimensions(self._shapes)
        self._names = pa.chunked_array(names.take(rows)).combine_chunks()

    @classmethod
    def from_named_lines(cls, layer: Layer) -> NameLayer | None:
        """Use `layer` if it consists of lines with a column for their names."""
        columns = [name for name in layer.attributes.column_names if _STREET_COLUMN.fullmatch(name)]
        if columns and not layer.geometry.has_only_points:
            with contextlib.suppress(DataError):
                name_layer = cls(layer, columns[0])
                return name_layer if (name_layer._dimensions == 1).all() else None
        return None

    @property
    def has_polygons(self) -> bool:
        return bool((self._dimensions == 2).any())

    def name_districts(
        self, prepared: PreparedPoints, labels: Int32Array, cluster_count: int
    ) -> pa.Array:
        """Name the polygon with the most of each cluster's weight, or null if more lies outside.

        A bare number gets a word before it, from the name of its column or else of its layer.
        """
        if not self.has_polygons:
            return pa.nulls(cluster_count, TEXT_DTYPE)
        names = self._name_by_polygons(prepared, labels, cluster_count)
        words = re.findall(r"[^\W\d_]{3,}", f"{Path(self.layer.name).stem} {self._column_name}")
        words = [word for word in words if word.lower() not in _GENERIC_WORDS]
        prefix = words[-1].lower().removesuffix("s").capitalize() if words else "District"
        is_number = pc.match_substring_regex(names, r"^\d[\d.]*$")
        return pc.if_else(is_number, concatenate_text(f"{prefix} ", names), names)

    def name_by_nearest(
        self, prepared: PreparedPoints, extents: ClusterExtents, streets: pa.Array | None = None
    ) -> NearestNames:
        """Name each cluster after the line or point nearest to its center, and a line's corner.

        `streets` replace the nearest lines. Georeferenced layers are searched in the Mercator
        projection, which is conformal.
        """
        feature_indices = np.flatnonzero(self._dimensions < 2)
        cluster_count = len(extents.central_points)
        if not len(feature_indices):
            return NearestNames(pa.nulls(cluster_count, TEXT_DTYPE), np.zeros(cluster_count, bool))
        surface = prepared.positions.surface
        x, y = surface.to_surface_coordinates(*extents.centers)
        is_georeferenced = bool(prepared.is_georeferenced and self.layer.projection)
        shapes = self._shapes[feature_indices]
        scales = np.ones(cluster_count)  # Meters for each projected unit.
        centers = shapely.points(x, y)
        if is_georeferenced:
            central_lon = float(prepared.positions.x[0])
            shapes = self._project_shapes(shapes, central_lon)
            centers = shapely.points(_to_mercator(wrap_longitudes(x - central_lon), y))
            scales = np.cos(np.radians(y))
        (_, nearest), distances = shapely.STRtree(shapes).query_nearest(
            centers, return_distance=True, all_matches=False
        )
        names = self._names.take(feature_indices[nearest]) if streets is None else streets
        radii = surface.to_surface_distances(extents.squared_radii)
        meters = distances * scales
        is_adjacent = meters <= radii + _ADJACENCY_METERS
        corner_names = names
        if (is_line := self._dimensions[feature_indices] == 1).any():
            max_distances = np.clip(radii, *_CORNER_METERS) / scales
            line_names = self._names.take(feature_indices[is_line])
            corner_names = append_cross_streets(
                names, centers, max_distances, shapes[is_line], line_names
            )
        if streets is not None or not is_georeferenced:
            return NearestNames(corner_names, is_adjacent)
        far_names = concatenate_text(format_rounded_distances(meters, radii), " from ", names)
        return NearestNames(pc.if_else(is_adjacent, corner_names, far_names), is_adjacent)

    def _project_shapes(self, shapes: AnyArray, central_lon: float) -> AnyArray:
        assert self.layer.projection
        xy, shape_indices = shapely.get_coordinates(shapes, return_index=True)
        lon, lat = self.layer.projection.to_lonlat(*xy.T)
        # Wrap relative to each feature's first vertex, so that no feature is split.
        first_lon = lon[np.searchsorted(shape_indices, shape_indices)]
        lon = wrap_longitudes(first_lon - central_lon) + wrap_longitudes(lon - first_lon)
        projected: AnyArray = shapely.set_coordinates(
            shapely.force_2d(shapes), _to_mercator(lon, lat)
        )
        return projected

    def _name_by_polygons(
        self, prepared: PreparedPoints, labels: Int32Array, cluster_count: int
    ) -> pa.Array:
        def join_points_to_polygons() -> tuple[Int64Array, Int64Array]:
            polygons, rows = find_rows_in_polygons(self.layer, self._shapes, prepared.layer)
            points = to_numpy(prepared.expand_to_rows(np.arange(len(prepared))).fill_null(-1))[rows]
            return polygons[points >= 0], points[points >= 0]

        polygons, points = prepared.cache.get_or_compute("polygons", join_points_to_polygons, self)
        weights = (
            np.ones(len(labels)) if prepared.points.weights is None else prepared.points.weights
        )
        is_outside = labels >= 0
        is_outside[points] = False
        outside_weights = np.bincount(labels[is_outside], weights[is_outside], cluster_count)
        is_clustered = labels[points] >= 0
        polygons = polygons[is_clustered]
        points = points[is_clustered]
        pair_keys, pair_indices = np.unique(
            labels[points].astype(np.int64) << 32 | polygons, return_inverse=True
        )
        pair_labels = pair_keys >> 32
        pair_polygons = pair_keys & 0xFFFFFFFF
        pair_weights = np.bincount(pair_indices, weights[points])
        # A tie, as between a ward and its city, goes to the smaller and more specific polygon.
        order = np.lexsort((shapely.area(self._shapes)[pair_polygons], -pair_weights, pair_labels))
        best_pairs = order[np.diff(pair_labels[order], prepend=-1) > 0]
        best_pairs = best_pairs[
            pair_weights[best_pairs] >= outside_weights[pair_labels[best_pairs]]
        ]
        name_indices = np.full(cluster_count, -1)
        name_indices[pair_labels[best_pairs]] = pair_polygons[best_pairs]
        return self._names.take(pa.array(name_indices, mask=name_indices < 0))


def name_clusters_by_street(
    street_layer: Layer, street_rows: Int32Array, labels: Int32Array, cluster_count: int
) -> pa.Array:
    """Name each cluster after the street that most members snap to, or else null.

    `street_rows` has each point's row of `street_layer`.
    """
    attributes = street_layer.attributes
    name_columns = [name for name in attributes.column_names if _STREET_COLUMN.fullmatch(name)]
    if not name_columns:
        return pa.nulls(cluster_count, TEXT_DTYPE)
    line_names = _to_names(*find_named_column(attributes, name_columns[0]))
    encoded = pc.dictionary_encode(line_names).combine_chunks()
    name_codes = to_numpy(encoded.indices.fill_null(-1))[street_rows]
    is_counted = (labels >= 0) & (name_codes >= 0)
    pair_keys, pair_counts = np.unique(
        labels[is_counted].astype(np.int64) << 32 | name_codes[is_counted], return_counts=True
    )
    pair_keys = pair_keys[np.argsort(pair_counts, kind="stable")]
    best_codes = np.full(cluster_count, -1)
    best_codes[pair_keys >> 32] = pair_keys & 0xFFFFFFFF  # The last write has the highest count.
    return encoded.dictionary.take(pa.array(best_codes, mask=best_codes < 0))


def _to_names(column_name: str, values: Column) -> Column:
    """Convert `values` to trimmed text, with null for blank and NaN values."""
    if pa.types.is_floating(values.type):
        values = set_null_where(pc.is_nan(values), values)
    texts = pc.utf8_trim_whitespace(
        to_text_column(pa.field(column_name, values.type), values).cast(TEXT_DTYPE)
    )
    return set_null_where(pc.equal(texts, ""), texts)


def _to_mercator(lon: Float64Array, lat: Float64Array) -> Float64Array:
    """Project degrees to spherical Mercator meters, with shape (n, 2)."""
    northing = np.arcsinh(np.tan(np.radians(np.clip(lat, -89.9, 89.9))))
    return np.column_stack([EARTH_RADIUS * np.radians(lon), EARTH_RADIUS * northing])
