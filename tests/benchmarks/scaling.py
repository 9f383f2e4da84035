"""Benchmark of time and memory per tenfold point count, at a constant neighbor count."""

import tracemalloc
from functools import partial

import numpy as np

import geodbscan
from tests.benchmarks import workloads
from tests.benchmarks.timing import (
    MILLION,
    format_ratio,
    measure_best_times,
    print_table_header,
    print_table_row,
)


def main():
    print_table_header(
        "Scaling of the engine",
        "Workload",
        "Points",
        "Time",
        "Growth",
        "Peak beyond the input",
        "Growth",
    )
    for name, compute_eps, min_samples in (
        ("city", lambda point_count: 50 * (MILLION / point_count) ** 0.5, 20),
        ("uniform", lambda _: 100, 5),
    ):
        previous_measurements = None
        for point_count in (MILLION // 10, MILLION, 10 * MILLION, 100 * MILLION):
            lon, lat = np.ascontiguousarray(workloads.generate_points(name, point_count).T)
            run_dbscan = partial(geodbscan.dbscan, lon, lat, compute_eps(point_count), min_samples)
            duration = measure_best_times(
                run_dbscan, rounds=5 if point_count < 100 * MILLION else 2
            )
            tracemalloc.start()
            run_dbscan()
            peak_bytes = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            growth = (
                [
                    format_ratio(current, previous)
                    for current, previous in zip(
                        (duration, peak_bytes), previous_measurements, strict=True
                    )
                ]
                if previous_measurements
                else ["", ""]
            )
            print_table_row(
                name,
                point_count,
                duration,
                growth[0],
                f"{peak_bytes / 1e6:,.0f} MB, {peak_bytes / point_count:.0f} B a point",
                growth[1],
            )
            previous_measurements = duration, peak_bytes
