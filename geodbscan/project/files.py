"""Reading and writing of project files, and checks of the files that they refer to."""

import json
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from geodbscan_resources import SAMPLE_DIRECTORY

from ..errors import DataError, GeodbscanError
from ..read.layer_files import compute_content_hash, list_layer_files
from ..settings.basemaps import TileServer
from ..settings.layers import LayerReference
from ..write.output_file import AtomicOutputFile
from .schema import FORMAT_VERSION, ProjectDocument, ProjectHeader
from .state import PROJECT_SUFFIX, ProjectState

_MAX_FILE_BYTES = 20_000_000
_SAMPLE_PREFIX = "$SAMPLES"  # Stands for the directory of the installation's samples.


class Project(NamedTuple):
    """The content of a project file, with absolute paths."""

    state: ProjectState
    hashes: dict[Path, str]  # Of each file's content when the project was saved.
    declared_crs: str | None = None  # Of the input, if its reading options override it.
    origin: Path | None = None  # Of a recovery copy: the project file that it belongs to.

    def map_paths(self, convert_path: Callable[[Path], Path]) -> Project:
        return self._replace(
            state=self.state.map_paths(convert_path),
            hashes={convert_path(path): value for path, value in self.hashes.items()},
        )


def read_project(path: Path) -> Project:
    """Read and validate the untrusted file at `path`. No file that it names is touched."""
    try:
        if not path.is_file():
            raise DataError(f"There is no project file {path}: check its name.")
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise DataError(f"{path.name} is over {_MAX_FILE_BYTES:,} bytes, so it is no project.")
        content = path.read_bytes()
    except OSError as error:
        raise DataError(f"{path.name} cannot be read: {error.strerror}.") from None
    try:
        values = json.loads(content)
        if msgspec.convert(values, ProjectHeader).geodbscan_project <= FORMAT_VERSION:
            document = msgspec.convert(values, ProjectDocument)
            hashes = {Path(name): value for name, value in document.hashes.items()}
            origin = Path(document.origin) if document.origin else None
            project = Project(document.to_state(), hashes, document.declared_crs, origin)
            directory = _get_directory(path)
            return project.map_paths(lambda stored_path: _resolve_path(stored_path, directory))
    except (ValueError, RecursionError) as error:
        cause = error.message if isinstance(error, GeodbscanError) else str(error)[:200]
        raise DataError(
            f"{path.name} is damaged, or is no geodbscan project ({cause.rstrip('.')}): correct it "
            "in a text editor, or get a fresh copy."
        ) from None
    raise DataError(f"{path.name} was saved by a newer geodbscan. Upgrade to open it.")


def write_project(project: Project, path: Path) -> None:
    """Write `project` atomically, with paths relative to the directory of `path`."""
    directory = _get_directory(path)
    project = project.map_paths(lambda absolute_path: _make_relative(absolute_path, directory))
    document = ProjectDocument.from_state(project.state)
    document.declared_crs = project.declared_crs
    document.hashes = {path.as_posix(): value for path, value in project.hashes.items()}
    document.origin = str(project.origin) if project.origin else None
    text = json.dumps(msgspec.to_builtins(document), indent=2, ensure_ascii=False)
    with AtomicOutputFile(path, True, (), [PROJECT_SUFFIX]).stage_replacement() as staged_path:
        # A file name that is not UTF-8 becomes a JSON escape.
        staged_path.write_text(text + "\n", "utf-8", "backslashreplace", newline="\n")


def compute_file_hashes(state: ProjectState) -> dict[Path, str]:
    """Compute the content hash of each file of `state` that exists. Repeated calls are quick."""
    hashes = {path: compute_content_hash(LayerReference(str(path))) for path in state.list_paths()}
    return {path: value for path, value in hashes.items() if value}


def list_change_notices(project: Project) -> list[str]:
    """Name each file whose content is not what it was when the project was saved."""
    return [
        f"{path.name} has changed since the project was saved, and is used as it is now."
        for path, value in compute_file_hashes(project.state).items()
        if project.hashes.get(path, value) != value
    ]


def list_outside_sources(
    state: ProjectState, project_path: Path, trusted_paths: Collection[Path] = ()
) -> list[str]:
    """List the files outside the project's directory, and any server, that `state` would use."""
    paths = (path for path in state.list_paths() if path not in trusted_paths)
    servers = [state.report.basemap] if isinstance(state.report.basemap, TileServer) else []
    return [*map(str, (*servers, *find_outside_paths(paths, project_path)))]


def find_outside_paths(paths: Iterable[Path], project_path: Path) -> list[Path]:
    """Find the `paths` that lead out of the project's directory, by name or through a link."""
    directory = _get_directory(project_path)

    def is_outside(path: Path) -> bool:
        if path.parent == SAMPLE_DIRECTORY:
            return False
        # By name first: on Windows, any look at a network path contacts its server.
        if not path.is_relative_to(directory):
            return True
        files = [path, *list_layer_files(LayerReference(str(path)))]
        return not all(Path(os.path.realpath(file)).is_relative_to(directory) for file in files)

    return [*filter(is_outside, paths)]


def _get_directory(project_path: Path) -> Path:
    return Path(os.path.realpath(project_path.expanduser())).parent


def _resolve_path(stored_path: Path, directory: Path) -> Path:
    if stored_path.parts[:1] == (_SAMPLE_PREFIX,):
        return Path(os.path.normpath(SAMPLE_DIRECTORY.joinpath(*stored_path.parts[1:])))
    return Path(os.path.normpath(directory / stored_path))


def _make_relative(path: Path, directory: Path) -> Path:
    if path.parent == SAMPLE_DIRECTORY:
        return Path(_SAMPLE_PREFIX, path.name)
    path = Path(os.path.realpath(path.expanduser().parent), path.name)
    # No relative path leads to another drive.
    return path.relative_to(directory, walk_up=True) if path.anchor == directory.anchor else path
