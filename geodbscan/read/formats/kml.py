"""Reader for KML. Each <Folder> is a layer of its placemarks, and each track point is a row.

GDAL's drivers treat image footprints as features, merge data fields into built-in fields of a
similar name, and read only the first child of <kml>.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pyarrow as pa
import shapely

from ...data.arrays import AnyArray
from ...data.arrow import Column, build_arrow_table, is_text, list_field_column_pairs
from ...data.column_names import make_unique_name
from ...data.wkb import points_to_wkb
from ...runtime import Progress
from ...settings import ReadOptions
from ..parse.type_inference import RowCollector, convert_text_column
from ..parse.xml import parse_xml
from ..source import LayerCandidate, RawLayer, choose_layers

_BUILTIN_COLUMNS = {
    "name": "Name", "description": "description", "address": "address", "visibility": "visibility",
    "when": "timestamp", "begin": "begin", "end": "end",
}  # fmt: skip
_GEOMETRY_TAGS = {"Point", "LineString", "LinearRing", "Polygon", "MultiGeometry", "Model"}
_BATCH_SIZE = 2000
_DATA_PREFIX = "\0"  # Keeps the name of a data field distinct from a built-in column's.

# A row's attributes and its raw geometry: a point's coordinate string, an element, or None.
type _Row = tuple[dict[str, Any], Any]


class _LocalNameCache(dict[str, str]):
    """A map from a tag to its name without the namespace, which varies between KML versions."""

    def __missing__(self, tag: str) -> str:
        return self.setdefault(tag, tag.rpartition("}")[2])


_LOCAL_NAMES = _LocalNameCache()


def read_kml(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read the placemarks of the requested <Folder> elements, or of the whole document."""
    collector = _PlacemarkCollector(path)
    for root, is_complete in parse_xml(path, "kml", progress):
        collector.extract_placemarks(root, is_complete)
    source, folder_indices = collector.build_source()
    names = collector.folder_names
    row_counts = np.bincount(folder_indices)
    # If some placemarks are outside any <Folder>, the folders only organize a single layer.
    if len(names) < 2 or (options.layer is None and collector.has_top_level_placemarks):
        if len(names) > 1:
            folder_column = pa.field("folder", pa.string()), pa.array(names).take(folder_indices)
            source.attributes = build_arrow_table(
                [folder_column, *list_field_column_pairs(source.attributes)]
            )
        elif names:
            (source.layer,) = choose_layers(
                path, {names[0]: LayerCandidate(len(source))}, options.layer
            )
        return [source]
    candidates = {
        name: LayerCandidate(int(row_count))
        for name, row_count in zip(names, row_counts, strict=True)
    }
    row_groups = np.split(np.argsort(folder_indices, kind="stable"), np.cumsum(row_counts))
    rows_by_name = dict(zip(names, row_groups, strict=False))
    return [
        _extract_layer(source, name, rows_by_name[name])
        for name in choose_layers(path, candidates, options.layer, "folder")
    ]


def _extract_layer(source: RawLayer, layer: str, rows: AnyArray) -> RawLayer:
    """Select `rows` of `source`, and drop the columns that are null in all of them."""
    columns = (
        (field, column.take(rows)) for field, column in list_field_column_pairs(source.attributes)
    )
    nonempty_columns = [
        (field, column) for field, column in columns if column.null_count < len(column)
    ]
    assert source.wkb is not None
    return RawLayer(build_arrow_table(nonempty_columns), source.wkb.take(rows), source.crs, layer)


class _PlacemarkCollector:
    """A collector that removes placemarks from the tree during parsing, to bound memory."""

    def __init__(self, path: Path) -> None:
        self.has_top_level_placemarks = False  # Outside any <Folder>.
        self._default_name = path.stem
        self._row_collector = RowCollector(path.name)
        self._folder_indices: dict[Element, int] = {}
        self._folder_index_chunks: list[AnyArray] = []
        self._pending_rows: list[_Row] = []
        self._wkb_chunks: list[Column] = []
        self._numeric_columns = {"visibility"}

    def extract_placemarks(self, container: Element, is_complete: bool) -> None:
        """Move the fully parsed placemarks out of `container`, recursively.

        Unless `is_complete`, the parser may still be inside the container's last child.
        """
        children = container[:]
        incomplete_children = [] if is_complete else children[-1:]
        remaining_children = []
        rows: list[_Row] = []
        for child in children:
            tag = _LOCAL_NAMES[child.tag]
            is_child_complete = child not in incomplete_children
            if tag in ("kml", "Document", "Folder"):
                self.extract_placemarks(child, is_child_complete)
            elif tag == "Placemark" and is_child_complete:
                rows += _parse_placemark(child)
            elif tag == "Schema" and is_child_complete:
                self._numeric_columns.update(
                    _DATA_PREFIX + field.get("name", "")
                    for field in child
                    if "string" not in field.get("type", "string")
                )
            if tag == "name" or not is_child_complete:
                remaining_children.append(child)
        container[:] = remaining_children
        if rows:
            self.has_top_level_placemarks |= _LOCAL_NAMES[container.tag] != "Folder"
            folder_index = self._folder_indices.setdefault(container, len(self._folder_indices))
            self._folder_index_chunks.append(np.full(len(rows), folder_index, np.int32))
            self._pending_rows += rows
        if len(self._pending_rows) >= _BATCH_SIZE:
            self._flush_rows()

    def _flush_rows(self) -> None:
        self._row_collector.add_rows([values for values, _ in self._pending_rows])
        self._wkb_chunks.append(_encode_wkb([geometry for _, geometry in self._pending_rows]))
        self._pending_rows = []

    @property
    def folder_names(self) -> list[str]:
        """A unique name for each container that has placemarks."""
        names: list[str] = []
        for container in self._folder_indices:
            name = (_find_child_text(container, "name") or "").strip() or self._default_name
            names.append(make_unique_name(name, names))
        return names

    def build_source(self) -> tuple[RawLayer, AnyArray]:
        """Build a source of all rows. Also return each row's index into `folder_names`."""
        self._flush_rows()
        columns = []
        for field, column in self._row_collector.build_columns():
            if field.name in self._numeric_columns and is_text(field.type):
                field, column = convert_text_column(field.name, column, ".")
            columns.append((field.with_name(field.name.removeprefix(_DATA_PREFIX)), column))
        wkb = pa.chunked_array(self._wkb_chunks, pa.binary())
        source = RawLayer(build_arrow_table(columns), wkb, "EPSG:4326")
        return source, np.concatenate([np.empty(0, np.int32), *self._folder_index_chunks])


def _parse_placemark(placemark: Element) -> list[_Row]:
    """Parse a placemark into one row, or into one row per point if it has tracks."""
    values: dict[str, Any] = dict(placemark.items())
    raw_geometry: Element | str | None = None
    tracks = []
    for child in placemark:
        tag = _LOCAL_NAMES[child.tag]
        if tag in _BUILTIN_COLUMNS:
            values[_BUILTIN_COLUMNS[tag]] = child.text and child.text.strip()
        elif tag == "ExtendedData":
            for field in child.iter():
                field_tag = _LOCAL_NAMES[field.tag]
                if field_tag == "SimpleData":
                    values[_DATA_PREFIX + field.get("name", "")] = field.text
                elif field_tag == "Data":
                    values[_DATA_PREFIX + field.get("name", "")] = _find_child_text(field, "value")
        elif tag == "Point":
            raw_geometry = _find_child_text(child, "coordinates")
        elif tag in ("TimeStamp", "TimeSpan"):
            for time_element in child:
                if name := _BUILTIN_COLUMNS.get(_LOCAL_NAMES[time_element.tag]):
                    values[name] = time_element.text and time_element.text.strip()
        elif tag in _GEOMETRY_TAGS or tag.endswith("Track"):
            raw_geometry = child
            tracks = [element for element in child.iter() if _LOCAL_NAMES[element.tag] == "Track"]
    track_rows = [row for track in tracks for row in _parse_track(track, values)]
    return track_rows or [(values, raw_geometry)]


def _find_child_text(element: Element, tag: str) -> str | None:
    for child in element:
        if _LOCAL_NAMES[child.tag] == tag:
            return child.text
    return None


def _parse_track(track: Element, placemark_values: dict[str, Any]) -> Iterator[_Row]:
    series = {"timestamp": track.findall("{*}when")} | {
        _DATA_PREFIX + array.get("name", ""): array.findall("{*}value")
        for array in track.iterfind(".//{*}SimpleArrayData")
    }
    for index, position in enumerate(track.iterfind("{*}coord")):
        point_values = {
            name: elements[index].text for name, elements in series.items() if index < len(elements)
        }
        yield placemark_values | point_values, ",".join((position.text or "").split())


def _parse_positions(text: str | None) -> list[list[float]]:
    """Parse the text of a <coordinates> element. Return [] if any value is not a number.

    Spaces after commas are accepted, although KML forbids them.
    """
    tokens = ",".join(part.strip() for part in (text or "").split(",")).split()
    try:
        positions = [[float(number) for number in token.split(",")[:3]] for token in tokens]
    except ValueError:
        return []
    dimension = min(map(len, positions), default=0)
    return [position[:dimension] for position in positions] if dimension > 1 else []


def _encode_wkb(raw_geometries: list[Any]) -> Column:
    if all(isinstance(raw_geometry, str) for raw_geometry in raw_geometries):
        positions = [text.split(",") for text in raw_geometries]
        if set(map(len, positions)) in ({2}, {3}):
            try:
                coordinates = np.array(list(map(float, itertools.chain.from_iterable(positions))))
            except ValueError:
                pass
            else:
                return points_to_wkb(*coordinates.reshape(len(positions), -1).T).chunk(0)
    with np.errstate(invalid="ignore"):
        geometries = np.array([*map(_parse_geometry, raw_geometries), None], object)[:-1]
    return pa.array(shapely.to_wkb(geometries, flavor="iso"), pa.binary())


def _parse_geometry(raw_geometry: Element | str | None) -> Any:
    """Build a Shapely geometry. Return None if there are too few positions for its type."""
    if not isinstance(raw_geometry, Element):
        return next(map(shapely.Point, _parse_positions(raw_geometry)), None)
    match _LOCAL_NAMES[raw_geometry.tag]:
        case "Point":
            return _parse_geometry(_find_child_text(raw_geometry, "coordinates"))
        case "Model":
            lon = raw_geometry.findtext("{*}Location/{*}longitude", "")
            lat = raw_geometry.findtext("{*}Location/{*}latitude", "")
            return _parse_geometry(f"{lon},{lat}")
        case "LineString" | "LinearRing":
            positions = _parse_positions(_find_child_text(raw_geometry, "coordinates"))
            return shapely.LineString(positions) if len(positions) > 1 else None
        case "Polygon":
            rings = [
                _parse_positions(ring.text)
                for side in ("outer", "inner")
                for ring in raw_geometry.iterfind(f"{{*}}{side}BoundaryIs/*/{{*}}coordinates")
            ]
            if not rings or len(rings[0]) < 3:
                return None
            return shapely.Polygon(rings[0], [ring for ring in rings[1:] if len(ring) > 2])
        case "MultiGeometry":
            parts = shapely.get_parts(
                [part for part in map(_parse_geometry, raw_geometry) if part is not None]
            )
            part_types = {part.geom_type for part in parts}
            geometry_type = f"Multi{part_types.pop()}" if len(part_types) == 1 else ""
            return getattr(shapely, geometry_type, shapely.GeometryCollection)(list(parts))
    return None
