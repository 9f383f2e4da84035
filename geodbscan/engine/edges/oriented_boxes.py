"""Oriented bounds for long diagonal features, whose axis-aligned boxes all overlap.

They are extra columns of a box, which tighten the distance bound of two boxes that both have them.
"""

import numpy as np

from ...data.arrays import Float64Array
from ..bvh import ORIENTED_BOX_COLUMN, SLAB_COLUMN, project_oriented_box
from ..jit import kernel, to_int64
from ..kd_tree import KDForest
from ..segments import SegmentIndex

# Oriented boxes are worth their cost above this ratio of total box area to the area of the extent.
_MIN_OVERLAP_RATIO = 32
_RELATIVE_TOLERANCE = 1e-14  # Relative to the largest coordinate.


def add_oriented_boxes(boxes: Float64Array, segments: SegmentIndex) -> Float64Array:
    """Append a slab and an oriented box to each row of `boxes`, if the boxes overlap heavily."""
    squared_diagonals = np.square(boxes[:, 4:7] - boxes[:, :3]).sum(axis=1)
    extent = boxes[:, 4:7].max(axis=0, initial=-np.inf) - boxes[:, :3].min(axis=0, initial=np.inf)
    if squared_diagonals.sum() <= _MIN_OVERLAP_RATIO * np.square(extent).sum():
        return boxes
    starts, stops, _ = segments.tree.node_ranges[segments.tree.roots].T
    feature_ids = np.repeat(np.arange(len(boxes)), stops - starts)
    vertices = segments.vertices[segments.endpoints[:, 0]]
    offsets = vertices - vertices[starts][feature_ids]
    farthest_vertices = np.lexsort((np.square(offsets).sum(axis=1), feature_ids))[stops - 1]
    axes = _build_frames(vertices[starts], offsets[farthest_vertices], segments.curvature)
    projections = np.einsum("vij,vj->vi", axes[feature_ids], vertices)
    low = np.minimum.reduceat(projections, starts)
    high = np.maximum.reduceat(projections, starts)
    # On the sphere, a shape is the hull of its vertices, scaled outward by at most this fraction.
    relative_sagittas = squared_diagonals * segments.curvature**2 / 4
    arc_tolerances = np.minimum(squared_diagonals * segments.curvature / 2, 1.0)
    margins = relative_sagittas[:, None] * np.maximum(-low, high) + arc_tolerances[:, None]
    margins += _RELATIVE_TOLERANCE * np.abs(vertices).max()
    margins[relative_sagittas > 0.25] = 2 * np.abs(vertices).max() + 1 / (segments.curvature or 1)
    low -= margins
    high += margins
    centers = np.einsum("fij,fi->fj", axes, (low + high) / 2)
    half_axes = axes * ((high - low) / 2)[:, :, None]
    return np.column_stack(
        [boxes, axes[:, 1], low[:, 1], high[:, 1], centers, *half_axes.swapaxes(0, 1)]
    )


def _build_frames(
    origins: Float64Array, directions: Float64Array, curvature: float
) -> Float64Array:
    """Build orthonormal axes (features, 3, 3): along each direction, across it, and upward."""
    upward = origins * curvature if curvature else np.tile([0.0, 0.0, 1.0], (len(origins), 1))
    # QR completes the basis where a direction is zero, as for a point.
    initial_axes = np.stack([directions, np.cross(upward, directions), upward], axis=2)
    return np.asarray(np.linalg.qr(initial_axes)[0].swapaxes(1, 2))


def add_node_slabs(forest: KDForest, ordered_boxes: Float64Array) -> KDForest:
    """Add a slab to each node, if `ordered_boxes`, which is in tree order, has oriented boxes."""
    if ordered_boxes.shape[1] <= ORIENTED_BOX_COLUMN:
        return forest
    node_boxes = np.column_stack(
        [forest.boxes, np.zeros((len(forest.boxes), ORIENTED_BOX_COLUMN - SLAB_COLUMN))]
    )
    forest = forest._replace(boxes=node_boxes)
    lengths = np.linalg.norm(ordered_boxes[:, 4:7] - ordered_boxes[:, :3], axis=1)
    _fit_slabs(forest, ordered_boxes, lengths)
    return forest


@kernel
def _fit_slabs(forest: KDForest, ordered_boxes: Float64Array, lengths: Float64Array) -> None:
    """Write each node's slab, which runs parallel to its longest feature."""
    for node in range(len(forest.node_ranges)):
        longest_feature = to_int64(forest.node_ranges[node, 0])
        for feature in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1]):
            if lengths[feature] > lengths[longest_feature]:
                longest_feature = feature
        for column in range(SLAB_COLUMN, SLAB_COLUMN + 3):
            forest.boxes[node, column] = ordered_boxes[longest_feature, column]
        slab_low = np.inf
        slab_high = -np.inf
        for feature in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1]):
            low, high = project_oriented_box(forest.boxes, node, ordered_boxes, feature)
            slab_low = min(slab_low, low)
            slab_high = max(slab_high, high)
        forest.boxes[node, SLAB_COLUMN + 3] = slab_low
        forest.boxes[node, SLAB_COLUMN + 4] = slab_high
