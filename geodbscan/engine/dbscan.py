"""Exact DBSCAN in three passes over a grid."""

from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Float64Array, Int32Array
from ..runtime import Progress, run_in_chunks
from .borders import attach_borders
from .cores import CorePoints, find_cores
from .grid import Grid, build_grid
from .jit import is_cached, kernel
from .joins import label_cells
from .point_set import PointSet, compute_min_weight


class Fit(NamedTuple):
    """The cluster label (-1 for noise) and the core flag of each point."""

    labels: Int32Array
    is_core: BoolArray


def run_dbscan(
    points: PointSet, eps: float, min_samples: float | Float64Array, border: str, progress: Progress
) -> Fit:
    """Cluster `points` with DBSCAN.

    `min_samples` is a scalar or has one value for each point. A border point stays noise if
    `border` is "noise", takes the nearest cluster if it is "nearest", and otherwise takes the
    lowest label in range.
    """
    fit = Fit(np.full(len(points), -1, np.int32), np.zeros(len(points), np.bool_))
    min_weight = compute_min_weight(min_samples)
    if points.total_weight < np.min(min_weight):
        return fit
    progress.begin_stage("Sorting points")
    grid = build_grid(points, eps, progress)
    progress.begin_stage("Finding core points")
    cores = find_cores(grid, points.weights, min_weight, progress)
    progress.begin_stage("Joining clusters")
    cell_labels = label_cells(grid, cores, progress)

    def label_chunk(start: int, stop: int) -> None:
        _label_cores(grid, cores, cell_labels, fit, start, stop)

    run_in_chunks(label_chunk, len(cell_labels), progress, 4096)
    if border != "noise":
        progress.begin_stage("Attaching border points")
        attach_borders(grid, cores, cell_labels, border == "nearest", fit.labels, progress)
    return fit


def is_grid_compiled() -> bool:
    """Check whether `run_dbscan` can run without most of its compiling."""
    return is_cached(_label_cores)


@kernel
def _label_cores(
    grid: Grid, cores: CorePoints, cell_labels: Int32Array, fit: Fit, start: int, stop: int
) -> None:
    """Write `fit`, indexed by input row, for the core points of the cells `start:stop`.

    `cell_labels` is per cell. All core points of a cell are neighbors, so they share its label.
    """
    for cell in range(start, stop):
        for point in range(grid.starts[cell], cores.stops[cell]):
            row = grid.order[point]
            fit.labels[row] = cell_labels[cell]
            fit.is_core[row] = True
