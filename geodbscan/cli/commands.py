"""The commands and their flags."""

import glob
import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import __version__
from ..settings import ReadOptions, Settings
from ..settings.report_options import ReportOptions
from ..write.registry import OUTPUT_FORMATS
from . import cluster_jobs, jobs
from .flags import add_option_flags
from .job_runner import print_escaped, run_job

app = typer.Typer(
    help="Find clusters and anomalies in geographic points, in real meters.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_INPUT_HELP = "GeoJSON files, shapefiles, GeoPackages, tables or the like."
_OUTPUT_HELP = "; ".join(
    f"{suffix}: {output_format.title}" for suffix, output_format in OUTPUT_FORMATS.items()
)


def _expand_wildcards(inputs: list[Path]) -> list[Path]:
    """Expand * and ? in `inputs`, which Windows shells do not do. Brackets are literal."""
    paths: list[Path] = []
    for path in inputs:
        pattern = str(path.expanduser()).replace("[", "[[]")
        matches = [] if path.exists() else sorted(glob.glob(pattern))  # noqa: PTH207
        paths += [*map(Path, matches)] or [path]
    return paths


InputArgument = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help=_INPUT_HELP, callback=_expand_wildcards)
]
OutputOption = Annotated[Path, typer.Option("--output", "-o", metavar="OUTPUT", help=_OUTPUT_HELP)]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]

_add_read_flags = add_option_flags("Reading", ReadOptions.list_options())


def _build_export_option(metavar: str, help_text: str) -> Any:
    return typer.Option(
        metavar=metavar, help=help_text, rich_help_panel="Handing on", show_default=False
    )


TableOption = Annotated[
    Path | None, _build_export_option("FILE", "Also save the cluster table, as .csv or .xlsx.")
]
ReportOption = Annotated[
    Path | None,
    _build_export_option(
        "FILE", "Also save a report, as .pdf or .html, or its first page as .png."
    ),
]


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print_escaped(f"geodbscan {__version__}")
        raise typer.Exit


_VERSION_OPTION = typer.Option("--version", help="Print the version.", callback=_print_version)


@app.callback()
def _declare_global_options(version: Annotated[bool, _VERSION_OPTION] = False) -> None:
    pass


def _print_outcome(outcome: jobs.CommandOutput, as_json: bool) -> None:
    for prefix, key in (("Note", "notices"), ("Hint", "hints")):
        for line in outcome.summary.get(key, []):
            print_escaped(f"{prefix}: {line}", to_stderr=True)
    print_escaped(json.dumps(outcome.summary) if as_json else outcome.text)


@app.command()
@_add_read_flags
@add_option_flags("Clustering", Settings.list_options())
@add_option_flags("Handing on", ReportOptions.list_options())
def cluster(
    inputs: InputArgument,
    output: OutputOption,
    table: TableOption = None,
    report: ReportOption = None,
    show: Annotated[
        list[str] | None, _build_export_option("LAYER", "A layer to draw on its maps. Repeatable.")
    ] = None,
    settings: Annotated[
        Path | None,
        typer.Option(
            metavar="RESULT",
            help="Take the settings, filter and reading options of an earlier result. Other flags "
            "override them, and an empty value clears one.",
        ),
    ] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Cluster a layer and save the result."""
    raw_values = {name: value for name, value in options.items() if value is not False}
    extra_outputs = cluster_jobs.ExtraOutputs(table, report, show or [])
    job = partial(
        cluster_jobs.run_cluster,
        inputs,
        output,
        extra_outputs,
        overwrite,
        raw_values | {"settings": settings},
    )
    _print_outcome(run_job(job), as_json)


@app.command()
def run(
    project: Annotated[
        Path, typer.Argument(metavar="PROJECT", help="A .geodbscan file from the app.")
    ],
    output: OutputOption,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT...]", help="New data, in place of the project's own."),
    ] = None,
    table: TableOption = None,
    report: ReportOption = None,
    previous: Annotated[
        str | None,
        typer.Option(metavar="RESULT", help="An earlier result to compare with, or '' for none."),
    ] = None,
    allow_outside: Annotated[
        bool,
        typer.Option("--allow-outside", help="Let the project read outside its own directory."),
    ] = False,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Run a saved project, with its filters, names, edits, style and report options."""
    job = partial(
        cluster_jobs.run_project,
        project,
        _expand_wildcards(inputs or []),
        output,
        cluster_jobs.ExtraOutputs(table, report, []),
        previous,
        allow_outside,
        overwrite,
    )
    _print_outcome(run_job(job), as_json)


@app.command()
@_add_read_flags
@add_option_flags("Clustering", map(Settings.get_option, ("population_layer", "network")))
def assign(
    result: Annotated[Path, typer.Argument(metavar="RESULT", help="A GeoPackage from cluster.")],
    inputs: InputArgument,
    output: OutputOption,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Label new points by the clusters of a saved result."""
    raw_values = {name: None if value is False else value for name, value in options.items()}
    _print_outcome(
        run_job(partial(jobs.run_assign, result, inputs, output, overwrite, raw_values)), as_json
    )


@app.command()
@_add_read_flags
@add_option_flags(
    "Clustering",
    [
        option
        for option in Settings.list_options()
        if option.affects_points or option.name == "min_samples"
    ],
)
def suggest(inputs: InputArgument, as_json: JsonFlag = False, **options: Any) -> None:
    """Suggest a radius and a minimum, for broad regions and for tight hot spots."""
    _print_outcome(run_job(partial(jobs.run_suggest, inputs, options)), as_json)


@app.command()
@_add_read_flags
def info(inputs: InputArgument, as_json: JsonFlag = False, **options: Any) -> None:
    """Show how a file is read: its rows, coordinate system, extent and columns."""
    _print_outcome(run_job(partial(jobs.run_info, inputs, options)), as_json)


@app.command("qgis-plugin")
def qgis_plugin(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE.zip", help="The zip to write.")
    ],
    overwrite: OverwriteFlag = False,
) -> None:
    """Write a plugin that puts this installation in QGIS's Processing toolbox."""
    from ..write.plugin import INSTALL_INSTRUCTIONS, write_plugin

    run_job(lambda _: write_plugin(output, overwrite))
    print_escaped(f"Wrote {output}. {INSTALL_INSTRUCTIONS}")
