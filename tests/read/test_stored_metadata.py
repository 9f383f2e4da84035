"""Validation of untrusted stored records and of the files that they reference."""

import contextlib
import shlex
import shutil
import sqlite3
from pathlib import Path

import geopandas as gpd
import pytest
import shapely

import geodbscan
from geodbscan.data.result_metadata import ResultMetadata
from geodbscan.errors import DataError, GeodbscanError
from geodbscan.settings import ReadOptions, Settings, code_generation
from tests.factories import edit_metadata, make_point_frame, raises_with_cli_message

POINTS = make_point_frame([5 + 1e-5 * index for index in range(6)], [50] * 6, value=range(6))


def write_roads(path, lat=50.0):
    line = shapely.LineString([(4.99, lat), (5.01, lat)])
    gpd.GeoDataFrame({"name": ["High Street"]}, geometry=[line], crs=4326).to_file(path)
    return path


@pytest.fixture
def result_path(tmp_path):
    geodbscan.cluster(POINTS, eps=30).write(tmp_path / "result.gpkg")
    return tmp_path / "result.gpkg"


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_changed_network_raises_unless_explicit(tmp_path, suffix, run_command):
    roads = write_roads(tmp_path / f"roads{suffix}")
    path = tmp_path / "result.gpkg"
    geodbscan.cluster(POINTS, eps=30, network=roads).write(path)
    POINTS.to_file(tmp_path / "new.geojson")
    loaded = geodbscan.load(path)
    assert "has changed" not in " ".join(geodbscan.cluster(POINTS, settings=path).notices)

    write_roads(roads, lat=50.0001)
    for action in (lambda: geodbscan.load(path), lambda: loaded.assign(POINTS)):
        with raises_with_cli_message(
            DataError, f"roads{suffix} beside the result differs.*--network"
        ):
            action()
    assign_arguments = "assign", path, "new.geojson", "-o", "new.csv"
    assert "differs" in run_command(*assign_arguments).stderr
    assert run_command(*assign_arguments, "--network", roads).exit_code == 0
    assert set(geodbscan.load(path, network=roads).assign(POINTS).cluster_id) == {0}
    notices = " ".join(geodbscan.cluster(POINTS, settings=path, previous=path).notices)
    assert f"roads{suffix} has changed since result.gpkg" in notices
    assert f"another version of roads{suffix}" in notices


def test_identical_network_copy_is_accepted(tmp_path):
    first_directory = tmp_path / "first"
    first_directory.mkdir()
    roads = write_roads(first_directory / "roads.gpkg")
    geodbscan.cluster(POINTS, eps=30, network=roads).write(first_directory / "result.gpkg")
    copied = shutil.copytree(first_directory, tmp_path / "second", copy_function=shutil.copyfile)
    assert set(geodbscan.load(copied / "result.gpkg").assign(POINTS).cluster_id) == {0}


@pytest.mark.parametrize("reference", ["..|layername=*", "|layername=*", "../a.gpkg", "/a.gpkg"])
def test_stored_layer_must_be_a_plain_file_name(result_path, reference):
    edit_metadata(result_path, lambda record: record["settings"].update(name_from=reference))
    with raises_with_cli_message(DataError, "name_from must be a file name"):
        geodbscan.cluster(POINTS, settings=result_path)


def test_stored_layer_never_opens_a_directory(result_path, tmp_path):
    (tmp_path / "private").mkdir()
    write_roads(tmp_path / "private" / "secret.gpkg")
    edit_metadata(
        result_path, lambda record: record["settings"].update(name_from="private|layername=*")
    )
    with raises_with_cli_message(DataError, "say where it is with --name-from"):
        geodbscan.cluster(POINTS, settings=result_path)


def list_record_keys():
    yield from ((None, name) for name in vars(ResultMetadata("", {}, {}, [], [])))
    yield from (("settings", option.name) for option in Settings.list_options())
    yield from (("reading", option.name) for option in ReadOptions.list_options())


@pytest.mark.parametrize(("section", "key"), list(list_record_keys()))
def test_edited_record_loads_or_raises_user_error(result_path, section, key):
    original = result_path.read_bytes()
    error_count = 0
    for value in (None, True, -1, 3, "value", "hdbscan", "value:m", ["size"], {"a": 1}):
        result_path.write_bytes(original)
        edit_metadata(
            result_path, lambda record, new=value: record.get(section, record).update({key: new})
        )
        try:
            result = geodbscan.load(result_path)
            assert result.summary()["rows"] == len(result.points) == 6
            assert len(result.clusters) == 1
            result.assign(POINTS)
            result.write(result_path.with_name("copy.gpkg"), overwrite=True)
        except GeodbscanError:
            error_count += 1
    assert error_count > 0


def test_source_name_cannot_become_a_flag():
    command = code_generation.generate_command(
        [Path("--table=x")], ReadOptions(), Settings(), powershell=False
    )
    assert [word for word in shlex.split(command) if word.startswith("-")] == ["--output"]


@pytest.mark.parametrize(("has_checksum", "moved_rows"), [(True, "fid = 7"), (False, "fid < 7")])
def test_result_with_moved_points_raises(tmp_path, has_checksum, moved_rows):
    path = tmp_path / "result.gpkg"
    geodbscan.cluster(make_point_frame([5] * 6 + [6, 7], [50] * 8), eps=30).write(path)
    if not has_checksum:
        edit_metadata(path, lambda record: record.pop("geometry_checksum"))
    assert len(geodbscan.load(path).clusters) == 1
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        for function in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):  # The index's triggers.
            database.create_function(f"ST_{function}", 1, lambda _: 0)
        far_point = "SELECT geom FROM points WHERE fid = 8"
        database.execute(f"UPDATE points SET geom = ({far_point}) WHERE {moved_rows}")
    with raises_with_cli_message(DataError, "were moved"):
        geodbscan.load(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "planar"},
        {"method": "hdbscan", "eps": None, "min_cluster_size": 50},
        {"between": "edges", "group": "value", "outlier_scores": True},
        {"depth": "value:m", "weight": "value", "min_samples": 99, "summarize": "value:max"},
        {"time": "day", "period": "month", "recent": "7d", "time_eps": "1d"},
        {"cases": "value < 3", "simulations": 19, "top": None, "max_p": 0.05},
        {"network": "roads"},
    ],
    ids=lambda options: "-".join(options),
)
def test_result_without_clusters_loads_compares_and_assigns(tmp_path, options, run_command):
    points = POINTS.assign(day="2024-01-01")
    if "network" in options:
        options = {"network": write_roads(tmp_path / "roads.gpkg")}
    path = tmp_path / "quiet.gpkg"
    geodbscan.cluster(points, **{"eps": 1e-7, "top": 5} | options).write(path)
    result = geodbscan.load(path)
    assert (len(result.clusters), len(result.points), result.summary()["clusters"]) == (0, 0, 0)
    assert result.assign(points).cluster_id.tolist() == [-1] * 6
    assert geodbscan.cluster(points, eps=30, previous=path).summary()["changes"]["new"] == 1
    assert geodbscan.cluster(points, settings=path, previous=path).summary()["changes"]["gone"] == 0
    points.to_file("new.geojson")
    assert run_command("assign", path, "new.geojson", "-o", "assigned.gpkg").exit_code == 0
    result.write(tmp_path / "copy.gpkg")
    assert len(geodbscan.load(tmp_path / "copy.gpkg").clusters) == 0
