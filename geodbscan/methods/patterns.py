"""Patterns in the points that make a clustering mislead: an even spread, and a regular grid."""

import itertools
import math

import numpy as np
import shapely

from ..algorithms.dbscan import Dbscan
from ..data.arrays import AnyArray, Float64Array
from ..engine.point_set import PointSet
from ..neighbors.straight import StraightSearch
from ..preprocessing.metrics import PlanarMetric
from ..preprocessing.prepared import PreparedPoints
from ..runtime import Progress
from ..settings.units import EARTH_RADIUS
from .suggestions import sample_point_indices

_MIN_POINT_COUNT = 100  # Fewer points could be called even for lack of evidence.
_SAMPLE_SIZE = 5_000
_HULL_DENSITY_FACTOR = 1.3  # The land that holds the points is seldom all of their convex hull.
_EXPECTED_NEIGHBOR_COUNTS = (32, 2)  # In the wide and in the tight test disks.


def is_evenly_spread(prepared: PreparedPoints) -> bool:
    """Check that no disk holds more points than a Poisson process of this density would."""
    points = prepared.positions
    if len(points) < _MIN_POINT_COUNT:
        return False
    # Most data shows its dense disks in any few thousand rows, which spares a pass over all of it.
    step = len(points) // _SAMPLE_SIZE + 1
    if _has_dense_disk(_take_positions(points, np.arange(0, len(points), step))):
        return False
    return step == 1 or not _has_dense_disk(points)


def _take_positions(points: PointSet, rows: AnyArray) -> PointSet:
    return PointSet(points.x[rows], points.y[rows], points.surface)


def _has_dense_disk(points: PointSet) -> bool:
    area_per_point = _compute_hull_area(
        _take_positions(points, sample_point_indices(points, 4 * _SAMPLE_SIZE))
    ) / len(points)
    for expected in _EXPECTED_NEIGHBOR_COUNTS:
        radius = math.sqrt(expected * area_per_point / math.pi)
        min_samples = 1 + _find_poisson_threshold(
            _HULL_DENSITY_FACTOR * expected, 0.01 / len(points)
        )
        algorithm = Dbscan(radius, min_samples, "noise")
        if not radius or algorithm.fit(StraightSearch(points), Progress()).labels.max() >= 0:
            return True
    return False


def _find_poisson_threshold(mean: float, probability: float) -> int:
    """Find the lowest count above `mean` whose Poisson probability is under `probability`."""
    return next(
        count
        for count in itertools.count(math.ceil(mean))
        if count * math.log(mean) - mean - math.lgamma(count + 1) < math.log(probability)
    )


def _compute_hull_area(points: PointSet) -> float:
    """Compute the convex hull's area; on the sphere, in an equal-area projection."""
    plane_coordinates = np.array([points.x, points.y])
    if points.surface.is_curved:
        vectors = points.to_cartesian(np.arange(len(points), dtype=np.int32), Progress())[
            :, : len(points)
        ]
        mean = vectors.mean(axis=1)
        axes = np.linalg.qr(np.column_stack([mean, np.eye(3)]))[0].T
        radial, *tangential = axes @ vectors
        heights = radial * np.sign(axes[0] @ mean) / EARTH_RADIUS
        plane_coordinates = np.array(tangential) * np.sqrt(2 / np.maximum(1 + heights, 1e-9))
    return float(shapely.convex_hull(shapely.linestrings(*plane_coordinates)).area)


def find_pair_distances(prepared: PreparedPoints) -> tuple[Float64Array, float]:
    """Find sorted distances from some positions to their neighbors, in projected meters.

    Also return the distance up to which none is missing. There are none unless the projection's
    meters are true.
    """
    x = prepared.take_point_values(prepared.layer.geometry.x)
    y = prepared.take_point_values(prepared.layer.geometry.y)
    if not (meters_per_unit := PlanarMetric(prepared.layer.projection, x, y).meters_per_unit):
        return np.empty(0), 0.0
    distances = []
    max_complete_distance = np.inf
    for anchor in np.unique(np.array([1, 3, 5]) * len(x) // 6):
        squared_distances = np.square(x - x[anchor]) + np.square(y - y[anchor])
        nearby_indices = np.flatnonzero(
            squared_distances <= _find_kth_smallest(squared_distances, 1000)
        )
        offsets = (
            np.unique((x[nearby_indices] - x[anchor]) + 1j * (y[nearby_indices] - y[anchor]))
            * meters_per_unit
        )
        offsets = offsets[np.argsort(np.abs(offsets))]
        distances.append(np.abs(offsets[:20, None] - offsets).ravel())
        if len(nearby_indices) < len(x):
            max_complete_distance = min(
                max_complete_distance, abs(offsets[-1]) - abs(offsets[:20][-1])
            )
    sorted_distances = np.sort(np.concatenate(distances))
    return sorted_distances[sorted_distances > 0], max_complete_distance


def _find_kth_smallest(values: Float64Array, k: int) -> float:
    return float(np.partition(values, k)[k]) if k < len(values) else math.inf
