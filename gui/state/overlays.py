"""The user's own layers, which the map shows beside the clusters."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from geodbscan.project.state import OverlayState
from geodbscan.settings.layers import LayerReference

if TYPE_CHECKING:
    from geodbscan.data.layer import Layer

_OVERLAY_COLORS = ("#6b7785", "#a0522d", "#7b5ea7", "#2f8f83", "#b8860b", "#c2417a")
_POINT_COLOR = "#d62728"
_LABEL_NAMES = ("name", "label", "title")


class Overlay(NamedTuple):
    """A layer with its style. A list of them runs from the bottom up."""

    layer: Layer
    color: str
    label_by: str = ""
    is_visible: bool = True
    is_above_clusters: bool = False  # Whether it lies over the clusters.

    @classmethod
    def from_layer(cls, layer: Layer, existing_overlays: Sequence[Overlay]) -> Overlay:
        """Make the default style for `layer`. Points go on top, or the clusters would hide them."""
        label_columns = [
            name for name in layer.attributes.column_names if name.lower() in _LABEL_NAMES
        ]
        has_only_points = layer.geometry.has_only_points
        used_colors = [overlay.color for overlay in existing_overlays]
        colors = (_POINT_COLOR, *_OVERLAY_COLORS[1:]) if has_only_points else _OVERLAY_COLORS
        color = min(colors, key=used_colors.count)
        return cls(layer, color, next(iter(label_columns), ""), is_above_clusters=has_only_points)

    @classmethod
    def from_state(cls, state: OverlayState, layer: Layer) -> Overlay:
        label_by = state.label_by if state.label_by in layer.attributes.column_names else ""
        return cls(layer, state.color, label_by, state.is_visible, state.is_above_clusters)

    def to_state(self) -> OverlayState:
        layer, *style = self
        return OverlayState._make((layer.paths[0], layer.options, *style))

    @property
    def title(self) -> str:
        name = self.layer.options.layer or self.layer.name.rpartition(".")[0] or self.layer.name
        return name.replace("_", " ")

    @property
    def reference(self) -> LayerReference:
        """The layer as the value of an option."""
        return LayerReference.from_path(self.layer.paths[0], vars(self.layer.options))


def add_overlay_layers(overlays: Sequence[Overlay], layers: Sequence[Layer]) -> tuple[Overlay, ...]:
    stack = list(overlays)
    for layer in layers:
        stack.append(Overlay.from_layer(layer, stack))
    return tuple(sorted(stack, key=lambda overlay: overlay.is_above_clusters))
