"""The road segments that each cluster occupies."""

import numpy as np

from geodbscan.neighbors.search import LineSegments
from geodbscan.results.geometry import get_footprint

from ...state.projected_points import ProjectedPoints
from ...state.shapes import ShapeArray
from ..colors import compute_cluster_color_mapping
from ..render_context import MapLayer, RenderContext, Scene
from ..vector import ShapeStyle, apply_opacity


def project_road_segments(
    segments: LineSegments, cluster_count: int, projected: ProjectedPoints
) -> ShapeArray:
    """Project `segments` to map coordinates, as one shape per cluster."""
    order = np.argsort(segments.clusters, kind="stable")
    vertex_indices = segments.ends[order].ravel()
    ring_offsets = 2 * np.arange(len(order) + 1)
    x, y = projected.prepared.to_positions(segments.x[vertex_indices], segments.y[vertex_indices])
    x, y = projected.projection.project_rings(x, y, ring_offsets)
    return ShapeArray.from_rings(x, y, ring_offsets, segments.clusters[order], cluster_count, False)


class ClusterRoads(MapLayer):
    """Road segments in their cluster's color, with the selected clusters highlighted."""

    def paint(self, scene: Scene, context: RenderContext) -> None:
        map_result = scene.map_result
        if not (
            map_result
            and scene.tables
            and scene.display.show_outlines
            and len(map_result.color_indices)
        ):
            return

        def project_roads() -> ShapeArray | None:
            footprint = get_footprint(map_result.store, context.progress)
            segments = footprint and footprint.paths
            return segments and project_road_segments(
                segments, map_result.store.cluster_count, map_result.projected
            )

        if shapes := map_result.cache.get_or_compute("roads", project_roads):
            color_indices, colors, _ = compute_cluster_color_mapping(
                map_result, scene.display, scene.theme, context.progress
            )
            opacity = 0.35 if len(scene.selected_clusters) else 0.9
            styles = [ShapeStyle(apply_opacity(color, opacity), 3) for color in colors]
            selected_styles = [ShapeStyle(color, 4) for color in colors]
            style_indices = (1 + color_indices) * map_result.visible_mask
            style_indices[scene.selected_clusters] += len(colors)
            context.draw_shapes(shapes, style_indices.astype(np.uint16), styles + selected_styles)
