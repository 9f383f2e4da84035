"""What the commands share, and those that write no clusters: `assign`, `suggest` and `info`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import AmbiguousInputError
from ..formatting import (
    format_as_flag,
    format_category_counts,
    format_count,
    format_message,
    format_percentage,
)
from ..read.layer_files import list_layer_files
from ..runtime import Progress
from ..settings import ReadOptions, Settings
from ..settings.layers import LayerReference
from ..write.output_file import AtomicOutputFile
from .job_runner import get_option_formatter, run_in_background

if TYPE_CHECKING:
    from ..data.layer import Layer
    from ..pipeline import Pipeline
    from ..result import Result


class CommandOutput(NamedTuple):
    """The output of a command: `summary` with `--json`, and `text` otherwise."""

    summary: dict[str, Any]
    text: str


def create_pipeline(read_input: Callable[[], Layer], progress: Progress) -> Pipeline:
    """Call `read_input` in a thread while Numba loads, and create a pipeline for its layer."""
    import_module("geodbscan.read.load")  # First, so that reading need not wait for Numba.
    layer_future = run_in_background(read_input)
    from ..pipeline import Pipeline
    from ..warmup import warm_up_kernels

    if not (layer_future.done() and layer_future.exception()):
        warm_up_kernels(progress)
    return Pipeline(layer_future.result())


def format_counts(result: Result) -> str:
    summary = result.summarize_clustering()
    point_count = summary["rows"] - summary["skipped"] - summary["controls"]
    cluster_text = format_count(summary["clusters"], "cluster")
    if result.settings.method == "scan":
        member_count = point_count - summary["noise"]
        return f"{cluster_text} with {member_count:,} of {format_count(point_count, 'point')}"
    noise_text = format_count(summary["noise"], "noise point")
    return f"{cluster_text}, {noise_text} ({format_percentage(summary['noise'], point_count)})"


def run_assign(
    saved_path: Path,
    inputs: list[Path],
    output: Path,
    overwrite: bool,
    options: dict[str, Any],
    progress: Progress,
) -> CommandOutput:
    """Label the points of `inputs` by the clusters of the result at `saved_path`."""
    layer_arguments = filter(None, (options["population_layer"], options["network"]))
    auxiliary_files = [
        file
        for argument in layer_arguments
        for file in list_layer_files(LayerReference.parse(argument))
    ]
    AtomicOutputFile(output, overwrite, [saved_path, *inputs, *auxiliary_files])
    from ..read.reading_template import read_new_points
    from ..read.saved_result import load_reading_template

    read_options = {option.name: options.get(option.name) for option in ReadOptions.list_options()}
    template = load_reading_template(saved_path.expanduser())
    layer = create_pipeline(
        partial(read_new_points, inputs, read_options, template, progress), progress
    ).layer
    from ..data.output import OutputContent
    from ..pipeline import load_result
    from ..results.assignment import assign_layer
    from ..write.export import export_output

    result = load_result(saved_path, progress)
    assignment = assign_layer(
        result.store, layer, options["population_layer"], options["network"], progress
    )
    metadata = result.build_metadata(assignment.output_columns, progress)
    metadata = replace(
        metadata,
        source=layer.name,
        reading=layer.options.to_full_dict(),
        is_part=False,
        declared_crs=layer.overridden_crs,
    )
    target = AtomicOutputFile(
        output, overwrite, [*result.input_files, *layer.files, *auxiliary_files]
    )
    content = OutputContent(
        iter([assignment.points]), lambda: metadata, len(layer), layer.location_columns
    )
    export_output(target, content, progress)
    assigned_count = int((assignment.labels >= 0).sum())
    point_count = len(assignment.labels)
    counts = {
        "assigned": assigned_count,
        "noise": point_count - assigned_count,
        "skipped": len(layer) - point_count,
    }
    notices = [format_message(notice, get_option_formatter()) for notice in assignment.notices]
    summary = {"rows": len(layer), **counts, "notices": notices, "output": str(output)}
    return CommandOutput(
        summary,
        f"{format_count(len(layer), 'row')}: {format_category_counts(counts)}. Wrote {output}.",
    )


def run_suggest(inputs: list[Path], options: dict[str, Any], progress: Progress) -> CommandOutput:
    """Suggest `eps` and `min_samples` for each scale, with the counts that they produce."""
    settings = Settings.from_mapping(options)
    from ..read.load import read_layer

    pipeline = create_pipeline(
        partial(read_layer, inputs, ReadOptions.from_mapping(options), progress), progress
    )
    suggestions = {}
    lines = []
    hints: list[str] = []
    for scale, title in (("regions", "Broad regions"), ("hotspots", "Tight hot spots")):
        result = pipeline.run(settings.with_changes(scale=scale), progress)
        summary = result.summary(get_option_formatter())
        if result.hint and "study_area" in result.hint.changes:
            hints = summary["hints"]
        suggestions[scale] = {
            key: summary[key] for key in ("eps", "eps_unit", "min_samples", "clusters", "noise")
        }
        flags = f"--eps {result.settings.eps} --min-samples {summary['min_samples']}"
        lines.append(f"{title + ':':17}{flags:34}{format_counts(result)}")
    lines.append("These are starting points.")
    notices = [*result.layer.notices, *result.store.prepared.notices]
    messages = {
        "notices": [format_message(notice, format_as_flag) for notice in notices],
        "hints": hints,
    }
    return CommandOutput(suggestions["regions"] | suggestions | messages, "\n".join(lines))


def run_info(inputs: list[Path], options: dict[str, Any], progress: Progress) -> CommandOutput:
    """Describe the rows, CRS, bounds and columns of `inputs`."""
    import numpy as np

    from ..data.arrow import describe_field_type
    from ..read.load import read_layer

    layer = read_layer(inputs, ReadOptions.from_mapping(options), progress)
    x, y = layer.geometry.x, layer.geometry.y
    notices = list(layer.notices)
    try:
        located_mask = np.isfinite(layer.lonlat.lon) & np.isfinite(layer.lonlat.lat)
        notices += layer.lonlat.notices
    except AmbiguousInputError as error:
        located_mask = np.isfinite(x) & np.isfinite(y)
        notices.append(error.message)
    x, y = x[located_mask], y[located_mask]
    summary: dict[str, Any] = {
        "file": layer.name,
        "layer": layer.sublayer,
        "rows": len(layer),
        "located": len(x),
        "geometry": layer.geometry.geometry_type,
        "location_columns": list(layer.location_columns),
        "crs": layer.crs_label if layer.crs else None,
        "bounds": [x.min(), y.min(), x.max(), y.max()] if len(x) else None,
        "encoding": layer.encoding,
        "settings": layer.result_metadata
        and Settings.from_mapping(layer.result_metadata.settings).to_non_default_dict(),
        "columns": {field.name: describe_field_type(field) for field in layer.attributes.schema},
    }
    lines = [
        f"{key.replace('_', ' ').replace('crs', 'CRS') + ':':18}{_format_value(value)}"
        for key, value in summary.items()
        if value
    ]
    return CommandOutput(
        summary | {"notices": [format_message(notice, format_as_flag) for notice in notices]},
        "\n".join(lines),
    )


def _format_value(value: object) -> str:
    match value:
        case dict():
            return f"\n{'':18}".join(f"{name}: {item}" for name, item in value.items())
        case list():
            return ", ".join(map(_format_value, value))
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.10g}"
    return str(value)
