"""How often change and trends are announced in noise, and how the backtest's recipe does."""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import geodbscan
from geodbscan.runtime import Progress
from tests.benchmarks.timing import print_table_header, print_table_row

TRIAL_COUNT = 200
PLANTED_ROW_COUNT = 30
RECIPE = {"max_diameter": "200m", "recent": "365d", "rank_by": "recent_count"}


def count_announcements(rows, previous_rows, options, directory):
    path = Path(directory, "previous.gpkg")
    geodbscan.cluster(previous_rows, **options).write(path, overwrite=True)
    result = geodbscan.cluster(rows, previous=path, **options)
    return sum(result.summary()["significant_changes"].values())


def plant_hot_spot(rng, rows):
    """Add copies of random rows, scattered by 30 m around a spot between two of them."""
    planted = rows.sample(PLANTED_ROW_COUNT, random_state=rng)
    coordinates = ["longitude", "latitude"]
    center = planted[coordinates].to_numpy()[:2].mean(axis=0)
    planted[coordinates] = center + rng.normal(0, 0.0003, (len(planted), 2))
    return pd.concat([rows, planted])


def measure_splits(title, rows, options, trial_count=TRIAL_COUNT):
    alarm_count = detection_count = 0
    with tempfile.TemporaryDirectory() as directory:
        for seed in range(trial_count):
            rng = np.random.default_rng(seed)
            is_first = rng.random(len(rows)) < 0.5
            halves = rows[is_first], rows[~is_first]
            alarm_count += count_announcements(*halves, options, directory) > 0
            if seed % 4 == 0:
                planted = plant_hot_spot(rng, halves[0])
                detection_count += count_announcements(planted, halves[1], options, directory) > 0
    print_table_row(
        title, f"{alarm_count / trial_count:.1%}", f"{4 * detection_count / trial_count:.0%}"
    )


def measure_shuffled_dates(title, rows, options, trial_count=TRIAL_COUNT):
    alarm_count = 0
    dates = pd.to_datetime(rows.date).to_numpy()
    for seed in range(trial_count):
        shuffled = rows.assign(date=np.random.default_rng(seed).permutation(dates))
        table = geodbscan.cluster(shuffled, time="date", **options).cluster_table
        classes = table.get_column("trend_class", Progress()).to_pylist()
        alarm_count += bool({"rising", "falling"} & {*classes})
    classes = geodbscan.cluster(rows, time="date", **options).clusters.trend_class
    real_count = classes.isin(["rising", "falling"]).sum()
    print_table_row(title, f"{alarm_count / trial_count:.1%}", f"{real_count} of {classes.count()}")


def compare_with_grid(chicago):
    print_table_header("Hits of the top 20 / of the grid", "Held-out year", "By size", "The recipe")
    options = {"time": "date", "backtest": "365d", "eps": 100, "min_samples": 50, "top": 20}
    for year in range(2014, 2020):
        backtests = (
            geodbscan.cluster(chicago, until=f"{year}-12-31", **options, **extra).summary()[
                "backtest"
            ]
            for extra in ({}, RECIPE)
        )
        cells = (f"{scores['hits']:,} / {scores['grid_hits']:,}" for scores in backtests)
        print_table_row(str(year), *cells)


def main():
    if not (directory := os.environ.get("GEODBSCAN_TEST_DATA")):
        sys.exit("This part needs GEODBSCAN_TEST_DATA.")
    chicago = pd.read_csv(Path(directory, "real", "chicago_assaults_2010_2019.csv"))
    lancashire = pd.read_csv(Path(directory, "real", "lancashire_antisocial_2022.tab"), sep="\t")
    last_year = chicago[chicago.date >= "2019"]
    print_table_header("Random halves", "Data", "Announce anything", "With a planted hot spot")
    measure_splits(
        "Chicago, 2019, 150 m and 10", last_year, {"eps": 150, "min_samples": 10, "time": "date"}
    )
    measure_splits(
        "The same, a fifth of the rows, 300 m and 8", last_year[::5], {"eps": 300, "min_samples": 8}
    )
    measure_splits("Lancashire, 100 m and 20", lancashire, {"eps": 100, "min_samples": 20})
    print_table_header("Trends", "Chicago, 100 m and 50", "Any, with shuffled dates", "Real dates")
    for name, value in (("period", "year"), ("period", "month"), ("recent", "365d")):
        measure_shuffled_dates(
            f"`--{name} {value}`", chicago, {"eps": 100, "min_samples": 50, name: value}
        )
    compare_with_grid(chicago)
