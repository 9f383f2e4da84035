"""The Qt-free content of reports and the Details panel: sentences, tables and chart data."""
