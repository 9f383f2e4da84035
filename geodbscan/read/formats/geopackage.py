"""Reader for GeoPackages. SQLite lists the layers, since GDAL would leave sidecar files behind."""

import contextlib
import sqlite3
from pathlib import Path

from ...data.sqlite import is_in_use, open_read_only, read_geopackage_contents
from ...runtime import Progress
from ...settings import ALL_LAYERS, ReadOptions
from ..parse.headers import find_coordinate_pairs
from ..parse.type_inference import tag_datetime_columns
from ..source import LayerCandidate, NotDataError, RawLayer, build_corrupt_file_error, choose_layers
from .ogr import check_row_count, read_ogr_layer

_FORMAT_NAME = "a GeoPackage"
_LAYERS_QUERY = """
    SELECT table_name, lower(geometry_type_name)
    FROM gpkg_contents LEFT JOIN gpkg_geometry_columns USING (table_name)
    WHERE data_type IN ('features', 'attributes') AND table_name != 'layer_styles'"""


def read_geopackage(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read the requested layers. For a saved result, the default is its `points` layer."""
    try:
        with open_read_only(path) as database:
            database.set_progress_handler(lambda: progress.is_cancelled, 100_000)
            candidates = _list_layers(path, database)
            metadata = read_geopackage_contents(database).metadata
    except (sqlite3.Error, UnicodeError) as error:
        progress.raise_if_cancelled()
        raise build_corrupt_file_error(path, _FORMAT_NAME, error) from None
    if path.stat().st_size < _read_declared_size(path) and not is_in_use(path):
        raise build_corrupt_file_error(path, _FORMAT_NAME, "it is shorter than its header says")
    requested_layer = options.layer
    if metadata and "points" in candidates and requested_layer in (None, ALL_LAYERS):
        requested_layer = "points"
    sources = []
    open_options = {"return_fids": True, "IMMUTABLE": not is_in_use(path)}
    for layer in choose_layers(path, candidates, requested_layer):
        row_count = candidates[layer].row_count or 0
        source = read_ogr_layer(path, _FORMAT_NAME, layer, row_count, progress, open_options)
        if len(source) != row_count:  # The cached count may be stale.
            with contextlib.suppress(sqlite3.Error), open_read_only(path) as database:
                row_count = _count_rows(database, layer)
            check_row_count(path, _FORMAT_NAME, source, row_count)
        if metadata and layer == "points":
            source.result_metadata = metadata
            # Times with UTC offsets were stored as text.
            source.attributes = tag_datetime_columns(source.attributes)
        sources.append(source)
    return sources


def _list_layers(path: Path, database: sqlite3.Connection) -> dict[str, LayerCandidate]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if "gpkg_geometry_columns" not in tables and _is_intact(database):
        if "gpkg_contents" in tables:
            description = "a GeoPackage without vector layers"
        else:
            description = "a plain SQLite database"
        raise NotDataError(f"{path.name} is {description}: export its features as a GeoPackage.")
    candidates = {}
    for name, geometry_type in database.execute(_LAYERS_QUERY).fetchall():
        columns = database.execute("SELECT name FROM pragma_table_info(?)", [name])
        has_locations = bool(
            geometry_type or find_coordinate_pairs([column for (column,) in columns])
        )
        row_count = _read_cached_row_count(database, name) or _count_rows(database, name)
        candidates[name] = LayerCandidate(row_count, geometry_type or "no geometry", has_locations)
    return candidates


def _is_intact(database: sqlite3.Connection) -> bool:
    return bool(database.execute("PRAGMA quick_check").fetchone() == ("ok",))


def _read_cached_row_count(database: sqlite3.Connection, table: object) -> int:
    """Read the row count that GDAL caches, which avoids a table scan. Return 0 if it is absent."""
    query = "SELECT CAST(feature_count AS INTEGER) FROM gpkg_ogr_contents WHERE table_name = ?"
    try:
        return max((database.execute(query, [table]).fetchone() or [0])[0] or 0, 0)
    except sqlite3.OperationalError:
        return 0


def _count_rows(database: sqlite3.Connection, table: object) -> int:
    escaped_name = str(table).replace('"', '""')
    return int(database.execute(f'SELECT count(*) FROM "{escaped_name}"').fetchone()[0])


def _read_declared_size(path: Path) -> int:
    """Read the file size in bytes that the SQLite header declares."""
    with path.open("rb") as file:
        header = file.read(32)
    page_size = int.from_bytes(header[16:18])
    page_count = int.from_bytes(header[28:32])
    return (65_536 if page_size == 1 else page_size) * page_count
