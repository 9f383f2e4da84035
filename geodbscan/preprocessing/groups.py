"""Numbers and names for the values of a group column."""

import contextlib
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrays import AnyArray
from ..data.arrow import Column, is_number, set_null_where, to_numpy
from ..data.basic_types import to_text_column
from ..errors import SettingError
from ..formatting import mention_option


def encode_groups(column_name: str, column: Column) -> tuple[AnyArray, Column]:
    """Return each row's group number and each group's value, in ascending order of value."""
    if pa.types.is_nested(column.type):
        raise SettingError(
            f"Column {column_name!r} holds lists or objects: choose another for "
            f"{mention_option('group')}."
        )
    if pa.types.is_floating(column.type):
        column = set_null_where(pc.is_nan(column), pc.add(column, 0.0))  # Adding 0 turns -0 into 0.
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    order = to_numpy(pc.array_sort_indices(encoded.dictionary))
    group_numbers = np.argsort(order).astype(np.int32)
    return group_numbers[to_numpy(encoded.indices)], encoded.dictionary.take(order)


def format_group_names(group_values: Column) -> AnyArray:
    """Format `group_values` as text. A whole number has the same text in any numeric type."""
    field = pa.field("", group_values.type)
    names = to_numpy(to_text_column(field, group_values).fill_null(""))
    if is_number(field.type):
        return np.array([*map(format_numeric_group, names)], object)
    return names


def format_numeric_group(text: str) -> str:
    """Format a whole number without an exponent or a decimal point. Other text is unchanged.

    >>> [format_numeric_group(text) for text in ("1.2345678901e+10", "7.00", "0.5", "")]
    ['12345678901', '7', '0.5', '']
    """
    with contextlib.suppress(ArithmeticError, ValueError):
        number = Decimal(text)
        if abs(number) < 2**64 and number == int(number):
            return str(int(number))
    return text
