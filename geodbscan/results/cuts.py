"""The side of a cut on which each point lies."""

from collections.abc import Sequence

import numpy as np
import shapely

from ..data.arrays import BoolArray, Float64Array
from ..settings.edits import Cut

# Of the closing arc of a line's half-plane, relative to the extent of the line and the points.
_ARC_RADIUS_FACTOR = 8
_ARC_VERTEX_COUNT = 9


def compute_side_mask(
    cut: Cut, x: Float64Array, y: Float64Array, is_georeferenced: bool
) -> BoolArray:
    """Mark the points inside the polygons of `cut`, or on one side of its line.

    Edges are straight in the given coordinates. A ring inside another is a hole.
    """
    side_mask = np.zeros(len(x), np.bool_)
    for path in cut.paths:
        vertices = np.array(path)
        west, east = vertices[:, 0].min(), vertices[:, 0].max()
        path_x = x - 360 * np.round((x - (west + east) / 2) / 360) if is_georeferenced else x
        polygon = shapely.Polygon(_close_line(vertices, path_x, y) if cut.shape == "line" else path)
        inside_mask = shapely.intersects_xy(polygon, path_x, y)
        if is_georeferenced and cut.shape == "polygon" and east - west > 360:  # Around a pole.
            for shift in (-360, 360):
                inside_mask |= shapely.intersects_xy(polygon, path_x + shift, y)
        side_mask ^= inside_mask
    return side_mask


def compute_side_masks(
    cuts: Sequence[Cut], x: Float64Array, y: Float64Array, is_georeferenced: bool
) -> BoolArray:
    """Compute the side (points, cuts) of each point for each of `cuts`."""
    masks = [compute_side_mask(cut, x, y, is_georeferenced) for cut in cuts]
    return np.array(masks, np.bool_).reshape(len(cuts), len(x)).T


def _close_line(vertices: Float64Array, x: Float64Array, y: Float64Array) -> Float64Array:
    """Extend both ends of a line far past the points `x`, `y`, and join them by an arc."""
    path = vertices[:, 0] + 1j * vertices[:, 1]
    path = path[np.append(True, np.diff(path) != 0)]
    center = path[0]
    extent = max(np.abs(path - center).max(), np.abs(x + 1j * y - center).max())
    directions = path[[-1, 0]] - path[[-2, 1]]
    ends = path[[-1, 0]] + _ARC_RADIUS_FACTOR * extent * directions / np.abs(directions)
    start_angle, stop_angle = np.angle(ends - center)
    angles = np.linspace(start_angle, stop_angle, _ARC_VERTEX_COUNT)
    arc = center + _ARC_RADIUS_FACTOR * extent * np.exp(1j * angles)
    ring = np.concatenate([path, ends[:1], arc, ends[1:]])
    return np.column_stack([ring.real, ring.imag])
