"""Bounding volume hierarchies: k-d forests of boxes. A box is a row as in `KDForest.boxes`."""

import numpy as np

from ..data.arrays import AnyArray, Float64Array, Int32Array
from ..runtime import Progress
from .jit import inline_kernel, kernel, to_int64
from .kd_tree import KDForest, TraversalStack, build_forest

# Start columns of a box's optional parts. A slab is a unit normal with the minimum and maximum
# offset along it. An oriented box is a center and three half axes.
SLAB_COLUMN = 8
ORIENTED_BOX_COLUMN = 13


def index_boxes(
    boxes: Float64Array,
    order: Int32Array,
    group_sizes: AnyArray,
    time_eps: float | None,
    progress: Progress,
) -> KDForest:
    """Build a tree for each consecutive group of `boxes[order]`, as sized by `group_sizes`."""
    centers = np.empty((3 if time_eps is None else 4, len(order)))
    _compute_centers(boxes, order, centers)
    forest = build_forest(centers, order, group_sizes, time_eps or 0.0, 0.0, progress)
    _expand_node_boxes(forest, boxes)
    return forest._replace(coords=np.empty((3, 0)))


@kernel
def _compute_centers(boxes: Float64Array, order: Int32Array, centers: Float64Array) -> None:
    """Write the centers of `boxes[order]` into `centers`, which is (axes, len(order))."""
    for i in range(len(order)):
        for axis in range(len(centers)):
            centers[axis, i] = (boxes[order[i], axis] + boxes[order[i], 4 + axis]) / 2


@inline_kernel
def _expand_box(
    boxes: Float64Array, node: int, inner_boxes: Float64Array, inner_index: int
) -> None:
    """Expand `boxes[node]` on the spatial axes to contain `inner_boxes[inner_index]`."""
    for axis in range(3):
        boxes[node, axis] = min(boxes[node, axis], inner_boxes[inner_index, axis])
        boxes[node, 4 + axis] = max(boxes[node, 4 + axis], inner_boxes[inner_index, 4 + axis])


@kernel
def _expand_node_boxes(forest: KDForest, boxes: Float64Array) -> None:
    """Expand each node to contain its `boxes`, not just their centers. Nodes are in preorder."""
    for node in range(len(forest.node_ranges) - 1, -1, -1):
        if forest.node_ranges[node, 2]:
            _expand_box(forest.boxes, node, forest.boxes, node + 1)
            _expand_box(forest.boxes, node, forest.boxes, to_int64(forest.node_ranges[node, 2]))
        else:
            for i in range(forest.node_ranges[node, 0], forest.node_ranges[node, 1]):
                _expand_box(forest.boxes, node, boxes, to_int64(forest.order[i]))


@inline_kernel
def project_oriented_box(
    a_boxes: Float64Array, a: int, b_boxes: Float64Array, b: int
) -> tuple[float, float]:
    """Project the oriented box of `b_boxes[b]` onto the slab normal of `a_boxes[a]`."""
    center = 0.0
    radius = 0.0
    for vector in range(4):
        projection = 0.0
        for axis in range(3):
            projection += (
                a_boxes[a, SLAB_COLUMN + axis] * b_boxes[b, ORIENTED_BOX_COLUMN + 3 * vector + axis]
            )
        if vector:
            radius += abs(projection)
        else:
            center = projection
    return center - radius, center + radius


@inline_kernel
def compute_squared_box_distance(
    a_boxes: Float64Array, a: int, b_boxes: Float64Array, b: int, time_eps: float
) -> float:
    """Compute a lower bound of the squared distance between `a_boxes[a]` and `b_boxes[b]`.

    Returns infinity if their time ranges are more than `time_eps` apart.
    """
    x = max(a_boxes[a, 0] - b_boxes[b, 4], b_boxes[b, 0] - a_boxes[a, 4], 0.0)
    y = max(a_boxes[a, 1] - b_boxes[b, 5], b_boxes[b, 1] - a_boxes[a, 5], 0.0)
    z = max(a_boxes[a, 2] - b_boxes[b, 6], b_boxes[b, 2] - a_boxes[a, 6], 0.0)
    is_within_time = max(a_boxes[a, 3] - b_boxes[b, 7], b_boxes[b, 3] - a_boxes[a, 7]) <= time_eps
    squared_distance: float = x * x + y * y + z * z
    if a_boxes.shape[1] > SLAB_COLUMN and b_boxes.shape[1] > ORIENTED_BOX_COLUMN:
        low, high = project_oriented_box(a_boxes, a, b_boxes, b)
        slab_distance = max(
            a_boxes[a, SLAB_COLUMN + 3] - high, low - a_boxes[a, SLAB_COLUMN + 4], 0.0
        )
        squared_distance = max(squared_distance, slab_distance * slab_distance)
    return squared_distance if is_within_time else np.inf


@inline_kernel
def find_next_leaf_for_box(
    forest: KDForest,
    stack: TraversalStack,
    depth: int,
    query_boxes: Float64Array,
    query_index: int,
    squared_radius: float,
    time_eps: float,
) -> tuple[int, int]:
    """Continue a traversal to the next leaf within `squared_radius` of a query box.

    The nearer child is visited first. Returns the leaf, or -1 at the end, and the stack's depth.
    """
    while depth:
        depth -= 1
        node = to_int64(stack.nodes[depth])
        distance = stack.squared_distances[depth]
        while distance <= squared_radius:
            near_child = node + 1
            far_child = to_int64(forest.node_ranges[node, 2])
            if not far_child:
                return node, depth
            distance = compute_squared_box_distance(
                forest.boxes, near_child, query_boxes, query_index, time_eps
            )
            far_distance = compute_squared_box_distance(
                forest.boxes, far_child, query_boxes, query_index, time_eps
            )
            if far_distance < distance:
                near_child, far_child = far_child, near_child
                distance, far_distance = far_distance, distance
            stack.nodes[depth] = far_child
            stack.squared_distances[depth] = far_distance
            depth += far_distance <= squared_radius
            node = near_child
    return -1, 0
