"""The filter by date, hour and weekday. It applies to a layer without rereading the file."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Float64Array
from ..data.date_range import compute_date_range
from ..data.layer import Layer
from ..errors import AmbiguousInputError, DataError
from ..formatting import format_count, mention_option
from ..settings import Settings
from ..settings.time_filters import HOUR_RANGE_PARSER, WEEKDAY_RANGE_PARSER
from ..settings.units import MILLISECONDS_PER_DAY, MILLISECONDS_PER_HOUR
from .parse.times import ParsedTimes

_YEAR_1_MILLISECONDS = -62_135_596_800_000


def compute_time_window(settings: Settings) -> tuple[float, float]:
    """Compute the half-open interval of `since` and `until`, in wall-clock milliseconds."""
    start = _to_milliseconds(settings.since) if settings.since else -math.inf
    stop = _to_milliseconds(settings.until) if settings.until else math.inf
    has_time_of_day = " " in (settings.until or "")
    return start, stop if has_time_of_day else stop + MILLISECONDS_PER_DAY


def _to_milliseconds(timestamp: str) -> float:
    return float(np.datetime64(timestamp, "ms").astype(np.int64))


def compute_hour_and_weekday_mask(times: ParsedTimes, settings: Settings) -> BoolArray:
    """Compute the mask of rows that match `hours` and `weekdays`. A missing time never matches."""
    keep_mask = np.isfinite(times.wall_clock)
    if settings.hours and times.is_date_only:
        raise DataError(
            f"{settings.time!r} holds bare dates, which have no hours: name their clock with "
            f"{mention_option('time_of_day')}, or leave out {mention_option('hours')}."
        )
    for cycle, selection, step, epoch_offset in (
        (HOUR_RANGE_PARSER, settings.hours, MILLISECONDS_PER_HOUR, 0),
        # 1970-01-01 was a Thursday.
        (WEEKDAY_RANGE_PARSER, settings.weekdays, MILLISECONDS_PER_DAY, 3),
    ):
        if selection:
            step_counts = np.floor(np.nan_to_num(times.wall_clock) / step).astype(np.int64)
            selected_mask = np.isin(np.arange(len(cycle.names)), cycle.parse_indices(selection))
            keep_mask &= selected_mask[(step_counts + epoch_offset) % len(selected_mask)]
    return keep_mask


class TimeSelection(NamedTuple):
    layer: Layer
    times: ParsedTimes


def filter_by_time(
    layer: Layer, times: ParsedTimes, settings: Settings
) -> tuple[TimeSelection, TimeSelection | None]:
    """Select the rows that pass the time filters, and apart from them those that a backtest scores.

    With a backtest, the window of `last` ends at its cutoff, as that of a run on that day would.
    """
    wall_clock = times.wall_clock
    start, stop = compute_time_window(settings)
    keep_mask = (wall_clock >= start) & (wall_clock < stop)
    if settings.last or settings.backtest:
        stop = _find_data_end(wall_clock[keep_mask])
    keep_mask &= compute_hour_and_weekday_mask(times, settings) & (wall_clock < stop)
    if not keep_mask.any():
        raise DataError(f"None of the {len(layer):,} rows of {layer.name} are at the chosen times.")
    with contextlib.suppress(AmbiguousInputError):
        _ = layer.lonlat  # Cached on the full layer, so that it is not recomputed per window.

    def select_rows(mask: BoolArray, notices: list[str]) -> TimeSelection:
        rows = np.flatnonzero(mask)
        return TimeSelection(
            layer.take(rows, parent_layer=layer, notices=notices), times.take(rows)
        )

    notices = list(layer.notices)
    later = None
    if settings.backtest:
        stop -= settings.backtest.milliseconds
        later_mask = keep_mask & (wall_clock >= stop)
        keep_mask &= ~later_mask
        if not (keep_mask.any() and later_mask.any()):
            side, remedy = ("from", "longer") if keep_mask.any() else ("before", "shorter")
            raise DataError(
                f"{mention_option('backtest', settings.backtest)} leaves no row {side} "
                f"{_format_date(stop)}: choose a {remedy} one."
            )
        later = select_rows(later_mask, [])
        later_text = format_count(len(later.layer), "row")
        notices.append(f"The backtest holds out {later_text} from {_format_date(stop)} on.")
    if settings.last:
        keep_mask &= wall_clock >= stop - settings.last.milliseconds
        if not keep_mask.any():
            raise DataError(
                f"No row lies in the {settings.last.long_label} up to {_format_date(stop - 1)}: "
                f"raise {mention_option('last')}."
            )
    row_count = np.count_nonzero(keep_mask)
    if later is None or row_count + len(later.layer) < len(layer):
        notices.append(
            f"The filter by time keeps {row_count:,} of {format_count(len(layer), 'row')}."
        )
    return select_rows(keep_mask, notices), later


def _find_data_end(wall_clock: Float64Array) -> float:
    """Find the end of the data: the next midnight, if no further row was due before it."""
    date_range = compute_date_range(wall_clock)
    remainder = -date_range.end % MILLISECONDS_PER_DAY
    return date_range.end + (remainder if remainder < date_range.mean_interval else 0)


def _format_date(milliseconds: float) -> str:
    return str(np.datetime64(int(max(milliseconds, _YEAR_1_MILLISECONDS)), "ms").astype("M8[D]"))
