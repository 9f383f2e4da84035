"""Reader for GeoJSON, line-delimited GeoJSON, and the other kinds of JSON.

It uses msgspec, since GDAL renumbers or drops feature ids, reads only the first feature of some
sequences, and fetches a CRS that is given as a link.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import shapely

from ...data.arrow import Column, FieldColumnPair, build_arrow_table, list_field_column_pairs
from ...data.column_names import make_unique_name
from ...data.wkb import points_to_wkb
from ...errors import DataError
from ...formatting import mention_option
from ...runtime import Progress
from ...runtime.worker import call_in_worker
from ...settings import ReadOptions
from ..limits import check_memory, check_shape
from ..parse.text import read_as_utf8
from ..parse.type_inference import RowCollector, convert_json_column, convert_python_values
from ..source import RawLayer, build_corrupt_file_error
from . import json_dialects
from .geojson_points import PointCollection, parse_point_collection

_BATCH_SIZE = 20_000
_WORKER_THRESHOLD_BYTES = 20e6  # msgspec holds the GIL, so larger files go to a worker process.
_SINGLE_GEOMETRY_TYPES = ("Point", "LineString", "Polygon")
_GEOJSON_TYPES = {
    "Feature",
    "FeatureCollection",
    "GeometryCollection",
    *_SINGLE_GEOMETRY_TYPES,
    *(f"Multi{geometry_type}" for geometry_type in _SINGLE_GEOMETRY_TYPES),
}
# Group 1 is an escaped backslash or a valid surrogate pair. Other matches are lone surrogates.
_SURROGATE_ESCAPE = re.compile(
    rb"(?i)(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\ud[89a-f][0-9a-f]{2}"
)
_DOCUMENT_SEPARATOR = re.compile(rb"(?<=})[ \t]*[\r\n]\s*(?={)")


class _Geometry(msgspec.Struct, gc=False, omit_defaults=True):
    type: str = ""
    coordinates: Any = None
    geometries: Any = None


class _Feature(msgspec.Struct, gc=False):
    geometry: _Geometry | None = None
    properties: dict[str, Any] | list[Any] | None = None  # PHP writes {} as [].
    id: Any = None
    type: str = "Feature"


class _Document(msgspec.Struct, gc=False):
    """A top-level JSON object, with its features left unparsed."""

    type: str = ""
    features: list[msgspec.Raw] | None = None
    crs: Any = None


def read_geojson(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read a JSON file, through the Arrow fast path if it is a plain collection of points."""
    file_size = path.stat().st_size
    check_memory(path.name, 2 * file_size)
    points = None if options.encoding else parse_point_collection(path.read_bytes(), progress)
    if points:
        return [_convert_point_collection(path, points, options)]
    if file_size > _WORKER_THRESHOLD_BYTES:
        return call_in_worker(_read_json_file, path, options, progress=progress)
    return _read_json_file(path, options, progress)


def _convert_point_collection(
    path: Path, points: PointCollection, options: ReadOptions
) -> RawLayer:
    check_shape(path.name, len(points.wkb), 0)
    table = points.properties
    has_ids = points.ids.null_count < len(points.ids)
    needs_id_column = has_ids and not (
        "id" in table.column_names and table["id"].equals(points.ids)
    )
    columns = [
        convert_json_column(field.name, column) for field, column in list_field_column_pairs(table)
    ]
    ids = convert_json_column("id", points.ids) if needs_id_column else None
    source = _build_source(columns, ids, points.wkb)
    source.crs = options.crs or _parse_crs(path, points.crs)
    source.encoding = "utf-8"
    return source


def _read_json_file(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    data, encoding, notices = read_as_utf8(path, options.encoding, memory_factor=4)
    data = data.replace(b"\x1e", b"\n")
    if b"\\" in data and (b"\\ud" in data or b"\\uD" in data):
        repaired_data = _SURROGATE_ESCAPE.sub(lambda match: match[1] or rb"\ufffd", data)
        if repaired_data != data:
            data = repaired_data
            notices.append(
                "Halves of characters, such as of an emoji that was cut, are read as \ufffd."
            )
    try:
        sources = _parse_json(path, data, options, progress)
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as error:
        if isinstance(error, DataError):
            raise
        raise build_corrupt_file_error(path, "GeoJSON", error) from None
    for source in sources:
        source.encoding = encoding
        source.notices = notices + source.notices
    return sources


def _parse_json(
    path: Path, data: bytes, options: ReadOptions, progress: Progress
) -> list[RawLayer]:
    documents = _split_documents(data)
    if not documents:
        if data.strip():
            return [RawLayer(pa.table({}))]
        raise ValueError("it is blank")
    _, document = documents[0]
    if document.type in _GEOJSON_TYPES:
        return [_read_features(path, documents, options, progress)]
    if len(documents) == 1 and document.type == "Topology":
        crs = options.crs or _parse_crs(path, document.crs)
        return json_dialects.read_topojson(path, data, crs, options, progress)
    if len(documents) == 1 and isinstance(document.features, list) and not document.type:
        return [json_dialects.read_esri_json(path, data, len(document.features), progress)]
    return [json_dialects.read_records(path, [raw_json for raw_json, _ in documents], options)]


def _read_features(
    path: Path, documents: list[tuple[Any, _Document]], options: ReadOptions, progress: Progress
) -> RawLayer:
    _, first_document = documents[0]
    raw_features: list[Any] = []
    for raw_json, document in documents:
        is_collection = document.type == "FeatureCollection"
        if document.type not in _GEOJSON_TYPES or (is_collection and document.features is None):
            raise ValueError("a part of it is no FeatureCollection, Feature or geometry")
        if document.crs != first_document.crs:
            raise ValueError("its lines name different coordinate systems")
        if is_collection:
            raw_features += document.features or []
        elif document.type == "Feature":
            raw_features.append(raw_json)
        else:
            raw_features.append(b'{"geometry":%b}' % raw_json)
    check_shape(path.name, len(raw_features), 0)
    source = _parse_features(path, raw_features, progress)
    source.crs = options.crs or _parse_crs(path, first_document.crs)
    return source


def _split_documents(data: bytes) -> list[tuple[Any, _Document]]:
    """Split a JSON sequence, array or single object into (raw JSON, document) pairs."""
    if re.match(rb"\s*\[", data):
        try:
            raw_items = msgspec.json.decode(data, type=list[msgspec.Raw])
        except msgspec.DecodeError:
            raw_items = [*map(msgspec.Raw, map(msgspec.json.encode, json.loads(data)))]
        return [_decode_document(bytes(raw_item)) for raw_item in raw_items]
    try:
        documents = msgspec.json.Decoder(_Document).decode_lines(data)
        raw_lines = (
            msgspec.json.Decoder(msgspec.Raw).decode_lines(data) if len(documents) != 1 else [data]
        )
        return list(zip(raw_lines, documents, strict=True))
    except msgspec.DecodeError:
        return list(map(_decode_document, _DOCUMENT_SEPARATOR.split(data)))


def _decode_document(raw_json: bytes) -> tuple[Any, _Document]:
    with contextlib.suppress(msgspec.DecodeError):
        return raw_json, msgspec.json.decode(raw_json, type=_Document)
    # Python's `json` writes NaN, which is invalid JSON. This round trip turns it into null.
    raw_json = msgspec.json.encode(json.loads(raw_json))
    try:
        return raw_json, msgspec.json.decode(raw_json, type=_Document)
    except msgspec.ValidationError:  # Valid JSON with a different schema.
        return raw_json, _Document()


def _parse_crs(path: Path, crs: Any) -> str:
    match crs:
        case None:
            return "EPSG:4326"
        case {"properties": {"name": str(name)}}:
            return name
        case {"properties": {"code": int(code) | str(code)}}:
            return f"EPSG:{code}"
    raise DataError(
        f"{path.name} gives its coordinate system as a link, which is never followed: name it "
        f"with {mention_option('crs')}, such as {mention_option('crs', 'EPSG:4326')}."
    )


def _decode_batches(raw_features: list[Any], progress: Progress) -> Iterator[list[_Feature]]:
    decoder = msgspec.json.Decoder(list[_Feature])
    for start in range(0, len(raw_features), _BATCH_SIZE):
        progress.report_fraction(start / len(raw_features))
        yield decoder.decode(b"[%b]" % b",".join(raw_features[start : start + _BATCH_SIZE]))


def _parse_features(path: Path, raw_features: list[Any], progress: Progress) -> RawLayer:
    collector = RowCollector(path.name)
    ids: list[Any] = []
    wkb_chunks = []
    notices: dict[str, None] = {}  # An ordered set.
    ids_match_properties = True
    for features in _decode_batches(raw_features, progress):
        rows = [
            feature.properties if type(feature.properties) is dict else {} for feature in features
        ]
        collector.add_rows(rows)
        batch_ids = [feature.id for feature in features]
        ids += batch_ids
        ids_match_properties = ids_match_properties and batch_ids == [row.get("id") for row in rows]
        wkb_chunks.append(_encode_wkb([feature.geometry for feature in features], notices))
    needs_id_column = ids.count(None) < len(ids) and not ids_match_properties
    source = _build_source(
        collector.build_columns(),
        convert_python_values("id", ids) if needs_id_column else None,
        pa.chunked_array(wkb_chunks, pa.binary()),
    )
    source.notices[:0] = notices
    return source


def _build_source(
    columns: list[FieldColumnPair], ids: FieldColumnPair | None, wkb: Column
) -> RawLayer:
    """Build a source whose first column is `ids`, if any, under a name that is not in use."""
    if ids is None:
        return RawLayer(build_arrow_table(columns), wkb)
    id_field, id_column = ids
    name = make_unique_name("id", [field.name for field, _ in columns])
    notices = [] if name == "id" else [f"The features' own ids are in the column {name!r}."]
    return RawLayer(
        build_arrow_table([(id_field.with_name(name), id_column), *columns]), wkb, notices=notices
    )


def _encode_wkb(geometries: list[_Geometry | None], notices: dict[str, None]) -> Column:
    """Encode `geometries` as WKB, adding any notices to the keys of `notices`."""
    positions = [
        geometry.coordinates for geometry in geometries if geometry and geometry.type == "Point"
    ]
    with contextlib.suppress(TypeError, ValueError):
        if len(positions) == len(geometries) and set(map(len, positions)) in ({2}, {3}):
            coordinates = np.array(list(itertools.chain.from_iterable(positions)), np.float64)
            return points_to_wkb(*coordinates.reshape(len(positions), -1).T).chunk(0)
    json_texts = [geometry and msgspec.json.encode(geometry) for geometry in geometries]
    shapes = shapely.from_geojson(np.array(json_texts, object), on_invalid="ignore")
    for index in np.flatnonzero(shapely.is_missing(shapes)):
        if geometry := geometries[index]:
            original = msgspec.to_builtins(geometry)
            truncated = _truncate_to_xyz(original)
            if truncated != original:
                notices["Positions are read without their fourth number."] = None
            shapes[index] = _repair_geometry(truncated)
    return pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.binary())


def _truncate_to_xyz(value: Any) -> Any:
    """Truncate every position in the JSON `value` to three coordinates, recursively."""
    if isinstance(value, dict):
        return {key: _truncate_to_xyz(member) for key, member in value.items()}
    if not isinstance(value, list):
        return value
    if value and isinstance(value[0], list | dict):
        return [*map(_truncate_to_xyz, value)]
    return value[:3]


def _repair_geometry(geometry: dict[str, Any]) -> Any:
    """Build a geometry that GEOS rejects, such as an open ring. Return None if that fails."""
    try:
        if geometry.get("type") != "Point":
            return shapely.geometry.shape(geometry)
        position = np.array(geometry["coordinates"], np.float64)
        if len(position) > 1 and np.isfinite(position[:2]).all():
            return shapely.Point(position if np.isfinite(position).all() else position[:2])
    except shapely.errors.ShapelyError, LookupError, AttributeError, TypeError, ValueError:
        pass
    return None
