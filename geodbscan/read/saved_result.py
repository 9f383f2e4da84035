"""Readers for the metadata, points and cluster layers of a result GeoPackage."""

import functools
import sqlite3
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyogrio
import shapely

from ..data.arrays import AnyArray
from ..data.arrow import to_numpy
from ..data.gdal import GDAL_ERRORS, prepare_gdal_path
from ..data.layer import Layer
from ..data.result_metadata import ResultMetadata
from ..data.sqlite import is_in_use, open_read_only, read_geopackage_contents
from ..data.times import parse_datetime_columns
from ..errors import DataError
from ..runtime import Progress
from ..settings import ReadOptions
from .load import read_layer
from .reading_template import ReadingTemplate

_REQUIRED_CLUSTER_COLUMNS = ["rank", "size", "area_m2", "density_km2", "color_id"]


class ClusterFeatures(NamedTuple):
    """A cluster layer: one row of statistics and one geometry per cluster."""

    statistics: pa.Table
    shapes: AnyArray

    def take(self, indices: AnyArray) -> ClusterFeatures:
        return ClusterFeatures(self.statistics.take(indices), self.shapes[indices])


class SavedResult(NamedTuple):
    """The contents of a result GeoPackage, except for the input's own columns."""

    metadata: ResultMetadata
    point_columns: pa.Table  # The output columns of each row.
    clusters: ClusterFeatures
    periods: pa.Table | None
    gone_clusters: ClusterFeatures | None
    centers: ClusterFeatures
    stretches: ClusterFeatures | None
    visits: pa.Table | None
    moves: pa.Table | None


def read_result_metadata(path: Path) -> ResultMetadata:
    """Read the metadata of the result at `path`. Any other file raises `DataError`."""
    if not path.is_file():
        raise DataError(f"There is no file {path}: check its name.")
    try:
        with open_read_only(path) as database:
            metadata = read_geopackage_contents(database).metadata
    except sqlite3.Error:
        metadata = None
    if metadata is None or "clusters" not in metadata.layers:
        raise DataError(
            f"{path.name} is not a result: give a .gpkg that geodbscan saved with its clusters."
        )
    return metadata


def read_saved_points(path: Path, progress: Progress) -> Layer:
    """Read the points of a result. The layer is empty if no cluster was saved."""
    read_result_metadata(path)  # Rejects any other file before it is read.
    return read_layer(path, ReadOptions(), progress, allow_empty=True)


def load_reading_template(path: Path) -> ReadingTemplate:
    """Load the options that the source of the result at `path` was read with."""
    metadata = read_result_metadata(path)
    load_points = functools.partial(read_saved_points, path, Progress())
    return ReadingTemplate(
        ReadOptions.from_mapping(metadata.reading), metadata.declared_crs, load_points
    )


def read_saved_result(path: Path) -> SavedResult:
    """Read the metadata, output columns and cluster layers of the result at `path`."""
    metadata = read_result_metadata(path)

    def read_table(layer_name: str, **options: object) -> pa.Table:
        is_immutable = not is_in_use(path)
        with prepare_gdal_path(path, is_immutable) as dataset_name:
            # As timestamps, times without an offset would come back as UTC.
            options |= {"datetime_as_string": True, "IMMUTABLE": is_immutable}
            return parse_datetime_columns(
                pyogrio.read_arrow(dataset_name, layer_name, **options)[1]
            )

    def read_cluster_layer(layer_name: str) -> ClusterFeatures:
        table = read_table(layer_name).sort_by("cluster_id")
        table.select(_REQUIRED_CLUSTER_COLUMNS)  # Raises KeyError if one is missing.
        return ClusterFeatures(
            table.drop_columns("geom"), shapely.from_wkb(to_numpy(table["geom"]))
        )

    try:
        return SavedResult(
            metadata,
            read_table("points", columns=metadata.columns, read_geometry=False).select(
                metadata.columns
            ),
            read_cluster_layer("clusters"),
            read_table("cluster_periods") if "cluster_periods" in metadata.layers else None,
            read_cluster_layer("clusters_gone") if "clusters_gone" in metadata.layers else None,
            read_cluster_layer("centers"),
            read_cluster_layer("stretches") if "stretches" in metadata.layers else None,
            read_table("visits") if "visits" in metadata.layers else None,
            read_table("moves", read_geometry=False) if "moves" in metadata.layers else None,
        )
    except (*GDAL_ERRORS, KeyError, pa.ArrowInvalid):
        raise DataError(
            f"{path.name} has lost a layer or a column that geodbscan wrote: cluster it again."
        ) from None
