"""Selects the rows that take part, and accounts for each of the others."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray
from ..formatting import format_count


class RowFilter(NamedTuple):
    """Rows of a layer to skip."""

    skip_mask: BoolArray
    reason: str  # It completes "Skipped 3 rows ...". Empty if another notice explains it.


class SkippedRows(NamedTuple):
    """The rows that one filter skipped, and no earlier one."""

    row_count: int
    reason: str

    @property
    def notice(self) -> str:
        return f"Skipped {format_count(self.row_count, 'row')} {self.reason}."


def apply_row_filters(
    row_filters: Iterable[RowFilter], row_count: int
) -> tuple[BoolArray, list[SkippedRows]]:
    """Apply `row_filters` in order, and return the mask of remaining rows and what was skipped.

    Once no row remains, no further filter is taken from the iterable.
    """
    keep_mask = np.ones(row_count, np.bool_)
    skipped_rows = []
    for skip_mask, reason in row_filters if row_count else ():
        skipped_count = int(np.count_nonzero(skip_mask & keep_mask))
        if not skipped_count:
            continue
        keep_mask &= ~skip_mask
        skipped_rows.append(SkippedRows(skipped_count, reason))
        if not keep_mask.any():
            break
    return keep_mask, skipped_rows
