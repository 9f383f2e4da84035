"""How the map shows a result. None of it changes the result."""

from collections.abc import Collection
from typing import NamedTuple

from ..data.columns import get_output_column

# Before a choice for `color_by` or `size_by` that is no column of the input.
OUTPUT_COLUMN_PREFIX = "\0"
COLOR_BY_CLUSTER = OUTPUT_COLUMN_PREFIX + "cluster"
COLOR_BY_POINT_TYPE = OUTPUT_COLUMN_PREFIX + "type"
COLOR_BY_DENSITY = OUTPUT_COLUMN_PREFIX + "heat"
COLOR_BY_OUTLIER_SCORE = OUTPUT_COLUMN_PREFIX + "outlier_score"


class DisplayOptions(NamedTuple):
    """The choices of the Style panel, and the columns of the cluster table."""

    show_noise: bool = True
    show_outlines: bool = True
    show_labels: bool = True
    show_legend: bool = True
    show_controls: bool = True
    show_moves: bool = True
    show_towns: bool = True
    point_size: float = 1.0  # Times a size that suits the number of points.
    color_by: str = COLOR_BY_CLUSTER
    size_by: str = ""
    toggled_columns: frozenset[str] = frozenset()  # Flipped between amounts and categories.
    toggled_table_columns: frozenset[str] = frozenset()  # Flipped between shown and hidden.

    def reset_missing_columns(self, input_columns: Collection[str]) -> DisplayOptions:
        """Reset the choices that name a column outside `input_columns`."""
        defaults = {
            name: self._field_defaults[name]
            for name, choice in (("color_by", self.color_by), ("size_by", self.size_by))
            if not choice.startswith(OUTPUT_COLUMN_PREFIX) and choice not in input_columns
        }
        toggled_columns = self.toggled_columns.intersection(input_columns)
        return self._replace(**defaults, toggled_columns=toggled_columns)

    def reset_unavailable_columns(self, output_columns: list[str]) -> DisplayOptions:
        """Reset the choices that a result with these output columns does not offer."""
        choices = [
            COLOR_BY_CLUSTER,
            COLOR_BY_POINT_TYPE,
            COLOR_BY_DENSITY,
            *(OUTPUT_COLUMN_PREFIX + name for name in output_columns),
        ]
        defaults = {
            name: self._field_defaults[name]
            for name, choice in (("color_by", self.color_by), ("size_by", self.size_by))
            if choice.startswith(OUTPUT_COLUMN_PREFIX) and choice not in choices
        }
        return self._replace(**defaults)


def get_column_title(choice: str) -> str:
    """Get the title of a column that points are colored or sized by."""
    return (
        get_output_column(choice.removeprefix(OUTPUT_COLUMN_PREFIX)).heading
        if choice.startswith(OUTPUT_COLUMN_PREFIX)
        else choice
    )
