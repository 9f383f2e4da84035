"""Validated input points, and the Cartesian space in which all kernels measure distances.

Two points are within eps on the sphere exactly when the chord between them is short enough, so
inner loops need no trigonometry. The plane is the same space with z = 0. Time is a fourth axis.
A height moves a point off its surface, and eps is then the chord length itself.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..data.arrays import AnyArray, Float64Array, Int32Array, Int64Array
from ..errors import DataError
from ..runtime import Progress, run_in_chunks
from ..settings.units import EARTH_RADIUS
from .jit import inline_kernel, kernel
from .simd import LANES
from .surfaces import MAX_COORDINATE, Surface

MAX_POINTS = 1_000_000_000
NO_WEIGHTS = np.empty(0)

_MISSING_VALUE_STRINGS = ("None", "nan", "NaT", "<NA>")

QueryPoint = tuple[float, float, float, float]  # x, y, z and time.
SearchBounds = tuple[float, float]  # The maximum squared Euclidean distance and time difference.


@dataclass(frozen=True)
class PointSet:
    """Arrays with one entry per point, in the surface's coordinates. Group indices start at 0."""

    x: Float64Array
    y: Float64Array
    surface: Surface
    weights: Float64Array | None = None
    groups: Int32Array | None = None
    times: Float64Array | None = None
    time_eps: float = 0.0
    heights: Float64Array | None = None  # Above the surface, in its unit of length.

    def __post_init__(self) -> None:
        # Numba compiles separately for read-only arrays, so kernels always get read-only ones.
        for name in ("x", "y"):
            view = np.ascontiguousarray(getattr(self, name), dtype=np.float64).view()
            view.flags.writeable = False
            object.__setattr__(self, name, view)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def total_weight(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    def take(self, rows: AnyArray) -> PointSet:
        """Select the points at `rows`, with all their attributes."""
        columns: dict[str, Any] = {
            name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **columns)

    def drop_attributes(self) -> PointSet:
        """Copy the points without weights, groups and times. Heights are retained."""
        return replace(self, weights=None, groups=None, times=None)

    def __reduce__(self) -> tuple[Any, ...]:
        return PointSet, tuple(vars(self).values())  # So that a copy is read-only too.

    def compute_search_bounds(self, eps: float) -> SearchBounds:
        """Compute the maximum squared chord and time difference between neighbors at `eps`."""
        radius = self.surface.compute_search_radius(eps)
        chord = self.surface.to_chord_length(radius) if self.heights is None else radius
        return chord * chord, float(self.time_eps)

    def to_distances(self, squared_chords: Float64Array) -> Float64Array:
        """Convert `squared_chords` to distances: along the surface, or Euclidean with heights."""
        has_heights = self.heights is not None
        return (
            np.sqrt(squared_chords)
            if has_heights
            else self.surface.to_surface_distances(squared_chords)
        )

    def compute_max_angle(self, eps: float) -> float:
        """Compute the maximum central angle between neighbors on the sphere, in radians."""
        radius = self.surface.compute_search_radius(eps)
        if self.heights is None:
            return radius / EARTH_RADIUS
        return 2 * math.asin(min(radius / (2 * (EARTH_RADIUS + self.heights.min())), 1))

    def to_cartesian(self, order: Int32Array, progress: Progress) -> Float64Array:
        """Convert the points at `order` to Cartesian coordinates, (axes, len(order) + `LANES`)."""
        coords = np.empty((3 if self.times is None else 4, len(order) + LANES))
        coords[:, len(order) :] = 0

        def fill_chunk(start: int, stop: int) -> None:
            rows = order[start:stop]
            _write_cartesian(self.x, self.y, rows, self.surface.is_curved, *coords[:3, start:stop])
            if self.heights is not None and self.surface.is_curved:
                coords[:3, start:stop] *= 1 + self.heights[rows] / EARTH_RADIUS
            elif self.heights is not None:
                coords[2, start:stop] = self.heights[rows]
            if self.times is not None:
                self.times.take(rows, out=coords[3, start:stop], mode="clip")

        run_in_chunks(fill_chunk, len(order), progress)
        return coords


def compute_min_weight[Weight: float | Float64Array](min_samples: Weight) -> Weight:
    """Reduce `min_samples` by a rounding tolerance, so that ten weights of 0.1 reach 1."""
    return cast(Weight, min_samples * (1 - 1e-9))


def hash_rows(first_column: AnyArray, *other_columns: AnyArray | None) -> Int64Array:
    """Compute a 64-bit hash of each row of the columns, skipping columns that are None."""
    hashes = np.zeros(len(first_column), np.uint64)
    for column in (first_column, *other_columns):
        if column is None:
            continue
        hashes += (column + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.
        for _ in range(2):
            hashes ^= hashes >> 32
            hashes *= 0x2545F4914F6CDD1D
    return hashes.view(np.int64)


def create_validated_points(
    x: ArrayLike,
    y: ArrayLike,
    surface: Surface,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    times: ArrayLike | None = None,
    time_eps: float = 0.0,
) -> PointSet:
    """Create a `PointSet` from a caller's arrays, or raise `DataError` if one is invalid."""
    limit = MAX_COORDINATE
    if surface.is_curved:
        remedy = " Pass degrees with longitude first, or use metric='planar'."
        x_values = _validate_numbers("longitudes (x)", x, None, -360, 360, remedy)
        y_values = _validate_numbers("latitudes (y)", y, len(x_values), -90, 90, remedy)
    else:
        x_values = _validate_numbers("x values", x, None, -limit, limit)
        y_values = _validate_numbers("y values", y, len(x_values), -limit, limit)
    point_count = len(x_values)
    if point_count > MAX_POINTS:
        raise DataError(f"{point_count:,} points are more than the limit of {MAX_POINTS:,}.")
    return PointSet(
        x_values,
        y_values,
        surface,
        None if weights is None else _validate_numbers("weights", weights, point_count, 0, limit),
        None if groups is None else _encode_groups(_validate_shape("groups", groups, point_count)),
        None if times is None else _validate_numbers("times", times, point_count, -limit, limit),
        time_eps,
    )


def _validate_shape(name: str, values: ArrayLike, point_count: int | None) -> AnyArray:
    """Convert `values` to a one-dimensional array, of length `point_count` unless that is None."""
    column = np.asarray(values)
    if column.ndim != 1:
        raise DataError(f"The {name} must be one-dimensional, but have the shape {column.shape}.")
    if point_count is not None and len(column) != point_count:
        raise DataError(f"There are {point_count:,} points but {len(column):,} {name}.")
    return column


def _validate_numbers(
    name: str,
    values: ArrayLike,
    point_count: int | None,
    min_value: float,
    max_value: float,
    remedy: str = "",
) -> Float64Array:
    """Convert `values` to float64, and check that they are from `min_value` to `max_value`."""
    column = _validate_shape(name, values, point_count)
    try:
        numbers = np.ascontiguousarray(column, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"The {name} must be numbers: {error}.") from None
    if len(numbers) and not min_value <= numbers.min() <= numbers.max() <= max_value:
        index = int(np.argmin((min_value <= numbers) & (numbers <= max_value)))
        if not np.isfinite(numbers[index]):
            raise DataError(f"The {name} hold NaN or inf, first at index {index}. Drop such rows.")
        constraint = f"The {name} must lie from {min_value:g} to {max_value:g}"
        raise DataError(f"{constraint}, but index {index} holds {numbers[index]:g}.{remedy}")
    return numbers


def _encode_groups(groups: AnyArray) -> Int32Array:
    """Encode group values of any dtype as indices below `len(groups)`."""
    if (
        groups.dtype.kind in "iu"
        and len(groups)
        and 0 <= groups.min() <= groups.max() < len(groups)
    ):
        return groups.astype(np.int32, copy=False)
    if groups.dtype != object:
        return np.unique(groups, return_inverse=True)[1].astype(np.int32)
    # NaN does not equal itself, so missing values are detected by their string form.
    group_indices: dict[object, int] = {}
    keys = (
        None if not isinstance(group, str) and str(group) in _MISSING_VALUE_STRINGS else group
        for group in groups
    )
    return np.array([group_indices.setdefault(key, len(group_indices)) for key in keys], np.int32)


@inline_kernel
def compute_sin_cos(degrees: float) -> tuple[float, float]:
    """Compute the sine and cosine to one or two ulps. Unlike the C library's, this vectorizes."""
    quarter_turns = np.rint(degrees * (1 / 90))
    r = (degrees - 90 * quarter_turns) * (math.pi / 180)
    s = r * r
    sine = 1 / 362880 - s * (1 / 39916800 - s * (1 / 6227020800 - s * (1 / 1307674368000)))
    sine = r - r * s * (1 / 6 - s * (1 / 120 - s * (1 / 5040 - s * sine)))
    cosine = 1 / 3628800 - s * (1 / 479001600 - s * (1 / 87178291200 - s * (1 / 20922789888000)))
    cosine = 1 - s * (1 / 2 - s * (1 / 24 - s * (1 / 720 - s * (1 / 40320 - s * cosine))))
    quadrant = np.int32(quarter_turns)  # AVX2 has no conversion to 64 bits.
    if quadrant & 1:
        sine, cosine = cosine, -sine
    sign = -1.0 if quadrant & 2 else 1.0
    return sign * sine, sign * cosine


@kernel
def _write_cartesian(
    lon: Float64Array,
    lat: Float64Array,
    rows: Int32Array,
    is_curved: bool,
    x: Float64Array,
    y: Float64Array,
    z: Float64Array,
) -> None:
    """Write the Cartesian `x`, `y` and `z` of the points at `rows`, one entry for each.

    `lon` and `lat` are indexed by input row, and must be finite.
    """
    for i in range(len(rows)):
        x[i], y[i], z[i] = lon[rows[i]] + 0.0, lat[rows[i]] + 0.0, 0.0  # Adding 0 turns -0 into 0.
    if is_curved:
        for i in range(len(rows)):
            sin_lon, cos_lon = compute_sin_cos(x[i])
            sin_lat, cos_lat = compute_sin_cos(y[i])
            x[i] = EARTH_RADIUS * cos_lat * cos_lon
            y[i] = EARTH_RADIUS * cos_lat * sin_lon
            z[i] = EARTH_RADIUS * sin_lat


@inline_kernel
def get_query_point(coords: Float64Array, index: int) -> QueryPoint:
    """Get the x, y, z and time of the point at `index`. Without a time axis, the time is 0."""
    time = coords[3, index] if len(coords) > 3 else 0.0
    return coords[0, index], coords[1, index], coords[2, index], time


@inline_kernel
def compute_squared_distance(coords: Float64Array, index: int, query: QueryPoint) -> float:
    """Compute the squared distance to `query`, rounded exactly as in `compute_neighbor_mask`."""
    x, y, z = coords[0, index] - query[0], coords[1, index] - query[1], coords[2, index] - query[2]
    squared_norm: float = x * x + y * y + z * z
    return squared_norm


@inline_kernel
def compute_axis_range(
    coords: Float64Array, axis: int, start: int, stop: int
) -> tuple[float, float]:
    """Compute the minimum and maximum of `coords[axis, start:stop]`, which must not be empty."""
    low = high = coords[axis, start]
    for point in range(start + 1, stop):
        low = min(low, coords[axis, point])
        high = max(high, coords[axis, point])
    return low, high


@inline_kernel
def swap_points(coords: Float64Array, order: Int32Array, a: int, b: int) -> None:
    order[a], order[b] = order[b], order[a]
    for axis in range(len(coords)):
        coords[axis, a], coords[axis, b] = coords[axis, b], coords[axis, a]
