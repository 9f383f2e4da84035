"""Backward compatibility with the files of earlier releases. Never regenerate tests/stored."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest

import geodbscan
from geodbscan.data.result_metadata import FORMAT_VERSION, ResultMetadata
from geodbscan.settings import Settings
from tests.factories import read_input

STORED_DIRECTORY = Path(__file__).parent / "stored"


def test_each_format_version_has_fixture_directory():
    assert {directory.name for directory in STORED_DIRECTORY.glob("[0-9]*")} == set(
        map(str, range(1, FORMAT_VERSION + 1))
    )


@pytest.mark.parametrize("name", ["result.gpkg", "result.parquet"])
def test_version_1_result_loads_attributes_and_settings(name):
    layer = read_input(STORED_DIRECTORY / "1" / name)
    assert layer.attributes.column_names == ["lon", "lat", "species", "count", "seen"]
    assert layer.attributes["count"].to_pylist() == [2, 1, 3, 1, 1]
    settings = Settings.from_mapping(layer.result_metadata.settings)
    assert settings == Settings(
        eps="100ft", min_samples=3, weight="count", group="species", time="seen", time_eps="60d",
        max_gap="2h", date_order="dmy", period="month", border="nearest", outline="convex",
        outlier_scores=True, min_cluster_size=2, summarize="count:max", rank_by="count_max",
    )  # fmt: skip
    points = geodbscan.cluster(
        STORED_DIRECTORY / "1" / name, **settings.to_non_default_dict()
    ).points
    assert list(points.point_type) == ["core", "core", "core", "noise", "skipped"]


def test_version_1_geopackage_is_overwritable_and_newer_version_is_rejected(tmp_path):
    path = Path(shutil.copy(STORED_DIRECTORY / "1" / "result.gpkg", tmp_path))
    geodbscan.cluster(STORED_DIRECTORY / "1" / "result.parquet", eps=5).write(path, overwrite=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        current_version = f'"format_version": {FORMAT_VERSION}'
        newer_version = f'"format_version": {FORMAT_VERSION + 1}'
        database.execute(
            "UPDATE gpkg_metadata SET metadata = replace(metadata, ?, ?)",
            [current_version, newer_version],
        )
    with pytest.raises(geodbscan.DataError, match="newer geodbscan"):
        read_input(path)


def test_version_1_weighted_result_ranks_by_size():
    record = ResultMetadata("", {"weight": "count"}, {}, [], [], format_version=1)
    assert (
        Settings.from_mapping(ResultMetadata.from_json(record.to_json()).settings).rank_by == "size"
    )


@pytest.mark.parametrize("name", ["result.gpkg", "result.parquet"])
def test_version_2_result_loads_attributes_and_settings(name):
    layer = read_input(STORED_DIRECTORY / "2" / name)
    assert layer.attributes.column_names == ["species", "count", "seen"]
    assert list(layer.feature_fractions) == [0.5, 0.5, 1, 1, 1]
    settings = Settings.from_mapping(layer.result_metadata.settings)
    assert settings == Settings(
        eps="100ft", min_samples=2.5, weight="count", group="species", time="seen", period="month",
        summarize="count:sum", rank_by="weight_sum",
    )  # fmt: skip
    result = geodbscan.cluster(STORED_DIRECTORY / "2" / name, **settings.to_non_default_dict())
    assert list(result.points.point_type) == ["core", "core", "core", "noise", "skipped"]
    assert list(result.clusters.weight_sum) == [2.5]


def test_version_2_subset_loads_significance_names_and_changes():
    result = geodbscan.load(STORED_DIRECTORY / "2" / "compared.gpkg")
    (cluster,) = result.clusters.itertuples()
    assert (cluster.name, cluster.size, cluster.observed) == ("Café", 4, 4)
    assert (cluster.change, cluster.size_change, cluster.recent_count) == (
        "continued",
        1,
        2,
    )
    assert 0 < cluster.p_value <= 1
    assert result.gone["size"].tolist() == [3]
    assert result.layer.is_partial_result
    assert (result.settings.cases, result.settings.previous.path.name) == (
        "ill = 1",
        "earlier.gpkg",
    )


def test_version_2_results_load_network_and_depth_settings():
    network_result = geodbscan.load(STORED_DIRECTORY / "2" / "network.gpkg")
    assert network_result.clusters[["name", "length_m"]].round().to_numpy().tolist() == [
        ["High Street", 30],
        ["High Street (2)", 20],
    ]
    assert network_result.points.snap_m.round().tolist() == [2] * 8 + [50, 100]
    assert network_result.settings.network.path.name == "streets.gpkg"
    assert (str(network_result.settings.max_snap), network_result.settings.join_crossings) == (
        "20m",
        True,
    )
    depth_result = geodbscan.load(STORED_DIRECTORY / "2" / "depth.gpkg")
    assert str(depth_result.settings.depth) == "down:m"
    assert depth_result.clusters[["depth_min_m", "depth_max_m"]].to_numpy().tolist() == [
        [1, 4],
        [5, 7],
    ]


def test_version_3_result_loads_layer_hashes():
    result = geodbscan.load(STORED_DIRECTORY / "3" / "result.gpkg")
    (cluster,) = result.clusters.itertuples()
    assert (cluster.name, cluster.size, str(cluster.end.date())) == ("High Street", 5, "2021-03-05")
    assert result.assign(result.points).cluster_id.tolist() == [0, 0, 0, 0, 0, -1]
    for name in ("result.gpkg", "result.parquet"):
        record = read_input(STORED_DIRECTORY / "3" / name).result_metadata
        assert (list(record.layer_hashes), record.declared_crs) == (["network"], "EPSG:4326")
    assert len(geodbscan.load(STORED_DIRECTORY / "3" / "empty.gpkg").clusters) == 0


def test_version_3_result_loads_edits_tracks_and_backtest():
    result = geodbscan.load(STORED_DIRECTORY / "3" / "tracks.gpkg")
    columns = ["cluster_id", "size", "is_edited", "track_count", "backtest_count", "added_count"]
    assert result.clusters[columns].to_numpy().tolist() == [
        [0, 144, True, 2, 16, 48],
        [2, 72, False, 2, 8, 24],
    ]
    assert (len(result.visits), result.moves.from_cluster_id.tolist()) == (18, [0, 2])
    assert result.summary()["backtest"]["hits"] == 24
    assert result.settings.with_changes(previous=None) == Settings(
        eps="20m", min_samples=4, max_diameter="100m", time="seen", last="30d", backtest="1d",
        period="day", recent="2d", track="bird", edit=["merge 4,52 4.01,52"],
    )  # fmt: skip


def test_version_3_result_loads_scan():
    result = geodbscan.load(STORED_DIRECTORY / "3" / "scan.gpkg")
    (cluster,) = result.clusters.itertuples()
    assert (cluster.observed, round(cluster.relative_risk), cluster.p_value) == (10, 60, 0.01)
    assert (result.settings.method, result.settings.independent_rows) == ("scan", True)
