"""Coordinate transformation between a layer's CRS and WGS 84."""

import contextlib
import functools
import math
from collections.abc import Iterator

import numpy as np
import pyproj
from pyproj.network import is_network_enabled, set_network_enabled  # type: ignore[attr-defined]

from ..errors import DataError
from ..formatting import mention_option
from ..runtime import Progress, run_in_chunks
from ..settings.units import EARTH_RADIUS
from .arrays import Float64Array

GEODESICS = pyproj.Geod(a=EARTH_RADIUS, f=0)


@contextlib.contextmanager
def _disable_proj_network() -> Iterator[None]:
    """Keep this thread's PROJ context from downloading grids, as `PROJ_NETWORK=ON` makes it do.

    A request would reveal the data's region, and a failed one makes coordinates infinite.
    """
    if not is_network_enabled():
        yield
        return
    set_network_enabled(False)
    try:
        yield
    finally:
        set_network_enabled(True)


def is_wgs84(crs: pyproj.CRS) -> bool:
    return crs.name.startswith("WGS 84") and crs.is_geographic and is_in_degrees(crs)


def is_in_degrees(crs: pyproj.CRS | None) -> bool:
    return bool(crs and crs.is_geographic and crs.axis_info[0].unit_name.lower() == "degree")


def is_georeferenced_crs(crs: pyproj.CRS) -> bool:
    """Check that `crs` is georeferenced on Earth, unlike a local mine grid or a CRS of Mars."""
    if not (crs.is_geographic or crs.is_projected) or crs.ellipsoid is None:
        return False
    return math.isclose(crs.ellipsoid.semi_major_metre, EARTH_RADIUS, rel_tol=0.01)


class Projection:
    """A transformation between a CRS and WGS 84 that uses the same operation in both directions.

    Coordinates that cannot be transformed become infinite.
    """

    def __init__(self, crs: pyproj.CRS, operation: pyproj.Transformer | None = None) -> None:
        self.crs = crs
        self._operation = operation

    @_disable_proj_network()
    def select_operation(self, x: Float64Array, y: Float64Array) -> Projection:
        """Select one operation for all of `x` and `y`, if one is as accurate as PROJ's choices.

        PROJ selects an operation per point. Where it switches, neighbors can end up 100 m apart.
        """
        if is_wgs84(self.crs) or self._transformer.to_proj4():  # There is only one operation.
            return self
        rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        if not len(rows):
            return self
        extreme_indices = [
            find_extreme(axis[rows]) for axis in (x, y) for find_extreme in (np.argmin, np.argmax)
        ]
        sample_rows = rows[np.append(np.arange(0, len(rows), len(rows) // 16 + 1), extreme_indices)]
        accuracies = {}
        samples = []
        for row in sample_rows:
            lonlat = self._transformer.transform(x[row], y[row])
            if np.isfinite(lonlat).all():
                operation = self._transformer.get_last_used_operation()
                accuracy = operation.accuracy if operation.accuracy >= 0 else math.inf
                accuracies[operation.definition] = accuracy
                samples.append((x[row], y[row], *lonlat, accuracy))
        for definition in sorted(accuracies, key=accuracies.__getitem__):
            operation = pyproj.Transformer.from_pipeline(definition)
            sample_x, sample_y, lon, lat, sample_accuracies = np.array(samples).T
            _, _, deviations = GEODESICS.inv(lon, lat, *operation.transform(sample_x, sample_y))
            if (deviations <= 2 * sample_accuracies + 0.01).all():
                return Projection(self.crs, operation)
        return self

    @functools.cached_property
    def _transformer(self) -> pyproj.Transformer:
        try:
            return pyproj.Transformer.from_crs(self.crs.to_2d(), 4326, always_xy=True)
        except pyproj.exceptions.ProjError:
            raise DataError(
                f"{self.crs.name} cannot be transformed to WGS 84: name another CRS with "
                f"{mention_option('crs')}."
            ) from None

    def to_lonlat(self, x: Float64Array, y: Float64Array) -> tuple[Float64Array, Float64Array]:
        return self._transform(x, y, "FORWARD")

    def from_lonlat(
        self, lon: Float64Array, lat: Float64Array
    ) -> tuple[Float64Array, Float64Array]:
        return self._transform(lon, lat, "INVERSE")

    @_disable_proj_network()
    def _transform(
        self, x: Float64Array, y: Float64Array, direction: str
    ) -> tuple[Float64Array, Float64Array]:
        if is_wgs84(self.crs):
            return x, y
        transformer = self._operation or self._transformer
        new_x, new_y = np.empty((2, len(x)))

        @_disable_proj_network()
        def transform_chunk(start: int, stop: int) -> None:
            chunk = slice(start, stop)
            new_x[chunk], new_y[chunk] = transformer.transform(
                x[chunk], y[chunk], direction=direction
            )

        run_in_chunks(transform_chunk, len(x), Progress())
        if self._operation:
            # Let PROJ choose where the fixed operation fails, such as outside its shift grid.
            failed_mask = np.isinf(new_x)
            if failed_mask.any():
                new_x[failed_mask], new_y[failed_mask] = Projection(self.crs)._transform(
                    x[failed_mask], y[failed_mask], direction
                )
        return new_x, new_y

    def compute_scale_range(self, x: Float64Array, y: Float64Array) -> tuple[float, float]:
        """Compute the minimum and maximum ground meters per CRS unit at the points `x`, `y`."""
        step = 1e-5 if self.crs.is_geographic else 1.0
        lon, lat = self.to_lonlat(x, y)
        distances = [
            pyproj.Geod(ellps="WGS84").inv(lon, lat, *self.to_lonlat(x + dx, y + dy))[2]
            for dx, dy in step * np.array([(1, 0), (0, 1), (0.6, 0.8), (0.6, -0.8)])
        ]
        return float(np.nanmin(distances)) / step, float(np.nanmax(distances)) / step


def measure_geodesics(*coordinates: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Measure the bearing and the meters from each (lon, lat) to another (lon, lat)."""
    bearings, meters = np.empty((2, len(coordinates[0])))

    def measure_chunk(start: int, stop: int) -> None:
        lon, lat, other_lon, other_lat = (values[start:stop] for values in coordinates)
        bearings[start:stop], _, meters[start:stop] = GEODESICS.inv(lon, lat, other_lon, other_lat)

    run_in_chunks(measure_chunk, len(meters), Progress(), 8192)
    return bearings, meters


def wrap_longitudes(degrees: Float64Array) -> Float64Array:
    """Wrap `degrees` into [-180, 180)."""
    return (degrees + 180) % 360 - 180
