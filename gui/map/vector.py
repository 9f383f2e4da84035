"""Line and polygon rasterization.

QPainter would need one Python call per shape, and clips coordinates far outside the image poorly.
Polygons are filled by a prefix sum, along each row, of the signed area that edges cut from pixels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geodbscan.data.arrays import Float64Array, Int64Array
from geodbscan.engine.jit import inline_kernel, kernel, to_int64
from geodbscan.runtime import CPU_COUNT, Progress, run_in_chunks

from ..state.shapes import ShapeArray
from .raster import PixelArray, StyleIndexArray, composite_over
from .viewport import Viewport

_MIN_SEGMENT_PIXELS = 0.7  # A vertex closer than this to the previous one is skipped.
MIN_SHAPE_PIXELS = 2.5  # A smaller line or polygon is drawn as a dot.


class ShapeStyle(NamedTuple):
    """The stroke and fill of a shape. Colors use Qt's notation: #rrggbb or #aarrggbb."""

    stroke_color: str | None
    stroke_width: float = 1.0
    fill_color: str | None = None


def apply_opacity(color: str, opacity: float) -> str:
    """Convert `color` to #aarrggbb with `opacity`, from 0 to 1."""
    return f"#{round(255 * opacity):02x}{color[-6:]}"


def to_premultiplied_argb(color: str | None) -> int:
    """Convert `color` to a premultiplied ARGB integer. None is transparent."""
    alpha, *channels = bytes.fromhex(color[1:].rjust(8, "f")) if color else (0, 0, 0, 0)
    return int.from_bytes([alpha, *(channel * alpha // 255 for channel in channels)])


def draw_shapes(
    shapes: ShapeArray,
    style_indices: StyleIndexArray | None,
    shape_styles: Sequence[ShapeStyle],
    view: Viewport,
    pixels: PixelArray,
    progress: Progress,
) -> None:
    """Draw `shapes` onto `pixels`. Style index `n` is `shape_styles[n - 1]`; 0 is hidden.

    If `style_indices` is None, all shapes use the first style.
    """
    width, height = view.device_size
    pixels_per_unit = view.pixel_ratio / view.scale
    west = view.x - width / 2 / pixels_per_unit
    north = view.y + height / 2 / pixels_per_unit
    colors = np.array(
        [
            (to_premultiplied_argb(style.fill_color), to_premultiplied_argb(style.stroke_color))
            for style in shape_styles
        ]
    )
    stroke_widths = np.array([style.stroke_width * view.pixel_ratio for style in shape_styles])
    if style_indices is None:
        style_indices = np.ones(len(shapes.bounds), np.uint16)

    def draw_band(start: int, stop: int) -> None:
        signed_areas = np.zeros((stop - start, width + 2), np.float32)
        transform = west, north - start / pixels_per_unit, pixels_per_unit
        band_pixels = pixels[start:stop]
        _rasterize_shapes(
            shapes, style_indices, colors, stroke_widths, transform, signed_areas, band_pixels
        )

    band_height = max(-(-height // (2 * CPU_COUNT)), 64)
    run_in_chunks(draw_band, height, progress, band_height, band_height)


@inline_kernel
def _blend_pixel(pixels: PixelArray, row: int, column: int, color: int, coverage: float) -> None:
    """Composite the premultiplied `color`, scaled by `coverage` from 0 to 1, over one pixel."""
    weight = int(coverage * 256)
    pixel_index = np.uint32(row), np.uint32(column)
    source = ((color & 0xFF00FF) * weight >> 8 & 0xFF00FF) | (
        (color >> 8 & 0xFF00FF) * weight & 0xFF00FF00
    )
    pixels[pixel_index] = composite_over(source, to_int64(pixels[pixel_index]))


@inline_kernel
def _accumulate_edge(
    signed_areas: NDArray[np.float32], x0: float, y0: float, x1: float, y1: float
) -> None:
    """Add the contribution of one polygon edge to `signed_areas` (height, width + 2).

    A part left of the image is clamped to the left border. A part right of it covers no pixel.
    """
    sign = 1.0
    width = signed_areas.shape[1] - 2
    if y0 > y1:
        sign = -1.0
        x0, x1 = x1, x0
        y0, y1 = y1, y0
    top = max(y0, 0.0)
    bottom = min(y1, len(signed_areas))
    if top >= bottom:
        return
    slope = (x1 - x0) / (y1 - y0)
    for row in range(int(top), math.ceil(bottom)):
        upper_y = max(top, row)
        lower_y = min(bottom, row + 1)
        upper_x = x0 + (upper_y - y0) * slope
        lower_x = x0 + (lower_y - y0) * slope
        left = min(upper_x, lower_x)
        right = max(upper_x, lower_x)
        signed_height = sign * (lower_y - upper_y)
        if right <= 0 or left >= width:
            signed_areas[row, 0 if right <= 0 else width] += signed_height
            continue
        x_span = right - left + 1e-9
        signed_areas[row, 0] += signed_height * max(-left, 0.0) / x_span
        signed_areas[row, width] += signed_height * max(right - width, 0.0) / x_span
        for column in range(int(max(left, 0.0)), min(int(min(right, width)), width - 1) + 1):
            start_x = max(left, column)
            stop_x = min(right + 1e-9, column + 1)
            height_in_pixel = signed_height * (stop_x - start_x) / x_span
            midpoint_offset = (start_x + stop_x) / 2 - column
            signed_areas[row, column] += height_in_pixel * (1 - midpoint_offset)
            signed_areas[row, column + 1] += height_in_pixel * midpoint_offset


@inline_kernel
def _stroke_segment(
    pixels: PixelArray, x0: float, y0: float, x1: float, y1: float, width: float, color: int
) -> None:
    """Draw an antialiased segment of `width` pixels.

    It steps along the major axis, so that consecutive segments do not overlap.
    """
    is_steep = abs(y1 - y0) > abs(x1 - x0)
    minor_size, major_size = pixels.shape
    if is_steep:
        x0, y0 = y0, x0
        x1, y1 = y1, x1
        minor_size, major_size = major_size, minor_size
    if x0 > x1:
        x0, x1 = x1, x0
        y0, y1 = y1, y0
    if (
        x0 >= major_size
        or x1 <= max(x0, 0.0)
        or min(y0, y1) > minor_size + width
        or max(y0, y1) < -width
    ):
        return
    slope = (y1 - y0) / (x1 - x0)
    half_thickness = width / 2 * math.sqrt(1 + slope * slope)
    for major_index in range(int(max(x0, 0.0)), math.ceil(min(x1, major_size))):
        major_coverage = min(x1, major_index + 1) - max(x0, major_index)
        center = y0 + (min(max(major_index + 0.5, x0), x1) - x0) * slope
        low = max(center - half_thickness, 0.0)
        high = min(center + half_thickness, minor_size)
        for minor_index in range(int(min(low, minor_size)), math.ceil(max(high, 0.0))):
            coverage = major_coverage * (min(high, minor_index + 1) - max(low, minor_index))
            row = major_index if is_steep else minor_index
            column = minor_index if is_steep else major_index
            _blend_pixel(pixels, row, column, color, coverage)


@kernel
def _rasterize_shapes(
    shapes: ShapeArray,
    style_indices: StyleIndexArray,
    colors: Int64Array,
    stroke_widths: Float64Array,
    transform: tuple[float, float, float],
    signed_areas: NDArray[np.float32],
    pixels: PixelArray,
) -> None:
    """Blend each shape over `pixels` (height, width), in order.

    `style_indices` has one value per shape. `colors` is (styles, 2), for fill and stroke.
    `transform` is the map position of the top left corner and the pixels per map unit.
    `signed_areas` is (height, width + 2), and all zeros before and after each shape.
    """
    height, width = pixels.shape
    west, north, pixels_per_unit = transform
    for shape_index in range(len(style_indices)):
        top = (north - shapes.bounds[shape_index, 3]) * pixels_per_unit
        bottom = (north - shapes.bounds[shape_index, 1]) * pixels_per_unit
        left = (shapes.bounds[shape_index, 0] - west) * pixels_per_unit
        right = (shapes.bounds[shape_index, 2] - west) * pixels_per_unit
        if not (
            style_indices[shape_index]
            and bottom > -8
            and top < height + 8
            and right > -8
            and left < width + 8
        ):
            continue
        fill_color = colors[style_indices[shape_index] - 1, 0]
        stroke_color = colors[style_indices[shape_index] - 1, 1]
        stroke_width = stroke_widths[style_indices[shape_index] - 1]
        size = max(right - left, bottom - top)
        if size < 1:
            if 0 <= top < height and 0 <= left < width:
                coverage = max(size, 0.4) if stroke_color else size * size
                _blend_pixel(pixels, int(top), int(left), stroke_color or fill_color, coverage)
            continue
        for is_stroke_pass in range(0 if fill_color else 1, 2 if stroke_color else 1):
            has_area = False
            for ring in range(
                shapes.shape_offsets[shape_index], shapes.shape_offsets[shape_index + 1]
            ):
                if not (is_stroke_pass or shapes.is_closed[ring]):
                    continue
                has_area = not is_stroke_pass
                first_vertex = shapes.ring_offsets[ring]
                last_vertex = shapes.ring_offsets[ring + 1] - 1
                x0 = (shapes.x[first_vertex] - west) * pixels_per_unit
                y0 = (north - shapes.y[first_vertex]) * pixels_per_unit
                for vertex in range(first_vertex + 1, last_vertex + 1):
                    x1 = (shapes.x[vertex] - west) * pixels_per_unit
                    y1 = (north - shapes.y[vertex]) * pixels_per_unit
                    if vertex < last_vertex and abs(x1 - x0) + abs(y1 - y0) < _MIN_SEGMENT_PIXELS:
                        continue
                    if is_stroke_pass:
                        _stroke_segment(pixels, x0, y0, x1, y1, stroke_width, stroke_color)
                    else:
                        _accumulate_edge(signed_areas, x0, y0, x1, y1)
                    x0, y0 = x1, y1
            if has_area:
                _fill_polygon(
                    signed_areas,
                    pixels,
                    fill_color,
                    max(top, 0.0),
                    min(bottom, height),
                    max(left, 0.0),
                    min(right, width),
                )


@inline_kernel
def _fill_polygon(
    signed_areas: NDArray[np.float32],
    pixels: PixelArray,
    color: int,
    top: float,
    bottom: float,
    left: float,
    right: float,
) -> None:
    """Blend `color` by the row prefix sums of `signed_areas`, and reset those areas to zero."""
    width = pixels.shape[1]
    for row in range(int(top), math.ceil(bottom)):
        signed_coverage = 0.0
        for column in range(min(int(left), width), min(max(int(right), 0) + 2, width + 2)):
            signed_coverage += signed_areas[row, column]
            signed_areas[row, column] = 0
            if abs(signed_coverage) > 0.004 and column < width:
                _blend_pixel(pixels, row, column, color, min(abs(signed_coverage), 1.0))
