"""A heatmap of point density, independent of the clusters."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter

from geodbscan.project.display import COLOR_BY_DENSITY
from geodbscan.report.value_format import format_statistic
from geodbscan.settings.units import round_to_significant_digits

from ..colors import LegendEntry, interpolate_ramp
from ..raster import DotStyle, bin_points
from ..render_context import (
    MapLayer,
    RenderContext,
    Scene,
    create_blank_image,
    get_pixel_array,
    open_painter,
)
from ..vector import apply_opacity, to_premultiplied_argb
from ..viewport import compute_ground_resolution

_CELL_PIXELS = 2
_SIGMA_CELLS = 3.5
_GAMMA = 0.7  # Below 1, so that the highest peak does not take up most of the ramp.
# Low to high, in the light theme.
_COLOR_RAMP = ("#fcffa4", "#fca50a", "#dd513a", "#932667", "#420a68")


class Heatmap(MapLayer):
    """A Gaussian kernel density estimate, computed on a screen grid."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        if scene.display.color_by != COLOR_BY_DENSITY:
            return
        ramp = _COLOR_RAMP[::-1] if scene.theme.is_dark else _COLOR_RAMP
        max_density = paint_density(scene, context, ramp, 0.9)
        if max_density:
            _add_legend(scene, context, ramp, max_density)


def paint_density(
    scene: Scene,
    context: RenderContext,
    ramp: Sequence[str],
    max_opacity: float,
    cell_pixels: int = _CELL_PIXELS,
) -> float:
    """Paint the density of the points, and return the highest one for a grid cell."""
    projected = scene.projected
    view = context.view
    margin = round(3 * _SIGMA_CELLS)
    coarse_view = view._replace(pixel_ratio=1 / cell_pixels)
    weights = projected.prepared.points.weights
    style_indices = np.ones(len(projected.x), np.uint16)
    density = bin_points(
        projected.x, projected.y, style_indices, coarse_view, margin, context.progress, weights
    ).counts
    offsets = np.arange(-margin, margin + 1, dtype=np.float32)
    gaussian = np.exp(-0.5 * (offsets / _SIGMA_CELLS) ** 2)
    for _ in range(2):  # Separable convolution: each pass filters axis 0 and transposes.
        windows = sliding_window_view(density, len(gaussian), axis=0)
        density = np.einsum("rcw,w->cr", windows, gaussian / gaussian.sum())
    max_density = float(density.max())
    if not max_density:
        return 0
    palette = [
        to_premultiplied_argb(
            apply_opacity(interpolate_ramp(ramp, fraction), max_opacity * min(fraction / 0.3, 1))
        )
        for fraction in np.linspace(0, 1, 256).tolist()
    ]
    color_indices = (255 * (density / max_density) ** _GAMMA).astype(np.uint8)
    image = create_blank_image(coarse_view)
    get_pixel_array(image)[:] = np.array(palette, np.uint32)[color_indices]
    target = QRectF(0, 0, cell_pixels * image.width(), cell_pixels * image.height())
    target.moveCenter(QPointF(view.width / 2, view.height / 2))
    with open_painter(context.image) as painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, image)
    return max_density


def _add_legend(
    scene: Scene, context: RenderContext, ramp: Sequence[str], max_density: float
) -> None:
    projected = scene.projected
    view = context.view
    is_georeferenced = projected.projection.is_georeferenced
    quantity_name = projected.prepared.settings.weight or "Points"
    area_unit = "km²" if is_georeferenced else "square unit"
    cell_area = (_CELL_PIXELS * compute_ground_resolution(view, projected.projection)) ** 2
    max_density *= (1e6 if is_georeferenced else 1) / cell_area
    context.legend.append(LegendEntry(f"{quantity_name} per {area_unit}"))
    for fraction in (1, 0.75, 0.5, 0.25):
        color = interpolate_ramp(ramp, fraction)
        text = format_statistic(round_to_significant_digits(max_density * fraction ** (1 / _GAMMA)))
        context.legend.append(LegendEntry(text, (DotStyle(5, color, color),)))
