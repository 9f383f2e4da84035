"""A script for QGIS's Python that prints the minimum time to draw a result at 1600 by 1000.

The first argument is the result file, whose points are drawn. With further files, it also draws
those below the points, and the clusters with their labels.
"""

import sys
import time

from qgis.core import (
    QgsApplication,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsMapRendererParallelJob,
    QgsMapSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize

application = QgsApplication([], False)
application.initQgis()
result_path, *overlay_paths = sys.argv[1:]
centers, points, clusters = (
    QgsVectorLayer(f"{result_path}|layername={name}") for name in ("centers", "points", "clusters")
)
assert points.renderer().type() == "categorizedSymbol"
points.renderer().setUsingSymbolLevels(False)  # The fastest configuration of QGIS.
layers = (
    [centers, points, clusters, *map(QgsVectorLayer, overlay_paths)] if overlay_paths else [points]
)
settings = QgsMapSettings()
settings.setLayers(layers)
settings.setDestinationCrs(points.crs())
settings.setOutputSize(QSize(1600, 1000))
settings.setExtent(points.extent())
scope = QgsExpressionContextUtils.mapSettingsScope(settings)
settings.setExpressionContext(QgsExpressionContext([scope]))
times = []
for _ in range(3):
    start_time = time.perf_counter()
    job = QgsMapRendererParallelJob(settings)
    job.start()
    job.waitForFinished()
    times.append(time.perf_counter() - start_time)
print(min(times))
