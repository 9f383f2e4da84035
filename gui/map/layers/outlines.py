"""Cluster outlines."""

import numpy as np

from geodbscan.data.arrays import BoolArray
from geodbscan.results.geometry import get_outlines
from geodbscan.results.outlines.hulls import OutlineRings
from geodbscan.runtime import Progress

from ...state.projections import WORLD_WIDTH, MapProjection
from ...state.results import MapResult
from ...state.shapes import ShapeArray
from ..colors import compute_cluster_color_mapping, get_color_statistic
from ..render_context import MapLayer, RenderContext, Scene
from ..vector import ShapeStyle, apply_opacity

_MIN_OUTLINE_PIXELS = 9  # A smaller outline would be hidden under its dots.


def get_outline_shapes(map_result: MapResult, progress: Progress) -> ShapeArray:
    """Get the cached outline of each cluster in map coordinates.

    An outline that is not a simple ring in this projection has NaN bounds.
    """

    def project_own_outlines() -> ShapeArray:
        outlines = get_outlines(map_result.store, progress)
        return project_outlines(outlines.rings, outlines.is_global, map_result.projected.projection)

    return map_result.cache.get_or_compute("outlines", project_own_outlines)


def project_outlines(
    rings: OutlineRings, is_global: BoolArray, projection: MapProjection
) -> ShapeArray:
    """Project `rings` to a shape for each entry of `is_global`."""
    x, y = projection.project_rings(rings.x, rings.y, rings.starts)
    shapes = ShapeArray.from_rings(x, y, rings.starts, rings.clusters, len(is_global), True)
    if projection.is_georeferenced:
        open_mask = np.abs(x[rings.starts[:-1]] - x[rings.starts[1:] - 1]) > WORLD_WIDTH / 2
        shapes.bounds[rings.clusters[open_mask]] = np.nan
    shapes.bounds[is_global] = np.nan
    return shapes


class ClusterOutlines(MapLayer):
    """Translucent cluster polygons, with the selected ones highlighted."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        map_result = scene.map_result
        if not (
            map_result
            and scene.tables
            and scene.display.show_outlines
            and len(map_result.color_indices)
        ):
            return
        theme = scene.theme
        view = context.view
        outlines = get_outline_shapes(map_result, context.progress)
        color_indices, colors, _ = compute_cluster_color_mapping(
            map_result, scene.display, theme, context.progress
        )
        stroke_opacity = 0.27 if len(scene.selected_clusters) else 0.8
        fill_opacity = 0.05 if len(scene.selected_clusters) else 0.13
        if get_color_statistic(scene.display, map_result):
            fill_opacity *= 4
        styles = [
            ShapeStyle(apply_opacity(color, stroke_opacity), 1, apply_opacity(color, fill_opacity))
            for color in colors
        ]
        selected_styles = [
            ShapeStyle(theme.text, 1.6, apply_opacity(color, 0.13)) for color in colors
        ]
        large_mask = outlines.compute_visible_sizes(view.bounds) >= _MIN_OUTLINE_PIXELS * view.scale
        style_indices = (1 + color_indices) * large_mask
        style_indices[scene.selected_clusters] = (
            1 + color_indices[scene.selected_clusters] + len(colors)
        )
        style_indices = (style_indices * map_result.visible_mask).astype(np.uint16)
        context.draw_shapes(outlines, style_indices, styles + selected_styles)
