"""How many later rows the clusters catch on how much ground, beside a plain grid."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import shapely

from ..data.arrays import AnyArray, Float64Array, Int64Array
from ..data.backtest import Backtest, BacktestStep
from ..data.overlay import reproject_shapes
from ..engine.disk_union import measure_added_areas
from ..engine.point_set import PointSet, hash_rows
from ..preprocessing.prepared import PreparedPoints
from ..read.load import read_second_layer
from ..runtime import LastValueCache, Progress
from ..settings.units import EARTH_RADIUS
from .alignment import create_aligned_searches, find_assigned_labels
from .clusters import group_by_label
from .store import ResultStore, StoredValue

_SQUARE_METERS_PER_KM2 = 1e6
_STEP_COUNT = 100  # Each of this many ranks is a step, and as many more cover the rest.
_OUTLINE_SEGMENT_COUNT = 2000  # A polygon is densified to this before it is projected.


class _EqualAreaPlane(NamedTuple):
    """The sinusoidal projection about the data, or a plane's own coordinates."""

    central_lon: float | None

    @classmethod
    def from_points(cls, positions: PointSet) -> _EqualAreaPlane:
        if not positions.surface.is_curved:
            return cls(None)
        angles = np.radians(positions.x[:: len(positions) // 10_000 + 1])
        return cls(float(np.degrees(np.arctan2(np.sin(angles).sum(), np.cos(angles).sum()))))

    def project(self, x: Float64Array, y: Float64Array) -> tuple[Float64Array, Float64Array]:
        if self.central_lon is None:
            return x, y
        lat = np.radians(y)
        return EARTH_RADIUS * self._to_angles(x) * np.cos(lat), EARTH_RADIUS * lat

    def compute_shears(self, x: Float64Array, y: Float64Array) -> Float64Array:
        """Compute how far a meridian shifts east for each unit north."""
        if self.central_lon is None:
            return np.zeros(len(x))
        shears: Float64Array = -self._to_angles(x) * np.sin(np.radians(y))
        return shears

    def compute_cell_keys(self, positions: PointSet, side_length: float) -> Int64Array:
        """Compute the key of each point's square cell. Each row of cells has its own scale."""
        x, y = self.project(positions.x, positions.y)
        rows = np.floor(y / side_length)
        if self.central_lon is not None:
            row_latitudes = (rows + 0.5) * side_length / EARTH_RADIUS
            x = EARTH_RADIUS * self._to_angles(positions.x) * np.cos(row_latitudes)
        return hash_rows(np.floor(x / side_length), rows)

    def _to_angles(self, lon: Float64Array) -> Float64Array:
        assert self.central_lon is not None
        offsets = lon - self.central_lon
        angles: Float64Array = np.radians(offsets - 360 * np.rint(offsets / 360))
        return angles


@StoredValue
def get_backtest_counts(store: ResultStore, progress: Progress) -> Int64Array:
    """Count, by cluster, the later rows that `assign` gives it, with no time gap."""
    later = store.input.later_points
    assert later is not None
    progress.begin_stage("Scoring the backtest")
    timeless = replace(later, points=replace(later.points, times=None))
    search, queries = create_aligned_searches(
        store.input.distance, store.prepared, timeless, store.census_layer, progress
    )
    labels = find_assigned_labels(store, search, later, queries, store.eps, progress)
    return np.bincount(labels + 1, minlength=store.cluster_count + 1)[1:]


@StoredValue
def _get_backtest_cache(store: ResultStore, progress: Progress) -> LastValueCache:
    return LastValueCache()


def get_backtest(
    store: ResultStore, ranked_labels: AnyArray, progress: Progress
) -> Backtest | None:
    """Get the backtest of the clusters `ranked_labels`, best first.

    A loaded result lacks the later rows, and so has one only for all its clusters.
    """
    if store.saved:
        backtest = store.saved.metadata.backtest
        is_for_these = backtest and backtest.steps[-1].cluster_count == len(ranked_labels)
        return backtest if is_for_these else None
    if store.input.later_points is None:
        return None
    return _get_backtest_cache(store).get_or_compute(
        "backtest", lambda: _run_backtest(store, ranked_labels, progress), ranked_labels.tobytes()
    )


def _run_backtest(store: ResultStore, ranked_labels: AnyArray, progress: Progress) -> Backtest:
    prepared = store.prepared
    later = store.input.later_points
    assert later is not None
    plane = _EqualAreaPlane.from_points(prepared.positions)
    hits = np.append(0, np.cumsum(get_backtest_counts(store, progress)[ranked_labels]))
    areas = np.append(0, np.cumsum(_measure_zones(store, ranked_labels, plane, progress)))
    side_length = 2 * (store.ground_eps or 1.0)
    grid_hits = _count_grid_hits(prepared, later, plane, side_length, areas / side_length**2)
    cluster_count = len(ranked_labels)
    later_ranks = np.linspace(0, cluster_count, _STEP_COUNT).round().astype(np.int64)
    ranks = np.union1d(np.arange(min(cluster_count, _STEP_COUNT) + 1), later_ranks).tolist()
    areas_km2 = areas / _SQUARE_METERS_PER_KM2
    steps = [
        BacktestStep(rank, float(areas_km2[rank]), int(hits[rank]), float(grid_hits[rank]))
        for rank in ranks
    ]
    basis, basis_area = prepared.get_cached(_measure_basis)
    return Backtest(len(later), basis, basis_area / _SQUARE_METERS_PER_KM2, steps)


def _measure_zones(
    store: ResultStore, ranked_labels: AnyArray, plane: _EqualAreaPlane, progress: Progress
) -> Float64Array:
    """Measure the ground within eps of each cluster's cores that no better cluster has covered."""
    assert store.clustering.is_core is not None
    if not (len(ranked_labels) and store.ground_eps):
        return np.zeros(len(ranked_labels))
    rank_by_label = np.full(store.cluster_count + 1, -1, np.int32)
    rank_by_label[ranked_labels] = np.arange(len(ranked_labels))
    core_ranks = np.where(store.clustering.is_core, rank_by_label[store.labels], np.int32(-1))
    cores = group_by_label(core_ranks, len(ranked_labels)).order
    x = store.prepared.positions.x[cores]
    y = store.prepared.positions.y[cores]
    areas = measure_added_areas(
        *plane.project(x, y), plane.compute_shears(x, y), store.ground_eps, progress
    )
    return np.bincount(core_ranks[cores], areas, len(ranked_labels)).astype(np.float64)


def _count_grid_hits(
    earlier: PreparedPoints,
    later: PreparedPoints,
    plane: _EqualAreaPlane,
    side_length: float,
    cell_counts: Float64Array,
) -> Float64Array:
    """Count the later rows in the fullest cells, for each of `cell_counts`.

    Equally full cells share their hits, and a fraction of a cell has that fraction.
    """
    keys, sizes = np.unique(
        plane.compute_cell_keys(earlier.positions, side_length), return_counts=True
    )
    later_keys = np.sort(plane.compute_cell_keys(later.positions, side_length))
    cell_hits = later_keys.searchsorted(keys, "right") - later_keys.searchsorted(keys)
    running_cells = np.append(0, np.cumsum(np.bincount(sizes)[::-1]))
    running_hits = np.append(0, np.cumsum(np.bincount(sizes, cell_hits)[::-1]))
    grid_hits: Float64Array = np.interp(cell_counts, running_cells, running_hits)
    return grid_hits


def _measure_basis(
    prepared: PreparedPoints,
) -> tuple[Literal["study_area", "within", "convex_hull"], float]:
    """Measure the area that the clusters' share is of."""
    layer = prepared.layer
    positions = prepared.positions
    plane = _EqualAreaPlane.from_points(positions)
    reference = prepared.settings.study_area or layer.options.within
    if reference is None:
        vertices = np.column_stack(plane.project(positions.x, positions.y))
        # One line is far quicker to build than a million points.
        line = shapely.linestrings(np.concatenate([vertices, vertices[:1]]))
        return "convex_hull", float(shapely.convex_hull(line).area)
    basis: Literal["study_area", "within"] = (
        "study_area" if prepared.settings.study_area else "within"
    )
    area_layer = read_second_layer(reference, basis, layer, Progress())

    def project_vertices(vertices: Float64Array) -> Any:
        x, y = vertices.T
        if layer.projection and prepared.is_georeferenced:
            x, y = layer.projection.to_lonlat(x, y)
        return np.column_stack(plane.project(x, y))

    shapes = area_layer.to_shapes()
    shapes = shapes[(shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)]
    shapes = shapely.segmentize(shapes, shapely.length(shapes).sum() / _OUTLINE_SEGMENT_COUNT)
    shapes = shapely.transform(reproject_shapes(layer, area_layer, shapes), project_vertices)
    return basis, float(shapely.union_all(shapely.make_valid(shapes, method="structure")).area)
