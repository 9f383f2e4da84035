"""Benchmark of loading 1M rows, against the fastest library's raw read and GeoPandas."""

from functools import partial

import geopandas
import pyarrow.csv
import pyarrow.parquet
import pyogrio
from python_calamine import CalamineWorkbook

from tests.benchmarks.timing import (
    format_ratio,
    get_workload_file,
    measure_best_times,
    print_table_header,
    print_table_row,
)
from tests.factories import read_input


def read_with_calamine(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


def main():
    print_table_header(
        "Loading 1M rows",
        "Format",
        "geodbscan",
        "Bare read",
        "Against it",
        "GeoPandas",
        "Against it",
    )
    for suffix in (
        ".gpkg",
        ".shp",
        ".fgb",
        ".gdb",
        ".geojson",
        ".geojsonl",
        ".parquet",
        ".csv",
        ".csv.gz",
        ".kml",
        ".gpx",
        ".xlsx",
    ):
        path = get_workload_file(suffix)
        raw_readers = {
            ".parquet": pyarrow.parquet.read_table,
            ".csv": pyarrow.csv.read_csv,
            ".csv.gz": pyarrow.csv.read_csv,
            ".xlsx": read_with_calamine,
        }
        read_raw = raw_readers.get(suffix, partial(pyogrio.read_arrow, layer=0))
        read_with_geopandas = (
            geopandas.read_parquet
            if suffix == ".parquet"
            else partial(geopandas.read_file, layer=0)
        )
        geodbscan_time, raw_time, geopandas_time = measure_best_times(
            partial(read_input, path),
            partial(read_raw, path),
            partial(read_with_geopandas, f"/vsigzip/{path}" if suffix == ".csv.gz" else path),
            rounds=2 if suffix in (".kml", ".gpx", ".xlsx") else 4,
        )
        print_table_row(
            f"`{suffix}`",
            geodbscan_time,
            raw_time,
            format_ratio(geodbscan_time, raw_time),
            geopandas_time,
            format_ratio(geodbscan_time, geopandas_time),
        )
