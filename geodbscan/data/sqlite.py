"""GeoPackage inspection through sqlite3, because GDAL would leave sidecar files."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from .result_metadata import METADATA_KEY, ResultMetadata


class GeoPackageContents(NamedTuple):
    """The user tables and the geodbscan metadata of a GeoPackage."""

    tables: list[str]  # All tables and views that are not internal, including QGIS projects.
    metadata: ResultMetadata | None


def is_in_use(path: Path) -> bool:
    """Check for the WAL or journal file of a program that has `path` open, or crashed."""
    journal = Path(f"{path}-journal")  # An empty journal is stale.
    return Path(f"{path}-wal").exists() or (journal.exists() and journal.stat().st_size > 0)


def open_read_only(path: Path) -> closing[sqlite3.Connection]:
    """Open `path` read-only, and as immutable unless it is in use.

    Without `immutable`, SQLite creates sidecar files even to read a database in WAL mode.
    """
    mode = "mode=ro" if is_in_use(path) else "immutable=1"
    # The authority must be empty, so that SQLite treats a Windows share as part of the path.
    uri_path = path.absolute().as_uri().removeprefix("file://")
    uri = f"file://{uri_path if uri_path.startswith('/') else '//' + uri_path}?{mode}"
    return closing(sqlite3.connect(uri, uri=True, timeout=1))


def read_geopackage_contents(database: sqlite3.Connection) -> GeoPackageContents:
    """Read the table names and metadata. Raise `sqlite3.Error` unless it is a valid GeoPackage."""
    registered_names = {
        name for (name,) in database.execute("SELECT table_name FROM gpkg_contents")
    }
    query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
    names = [name for (name,) in database.execute(query)]
    query = "SELECT metadata FROM gpkg_metadata WHERE instr(metadata, ?)"
    start_tag = f'<MDI key="{METADATA_KEY}">'
    metadata_row = "gpkg_metadata" in names and database.execute(query, [start_tag]).fetchone()
    internal_prefixes = ("gpkg_", "rtree_", "sqlite_")
    tables = [
        name for name in names if name in registered_names or not name.startswith(internal_prefixes)
    ]
    if not metadata_row:
        return GeoPackageContents(tables, None)
    try:
        text = ElementTree.fromstring(metadata_row[0]).findtext(f".//MDI[@key='{METADATA_KEY}']")
    except ElementTree.ParseError:
        text = None
    return GeoPackageContents(tables, ResultMetadata.from_json(text or ""))
