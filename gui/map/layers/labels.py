"""Cluster labels: the rank and name beside each cluster, placed greedily in rank order."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPen

from geodbscan.data.arrays import Float64Array
from geodbscan.project.display import COLOR_BY_CLUSTER

from ...state.results import MapResult
from ...state.shapes import ShapeArray
from ...theme import derive_font
from ..colors import compute_cluster_color_mapping
from ..label_placement import truncate_label
from ..render_context import MapLayer, RenderContext, Scene, open_painter
from ..vector import apply_opacity
from ..viewport import ScreenRect, Viewport
from .cluster_coverage import count_covered_cells
from .outlines import get_outline_shapes
from .symbols import SymbolLayout, get_symbol_layout

_MAX_LABEL_COUNT = 60
_TOP_RANK_COUNT = 10  # These clusters in view are labeled regardless of their size.
_NONSIGNIFICANT_RANK_COUNT = 3  # Past these, a cluster that is not significant gets no label.
_MIN_EXTENT_PIXELS = 40  # From the center, for a cluster outside the top ranks.
_CANDIDATE_OFFSETS = np.array([5, 12, 22, 36, 56, 84])  # Pixels from the cluster's boundary.
_CANDIDATE_ANGLES = np.radians([-30, -150, 30, 150, 0, 180, -90, 90, -60, -120, 60, 120])


class _PlacedLabel(NamedTuple):
    rank_text: str
    name: str
    name_indent: float
    rect: ScreenRect
    boundary: Float64Array  # (2, n): the screen positions where the leader line may end.
    pen: QPen


class ClusterLabels(MapLayer):
    """Boxed labels with leader lines to their clusters."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        map_result = scene.map_result
        tables = scene.tables
        if not (
            map_result and tables and scene.display.show_labels and len(map_result.color_indices)
        ):
            return
        view = context.view
        theme = scene.theme
        symbols = get_symbol_layout(map_result, view, context.progress)
        outlines = get_outline_shapes(map_result, context.progress)
        x, y = symbols.x, symbols.y
        in_view_mask = (
            map_result.visible_mask & (x > 0) & (x < view.width) & (y > 0) & (y < view.height)
        )
        ranked_clusters = tables.ranked_clusters[in_view_mask[tables.ranked_clusters]]
        has_top_limit = bool(map_result.result.settings.top)
        eligible_mask = symbols.extent_radii[ranked_clusters] > _MIN_EXTENT_PIXELS
        eligible_mask[: _MAX_LABEL_COUNT if has_top_limit else _TOP_RANK_COUNT] = True
        if map_result.nonsignificant_mask is not None and not has_top_limit:
            lower_ranks = slice(_NONSIGNIFICANT_RANK_COUNT, None)
            eligible_mask[lower_ranks] &= ~map_result.nonsignificant_mask[
                ranked_clusters[lower_ranks]
            ]
        selected_mask = np.isin(ranked_clusters, scene.selected_clusters)
        clusters = np.append(
            ranked_clusters[selected_mask], ranked_clusters[eligible_mask & ~selected_mask]
        )
        color_indices, colors, _ = compute_cluster_color_mapping(
            map_result, scene.display, theme, context.progress
        )
        if scene.display.color_by != COLOR_BY_CLUSTER:
            # A pale ramp color is invisible as a thin line.
            colors = [theme.muted_text] * len(colors)
        regular_font = derive_font(QFont(), 0.9)
        bold_font = derive_font(QFont(), 0.9, bold=True)
        regular_metrics = QFontMetricsF(regular_font)
        bold_metrics = QFontMetricsF(bold_font)
        placed_labels = []
        for cluster in clusters[:_MAX_LABEL_COUNT].tolist():
            rank_text, _, full_name = tables.format_cluster_title(cluster).partition(" ")
            name = f"{truncate_label(full_name)} {tables.format_news(cluster)}".strip()
            name_indent = bold_metrics.horizontalAdvance(f"{rank_text} " if name else rank_text)
            width = name_indent + regular_metrics.horizontalAdvance(name) + 12
            height = bold_metrics.height() + 4
            boundary = _compute_boundary(map_result, outlines, symbols, cluster, view)
            center = x[cluster], y[cluster]
            if rect := _find_label_rect(context, map_result, center, boundary, width, height):
                left, top, right, bottom = rect
                context.occupied_rects.append((left - 2, top - 2, right + 2, bottom + 2))
                pen = QPen(QColor(colors[color_indices[cluster]]), 1.2)
                placed_labels.append(
                    _PlacedLabel(rank_text, name, name_indent, rect, boundary, pen)
                )
        with open_painter(context.image) as painter:
            for label in placed_labels:
                painter.setPen(label.pen)
                painter.drawLine(_compute_leader_line(label))
            painter.setBrush(QColor(apply_opacity(theme.base, 0.93)))
            for label in placed_labels:
                box = QRectF(QPointF(*label.rect[:2]), QPointF(*label.rect[2:]))
                painter.setPen(label.pen)
                painter.drawRoundedRect(box, 4, 4)
                painter.setPen(QColor(theme.text))
                for text, font, indent in (
                    (label.rank_text, bold_font, 6),
                    (label.name, regular_font, 6 + label.name_indent),
                ):
                    painter.setFont(font)
                    painter.drawText(
                        box.adjusted(indent, 0, 9, 0), Qt.AlignmentFlag.AlignVCenter, text
                    )
        if placed_labels and tables.attributions:
            context.attributions.append("GeoNames")


def _compute_leader_line(label: _PlacedLabel) -> QLineF:
    """Compute the shortest line from `label.rect` to a position in `label.boundary`."""
    left, top, right, bottom = label.rect
    boundary_x, boundary_y = label.boundary
    rect_x = boundary_x.clip(left, right)
    rect_y = boundary_y.clip(top, bottom)
    index = np.hypot(rect_x - boundary_x, rect_y - boundary_y).argmin()
    return QLineF(rect_x[index], rect_y[index], boundary_x[index], boundary_y[index])


def _compute_boundary(
    map_result: MapResult, outlines: ShapeArray, symbols: SymbolLayout, cluster: int, view: Viewport
) -> Float64Array:
    """Compute screen positions (2, n) along the outline of `cluster`, or around its symbol."""
    if symbols.size_levels[cluster] < 0 and np.isfinite(outlines.bounds[cluster, 0]):
        vertex_arrays = [outlines.get_vertices(cluster)]
        if shapes := map_result.projected.shapes:  # The outline may cover only their centroids.
            members = map_result.store.members.get_points(cluster)
            vertex_arrays += map(shapes.get_vertices, members[:: len(members) // 100 + 1].tolist())
        x, y = np.concatenate(vertex_arrays, axis=1)
        return np.array(view.to_screen(x, y))
    directions = np.array([np.cos(_CANDIDATE_ANGLES), np.sin(_CANDIDATE_ANGLES)])
    offset_x, offset_y = symbols.extent_radii[cluster] * directions
    return np.array([offset_x + symbols.x[cluster], offset_y + symbols.y[cluster]])


def _find_label_rect(
    context: RenderContext,
    map_result: MapResult,
    center: tuple[float, float],
    boundary: Float64Array,
    width: float,
    height: float,
) -> ScreenRect | None:
    """Find the free rectangle outside `boundary` with the lowest cost, or None if none is free.

    The cost adds the offset from `boundary` and the overlap with other clusters.
    """
    center_x, center_y = center
    cosines = np.cos(_CANDIDATE_ANGLES)
    sines = np.sin(_CANDIDATE_ANGLES)
    # In each direction, the label's center must clear the extents of both cluster and label.
    cluster_extents = (
        np.outer(cosines, boundary[0] - center_x) + np.outer(sines, boundary[1] - center_y)
    ).max(axis=1)
    label_extents = (np.abs(cosines) * width + np.abs(sines) * height) / 2
    distances = cluster_extents + _CANDIDATE_OFFSETS[:, None] + label_extents
    x = (center_x + cosines * distances).ravel()
    y = (center_y + sines * distances).ravel()
    rects = np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
    free_mask = context.compute_free_mask(rects)
    if not free_mask.any():
        return None
    overlap_counts = count_covered_cells(rects, map_result, context)
    offsets = np.repeat(_CANDIDATE_OFFSETS, len(_CANDIDATE_ANGLES))
    costs = np.where(free_mask, 1.5 * overlap_counts + offsets, np.inf)
    return tuple(rects[:, costs.argmin()].tolist())
