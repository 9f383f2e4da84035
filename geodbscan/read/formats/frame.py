"""Reader for GeoDataFrames, and for plain DataFrames with coordinate columns."""

import contextlib
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from ...data.arrow import FieldColumnPair, build_arrow_table
from ...data.wkb import shapes_to_wkb
from ...errors import DataError, SettingError
from ..parse.type_inference import convert_python_values
from ..source import RawLayer


def read_frame(frame: Any) -> RawLayer:
    """Convert a data frame to Arrow. Named index levels become columns, so exports keep them."""
    if not isinstance(frame, pd.DataFrame):
        raise SettingError(f"Give a path or a GeoDataFrame, not a {type(frame).__name__}.")
    geometry_name = getattr(frame, "active_geometry_name", None)
    index = frame.index
    columns = [
        (name, index.get_level_values(level).to_series())
        for level, name in enumerate(index.names)
        if name
    ]
    columns += [(name, series) for name, series in frame.items() if name != geometry_name]
    source = RawLayer(
        build_arrow_table([_convert_series(str(name), series) for name, series in columns])
    )
    source.index = index.set_names([None] * index.nlevels)
    if geometry_name is not None:
        source.wkb = shapes_to_wkb(np.asarray(frame.geometry.array))
        source.crs = frame.crs and frame.crs.to_wkt()
    return source


def _convert_series(name: str, series: Any) -> FieldColumnPair:
    if series.dtype.name == "geometry":
        series = pd.Series(shapely.to_wkt(series.array, rounding_precision=-1))
    elif isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype != object:
        with contextlib.suppress(pa.ArrowException, TypeError):
            column = pa.array(series, from_pandas=True)
            dtype = getattr(column.type, "value_type", column.type)
            if not isinstance(dtype, pa.BaseExtensionType):  # Excludes intervals, for example.
                return pa.field(name, column.type), column
    try:
        return convert_python_values(
            name, series.astype(object).where(series.notna(), None).tolist()
        )
    except UnicodeError:
        raise DataError(f"Column {name!r} holds text that is not valid Unicode: fix it.") from None
