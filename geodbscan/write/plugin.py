"""Writer for the QGIS plugin: a zip archive that refers to this installation."""

import json
import sys
import zipfile
from collections.abc import Iterable
from pathlib import Path
from string import Template

from geodbscan_resources import ICON_PATH, RESOURCE_DIRECTORY

from .. import __version__
from ..settings import Settings
from ..settings.options import Option
from ..settings.report_options import ReportOptions
from .output_file import AtomicOutputFile

INSTALL_INSTRUCTIONS = "In QGIS, choose Plugins > Manage and Install Plugins > Install from ZIP."
# By key in installation.json.
_OPTION_ATTRIBUTES = {
    name: name for name in ("name", "flag", "label", "help", "default", "metavar")
} | {"kind": "value_type", "blank": "placeholder", "of": "layer_option"}


def write_plugin(path: Path, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Write the plugin archive to `path`, which must not be one of `inputs`."""
    installation = {
        # -P keeps QGIS's working directory off the module search path.
        "command": [sys.executable, "-P", "-X", "utf8", "-m", "geodbscan"],
        "options": [*map(_describe_option, Settings.list_options())],
        "report_options": [*map(_describe_option, ReportOptions.list_options())],
    }
    source_directory = RESOURCE_DIRECTORY / "qgis_plugin"
    metadata_template = Template((source_directory / "metadata.txt").read_text("utf-8"))
    metadata = metadata_template.substitute(version=__version__)
    with (
        AtomicOutputFile(path, overwrite, inputs, (".zip",)).stage_replacement() as staged_path,
        zipfile.ZipFile(staged_path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for file in (*sorted(source_directory.glob("*.py")), ICON_PATH):
            archive.writestr(f"geodbscan_qgis/{file.name}", file.read_bytes())
        archive.writestr("geodbscan_qgis/metadata.txt", metadata)
        archive.writestr("geodbscan_qgis/installation.json", json.dumps(installation, indent=2))


def _describe_option(option: Option) -> dict[str, object]:
    description = {key: getattr(option, name) for key, name in _OPTION_ATTRIBUTES.items()}
    if option.name == "method":  # Its default depends on the other options.
        description["default"] = None
    return description | {"choices": list(option.choices)}
