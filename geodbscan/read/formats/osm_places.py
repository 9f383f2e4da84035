"""OpenStreetMap's points of interest, from an extract or from Overpass JSON."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import osmium

from geodbscan_resources import OSM_CREDIT

from ...data.arrow import build_arrow_table
from ...data.wkb import points_to_wkb
from ...runtime import Progress
from ..parse.type_inference import RowCollector
from ..source import RawLayer
from .osm_extracts import Extract, iterate_tagged, iterate_ways

CATEGORY_KEYS = (
    "amenity", "shop", "tourism", "leisure", "office", "craft", "healthcare", "historic",
    "emergency", "public_transport",
)  # fmt: skip

type _Position = tuple[float, float]
# Its type, id, tags, and the longitude and latitude of its center.
type _Place = tuple[str, int, Mapping[str, str], _Position]


def read_places(path: Path, extracts: list[Extract], progress: Progress) -> RawLayer:
    """Take each node, way and multipolygon that has one of the `CATEGORY_KEYS`."""
    places: list[_Place] = []
    for node in iterate_tagged(extracts, osmium.osm.NODE, CATEGORY_KEYS):
        progress.raise_if_cancelled()
        places.append(("node", node.id, dict(node.tags), _find_center(_list_positions([node]))))
    shapes: dict[tuple[str, int], tuple[dict[str, str], list[int]]] = {}  # Tags, and way ids.
    for item in iterate_tagged(extracts, osmium.osm.WAY | osmium.osm.RELATION, CATEGORY_KEYS):
        if item.is_way():
            shapes["way", item.id] = dict(item.tags), [item.id]
        elif item.tags.get("type") == "multipolygon":
            way_ids = [member.ref for member in item.members if member.type == "w"]
            shapes["relation", item.id] = dict(item.tags), way_ids
    id_filter = osmium.filter.IdFilter(
        [way_id for _, way_ids in shapes.values() for way_id in way_ids if way_id > 0]
    )
    positions = {
        way.id: _list_positions(way.nodes) for way in iterate_ways(extracts, id_filter, progress)
    }
    for (osm_type, osm_id), (tags, way_ids) in shapes.items():
        vertices = [vertex for way_id in way_ids for vertex in positions.get(way_id, ())]
        places.append((osm_type, osm_id, tags, _find_center(vertices)))
    return _build_source(path, places)


def _list_positions(nodes: Iterable[Any]) -> list[_Position]:
    return [(node.lon, node.lat) for node in nodes if node.location.valid()]


def read_overpass_elements(path: Path, document: Mapping[str, Any]) -> RawLayer:
    """Take each element with tags, or every element if none has any, since a query chose them."""
    elements = document["elements"]
    node_positions = {item["id"]: _to_position(item) for item in elements if "lat" in item}
    tagged_elements = [item for item in elements if "tags" in item] or elements
    places = [
        (item["type"], item["id"], item.get("tags", {}), _locate_element(item, node_positions))
        for item in tagged_elements
    ]
    source = _build_source(path, places)
    if remark := document.get("remark"):
        source.notices.append(f"The server may have left out rows: {str(remark)[:200]}")
    return source


def _to_position(item: Mapping[str, Any]) -> _Position:
    return float(item["lon"]), float(item["lat"])


def _locate_element(item: Mapping[str, Any], node_positions: Mapping[int, _Position]) -> _Position:
    if "lat" in (located := item.get("center", item)):
        return _to_position(located)
    if box := item.get("bounds"):
        return _find_center([(box["minlon"], box["minlat"]), (box["maxlon"], box["maxlat"])])
    return _find_center([*filter(None, map(node_positions.get, item.get("nodes", ())))])


def _find_center(positions: Sequence[_Position]) -> _Position:
    """Find the center of the bounding box, as Overpass does for `out center`."""
    if not positions:
        return np.nan, np.nan
    lon, lat = zip(*positions, strict=True)
    return (min(lon) + max(lon)) / 2, (min(lat) + max(lat)) / 2


def _build_source(path: Path, places: Sequence[_Place]) -> RawLayer:
    """Build a row for each distinct place, with all of its tags in the JSON column `tags`."""
    places = [*{place[:2]: place for place in places}.values()]
    used_keys = [key for key in CATEGORY_KEYS if any(key in place[2] for place in places)]
    collector = RowCollector(path.name)
    collector.add_rows(
        [
            {"osm_type": osm_type, "osm_id": str(osm_id)}
            | {key: tags.get(key) for key in ("name", *used_keys)}
            | {"tags": tags}
            for osm_type, osm_id, tags, _ in places
        ]
    )
    lon, lat = np.array([place[3] for place in places], np.float64).reshape(-1, 2).T
    source = RawLayer(build_arrow_table(collector.build_columns()), crs="EPSG:4326")
    source.wkb = points_to_wkb(lon, lat)
    source.notices.append(f"Took the points of interest of {path.name}: {OSM_CREDIT}.")
    return source
