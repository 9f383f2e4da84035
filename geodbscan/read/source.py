"""The return type of all format readers, and their shared errors and layer selection."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ..data.arrays import Int32Array
from ..data.arrow import Column
from ..data.layer import DecimalSeparator
from ..data.result_metadata import ResultMetadata
from ..data.times import to_python_compatible
from ..errors import AmbiguityAnswer, AmbiguousInputError, DataError, SettingError
from ..formatting import format_count, format_name_list, mention_option
from ..runtime import Progress
from ..settings import ALL_LAYERS, ReadOptions
from ..settings.options import match_name


class TextTableDialect(NamedTuple):
    """The conventions of a text table that determine how its cells are parsed."""

    decimal_separator: DecimalSeparator | None
    delimiter: str
    degree_columns: tuple[str, ...]  # The columns of longitude and latitude.


@dataclass
class RawLayer:
    """One layer as stored in its file, or several concatenated. A plain table has no `wkb`."""

    attributes: pa.Table
    wkb: Column | None = None
    crs: str | None = None
    layer: str | None = None
    encoding: str | None = None
    key_column: str | None = None  # The name of the layer's primary key column.
    result_metadata: ResultMetadata | None = None
    index: Any = None  # The index of a data frame.
    notices: list[str] = field(default_factory=list)
    container_notices: list[str] = field(default_factory=list)  # About its directory or archive.
    text_dialect: TextTableDialect | None = None  # Set until the column types are inferred.
    decimal_separator: DecimalSeparator | None = None
    origin: tuple[str, ...] = ()  # Path components, then the layer name if there are several.
    path: Path | None = None  # The file that it was read from.
    input_indices: Int32Array | None = None  # During concatenation: the index of each row's input.

    def __len__(self) -> int:
        return len(self.attributes if self.wkb is None else self.wkb)


# Returns the layer that the options name, or the only layer, or all layers for `ALL_LAYERS`.
Reader = Callable[[Path, ReadOptions, Progress], list[RawLayer]]


class NotDataError(DataError):
    """A possibly valid file that contains no layer. It is skipped in a directory or archive."""


class LayerCandidate(NamedTuple):
    """A layer, sheet or file that can be selected."""

    row_count: int | None  # None if it has not been read.
    content_description: str = ""
    has_locations: bool = True


def build_corrupt_file_error(path: Path, format_description: str, cause: object) -> DataError:
    """Build the error for a file that fails to parse as, for example, "a zip file"."""
    reason = " ".join(str(cause).replace(str(path), path.name).split())[:200].rstrip(".")
    return DataError(
        f"{path.name} is damaged, cut short or not {format_description} ({reason}): get a fresh "
        "copy or export it again."
    )


def build_no_rows_error(input_name: str) -> DataError:
    """Build the error for an input without rows."""
    return DataError(f"{input_name} has no rows to cluster.")


def choose_layers(
    path: Path,
    candidates: Mapping[str, LayerCandidate],
    requested_layer: str | None,
    noun: str = "layer",
) -> list[str]:
    """Select `requested_layer`, or else the `candidates` that have rows with locations.

    Raises `AmbiguousInputError` if several qualify and `requested_layer` is None.
    """
    if requested_layer not in (None, ALL_LAYERS):
        try:
            return [match_name(requested_layer or "", candidates, "layer")]
        except SettingError as error:
            raise error.with_option("layer") from None
    non_empty = {
        name: candidate for name, candidate in candidates.items() if candidate.row_count != 0
    }
    located = {name: candidate for name, candidate in non_empty.items() if candidate.has_locations}
    eligible = located or non_empty
    if requested_layer or len(eligible) < 2:
        return list(eligible)
    names = sorted(
        eligible,
        key=lambda name: (
            "point" not in eligible[name].content_description,
            -(eligible[name].row_count or 0),
        ),
    )
    answers = []
    preview_rows = []
    for name in names:
        row_count, content_description, _ = eligible[name]
        label = f"{name} ({format_count(row_count, 'row')})" if row_count else name
        answers.append(AmbiguityAnswer(label, {"layer": name}))
        preview_rows.append([name, f"{row_count:,}" if row_count else "", content_description])
    raise AmbiguousInputError(
        f"{path.name} has {format_count(len(names), noun)} that could be clustered.",
        f"Choose one with {mention_option('layer')}: "
        f"{format_name_list(answer.label for answer in answers)}. "
        f"{mention_option('layer', ALL_LAYERS)} takes them all.",
        [*answers, AmbiguityAnswer("All of them", {"layer": ALL_LAYERS})],
        [["Name", "Rows", "Holds"], *preview_rows, ["All of them together", "", ""]],
        is_preview_of_answers=True,
    )


def build_table_preview(table: pa.Table) -> list[list[str]]:
    """Format the header and the first five rows of `table`, with at most 80 characters a cell."""
    head = table.slice(0, 5)
    rows = zip(*(to_python_compatible(column).to_pylist() for column in head.columns), strict=True)
    cells = [["" if value is None else str(value)[:80] for value in row] for row in rows]
    return [head.column_names, *cells]
