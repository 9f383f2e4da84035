"""A project as the options of a run, on its own data or on new data."""

from dataclasses import replace
from pathlib import Path

from ..errors import DataError
from ..formatting import format_name_list, mention_option
from ..read.option_inheritance import RunOptions, list_row_filters
from ..settings import ReadOptions
from .files import Project, list_change_notices, list_outside_sources


def check_project_paths(
    project: Project, project_path: Path, trusted_paths: list[Path], allows_outside: bool
) -> None:
    """Raise `DataError` if a file is missing, or lies outside the directory without permission."""
    paths = [path for path in project.state.list_paths() if path not in trusted_paths]
    if not allows_outside and (
        sources := list_outside_sources(project.state, project_path, trusted_paths)
    ):
        raise DataError(
            f"{project_path.name} reads outside its own directory: "
            f"{format_name_list(sources, 5)}. If you trust it, add "
            f"{mention_option('allow_outside')}."
        )
    for path in paths:
        if not path.exists():
            raise DataError(
                f"{project_path.name} needs {path}, which is missing: put it back, or open the "
                "project in the app to say where it is."
            )


def build_run_options(project: Project, project_path: Path, inputs: list[Path]) -> RunOptions:
    """Build the options for `inputs`, or without any for the project's own."""
    from ..read.reading_template import ReadingTemplate

    state = project.state
    if not inputs:
        notices = tuple(list_change_notices(project))
        return RunOptions(state.settings, state.read_options, {}, notices=notices)
    read_options = ReadOptions(where=state.read_options.where, within=state.read_options.within)
    return RunOptions(
        state.settings,
        read_options,
        list_row_filters(state.settings, read_options),
        project_path,
        # The earlier rows may be gone, and then cannot tell whether the axes are still swapped.
        template=ReadingTemplate(state.read_options, project.declared_crs, None),
        notices=tuple(list_change_notices(project._replace(state=replace(state, inputs=())))),
    )
