"""Export of exactly the features and fields that QGIS shows, as input for the command."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qgis import core

_BATCH_SIZE = 5000


def prepare_input(
    algorithm: Any, parameters: dict[str, Any], context: Any, feedback: Any, temp_directory: Path
) -> tuple[list[str], int]:
    """Return the command arguments for the INPUT parameter, and its feature count.

    The layer is exported to `temp_directory` unless it is an unmodified GeoPackage table.
    """
    source = algorithm.parameterAsSource(parameters, "INPUT", context)
    if source is None:
        raise core.QgsProcessingException(algorithm.invalidSourceError(parameters, "INPUT"))
    crs = source.sourceCrs()
    flags = []
    if crs.isValid():
        flags.append(f"--crs={crs.authid() if crs.authid().startswith('EPSG:') else crs.toWkt()}")
    layer = algorithm.parameterAsVectorLayer(parameters, "INPUT", context)
    if layer and _is_whole_layer(parameters["INPUT"]):
        stored_table = _find_stored_table(layer)
        if stored_table:
            stored_path, table_name = stored_table
            return [*flags, f"--layer={table_name}", "--", stored_path], source.featureCount()
    stem = re.sub(r"\W+", "_", source.sourceName())[:60]  # A report prints it.
    path = temp_directory / f"{stem or 'layer'}.gpkg"
    return [*flags, "--", str(path)], _write_geopackage(source, path, context, feedback)


def export_auxiliary_layer(source: Any, directory: Path, context: Any, feedback: Any) -> Path:
    """Export `source` to a file named after the layer, since a result records that name."""
    directory.mkdir()
    path = directory / (re.sub(r"[^\w -]", "_", source.sourceName())[:80] + "_layer.gpkg")
    _write_geopackage(source, path, context, feedback)
    return path


def _is_whole_layer(parameter_value: Any) -> bool:
    if not isinstance(parameter_value, core.QgsProcessingFeatureSourceDefinition):
        return True
    is_filtered = parameter_value.featureLimit >= 0 or getattr(
        parameter_value, "filterExpression", ""
    )
    return not (parameter_value.selectedFeaturesOnly or is_filtered)


def _find_stored_table(layer: Any) -> tuple[str, str] | None:
    """Find the path and table name of `layer`, if it is an unmodified GeoPackage table."""
    path, *options = layer.source().split("|")
    provider = layer.dataProvider()
    is_unmodified = (
        layer.providerType() == "ogr"
        and provider.storageType() == "GPKG"
        and path.lower().endswith(".gpkg")
        and Path(path).is_file()
        and len(options) == 1
        and options[0].startswith("layername=")
        and not (layer.isEditable() or layer.subsetString())
        and layer.fields().names() == provider.fields().names()
        and not core.QgsWkbTypes.isCurvedType(layer.wkbType())
    )
    return (path, options[0].removeprefix("layername=")) if is_unmodified else None


def _deduplicate_name(name: str, existing_names: Iterable[str]) -> str:
    """Append a number to `name` if it is in `existing_names`, ignoring case."""
    lowercase_names = {existing_name.lower() for existing_name in existing_names}
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(1)))
    return next(candidate for candidate in candidates if candidate.lower() not in lowercase_names)


def _write_geopackage(source: Any, path: Path, context: Any, feedback: Any) -> int:
    """Write the features of `source` to `path`, and return their count.

    The key and geometry columns get unique names, since GDAL would reuse a field of the same name.
    """
    fields = core.QgsFields()
    for source_field in source.fields():
        field = core.QgsField(source_field)
        field.setName(_deduplicate_name(source_field.name(), fields.names()))
        field.setConstraints(core.QgsFieldConstraints())
        fields.append(field)
    options = core.QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "GPKG"
    options.fileEncoding = "UTF-8"
    options.layerOptions = [
        f"FID={_deduplicate_name('fid', fields.names())}",
        f"GEOMETRY_NAME={_deduplicate_name('geom', fields.names())}",
        "SPATIAL_INDEX=NO",
    ]
    wkb_types = core.QgsWkbTypes
    source_type = source.wkbType()
    # The type Unknown accepts every geometry, but QGIS then drops Z and M.
    if wkb_types.hasZ(source_type) or wkb_types.hasM(source_type):
        geometry_type = wkb_types.linearType(source_type)
    else:
        geometry_type = wkb_types.parseType("Unknown")
    writer = core.QgsVectorFileWriter.create(
        str(path), fields, geometry_type, source.sourceCrs(), context.transformContext(), options
    )
    # An invalid polygon still has a centroid, and must not be dropped or stop the run.
    source_flags = getattr(core.Qgis, "ProcessingFeatureSourceFlag", None)
    skip_checks = (
        source_flags.SkipGeometryValidityChecks
        if source_flags
        else core.QgsProcessingFeatureSource.FlagSkipGeometryValidityChecks
    )
    features = source.getFeatures(core.QgsFeatureRequest(), skip_checks)
    feature_count = 0
    feedback.setProgressText("Handing over the features")
    while not feedback.isCanceled():
        batch = list(itertools.islice(features, _BATCH_SIZE))
        if not batch:
            break
        if core.QgsWkbTypes.flatType(source.wkbType()) != core.QgsWkbTypes.parseType("Point"):
            batch = [*map(_linearize_curves, batch)]
        if writer.hasError() or not writer.addFeatures(batch):
            raise core.QgsProcessingException(
                f"QGIS could not copy the layer: {writer.errorMessage()}"
            )
        feature_count += len(batch)
        feedback.setProgress(100 * feature_count / max(source.featureCount(), feature_count))
    del writer  # Closes the file.
    return feature_count


def _linearize_curves(feature: Any) -> Any:
    geometry = feature.geometry()
    if core.QgsWkbTypes.isCurvedType(geometry.wkbType()):
        geometry.convertToStraightSegment()
        feature.setGeometry(geometry)
    return feature
