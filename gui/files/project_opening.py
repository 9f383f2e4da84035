"""The questions before a project is opened: about files outside its directory, and missing ones."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..state.preferences import Preferences
from ..widgets.dialogs import ask_question
from .file_chooser import FileChooser

if TYPE_CHECKING:
    from geodbscan.project.files import Project

_TRUST_KEY = "projects/trusted"
_MAX_TRUSTED_COUNT = 200
_MAX_LISTED_PATHS = 12


def _compute_trust_digest(path: Path, outside_sources: list[str]) -> str:
    text = "\0".join(map(str, [path.absolute(), *sorted(outside_sources)]))
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def trust_outside_sources(preferences: Preferences, path: Path, outside_sources: list[str]) -> None:
    """Remember that the project at `path`, which this user saved, may read `outside_sources`."""
    if outside_sources:
        digests = [_compute_trust_digest(path, outside_sources)]
        digests += preferences.get_string(_TRUST_KEY).split()
        preferences.set_value(_TRUST_KEY, " ".join([*dict.fromkeys(digests)][:_MAX_TRUSTED_COUNT]))


def confirm_outside_sources(
    file_chooser: FileChooser,
    preferences: Preferences,
    project: Project,
    path: Path,
    proceed: Callable[[], object],
) -> None:
    """Call `proceed`, after asking if `project` names files outside its directory."""
    from geodbscan.project.files import list_outside_sources

    outside_sources = list_outside_sources(project.state, path)
    trusted_digests = preferences.get_string(_TRUST_KEY).split()
    if not outside_sources or _compute_trust_digest(path, outside_sources) in trusted_digests:
        proceed()
        return
    lines = outside_sources[:_MAX_LISTED_PATHS]
    if len(outside_sources) > len(lines):
        lines.append(f"and {len(outside_sources) - len(lines):,} more")
    lines += [
        "",
        "Their content can end up in what you export. Allow it if you expect this.",
    ]
    ask_question(
        file_chooser.window,
        f"{path.name} reads from outside its own directory.",
        "\n".join(lines),
        {"Read them": proceed},
        has_safe_default=False,
    )


def locate_missing_files(
    file_chooser: FileChooser, project: Project, on_complete: Callable[[Project], object]
) -> None:
    """Ask for each file of `project` that is missing, and pass on the project that has them."""
    state = project.state
    missing_paths = [path for path in state.list_paths() if not path.exists()]
    if not missing_paths:
        on_complete(project)
        return
    missing_path = missing_paths[0]

    def relocate_files(chosen_paths: list[Path]) -> None:
        """Take the chosen file, and the files that moved along with it."""
        new_paths = {
            path: chosen_paths[0].parent / path.relative_to(missing_path.parent)
            for path in missing_paths
            if path.is_relative_to(missing_path.parent)
        }
        new_paths = {path: new_path for path, new_path in new_paths.items() if new_path.exists()}
        new_paths[missing_path] = chosen_paths[0]
        relocated = project.map_paths(lambda path: new_paths.get(path, path))
        locate_missing_files(file_chooser, relocated, on_complete)

    def leave_out_file() -> None:
        reduced = project._replace(state=state.without_path(missing_path))
        locate_missing_files(file_chooser, reduced, on_complete)

    title = f"Find {missing_path.name}"
    choices: dict[str, Callable[[], object]] = {
        "Find it…": partial(file_chooser.prompt_for_input_paths, title, relocate_files)
    }
    if missing_path not in state.inputs:
        choices["Open without it"] = leave_out_file
    ask_question(
        file_chooser.window,
        f"The project needs {missing_path.name}, which is missing.",
        f"It was in {missing_path.parent}.",
        choices,
    )
