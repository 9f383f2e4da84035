"""The user's basemap: the streets of an OpenStreetMap extract, or raster tiles."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from geodbscan.data.arrays import AnyArray
from geodbscan.data.arrow import to_numpy
from geodbscan.errors import GeodbscanError
from geodbscan.read.basemaps.loading import load_basemap
from geodbscan.read.basemaps.street_map import StreetMap
from geodbscan.read.basemaps.tiles import TileSource
from geodbscan_resources import OSM_CREDIT

from ...state.projections import MapProjection, MercatorProjection
from ...state.shapes import ShapeArray
from ..colors import mix_colors
from ..render_context import MapLayer, RenderContext, Scene, open_painter
from ..street_names import paint_street_names
from ..tile_grid import decode_tile, list_visible_tiles, paint_tile, wrap_tile_column
from ..vector import ShapeStyle
from ..viewport import compute_ground_resolution


class _RoadClass(NamedTuple):
    tags: str  # Values of `highway`, with or without "_link".
    width_meters: float
    min_pixels: float
    max_resolution: float  # In meters per pixel. At a coarser one it is not drawn.


# From minor to major, which is the order of drawing. The first takes every other tag.
_ROAD_CLASSES = (
    _RoadClass("", 1, 0.5, 2.5),
    _RoadClass("service track", 3, 0.6, 5),
    _RoadClass("residential unclassified living_street pedestrian road", 8, 0.7, 40),
    _RoadClass("tertiary secondary", 12, 1.1, 150),
    _RoadClass("primary trunk motorway", 15, 1.6, np.inf),
)
_MAX_ROAD_PIXELS = 16
_MIN_CASED_PIXELS = 2.4  # A narrower road is a plain line.
_WATER_COLOR = "#a9cbe3"
_PARK_COLOR = "#a8d39a"
_MAJOR_ROAD_COLOR = "#f3c96b"


class _ProjectedStreets(NamedTuple):
    extent: ShapeArray
    water: ShapeArray
    parks: ShapeArray
    roads: ShapeArray
    road_classes: AnyArray  # By road: an index into `_ROAD_CLASSES`.


class UserBasemap(MapLayer):
    def paint(self, scene: Scene, context: RenderContext) -> None:
        projection = scene.projected.projection
        if not (scene.basemap and projection.is_georeferenced):
            return
        try:
            basemap = load_basemap(scene.basemap, context.progress)
        except GeodbscanError:  # Whoever chose it has reported that, and the map must still draw.
            return
        if isinstance(basemap, StreetMap):
            streets = self.cache.get_or_compute(
                "streets", lambda: _project_streets(basemap, projection), (basemap, projection)
            )
            _paint_streets(streets, basemap.roads.attributes["name"], scene, context)
        elif isinstance(projection, MercatorProjection):
            _paint_tiles(basemap, scene, context)


def _project_streets(street_map: StreetMap, projection: MapProjection) -> _ProjectedStreets:
    roads = street_map.roads
    tags = pc.replace_substring(roads.attributes["highway"], "_link", "")
    road_classes = np.zeros(len(roads), np.uint16)
    for index, road_class in enumerate(_ROAD_CLASSES[1:], 1):
        road_classes[to_numpy(pc.is_in(tags, pa.array(road_class.tags.split())))] = index
    extent, water, parks, road_shapes = (
        ShapeArray.from_geometries(shapes, roads.projection, projection)
        for shapes in (
            np.array([street_map.extent]),
            street_map.water,
            street_map.parks,
            roads.to_shapes(),
        )
    )
    return _ProjectedStreets(extent, water, parks, road_shapes, road_classes)


def _paint_streets(
    streets: _ProjectedStreets, names: pa.ChunkedArray, scene: Scene, context: RenderContext
) -> None:
    if not streets.extent.compute_visible_sizes(context.view.bounds).any():
        return
    theme = scene.theme
    resolution = compute_ground_resolution(context.view, scene.projected.projection)
    strength = 0.18 if theme.is_dark else 0.55
    land_color = mix_colors(theme.land, theme.coast, 0.16)
    water_color = mix_colors(theme.land, _WATER_COLOR, 1.2 * strength)
    context.draw_shapes(streets.extent, None, [ShapeStyle(None, fill_color=land_color)])
    park_style = ShapeStyle(None, fill_color=mix_colors(theme.land, _PARK_COLOR, 0.8 * strength))
    context.draw_shapes(streets.parks, None, [park_style])
    context.draw_shapes(streets.water, None, [ShapeStyle(water_color, 1.5, water_color)])
    edge_color = mix_colors(theme.coast, theme.muted_text, 0.12)
    road_color = theme.coast if theme.is_dark else theme.base
    is_drawn = np.array([resolution <= entry.max_resolution for entry in _ROAD_CLASSES])
    widths = [
        np.clip(entry.width_meters / resolution, entry.min_pixels, _MAX_ROAD_PIXELS)
        for entry in _ROAD_CLASSES
    ]
    casings = [ShapeStyle(edge_color, width + (width >= _MIN_CASED_PIXELS)) for width in widths]
    casings[0] = ShapeStyle(mix_colors(land_color, edge_color, 0.6), min(widths[0], 1))
    style_indices = (streets.road_classes + 1) * is_drawn[streets.road_classes]
    context.draw_shapes(streets.roads, style_indices, casings)
    for index, width in enumerate(widths):
        if index and is_drawn[index] and width >= _MIN_CASED_PIXELS:
            is_major = index == len(widths) - 1
            color = mix_colors(road_color, _MAJOR_ROAD_COLOR, 0.6 * strength * is_major)
            class_mask = (streets.road_classes == index).astype(np.uint16)
            context.draw_shapes(streets.roads, class_mask, [ShapeStyle(color, width - 0.4)])
    priorities = np.where(is_drawn[streets.road_classes], streets.road_classes, 0)
    paint_street_names(streets.roads, names, priorities, resolution, theme, context)
    context.attributions.append(OSM_CREDIT)


def _paint_tiles(source: TileSource, scene: Scene, context: RenderContext) -> None:
    tiles = list_visible_tiles(context.view, source.max_zoom)
    if not tiles or tiles[0][0] < source.min_zoom:
        return
    contents = source.read_tiles([*map(wrap_tile_column, tiles)], context.progress)
    with open_painter(context.image) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for tile, content in zip(tiles, contents, strict=True):
            if content and not (image := decode_tile(content)).isNull():
                paint_tile(painter, context.view, tile, image, QRectF(image.rect()), scene.theme)
    if any(contents):
        context.attributions.append(source.attribution)
