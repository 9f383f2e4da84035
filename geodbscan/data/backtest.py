"""The outcome of a backtest. Field names are the file format."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

type _Amount = Annotated[float, msgspec.Meta(ge=0, le=1e300)]


@dataclass(frozen=True)
class BacktestStep:
    """The totals of the best `cluster_count` clusters."""

    cluster_count: int
    area_km2: _Amount
    hits: int
    grid_hits: _Amount


@dataclass(frozen=True)
class Backtest:
    test_rows: Annotated[int, msgspec.Meta(ge=1)]
    area_basis: Literal["study_area", "within", "convex_hull"]
    basis_area_km2: _Amount
    # Down the ranking, from no cluster to all that are kept.
    steps: Annotated[list[BacktestStep], msgspec.Meta(min_length=1)]

    def summarize(self) -> dict[str, Any]:
        """Build the figures of all kept clusters, as `Result.summary` gives them."""
        total = self.steps[-1]
        hit_rate = total.hits / self.test_rows
        area_share = total.area_km2 / self.basis_area_km2 if self.basis_area_km2 else None
        return {
            "test_rows": self.test_rows,
            "hits": total.hits,
            "hit_rate": hit_rate,
            "area_km2": total.area_km2,
            "area_share": area_share,
            "area_basis": self.area_basis,
            "pai": hit_rate / area_share if area_share else None,
            "grid_hits": round(total.grid_hits),
        }
