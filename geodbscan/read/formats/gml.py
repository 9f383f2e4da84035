"""Reader for GML. Its schema is not read, since that may refer to others on the web."""

from pathlib import Path

from ...data.arrow import build_arrow_table, is_text, list_field_column_pairs
from ...runtime import Progress
from ...settings import ReadOptions
from ..limits import check_memory
from ..parse.type_inference import convert_text_column
from ..parse.xml import check_well_formed
from ..source import RawLayer
from .ogr import isolate_files, read_ogr_dataset

_FORMAT_NAME = "a GML file"


def read_gml(path: Path, options: ReadOptions, progress: Progress) -> list[RawLayer]:
    check_memory(path.name, 4 * path.stat().st_size)
    check_well_formed(path, _FORMAT_NAME, path.read_bytes())
    with isolate_files(_FORMAT_NAME, path) as alias:
        # GDAL's own registry names remote schemas for some national namespaces.
        registry_path = alias.with_suffix(".registry")
        registry_path.write_text("<gml_registry/>")
        open_options = {"DOWNLOAD_SCHEMA": "NO", "REGISTRY": str(registry_path)}
        sources = read_ogr_dataset(alias, _FORMAT_NAME, options.layer, progress, open_options)
    for source in sources:
        source.attributes = build_arrow_table(
            convert_text_column(field.name, column, ".") if is_text(field.type) else (field, column)
            for field, column in list_field_column_pairs(source.attributes)
            if field.name not in ("lowerCorner", "upperCorner")  # Of a feature's envelope.
        )
    return sources
