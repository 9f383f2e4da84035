"""A first radius and minimum, from the k-distances."""

import bisect
import functools
import math
from typing import NamedTuple

import numpy as np

from ..algorithms.dbscan import Dbscan
from ..data.arrays import Float64Array, Int64Array
from ..engine.point_set import PointSet, hash_rows
from ..neighbors.search import NeighborSearch
from ..runtime import Progress
from ..settings.units import round_to_significant_digits, round_up_to_two_digits

# Shares of all points.
_CHAINED_SHARE = 0.55  # A larger cluster makes the radius shrink,
_TARGET_SHARE = 0.25  # until the largest is this small,
_MAX_NOISE_SHARE = 0.6  # unless the noise then exceeds this.
_HOT_SPOT_QUANTILE = 0.15
_MAX_SHRINK_STEPS = 40
_STACK_TOLERANCE = 1e-4  # Relative to the 90th percentile of the k-distances.


class KDistanceCurve(NamedTuple):
    """The sorted k-distances of a sample; infinite where a point can never be core."""

    min_samples: float
    distances: Float64Array

    @property
    def unstacked_distances(self) -> Float64Array:
        """The finite distances, without those of stacked points, which do not inform the radius.

        One position that is written to several precisions is a stack too.
        """
        finite: Float64Array = self.distances[(self.distances > 0) & np.isfinite(self.distances)]
        if not len(finite):
            return finite
        unstacked: Float64Array = finite[finite > _STACK_TOLERANCE * finite[len(finite) * 9 // 10]]
        return unstacked

    @property
    def knee(self) -> float | None:
        """The distance at which the log curve lies farthest below the line between its ends."""
        distances = self.unstacked_distances
        if not len(distances):
            return None
        logs = np.log(distances)
        deviations = np.linspace(logs[0], logs[-1], len(logs)) - logs
        index = np.argmax(deviations) if deviations.max() > 1e-9 else len(logs) * 9 // 10
        return round_up_to_two_digits(distances[index])


def sample_point_indices(points: PointSet, max_count: int) -> Int64Array:
    """Sample pseudorandomly, with the same points in any order of the rows."""
    if len(points) <= max_count:
        return np.arange(len(points))
    hashes = hash_rows(points.x, points.y, points.times, points.groups, points.heights)
    return np.argsort(hashes)[np.arange(max_count) * len(points) // max_count]


def get_k_distance_curve(
    search: NeighborSearch, min_samples: float, progress: Progress
) -> KDistanceCurve:
    compute_curve = functools.partial(_compute_curve, search, min_samples, progress)
    return search.cache.get_or_compute("curve", compute_curve, min_samples)


def _compute_curve(
    search: NeighborSearch, min_samples: float, progress: Progress
) -> KDistanceCurve:
    indices = sample_point_indices(search.points, search.sample_size)
    distances = search.compute_core_distances(min_samples, progress, indices)
    return KDistanceCurve(min_samples, np.sort(distances))


def compute_default_min_samples(point_count: int) -> int:
    return round(min(max(math.sqrt(point_count) / 5, 5), 100))


def suggest_min_samples(search: NeighborSearch, progress: Progress) -> float:
    """Suggest the weight of the default point count, halved while most points cannot reach it."""
    points = search.points
    mean_weight = 1.0
    has_whole_weights = True
    if points.weights is not None and len(weights := points.weights[points.weights > 0]):
        # Capped, or one placeholder such as 999999999 would outweigh all the rest.
        max_weight = np.quantile(weights, 0.95, method="lower")
        mean_weight = np.minimum(weights, max_weight).sum() / len(points)
        has_whole_weights = bool((weights % 1 == 0).all())

    def convert_to_weight(point_count: int) -> float:
        total = point_count * mean_weight
        return (
            max(round(total), 1)
            if has_whole_weights or total >= 10
            else round_to_significant_digits(total)
        )

    point_count = compute_default_min_samples(len(points))
    while point_count > 2:
        curve = get_k_distance_curve(search, convert_to_weight(point_count), progress)
        if np.isinf(curve.distances).mean() <= 0.5:
            break
        point_count = max(point_count // 2, 2)
    return convert_to_weight(point_count)


def suggest_radius(
    search: NeighborSearch, min_samples: float, scale: str, progress: Progress
) -> float:
    """Suggest eps in metric units. For hot spots it makes the densest unstacked points core."""
    curve = get_k_distance_curve(search, min_samples, progress)
    find_radius = functools.partial(_find_region_radius, search, curve, progress)
    region_radius = search.cache.get_or_compute("regions", find_radius, min_samples)
    if scale == "regions":
        return region_radius
    distances = curve.unstacked_distances
    radius = float(np.quantile(distances, _HOT_SPOT_QUANTILE)) if len(distances) else region_radius
    radius = round_to_significant_digits(min(max(radius, region_radius / 10), region_radius / 1.25))
    first_core_radius = round_up_to_two_digits(min(curve.distances[0], region_radius))
    return max(radius, first_core_radius)


def _find_region_radius(search: NeighborSearch, curve: KDistanceCurve, progress: Progress) -> float:
    if (knee := curve.knee) is None:
        # All points are stacked, or the minimum is 1 or out of reach. Try nearest neighbors.
        spatial_search = search.with_points(search.points.drop_attributes())
        return _compute_curve(spatial_search, 2, progress).knee or 1.0
    progress.begin_stage("Suggesting a radius")

    def shrink_knee(step_count: int) -> float:
        return round_to_significant_digits(knee * 0.9**step_count)

    @functools.cache
    def compute_shares(step_count: int) -> tuple[float, float]:
        """Compute the share of the largest cluster, and that of the noise."""
        algorithm = Dbscan(shrink_knee(step_count), curve.min_samples, "nearest")
        labels = algorithm.fit(search, progress.create_silent_child()).labels
        shares = np.bincount(labels + 1) / len(labels)
        return float(shares[1:].max(initial=0)), float(shares[0])

    if compute_shares(0)[0] <= _CHAINED_SHARE:
        return knee
    # The largest cluster only shrinks with the radius, so the steps can be bisected.
    step_count = bisect.bisect(
        range(_MAX_SHRINK_STEPS), False, key=lambda steps: compute_shares(steps)[0] <= _TARGET_SHARE
    )
    if step_count < _MAX_SHRINK_STEPS and compute_shares(step_count)[1] <= _MAX_NOISE_SHARE:
        return shrink_knee(step_count)
    return knee
