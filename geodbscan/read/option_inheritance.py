"""Inheritance of settings and filters from an earlier result. Explicit options take precedence."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import DataError
from ..formatting import format_count, mention_option
from ..runtime import Progress
from ..settings import ReadOptions, Settings
from ..settings.clustering import TIME_FILTERS
from .layer_files import describe_changed_layers, list_referenced_files

if TYPE_CHECKING:
    from ..data.layer import Layer
    from .reading_template import ReadingTemplate

_ROW_FILTER_OPTIONS = "where", "within"


class RunOptions(NamedTuple):
    """All the options of one run."""

    settings: Settings
    read_options: ReadOptions
    inherited_filters: dict[str, object]
    earlier_path: Path | None = None  # The result that options are inherited from.
    explicit_options: tuple[str, ...] = ()  # The options that the user set or cleared.
    template: ReadingTemplate | None = None  # By default, that of the result at `earlier_path`.
    notices: tuple[str, ...] = ()

    def list_input_files(self) -> list[Path]:
        """List the files that the run reads in addition to its input."""
        earlier_files = [self.earlier_path] if self.earlier_path else []
        second_layer_files = map(list_referenced_files, (self.settings, self.read_options))
        return [*earlier_files, *itertools.chain.from_iterable(second_layer_files)]

    def read_input(self, inputs: Any, progress: Progress) -> Layer:
        """Read `inputs` with the explicit read options and the inherited ones that apply."""
        from .reading_template import read_layer_like
        from .saved_result import load_reading_template

        template = self.template
        if template is None and self.earlier_path:
            template = load_reading_template(self.earlier_path)
        return read_layer_like(inputs, self.read_options, template, progress, self.explicit_options)

    def list_notices(self, layer: Layer) -> list[str]:
        """List the notices about inherited options. `layer` has the rows that pass all filters."""
        notices = list(self.notices)
        if self.earlier_path:
            option_sets = self.settings, self.read_options
            notices += describe_changed_layers(option_sets, self.earlier_path.name)
        if self.inherited_filters:
            dropped_rows = format_count(
                layer.unfiltered_row_count - layer.filtered_row_count, "row"
            )
            notices.append(self.describe_inherited_filters(f", and dropped {dropped_rows}"))
        return notices

    def describe_inherited_filters(self, effect: str) -> str:
        """Describe the inherited filters. `effect` is a clause that ends the first sentence."""
        filters = ", ".join(f"{name} {value}" for name, value in self.inherited_filters.items())
        options = " and ".join(map(mention_option, self.inherited_filters))
        if self.template:
            return f"Took the project's filter ({filters}){effect}."
        return f"Took the earlier filter ({filters}){effect}. An empty {options} clears it."


def resolve_run_options(options: Mapping[str, Any]) -> RunOptions:
    """Parse the raw `options`, and merge them with those of the result `options["settings"]`.

    If a result is named, a value of None inherits its option, and "" clears it.
    """
    if options.get("settings") is None:
        return RunOptions(Settings.from_mapping(options), ReadOptions.from_mapping(options), {})
    from .saved_result import (
        read_result_metadata,  # Imported late: loading GDAL must not delay the worker's start.
    )

    path = Path(options["settings"]).expanduser()
    metadata = read_result_metadata(path)
    stored_settings = replace(metadata.resolve_settings(path.parent), previous=None)
    stored_read_options = metadata.resolve_read_options(path.parent)
    stored_filters = {name: getattr(stored_read_options, name) for name in _ROW_FILTER_OPTIONS}
    explicit_values = _parse_explicit_options(options)
    overrides = {
        name: value for name, value in explicit_values.items() if name in vars(stored_settings)
    }
    if "scale" in overrides and "eps" not in overrides:  # `scale` requests a new suggestion.
        overrides = {"eps": None, "min_samples": None} | overrides
    # Applying the overrides resets inapplicable settings. Explicit ones must be rejected instead.
    non_null_overrides = {name: value for name, value in overrides.items() if value is not None}
    settings = Settings.from_mapping(
        vars(stored_settings.with_changes(**overrides)) | non_null_overrides
    )
    read_options = ReadOptions.from_mapping(stored_filters | explicit_values)
    for name, layer in (
        settings.find_missing_layers() | read_options.find_missing_layers()
    ).items():
        if name not in explicit_values:
            raise DataError(
                f"{path.name} was made with {layer.path.name}, which is not beside it: say where "
                f"it is with {mention_option(name)}, or leave it out with {mention_option(name)} "
                "''."
            )
    inherited_filters = {
        name: value
        for name, value in list_row_filters(settings, read_options).items()
        if name not in explicit_values
    }
    return RunOptions(settings, read_options, inherited_filters, path, tuple(explicit_values))


def list_row_filters(settings: Settings, read_options: ReadOptions) -> dict[str, object]:
    """List the value of each option that filters rows and is set."""
    values = vars(read_options) | vars(settings)
    return {name: values[name] for name in (*_ROW_FILTER_OPTIONS, *TIME_FILTERS) if values[name]}


def _parse_explicit_options(raw_values: Mapping[str, Any]) -> dict[str, Any]:
    """Parse the options whose raw value is not None. An empty string is parsed like None."""
    values = {}
    for option in (*Settings.list_options(), *ReadOptions.list_options()):
        raw_value = raw_values.get(option.name)
        if raw_value is not None:
            is_cleared = isinstance(raw_value, str) and not raw_value
            values[option.name] = option.parse(None if is_cleared else raw_value)
    return values
