"""The three map projections of the canvas. Map units are nominal meters."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from geodbscan.data.arrays import Float64Array, Int64Array
from geodbscan.data.projection import GEODESICS
from geodbscan.settings.units import EARTH_RADIUS

WORLD_WIDTH = 2 * math.pi * EARTH_RADIUS

MapBounds = tuple[float, float, float, float]  # West, south, east, north, in map units.

_CIRCLE_VERTEX_COUNT = 91


@dataclass(frozen=True)
class MapProjection:
    """The identity projection, for data that is not georeferenced, and the base of the others."""

    name = "Plain grid"
    is_georeferenced = False

    def project_points(self, x: ArrayLike, y: ArrayLike) -> tuple[Float64Array, Float64Array]:
        """Convert data coordinates (longitude and latitude if georeferenced) to map units."""
        return np.asarray(x, np.float64), np.asarray(y, np.float64)

    def unproject_point(self, x: float, y: float) -> tuple[float, float]:
        """Convert one map position to data coordinates."""
        return x, y

    def project_path(
        self, x: Float64Array, y: Float64Array, reference_x: float
    ) -> tuple[Float64Array, Float64Array]:
        """Project a line without splitting it, onto the world copy nearest to `reference_x`."""
        return self.project_points(x, y)

    def project_rings(
        self, x: Float64Array, y: Float64Array, ring_offsets: Int64Array
    ) -> tuple[Float64Array, Float64Array]:
        """Project the rings or lines delimited by `ring_offsets`, without splitting any."""
        return self.project_points(x, y)

    def compute_scale_factor(self, y: Float64Array) -> Float64Array | float:
        """Compute the approximate number of map units per ground unit at map coordinate `y`."""
        return 1.0

    def compute_ground_distance(self, a: tuple[float, float], b: tuple[float, float]) -> float:
        """Compute the ground distance between the map positions `a` and `b`."""
        return math.dist(a, b)

    def build_line(
        self, a: tuple[float, float], b: tuple[float, float]
    ) -> tuple[Float64Array, Float64Array]:
        """Build the vertices of the shortest ground path between the map positions `a` and `b`."""
        return self.project_points([a[0], b[0]], [a[1], b[1]])

    def build_circle(self, x: float, y: float, radius: float) -> tuple[Float64Array, Float64Array]:
        """Build the vertices of a circle of `radius` ground units around a map position."""
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_VERTEX_COUNT)
        return x + radius * np.cos(angles), y + radius * np.sin(angles)

    def format_position(self, x: float, y: float) -> str:
        """Format a map position as data coordinates."""
        return f"{x:,.6g}, {y:,.6g}"


@dataclass(frozen=True)
class _GeographicProjection(MapProjection):
    is_georeferenced = True

    def compute_ground_distance(self, a: tuple[float, float], b: tuple[float, float]) -> float:
        return float(GEODESICS.inv(*self.unproject_point(*a), *self.unproject_point(*b))[2])

    def build_line(
        self, a: tuple[float, float], b: tuple[float, float]
    ) -> tuple[Float64Array, Float64Array]:
        vertices = GEODESICS.npts(
            *self.unproject_point(*a), *self.unproject_point(*b), 48, initial_idx=0, terminus_idx=0
        )
        lon, lat = np.array(vertices).T
        return self.project_path(lon, lat, a[0])

    def build_circle(self, x: float, y: float, radius: float) -> tuple[Float64Array, Float64Array]:
        center_lon, center_lat = self.unproject_point(x, y)
        lon, lat, _ = GEODESICS.fwd(
            np.full(_CIRCLE_VERTEX_COUNT, center_lon),
            np.full(_CIRCLE_VERTEX_COUNT, center_lat),
            np.linspace(0, 360, _CIRCLE_VERTEX_COUNT),
            np.full(_CIRCLE_VERTEX_COUNT, radius),
        )
        return self.project_path(lon, lat, x)

    def format_position(self, x: float, y: float) -> str:
        lon, lat = self.unproject_point(x, y)
        return f"{abs(lat):.5f}° {'NS'[lat < 0]}, {abs(lon):.5f}° {'EW'[lon < 0]}"


@dataclass(frozen=True)
class MercatorProjection(_GeographicProjection):
    """Web Mercator with its left edge at `west_lon`, which is chosen not to split the data."""

    west_lon: float = -180.0
    name = "Web Mercator"

    def project_points(self, x: ArrayLike, y: ArrayLike) -> tuple[Float64Array, Float64Array]:
        lon = np.asarray(x, np.float64)
        lon = lon - 360 * np.floor((lon - self.west_lon) / 360)
        tangent = np.tan(np.radians(np.clip(np.asarray(y, np.float64), -89, 89)))
        return lon * (WORLD_WIDTH / 360), EARTH_RADIUS * np.arcsinh(tangent)

    def unproject_point(self, x: float, y: float) -> tuple[float, float]:
        lat = math.atan(math.sinh(min(max(y / EARTH_RADIUS, -30), 30)))
        return (x * 360 / WORLD_WIDTH + 180) % 360 - 180, math.degrees(lat)

    def project_path(
        self, x: Float64Array, y: Float64Array, reference_x: float
    ) -> tuple[Float64Array, Float64Array]:
        x, y = self.project_points(x, y)
        x = np.unwrap(x, period=WORLD_WIDTH)
        return x + WORLD_WIDTH * round((reference_x - x[0]) / WORLD_WIDTH), y

    def project_rings(
        self, x: Float64Array, y: Float64Array, ring_offsets: Int64Array
    ) -> tuple[Float64Array, Float64Array]:
        lon_deltas = np.nan_to_num(np.diff(x, prepend=x[:1]), posinf=0, neginf=0)
        vertex_counts = np.diff(ring_offsets)
        # A delta of 360° is an edge along the pole or around the world, and is not unwrapped.
        wrap_counts = np.cumsum(np.where(np.abs(lon_deltas) < 359.99, np.rint(lon_deltas / 360), 0))
        lon = x - 360 * (wrap_counts - np.repeat(wrap_counts[ring_offsets[:-1]], vertex_counts))
        mean_lon = np.add.reduceat(lon, ring_offsets[:-1]) / vertex_counts
        lon -= 360 * np.repeat(np.floor((mean_lon - self.west_lon) / 360), vertex_counts)
        return lon * (WORLD_WIDTH / 360), self.project_points(x, y)[1]

    def compute_scale_factor(self, y: Float64Array) -> Float64Array | float:
        return np.cosh(y / EARTH_RADIUS)


@dataclass(frozen=True)
class PolarProjection(_GeographicProjection):
    """A stereographic projection, centered on the north pole if `pole` is 1 and the south if -1."""

    pole: int = 1
    name = "Polar stereographic"

    def project_points(self, x: ArrayLike, y: ArrayLike) -> tuple[Float64Array, Float64Array]:
        lon = np.radians(x)
        lat = np.maximum(self.pole * np.asarray(y, np.float64), -80)
        radius = 2 * EARTH_RADIUS * np.tan(np.radians(90 - lat) / 2)
        return radius * np.sin(lon), -self.pole * radius * np.cos(lon)

    def unproject_point(self, x: float, y: float) -> tuple[float, float]:
        lat = 90 - 2 * math.degrees(math.atan(math.hypot(x, y) / (2 * EARTH_RADIUS)))
        return math.degrees(math.atan2(x, -self.pole * y)), self.pole * lat


def choose_map_projection(lon: Float64Array, lat: Float64Array) -> MapProjection:
    """Choose a polar projection for data around a pole, or else a Mercator that keeps it whole."""
    stride = len(lon) // 200_000 + 1
    lon, lat = lon[::stride], lat[::stride]
    occupied_degrees = np.flatnonzero(np.bincount(np.floor(lon + 180).astype(np.int64) % 360))
    # The last gap crosses the antimeridian.
    lon_gaps = np.diff(occupied_degrees, append=occupied_degrees[0] + 360)
    for pole in (1, -1):
        low_lat, high_lat = np.quantile(pole * lat, [0.05, 0.95])
        if low_lat > 55 and (high_lat > 80 or (high_lat > 65 and 360 - lon_gaps.max() > 120)):
            return PolarProjection(pole)
    widest_index = int(lon_gaps.argmax())
    if lon_gaps[-1] >= min(lon_gaps[widest_index], 20):
        return MercatorProjection()
    return MercatorProjection(
        float(occupied_degrees[widest_index] + (lon_gaps[widest_index] + 1) / 2 - 180)
    )
