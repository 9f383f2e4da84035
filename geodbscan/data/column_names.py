"""Column lookup by name, and resolution of column name conflicts."""

from collections.abc import Iterable, Sequence

import pyarrow as pa

from ..settings.options import match_name
from .arrow import Column, decode_column


def find_named_column(table: pa.Table, name: str) -> tuple[str, Column]:
    """Find the column `name`, ignoring case if unambiguous. Return its exact name and values."""
    exact_name = match_name(name, table.column_names, "column")
    return exact_name, decode_column(table[exact_name])


def make_unique_name(name: str, existing_names: Iterable[str]) -> str:
    """Return the first of `name`, name_1, name_2, ... not in `existing_names`, ignoring case."""
    lowercase_names = {existing_name.lower() for existing_name in existing_names}
    candidate = name
    suffix = 0
    while candidate.lower() in lowercase_names:
        suffix += 1
        candidate = f"{name}_{suffix}"
    return candidate


def rename_conflicting_columns(
    names: Sequence[str], reserved_names: Iterable[str] = ()
) -> tuple[list[str], list[str]]:
    """Rename the `names` that conflict with `reserved_names` or an earlier name, ignoring case.

    Return all names in order, and a notice for each renamed column.
    """
    reserved_names = list(reserved_names)
    used_names = {name.lower() for name in reserved_names}
    new_names = []
    notices = []
    for name in names:
        new_name = name
        if name.lower() in used_names:
            new_name = make_unique_name(name, [*reserved_names, *names, *used_names])
        if new_name != name:
            notices.append(
                f"Column {name!r} is named {new_name!r} in the result, as its name is taken."
            )
        new_names.append(new_name)
        used_names.add(new_name.lower())
    return new_names, notices
