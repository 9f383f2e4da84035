"""All that the user has chosen, as one value with no data in it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ..settings import ReadOptions, Settings
from ..settings.report_options import ReportOptions
from .display import DisplayOptions

PROJECT_SUFFIX = ".geodbscan"


class OverlayState(NamedTuple):
    """One of the user's layers on the map, without its rows."""

    path: Path
    read_options: ReadOptions
    color: str
    label_by: str
    is_visible: bool
    is_above_clusters: bool


class MapView(NamedTuple):
    x: float  # The center: a longitude and a latitude, if the layer is georeferenced.
    y: float
    scale: float  # Map units per logical pixel.


@dataclass(frozen=True)
class ProjectState:
    """The choices from which a window's whole content can be computed again."""

    inputs: tuple[Path, ...]
    read_options: ReadOptions
    settings: Settings
    display: DisplayOptions = field(default_factory=DisplayOptions)
    overlays: tuple[OverlayState, ...] = ()
    report: ReportOptions = field(default_factory=ReportOptions)
    # None fits the map to the data. Two states that differ only here are the same work.
    view: MapView | None = field(default=None, compare=False)

    def map_paths(self, convert_path: Callable[[Path], Path]) -> ProjectState:
        """Replace each path that the state refers to by `convert_path(path)`."""
        overlays = tuple(
            overlay._replace(
                path=convert_path(overlay.path),
                read_options=overlay.read_options.map_layer_paths(convert_path),
            )
            for overlay in self.overlays
        )
        return replace(
            self,
            inputs=tuple(map(convert_path, self.inputs)),
            read_options=self.read_options.map_layer_paths(convert_path),
            settings=self.settings.map_layer_paths(convert_path),
            overlays=overlays,
            report=self.report.map_layer_paths(convert_path),
        )

    def list_paths(self) -> list[Path]:
        """List the distinct paths that the state refers to, with the inputs first."""
        paths = dict.fromkeys(self.inputs)

        def collect_path(path: Path) -> Path:
            paths[path] = None
            return path

        self.map_paths(collect_path)
        return list(paths)

    def without_path(self, path: Path) -> ProjectState:
        """Remove the overlays and clear the options that refer to `path`, which is no input."""
        settings = self.settings
        for option, reference in settings.get_layer_references().items():
            if reference.path == path:
                settings = settings.without_layer(option)
        overlays = tuple(
            overlay._replace(read_options=overlay.read_options.without_path(path))
            for overlay in self.overlays
            if overlay.path != path
        )
        return replace(
            self,
            read_options=self.read_options.without_path(path),
            settings=settings,
            overlays=overlays,
            report=self.report.without_path(path),
        )
