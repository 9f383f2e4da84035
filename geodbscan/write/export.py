"""Dispatch of a result's layers to the writer of an output format."""

import contextlib
from importlib import import_module

from ..data.output import OutputContent, OutputLayer
from ..data.result_metadata import ResultMetadata
from ..errors import DataError
from ..runtime import Progress
from ..runtime.worker import WorkerProcess
from .geopackage import write_geopackage
from .output_file import AtomicOutputFile
from .registry import OUTPUT_FORMATS

# Fewer rows are written in less time than a worker takes to start, or a window to seem frozen.
WORKER_THRESHOLD_ROWS = 20_000


def export_output(
    target: AtomicOutputFile,
    output: OutputContent,
    progress: Progress,
    worker: WorkerProcess | None = None,
) -> list[str]:
    """Write `output` in the format of `target`, and return any notices.

    A `worker` that the caller started in advance is used and then terminated.
    """
    layers, build_metadata, row_count, location_columns = output
    output_format = OUTPUT_FORMATS[target.suffix]
    stage = f"Writing {target.path.name}"
    notices = []
    with target.stage_replacement() as path, contextlib.ExitStack() as stack:
        if worker or row_count > WORKER_THRESHOLD_ROWS:
            worker = stack.enter_context(worker or WorkerProcess())
            worker.remove_if_orphaned(path)
        # The other writers hold the GIL, so they use the worker.
        if output_format.writer_name is None:
            write_geopackage(path, layers, build_metadata, stage, progress)
            return []
        module_name, function_name = output_format.writer_name.split(".")
        writer = getattr(import_module(f".{module_name}", __package__), function_name)
        points = next(layers)
        output_layers = [points, *layers] if output_format.has_clusters else [points]
        max_point_count = output_format.max_point_count
        if max_point_count and points.name == "points" and len(points.table) > max_point_count:
            reason = f"{output_format.title} is too slow with over {max_point_count:,}"
            output_layers = output_layers[1:]
            if not output_layers:
                raise DataError(f"{reason} points: write a .gpkg.")
            notices.append(
                f"{target.path.name} leaves out the {len(points.table):,} points, as {reason}."
            )
        content = output_layers if output_format.has_clusters else points
        arguments = path, content, build_metadata(), location_columns
        progress.begin_stage(stage)
        if worker:
            worker.submit(writer, *arguments)
            worker.wait(progress)
        else:
            writer(*arguments, progress)
        progress.report_fraction(1)
    return notices


def export_table(
    target: AtomicOutputFile,
    layers: list[OutputLayer],
    metadata: ResultMetadata,
    progress: Progress,
) -> None:
    """Write the cluster table as Excel or CSV. CSV holds only `layers[0]`, the centers."""
    from .flat import write_csv
    from .table_formatting import build_ranked_table, round_table
    from .workbook import write_workbook

    with target.stage_replacement() as path:
        if target.suffix == ".xlsx":
            write_workbook(path, layers, metadata, (), progress)
        else:
            write_csv(
                path,
                OutputLayer("", round_table(build_ranked_table(layers[0]))),
                None,
                (),
                progress,
            )
