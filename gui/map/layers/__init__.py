"""The map layers, one module each, and their drawing order."""

from ..render_context import MapLayer
from .base_map import BaseMap
from .controls import ControlDots
from .gone_clusters import GoneClusterOutlines
from .heatmap import Heatmap
from .labels import ClusterLabels
from .moves import MoveLines
from .outlines import ClusterOutlines
from .overlays import OverlayLabels, OverlaysAbove, OverlaysBelow
from .points import PointDots, SelectedRows
from .roads import ClusterRoads
from .symbols import ClusterSymbols
from .towns import TownNames
from .user_basemap import UserBasemap

# Street map tiles are painted over these.
BACKGROUND_LAYERS: tuple[type[MapLayer], ...] = (BaseMap, UserBasemap)
FOREGROUND_LAYERS: tuple[type[MapLayer], ...] = (
    OverlaysBelow,  # Must be first: it overwrites the whole image.
    ControlDots,
    Heatmap,
    ClusterOutlines,
    ClusterRoads,
    PointDots,
    MoveLines,
    ClusterSymbols,
    GoneClusterOutlines,
    OverlaysAbove,
    SelectedRows,
    ClusterLabels,  # Earlier label layers have priority for space.
    OverlayLabels,
    TownNames,
)
