"""Early loading or compiling of the kernels for a first result, concurrently with reading."""

import atexit
import contextlib
import functools
import sys
import threading
from pathlib import Path

import numpy as np

from .engine import jit
from .engine.dbscan import is_grid_compiled, run_dbscan
from .engine.point_set import PointSet
from .engine.surfaces import SPHERE
from .results import clusters, colors
from .results.names.reverse_geocoding import reverse_geocode_clusters
from .results.outlines import hulls
from .runtime import CPU_COUNT, Progress
from .runtime.temporary_files import remove_temporary_paths
from .runtime.worker import call_in_worker

_SAMPLE_POINTS = PointSet(np.array([0.0, 0.0, 1e-5, 2e-5, *range(1, 9)]), np.zeros(12), SPHERE)


def warm_up_kernels(progress: Progress) -> None:
    """Load the grid's kernels if they are cached, and start compiling those of the outputs."""
    start_compiling_outputs()
    if is_grid_compiled():
        run_dbscan(_SAMPLE_POINTS, 1.5, 4, "first", progress.create_silent_child())


@functools.cache
def start_compiling_outputs() -> None:
    """Compile the kernels of outlines and names in a worker process, if they are not cached.

    Numba compiles on one core, so the caller meanwhile compiles what clustering needs. Nothing
    waits for the worker: a kernel that it has not finished is compiled where it is called.
    """

    def run_worker() -> None:
        with contextlib.suppress(OSError):
            call_in_worker(_describe_sample_cluster, progress=Progress())

    is_python = Path(sys.executable).name.lower().startswith("python")  # And no embedding host.
    sentinel = hulls._trace_rings
    if is_python and CPU_COUNT > 1 and jit.has_cache(sentinel) and not jit.is_cached(sentinel):
        atexit.register(remove_temporary_paths)  # An exit does not unwind a daemon thread.
        threading.Thread(target=run_worker, daemon=True).start()


def _describe_sample_cluster(progress: Progress) -> None:
    """Run the kernels in the reverse of the order in which a result needs them."""
    members = clusters.ClusterMembership(np.zeros(1, np.int32), np.arange(2))
    coords = np.ones((3, 1))
    frames = hulls.LocalFrames(coords, coords, coords, 0.0, np.ones(1), np.ones(1))
    hulls.trace_rings(members, coords, frames, True, progress)
    extents = clusters.compute_extents(members, coords, True, progress)
    clusters.count_distinct_positions(members, coords, progress)
    reverse_geocode_clusters(members, coords, extents, progress)
    colors.choose_colors(members, coords, 1.0, np.full(1, -1, np.int32), progress)
