"""Depths and heights, which lift points off the surface."""

import numpy as np

from ..data.arrays import Float64Array
from ..data.column_names import find_named_column
from ..data.layer import Layer
from ..errors import DataError, SettingError
from ..formatting import mention_option
from ..read.parse.numbers import parse_amounts_strictly
from ..settings import Length, Settings
from .metrics import Metric

_MAX_METERS = 2_000_000.0  # The deepest earthquake lay at 700 km, and low orbits end here.


def read_vertical_values(layer: Layer, settings: Settings) -> Float64Array | None:
    """Read each row's depth or height in the column's unit, or NaN."""
    if (vertical := settings.depth or settings.height) is None:
        return None
    option = settings.vertical_option
    names = layer.attributes.column_names
    if vertical.column == "Z" or (vertical.column == "z" and "z" not in names):
        if np.isfinite(z := layer.geometry.compute_z()).any():
            return z
        if "z" not in map(str.lower, names):
            raise DataError(
                f"{mention_option(option)}: the geometry of {layer.name} has no Z: name a column."
            )
    return parse_amounts_strictly(
        *find_named_column(layer.attributes, vertical.column), layer.decimal_separator, option
    )


def convert_to_heights(values: Float64Array, settings: Settings, metric: Metric) -> Float64Array:
    """Convert depths or heights to upward offsets in the units of `metric`."""
    option = settings.vertical_option
    vertical = settings.depth or settings.height
    assert vertical
    if bool(vertical.unit) != bool(metric.meters_per_unit) and (vertical.unit or metric.unit):
        remedy = (
            f"the layer's own units are no true meters, so write {vertical.column}:units, or use "
            f"{mention_option('metric', 'haversine')}"
            if vertical.unit
            else f"name the unit, as in {vertical.column}:m"
        )
        raise SettingError(f"{mention_option(option)}: {remedy}.")
    heights = (
        values * metric.to_units_unchecked(Length(1, vertical.unit)) * (-1 if settings.depth else 1)
    )
    extreme_index = np.abs(heights).argmax()
    if not abs(heights[extreme_index]) <= (_MAX_METERS if metric.surface.is_curved else 1e150):
        raise DataError(
            f"{mention_option(option)}: {vertical.column!r} holds "
            f"{Length(values[extreme_index], vertical.unit).label}, "
            f"which is past the limit of {Length.from_meters(_MAX_METERS).label}: check the unit, "
            "or "
            f"leave such rows out with {mention_option('where')}."
        )
    return heights
