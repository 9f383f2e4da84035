"""The parameters of each stage, resolved from `Settings`. They also serve as cache keys."""

from dataclasses import dataclass
from typing import Self

from .clustering import Settings
from .units import Length


@dataclass(frozen=True)
class DbscanConfig:
    eps: Length
    min_samples: float
    border: str
    min_cluster_size: int
    min_ratio: float  # 0 requires none.
    max_diameter: Length | None

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Resolve `settings`, in which nothing may be left to suggest."""
        assert settings.eps
        assert settings.min_samples
        return cls(
            settings.eps,
            settings.min_samples,
            settings.border,
            settings.min_cluster_size or 1,
            settings.min_ratio or 0.0,
            settings.max_diameter,
        )


@dataclass(frozen=True)
class HdbscanConfig:
    min_samples: int
    min_cluster_size: int
    selects_leaves: bool
    merge_within: Length

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Resolve `settings`, in which nothing may be left to suggest."""
        assert settings.min_samples
        assert settings.min_cluster_size
        return cls(
            int(settings.min_samples),
            settings.min_cluster_size,
            settings.selection == "leaf",
            settings.merge_within or Length(0),
        )
