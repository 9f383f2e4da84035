"""The visible extent of the map, and conversions between map and screen coordinates."""

import math
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPolygonF

from geodbscan.data.arrays import Float64Array

from ..state.projections import MapBounds, MapProjection

ScreenRect = tuple[float, float, float, float]  # Left, top, right and bottom, in logical pixels.


class Viewport(NamedTuple):
    """An immutable center, scale and size in logical pixels."""

    x: float  # The center, in map units.
    y: float
    scale: float  # Map units per logical pixel.
    width: int
    height: int
    pixel_ratio: float = 1.0  # Device pixels per logical pixel.

    @property
    def bounds(self) -> MapBounds:
        """The visible extent, in map units."""
        half_width = self.scale * self.width / 2
        half_height = self.scale * self.height / 2
        return self.x - half_width, self.y - half_height, self.x + half_width, self.y + half_height

    @property
    def device_size(self) -> tuple[int, int]:
        """The width and height in device pixels, each at least 1."""
        return max(round(self.width * self.pixel_ratio), 1), max(
            round(self.height * self.pixel_ratio), 1
        )

    def to_screen[Number: (float, Float64Array)](
        self, x: Number, y: Number
    ) -> tuple[Number, Number]:
        """Convert map coordinates to logical pixels from the top left."""
        offset_x = (x - self.x) / self.scale
        offset_y = (y - self.y) / self.scale
        return self.width / 2 + offset_x, self.height / 2 - offset_y

    def from_screen[Number: (float, Float64Array)](
        self, x: Number, y: Number
    ) -> tuple[Number, Number]:
        """Convert logical pixels from the top left to map coordinates."""
        offset_x = x - self.width / 2
        offset_y = y - self.height / 2
        return self.x + offset_x * self.scale, self.y - offset_y * self.scale

    def to_map(self, screen_position: QPointF) -> tuple[float, float]:
        return self.from_screen(screen_position.x(), screen_position.y())

    def to_screen_rect(self, bounds: MapBounds) -> QRectF:
        """Convert `bounds` in map units to a rectangle in logical pixels."""
        west, south, east, north = bounds
        return QRectF(QPointF(*self.to_screen(west, north)), QPointF(*self.to_screen(east, south)))

    def pan_by_offset(self, offset: QPointF) -> Viewport:
        """Return a viewport whose content is shifted by `offset` logical pixels."""
        return self._replace(x=self.x - offset.x() * self.scale, y=self.y + offset.y() * self.scale)

    def zoom_to_scale(self, scale: float, anchor: QPointF) -> Viewport:
        """Return a viewport at `scale` with the same map position under the pixel `anchor`."""
        x, y = self.to_map(anchor)
        factor = scale / self.scale
        return self._replace(x=x + (self.x - x) * factor, y=y + (self.y - y) * factor, scale=scale)

    def fit_bounds(self, bounds: MapBounds, min_span: float, margin: float = 0.06) -> Viewport:
        """Return a viewport that shows `bounds`, and at least `min_span` map units on each axis.

        `margin` is the fraction of the viewport that is left empty on each side.
        """
        west, south, east, north = bounds
        x_scale = max(east - west, min_span) / max(self.width, 1)
        y_scale = max(north - south, min_span) / max(self.height, 1)
        scale = max(x_scale, y_scale) / (1 - 2 * margin)
        return self._replace(x=(west + east) / 2, y=(south + north) / 2, scale=scale)


def round_down_step(max_step: float) -> float:
    """Round `max_step` down to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(max_step))
    return max(digit * power for digit in (1, 2, 5) if digit * power <= max_step * (1 + 1e-9))


def compute_ground_resolution(view: Viewport, projection: MapProjection) -> float:
    """Compute the ground distance per logical pixel at the center of `view`."""
    return (
        projection.compute_ground_distance((view.x, view.y), (view.x + view.scale, view.y))
        or view.scale
    )


def to_screen_polyline(view: Viewport, x: Float64Array, y: Float64Array) -> QPolygonF:
    """Convert vertices in map coordinates to a polyline in logical pixels."""
    return QPolygonF([*map(QPointF, *view.to_screen(x, y), strict=True)])
