"""Construction of each cluster's outline polygon and ground area."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import shapely

from ...data.arrays import AnyArray, BoolArray, Float64Array
from ...data.projection import GEODESICS
from ...preprocessing.prepared import PreparedPoints
from ...runtime import Progress, run_in_chunks
from ...settings.units import EARTH_RADIUS
from ..clusters import ClusterMembership
from .frame_rings import compute_signed_areas, unproject_rings
from .hulls import LocalFrames, OutlineRings, concatenate_rings, trace_rings
from .layer_crs import LayerCRS, cover_points, cover_shapes, to_multipolygon
from .overlaps import trim_overlaps
from .point_clouds import PointCloud, compute_cell_widths

# The chord of 120°. Farther from its center, a local frame is too distorted to use.
_MAX_FRAME_CHORD = EARTH_RADIUS * 3**0.5
_MIN_GRATICULE_STEP = 2.0  # Degrees.
# Meters. In a cluster of larger radius, a projection may move an edge past the members.
_MAX_UNDISTORTED_RADIUS = 100_000.0
# The clearance between two outlines that would overlap, relative to the margin.
_CLEARANCE_FACTOR = 0.02


class ClusterPolygons(NamedTuple):
    """The outlines of all clusters. All fields except `rings` are indexed by cluster."""

    shapes: AnyArray  # MultiPolygons in the layer's CRS.
    areas: Float64Array
    min_areas: Float64Array  # Of a circle of eps or of the disk radius, whichever is larger.
    rings: OutlineRings  # In the coordinates of `PreparedPoints.positions`, for any map projection.
    is_global: BoolArray  # The cluster wraps the globe, so its rings are meaningless.


def build_outlines(
    prepared: PreparedPoints,
    members: ClusterMembership,
    cloud: PointCloud,
    eps: float | None,
    concave: bool,
    progress: Progress,
) -> ClusterPolygons:
    """Build a concave or convex outline of each cluster of `cloud`. `eps` is a ground distance."""
    radii = cloud.disk_radii
    extents = cloud.extents
    frames = _build_frames(prepared, cloud)
    frame_rings = trace_rings(cloud.members, cloud.coords, frames, concave, progress)
    ring_areas = compute_signed_areas(frame_rings)
    areas = np.bincount(frame_rings.clusters, ring_areas, len(radii)).astype(np.float64)
    frame_rings, is_hole = _sort_rings_by_polygon(frame_rings, ring_areas)
    rings = unproject_rings(frames, frame_rings, prepared.positions.surface, progress)
    layer_crs = LayerCRS(prepared)
    shapes = _build_multipolygons(rings, *layer_crs.project_points(rings.x, rings.y), is_hole)
    min_areas = np.pi * np.maximum(radii, eps or 0) ** 2
    if prepared.is_georeferenced:
        angles = np.minimum(np.maximum(radii, eps or 0) / EARTH_RADIUS, np.pi)
        min_areas = np.pi * (2 * EARTH_RADIUS * np.sin(angles / 2)) ** 2
    is_global = (extents.squared_radii > _MAX_FRAME_CHORD**2) & prepared.is_georeferenced
    outlines = ClusterPolygons(shapes, areas, min_areas, rings, is_global)
    _repair_shapes(outlines, is_hole, layer_crs, prepared, cloud, eps, progress)
    replacements = {}
    points = prepared.points
    clearances = _CLEARANCE_FACTOR * frames.margins * np.sqrt(shapely.area(shapes) / areas)
    if concave and points.times is None and points.heights is None:
        groups = None if points.groups is None else points.groups[members.first_points]
        replacements = trim_overlaps(
            shapes, members.sizes, groups, cloud.get_positions, clearances, progress
        )
    if prepared.settings.between == "edges":
        is_distorted = prepared.is_georeferenced & (
            extents.squared_radii > frames.margins * EARTH_RADIUS / 400
        )
        # Only an outline that is trimmed, has holes or is distorted can miss a part of a feature
        # whose edges it was traced around.
        clusters_to_check = {
            *replacements,
            *frame_rings.clusters[is_hole].tolist(),
            *np.flatnonzero(is_distorted).tolist(),
        }
        for cluster in clusters_to_check:
            progress.raise_if_cancelled()
            rows = prepared.to_layer_rows(members.get_points(cluster))
            outline = replacements.get(cluster, shapes[cluster])
            extended = cover_shapes(
                outline, prepared.layer.to_shapes(rows), clearances[cluster] / 4
            )
            if extended:
                replacements[cluster] = extended
    return _replace_shapes(outlines, replacements, prepared) if replacements else outlines


def _repair_shapes(
    outlines: ClusterPolygons,
    is_hole: BoolArray,
    layer_crs: LayerCRS,
    prepared: PreparedPoints,
    cloud: PointCloud,
    eps: float | None,
    progress: Progress,
) -> None:
    """Repair, in place, the shapes that the layer's CRS splits, distorts or cannot represent."""
    shapes, areas, _, rings, is_global = outlines
    x, y = layer_crs.to_degrees(rings.x, rings.y)
    crosses_seam = np.isin(
        np.arange(len(shapes)), rings.clusters[layer_crs.find_seam_crossings(x, rings.starts)]
    )
    is_distorted = (
        cloud.extents.squared_radii > _MAX_UNDISTORTED_RADIUS**2
    ) & layer_crs.is_reprojected
    is_invalid = np.empty(len(shapes), np.bool_)

    def validate_chunk(start: int, stop: int) -> None:
        with np.errstate(invalid="ignore"):
            is_invalid[start:stop] = ~shapely.is_valid(shapes[start:stop])

    run_in_chunks(validate_chunk, len(shapes), progress, 256)
    repair_mask = (
        crosses_seam | is_global | layer_crs.has_ambiguous_longitudes | is_distorted | is_invalid
    )
    for cluster in np.flatnonzero(repair_mask).tolist():
        progress.raise_if_cancelled()
        ring_start, ring_stop = np.searchsorted(rings.clusters, [cluster, cluster + 1])
        shape = shapes[cluster]
        vertex_starts = rings.starts[ring_start : ring_stop + 1]
        if is_global[cluster]:
            coords = cloud.coords[:3, slice(*cloud.members.starts[cluster : cluster + 2])]
            lon, lat = layer_crs.to_degrees(
                *prepared.positions.surface.to_surface_coordinates(*coords)
            )
            cells = _build_graticule_cover(lon, lat, eps or 0, layer_crs.west)
            shape = layer_crs.project_shape(cells)
            areas[cluster] = _compute_spherical_area(cells)
        elif crosses_seam[cluster] and layer_crs.is_discontinuous_at(
            y[vertex_starts[0] : vertex_starts[-1]]
        ):
            polygons: list[Any] = []
            for is_interior, (start, stop) in zip(
                is_hole[ring_start:ring_stop], itertools.pairwise(vertex_starts), strict=True
            ):
                if is_interior:
                    polygons[-1] -= layer_crs.split_ring(x[start:stop][::-1], y[start:stop][::-1])
                else:
                    polygons.append(layer_crs.split_ring(x[start:stop], y[start:stop]))
            shape = layer_crs.project_shape(shapely.union_all(polygons))
        shapes[cluster] = to_multipolygon(cover_points(shape, *cloud.get_positions(cluster)))


def _replace_shapes(
    outlines: ClusterPolygons, replacements: dict[int, Any], prepared: PreparedPoints
) -> ClusterPolygons:
    """Replace the shapes of the clusters in `replacements`, and update their areas and rings."""
    shapes, areas, _, rings, is_global = outlines
    old_planar_areas = shapely.area(shapes)
    clusters = np.array(list(replacements), np.int32)
    shapes[clusters] = shapely.orient_polygons(list(replacements.values()))
    _, vertices, offsets = shapely.to_ragged_array(shapes[clusters])
    vertex_starts, ring_starts, polygon_starts = offsets
    x, y = vertices.T
    areas[clusters] *= shapely.area(shapes[clusters]) / old_planar_areas[clusters]
    ring_clusters = np.repeat(clusters, np.diff(ring_starts[polygon_starts]))
    if prepared.is_georeferenced and prepared.layer.projection:
        # The scale of a projection varies, so the ratio of planar areas is not exact.
        x, y = prepared.layer.projection.to_lonlat(x, y)
        signed_areas = [
            GEODESICS.polygon_area_perimeter(x[start:stop], y[start:stop].clip(-90, 90))[0]
            for start, stop in itertools.pairwise(vertex_starts)
        ]
        geodesic_areas = np.abs(np.bincount(ring_clusters, signed_areas, len(areas)))
        np.copyto(areas, geodesic_areas, where=(geodesic_areas > 0) & ~is_global)
    unchanged_rings = rings.take(np.flatnonzero(~np.isin(rings.clusters, clusters)))
    rings = concatenate_rings(unchanged_rings, OutlineRings(x, y, vertex_starts, ring_clusters))
    return outlines._replace(rings=rings.take(np.argsort(rings.clusters, kind="stable")))


def _build_frames(prepared: PreparedPoints, cloud: PointCloud) -> LocalFrames:
    """Build a local planar frame at the center of each cluster."""
    extents = cloud.extents
    radii = cloud.disk_radii
    if prepared.is_georeferenced:
        lon, lat = np.radians(prepared.positions.surface.to_surface_coordinates(*extents.centers))
    else:
        lon, lat = np.full((2, len(radii)), [[-np.pi / 2], [np.pi / 2]])  # East is x, north is y.
    east_axes = np.array([-np.sin(lon), np.cos(lon), np.zeros_like(lon)])
    north_axes = np.array([-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)])
    widths = compute_cell_widths(radii, extents)
    curvature = 1 / (2 * EARTH_RADIUS) ** 2 if prepared.is_georeferenced else 0.0
    margins = np.maximum(radii * cloud.margin_factor, widths / 8)
    return LocalFrames(extents.centers, east_axes, north_axes, curvature, widths, margins)


def _sort_rings_by_polygon(
    rings: OutlineRings, signed_areas: Float64Array
) -> tuple[OutlineRings, BoolArray]:
    """Sort `rings` so that each shell is followed by its holes, and return a mask of the holes."""
    is_hole = signed_areas < 0
    shell_indices = np.arange(len(signed_areas))
    if not is_hole.any():
        return rings, is_hole
    for cluster in np.unique(rings.clusters[is_hole]):
        ring_indices = np.arange(*np.searchsorted(rings.clusters, [cluster, cluster + 1]))
        holes = ring_indices[is_hole[ring_indices]]
        shells = ring_indices[~is_hole[ring_indices]]
        largest_shell, *smaller_shells = shells[np.argsort(-signed_areas[shells])]
        shell_indices[holes] = largest_shell
        hole_vertices = rings.starts[holes]
        for shell in smaller_shells:  # A hole belongs to the smallest shell that contains it.
            vertex_range = slice(*rings.starts[shell : shell + 2])
            polygon = shapely.polygons(
                np.column_stack([rings.x[vertex_range], rings.y[vertex_range]])
            )
            is_inside = shapely.contains_xy(polygon, rings.x[hole_vertices], rings.y[hole_vertices])
            shell_indices[holes[is_inside]] = shell
    order = np.lexsort((is_hole, shell_indices))
    return rings.take(order), is_hole[order]


def _build_multipolygons(
    rings: OutlineRings, x: Float64Array, y: Float64Array, is_hole: BoolArray
) -> AnyArray:
    """Build a MultiPolygon per cluster from `rings` in polygon order, with vertices `x` and `y`."""
    vertices = np.column_stack([x, y])
    shells = np.flatnonzero(~is_hole)
    vertices[np.isnan(vertices)] = np.inf  # A ring that starts with NaN does not count as closed.
    polygon_starts = np.flatnonzero(np.diff(rings.clusters[shells], prepend=-1))
    offsets = rings.starts, np.append(shells, len(is_hole)), np.append(polygon_starts, len(shells))
    shapes: AnyArray = shapely.from_ragged_array(
        shapely.GeometryType.MULTIPOLYGON, vertices, offsets
    )
    return shapes


def _build_graticule_cover(lon: Float64Array, lat: Float64Array, eps: float, west: float) -> Any:
    """Build the union of the coarse graticule cells that contain a point, for a global cluster."""
    step = min(max(_MIN_GRATICULE_STEP, np.degrees(eps / EARTH_RADIUS)), 15)
    cells = np.unique(np.floor(lon / step) + 1j * np.floor(lat / step))
    x, y = cells.real * step, cells.imag * step
    boxes = shapely.box(x - step / 8, y - step / 8, x + step * 9 / 8, y + step * 9 / 8)
    return shapely.intersection(shapely.union_all(boxes), shapely.box(west, -90, west + 360, 90))


def _compute_spherical_area(shape: Any) -> float:
    """Compute the area in square meters of `shape`, whose edges follow the graticule."""

    def project_equal_area(degrees: Float64Array) -> Float64Array:
        lon, lat = np.radians(degrees).T
        return np.column_stack([EARTH_RADIUS * lon, EARTH_RADIUS * np.sin(lat)])

    return float(shapely.transform(shape, project_equal_area).area)
