"""The division of an overlap between the members of two clusters."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from geodbscan.results.outlines.bisection import split_by_nearest_site

SQUARE = shapely.box(-1, -1, 2, 2)


@given(st.integers(0, 10**6), st.sampled_from([2, 30, 300]), st.sampled_from([1e-6, 0.01, 1.0]))
def test_no_site_lies_in_the_region_of_the_other_set(seed, site_count, clearance):
    rng = np.random.default_rng(seed)
    sites = rng.random((2, site_count))
    is_in_a = np.sin(rng.uniform(3, 30) * sites[0]) > 2 * sites[1] - 1
    is_in_a[:2] = True, False
    sites_a, sites_b = sites[:, is_in_a], sites[:, ~is_in_a]
    region_a, region_b = split_by_nearest_site(SQUARE, sites_a, sites_b, clearance)
    assert not shapely.intersects_xy(region_a, *sites_b).any()
    assert not shapely.intersects_xy(region_b, *sites_a).any()
    assert (region_a | region_b).area == pytest.approx(SQUARE.area)


def test_two_dense_rows_are_split_halfway_by_few_vertices():
    x = np.linspace(-1, 2, 20_000)
    region_a, _ = split_by_nearest_site(
        SQUARE, np.array([x, x * 0]), np.array([x, x * 0 + 1]), 1e-9
    )
    assert region_a.bounds[3] == pytest.approx(0.5, abs=0.05)
    assert region_a.area == pytest.approx(SQUARE.area / 2, rel=0.02)
    assert shapely.get_num_coordinates(region_a) < 200
