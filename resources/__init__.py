"""Samples, the base map, place names, the icon, QGIS style templates and the QGIS plugin."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

RESOURCE_DIRECTORY = Path(__file__).parent
SAMPLE_DIRECTORY = RESOURCE_DIRECTORY / "samples"
BASE_MAP_PATH = RESOURCE_DIRECTORY / "base_map.parquet"
GAZETTEER_PATH = RESOURCE_DIRECTORY / "places.parquet"  # Sorted by population, descending.
GEONAMES_CREDIT = "Place names from GeoNames (CC BY 4.0)"
OSM_CREDIT = "© OpenStreetMap contributors"
ICON_PATH = RESOURCE_DIRECTORY / "icon.svg"


class Sample(NamedTuple):
    """A bundled data set."""

    title: str
    description: str
    path: Path
    settings: Mapping[str, object] = {}  # Initial clustering options.
    layers: tuple[Path, ...] = ()  # Context layers, from bottom to top.


SAMPLES = {
    "snow": Sample(
        "Snow's cholera map",
        "Deaths at 324 addresses in Soho, London, 1854",
        SAMPLE_DIRECTORY / "SohoPeople.shp",
        {"eps": "30m", "min_samples": 10, "weight": "Count"},
        layers=(
            SAMPLE_DIRECTORY / "Soho_streets.shp",
            SAMPLE_DIRECTORY / "Soho_pumps.geojson",
        ),
    ),
    "earthquakes": Sample(
        "A week of earthquakes",
        "1,707 events worldwide, from the USGS",
        SAMPLE_DIRECTORY / "usgs_earthquakes_week_2018.geojson",
    ),
    "rings": Sample(
        "Two rings",
        "1,500 points on a plain grid",
        SAMPLE_DIRECTORY / "two_rings.csv",
        {"metric": "planar"},
    ),
}
