"""The Processing algorithm, which runs the command with the options in `installation.json`."""

import json
import tempfile
from pathlib import Path
from typing import Any, ClassVar

from qgis import core

from .command import CommandError, run_command
from .features import export_auxiliary_layer, prepare_input

_INSTALLATION = json.loads(Path(__file__).with_name("installation.json").read_text("utf-8"))
_BASIC_OPTIONS = ("eps", "min_samples")
# In drawing order. Every result has clusters, points and centers.
_OUTPUT_LAYERS = (
    "clusters_gone", "clusters", "stretches", "moves", "points", "centers", "visits", "periods",
)  # fmt: skip


def _get_enum_member(enum_name: str, member_name: str, legacy_class: Any, legacy_name: str) -> Any:
    """Get a member of an enum of `Qgis`, or of `legacy_class` before QGIS 3.36."""
    enum = getattr(core.Qgis, enum_name, None)
    return getattr(enum, member_name) if enum else getattr(legacy_class, legacy_name)


def _create_parameter(option: dict[str, Any]) -> Any:
    """Create the Processing parameter for an `option` of `installation.json`."""
    name = option["name"].upper()
    label = option["label"]
    value_type = option["kind"]
    if value_type == "choice":
        parameter = core.QgsProcessingParameterEnum(
            name, label, option["choices"], False, option["default"], True, True
        )
    elif value_type == "switch":
        parameter = core.QgsProcessingParameterBoolean(name, label, False)
    elif value_type in ("count", "amount", "number"):
        type_name = "Integer" if value_type == "count" else "Double"
        number_type = _get_enum_member(
            "ProcessingNumberParameterType", type_name, core.QgsProcessingParameterNumber, type_name
        )
        parameter = core.QgsProcessingParameterNumber(
            name, label, number_type, optional=True, minValue=0
        )
    elif value_type == "column" and name != "POPULATION":  # Its column has two possible layers.
        layer_parameter = option["of"].upper() or "INPUT"
        parameter = core.QgsProcessingParameterField(
            name, label, None, layer_parameter, optional=True
        )
    elif value_type == "result":
        parameter = core.QgsProcessingParameterFile(name, label, extension="gpkg", optional=True)
    elif value_type == "layer":
        parameter = core.QgsProcessingParameterFeatureSource(name, label, optional=True)
    else:
        hint = f" ({option['blank']})" if option["blank"].startswith("such as") else ""
        if value_type == "list":
            hint = f" ({option['metavar']}; separate several with ;)"
        parameter = core.QgsProcessingParameterString(
            name, label + hint, option["default"] or None, optional=True
        )
    parameter.setHelp(option["help"])
    return parameter if option["name"] in _BASIC_OPTIONS else _mark_advanced(parameter)


def _mark_advanced(parameter: Any) -> Any:
    legacy_class = core.QgsProcessingParameterDefinition
    flag = _get_enum_member("ProcessingParameterFlag", "Advanced", legacy_class, "FlagAdvanced")
    parameter.setFlags(parameter.flags() | flag)
    return parameter


def _format_layer_title(layer: str) -> str:
    return layer.replace("_", " ").capitalize()


def _list_output_layers(path: str) -> list[str]:
    sublayers = core.QgsProviderRegistry.instance().querySublayers(path)
    names = {sublayer.name() for sublayer in sublayers}
    return [layer for layer in _OUTPUT_LAYERS if layer in names]


def _load_on_completion(layer: str, uri: str, context: Any) -> None:
    details = core.QgsProcessingContext.LayerDetails(
        _format_layer_title(layer), context.project(), layer.upper()
    )
    details.forceName = True
    post_processor = _StylePostProcessor()
    _StylePostProcessor.pending_instances.append(post_processor)
    details.setPostProcessor(post_processor)
    if hasattr(details, "layerSortKey"):
        details.layerSortKey = _OUTPUT_LAYERS.index(layer)
    context.addLayerToLoadOnCompletion(uri, details)


class _StylePostProcessor(core.QgsProcessingLayerPostProcessorInterface):  # type: ignore[misc]
    """A post-processor that applies the stored style, which Processing does not load."""

    # QGIS calls these later from C++, which holds no reference to the Python objects.
    pending_instances: ClassVar[list[Any]] = []

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()
        self.pending_instances.remove(self)


class ClusterAlgorithm(core.QgsProcessingAlgorithm):  # type: ignore[misc]
    """The algorithm `geodbscan:cluster`."""

    def name(self) -> str:
        return "cluster"

    def displayName(self) -> str:
        return "Cluster in real meters (DBSCAN, HDBSCAN)"

    def shortHelpString(self) -> str:
        return (
            "Finds clusters and noise with a radius in real meters, in any CRS. The result is one "
            "GeoPackage with styled points, cluster outlines and centers."
        )

    def createInstance(self) -> "ClusterAlgorithm":
        return ClusterAlgorithm()

    def initAlgorithm(self, config: Any = None) -> None:
        any_geometry = _get_enum_member(
            "ProcessingSourceType", "VectorAnyGeometry", core.QgsProcessing, "TypeVectorAnyGeometry"
        )
        self.addParameter(
            core.QgsProcessingParameterFeatureSource("INPUT", "Input layer", [any_geometry])
        )
        for option in (*_INSTALLATION["options"], *_INSTALLATION["report_options"]):
            self.addParameter(_create_parameter(option))
        settings_parameter = core.QgsProcessingParameterFile(
            "SETTINGS", "Settings of an earlier result", extension="gpkg", optional=True
        )
        self.addParameter(_mark_advanced(settings_parameter))
        self.addParameter(
            core.QgsProcessingParameterBoolean(
                "OVERWRITE", "Replace an earlier result in the same file", False
            )
        )
        self.addParameter(
            core.QgsProcessingParameterFileDestination("OUTPUT", "Result", "GeoPackage (*.gpkg)")
        )
        report_filter = "PDF (*.pdf);;Web page (*.html)"
        self.addParameter(
            core.QgsProcessingParameterFileDestination(
                "REPORT", "Report", report_filter, optional=True, createByDefault=False
            )
        )
        for layer in _OUTPUT_LAYERS:
            title = _format_layer_title(layer)
            self.addOutput(core.QgsProcessingOutputVectorLayer(layer.upper(), title))
        self.addOutput(core.QgsProcessingOutputNumber("CLUSTER_COUNT", "Number of clusters"))
        self.addOutput(core.QgsProcessingOutputNumber("NOISE_COUNT", "Number of noise points"))

    def processAlgorithm(
        self, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> dict[str, Any]:
        output = str(Path(self.parameterAsFileOutput(parameters, "OUTPUT", context)).absolute())
        arguments = [
            "cluster",
            f"--output={output}",
            "--json",
            *self._build_flags(parameters, context),
        ]
        report = self.parameterAsFileOutput(parameters, "REPORT", context)
        if report:
            report = str(Path(report).absolute())
            arguments.append(f"--report={report}")
        with tempfile.TemporaryDirectory(
            dir=core.QgsProcessingUtils.tempFolder()
        ) as temp_directory:
            input_arguments, feature_count = prepare_input(
                self, parameters, context, feedback, Path(temp_directory)
            )
            for option in _INSTALLATION["options"]:
                name = option["name"].upper()
                if option["kind"] == "layer" and parameters.get(name):
                    source = self.parameterAsSource(parameters, name, context)
                    if source is None:
                        raise core.QgsProcessingException(self.invalidSourceError(parameters, name))
                    path = export_auxiliary_layer(
                        source, Path(temp_directory, name), context, feedback
                    )
                    arguments.append(f"{option['flag']}={path}")
            if feedback.isCanceled():
                return {}
            try:
                summary = run_command(
                    [*_INSTALLATION["command"], *arguments, *input_arguments], feedback
                )
            except CommandError as error:
                raise core.QgsProcessingException(str(error)) from None
        if summary is None:
            return {}
        for credit in summary["credits"]:
            feedback.pushInfo(credit)
        if summary["input_rows"] != feature_count:
            raise core.QgsProcessingException(
                f"QGIS shows {feature_count:,} features, but geodbscan read "
                f"{summary['input_rows']:,}, so the result is not to be trusted. Export the layer "
                "to a new GeoPackage, and cluster that."
            )
        results = {
            "OUTPUT": output,
            "CLUSTER_COUNT": summary["clusters"],
            "NOISE_COUNT": summary["noise"],
        }
        if report:
            results["REPORT"] = report
        for layer in _list_output_layers(output):
            results[layer.upper()] = f"{output}|layername={layer}"
            if context.project():
                _load_on_completion(layer, results[layer.upper()], context)
        return results

    def _build_flags(self, parameters: dict[str, Any], context: Any) -> list[str]:
        """Build the flags for all `parameters` that are set, other than layers."""
        flags = ["--overwrite"] if self.parameterAsBoolean(parameters, "OVERWRITE", context) else []
        if settings_path := self.parameterAsFile(parameters, "SETTINGS", context):
            flags.append(f"--settings={settings_path}")
        for option in (*_INSTALLATION["options"], *_INSTALLATION["report_options"]):
            name = option["name"].upper()
            flag = option["flag"]
            if option["kind"] == "layer":
                continue
            if option["kind"] == "switch":
                flags += [flag] if self.parameterAsBoolean(parameters, name, context) else []
                continue
            text = self.parameterAsString(parameters, name, context)
            values = (
                [item.strip() for item in text.split(";")] if option["kind"] == "list" else [text]
            )
            flags += [
                f"{flag}={value}" for value in values if value and value != str(option["default"])
            ]
        return flags
