"""Synthetic maps for each null model and kind of dependence, with or without a planted cluster."""

import functools
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geodbscan

CRS = 27700
SIDE_LENGTH = 10_000
CLUSTER_CENTER = np.array([8000.0, 2000.0])
FIXED_RADIUS = {"eps": 400, "min_samples": 5}

_CELL_SIZE = 500  # Of the census units.
_STREET_SPACING = 2000
_ROUNDING_STEP = 200


class Trial(NamedTuple):
    """Input rows and the clustering options that select their null model."""

    rows: pd.DataFrame
    options: dict

    def cluster(self, **overrides):
        options = {"metric": "planar", "crs": CRS, **self.options, **overrides}
        return geodbscan.cluster(self.rows, **options)

    def find_clusters(self, **overrides):
        return self.cluster(**overrides).clusters


def sample_background(rng, point_count):
    """Sample two Gaussian towns, and a third of the points evenly."""
    town_centers = np.array([[3000, 3000], [6000, 7000]])[rng.integers(0, 2, point_count)]
    in_town = rng.random((point_count, 1)) < 2 / 3
    town_positions = town_centers + rng.normal(0, 600, (point_count, 2))
    return np.where(in_town, town_positions, rng.uniform(0, SIDE_LENGTH, (point_count, 2)))


def make_table(xy, **columns):
    return pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], **columns})


def sample_cluster(rng, point_count):
    return CLUSTER_CENTER + rng.normal(0, 120, (point_count, 2))


def make_case_control_trial(rng, has_cluster):
    xy = np.r_[sample_background(rng, 900), sample_cluster(rng, 25)]
    risk = np.r_[np.full(900, 0.15), np.full(25, 0.9 if has_cluster else 0.15)]
    return Trial(make_table(xy, ill=rng.random(len(xy)) < risk), {"cases": "ill"})


def make_population_trial(rng, has_cluster):
    xy = np.r_[sample_background(rng, 300), sample_cluster(rng, 6)]
    people = rng.integers(200, 3000, len(xy))
    risk = np.r_[np.full(300, 0.001), np.full(6, 0.005 if has_cluster else 0.001)]
    rows = make_table(xy, people=people, ill=rng.poisson(people * risk))
    return Trial(rows, {"population": "people", "weight": "ill"})


@functools.cache
def _make_census_units():
    west, south = np.mgrid[0:SIDE_LENGTH:_CELL_SIZE, 0:SIDE_LENGTH:_CELL_SIZE].reshape(2, -1)
    people = np.random.default_rng(0).lognormal(6, 0.7, len(west)).round()
    cells = shapely.box(west, south, west + _CELL_SIZE, south + _CELL_SIZE)
    return gpd.GeoDataFrame({"people": people}, geometry=cells, crs=CRS)


def make_census_trial(rng, has_cluster):
    units = _make_census_units()
    chosen_units = rng.choice(len(units), 400, p=units.people / units.people.sum())
    corners = units.bounds.to_numpy()[chosen_units, :2]
    xy = corners + rng.uniform(0, _CELL_SIZE, (400, 2))
    rows = make_table(np.r_[xy, sample_cluster(rng, 40 * has_cluster)])
    return Trial(rows, {"population": "people", "population_layer": units})


def make_study_area_trial(rng, has_cluster):
    area = shapely.box(0, 0, SIDE_LENGTH, SIDE_LENGTH) - shapely.box(0, 4000, 6000, SIDE_LENGTH)
    xy = np.r_[rng.uniform(0, SIDE_LENGTH, (400, 2)), sample_cluster(rng, 30 * has_cluster)]
    # Some rows are outside `area`.
    return Trial(make_table(xy), {"study_area": gpd.GeoDataFrame(geometry=[area], crs=CRS)})


def make_network_trial(rng, has_cluster):
    steps = np.arange(0, SIDE_LENGTH + 1, _STREET_SPACING)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1)
    streets = shapely.linestrings(np.concatenate([grid, grid.swapaxes(0, 1)]))
    points = shapely.line_interpolate_point(
        rng.choice(streets, 200), rng.random(200), normalized=True
    )
    planted_offsets = rng.uniform(-400, 400, (30 * has_cluster, 1)) * np.eye(2)[0]
    xy = np.r_[shapely.get_coordinates(points), CLUSTER_CENTER + planted_offsets]
    network = gpd.GeoDataFrame(geometry=streets, crs=CRS)
    return Trial(make_table(xy), {"network": network, "simulations": 99})


def make_space_time_trial(rng, has_cluster):
    xy = np.r_[sample_background(rng, 600), sample_cluster(rng, 25)]
    days = rng.triangular(0, 200, 365, len(xy))  # Seasonality, not a space-time cluster.
    if has_cluster:
        days[600:] = rng.uniform(100, 110, 25)
    rows = make_table(xy, day=pd.Timestamp("2024") + pd.to_timedelta(days.round(), "D"))
    return Trial(rows, {"time": "day", "time_eps": "14d", "simulations": 99})


def make_prospective_trial(rng, has_cluster):
    """Make ten weeks, in which one spot is busy on each Saturday. The last day is one."""
    xy = np.r_[
        sample_background(rng, 600), rng.normal(3000, 120, (100, 2)), sample_cluster(rng, 25)
    ]
    planted_days = rng.integers(67 if has_cluster else 0, 70, 25)
    days = np.r_[rng.integers(0, 70, 600), 7 * rng.integers(0, 10, 100) + 6, planted_days]
    rows = make_table(xy, day=pd.Timestamp("2024-01-07") + pd.to_timedelta(days, "D"))
    return Trial(rows, {"time": "day", "time_eps": "2d", "prospective": True})


def _repeat_rows(trial, counts):
    return trial._replace(rows=trial.rows.loc[trial.rows.index.repeat(counts)])


def repeat_incidents(rng, trial):
    """Give an incident 1.5 rows on average. The rows of a population table are no incidents."""
    if "weight" in trial.options:
        return None
    return _repeat_rows(trial, rng.geometric(2 / 3, len(trial.rows)))


def repeat_cases(rng, trial):
    """Give only the cases several rows."""
    if "cases" not in trial.options:
        return None
    return _repeat_rows(trial, np.where(trial.rows.ill, rng.geometric(0.5, len(trial.rows)), 1))


def stack_incidents(rng, trial):
    """Give 1 in 50 incidents from 10 to 300 rows."""
    if "weight" in trial.options:
        return None
    heights = np.exp(rng.uniform(np.log(10), np.log(300), len(trial.rows))).astype(int)
    return _repeat_rows(trial, np.where(rng.random(len(heights)) < 0.02, heights, 1))


def weigh_incidents(rng, trial):
    if trial.options.keys() & {"cases", "time", "weight"}:
        return None
    weights = np.ceil(rng.lognormal(0.5, 1, len(trial.rows)))
    return Trial(trial.rows.assign(count=weights), trial.options | {"weight": "count"})


def round_coordinates(_rng, trial):
    """Round to a grid that has the streets, or whose nodes lie within the census units."""
    xy = trial.rows[["x", "y"]]
    if "population_layer" in trial.options:
        xy = (xy // (_CELL_SIZE / 4) + 0.5) * _CELL_SIZE / 4
    else:
        xy = (xy / _ROUNDING_STEP).round() * _ROUNDING_STEP
    return trial._replace(rows=trial.rows.assign(**xy))


TRIAL_FACTORIES = {
    "controls": make_case_control_trial,
    "population": make_population_trial,
    "population layer": make_census_trial,
    "study area": make_study_area_trial,
    "network": make_network_trial,
    "times": make_space_time_trial,
    "prospective": make_prospective_trial,
}
# Each returns None for a null model that it does not apply to.
VARIATIONS = {
    "single rows": lambda _rng, trial: trial,
    "repeated rows": repeat_incidents,
    "repeated cases": repeat_cases,
    "weights": weigh_incidents,
    "rounded": round_coordinates,
    "tall stacks": stack_incidents,
}
TESTS = [
    (null_model, method)
    for null_model in TRIAL_FACTORIES
    for method in ("scan", "dbscan")
    if method == "dbscan" or null_model not in ("times", "prospective")
]


def make_trial(null_model, method, variation="single rows", seed=0, has_cluster=False):
    rng = np.random.default_rng([has_cluster, seed])
    trial = VARIATIONS[variation](rng, TRIAL_FACTORIES[null_model](rng, has_cluster))
    method_options = FIXED_RADIUS if method == "dbscan" else {}
    return trial and trial._replace(options=trial.options | method_options | {"seed": seed})


def list_variations(null_model):
    return [variation for variation in VARIATIONS if make_trial(null_model, "scan", variation)]


def has_false_alarm(null_model, method, variation, seed, simulation_count):
    trial = make_trial(null_model, method, variation, seed)
    return trial.cluster(simulations=simulation_count).summary()["significant"] > 0


def is_planted_cluster_found(null_model, method, variation, seed, simulation_count):
    """Check for a cluster with a p-value <= 0.05 within 200 m of `CLUSTER_CENTER`."""
    trial = make_trial(null_model, method, variation, seed, has_cluster=True)
    clusters = trial.find_clusters(simulations=simulation_count, max_p=0.05)
    return (clusters.distance(shapely.Point(CLUSTER_CENTER)) < 200).any()
