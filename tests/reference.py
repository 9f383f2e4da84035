"""Brute-force reference implementations that share no code with the package."""

import itertools

import numpy as np
import shapely
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall

EARTH_RADIUS = 6_371_008.8


def compute_distance_matrix(x, y, metric, reference_x=None, reference_y=None):
    """Compute the distances from (`x`, `y`) to the reference points, by default themselves."""
    if reference_x is None:
        reference_x, reference_y = x, y
    x, y = np.asarray(x, float)[:, None], np.asarray(y, float)[:, None]
    if metric == "planar":
        return np.hypot(x - reference_x, y - reference_y)
    delta_lon = np.radians(x - reference_x)
    query_lat = np.radians(y)
    reference_lat = np.radians(reference_y)
    haversine = (
        np.sin((query_lat - reference_lat) / 2) ** 2
        + np.cos(query_lat) * np.cos(reference_lat) * np.sin(delta_lon / 2) ** 2
    )
    antipodal_haversine = (
        np.sin((query_lat + reference_lat) / 2) ** 2
        + np.cos(query_lat) * np.cos(reference_lat) * np.cos(delta_lon / 2) ** 2
    )
    return 2 * EARTH_RADIUS * np.arctan2(np.sqrt(haversine), np.sqrt(antipodal_haversine))


def mask_distances(distance_matrix, group=None, time=None, time_eps=None):
    """Set the distance to infinity for pairs in different groups or over `time_eps` apart."""
    if group is not None:
        distance_matrix = np.where(group[:, None] == group, distance_matrix, np.inf)
    if time is not None:
        distance_matrix = np.where(
            np.abs(time[:, None] - time) <= time_eps, distance_matrix, np.inf
        )
    return distance_matrix


def run_dbscan(distance_matrix, eps, min_samples, border="first", weight=None):
    """Run DBSCAN on a distance matrix, and return the labels and the core mask."""
    neighbor_mask = distance_matrix <= eps
    weight = np.ones(len(neighbor_mask)) if weight is None else weight
    is_core = neighbor_mask @ weight >= min_samples * (1 - 1e-9)
    labels = np.full(len(neighbor_mask), -1)
    for seed in np.flatnonzero(is_core):
        if labels[seed] < 0:
            labels[seed] = labels.max() + 1
            frontier = [seed]
            while frontier:
                new_cores = np.flatnonzero(neighbor_mask[frontier.pop()] & is_core & (labels < 0))
                labels[new_cores] = labels[seed]
                frontier.extend(new_cores)
    for point in np.flatnonzero(~is_core):
        core_neighbors = np.flatnonzero(neighbor_mask[point] & is_core)
        if len(core_neighbors) and border != "noise":
            if border == "nearest":
                core_neighbors = core_neighbors[
                    distance_matrix[point, core_neighbors]
                    == distance_matrix[point, core_neighbors].min()
                ]
            labels[point] = labels[core_neighbors].min()
    return labels, is_core


def compute_k_distances(distance_matrix, min_samples, weight=None):
    """Compute the smallest radius at which each point is core, or infinity if there is none."""
    weight = np.ones(len(distance_matrix)) if weight is None else weight
    radii = []
    for row in distance_matrix:
        order = np.argsort(row)
        has_min_weight = np.cumsum(weight[order]) >= min_samples * (1 - 1e-9)
        radii.append(row[order][has_min_weight][0] if has_min_weight.any() else np.inf)
    return np.array(radii)


def compute_mst_lengths(distance_matrix, min_samples):
    """Compute the sorted MST edge lengths under mutual reachability, with Prim's algorithm."""
    min_count = max(min_samples, 2)
    # Only the first ceil(min_count / 2) points of a stack count toward core distances.
    counted_mask = np.tril(distance_matrix == 0).sum(axis=1) <= np.ceil(min_count / 2)
    core_distances = compute_k_distances(
        distance_matrix, min(min_count, counted_mask.sum()), counted_mask.astype(float)
    )
    reachability = np.maximum(distance_matrix, np.maximum(core_distances, core_distances[:, None]))
    unvisited = np.arange(1, len(distance_matrix))
    min_lengths = reachability[0, 1:]
    lengths = []
    while len(unvisited):
        index = min_lengths.argmin()
        lengths.append(min_lengths[index])
        min_lengths = np.delete(
            np.minimum(min_lengths, reachability[unvisited[index], unvisited]), index
        )
        unvisited = np.delete(unvisited, index)
    return np.sort(lengths)


def is_same_partition(labels_a, labels_b):
    """Check that two labelings have the same clusters and noise, up to renumbering."""
    pairs = set(zip(labels_a, labels_b, strict=True))
    return len(pairs) == len(set(labels_a)) == len(set(labels_b)) and all(
        (a < 0) == (b < 0) for a, b in pairs
    )


def compute_network_distances(lines, points):
    """Compute shortest-path distances along planar `lines` with SciPy's Floyd-Warshall.

    Each point snaps to its nearest network location, and lines connect at shared vertices.
    Return the distance matrix and the snap distance of each point.
    """
    pairs = [pair for line in lines for pair in itertools.pairwise(line.coords) if len({*pair}) > 1]
    pairs = sorted({tuple(sorted(pair)) for pair in pairs})  # Merge duplicate segments.
    segments = shapely.linestrings(pairs)
    segment_distances = shapely.distance(points[:, None], segments)
    nearest_segments = segment_distances.argmin(axis=1)
    offsets = shapely.line_locate_point(segments[nearest_segments], points)
    nodes = {
        end: len(points) + index
        for index, end in enumerate({end for pair in pairs for end in pair})
    }
    edge_lengths = np.full((len(points) + len(nodes),) * 2, np.inf)
    for index, (start, end) in enumerate(pairs):
        locations = [
            (0, nodes[start]),
            *((offsets[point], point) for point in np.flatnonzero(nearest_segments == index)),
        ]
        locations = [
            *sorted(locations, key=lambda location: location[0]),
            (segments[index].length, nodes[end]),
        ]
        for (offset_a, a), (offset_b, b) in itertools.pairwise(locations):
            edge_lengths[a, b] = min(edge_lengths[a, b], max(offset_b - offset_a, 0))
    path_lengths = floyd_warshall(csgraph_from_dense(edge_lengths, np.inf), directed=False)
    return path_lengths[: len(points), : len(points)], segment_distances.min(axis=1)


def compute_3d_distances(x, y, heights, metric):
    """Compute the matrix of 3D Euclidean distances, geocentric unless `metric` is planar."""
    if metric != "planar":
        lon, lat = np.radians(x), np.radians(y)
        radii = EARTH_RADIUS + heights
        x, y, heights = radii * [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
    positions = np.column_stack([x, y, heights])
    return np.linalg.norm(positions[:, None] - positions, axis=2)
