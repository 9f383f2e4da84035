"""Positions along segments, against PROJ's geodesics on the same sphere."""

import numpy as np
import pyproj
import pytest

from geodbscan.engine.point_set import PointSet
from geodbscan.engine.segments import interpolate_positions, sample_segments, to_vertices
from geodbscan.engine.surfaces import SPHERE
from geodbscan.runtime import Progress
from tests.reference import EARTH_RADIUS


@pytest.mark.parametrize("meters", [0, 0.01, 90, 1900, 1920, 50_000, 15e6])
def test_interpolated_positions_lie_on_the_great_circle(meters):
    fractions = np.linspace(0, 1, 7)
    geodesics = pyproj.Geod(a=EARTH_RADIUS, b=EARTH_RADIUS)
    lon, lat, _ = geodesics.fwd([179.99] * 7, [61] * 7, [75] * 7, meters * fractions)
    expected = to_vertices(PointSet(np.array(lon), np.array(lat), SPHERE), Progress())
    starts, ends = expected[[0] * 7], expected[[-1] * 7]
    actual = interpolate_positions(starts, ends, fractions, SPHERE.curvature)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-7)
    samples = sample_segments(starts[:1], ends[:1], np.array([0, 7]), SPHERE.curvature, Progress())
    np.testing.assert_allclose(samples.T, expected, rtol=0, atol=1e-7)
