"""Dates and times that are stored as numbers: 2024, 20240131, 10132019, 45322 or 1706711400."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...data.arrays import Float64Array
from ...errors import AmbiguityAnswer, AmbiguousInputError, DataError
from ...formatting import format_count, mention_option
from ...settings.units import MILLISECONDS_PER_DAY

_YEAR_LIMIT = 2100  # Exclusive.
_YEAR_NAME_PATTERN = re.compile(r"(?i)year|yr|jahr|ann[ée]e|anno|año|date")
# Name, exclusive limit and length in milliseconds. Each limit is a time in the year 5138.
_EPOCH_UNITS = (
    ("seconds", 1e11, 1e3),
    ("milliseconds", 1e14, 1),
    ("microseconds", 1e17, 1e-3),
    ("nanoseconds", 1e20, 1e-6),
)


class _NumericDateFormat(NamedTuple):
    option_value: str  # The value of `time_digits` that selects it.
    description: str
    # Returns milliseconds since 1970, or NaN if invalid.
    parse: Callable[[Float64Array], Float64Array]


def _compute_month_start(year: Float64Array, month: Float64Array | int = 1) -> Float64Array:
    """Compute the start of each month, in milliseconds since 1970."""
    months = np.nan_to_num((year - 1970) * 12 + month - 1).clip(-200_000, 200_000)
    return (
        months.astype(np.int64).astype("M8[M]").astype("M8[D]").astype(np.float64)
        * MILLISECONDS_PER_DAY
    )


def _parse_years(numbers: Float64Array) -> Float64Array:
    """Parse years, which may be fractional. 0 and -9999 are placeholders for a missing value."""
    years = np.floor(numbers)
    start = _compute_month_start(years)
    stop = _compute_month_start(years + 1)
    valid_mask = (numbers > -9999) & (numbers < _YEAR_LIMIT) & (numbers != 0)
    return np.where(valid_mask, np.round(start + (numbers - years) * (stop - start)), np.nan)


def _parse_packed_digits(pattern: str, numbers: Float64Array) -> Float64Array:
    """Parse `numbers` by a `pattern` such as MMDDYYYY. DDD is the day of the year."""
    remaining_digits = np.where(numbers >= 0, numbers, np.nan)
    valid_mask = remaining_digits % 1 == 0
    fields = {}
    for token in reversed(re.findall("Y+|M+|D+|h+|m+|s+", pattern)):
        remaining_digits, fields[token] = np.divmod(remaining_digits, 10 ** len(token))
    year = fields["YYYY"] if "YYYY" in fields else 1950 + (fields["YY"] + 50) % 100
    month = fields.get("MM", 1)
    day = fields.get("DD", fields.get("DDD", 1))
    hour = fields.get("hh", 0)
    minute = fields.get("mm", 0)
    second = fields.get("ss", 0)
    date = _compute_month_start(year, month) + (day - 1) * MILLISECONDS_PER_DAY
    # Ambiguous patterns accept only recent years: Unix times, for example, also have ten digits.
    min_year = 1000 if pattern in ("YYYYMM", "YYYYMMDD") else 1900
    valid_mask &= (remaining_digits == 0) & (year >= min_year) & (year < _YEAR_LIMIT)
    valid_mask &= (month >= 1) & (month <= 12) & (day >= 1)
    valid_mask &= date < _compute_month_start(year, month + (12 if "DDD" in fields else 1))
    valid_mask &= (hour < 24) & (minute < 60) & (second < 60)
    return np.where(valid_mask, date + ((hour * 60 + minute) * 60 + second) * 1000, np.nan)


def _parse_spreadsheet_days(numbers: Float64Array) -> Float64Array:
    """Parse serial day numbers from 1927 to 2119. Smaller numbers are unlikely to be dates."""
    return np.where(
        (numbers > 10_000) & (numbers < 80_000),
        np.round((numbers - 25_569) * MILLISECONDS_PER_DAY),
        np.nan,
    )


def _build_packed_formats(option_value: str, *patterns: str) -> list[_NumericDateFormat]:
    return [
        _NumericDateFormat(option_value, pattern, partial(_parse_packed_digits, pattern))
        for pattern in patterns
    ]


_YEAR_FORMAT = _NumericDateFormat("years", "years", _parse_years)
# These start with a four-digit year, so numbers that match them are almost certainly dates.
_UNAMBIGUOUS_FORMATS = _build_packed_formats(
    "ymd", *("YYYYMMDDhhmmss"[:length] for length in (6, 8, 10, 12, 14))
)
_AMBIGUOUS_FORMATS = [
    *_build_packed_formats("mdy", "MMDDYYYY", "MMDDYY"),
    *_build_packed_formats("dmy", "DDMMYYYY", "DDMMYY"),
    *_build_packed_formats("ymd", "YYMMDD"),
    *_build_packed_formats("ordinal", "YYYYDDD"),
    _NumericDateFormat("spreadsheet", "a spreadsheet's day counts", _parse_spreadsheet_days),
    _YEAR_FORMAT,
]


def parse_numeric_dates(
    name: str, numbers: Float64Array, time_digits: str | None, date_order: str | None
) -> tuple[Float64Array, str]:
    """Parse the `numbers` of the column `name` as milliseconds since 1970.

    Also returns a notice that names the format. Raises `AmbiguousInputError` if several formats
    match and neither `time_digits` nor `date_order` selects one.
    """
    finite_numbers = numbers[np.isfinite(numbers)]
    if not len(finite_numbers) or np.abs(finite_numbers).max() >= _EPOCH_UNITS[-1][1]:
        raise DataError(
            f"Column {name!r} holds no dates or times: choose another for {mention_option('time')}."
        )
    max_magnitude = np.abs(finite_numbers).max()
    unit_name, _, unit_milliseconds = next(unit for unit in _EPOCH_UNITS if max_magnitude < unit[1])
    epoch_format = _NumericDateFormat(
        "epoch", f"{unit_name} since 1970", lambda values: np.round(values * unit_milliseconds)
    )
    sample = finite_numbers[:: len(finite_numbers) // 5000 + 1]

    def matches_sample(date_format: _NumericDateFormat) -> bool:
        """Check that nearly all values but placeholders parse, since many parse by coincidence."""
        parsed_mask = np.isfinite(date_format.parse(sample))
        invalid_count = len(np.unique(sample[~parsed_mask]))
        return bool(
            parsed_mask.mean() > 0.5
            and (invalid_count <= 1 or invalid_count <= len(np.unique(sample)) / 20)
        )

    is_year_like = _YEAR_NAME_PATTERN.search(name) or np.median(sample) >= 1000
    candidates = [*_UNAMBIGUOUS_FORMATS, _YEAR_FORMAT] if is_year_like else _UNAMBIGUOUS_FORMATS
    unambiguous_formats = [*filter(matches_sample, candidates)]
    formats = [*unambiguous_formats, *filter(matches_sample, _AMBIGUOUS_FORMATS), epoch_format]
    matches_date_order = any(date_format.option_value == date_order for date_format in formats)
    if not unambiguous_formats and matches_date_order:
        time_digits = time_digits or date_order
    if time_digits:
        formats = [
            date_format for date_format in formats if date_format.option_value == time_digits
        ]
        if not formats:
            raise DataError(
                f"Column {name!r} holds numbers such as {finite_numbers[0]:.15g}, which are not "
                f"{time_digits}: choose another {mention_option('time_digits')}, or leave it out."
            )
    elif len(formats) > 1 and not unambiguous_formats:
        raise _build_ambiguity_error(name, finite_numbers, formats)
    times = np.where(np.isfinite(numbers), formats[0].parse(numbers), np.nan)
    unparsed_count = len(finite_numbers) - int(np.isfinite(times).sum())
    exceptions = f", but for {format_count(unparsed_count, 'row')}" if unparsed_count else ""
    return times, f"Read the numbers in {name!r} as {formats[0].description}{exceptions}."


def _build_ambiguity_error(
    name: str, numbers: Float64Array, formats: list[_NumericDateFormat]
) -> AmbiguousInputError:
    """Build an error that lists the date range of the finite `numbers` in each of `formats`."""
    preview_rows: dict[str, list[str]] = {}
    for date_format in formats:
        times = date_format.parse(numbers)
        date_range = np.array([np.nanmin(times), np.nanmax(times)]).astype("M8[ms]").astype("M8[D]")
        preview_rows.setdefault(
            date_format.option_value, [date_format.description, *date_range.astype(str).tolist()]
        )
    remedies = (
        f"{mention_option('time_digits', option_value)} for {description} ({min_date} to "
        f"{max_date})"
        for option_value, (description, min_date, max_date) in preview_rows.items()
    )
    return AmbiguousInputError(
        f"Column {name!r} holds numbers such as {numbers[0]:.15g}, which can be read in several "
        "ways.",
        f"Add {', or '.join(remedies)}.",
        [
            AmbiguityAnswer(row[0], {"time_digits": option_value})
            for option_value, row in preview_rows.items()
        ],
        [["Read as", "First", "Last"], *preview_rows.values()],
        is_preview_of_answers=True,
    )
