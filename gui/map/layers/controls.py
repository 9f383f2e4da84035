"""The control points of a case-control comparison."""

import numpy as np

from ...state.projected_points import estimate_count_in_bounds
from ..colors import LegendEntry
from ..point_styles import compute_default_dot_radius
from ..raster import DotStyle
from ..render_context import MapLayer, RenderContext, Scene


class ControlDots(MapLayer):
    """The controls, as pale dots under the cases."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        if scene.projected.control_positions and scene.display.show_controls:
            x, y = scene.projected.control_positions
            visible_count = estimate_count_in_bounds(x, y, context.view.bounds)
            radius = 0.7 * scene.display.point_size * compute_default_dot_radius(visible_count)
            dot_style = DotStyle(radius, scene.theme.control_point, scene.theme.control_point)
            context.draw_dots(x, y, np.ones(len(x), np.uint16), [dot_style])
            context.overlay_legend.insert(0, LegendEntry("Controls", (dot_style,)))
