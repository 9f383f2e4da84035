"""The plane and the sphere, with their conversions to and from the kernels' Cartesian space."""

import math
from dataclasses import dataclass

import numpy as np

from ..data.arrays import Float64Array
from ..settings.units import EARTH_RADIUS

MAX_COORDINATE = 1e150  # Its square must stay finite.

_TOLERANCE_METERS = 2.5e-7  # Far above a position's rounding error, so that ties are neighbors.


@dataclass(frozen=True)
class Surface:
    """A plane with x and y in the same arbitrary unit, and the base class of `Sphere`."""

    is_curved = False
    curvature = 0.0

    def compute_search_radius(self, eps: float) -> float:
        """Add a tolerance for rounding errors to `eps`."""
        return min(eps * (1 + 1e-15), 4 * MAX_COORDINATE)

    def to_chord_length(self, length: float) -> float:
        """Convert a `length` along the surface to the Euclidean distance between its ends."""
        return length

    def to_surface_distances(self, squared_chords: Float64Array) -> Float64Array:
        """Convert `squared_chords` to distances along the surface, preserving infinity."""
        return np.sqrt(squared_chords)

    def to_surface_coordinates(
        self, x: Float64Array, y: Float64Array, z: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Convert Cartesian coordinates to the surface's two coordinates."""
        return x, y


@dataclass(frozen=True)
class Sphere(Surface):
    """The Earth, with longitudes and latitudes in degrees and lengths in meters."""

    is_curved = True
    curvature = 1 / EARTH_RADIUS

    def compute_search_radius(self, eps: float) -> float:
        return min(eps + _TOLERANCE_METERS, 4 * EARTH_RADIUS)

    def to_chord_length(self, length: float) -> float:
        half_angle = length / (2 * EARTH_RADIUS)
        return 2 * EARTH_RADIUS * (math.sin(half_angle) if half_angle < math.pi / 2 else 2)

    def to_surface_distances(self, squared_chords: Float64Array) -> Float64Array:
        arcs = np.sqrt(squared_chords)
        arcs /= 2 * EARTH_RADIUS
        is_finite = arcs < np.inf
        np.arcsin(np.minimum(arcs, 1), out=arcs, where=is_finite)
        arcs *= 2 * EARTH_RADIUS
        return arcs

    def to_surface_coordinates(
        self, x: Float64Array, y: Float64Array, z: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.sqrt(x * x + y * y)))


PLANE = Surface()
SPHERE = Sphere()
