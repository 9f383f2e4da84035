"""Point rasterization: points are binned by pixel, and each occupied pixel gets a dot sprite.

Beyond one pass over the points, the cost depends on the image size and not on the point count.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geodbscan.data.arrays import Float64Array, Int32Array, UInt8Array
from geodbscan.engine.jit import inline_kernel, kernel, to_int64
from geodbscan.runtime import CPU_COUNT, Progress, run_in_chunks

from .viewport import Viewport

# One-based indices into a list of styles. Index 0 is not drawn.
StyleIndexArray = NDArray[np.uint16]
PixelArray = NDArray[np.uint32]  # Premultiplied ARGB.


class DotStyle(NamedTuple):
    """The appearance of a point. Colors are #rrggbb."""

    radius: float  # In logical pixels.
    fill_color: str
    edge_color: str
    opacity: float = 1.0
    is_faded: bool = False  # Density shading must keep it pale.


class PixelBins(NamedTuple):
    """Aggregates per device pixel, with a margin on all four sides."""

    style_indices: StyleIndexArray  # The maximum style index.
    counts: NDArray[np.float32]  # The point count, or the sum of the weights.


def bin_points(
    x: Float64Array,
    y: Float64Array,
    style_indices: StyleIndexArray,
    view: Viewport,
    margin: int,
    progress: Progress,
    weights: Float64Array | None = None,
) -> PixelBins:
    """Aggregate map positions by device pixel, in `view` and `margin` pixels around it."""
    width, height = view.device_size
    pixels_per_unit = view.pixel_ratio / view.scale
    west = view.x - (width / 2 + margin) / pixels_per_unit
    north = view.y + (height / 2 + margin) / pixels_per_unit
    # Each chunk has separate grids, so that threads never write to the same memory.
    chunk_size = max(-(-len(x) // min(CPU_COUNT, 4)), 400_000)
    grid_shape = height + 2 * margin, width + 2 * margin
    chunk_bins = [
        PixelBins(np.zeros(grid_shape, np.uint16), np.zeros(grid_shape, np.float32))
        for _ in range(0, len(x) or 1, chunk_size)
    ]

    def bin_chunk(start: int, stop: int) -> None:
        chunk_weights = np.empty(0) if weights is None else np.array(weights[start:stop])
        _accumulate_bins(
            x[start:stop],
            y[start:stop],
            style_indices[start:stop],
            chunk_weights,
            (west, north, pixels_per_unit),
            chunk_bins[start // chunk_size],
        )

    run_in_chunks(bin_chunk, len(x), progress, chunk_size, chunk_size)
    merged_bins = chunk_bins[0]
    for bins in chunk_bins[1:]:
        np.maximum(merged_bins.style_indices, bins.style_indices, out=merged_bins.style_indices)
        np.add(merged_bins.counts, bins.counts, out=merged_bins.counts)
    return merged_bins


def compute_bin_margin(radius: float, view: Viewport) -> int:
    """Compute the bin margin, in device pixels, for dots of `radius` logical pixels."""
    return math.ceil(radius * view.pixel_ratio)


def draw_binned_dots(
    style_grid: StyleIndexArray,
    dot_styles: Sequence[DotStyle],
    view: Viewport,
    pixels: PixelArray,
    progress: Progress,
) -> None:
    """Draw a dot onto `pixels` for each nonzero element of `style_grid`, which has a margin.

    Style index `n` is `dot_styles[n - 1]`. Higher indices are drawn on top.
    """
    sprites, sprite_radii = _build_sprites(tuple(dot_styles), view.pixel_ratio)
    margin = (len(style_grid) - len(pixels)) // 2

    def draw_band(start: int, stop: int) -> None:
        band = style_grid[start : stop + 2 * margin]
        packed_positions = np.empty(band.size, np.int32)
        style_offsets = np.zeros(len(dot_styles) + 2, np.int32)
        _blend_sprites(
            band, sprites, sprite_radii, packed_positions, style_offsets, pixels[start:stop]
        )

    run_in_chunks(draw_band, len(pixels), progress, min_chunk_size=64)


def draw_points(
    x: Float64Array,
    y: Float64Array,
    style_indices: StyleIndexArray,
    dot_styles: Sequence[DotStyle],
    view: Viewport,
    pixels: PixelArray,
    progress: Progress,
) -> None:
    """Draw a dot onto `pixels` at each map position. Style index `n` is `dot_styles[n - 1]`."""
    margin = compute_bin_margin(max(dot.radius for dot in dot_styles), view)
    style_grid = bin_points(x, y, style_indices, view, margin, progress).style_indices
    draw_binned_dots(style_grid, dot_styles, view, pixels, progress)


def _parse_rgb_channels(colors: Iterable[str]) -> UInt8Array:
    """Parse #rrggbb `colors` into an (n + 1, 1, 1, 3) array, with black for style index 0."""
    hex_digits = "".join(color[1:] for color in ("#000000", *colors))
    return np.frombuffer(bytes.fromhex(hex_digits), np.uint8).reshape(-1, 1, 1, 3)


@functools.lru_cache(maxsize=8)
def _build_sprites(
    dot_styles: tuple[DotStyle, ...], pixel_ratio: float
) -> tuple[PixelArray, Int32Array]:
    """Build the sprites (styles + 1, side, side) and their radii in whole device pixels."""
    radii = np.array([0, *(dot.radius * pixel_ratio for dot in dot_styles)], np.float32)
    radii = radii[:, None, None]
    sprite_radii = np.ceil(radii.ravel() - 0.55).clip(0).astype(np.int32)
    offsets = np.arange(-sprite_radii.max(), sprite_radii.max() + 1, dtype=np.float32)
    edge_distances = radii - np.hypot(offsets, offsets[:, None]) + 0.5  # Positive inside the dot.
    opacities = np.array([0, *(dot.opacity for dot in dot_styles)], np.float32)
    alpha = edge_distances.clip(0, 1) * opacities[:, None, None]
    has_edge = radii >= 1.8 * pixel_ratio
    fill_fractions = np.where(has_edge, (edge_distances - pixel_ratio).clip(0, 1), 1)[..., None]
    fill_rgb = _parse_rgb_channels(dot.fill_color for dot in dot_styles)
    edge_rgb = _parse_rgb_channels(dot.edge_color for dot in dot_styles)
    rgb = (fill_rgb * fill_fractions + edge_rgb * (1 - fill_fractions)) * alpha[..., None]
    red, green, blue = np.moveaxis(rgb.astype(np.uint32), 3, 0)
    sprites = np.ceil(alpha * 255).astype(np.uint32) << 24 | red << 16 | green << 8 | blue
    return np.ascontiguousarray(sprites), sprite_radii


@inline_kernel
def composite_over(source: int, destination: int) -> int:
    """Composite `source` over `destination`. Both are premultiplied ARGB."""
    inverse_alpha = 256 - (source >> 24)
    return source + (
        ((destination & 0xFF00FF) * inverse_alpha >> 8 & 0xFF00FF)
        | ((destination >> 8 & 0xFF00FF) * inverse_alpha & 0xFF00FF00)
    )


@kernel
def _accumulate_bins(
    x: Float64Array,
    y: Float64Array,
    style_indices: StyleIndexArray,
    weights: Float64Array,
    transform: tuple[float, float, float],
    bins: PixelBins,
) -> None:
    """Update the maximum style index and the count of each point's pixel in `bins`.

    `x`, `y` and `style_indices` have one value per point, as has `weights` unless it is empty.
    `transform` is the map position of the top left corner and the pixels per map unit. No other
    thread may write to `bins`.
    """
    height, width = bins.style_indices.shape
    west, north, pixels_per_unit = transform
    for i in range(len(x)):
        pixel_x = (x[i] - west) * pixels_per_unit
        pixel_y = (north - y[i]) * pixels_per_unit
        if (pixel_x >= 0) & (pixel_x < width) & (pixel_y >= 0) & (pixel_y < height):
            row = np.uint32(pixel_y)
            column = np.uint32(pixel_x)
            bins.style_indices[row, column] = max(bins.style_indices[row, column], style_indices[i])
            bins.counts[row, column] += weights[i] if len(weights) else style_indices[i] > 0


@kernel
def _blend_sprites(
    band: StyleIndexArray,
    sprites: PixelArray,
    sprite_radii: Int32Array,
    packed_positions: Int32Array,
    style_offsets: Int32Array,
    pixels: PixelArray,
) -> None:
    """Blend a sprite over `pixels` (height, width) for each nonzero style index in `band`.

    `band` covers `pixels` plus a margin of the largest sprite radius on all sides, and is under
    65,536 wide. `sprites` is (styles, side, side). `packed_positions` is scratch space with one
    element per pixel of `band`, and `style_offsets` holds styles + 1 zeros.
    """
    height, width = pixels.shape
    margin = (len(band) - height) // 2
    sprite_center = sprites.shape[1] // 2
    # Counting sort by style index, so that higher indices are drawn on top.
    for row in range(band.shape[0]):
        for column in range(band.shape[1]):
            if band[row, column]:
                style_offsets[band[row, column] + 1] += 1
    for style_index in range(1, len(style_offsets)):
        style_offsets[style_index] += style_offsets[style_index - 1]
    for row in range(band.shape[0]):
        for column in range(band.shape[1]):
            if band[row, column]:
                packed_positions[style_offsets[band[row, column]]] = row << 16 | column
                style_offsets[band[row, column]] += 1
    for style_index in range(1, len(sprite_radii)):
        radius = sprite_radii[style_index]
        for i in range(style_offsets[style_index - 1], style_offsets[style_index]):
            y = (packed_positions[i] >> 16) - margin
            x = (packed_positions[i] & 0xFFFF) - margin
            for row in range(max(y - radius, 0), min(y + radius + 1, height)):
                for column in range(max(x - radius, 0), min(x + radius + 1, width)):
                    sprite_row = np.uint32(row - y + sprite_center)
                    sprite_column = np.uint32(column - x + sprite_center)
                    source = sprites[style_index, sprite_row, sprite_column]
                    pixel_index = np.uint32(row), np.uint32(column)
                    pixels[pixel_index] = composite_over(
                        to_int64(source), to_int64(pixels[pixel_index])
                    )
