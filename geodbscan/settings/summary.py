"""The values of the `summarize` option."""

from typing import NamedTuple

from ..errors import SettingError

STATISTICS = ("sum", "mean", "median", "min", "max", "mode", "distinct")


class SummarySpec(NamedTuple):
    """An input column and the statistic to compute from it for each cluster.

    >>> SummarySpec.parse("gps:dop:max").output_column
    'gps:dop_max'
    """

    column: str
    statistic: str

    @classmethod
    def parse(cls, raw_value: object) -> SummarySpec:
        column, _, statistic = str(raw_value).rpartition(":")
        if not column or statistic.lower() not in STATISTICS:
            choices = ", ".join(STATISTICS)
            raise SettingError(f"write COLUMN:STATISTIC with one of {choices}, not {raw_value!r}.")
        return cls(column, statistic.lower())

    @property
    def output_column(self) -> str:
        return f"{self.column}_{self.statistic}"

    def __str__(self) -> str:
        return f"{self.column}:{self.statistic}"
