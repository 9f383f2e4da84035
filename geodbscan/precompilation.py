"""Compilation of all kernels ahead of their first use, by running each feature on a small layer.

Running the features yields the signatures that they really use. A test checks that no kernel is
left out.
"""

import contextlib
import importlib
import json
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import shapely

from . import api, engine
from .engine.dense_cells import DENSE_CELL_THRESHOLD
from .engine.disk_union import measure_added_areas
from .engine.jit import has_cache, list_uncached_kernels
from .engine.union_find import find_root_from_python
from .errors import SettingError
from .results.outlines.overlaps import trim_overlaps
from .runtime import Progress
from .runtime.temporary_files import create_temporary_directory
from .runtime.worker import call_in_worker

_SIDE_DEGREES = 0.01
_RADIUS: dict[str, Any] = {"eps": "60m", "min_samples": 4}
_HDBSCAN = {"method": "hdbscan", "min_samples": 4, "min_cluster_size": 15}


def list_missing_kernels() -> list[str]:
    """List the kernels of the engine and of results that have yet to be compiled."""
    importlib.import_module(".pipeline", __package__)
    for module in pkgutil.walk_packages(engine.__path__, f"{engine.__name__}."):
        importlib.import_module(module.name)
    return list_uncached_kernels()


def compile_missing_kernels(progress: Progress) -> None:
    """Compile in a worker process of low priority, unless all kernels are cached."""
    if has_cache(find_root_from_python) and list_missing_kernels():
        call_in_worker(_run_at_low_priority, progress=progress)


def _run_at_low_priority(progress: Progress) -> None:
    psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
    run_all_features(progress)


def run_all_features(progress: Progress) -> None:
    """Run each distance with each method and null model, the most common ones first."""
    _run_on_arrays(progress)
    with create_temporary_directory() as directory:
        points, lines, streets, area = _write_layers(directory)
        output_path = directory / "result.gpkg"
        tests: list[dict[str, Any]] = [
            {"cases": "weight > 1"},
            {"population": "residents", "weight": "weight"},
            {"study_area": area},
        ]
        time_options = {"time": "date", "time_eps": "30d"}
        features: list[dict[str, Any]] = [
            {},
            _RADIUS | {"border": "first", "outlier_scores": True, "group": "track"},
            _RADIUS | {"previous": directory / "previous.gpkg", "weight": "weight"},
            _RADIUS | {"max_diameter": "100m", "time": "date", "backtest": "60d"},
            _RADIUS | time_options | {"simulations": 9},
            _RADIUS | time_options | {"simulations": 9, "prospective": True},
            _HDBSCAN,
            _RADIUS | {"simulations": 9},
            {"method": "scan", "simulations": 9},
            *(_RADIUS | test | {"simulations": 9} for test in tests),
            *({"method": "scan", "simulations": 9} | test for test in tests),
        ]
        api.cluster(points, **_RADIUS).write(directory / "previous.gpkg")
        for source, distance in (
            (points, {}),
            (points, {"network": streets, "join_crossings": True}),
            (lines, {"between": "edges"}),
        ):
            for options in features:
                progress.report_fraction(None)  # This ends a worker whose parent has exited.
                with contextlib.suppress(SettingError):  # Not all combinations are defined.
                    api.cluster(source, **distance, **options).write(output_path, overwrite=True)
        # The app previews the streets in reach of the cursor.
        search = api.cluster(points, network=streets, **_RADIUS).store.input.search
        search.trace_reach(0.0, 0.0, 1.0, progress)
        # The boxes of long diagonal lines overlap, and so get oriented boxes.
        diagonals = shapely.linestrings([[(0, 0), (_SIDE_DEGREES, _SIDE_DEGREES)]] * 100)
        diagonal_path = _write_geojson(directory / "diagonals.geojson", diagonals, [{}] * 100)
        api.cluster(diagonal_path, between="edges")


def _run_on_arrays(progress: Progress) -> None:
    """Run the grid's kernels, and those that only large inputs need."""
    x = np.repeat([0.0, 0.9, 1.8], DENSE_CELL_THRESHOLD + 1)
    api.dbscan(x, x * 0, 1, 2.5 * DENSE_CELL_THRESHOLD, metric="planar", weight=np.ones(len(x)))
    api.dbscan(x, x * 0, 1, 2)
    offsets = np.linspace(0, 3 * len(x), len(x))
    measure_added_areas(offsets, offsets, x * 0, 1.0, progress)  # Its hash table must grow.
    boxes = shapely.box([0, 0], 0, 1, 1)  # Both have members in their overlap.
    members = np.array([[[0.2, 0.3], [0.2, 0.3]], [[0.7, 0.8], [0.7, 0.8]]])
    trim_overlaps(boxes, np.full(2, 2), None, members.__getitem__, np.full(2, 0.01), progress)
    find_root_from_python(np.zeros(1, np.int32), 0)


def _write_layers(directory: Path) -> tuple[Path, Path, Path, Path]:
    """Write points in three clusters, a line at each, a grid of streets and an area around all."""
    rng = np.random.default_rng(0)
    centers = np.repeat([[0.2, 0.2], [0.8, 0.4], [0.4, 0.8]], 40, axis=0)
    positions = np.vstack([rng.normal(centers, 0.03), rng.random((120, 2))]) * _SIDE_DEGREES
    rows = [
        {
            "weight": 1 + (index < len(centers) or index % 9 == 0),
            "residents": 100,
            "track": index % 2,
            "date": str(np.datetime64("2020-01-01") + index % 60 * (2 + index // len(centers))),
        }
        for index in range(len(positions))
    ]
    steps = np.linspace(0, _SIDE_DEGREES, 11)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1)
    lines = shapely.linestrings(np.stack([positions, positions + _SIDE_DEGREES / 100], axis=1))
    streets = shapely.linestrings(np.vstack([grid, grid.swapaxes(0, 1)])[:, ::10])
    area = shapely.box(-_SIDE_DEGREES, -_SIDE_DEGREES, 2 * _SIDE_DEGREES, 2 * _SIDE_DEGREES)
    return (
        _write_geojson(directory / "points.geojson", shapely.points(positions), rows),
        _write_geojson(directory / "lines.geojson", lines, rows),
        _write_geojson(directory / "streets.geojson", streets, [{"name": "A"}] * len(streets)),
        _write_geojson(directory / "area.geojson", [area], [{}]),
    )


def _write_geojson(path: Path, shapes: Any, rows: Sequence[dict[str, Any]]) -> Path:
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": row}
        for shape, row in zip(shapes, rows, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path
