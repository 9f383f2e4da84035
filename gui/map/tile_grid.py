"""The grid of XYZ tiles on the Web Mercator map, and the painting of a tile."""

import math

from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QImage, QPainter

from geodbscan.read.basemaps.tiles import MAX_ZOOM, TileIndex

from ..state.projections import WORLD_WIDTH, MapBounds
from ..theme import Theme
from .viewport import Viewport


def list_visible_tiles(view: Viewport, max_zoom: int = MAX_ZOOM) -> list[TileIndex]:
    """List the tiles that cover `view`. Columns are not wrapped, so world copies are distinct."""
    zoom = min(max(round(math.log2(WORLD_WIDTH / 256 / view.scale)), 0), max_zoom)
    west, south, east, north = (coordinate / WORLD_WIDTH * 2**zoom for coordinate in view.bounds)
    origin = 2**zoom / 2
    columns = range(math.floor(origin + west), math.ceil(origin + east))
    rows = range(max(math.floor(origin - north), 0), min(math.ceil(origin - south), 2**zoom))
    return [(zoom, column, row) for row in rows for column in columns]


def wrap_tile_column(tile: TileIndex) -> TileIndex:
    zoom, column, row = tile
    return zoom, column % 2**zoom, row


def _compute_tile_bounds(tile: TileIndex) -> MapBounds:
    zoom, column, row = tile
    size = WORLD_WIDTH / 2**zoom
    west = column * size - WORLD_WIDTH / 2
    north = WORLD_WIDTH / 2 - row * size
    return west, north - size, west + size, north


def paint_tile(
    painter: QPainter, view: Viewport, tile: TileIndex, image: QImage, source: QRectF, theme: Theme
) -> None:
    """Paint the part `source` of `image` at `tile`, muted so that the clusters stand out."""
    rect = view.to_screen_rect(_compute_tile_bounds(tile))
    target = QRectF(rect.topLeft().toPoint(), rect.bottomRight().toPoint())
    if theme.is_dark:
        image = image.copy()
        image.invertPixels()
    tint_color = QColor(theme.land)
    tint_color.setAlphaF(0.55 if theme.is_dark else 0.3)
    painter.drawImage(target, image, source)
    painter.fillRect(target, tint_color)


def decode_tile(content: bytes) -> QImage:
    """Decode a tile to shades of gray. The image is null if `content` is none."""
    image = QImage.fromData(content).convertToFormat(QImage.Format.Format_Grayscale8)
    return image.convertToFormat(QImage.Format.Format_RGB32)
