"""The registry of output formats. It has no slow imports, so it can load before the window."""

from typing import NamedTuple


class OutputFormat(NamedTuple):
    """A file format that a result can be written in."""

    title: str
    writer_name: str | None  # "module.function" within this package. None for GeoPackage.
    has_clusters: bool = False  # Whether its writer takes every layer, and not just the points.
    max_point_count: int | None = None  # Above this count, the file holds only the clusters.


OUTPUT_FORMATS = {
    ".gpkg": OutputFormat("GeoPackage, styled for QGIS", None),
    ".geojson": OutputFormat("GeoJSON, points only", "flat.write_geojson"),
    ".parquet": OutputFormat("GeoParquet, points only", "flat.write_parquet"),
    ".csv": OutputFormat("CSV, points only", "flat.write_csv"),
    ".xlsx": OutputFormat("Excel, with the points", "workbook.write_workbook", True),
    ".kmz": OutputFormat("Google Earth", "kmz.write_kmz", True, 10_000),
}
TABLE_FORMATS = {".csv": "CSV", ".xlsx": "Excel"}
REPORT_FORMATS = {".pdf": "PDF", ".html": "Web page", ".png": "The first page as a picture"}
