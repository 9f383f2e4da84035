import os
import re

import geopandas as gpd
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import geodbscan
from geodbscan.errors import DataError, SettingError
from geodbscan.pipeline import Pipeline
from geodbscan.results.names.text import disambiguate_names
from geodbscan.results.naming import anchor_user_name
from geodbscan.runtime import Progress
from geodbscan.settings import Settings
from geodbscan_resources import GAZETTEER_PATH, SAMPLES
from tests import reference
from tests.factories import (
    RINGS_PATH,
    SNOW_PATH,
    make_point_frame,
    offsets_to_lonlat,
    raises_with_cli_message,
    read_input,
)

PUMPS_PATH = SAMPLES["snow"].layers[1]


def make_stacks(*positions, base_size=5):
    """Return one stack of points per (lon, lat) position, in descending order of size."""
    counts = np.arange(len(positions), 0, -1) + base_size
    lon, lat = np.repeat(np.array(positions, float), counts, axis=0).T
    return make_point_frame(lon, lat)


def compute_ranked_names(layer, **options):
    result = geodbscan.cluster(layer, **{"eps": 30, "min_samples": 5} | options)
    return list(result.clusters.sort_values("rank")["name"])


def make_disk(lon, lat, radius, step):
    east, north = np.mgrid[-radius:radius:step, -radius:radius:step].reshape(2, -1)
    inside_mask = np.hypot(east, north) < radius
    return make_point_frame(*offsets_to_lonlat(lon, lat, east[inside_mask], north[inside_mask]))


@pytest.mark.parametrize(
    ("position", "expected_name"),
    [
        ((-87.6028, 41.7484), "Chatham"),
        ((16.608, 49.195), "Brno"),
        ((-0.1367, 51.5133), "Soho"),
        ((133.88, -24.6), "100 km S of Alice Springs"),
        ((-140, 0), "Remote, 990 km N of Taiohae"),
    ],
)
def test_small_cluster_is_named_by_reverse_geocoding(position, expected_name):
    assert compute_ranked_names(make_stacks(position)) == [expected_name]


def test_large_cluster_is_named_after_largest_gazetteer_entry():
    assert compute_ranked_names(make_disk(14.47, 50.07, 9_000, 400), eps=700) == ["Prague"]
    assert compute_ranked_names(make_disk(14.9, 50.0, 80_000, 4_000), eps="7km") == ["Prague area"]
    assert compute_ranked_names(make_disk(14.9, 50.0, 150_000, 8_000), eps="14km") == [
        "Prague and beyond"
    ]


@pytest.fixture(scope="module")
def gazetteer():
    return pq.read_table(GAZETTEER_PATH).to_pandas()


@given(lon=st.floats(-180, 180), lat=st.floats(-90, 90))
def test_name_matches_gazetteer_distance_at_any_location(gazetteer, lon, lat):
    (name,) = compute_ranked_names(make_stacks((lon + 1e-3, lat)))
    distances = reference.compute_distance_matrix(
        [lon + 1e-3],
        [lat],
        "haversine",
        gazetteer.longitude.to_numpy(float),
        gazetteer.latitude.to_numpy(float),
    )[0]
    name_match = re.fullmatch(r"(Remote, )?(?:([\d,]+) km \w+ of |Near )?(.+)", name)
    named_index = np.where(gazetteer.name == name_match[3], distances, np.inf).argmin()
    named_distance = distances[named_index]
    # A nearer place across a border is passed over.
    is_same_country = gazetteer.country == gazetteer.country[named_index]
    assert named_distance <= 1.25 * distances[is_same_country].min() + 20_000
    assert named_distance <= 2 * distances.min() + 300_000
    assert bool(name_match[1]) == (named_distance > 300_000)
    if name_match[2]:
        assert float(name_match[2].replace(",", "")) == pytest.approx(
            named_distance / 1000, rel=0.05, abs=0.5
        )


def test_duplicate_names_get_direction_or_country_suffix():
    chatham_positions = [
        np.ravel(offsets_to_lonlat(-87.613, 41.741, [east], [north]))
        for east, north in ((0, 0), (400, 0), (600, 0), (0, -500))
    ]
    assert compute_ranked_names(make_stacks(*chatham_positions)) == [
        "Chatham",
        "Chatham (E)",
        "Chatham (E 2)",
        "Chatham (S)",
    ]
    assert compute_ranked_names(make_stacks((-0.126, 51.509), (-81.233, 42.983))) == [
        "London, GB",
        "London, CA",
    ]


@given(st.lists(st.sampled_from(["A", "A (2)", "A (N)", "A (2) (2)", "B", None]), min_size=1))
def test_deduplicated_names_are_unique(names):
    directions = pa.array(["N", None] * len(names))[: len(names)]
    unique_names = disambiguate_names(
        pa.array(names, pa.string()), directions, np.arange(len(names))
    ).to_pylist()
    assert len(set(unique_names) - {None}) == len(names) - names.count(None)
    assert unique_names[0] == names[0]


def test_name_is_null_without_crs():
    result = geodbscan.cluster(RINGS_PATH, metric="planar", eps=0.1)
    assert result.clusters["name"].isna().all()


def make_wards(crs=4326):
    boxes = shapely.box([10, 10.01, 9], 50, [10.01, 10.02, 11], [50.01, 50.01, 51])
    return gpd.GeoDataFrame(
        {"Name": ["West", "East", "County"], "n": [1, 2, 3]}, geometry=boxes, crs=4326
    ).to_crs(crs)


@pytest.mark.parametrize("crs", [4326, 32632, None])
def test_name_from_uses_polygon_containing_most_members(crs):
    lon = [10.0099] * 3 + [10.0101] * 6 + [10.005] * 7 + [10.5] * 6 + [16.608] * 5
    layer = make_point_frame(lon, [50.005] * 22 + [49.195] * 5, w=[5] * 3 + [1] * 24)
    areas = make_wards(crs) if crs else make_wards().set_crs(None, allow_override=True)

    def list_districts(**options):
        names = compute_ranked_names(layer, **options)
        return [name.partition(", ")[2].partition(" (")[0] for name in names]

    assert compute_ranked_names(layer, name_from=areas[:2])[0] == "4 km NE of Arnstein, East"
    assert list_districts(name_from=areas[:2])[:2] == ["East", "West"]
    assert (
        list_districts(name_from=areas[:2], weight="w", name_column="n")[:2] == ["District 1"] * 2
    )
    assert list_districts(name_from=areas) == ["County", "West", "County", ""]


def test_name_from_uses_nearest_line_or_point_and_reports_large_distance():
    # At 70° north, 0.002° to the east is a shorter distance than 0.001° to the north.
    lines = [
        shapely.LineString([(20.0004, 69), (20.0004, 71)]),
        shapely.LineString([(19, 70.0002), (21, 70.0002)]),
    ]
    streets = gpd.GeoDataFrame({"name": ["Avenue", "Street"]}, geometry=lines, crs=4326)
    assert compute_ranked_names(make_stacks((20, 70), (20.5, 70.02)), name_from=streets) == [
        "Avenue at Street",
        "2 km from Street",
    ]
    assert (
        compute_ranked_names(SNOW_PATH, min_samples=10, name_from=PUMPS_PATH)[0]
        == "Broad Street pump"
    )


def test_name_from_rejects_ambiguous_layer_and_missing_column(tmp_path):
    for layer in ("a", "b"):
        make_wards().rename(columns={"Name": "title"}).to_file(tmp_path / "two.gpkg", layer=layer)
    with raises_with_cli_message(
        DataError, r"--name-from: .*\|layername=NAME to its path, with one of: a, b\."
    ):
        compute_ranked_names(SNOW_PATH, name_from=tmp_path / "two.gpkg")
    with raises_with_cli_message(
        SettingError, "--name-column: There is no column 'name'.* title, n"
    ):
        compute_ranked_names(SNOW_PATH, name_from=f"{tmp_path}/two.gpkg|layername=b")


def test_user_defined_name_tracks_cluster_across_eps_values():
    initial_result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10)
    label = initial_result.cluster_table.sort_labels_by_rank(Progress())[1]
    member_indices = initial_result.store.members.get_points(label)
    anchor = anchor_user_name(initial_result.store, label, "Mine", Progress())
    for eps in (22, 30, 45):
        result = geodbscan.cluster(SNOW_PATH, eps=eps, min_samples=10, name_at=[anchor])
        (cluster_id,) = result.clusters.cluster_id[result.clusters["name"] == "Mine"]
        assert (result.points.cluster_id[member_indices] == cluster_id).mean() > 0.4
    assert "Mine" not in compute_ranked_names(SNOW_PATH, eps=9, min_samples=10, name_at=[anchor])


def test_user_defined_names_are_per_group_and_concatenate_on_merge():
    layer = make_point_frame([10] * 11, [50] * 11, kind=["a"] * 6 + ["b"] * 5)
    anchors = ["10,50,a=First", "10,50,b=Second"]
    assert compute_ranked_names(layer, group="kind", name_at=anchors) == ["First", "Second"]
    assert compute_ranked_names(layer, name_at=anchors) == ["First + Second"]
    filtered_result = geodbscan.cluster(
        layer, eps=30, group="kind", name_at=anchors[:1], where="kind = 'b'"
    )
    assert "First" not in filtered_result.clusters["name"][0]
    assert filtered_result.notices[-1] == "No cluster lies at 10, 50 to take the name 'First'."


def test_name_from_handles_antimeridian_and_antipodal_features():
    box = gpd.GeoDataFrame({"name": ["Fiji"]}, geometry=[shapely.box(160, -45, 190, 0)], crs=4326)
    names = compute_ranked_names(make_stacks((-178, -17), (182, -20)), name_from=box, within=box)
    assert [name.rpartition(", ")[2] for name in names] == [
        "Fiji",
        "Fiji",
    ]
    shapes = [shapely.LineString([(-176, 52.37), (-174, 52.37)]), shapely.Point(4.9005, 52.37)]
    layer = gpd.GeoDataFrame({"name": ["Far", "Near"]}, geometry=shapes, crs=4326)
    assert compute_ranked_names(make_stacks((4.9, 52.37)), name_from=layer) == ["Near"]


def test_name_from_requires_crs_and_reloads_modified_file(tmp_path):
    path = tmp_path / "pumps.csv"
    (path).write_text("name,x,y\nOld,500000,5538630\n")
    with raises_with_cli_message(DataError, r"--name-from: .*\|crs="):
        compute_ranked_names(make_stacks((9, 50)), name_from=path)
    pipeline = Pipeline(read_input(make_stacks((9, 50))))
    settings = Settings(eps=30, name_from=f"{path}|crs=32632")
    assert pipeline.run(settings, Progress()).clusters["name"][0] == "Old"
    path.write_text("name,x,y\nNew,500000,5538630\n")
    os.utime(path, (1, 1))
    assert pipeline.run(settings, Progress()).clusters["name"][0] == "New"


def test_exports_include_names_and_attribution_and_preserve_input_columns(tmp_path):
    layer = make_stacks((16.608, 49.195)).assign(name="mine", cluster_name="also mine")
    result = geodbscan.cluster(layer, eps=30)
    for suffix in (".geojson", ".csv", ".parquet", ".gpkg"):
        path = tmp_path / f"out{suffix}"
        result.write(path)
        assert suffix == ".csv" or b"GeoNames" in path.read_bytes()
        if suffix == ".gpkg":
            assert [
                gpd.read_file(path, layer=layer_name)["name"][0]
                for layer_name in ("points", "clusters", "centers")
            ] == ["mine", "Brno", "Brno"]
        else:
            row = (gpd.read_parquet if suffix == ".parquet" else gpd.read_file)(path).iloc[0]
            assert (row["name"], row.cluster_name, row.cluster_name_1) == (
                "mine",
                "Brno",
                "also mine",
            )
        assert "cluster_id" not in read_input(path).attributes.column_names


def test_name_from_is_recorded_by_file_name_and_protected_from_overwrite(tmp_path):
    make_wards().to_file(tmp_path / "wards.geojson")
    result = geodbscan.cluster(
        make_stacks((10.005, 50.005)), eps=30, name_from=tmp_path / "wards.geojson"
    )
    with raises_with_cli_message(DataError, "is the input"):
        result.write(tmp_path / "wards.geojson", overwrite=True)
    result.write(tmp_path / "out.gpkg")
    assert (
        read_input(tmp_path / "out.gpkg").result_metadata.settings["name_from"] == "wards.geojson"
    )
    assert str(tmp_path).encode() not in (tmp_path / "out.gpkg").read_bytes()


def test_largest_chicago_cluster_name(data):
    assaults_path = data / "real" / "chicago_assaults_2010_2019.csv"
    options = {"eps": 100, "min_samples": 50}
    assert compute_ranked_names(assaults_path, **options)[0] == "Chatham"
    districts_path = data / "context" / "chicago_police_districts.kml"
    assert (
        compute_ranked_names(assaults_path, **options, name_from=districts_path)[0]
        == "Chatham, District 6"
    )


@pytest.mark.parametrize(
    ("position", "country"),
    [
        ((-83.076, 42.3), "CA"),
        ((-117.043, 32.552), "US"),
        ((-106.49, 31.70), "MX"),
        ((-83.0, 42.28), "CA"),
    ],
)
def test_name_uses_gazetteer_entry_in_same_country(gazetteer, position, country):
    (name,) = compute_ranked_names(make_stacks(position))
    entry_name = re.sub(r"^Near |^.* of ", "", name)
    is_nearby = np.hypot(gazetteer.longitude - position[0], gazetteer.latitude - position[1]) < 0.3
    assert set(gazetteer.country[is_nearby & (gazetteer.name == entry_name)]) == {country}


def test_name_has_near_prefix_close_to_country_border():
    assert compute_ranked_names(make_stacks((-83.04, 42.317))) == ["Near Windsor"]


def test_positions_inside_chicago_have_no_distance_prefix():
    lon, lat = np.mgrid[-87.68:-87.53:0.01, 41.65:41.76:0.01].reshape(2, -1)
    names = compute_ranked_names(make_point_frame(lon, lat), min_samples=1)
    assert len(names) == len(lon)
    assert [name for name in names if " of Chicago" in name] == []


def test_user_defined_name_does_not_change_other_names():
    positions = [
        np.ravel(offsets_to_lonlat(-87.613, 41.741, [east], [0])) for east in (0, 300, 600)
    ]
    anchor = "{},{}=Depot".format(*positions[0])
    assert (
        compute_ranked_names(make_stacks(*positions), name_at=anchor)[1:]
        == compute_ranked_names(make_stacks(*positions))[1:]
    )


def test_direction_suffix_is_relative_to_unsuffixed_cluster():
    offsets = (-600, -200), (-400, 0)
    positions = [
        np.ravel(offsets_to_lonlat(-87.613, 41.741, [east], [north])) for east, north in offsets
    ]
    assert compute_ranked_names(make_stacks(*positions)) == ["Chatham", "Chatham (NE)"]
