"""Public data sets of spatial epidemiology and crime, with independently computed values."""

import pytest
import shapely

import geodbscan


def compute_ranked_clusters(path, **options):
    return geodbscan.cluster(path, **options).clusters.sort_values("rank")


def approximate_scan_statistics(cluster):
    return pytest.approx(list(cluster[["observed", "expected", "llr"]]), rel=1e-3)


def test_chorley_case_control_statistics(data):
    options = {"cases": "kind = 'larynx'", "metric": "planar", "eps": 500, "min_samples": 3}
    options["independent_rows"] = True
    clusters = compute_ranked_clusters(data / "baselines/chorley.csv", **options)
    top_cluster = clusters.iloc[0]
    largest_cluster = clusters.loc[clusters["size"].idxmax()]
    assert approximate_scan_statistics(top_cluster) == [4, 0.392, 7.045]
    assert top_cluster.geometry.distance(shapely.Point(355_600, 414_000)) < 300
    assert [top_cluster.p_value, largest_cluster.p_value] == pytest.approx([0.02, 0.98], abs=0.012)


def test_new_york_leukemia_population_statistics(data):
    options = {"population": "population", "weight": "cases", "eps": "3km", "min_samples": 20}
    clusters = compute_ranked_clusters(data / "baselines/ny_leukemia_tracts.csv", **options)
    top_cluster = clusters.iloc[0]
    largest_cluster = clusters.loc[clusters.observed.idxmax()]
    assert approximate_scan_statistics(top_cluster) == [74, 46.06, 7.9]
    assert top_cluster.p_value < 0.02
    assert [largest_cluster.observed, largest_cluster.p_value] == pytest.approx(
        [148, 0.8], abs=0.05
    )


def test_lancashire_population_layer_statistics(data):
    result = geodbscan.cluster(
        data / "real/lancashire_antisocial_2022.tab", eps="1km", min_samples=50, min_ratio=2,
        population="population", population_layer=data / "baselines/lancashire_wards.gpkg",
    )  # fmt: skip
    top_cluster = result.clusters.sort_values("rank").iloc[0]
    assert ((result.points.point_type != "skipped").sum(), len(result.clusters)) == (50_229, 12)
    assert [top_cluster.observed, top_cluster.expected] == pytest.approx([3941, 1043.5], abs=0.05)


def test_scan_finds_chorley_incinerator_cluster(data):
    clusters = compute_ranked_clusters(
        data / "baselines/chorley.csv", cases="kind = 'larynx'", metric="planar"
    )
    top_cluster = clusters.iloc[0]
    assert approximate_scan_statistics(top_cluster) == [4, 5 * 58 / 1036, 9.216]
    assert top_cluster.relative_risk == pytest.approx((4 / 5) / (54 / 1031))
    assert top_cluster.geometry.contains(shapely.Point(355_600, 413_950))
    assert list(clusters.p_value <= 0.05) == [True] + [False] * (len(clusters) - 1)


def test_scan_finds_binghamton_leukemia_cluster(data):
    path = data / "baselines/ny_leukemia_tracts.csv"
    result = geodbscan.cluster(path, population="population", weight="cases")
    top_cluster = result.clusters.sort_values("rank").iloc[0]
    tracts = result.points
    members = tracts[tracts.cluster_id == top_cluster.cluster_id]
    expected = tracts.cases.sum() * members.population.sum() / tracts.population.sum()
    assert "Binghamton" in top_cluster["name"]
    assert [top_cluster.observed, top_cluster.expected] == pytest.approx([106, expected])
    assert top_cluster.p_value <= 0.005


def test_scan_finds_planted_cluster_in_town(data):
    path = data / "cases/open/cluster_in_town.csv"
    result = geodbscan.cluster(path, metric="planar", cases="is_case = 1", max_p=0.01)
    assert len(result.clusters) == 1
    assert result.points.is_planted.mean() >= 0.75


@pytest.mark.parametrize("options", [{}, {"eps": 150, "min_samples": 4, "simulations": 99}])
def test_repeated_rows_raise_no_alarm(data, options):
    path = data / "cases/open/repeated_rows.csv"
    result = geodbscan.cluster(path, metric="planar", cases="is_case = 1", **options)
    assert result.summary()["significant"] == 0
