"""Which input columns hold categories."""

import re
from collections.abc import Container

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrow import Column, decode_column, list_field_column_pairs
from ..results.summaries import is_categorical
from ..settings import Settings

_IDENTIFIER_PATTERN = re.compile(r"(?i)(\b|_)(f?id|identifier|code|zip)$")
_SAMPLE_SIZE = 100_000


def has_numeric_categories(
    name: str, column: Column, settings: Settings, toggled_columns: Container[str]
) -> bool:
    """Check whether the numbers of `column` are categories. `toggled_columns` are inverted."""
    is_named_as_category = name == settings.group or bool(_IDENTIFIER_PATTERN.search(name))
    is_inferred_categorical = name != settings.weight and (
        is_named_as_category or is_categorical(column)
    )
    return is_inferred_categorical != (name in toggled_columns)


def find_coarse_columns(table: pa.Table, min_rows_per_value: int) -> set[str]:
    """Find the columns that vary, but with too few distinct values to identify a person."""
    sample = table.take(np.arange(0, len(table), len(table) // _SAMPLE_SIZE + 1))
    return {
        field.name
        for field, column in list_field_column_pairs(sample)
        if not (pa.types.is_nested(field.type) or pa.types.is_null(field.type))
        and 1 < pc.count_distinct(decode_column(column)).as_py() <= len(sample) / min_rows_per_value
    }
