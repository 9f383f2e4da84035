"""Dispatch of files to their format's reader, and traversal of directories and archives."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from ..errors import DataError, GeodbscanError
from ..formatting import format_name_list
from ..runtime import Progress
from ..runtime.temporary_files import create_temporary_directory
from ..runtime.worker import call_in_worker
from ..settings import ALL_LAYERS, ReadOptions
from .archive import decompress_file, extract_zip
from .locations import has_location_columns
from .registry import FORMATS, SIDECAR_SUFFIXES, check_file_signature, get_input_format
from .result_columns import find_output_columns
from .source import LayerCandidate, NotDataError, RawLayer, Reader, choose_layers

_MAX_INSPECTED_FILES = 30  # Above this count, files are offered by name without being read.
_COMPRESSIBLE_MODULES = "formats.delimited", "formats.geojson", "formats.gml", "formats.osm"


def read_sources(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read the layers that `options` select from the file or directory at `path`.

    `RawLayer.origin` is relative to `path`, so it is empty for a file with a single layer.
    """
    try:
        if not path.exists():
            raise DataError(f"There is no file {path}. Only local files can be opened.")
        if path.is_dir() and path.suffix.lower() != ".gdb":
            return _read_directory(path, path, options, progress)
        file_format = get_input_format(path)
        check_file_signature(path, file_format)
        reader_module = import_module(f".{file_format.module_name}", __package__)
        reader: Reader = getattr(reader_module, file_format.reader_name)
        if path.stat().st_size > file_format.worker_threshold_bytes:
            sources = call_in_worker(reader, path, options, progress=progress)
        else:
            sources = reader(path, options, progress)
    except OSError as error:
        raise DataError(f"{path.name} cannot be read: {error.strerror or error}.") from None
    for source in sources:
        source.path = path
        if len(sources) > 1 and not source.origin:
            source.origin = (source.layer or "",)
    return sources


def read_multiple_paths(
    paths: Sequence[Path], options: ReadOptions, progress: Progress
) -> list[list[RawLayer] | GeodbscanError]:
    """Read all `paths`, and return for each its sources or the error that it raised."""
    read_results: list[list[RawLayer] | GeodbscanError] = []
    file_progress = progress if len(paths) == 1 else progress.create_silent_child()
    for index, path in enumerate(paths):
        progress.report_fraction(index / len(paths))
        try:
            read_results.append(read_sources(path, options, file_progress))
        except GeodbscanError as error:
            read_results.append(error)
    return read_results


def read_compressed(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read a file of text that is compressed with gzip or bzip2."""
    if get_input_format(Path(path.stem)).module_name not in _COMPRESSIBLE_MODULES:
        raise DataError(
            "Only text tables, JSON, GML and OpenStreetMap can be read compressed: unpack "
            f"{path.name} first."
        )
    with create_temporary_directory() as directory:
        return read_sources(decompress_file(path, directory, progress), options, progress)


def read_zip(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    """Read a zip or KMZ archive like a directory."""
    with create_temporary_directory() as directory:
        extract_zip(path, directory, progress)
        return _read_directory(path, directory, options, progress)


def _read_directory(
    path: Path, directory: Path, options: ReadOptions, progress: Progress
) -> list[RawLayer]:
    """Read the files in `directory`, which is `path` itself or the extracted archive `path`."""
    members = _list_data_files(directory, include_archives=path == directory)
    requested_layer = options.layer
    if not members:
        format_names = format_name_list(
            file_format.name for file_format in FORMATS if file_format.module_name != "files"
        )
        raise NotDataError(
            f"{path.name} is not a data file and holds none of these formats: {format_names}."
        )
    if len(members) == 1 and requested_layer != ALL_LAYERS:
        name, member = next(iter(members.items()))
        inner_layer = None if _matches_name(requested_layer, name, member.name) else requested_layer
        return read_sources(member, replace(options, layer=inner_layer), progress)
    matching_members = {
        name: member
        for name, member in members.items()
        if _matches_name(requested_layer, name, member.name)
    }
    if requested_layer is None and len(members) > _MAX_INSPECTED_FILES:
        choose_layers(path, dict.fromkeys(members, LayerCandidate(None)), None, "file")

    layers = _read_all_layers(directory, matching_members or members, options, progress)
    matching_layers = [
        name for name in layers if _matches_name(requested_layer, name.rpartition("/")[2])
    ]
    if len(matching_layers) == 1:
        requested_layer = matching_layers[0]
    elif matching_members:
        requested_layer = None
    candidates = {name: _build_candidate(layer, options) for name, layer in layers.items()}
    selected_names = choose_layers(path, candidates, requested_layer)
    sources = []
    for name in selected_names:
        layer = layers[name]
        if isinstance(layer, GeodbscanError):
            raise layer
        sources.append(replace(layer, layer=name))
    if sources and requested_layer == ALL_LAYERS:
        skipped_names = sorted(layers.keys() - selected_names)
        if skipped_names:
            sources[0].container_notices.append(
                "Passed over what has no located rows or is a result of ours: "
                f"{format_name_list(skipped_names, 10)}."
            )
    return sources


def _matches_name(requested_name: str | None, *names: str) -> bool:
    return (requested_name or "").strip().casefold() in map(str.casefold, names)


def _list_data_files(directory: Path, include_archives: bool) -> dict[str, Path]:
    """List the data files under `directory` by relative path, without suffix if that is unique."""
    suffixes = {
        suffix
        for file_format in FORMATS
        if include_archives or file_format.module_name != "files"
        for suffix in file_format.suffixes
    }
    suffixes -= {*SIDECAR_SUFFIXES, ".gdbtable"}
    all_paths = sorted(path.relative_to(directory) for path in directory.rglob("*"))
    visible_paths = (path for path in all_paths if not any(part[0] == "." for part in path.parts))
    data_paths = [path for path in visible_paths if path.suffix.lower() in suffixes]
    has_unique_stems = len({path.with_suffix("") for path in data_paths}) == len(data_paths)
    return {
        (path.with_suffix("") if has_unique_stems else path).as_posix(): directory / path
        for path in data_paths
    }


def _read_all_layers(
    directory: Path, members: dict[str, Path], options: ReadOptions, progress: Progress
) -> dict[str, RawLayer | GeodbscanError]:
    """Read every layer of `members`, keyed by its --layer name. A failed file maps to its error."""
    layers: dict[str, RawLayer | GeodbscanError] = {}
    read_results = read_multiple_paths(
        list(members.values()), replace(options, layer=ALL_LAYERS), progress
    )
    for (name, member), sources in zip(members.items(), read_results, strict=True):
        if isinstance(sources, GeodbscanError):
            layers[name] = sources
            continue
        for source in sources:
            layers["/".join([name, *source.origin])] = source
            source.origin = (*member.relative_to(directory).parts, *source.origin)
    return layers


def _build_candidate(layer: RawLayer | GeodbscanError, options: ReadOptions) -> LayerCandidate:
    """Describe `layer` for selection. Failed files are included, to report their errors."""
    if isinstance(layer, GeodbscanError):
        return LayerCandidate(None, "", not isinstance(layer, NotDataError))
    has_locations = layer.wkb is not None or has_location_columns(layer.attributes, options)
    # An earlier result in the same directory would duplicate the rows of its input.
    is_result = options.layer == ALL_LAYERS and find_output_columns(
        layer.attributes, layer.result_metadata
    )
    return LayerCandidate(len(layer), "", has_locations and not is_result)
