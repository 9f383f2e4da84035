"""Tests of the QGIS plugin. Those that use `run_in_qgis` require a QGIS installation."""

import configparser
import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pyogrio
import pytest
import shapely

import geodbscan
from geodbscan.settings import Settings
from geodbscan.write.plugin import write_plugin
from geodbscan_resources.qgis_plugin.command import CommandError, run_command
from tests.factories import EARTHQUAKES_PATH, SNOW_PATH, STREETS_PATH, make_point_frame
from tests.significance import synthetic_data


@pytest.fixture(scope="module")
def plugin_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugins")
    write_plugin(directory / "plugin.zip", overwrite=False)
    with zipfile.ZipFile(directory / "plugin.zip") as archive:
        archive.extractall(directory)
    return directory


def test_plugin_archive_references_this_installation(plugin_directory):
    metadata = configparser.ConfigParser()
    metadata.read(plugin_directory / "geodbscan_qgis" / "metadata.txt")
    assert [metadata["general"][f"qgis{bound}Version"] for bound in ("Minimum", "Maximum")] == [
        "3.22",
        "4.99",
    ]
    installation = json.loads(
        (plugin_directory / "geodbscan_qgis" / "installation.json").read_text()
    )
    assert installation["command"][0] == sys.executable
    assert [option["name"] for option in installation["options"]] == [
        option.name for option in Settings.list_options()
    ]


class FakeFeedback:
    """A `QgsProcessingFeedback` that records calls, and cancels on the text `cancel_text`."""

    def __init__(self, cancel_text=None):
        self.lines = []
        self._cancel_text = cancel_text
        self.setProgress = self.setProgressText = self.pushInfo = self.lines.append

    def isCanceled(self):
        return self._cancel_text in self.lines


def test_subprocess_does_not_inherit_library_variables(monkeypatch):
    for name in ("PYTHONHOME", "GDAL_DATA", "PROJ_LIB", "QT_PLUGIN_PATH", "UNRELATED"):
        monkeypatch.setenv(name, "/nowhere")
    script = "import json, os; print(json.dumps(dict(os.environ)))"
    environment = run_command([sys.executable, "-c", script], FakeFeedback())
    assert [name for name, value in environment.items() if value == "/nowhere"] == ["UNRELATED"]


def test_run_command_progress_cancellation_and_errors():
    script = "import time; print('Progress: 40% Waiting', flush=True); time.sleep(600)"
    feedback = FakeFeedback(cancel_text="Waiting")
    assert run_command([sys.executable, "-c", script], feedback) is None
    assert feedback.lines == [40, "Waiting"]
    with pytest.raises(CommandError, match=r"^There is no file"):
        run_command([sys.executable, "-m", "geodbscan", "info", "missing.shp"], FakeFeedback())
    with pytest.raises(CommandError, match="Write the plugin again"):
        run_command(["/nowhere/python"], FakeFeedback())


@pytest.fixture
def run_in_qgis(qgis_command_prefix, plugin_directory, tmp_path):
    environment = os.environ | {
        "QGIS_PLUGINPATH": str(plugin_directory),
        "QGIS_CUSTOM_CONFIG_PATH": str(tmp_path / "profile"),
    }
    return lambda *command: subprocess.run(
        [*qgis_command_prefix, *command],
        env=environment,
        capture_output=True,
        text=True,
        cwd=tmp_path,
    )


def test_qgis_process_clusters_and_rejects_existing_output(run_in_qgis, tmp_path):
    assert run_in_qgis("qgis_process", "plugins", "enable", "geodbscan_qgis").returncode == 0
    command = [
        "qgis_process",
        "--json",
        "run",
        "geodbscan:cluster",
        "--",
        f"INPUT={SNOW_PATH}",
        "EPS=30m",
        "MIN_SAMPLES=10",
    ]
    process = run_in_qgis(
        *command,
        "WEIGHT=Count",
        "OUTLIER_SCORES=true",
        "OUTLINE=convex",
        "SUMMARIZE=Count:max; Count:sum",
        "OUTPUT=it's; here.gpkg",
    )
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)["results"]
    assert (results["CLUSTER_COUNT"], results["NOISE_COUNT"]) == (4, 98)
    output_path = (tmp_path / "it's; here.gpkg").rename(tmp_path / "out.gpkg")
    assert {"Count_max", "Count_sum", "weight_sum"} < set(
        pyogrio.read_info(output_path, "clusters")["fields"]
    )
    process = run_in_qgis(*command, "OUTPUT=out.gpkg")
    assert process.returncode != 0
    assert "already exists" in process.stdout + process.stderr


SELECTED_FEATURES_SCRIPT = """
import sys
from qgis.core import *
application = QgsApplication([], False)
application.initQgis()
sys.path.append(sys.argv[1])
import geodbscan_qgis
plugin = geodbscan_qgis.classFactory(None)
plugin.initGui()
layer = QgsVectorLayer(sys.argv[2]).materialize(QgsFeatureRequest())
QgsProject.instance().addMapLayer(layer)
layer.selectByExpression('"Count" > 0')
context = QgsProcessingContext()
feedback = QgsProcessingFeedback()
context.setProject(QgsProject.instance())
source = QgsProcessingFeatureSourceDefinition(layer.id(), selectedFeaturesOnly=True)
algorithm = QgsApplication.processingRegistry().createAlgorithmById("geodbscan:cluster")
algorithm.run({"INPUT": source, "EPS": "30", "OUTPUT": "TEMPORARY_OUTPUT"}, context, feedback)

sys.path.append(QgsApplication.pkgDataPath() + "/python/plugins")
from processing.core.ProcessingConfig import ProcessingConfig
from processing.gui import Postprocessing
ProcessingConfig.initialize()
Postprocessing.handleAlgorithmResults(algorithm, context, feedback)
for loaded in QgsProject.instance().mapLayers().values():
    print(f"{loaded.name()} {loaded.renderer().type()} {loaded.featureCount()}")
"""


def test_memory_layer_selection_loads_three_styled_layers(run_in_qgis, plugin_directory):
    process = run_in_qgis("python", "-c", SELECTED_FEATURES_SCRIPT, plugin_directory, SNOW_PATH)
    cluster_count = geodbscan.cluster(SNOW_PATH, eps=30, where="Count > 0").store.cluster_count
    for name, feature_count in (
        ("Points", 133),
        ("Clusters", cluster_count),
        ("Centers", cluster_count),
    ):
        assert f"{name} categorizedSymbol {feature_count}\n" in process.stdout, process.stderr


CLUSTER_LAYERS_SCRIPT = """
import json, sys
from qgis.core import *
application = QgsApplication([], False)
application.initQgis()
sys.path.append(sys.argv[1])
import geodbscan_qgis
plugin = geodbscan_qgis.classFactory(None)
plugin.initGui()
attribute_tables = []
for layer_index, (provider, source, setup_code) in enumerate(json.loads(sys.argv[2])):
    layer = QgsVectorLayer(source, "input", provider)
    QgsProject.instance().addMapLayer(layer)
    exec(setup_code)
    context = QgsProcessingContext()
    feedback = QgsProcessingFeedback()
    context.setProject(QgsProject.instance())
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("geodbscan:cluster")
    parameters = {"INPUT": layer, "EPS": "30", "OUTPUT": f"{layer_index}.gpkg"}
    assert algorithm.run(parameters, context, feedback)[1], (source, feedback.textLog())
    values = [[str(value) for value in feature.attributes()] for feature in layer.getFeatures()]
    attribute_tables.append([layer.fields().names(), values])
print(json.dumps(attribute_tables))
"""


def assert_output_matches_layers(run_in_qgis, plugin_directory, directory, layers):
    """Cluster each of `layers` in QGIS, and compare the output with the layer's attributes.

    Each layer is (provider, source, setup code, expected row count).
    """
    process = run_in_qgis(
        "python",
        "-c",
        CLUSTER_LAYERS_SCRIPT,
        plugin_directory,
        json.dumps([layer[:3] for layer in layers]),
    )
    assert process.stdout.endswith("]\n"), process.stderr
    for layer_index, (names, values) in enumerate(json.loads(process.stdout.splitlines()[-1])):
        points = pyogrio.read_dataframe(
            directory / f"{layer_index}.gpkg", layer="points", fid_as_index=True
        )
        assert len(points) == len(values) == layers[layer_index][3], layer_index
        if "fid" not in points:
            points["fid"] = points.index
        for field_index, name in enumerate(names):
            if any(row[field_index] not in ("NULL", "None") for row in values):
                expected = [row[field_index] for row in values]
                assert list(map(str, points[name])) == expected, (layer_index, name)


def test_output_matches_qgis_features_and_fields(run_in_qgis, plugin_directory, tmp_path):
    def make_points(count=20, **columns):
        return make_point_frame(
            10 + np.arange(count) / 1e4, [50] * count, n=np.arange(count), **columns
        )

    make_points(fid=[f"osgb{n}" for n in range(20)]).to_file(tmp_path / "textfid.geojson")
    make_points(geom=["x"] * 20).to_file(tmp_path / "geomcol.geojson")
    make_points(fid=np.arange(20) // 2).to_file(tmp_path / "dupfid.shp")
    mixed = make_points()
    mixed.loc[12:, "geometry"] = shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])  # Invalid.
    mixed.to_file(tmp_path / "mixed.gpkg", layer="m")
    make_points().to_file(tmp_path / "two.gpkg", layer="a")
    make_points(7).to_file(tmp_path / "two.gpkg", layer="b")
    make_points().to_file(tmp_path / "a.gpx", GPX_USE_EXTENSIONS="YES")
    make_points().to_file(tmp_path / "a.kml", driver="KML", layer="a")
    make_points().astype({"n": "int32"}).to_file(
        tmp_path / "a.gdb", driver="OpenFileGDB", layer="a"
    )
    (tmp_path / "a.csv").write_text("x,y,name\n10,50,a\n")
    add_virtual_field = (
        "layer.addExpressionField('n * 2', QgsField('twice', layer.fields()['n'].type()))"
    )
    layers = [
        ("ogr", "textfid.geojson", "", 20),
        ("ogr", "geomcol.geojson", "", 20),
        ("ogr", "dupfid.shp", "", 20),
        ("ogr", "mixed.gpkg|layername=m|geometrytype=Point", "", 12),
        ("ogr", "mixed.gpkg|layername=m|geometrytype=Polygon", "", 8),
        ("ogr", "two.gpkg|layerid=1", "", 7),
        ("ogr", "two.gpkg|layername=b", "", 7),
        ("ogr", "two.gpkg|layername=a", "layer.setSubsetString('n < 5')", 5),
        ("ogr", "two.gpkg|layername=a", add_virtual_field, 20),
        ("ogr", "two.gpkg|layername=a", "layer.startEditing(); layer.deleteFeature(3)", 19),
        ("ogr", "a.gpx|layername=waypoints", "", 20),
        ("ogr", "a.kml|layername=a", "", 20),
        ("ogr", "a.gdb|layername=a", "", 20),
        (
            "delimitedtext",
            f"{(tmp_path / 'a.csv').as_uri()}?xField=x&yField=y&crs=EPSG:4326",
            "",
            1,
        ),
    ]
    assert_output_matches_layers(run_in_qgis, plugin_directory, tmp_path, layers)


def test_output_matches_external_test_files(run_in_qgis, plugin_directory, tmp_path, data):
    shutil.copytree(
        data / "cases/plugin", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    tmp_path.chmod(0o700)
    sources = {
        "textfid.geojson": 20, "geomcol.geojson": 20, "dupfid.shp": 20,
        "mixed.gpkg|layername=m|geometrytype=Point": 12,
        "two.gpkg|layerid=1": pyogrio.read_info(tmp_path / "two.gpkg", 1)["features"],
    }  # fmt: skip
    layers = [("ogr", source, "", row_count) for source, row_count in sources.items()]
    assert_output_matches_layers(run_in_qgis, plugin_directory, tmp_path, layers)


READ_STYLE_SCRIPT = """
import json, sys
from qgis.core import *
application = QgsApplication([], False)
application.initQgis()
layer = QgsVectorLayer(sys.argv[1] + "|layername=centers")
labels = layer.labeling().settings()
context = layer.createExpressionContext()
context.setFeature(next(layer.getFeatures('"rank" = 1')))
print(json.dumps([
    QgsExpression(labels.fieldName).evaluate(context), labels.callout().enabled(),
    layer.attributeAliases()["area_m2"], labels.format().toQFont().bold(),
    layer.renderer().categories()[0].label(),
]))
"""


def test_name_from_sets_labels_and_legend(run_in_qgis, tmp_path):
    name = """<Pump> & "$co's" [%1+1%]"""
    make_point_frame([-0.13675], [51.51334], title=[name]).to_file(tmp_path / "pumps.gpkg")
    run_in_qgis("qgis_process", "plugins", "enable", "geodbscan_qgis")
    options = "EPS=30m", "MIN_SAMPLES=10", "NAME_FROM=pumps.gpkg", "NAME_COLUMN=title"
    process = run_in_qgis(
        "qgis_process",
        "run",
        "geodbscan:cluster",
        "--",
        f"INPUT={SNOW_PATH}",
        *options,
        "OUTPUT=a.gpkg",
    )
    assert process.returncode == 0, process.stderr
    style = json.loads(run_in_qgis("python", "-c", READ_STYLE_SCRIPT, "a.gpkg").stdout)
    assert style == [f"#1 · {name}", True, "Area (m²)", True, f"#1 · {name}"]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (
            SNOW_PATH,
            {"network": STREETS_PATH, "join_crossings": True, "max_snap": "8m", "eps": "30m"},
        ),
        (STREETS_PATH, {"between": "edges", "eps": "0", "min_samples": 8}),
        (EARTHQUAKES_PATH, {"depth": "Z:km", "eps": "9km"}),
    ],
)
def test_network_edge_and_depth_distances_match_api(source, options, run_in_qgis, tmp_path):
    run_in_qgis("qgis_process", "plugins", "enable", "geodbscan_qgis")
    arguments = [f"{name.upper()}={value}" for name, value in options.items()]
    process = run_in_qgis(
        "qgis_process",
        "run",
        "geodbscan:cluster",
        "--",
        f"INPUT={source}",
        *arguments,
        "OUTPUT=a.gpkg",
    )
    assert process.returncode == 0, process.stderr
    actual = geodbscan.load(tmp_path / "a.gpkg")
    expected = geodbscan.cluster(source, **options)
    assert actual.points.cluster_id.tolist() == expected.points.cluster_id.tolist()
    assert actual.caption == expected.caption


@pytest.mark.parametrize(
    ("null_model", "method"),
    [("controls", "scan"), ("population", "dbscan"), ("study area", "scan"), ("times", "dbscan")],
)
def test_significance_columns_match_api(null_model, method, run_in_qgis, tmp_path):
    trial = synthetic_data.make_trial(null_model, method, has_cluster=True)
    if "study_area" in trial.options:
        trial.options["study_area"].to_file(tmp_path / "area.gpkg")
        trial.options["study_area"] = tmp_path / "area.gpkg"
    make_point_frame(trial.rows.x, trial.rows.y, synthetic_data.CRS, **trial.rows).to_file(
        tmp_path / "rows.gpkg"
    )
    options = {**trial.options, "metric": "planar", "simulations": 39, "seed": 3, "max_p": 0.5}
    run_in_qgis("qgis_process", "plugins", "enable", "geodbscan_qgis")
    arguments = [f"{name.upper()}={value}" for name, value in options.items()]
    process = run_in_qgis(
        "qgis_process",
        "run",
        "geodbscan:cluster",
        "--",
        "INPUT=rows.gpkg",
        *arguments,
        "OUTPUT=a.gpkg",
    )
    assert process.returncode == 0, process.stderr
    expected = trial.find_clusters(**options)
    columns = ["observed", "expected", "p_value"]
    assert len(expected) > 0
    actual = pyogrio.read_dataframe(tmp_path / "a.gpkg", layer="clusters")
    np.testing.assert_allclose(actual[columns], expected[columns])


def test_settings_report_and_further_layers(run_in_qgis, tmp_path):
    assert run_in_qgis("qgis_process", "plugins", "enable", "geodbscan_qgis").returncode == 0
    earlier_result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10)
    earlier_result.write(tmp_path / "earlier.gpkg")
    process = run_in_qgis(
        *("qgis_process", "--json", "run", "geodbscan:cluster", "--", f"INPUT={SNOW_PATH}"),
        *("SETTINGS=earlier.gpkg", f"NETWORK={STREETS_PATH}", "OUTPUT=a.gpkg"),
        *("REPORT=a.html", "NOUN=death"),
    )
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)["results"]
    assert results["STRETCHES"].endswith("a.gpkg|layername=stretches")
    assert "MOVES" not in results
    assert geodbscan.load(tmp_path / "a.gpkg").settings.min_samples == 10
    assert "<h1>Clusters of deaths</h1>" in (tmp_path / "a.html").read_text("utf-8")
