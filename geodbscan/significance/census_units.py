"""The rows of a population layer, and the one that each point counts toward."""

import math

import numpy as np
import shapely

from ..data.arrays import Float64Array, Int64Array
from ..data.arrow import to_numpy
from ..data.column_names import find_named_column
from ..data.layer import Layer
from ..data.overlay import find_rows_in_polygons
from ..engine.kd_tree import index_points
from ..engine.point_set import PointSet
from ..engine.radius_search import find_nearest_within
from ..engine.surfaces import PLANE, SPHERE
from ..errors import DataError, SettingError
from ..formatting import mention_option
from ..read.parse.numbers import parse_amounts
from ..runtime import Progress


def read_populations(layer: Layer, column_name: str) -> Float64Array:
    """Read each row's population, with NaN where it has none above 0."""
    try:
        name, column = find_named_column(layer.attributes, column_name)
    except SettingError as error:
        raise SettingError(f"{mention_option('population')}: {error.message}") from None
    numbers, invalid_cells = parse_amounts(column, layer.decimal_separator)
    if len(invalid_cells):
        raise DataError(
            f"Column {name!r} holds {str(invalid_cells[0].as_py())[:40]!r}, which is not plainly a "
            "number: correct such cells, or choose another column for "
            f"{mention_option('population')}."
        )
    populations = to_numpy(numbers) * (
        1 if layer.feature_fractions is None else layer.feature_fractions
    )
    return np.where((populations > 0) & np.isfinite(populations), populations, np.nan)


def match_census_units(layer: Layer, census_layer: Layer, progress: Progress) -> Int64Array:
    """Find for each row the smallest polygon that holds it, or else the nearest point; or -1."""
    units = np.full(len(layer), -1)
    if not census_layer.geometry.has_only_points:
        shapes = census_layer.to_shapes()
        polygons, rows = find_rows_in_polygons(census_layer, shapes, layer)
        order = np.lexsort((-polygons, -shapely.area(shapes)[polygons]))
        units[rows[order]] = polygons[order]  # The last one written stays.
        return units
    is_on_earth = bool(layer.projection and census_layer.projection)
    row_points = _to_points(layer, is_on_earth)
    unit_points = _to_points(census_layer, is_on_earth)
    located_rows = np.flatnonzero(np.isfinite(row_points.x + row_points.y)).astype(np.int32)
    located_units = np.flatnonzero(np.isfinite(unit_points.x + unit_points.y))
    forest = index_points(unit_points, located_units, progress)
    coords = row_points.to_cartesian(located_rows, progress)
    groups = np.zeros_like(located_rows)
    _, units[located_rows] = find_nearest_within(forest, coords, groups, (math.inf, 0.0), progress)
    return units


def _to_points(layer: Layer, is_on_earth: bool) -> PointSet:
    if is_on_earth:
        return PointSet(layer.lonlat.lon, layer.lonlat.lat, SPHERE)
    return PointSet(layer.geometry.x, layer.geometry.y, PLANE)
