"""Vectorized formatting of cluster names, fast enough for 100,000 clusters."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import AnyArray, Float64Array, Int64Array
from ...data.arrow import Column, set_null_where, to_numpy
from ...data.projection import measure_geodesics
from ...settings import Length

TEXT_DTYPE = pa.large_string()
_COMPASS_POINTS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")


def concatenate_text(*parts: Column | str) -> Column:
    """Concatenate `parts` element-wise. The result is null where any part is null."""
    texts = (
        pa.scalar(part, TEXT_DTYPE) if isinstance(part, str) else part.cast(TEXT_DTYPE)
        for part in parts
    )
    return pc.binary_join_element_wise(*texts, pa.scalar("", TEXT_DTYPE))


def append_districts(names: Column, districts: Column) -> Column:
    """Join each name and its district, where it has one that says something more.

    >>> names = pa.array(["Soho", "Soho", None])
    >>> append_districts(names, pa.array(["Ward 3", "Soho", "A"])).tolist()
    ['Soho, Ward 3', 'Soho', 'A']
    """
    names = names.cast(TEXT_DTYPE)
    districts = districts.cast(TEXT_DTYPE)
    joined = pc.if_else(pc.equal(names, districts), names, concatenate_text(names, ", ", districts))
    return pc.coalesce(joined, names, districts)


def format_rounded_distances(meters: Float64Array, radii: Float64Array) -> pa.Array:
    """Format the distances `meters` to two significant digits.

    Use one digit below 10 km, or where the cluster's entry of `radii` exceeds the second digit.

    >>> format_rounded_distances(np.array([2340, 12_400, 460]), np.array([10, 5000, 0])).to_pylist()
    ['2 km', '10 km', '500 m']
    """
    step = 10.0 ** np.floor(np.log10(np.maximum(meters, 1)))
    step = np.where((radii > step / 10) | (meters < 10_000), step, step / 10)
    distances, inverse = np.unique(np.rint(meters / step) * step, return_inverse=True)
    texts = [Length.from_meters(distance).label for distance in distances.tolist()]
    return pa.array(texts, TEXT_DTYPE).take(inverse)


def format_bearings(degrees: Float64Array) -> pa.Array:
    """Format each bearing as one of eight compass points."""
    return pa.array(_COMPASS_POINTS).take(np.rint(degrees / 45).astype(np.int64) % 8)


def compute_compass_directions(
    names: Column, lon: Float64Array, lat: Float64Array, order: AnyArray
) -> pa.Array:
    """Compute each position's compass point from the first in `order` that has the same name.

    It is null within a meter of that one.
    """
    codes = to_numpy(pc.dictionary_encode(names, null_encoding="encode").indices)
    _, first_indices = np.unique(codes[order], return_index=True)
    origins = order[first_indices][codes]
    bearings, meters = measure_geodesics(lon[origins], lat[origins], lon, lat)
    return set_null_where(pa.array(meters < 1), format_bearings(bearings))


def disambiguate_names(names: Column, directions: Column, order: AnyArray) -> pa.Array:
    """Make `names` unique by appending a compass point from `directions`, a number, or both.

    The first occurrence of a name in `order` is unchanged.

    >>> directions = pa.array(["N", "S", "S", None])
    >>> disambiguate_names(pa.array(["A"] * 4), directions, np.arange(4)).to_pylist()
    ['A', 'A (S)', 'A (S 2)', 'A (2)']
    """
    is_duplicate = _number_occurrences(names, order) > 1
    names = names.cast(TEXT_DTYPE)
    has_direction = pc.and_(is_duplicate, directions.is_valid())
    stems = pc.if_else(has_direction, concatenate_text(names, " (", directions, ")"), names)
    numbers = _number_occurrences(stems, order)
    number_column = pa.array(numbers)
    numbered_names = pc.if_else(
        has_direction,
        concatenate_text(names, " (", directions, " ", number_column, ")"),
        concatenate_text(names, " (", number_column, ")"),
    )
    new_names = pc.if_else(numbers > 1, numbered_names, stems)
    # A name from the user may already have such a suffix.
    if _number_occurrences(new_names, order).max(initial=1) > 1:
        return disambiguate_names(new_names, pa.nulls(len(new_names), TEXT_DTYPE), order)
    return new_names


def _number_occurrences(names: Column, order: AnyArray) -> Int64Array:
    """Number the occurrences of each name from 1, in `order`. A null always gets 1."""
    codes = to_numpy(pc.dictionary_encode(names).indices.fill_null(-1))
    name_order = order[np.argsort(codes[order], kind="stable")]
    sorted_codes = codes[name_order]
    numbers = np.empty(len(codes), np.int64)
    numbers[name_order] = 1 + np.arange(len(codes)) - np.searchsorted(sorted_codes, sorted_codes)
    return np.where(codes < 0, 1, numbers)
