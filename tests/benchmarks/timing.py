"""Shared timing, table output and input files of the benchmarks."""

import os
import platform
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely

from tests.benchmarks import workloads
from tests.reference import EARTH_RADIUS

MILLION = 1_000_000
DATA_DIRECTORY = Path(
    os.environ.get("GEODBSCAN_BENCHMARK_FILES", tempfile.gettempdir()), "geodbscan-benchmark"
)
QGIS_LAUNCHER = Path(__file__).parents[1] / "tools" / "with-qgis"
GEODBSCAN_EXECUTABLE = Path(sys.executable).with_name("geodbscan")
# Limits NumPy's sort to AVX2, as on most laptops, and selects the kernels that installers ship.
AVX2_ENVIRONMENT = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "+sse2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def restrict_to_avx2(part):
    """Run the benchmark `part` in a process with `AVX2_ENVIRONMENT`, unless this is one."""
    if platform.machine() in ("x86_64", "AMD64") and "NUMBA_CPU_NAME" not in os.environ:
        command = [sys.executable, "-m", __package__, part]
        sys.exit(subprocess.call(command, env=os.environ | AVX2_ENVIRONMENT))


def measure_seconds(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def measure_best_times(*functions, rounds=5):
    """Return the minimum time in seconds of each function, or a scalar for a single function.

    The calls are interleaved, so that background load affects all functions equally.
    """
    round_times = [[measure_seconds(function) for function in functions] for _ in range(rounds)]
    times = [min(samples) for samples in zip(*round_times, strict=True)]
    return times[0] if len(functions) == 1 else times


def print_table_header(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def print_table_row(*cells):
    """Print a Markdown table row. A float cell is a duration in seconds."""
    print(f"| {' | '.join(map(_format_cell, cells))} |", flush=True)


def _format_cell(cell):
    if isinstance(cell, float):
        return f"{cell * 1000:.0f} ms" if cell < 1 else f"{cell:.2f} s"
    return f"{cell:,}" if isinstance(cell, int) else cell


def format_ratio(numerator, denominator):
    return f"{numerator / denominator:.{1 if numerator / denominator >= 3 else 2}f}×"


def to_unit_vectors(lon, lat):
    lon, lat = np.radians(lon), np.radians(lat)
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def to_chord_length(meters):
    """Convert a great-circle distance to a chord length on the unit sphere."""
    return 2 * np.sin(meters / EARTH_RADIUS / 2)


def run_process(*command, **options):
    """Run `command` and return its stdout. `options` go to `subprocess.run`."""
    return subprocess.run(
        [*map(str, command)], check=True, capture_output=True, text=True, **options
    ).stdout


def get_workload_file(suffix, row_count=MILLION, name="city", crs=4326, seed=0):
    """Return the path of a workload file, which is generated on first use and cached."""
    path = DATA_DIRECTORY / f"{name}-{row_count}-{crs}-{seed}{suffix}"
    if not path.exists():
        DATA_DIRECTORY.mkdir(exist_ok=True)
        layer = workloads.generate_layer(name, row_count, seed).to_crs(crs)
        table = layer.drop(columns="geometry").assign(lon=layer.geometry.x, lat=layer.geometry.y)
        with warnings.catch_warnings(action="ignore"):
            if suffix == ".parquet":
                layer.to_parquet(path)
            elif suffix == ".xlsx":
                table.to_excel(path, index=False)
            elif suffix.startswith(".csv"):
                table.to_csv(path, index=False)
            elif suffix == ".gpx":
                layer.to_file(path, GPX_USE_EXTENSIONS="YES")
            else:
                layer.to_file(path, driver={".gdb": "OpenFileGDB", ".kml": "KML"}.get(suffix))
    return path


def get_overlay_file(geometry_type):
    """Return the path of a cached file of 100,000 "lines" or "polygons" over the city workload."""
    path = DATA_DIRECTORY / f"{geometry_type}.gpkg"
    if not path.exists():
        rng = np.random.default_rng(0)
        angles = np.linspace(0, 2 * np.pi, 8, endpoint=False)
        centers = rng.normal((-73.95, 40.72), (0.13, 0.1), (100_000, 1, 2))
        if geometry_type == "lines":
            shapes = shapely.linestrings(centers + rng.normal(0, 6e-4, (100_000, 8, 2)).cumsum(1))
        else:
            radii = rng.uniform(5e-4, 15e-4, (100_000, 8, 1))
            shapes = shapely.polygons(centers + radii * np.c_[np.cos(angles), np.sin(angles)])
        gpd.GeoDataFrame(geometry=shapes, crs=4326).to_file(path)
    return path


def write_street_grid(row_count):
    """Write a grid of about `row_count / 10` segments over the city, and return its path."""
    junctions_per_side = max(round((row_count / 20) ** 0.5), 20)
    path = DATA_DIRECTORY / f"streets-{row_count}.gpkg"
    grid = np.stack(
        np.meshgrid(
            np.linspace(-74.3, -73.6, junctions_per_side),
            np.linspace(40.45, 41, junctions_per_side),
        ),
        2,
    )
    gpd.GeoDataFrame(geometry=shapely.linestrings([*grid, *grid.swapaxes(0, 1)]), crs=4326).to_file(
        path
    )
    return path
