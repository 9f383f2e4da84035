"""Readers for JSON that is no GeoJSON: TopoJSON, Esri JSON, Overpass JSON and plain records."""

import re
from pathlib import Path
from typing import Any

import msgspec

from ...data.arrow import build_arrow_table
from ...formatting import format_count, format_name_list
from ...runtime import Progress
from ...runtime.temporary_files import create_temporary_directory
from ...settings import ReadOptions
from ..parse.type_inference import RowCollector
from ..source import NotDataError, RawLayer


class _TopologyObject(msgspec.Struct):
    geometries: tuple[msgspec.Raw, ...] = ()


def read_topojson(
    path: Path, data: bytes, crs: str, options: ReadOptions, progress: Progress
) -> list[RawLayer]:
    """Read each object as a layer. GDAL gets a copy without the CRS, which could be a link."""
    from .ogr import check_no_foreign_marker, read_ogr_dataset

    members = msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    topology = {
        key: members[key] for key in ("type", "transform", "arcs", "objects") if key in members
    }
    with create_temporary_directory() as directory:
        copy_path = directory / path.name
        copy_path.write_bytes(msgspec.json.encode(topology))
        check_no_foreign_marker(copy_path, "TopoJSON")
        sources = read_ogr_dataset(copy_path, "TopoJSON", options.layer, progress, {}, "TopoJSON")
    objects = msgspec.json.decode(members["objects"], type=dict[str, _TopologyObject])
    for source in sources:
        source.crs = crs
        collection = objects.get(source.layer or "", _TopologyObject())
        if (dropped_count := len(collection.geometries) - len(source)) > 0:
            source.notices.append(
                f"Left out {format_count(dropped_count, 'feature')} without a known geometry type."
            )
        if source.attributes["id"].null_count == len(source):  # GDAL adds it to every layer.
            source.attributes = source.attributes.drop_columns("id")
    return sources


def read_esri_json(path: Path, data: bytes, row_count: int, progress: Progress) -> RawLayer:
    if not re.search(rb'"(attributes|geometryType)"\s*:', data):
        raise _make_unsupported_json_error(path, 'JSON with "features" but no "type"')
    from .ogr import check_row_count, read_ogr_layer

    source = read_ogr_layer(path, "Esri JSON", 0, row_count, progress, {}, "ESRIJSON")
    check_row_count(path, "Esri JSON", source, row_count)
    if re.search(rb'"exceededTransferLimit"\s*:\s*true', data):
        source.notices.append("The server that gave this file says that it has more rows.")
    return source


def read_records(path: Path, raw_records: list[Any], options: ReadOptions) -> RawLayer:
    """Read a table that has one JSON object per row."""
    from ..locations import has_location_columns

    rows = [*map(msgspec.json.decode, raw_records)]
    if not all(isinstance(row, dict) for row in rows):
        raise _make_unsupported_json_error(path, "a JSON list of plain values")
    if len(rows) == 1 and "version" in rows[0] and isinstance(rows[0].get("elements"), list):
        from .osm_places import read_overpass_elements

        return read_overpass_elements(path, rows[0])
    collector = RowCollector(path.name)
    collector.add_rows(rows)
    table = build_arrow_table(collector.build_columns())
    if len(rows) == 1 and not has_location_columns(table, options):
        raise _make_unsupported_json_error(
            path, f"a JSON object with {format_name_list(rows[0], 6)}"
        )
    return RawLayer(table)


def _make_unsupported_json_error(path: Path, description: str) -> NotDataError:
    return NotDataError(
        f"{path.name} is {description}, and not GeoJSON, TopoJSON, Esri JSON or a list of "
        "records: save it as one of those."
    )
