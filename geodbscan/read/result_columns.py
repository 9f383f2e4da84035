"""Detection of geodbscan's output columns in a result that is read as input."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.arrays import Float64Array
from ..data.arrow import is_all_true, is_text, to_numpy
from ..data.columns import POINT_COLUMNS, POINT_TYPES
from ..data.result_metadata import ResultMetadata
from ..settings import Settings
from .parse.numbers import parse_numbers_leniently

_REQUIRED_COLUMNS = tuple(
    column.name for column in POINT_COLUMNS if column.is_in_output(Settings())
)
_OPTIONAL_COLUMNS = {column.name for column in POINT_COLUMNS} - set(_REQUIRED_COLUMNS)


def find_output_columns(table: pa.Table, metadata: ResultMetadata | None) -> list[str]:
    """Find the names of the output columns in `table`.

    `metadata` lists them. In a format without it, they must match in name, order and values.
    """
    names = table.column_names
    if metadata:
        return [name for name in names if name in metadata.columns]
    start = names.index(_REQUIRED_COLUMNS[0]) if _REQUIRED_COLUMNS[0] in names else len(names)
    stop = start + len(_REQUIRED_COLUMNS)
    if tuple(names[start:stop]) != _REQUIRED_COLUMNS:
        return []
    point_types = table["point_type"]
    if not (
        is_text(point_types.type) and is_all_true(pc.is_in(point_types, pa.array(POINT_TYPES)))
    ):
        return []
    optional_names = itertools.takewhile(_OPTIONAL_COLUMNS.__contains__, names[stop:])
    return [*_REQUIRED_COLUMNS, *optional_names]


def read_row_shares(output_columns: pa.Table) -> Float64Array | None:
    """Read each row's fraction of its feature, or None if the result split no MultiPoints."""
    if "row_share" in output_columns.column_names:
        return to_numpy(parse_numbers_leniently(output_columns["row_share"])[0].fill_null(1))
    # Format version 1 only repeats the feature's row number.
    if "source_row" in output_columns.column_names:
        _, feature_indices, part_counts = np.unique(
            to_numpy(output_columns["source_row"]), return_inverse=True, return_counts=True
        )
        return 1 / part_counts[feature_indices] if len(part_counts) < len(output_columns) else None
    return None
