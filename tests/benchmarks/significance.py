"""The case-control tests: a fixed radius against SciPy, and the scan against a circular one."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import cKDTree
from scipy.special import xlogy

import geodbscan
from geodbscan.results.p_values import get_p_values
from geodbscan.runtime import CPU_COUNT
from geodbscan.significance.null_model import RADIUS_FACTORS
from tests.benchmarks import workloads
from tests.benchmarks.timing import (
    MILLION,
    format_ratio,
    measure_seconds,
    print_table_header,
    print_table_row,
    to_chord_length,
    to_unit_vectors,
)
from tests.significance.circular_scan import CircularScan
from tests.significance.synthetic_data import make_table, sample_background


def build_neighbor_matrix(tree, meters):
    row_indices, column_indices = (
        tree.query_pairs(to_chord_length(meters), output_type="ndarray").astype(np.int32).T
    )
    upper_triangle = sparse.csr_array(
        (np.ones(len(row_indices), bool), (row_indices, column_indices)), (tree.n, tree.n)
    )
    return upper_triangle + upper_triangle.T + sparse.eye_array(tree.n, dtype=bool, format="csr")


def compute_max_llr(matrices, case_indices, min_samples):
    """Compute the maximum log-likelihood ratio of any cluster, with one matrix per radius."""

    def compute_log_likelihood(case_count, total_count):
        return xlogy(case_count, case_count / total_count) + xlogy(
            total_count - case_count, 1 - case_count / total_count
        )

    row_count = matrices[0].shape[0]
    max_llr = 0.0
    is_case = np.bincount(case_indices, minlength=row_count).astype(float)
    for matrix in matrices:
        neighborhoods = matrix[case_indices]
        is_core = neighborhoods @ is_case >= min_samples
        if is_core.any():
            neighborhoods = neighborhoods[is_core]
            _, labels = sparse.csgraph.connected_components(
                neighborhoods[:, case_indices[is_core]], False
            )
            membership = sparse.csr_array(
                (np.ones(len(labels), bool), (labels, range(len(labels))))
            )
            zones = membership @ neighborhoods
            zone_case_counts = zones @ is_case
            zone_sizes = np.diff(zones.indptr)
            llr = (
                compute_log_likelihood(zone_case_counts, zone_sizes)
                + compute_log_likelihood(
                    len(case_indices) - zone_case_counts, row_count - zone_sizes
                )
                - compute_log_likelihood(len(case_indices), row_count)
            )
            max_llr = max(
                max_llr,
                llr[zone_case_counts * row_count > zone_sizes * len(case_indices)].max(initial=0),
            )
    return max_llr


def compare_with_scipy(title, lon, lat, is_case, eps, min_samples, simulation_count):
    """Print the time per replicate. It includes geodbscan's grids, but not SciPy's matrices."""
    layer = pd.DataFrame({"lon": lon, "lat": lat, "c": is_case})
    rng = np.random.default_rng(0)
    options = {"eps": eps, "min_samples": min_samples, "cases": "c", "independent_rows": True}
    get_p_values(geodbscan.cluster(layer, **options, simulations=2).store)
    store = geodbscan.cluster(layer, **options, simulations=simulation_count).store
    geodbscan_time = measure_seconds(lambda: get_p_values(store)) / simulation_count
    tree = cKDTree(to_unit_vectors(lon, lat))
    matrices = [build_neighbor_matrix(tree, eps * factor) for factor in RADIUS_FACTORS]
    observed_llr = compute_max_llr(matrices[2:3], np.flatnonzero(is_case), min_samples)
    assert np.isclose(observed_llr, store.output.statistics.llr.max()), (
        "The maximum LLR differs from SciPy's."
    )
    replicates = (
        np.sort(rng.choice(len(lon), is_case.sum(), replace=False))
        for _ in range(simulation_count // 20)
    )
    peer_time = measure_seconds(
        lambda: [
            compute_max_llr(matrices, case_indices, min_samples) for case_indices in replicates
        ]
    ) / (simulation_count // 20)
    print_table_row(
        title, f"{geodbscan_time * 1000:.1f} ms", peer_time, format_ratio(peer_time, geodbscan_time)
    )


def measure_test(rows, **options):
    """Measure the clustering and 999 replicates, with the kernels loaded."""
    geodbscan.cluster(rows, **options, simulations=2).summary()
    return measure_seconds(lambda: geodbscan.cluster(rows, **options).summary())


def compare_with_circular_scan(max_share):
    """Compare 999 replicates. The peer's are extrapolated from 40, and use all cores too."""
    rng = np.random.default_rng(0)
    xy = sample_background(rng, 20_000)
    case_masks = [rng.permutation(len(xy)) < 2000 for _ in range(40)]
    scan_time = measure_test(make_table(xy, c=case_masks[0]), cases="c", metric="planar")
    peers = []
    peer_time = measure_seconds(lambda: peers.append(CircularScan(xy, 2000, max_share)))
    peers[0].find_best_circle(case_masks[0])
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        sample_time = measure_seconds(lambda: [*pool.map(peers[0].find_best_circle, case_masks)])
    peer_time += sample_time * 999 / len(case_masks)
    title = f"20,000 rows, against circles of up to {max_share:.0%} of them"
    print_table_row(title, scan_time, peer_time, format_ratio(peer_time, scan_time))


def compare_scans():
    print_table_header("The scan, 999 replicates", "Data", "Scan", "Other", "Speed-up")
    if directory := os.environ.get("GEODBSCAN_TEST_DATA"):
        rows = pd.read_csv(Path(directory, "real", "chicago_assaults_2010_2019.csv"))
        cases = "date >= '2019-01-01'"
        scan_time = measure_test(rows, cases=cases)
        fixed_time = measure_test(rows, cases=cases, eps=150, min_samples=15, independent_rows=True)
        title = "Chicago, 2019 as cases, against 150 m and 15"
        print_table_row(title, scan_time, fixed_time, format_ratio(fixed_time, scan_time))
    compare_with_circular_scan(0.5)
    compare_with_circular_scan(0.25)


def main():
    compare_scans()
    print_table_header("One simulation at five radii", "Data", "geodbscan", "SciPy", "Speed-up")
    if directory := os.environ.get("GEODBSCAN_TEST_DATA"):
        rows = pd.read_csv(Path(directory, "real", "chicago_assaults_2010_2019.csv"))
        coordinates = rows[["longitude", "latitude"]].to_numpy().T
        is_recent = rows.date >= "2019"
        compare_with_scipy(
            "Chicago, 2019 as cases, 150 m and 15", *coordinates, is_recent.to_numpy(), 150, 15, 999
        )
    lon, lat = workloads.generate_points("city", MILLION, 0).T
    is_case = np.random.default_rng(1).random(MILLION) < 0.1
    compare_with_scipy(
        "City, 1M rows, a tenth as cases, 15 m and 10", lon, lat, is_case, 15, 10, 100
    )
