"""The layers that the user adds below or above the clusters, and their labels."""

import weakref
from typing import NamedTuple

import numpy as np
from PySide6.QtGui import QFont

from geodbscan.data.arrays import BoolArray, Float64Array
from geodbscan.data.arrow import decode_column, to_numpy
from geodbscan.data.layer import Layer
from geodbscan.data.times import to_python_compatible
from geodbscan.report.value_format import format_category
from geodbscan.runtime import LastValueCache

from ...state.overlays import Overlay
from ...state.projections import MapProjection
from ...state.shapes import ShapeArray
from ...theme import derive_font
from ..colors import LegendEntry, mix_colors
from ..label_placement import paint_labels, truncate_label
from ..point_styles import compute_default_dot_radius
from ..raster import DotStyle
from ..render_context import MapLayer, RenderContext, Scene, create_blank_image, get_pixel_array
from ..vector import ShapeStyle, apply_opacity

_MAX_CANDIDATE_COUNT = 300
_MAX_LABEL_COUNT = 60
_MIN_LABELED_SHAPE_PIXELS = 24


class _ProjectedLayer(NamedTuple):
    """A layer's geometries in map coordinates, one per row."""

    x: Float64Array
    y: Float64Array
    shapes: ShapeArray | None
    point_mask: BoolArray


_PROJECTION_CACHES: weakref.WeakKeyDictionary[Layer, LastValueCache] = weakref.WeakKeyDictionary()


def _get_projected_layer(layer: Layer, projection: MapProjection) -> _ProjectedLayer:
    def project_layer() -> _ProjectedLayer:
        x, y = layer.geometry.x, layer.geometry.y
        if projection.is_georeferenced and layer.projection:
            x, y = projection.project_points(*layer.lonlat[:2])
        shapes = None
        if not layer.geometry.has_only_points:
            shapes = ShapeArray.from_geometries(layer.to_shapes(), layer.projection, projection)
        point_mask = np.isfinite(x) & (
            True if shapes is None else np.diff(shapes.shape_offsets) == 0
        )
        return _ProjectedLayer(np.array(x), np.array(y), shapes, point_mask)

    return _PROJECTION_CACHES.setdefault(layer, LastValueCache()).get_or_compute(
        "map", project_layer, projection
    )


class OverlaysBelow(MapLayer):
    """The overlays below the clusters.

    This layer is the first on its image, so a cached copy is reused while only clusters change.
    """

    def paint(self, scene: Scene, context: RenderContext) -> None:
        overlays = [
            overlay
            for overlay in scene.overlays
            if overlay.is_visible and not overlay.is_above_clusters
        ]
        if not overlays:
            return

        def render_overlays() -> RenderContext:
            overlay_context = RenderContext(
                context.view, create_blank_image(context.view), context.progress
            )
            for overlay in overlays:
                _paint_overlay(overlay, scene, overlay_context)
            return overlay_context

        dependencies = overlays, context.view, scene.projected.projection, scene.theme
        cached_context = self.cache.get_or_compute("context", render_overlays, dependencies)
        get_pixel_array(context.image)[:] = get_pixel_array(cached_context.image)
        context.overlay_legend[:0] = cached_context.overlay_legend


class OverlaysAbove(MapLayer):
    """The overlays above the clusters."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        for overlay in scene.overlays:
            if overlay.is_visible and overlay.is_above_clusters:
                _paint_overlay(overlay, scene, context)


def _paint_overlay(overlay: Overlay, scene: Scene, context: RenderContext) -> None:
    x, y, shapes, point_mask = _get_projected_layer(overlay.layer, scene.projected.projection)
    theme = scene.theme
    color = mix_colors(overlay.color, "#ffffff", 0.2) if theme.is_dark else overlay.color
    if shapes:  # Strokes get thinner and lighter as more shapes are in view.
        log_count = np.log10(
            np.count_nonzero(shapes.compute_visible_sizes(context.view.bounds)) + 1
        )
        width = float(np.interp(log_count, [2, 4.5], [1.2, 0.6]))
        opacity = float(np.interp(log_count, [2, 4.5], [0.75, 0.45]))
        shape_style = ShapeStyle(apply_opacity(color, opacity), width, apply_opacity(color, 0.04))
        context.draw_shapes(shapes, None, [shape_style])
    dot_style = DotStyle(
        1.35 * compute_default_dot_radius(int(point_mask.sum())), color, theme.base
    )
    if point_mask.any():
        context.draw_dots(x, y, point_mask.astype(np.uint16), [dot_style])
    entry = LegendEntry(
        truncate_label(overlay.title), (dot_style._replace(radius=4.5),), is_line=bool(shapes)
    )
    context.overlay_legend.insert(0, entry)


class OverlayLabels(MapLayer):
    """The labels of the overlays. Upper overlays and larger shapes have priority."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        view = context.view
        theme = scene.theme
        projection = scene.projected.projection
        for overlay in reversed(scene.overlays):
            if not (overlay.is_visible and overlay.label_by):
                continue
            x, y, shapes, point_mask = _get_projected_layer(overlay.layer, projection)
            values = decode_column(overlay.layer.attributes[overlay.label_by])
            x, y = view.to_screen(x, y)
            pixel_sizes = (
                shapes.compute_visible_sizes(view.bounds) / view.scale
                if shapes
                else np.zeros(len(x))
            )
            eligible_mask = point_mask | (pixel_sizes > _MIN_LABELED_SHAPE_PIXELS)
            in_view_mask = (x > 0) & (x < view.width) & (y > 0) & (y < view.height)
            rows = np.flatnonzero(eligible_mask & to_numpy(values.is_valid()) & in_view_mask)
            rows = rows[np.argsort(-pixel_sizes[rows], kind="stable")[:_MAX_CANDIDATE_COUNT]]
            texts = (
                truncate_label(format_category(value))
                for value in to_python_compatible(values.take(rows)).to_pylist()
            )
            font = derive_font(QFont(), 0.92, bold=True)
            labels = (
                (x[row], y[row], text, font) for row, text in zip(rows, texts, strict=True) if text
            )
            paint_labels(
                context,
                labels,
                mix_colors(overlay.color, theme.text, 0.45),
                theme.land,
                anchor_offset=0 if shapes else 9,
                padding=1,
                max_count=_MAX_LABEL_COUNT,
            )
