import contextlib
import gzip
import json
import re
import sqlite3
import subprocess
import sys
import warnings
import zipfile

import geopandas as gpd
import numpy as np
import pyogrio
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import geodbscan
from geodbscan.errors import AmbiguousInputError
from geodbscan.read import files, limits, registry
from tests.factories import make_point_frame, raises_with_cli_message, read_input, write_geojson

ROW_COUNT = 60
SITES = make_point_frame(
    10 + np.arange(ROW_COUNT) / 8,
    50 + np.arange(ROW_COUNT) / 16,
    name=[f"Žďár {n}" for n in range(ROW_COUNT)],
)
FILE_NAMES = [
    "a.geojson",
    "a.geojsonl",
    "a.shp",
    "a.dbf",
    "a.shx",
    "a.gpkg",
    "a.fgb",
    "a.parquet",
    "a.kml",
    "a.kmz",
    "a.gpx",
    "a.zip",
    "gdb.zip",
    "a.gdb/a00000009.gdbtable",
    "a.csv.gz",
    "a.xlsx",
]


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    input_directory = tmp_path_factory.mktemp("formats")
    with warnings.catch_warnings(action="ignore"):
        for suffix in ("geojson", "geojsonl", "shp", "gpkg", "gpx"):
            SITES.to_file(input_directory / f"a.{suffix}")
        SITES.to_file(input_directory / "a.kml", driver="KML")
        SITES.to_file(input_directory / "a.fgb", SPATIAL_INDEX="NO")
        SITES.to_file(input_directory / "a.gdb", driver="OpenFileGDB")
    SITES.to_parquet(input_directory / "a.parquet")
    table = SITES.get_coordinates().set_axis(["lon", "lat"], axis=1).assign(name=SITES.name)
    table.to_excel(input_directory / "a.xlsx", index=False)
    (input_directory / "a.csv.gz").write_bytes(
        gzip.compress(table.to_csv(index=False).encode(), mtime=0)
    )
    for name, members in {
        "a.kmz": {"doc.kml": input_directory / "a.kml"},
        "a.zip": {
            f"sub/A.{extension.upper()}": input_directory / f"a.{extension}"
            for extension in ("shp", "shx", "dbf", "prj", "cpg")
        }
        | {
            "__MACOSX/sub/._A.SHP": input_directory / "a.prj",
            "README.txt": input_directory / "a.prj",
        },
        "gdb.zip": {f"a.gdb/{path.name}": path for path in (input_directory / "a.gdb").iterdir()},
    }.items():
        with zipfile.ZipFile(input_directory / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member_name, path in members.items():
                archive.write(path, member_name)
    return input_directory


@contextlib.contextmanager
def patch_file(path, transform):
    """Replace the bytes of `path` with `transform(bytes)` for the duration of the context."""
    original = path.read_bytes()
    path.write_bytes(transform(original))
    try:
        yield
    finally:
        path.write_bytes(original)


@pytest.mark.parametrize("name", [*FILE_NAMES, "a.gdb"])
def test_read_format_returns_same_layer_and_modifies_no_file(input_directory, name):
    original_mtimes = {
        path: path.stat().st_mtime_ns for path in [input_directory, *input_directory.rglob("*")]
    }
    layer = read_input(input_directory / name)
    np.testing.assert_allclose(np.c_[layer.lonlat.lon, layer.lonlat.lat], SITES.get_coordinates())
    assert layer.attributes["Name" if ".km" in name else "name"].to_pylist() == list(SITES.name)
    assert original_mtimes == {
        path: path.stat().st_mtime_ns for path in [input_directory, *input_directory.rglob("*")]
    }


@pytest.mark.parametrize("name", FILE_NAMES)
@settings(max_examples=25)
@given(fraction=st.floats(0, 0.99))
def test_truncated_file_raises(input_directory, name, fraction):
    def truncate_bytes(data):
        prefix = data[: int(len(data) * fraction)]
        # A GeoJSON sequence truncated at a line boundary would still be valid.
        return prefix + b"{" if name == "a.geojsonl" else prefix

    with patch_file(input_directory / name, truncate_bytes), pytest.raises(geodbscan.DataError):
        read_input(input_directory / name)


@pytest.mark.parametrize("name", FILE_NAMES)
@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
def test_corrupted_file_accounts_for_all_rows_or_raises(input_directory, name, seed):
    def corrupt_bytes(data):
        rng = np.random.default_rng(seed)
        corrupted = np.frombuffer(data, np.uint8).copy()
        corrupted[rng.integers(0, len(data), 3)] = rng.integers(0, 256, 3)
        return corrupted.tobytes()

    with (
        patch_file(input_directory / name, corrupt_bytes),
        contextlib.suppress(geodbscan.DataError),
    ):
        result = geodbscan.cluster(input_directory / name, eps=100)
        omitted_counts = re.findall(r"Left out (?:the last )?(\d+)", str(result.notices))
        assert len(result.layer) + sum(map(int, omitted_counts)) == ROW_COUNT


@pytest.mark.parametrize(
    "suffix",
    sorted({suffix for input_format in registry.FORMATS for suffix in input_format.suffixes[:1]}),
)
def test_vrt_with_other_suffix_raises(input_directory, tmp_path, suffix):
    vrt = (
        "<OGRVRTDataSource><OGRVRTLayer "
        f"name='a'><SrcDataSource>{input_directory / 'a.gpkg'}</SrcDataSource>"
        "</OGRVRTLayer></OGRVRTDataSource>"
    )
    (tmp_path / f"a{suffix}").write_text(vrt)
    (tmp_path / "a.shx").write_bytes((input_directory / "a.shx").read_bytes())
    with pytest.raises(geodbscan.DataError):
        read_input(tmp_path / f"a{suffix}")


def test_crs_link_and_url_are_not_fetched(tmp_path, recording_server):
    url = f"{recording_server.url}/a.geojson"
    path = write_geojson(
        tmp_path / "a.geojson", [{}], crs={"type": "link", "properties": {"href": url}}
    )
    with pytest.raises(geodbscan.DataError, match="as a link"):
        read_input(path)
    assert len(read_input(path, crs="EPSG:4326")) == 1
    assert (
        read_input(write_geojson(path, [{}], crs={"type": "name", "properties": {"name": url}})).crs
        is None
    )
    for address in (url, f"/vsicurl/{url}"):
        with pytest.raises(geodbscan.DataError, match="Only local files"):
            read_input(address)
    assert recording_server.requests == []


@pytest.mark.parametrize(
    "name", ["wow! a;b/a.gpkg", "help!.gpkg", "wow!/a#b.shp", "help!.shp", "站点 é%20.fgb"]
)
def test_read_write_special_characters_in_path(input_directory, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    for suffix in (".shp", ".shx", ".dbf", ".prj") if path.suffix == ".shp" else [path.suffix]:
        path.with_suffix(suffix).write_bytes((input_directory / f"a{suffix}").read_bytes())
    geodbscan.cluster(path, eps=100).write(path.with_name("out!.gpkg"))
    assert len(read_input(path.with_name("out!.gpkg"))) == ROW_COUNT


def test_shapefile_missing_sidecar_is_reported(tmp_path):
    SITES.to_file(tmp_path / "a.shp")
    (tmp_path / "a.dbf").unlink()
    assert read_input(tmp_path / "a.shp").notices == [
        "a.dbf is missing, so the rows have no attributes."
    ]
    (tmp_path / "a.shx").unlink()
    with raises_with_cli_message(geodbscan.DataError, r"a\.shx is missing"):
        read_input(tmp_path / "a.shp")


@pytest.mark.parametrize(
    ("cpg_text", "encoding"),
    [("ANSI 1250", "cp1250"), ("1250", "cp1250"), ("88592", "iso8859-2"), ("65001", "utf-8")],
)
def test_shapefile_cpg_encoding_is_applied_and_reported(tmp_path, cpg_text, encoding):
    SITES.rename(columns={"name": "název"}).to_file(tmp_path / "a.shp", encoding=encoding.upper())
    (tmp_path / "a.cpg").write_text(cpg_text)
    layer = read_input(tmp_path / "a.shp")
    assert (layer.attributes["název"][0].as_py(), layer.encoding) == ("Žďár 0", encoding)
    assert read_input(tmp_path / "a.shp", encoding="latin-1").attributes[0][0].as_py() != "Žďár 0"


def test_geopackage_in_wal_mode_creates_no_sidecar(tmp_path):
    SITES.to_file(tmp_path / "a.gpkg", dataset_metadata={"author": "us"})
    with contextlib.closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    original_mtime = tmp_path.stat().st_mtime_ns
    assert len(read_input(tmp_path / "a.gpkg")) == ROW_COUNT
    assert tmp_path.stat().st_mtime_ns == original_mtime


def test_geopackage_layer_selection(tmp_path):
    path = tmp_path / "a.gpkg"
    SITES[:0].to_file(path, layer="none")
    SITES.to_file(path, layer="all")
    assert read_input(path).sublayer == "all"
    SITES[:2].to_file(path, layer="two")
    with raises_with_cli_message(AmbiguousInputError, r"--layer: all \(60 rows\), two \(2 rows\)"):
        read_input(path)
    assert len(read_input(path, layer="TWO")) == 2


def test_zip_with_multiple_files_requires_layer(input_directory, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(input_directory / "a.fgb", "north.fgb")
        archive.writestr("../south.csv", "lon,lat\n1,2\n")
    with raises_with_cli_message(AmbiguousInputError, r"north \(60 rows\), south \(1 row\)"):
        read_input(tmp_path / "a.zip")
    assert len(read_input(tmp_path / "a.zip", layer="south")) == 1


def test_geojson_sequences_encodings_and_null_values(input_directory, tmp_path):
    lines = (input_directory / "a.geojsonl").read_text("utf-8")
    for content in (
        lines.encode(),
        ("\x1e" + lines.replace("\n", "\n\x1e")).encode(),
        (input_directory / "a.geojson").read_text("utf-8").encode("utf-16"),
    ):
        (tmp_path / "a.json").write_bytes(content)
        assert len(read_input(tmp_path / "a.json")) == ROW_COUNT
    path = write_geojson(
        tmp_path / "a.json",
        [
            {"v": float("nan")},
            {"v": 1.5, "@geometry": {"type": "Point", "coordinates": [None, None]}},
        ],
    )
    assert read_input(path).attributes["v"].to_pylist() == [None, 1.5]
    assert np.isnan(read_input(path).geometry.x).tolist() == [False, True]
    path.write_text(json.dumps({"type": "Topology"}))
    with pytest.raises(geodbscan.DataError, match="not TopoJSON"):
        read_input(path)


def test_large_file_is_parsed_in_worker(input_directory, monkeypatch):
    monkeypatch.setattr(
        files,
        "get_input_format",
        lambda path: registry.get_input_format(path)._replace(worker_threshold_bytes=0),
    )
    assert len(read_input(input_directory / "a.geojson")) == ROW_COUNT
    with (
        patch_file(input_directory / "a.geojson", lambda data: data[:-9]),
        pytest.raises(geodbscan.DataError, match="cut short"),
    ):
        read_input(input_directory / "a.geojson")


@pytest.mark.parametrize("name", FILE_NAMES)
def test_row_limit_exceeded_raises(input_directory, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_ROWS", ROW_COUNT - 1)
    with pytest.raises(geodbscan.DataError, match="over the limit of 59"):
        read_input(input_directory / name)


@pytest.mark.parametrize("name", ["a.zip", "a.kmz", "a.csv.gz", "a.xlsx"])
def test_unpacked_size_limit_exceeded_raises(input_directory, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(geodbscan.DataError, match="unpacks to more than"):
        read_input(input_directory / name)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with ulimit")
def test_memory_limit_exceeded_reports_error(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(3 * 2**30)
    command = [
        "sh",
        "-c",
        'ulimit -v 6000000; exec "$@"',
        "-",
        sys.executable,
        "-m",
        "geodbscan",
        "info",
        tmp_path / "a.csv",
    ]
    completed = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert completed.returncode == 1
    assert "GB of memory" in completed.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [("none.shp", "no file"), ("a.docx", "save it as"), (".", "not a data file")],
)
def test_missing_or_unsupported_path_raises(tmp_path, name, message):
    (tmp_path / "a.docx").write_text("text")
    with raises_with_cli_message(geodbscan.DataError, message):
        read_input(tmp_path / name)


def test_kml_folders_are_layers_and_comments_are_ignored(tmp_path):
    placemark = "<Placemark><Point><coordinates>1,2</coordinates></Point></Placemark>"
    folder_elements = "".join(
        f"<Folder><name>{name}</name>{placemark * placemark_count}</Folder>"
        for name, placemark_count in (("a", 1), ("b", 2))
    )
    path = tmp_path / "a.kml"
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document><!-- {placemark} '
        f"-->{folder_elements}</Document></kml>"
    )
    with raises_with_cli_message(AmbiguousInputError, r"b \(2 rows\), a \(1 row\)"):
        read_input(path)
    assert len(read_input(path, layer="b")) == 2


@pytest.mark.parametrize("stored_count", [0, 7, 700])
def test_geopackage_stale_feature_count_is_ignored(tmp_path, stored_count):
    SITES.to_file(tmp_path / "a.gpkg")
    with contextlib.closing(sqlite3.connect(tmp_path / "a.gpkg")) as database, database:
        database.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", [stored_count])
    assert len(read_input(tmp_path / "a.gpkg")) == ROW_COUNT


@pytest.mark.parametrize("position", [None, [], ["n/a", 1], [1], "here"])
def test_geojson_invalid_coordinates_become_nan(tmp_path, position):
    path = write_geojson(
        tmp_path / "a.json", [{}, {"@geometry": {"type": "Point", "coordinates": position}}]
    )
    assert np.isnan(read_input(path).geometry.x).tolist() == [False, True]


def test_xlsx_checksum_mismatch_raises(input_directory, tmp_path):
    with (
        zipfile.ZipFile(input_directory / "a.xlsx") as compressed,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w") as uncompressed,
    ):
        for name in compressed.namelist():
            uncompressed.writestr(name, compressed.read(name))
    assert len(read_input(tmp_path / "a.xlsx")) == ROW_COUNT
    with (
        patch_file(tmp_path / "a.xlsx", lambda data: data.replace(b"10.125", b"99.125")),
        pytest.raises(geodbscan.DataError, match="checksum"),
    ):
        read_input(tmp_path / "a.xlsx")


def test_shapefile_short_index_reports_omitted_rows(input_directory):
    def drop_two_index_records(data):
        return data[:24] + (len(data) // 2 - 8).to_bytes(4) + data[28:]

    with patch_file(input_directory / "a.shx", drop_two_index_records):
        layer = read_input(input_directory / "a.shp")
    assert len(layer) == ROW_COUNT - 2
    assert layer.notices[0].startswith("Left out the last 2 rows")


@pytest.mark.parametrize(
    ("name", "content", "detected_format"),
    [
        ("a.csv", b"<!DOCTYPE html><html>404</html>", "a web page"),
        ("a.geojson", b"PK\x03\x04 and so on", "a zip archive"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "an old or password-protected Office file"),
        ("a.csv", b"!table\n!version 300", "a MapInfo table"),
        ("a.gpkg", b"version https://git-lfs.github.com/spec/v1", "a Git LFS pointer"),
        ("a.kml", b"<?xml version='1.0'?><osm/>", "XML of the kind <osm>"),
        (
            "a.json",
            b'{"status": "ok", "data": {"stations": []}}',
            "a JSON object with status, data",
        ),
        ("a.json", b"[1, 2]", "a JSON list of plain values"),
    ],
)
def test_mismatched_content_reports_detected_format(tmp_path, name, content, detected_format):
    (tmp_path / name).write_bytes(content)
    with raises_with_cli_message(geodbscan.DataError, f"^{name} is {detected_format}") as exc_info:
        read_input(tmp_path / name)
    assert "damaged" not in str(exc_info.value)


def test_dbf_language_driver_id_matches_gdal(tmp_path):
    path = tmp_path / "a.shp"
    make_point_frame([1], [1], name=["äåäæ"]).to_file(path, encoding="ISO-8859-1")
    (tmp_path / "a.cpg").unlink()
    dbf = bytearray((tmp_path / "a.dbf").read_bytes())
    compared_count = 0
    for language_id in set(range(256)) - {0x57}:
        dbf[29] = language_id
        (tmp_path / "a.dbf").write_bytes(dbf)
        with warnings.catch_warnings(action="ignore"):
            if pyogrio.read_info(path)["encoding"] == "UTF-8":
                expected = pyogrio.read_dataframe(path).name[0]
                if len(expected) == 4 or not expected.isascii():
                    assert (language_id, read_input(path).attributes["name"][0].as_py()) == (
                        language_id,
                        expected,
                    )
                    compared_count += 1
    assert compared_count > 40


def test_kml_geometries_match_gdal(tmp_path):
    wkts = [
        "POINT Z (1 2 3)", "LINESTRING (0 0, 1 1)", "MULTILINESTRING ((0 0, 1 1), (2 2, 3 3))",
        "POLYGON ((0 0, 4 0, 4 4, 0 0), (2 1, 3 1, 3 2, 2 1))",
        "GEOMETRYCOLLECTION (POINT (1 1), LINESTRING (0 0, 1 1))",
    ]  # fmt: skip
    layer = gpd.GeoDataFrame(
        {"n": np.arange(5, dtype=np.int32), "code": ["007"] * 5},
        geometry=shapely.from_wkt(wkts),
        crs=4326,
    )
    layer.to_file(tmp_path / "a.kml", driver="KML")
    points = geodbscan.cluster(tmp_path / "a.kml", eps=1).points
    assert list(points.geometry) == list(pyogrio.read_dataframe(tmp_path / "a.kml").geometry)
    assert (list(points.n), list(points.code)) == ([0, 1, 2, 3, 4], ["007"] * 5)
