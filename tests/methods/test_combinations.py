"""Every combination of distance, method and null model, against brute force."""

import itertools
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pytest
import shapely
from scipy.special import xlogy
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score

import geodbscan
from geodbscan.algorithms.dbscan import Dbscan
from geodbscan.algorithms.spanning_tree import build_spanning_tree
from geodbscan.errors import SettingError
from geodbscan.runtime import Progress
from geodbscan.significance.null_model import RADIUS_FACTORS
from tests import reference

DISTANCES = "straight", "depth", "network", "edges"
METHODS = "dbscan", "hdbscan", "scan"
NULL_MODELS = "none", "cases", "population", "study_area", "times"

CRS = 32631
ORIGIN = np.array([500_000, 5_000_000])
SIDE = 1000
EPS = 47.3
MIN_SAMPLES = 4
DAY_GAP = 20
STUDY_AREA = shapely.box(*(ORIGIN - 20), *(ORIGIN + SIDE + 20))


class Dataset(NamedTuple):
    frame: gpd.GeoDataFrame
    options: dict
    distances: np.ndarray  # Between all rows, by brute force.


def make_dataset(distance, seed=0):
    """Make three dense spots on a background, all near a grid of streets."""
    rng = np.random.default_rng(seed)
    spots = np.repeat([[200, 200], [800, 400], [400, 800]], 30, axis=0) + rng.normal(0, 30, (90, 2))
    positions = np.concatenate([spots, rng.uniform(0, SIDE, (110, 2))]) + ORIGIN
    row_count = len(positions)
    is_in_spot = np.arange(row_count) < len(spots)
    days = np.where(is_in_spot, rng.integers(100, 150, row_count), rng.integers(0, 365, row_count))
    columns = {
        "is_case": (rng.random(row_count) < np.where(is_in_spot, 0.7, 0.3)).astype(int),
        "case_count": rng.poisson(np.where(is_in_spot, 2, 0.7)),
        "residents": rng.integers(50, 150, row_count),
        "day": days,
        "date": np.datetime64("2020-01-01", "ms") + days.astype("m8[D]"),
        "depth": rng.uniform(0, 40, row_count),
    }
    shapes = shapely.points(positions)
    options = {"metric": "planar"}
    if distance == "depth":
        options["depth"] = "depth:m"
        distances = reference.compute_3d_distances(*positions.T, -columns["depth"], "planar")
    elif distance == "network":
        steps = np.arange(0, SIDE + 1, 100)
        grid = np.stack(np.meshgrid(steps, steps), axis=-1) + ORIGIN
        streets = shapely.linestrings(np.concatenate([grid, grid.swapaxes(0, 1)]))
        options |= {"network": gpd.GeoDataFrame(geometry=streets, crs=CRS), "max_snap": "60m"}
        distances, _ = reference.compute_network_distances(streets, shapes)
    elif distance == "edges":
        options["between"] = "edges"
        # Parallel lines never cross, so no two are at distance 0.
        shapes = shapely.linestrings(np.stack([positions, positions + np.array([8, 5])], axis=1))
        distances = shapely.distance(shapes[:, None], shapes)
    else:
        distances = reference.compute_distance_matrix(*positions.T, "planar")
    return Dataset(gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS), options, distances)


def build_options(method, null_model):
    method_options = {
        "dbscan": {"eps": EPS, "min_samples": MIN_SAMPLES, "border": "first"},
        "hdbscan": {"method": "hdbscan", "min_samples": MIN_SAMPLES, "min_cluster_size": 15},
        "scan": {"method": "scan"},
    }
    null_model_options = {
        "none": {},
        "cases": {"cases": "is_case = 1"},
        "population": {"population": "residents", "weight": "case_count"},
        "study_area": {"study_area": gpd.GeoDataFrame(geometry=[STUDY_AREA], crs=CRS)},
        "times": {"time": "date", "time_eps": f"{DAY_GAP}d"},
    }
    simulation_options = (
        {} if null_model == "none" else {"simulations": 9, "independent_rows": True}
    )
    return method_options[method] | null_model_options[null_model] | simulation_options


def compute_log_term(observed, expected):
    return xlogy(observed, observed) - xlogy(observed, expected)


def scan_by_brute_force(dataset, null_model, cases, days, eps):
    """Cluster the `cases` by row. Return the labels, and each zone's scores."""
    distances = dataset.distances
    rows = np.flatnonzero(cases) if null_model == "cases" else np.arange(len(cases))
    matrix = distances[np.ix_(rows, rows)]
    if null_model == "times":
        matrix = reference.mask_distances(matrix, time=days, time_eps=DAY_GAP)
    labels, is_core = reference.run_dbscan(matrix, eps, MIN_SAMPLES, weight=cases[rows])
    total = cases.sum()
    scores = []
    for label in range(labels.max() + 1):
        cores = rows[is_core & (labels == label)]
        is_in_zone = (distances[cores] <= eps).any(axis=0)
        observed = cases[is_in_zone].sum()
        expected = total * is_in_zone.mean()
        if null_model == "population":
            residents = dataset.frame["residents"].to_numpy()
            expected = total * residents[is_in_zone].sum() / residents.sum()
        elif null_model == "study_area":
            zone = shapely.union_all(
                shapely.buffer(dataset.frame.geometry.values[cores], eps, quad_segs=64)
            )
            expected = total * zone.intersection(STUDY_AREA).area / STUDY_AREA.area
        elif null_model == "times":
            is_in_span = (days >= days[cores].min() - DAY_GAP) & (
                days <= days[cores].max() + DAY_GAP
            )
            observed = (is_in_zone & is_in_span).sum()
            expected = is_in_zone.sum() * is_in_span.mean()
        cells = [(observed, expected), (total - observed, total - expected)]
        if null_model == "cases":  # Bernoulli: the controls count too.
            sizes = is_in_zone.sum(), (~is_in_zone).sum()
            cells += [(size - a, size - b) for size, (a, b) in zip(sizes, cells, strict=True)]
        llr = sum(compute_log_term(*cell) for cell in cells) if observed > expected else 0
        scores.append((observed, expected, llr))
    return labels, np.array(scores).reshape(-1, 3)


def check_dbscan(result, dataset, null_model):
    frame = dataset.frame
    case_columns = {"cases": frame["is_case"], "population": frame["case_count"]}
    cases = np.asarray(case_columns.get(null_model, np.ones(len(frame))))
    labels, scores = scan_by_brute_force(dataset, null_model, cases, frame["day"].to_numpy(), EPS)
    assert labels.max() >= 2
    np.testing.assert_array_equal(result.store.labels, labels)
    if null_model != "none":
        tolerance = 0.02 if null_model == "study_area" else 1e-9
        np.testing.assert_allclose(
            result.clusters[["observed", "expected", "llr"]], scores, tolerance, 1e-9
        )
        assert result.clusters["p_value"].between(0.1, 1).all()


def check_replicates(result, dataset, null_model):
    """Check the maximum llr of some replicates, each on the rows that the model drew."""
    test = result.store.output.test
    for seed in range(3):
        replicate = test.model.resample(np.random.default_rng(seed), EPS)
        points = replicate.search.points
        cases = {"cases": replicate.site_counts, "population": points.weights}.get(null_model)
        cases = np.ones(len(points)) if cases is None else cases.astype(float)
        days = None if points.times is None else points.times / 86_400_000
        expected_llr = max(
            scan_by_brute_force(dataset, null_model, cases, days, EPS * factor)[1][:, 2].max(
                initial=0
            )
            for factor in RADIUS_FACTORS
        )
        assert test.compute_max_score(replicate, Progress()) == pytest.approx(expected_llr)


def check_scan(result, dataset, null_model):
    """Check that no disk around a row beats the top cluster, and that its members are its cases."""
    clusters = result.clusters
    assert clusters["observed"].equals(clusters[result.settings.size_column].astype(float))
    if null_model == "study_area":
        zone_shares = clusters.intersection(STUDY_AREA).area / STUDY_AREA.area
        np.testing.assert_allclose(clusters["expected"], len(dataset.frame) * zone_shares, 0.25)
        return
    frame = dataset.frame
    cases = frame["is_case" if null_model == "cases" else "case_count"].to_numpy()
    weights = np.ones(len(frame)) if null_model == "cases" else frame["residents"].to_numpy()
    orders = np.argsort(dataset.distances, axis=1)
    observed = cases[orders].cumsum(axis=1)
    zone_weights = weights[orders].cumsum(axis=1)
    is_candidate = (zone_weights <= weights.sum() / 4) & (observed >= 3)
    observed = observed[is_candidate]
    zone_weights = zone_weights[is_candidate]
    expected = zone_weights * cases.sum() / weights.sum()
    cells = [(observed, expected), (cases.sum() - observed, cases.sum() - expected)]
    if null_model == "cases":
        sizes = zone_weights, len(frame) - zone_weights
        cells += [(size - a, size - b) for size, (a, b) in zip(sizes, cells, strict=True)]
    llr = sum(compute_log_term(*cell) for cell in cells)[observed > expected]
    assert clusters["llr"].max() >= llr.max() - 1e-9


def check_hdbscan(result, dataset):
    edges = build_spanning_tree(result.store.input.search, MIN_SAMPLES, Progress())
    expected_lengths = reference.compute_mst_lengths(dataset.distances, MIN_SAMPLES)
    np.testing.assert_allclose(np.sort(edges.lengths), expected_lengths, atol=1e-6)
    model = HDBSCAN(15, MIN_SAMPLES, metric="precomputed", copy=True)
    assert result.store.cluster_count >= 3
    # Ties between equal edges may move a few points.
    assert adjusted_rand_score(model.fit_predict(dataset.distances), result.store.labels) > 0.95


@pytest.mark.parametrize(
    ("distance", "method", "null_model"), [*itertools.product(DISTANCES, METHODS, NULL_MODELS)]
)
def test_combination_matches_brute_force_or_is_refused(distance, method, null_model):
    dataset = make_dataset(distance)
    options = dataset.options | build_options(method, null_model)
    if method == "hdbscan" and null_model != "none":
        with pytest.raises(SettingError, match="hdbscan"):
            geodbscan.cluster(dataset.frame, **options)
    elif method == "scan" and null_model in ("none", "times"):
        with pytest.raises(SettingError, match="scan"):
            geodbscan.cluster(dataset.frame, **options)
    elif null_model == "study_area" and distance != "straight":
        with pytest.raises(SettingError, match="`study_area` needs straight lines"):
            geodbscan.cluster(dataset.frame, **options)
    elif method == "hdbscan":
        check_hdbscan(geodbscan.cluster(dataset.frame, **options), dataset)
    elif method == "scan":
        check_scan(geodbscan.cluster(dataset.frame, **options), dataset, null_model)
    else:
        result = geodbscan.cluster(dataset.frame, **options)
        check_dbscan(result, dataset, null_model)
        if null_model in ("cases", "population", "times"):
            check_replicates(result, dataset, null_model)


@pytest.mark.parametrize("border", ["first", "nearest", "noise"])
@pytest.mark.parametrize("distance", DISTANCES)
def test_dbscan_fast_path_matches_radius_queries(distance, border):
    for seed in range(5):
        dataset = make_dataset(distance, seed)
        result = geodbscan.cluster(dataset.frame, eps=EPS, weight="case_count", **dataset.options)
        search = result.store.input.search
        algorithm = Dbscan(EPS, MIN_SAMPLES, border)
        fast = algorithm.fit(search, Progress())
        generic = algorithm.fit_by_radius_queries(search, Progress())
        np.testing.assert_array_equal(fast.labels, generic.labels)
        np.testing.assert_array_equal(fast.is_core, generic.is_core)


@pytest.mark.parametrize("distance", ["straight", "depth"])
def test_spanning_tree_fast_path_matches_radius_queries(distance):
    dataset = make_dataset(distance)
    search = geodbscan.cluster(dataset.frame, eps=EPS, **dataset.options).store.input.search
    fast = search.run_spanning_tree_kernel(MIN_SAMPLES, Progress())
    generic = build_spanning_tree(search, MIN_SAMPLES, Progress())
    np.testing.assert_allclose(np.sort(fast.lengths), np.sort(generic.lengths))


@pytest.mark.parametrize("distance", DISTANCES)
def test_every_combination_exports_and_loads(distance, tmp_path):
    dataset = make_dataset(distance)
    for method, null_model in (("hdbscan", "none"), ("scan", "cases"), ("dbscan", "times")):
        options = dataset.options | build_options(method, null_model)
        result = geodbscan.cluster(dataset.frame, **options)
        result.write(tmp_path / "result.gpkg", overwrite=True)
        loaded = geodbscan.load(tmp_path / "result.gpkg")
        assert loaded.clusters.geometry.is_valid.all()
        assert (loaded.clusters["area_m2"] > 0).all()
        assert loaded.points["cluster_id"].equals(result.points["cluster_id"])
