"""The points as dots, and markers on the selected rows."""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor, QPen

from geodbscan.data.arrays import AnyArray, Int64Array
from geodbscan.data.palette import CLUSTER_COLORS
from geodbscan.project.display import COLOR_BY_CLUSTER, COLOR_BY_DENSITY, COLOR_BY_POINT_TYPE

from ...state.projected_points import estimate_count_in_bounds
from ..colors import LegendEntry, mix_colors, quantize_values
from ..point_styles import compute_default_dot_radius, compute_point_styles
from ..raster import DotStyle, StyleIndexArray, bin_points, compute_bin_margin, draw_binned_dots
from ..render_context import MapLayer, RenderContext, Scene, get_pixel_array, open_painter
from ..vector import MIN_SHAPE_PIXELS, ShapeStyle, apply_opacity

_MAX_RING_COUNT = 300  # A larger selection is marked with dots instead of rings.
_SELECTION_COLOR = "#ff2d95"
_MAX_SPARSE_POINT_COUNT = 5_000
_STACK_THRESHOLDS = (1, 2, 5, 10, 20, 50, 100)
_STACK_RADIUS_FACTORS = (1, 1.2, 1.5, 1.8, 2.2, 2.7, 3.3)
_LEVEL_COUNT = len(_STACK_THRESHOLDS)


class PointDots(MapLayer):
    """A dot for each point. A line or polygon larger than its dot is drawn as its geometry."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        display = scene.display
        if display.color_by == COLOR_BY_DENSITY:
            return
        projected = scene.projected
        map_result = scene.map_result
        theme = scene.theme
        view = context.view
        style_indices, dot_styles, legend = self.cache.get_or_compute(
            "point_styles",
            lambda: compute_point_styles(scene, context.progress),
            (projected, map_result, display, scene.selected_clusters.tobytes(), theme),
        )
        context.legend += legend
        # Dots grow as fewer are in view, until border and core points are distinguishable.
        visible_count = estimate_count_in_bounds(projected.x, projected.y, view.bounds)
        factor = round(compute_default_dot_radius(visible_count), 1) / compute_default_dot_radius(
            len(projected.x)
        )
        dot_styles = [dot._replace(radius=min(dot.radius * factor, 30)) for dot in dot_styles]
        if projected.shapes and not display.size_by:
            large_mask = (
                projected.shapes.compute_visible_sizes(view.bounds) > MIN_SHAPE_PIXELS * view.scale
            )
            has_polygons = projected.shapes.is_closed.any()
            shape_styles = [
                ShapeStyle(
                    apply_opacity(
                        mix_colors(dot.edge_color, theme.text, 0.3 if theme.is_dark else 0),
                        dot.opacity,
                    ),
                    0.9 if has_polygons else 1.8,
                    apply_opacity(dot.fill_color, 0.8 * dot.opacity),
                )
                for dot in dot_styles
            ]
            context.draw_shapes(projected.shapes, style_indices * large_mask, shape_styles)
            style_indices = style_indices * ~large_mask
            dot_styles = [dot._replace(radius=min(dot.radius, 2)) for dot in dot_styles]
        if display.size_by or projected.shapes or not map_result:
            context.draw_dots(projected.x, projected.y, style_indices, dot_styles)
        else:
            is_sparse = visible_count <= _MAX_SPARSE_POINT_COUNT
            _paint_graduated_dots(scene, context, style_indices, dot_styles, is_sparse)


def _paint_graduated_dots(
    scene: Scene,
    context: RenderContext,
    style_indices: StyleIndexArray,
    dot_styles: list[DotStyle],
    is_sparse: bool,
) -> None:
    """Paint dots sized by the point count of their pixel if `is_sparse`, else shaded by density."""
    x, y = scene.projected.x, scene.projected.y
    view = context.view
    theme = scene.theme
    # Other colors encode values.
    can_shade = scene.display.color_by in (
        COLOR_BY_CLUSTER,
        COLOR_BY_POINT_TYPE,
    )
    if not (is_sparse or can_shade):
        context.draw_dots(x, y, style_indices, dot_styles)
        return
    radius = dot_styles[-1].radius
    max_factor = _STACK_RADIUS_FACTORS[-1] if is_sparse else 1
    margin = compute_bin_margin(max(dot.radius for dot in dot_styles) * max_factor, view)
    style_grid, counts = bin_points(x, y, style_indices, view, margin, context.progress)
    occupied_pixels = np.flatnonzero(style_grid)
    base_style_indices = style_grid.ravel()[occupied_pixels]
    if is_sparse:
        stack_sizes = counts.ravel()[occupied_pixels]
        levels = np.searchsorted(_STACK_THRESHOLDS, stack_sizes, "right").clip(1) - 1
        graduated_styles = [
            dot._replace(radius=dot.radius * factor)
            for dot in dot_styles
            for factor in _STACK_RADIUS_FACTORS[::-1]
        ]
        if max_level := levels.max(initial=0):
            swatch = DotStyle(
                radius * _STACK_RADIUS_FACTORS[max_level], theme.noise, theme.muted_text
            )
            text = f"{_STACK_THRESHOLDS[max_level]:,} or more at one spot"
            context.legend.append(LegendEntry(text, (swatch,)))
        levels = _LEVEL_COUNT - 1 - levels  # Smaller dots are drawn on top.
    else:
        cell_size = max(round(1.5 * radius * view.pixel_ratio), 2)
        levels = _compute_density_levels(counts, occupied_pixels, cell_size)
        contrast_color = "#ffffff" if theme.is_dark else "#000000"
        densities = np.linspace(0, 1, _LEVEL_COUNT).tolist()
        graduated_styles = [
            _shade_dot(dot, density, contrast_color) for dot in dot_styles for density in densities
        ]
        swatch = DotStyle(4, CLUSTER_COLORS[2], CLUSTER_COLORS[2])
        swatches = tuple(_shade_dot(swatch, density, contrast_color) for density in (0, 0.5, 1))
        context.legend.append(LegendEntry("Fewer to more points", swatches))
    style_grid.ravel()[occupied_pixels] = 1 + (base_style_indices - 1) * _LEVEL_COUNT + levels
    draw_binned_dots(
        style_grid, graduated_styles, view, get_pixel_array(context.image), context.progress
    )


def _shade_dot(dot: DotStyle, density: float, contrast_color: str) -> DotStyle:
    """Blend `dot` toward `contrast_color` in proportion to `density`, from 0 to 1."""
    if dot.opacity < 1:  # Noise stays gray, and only its opacity changes.
        return dot._replace(opacity=dot.opacity * (0.5 + 0.6 * density))
    fraction = density * (0.15 if dot.is_faded else 0.66)
    return dot._replace(
        fill_color=mix_colors(dot.fill_color, contrast_color, fraction),
        edge_color=mix_colors(dot.edge_color, contrast_color, fraction),
    )


def _compute_density_levels(
    counts: AnyArray, occupied_pixels: Int64Array, cell_size: int
) -> AnyArray:
    """Compute a level for each of `occupied_pixels` from the points in its 3 x 3 grid cells.

    `occupied_pixels` holds flat indices into `counts`, and `cell_size` is in device pixels.
    """
    rows, columns = np.divmod(occupied_pixels, counts.shape[1])
    grid_width = counts.shape[1] // cell_size + 3
    grid_height = len(counts) // cell_size + 3
    cells = (rows // cell_size + 1) * grid_width + columns // cell_size + 1
    sums = np.bincount(cells, counts.ravel()[occupied_pixels], grid_height * grid_width)
    sums[1:-1] += sums[:-2] + sums[2:]
    neighborhood_counts = sums[cells - grid_width] + sums[cells] + sums[cells + grid_width]
    log_counts = np.log(np.maximum(neighborhood_counts, 1))
    sample = log_counts[:: len(log_counts) // 20_000 + 1]
    low, high = np.quantile(sample[sample > 0], [0.25, 0.998]) if sample.any() else (0, 1)
    # The minimum range keeps a uniform density from being stretched into spurious contrast.
    return quantize_values(log_counts, low, max(high, low + 2), _LEVEL_COUNT).astype(np.uint16)


class SelectedRows(MapLayer):
    """A ring or dot on each selected row."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        points = scene.projected.to_point_indices(scene.selected_rows)
        x, y = scene.projected.x[points], scene.projected.y[points]
        if len(points) > _MAX_RING_COUNT:
            dot_style = DotStyle(1.5, _SELECTION_COLOR, _SELECTION_COLOR)
            context.draw_dots(x, y, np.ones(len(points), np.uint16), [dot_style])
        elif len(points):
            with open_painter(context.image) as painter:
                for color, width in (("#ffffff", 4), (_SELECTION_COLOR, 2)):
                    painter.setPen(QPen(QColor(color), width))
                    for center in map(QPointF, *context.view.to_screen(x, y), strict=True):
                        painter.drawEllipse(center, 8, 8)
