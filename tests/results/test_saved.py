"""Round trips of saved results, and inheritance of their settings."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pyogrio
import pytest
from geopandas.testing import assert_geodataframe_equal

import geodbscan
from geodbscan import DataError, SettingError
from tests.factories import EARTHQUAKES_PATH, RINGS_PATH, SNOW_PATH, raises_with_cli_message

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
TEMPORAL_OPTIONS = {
    "eps": "20km",
    "time": "time",
    "period": "day",
    "recent": "2d",
    "summarize": "mag:max",
}


def execute_sql(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        triggers = database.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        for (name,) in triggers.fetchall():
            database.execute(f'DROP TRIGGER "{name}"')  # Triggers call GDAL's SQL functions.
        database.execute(statement)


def assert_same_layers(expected_path, actual_path):
    for layer in set(pyogrio.list_layers(expected_path)[:, 0]) - {"layer_styles"}:
        expected = pyogrio.read_dataframe(expected_path, layer=layer)
        actual = pyogrio.read_dataframe(actual_path, layer=layer)
        assert expected.equals(actual), layer


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (EARTHQUAKES_PATH, TEMPORAL_OPTIONS),
        (
            EARTHQUAKES_PATH,
            TEMPORAL_OPTIONS | {"top": 4, "rank_by": "mag_max", "outlier_scores": True},
        ),
        (
            EARTHQUAKES_PATH,
            {"eps": "30km", "group": "net", "time": "time", "time_eps": "1d", "top": 9},
        ),
        (EARTHQUAKES_PATH, {"eps": "30km", "cases": "mag > 1.5", "simulations": 19, "top": 5}),
        (
            EARTHQUAKES_PATH,
            {"eps": "30km", "cases": "felt > 2", "min_samples": 2, "simulations": 19},
        ),
        (EARTHQUAKES_PATH, {"method": "hdbscan", "where": "mag > 1", "top": 3}),
        (SNOW_PATH, {"eps": 30, "weight": "Count", "min_samples": 20}),
        (SNOW_PATH, {"eps": 0.1, "min_samples": 99}),
        (RINGS_PATH, {"eps": 0.1, "metric": "planar"}),
    ],
)
def test_load_and_write_round_trip_is_lossless(source, options, tmp_path):
    result = geodbscan.cluster(source, **options)
    result.write(tmp_path / "a.gpkg")
    loaded = geodbscan.load(tmp_path / "a.gpkg")
    assert loaded.settings == result.settings
    assert_geodataframe_equal(loaded.clusters, result.clusters, check_dtype=False)
    assert loaded.points.cluster_id.equals(result.points.cluster_id)
    assert any("only part" in notice for notice in loaded.notices) == ("top" in options)
    loaded.write(tmp_path / "b.gpkg")
    assert_same_layers(tmp_path / "a.gpkg", tmp_path / "b.gpkg")


def test_subset_preserves_cluster_ids_and_edited_names(tmp_path):
    full_result = geodbscan.cluster(EARTHQUAKES_PATH, eps="20km")
    path = tmp_path / "a.gpkg"
    full_result.only([7, 12]).write(path)
    execute_sql(path, "UPDATE clusters SET name = 'Ours' WHERE cluster_id = 12")
    subset = geodbscan.load(path).only([12])
    assert subset.clusters[["cluster_id", "name"]].to_numpy().tolist() == [[12, "Ours"]]
    assert list(subset.points.source_row) == list(
        full_result.points.index[full_result.points.cluster_id == 12]
    )
    with raises_with_cli_message(SettingError, "no cluster 0"):
        geodbscan.load(path).only([0])


@pytest.mark.parametrize("version", ["1", "2"])
def test_each_format_version_loads_stored_statistics(version):
    path = STORED_DIRECTORY / version / "result.gpkg"
    loaded = geodbscan.load(path)
    stored = pyogrio.read_dataframe(path, layer="clusters")
    assert_geodataframe_equal(loaded.clusters[stored.columns], stored, check_dtype=False)
    assert loaded.clusters.name.notna().all()
    assert list(loaded.points.point_type) == ["core", "core", "core", "noise", "skipped"]
    assert loaded.periods.equals(pyogrio.read_dataframe(path, layer="cluster_periods"))


@pytest.mark.parametrize("path", [SNOW_PATH, STORED_DIRECTORY / "2" / "result.parquet"])
def test_load_rejects_non_result_file(path):
    with raises_with_cli_message(DataError, "is not a result"):
        geodbscan.load(path)


def test_settings_and_filter_are_inherited_and_overridable(tmp_path):
    options = {"where": "mag > 1", "border": "nearest", "time": "time", "period": "day", "top": 3}
    original = geodbscan.cluster(EARTHQUAKES_PATH, encoding="utf-8", **options)
    path = tmp_path / "a.gpkg"
    original.write(path)
    rerun = geodbscan.cluster(EARTHQUAKES_PATH, settings=path)
    assert (rerun.settings, rerun.read_options.to_non_default_dict()) == (
        original.settings,
        {"where": "mag > 1"},
    )
    dropped_count = 1707 - original.summary()["rows"]
    assert f"(where mag > 1), and dropped {dropped_count} rows" in rerun.notices[0]

    overridden = geodbscan.cluster(
        EARTHQUAKES_PATH, settings=path, where="", border="first", time="", top=""
    )
    assert overridden.summary()["rows"] == 1707
    assert overridden.settings.to_non_default_dict().keys() == {"eps", "min_samples"}
    with raises_with_cli_message(SettingError, "--max-p needs something"):
        geodbscan.cluster(EARTHQUAKES_PATH, settings=path, max_p=0.05)

    geodbscan.cluster(EARTHQUAKES_PATH, settings=path, previous=path).write(tmp_path / "b.gpkg")
    assert (
        geodbscan.cluster(EARTHQUAKES_PATH, settings=tmp_path / "b.gpkg").settings.previous is None
    )


def test_auxiliary_layer_is_resolved_relative_to_result(tmp_path):
    pumps_path = SNOW_PATH.with_name("Soho_pumps.geojson")
    original = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, name_from=pumps_path)
    path = tmp_path / "a.gpkg"
    original.write(path)
    assert geodbscan.load(path).clusters.name.equals(original.clusters.name)
    with raises_with_cli_message(
        DataError, "Soho_pumps.geojson, which is not beside it.*--name-from"
    ):
        geodbscan.cluster(SNOW_PATH, settings=path)
    shutil.copy(pumps_path, tmp_path)
    assert geodbscan.cluster(SNOW_PATH, settings=path).clusters.name.equals(original.clusters.name)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE clusters SET color_id = 40",
        "UPDATE clusters SET rank = NULL WHERE cluster_id = 0",
        "UPDATE points SET color_id = 40",
        "UPDATE points SET cluster_id = 0 WHERE cluster_id = 1",
        "DELETE FROM points WHERE fid % 2",
        "DELETE FROM clusters WHERE cluster_id = 1",
        "ALTER TABLE clusters DROP COLUMN area_m2",
    ],
)
def test_load_rejects_inconsistent_result(statement, tmp_path):
    path = tmp_path / "a.gpkg"
    geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10).write(path)
    execute_sql(path, statement)
    with raises_with_cli_message(DataError, "cluster it again"):
        geodbscan.load(path)


def test_reclustered_subset_keeps_partial_result_notice(tmp_path):
    geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, top=2).write(tmp_path / "a.gpkg")
    rerun = geodbscan.cluster(tmp_path / "a.gpkg", eps=30)
    rerun.write(tmp_path / "b.gpkg")
    for result in (rerun, geodbscan.load(tmp_path / "b.gpkg")):
        assert any("only part" in notice for notice in result.notices)


def test_scale_overrides_inherited_parameters_with_new_suggestion(tmp_path):
    path = tmp_path / "a.gpkg"
    geodbscan.cluster(EARTHQUAKES_PATH).write(path)
    expected = geodbscan.cluster(EARTHQUAKES_PATH, scale="hotspots").settings
    assert geodbscan.cluster(EARTHQUAKES_PATH, settings=path, scale="hotspots").settings == expected
