"""Shared assertions that compare a distance implementation with a full distance matrix."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geodbscan
from geodbscan.runtime import Progress
from tests import reference
from tests.factories import ORIGINS, offsets_to_lonlat


def make_layers(seed, *layers):
    """Return a GeoDataFrame for each array of shapes in meters, then the clustering options.

    `seed` selects the plane or an origin on the sphere.
    """
    if seed % 3 == 0:
        return *(gpd.GeoDataFrame(geometry=list(shapes)) for shapes in layers), {"metric": "planar"}
    origin = ORIGINS[seed % len(ORIGINS)]
    projected_layers = (
        shapely.transform(shapes, lambda xy: np.column_stack(offsets_to_lonlat(*origin, *xy.T)))
        for shapes in layers
    )
    return *(gpd.GeoDataFrame(geometry=shapes, crs=4326) for shapes in projected_layers), {}


def assert_matches_distance_matrix(
    distances, layer, options, rng, eps, with_time=False, tolerance=1e-4, min_samples_stop=9
):
    """Assert that clustering `layer` agrees with the matrix `distances`, and return the result.

    Weights, groups, times, the border rule and `min_samples` (below `min_samples_stop`) are drawn
    from `rng`. `tolerance` is the absolute tolerance of distances.
    """
    row_count = len(layer)
    options = dict(options)
    weight = rng.choice([0, 0.5, 1, 3], row_count) if rng.random() < 0.5 else None
    group = rng.integers(0, 3, row_count) if rng.random() < 0.4 else None
    days = rng.integers(0, 9, row_count) if with_time and rng.random() < 0.4 else None
    dates = None if days is None else np.datetime64("2020-01-01") + days
    for name, column in (("weight", weight), ("group", group), ("time", dates)):
        if column is not None:
            layer = layer.assign(**{name: column})
            options[name] = name
    if days is not None:
        options["time_eps"] = "2d"
    spatial_distances = reference.mask_distances(distances, group)
    distances = reference.mask_distances(distances, group, days, 2)
    min_samples = int(rng.integers(1, min_samples_stop))
    border = rng.choice(["first", "nearest", "noise"])
    result = geodbscan.cluster(
        layer, eps=eps, min_samples=min_samples, border=border, outlier_scores=True, **options
    )
    points = result.points
    labels, is_core = reference.run_dbscan(distances, eps, min_samples, border, weight)
    assert (points.point_type == "core").tolist() == is_core.tolist()
    for row in np.flatnonzero(points.cluster_id != labels):  # Rounding may break a tie.
        assert border == "nearest"
        tied_distances = [
            distances[row, is_core & (labels == label)].min()
            for label in (labels[row], points.cluster_id[row])
        ]
        assert tied_distances[0] == pytest.approx(tied_distances[1], abs=tolerance)
        assert tied_distances[0] > 0

    def get_float_column(name):
        return points[name].to_numpy(float, na_value=np.inf)

    expected = reference.compute_k_distances(distances, min_samples, weight)
    assert get_float_column("k_distance_m") == pytest.approx(expected, abs=tolerance)
    cluster_distances = spatial_distances[labels < 0][:, labels >= 0].min(axis=1, initial=np.inf)
    assert get_float_column("nearest_cluster_m")[labels < 0] == pytest.approx(
        cluster_distances, abs=tolerance
    )
    search = result.store.input.search
    for row in rng.integers(0, row_count, 3).tolist():
        neighbor_indices = search.find_neighbors(row, eps, Progress())
        assert sorted(neighbor_indices) == np.flatnonzero(distances[row] <= eps).tolist()

    assigned_labels = result.assign(layer).cluster_id.to_numpy()
    core_distances = np.where(is_core, distances, np.inf)
    assert (assigned_labels >= 0).tolist() == (core_distances.min(axis=1) <= eps).tolist()
    for row in np.flatnonzero(assigned_labels >= 0):
        assert core_distances[row, labels == assigned_labels[row]].min() == pytest.approx(
            core_distances[row].min(), abs=tolerance
        )
    return result
