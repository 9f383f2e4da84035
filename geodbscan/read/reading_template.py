"""Reuse of an earlier result's read options for a new file, where they apply to it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..data.layer import Layer
from ..data.location import parse_crs
from ..data.overlay import reproject_coordinates
from ..errors import GeodbscanError
from ..formatting import mention_option
from ..runtime import Progress
from ..settings import ALL_LAYERS, ReadOptions
from .load import read_layer

_COORDINATE_OPTIONS = ("x", "y", "crs", "swap_xy")
# These apply only if they cannot be detected from the file, so it is first read without them.
_FALLBACK_OPTIONS = ("encoding", "decimal")


class ReadingTemplate(NamedTuple):
    """The read options and CRS of an earlier result's source."""

    options: ReadOptions
    declared_crs: str | None  # The CRS that the source file declares.
    load_points: Callable[[], Layer] | None  # Loads the earlier rows, with the correct axis order.


def read_layer_like(
    inputs: Any,
    options: ReadOptions,
    template: ReadingTemplate | None,
    progress: Progress,
    cleared_options: Collection[str] = (),
) -> Layer:
    """Read `inputs` with `options`, and with each option of `template` that applies to them.

    An option that is set in `options`, or listed in `cleared_options`, is not inherited.
    """
    candidates = _list_candidates(options, template, cleared_options) if template else {}
    if not (template and candidates):
        return read_layer(inputs, options, progress)
    fallbacks = {name: candidates[name] for name in _FALLBACK_OPTIONS if name in candidates}
    inherited = {name: value for name, value in candidates.items() if name not in fallbacks}
    rejected: set[str] = set()
    mismatched_option: str | None
    while True:
        applied_options = {name: value for name, value in inherited.items() if name not in rejected}
        # `within` would raise on misread coordinates before the options could be validated.
        trial_options = replace(options, **applied_options, within=None)
        try:
            layer = read_layer(inputs, trial_options, progress)
        except GeodbscanError as error:
            if error.option not in (*fallbacks, *applied_options):
                raise
            mismatched_option = error.option
        else:
            mismatched_option = _find_undetected_option(layer, fallbacks)
            if mismatched_option is None:
                mismatched_option = _find_conflicting_option(layer, applied_options, template)
        if mismatched_option is None:
            break
        if mismatched_option in fallbacks:
            inherited[mismatched_option] = fallbacks.pop(mismatched_option)
            rejected &= set(_FALLBACK_OPTIONS)  # Names may match in the correct encoding.
        else:
            rejected.update(
                _COORDINATE_OPTIONS if mismatched_option == "x" else [mismatched_option]
            )
    if options.within:
        layer = read_layer(inputs, replace(options, **applied_options), progress)
    layer.notices[:0] = _describe_inheritance(candidates, applied_options, layer.name)
    return layer


def read_new_points(
    inputs: Any, values: Mapping[str, Any], template: ReadingTemplate, progress: Progress
) -> Layer:
    """Read `inputs` with the raw option `values`, in which None inherits and "" clears."""
    explicit_options = [name for name, value in values.items() if value is not None]
    is_cleared = {name: isinstance(value, str) and not value for name, value in values.items()}
    options = ReadOptions.from_mapping(
        {name: values[name] for name in values if not is_cleared[name]}
    )
    return read_layer_like(inputs, options, template, progress, explicit_options)


def _list_candidates(
    options: ReadOptions, template: ReadingTemplate, cleared_options: Collection[str]
) -> dict[str, Any]:
    """List the template's options that the user has neither overridden nor cleared."""
    earlier_options = template.options
    excluded = {"where", "within", *cleared_options, *options.to_non_default_dict()}
    if excluded & {"x", "y"} and (options.x, options.y) != (earlier_options.x, earlier_options.y):
        excluded.update(_COORDINATE_OPTIONS)  # They describe other columns.
    return {
        name: value
        for name, value in earlier_options.to_non_default_dict().items()
        if name not in excluded
    }


def _find_undetected_option(layer: Layer, fallbacks: Collection[str]) -> str | None:
    """Find one of `fallbacks` whose value cannot be detected from the text of `layer`."""
    if layer.encoding is None:
        return None
    if "encoding" in fallbacks and not layer.encoding.startswith("utf"):
        return "encoding"
    return "decimal" if "decimal" in fallbacks and layer.decimal_separator is None else None


def _find_conflicting_option(
    layer: Layer, applied_options: Collection[str], template: ReadingTemplate
) -> str | None:
    """Find one of the `applied_options` that `layer` contradicts."""
    if "layer" in applied_options and layer.sublayer is None and layer.options.layer != ALL_LAYERS:
        return "layer"
    expected_crs = (None, layer.crs, parse_crs(template.declared_crs, is_user_defined=False))
    if "crs" in applied_options and layer.declared_crs not in expected_crs:
        return "crs"
    if "swap_xy" in applied_options and template.load_points:
        return "swap_xy" if _is_closer_when_swapped(layer, template.load_points()) else None
    return None


def _is_closer_when_swapped(layer: Layer, reference: Layer) -> bool:
    """Check whether swapping the axes of `layer` brings its median closer to `reference`'s."""
    medians = []
    for positions in (
        (layer.geometry.x, layer.geometry.y),
        reproject_coordinates(layer, reference),
    ):
        finite_positions = np.array(positions)[:, np.isfinite(positions).all(axis=0)]
        if not finite_positions.size:
            return False
        medians.append(np.median(finite_positions, axis=1))
    median, reference_median = medians
    swapped_distance = np.linalg.norm(median[::-1] - reference_median)
    return bool(swapped_distance < np.linalg.norm(median - reference_median))


def _describe_inheritance(
    candidates: dict[str, Any], applied_options: Collection[str], layer_name: str
) -> list[str]:
    """Build notices that list which `candidates` are in `applied_options` and which are not."""

    def format_options(is_applied: bool) -> str:
        names = (name for name in candidates if (name in applied_options) == is_applied)
        return ", ".join(mention_option(name, candidates[name]) for name in names)

    notices = []
    if applied_options:
        notices.append(f"Read {layer_name} like the earlier file, with {format_options(True)}.")
    if len(applied_options) < len(candidates):
        notices.append(f"Left out what does not fit {layer_name}: {format_options(False)}.")
    return notices
