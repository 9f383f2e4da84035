"""The dot style of each point, and the matching legend entries."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from geodbscan.data.arrays import AnyArray
from geodbscan.data.arrow import Column, is_number
from geodbscan.data.column_names import find_named_column
from geodbscan.data.palette import CLUSTER_COLORS
from geodbscan.project.display import (
    COLOR_BY_CLUSTER,
    COLOR_BY_OUTLIER_SCORE,
    COLOR_BY_POINT_TYPE,
    OUTPUT_COLUMN_PREFIX,
    DisplayOptions,
    get_column_title,
)
from geodbscan.read.parse.numbers import try_parse_amounts
from geodbscan.report.categories import has_numeric_categories
from geodbscan.report.value_format import format_statistic
from geodbscan.results.outliers import get_outlier_scores
from geodbscan.runtime import Progress

from ..state.results import MapResult
from ..theme import Theme
from .colors import (
    ColorMapping,
    LegendEntry,
    compute_cluster_color_mapping,
    compute_value_range,
    fade_color,
    is_colored_per_cluster,
    is_ordered_dtype,
    map_categories_to_colors,
    map_values_to_colors,
    mix_colors,
    quantize_values,
    to_scale_values,
)
from .raster import DotStyle, StyleIndexArray
from .render_context import Scene

_SIZE_LEVEL_COUNT = 7
_NOISE_TEXTS = "Noise", "Noise and lower ranks", "Other cases"


class PointStyles(NamedTuple):
    """A one-based index into `dot_styles` for each point, with the legend entries."""

    style_indices: StyleIndexArray
    dot_styles: list[DotStyle]
    legend: list[LegendEntry]


def compute_default_dot_radius(point_count: int) -> float:
    """Compute the default dot radius in logical pixels, which decreases with `point_count`."""
    return float(np.interp(np.log10(point_count + 1), [2.5, 3.3, 4, 5, 6], [4.2, 3.2, 2.2, 1.4, 1]))


def compute_point_styles(scene: Scene, progress: Progress) -> PointStyles:
    """Compute the style of each point. If clusters are selected, all others are faded."""
    projected = scene.projected
    map_result = scene.map_result
    display = scene.display
    selected_clusters = scene.selected_clusters
    theme = scene.theme
    radius = display.point_size * compute_default_dot_radius(len(projected.x))
    noise_style = DotStyle(max(radius * 0.72, 0.6), theme.noise, theme.noise, 0.6)
    if projected.control_positions:
        noise_style = DotStyle(max(radius * 0.8, 0.6), theme.case_point, theme.case_point)
    if map_result is None:
        return PointStyles(np.ones(len(projected.x), np.uint16), [noise_style], [])

    def create_opaque_style(color: str) -> DotStyle:
        return DotStyle(radius, color, mix_colors(color, "#000000", 0.18))

    labels = map_result.labels
    color_by = display.color_by
    visible_mask = np.append(map_result.visible_mask, False)  # The noise label -1 indexes the last.
    if color_by == COLOR_BY_POINT_TYPE:
        color_indices = np.zeros(len(map_result.color_indices), np.int64)
        style_indices, dot_styles, legend = _style_by_point_type(
            map_result,
            color_indices,
            [create_opaque_style(CLUSTER_COLORS[0])],
            noise_style,
            theme,
            True,
        )
    elif is_colored_per_cluster(map_result, display):
        color_indices, colors, legend_items = compute_cluster_color_mapping(
            map_result, display, theme, progress
        )
        unfaded_count = len(colors) if map_result.nonsignificant_mask is None else len(colors) // 2
        core_styles = [
            create_opaque_style(color)._replace(is_faded=index >= unfaded_count)
            for index, color in enumerate(colors)
        ]
        if color_by == COLOR_BY_CLUSTER:
            style_indices, dot_styles, legend = _style_by_point_type(
                map_result, color_indices, core_styles, noise_style, theme, scene.shows_point_types
            )
        else:
            style_index_by_label = np.where(visible_mask, np.append(color_indices, 0) + 2, 1)
            style_indices = style_index_by_label.astype(np.uint16).take(labels)
            dot_styles = [noise_style._replace(opacity=0.2), *core_styles]
            legend = [LegendEntry(get_column_title(color_by))]
            legend += [LegendEntry(text, (core_styles[index],)) for index, text in legend_items]
        if (
            map_result.nonsignificant_mask is not None
            and (map_result.nonsignificant_mask & map_result.visible_mask).any()
        ):
            legend.append(LegendEntry("Could be chance", tuple(core_styles[unfaded_count:][:3])))
    else:
        color_indices, colors, legend_items = _color_by_column(map_result, display, theme, progress)
        style_indices = (color_indices + 1).astype(np.uint16)
        dot_styles = [noise_style, *map(create_opaque_style, colors[1:])]
        legend = [LegendEntry(get_column_title(color_by))]
        legend += [LegendEntry(text, (dot_styles[index],)) for index, text in legend_items]

    if display.size_by:
        numbers = to_scale_values(_get_point_values(map_result, display.size_by, progress))
        low, high = compute_value_range(numbers)
        size_levels = quantize_values(numbers, low, high, _SIZE_LEVEL_COUNT)
        factors = 0.55 + 2.3 * np.linspace(0, 1, _SIZE_LEVEL_COUNT) ** 1.7
        style_offsets = len(dot_styles) * np.maximum(size_levels, 0).astype(np.uint16)
        style_indices = style_indices + style_offsets
        dot_styles = [
            dot._replace(radius=radius * factor, opacity=min(dot.opacity + factor / 8, 1))
            for factor in factors
            for dot in dot_styles
        ]
        legend += [
            LegendEntry(get_column_title(display.size_by)),
            LegendEntry(format_statistic(low), (noise_style._replace(radius=radius * factors[0]),)),
            LegendEntry(
                format_statistic(high), (noise_style._replace(radius=radius * factors[-1]),)
            ),
        ]
    if len(selected_clusters):
        style_offset_by_label = np.zeros(len(visible_mask), np.uint16)
        style_offset_by_label[selected_clusters] = len(dot_styles)
        faded_styles = [
            dot._replace(
                fill_color=fade_color(dot.fill_color, theme),
                edge_color=fade_color(dot.edge_color, theme),
                is_faded=True,
            )
            for dot in dot_styles
        ]
        style_indices = style_indices + style_offset_by_label[labels]
        dot_styles = faded_styles + dot_styles
    if not display.show_noise:
        legend = [entry for entry in legend if entry.text not in _NOISE_TEXTS]
        style_indices = style_indices * visible_mask[labels]
    return PointStyles(style_indices, dot_styles, legend)


def _style_by_point_type(
    map_result: MapResult,
    color_indices: AnyArray,
    core_styles: list[DotStyle],
    noise_style: DotStyle,
    theme: Theme,
    shows_point_types: bool,
) -> PointStyles:
    """Style noise, border and core points. `color_indices` maps a cluster to its core style."""
    fit = map_result.store.clustering
    if not shows_point_types:
        fit = fit._replace(is_core=None)
    border_styles = [
        dot._replace(
            fill_color=mix_colors(dot.fill_color, theme.land, 0.6), edge_color=dot.fill_color
        )
        for dot in core_styles
    ]
    border_index_by_label = np.append(np.where(map_result.visible_mask, 2 + color_indices, 1), 1)
    style_indices = border_index_by_label.astype(np.uint16).take(fit.labels)
    visible_mask = style_indices > 1
    core_mask = visible_mask if fit.is_core is None else visible_mask & fit.is_core
    visible_count = np.count_nonzero(visible_mask)
    core_count = np.count_nonzero(core_mask)
    style_indices += core_mask * np.uint16(len(core_styles))
    noise_text = "Noise" if map_result.visible_mask.all() else "Noise and lower ranks"
    if map_result.result.settings.cases:
        noise_text = "Other cases"
    swatch_indices = np.unique(color_indices[map_result.visible_mask])[:3].tolist()
    entries = (
        (
            "In a cluster" if fit.is_core is None else "Core",
            core_styles,
            swatch_indices,
            core_count,
        ),
        ("Border", border_styles, swatch_indices, visible_count - core_count),
        (noise_text, [noise_style], [0], len(style_indices) - visible_count),
    )
    legend = [
        LegendEntry(text, tuple(styles[index] for index in indices))
        for text, styles, indices, count in entries
        if count
    ]
    return PointStyles(style_indices, [noise_style, *border_styles, *core_styles], legend)


def _color_by_column(
    map_result: MapResult, display: DisplayOptions, theme: Theme, progress: Progress
) -> ColorMapping:
    """Map the point column `display.color_by` to categorical colors or to a ramp."""
    color_by = display.color_by
    layer = map_result.result.layer
    values = _get_point_values(map_result, color_by, progress)
    numbers = try_parse_amounts(values, layer.decimal_separator)
    is_categorical = False
    if is_number(numbers.type) and not color_by.startswith(OUTPUT_COLUMN_PREFIX):
        column = find_named_column(layer.attributes, color_by)[1]
        is_categorical = has_numeric_categories(
            color_by, column, map_result.result.settings, display.toggled_columns
        )
    if is_categorical or not is_ordered_dtype(numbers.type):
        return map_categories_to_colors(values, theme)
    return map_values_to_colors(
        numbers, theme, "score" if color_by == COLOR_BY_OUTLIER_SCORE else "linear"
    )


def _get_point_values(map_result: MapResult, column_key: str, progress: Progress) -> Column:
    """Get one value per point from the input or output column that `column_key` names."""
    store = map_result.store
    if column_key == COLOR_BY_OUTLIER_SCORE:
        return pa.array(get_outlier_scores(store, progress).scores)
    if column_key.startswith(OUTPUT_COLUMN_PREFIX):
        return pa.array(store.clustering.columns[column_key.removeprefix(OUTPUT_COLUMN_PREFIX)])
    return store.prepared.take_point_values(
        find_named_column(map_result.result.layer.attributes, column_key)[1]
    )
