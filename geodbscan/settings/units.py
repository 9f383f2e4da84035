"""Parsing and formatting of lengths and durations with units."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import ROUND_CEILING, Context
from numbers import Real

from ..errors import SettingError

EARTH_RADIUS = 6_371_008.8
METERS_PER_UNIT = {"m": 1.0, "km": 1000.0, "ft": 0.3048, "mi": 1609.344, "nmi": 1852.0}
SECONDS_PER_UNIT = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
# All times are in milliseconds.
MILLISECONDS_PER_HOUR = 3_600_000
MILLISECONDS_PER_DAY = 86_400_000

_UNIT_ALIASES = {
    "meter": "m", "metre": "m", "kilometer": "km", "kilometre": "km", "foot": "ft", "feet": "ft",
    "mile": "mi", "sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h", "day": "d",
    "week": "w",
}  # fmt: skip
_QUANTITY_PATTERN = re.compile(r"\s*\+?((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)\s*")


def _parse_quantity(text: str) -> tuple[float, str] | None:
    """Parse `text` into a finite non-negative number and a unit, or return None."""
    match = _QUANTITY_PATTERN.fullmatch(text.lower())
    if not match or not math.isfinite(float(match[1])):
        return None
    return float(match[1]), normalize_unit(match[2])


def normalize_unit(text: str) -> str:
    """Normalize a unit name such as "Meters" to its symbol. An unknown name is only lowercased."""
    name = text.strip().lower()
    return _UNIT_ALIASES.get(name.removesuffix("s"), name)


def format_exact_number(value: float) -> str:
    """Format `value` as the shortest text that parses to the same float."""
    return repr(float(value)).removesuffix(".0")


def round_to_significant_digits(value: float, digits: int = 2) -> float:
    """Round `value` to `digits` significant digits."""
    return float(f"{value:.{digits}g}")


def round_up_to_two_digits(value: float) -> float:
    """Round up to two significant digits, so that a radius still covers the measured distance.

    >>> round_up_to_two_digits(223.6), round_up_to_two_digits(220)
    (230.0, 220.0)
    """
    return float(Context(2, ROUND_CEILING).create_decimal(repr(float(value))))


@dataclass(frozen=True)
class Length:
    """A length in the user's unit. Without a unit it is in meters, or in CRS units if planar.

    >>> Length.parse("1.5 km").meters, str(Length.parse(250))
    (1500.0, '250')
    """

    value: float
    unit: str = ""

    @classmethod
    def parse(cls, raw_value: object) -> Length:
        if isinstance(raw_value, Length):
            return raw_value
        text = (
            format_exact_number(float(raw_value)) if isinstance(raw_value, Real) else str(raw_value)
        )
        quantity = _parse_quantity(text)
        if quantity is None or quantity[1] not in ("", *METERS_PER_UNIT):
            raise SettingError(
                f"{raw_value!r} is not a distance. Give a number from 0 up, with a decimal point "
                f"and one of the units {', '.join(METERS_PER_UNIT)}, such as 250m or 1.5km."
            )
        return cls(*quantity)

    @classmethod
    def from_meters(cls, meters: float) -> Length:
        """Build a length in meters, or in kilometers from 1,000 m up."""
        return (
            cls(round_to_significant_digits(meters / 1000, 12), "km")
            if meters >= 1000
            else cls(meters, "m")
        )

    @property
    def meters(self) -> float:
        return self.value * METERS_PER_UNIT.get(self.unit, 1.0)

    @property
    def label(self) -> str:
        return f"{self.value:,.12g} {self.unit or 'units'}"

    def __str__(self) -> str:
        return format_exact_number(self.value) + self.unit


@dataclass(frozen=True)
class Duration:
    """A duration in the user's unit.

    >>> Duration.parse("2 hours").milliseconds
    7200000.0
    """

    value: float
    unit: str

    @classmethod
    def parse(cls, raw_value: object) -> Duration:
        if isinstance(raw_value, Duration):
            return raw_value
        if isinstance(raw_value, timedelta):
            text = f"{raw_value.total_seconds()}s"
        else:
            text = str(raw_value)
        quantity = _parse_quantity(text)
        if quantity is None or quantity[1] not in SECONDS_PER_UNIT:
            raise SettingError(
                f"{raw_value!r} is not a time gap. Give a number from 0 up and one of the units "
                f"{', '.join(SECONDS_PER_UNIT)}, such as 30min, 2h or 7d."
            )
        return cls(*quantity)

    @classmethod
    def from_milliseconds_rounded(cls, milliseconds: float) -> Duration:
        """Round to three significant digits, in the largest of d, h, min and s that fits twice."""
        seconds = milliseconds / 1000
        unit = next(
            (unit for unit in ("d", "h", "min") if seconds >= 2 * SECONDS_PER_UNIT[unit]), "s"
        )
        return cls(round_to_significant_digits(seconds / SECONDS_PER_UNIT[unit], 3), unit)

    @property
    def label(self) -> str:
        return f"{self.value:,.12g} {self.unit}"

    @property
    def long_label(self) -> str:
        """The duration with its unit in full, such as "28 days", or "day" for a value of 1."""
        names = {"w": "week", "d": "day", "h": "hour", "min": "minute", "s": "second"}
        name = names.get(self.unit, "millisecond")
        return name if self.value == 1 else f"{self.value:,.12g} {name}s"

    @property
    def milliseconds(self) -> float:
        return round(self.value * SECONDS_PER_UNIT[self.unit] * 1000, 3)

    def __str__(self) -> str:
        return format_exact_number(self.value) + self.unit
