"""Builders of a report's context and model, and readers of its files."""

import pypdf

from geodbscan.report.context import ReportContext
from geodbscan.report.model import build_report_model
from geodbscan.report.tables import build_result_tables
from geodbscan.runtime import Progress
from geodbscan.settings.report_options import ReportOptions


def build_context(result, street_layers=(), **options):
    tables = build_result_tables(result, Progress())
    options = ReportOptions.from_mapping(options)
    return ReportContext(result, tables, options, street_layers, Progress())


def build_model(result, street_layers=(), **options):
    return build_report_model(build_context(result, street_layers, **options))


def extract_page_texts(path):
    return [" ".join(page.extract_text().split()) for page in pypdf.PdfReader(path).pages]
