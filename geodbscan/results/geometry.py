"""The position, size and shape of each cluster."""

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int64Array
from ..data.arrow import Column
from ..data.wkb import points_to_wkb
from ..neighbors.search import Footprint
from ..runtime import Progress
from .clusters import ClusterExtents, compute_extents, count_distinct_positions
from .outlines.layer_crs import LayerCRS
from .outlines.merging import merge_outlines
from .outlines.point_clouds import build_member_cloud, sample_footprint
from .outlines.polygons import ClusterPolygons, build_outlines
from .store import ResultStore, StoredValue

_METERS_PER_KM = 1e3
_SQUARE_METERS_PER_KM2 = 1e6


@StoredValue
def get_member_coordinates(store: ResultStore, progress: Progress) -> Float64Array:
    """Get the Cartesian coordinates (axes, members) of the clustered points, by cluster."""
    progress.begin_stage("Measuring clusters")
    return store.prepared.positions.to_cartesian(store.members.order, progress)


@StoredValue
def get_extents(store: ResultStore, progress: Progress) -> ClusterExtents:
    coordinates = get_member_coordinates(store, progress)
    return compute_extents(store.members, coordinates, store.prepared.is_georeferenced, progress)


def count_positions(store: ResultStore, progress: Progress) -> Int64Array:
    """Count the distinct positions of each cluster's members."""
    coordinates = get_member_coordinates(store, progress)
    return count_distinct_positions(store.members, coordinates, progress)


@StoredValue
def get_linkage_radii(store: ResultStore, progress: Progress) -> Float64Array:
    """Get the radius that connects each cluster: eps, or its longest spanning tree edge."""
    if zones := store.output.zones:
        return zones.compute_linkage_radii(progress)
    radii = np.full(store.cluster_count, store.eps or 0.0, np.float64)
    if tree := store.output.spanning_tree:
        labels, other_labels = store.labels[tree.endpoints].T
        is_inner = (labels == other_labels) & (labels >= 0)
        np.maximum.at(radii, labels[is_inner], tree.lengths[is_inner])
    return radii


@StoredValue
def get_footprint(store: ResultStore, progress: Progress) -> Footprint | None:
    """Get what the clusters cover, or None if that is just their points."""
    radii = get_linkage_radii(store, progress)
    zones = store.output.zones
    zone_footprint = zones and zones.trace_footprint(radii, progress)
    return zone_footprint or store.input.search.trace_footprint(store.labels, radii, progress)


@StoredValue
def get_outlines(store: ResultStore, progress: Progress) -> ClusterPolygons:
    if store.edits and store.edits.build_parts and store.cluster_count:
        # One grid around parts that lie far apart would be too coarse for them.
        parts = store.edits.build_parts()
        part_labels = store.labels[parts.members.first_points]
        return merge_outlines(get_outlines(parts, progress), part_labels)
    coordinates = get_member_coordinates(store, progress)
    extents = get_extents(store, progress)
    progress.begin_stage("Drawing outlines")
    prepared = store.prepared
    eps = store.ground_eps
    footprint = get_footprint(store, progress)
    if footprint and store.cluster_count:
        ground_radii = get_linkage_radii(store) * prepared.metric.mean_ground_scale
        cloud = sample_footprint(footprint, prepared, ground_radii, store.members.sizes, progress)
    else:
        cloud = build_member_cloud(prepared, store.members, coordinates, extents, eps)
    is_concave = store.settings.outline == "concave"
    return build_outlines(prepared, store.members, cloud, eps, is_concave, progress)


@StoredValue
def get_center_wkb(store: ResultStore, progress: Progress) -> Column:
    """Get each cluster's center as WKB in the layer's CRS."""
    if not store.cluster_count:
        return points_to_wkb(np.empty(0), np.empty(0))
    x, y = compute_center_positions(store, progress)
    return points_to_wkb(*LayerCRS(store.prepared).project_points(x, y))


def compute_center_positions(
    store: ResultStore, progress: Progress
) -> tuple[Float64Array, Float64Array]:
    """Compute each center's longitude and latitude, or its x and y in a plane."""
    return store.prepared.positions.surface.to_surface_coordinates(
        *get_extents(store, progress).centers
    )


def build_center_columns(store: ResultStore, progress: Progress) -> dict[str, Float64Array]:
    """Build the centers for display: degrees to about a meter, or the plane's coordinates."""
    x, y = compute_center_positions(store, progress)
    if store.prepared.is_georeferenced:
        return {"latitude": y.round(5), "longitude": x.round(5)}
    return {"x": x.round(9), "y": y.round(9)}


def compute_radii(store: ResultStore, progress: Progress) -> Float64Array:
    """Compute the distance from each center to its farthest member, in meters."""
    return store.prepared.positions.surface.to_surface_distances(
        get_extents(store, progress).squared_radii
    )


def compute_path_lengths(store: ResultStore, progress: Progress) -> Float64Array:
    """Compute the length of the paths that connect each cluster's members, in meters."""
    footprint = get_footprint(store, progress)
    assert footprint
    assert footprint.path_lengths is not None
    meters_per_unit = store.prepared.metric.ground_meters_per_unit
    return np.multiply(footprint.path_lengths, meters_per_unit, dtype=np.float64)


def compute_linear_densities(store: ResultStore, progress: Progress) -> Float64Array:
    """Divide each cluster's count or weight by its km of path, or by eps if that is longer."""
    weights = store.prepared.points.weights
    amounts = store.members.sizes if weights is None else store.members.sum_by_cluster(weights)
    min_length = (store.eps or 0) * store.prepared.metric.ground_meters_per_unit
    lengths = np.maximum(compute_path_lengths(store, progress), min_length)
    densities: Float64Array = amounts / np.where(lengths > 0, lengths, np.nan) * _METERS_PER_KM
    return densities


def reduce_heights(store: ResultStore, reduction: np.ufunc) -> Float64Array:
    """Reduce each cluster's heights with `np.minimum` or `np.maximum`, in meters."""
    heights = store.prepared.points.heights
    assert heights is not None
    reduced: Float64Array = reduction.reduceat(
        heights[store.members.order], store.members.starts[:-1]
    )
    return (reduced * (store.prepared.metric.meters_per_unit or 1)).round(6)


def compute_densities(store: ResultStore, amounts: AnyArray, progress: Progress) -> Float64Array:
    """Divide `amounts` by each outline's km², or by those of a circle of eps if that is larger."""
    outlines = get_outlines(store, progress)
    areas = np.maximum(outlines.areas, outlines.min_areas)
    densities: Float64Array = amounts / areas * _SQUARE_METERS_PER_KM2
    return densities
