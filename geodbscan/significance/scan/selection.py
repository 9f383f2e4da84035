"""From overlapping candidate zones to disjoint clusters."""

import math

import numpy as np

from ...data.arrays import Float64Array, Int32Array
from ...engine.network.graph import argsort_stable, compute_key_starts
from ...engine.scan import CandidateZones, ZoneSelection, ZoneTier, select_zones
from ...runtime import Progress
from ..likelihood import score_counts
from .sites import SiteCounts

# Chance gives a zone or so with a score of ln(blocks), and rarely one that is this much higher.
_ZONE_COST_OFFSET = 2.5
_MIN_SCORE_SHARE = 0.8  # Of the best score. A zone above it is listed however weak it is.
_ADJACENT_BLOCK_COUNT = 7  # Of a block's nearest, itself included.


def select_clusters(
    tiers: list[ZoneTier], best_zones: list[CandidateZones], counts: SiteCounts, progress: Progress
) -> tuple[Int32Array, Float64Array]:
    """Select among the `best_zones` of each tier. Return each site's label, and each one's score.

    The score of a cluster that is joined from several zones is that of the strongest.
    """
    log_block_count = math.log(len(tiers[0].neighbors))
    zone_cost = log_block_count + _ZONE_COST_OFFSET
    max_score = max(zones.scores.max() for zones in best_zones)
    min_score = max(min(log_block_count, _MIN_SCORE_SHARE * max_score), 0)
    candidates = [_sort_candidates(zones, min_score) for zones in best_zones]
    site_labels, scores = _select_disjoint_zones(tiers, candidates, zone_cost, progress)
    return _join_adjacent_zones(tiers[0], counts, site_labels, scores, zone_cost)


def _sort_candidates(zones: CandidateZones, min_score: float) -> CandidateZones:
    """Keep the zones above `min_score`, best first."""
    indices = np.flatnonzero(zones.scores > min_score)
    indices = indices[np.argsort(-zones.scores[indices], kind="stable")]
    return CandidateZones._make(column[indices] for column in zones)


def _select_disjoint_zones(
    tiers: list[ZoneTier], candidates: list[CandidateZones], zone_cost: float, progress: Progress
) -> tuple[Int32Array, Float64Array]:
    scores = np.concatenate([zones.scores for zones in candidates])
    selection = ZoneSelection(
        np.full(len(tiers[0].site_blocks), -1, np.int32),
        np.zeros(len(scores), np.bool_),
        scores,
        np.empty(len(scores), np.int64),
        np.empty(len(scores), np.int32),
    )
    for _ in range(2):  # The second pass refills what replaced zones have left free.
        selection.last_rivals.fill(-1)
        first_id = 0
        for tier, zones in zip(tiers, candidates, strict=True):
            progress.raise_if_cancelled()
            block_sites = argsort_stable(tier.site_blocks)
            block_starts = compute_key_starts(tier.site_blocks, len(tier.block_expected))
            select_zones(tier, block_sites, block_starts, zones, first_id, zone_cost, selection)
            first_id += len(zones.scores)
    is_selected = selection.is_selected
    labels = np.append(np.where(is_selected, np.cumsum(is_selected) - 1, -1), -1)
    return labels.astype(np.int32)[selection.site_owners], scores[is_selected]


def _join_adjacent_zones(
    tier: ZoneTier,
    counts: SiteCounts,
    site_labels: Int32Array,
    scores: Float64Array,
    zone_cost: float,
) -> tuple[Int32Array, Float64Array]:
    """Join a strong zone with each that it touches, if one risk fits both about as well as two.

    Labels are ordered by the strongest part of each cluster.
    """
    observed, expected, case_totals, llr, _ = counts.score_zones(site_labels)
    case_shares = np.zeros(len(scores) + 1)
    case_shares[site_labels] = counts.case_shares[counts.groups]
    llr = llr.copy()
    roots = np.arange(len(scores))
    for pair in _find_adjacent_pairs(tier, site_labels, scores):
        first, second = sorted(roots[pair], key=lambda label: -scores[label])
        if first == second or scores[first] < zone_cost:
            continue
        union = score_counts(
            observed[[first]] + observed[second],
            expected[[first]] + expected[second],
            case_totals[[first]],
            case_shares[[first]],
        )
        parts_llr = llr[[first, second]]
        if union.llr[0] > max(parts_llr.max(), parts_llr.sum() - zone_cost):
            roots[roots == second] = first
            observed[first] = union.observed[0]
            expected[first] = union.expected[0]
            llr[first] = union.llr[0]
    kept_labels = np.unique(roots)
    kept_labels = kept_labels[np.argsort(-scores[kept_labels], kind="stable")]
    new_labels = np.empty(len(scores), np.int32)
    new_labels[kept_labels] = np.arange(len(kept_labels))
    return np.append(new_labels[roots], np.int32(-1))[site_labels], scores[kept_labels]


def _find_adjacent_pairs(
    tier: ZoneTier, site_labels: Int32Array, scores: Float64Array
) -> Int32Array:
    """Find the labels (pairs, 2) of zones with neighboring blocks, the strongest pair first."""
    block_labels = np.full(len(tier.block_expected), -1, np.int32)
    np.maximum.at(block_labels, tier.site_blocks, site_labels)
    blocks = np.flatnonzero(block_labels[: len(tier.neighbors)] >= 0)
    neighbor_labels = block_labels[tier.neighbors[blocks, :_ADJACENT_BLOCK_COUNT]]
    labels = np.broadcast_to(block_labels[blocks, None], neighbor_labels.shape)
    is_boundary = (neighbor_labels >= 0) & (neighbor_labels != labels)
    pairs = np.column_stack([labels[is_boundary], neighbor_labels[is_boundary]])
    pairs = np.unique(np.sort(pairs), axis=0)
    sorted_pairs: Int32Array = pairs[np.argsort(-scores[pairs].sum(axis=1), kind="stable")]
    return sorted_pairs
