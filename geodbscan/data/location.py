"""CRS parsing, and validated conversion of a layer's coordinates to WGS 84."""

from typing import NamedTuple

import numpy as np
import pyproj

from ..errors import AmbiguityAnswer, AmbiguousInputError, SettingError
from ..formatting import format_count, mention_option
from ..settings.units import EARTH_RADIUS
from .arrays import BoolArray, Float64Array
from .projection import Projection, is_in_degrees

_PLACEHOLDER_DEGREES = (0, -1, -9)  # As both longitude and latitude, each is in the open Atlantic.
_MIN_ISOLATION_METERS = 100_000  # A placeholder with other data this close is a real location.
_PLANAR_ANSWER = AmbiguityAnswer(
    "Plain x and y numbers, with no place on Earth", {"metric": "planar"}
)


class LonLat(NamedTuple):
    """Coordinates in WGS 84 degrees, with NaN for a row without a valid location."""

    lon: Float64Array
    lat: Float64Array
    notices: list[str]


def parse_crs(text: str | None, is_user_defined: bool) -> pyproj.CRS | None:
    """Parse a CRS definition or an EPSG code. Return None for an "undefined" placeholder CRS.

    An unusable CRS raises `SettingError` if `is_user_defined`, and otherwise yields None.
    """
    if not text:
        return None
    try:
        crs = pyproj.CRS(f"EPSG:{text}" if text.strip().isdecimal() else text)
    except pyproj.exceptions.CRSError:
        if is_user_defined:
            raise SettingError(
                f"{mention_option('crs')}: {text!r} is unknown. Give a code such as EPSG:4326."
            ) from None
        return None
    if crs.is_geographic or crs.is_projected or crs.is_engineering:
        return None if crs.name.lower().startswith("undefined") else crs
    if is_user_defined:
        raise SettingError(
            f"{mention_option('crs')}: {crs.name} is neither geographic nor projected."
        )
    return None


def compute_lonlat(
    layer_name: str,
    x: Float64Array,
    y: Float64Array,
    crs: pyproj.CRS | None,
    projection: Projection | None,
    swap_xy: bool,
) -> LonLat:
    """Transform `x` and `y` to WGS 84. A few out-of-range rows become NaN, with a notice.

    Raise `AmbiguousInputError` if the CRS is missing, not georeferenced, or wrong for the data.
    """
    is_present = np.isfinite(x) & np.isfinite(y)
    if crs and projection is None:
        raise AmbiguousInputError(
            f"{layer_name} is in {crs.name}, which has no place on Earth.",
            f"Add {mention_option('metric', 'planar')}, or name another coordinate system with "
            f"{mention_option('crs')}.",
            [_PLANAR_ANSWER, AmbiguityAnswer("This coordinate system", {"crs": None})],
            _build_preview(x[is_present], y[is_present]),
        )
    if projection is None:
        raise _build_missing_crs_error(layer_name, x[is_present], y[is_present])
    lon, lat = projection.to_lonlat(x, y)
    is_valid = (
        _is_valid_lonlat(x, y) if is_in_degrees(projection.crs) else _is_valid_lonlat(lon, lat)
    )
    is_invalid = is_present & ~is_valid
    invalid_count = int(is_invalid.sum())
    if not invalid_count:
        return LonLat(lon, lat, [])
    # A placeholder such as 999, 999 counts once, however many rows have it.
    distinct_count = len(np.unique(x[is_invalid] + 1j * y[is_invalid]))
    if distinct_count > max(3, 0.05 * is_present.sum()) or distinct_count >= is_valid.sum():
        raise _build_out_of_range_error(
            layer_name,
            x[is_present],
            y[is_present],
            is_invalid[is_present],
            projection.crs,
            swap_xy,
        )
    example = f"{x[is_invalid][0]:.10g}, {y[is_invalid][0]:.10g}"
    count_text = format_count(invalid_count, "row")
    notice = f"Skipped {count_text} with impossible coordinates, such as {example}."
    return LonLat(np.where(is_valid, lon, np.nan), np.where(is_valid, lat, np.nan), [notice])


def check_crs_override(
    layer_name: str,
    declared_crs: pyproj.CRS | None,
    override_crs: pyproj.CRS | None,
    x: Float64Array,
    y: Float64Array,
) -> None:
    """Raise `SettingError` if a projected `override_crs` is applied to coordinates in degrees.

    Degrees interpreted as meters would put all points within a few meters of each other.
    """
    if override_crs and override_crs.is_projected and is_in_degrees(declared_crs):
        is_present = np.isfinite(x) & np.isfinite(y)
        if is_present.any() and _is_valid_lonlat(x[is_present], y[is_present]).mean() >= 0.95:
            raise SettingError(
                f"{layer_name} holds longitudes and latitudes, not {override_crs.name}. "
                f"{mention_option('crs')} only says what the input is in, and distances are true "
                "meters "
                "without it: leave it out."
            ).with_option("crs")


def find_failed_geocodes(
    lon: Float64Array, lat: Float64Array, x: Float64Array, y: Float64Array
) -> dict[int, BoolArray]:
    """Find the rows at placeholder coordinates such as 0, 0. Return a mask per placeholder.

    A placeholder with other data nearby is treated as a real location.
    """
    masks = {}
    diagonal_rows = np.flatnonzero(x == y)
    for placeholder in _PLACEHOLDER_DEGREES:
        offsets = np.hypot(lon[diagonal_rows] - placeholder, lat[diagonal_rows] - placeholder)
        rows = diagonal_rows[(x[diagonal_rows] == placeholder) & (offsets < 0.01)]
        if len(rows):
            is_placeholder = np.isin(np.arange(len(x)), rows)
            neighbor_mask = (
                ~is_placeholder & (np.abs(lon - placeholder) < 1) & (np.abs(lat - placeholder) < 1)
            )
            distances = np.hypot(lon[neighbor_mask] - placeholder, lat[neighbor_mask] - placeholder)
            if not (distances < np.degrees(_MIN_ISOLATION_METERS / EARTH_RADIUS)).any():
                masks[placeholder] = is_placeholder
    return masks


def _is_valid_lonlat(x: Float64Array, y: Float64Array) -> BoolArray:
    return (x >= -360) & (x <= 360) & (y >= -90) & (y <= 90)


def _build_preview(x: Float64Array, y: Float64Array) -> list[list[str]]:
    """Format a header and the first five coordinate pairs."""
    pairs = zip(x[:5], y[:5], strict=True)
    return [["x", "y"], *([f"{value:.10g}" for value in pair] for pair in pairs)]


def _build_missing_crs_error(
    layer_name: str, x: Float64Array, y: Float64Array
) -> AmbiguousInputError:
    cause = f"{layer_name} does not say which coordinate system it uses"
    if len(x) and _is_valid_lonlat(x, y).mean() >= 0.95:
        return AmbiguousInputError(
            f"{cause}, but its values fit longitude and latitude.",
            f"Add {mention_option('crs', 'EPSG:4326')} if that is what they are, another "
            f"{mention_option('crs')}, or {mention_option('metric', 'planar')}.",
            [
                AmbiguityAnswer("Longitude and latitude (EPSG:4326)", {"crs": "EPSG:4326"}),
                AmbiguityAnswer("Another coordinate system", {"crs": None}),
                _PLANAR_ANSWER,
            ],
            _build_preview(x, y),
        )
    return AmbiguousInputError(
        f"{cause}, and its values are not longitude and latitude.",
        f"Name it with {mention_option('crs')}, such as {mention_option('crs', 'EPSG:32618')}, or "
        "add "
        f"{mention_option('metric', 'planar')}.",
        [_PLANAR_ANSWER, AmbiguityAnswer("This coordinate system", {"crs": None})],
        _build_preview(x, y),
    )


def _build_out_of_range_error(
    layer_name: str,
    x: Float64Array,
    y: Float64Array,
    is_invalid: BoolArray,
    crs: pyproj.CRS,
    swap_xy: bool,
) -> AmbiguousInputError:
    count_text = format_count(int(is_invalid.sum()), "row")
    preview = _build_preview(x[is_invalid], y[is_invalid])
    example = ", ".join(preview[1])
    if crs.is_geographic and _is_valid_lonlat(y, x).mean() >= 0.98:
        return AmbiguousInputError(
            f"{layer_name} has latitudes past 90 in {count_text}, such as {example}: its axes look "
            "swapped.",
            f"Leave out {mention_option('swap_xy')}."
            if swap_xy
            else f"Add {mention_option('swap_xy')}.",
            [AmbiguityAnswer("Swap x and y", {"swap_xy": not swap_xy}), _PLANAR_ANSWER],
            preview,
        )
    reason = "look like projected numbers" if crs.is_geographic else "lie outside it"
    return AmbiguousInputError(
        f"{layer_name} is taken to be in {crs.name}, but in {count_text} the coordinates "
        f"{reason}, such as {example}.",
        f"Name the true coordinate system with {mention_option('crs')}, or add "
        f"{mention_option('metric', 'planar')}.",
        [AmbiguityAnswer("The true coordinate system is", {"crs": None}), _PLANAR_ANSWER],
        preview,
    )
