"""The even spread along a network, against distances to closely spaced points on its lines."""

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely

import geodbscan
from tests import reference
from tests.significance.synthetic_data import CRS, make_table, make_trial

TOTAL_LENGTH = 12 * 10_000


@pytest.mark.parametrize("seed", range(4))
def test_expected_count_is_proportional_to_length_in_reach(seed):
    rng = np.random.default_rng(seed)
    steps = np.arange(0, 301, 100)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1)
    streets = shapely.linestrings(np.concatenate([grid, grid.swapaxes(0, 1)]))
    points = shapely.line_interpolate_point(
        rng.choice(streets, 25), rng.random(25), normalized=True
    )
    samples = shapely.line_interpolate_point(streets[:, None], np.arange(1, 300, 2)).ravel()
    eps = [20, 45, 70, 130][seed]
    result = geodbscan.cluster(
        make_table(shapely.get_coordinates(points)), crs=CRS, metric="planar", eps=eps,
        min_samples=2, network=gpd.GeoDataFrame(geometry=streets, crs=CRS), simulations=9,
    )  # fmt: skip
    distances, _ = reference.compute_network_distances(streets, np.r_[points, samples])
    assert len(result.clusters)
    for cluster in result.clusters.itertuples():
        cores = np.flatnonzero(result.points.cluster_id == cluster.cluster_id)
        in_reach = (distances[cores] <= eps).any(axis=0)
        assert cluster.observed == in_reach[:25].sum()
        assert cluster.expected == pytest.approx(25 * in_reach[25:].mean(), rel=0.03, abs=0.04)


def test_scan_stretches_have_length_that_expected_count_rests_on(tmp_path):
    trial = make_trial("network", "scan", "weights", has_cluster=True)
    trial.cluster().write(tmp_path / "a.gpkg")
    geodbscan.load(tmp_path / "a.gpkg").write(tmp_path / "b.gpkg")
    stretches = pyogrio.read_dataframe(tmp_path / "b.gpkg", layer="stretches")
    total_weight = trial.rows["count"].sum()
    np.testing.assert_allclose(stretches.expected, total_weight * stretches.length / TOTAL_LENGTH)
    np.testing.assert_allclose(stretches.length_m, stretches.length, 0.002)
    np.testing.assert_allclose(
        stretches.density_km, stretches.weight_sum / stretches.length_m * 1e3
    )
    assert stretches.within(trial.options["network"].union_all().buffer(0.01)).all()


@pytest.mark.parametrize("method", ["scan", "dbscan"])
def test_census_units_are_neighbors_along_network(method):
    """Units 1 and 2 have the cases, and only the gap in the road lies between them."""
    x = np.arange(20) * 100.0
    units = gpd.GeoDataFrame({"people": [50] * 20}, geometry=shapely.points(x, 0 * x), crs=CRS)
    roads = shapely.linestrings([[[0, 0], [140, 0]], [[160, 0], [1900, 0]]])
    rows = make_table(np.c_[np.repeat(x[1:3], 30) + np.tile(np.arange(30), 2), np.zeros(60)])
    options = {"eps": 120, "min_samples": 20} if method == "dbscan" else {}
    options |= {"population": "people", "population_layer": units, "crs": CRS, "metric": "planar"}
    assert list(geodbscan.cluster(rows, **options).clusters["size"]) == [60]
    result = geodbscan.cluster(rows, network=gpd.GeoDataFrame(geometry=roads, crs=CRS), **options)
    assert list(result.clusters["size"]) == [30, 30]
    assert list(result.assign(rows).cluster_id) == list(result.points.cluster_id)
