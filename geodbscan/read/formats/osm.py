"""Reader for the roads and the points of interest of an OpenStreetMap extract.

It uses libosmium. GDAL's driver drops ways without an error if they precede their nodes, or if
two extracts are concatenated.
"""

import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import pyarrow as pa
import shapely

from geodbscan_resources import OSM_CREDIT

from ...formatting import format_count
from ...runtime import Progress
from ...settings import ReadOptions
from ..registry import ROAD_LAYER
from ..source import LayerCandidate, RawLayer, build_corrupt_file_error, choose_layers
from .osm_extracts import FORMAT_NAME, Extract, iterate_tagged, iterate_ways, read_extracts
from .osm_places import CATEGORY_KEYS, read_places

# Values of the `highway` tag for a road that does not exist, or cannot be used.
_NON_ROADS = {
    "no", "proposed", "planned", "construction", "disused", "abandoned", "razed", "demolished",
    "dismantled", "removed",
}  # fmt: skip

_Position = tuple[float, float]


def read_osm(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    extracts = read_extracts(path)
    readers = {"places": read_places, ROAD_LAYER: _read_roads}
    try:
        names = [ROAD_LAYER]
        if options.layer != ROAD_LAYER:
            names = choose_layers(path, _list_layers(extracts), options.layer)
        return [replace(readers[name](path, extracts, progress), layer=name) for name in names]
    except (RuntimeError, osmium.InvalidLocationError) as error:
        raise build_corrupt_file_error(path, FORMAT_NAME, error) from None


def _list_layers(extracts: list[Extract]) -> dict[str, LayerCandidate]:
    """List both layers, whose rows are counted only if there is none."""
    has_places = any(iterate_tagged(extracts, osmium.osm.OBJECT, CATEGORY_KEYS))
    has_roads = any(iterate_tagged(extracts, osmium.osm.WAY, ["highway"]))
    return {
        "places": LayerCandidate(None if has_places else 0, "points of interest"),
        ROAD_LAYER: LayerCandidate(None if has_roads else 0, "lines of roads and paths"),
    }


def _read_roads(path: Path, extracts: list[Extract], progress: Progress) -> RawLayer:
    """Read each way with a `highway` tag as a line, whatever the order of the file's objects."""
    collector = _RoadCollector()
    for way in iterate_ways(extracts, osmium.filter.KeyFilter("highway"), progress):
        collector.add_way(way)
    if collector.has_negative_ids:
        collector.resolve_negative_ids(extracts, progress)
    source = collector.build_source()
    source.notices.insert(0, f"Took the roads and paths of {path.name}: {OSM_CREDIT}.")
    return source


class _RoadCollector:
    """An accumulator of the attributes and the geometry of roads, by way id."""

    def __init__(self) -> None:
        self._factory = osmium.geom.WKBFactory()
        self._tags: dict[int, tuple[str | None, str]] = {}
        self._wkb: dict[int, bytes] = {}
        # For the ways that libosmium cannot build: each node's position, or else its id.
        self._unresolved_nodes: dict[int, list[_Position | int]] = {}
        self._negative_positions: dict[int, _Position] = {}
        self.has_negative_ids = False

    def add_way(self, way: Any) -> None:
        highway = way.tags["highway"]
        if highway in _NON_ROADS:
            return
        way_id = way.id
        self._tags[way_id] = way.tags.get("name"), highway
        try:
            self._wkb[way_id] = bytes.fromhex(self._factory.create_linestring(way))
        except osmium.InvalidLocationError, RuntimeError:
            nodes = list(way.nodes)
            self._unresolved_nodes[way_id] = [
                (node.lon, node.lat) if node.location.valid() else node.ref for node in nodes
            ]
            self.has_negative_ids |= any(node.ref < 0 for node in nodes)

    def resolve_negative_ids(self, extracts: list[Extract], progress: Progress) -> None:
        """Look up the nodes that an editor added, which libosmium's index leaves out."""
        for extract in extracts:
            nodes: Any = osmium.FileProcessor(extract, osmium.osm.NODE)
            for node in nodes:
                progress.raise_if_cancelled()
                if node.id < 0 and node.location.valid():
                    self._negative_positions[node.id] = node.lon, node.lat

    def build_source(self) -> RawLayer:
        """Build the table of roads. A way is split where the extract lacks one of its nodes."""
        incomplete_count = 0
        for way_id, nodes in self._unresolved_nodes.items():
            positions = [
                self._negative_positions.get(node) if isinstance(node, int) else node
                for node in nodes
            ]
            incomplete_count += None in positions
            runs = [list(run) for is_known, run in itertools.groupby(positions, bool) if is_known]
            lines = [shapely.LineString(run) for run in runs if len(run) > 1]
            if lines:
                shape = lines[0] if len(lines) == 1 else shapely.MultiLineString(lines)
                self._wkb[way_id] = shapely.to_wkb(shape)
        way_ids = sorted(self._wkb)
        columns = {
            "osm_id": pa.array(np.array(way_ids, np.int64)).cast(pa.string()),
            "name": pa.array([self._tags[way_id][0] for way_id in way_ids], pa.string()),
            "highway": pa.array([self._tags[way_id][1] for way_id in way_ids], pa.string()),
        }
        wkb = pa.array([self._wkb[way_id] for way_id in way_ids], pa.large_binary())
        source = RawLayer(pa.table(columns), pa.chunked_array([wkb]), "EPSG:4326")
        if incomplete_count:
            source.notices.append(
                f"The extract lacks nodes of {format_count(incomplete_count, 'road')}, as at the "
                "edge "
                "of a clipped one. Only their remaining parts are used."
            )
        return source
