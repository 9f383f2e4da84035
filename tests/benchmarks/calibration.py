"""The false positive rate of each significance test, and its power on a planted cluster."""

from tests.benchmarks.timing import print_table_header, print_table_row
from tests.significance import synthetic_data

NULL_MAP_COUNT = 500
PLANTED_MAP_COUNT = 50
SIMULATION_COUNT = 19  # The fewest for which p can be 0.05. The test's level is the same.


def measure_rates(null_model, method, variation):
    test = null_model, method, variation
    alarm_count = sum(
        synthetic_data.has_false_alarm(*test, seed, SIMULATION_COUNT)
        for seed in range(NULL_MAP_COUNT)
    )
    detection_count = sum(
        synthetic_data.is_planted_cluster_found(*test, seed, SIMULATION_COUNT)
        for seed in range(PLANTED_MAP_COUNT)
    )
    return f"{alarm_count / NULL_MAP_COUNT:.1%} / {detection_count / PLANTED_MAP_COUNT:.0%}"


def main():
    variations = synthetic_data.VARIATIONS
    print_table_header("False alarms / planted clusters found", "Test", *variations)
    for null_model, method in synthetic_data.TESTS:
        applicable = synthetic_data.list_variations(null_model)
        cells = [
            measure_rates(null_model, method, variation) if variation in applicable else ""
            for variation in variations
        ]
        print_table_row(f"{null_model}, {method}", *cells)
