"""The offline background: Natural Earth's land, or a coordinate grid for planar data."""

import functools
import itertools
import math
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QColor, QPainter, QPen

from geodbscan.data.arrow import to_numpy
from geodbscan.data.base_map import load_base_map_layer

from ...state.projections import WORLD_WIDTH, MercatorProjection, PolarProjection
from ...state.shapes import ShapeArray
from ...theme import Theme
from ..colors import mix_colors
from ..render_context import MapLayer, RenderContext, Scene, open_painter
from ..vector import ShapeStyle
from ..viewport import Viewport, compute_ground_resolution, round_down_step

# Meters per pixel at which the base map is transparent and opaque. Its coastlines are off by
# several hundred meters, so they would mislead at high zoom.
_FADE_RESOLUTIONS = (6.0, 22.0)


class BaseMap(MapLayer):
    """Land, lakes and borders, which fade out at high zoom."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        view = context.view
        projection = scene.projected.projection
        theme = scene.theme
        opacity = float(
            np.interp(compute_ground_resolution(view, projection), _FADE_RESOLUTIONS, [0, 1])
        )
        if not (opacity and projection.is_georeferenced):
            context.image.fill(QColor(theme.land))
            if not projection.is_georeferenced:
                with open_painter(context.image) as painter:
                    _paint_grid(painter, view, theme)
            return
        sea_color = mix_colors(theme.land, theme.sea, opacity)
        border_color = mix_colors(theme.land, theme.coast, opacity)
        context.image.fill(QColor(sea_color))
        context.attributions.append("Natural Earth")
        # Land has no stroke, which would show the cut at the antimeridian.
        styles = {
            "land": ShapeStyle(None, fill_color=theme.land),
            "lakes": ShapeStyle(None, fill_color=sea_color),
            "borders": ShapeStyle(border_color),
        }
        pole = projection.pole if isinstance(projection, PolarProjection) else 0
        if pole:
            world_copies = range(1)
        else:
            west, _, east, _ = view.bounds
            world_copies = range(round(west / WORLD_WIDTH), round(east / WORLD_WIDTH) + 1)
        for layer_name, world_copy in itertools.product(styles, world_copies):
            shifted_view = view._replace(x=view.x - world_copy * WORLD_WIDTH)
            shifted_context = replace(context, view=shifted_view)
            shifted_context.draw_shapes(_load_shapes(layer_name, pole), None, [styles[layer_name]])


@functools.cache
def _load_shapes(layer_name: str, pole: int) -> ShapeArray:
    """Load and project one base map layer. A `pole` of 0 selects Mercator.

    `tests/tools/pack_base_map.py` describes the file format.
    """
    table, lon, lat = load_base_map_layer(layer_name)
    ring_offsets = np.append(0, np.cumsum(to_numpy(pc.list_value_length(table["lon"]))))
    projection = PolarProjection(pole) if pole else MercatorProjection()
    x, y = projection.project_points(lon.clip(-180, 180 - 1e-9), lat)
    shape_indices = to_numpy(table["shape"])
    is_closed = layer_name != "borders"
    shapes = ShapeArray.from_rings(
        x, y, ring_offsets, shape_indices, shape_indices[-1] + 1, is_closed
    )
    if pole:  # A shape around the opposite pole would cover the whole map.
        max_lat = np.maximum.reduceat(pole * lat, ring_offsets[shapes.shape_offsets[:-1]])
        shapes.bounds[max_lat < -20] = np.nan
    return shapes


def _paint_grid(painter: QPainter, view: Viewport, theme: Theme) -> None:
    spacing = round_down_step(150 * view.scale)
    west, south, east, north = view.bounds
    for is_vertical, low, high in ((True, west, east), (False, south, north)):
        for line_index in range(math.ceil(low / spacing), math.floor(high / spacing) + 1):
            coordinate = line_index * spacing
            x, y = (round(pixel) + 0.5 for pixel in view.to_screen(coordinate, coordinate))
            painter.setPen(QPen(QColor(theme.sea), 1))
            painter.drawLine(
                QLineF(x, 0, x, view.height) if is_vertical else QLineF(0, y, view.width, y)
            )
            if is_vertical and x > view.width - 60:  # The label would be clipped.
                continue
            painter.setPen(QColor(theme.muted_text))
            text_origin = QPointF(x + 4, 14) if is_vertical else QPointF(4, y - 4)
            painter.drawText(text_origin, f"{coordinate:,.12g}")
