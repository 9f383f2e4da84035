"""Detection of a table's location columns and header row, by column names."""

import functools
import re
import statistics
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...settings import ReadOptions

_LONGITUDE_WORDS = {
    "lon", "lng", "long", "longitude", "longitud", "longitudine", "lengtegraad", "langengrad",
    "laengengrad", "经度", "經度", "経度", "경도", "долгота",
}  # fmt: skip
_LATITUDE_WORDS = {
    "lat", "latitude", "latitud", "latitudine", "breedtegraad", "breitengrad", "纬度", "緯度",
    "위도", "широта",
}  # fmt: skip
_EASTING_WORDS = {"x", "easting", "eastings", "xcoord", "xcoordinate", "coordx", "rechtswert"}
_NORTHING_WORDS = {"y", "northing", "northings", "ycoord", "ycoordinate", "coordy", "hochwert"}
_AXIS_QUALIFIERS = {"x", "y", "n", "s", "e", "w", "ns", "ew"}  # As in x_lon or LATITUDE N/S.
_UNIT_PATTERN = re.compile(
    r"(?i)\W*((decimal.?)?deg[a-z_ ]*|dd|°\s*[a-z]?|m|met(er|re)s?|km|ft|feet)\W*"
)
_GEOMETRY_NAMES = {"wkt", "geom", "geometry", "thegeom", "wktgeom", "geometrywkt"}


class CoordinateColumnPair(NamedTuple):
    """The names of an x column and its y column."""

    x: str
    y: str
    has_degrees: bool  # The names mean longitude and latitude.
    is_exact_match: bool  # The names contain nothing but the axis.


@functools.lru_cache(maxsize=4096)
def _tokenize_name(name: str) -> tuple[str, ...]:
    """Split a column name into lowercase words and numbers, without diacritics."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    decomposed_name = unicodedata.normalize("NFD", spaced_name)
    unaccented_name = "".join(char for char in decomposed_name if not "\u0300" <= char < "\u0370")
    folded_name = unicodedata.normalize("NFKC", unaccented_name).lower()
    return tuple(re.findall(r"[经經経]度|[纬緯]度|[^\W\d_经經経纬緯]+|\d+", folded_name))


def _strip_axis_word(axis_words: set[str], name: str) -> str | None:
    """Remove `axis_words` from `name`, and return the stem, or None if it has none of them."""
    words = _tokenize_name(name)
    if axis_words.isdisjoint(words):
        return None
    return " ".join(word for word in words if word not in axis_words | _AXIS_QUALIFIERS)


def _strip_axis_affix(pattern: str, name: str) -> str | None:
    """Remove the prefix or suffix `pattern`, as in INTPTLAT, and return the stem or None."""
    joined_words = "".join(_tokenize_name(name))
    stem, match_count = re.subn(f"^(?:{pattern})|(?:{pattern})$", "", joined_words, count=1)
    return stem if match_count else None


def _strip_wgs84_axis_letter(letter: str, name: str) -> str | None:
    """Remove the affix `letter` if the stem names only the datum, as in XGCSWGS84."""
    stem = _strip_axis_affix(letter, name)
    return stem if stem and _WGS84_PATTERN.fullmatch(stem) else None


def _strip_axis_letter(letter: str, name: str) -> str | None:
    """Remove the affix `letter`, as in LINREFX. The stems of MAX and MAY are too short."""
    stem = _strip_axis_affix(letter, name)
    return stem if stem and len(stem) > 2 else None


_WGS84_PATTERN = re.compile(r"(gcs|geo|[ck]oord)?(wgs(19)?(84)?|(epsg)?4326)(dd|deg)?")
# In order of priority: the stem functions for x and for y, and whether the unit is degrees.
_GEOGRAPHIC_RULES = [
    (partial(_strip_axis_word, _LONGITUDE_WORDS), partial(_strip_axis_word, _LATITUDE_WORDS), True),
    (
        partial(_strip_axis_affix, "longitude|long|lon|lng"),
        partial(_strip_axis_affix, "latitude|lat"),
        True,
    ),
    (partial(_strip_wgs84_axis_letter, "x"), partial(_strip_wgs84_axis_letter, "y"), True),
]
_PROJECTED_RULES = [
    (partial(_strip_axis_word, _EASTING_WORDS), partial(_strip_axis_word, _NORTHING_WORDS), False),
    (partial(_strip_axis_letter, "x"), partial(_strip_axis_letter, "y"), False),
]


def find_coordinate_pairs(
    names: Sequence[str], prefer_projected: bool = False
) -> list[CoordinateColumnPair]:
    """Find the best-matching pairs of coordinate columns: names that differ only in the axis.

    >>> names = ["id", "location-lat", "location-long", "POINT_X", "POINT_Y"]
    >>> [tuple(pair) for pair in find_coordinate_pairs(names)]
    [('location-long', 'location-lat', True, False)]
    """
    return list(_match_coordinate_pairs(tuple(names), prefer_projected))


@functools.lru_cache(maxsize=64)  # Many files have the same header.
def _match_coordinate_pairs(
    names: tuple[str, ...], prefer_projected: bool
) -> list[CoordinateColumnPair]:
    if prefer_projected:
        rules = _PROJECTED_RULES + _GEOGRAPHIC_RULES
    else:
        rules = _GEOGRAPHIC_RULES + _PROJECTED_RULES
    for strip_x_axis, strip_y_axis, has_degrees in rules:
        stems = zip(names, map(strip_y_axis, names), strict=True)
        y_stems = [(name, stem) for name, stem in stems if stem is not None]
        pairs = [
            CoordinateColumnPair(x, y, has_degrees, not stem)
            for x in names
            for y, stem in y_stems
            if strip_x_axis(x) == stem and x != y
        ]
        if not has_degrees:
            pairs = [pair for pair in pairs if _strip_wgs84_axis_letter("x", pair.x) is None]
        if pairs:
            return [pair for pair in pairs if pair.is_exact_match] or pairs
    return []


def has_degree_names(x: str, y: str) -> bool:
    """Check whether the names mean longitude and latitude, in either order: users swap them."""
    degree_words = _LONGITUDE_WORDS | _LATITUDE_WORDS
    has_degree_words = all(degree_words.intersection(_tokenize_name(name)) for name in (x, y))
    return has_degree_words or any(pair.has_degrees for pair in find_coordinate_pairs([x, y]))


def is_longitude_first(name: str) -> bool:
    """Check whether the `name` of a column with both coordinates puts the longitude first."""
    return bool(re.search("(lon|lng).*lat|xy", "".join(_tokenize_name(name))))


def _find_location_indices(row: Sequence[str], options: ReadOptions) -> tuple[int, ...]:
    """Find the indices of the cells in `row` that name location columns, if there are any."""
    if options.x and options.y:
        folded_cells = [cell.strip().casefold() for cell in row]
        requested_names = options.x.strip().casefold(), options.y.strip().casefold()
        if all(name in folded_cells for name in requested_names):
            return tuple(map(folded_cells.index, requested_names))
    if pairs := find_coordinate_pairs(row):
        return row.index(pairs[0].x), row.index(pairs[0].y)
    for index, cell in enumerate(row):
        if "".join(_tokenize_name(cell)) in _GEOMETRY_NAMES:
            return (index,)
    return ()


class Header(NamedTuple):
    """The position of a table's header row, and the location columns that it names."""

    row_index: int
    location_indices: tuple[
        int, ...
    ] = ()  # The indices of x and y, or of a geometry column, if any.
    has_degrees: bool = False
    has_units: bool = False  # Whether a row of units follows it.

    @property
    def first_data_row(self) -> int:
        return self.row_index + 1 + self.has_units


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """Find the header among `rows`.

    It is the first row that names location columns, or else the first with at least the median
    number of non-empty cells.
    """
    candidates = []
    for row_index, row in enumerate(rows):
        indices = _find_location_indices(row, options)
        if not indices:
            continue
        non_blank_rows = (cells for cells in rows[row_index + 1 :] if "".join(cells).strip())
        next_row = next(non_blank_rows, [])
        cells_below = [cell for index, cell in enumerate(next_row) if index in indices]
        has_units = (
            len(cells_below) == 2
            and all(map(_UNIT_PATTERN.fullmatch, cells_below))
            and any(rows[row_index + 1])
        )
        has_degrees = len(indices) == 2 and has_degree_names(*(row[index] for index in indices))
        header = Header(row_index, indices, has_degrees, has_units)
        # A title can mention the columns too, but it has no coordinates directly below it.
        has_coordinates_below = len(cells_below) == len(indices) and all(
            re.search(r"\d", cell) for cell in cells_below
        )
        if has_units or has_coordinates_below:
            return header
        candidates.append(header)
    if candidates:
        return candidates[0]
    # R and pandas leave the first name blank.
    cell_counts = [sum(bool(cell.strip()) for cell in row[1:]) + any(row) for row in rows]
    median_count = statistics.median_high([count for count in cell_counts if count] or [0])
    return Header(next(index for index, count in enumerate(cell_counts) if count >= median_count))


def build_column_names(header: Sequence[str]) -> list[str]:
    """Trim the cells of `header`, and name each blank one `column_N`, counting from 1."""
    return [name.strip() or f"column_{index + 1}" for index, name in enumerate(header)]
