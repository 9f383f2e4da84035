"""K-d trees for the rare dense cells, where comparing all pairs would take quadratic time."""

import functools
from collections.abc import Iterator

import numpy as np

from ..data.arrays import Float64Array, Int32Array, Int64Array
from ..runtime import Progress
from .grid import Grid
from .kd_tree import KDForest, build_forest
from .neighbor_cells import list_neighbor_cells
from .radius_search import add_neighbor_weights, find_nearest_within
from .simd import LANES

DENSE_CELL_THRESHOLD = (
    2048  # Up to this many points in a cell, linear scans are faster than a tree.
)


def _build_tree(grid: Grid, start: int, stop: int, progress: Progress) -> KDForest:
    """Build one tree of the points `start:stop`. Its `order` holds indices in grid order."""
    coords = grid.coords[:, start : stop + LANES].copy()
    order = np.arange(start, stop, dtype=np.int32)
    squared_eps, time_eps = grid.search_bounds
    time_scale = squared_eps**0.5 / time_eps if time_eps else 0.0
    return build_forest(coords, order, np.array([stop - start]), time_eps, time_scale, progress)


def iter_neighbor_weights(
    grid: Grid, cells: Int64Array, weights: Float64Array, weight_limit: float, progress: Progress
) -> Iterator[tuple[int, Float64Array]]:
    """Yield each of `cells` with the total neighbor weight of each of its points.

    A sum stops once it reaches `weight_limit`. `weights` is in grid order, or empty if all are 1.
    """

    @functools.lru_cache(maxsize=100)
    def build_weighted_tree(cell: int) -> tuple[KDForest, Float64Array]:
        tree = _build_tree(grid, grid.starts[cell], grid.starts[cell + 1], progress)
        tree_weights = weights[tree.order] if len(weights) else np.ones(len(tree.order))
        return tree, np.append(0, np.cumsum(tree_weights))

    for cell in cells.tolist():
        start, stop = grid.starts[cell : cell + 2]
        totals = np.zeros(stop - start)
        for other_cell in list_neighbor_cells(grid, cell):
            tree, cumulative_weights = build_weighted_tree(other_cell)
            add_neighbor_weights(
                tree,
                cumulative_weights,
                grid.coords,
                start,
                grid.search_bounds,
                weight_limit,
                totals,
                progress,
            )
        yield cell, totals


class CoreTreeCache:
    """A cache of k-d trees, each of the core points of one cell and built on first use."""

    def __init__(self, grid: Grid, core_stops: Int32Array, progress: Progress) -> None:
        self.core_stops = core_stops
        self._grid = grid
        self._progress = progress
        self._get_tree = functools.lru_cache(maxsize=100)(
            lambda cell: _build_tree(grid, int(grid.starts[cell]), int(core_stops[cell]), progress)
        )

    def compute_squared_distances(self, cell: int, point_indices: Int64Array) -> Float64Array:
        """Compute each point's squared distance to the nearest core point of `cell`.

        `point_indices` is in grid order. The result is infinite where no core point is in range.
        """
        query_coords = self._grid.coords.take(point_indices, axis=1)
        groups = np.zeros(len(point_indices), np.int32)
        tree = self._get_tree(cell)
        return find_nearest_within(
            tree, query_coords, groups, self._grid.search_bounds, self._progress
        )[0]

    def are_cells_connected(self, cell: int, other_cell: int) -> bool:
        """Check whether a core point of `cell` is a neighbor of a core point of `other_cell`."""
        stop = int(self.core_stops[cell])
        batch_size = 65_536
        return any(
            np.isfinite(
                self.compute_squared_distances(
                    other_cell, np.arange(start, min(start + batch_size, stop))
                )
            ).any()
            for start in range(self._grid.starts[cell], stop, batch_size)
        )
