"""A preview of the eps neighborhood of a map position: a circle, or the reachable streets."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QWidget

from geodbscan.runtime import Progress

from ..state.results import MapResult
from ..state.tasks import TaskRunner
from ..theme import Theme
from .layers.roads import project_road_segments
from .render_context import RenderContext, create_blank_image
from .vector import ShapeStyle
from .viewport import Viewport, to_screen_polyline


class _StreetRequest(NamedTuple):
    map_result: MapResult
    view: Viewport
    theme: Theme
    map_position: tuple[float, float]


class RadiusPreview:
    """The radius preview. Streets are searched and rendered on a worker, and appear when ready."""

    def __init__(self, canvas: QWidget) -> None:
        self._canvas = canvas
        self._runner = TaskRunner(canvas)
        self._last_request: _StreetRequest | None = None
        self.rendered_streets: tuple[Viewport, QImage] | None = None

    def paint(
        self,
        painter: QPainter,
        map_result: MapResult,
        view: Viewport,
        position: QPointF,
        theme: Theme,
    ) -> None:
        """Paint the eps neighborhood of `position`, which is in logical pixels."""
        if not map_result.store.input.search.has_circular_reach:
            self._request_streets(_StreetRequest(map_result, view, theme, view.to_map(position)))
            if self.rendered_streets:
                rendered_view, image = self.rendered_streets
                if rendered_view == view:
                    painter.drawImage(QPointF(), image)
        elif radius := map_result.store.ground_eps:
            x, y = map_result.projected.projection.build_circle(*view.to_map(position), radius)
            if np.ptp(y) < 20 * view.scale * view.height:
                for color, width in _get_strokes(theme):
                    painter.setPen(QPen(QColor(color), width))
                    painter.drawPolyline(to_screen_polyline(view, x, y))

    def _request_streets(self, request: _StreetRequest) -> None:
        def show_image(image: QImage) -> None:
            self.rendered_streets = request.view, image
            self._canvas.update()

        if request != self._last_request:
            self._last_request = request
            self._runner.submit(
                lambda progress: _render_streets(request, progress), show_image, interrupt=False
            )


def _get_strokes(theme: Theme) -> list[tuple[str, float]]:
    """Get the color and width of the halo, then of the line on top of it."""
    return [(theme.base, 3.0), (theme.text, 1.2)]


def _render_streets(request: _StreetRequest, progress: Progress) -> QImage:
    map_result, view, theme, map_position = request
    prepared = map_result.store.prepared
    context = RenderContext(view, create_blank_image(view), progress)
    if map_result.store.input.distance.is_available:
        x, y = np.reshape(map_result.projected.projection.unproject_point(*map_position), (2, 1))
        if (
            prepared.is_georeferenced
            and not prepared.metric.surface.is_curved
            and prepared.layer.projection
        ):
            x, y = prepared.layer.projection.from_lonlat(x, y)
        if np.isfinite(x + y).all():
            radius = map_result.store.eps or 0
            segments = map_result.store.input.search.trace_reach(x[0], y[0], radius, progress)
            street_shapes = project_road_segments(segments, 1, map_result.projected)
            for color, width in _get_strokes(theme):
                context.draw_shapes(street_shapes, None, [ShapeStyle(color, 1.7 * width)])
    return context.image
