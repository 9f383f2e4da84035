"""Color mappings for values and clusters, with their legend items."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geodbscan.data.arrays import AnyArray, Float64Array
from geodbscan.data.arrow import Column, is_number, to_float64, to_numpy
from geodbscan.data.palette import CLUSTER_COLORS
from geodbscan.project.display import COLOR_BY_CLUSTER, OUTPUT_COLUMN_PREFIX, DisplayOptions
from geodbscan.report.value_format import format_category, format_statistic
from geodbscan.results.summaries import find_most_common_values
from geodbscan.runtime import Progress
from geodbscan.settings.units import round_to_significant_digits

from ..state.results import MapResult
from ..theme import Theme
from .raster import DotStyle

_SEQUENTIAL_RAMP = ("#e5d827", "#5ec962", "#21918c", "#3b528b", "#440154")
_DIVERGING_RAMP = ("#2166ac", "#74add1", "#eee0a0", "#f46d43", "#a50026")
_LEVEL_COUNT = 17


class LegendEntry(NamedTuple):
    """One row of the legend. A row without `dot_styles` is a heading."""

    text: str
    dot_styles: tuple[DotStyle, ...] = ()
    is_line: bool = False
    is_dashed: bool = False


class ColorMapping(NamedTuple):
    """A palette, with a color index for each value or cluster."""

    color_indices: AnyArray  # Indices into `colors`. For a column, index 0 is a missing value.
    colors: list[str]
    legend_items: list[tuple[int, str]]  # Color index and text.


def mix_colors(a: str, b: str, fraction: float) -> str:
    """Interpolate between the #rrggbb colors `a` (`fraction` 0) and `b` (`fraction` 1)."""
    channel_pairs = zip(bytes.fromhex(a[1:]), bytes.fromhex(b[1:]), strict=True)
    return "#" + bytes(round(x + (y - x) * fraction) for x, y in channel_pairs).hex()


def interpolate_ramp(ramp: Sequence[str], fraction: float) -> str:
    """Interpolate the evenly spaced colors of `ramp` at `fraction`, from 0 to 1."""
    position = fraction * (len(ramp) - 1)
    index = min(int(position), len(ramp) - 2)
    return mix_colors(ramp[index], ramp[index + 1], position - index)


def is_ordered_dtype(dtype: pa.DataType) -> bool:
    """Check whether `dtype` is a number, timestamp or date type."""
    return bool(is_number(dtype) or pa.types.is_timestamp(dtype) or pa.types.is_date(dtype))


def to_scale_values(values: Column) -> Float64Array:
    """Convert `values` to floats. Dates and timestamps become milliseconds since the epoch."""
    if not is_number(values.type):
        values = values.cast(pa.timestamp("ms"), safe=False).cast(pa.int64())
    return to_float64(values)


def compute_value_range(numbers: Float64Array, trim_fraction: float = 0) -> tuple[float, float]:
    """Compute the range of the finite `numbers`, excluding `trim_fraction` at each end."""
    finite_numbers = numbers[np.isfinite(numbers)]
    if not len(finite_numbers):
        return 0.0, 0.0
    return tuple(np.quantile(finite_numbers, [trim_fraction, 1 - trim_fraction]).tolist())


def quantize_values(numbers: Float64Array, low: float, high: float, level_count: int) -> AnyArray:
    """Quantize `numbers` to levels from 0 at `low` to `level_count - 1` at `high`. NaN gives -1."""
    fractions = ((numbers - low) / (high - low or 1)).clip(0, 1)
    levels: AnyArray = np.nan_to_num(np.rint(fractions * (level_count - 1)), nan=-1).astype(
        np.int16
    )
    return levels


def map_values_to_colors(
    values: Column, theme: Theme, scale: Literal["linear", "score", "log", "signed"]
) -> ColorMapping:
    """Map numeric or temporal `values` to a color ramp.

    The "score" `scale` is logarithmic from 1, and the "signed" one diverges from 0.
    """
    numbers = to_scale_values(values)
    low, high = compute_value_range(numbers, 0 if len(numbers) < 10_000 else 0.002)
    if scale == "signed" and len(numbers) > 50:
        # Without trimming, a few extremes would push all other values to the neutral color.
        low, high = compute_value_range(numbers, 0.03)
    # High values get the most contrast with the background.
    ramp = [*reversed(_SEQUENTIAL_RAMP[:4]), "#fff59d"] if theme.is_dark else _SEQUENTIAL_RAMP
    if scale == "score":  # Scores up to 1 belong to core points, which share the lowest color.
        low = 1.0
        high = max(high, 2.0)
    elif scale == "signed":
        high = max(-low, high) or 1.0
        low = -high
        ramp = _DIVERGING_RAMP
    if scale in ("score", "log"):
        log_numbers = np.log(np.maximum(numbers, low))
        levels = quantize_values(log_numbers, math.log(low), math.log(high), _LEVEL_COUNT)
        ticks = np.geomspace(low, high, 5)
    else:
        levels = quantize_values(numbers, low, high, _LEVEL_COUNT)
        ticks = np.linspace(low, high, 5)
    if is_number(values.type):
        tick_texts = [
            format_statistic(round_to_significant_digits(tick, 3) if abs(tick) < 1000 else tick)
            for tick in ticks.tolist()
        ]
    else:
        tick_texts = ticks.astype("M8[ms]").astype("M8[m]").astype(str).tolist()
    if scale != "score" and (numbers < low).any():
        tick_texts[0] += " or less"
    if (numbers > high).any():
        tick_texts[-1] += " or more"
    legend_items = [(1 + 4 * index, text) for index, text in enumerate(tick_texts)][::-1]
    if levels.min() < 0:
        legend_items.append((0, "No value"))
    colors = [interpolate_ramp(ramp, level / (_LEVEL_COUNT - 1)) for level in range(_LEVEL_COUNT)]
    return ColorMapping(levels + 1, [theme.noise, *colors], legend_items)


def map_categories_to_colors(values: Column, theme: Theme) -> ColorMapping:
    """Map the most frequent `values` to distinct colors, and all others to the noise color."""
    top_values = [value for value, _ in find_most_common_values(values, len(CLUSTER_COLORS))]
    value_set = pa.array(top_values, values.type)
    color_indices = to_numpy(pc.index_in(values, value_set).fill_null(-1)) + 1
    legend_items = [
        (1 + index, format_category(value)[:28]) for index, value in enumerate(top_values)
    ]
    if not color_indices.all():
        legend_items.append((0, "Other or none"))
    return ColorMapping(color_indices, [theme.noise, *CLUSTER_COLORS], legend_items)


def get_color_statistic(display: DisplayOptions, map_result: MapResult) -> str | None:
    """Get the cluster table column that `display.color_by` names, or None if it names none."""
    name = display.color_by.removeprefix(OUTPUT_COLUMN_PREFIX)
    return (
        name
        if display.color_by.startswith(OUTPUT_COLUMN_PREFIX)
        and name in map_result.statistic_columns
        else None
    )


def is_colored_per_cluster(map_result: MapResult, display: DisplayOptions) -> bool:
    """Check whether `display` gives all points of a cluster the same color."""
    return (
        display.color_by == COLOR_BY_CLUSTER or get_color_statistic(display, map_result) is not None
    )


def fade_color(color: str, theme: Theme) -> str:
    """Blend `color` toward the land color of `theme`."""
    return mix_colors(color, theme.land, 0.6)


def compute_cluster_color_mapping(
    map_result: MapResult, display: DisplayOptions, theme: Theme, progress: Progress
) -> ColorMapping:
    """Compute the color of each cluster.

    If p-values are known, the second half of `colors` holds faded copies for the clusters that
    are not significant.
    """
    color_mapping = _compute_unfaded_colors(map_result, display, theme, progress)
    if map_result.nonsignificant_mask is None:
        return color_mapping
    color_indices, colors, legend_items = color_mapping
    faded_colors = [fade_color(color, theme) for color in colors]
    return ColorMapping(
        color_indices + len(colors) * map_result.nonsignificant_mask,
        colors + faded_colors,
        legend_items,
    )


def _compute_unfaded_colors(
    map_result: MapResult, display: DisplayOptions, theme: Theme, progress: Progress
) -> ColorMapping:
    """Compute the color of each cluster. All are gray unless the map is colored per cluster."""
    if display.color_by == COLOR_BY_CLUSTER:
        return ColorMapping(map_result.color_indices.astype(np.int64), list(CLUSTER_COLORS), [])
    cluster_count = len(map_result.color_indices)
    column_name = get_color_statistic(display, map_result) if cluster_count else None
    if not column_name:
        return ColorMapping(np.zeros(cluster_count, np.int64), [theme.muted_text], [])

    def map_column_to_colors() -> ColorMapping:
        values = map_result.result.cluster_table.get_column(column_name, progress)
        if not is_ordered_dtype(values.type):
            return map_categories_to_colors(values, theme)
        low, high = (
            compute_value_range(to_scale_values(values)) if is_number(values.type) else (0, 0)
        )
        if column_name.startswith("trend") or low < 0 < high:
            return map_values_to_colors(values, theme, "signed")
        is_skewed = column_name != "rank" and 0 < 30 * low < high
        return map_values_to_colors(values, theme, "log" if is_skewed else "linear")

    return map_result.cache.get_or_compute("colors", map_column_to_colors, (column_name, theme))
