"""The sun's elevation, by the low-precision formulas of the Astronomical Almanac."""

import numpy as np

from ..data.arrays import BoolArray, Float64Array
from ..settings.units import MILLISECONDS_PER_DAY

_J2000_DAYS = 10_957.5  # From 1970-01-01 to noon on 2000-01-01.
_SUNSET_ELEVATION = -0.833  # Degrees. The sun's upper edge then touches the refracted horizon.


def mark_night(lon: Float64Array, lat: Float64Array, instants: Float64Array) -> BoolArray:
    """Mark the times, in UTC milliseconds, at which the sun is down. Good to about a minute."""
    days = instants / MILLISECONDS_PER_DAY - _J2000_DAYS

    def to_radians(degrees: Float64Array) -> Float64Array:
        """Reduce an angle, so that single precision, which is far quicker, holds it."""
        turns = degrees / 360
        radians: Float64Array = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
        return radians

    anomaly = to_radians(357.528 + 0.9856003 * days)
    ecliptic_lon = to_radians(
        280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly)
    )
    obliquity = to_radians(23.439 - 4e-7 * days)
    sidereal_angle = to_radians(280.46062 + 360.98564737 * days + lon)
    latitude = to_radians(lat)
    # The scalar product of the unit vectors to the sun and to the zenith, in equatorial axes.
    sin_lon = np.sin(ecliptic_lon)
    sin_elevation = np.sin(latitude) * np.sin(obliquity) * sin_lon + np.cos(latitude) * (
        np.cos(sidereal_angle) * np.cos(ecliptic_lon)
        + np.sin(sidereal_angle) * np.cos(obliquity) * sin_lon
    )
    night_mask: BoolArray = sin_elevation < np.sin(np.radians(_SUNSET_ELEVATION))
    return night_mask
