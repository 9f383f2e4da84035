"""Loading of paths or data frames as one `Layer`: read, concatenate, filter and locate."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

from ..data.arrow import take_rows, to_numpy, widen_offsets
from ..data.column_names import make_unique_name
from ..data.geometry import from_wkb, wkb_to_wkt
from ..data.layer import Layer
from ..data.location import check_crs_override, parse_crs
from ..data.overlay import find_rows_in_polygons
from ..errors import AmbiguousInputError, DataError, GeodbscanError, SettingError
from ..formatting import format_count, format_name_list, mention_option
from ..runtime import Progress
from ..settings import ALL_LAYERS, ReadOptions
from ..settings.layers import LayerReference
from .concatenation import concatenate_sources
from .files import read_multiple_paths
from .layer_files import list_referenced_files
from .limits import check_shape
from .locations import build_geometry_from_columns, find_location_columns, uses_geometry_column
from .parse.text_tables import infer_column_types
from .registry import OSM_SUFFIXES, ROAD_LAYER, resolve_dataset_path
from .result_columns import find_output_columns, read_row_shares
from .source import RawLayer, build_no_rows_error


def read_layer(
    inputs: Any, options: ReadOptions, progress: Progress, allow_empty: bool = False
) -> Layer:
    """Read `inputs`, which is a path or a GeoDataFrame, or a list of them."""
    inputs = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
    if not inputs:
        raise SettingError("Give at least one path or GeoDataFrame.")
    inputs = [
        _normalize_path(dataset) if isinstance(dataset, str | os.PathLike) else dataset
        for dataset in inputs
    ]
    # Several inputs can resolve to one dataset, as the sidecar files of a shapefile do.
    paths_by_real_path = {os.path.realpath(path): path for path in inputs if isinstance(path, Path)}
    paths = list(paths_by_real_path.values())
    name = paths[0].name if paths else "The data frame"
    if len(paths) > 1:
        name += f" and {len(paths) - 1:,} more"
    progress.begin_stage(f"Reading {name}")
    read_results = dict(zip(paths, read_multiple_paths(paths, options, progress), strict=True))

    sources: list[RawLayer] = []
    files = list(paths)
    for input_number, dataset in enumerate(inputs, 1):
        if not isinstance(dataset, Path):
            from .formats.frame import read_frame

            sources.append(replace(read_frame(dataset), origin=(f"data frame {input_number}",)))
            continue
        read_result = read_results.pop(dataset, [])
        if isinstance(read_result, GeodbscanError):
            raise read_result if len(paths) == 1 else _prefix_error_with_path(read_result, dataset)
        for source in read_result:
            files.append(source.path or dataset)
            sources.append(replace(source, origin=(*dataset.parts, *source.origin)))
    if not sources:
        raise build_no_rows_error(name)
    for source in sources:
        source.attributes = _deduplicate_column_names(source)
    if len(sources) > 1 or options.layer == ALL_LAYERS:
        source = concatenate_sources(sources, options)
    else:
        source = infer_column_types(sources[0], name)
    if not (len(source) or allow_empty):
        if source.result_metadata:
            raise DataError(f"{name} is a result that kept no cluster, so it has no rows to show.")
        raise build_no_rows_error(name)
    files += list_referenced_files(options)
    layer = _build_layer(source, name, tuple(paths), tuple(dict.fromkeys(files)), options)
    if options.within:
        polygon_layer = read_second_layer(options.within, "within", layer, progress)
        return _filter_by_polygons(layer, polygon_layer)
    return layer


def read_second_layer(
    reference: LayerReference, option: str, input_layer: Layer, progress: Progress
) -> Layer:
    """Read the layer that `option` refers to. Its CRS defaults to that of `input_layer`."""
    if reference.is_stored and not reference.exists:
        raise DataError(
            f"{mention_option(option)}: there is no file {reference.path.name} beside the result: "
            "say "
            "where it is."
        )
    dataset = reference.path if reference.frame is None else reference.frame
    try:
        options = ReadOptions.from_mapping(reference.read_options)
        if reference.path.suffix.lower() in OSM_SUFFIXES and not options.layer:
            options = replace(options, layer=ROAD_LAYER)
        layer = read_layer(dataset, options, progress)
        return inherit_missing_crs(layer, input_layer)
    except (
        AmbiguousInputError
    ) as error:  # Its remedy names read options, which apply only to the input.
        layer_names = [
            str(answer.options["layer"]) for answer in error.answers if "layer" in answer.options
        ]
        remedy = "Add |crs=EPSG:NUMBER or |x=COLUMN|y=COLUMN to its path, or repair it in a GIS."
        if layer_names:
            choices = format_name_list(layer_names[:-1])
            remedy = f"Add |layername=NAME to its path, with one of: {choices}."
        raise DataError(f"{mention_option(option)}: {error.cause} {remedy}") from None
    except GeodbscanError as error:
        raise type(error)(f"{mention_option(option)}: {error.message}") from None


def inherit_missing_crs(layer: Layer, input_layer: Layer) -> Layer:
    """Assign the CRS of `input_layer` to `layer` if it has none.

    Raises `AmbiguousInputError` if `input_layer` is georeferenced and `layer` cannot be.
    """
    layer = layer if layer.crs else replace(layer, crs=input_layer.crs)
    if input_layer.projection:
        _ = layer.lonlat
    return layer


def _filter_by_polygons(layer: Layer, polygon_layer: Layer) -> Layer:
    """Keep the rows of `layer` that lie inside a polygon of `polygon_layer`."""
    shapes = polygon_layer.to_shapes()
    if not (shapely.get_dimensions(shapes) == 2).any():
        raise DataError(
            f"{mention_option('within')}: {polygon_layer.name} has no polygons: choose another "
            "layer."
        )
    rows = np.unique(find_rows_in_polygons(polygon_layer, shapes, layer)[1])
    if not len(rows):
        raise DataError(
            f"None of the {len(layer):,} rows of {layer.name} lie inside {polygon_layer.name}."
        )
    notice = (
        f"{len(rows):,} of {format_count(len(layer), 'row')} lie inside {polygon_layer.name}, and "
        "are "
        "kept."
    )
    return layer.take(rows, notices=[*layer.notices, notice])


def _normalize_path(path: str | os.PathLike[str]) -> Path:
    return resolve_dataset_path(Path(path).expanduser().absolute())


def _prefix_error_with_path(error: GeodbscanError, path: Path) -> GeodbscanError:
    """Prefix the message with the directory and file name, since inputs may share a file name."""
    if isinstance(error, AmbiguousInputError) or str(path) in str(error):
        return error
    error.args = (f"{path.parent.name}/{path.name}: {error.message}",)
    return error


def _build_layer(
    source: RawLayer,
    name: str,
    paths: tuple[Path, ...],
    files: tuple[Path, ...],
    options: ReadOptions,
) -> Layer:
    """Apply the `where` filter to `source`, build its geometry and split its MultiPoints."""
    check_shape(name, len(source), source.attributes.num_columns)
    table = _widen_column_offsets(source.attributes)
    notices = source.notices
    wkb = None if source.wkb is None else widen_offsets(source.wkb)
    source_rows = None
    unfiltered_table = None
    if options.where:
        from .where import evaluate_condition

        match_mask = evaluate_condition(
            table, len(source), options.where, source.decimal_separator, "where"
        )
        source_rows = np.flatnonzero(to_numpy(match_mask.fill_null(False)))
        if not len(source_rows):
            raise DataError(f"None of the {len(source):,} rows of {name} match the filter.")
        notices.append(
            f"The filter keeps {len(source_rows):,} of {format_count(len(source), 'row')}."
        )
        unfiltered_table = table
        table = take_rows(table, source_rows)
        wkb = None if wkb is None else wkb.take(source_rows)
    output_columns = find_output_columns(table, source.result_metadata)
    shares = read_row_shares(table.select(output_columns))
    table = table.drop_columns(output_columns)

    override_crs = parse_crs(options.crs, is_user_defined=True)
    location_columns: tuple[str, ...] = ()
    if uses_geometry_column(source, options):
        declared_crs = parse_crs(source.crs, is_user_defined=False)
        geometry = from_wkb(wkb, options.swap_xy, override_crs or declared_crs)
    else:
        locations = find_location_columns(name, table, options, override_crs)
        location_columns = locations.columns
        declared_crs = parse_crs(locations.crs, is_user_defined=False)
        geometry = build_geometry_from_columns(
            table,
            locations,
            options.swap_xy,
            override_crs or declared_crs,
            source.decimal_separator,
        )
        notices += locations.notices
        if wkb is not None and wkb.null_count < len(wkb):
            wkt_column = make_unique_name("original_wkt", table.column_names)
            table = table.append_column(wkt_column, wkb_to_wkt(wkb))
            notices.append(f"The layer's own geometry is kept in the column {wkt_column!r}.")
    check_crs_override(name, declared_crs, override_crs, geometry.x, geometry.y)

    parent_rows = geometry.parent_rows
    if parent_rows is not None:
        part_counts = np.bincount(parent_rows)
        # Each part gets its own WKT, instead of a copy of the whole MultiPoint's.
        for column in location_columns:
            table = table.set_column(table.column_names.index(column), column, pa.nulls(len(table)))
        table = take_rows(_widen_column_offsets(table, int(part_counts.max())), parent_rows)
        for column in location_columns:
            table = table.set_column(
                table.column_names.index(column), column, wkb_to_wkt(geometry.to_wkb())
            )
        source_rows = parent_rows if source_rows is None else source_rows[parent_rows]
        shares = ((1 if shares is None else shares) / part_counts)[parent_rows]
    if source_rows is None and _is_redundant_key(table, source.key_column):
        table = table.drop_columns([source.key_column])
    return Layer(
        name,
        paths,
        files,
        options,
        table,
        geometry,
        override_crs or declared_crs,
        source_rows,
        shares,
        unfiltered_table,
        len(source),
        source.layer,
        source.encoding,
        source.decimal_separator,
        location_columns,
        source.result_metadata,
        notices + geometry.notices,
        source.index,
        declared_crs,
    )


def _widen_column_offsets(table: pa.Table, copy_count: int = 1) -> pa.Table:
    """Use 64-bit offsets in the columns where `copy_count` copies would overflow 32-bit ones."""
    for index, column in enumerate(table.columns):
        widened_column = widen_offsets(column, copy_count)
        if widened_column is not column:
            widened_field = table.field(index).with_type(widened_column.type)
            table = table.set_column(index, widened_field, widened_column)
    return table


def _is_redundant_key(table: pa.Table, key: str | None) -> bool:
    """Check whether the key of the output layer `points` would have the same name and values."""
    if (
        key != make_unique_name("fid", set(table.column_names) - {key})
        or key not in table.column_names
    ):
        return False
    return np.array_equal(to_numpy(table[key]), np.arange(1, len(table) + 1))


def _deduplicate_column_names(source: RawLayer) -> pa.Table:
    """Rename the columns with a repeated or empty name, and add notices to `source`."""
    names = source.attributes.column_names
    unique_names: dict[str, None] = {}
    for name in names:
        new_name = name
        if not name or name in unique_names:
            new_name = make_unique_name(name or "column", [*names, *unique_names])
        if new_name != name:
            source.notices.append(
                f"A repeated or empty column name {name!r} is read as {new_name!r}."
            )
        unique_names[new_name] = None
    return source.attributes.rename_columns(list(unique_names))
