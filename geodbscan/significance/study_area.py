"""An even spread over a study area: complete spatial randomness."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import shapely

from ..data.arrays import Float64Array, Int32Array, Int64Array
from ..data.overlay import find_rows_in_polygons
from ..engine.point_set import PointSet
from ..errors import DataError
from ..formatting import mention_option
from ..neighbors.search import Footprint, LineSegments, NeighborSearch
from ..neighbors.straight import StraightSearch
from ..preprocessing.prepared import PreparedPoints
from ..preprocessing.row_filters import RowFilter
from ..runtime import Progress
from ..settings.units import EARTH_RADIUS
from .groups import copy_sites_to_groups
from .null_model import RADIUS_FACTORS, NullModel, NullModelFactory, Replicate, Zones
from .sampling_units import SamplingUnits, find_sampling_units
from .scan.sites import ScanSites, WholeUnitSites
from .strips import AreaStrips
from .uniform import UniformModel

_OUTLINE_SEGMENT_COUNT = 2000  # An outline is densified to this before it is reprojected.
_MAX_LATTICE_ROWS = 100_000


class StudyAreaModel(UniformModel):
    def __init__(self, points: PointSet, outline: Any, units: SamplingUnits) -> None:
        """Build the model from `outline`, a polygon in the coordinates of `points`."""
        if points.surface.is_curved:
            outline, west = _unwrap_longitudes(outline, float(points.x[0]))
            points = replace(points, x=(points.x - west) % 360 + west)
        super().__init__(StraightSearch(points), units)
        self._points = points
        self._outline = outline

    def _get_strips(self, eps: float) -> AreaStrips:
        return self._get_for_radius(
            "strips", eps, lambda: AreaStrips(self._outline, self._points.surface, eps)
        )

    def resample(self, rng: np.random.Generator, eps: float) -> Replicate:
        first_points, point_units = self._units
        x, y = self._get_strips(eps * RADIUS_FACTORS[0]).sample_points(rng, len(first_points))
        points = replace(self._points, x=x[point_units], y=y[point_units])
        return self.observed._replace(search=StraightSearch(points))

    def _compute_zone_shares(self, zones: Zones, progress: Progress) -> Float64Array:
        points = zones.replicate.search.points
        return self._get_strips(zones.eps).compute_area_fractions(
            points.x[zones.cores], points.y[zones.cores], zones.labels
        )

    def build_scan_sites(self, progress: Progress) -> ScanSites:
        """Cover the area with square cells, each of which weighs its part of the area."""
        points = self._points
        _, south, _, north = self._outline.bounds
        x_scale = math.cos(math.radians((south + north) / 2)) if points.surface.is_curved else 1.0
        height = math.sqrt(self._outline.area * x_scale / self._choose_cell_count())
        height = max(height, (north - south) / _MAX_LATTICE_ROWS)
        side_length = math.radians(height) * EARTH_RADIUS if points.surface.is_curved else height
        strips = AreaStrips(self._outline, points.surface, side_length)
        cells, cell_size = strips.build_lattice(height / x_scale)
        point_cells = _find_nearest_cells(cells, points, progress)
        search, point_sites = copy_sites_to_groups(StraightSearch(cells), point_cells, points)
        return _LatticeSites(search, point_sites, self._counts, self._units, cell_size)


class _LatticeSites(WholeUnitSites):
    def __init__(
        self,
        search: NeighborSearch,
        point_sites: Int64Array,
        point_counts: Float64Array,
        units: SamplingUnits,
        cell_size: tuple[float, float],
    ) -> None:
        super().__init__(search, point_sites, point_counts, units)
        self._cell_size = cell_size

    def trace_zones(
        self, site_labels: Int32Array, radii: Float64Array, progress: Progress
    ) -> Footprint:
        """Trace the two diagonals of each cell."""
        cells = self.search.points.take(site_labels >= 0)
        width, height = self._cell_size
        x = (cells.x[:, None] + np.array([-0.5, 0.5, -0.5, 0.5]) * width).ravel()
        y = (cells.y[:, None] + np.array([-0.5, 0.5, 0.5, -0.5]) * height).ravel()
        if cells.surface.is_curved:
            y = y.clip(-90, 90)
        clusters = site_labels[site_labels >= 0].repeat(2)
        return Footprint(LineSegments(x, y, np.arange(len(x)).reshape(-1, 2), clusters))

    def compute_linkage_radii(self, site_labels: Int32Array, progress: Progress) -> Float64Array:
        _, height = self._cell_size
        if self.search.points.surface.is_curved:
            height = math.radians(height) * EARTH_RADIUS
        return np.full(site_labels.max() + 1, height)


def _find_nearest_cells(cells: PointSet, points: PointSet, progress: Progress) -> Int64Array:
    x = np.append(cells.x, points.x)
    y = np.append(cells.y, points.y)
    is_cell = np.arange(len(x)) < len(cells)
    _, nearest = StraightSearch(PointSet(x, y, points.surface)).find_nearest(is_cell, progress)
    return nearest[~is_cell].astype(np.int64)


class StudyAreaFactory(NullModelFactory):
    def list_row_filters(self) -> Iterator[RowFilter]:
        assert self.null_model_layer
        _ = self._outline  # A layer without polygons is rejected before it skips every row.
        _, inside_rows = find_rows_in_polygons(
            self.null_model_layer, self.null_model_layer.to_shapes(), self.layer
        )
        is_outside = np.ones(len(self.layer), np.bool_)
        is_outside[inside_rows] = False
        yield RowFilter(is_outside, "outside the study area")

    def build_model(
        self, prepared: PreparedPoints, search: NeighborSearch
    ) -> tuple[PreparedPoints, NullModel]:
        units = find_sampling_units(search, self.settings.independent_rows, self.progress)
        return prepared, StudyAreaModel(prepared.points, self._outline, units)

    @functools.cached_property
    def _outline(self) -> Any:
        """The union of the study area's polygons, in the coordinates of the metric."""
        area_layer = self.null_model_layer
        assert area_layer
        shapes = area_layer.to_shapes()
        polygons = shapes[(shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)]
        outline = shapely.union_all(
            shapely.make_valid(polygons, method="structure", keep_collapsed=False)
        )
        if not outline.area:
            raise DataError(
                f"{mention_option('study_area')}: {area_layer.name} has no polygons: choose "
                "another layer."
            )
        source = area_layer.projection
        target = self.layer.projection
        needs_degrees = self.settings.metric == "haversine"
        if not (source and target) or (area_layer.crs == self.layer.crs and not needs_degrees):
            return outline

        def reproject(vertices: Float64Array) -> Float64Array:
            lon, lat = source.to_lonlat(*vertices.T)
            return np.column_stack((lon, lat) if needs_degrees else target.from_lonlat(lon, lat))

        dense_outline = shapely.segmentize(outline, outline.length / _OUTLINE_SEGMENT_COUNT)
        return shapely.transform(dense_outline, reproject)


def _unwrap_longitudes(outline: Any, center_lon: float) -> tuple[Any, float]:
    """Shift longitudes so that none jumps. Return the outline, and the west end of their range."""
    for west in (center_lon - 180, -180.0, 0.0):
        shifted = shapely.transform(outline, functools.partial(_wrap_longitudes, west))
        rings = shapely.get_rings(shapely.get_parts(shifted))
        vertices, ring_indices = shapely.get_coordinates(rings, return_index=True)
        steps = np.abs(np.diff(vertices[:, 0]))[np.diff(ring_indices) == 0]
        if not (steps > 180).any():
            return shifted, west
    raise DataError(
        f"{mention_option('study_area')}: the area goes around a pole. Use "
        f"{mention_option('metric', 'planar')} "
        "in a polar projection."
    )


def _wrap_longitudes(west: float, vertices: Float64Array) -> Float64Array:
    """Wrap the longitudes of `vertices` (n, 2) into the range from `west` to `west + 360`."""
    lon, lat = vertices.T
    is_out_of_range = (lon < west) | (lon > west + 360)
    return np.column_stack([np.where(is_out_of_range, (lon - west) % 360 + west, lon), lat])


FACTORY = StudyAreaFactory
