"""The roads, water and parks of an OpenStreetMap extract."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ...data.arrays import AnyArray
from ...data.layer import Layer
from ...runtime import Progress
from ...settings import ReadOptions
from ..load import read_layer
from ..registry import ROAD_LAYER
from ..source import build_corrupt_file_error

_WATER_TAGS = (
    ("natural", "water"), ("natural", "bay"), ("waterway", "riverbank"), ("waterway", "dock"),
    ("landuse", "reservoir"), ("landuse", "basin"),
)  # fmt: skip
_PARK_TAGS = (
    ("leisure", "park"), ("leisure", "garden"), ("leisure", "nature_reserve"), ("natural", "wood"),
    ("landuse", "forest"), ("landuse", "grass"), ("landuse", "cemetery"),
    ("landuse", "recreation_ground"),
)  # fmt: skip
_STREAM_TAGS = ("waterway", "river"), ("waterway", "canal"), ("waterway", "stream")
_COAST_TAG = "natural", "coastline"
_COAST_OFFSET_DEGREES = 1e-7  # OpenStreetMap's precision.


@dataclass(frozen=True, eq=False)
class StreetMap:
    """Shapely geometries in longitude and latitude."""

    roads: Layer  # With the columns `name` and `highway`.
    water: AnyArray  # Areas, and the lines of streams.
    parks: AnyArray
    extent: Any  # The box in which the extract is complete enough to replace a coarser coast.


def read_street_map(path: Path, progress: Progress) -> StreetMap:
    from ..formats.osm_extracts import read_extracts

    roads = read_layer(path, ReadOptions(layer=ROAD_LAYER), progress)
    extent = shapely.box(*shapely.total_bounds(roads.to_shapes()))
    shapes: dict[str, list[Any]] = {"water": [], "parks": [], "coast": []}
    try:
        for extract in read_extracts(path):
            _collect_shapes(extract, shapes, progress)
    except RuntimeError as error:
        raise build_corrupt_file_error(path, "an OpenStreetMap extract", error) from None
    water = [*shapes["water"], *build_sea(shapes["coast"], extent)]
    return StreetMap(roads, np.array(water, object), np.array(shapes["parks"], object), extent)


def _collect_shapes(extract: Any, shapes: dict[str, list[Any]], progress: Progress) -> None:
    import osmium

    factory = osmium.geom.WKBFactory()
    area_filter = osmium.filter.TagFilter(*_WATER_TAGS, *_PARK_TAGS)
    objects: Any = (
        osmium.FileProcessor(extract)
        .with_areas(area_filter)
        .with_filter(osmium.filter.TagFilter(*_WATER_TAGS, *_PARK_TAGS, *_STREAM_TAGS, _COAST_TAG))
    )
    for item in objects:
        progress.raise_if_cancelled()
        tags = {(tag.k, tag.v) for tag in item.tags}
        if item.is_area() and tags.intersection(_WATER_TAGS + _PARK_TAGS):
            with contextlib.suppress(RuntimeError):  # A clipped extract has broken rings.
                area = shapely.from_wkb(factory.create_multipolygon(item))
                shapes["water" if tags.intersection(_WATER_TAGS) else "parks"].append(area)
        elif item.is_way() and tags.intersection((*_STREAM_TAGS, _COAST_TAG)):
            vertices = [(node.lon, node.lat) for node in item.nodes if node.location.valid()]
            if len(vertices) > 1 and "tunnel" not in item.tags:
                shapes["coast" if _COAST_TAG in tags else "water"].append(
                    shapely.LineString(vertices)
                )


def build_sea(coastlines: list[Any], extent: Any) -> list[Any]:
    """Build the polygons of the sea within `extent`. It lies to the right of each coastline.

    A coastline that ends inside `extent`, as in a clipped extract, goes on to its nearest edge.
    """
    if not coastlines:
        return []
    lines = shapely.get_parts(
        shapely.line_merge(shapely.multilinestrings(coastlines), directed=True)
    )
    open_lines = lines[~shapely.is_closed(lines)]
    ends = np.append(shapely.get_point(open_lines, 0), shapely.get_point(open_lines, -1))
    ends = ends[shapely.contains(extent, ends)]
    outer_ring = extent.buffer(_COAST_OFFSET_DEGREES, join_style="mitre").exterior
    network = shapely.union_all([extent.exterior, *lines, *shapely.shortest_line(ends, outer_ring)])
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(network)))
    vertices, line_indices = shapely.get_coordinates(lines, return_index=True)
    positions = vertices[:, 0] + 1j * vertices[:, 1]
    steps = np.diff(positions)
    is_segment = (np.diff(line_indices) == 0) & (steps != 0)
    middles = (positions[:-1] + steps / 2)[is_segment]
    right_offsets = -1j * _COAST_OFFSET_DEGREES * steps[is_segment] / np.abs(steps[is_segment])
    tree = shapely.STRtree(faces)

    def count_by_face(probes: AnyArray) -> AnyArray:
        face_indices = tree.query(shapely.points(probes.real, probes.imag), "within")[1]
        return np.bincount(face_indices, minlength=len(faces))

    is_sea = count_by_face(middles + right_offsets) > 2 * count_by_face(middles - right_offsets)
    return [*faces[is_sea]]
