"""The Arrow reader for GeoJSON point collections, compared with the general reader."""

import json

import numpy as np
import pytest

from geodbscan.read.formats import geojson, geojson_points
from geodbscan.runtime import Progress
from tests.factories import read_input

FEATURE_DELIMITER_TEXT = '},{"type":"Feature"}]'
TYPICAL_VALUE_POOLS = [
    [1, -7, 2**53 + 1], [0.1, 2, 1e-300], [True, False], ["a", "é𝄞", "", "\\"], [None],
    ["2024-01-31", "2023-02-01"], ["2024-01-31T12:00:00"], ["2024-01-31T12:00:00+02:00"], ["007"],
]  # fmt: skip
EDGE_CASE_VALUES = [
    2**64,
    2**53 + 1,
    0.5,
    "text",
    FEATURE_DELIMITER_TEXT,
    True,
    [1],
    {"a": 1},
    float("nan"),
    "\ud83d",
    "2024-01-31 10:00",
]
EDGE_CASE_GEOMETRIES = [
    None, {}, {"type": "Point", "coordinates": []}, {"type": "Point", "coordinates": [1, 2, 3]},
    {"type": "Point", "coordinates": [1, None]}, {"type": "MultiPoint", "coordinates": [[1, 2]]},
]  # fmt: skip


def make_feature_collection(rng, edge_case_rate):
    def choose_value(values):
        return values[rng.integers(len(values))]

    value_pools = {name: choose_value(TYPICAL_VALUE_POOLS) for name in ("b", "id", "", "A.a")}
    features = []
    ids = choose_value([[None], [3, 4], ["x"], value_pools["id"]])
    for index in range(60):
        names = [name for name in value_pools if rng.random() < 0.8 and (name or index > 30)]
        row = {
            name: choose_value(
                EDGE_CASE_VALUES if rng.random() < edge_case_rate else value_pools[name]
            )
            for name in names
        }
        point = {"type": "Point", "coordinates": rng.uniform(-80, 80, 2).tolist()}
        point = (
            choose_value(EDGE_CASE_GEOMETRIES if edge_case_rate else [None])
            if index and rng.random() < 0.03
            else point
        )
        features.append(
            {
                "type": "Feature",
                "id": choose_value(ids),
                "geometry": point,
                "properties": row or None,
            }
        )
    return {
        "type": "FeatureCollection",
        "features": features,
        **choose_value([{}, {"bbox": [0, 1, 2, 3]}]),
    }


@pytest.mark.parametrize("seed", range(150))
def test_arrow_reader_matches_general_reader(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    path = tmp_path / "a.geojson"
    path.write_text(
        json.dumps(make_feature_collection(rng, 0.006 * (seed % 2)), indent=seed % 3 or None)
    )
    monkeypatch.setattr(geojson_points, "_CHUNK_BYTES", 1000)
    monkeypatch.setattr(geojson_points, "_SAMPLE_BYTES", 500)
    actual = read_input(path)
    monkeypatch.setattr(geojson, "parse_point_collection", lambda *_: None)
    expected = read_input(path)
    assert actual.attributes.equals(expected.attributes, check_metadata=True)
    assert actual.geometry.to_wkb().to_pylist() == expected.geometry.to_wkb().to_pylist()
    assert (actual.notices, actual.crs, actual.encoding) == (
        expected.notices,
        expected.crs,
        expected.encoding,
    )


def test_arrow_reader_accepts_most_typical_collections(monkeypatch):
    monkeypatch.setattr(geojson_points, "_CHUNK_BYTES", 1000)
    documents = (
        json.dumps(make_feature_collection(np.random.default_rng(seed), 0)).encode()
        for seed in range(30)
    )
    assert (
        sum(
            bool(geojson_points.parse_point_collection(document, Progress()))
            for document in documents
        )
        > 25
    )
