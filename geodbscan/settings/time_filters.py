"""Parsing of the time filter options `since`, `until`, `hours` and `weekdays`."""

import contextlib
from datetime import date, datetime
from typing import NamedTuple

from ..errors import SettingError

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def parse_date_or_datetime(raw_value: object) -> str:
    """Normalize an ISO date, or an ISO date and time without a UTC offset.

    >>> parse_date_or_datetime("2024-01-31"), parse_date_or_datetime("2024-01-31T14:30:00")
    ('2024-01-31', '2024-01-31 14:30')
    """
    text = str(raw_value).strip()
    with contextlib.suppress(ValueError):
        return date.fromisoformat(text).isoformat()
    with contextlib.suppress(ValueError):
        timestamp = datetime.fromisoformat(text)
        if not timestamp.tzinfo:
            return timestamp.isoformat(" ").removesuffix(":00")
    raise SettingError(f"write it like 2024-01-31 or 2024-01-31 14:30, not {raw_value!r}.")


class CyclicRangeParser(NamedTuple):
    """A parser for inclusive ranges of hours or weekdays. A range may wrap around.

    >>> HOUR_RANGE_PARSER.parse_indices("22-1, 12")
    [0, 1, 12, 22, 23]
    >>> HOUR_RANGE_PARSER.parse("0,23,22,12"), WEEKDAY_RANGE_PARSER.parse("Saturday-Sunday")
    ('12,22-0', 'sat-sun')
    """

    names: tuple[str, ...]
    example: str  # Valid input, for the error message.

    def parse_indices(self, raw_value: object) -> list[int]:
        """Parse ranges, comma-separated or in a sequence, into sorted indices of `names`."""
        ranges = (
            raw_value if isinstance(raw_value, list | tuple | range) else str(raw_value).split(",")
        )
        cycle_length = len(self.names)
        indices = set[int]()
        for range_text in ranges:
            bounds = [
                bound.strip().lower()[:3].lstrip("0") or bound.strip()
                for bound in str(range_text).split("-")
            ]
            bounds = ["0" if bound == "00" else bound for bound in bounds]
            if len(bounds) > 2 or not set(bounds) <= set(self.names):
                raise SettingError(f"write it like {self.example}, not {raw_value!r}.")
            first_index = self.names.index(bounds[0])
            last_index = self.names.index(bounds[-1])
            range_length = (last_index - first_index) % cycle_length + 1
            indices.update((first_index + offset) % cycle_length for offset in range(range_length))
        return sorted(indices)

    def parse(self, raw_value: object) -> str | None:
        """Normalize `raw_value` to its shortest form, or to None if it covers the whole cycle."""
        indices = self.parse_indices(raw_value)
        cycle_length = len(self.names)
        first_indices = (index for index in indices if (index - 1) % cycle_length not in indices)
        ranges = []
        for first_index in first_indices:
            last_index = first_index
            while (last_index + 1) % cycle_length in indices:
                last_index = (last_index + 1) % cycle_length
            bounds = dict.fromkeys((self.names[first_index], self.names[last_index]))
            ranges.append("-".join(bounds))
        return ",".join(ranges) or None


HOUR_RANGE_PARSER = CyclicRangeParser(tuple(map(str, range(24))), "22-3 or 7,8,17")
WEEKDAY_RANGE_PARSER = CyclicRangeParser(WEEKDAYS, "mon-fri or sat,sun")
