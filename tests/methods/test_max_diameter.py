"""The limit on a cluster's diameter, under every distance."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import geodbscan
from geodbscan.engine.diameters import find_wide_clusters
from geodbscan.engine.point_set import PointSet
from geodbscan.engine.surfaces import PLANE
from geodbscan.runtime import Progress
from tests.methods.test_combinations import DISTANCES, make_dataset
from tests.significance.synthetic_data import make_table

EPS = 60


@settings(max_examples=50)
@given(st.integers(0, 2**32), st.floats(2, 7))
def test_wide_clusters_equal_brute_force(seed, max_diameter):
    rng = np.random.default_rng(seed)
    xyz = rng.normal(size=(300, 3))
    labels = rng.permutation(np.arange(300, dtype=np.int32) % 9 - 1)
    points = PointSet(xyz[:, 0], xyz[:, 1], PLANE, heights=xyz[:, 2].copy())
    expected = [pdist(xyz[labels == label]).max() > max_diameter for label in range(8)]
    assert list(find_wide_clusters(points, labels, max_diameter, Progress())) == expected


@pytest.mark.parametrize("max_diameter", [50, 125, 180])
@pytest.mark.parametrize("distance", DISTANCES)
def test_parts_fit_and_other_clusters_stay(distance, max_diameter):
    frame, options, distances = make_dataset(distance)
    options |= {"eps": EPS, "min_samples": 3}
    xy = shapely.get_coordinates(frame.centroid)
    positions = np.c_[xy, frame.depth * (distance == "depth")]
    plain_labels = geodbscan.cluster(frame, **options).points.cluster_id.to_numpy()
    result = geodbscan.cluster(frame, max_diameter=max_diameter, **options)
    labels = result.points.cluster_id.to_numpy()
    split_count = 0
    for label in range(plain_labels.max() + 1):
        members = plain_labels == label
        if pdist(positions[members]).max(initial=0) > max_diameter:
            split_count += 1
        else:
            assert labels[members][0] >= 0
            np.testing.assert_array_equal(labels == labels[members][0], members)
    assert split_count
    for label in range(labels.max() + 1):
        assert pdist(positions[labels == label]).max(initial=0) <= max_diameter
        assert len({*plain_labels[labels == label]} - {-1}) == 1

    is_core = (result.points.point_type == "core").to_numpy()
    core_distances = distances[:, is_core]
    nearest_labels = labels[is_core][core_distances.argmin(axis=1)]
    expected = np.where(core_distances.min(axis=1) <= EPS, nearest_labels, -1)
    np.testing.assert_array_equal(result.assign(frame).cluster_id, expected)


def test_chain_falls_apart_into_its_dense_spots_in_any_row_order():
    rng = np.random.default_rng(0)
    spots = np.repeat([[500, 0], [1500, 0], [2500, 0]], [200, 100, 50], axis=0)
    rows = make_table(np.r_[rng.normal(spots, 30), rng.uniform([0, -20], [3000, 20], (300, 2))])
    options = {"metric": "planar", "eps": EPS, "min_samples": 4}
    hint = geodbscan.cluster(rows, **options).hint
    assert hint.alternative.changes == {"max_diameter": geodbscan.settings.Length(4 * EPS)}
    assert "Or limit their width: `max_diameter=240`." in str(hint)
    result = geodbscan.cluster(rows, max_diameter=300, **options)
    assert list(result.centers.nlargest(3, "size").geometry.x) == pytest.approx(
        [500, 1500, 2500], abs=30
    )
    shuffled = geodbscan.cluster(rows.sample(frac=1, random_state=0), max_diameter=300, **options)
    pairs = pd.crosstab(result.points.cluster_id, shuffled.points.cluster_id)
    assert np.count_nonzero(pairs) == len(pairs)


def test_even_lattice_becomes_noise_with_hint():
    rows = make_table(np.indices((30, 30)).reshape(2, -1).T * 10.0)
    result = geodbscan.cluster(rows, metric="planar", eps=10, min_samples=5, max_diameter=50)
    assert result.clusters.empty
    assert result.hint.changes == {"max_diameter": None}


def test_result_continues_itself(tmp_path):
    frame, options, _ = make_dataset("straight")
    options |= {"eps": EPS, "min_samples": 3, "max_diameter": 25}
    geodbscan.cluster(frame, **options).write(tmp_path / "a.gpkg")
    clusters = geodbscan.cluster(frame, previous=tmp_path / "a.gpkg", **options).clusters
    assert set(clusters.change) == {"continued"}
    assert list(clusters.previous_id) == list(clusters.cluster_id)
