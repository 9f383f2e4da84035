"""Parsing of date and time columns in any supported format into milliseconds."""

import contextlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import AnyArray, Float64Array
from ...data.arrow import (
    Column,
    is_all_true,
    is_number,
    is_text,
    set_null_where,
    to_float64,
    to_numpy,
)
from ...data.column_names import find_named_column
from ...data.times import (
    from_milliseconds,
    parse_iso_timestamps,
    parse_wall_clock_times,
    to_local_times,
    to_python_compatible,
)
from ...errors import AmbiguityAnswer, AmbiguousInputError, DataError, SettingError
from ...formatting import format_count, mention_option
from ...settings import Settings
from ...settings.clustering_options import DATE_ORDERS
from ...settings.units import MILLISECONDS_PER_DAY
from ..source import build_table_preview
from .date_parts import join_date_parts, split_date_parts
from .numbers import parse_numbers_leniently
from .numeric_dates import parse_numeric_dates
from .time_of_day import find_time_of_day_column, is_time_of_day_column, parse_time_of_day

_TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", " %I %p")
_UNAMBIGUOUS_DATE_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
_DATE_FORMATS_BY_ORDER = {"dmy": "%d %m %Y", "mdy": "%m %d %Y", "ymd": "%Y %m %d"}
_FULL_YEAR_PATTERN = r"^(\w+ ){0,2}\d{4}\b"
# These complete a year or a month to its first day.
_PARTIAL_DATE_REPLACEMENTS = (
    (r"^([12]\d{3})$", r"\1-01-01"),
    (r"^([12]\d{3})[-/](0?[1-9]|1[0-2])$", r"\1-\2-01"),
    (r"^(0?[1-9]|1[0-2])[-/]([12]\d{3})$", r"\2-\1-01"),
    (r"^([A-Z]{3,9})[- ]([12]\d{3})$", r"1 \1 \2"),
)
_UTC_OFFSET_PATTERN = (
    r"(?P<text>.*?\d:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[AP]M)?) ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?$"
)


class ParsedTimes(NamedTuple):
    """The time of each row in milliseconds since 1970, or NaN if it has none."""

    instants: Float64Array  # In UTC where the offset is known. Used for time differences.
    wall_clock: Float64Array  # As written. Used for calendar periods and the hour of day.
    notices: list[str]

    def take(self, rows: AnyArray) -> ParsedTimes:
        return ParsedTimes(self.instants[rows], self.wall_clock[rows], self.notices)

    @property
    def is_date_only(self) -> bool:
        """Whether all times are at midnight."""
        sample = self.wall_clock[:1000]  # Usually sufficient, which avoids a full scan.
        return not any(
            (times % MILLISECONDS_PER_DAY > 0).any() for times in (sample, self.wall_clock)
        )


def read_row_times(table: pa.Table, settings: Settings) -> ParsedTimes:
    """Read the times that `settings.time` names, with the wall clock in `settings.time_zone`."""
    times = _read_unconverted_times(table, settings)
    time_zone = settings.time_zone
    if time_zone is None:
        return times
    if times.is_date_only:
        times.notices.append(f"{settings.time!r} holds bare dates, which no time zone moves.")
        return times
    try:
        local_timestamps = to_local_times(from_milliseconds(times.instants, time_zone))
    except pa.ArrowException, ValueError, LookupError, OSError:
        raise SettingError(
            f"{mention_option('time_zone')}: {time_zone!r} is unknown. Give a name such as "
            "Europe/Amsterdam."
        ) from None
    return ParsedTimes(times.instants, _to_milliseconds(local_timestamps), times.notices)


def _read_unconverted_times(table: pa.Table, settings: Settings) -> ParsedTimes:
    """Read the `time` columns and any `time_of_day` column, without time zone conversion."""
    name = settings.time or ""
    if part_names := split_date_parts(name, table.column_names):
        milliseconds, notices = join_date_parts(table, part_names)
        times = ParsedTimes(milliseconds, milliseconds, notices)
        preview_names = [find_named_column(table, part_name)[0] for part_name in part_names]
    else:
        name, column = find_named_column(table, name)
        times = _read_date_column(name, column, settings)
        preview_names = [name]
    time_tolerance = settings.time_eps
    if settings.time_of_day:
        time_name, time_column = find_named_column(table, settings.time_of_day)
        return _add_time_of_day(times, time_name, time_column, is_required=bool(time_tolerance))
    if time_tolerance and time_tolerance.milliseconds < MILLISECONDS_PER_DAY and times.is_date_only:
        suggested_name = find_time_of_day_column(table) if time_tolerance.value else None
        if suggested_name:
            raise AmbiguousInputError(
                f"{name!r} holds bare dates, so a gap of {time_tolerance} needs their time of day, "
                f"which {suggested_name!r} seems to hold.",
                f"Add {mention_option('time_of_day', suggested_name)}, or "
                f"{mention_option('time_eps', '0d')} for "
                "the same day.",
                [
                    AmbiguityAnswer(
                        f"Join {suggested_name} to the dates", {"time_of_day": suggested_name}
                    ),
                    AmbiguityAnswer("Take the gap to mean the same day", {"time_eps": "0d"}),
                ],
                build_table_preview(table.select([*preview_names, suggested_name])),
            )
        times.notices.append(
            f"{name!r} holds bare dates, so a gap of {time_tolerance} means the same day."
        )
    return times


def _read_date_column(name: str, column: Column, settings: Settings) -> ParsedTimes:
    """Parse `column`, and reject it if it contains times of day without dates."""
    if not (settings.time_digits or settings.time_of_day) and is_time_of_day_column(name, column):
        example = to_python_compatible(column.drop_null()[:1])[0]
        raise DataError(
            f"Column {name!r} holds times of day, such as {example}, with no date: name the dates "
            f"with {mention_option('time')}, and this column with {mention_option('time_of_day')}."
        )
    return parse_time_column(name, column, settings.date_order, settings.time_digits)


def _add_time_of_day(
    dates: ParsedTimes, name: str, column: Column, is_required: bool
) -> ParsedTimes:
    """Combine `dates` with the times of day in `column`.

    A row without a time of day becomes NaN if `is_required`, and otherwise keeps its date.
    """
    times_of_day = parse_time_of_day(column)
    if np.isfinite(times_of_day).sum() <= (len(column) - column.null_count) / 2:
        raise DataError(
            f"Column {name!r} holds no times of day, such as 14:05, 2:05 PM or 1405: choose "
            f"another for {mention_option('time_of_day')}."
        )
    notices = dates.notices
    missing_count = int((np.isnan(times_of_day) & np.isfinite(dates.wall_clock)).sum())
    if missing_count:
        consequence_text = "" if is_required else ", which count at the start of their day"
        notice = (
            f"{name!r} is no time of day in {format_count(missing_count, 'row')}{consequence_text}."
        )
        notices = [*notices, notice]
    if not is_required:
        times_of_day = np.nan_to_num(times_of_day)
    offsets = times_of_day - dates.wall_clock % MILLISECONDS_PER_DAY
    return ParsedTimes(dates.instants + offsets, dates.wall_clock + offsets, notices)


def parse_time_column(
    name: str, column: Column, date_order: str | None, time_digits: str | None = None
) -> ParsedTimes:
    """Parse a column of timestamps, dates, numbers or text. `name` is for notices and errors."""
    dtype = column.type
    if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
        local_timestamps = to_local_times(column) if pa.types.is_timestamp(dtype) else column
        return ParsedTimes(_to_milliseconds(column), _to_milliseconds(local_timestamps), [])
    if is_number(dtype):
        times, notice = parse_numeric_dates(name, to_float64(column), time_digits, date_order)
        return ParsedTimes(times, times, [notice])
    if is_text(dtype) and column.null_count < len(column):
        with contextlib.suppress(pa.ArrowInvalid):
            return parse_time_column(name, parse_iso_timestamps(column, None), date_order)
        with contextlib.suppress(pa.ArrowInvalid):  # Succeeds if every value has a UTC offset.
            instants = parse_iso_timestamps(column, "UTC")
            return ParsedTimes(
                _to_milliseconds(instants), _to_milliseconds(parse_wall_clock_times(column)), []
            )
        _, invalid_sample_cells = parse_numbers_leniently(column.drop_null().slice(0, 1000))
        if not len(invalid_sample_cells):
            numbers, invalid_cells = parse_numbers_leniently(column)
            if not len(invalid_cells):
                return parse_time_column(name, numbers, date_order, time_digits)
        return _parse_text_times(name, column, date_order)
    raise DataError(
        f"Column {name!r} holds no dates or times: choose another for {mention_option('time')}."
    )


def _to_milliseconds(times: Column) -> Float64Array:
    return to_float64(times.cast(pa.timestamp("ms"), safe=False).cast(pa.int64()))


def _parse_with_formats(text: Column, formats: list[str]) -> Float64Array:
    """Parse each cell by the first matching strptime format into milliseconds, or NaN."""
    from .sql import open_sandboxed_database

    with open_sandboxed_database() as database:
        relation = database.from_arrow(pa.table({"text": text}))
        result = relation.select(f"epoch_ms(try_strptime(text, {formats!r}))").to_arrow_table()
    return to_float64(result[0])


def _parse_dates(text: Column, date_formats: tuple[str, ...]) -> Float64Array:
    """Parse dates with an optional time of day. Two-digit years map to 1950 through 2049."""
    is_year_first = date_formats == (_DATE_FORMATS_BY_ORDER["ymd"],)
    prefix_pattern = "" if is_year_first else r"\d\d? \w+ |[A-Z]+ \d\d? "
    for year_pattern, century in ((r"[0-4]\d", "20"), (r"[5-9]\d", "19")):
        text = pc.replace_substring_regex(
            text, rf"^({prefix_pattern})({year_pattern})( |$)", rf"\1{century}\2\3"
        )
    text = set_null_where(pc.invert(pc.match_substring_regex(text, _FULL_YEAR_PATTERN)), text)
    formats = [
        date_format + time_format for date_format in date_formats for time_format in _TIME_FORMATS
    ]
    return _parse_with_formats(text, formats)


def _split_utc_offset(text: Column) -> tuple[Column, Float64Array]:
    """Split `text` into times with space-separated date fields, and UTC offsets in milliseconds."""
    matches = pc.extract_regex(text, _UTC_OFFSET_PATTERN)

    def parse_group(group: str) -> Float64Array:
        return to_float64(pc.utf8_lpad(pc.struct_field(matches, group).fill_null(""), 2, "0"))

    offset_minutes = parse_group("hours") * 60 + parse_group("minutes")
    negative_mask = to_numpy(pc.equal(pc.struct_field(matches, "sign"), "-").fill_null(False))
    text = pc.coalesce(pc.struct_field(matches, "text"), text)
    for pattern, replacement in (
        (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", ""),
        (r"(\d)(ST|ND|RD|TH)\b", r"\1"),
        (r"(\d)T(\d)", r"\1 \2"),
        (r"(\.\d{6})\d+", r"\1"),
        (r"^(\d{4})(\d\d)(\d\d) (\d\d)(\d\d)(\d\d)Z?$", r"\1 \2 \3 \4:\5:\6"),
        (r"(\d)([AP]M)$", r"\1 \2"),
        (r"^(\w+?)[-/.,:年 ]+(\w+)[-/.,:月 ]+(\d+)[日.,]? *", r"\1 \2 \3 "),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return pc.utf8_trim_whitespace(text), np.where(negative_mask, -1, 1) * offset_minutes * 60_000


def _parse_text_times(name: str, column: Column, date_order: str | None) -> ParsedTimes:
    """Parse dates and times that are not in ISO format. Each distinct value is parsed once."""
    unique_cells = pc.unique(column).drop_null()
    trimmed_cells = pc.utf8_upper(pc.utf8_trim_whitespace(unique_cells))
    completed_cells = trimmed_cells
    for pattern, replacement in _PARTIAL_DATE_REPLACEMENTS:
        completed_cells = pc.replace_substring_regex(completed_cells, pattern, replacement)
    text, utc_offsets = _split_utc_offset(completed_cells)
    ambiguous_mask = pc.match_substring_regex(text, r"^\d\d? \d\d? \d")
    times = _parse_dates(set_null_where(ambiguous_mask, text), _UNAMBIGUOUS_DATE_FORMATS).copy()
    ambiguous_indices = np.flatnonzero(to_numpy(ambiguous_mask))
    if len(ambiguous_indices):
        times_by_order = {
            order: _parse_dates(text.take(ambiguous_indices), (date_format,))
            for order, date_format in _DATE_FORMATS_BY_ORDER.items()
        }
        if not date_order:
            ambiguous_cells = unique_cells.take(ambiguous_indices)
            date_order = _infer_date_order(name, ambiguous_cells, times_by_order)
        times[ambiguous_indices] = times_by_order[date_order]
    invalid_cells = unique_cells.filter(pc.and_(np.isnan(times), pc.not_equal(trimmed_cells, "")))
    invalid_count = pc.sum(pc.is_in(column, invalid_cells)).as_py()
    notices = []
    if not is_all_true(
        pc.match_substring_regex(text.filter(np.isfinite(times)), _FULL_YEAR_PATTERN)
    ):
        notices.append(f"Read years of two digits in {name!r} as 1950 to 2049.")
    partial_cells = unique_cells.filter(pc.not_equal(completed_cells, trimmed_cells))
    partial_count = pc.sum(pc.is_in(column, partial_cells)).as_py()
    if partial_count:
        notices.append(
            f"{name!r} is only a year or a month in {format_count(partial_count, 'row')}, read as "
            "its "
            "first day."
        )
    if invalid_count:
        example = invalid_cells[0].as_py()[:40]
        if invalid_count > (len(column) - column.null_count) / 2:
            raise DataError(
                f"Column {name!r} holds values such as {example!r}, which are not dates or times "
                "that can be read: write them like 2024-01-31 14:30."
            )
        notices.append(
            f"{name!r} is not a time in {format_count(invalid_count, 'row')}, such as {example!r}."
        )
    cell_indices = to_numpy(pc.index_in(column, unique_cells).fill_null(-1))
    instants = np.append(times - utc_offsets, np.nan)[cell_indices]
    return ParsedTimes(instants, np.append(times, np.nan)[cell_indices], notices)


def _infer_date_order(name: str, cells: Column, times_by_order: dict[str, Float64Array]) -> str:
    """Infer the date order that parses all parsable `cells`.

    Raises `AmbiguousInputError` if there is none, or if several yield different times.
    """
    parsed_masks = {order: np.isfinite(times) for order, times in times_by_order.items()}
    parsable_mask = np.any(list(parsed_masks.values()), axis=0)
    orders = [order for order, mask in parsed_masks.items() if (mask == parsable_mask).all()]
    if orders:
        conflict_mask = parsable_mask & np.any(
            [times_by_order[order] != times_by_order[orders[0]] for order in orders], axis=0
        )
        if not conflict_mask.any():
            return orders[0]
        example = cells[int(np.argmax(conflict_mask))].as_py()
        cause = f"No row of {name!r} settles what comes first in {example!r}."
    else:
        orders = [order for order, mask in parsed_masks.items() if mask.any()]
        orders.sort(key=lambda order: -parsed_masks[order].sum())
        majority_mask = parsed_masks[orders[0]]
        majority_example = cells[int(np.argmax(majority_mask & ~parsed_masks[orders[1]]))].as_py()
        minority_example = cells[int(np.argmax(parsable_mask & ~majority_mask))].as_py()
        cause = (
            f"Column {name!r} writes {majority_example!r} in one order but {minority_example!r} in "
            "another."
        )
    raise AmbiguousInputError(
        cause,
        f"Add {' or '.join(mention_option('date_order', order) for order in orders)}.",
        [AmbiguityAnswer(DATE_ORDERS[order], {"date_order": order}) for order in orders],
        [[name], *([cell] for cell in cells[:5].to_pylist())],
    )
