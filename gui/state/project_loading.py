"""The job that reads a project's files. What no longer fits them must not keep it from opening."""

from dataclasses import replace

from geodbscan.data.layer import Layer
from geodbscan.errors import AmbiguousInputError, GeodbscanError, format_user_error
from geodbscan.project.files import Project, list_change_notices
from geodbscan.project.state import ProjectState
from geodbscan.read.load import read_layer
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from geodbscan.settings.labels import format_as_label

from .jobs import OpenedLayer, open_layer, read_overlays
from .overlays import Overlay


def open_project(project: Project, progress: Progress) -> tuple[OpenedLayer, tuple[Overlay, ...]]:
    """Read the input and the overlays of `project`, with a notice for each file that changed."""
    state = project.state
    notices = list_change_notices(project)
    layer = _read_input(state, notices, progress)
    try:
        opened = open_layer(layer, state.settings, bool(layer.result_metadata), progress)
    except AmbiguousInputError:
        raise
    except GeodbscanError:  # The first clustering reports it, with the settings there to correct.
        opened = open_layer(layer, Settings(metric=state.settings.metric), False, progress)
    if opened.saved_result and opened.settings == state.settings:
        notices += opened.notices
    overlays: list[Overlay] = []
    for overlay in state.overlays:
        try:
            overlays += read_overlays([overlay], layer, progress)
        except GeodbscanError as error:
            notices.append(f"A layer is left out. {format_user_error(error, format_as_label)}")
    return opened._replace(settings=state.settings, notices=notices), tuple(overlays)


def _read_input(state: ProjectState, notices: list[str], progress: Progress) -> Layer:
    options = state.read_options
    try:
        return read_layer(state.inputs, options, progress)
    except GeodbscanError as error:
        if isinstance(error, AmbiguousInputError) or not (options.where or options.within):
            raise
        layer = read_layer(state.inputs, replace(options, where=None, within=None), progress)
        filter_text = options.where or options.within
        notices.append(
            f"The filter {filter_text} is left out. {format_user_error(error, format_as_label)}"
        )
        return layer
