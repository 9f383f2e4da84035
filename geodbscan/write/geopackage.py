"""Writer for GeoPackages. GDAL creates the empty tables, and ADBC inserts the rows."""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyogrio

from ..data.basic_types import to_basic_table
from ..data.column_names import make_unique_name
from ..data.gdal import GDAL_ERRORS, prepare_gdal_path
from ..data.output import OutputLayer
from ..data.result_metadata import METADATA_KEY, ResultMetadata
from ..errors import DataError
from ..runtime import Progress
from .bulk_insert import open_bulk_writer
from .geopackage_encoding import GeometryColumn, convert_nonconformant_times, encode_for_sqlite
from .rtree import PackedRTree, pack_rtree, write_rtree
from .styles import STYLE_TABLE, add_styles

_SYNC_INTERVAL_SECONDS = 0.2
_MIN_SYNC_BYTES = 4_000_000
_PAGE_SIZE = 16_384  # Inserts take an eighth less time than with the default of 4,096.
_LARGE_ROW_COUNT = 100_000


def write_geopackage(
    path: Path,
    layers: Iterable[OutputLayer],
    build_metadata: Callable[[], ResultMetadata],
    stage: str,
    progress: Progress,
) -> None:
    """Write `layers` with their spatial indexes, their styles and the result's metadata.

    A background thread writes each layer, while the calling thread packs that layer's R-tree and
    computes the next layer. `stage` is the name under which progress is reported.
    """
    layer_names = []
    write_futures = []
    writer_progress = progress.create_child()
    checksum = None
    with _sync_periodically(path), ThreadPoolExecutor(1, "writer") as executor:
        try:
            for layer in layers:
                geometries = (
                    None if layer.wkb is None else GeometryColumn.from_wkb(layer.wkb, layer.shapes)
                )
                tree_future = Future[PackedRTree]()
                write_futures.append(
                    executor.submit(
                        _write_layer, path, layer, geometries, tree_future, writer_progress
                    )
                )
                try:
                    if geometries:
                        tree_future.set_result(pack_rtree(geometries.bounds))
                finally:
                    tree_future.cancel()  # Unblocks the writer if packing failed.
                layer_names.append(layer.name)
                if geometries and layer.name == "points":
                    checksum = geometries.compute_checksum()
            metadata = replace(
                build_metadata(), layers=[*layer_names, STYLE_TABLE], geometry_checksum=checksum
            )
            progress.begin_stage(stage)
            for future in write_futures:
                future.result()
        finally:
            writer_progress.cancel()
    _write_styles_and_metadata(path, metadata)


@contextlib.contextmanager
def _sync_periodically(path: Path) -> Iterator[None]:
    """Flush `path` in the background during the block, which shortens the final fsync."""
    stop_event = threading.Event()

    def sync_until_stopped() -> None:
        while not stop_event.wait(_SYNC_INTERVAL_SECONDS):
            with contextlib.suppress(OSError):
                if path.stat().st_size > _MIN_SYNC_BYTES:  # Until then, GDAL may replace it.
                    with path.open("r+b") as file:
                        os.fsync(file.fileno())

    with ThreadPoolExecutor(1) as executor:
        executor.submit(sync_until_stopped)
        try:
            yield
        finally:
            stop_event.set()


def _write_layer(
    path: Path,
    layer: OutputLayer,
    geometries: GeometryColumn | None,
    tree_future: Future[PackedRTree],
    progress: Progress,
) -> None:
    progress.raise_if_cancelled()
    table = convert_nonconformant_times(to_basic_table(layer.table))
    geometry_name = _create_table(path, layer, table)
    with _open_database(path) as database:
        if layer.name == "points" and len(table) >= _LARGE_ROW_COUNT:  # The file is still empty.
            database.execute(f"PRAGMA page_size = {_PAGE_SIZE}").execute("VACUUM")
        query = "SELECT srs_id FROM gpkg_contents WHERE table_name = ?"
        (srs_id,) = database.execute(query, [layer.name]).fetchone() or [None]
        if not database.execute("SELECT 1 FROM pragma_table_info(?)", [layer.name]).fetchone():
            raise OSError(f"GDAL could not create the table {layer.name}")
        # The triggers are dropped during the insert: they count and index row by row, and call
        # functions that only GDAL defines.
        query = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?"
        triggers = database.execute(query, [layer.name]).fetchall()

    def encode_rows(start: int, size: int) -> pa.Table:
        columns = [geometries.encode_blobs(start, size, srs_id)] if geometries else []
        columns += map(
            encode_for_sqlite, table.schema, table.slice(start, size).columns, strict=True
        )
        return pa.table(columns, [*map(str, range(len(columns)))])

    with open_bulk_writer(path, progress) as writer:
        for name, _ in triggers:
            writer.execute(f'DROP TRIGGER "{name}"')
        writer.insert_rows(
            layer.name, len(table), bool(geometries) + table.num_columns, encode_rows
        )
        if geometries:
            write_rtree(writer, f"rtree_{layer.name}_{geometry_name}", tree_future.result())
        for _, sql in triggers:
            writer.execute(sql)
    _update_layer_metadata(path, layer, geometries)


def _create_table(path: Path, layer: OutputLayer, table: pa.Table) -> str | None:
    """Create an empty table, and return the name of its geometry column, if any.

    The columns are the primary key, the geometry, and then those of `table`.
    """
    # The key and geometry names must be unused, or GDAL would take over the user's column.
    layer_options = {"FID": make_unique_name("fid", table.column_names)}
    empty_table = table[:0]
    geometry_name = None
    if layer.wkb is not None:
        geometry_name = make_unique_name("geom", table.column_names)
        layer_options["GEOMETRY_NAME"] = geometry_name
        empty_table = empty_table.append_column(geometry_name, layer.wkb[:0])
    try:
        with prepare_gdal_path(path) as dataset_name:
            pyogrio.write_arrow(
                empty_table,
                dataset_name,
                layer=layer.name,
                driver="GPKG",
                geometry_name=geometry_name,
                geometry_type=layer.geometry_type,
                crs=layer.crs,
                layer_metadata={METADATA_KEY: "unfinished"} if layer.name == "points" else None,
                dataset_options={"VERSION": "1.2"},
                layer_options=layer_options,
            )
    except GDAL_ERRORS as error:
        raise OSError(str(error)) from None
    return geometry_name


def _update_layer_metadata(
    path: Path, layer: OutputLayer, geometries: GeometryColumn | None
) -> None:
    """Set the row count, extent and dimensions, which GDAL only tracks for rows that it writes."""
    with _open_database(path) as database:

        def update_row(table_name: str, columns: str, *values: object) -> None:
            placeholders = ", ".join("?" * len(values))
            sql = f"UPDATE {table_name} SET ({columns}) = ({placeholders}) WHERE table_name = ?"
            database.execute(sql, [*values, layer.name])

        update_row("gpkg_ogr_contents", "feature_count", len(layer.table))
        if geometries and len(layer.table):
            extent = (
                ufunc.reduce(bound)
                for ufunc, bound in zip((np.fmin, np.fmax) * 2, geometries.bounds, strict=True)
            )
            update_row("gpkg_contents", "min_x, max_x, min_y, max_y", *extent)
        if geometries and (layer.has_mixed_dimensions or layer.geometry_type == "Unknown"):
            # 2 means that the dimension is optional.
            update_row("gpkg_geometry_columns", "z, m", 2 * geometries.has_z, 2 * geometries.has_m)


def _write_styles_and_metadata(path: Path, metadata: ResultMetadata) -> None:
    with _open_database(path) as database:
        add_styles(database, metadata)
        database.execute(
            "UPDATE gpkg_contents SET description = ? WHERE table_name IN ('clusters', 'centers')",
            [". ".join(metadata.credits)],
        )
        item = f'<MDI key="{METADATA_KEY}">{escape(metadata.to_json())}</MDI>'
        xml = f"<GDALMultiDomainMetadata><Metadata>{item}</Metadata></GDALMultiDomainMetadata>"
        database.execute(
            "UPDATE gpkg_metadata SET metadata = ? WHERE instr(metadata, ?)", [xml, METADATA_KEY]
        )


@contextlib.contextmanager
def _open_database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("PRAGMA journal_mode = MEMORY").execute("PRAGMA synchronous = OFF")
            yield database
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_ERROR":  # A rejected statement, not an I/O error.
            raise DataError(
                f"This computer's SQLite cannot write a GeoPackage ({error})."
            ) from None
        raise OSError(str(error)) from None
