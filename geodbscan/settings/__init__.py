"""Option declarations. They import no heavy library, so that `--help` and the app start fast."""

from .clustering import Settings
from .reading import ALL_LAYERS, ReadOptions
from .summary import SummarySpec
from .units import Duration, Length

__all__ = ["ALL_LAYERS", "Duration", "Length", "ReadOptions", "Settings", "SummarySpec"]
