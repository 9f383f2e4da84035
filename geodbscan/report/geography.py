"""What a report's maps may show of the clusters: their outlines, or else their zones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Float64Array
from ..results.disclosure.zones import ContextCells, to_outline_rings
from ..results.geometry import compute_center_positions, get_outlines
from ..results.outlines.hulls import OutlineRings
from .context import ReportContext


class ReportGeography(NamedTuple):
    """In the coordinates of `PreparedPoints.positions`. Arrays are by label."""

    rings: OutlineRings
    is_global: BoolArray
    x: Float64Array  # The centers. NaN for a cluster that the report leaves out.
    y: Float64Array
    # Under disclosure control it stands for the rows, of which no map may then show one.
    context_cells: ContextCells | None = None


def build_geography(context: ReportContext, labels: Sequence[int]) -> ReportGeography:
    store = context.store
    if not (publication := context.publication):
        outlines = get_outlines(store, context.progress)
        centers = compute_center_positions(store, context.progress)
        return ReportGeography(outlines.rings, outlines.is_global, *centers)
    indices = np.unique(np.array(labels, np.int64))
    zones = publication.get_zones(indices.tolist())
    x, y = np.full((2, store.cluster_count), np.nan)
    x[indices], y[indices] = publication.compute_centers(indices.tolist())
    is_global = np.zeros(store.cluster_count, np.bool_)
    return ReportGeography(
        to_outline_rings(zones, indices), is_global, x, y, publication.grid.build_context()
    )
