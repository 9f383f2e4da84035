"""The edits that merge, split or drop given clusters of a result."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import shapely

from ...data.arrays import Float64Array, Int64Array
from ...data.layer import Layer
from ...data.projection import Projection
from ...errors import SettingError
from ...runtime import Progress
from ...settings.edits import ClusterEdit, Cut
from ...settings.units import round_up_to_two_digits
from ..anchors import anchor_cluster, compute_anchor_distances
from ..cuts import compute_side_mask
from ..store import ResultStore

_SEGMENTS_PER_PATH = 256  # Before a reprojection, which bends edges.
_RELATIVE_TOLERANCE = 1e-5  # Of the simplification after it, as a fraction of each axis's span.
_MIN_SPAN_DEGREES = 1e-6

type LonLatTransform = Callable[[Float64Array, Float64Array], tuple[Float64Array, Float64Array]]


def create_merge(
    store: ResultStore, labels: Iterable[int], progress: Progress
) -> list[ClusterEdit]:
    anchors = tuple(anchor_cluster(store, label, progress) for label in sorted(set(labels)))
    if len(anchors) < 2:
        raise SettingError("Merging takes two or more clusters.")
    return [ClusterEdit("merge", anchors)]


def create_drops(
    store: ResultStore, labels: Iterable[int], progress: Progress
) -> list[ClusterEdit]:
    """Create an edit for each cluster, so that each applies or lapses by itself."""
    edits = []
    for label in sorted(set(labels)):
        anchor = anchor_cluster(store, label, progress)
        members = store.members.get_points(label)
        distances = compute_anchor_distances(anchor, store.prepared, members, progress)
        extent = round_up_to_two_digits(float(distances.max()))
        edits.append(ClusterEdit("drop", (anchor,), extent=extent))
    return edits


def create_splits(
    store: ResultStore, labels: Iterable[int], cut: Cut, progress: Progress
) -> list[ClusterEdit]:
    """Create an edit for each of the clusters that has members on both sides of `cut`."""
    prepared = store.prepared
    edits = []
    for label in sorted(set(labels)):
        positions = prepared.positions.take(store.members.get_points(label))
        side_mask = compute_side_mask(cut, positions.x, positions.y, prepared.is_georeferenced)
        if side_mask.any() and not side_mask.all():
            edits.append(ClusterEdit("split", (anchor_cluster(store, label, progress),), cut))
    if not edits:
        raise SettingError(f"Cannot split: the {cut.shape} leaves all of the cluster on one side.")
    return edits


def convert_to_cut(geometry: Any, layer: Layer) -> Cut:
    """Convert a Shapely line or polygon in the CRS of `layer`, or a GeoSeries in its own."""
    projection = layer.projection
    if hasattr(geometry, "union_all"):
        if projection and geometry.crs and geometry.crs != layer.crs:
            projection = Projection(geometry.crs)
        geometry = geometry.union_all()
    geometry_type = getattr(geometry, "geom_type", type(geometry).__name__)
    if geometry_type not in ("LineString", "Polygon", "MultiPolygon"):
        raise SettingError(f"Split with a Shapely Polygon or LineString, not a {geometry_type}.")
    if not (geometry.length > 0 and np.isfinite(shapely.get_coordinates(geometry)).all()):
        raise SettingError(f"The {geometry_type} to split with is empty, or is not finite.")
    is_line = geometry_type == "LineString"
    paths = [geometry] if is_line else shapely.get_rings(shapely.get_parts(geometry))
    to_lonlat = projection.to_lonlat if projection else None
    return build_cut(map(shapely.get_coordinates, paths), is_line, to_lonlat)


def build_cut(
    paths: Iterable[Float64Array], is_line: bool, to_lonlat: LonLatTransform | None
) -> Cut:
    """Build a cut from a line or closed rings, each of shape (vertices, 2)."""
    if to_lonlat:
        paths = (_reproject_path(path, is_line, to_lonlat) for path in paths)
    vertices = tuple(tuple((x, y) for x, y in path.tolist()) for path in paths)
    return Cut("line" if is_line else "polygon", vertices)


def _reproject_path(path: Float64Array, is_line: bool, to_lonlat: LonLatTransform) -> Float64Array:
    """Reproject `path` with its edges. Its longitudes run on past the antimeridian."""
    line = shapely.LineString(path)
    line = shapely.segmentize(line, line.length / _SEGMENTS_PER_PATH)
    lon, lat = to_lonlat(*shapely.get_coordinates(line).T)
    if not np.isfinite(lon + lat).all():
        raise SettingError("The shape to split with lies outside the layer's CRS.")
    lon = np.unwrap(lon, period=360)
    if not is_line and abs(lon[-1] - lon[0]) > 180:  # The ring encloses a pole.
        lon = np.append(lon, [lon[-1], lon[0]])
        lat = np.append(lat, np.full(2, np.copysign(90, lat.mean())))
    vertices: Float64Array = np.column_stack([lon, lat])
    spans = np.maximum(np.ptp(vertices, axis=0), _MIN_SPAN_DEGREES)
    # The third coordinate carries each vertex's index through the simplification.
    line = shapely.LineString(np.column_stack([vertices / spans, np.arange(len(vertices))]))
    line = shapely.simplify(line, _RELATIVE_TOLERANCE, preserve_topology=False)
    kept_indices: Int64Array = shapely.get_coordinates(line, include_z=True)[:, 2].astype(np.int64)
    return vertices[kept_indices]
