import osmium
import pytest
import shapely

import geodbscan
from geodbscan.errors import DataError
from tests.factories import make_point_frame, raises_with_cli_message, read_input


def write_extract(path, nodes, ways, ways_first=False):
    """Write `nodes` as {id: (lon, lat)} and `ways` as {id: (node ids, tags)}."""
    node_objects = [osmium.osm.mutable.Node(id=id_, location=xy) for id_, xy in nodes.items()]
    way_objects = [
        osmium.osm.mutable.Way(id=id_, nodes=node_ids, tags=tags)
        for id_, (node_ids, tags) in ways.items()
    ]
    with osmium.SimpleWriter(path, overwrite=True) as writer:
        for item in way_objects + node_objects if ways_first else node_objects + way_objects:
            writer.add(item)
    return path


def make_streets(node_ids):
    """Make a separate street for each consecutive pair of `node_ids`."""
    nodes = {id_: (24 + 1e-5 * index, 60) for index, id_ in enumerate(node_ids)}
    pairs = zip(node_ids[::2], node_ids[1::2], strict=True)
    return nodes, {start: ([start, stop], {"highway": "path"}) for start, stop in pairs}


@pytest.mark.parametrize("ways_first", [False, True])
@pytest.mark.parametrize("node_ids", [range(1, 2001), range(2000, 0, -1), range(-1000, 1000)])
def test_osm_node_id_order_and_sign_are_ignored(tmp_path, node_ids, ways_first):
    path = write_extract(tmp_path / "a.osm.pbf", *make_streets(node_ids), ways_first)
    assert shapely.length(read_input(path).to_shapes()) == pytest.approx([1e-5] * 1000)


def test_concatenated_extracts_are_merged(tmp_path):
    contents = [
        write_extract(tmp_path / "a.osm.pbf", *make_streets(node_ids)).read_bytes()
        for node_ids in (range(1, 101), range(51, 201))
    ]
    (tmp_path / "a.osm.pbf").write_bytes(b"".join(contents))
    assert len(read_input(tmp_path / "a.osm.pbf")) == 100


@pytest.mark.parametrize("missing_bytes", [1, 40, 120])
def test_truncated_extract_raises(tmp_path, missing_bytes):
    path = write_extract(tmp_path / "a.osm.pbf", *make_streets(range(1, 2001)))
    path.write_bytes(path.read_bytes()[:-missing_bytes])
    with raises_with_cli_message(DataError, "damaged, cut short"):
        read_input(path)


@pytest.mark.parametrize("tags", [{}, {"historic": "yes"}, {"area": "yes"}])
def test_closed_way_is_a_line(tmp_path, tags):
    nodes = {1: (24, 60), 2: (24.001, 60), 3: (24.001, 60.001)}
    path = write_extract(tmp_path / "a.pbf", nodes, {1: ([1, 2, 3, 1], {"highway": "x"} | tags)})
    assert [line.is_ring for line in read_input(path, layer="roads").to_shapes()] == [True]


def test_only_existing_roads_are_read_without_temporary_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = "primary", "construction", "planned", "disused", "no", "proposed", "footway"
    ways = {id_: ([1, 2], {"highway": value}) for id_, value in enumerate(values, 1)}
    path = write_extract(tmp_path / "a.osm.pbf", {1: (24, 60), 2: (24.1, 60)}, ways)
    assert read_input(path).attributes["highway"].to_pylist() == ["primary", "footway"]
    assert list(tmp_path.iterdir()) == [path]


def test_missing_node_splits_way(tmp_path):
    nodes = {id_: (24 + id_ / 1000, 60) for id_ in (1, 2, 4, 5)}
    layer = read_input(
        write_extract(tmp_path / "a.pbf", nodes, {1: (range(1, 6), {"highway": "x"})})
    )
    assert layer.to_shapes()[0].length == pytest.approx(0.002)
    assert "lacks nodes of 1 road" in layer.notices[1]


def test_tunnel_ending_under_street_is_not_connected(tmp_path):
    nodes = {1: (24.9, 60.17), 2: (24.902, 60.17), 3: (24.901, 60.17), 4: (24.901, 60.171)}
    ways = {1: ([1, 2], {"highway": "primary"}), 2: ([3, 4], {"highway": "path", "tunnel": "yes"})}
    network = write_extract(tmp_path / "a.osm.pbf", nodes, ways)
    points = make_point_frame(
        [24.9012, 24.90125, 24.901, 24.901], [60.17, 60.17, 60.1701, 60.17012]
    )
    assert len(geodbscan.cluster(points, eps=30, min_samples=2, network=network).clusters) == 2
