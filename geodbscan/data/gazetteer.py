"""The bundled towns and city districts, from GeoNames."""

import functools
from typing import NamedTuple

import pyarrow.parquet as pq

from geodbscan_resources import GAZETTEER_PATH

from .arrays import Float64Array
from .arrow import Column, to_float64


class Gazetteer(NamedTuple):
    """Columns with one entry per town or district, in descending order of population."""

    lon: Float64Array
    lat: Float64Array
    populations: Float64Array
    names: Column
    countries: Column  # ISO codes.


@functools.cache
def load_gazetteer() -> Gazetteer:
    with pq.ParquetFile(GAZETTEER_PATH) as file:
        table = file.read()
    lon = to_float64(table["longitude"])
    lat = to_float64(table["latitude"])
    populations = to_float64(table["population"])
    return Gazetteer(lon, lat, populations, table["name"], table["country"])
