"""Concatenation of inputs: columns match by name, types widen, and the first input's CRS wins."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import shapely

from ..data.arrays import Float64Array
from ..data.arrow import (
    DATETIME_METADATA,
    Column,
    FieldColumnPair,
    build_arrow_table,
    decode_column,
    has_field_metadata,
    is_text,
    list_field_column_pairs,
)
from ..data.basic_types import to_text_column
from ..data.column_names import rename_conflicting_columns
from ..data.geometry import parse_shapes
from ..data.location import parse_crs
from ..data.projection import Projection, is_georeferenced_crs
from ..data.wkb import decode_wkb_points, points_to_wkb, transform_xy
from ..errors import DataError
from ..formatting import format_name_list, mention_option
from ..settings import ReadOptions
from .locations import build_wkb_from_columns, find_location_columns, uses_geometry_column
from .parse.text_tables import infer_column_types
from .result_columns import find_output_columns
from .source import RawLayer

SOURCE_FILE_COLUMN = "source_file"


def concatenate_sources(sources: Sequence[RawLayer], options: ReadOptions) -> RawLayer:
    """Concatenate `sources`, and add the column `source_file`, which names each row's input."""
    names = _shorten_origins([source.origin for source in sources])
    notices = _merge_notices(sources)
    empty_names = [name for name, source in zip(names, sources, strict=True) if not len(source)]
    if empty_names:
        notices.append(f"There are no rows in {format_name_list(empty_names, 10)}.")
    indexed_sources = [
        replace(source, input_indices=np.full(len(source), index, np.int32))
        for index, source in enumerate(sources)
        if len(source)
    ]
    if not indexed_sources:
        return RawLayer(pa.table({}))
    # Compatible inputs are joined first, so that the expensive steps run once per batch.
    batches = []
    get_batch_key = functools.partial(_compute_batch_key, options=options)
    for _, group in itertools.groupby(indexed_sources, get_batch_key):
        batch_sources = list(group)
        first_source = batch_sources[0]
        assert first_source.input_indices is not None
        name = names[first_source.input_indices[0]]
        batch = infer_column_types(_concatenate_rows(batch_sources), name)
        output_columns = find_output_columns(batch.attributes, first_source.result_metadata)
        batch = replace(batch, attributes=batch.attributes.drop_columns(output_columns))
        batches.append((name, batch))
    if len(batches) > 1:
        combined = _concatenate_rows(_transform_to_first_crs(batches, options, notices))
    else:
        combined = batches[0][1]

    table = combined.attributes
    if SOURCE_FILE_COLUMN in table.column_names:
        new_names, rename_notices = rename_conflicting_columns(
            table.column_names, [SOURCE_FILE_COLUMN]
        )
        table = table.rename_columns(new_names)
        notices += rename_notices
    origins = pa.array(names, pa.large_string()).take(combined.input_indices)
    table = build_arrow_table(
        [*list_field_column_pairs(table), (pa.field(SOURCE_FILE_COLUMN, origins.type), origins)]
    )
    return replace(combined, attributes=table, notices=notices, input_indices=None)


def _shorten_origins(origins: list[tuple[str, ...]]) -> list[str]:
    """Join the fewest trailing path components that make all `origins` distinct."""
    for depth in range(1, max(map(len, origins)) + 1):
        names = ["/".join(origin[-depth:]) for origin in origins]
        if len(set(names)) == len(names):
            break
    return names


def _merge_notices(sources: Sequence[RawLayer]) -> list[str]:
    """List each distinct notice once, prefixed with the inputs that it applies to."""
    names_by_notice: dict[str, list[str]] = {}
    for source in sources:
        for notice in source.notices:
            names_by_notice.setdefault(notice, []).append(source.origin[-1])
    notices = [
        f"{format_name_list(names, 3)}: {notice}" for notice, names in names_by_notice.items()
    ]
    return notices + [notice for source in sources for notice in source.container_notices]


def _compute_batch_key(source: RawLayer, options: ReadOptions) -> object:
    """Compute a key that is equal for inputs whose locations and cells are parsed identically."""
    if uses_geometry_column(source, options):
        return source.crs, source.result_metadata and source.result_metadata.columns
    # In tables with different headers, only named coordinates are certain to be the same columns.
    degree_columns = source.text_dialect and source.text_dialect.degree_columns
    return source.text_dialect, degree_columns or source.attributes.column_names


def _concatenate_rows(sources: Sequence[RawLayer]) -> RawLayer:
    """Concatenate `sources`, keeping the first one's CRS and the text settings that all share."""
    wkb = None
    if any(source.wkb is not None for source in sources):
        wkb_parts = [
            pa.nulls(len(source), pa.binary()) if source.wkb is None else source.wkb
            for source in sources
        ]
        wkb_type = pa.large_binary()
        wkb = _concatenate_columns([part.cast(wkb_type) for part in wkb_parts], wkb_type)
    return RawLayer(
        _concatenate_attributes(sources),
        wkb,
        sources[0].crs,
        encoding=_get_common_value([source.encoding for source in sources]),
        text_dialect=_get_common_value([source.text_dialect for source in sources]),
        decimal_separator=_get_common_value([source.decimal_separator for source in sources]),
        input_indices=np.concatenate(
            [source.input_indices for source in sources if source.input_indices is not None]
        ),
    )


def _get_common_value[Value](values: Sequence[Value | None]) -> Value | None:
    """Return the value that all `values` equal, or None if they differ."""
    return values[0] if all(value == values[0] for value in values[1:]) else None


def _concatenate_attributes(sources: Sequence[RawLayer]) -> pa.Table:
    """Concatenate the attribute tables of `sources`.

    Column names match case-insensitively, unless that would merge two columns of one table.
    """
    blocks: list[tuple[pa.Table, int]] = []  # A table without columns has no row count.
    for _, group in itertools.groupby(sources, lambda source: source.attributes.schema):
        block_sources = list(group)
        table = pa.concat_tables([source.attributes for source in block_sources])
        blocks.append((table, sum(map(len, block_sources))))
    if len(blocks) == 1:
        return blocks[0][0]
    parts_by_name: dict[str, dict[int, FieldColumnPair]] = {}
    for block_index, (table, _) in enumerate(blocks):
        folded_names = [name.casefold() for name in table.column_names]
        existing_names = {name.casefold(): name for name in reversed(parts_by_name)}
        for field, column, key in zip(table.schema, table.columns, folded_names, strict=True):
            is_case_sensitive = field.name in parts_by_name or folded_names.count(key) > 1
            name = field.name if is_case_sensitive else existing_names.get(key, field.name)
            parts_by_name.setdefault(name, {})[block_index] = field, column
    columns = []
    for name, parts in parts_by_name.items():
        non_null_parts = [part for part in parts.values() if part[1].null_count < len(part[1])]
        field = _find_common_field(non_null_parts or [*parts.values()][:1])
        chunks = [
            _cast_to_field(parts[block_index], field)
            if block_index in parts
            else pa.nulls(row_count, field.type)
            for block_index, (_, row_count) in enumerate(blocks)
        ]
        columns.append((field.with_name(name), _concatenate_columns(chunks, field.type)))
    return build_arrow_table(columns)


def _concatenate_columns(columns: list[Column], dtype: pa.DataType) -> Column:
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    return pa.chunked_array(chunks, dtype)


def _find_common_field(parts: list[FieldColumnPair]) -> pa.Field:
    """Find a type that represents all values of `parts`: their own, a wider one, or else text."""
    fields = [field.with_nullable(True) for field, _ in parts]
    if all(
        field.type == fields[0].type and field.metadata == fields[0].metadata for field in fields
    ):
        return fields[0]
    dtypes = [decode_column(column).type for _, column in parts]
    if all(pa.types.is_integer(dtype) or pa.types.is_floating(dtype) for dtype in dtypes):
        wider_dtypes = [pa.float64()] if any(map(pa.types.is_floating, dtypes)) else [pa.int64()]
    elif all(map(_is_temporal, fields)):
        time_zones = {getattr(dtype, "tz", None) if not is_text(dtype) else "" for dtype in dtypes}
        if len(time_zones) > 1 or time_zones == {""}:
            return pa.field("", pa.large_string(), metadata=DATETIME_METADATA)
        wider_dtypes = [pa.timestamp(unit, *time_zones) for unit in ("ms", "us", "ns")]
    else:
        wider_dtypes = []
    for dtype in wider_dtypes:
        if all(_can_cast(decode_column(column), dtype) for _, column in parts):
            return pa.field("", dtype)
    return pa.field("", pa.large_string())


def _is_temporal(field: pa.Field) -> bool:
    dtype = field.type
    return bool(
        pa.types.is_timestamp(dtype)
        or pa.types.is_date(dtype)
        or has_field_metadata(field, DATETIME_METADATA)
    )


def _can_cast(column: Column, dtype: pa.DataType) -> bool:
    try:
        column.cast(dtype)
    except pa.ArrowInvalid:
        return False
    return True


def _cast_to_field(part: FieldColumnPair, target_field: pa.Field) -> Column:
    field, column = part
    if column.null_count == len(column):
        return pa.nulls(len(column), target_field.type)
    if field.type == target_field.type:
        return column
    if not is_text(target_field.type):
        return decode_column(column).cast(target_field.type)
    if has_field_metadata(target_field, DATETIME_METADATA) and pa.types.is_date(field.type):
        column = column.cast(pa.timestamp("ms"))
    return to_text_column(field, column).cast(target_field.type)


def _transform_to_first_crs(
    batches: list[tuple[str, RawLayer]], options: ReadOptions, notices: list[str]
) -> list[RawLayer]:
    """Convert the locations of the named `batches` to WKB in the CRS of the first one."""
    override_crs = parse_crs(options.crs, is_user_defined=True)
    sources: list[RawLayer] = []
    for name, source in batches:
        if not uses_geometry_column(source, options):
            locations = find_location_columns(name, source.attributes, options, override_crs)
            if not options.x:  # Explicit columns are the same in all inputs, and are parsed later.
                wkb = build_wkb_from_columns(source, locations, override_crs)
                source = replace(source, wkb=wkb, crs=locations.crs)
        sources.append(source)
    if options.x or override_crs:
        return sources
    parse_declared_crs = functools.cache(functools.partial(parse_crs, is_user_defined=False))
    target_crs = parse_declared_crs(sources[0].crs)
    for (name, _), source in zip(batches, sources, strict=True):
        crs = parse_declared_crs(source.crs)
        if crs == target_crs:
            continue
        if not (
            crs and target_crs and is_georeferenced_crs(crs) and is_georeferenced_crs(target_crs)
        ):
            name_without_crs = batches[0][0] if crs and is_georeferenced_crs(crs) else name
            raise DataError(
                f"{name_without_crs} has no coordinate system on Earth, and other inputs have "
                f"another: give it one in a GIS, or name that of all with {mention_option('crs')}."
            )
        source.wkb = _transform_wkb(
            source.wkb, Projection(crs), Projection(target_crs), options.swap_xy
        )
        notices.append(f"Transformed {name} from {crs.name} to {target_crs.name}.")
    return sources


def _transform_wkb(
    wkb: Column, source_projection: Projection, target_projection: Projection, swap_xy: bool
) -> Column:
    """Transform `wkb` between projections. With `swap_xy`, input and output have y first."""

    def transform_coordinates(coordinates: Float64Array) -> Float64Array:
        axis_order = [1, 0] if swap_xy else [0, 1]
        x, y = coordinates[axis_order]
        lon, lat = source_projection.select_operation(x, y).to_lonlat(x, y)
        coordinates[axis_order] = target_projection.from_lonlat(lon, lat)
        return coordinates

    if decoded_points := decode_wkb_points(wkb):
        return points_to_wkb(*transform_coordinates(decoded_points[0]), type_code=decoded_points[1])
    shapes = transform_xy(parse_shapes(shapely.from_wkb, wkb), transform_coordinates)
    return pa.chunked_array([pa.array(shapely.to_wkb(shapes, flavor="iso"), pa.large_binary())])
