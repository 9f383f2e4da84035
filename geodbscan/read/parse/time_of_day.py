"""Detection and parsing of time-of-day columns: 14:05, 2:05 PM or 1405."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import Float64Array
from ...data.arrow import (
    Column,
    compute_match_fraction,
    decode_column,
    is_number,
    is_text,
    to_float64,
    to_numpy,
)
from ...data.times import to_local_times
from ...settings.units import MILLISECONDS_PER_DAY, MILLISECONDS_PER_HOUR

_COLUMN_NAME_PATTERN = re.compile(r"(?i)time|hour|hhmm|clock|zeit|hora|heure|tijd")
_TIME_OF_DAY_PATTERN = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ])?(\d\d?)(?:[:.h](\d\d)(?::(\d\d(?:[.,]\d+)?))?)?\s*(?:([AP])\.?M\.?)?",
    re.IGNORECASE,
)


def parse_time_of_day(column: Column) -> Float64Array:
    """Parse `column` as milliseconds since midnight, with NaN for empty or invalid cells."""
    dtype = column.type
    if pa.types.is_timestamp(dtype):  # Spreadsheets store a time of day on a date in 1899.
        column = to_local_times(column).cast(pa.time64("ns"))
    if pa.types.is_time(column.type) or pa.types.is_duration(dtype):
        nanosecond_dtype = pa.duration("ns") if pa.types.is_duration(dtype) else pa.time64("ns")
        nanoseconds = column.cast(nanosecond_dtype).cast(pa.int64())
        return to_numpy(nanoseconds.cast(pa.float64(), safe=False)) // 1e6
    if not (is_text(dtype) or is_number(dtype)):
        return np.full(len(column), np.nan)
    unique_cells = pc.unique(column).drop_null()
    if is_number(dtype):
        milliseconds = _parse_numeric_times(to_float64(unique_cells))
    else:
        texts = pc.utf8_trim_whitespace(unique_cells).to_pylist()
        numbers = np.array([float(text) if text.isdecimal() else np.nan for text in texts])
        max_digit_count = max((len(text) for text in texts if text.isdecimal()), default=0)
        text_times = np.array([*map(_parse_text_time, texts)], np.float64)
        numeric_times = _parse_numeric_times(numbers, max_digit_count)
        milliseconds = np.where(np.isnan(numbers), text_times, numeric_times)
    cell_indices = to_numpy(pc.index_in(column, unique_cells).fill_null(-1))
    return np.append(milliseconds, np.nan)[cell_indices]


def _parse_numeric_times(numbers: Float64Array, max_digit_count: int = 0) -> Float64Array:
    """Parse `numbers` as hours, hhmm or hhmmss, depending on the longest, into milliseconds.

    If all are below 1, they are fractions of a day.
    """
    non_placeholders = numbers[(numbers >= 0) & ~np.isin(numbers, (99, 9999, 999_999))]
    max_value = non_placeholders.max(initial=0)
    if max_value <= 24 and max_digit_count <= 2:
        unit = MILLISECONDS_PER_DAY if 0 < max_value < 1 else MILLISECONDS_PER_HOUR
        return np.where((numbers >= 0) & (numbers <= 24), np.round(numbers * unit), np.nan)
    has_seconds = max_digit_count > 4 or (non_placeholders > 9999).mean() > 0.5
    hours, remainder = np.divmod(numbers if has_seconds else numbers * 100, 10_000)
    minutes, seconds = np.divmod(remainder, 100)
    milliseconds = ((hours * 60 + minutes) * 60 + seconds) * 1000
    valid_mask = (numbers >= 0) & (numbers % 1 == 0)
    valid_mask &= (minutes < 60) & (seconds < 60) & (milliseconds <= MILLISECONDS_PER_DAY)
    return np.where(valid_mask, milliseconds, np.nan)


def _parse_text_time(text: str) -> float | None:
    """Parse `text` as milliseconds since midnight, or return None if it is no time of day."""
    match = _TIME_OF_DAY_PATTERN.fullmatch(text)
    if not match:
        return None
    hours, minutes, seconds = (
        float((group or "0").replace(",", ".")) for group in match.groups()[:3]
    )
    meridiem = match[4]
    if meridiem and hours <= 12:
        hours = hours % 12 + (12 if meridiem in "Pp" else 0)
    milliseconds = round(((hours * 60 + minutes) * 60 + seconds) * 1000)
    return (
        milliseconds
        if minutes < 60 and seconds < 61 and milliseconds <= MILLISECONDS_PER_DAY
        else None
    )


def is_time_of_day_column(name: str, column: Column) -> bool:
    """Check whether `column` clearly contains times of day, and neither years nor dates."""
    sample = column.slice(0, 2000).drop_null()
    if pa.types.is_time(sample.type):
        return True
    if not len(sample) or not (is_text(sample.type) or pa.types.is_integer(sample.type)):
        return False
    texts = pc.utf8_trim_whitespace(sample.cast(pa.string()))

    allows_digits_only = (
        _COLUMN_NAME_PATTERN.search(name) and compute_match_fraction(texts, r"^(19|20)\d\d$") <= 0.9
    )
    pattern = r"^\d\d?:\d\d|^\d{1,4}$" if allows_digits_only else r"^\d\d?:\d\d"
    is_plausible = compute_match_fraction(texts, pattern) > 0.9
    return bool(is_plausible and np.isfinite(parse_time_of_day(sample)).mean() > 0.9)


def find_time_of_day_column(table: pa.Table) -> str | None:
    """Find the name of the column that most likely contains the time of day."""
    names = sorted(table.column_names, key=lambda name: not _COLUMN_NAME_PATTERN.search(name))
    return next(
        (
            name
            for name in names
            if is_time_of_day_column(name, decode_column(table[name].slice(0, 2000)))
        ),
        None,
    )
