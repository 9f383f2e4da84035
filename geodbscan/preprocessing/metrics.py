"""The units that a radius is in: meters on the Earth, or those of the layer's own plane."""

import functools
import math

import numpy as np

from ..data.arrays import Float64Array
from ..data.projection import Projection
from ..engine.surfaces import PLANE, SPHERE, Surface
from ..errors import SettingError
from ..formatting import mention_option
from ..settings import Length
from ..settings.units import METERS_PER_UNIT


class Metric:
    """Haversine: meters on the sphere. `PlanarMetric` overrides all that differs."""

    surface: Surface = SPHERE
    unit = "m"  # Of a bare number, or "" for the layer's own.
    meters_per_unit: float | None = 1.0  # None where no one figure is true to within 1%.
    mean_ground_scale = 1.0  # Roughly. 1 if the layer is not georeferenced.

    @property
    def ground_meters_per_unit(self) -> float:
        """The ground length of a unit: exact where that is known, and else approximate."""
        return self.meters_per_unit or self.mean_ground_scale

    def to_length(self, value: float) -> Length:
        return Length.from_meters(value) if self.unit else Length(value)

    def to_units_unchecked(self, length: Length) -> float:
        """Convert `length` to metric units, without checking that they are true meters."""
        return length.meters / (self.meters_per_unit or 1) if length.unit else length.value

    def to_metric_units(self, length: Length) -> float:
        return self.to_units_unchecked(length)

    def to_units_by_ground_scale(self, length: Length) -> float:
        """Convert `length` to metric units, by the projection's mean scale if need be."""
        return length.meters / self.ground_meters_per_unit if length.unit else length.value

    def format_length(self, length: Length) -> str:
        """Format `length`, with the unit that a bare number has in this metric."""
        meters_per_unit = self.meters_per_unit or 0
        unit_names = (
            unit
            for unit, size in METERS_PER_UNIT.items()
            if math.isclose(size, meters_per_unit, rel_tol=1e-5)
        )
        return Length(length.value, length.unit or next(unit_names, "")).label


class PlanarMetric(Metric):
    """The layer's own coordinates, of which `x` and `y` take part."""

    surface = PLANE
    unit = ""

    def __init__(self, projection: Projection | None, x: Float64Array, y: Float64Array) -> None:
        self._projection = projection
        self.x = x
        self.y = y

    @functools.cached_property
    def _scale_range(self) -> tuple[float, float]:
        if self._projection is None:
            return 1.0, 1.0
        x, y = self.x, self.y
        extreme_indices = [x.argmin(), x.argmax(), y.argmin(), y.argmax()]
        sample = np.append(np.arange(0, len(x), len(x) // 100 + 1), extreme_indices)
        return self._projection.compute_scale_range(x[sample], y[sample])

    @functools.cached_property
    def meters_per_unit(self) -> float | None:  # type: ignore[override]
        if not (self._projection and self._projection.crs.is_projected):
            return None
        nominal_scale = float(self._projection.crs.axis_info[0].unit_conversion_factor)
        return (
            nominal_scale
            if all(abs(nominal_scale / true_scale - 1) <= 0.01 for true_scale in self._scale_range)
            else None
        )

    @functools.cached_property
    def mean_ground_scale(self) -> float:  # type: ignore[override]
        return sum(self._scale_range) / 2

    def to_metric_units(self, length: Length) -> float:
        if not length.unit or self.meters_per_unit:
            return self.to_units_unchecked(length)
        if self._projection is None:
            cause = "the layer has no usable coordinate system"
        elif self._projection.crs.is_geographic:
            cause = "the layer is in degrees"
        else:
            cause = f"the scale of {self._projection.crs.name} is off by more than 1% at this data"
        raise SettingError(
            f"A radius of {length.label} would be untrue under "
            f"{mention_option('metric', 'planar')}, "
            f"since {cause}: use {mention_option('metric', 'haversine')}, or give a bare number in "
            "the "
            "layer's own units."
        )
