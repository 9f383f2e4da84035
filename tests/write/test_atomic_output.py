"""Atomic replacement of output files, and the checks before overwriting."""

import contextlib
import signal
import sqlite3
import subprocess
import sys
import time

import psutil
import pytest

import geodbscan
from geodbscan.errors import CancelledError
from geodbscan.runtime import Progress
from geodbscan.write.export import export_output
from geodbscan.write.output_file import AtomicOutputFile
from tests.benchmarks import workloads
from tests.factories import (
    EARTHQUAKES_PATH,
    SNOW_PATH,
    make_point_frame,
    raises_with_cli_message,
    read_input,
)

SUFFIXES = [".gpkg", ".geojson", ".parquet", ".csv"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")


@pytest.fixture(scope="module")
def result():
    return geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10)


@pytest.fixture(scope="module")
def city_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("city") / "city.parquet"
    workloads.generate_layer("city", 300_000).to_parquet(path)
    return path


@contextlib.contextmanager
def assert_directory_unchanged(directory):
    expected = {path.name: path.read_bytes() for path in directory.iterdir()}
    yield
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == expected


def assert_write_raises(result, path, message, overwrite=True):
    with (
        assert_directory_unchanged(path.parent),
        raises_with_cli_message(geodbscan.DataError, message),
    ):
        result.write(path, overwrite=overwrite)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_existing_file_requires_overwrite(result, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    result.only([0]).write(path)
    path.chmod(0o600)
    mode = path.stat().st_mode
    assert_write_raises(result, path, "--overwrite", overwrite=False)
    result.write(path, overwrite=True)
    assert (len(read_input(path)), path.stat().st_mode) == (324, mode)
    assert list(tmp_path.iterdir()) == [path]


def test_input_is_not_overwritten_directly_or_by_hard_link(result, tmp_path):
    result.write(tmp_path / "in.gpkg")
    (tmp_path / "link.gpkg").hardlink_to(tmp_path / "in.gpkg")
    second_result = geodbscan.cluster(tmp_path / "in.gpkg", eps=50)
    for name in ("in.gpkg", "link.gpkg"):
        assert_write_raises(second_result, tmp_path / name, "is the input")


def test_geopackage_with_foreign_layers_is_not_overwritten(result, tmp_path):
    make_point_frame([1], [1]).to_file(tmp_path / "theirs.gpkg", layer="points")
    assert_write_raises(result, tmp_path / "theirs.gpkg", r"did not write \(points\)")
    result.write(tmp_path / "ours.gpkg")
    make_point_frame([1], [1]).to_file(tmp_path / "ours.gpkg", layer="my_notes")
    assert_write_raises(result, tmp_path / "ours.gpkg", r"did not write \(my_notes\)")
    (tmp_path / "text.gpkg").write_text("not a database, but someone's file all the same")
    assert_write_raises(result, tmp_path / "text.gpkg", "not a GeoPackage of ours")


@pytest.mark.parametrize("statement", ["PRAGMA journal_mode = WAL", "BEGIN IMMEDIATE"])
def test_output_locked_by_sqlite_raises(result, tmp_path, statement):
    result.write(tmp_path / "out.gpkg")
    with contextlib.closing(sqlite3.connect(tmp_path / "out.gpkg")) as database:
        database.execute(statement).execute("SELECT * FROM points").fetchall()
        with pytest.raises(geodbscan.DataError, match="open in another program"):
            result.write(tmp_path / "out.gpkg", overwrite=True)
    result.write(tmp_path / "out.gpkg", overwrite=True)


def test_read_only_file_or_missing_directory_raises(result, tmp_path):
    result.write(tmp_path / "out.gpkg")
    (tmp_path / "out.gpkg").chmod(0o444)
    assert_write_raises(result, tmp_path / "out.gpkg", "read-only")
    with pytest.raises(geodbscan.DataError, match="no folder"):
        result.write(tmp_path / "none" / "out.gpkg")


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("is_large", [False, True])
def test_cancel_preserves_existing_file(result, city_path, tmp_path, suffix, is_large):
    result.write(tmp_path / f"out{suffix}")
    new_result = geodbscan.cluster(city_path, eps=50) if is_large else result
    progress = Progress(lambda *_: len(list(tmp_path.iterdir())) > 1 and progress.cancel())
    with assert_directory_unchanged(tmp_path), pytest.raises(CancelledError):
        export_output(
            AtomicOutputFile(tmp_path / f"out{suffix}", True, ()),
            new_result.build_output(suffix, progress),
            progress,
        )
    assert not psutil.Process().children()


def build_command(source, output_path):
    return [
        sys.executable,
        "-m",
        "geodbscan",
        "cluster",
        source,
        "-o",
        output_path,
        "--eps",
        "50",
        "--overwrite",
    ]


@posix_only
@pytest.mark.parametrize(
    ("suffix", "fraction"), [(".gpkg", 0.3), (".gpkg", 0.8), (".gpkg", 0.9995), (".csv", 0.5)]
)
def test_full_disk_preserves_existing_file(city_path, tmp_path, suffix, fraction):
    import resource

    output_path = tmp_path / f"out{suffix}"
    subprocess.run(build_command(city_path, output_path), check=True, capture_output=True)
    max_bytes = int(output_path.stat().st_size * fraction)
    with assert_directory_unchanged(tmp_path):
        completed = subprocess.run(
            build_command(city_path, output_path), capture_output=True, text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes)),
        )  # fmt: skip
    assert completed.returncode == 1
    assert completed.stderr.startswith(f"Error: out{suffix} was not written")


@posix_only
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_signal_during_export_preserves_existing_file(result, city_path, tmp_path, signal_name):
    result.write(tmp_path / "out.gpkg")
    with (
        assert_directory_unchanged(tmp_path),
        subprocess.Popen(
            build_command(city_path, tmp_path / "out.gpkg"), stderr=subprocess.PIPE
        ) as process,
    ):
        while len(list(tmp_path.iterdir())) == 1 and process.poll() is None:
            time.sleep(0.005)
        (writer,) = psutil.Process(process.pid).children()
        process.send_signal(getattr(signal, signal_name))
        assert process.wait() == (-9 if signal_name == "SIGKILL" else 130)
        with contextlib.suppress(psutil.NoSuchProcess):
            while writer.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)
        assert b"Traceback" not in process.stderr.read()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows raises its own sharing error")
def test_output_open_in_other_process_raises(result, tmp_path):
    path = tmp_path / "out.gpkg"
    result.write(path)
    reader_script = "import sys; file = open(sys.argv[1], 'rb'); print(flush=True); input()"
    command = [sys.executable, "-c", reader_script, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        reader.stdout.readline()
        assert_write_raises(result, path, r"open in another program \(python")
        reader.communicate(b"\n")
    result.write(path, overwrite=True)


QGIS_READER_SCRIPT = """
import sys
from qgis.core import *
application = QgsApplication([], False)
application.initQgis()
layer = QgsVectorLayer(sys.argv[1] + "|layername=points")
print(len(list(layer.getFeatures())), flush=True)
input()
"""


def test_output_open_in_qgis_raises(result, tmp_path, qgis_command_prefix):
    path = tmp_path / "out.gpkg"
    result.write(path)
    command = [*qgis_command_prefix, "python", "-c", QGIS_READER_SCRIPT, path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        assert int(reader.stdout.readline()) == len(result.layer)
        assert_write_raises(result, path, "open in another program")
        reader.communicate(b"\n")


def test_empty_journal_does_not_block_write(result, tmp_path):
    (tmp_path / "out.gpkg-journal").touch()
    result.write(tmp_path / "out.gpkg")
    assert (tmp_path / "out.gpkg").exists()


def test_symlink_loop_raises(result, tmp_path):
    with contextlib.suppress(OSError):
        (tmp_path / "loop.gpkg").symlink_to(tmp_path / "loop.gpkg")
    if not (tmp_path / "loop.gpkg").is_symlink():
        pytest.skip("Symlinks are unavailable on Wine, and need a privilege on Windows")
    with pytest.raises(geodbscan.DataError, match="in a circle"):
        result.write(tmp_path / "loop.gpkg")


DEFENSIVE_SQLITE_SCRIPT = """
import _sqlite3, ctypes, sqlite3, sys, geodbscan
library = ctypes.CDLL(_sqlite3.__file__)

@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
def enable_defensive_mode(database, error, api):
    return library.sqlite3_db_config(ctypes.c_void_p(database), 1010, 1, None)

library.sqlite3_auto_extension(enable_defensive_mode)
assert sqlite3.connect("").execute("PRAGMA journal_mode = OFF").fetchone() != ("off",)
geodbscan.cluster(sys.argv[1], eps="100km").write(sys.argv[2])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reaches SQLite's C functions through ctypes")
def test_spatial_index_is_valid_with_defensive_sqlite(tmp_path):
    subprocess.run(
        [sys.executable, "-c", DEFENSIVE_SQLITE_SCRIPT, EARTHQUAKES_PATH, tmp_path / "out.gpkg"],
        check=True,
    )
    with contextlib.closing(sqlite3.connect(tmp_path / "out.gpkg")) as database:
        query = "SELECT rtreecheck('rtree_points_geom'), count(*) FROM rtree_points_geom"
        assert database.execute(query).fetchone() == ("ok", 1707)
