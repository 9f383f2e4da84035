"""The color that a table shows beside a cluster."""

from geodbscan.runtime import Progress

from ..state.document import Document
from .colors import compute_cluster_color_mapping, is_colored_per_cluster


def get_cluster_color(document: Document, label: int) -> str | None:
    """Get the color of the cluster `label` on the map, or None if the map gives it no one color."""
    map_result = document.map_result
    display = document.display
    if not (map_result and 0 <= label < len(map_result.visible_mask)):
        return None
    if not (map_result.visible_mask[label] and is_colored_per_cluster(map_result, display)):
        return None
    color_indices, colors, _ = map_result.cache.get_or_compute(
        "swatches",
        lambda: compute_cluster_color_mapping(map_result, display, document.theme, Progress()),
        (display.color_by, document.theme),
    )
    return colors[int(color_indices[label])]
