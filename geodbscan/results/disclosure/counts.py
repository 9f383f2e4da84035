"""The rule for small counts, and for the figures from which one could be worked out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from ...data.arrays import AnyArray
from ...settings import Settings
from ...settings.units import MILLISECONDS_PER_DAY
from ..attribute_statistics import name_summary_columns

WITHHELD = "withheld"

_MIN_WINDOW_MILLISECONDS = 28 * MILLISECONDS_PER_DAY
# They hold no count, position or time of a row. Any column that is not named below is left out.
_SAFE_COLUMNS = (
    "cluster_id", "rank", "name", "is_edited", "color_id", "p_value", "recurrence_days",
    "trend_class", "recent_class", "previous_id", "change", "change_p_value",
)  # fmt: skip
_RATIO_COLUMNS = "ratio", "relative_risk", "llr"
_TRACK_COLUMNS = "visits", "track_count"
_MEAN_COLUMNS = "dwell_hours", "night_share"
_DATE_PATTERN = re.compile(
    r"(?i)\b\d{1,4}[-/. ](\d{1,2}|[a-z]{3,9})[-/. ]\d{2,4}(?!\d)|\b[a-z]{3,9} \d{1,2}, \d{4}"
)


def holds_date(value: object) -> bool:
    """Check whether `value` names a day, which is finer than may be published.

    >>> [*map(holds_date, ("25/12/2023", "2023-12-25T08:00", "Dec 25, 2023", "2023-12", "Ward 3"))]
    [True, True, True, False, False]
    """
    return bool(_DATE_PATTERN.search(str(value)))


@dataclass(frozen=True)
class SuppressionRule:
    """Counts above 0 and below `threshold` are small."""

    threshold: int

    @property
    def small_text(self) -> str:
        return f"fewer than {self.threshold:,}"

    def is_small(self, count: float | None) -> bool:
        # The tolerance is for counts that are worked out from expected ones.
        return count is not None and 1e-6 < count < self.threshold - 1e-6

    def protect_count[Count: (int, float)](self, count: Count) -> Count | str:
        return self.small_text if self.is_small(count) else count

    def can_publish_series(self, counts: AnyArray) -> bool:
        """Check that the small ones among `counts` stay unknown to one who knows their total."""
        small_counts = counts[(counts > 0) & (counts < self.threshold)]
        total = int(np.sum(small_counts))
        cell_count = len(small_counts)
        is_ambiguous = cell_count < total < cell_count * (self.threshold - 1)
        return not cell_count or (total >= self.threshold and is_ambiguous)

    def protect_row(
        self,
        row: Mapping[str, Any],
        settings: Settings,
        case_share: float | None,
        value_counts: Mapping[str, int] = MappingProxyType({}),
    ) -> dict[str, Any]:
        """Select what may be published of a row of the cluster table. Text replaces the rest.

        `case_share` is that of the cases among all rows of its group, if there are controls.
        `value_counts` has, for a summary, the number of members that have a value.
        """
        values = {name: row[name] for name in _SAFE_COLUMNS if name in row}
        size = row["size"]
        for name in ("size", "weight_sum", "observed", *_TRACK_COLUMNS):
            if row.get(name) is not None:
                values[name] = self.protect_count(row[name])
        is_small = self.is_small(row[settings.size_column])
        if "observed" in row:
            values |= self._protect_excess(row, settings, case_share)
        if self.is_small(size) and settings.weight and not settings.population:
            # The weight is then no count of an area's cases, but a value of those few rows.
            weight_names = {"weight_sum", "observed", *_RATIO_COLUMNS} & values.keys()
            values |= dict.fromkeys(weight_names, WITHHELD)
        recent_names = []
        if settings.recent and settings.recent.milliseconds >= _MIN_WINDOW_MILLISECONDS:
            recent_names = ["recent_count", "earlier_count"]
        for names in (recent_names, ["added_count"]):
            values |= self._protect_parts({name: row[name] for name in names if name in row}, size)
        for name in ("start", "end"):
            if name in row:
                values[name] = WITHHELD if is_small else row[name] and f"{row[name]:%Y-%m}"
        summaries = name_summary_columns(settings)
        mean_names = [
            name for summary, name in summaries.items() if summary.statistic in ("mean", "sum")
        ]
        for name in ("group", *_MEAN_COLUMNS, *mean_names):
            if name in row:
                is_rare = is_small or any(map(self.is_small, (size, value_counts.get(name))))
                values[name] = WITHHELD if is_rare or holds_date(row[name]) else row[name]
        for name in mean_names:  # The column may count people, or be 1 for some of them.
            value_count = value_counts.get(name, size)
            total = (
                row[name] * (value_count if name.endswith("_mean") else 1)
                if _is_number(row[name])
                else None
            )
            if total is not None and (self.is_small(total) or self.is_small(value_count - total)):
                values[name] = WITHHELD
        return {name: values[name] for name in row if name in values}

    def _protect_excess(
        self, row: Mapping[str, Any], settings: Settings, case_share: float | None
    ) -> dict[str, Any]:
        observed = row["observed"]
        expected = row["expected"]
        amount = row[settings.size_column]
        values = {"observed": self.protect_count(observed), "expected": expected}
        if not self.is_small(observed) and self.is_small(observed - amount):
            values["observed"] = WITHHELD
        is_observed_shown = values["observed"] == observed
        if case_share:  # The expected count then gives the rows of the zone, and so its controls.
            row_count = expected / case_share
            known_count = observed if is_observed_shown else amount * (not self.is_small(amount))
            if self.is_small(row_count) or self.is_small(row_count - known_count):
                values["expected"] = WITHHELD
        is_whole = is_observed_shown and values["expected"] == expected
        return values | {
            name: row[name] if is_whole else WITHHELD for name in _RATIO_COLUMNS if name in row
        }

    def _protect_parts(self, parts: Mapping[str, int | None], total: int) -> dict[str, Any]:
        """Protect disjoint `parts` of `total`, whose remainder is not published."""
        counts = {name: count for name, count in parts.items() if count is not None}
        remainder = total - sum(counts.values())
        hidden_total = remainder + sum(filter(self.is_small, counts.values()))
        if self.is_small(total) or self.is_small(remainder) or self.is_small(hidden_total):
            return {
                name: self.small_text if self.is_small(count) else WITHHELD
                for name, count in parts.items()
            }
        return {name: count and self.protect_count(count) for name, count in parts.items()}


def _is_number(value: object) -> bool:
    return isinstance(value, int | float)
