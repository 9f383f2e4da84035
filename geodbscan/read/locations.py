"""Detection and parsing of the location columns of a table without geometry."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyproj
import shapely

from ..data.arrays import AnyArray, Float64Array
from ..data.arrow import (
    Column,
    compute_match_fraction,
    is_number,
    is_text,
    list_field_column_pairs,
    to_float64,
    to_numpy,
)
from ..data.column_names import find_named_column
from ..data.geometry import Geometry, from_shapes, parse_shapes
from ..data.layer import DecimalSeparator
from ..data.projection import is_in_degrees
from ..errors import AmbiguityAnswer, AmbiguousInputError, DataError, SettingError
from ..formatting import format_count, format_name_list, mention_option
from ..settings import ReadOptions
from .parse.headers import find_coordinate_pairs, has_degree_names, is_longitude_first
from .parse.numbers import parse_numbers_leniently
from .source import RawLayer, build_table_preview

_WKT_PATTERN = (
    r"(?i)^\s*(srid=\d+;)?((multi)?(point|linestring|polygon)|geometrycollection)[\szm]*(\(|empty)"
)
_SRID_PATTERN = r"(?i)^\s*srid=(?P<code>\d+);"
_WGS84 = "EPSG:4326"
# Both coordinates in one cell, optionally in parentheses after an address, as Socrata writes them.
_COORDINATE_PAIR_PATTERN = (
    r"(?s)^(?:.*\()?\s*(?P<first>[-+]?\d{1,3}\.\d+)°?\s*,"
    r"\s*(?P<second>[-+]?\d{1,3}\.\d+)°?\s*\)?\s*$"
)
_ANGLE_PATTERN = (
    r"(?i)^\s*(?P<prefix>[NSEW]|[-+]|)\s*(?P<degrees>\d+(?:[.,]\d+)?)"
    r"(?:\s*[°º˚d:\s]\s*(?P<minutes>[0-5]?\d(?:[.,]\d+)?)"
    r"(?:\s*['′’m:\s]\s*(?P<seconds>[0-5]?\d(?:[.,]\d+)?))?)?"
    r"""\s*[°º˚'′’"″”]*\s*(?P<suffix>[NSEW]?)\s*$"""
)


class LocationColumns(NamedTuple):
    """The location columns of a table: x and y, one column with both, or one column of WKT."""

    columns: tuple[str, ...]
    crs: str | None  # The CRS that the column names or an SRID prefix declare.
    notices: tuple[str, ...] = ()
    is_wkt: bool = False


def uses_geometry_column(source: RawLayer, options: ReadOptions) -> bool:
    """Check whether locations come from `source.wkb`. If it is all null, coordinate columns win."""
    if source.wkb is None or options.x:
        return False
    has_geometry = source.wkb.null_count < len(source.wkb)
    return has_geometry or not find_coordinate_pairs(source.attributes.column_names)


def has_location_columns(table: pa.Table, options: ReadOptions) -> bool:
    """Check whether `table` has the column `options.x`, or else detectable location columns."""
    names = table.column_names
    if options.x:
        return options.x.strip().casefold() in map(str.casefold, names)
    return bool(
        find_coordinate_pairs(names)
        or _find_matching_columns(table, _WKT_PATTERN)
        or _find_matching_columns(table, _COORDINATE_PAIR_PATTERN)
    )


def find_location_columns(
    input_name: str, table: pa.Table, options: ReadOptions, override_crs: pyproj.CRS | None
) -> LocationColumns:
    """Find the location columns of `table`, or raise `AmbiguousInputError`.

    If `override_crs` is projected, eastings and northings take precedence over degrees.
    """
    if options.x and options.y:
        x = _resolve_column_name(table, options.x)
        y = _resolve_column_name(table, options.y)
        return LocationColumns((x, y), _WGS84 if has_degree_names(x, y) else None)
    is_projected = bool(override_crs and override_crs.is_projected)
    pairs = find_coordinate_pairs(table.column_names, is_projected)
    wkt_columns = _find_matching_columns(table, _WKT_PATTERN)
    x_and_y = f"{mention_option('x')} and {mention_option('y')}"
    if len(pairs) == 1 and (pairs[0].has_degrees or not wkt_columns):
        x, y, has_degrees, _ = pairs[0]
        has_alternatives = find_coordinate_pairs(table.column_names, not is_projected) != pairs
        notice = f"The locations come from {x!r} and {y!r}. {x_and_y} name other columns."
        crs = _WGS84 if has_degrees else None
        return LocationColumns((x, y), crs, (notice,) if has_alternatives else ())
    if len(wkt_columns) == 1 or (wkt_columns and not pairs):
        name = wkt_columns[0]
        srid_matches = pc.extract_regex(table[name], _SRID_PATTERN)
        srids = pc.unique(pc.struct_field(srid_matches, 0)).drop_null()
        if len(srids) > 1:
            raise DataError(f"Column {name!r} mixes SRIDs: transform its rows to one of them.")
        notice = f"The locations come from {name!r}, the first column of WKT."
        crs = srids[0].as_py() if len(srids) else None
        return LocationColumns((name,), crs, (notice,) if len(wkt_columns) > 1 else (), is_wkt=True)
    if pairs:
        answers = [
            AmbiguityAnswer(f"{pair.x} and {pair.y}", {"x": pair.x, "y": pair.y}) for pair in pairs
        ]
        cause = f"{input_name} has several pairs of coordinate columns."
        remedy = (
            f"Choose one with {x_and_y}: {format_name_list(answer.label for answer in answers)}."
        )
        raise AmbiguousInputError(cause, remedy, answers, build_table_preview(table))
    combined_columns = _find_matching_columns(table, _COORDINATE_PAIR_PATTERN)
    if combined_columns:
        name = combined_columns[0]
        axis_order = "longitude, latitude" if is_longitude_first(name) else "latitude, longitude"
        notice = (
            f"Read {name!r} as {axis_order}. {mention_option('swap_xy')} reads it the other way."
        )
        return LocationColumns((name,), _WGS84, (notice,))
    numeric_columns = [field.name for field in table.schema if is_number(field.type)]
    choices = numeric_columns if len(numeric_columns) > 1 else table.column_names
    answers = [
        AmbiguityAnswer(
            "These columns", {"x": tuple(choices), "y": tuple(choices[1:] + choices[:1])}
        )
    ]
    cause = f"{input_name} has no geometry, and no columns that are named like coordinates."
    remedy = f"Name them with {x_and_y}. Its columns are: {format_name_list(table.column_names)}."
    raise AmbiguousInputError(cause, remedy, answers, build_table_preview(table))


def _resolve_column_name(table: pa.Table, requested_name: str) -> str:
    """Resolve a column name. `column_3` refers to the third column, regardless of its name."""
    positional_match = re.fullmatch(r"column_([1-9]\d*)", requested_name)
    if positional_match and requested_name not in table.column_names:
        index = int(positional_match[1]) - 1
        if index < table.num_columns:
            return str(table.column_names[index])
    try:
        return find_named_column(table, requested_name)[0]
    except SettingError as error:
        raise error.with_option("x") from None


def _find_matching_columns(table: pa.Table, pattern: str) -> list[str]:
    """Find the text columns in which most values of the first 1,000 rows match `pattern`."""
    return [
        field.name
        for field, sample in list_field_column_pairs(table.slice(0, 1000))
        if is_text(field.type) and compute_match_fraction(sample, pattern) > 0.5
    ]


def build_geometry_from_columns(
    table: pa.Table,
    locations: LocationColumns,
    swap_xy: bool,
    crs: pyproj.CRS | None,
    decimal_separator: DecimalSeparator | None,
) -> Geometry:
    """Build the geometry of each row of `table` from its location columns."""
    if locations.is_wkt:
        return from_shapes(_parse_wkt_column(table, locations), swap_xy, crs)
    notices: list[str] = []
    if len(locations.columns) == 2:
        x, y = (
            _parse_coordinates(table, name, is_in_degrees(crs), decimal_separator, notices)
            for name in locations.columns
        )
    else:
        matches = pc.extract_regex(table[locations.columns[0]], _COORDINATE_PAIR_PATTERN)
        y, x = (to_numpy(pc.struct_field(matches, index).cast(pa.float64())) for index in (0, 1))
        swap_xy ^= is_longitude_first(locations.columns[0])
    if swap_xy:
        x, y = y, x
    return Geometry(x, y, notices=notices)


def build_wkb_from_columns(
    source: RawLayer, locations: LocationColumns, override_crs: pyproj.CRS | None
) -> Column:
    """Convert the location columns of `source` to ISO WKB, without swapping axes."""
    if locations.is_wkt:
        wkb = shapely.to_wkb(_parse_wkt_column(source.attributes, locations), flavor="iso")
        return pa.chunked_array([pa.array(wkb, pa.large_binary())])
    crs = override_crs or (pyproj.CRS(_WGS84) if locations.crs else None)
    return build_geometry_from_columns(
        source.attributes, locations, False, crs, source.decimal_separator
    ).to_wkb()


def _parse_wkt_column(table: pa.Table, locations: LocationColumns) -> AnyArray:
    wkt = pc.replace_substring_regex(table[locations.columns[0]], _SRID_PATTERN, "")
    return parse_shapes(shapely.from_wkt, wkt)


def _parse_coordinates(
    table: pa.Table,
    name: str,
    has_degrees: bool,
    decimal_separator: DecimalSeparator | None,
    notices: list[str],
) -> Float64Array:
    """Parse the column `name`. Invalid cells become NaN, and are reported in `notices`."""
    column = find_named_column(table, name)[1]
    numbers, invalid_cells = parse_numbers_leniently(
        column, "either" if has_degrees else decimal_separator
    )
    coordinates = to_numpy(numbers)
    if has_degrees and len(invalid_cells) and is_text(column.type):
        coordinates = np.where(np.isnan(coordinates), _parse_angles(column), coordinates)
        invalid_cells = invalid_cells.filter(np.isnan(_parse_angles(invalid_cells)))
    if len(invalid_cells):
        example = str(invalid_cells[0].as_py())[:40]
        if len(invalid_cells) > np.isfinite(coordinates).sum():
            raise DataError(
                f"Column {name!r} holds values such as {example!r}, which are not plain numbers: "
                "write coordinates like -87.6277, or name other columns with "
                f"{mention_option('x')} and "
                f"{mention_option('y')}."
            )
        invalid_rows = format_count(len(invalid_cells), "row")
        notices.append(f"{name!r} is not a plain number in {invalid_rows}, such as {example!r}.")
    return coordinates


def _parse_angles(cells: Column) -> Float64Array:
    """Parse degrees with a hemisphere, or with minutes and seconds. Other cells become NaN."""
    matches = pc.extract_regex(cells, _ANGLE_PATTERN)

    def parse_group(group: str) -> Float64Array:
        text = pc.replace_substring(pc.struct_field(matches, group), ",", ".")
        return to_float64(pc.utf8_lpad(text, 1, "0"))

    magnitudes = (
        parse_group("degrees") + parse_group("minutes") / 60 + parse_group("seconds") / 3600
    )
    negative_prefix_mask = pc.match_substring_regex(pc.struct_field(matches, "prefix"), "[-SWsw]")
    negative_suffix_mask = pc.match_substring_regex(pc.struct_field(matches, "suffix"), "[-SWsw]")
    negative_mask = to_numpy(pc.or_(negative_prefix_mask, negative_suffix_mask).fill_null(False))
    angles: Float64Array = np.where(negative_mask, -1, 1) * magnitudes
    return angles
