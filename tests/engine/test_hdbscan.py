import hdbscan
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

import geodbscan
from geodbscan.engine.hdbscan import build_hierarchy, select_clusters
from geodbscan.engine.point_set import create_validated_points, hash_rows
from geodbscan.engine.spanning_tree import build_spanning_tree
from geodbscan.engine.surfaces import PLANE, SPHERE
from geodbscan.pipeline import Pipeline
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from tests import reference
from tests.factories import (
    EARTHQUAKES_PATH,
    ORIGINS,
    make_blob_offsets,
    make_point_frame,
    offsets_to_lonlat,
    read_input,
)


def compute_spanning_tree(x, y, is_spherical, min_samples):
    points = create_validated_points(x, y, SPHERE if is_spherical else PLANE)
    return build_spanning_tree(points, min_samples, Progress())


def make_coordinates(seed, is_lattice):
    rng = np.random.default_rng(seed)
    x, y = make_blob_offsets(rng, rng.integers(20, 400), 3)
    return (
        np.round([x, y])
        if is_lattice
        else np.array(offsets_to_lonlat(*rng.choice(ORIGINS), 100 * x, 100 * y))
    )


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.integers(1, 20), st.booleans())
def test_spanning_tree_equals_prim_reference(seed, min_samples, is_lattice):
    x, y = make_coordinates(seed, is_lattice)
    distances = reference.compute_distance_matrix(x, y, "planar" if is_lattice else "haversine")
    expected = reference.compute_mst_lengths(distances, min_samples)
    np.testing.assert_allclose(
        compute_spanning_tree(x, y, not is_lattice, min_samples).lengths, expected, atol=1e-6
    )


@settings(max_examples=80)
@given(st.integers(0, 2**32), st.integers(1, 10), st.integers(2, 25), st.booleans())
def test_partition_is_invariant_to_row_order(seed, min_samples, min_cluster_size, is_lattice):
    xy = make_coordinates(seed, is_lattice)
    permutation = np.random.default_rng(seed).permutation(xy.shape[1])

    def run_hdbscan(coordinates):
        hierarchy = build_hierarchy(
            compute_spanning_tree(*coordinates, not is_lattice, min_samples)
        )
        return select_clusters(hierarchy, hash_rows(*coordinates), min_cluster_size)

    labels, strengths = run_hdbscan(xy)
    shuffled_labels, shuffled_strengths = run_hdbscan(xy[:, permutation])
    assert reference.is_same_partition(labels[permutation], shuffled_labels)
    np.testing.assert_allclose(strengths[permutation], shuffled_strengths)
    assert (np.bincount(labels + 1)[1:] >= min_cluster_size).all()
    assert ((strengths > 0) == (labels >= 0)).all()
    assert strengths.max() <= 1


def compare_with_sklearn(lon, lat):
    """Assert that the labels agree, and return the absolute differences in probability."""
    model = HDBSCAN(50, min_samples=20, metric="haversine", copy=True).fit(
        np.radians(np.c_[lat, lon])
    )
    points = geodbscan.cluster(
        make_point_frame(lon, lat), method="hdbscan", min_samples=20, min_cluster_size=50
    ).points
    assert adjusted_rand_score(model.labels_, points.cluster_id) >= 0.99
    assert set(points.point_type) == {"member", "noise"}
    return np.abs(model.probabilities_ - points.probability)


def test_hdbscan_matches_sklearn_on_earthquakes():
    layer = read_input(EARTHQUAKES_PATH)
    assert np.quantile(compare_with_sklearn(layer.geometry.x, layer.geometry.y), 0.98) < 1e-6


@pytest.mark.parametrize(
    "file_name",
    [
        "chicago_assaults_2010_2019.csv",
        "usgs_earthquakes_1965_2016.csv",
        "oystercatcher_gps_2018.csv",
        "lancashire_antisocial_2022.tab",
    ],
)
def test_hdbscan_matches_sklearn_on_real_data(data, file_name):
    layer = read_input(data / "real" / file_name)
    rows = pd.DataFrame({"x": layer.geometry.x, "y": layer.geometry.y}).sample(3000, random_state=0)
    compare_with_sklearn(rows.x.to_numpy(), rows.y.to_numpy())


def test_changing_min_cluster_size_reuses_spanning_tree(monkeypatch):
    pipeline = Pipeline(read_input(EARTHQUAKES_PATH))
    fine_result = pipeline.run(
        Settings(method="hdbscan", min_samples=5, min_cluster_size=10), Progress()
    )
    monkeypatch.delattr("geodbscan.neighbors.straight.build_spanning_tree")
    coarse_result = pipeline.run(
        Settings(method="hdbscan", min_samples=5, min_cluster_size=80), Progress()
    )
    assert 0 < coarse_result.store.cluster_count < fine_result.store.cluster_count


@pytest.mark.parametrize("point_count", [1, 2, 4])
def test_too_few_points_are_noise(point_count):
    result = geodbscan.cluster(
        make_point_frame([5] * point_count, [5] * point_count), method="hdbscan"
    )
    assert result.summary()["noise"] == point_count


@pytest.mark.parametrize(("stack_count", "stack_size"), [(2, 40), (20, 40), (5, 100), (3, 1000)])
def test_duplicate_points_do_not_split_surrounding_cluster(stack_count, stack_size):
    rng = np.random.default_rng(0)
    blob_points = rng.normal(0, 300, (6000, 2)) + np.repeat([[0, 0], [5000, 0]], 3000, axis=0)
    xy = np.concatenate(
        [blob_points, np.repeat(rng.normal(0, 200, (stack_count, 2)), stack_size, axis=0)]
    )
    result = geodbscan.cluster(make_point_frame(*offsets_to_lonlat(10, 0, *xy.T)), method="hdbscan")
    assert sorted(result.clusters["size"]) == [3000, 3000 + stack_count * stack_size]


@pytest.mark.parametrize("selection", ["eom", "leaf"])
@pytest.mark.parametrize("merge_within", [0, 0.3, 0.8, 2])
def test_selection_and_merge_within_match_hdbscan_package(selection, merge_within):
    rng = np.random.default_rng(1)
    centers = rng.normal(0, 20, (4, 1, 2)) + rng.normal(0, 2, (4, 5, 2))
    xy = np.repeat(centers.reshape(-1, 2), 80, axis=0) + rng.normal(0, 0.4, (1600, 2))
    # The hdbscan package excludes the point itself from min_samples. At 1, no two edges tie.
    model = hdbscan.HDBSCAN(
        25,
        1,
        cluster_selection_method=selection,
        cluster_selection_epsilon=float(merge_within),
        approx_min_span_tree=False,
    )
    result = geodbscan.cluster(
        make_point_frame(*xy.T, None),
        method="hdbscan",
        metric="planar",
        min_samples=2,
        min_cluster_size=25,
        selection=selection,
        merge_within=merge_within,
    )
    assert reference.is_same_partition(model.fit_predict(xy), result.points.cluster_id)


def get_cluster_sizes(xy):
    result = geodbscan.cluster(
        make_point_frame(*np.transpose(xy), None), method="hdbscan", metric="planar"
    )
    return sorted(result.clusters["size"])


@pytest.mark.parametrize("stack_count", [1, 2, 3])
def test_each_isolated_stack_is_a_cluster(stack_count):
    positions = np.array([[0, 0], [1000, 0], [9000, 0]])[:stack_count]
    assert get_cluster_sizes(np.repeat(positions, 30, axis=0)) == [30] * stack_count


@pytest.mark.parametrize("row_count", [200, 2000])
def test_single_blob_usually_forms_one_cluster_excluding_outliers(row_count):
    single_cluster_count = 0
    for seed in range(20):
        blob_points = np.random.default_rng(seed).normal(size=(row_count, 2))
        sizes = get_cluster_sizes(np.concatenate([blob_points, [[30, 0], [0, -40]]]))
        assert row_count / 2 <= sum(sizes) <= row_count
        single_cluster_count += len(sizes) == 1 and sizes[0] > 0.8 * row_count
    assert single_cluster_count >= 12


def test_hotspots_in_dominant_noise_remain_separate():
    rng = np.random.default_rng(0)
    hotspots = rng.normal(0, 0.015, (300, 2)) + np.repeat([[0.25], [0.75]], 150, axis=0)
    xy = np.concatenate([hotspots, rng.random((4000, 2))])
    labels = geodbscan.cluster(
        make_point_frame(*xy.T, None), method="hdbscan", metric="planar"
    ).points.cluster_id
    assert 0 <= labels[:150].median() != labels[150:300].median() >= 0
