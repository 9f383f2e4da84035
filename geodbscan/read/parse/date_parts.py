"""Dates in separate columns: year, month and day, and optionally hour, minute and second."""

import calendar
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import Float64Array
from ...data.arrow import Column, is_text, to_numpy
from ...data.column_names import find_named_column
from ...errors import DataError
from ...formatting import format_count, mention_option
from ...settings.units import MILLISECONDS_PER_DAY
from .numbers import parse_numbers_leniently

_PART_NAME_PATTERNS = (
    r"(?i)(^|[\W_])u?(year|yr|yy|yyyy|jahr|ann[ée]e|anno|año|ano|jaar)$",
    r"(?i)(^|[\W_])u?(month|mon|mo|mm|monat|mois|mese?|mês|maand)$",
    r"(?i)(^|[\W_])u?(day|dy|dd|tag|jour|giorno|d[ií]a|dag)$",
)
# For hours, minutes and seconds: the length in milliseconds, and an exclusive upper bound.
_TIME_UNITS = ((3_600_000, 24), (60_000, 60), (1000, 61))
_MONTH_PREFIXES = pa.array([month.name[:3] for month in calendar.Month])


def find_date_parts(column_names: Sequence[str]) -> list[str] | None:
    """Find the only columns that are named like a year, a month and a day, in that order.

    >>> find_date_parts(["id", "DAY", "event_month", "Year"])
    ['Year', 'event_month', 'DAY']
    """
    matches = [
        [name for name in column_names if re.search(pattern, name)]
        for pattern in _PART_NAME_PATTERNS
    ]
    return [names[0] for names in matches] if all(len(names) == 1 for names in matches) else None


def list_time_choices(column_names: list[str], current_value: str | None) -> list[str]:
    """List the values that a form offers for `time`: any date in parts, and then each column."""
    joined_parts = ",".join(find_date_parts(column_names) or ())
    has_current_parts = current_value and split_date_parts(current_value, column_names)
    combinations = filter(None, (joined_parts, current_value if has_current_parts else None))
    return list(dict.fromkeys([*combinations, *column_names]))


def split_date_parts(text: str, column_names: Sequence[str]) -> list[str] | None:
    """Split the value of `time` into column names, unless it names a single column."""
    names = text.split(",")
    is_single_column = text.strip().casefold() in map(str.casefold, column_names)
    return None if is_single_column or not 2 <= len(names) <= 6 else names


def join_date_parts(table: pa.Table, names: list[str]) -> tuple[Float64Array, list[str]]:
    """Compute milliseconds since 1970 from the columns `names`, with NaN for invalid dates.

    The first three columns are identified by name if possible, and otherwise are year, month and
    day in that order. Also returns notices.
    """
    names = [find_named_column(table, name)[0] for name in names]
    ordered_names = find_date_parts(names[:3])
    names[:3] = ordered_names or names[:3]
    parts = [_read_numbers(find_named_column(table, name)[1]) for name in names]
    years = parts[0]
    months = parts[1]
    days = parts[2] if len(parts) > 2 else np.ones(len(years))
    time_parts = parts[3:]
    notices = []
    if ordered_names and 0 <= np.nanmax(years, initial=-1) < 100:
        years = np.where(years >= 0, 1950 + (years + 50) % 100, np.nan)
        notices.append(f"Read years of two digits in {names[0]!r} as 1950 to 2049.")
    with np.errstate(invalid="ignore"):
        valid_mask = (years >= 100) & (years <= 9999)
        valid_mask &= (months >= 1) & (months <= 12) & (days >= 1)
        valid_mask &= (np.array([years, months, days]) % 1 == 0).all(axis=0)
    month_numbers = np.where(valid_mask, (years - 1970) * 12 + months - 1, 0).astype(np.int64)
    month_start, month_stop = (
        (month_numbers + offset).astype("M8[M]").astype("M8[D]").astype(np.int64)
        for offset in (0, 1)
    )
    valid_mask &= days <= month_stop - month_start
    times = (month_start + days - 1) * MILLISECONDS_PER_DAY
    for values, (milliseconds, bound) in zip(time_parts, _TIME_UNITS, strict=False):
        valid_mask &= (values >= 0) & (values < bound)
        times += np.round(values * milliseconds)
    invalid_count = int((np.isfinite(years) & ~valid_mask).sum())
    if invalid_count >= valid_mask.sum():
        raise DataError(
            f"{', '.join(map(repr, names))} do not make dates in most rows: list the columns for "
            f"{mention_option('time')} as YEAR,MONTH,DAY, optionally followed by "
            "HOUR,MINUTE,SECOND."
        )
    if invalid_count:
        notices.append(
            f"{','.join(names)!r} is not a date in {format_count(invalid_count, 'row')}."
        )
    return np.where(valid_mask, times, np.nan), notices


def _read_numbers(column: Column) -> Float64Array:
    """Read numbers and English month names, with NaN for any other cell."""
    numbers = parse_numbers_leniently(column)[0]
    if is_text(column.type):
        prefixes = pc.utf8_slice_codeunits(pc.utf8_upper(pc.utf8_trim_whitespace(column)), 0, 3)
        month_indices = pc.index_in(prefixes.cast(pa.string()), _MONTH_PREFIXES)
        numbers = pc.coalesce(numbers, pc.add(month_indices.cast(pa.float64()), 1))
    return to_numpy(numbers)
