import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_circles
from sklearn.metrics import normalized_mutual_info_score

import geodbscan
from geodbscan.engine import borders, cores, joins
from tests import reference
from tests.benchmarks import workloads
from tests.factories import ORIGINS, make_blob_offsets, offsets_to_lonlat

SEED_STRATEGY = st.integers(0, 2**32)
BORDER_RULES = ["first", "nearest", "noise"]


def assert_fit_equal(fit, labels, is_core):
    np.testing.assert_array_equal(fit.is_core, is_core)
    np.testing.assert_array_equal(fit.labels, labels)


def assert_matches_sklearn(x, y, eps, min_samples, metric="haversine", weight=None):
    if metric == "haversine":
        model = DBSCAN(eps / reference.EARTH_RADIUS, min_samples=min_samples, metric="haversine")
        model.fit(np.radians(np.c_[y, x]), sample_weight=weight)
    else:
        model = DBSCAN(eps, min_samples=min_samples).fit(np.c_[x, y], sample_weight=weight)
    fit = geodbscan.dbscan(x, y, eps, min_samples, metric=metric, weight=weight)
    assert_fit_equal(fit, model.labels_, np.isin(np.arange(len(x)), model.core_sample_indices_))


@settings(max_examples=400)
@given(
    SEED_STRATEGY,
    st.sampled_from([0, 1e-3, 1, 250, 3e4, 1e6, 5e6, 1.2e7, 2e7, 3e7]),
    st.sampled_from([1, 2, 3, 5, 12, 40, 1000]),
    st.sampled_from(BORDER_RULES),
    st.booleans(),
)
def test_dbscan_equals_reference_at_any_location(seed, eps, min_samples, border, use_0_to_360):
    rng = np.random.default_rng(seed)
    spread = max(eps, 1e-3) * rng.choice([0.3, 1, 3])
    origins = rng.choice(ORIGINS, rng.integers(1, 4))
    x, y = np.hstack(
        [
            offsets_to_lonlat(*origin, *make_blob_offsets(rng, rng.integers(1, 120), spread))
            for origin in origins
        ]
    )
    x = x % 360 if use_0_to_360 else x
    distances = reference.compute_distance_matrix(x, y, "haversine")
    assume(not ((np.abs(distances - eps) < 1e-6) & (distances > 0)).any())
    fit = geodbscan.dbscan(x, y, eps, min_samples, border=border)
    assert_fit_equal(fit, *reference.run_dbscan(distances, eps, min_samples, border))


@pytest.mark.parametrize("metric", ["haversine", "planar"])
@pytest.mark.parametrize("border", BORDER_RULES)
@pytest.mark.parametrize("option_codes", ["", "w", "g", "t", "wg", "wt", "gt", "wgt"])
@settings(max_examples=12)
@given(seed=SEED_STRATEGY, min_samples=st.integers(1, 9), time_eps=st.sampled_from([0, 1, 3, 1e9]))
def test_dbscan_equals_reference_for_all_option_combinations(
    metric, border, option_codes, seed, min_samples, time_eps
):
    rng = np.random.default_rng(seed)
    eps = rng.choice([1e-3, 100, 1e6])
    point_count = 250
    x, y = make_blob_offsets(rng, point_count, eps)
    if metric == "haversine":
        x, y = np.hstack(
            [
                offsets_to_lonlat(*rng.choice(ORIGINS), *offsets)
                for offsets in np.split(np.array([x, y]), 2, 1)
            ]
        )
    weight = rng.choice([0, 0.1, 0.5, 1, 3], point_count) if "w" in option_codes else None
    constraints = {"group": rng.choice([-7, 3, 10**12], point_count)} if "g" in option_codes else {}
    if "t" in option_codes:
        constraints |= {
            "time": rng.integers(0, 8, point_count) + rng.choice([0, 10**15], point_count),
            "time_eps": time_eps,
        }
    distances = reference.mask_distances(
        reference.compute_distance_matrix(x, y, metric), **constraints
    )
    assume(not (np.abs(distances - eps) < 1e-6).any())
    fit = geodbscan.dbscan(
        x, y, eps, min_samples, metric=metric, border=border, weight=weight, **constraints
    )
    assert_fit_equal(fit, *reference.run_dbscan(distances, eps, min_samples, border, weight))


@settings(max_examples=150)
@given(
    SEED_STRATEGY,
    st.sampled_from([0, 1, 2, 5, 25, 13]),
    st.integers(1, 8),
    st.sampled_from(BORDER_RULES),
)
def test_planar_integer_distance_equal_to_eps_is_neighbor(seed, squared_eps, min_samples, border):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 25, (2, 150)) + rng.choice(
        [0, -(10**9), 10**14], 150, p=[0.9, 0.05, 0.05]
    )
    distances = np.sqrt((1.0 * x[:, None] - x) ** 2 + (1.0 * y[:, None] - y) ** 2)
    fit = geodbscan.dbscan(x, y, squared_eps**0.5, min_samples, metric="planar", border=border)
    assert_fit_equal(fit, *reference.run_dbscan(distances, squared_eps**0.5, min_samples, border))


@pytest.mark.parametrize(("workload_name", "eps", "min_samples"), workloads.BENCHMARK_CASES)
def test_dbscan_equals_sklearn_on_workloads(workload_name, eps, min_samples):
    assert_matches_sklearn(
        *workloads.generate_points(workload_name, 70_000, seed=5).T, eps, min_samples
    )


@settings(max_examples=40)
@given(SEED_STRATEGY, st.integers(1, 12), st.sampled_from(["haversine", "planar"]))
def test_weighted_dbscan_equals_sklearn(seed, min_samples, metric):
    rng = np.random.default_rng(seed)
    x, y = make_blob_offsets(rng, 400, 100)
    x, y = offsets_to_lonlat(*rng.choice(ORIGINS), x, y) if metric == "haversine" else (x, y)
    assert_matches_sklearn(x, y, 60, min_samples, metric, rng.integers(0, 4, 400))


def test_weight_sum_tolerates_rounding_error():
    assert geodbscan.dbscan([1] * 10, [1] * 10, 5, 1, weight=[0.1] * 10).is_core.all()
    assert not geodbscan.dbscan([1] * 9, [1] * 9, 5, 1, weight=[0.1] * 9).is_core.any()


@pytest.mark.parametrize("border", ["first", "nearest"])
@settings(max_examples=25)
@given(
    seed=SEED_STRATEGY,
    min_samples=st.integers(5, 60),
    use_time=st.booleans(),
    use_weight=st.booleans(),
)
def test_dense_cell_trees_equal_reference(border, seed, min_samples, use_time, use_weight):
    rng = np.random.default_rng(seed)
    x, y = offsets_to_lonlat(*rng.choice(ORIGINS), *make_blob_offsets(rng, 500, 60))
    constraints = {"time": rng.integers(0, 9, 500), "time_eps": 4} if use_time else {}
    weight = rng.choice([0, 0.5, 2], 500) if use_weight else None
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cores, "DENSE_CELL_THRESHOLD", 3)
        patch.setattr(borders, "DENSE_CELL_THRESHOLD", 3)
        patch.setattr(joins, "_MAX_COMPARISONS", -1)
        fit = geodbscan.dbscan(x, y, 100, min_samples, border=border, weight=weight, **constraints)
    distances = reference.mask_distances(
        reference.compute_distance_matrix(x, y, "haversine"), **constraints
    )
    assert_fit_equal(fit, *reference.run_dbscan(distances, 100, min_samples, border, weight))


def test_million_identical_points_form_one_cluster():
    fit = geodbscan.dbscan(np.full(10**6, 13.4), np.full(10**6, 52.5), 10, 5)
    assert fit.is_core.all()
    assert not fit.labels.any()


@pytest.mark.parametrize(("gap_ratio", "expected_count"), [(1.001, 2), (0.999, 1)])
def test_dense_clusters_merge_only_within_eps(gap_ratio, expected_count):
    rng = np.random.default_rng(0)
    point_count = 500_000
    disk = (
        30 * np.sqrt(rng.random(2 * point_count)) * np.exp(2j * np.pi * rng.random(2 * point_count))
    )
    disk[point_count:] += (60 + 100 * gap_ratio) * np.exp(0.7j)
    fit = geodbscan.dbscan(*offsets_to_lonlat(8, 47, disk.real, disk.imag), 100, 5)
    assert fit.labels.max() + 1 == expected_count


@pytest.mark.parametrize(
    ("workload_name", "eps"), [("world", 0.001), ("uniform", 100), ("city", 2e7)]
)
def test_peak_memory_is_at_most_100_bytes_per_point(workload_name, eps):
    x, y = workloads.generate_points(workload_name, 10**6).T.copy()
    geodbscan.dbscan(x[:1000], y[:1000], eps, 2)
    tracemalloc.start()
    geodbscan.dbscan(x, y, eps, 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 30 < peak_bytes / len(x) <= 100


def test_concentric_rings_are_separated():
    xy, true_labels = make_circles(1500, factor=0.5, noise=0.05, random_state=3)
    labels = geodbscan.dbscan(*xy.T, 0.1, 5, metric="planar").labels
    assert normalized_mutual_info_score(true_labels, labels) == pytest.approx(1)


def test_empty_and_single_point_input():
    assert_fit_equal(geodbscan.dbscan([], [], 10, 1), [], [])
    assert_fit_equal(geodbscan.dbscan([1], [2], 10, 1), [0], [True])
    assert_fit_equal(geodbscan.dbscan([1], [2], 10, 2), [-1], [False])


def test_equivalent_coordinates_are_neighbors_at_eps_zero():
    fit = geodbscan.dbscan([180, -180, 0, 360, 10, 200], [5, 5, 7, 7, 90, 90], 0, 2)
    assert fit.labels.tolist() == [0, 0, 1, 1, 2, 2]


def test_min_cluster_size_drops_small_clusters_and_renumbers_labels():
    fit = geodbscan.dbscan([0, 0, 5, 5, 5, 9, 7, 7, 7], [0] * 9, 1, 2, min_cluster_size=3)
    assert_fit_equal(fit, [-1, -1, 0, 0, 0, -1, 1, 1, 1], [0, 0, 1, 1, 1, 0, 1, 1, 1])


def test_datetime_input_accepts_time_eps_with_unit():
    time = np.array(["2024-01-01T00", "2024-01-01T02", "2024-01-01T05"], "M8[s]")
    fit = geodbscan.dbscan([0] * 3, [0] * 3, 1, 2, time=time, time_eps="2h")
    assert fit.labels.tolist() == [0, 0, -1]


@pytest.mark.parametrize(
    ("x", "y", "options", "message"),
    [
        ([0, np.nan], [0, 0], {}, "NaN or inf, first at index 1"),
        ([0], [np.inf], {"metric": "planar"}, "NaN or inf"),
        ([0], [91], {}, "latitudes .* from -90 to 90"),
        ([500_000], [0], {}, "metric='planar'"),
        ([0, 1], [0], {}, "2 points but 1"),
        ([[0]], [[0]], {}, "one-dimensional"),
        (["east"], [0], {}, "must be numbers"),
        ([0], [0], {"weight": [-1]}, "weights must lie from 0"),
        ([0], [0], {"eps": -1}, "not a distance"),
        ([0], [0], {"eps": np.nan}, "not a distance"),
        ([0], [0], {"min_samples": 0}, "from 1 up"),
        ([0], [0], {"min_samples": 2.5}, "whole number"),
        ([0], [0], {"metric": "manhattan"}, "haversine, planar"),
        ([0], [0], {"eps": "1km", "metric": "planar"}, "bare number"),
        ([0], [0], {"time": [1]}, "together"),
    ],
)
def test_invalid_input_raises_descriptive_error(x, y, options, message):
    with pytest.raises(geodbscan.GeodbscanError, match=message):
        geodbscan.dbscan(x, y, **{"eps": 1} | options)


def test_dbscan_matches_qgis_postgis_and_chameleon_cases(data):
    cases = json.loads((data / "peers" / "cases.json").read_text())["cases"]
    assert len(cases) > 15
    for case in cases:
        options = {"border": "noise"} if case.get("dbscan_star") else {}
        if "time_field" in case:
            options |= {"time": case["time_field"], "time_eps": f"{case['eps_time_ms']}ms"}
        result = geodbscan.cluster(
            data / "peers" / case["input"],
            eps=case["eps"],
            min_samples=case["min_samples"],
            metric="planar",
            **options,
        )
        if "n_clusters" in case["expected"]:
            assert len(result.clusters) == case["expected"]["n_clusters"], case["id"]
        else:
            expected = [-1 if label is None else label for label in case["expected"]["labels"]]
            actual = result.points.cluster_id.fillna(-1)
            assert reference.is_same_partition(actual, expected), case["id"]


def test_dbscan_accepts_null_groups_and_timezone_aware_series():
    time = pd.Series(pd.date_range("2024-01-01", periods=4, freq="D", tz="Asia/Tokyo"))
    group = ["a", None, np.nan, "a"]
    fit = geodbscan.dbscan(
        [0] * 4, [0] * 4, 1, 2, group=np.array(group, object), time=time, time_eps="2d"
    )
    assert fit.labels.tolist() == [-1, 0, 0, -1]


@pytest.mark.parametrize("seed", range(40))
def test_float32_prefilter_is_exact_for_large_min_samples(seed, monkeypatch):
    """Cover ties: on a lattice, many points have their k-th neighbor at exactly `eps`."""
    rng = np.random.default_rng(seed)
    eps = 25
    x, y = make_blob_offsets(rng, 2500, rng.choice([5, 15]))
    metric = "haversine" if seed % 2 else "planar"
    x, y = (
        offsets_to_lonlat(*ORIGINS[seed % 7], x, y)
        if seed % 2
        else np.round([x, y]) + 10 ** (seed % 9)
    )
    distances = reference.compute_distance_matrix(x, y, metric)
    min_samples = int(rng.choice((distances <= eps).sum(axis=1))) + seed // 2 % 2
    monkeypatch.setattr(cores, "DENSE_CELL_THRESHOLD", int(rng.choice([40, 2048])))
    labels, is_core = reference.run_dbscan(distances, eps, min_samples)
    fit = geodbscan.dbscan(x, y, eps, min_samples, metric=metric)
    assert np.array_equal(fit.is_core, is_core)
    assert np.array_equal(fit.labels, labels)
