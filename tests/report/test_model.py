"""The Qt-free content of a report."""

import numpy as np

import geodbscan
from tests.factories import SNOW_PATH, make_point_frame
from tests.report.models import build_model


def test_cards_and_ranking_follow_cluster_table():
    result = geodbscan.cluster(SNOW_PATH, eps=30, min_samples=10, top=3)
    model = build_model(result)
    clusters = result.clusters.sort_values("rank")
    assert model.scope == "Top 3 of 6 clusters in 324 points"
    assert [card.label for card in model.cards] == list(clusters["cluster_id"])
    size_index = model.overview.ranking.titles.index("Points")
    assert [int(row[size_index]) for row in model.overview.ranking.rows] == list(clusters["size"])


def test_cards_list_selected_columns_and_coarse_categories():
    rng = np.random.default_rng(0)
    frame = make_point_frame(
        *rng.normal(10, 1e-4, (2, 40)),
        Area=np.arange(40.0),
        kind=["a", "b"] * 20,
        tag_id=["x", "y"] * 20,
        country=["fr"] * 40,
    )
    model = build_model(geodbscan.cluster(frame, eps=100, min_samples=5))
    (card,) = model.cards
    assert [fact.column for fact in card.facts] == ["area_m2", "kind"]
