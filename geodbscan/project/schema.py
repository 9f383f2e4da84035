"""The JSON of a project file. Field names are the file format, and defaults are left out."""

from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..data.result_metadata import check_json_types
from ..settings import ReadOptions, Settings
from ..settings.options import OptionSet, match_name
from ..settings.report_options import ReportOptions
from .display import OUTPUT_COLUMN_PREFIX, DisplayOptions
from .state import MapView, OverlayState, ProjectState

FORMAT_VERSION = 1

type _PathText = Annotated[str, msgspec.Meta(min_length=1, pattern=r"^[^\x00]*$")]
type _Coordinate = Annotated[float, msgspec.Meta(ge=-1e15, le=1e15)]


class _Section(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class _ColumnChoice(_Section):
    """A column of the input, or else a column or a mode of the output."""

    column: str = ""
    output: str = ""

    @classmethod
    def from_choice(cls, choice: str) -> _ColumnChoice:
        if choice.startswith(OUTPUT_COLUMN_PREFIX):
            return cls(output=choice.removeprefix(OUTPUT_COLUMN_PREFIX))
        return cls(choice)

    def to_choice(self) -> str:
        return OUTPUT_COLUMN_PREFIX + self.output if self.output else self.column


class _Style(_Section):
    color_by: _ColumnChoice | None = None
    size_by: _ColumnChoice | None = None
    point_size: Annotated[float, msgspec.Meta(ge=0.1, le=10)] = 1.0
    hidden: list[str] = []  # The parts of the map, such as "noise".
    toggled_columns: list[str] = []
    toggled_table_columns: list[str] = []

    @classmethod
    def from_display(cls, display: DisplayOptions) -> _Style:
        color_by, size_by = (
            None if choice == default else _ColumnChoice.from_choice(choice)
            for choice, default in (
                (display.color_by, DisplayOptions().color_by),
                (display.size_by, DisplayOptions().size_by),
            )
        )
        hidden = [
            name.removeprefix("show_")
            for name, value in display._asdict().items()
            if name.startswith("show_") and not value
        ]
        toggled_names = sorted(display.toggled_columns), sorted(display.toggled_table_columns)
        return cls(color_by, size_by, display.point_size, hidden, *toggled_names)

    def to_display(self) -> DisplayOptions:
        parts = [
            name[len("show_") :] for name in DisplayOptions._fields if name.startswith("show_")
        ]
        values: dict[str, Any] = {
            f"show_{match_name(name, parts, 'part of the map')}": False for name in self.hidden
        }
        for name, choice in (("color_by", self.color_by), ("size_by", self.size_by)):
            if choice:
                values[name] = choice.to_choice()
        return DisplayOptions(
            **values,
            point_size=self.point_size,
            toggled_columns=frozenset(self.toggled_columns),
            toggled_table_columns=frozenset(self.toggled_table_columns),
        )


class _Layer(_Section):
    path: _PathText
    color: Annotated[str, msgspec.Meta(pattern=r"^#[0-9a-fA-F]{6}\Z")]
    reading: dict[str, Any] = {}
    label_by: str = ""
    is_visible: bool = True
    is_above_clusters: bool = False


class _View(_Section):
    x: _Coordinate
    y: _Coordinate
    scale: Annotated[float, msgspec.Meta(ge=1e-15, le=1e15)]


class ProjectHeader(msgspec.Struct):
    """What every format version has."""

    geodbscan_project: Annotated[int, msgspec.Meta(ge=1)]  # The format version.


class ProjectDocument(_Section):
    geodbscan_project: int
    inputs: Annotated[list[_PathText], msgspec.Meta(min_length=1)]
    reading: dict[str, Any] = {}
    declared_crs: str | None = None  # Of the input, if `reading` overrides it.
    settings: dict[str, Any] = {}
    layers: list[_Layer] = []
    style: _Style = msgspec.field(default_factory=_Style)
    view: _View | None = None
    report: dict[str, Any] = {}
    hashes: dict[_PathText, str] = {}  # Of each file's content when the project was saved.
    origin: _PathText | None = None  # Of a recovery copy: the project file that it belongs to.

    @classmethod
    def from_state(cls, state: ProjectState) -> ProjectDocument:
        """Convert `state`, whose paths are as the file is to have them."""
        layers = [
            _Layer(
                overlay.path.as_posix(),
                overlay.color,
                _encode_options(overlay.read_options),
                overlay.label_by,
                overlay.is_visible,
                overlay.is_above_clusters,
            )
            for overlay in state.overlays
        ]
        return cls(
            FORMAT_VERSION,
            [path.as_posix() for path in state.inputs],
            _encode_options(state.read_options),
            settings=_encode_options(state.settings),
            layers=layers,
            style=_Style.from_display(state.display),
            view=_View(*state.view) if state.view else None,
            report=_encode_options(state.report),
        )

    def to_state(self) -> ProjectState:
        """Convert to a state with the paths as written, or raise `ValueError`."""
        overlays = (
            OverlayState(
                Path(layer.path),
                _decode_options(ReadOptions, layer.reading),
                layer.color,
                layer.label_by,
                layer.is_visible,
                layer.is_above_clusters,
            )
            for layer in self.layers
        )
        return ProjectState(
            tuple(map(Path, self.inputs)),
            _decode_options(ReadOptions, self.reading),
            _decode_options(Settings, self.settings),
            self.style.to_display(),
            tuple(sorted(overlays, key=lambda overlay: overlay.is_above_clusters)),
            _decode_options(ReportOptions, self.report),
            MapView(self.view.x, self.view.y, self.view.scale) if self.view else None,
        )


def _encode_options(options: OptionSet) -> dict[str, Any]:
    """Encode the non-default `options`, with forward slashes in paths on every system."""
    references = {
        name: reference.text.replace(str(reference.path), reference.path.as_posix(), 1)
        for name, reference in options.get_layer_references().items()
    }
    return options.to_non_default_dict() | references


def _decode_options[Options: OptionSet](
    option_set: type[Options], values: dict[str, Any]
) -> Options:
    names = [option.name for option in option_set.list_options()]
    values = {match_name(name, names, "option"): value for name, value in values.items()}
    check_json_types(option_set, values)
    options = option_set.from_mapping(values)
    for name, reference in options.get_layer_references().items():
        if "\0" in reference.text:
            raise ValueError(f"{name} is not a path")
    return options
