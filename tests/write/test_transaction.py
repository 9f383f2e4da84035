"""Atomic replacement of multiple outputs, and protection of input files."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pytest
import shapely

import geodbscan
from geodbscan.errors import CancelledError, DataError
from geodbscan.result import Result
from tests.factories import SNOW_PATH, make_point_frame, raises_with_cli_message, read_input

ALL_OUTPUTS = "-o", "a.gpkg", "--table", "a.csv", "--report", "a.pdf", "--overwrite"
posix_only = pytest.mark.skipif(os.name == "nt", reason="It needs POSIX signals and limits")


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_cancel_during_the_report_keeps_all_old_outputs(qapp, run_command, tmp_path, monkeypatch):
    run_command("cluster", SNOW_PATH, "--eps", 30, *ALL_OUTPUTS)
    expected = read_files(tmp_path)

    def cancel(*_):
        raise CancelledError

    monkeypatch.setattr(Result, "export_report", cancel)
    with pytest.raises(CancelledError):
        run_command("cluster", SNOW_PATH, "--eps", 50, *ALL_OUTPUTS)
    assert read_files(tmp_path) == expected


@pytest.mark.parametrize("locked_name", ["a.gpkg", "a.csv", "a.pdf"])
def test_failed_rename_restores_all_old_outputs(
    qapp, run_command, tmp_path, monkeypatch, locked_name
):
    run_command("cluster", SNOW_PATH, "--eps", 30, *ALL_OUTPUTS)
    expected = read_files(tmp_path)
    original_replace = Path.replace

    def replace_unless_locked(source, destination):
        if locked_name in (source.name, destination.name):
            raise PermissionError(13, "Access is denied")
        return original_replace(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_locked)
        failed = run_command("cluster", SNOW_PATH, "--eps", 50, *ALL_OUTPUTS)
    assert f"{locked_name} was not written" in failed.stderr
    assert read_files(tmp_path) == expected
    assert run_command("cluster", SNOW_PATH, "--eps", 50, *ALL_OUTPUTS).exit_code == 0
    actual = read_files(tmp_path)
    assert [actual[path] != expected[path] for path in actual] == [True] * 3


@pytest.mark.parametrize(
    "arguments",
    [
        ["in.csv", "-o", "data/a.csv", "--report", "r.pdf", "--show", "data/a.csv"],
        ["in.csv", "-o", "o.gpkg", "--table", "data/a.csv", "--report", "r.pdf", "--show", "data"],
        ["in.csv", "-o", "data/a.csv", "--name-from", "data"],
        ["data", "-o", "data/a.csv"],
        ["in.csv", "-o", "earlier.gpkg", "--settings", "earlier.gpkg"],
    ],
)
def test_input_files_are_not_overwritten(run_command, tmp_path, arguments):
    (tmp_path / "data").mkdir()
    for name in ("in.csv", "data/a.csv"):
        (tmp_path / name).write_text("lon,lat,name\n" + "5,50,a\n" * 6)
    run_command("cluster", "in.csv", "-o", "earlier.gpkg")
    expected = read_files(tmp_path)
    assert "never replaced" in run_command("cluster", *arguments, "--overwrite").stderr
    assert read_files(tmp_path) == expected


@posix_only
def test_cancel_removes_temporary_files(tmp_path):
    temporary_directory = tmp_path / "tmp"
    temporary_directory.mkdir()
    make_point_frame(*np.random.default_rng(0).random((2, 200_000))).to_parquet(
        tmp_path / "a.parquet"
    )
    command = [sys.executable, "-m", "geodbscan", "cluster", "a.parquet", "--eps=9", "-o", "a.xlsx"]
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as process:
        while process.poll() is None and not any(read_files(temporary_directory).values()):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert list(temporary_directory.iterdir()) == []


@contextlib.contextmanager
def limit_file_size(max_bytes):
    import resource

    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


@posix_only
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # XlsxWriter's temporary files.
@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".geojson", ".kmz", ".xlsx"])
def test_full_disk_error_is_independent_of_offset(tmp_path, suffix):
    result = geodbscan.cluster(SNOW_PATH, eps=30)
    path = tmp_path / f"a{suffix}"
    result.write(path)
    expected = read_files(tmp_path)
    for max_bytes in np.linspace(1, 0.95 * path.stat().st_size, 40, dtype=int).tolist():
        with (
            raises_with_cli_message(DataError, "not written.*the disk has room"),
            limit_file_size(max_bytes),
        ):
            result.write(path, overwrite=True)
        assert read_files(tmp_path) == expected
    gc.collect()


def test_excel_cell_length_counts_utf_16_units(tmp_path):
    geodbscan.cluster(make_point_frame([5], [50], text=["😀" * 16_383]), eps=1).write(
        tmp_path / "a.xlsx"
    )
    with raises_with_cli_message(DataError, "32,767 characters"):
        geodbscan.cluster(make_point_frame([5], [50], text=["😀" * 16_384]), eps=1).write(
            tmp_path / "b.xlsx"
        )


def test_kmz_wraps_longitudes_and_keeps_attributes(tmp_path):
    lon = [179.99, -179.99] * 3
    points = make_point_frame(lon, np.repeat([-17, -17.01, -17.02], 2), note=["<b>&"] * 6)
    result = geodbscan.cluster(points, eps="5km")
    result.write(tmp_path / "a.kmz")
    with zipfile.ZipFile(tmp_path / "a.kmz") as archive:
        elements = ElementTree.fromstring(archive.read("doc.kml")).iterfind(".//{*}coordinates")
    positions = [position for element in elements for position in element.text.split()]
    assert max(abs(float(position.split(",")[0])) for position in positions) == 180
    outlines = read_input(tmp_path / "a.kmz", layer="Outlines").to_shapes()
    assert shapely.area(outlines) == pytest.approx(shapely.area(result.clusters.geometry[0]), 1e-3)
    assert gpd.read_file(tmp_path / "a.kmz", layer="Points").note.tolist() == ["<b>&"] * 6
