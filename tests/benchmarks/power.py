"""The power of the adaptive scan beside that of a circular scan, on the same maps."""

import numpy as np
import shapely

import geodbscan
from tests.benchmarks.timing import print_table_header, print_table_row
from tests.significance import planted_maps
from tests.significance.circular_scan import CircularScan
from tests.significance.planted_maps import compute_overlap
from tests.significance.synthetic_data import make_table

LAYOUT_COUNT = 40
MAPS_PER_LAYOUT = 10  # Of each shape.
SIMULATION_COUNT = 999
SEED = 2027  # The scan's constants were chosen on maps from another seed.


def run_adaptive_scan(xy, case_mask, seed):
    """Mark the homes in the outlines of significant clusters."""
    options = {"metric": "planar", "simulations": SIMULATION_COUNT, "seed": seed, "max_p": 0.05}
    clusters = geodbscan.cluster(make_table(xy, ill=case_mask), cases="ill", **options).clusters
    return shapely.contains_xy(clusters.union_all(), *xy.T)


def run_circular_scan(scan, null_llr, case_mask):
    """Mark the homes in the best circle, if it is significant."""
    llr, rows = scan.find_best_circle(case_mask)
    p_value = (1 + (null_llr >= llr - 1e-9).sum()) / (1 + len(null_llr))
    return np.isin(np.arange(len(case_mask)), rows) & (p_value <= 0.05)


def measure_layout(layout):
    """Return the overlaps (shapes, maps, scans) with the planted homes. 0 is a miss."""
    rng = np.random.default_rng([SEED, layout])
    xy, settlements = planted_maps.sample_homes(rng)
    circular_scan = CircularScan(xy, planted_maps.CASE_COUNT)
    null_masks = (
        planted_maps.sample_cases(rng, np.zeros(len(xy)), 1) for _ in range(SIMULATION_COUNT)
    )
    null_llr = np.array([circular_scan.find_best_circle(mask)[0] for mask in null_masks])
    overlaps = np.empty((len(planted_maps.SHAPES), MAPS_PER_LAYOUT, 2))
    for shape, (plant, odds_ratio) in enumerate(planted_maps.SHAPES.values()):
        for number in range(MAPS_PER_LAYOUT):
            planted_mask = plant(rng, xy, settlements)
            case_mask = planted_maps.sample_cases(rng, planted_mask, odds_ratio)
            found_masks = (
                run_adaptive_scan(xy, case_mask, number),
                run_circular_scan(circular_scan, null_llr, case_mask),
            )
            overlaps[shape, number] = [compute_overlap(mask, planted_mask) for mask in found_masks]
    return overlaps


def main():
    overlaps = np.concatenate([*map(measure_layout, range(LAYOUT_COUNT))], axis=1)
    columns = "Power: adaptive", "Power: circular", "Overlap: adaptive", "Overlap: circular"
    print_table_header(f"{overlaps.shape[1]} maps of each shape", "Planted", *columns)
    for shape, shape_overlaps in zip(planted_maps.SHAPES, overlaps, strict=True):
        is_found = shape_overlaps > 0
        mean_overlaps = shape_overlaps[is_found.all(axis=1)].mean(axis=0)
        powers = [f"{power:.1%}" for power in is_found.mean(axis=0)]
        print_table_row(shape, *powers, *(f"{overlap:.2f}" for overlap in mean_overlaps))
