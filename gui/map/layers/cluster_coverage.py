"""The screen area that clusters cover, which label placement avoids."""

import numpy as np

from geodbscan.data.arrays import AnyArray, Float64Array

from ...state.results import MapResult
from ..raster import DotStyle
from ..render_context import RenderContext, create_blank_image, get_pixel_array
from ..vector import ShapeStyle
from .outlines import get_outline_shapes
from .symbols import get_symbol_layout

_CELL_PIXELS = 4
_MASK_COLOR = "#000000"


def count_covered_cells(
    rects: Float64Array, map_result: MapResult, context: RenderContext
) -> AnyArray:
    """Count the grid cells under each of `rects` (4, n) that a cluster covers."""
    table = map_result.cache.get_or_compute(
        "coverage", lambda: _build_summed_area_table(map_result, context), context.view
    )
    cells = (rects // _CELL_PIXELS + [[0], [0], [1], [1]]).astype(np.int64)
    left, right = cells[::2].clip(0, table.shape[1] - 1)
    top, bottom = cells[1::2].clip(0, len(table) - 1)
    counts: AnyArray = (
        table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
    )
    return counts


def _build_summed_area_table(map_result: MapResult, context: RenderContext) -> AnyArray:
    """Count the cells above and left of each grid cell that a cluster covers."""
    progress = context.progress
    coarse_view = context.view._replace(pixel_ratio=1 / _CELL_PIXELS)
    mask_context = RenderContext(coarse_view, create_blank_image(coarse_view), progress)
    shape_styles = [ShapeStyle(_MASK_COLOR, _CELL_PIXELS, _MASK_COLOR)]
    outlines = get_outline_shapes(map_result, progress)
    mask_context.draw_shapes(outlines, map_result.visible_mask.astype(np.uint16), shape_styles)
    if shapes := map_result.projected.shapes:
        clustered_mask = np.append(map_result.visible_mask, False)[map_result.labels]
        mask_context.draw_shapes(shapes, clustered_mask.astype(np.uint16), shape_styles)
    symbols = get_symbol_layout(map_result, context.view, progress)
    dot_styles = [DotStyle(float(radius), _MASK_COLOR, _MASK_COLOR) for radius in symbols.radii]
    x, y = coarse_view.from_screen(symbols.x, symbols.y)
    mask_context.draw_dots(x, y, (symbols.size_levels + 1).astype(np.uint16), dot_styles)
    covered_mask = get_pixel_array(mask_context.image) > 0
    return np.pad(covered_mask.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
