"""The backtest panel."""

from functools import partial

from PySide6.QtWidgets import QWidget

from geodbscan.report.news import describe_backtest

from ..state.document import Document
from ..widgets.factories import create_hbox, create_label, create_vbox
from ..widgets.painted_charts import PaintedChart, paint_backtest_curves


class BacktestPanel(QWidget):
    """What the clusters caught of the held-out rows, in words and as a curve."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.summary_label = create_label()
        self.summary_label.setFixedWidth(250)
        self.chart = PaintedChart("Later points caught, by area", 90)
        layout = create_hbox(self.summary_label, self.chart)
        layout.setStretch(1, 1)
        self.setLayout(create_vbox(layout, margin=8))
        document.tables_changed.connect(self._update_backtest)
        document.theme_changed.connect(self._update_backtest)

    def _update_backtest(self) -> None:
        document = self._document
        result = document.result
        backtest = document.tables and document.tables.backtest
        if not (result and backtest):
            self.summary_label.setText("Scoring…")
            self.chart.show_chart(None)
            return
        is_in_meters = result.store.prepared.is_georeferenced
        self.summary_label.setText(describe_backtest(backtest, result.settings, is_in_meters))
        self.chart.show_chart(
            partial(paint_backtest_curves, backtest, is_in_meters, document.theme)
        )
