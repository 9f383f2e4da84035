"""The clusters of the previous result that have no successor."""

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor, QPen

from geodbscan.results.change_significance import get_gone_clusters, mark_significant_changes

from ...state.shapes import ShapeArray
from ..colors import LegendEntry
from ..raster import DotStyle
from ..render_context import MapLayer, RenderContext, Scene, open_painter

_MAX_OUTLINE_COUNT = 2000  # Of those in view, largest first.
_MIN_OUTLINE_PIXELS = 12  # A smaller outline cannot show dashes, and is drawn as a circle.


class GoneClusterOutlines(MapLayer):
    """Dashed outlines of the clusters that have disappeared by more than chance."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        map_result = scene.map_result
        if not (map_result and scene.tables and scene.display.show_outlines):
            return

        def project_shapes() -> ShapeArray | None:
            clusters = get_gone_clusters(map_result.store, context.progress)
            if clusters:
                clusters = clusters.take(
                    np.flatnonzero(mark_significant_changes(clusters.statistics))
                )
            if clusters is None or not len(clusters.shapes):
                return None
            return ShapeArray.from_geometries(
                clusters.shapes, map_result.result.layer.projection, map_result.projected.projection
            )

        shapes = map_result.cache.get_or_compute("gone_clusters", project_shapes)
        if shapes is None:
            return
        view = context.view
        color = scene.theme.text
        pixel_sizes = shapes.compute_visible_sizes(view.bounds) / view.scale
        outline_count = min(np.count_nonzero(pixel_sizes), _MAX_OUTLINE_COUNT)
        with open_painter(context.image) as painter:
            painter.setPen(QPen(QColor(color), 1.1, Qt.PenStyle.DashLine, Qt.PenCapStyle.FlatCap))
            for shape_index in np.argsort(-pixel_sizes)[:outline_count].tolist():
                if pixel_sizes[shape_index] < _MIN_OUTLINE_PIXELS:
                    center = view.to_screen_rect(tuple(shapes.bounds[shape_index])).center()
                    painter.drawEllipse(center, _MIN_OUTLINE_PIXELS / 2, _MIN_OUTLINE_PIXELS / 2)
                    continue
                for ring in shapes.list_rings(shape_index):
                    x, y = view.to_screen(*ring)
                    painter.drawPolyline([*map(QPointF, x, y, strict=True)])
        entry = LegendEntry(
            "A cluster that is gone", (DotStyle(1, color, color),), is_line=True, is_dashed=True
        )
        context.overlay_legend.insert(0, entry)
