import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import BallTree

from geodbscan.engine.kdistance import NeighborIndex
from geodbscan.engine.point_set import create_validated_points
from geodbscan.engine.surfaces import PLANE, SPHERE
from geodbscan.runtime import Progress
from tests import reference
from tests.benchmarks import workloads
from tests.factories import ORIGINS, make_blob_offsets, offsets_to_lonlat


@settings(max_examples=250)
@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 5, 20, 90, 500]),
    st.sampled_from(["haversine", "planar", "lattice"]),
    st.sets(st.sampled_from("wgt")),
)
def test_k_distances_equal_reference(seed, min_samples, metric, option_codes):
    rng = np.random.default_rng(seed)
    point_count = rng.integers(1, 400)
    x, y = make_blob_offsets(rng, point_count, rng.choice([1, 1e3, 1e6]))
    if metric == "haversine":
        x, y = offsets_to_lonlat(*rng.choice(ORIGINS), x, y)
    elif metric == "lattice":
        x, y = rng.integers(0, 5, (2, point_count))
        metric = "planar"
    weight = rng.choice([0, 0.1, 1, 3], point_count) if "w" in option_codes else None
    group = rng.integers(0, 4, point_count) if "g" in option_codes else None
    time = rng.integers(0, 30, point_count) if "t" in option_codes else None
    points = create_validated_points(
        x, y, SPHERE if metric == "haversine" else PLANE, weight, group, time, 6
    )
    distances = reference.mask_distances(
        reference.compute_distance_matrix(x, y, metric), group, time, 6
    )
    expected = reference.compute_k_distances(distances, min_samples, weight)

    index = NeighborIndex(points, Progress())
    query_rows = rng.integers(0, point_count, 20)
    np.testing.assert_allclose(
        index.compute_k_distances(min_samples, Progress()), expected, 1e-9, 1e-6
    )
    np.testing.assert_allclose(
        index.compute_k_distances(min_samples, Progress(), query_rows),
        expected[query_rows],
        1e-9,
        1e-6,
    )


def test_k_distances_equal_sklearn_on_city_workload():
    lonlat = workloads.generate_points("city", 50_000)
    radians = np.radians(lonlat[:, ::-1])
    expected = (
        BallTree(radians, metric="haversine").query(radians, 20)[0][:, -1] * reference.EARTH_RADIUS
    )
    index = NeighborIndex(create_validated_points(*lonlat.T, SPHERE), Progress())
    np.testing.assert_allclose(index.compute_k_distances(20, Progress()), expected, atol=1e-6)
