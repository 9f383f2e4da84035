import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from typer.testing import CliRunner

import geodbscan
from geodbscan import DataError, SettingError
from geodbscan.cli.commands import app
from geodbscan.runtime import threads
from geodbscan.settings import Settings
from tests.factories import make_point_frame, raises_with_cli_message
from tests.significance import synthetic_data


@pytest.fixture
def trial():
    return synthetic_data.make_trial("controls", "dbscan", has_cluster=True)


@pytest.mark.parametrize(("null_model", "method"), synthetic_data.TESTS)
def test_p_values_depend_on_seed_but_not_thread_count(null_model, method, monkeypatch):
    trial = synthetic_data.make_trial(null_model, method, "rounded", seed=2)
    default_p_values = trial.find_clusters(simulations=69).p_value
    other_p_values = (trial.find_clusters(simulations=69, seed=seed).p_value for seed in (3, 4, 5))
    assert not all(map(default_p_values.equals, other_p_values))
    for core_count in (1, 5):
        monkeypatch.setattr(threads, "CPU_COUNT", core_count)
        assert default_p_values.equals(trial.find_clusters(simulations=69).p_value)


def test_max_p_filters_clusters_without_relabeling(trial):
    all_clusters = trial.find_clusters(simulations=99)
    significant_clusters = trial.find_clusters(simulations=99, max_p=0.05)
    assert 0 < len(significant_clusters) < len(all_clusters)
    assert all_clusters.sort_values("rank").llr.is_monotonic_decreasing
    assert significant_clusters.reset_index(drop=True).equals(
        all_clusters[all_clusters.p_value <= 0.05].reset_index(drop=True)
    )


def test_zero_simulations_give_scan_statistics_without_p_values(trial):
    clusters = trial.find_clusters(simulations=0)
    assert clusters.p_value.isna().all()
    assert list(clusters.ratio) == pytest.approx(list(clusters.observed / clusters.expected))


def test_time_eps_alone_runs_no_significance_test():
    clusters = synthetic_data.make_trial("times", "dbscan", has_cluster=True).find_clusters(
        simulations=None
    )
    assert "llr" not in clusters
    assert clusters.sort_values("rank")["size"].is_monotonic_decreasing


def test_controls_load_from_second_file_and_null_case_status_is_skipped(
    trial, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = trial.rows.assign(known=np.where(trial.rows.index % 10, 1, np.nan))
    rows[rows.ill].to_csv("ill.csv", index=False)
    rows[~rows.ill].to_csv("well.csv", index=False)
    command = "cluster ill.csv well.csv -o a.gpkg --crs 27700 --eps 300 --min-samples 4 --json"
    cases_expression = "CASE WHEN known = 1 THEN source_file = 'ill.csv' END"
    invocation = CliRunner().invoke(app, [*command.split(), "--cases", cases_expression])
    assert invocation.exit_code == 0, invocation.stderr
    summary = json.loads(invocation.stdout)
    known_rows = rows[rows.known == 1]
    assert (summary["skipped"], summary["controls"]) == (93, (~known_rows.ill).sum())
    assert summary["significant"] == 1
    metadata = json.loads(pyogrio.read_info("a.gpkg", "points")["layer_metadata"]["GEODBSCAN"])
    assert (metadata["settings"]["simulations"], metadata["settings"]["seed"]) == (999, 0)
    point_types = gpd.read_file("a.gpkg", layer="points").point_type
    assert (point_types == "control").sum() == summary["controls"]


@pytest.mark.parametrize("as_points", [False, True])
def test_population_layer_aggregates_points_and_preserves_their_geometry(as_points, tmp_path):
    west = np.arange(5) * 1000.0
    squares = gpd.GeoSeries(shapely.box(west, 0, west + 1000, 1000), crs=27700)
    census_units = squares.centroid if as_points else squares
    gpd.GeoDataFrame({"people": [100, 100, 300, 500, None]}, geometry=census_units).to_file(
        tmp_path / "places.gpkg"
    )
    x = np.repeat([10.0, 1990, 2400, 3300, 4500, 9000], [6, 4, 1, 1, 2, 3])
    result = geodbscan.cluster(
        make_point_frame(x, [200] * len(x), 27700), metric="planar", eps=1000, min_samples=10,
        population="people", population_layer=tmp_path / "places.gpkg", simulations=0,
    )  # fmt: skip
    assert list(result.points.geometry.x) == list(x)
    assert list(result.points.point_type) == [
        *["core"] * 10, "border", "noise", *["skipped"] * 5
    ]  # fmt: skip
    assert result.clusters[["observed", "expected"]].to_numpy().tolist() == [[11, 12 * 0.5]]


@pytest.mark.parametrize(
    ("options", "error_type", "message"),
    [
        ({"cases": "ill", "population": "n"}, SettingError, "are different tests"),
        ({"cases": "ill", "weight": "n"}, SettingError, "has no test with --weight"),
        ({"cases": "ill", "time": "t", "time_eps": "1d"}, SettingError, "no test with --time-eps"),
        ({"cases": "ill", "method": "hdbscan", "eps": None}, SettingError, "does not apply"),
        ({"population": "n"}, SettingError, "needs --weight .* or --population-layer"),
        ({"min_ratio": 2}, SettingError, "needs something to compare with"),
        ({"simulations": 9}, SettingError, "needs something to compare with"),
        ({"cases": "ill", "simulations": 0, "max_p": 0.05}, SettingError, "needs p-values"),
        ({"method": "scan", "eps": None}, SettingError, "--method scan needs something to compare"),
        ({"method": "scan", "cases": "ill"}, SettingError, "--eps does not apply to --method scan"),
        ({"prospective": True, "time": "t"}, SettingError, "--prospective needs --time-eps"),
        ({"independent_rows": True}, SettingError, "needs something to compare with"),
        ({"population": "n", "population_layer": "a.gpkg", "depth": "n:m"}, SettingError, "third"),
        ({"cases": "n > 0"}, DataError, "All of the 4 rows .* no controls"),
        ({"cases": "n < 0"}, DataError, "None of the 4 rows .* no cases"),
        ({"population": "n", "weight": "half"}, DataError, "whole cases, and not 0.5"),
    ],
)
def test_invalid_significance_options_are_rejected(options, error_type, message):
    rows = make_point_frame([1, 2, 3, 4], [5] * 4, ill=[True, False] * 2, n=[1] * 4, half=[0.5] * 4)
    with raises_with_cli_message(error_type, message):
        geodbscan.cluster(rows.assign(t=pd.Timestamp("2024")), **{"eps": 9, **options})


@pytest.mark.parametrize(
    ("options", "expected_method"),
    [
        ({}, "dbscan"),
        ({"cases": "ill"}, "scan"),
        ({"cases": "ill", "group": "sex", "min_cluster_size": 5}, "scan"),
        ({"study_area": "area.gpkg"}, "scan"),
        ({"network": "roads.gpkg", "simulations": 99}, "scan"),
        ({"network": "roads.gpkg"}, "dbscan"),
        ({"cases": "ill", "eps": 100}, "dbscan"),
        ({"cases": "ill", "min_samples": 5}, "dbscan"),
        ({"cases": "ill", "scale": "regions"}, "dbscan"),
        ({"cases": "ill", "min_ratio": 2}, "dbscan"),
        ({"cases": "ill", "method": "dbscan"}, "dbscan"),
    ],
)
def test_default_method_survives_round_trip(options, expected_method):
    settings = Settings(**options)
    assert settings.method == expected_method
    assert Settings.from_mapping(settings.to_non_default_dict()) == settings
    assert Settings.from_mapping(settings.to_full_dict()) == settings


@pytest.mark.parametrize("changes", [{"eps": "50m"}, {"scale": "regions"}, {"cases": None}])
def test_inherited_scan_gives_way_to_radius_or_to_no_test(changes):
    assert Settings(cases="ill").with_changes(**changes).method == "dbscan"


def test_removing_time_gap_does_not_start_network_test():
    settings = Settings(network="roads.gpkg", time="day", time_eps="7d", simulations=99)
    assert settings.with_changes(time_eps=None).null_model is None
