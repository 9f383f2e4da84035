"""The lines of a network that each cluster covers."""

import numpy as np
import shapely

from ..data.arrays import AnyArray
from ..runtime import Progress
from .geometry import get_footprint
from .outlines.layer_crs import LayerCRS
from .store import ResultStore, StoredValue


@StoredValue
def get_stretches(store: ResultStore, progress: Progress) -> AnyArray | None:
    """Get a MultiLineString for each cluster in the layer's CRS, or None without a network."""
    footprint = get_footprint(store, progress)
    if not (footprint and footprint.paths):
        return None
    paths = footprint.paths
    prepared = store.prepared
    vertices = np.column_stack(
        LayerCRS(prepared).project_points(*prepared.to_positions(paths.x, paths.y))
    )
    order = np.argsort(paths.clusters, kind="stable")
    stretches = np.full(store.cluster_count, shapely.MultiLineString())
    segments = shapely.linestrings(vertices[paths.ends[order]])
    shapely.multilinestrings(segments, indices=paths.clusters[order], out=stretches)
    return stretches
