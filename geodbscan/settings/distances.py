"""The distances, and what each cannot be combined with. `values` are those of `Settings`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import SettingError
from ..formatting import mention_option
from .units import METERS_PER_UNIT, Length, normalize_unit

DEFAULT_MAX_SNAP = Length(50, "m")


class DistanceEntry(NamedTuple):
    module: str  # Of `geodbscan.neighbors`. It loads only when it runs.
    radius_suffix: str  # To follow a radius.


STRAIGHT_LINE_DISTANCE = DistanceEntry("straight", "")
# By the option that asks for each.
DISTANCES = {
    "between": DistanceEntry("edges", "from edge to edge"),
    "network": DistanceEntry("network", "along the network"),
    "depth": DistanceEntry("straight", "in three dimensions"),
    "height": DistanceEntry("straight", "in three dimensions"),
}
_DEFAULT_VALUES = (None, "centroids")
# By option of a test: the distances under which its null model is not defined, and why.
_UNSUPPORTED_DISTANCES = {
    "study_area": (tuple(DISTANCES), "needs straight lines on the map"),
    "population_layer": (("depth", "height"), "gives its places no third dimension"),
}


@dataclass(frozen=True)
class VerticalColumn:
    """A column of depths or heights, with its unit. Z is the geometry's own.

    >>> VerticalColumn.parse("gps:alt:feet")
    VerticalColumn(column='gps:alt', unit='ft')
    """

    column: str
    unit: str  # "" for the units of a layer that is not georeferenced.

    @classmethod
    def parse(cls, raw_value: object) -> VerticalColumn:
        column, _, unit_text = str(raw_value).rpartition(":")
        if not column or (unit := normalize_unit(unit_text)) not in (*METERS_PER_UNIT, "units"):
            raise SettingError(
                f"write COLUMN:UNIT, such as depth:km or Z:m, not {raw_value!r}. The units are "
                f"{', '.join(METERS_PER_UNIT)}, and units for those of a plain grid."
            )
        return cls(column, "" if unit == "units" else unit)

    def __str__(self) -> str:
        return f"{self.column}:{self.unit or 'units'}"


def list_distance_options(values: Mapping[str, Any]) -> list[str]:
    """List the options that ask for a distance other than the straight line."""
    return [name for name in DISTANCES if values[name] not in _DEFAULT_VALUES]


def build_distance_changes(option: str, value: object) -> dict[str, object]:
    """Build the changes that select the distance `option`, or none without a `value`."""
    return dict.fromkeys(DISTANCES) | ({option: value} if value else {})


def find_distance_conflict(values: Mapping[str, Any]) -> str | None:
    """Find the validation error of the distance that `values` ask for, if there is one."""
    mentions = [
        mention_option(option, values[option]) if option == "between" else mention_option(option)
        for option in list_distance_options(values)
    ]
    if len(mentions) > 1:
        return f"{' and '.join(mentions)} are different distances: choose one."
    for option, (distances, reason) in _UNSUPPORTED_DISTANCES.items():
        if values[option] and any(name in distances for name in list_distance_options(values)):
            return (
                f"{mention_option(option)} {reason}, and so does not work with {mentions[0]}: "
                "leave out one of them."
            )
    return None
