"""The layout of the printed report: findings, map and table, districts, cards, method, appendix."""

from functools import partial

from PySide6.QtCore import QRectF
from PySide6.QtGui import QFont, QFontDatabase, QFontMetricsF

from geodbscan.report.cards import ClusterCard
from geodbscan.report.model import ReportSection
from geodbscan.report.prose import Appendix
from geodbscan.report.ranking import RankingTable
from geodbscan.runtime import Progress
from geodbscan.settings.report_options import ReportOptions

from ..map.label_placement import truncate_label
from ..map.render_context import Scene
from ..theme import LIGHT_THEME
from ..widgets.painted_charts import paint_backtest_curves
from .charts import CHART_SPACING, CHART_WIDTH, paint_bar_chart, paint_week_chart
from .content import build_model, format_credits
from .figures import Figure, FigureBuilder
from .maps import ReportMaps
from .pages import PagedDocument, PaintCallback, TextBlock, get_default_paper_size, to_html

# In logical pixels.
_CLOSE_UP_WIDTH = 230
_CLOSE_UP_HEIGHT = 186
_BACKTEST_HEIGHT = 150
_MAX_DISTRICT_MAP_HEIGHT = 620
_GUTTER = 14
_COMMAND_FONT_SIZES = range(10, 5, -1)
_MIN_MAP_SHARE = 0.42  # Of a page's height.
_MIN_LANDSCAPE_COLUMNS = 12


class ReportLayout:
    """The `pages` for a `scene` with p-values and tables. Its selection is ignored."""

    def __init__(self, scene: Scene, options: ReportOptions, progress: Progress) -> None:
        progress.begin_stage("Laying out the report")
        model = build_model(scene, options, progress)
        self.model = model
        self._maps = ReportMaps(scene, model, options, True, progress)
        self._figure_builder = FigureBuilder(self._maps, model)
        self.figures: list[Figure] = []
        is_landscape = len(model.overview.ranking.titles) >= _MIN_LANDSCAPE_COLUMNS
        pages = PagedDocument(model.title, options.paper or get_default_paper_size(), is_landscape)
        self.pages = pages

        findings = "".join(f'<p class="finding">{to_html(text)}</p>' for text in model.findings)
        pages.add_text(
            f'<h1>{to_html(model.title)}</h1><p class="faint">{to_html(model.scope)}</p>'
        )
        pages.add_text(findings)
        self._add_section(model.overview)
        for index, section in enumerate(model.districts):
            progress.report_fraction(index / len(model.districts))
            pages.start_page()
            title = f"<h1>{to_html(section.title)}</h1>"
            pages.add_text(f'{title}<p class="finding">{to_html(section.summary)}</p>')
            self._add_section(section)
        if model.districts or len(pages) == 1 or pages.remaining_height < pages.height / 2:
            pages.start_page()
        self._add_backtest()
        for index, card in enumerate(model.cards):
            progress.report_fraction(index / len(model.cards))
            self._add_card(card)
        credits = to_html(format_credits(model, self._maps.credits))
        pages.add_text(
            f"<h2>Method</h2><p>{to_html(model.method)}</p><p>{to_html(model.note)}</p>"
            f'<p class="faint">{credits}</p>'
        )
        if model.appendix:
            self._add_appendix(model.appendix)

    def _add_section(self, section: ReportSection) -> None:
        pages = self.pages
        header, rows = self._format_ranking(section.ranking)
        explanations = " ".join(
            f"<b>{to_html(title)}:</b> {to_html(text)}."
            for title, text in section.ranking.explanations
        )
        summary = section.summary if section is self.model.overview else ""
        paragraphs = [
            to_html(f"{summary} {section.note}".strip()),
            explanations,
            to_html(self.model.disclosure_rule),
        ]
        footer = "".join(f'<p class="faint small">{text}</p>' for text in paragraphs if text)
        table_height = pages.create_table(header, rows).height if rows else 0
        text_height = table_height + TextBlock(footer, pages.width).height + 3 * _GUTTER
        height = max(pages.remaining_height - text_height, _MIN_MAP_SHARE * pages.height)
        if text_height + height > pages.remaining_height + 1 and pages.width > pages.height:
            height = max(pages.remaining_height - _GUTTER, height)  # Only a few rows could follow.
        if section is not self.model.overview:
            height = min(height, _MAX_DISTRICT_MAP_HEIGHT)
        figure = self._figure_builder.build_section_map(section, pages.width, int(height))
        self.figures.append(figure)
        pages.add_block(figure.height, *figure.parts)
        pages.add_table(header, rows)
        if footer:
            pages.add_text(footer)

    def _format_ranking(self, ranking: RankingTable) -> tuple[str, list[str]]:
        """Format the header row and the other rows as HTML."""
        alignments = ["right" if is_numeric else "left" for is_numeric in ranking.is_numeric]

        def format_cells(tag: str, texts: list[str]) -> str:
            vertical_alignment = "bottom" if tag == "th" else "top"
            return "".join(
                f'<{tag} align="{alignment}" class="{alignment}" valign="{vertical_alignment}">'
                f"{to_html(text)}</{tag}>"
                for alignment, text in zip(alignments, texts, strict=True)
            )

        rows: list[str] = []
        for label, texts in zip(ranking.labels, ranking.rows, strict=True):
            symbol = "○" if label in self.model.chance_labels else "●"
            swatch = f'<td width="14" style="color: {self._maps.colors[label]}">{symbol}</td>'
            row_class = "" if len(rows) % 2 else "stripe"
            rows.append(f'<tr class="{row_class}">{swatch}{format_cells("td", texts)}</tr>')
        header_cells = format_cells("th", ranking.titles).replace("<th ", '<th width="46" ', 1)
        return f"<tr><th></th>{header_cells}</tr>", rows

    def _add_backtest(self) -> None:
        model = self.model
        if not model.backtest:
            return
        rect = QRectF(0, 0, self.pages.width, _BACKTEST_HEIGHT)
        text = TextBlock(
            f"<h2>Would it have worked?</h2><p>{to_html(model.backtest_note)}</p>", self.pages.width
        )
        is_in_meters = self._maps.projection.is_georeferenced
        paint_curves = partial(
            paint_backtest_curves,
            model.backtest,
            is_in_meters,
            LIGHT_THEME,
            rect=rect,
            noun=model.noun,
        )
        height = text.height + _BACKTEST_HEIGHT + _GUTTER
        self.pages.add_block(height, (0, 0, text.paint), (0, text.height + 10, paint_curves))

    def _add_card(self, card: ClusterCard) -> None:
        fact_rows = "".join(
            f'<tr><td class="faint" width="92">{to_html(truncate_label(fact.title))}</td>'
            f"<td>{to_html(', '.join(line[:80] for line in fact.text.splitlines()))}</td></tr>"
            for fact in card.facts
        )
        color = self._maps.colors[card.label]
        charts: list[PaintCallback] = []
        if card.chart:
            charts.append(partial(paint_bar_chart, card.chart, color))
        if card.week_grid:
            charts.append(partial(paint_week_chart, card.week_grid.counts, color))
        close_up_width = _CLOSE_UP_WIDTH + (0 if charts else CHART_WIDTH - 40)
        text_left = close_up_width + _GUTTER
        charts_left = self.pages.width - (CHART_WIDTH if charts else -_GUTTER)
        text = TextBlock(
            f"<h2>{to_html(card.title[:120])}</h2>"
            f'<p style="margin-bottom: 5px">{to_html(card.summary)}</p>'
            f'<table cellspacing="0">{fact_rows}</table>',
            charts_left - _GUTTER - text_left,
        )
        close_up = self._figure_builder.build_close_up(card.label, close_up_width, _CLOSE_UP_HEIGHT)
        self.pages.add_block(
            max(text.height, _CLOSE_UP_HEIGHT) + 4,
            (0, 0, close_up),
            (text_left, 0, text.paint),
            *((charts_left, index * CHART_SPACING, chart) for index, chart in enumerate(charts)),
        )

    def _add_appendix(self, appendix: Appendix) -> None:
        """Add the settings and the command, on one page and with no line of it wrapped."""
        setting_rows = "".join(
            f'<tr><td class="faint" width="130">{label}</td><td>{to_html(value)}</td></tr>'
            for label, value in appendix.setting_rows
        )
        family = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
        font = QFont(family)
        for font_size in _COMMAND_FONT_SIZES:
            font.setPixelSize(font_size)
            widths = map(QFontMetricsF(font).horizontalAdvance, appendix.command.splitlines())
            if max(widths) < 0.95 * self.pages.width:
                break
        self.pages.add_text(
            '<h2 style="margin-top: 14px">Appendix: to repeat this result</h2>'
            f'<p class="faint">{to_html(" ".join(appendix.notices))}</p>'
            f'<table cellspacing="0">{setting_rows}</table>'
            f"""<p style="margin-top: 8px; font: {font.pixelSize()}px '{family}'">"""
            f"{to_html(appendix.command)}</p>"
        )
