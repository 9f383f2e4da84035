"""The registry of input formats. It has no slow imports, so it can load before the window."""

import math
import os
import re
from pathlib import Path
from typing import NamedTuple

from ..errors import DataError


class InputFormat(NamedTuple):
    """An input format, with the names of its lazily imported module and reader function."""

    name: str
    suffixes: tuple[str, ...]
    module_name: str
    reader_name: str
    # Larger files are parsed in a process, to free the GIL.
    worker_threshold_bytes: float = math.inf


OSM_SUFFIXES = ".pbf", ".osm"
ROAD_LAYER = "roads"  # Of an OpenStreetMap extract.
SIDECAR_SUFFIXES = (".dbf", ".shx", ".prj", ".cpg")
_SHAPEFILE_SUFFIXES = (
    *SIDECAR_SUFFIXES,
    ".sbn",
    ".sbx",
    ".qix",
    ".qpj",
    ".qmd",
    ".qml",
    ".shp.xml",
)
# By the suffix of a dataset's main file: those of the others that a reader may open.
_PART_SUFFIXES = {
    ".shp": SIDECAR_SUFFIXES,
    ".tab": (".dat", ".dbf", ".map", ".id"),
    ".mif": (".mid",),
}
_MAPINFO_TAB = InputFormat("MapInfo TAB", (".tab",), "formats.mapinfo", "read_tab")
_MAPINFO_SIGNATURE = rb"(?i)\s*!table\s"
FORMATS = (
    InputFormat(
        "GeoJSON",
        (
            ".geojson",
            ".json",
            ".geojsonl",
            ".geojsons",
            ".geojsonseq",
            ".jsonl",
            ".ndjson",
            ".seq",
            ".topojson",
        ),
        "formats.geojson",
        "read_geojson",
    ),
    InputFormat("Shapefile", (".shp", *SIDECAR_SUFFIXES), "formats.shapefile", "read_shapefile"),
    InputFormat("GeoPackage", (".gpkg",), "formats.geopackage", "read_geopackage"),
    InputFormat("FlatGeobuf", (".fgb",), "formats.ogr", "read_flatgeobuf"),
    InputFormat("GeoParquet", (".parquet", ".geoparquet"), "formats.parquet", "read_parquet"),
    InputFormat("File Geodatabase", (".gdb", ".gdbtable"), "formats.ogr", "read_geodatabase"),
    InputFormat("KML", (".kml",), "formats.kml", "read_kml", 20e6),
    InputFormat("GPX", (".gpx",), "formats.gpx", "read_gpx"),
    InputFormat("GML", (".gml",), "formats.gml", "read_gml"),
    InputFormat("SpatiaLite", (".sqlite", ".spatialite"), "formats.ogr", "read_spatialite"),
    InputFormat("OpenStreetMap", OSM_SUFFIXES, "formats.osm", "read_osm", 5e6),
    InputFormat(
        "CSV and TSV", (".csv", ".tsv", ".tab", ".txt"), "formats.delimited", "read_delimited"
    ),
    _MAPINFO_TAB,
    InputFormat("MapInfo MIF", (".mif",), "formats.mapinfo", "read_mif"),
    InputFormat("Excel", (".xlsx",), "formats.workbook", "read_workbook", 2e6),
    InputFormat("Excel 97", (".xls",), "formats.workbook", "read_workbook", 2e6),
    InputFormat("OpenDocument", (".ods",), "formats.workbook", "read_workbook", 2e6),
    InputFormat("Zip and KMZ", (".zip", ".kmz"), "files", "read_zip"),
    InputFormat("Gzip", (".gz",), "files", "read_compressed"),
    InputFormat("Bzip2", (".bz2",), "files", "read_compressed"),
)


def find_dataset_parts(path: Path) -> dict[str, Path]:
    """Find the files of the shapefile or MapInfo dataset of `path`, by lowercase suffix.

    Names match case-insensitively, because files from Windows may differ in case.
    """
    main_suffix = path.suffix.lower() if path.suffix.lower() in _PART_SUFFIXES else ".shp"
    suffixes = main_suffix, *_PART_SUFFIXES[main_suffix]
    suffix_variants = (*suffixes, *map(str.upper, suffixes), path.suffix)
    parts = {
        part.suffix.lower(): part
        for part in map(path.with_suffix, suffix_variants)
        if part.exists()
    }
    if not parts.keys() >= {*suffixes} - {".cpg"} and path.parent.is_dir():
        missing_names = {(path.stem + suffix).lower() for suffix in suffixes if suffix not in parts}
        for name in os.listdir(path.parent):  # noqa: PTH208
            if name.lower() in missing_names:
                parts[Path(name).suffix.lower()] = path.with_name(name)
    return parts


def resolve_dataset_path(path: Path) -> Path:
    """Resolve any file of a dataset to its main file or directory."""
    if path.parent.suffix.lower() == ".gdb":  # File dialogs select files, and this is a directory.
        return path.parent
    if path.name.lower().endswith(_SHAPEFILE_SUFFIXES):
        part = path.with_name(path.stem) if path.name.lower().endswith(".shp.xml") else path
        return find_dataset_parts(part).get(".shp", path)
    if path.suffix.lower() in (".mid", ".dat", ".map", ".id"):
        main_suffix = ".mif" if path.suffix.lower() == ".mid" else ".tab"
        return find_dataset_parts(path.with_suffix(main_suffix)).get(main_suffix, path)
    return path


def is_mapinfo_table(path: Path) -> bool:
    """Tell a MapInfo table from tab-separated text, which has the same suffix."""
    if not (path.suffix.lower() == ".tab" and path.is_file()):
        return False
    return bool(re.match(_MAPINFO_SIGNATURE, _read_header(path)))


def _read_header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256).removeprefix(b"\xef\xbb\xbf")


def get_input_format(path: Path) -> InputFormat:
    """Look up the format by the suffix of `path`, or raise `DataError`."""
    if is_mapinfo_table(path):
        return _MAPINFO_TAB
    for file_format in FORMATS:
        if path.suffix.lower() in file_format.suffixes:
            return file_format
    suffixes = ", ".join(file_format.suffixes[0] for file_format in FORMATS)
    raise DataError(f"{path.name} is not a kind of file that can be read: save it as {suffixes}.")


# A pattern for the first bytes of a file type, its description, and the `FORMATS` of that type.
_FILE_SIGNATURES = (
    (rb"PK\x03\x04", "a zip archive", ("Zip and KMZ", "Excel", "OpenDocument")),
    (rb"\x1f\x8b\x08", "a gzip file", ("Gzip",)),
    (rb"BZh\d1AY&SY", "a bzip2 file", ("Bzip2",)),
    (rb"SQLite format 3\0", "an SQLite database", ("GeoPackage", "SpatiaLite")),
    (rb"PAR1\x15", "a Parquet file", ("GeoParquet",)),
    (rb"\xd0\xcf\x11\xe0", "an old or password-protected Office file", ("Excel 97",)),
    (rb"%PDF-", "a PDF document", ()),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", ()),
    (_MAPINFO_SIGNATURE, "a MapInfo table", ("MapInfo TAB",)),
    (rb"version https://git-lfs", "a Git LFS pointer to the real file", ()),
    (rb"(?i)\s*<(!doctype html|html)", "a web page, as a failed download leaves one", ()),
    (rb"(?i)\s*<(\?xml|kml|gpx)", "an XML document", ("KML", "GPX", "GML", "OpenStreetMap")),
    (rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', "JSON", ("GeoJSON",)),
)


def check_file_signature(path: Path, expected_format: InputFormat) -> None:
    """Raise `DataError` if the file is empty, or its signature contradicts `expected_format`."""
    if expected_format.name == "File Geodatabase" and path.is_dir():
        return
    if not path.is_file():
        raise DataError(f"{path} is not a data file: choose a file or a folder.")
    header = _read_header(path)
    if not header:
        raise DataError(f"{path.name} is empty: get a fresh copy or export it again.")
    for signature, description, format_names in _FILE_SIGNATURES:
        if expected_format.name not in format_names and re.match(signature, header):
            remedy = (
                "give it the right extension" if format_names else "save the data in another format"
            )
            raise DataError(f"{path.name} is {description}, not {expected_format.name}: {remedy}.")
