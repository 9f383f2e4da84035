"""Proportional symbols for the clusters that are too small to see at the current scale."""

from typing import NamedTuple

import numpy as np

from geodbscan.data.arrays import AnyArray, Float64Array
from geodbscan.data.arrow import to_float64
from geodbscan.report.value_format import format_statistic
from geodbscan.results.geometry import get_extents
from geodbscan.runtime import Progress
from geodbscan.settings.units import round_to_significant_digits

from ...state.results import MapResult
from ..colors import LegendEntry, compute_cluster_color_mapping, fade_color, is_colored_per_cluster
from ..raster import DotStyle
from ..render_context import MapLayer, RenderContext, Scene
from ..vector import MIN_SHAPE_PIXELS
from ..viewport import Viewport

_SIZE_LEVEL_COUNT = 8


class SymbolLayout(NamedTuple):
    """The position and size of each cluster, in logical pixels."""

    x: Float64Array
    y: Float64Array
    extent_radii: (
        Float64Array  # From the center to the farthest member, or to the edge of the symbol.
    )
    size_levels: AnyArray  # Indices into `radii`, or -1 for a cluster without a symbol.
    radii: Float64Array  # One per size level.
    max_count: float  # The point count or weight that the largest radius represents.


def get_symbol_layout(map_result: MapResult, view: Viewport, progress: Progress) -> SymbolLayout:
    """Get the symbol layout for `view`, which is cached until `view` changes."""

    def compute_layout() -> SymbolLayout:
        store = map_result.store
        projection = map_result.projected.projection
        extents = get_extents(store, progress)
        surface = store.prepared.positions.surface
        x, y = projection.project_points(*surface.to_surface_coordinates(*extents.centers))
        extent_radii = (
            np.sqrt(extents.squared_radii) * projection.compute_scale_factor(y) / view.scale
        )
        x, y = view.to_screen(x, y)
        counts = to_float64(
            map_result.result.cluster_table.get_column(store.settings.size_column, progress)
        )
        in_view_mask = (
            map_result.visible_mask & (x > 0) & (x < view.width) & (y > 0) & (y < view.height)
        )
        if _has_visible_shapes(map_result, view):
            in_view_mask[:] = False
        small_mask = in_view_mask & (extent_radii < 5)
        # Symbols shrink as their number grows, so that they do not hide the map.
        log_count = np.log10(small_mask.sum() + 1)
        max_radius = float(np.interp(log_count, [1, 2.5, 3.5, 4.5], [13, 11, 6, 2]))
        radii = np.linspace(max(max_radius / 3.2, 1.5), max_radius, _SIZE_LEVEL_COUNT)
        max_count = counts[in_view_mask].max(initial=1e-300)
        exact_radii = max_radius * np.sqrt(counts / max_count)  # Area is proportional to count.
        fractional_levels = np.interp(exact_radii, radii, np.arange(_SIZE_LEVEL_COUNT))
        size_levels = np.rint(fractional_levels).astype(np.int64)
        large_mask = extent_radii > np.maximum(radii[size_levels], min(5, max_radius))
        size_levels[~in_view_mask | large_mask] = -1
        extent_radii = np.maximum(extent_radii, radii[size_levels] * (size_levels >= 0))
        return SymbolLayout(x, y, extent_radii, size_levels, radii, max_count)

    return map_result.cache.get_or_compute("symbols", compute_layout, view)


def _has_visible_shapes(map_result: MapResult, view: Viewport) -> bool:
    """Check whether a typical line or polygon is large enough to show its cluster by itself."""
    shapes = map_result.projected.shapes
    if shapes is None:
        return False
    west, south, east, north = shapes.bounds[:: len(shapes.bounds) // 1000 + 1].T
    sizes = np.nan_to_num(np.maximum(east - west, north - south))
    return bool(np.median(sizes) > MIN_SHAPE_PIXELS * view.scale)


class ClusterSymbols(MapLayer):
    """A circle for each small cluster, with an area proportional to its point count or weight."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        map_result = scene.map_result
        display = scene.display
        if (
            not (map_result and len(map_result.color_indices))
            or not is_colored_per_cluster(map_result, display)
            or display.size_by
        ):
            return
        theme = scene.theme
        symbols = get_symbol_layout(map_result, context.view, context.progress)
        clusters = np.flatnonzero(symbols.size_levels >= 0)
        if not len(clusters):
            return
        color_indices, colors, _ = compute_cluster_color_mapping(
            map_result, display, theme, context.progress
        )
        if len(scene.selected_clusters):
            selected_mask = np.isin(np.arange(len(color_indices)), scene.selected_clusters)
            color_indices = color_indices + len(colors) * selected_mask
            colors = [*(fade_color(color, theme) for color in colors), *colors]
        # Smaller symbols get higher style indices, so that they are drawn on top.
        dot_styles = [
            DotStyle(float(radius), color, theme.base, 0.92)
            for radius in symbols.radii[::-1]
            for color in colors
        ]
        reversed_levels = _SIZE_LEVEL_COUNT - 1 - symbols.size_levels[clusters]
        style_indices = 1 + reversed_levels * len(colors) + color_indices[clusters]
        x, y = context.view.from_screen(symbols.x[clusters], symbols.y[clusters])
        context.draw_dots(x, y, style_indices.astype(np.uint16), dot_styles)

        legend_radius = symbols.radii[symbols.size_levels.max()]
        legend_count = round_to_significant_digits(
            symbols.max_count * (legend_radius / symbols.radii[-1]) ** 2
        )
        weight_column = map_result.result.settings.weight
        count_text = format_statistic(legend_count if weight_column else round(legend_count))
        text = (
            f"Cluster of about {count_text} {weight_column or map_result.result.layer.noun.plural}"
        )
        context.legend.append(
            LegendEntry(text, (DotStyle(legend_radius, theme.noise, theme.base),))
        )
