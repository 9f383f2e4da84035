"""The commands that cluster and write: `cluster` and `run`."""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..data.columns import SIGNIFICANCE_LEVEL
from ..errors import DataError, SettingError
from ..formatting import (
    format_count,
    format_message,
)
from ..read.layer_files import list_layer_files
from ..runtime import Progress
from ..runtime.worker import WorkerProcess
from ..settings.layers import LayerReference
from ..settings.report_options import ReportOptions
from ..write.output_file import AtomicOutputFile
from ..write.registry import OUTPUT_FORMATS, REPORT_FORMATS, TABLE_FORMATS
from ..write.transaction import OutputTransaction
from .job_runner import get_option_formatter
from .jobs import CommandOutput, create_pipeline, format_counts

if TYPE_CHECKING:
    from ..project.state import ProjectState
    from ..read.option_inheritance import RunOptions
    from ..result import Result

_WORKER_THRESHOLD_BYTES = 4_000_000


class ExtraOutputs(NamedTuple):
    """The optional table and report that `run_cluster` writes in addition to its output."""

    table_path: Path | None
    report_path: Path | None
    report_layers: list[str]
    report_options: ReportOptions = ReportOptions()
    project: ProjectState | None = None  # Gives the report its style and layers.

    def list_report_layer_files(self) -> list[Path]:
        """List the files of the `--show` layers. Raise `DataError` if one is missing."""
        references = [*map(LayerReference.parse, self.report_layers)]
        for reference in references:
            if not reference.exists:
                raise DataError(f"--show: there is no file {reference.path}: check its name.")
        if self.project:
            references += (LayerReference(str(path)) for path in self.project.list_paths())
        return [file for reference in references for file in list_layer_files(reference)]


class _OutputTargets(NamedTuple):
    output: AtomicOutputFile
    table: AtomicOutputFile | None
    report: AtomicOutputFile | None


def _create_targets(
    output: Path,
    extra_outputs: ExtraOutputs,
    overwrite: bool,
    inputs: list[Path],
    transaction: OutputTransaction | None = None,
) -> _OutputTargets:
    """Check that each output may be written, and that none replaces one of `inputs`."""
    inputs = [*inputs, *extra_outputs.list_report_layer_files()]
    create_target = partial(
        AtomicOutputFile, overwrite=overwrite, inputs=inputs, transaction=transaction
    )
    targets = _OutputTargets(
        create_target(output),
        create_target(extra_outputs.table_path, suffixes=TABLE_FORMATS)
        if extra_outputs.table_path
        else None,
        create_target(extra_outputs.report_path, suffixes=REPORT_FORMATS)
        if extra_outputs.report_path
        else None,
    )
    if targets.table and targets.table.path == targets.output.path:
        raise SettingError("--table and --output must be different files.")
    return targets


def _exceeds_worker_threshold(inputs: list[Path]) -> bool:
    return sum(path.stat().st_size for path in inputs if path.is_file()) > _WORKER_THRESHOLD_BYTES


def run_cluster(
    inputs: list[Path],
    output: Path,
    extra_outputs: ExtraOutputs,
    overwrite: bool,
    options: dict[str, Any],
    progress: Progress,
) -> CommandOutput:
    """Cluster `inputs`, and write `output` and `extra_outputs` in one transaction."""
    from ..read.option_inheritance import resolve_run_options

    extra_outputs = extra_outputs._replace(report_options=ReportOptions.from_mapping(options))
    flags = [option.flag for option, _ in extra_outputs.report_options.iter_non_default()]
    flags += ["--show"] if extra_outputs.report_layers else []
    if extra_outputs.table_path or output.suffix.lower() == ".kmz":
        flags = [flag for flag in flags if flag != "--suppress-below"]
    if flags and not extra_outputs.report_path:
        alternatives = ", --table or a .kmz" if flags[0] == "--suppress-below" else ""
        raise SettingError(f"{flags[0]} needs --report{alternatives}.")
    run_options = resolve_run_options(options)
    return _cluster_and_write(inputs, output, extra_outputs, overwrite, run_options, progress)


def run_project(
    project_path: Path,
    inputs: list[Path],
    output: Path,
    extra_outputs: ExtraOutputs,
    previous: str | None,
    allows_outside: bool,
    overwrite: bool,
    progress: Progress,
) -> CommandOutput:
    """Run a project on `inputs`, or without any on its own data."""
    from ..project.files import read_project
    from ..project.runs import build_run_options, check_project_paths

    project = read_project(project_path.expanduser())
    state = project.state
    if previous is not None:
        state = replace(state, settings=state.settings.with_changes(previous=previous))
    if not extra_outputs.report_path:
        state = replace(
            state, overlays=(), report=ReportOptions(suppress_below=state.report.suppress_below)
        )
    state = replace(state, inputs=tuple(inputs) or state.inputs)
    project = project._replace(state=state)
    named_paths = [*inputs, *([LayerReference(previous).path] if previous else [])]
    check_project_paths(project, project_path, named_paths, allows_outside)
    run_options = build_run_options(project, project_path, inputs)
    extra_outputs = extra_outputs._replace(report_options=state.report, project=state)
    return _cluster_and_write(
        list(state.inputs), output, extra_outputs, overwrite, run_options, progress
    )


def _cluster_and_write(
    inputs: list[Path],
    output: Path,
    extra_outputs: ExtraOutputs,
    overwrite: bool,
    run_options: RunOptions,
    progress: Progress,
) -> CommandOutput:
    # Validate the targets before clustering, and again once the files inside directories are known.
    targets = _create_targets(
        output, extra_outputs, overwrite, [*inputs, *run_options.list_input_files()]
    )
    output_format = OUTPUT_FORMATS[targets.output.suffix]
    needs_worker = output_format.writer_name and _exceeds_worker_threshold(inputs)
    export_worker = WorkerProcess("geodbscan.write.export") if needs_worker else None
    with OutputTransaction() as transaction, export_worker or contextlib.nullcontext():
        pipeline = create_pipeline(partial(run_options.read_input, inputs, progress), progress)
        result = pipeline.run_request(run_options, progress)
        from ..results.p_values import get_p_values
        from ..write.export import export_output

        target, table, report = _create_targets(
            output, extra_outputs, overwrite, result.input_files, transaction
        )
        get_p_values(result.store, progress)
        threshold = extra_outputs.report_options.suppress_below
        # As in the app's export: next week's comparison needs every row.
        saved_result = result.without_top() if extra_outputs.project else result
        export_notices = export_output(
            target,
            saved_result.build_output(target.suffix, progress, threshold),
            progress,
            export_worker,
        )
        if threshold and target.suffix not in (".kmz", ".gpkg"):
            export_notices.append(f"{target.path.name} holds every row: do not publish it.")
        if table:
            result.export_table(table, progress, threshold)
        if report:
            progress.begin_stage(f"Writing {report.path.name}")
            report_layers = map(LayerReference.parse, extra_outputs.report_layers)
            result.export_report(
                report, extra_outputs.report_options, report_layers, progress, extra_outputs.project
            )
        progress.raise_if_cancelled()
    return _summarize_run(result, saved_result.is_selection, output, export_notices, progress)


def _summarize_run(
    result: Result, is_selection: bool, output: Path, export_notices: list[str], progress: Progress
) -> CommandOutput:
    from ..report import news
    from ..results.naming import get_cluster_names

    settings = result.settings
    summary = result.summary(get_option_formatter())
    summary["notices"] += [
        format_message(notice, get_option_formatter()) for notice in export_notices
    ]
    summary["output"] = str(output)
    summary["credits"] = get_cluster_names(result.store, progress).credits
    excluded_text = "".join(
        f", {summary[key]:,} {key}" for key in ("controls", "skipped") if summary[key]
    )
    sentences = [f"{format_count(summary['rows'], 'row')}: {format_counts(result)}{excluded_text}"]
    if "significant" in summary:
        sentences.append(
            f"Clusters with p of {SIGNIFICANCE_LEVEL} or less: {summary['significant']:,}"
        )
    if settings.previous:
        changes_text = news.format_change_counts(result, progress)
        sentences.append(f"Since {settings.previous.path.name}: {changes_text}")
    if backtest := result.get_backtest(progress):
        is_in_meters = result.store.prepared.is_georeferenced
        sentences.append(news.describe_backtest(backtest, settings, is_in_meters).removesuffix("."))
    saved_count = result.compute_keep_mask(progress).sum()
    subset_text = f" the top {saved_count:,} to" if is_selection else ""
    sentences += [f"Wrote{subset_text} {output}", *summary["credits"]]
    return CommandOutput(summary, ". ".join(sentences) + ".")
