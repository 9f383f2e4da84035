"""Rendering of the map layers into images on a worker thread, and compositing of the result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter

from geodbscan.runtime import LastValueCache, Progress

from .decorations import paint_attribution, paint_legend, paint_scale_bar
from .layers import BACKGROUND_LAYERS, FOREGROUND_LAYERS
from .render_context import MapLayer, RenderContext, Scene, create_blank_image
from .tiles import TileLoader
from .viewport import ScreenRect, Viewport


class Frame(NamedTuple):
    """A rendered scene. Street map tiles are painted between `background` and `foreground`."""

    scene: Scene
    view: Viewport
    background: RenderContext
    foreground: RenderContext


class MapRenderer:
    """The map layers, with a cache of the last background."""

    def __init__(self, foreground_layers: Sequence[type[MapLayer]] = FOREGROUND_LAYERS) -> None:
        self._background_layers = [layer_class() for layer_class in BACKGROUND_LAYERS]
        self._foreground_layers = [layer_class() for layer_class in foreground_layers]
        self._cache = LastValueCache()

    def render_frame(
        self,
        scene: Scene,
        view: Viewport,
        progress: Progress,
        occupied_rects: Sequence[ScreenRect] = (),
    ) -> Frame:
        """Render `scene`, with the last background if it fits. Labels avoid `occupied_rects`."""

        def render_layers(layers: list[MapLayer]) -> RenderContext:
            context = RenderContext(view, create_blank_image(view), progress)
            context.occupied_rects += occupied_rects
            for layer in layers:
                layer.paint(scene, context)
            return context

        dependencies = view, scene.projected.projection, scene.theme, scene.basemap, occupied_rects
        background = self._cache.get_or_compute(
            "background", lambda: render_layers(self._background_layers), dependencies
        )
        return Frame(scene, view, background, render_layers(self._foreground_layers))


def paint_frame(
    painter: QPainter,
    frame: Frame,
    view: Viewport,
    tile_loader: TileLoader | None,
    show_legend: bool = True,
) -> None:
    """Composite `frame`, the tiles and the decorations, on screen or in a report.

    If `frame.view` differs from `view`, the frame is translated and scaled to match.
    """
    theme = frame.scene.theme
    attributions = [*frame.background.attributions, *frame.foreground.attributions]
    if frame.view != view:
        painter.fillRect(QRectF(0, 0, view.width, view.height), QColor(theme.land))
    target: Any = QPointF() if frame.view == view else view.to_screen_rect(frame.view.bounds)
    painter.drawImage(target, frame.background.image)
    if tile_loader and tile_loader.server:
        tile_loader.paint(painter, view, theme)
        attributions.insert(0, tile_loader.server.attribution)
    painter.drawImage(target, frame.foreground.image)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    if show_legend:
        paint_legend(
            painter, view, frame.foreground.legend + frame.foreground.overlay_legend, theme
        )
    paint_scale_bar(painter, view, frame.scene.projected.projection, theme)
    paint_attribution(painter, view, " · ".join(dict.fromkeys(attributions)), theme)
