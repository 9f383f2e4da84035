"""Registration of the algorithm in the Processing toolbox."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .algorithm import ClusterAlgorithm


class GeodbscanProvider(QgsProcessingProvider):  # type: ignore[misc]
    def id(self) -> str:
        return "geodbscan"

    def name(self) -> str:
        return "geodbscan"

    def icon(self) -> Any:
        return QIcon(str(Path(__file__).with_name("icon.svg")))

    def loadAlgorithms(self) -> None:
        self.addAlgorithm(ClusterAlgorithm())


class Plugin:
    def __init__(self) -> None:
        self._provider: GeodbscanProvider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = GeodbscanProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        QgsApplication.processingRegistry().removeProvider(self._provider)
        self._provider = None
