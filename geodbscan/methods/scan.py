"""The adaptive scan as users meet it. It has no parameter to suggest."""

import numpy as np

from ..data.arrays import Int64Array
from ..hint import Hint
from ..settings import Settings
from ..significance.scan.adaptive_scan import AdaptiveScan
from . import hints
from .method import Method, MethodOutput


class ScanMethod(Method):
    def complete_settings(self) -> Settings:
        return self.requested

    def fit(self) -> MethodOutput:
        model = self.input.null_model
        assert model
        scan = model.cache.get_or_compute(
            "scan", lambda: AdaptiveScan(model.build_scan_sites(self.progress), self.progress)
        )
        clustering, statistics = scan.fit_observed(self.progress)
        keep_mask = clustering.count_members() >= (self.settings.min_cluster_size or 1)
        return MethodOutput(
            clustering.keep_clusters(keep_mask),
            statistics.select_clusters(keep_mask),
            scan,
            zones=scan.zones.keep_clusters(keep_mask) if np.any(keep_mask) else None,
        )

    def find_hint(self, cluster_sizes: Int64Array) -> Hint | None:
        hint = self.prepared.get_cached(hints.suggest_time_of_day)
        return hint or self.input.distance.find_hint(self.progress)

    def format_caption(self) -> str:
        return f"Adaptive scan {self.settings.distance.radius_suffix}".strip()


METHOD = ScanMethod
