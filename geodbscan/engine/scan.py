"""The kernels of the adaptive scan, which score fixed sequences of nested zones.

The zones do not depend on the cases, so one pass scores `BATCH_SIZE` replicates in SIMD lanes.
Counts are fixed-point integers, which makes every sum exact and the result the same on any CPU.
"""

from typing import NamedTuple

import numpy as np

from ..data.arrays import BoolArray, Float64Array, Int32Array, Int64Array, UInt8Array
from .jit import inline_kernel, kernel, to_int64
from .likelihood import compute_llr, may_exceed_llr

BATCH_SIZE = 64
_MAX_SHARE = 0.25  # Of its group's cases: the most that a zone of several blocks may expect.
_TIE_FACTOR = 1 + 1e-9  # Of zones that differ only by rounding, the first is kept.


class ZoneTier(NamedTuple):
    """The zones of one resolution. They are unions of blocks, and a block is a set of sites.

    A center's first steps are its `neighbors`, and the others are its `reordered` ones. A sequence
    is a range of steps, and each of its prefixes is a zone. The last block is empty padding.
    """

    site_blocks: Int32Array  # By site.
    block_expected: Float64Array  # By block: its expected cases.
    neighbors: Int32Array  # (centers, neighbors): blocks, nearest first.
    reordered: UInt8Array  # (centers, steps): columns of `neighbors`.
    center_groups: Int32Array
    sequences: Int64Array  # (sequences, 2): the start and stop step, the same for all centers.
    min_counts: Float64Array  # By sequence: a zone needs more cases than this.


class ScanTotals(NamedTuple):
    """The parameters of the likelihood."""

    case_totals: Float64Array  # By group.
    case_shares: Float64Array  # By group, as in `compute_llr`.
    count_unit: float  # The cases that a fixed-point count of 1 stands for.


class CandidateZones(NamedTuple):
    """By candidate: the steps `start:stop` of a center."""

    scores: Float64Array
    centers: Int64Array
    starts: Int64Array
    stops: Int64Array


class ZoneSelection(NamedTuple):
    """Disjoint zones. A candidate's id counts the candidates of all tiers."""

    site_owners: Int32Array  # By site: the last selected candidate that holds it, or -1.
    is_selected: BoolArray  # By candidate id.
    scores: Float64Array  # By candidate id.
    last_rivals: Int64Array  # By candidate id: scratch space.
    overlapped: Int32Array  # Scratch space, with an entry for each candidate.


@inline_kernel
def _get_block(tier: ZoneTier, center: int, step: int) -> int:
    neighbor_count = tier.neighbors.shape[1]
    if step < neighbor_count:
        return to_int64(tier.neighbors[center, step])
    return to_int64(tier.neighbors[center, tier.reordered[center, step - neighbor_count]])


@inline_kernel
def _score_zone(
    totals: ScanTotals, group: int, count: int, expected: float, min_score: float
) -> float:
    """Compute the llr of a zone's fixed-point `count`, or 0 if that cannot exceed `min_score`."""
    observed = count * totals.count_unit
    case_total = totals.case_totals[group]
    case_share = totals.case_shares[group]
    if may_exceed_llr(observed, expected, case_total, case_share, min_score):
        return compute_llr(observed, expected, case_total, case_share)
    return 0.0


@kernel
def add_block_counts(
    site_blocks: Int32Array,
    sites: Int64Array,
    site_counts: Int32Array,
    lane: int,
    block_counts: Int32Array,
) -> None:
    """Add the `site_counts` of `sites` to one lane of `block_counts` (blocks, lanes)."""
    for entry in range(len(sites)):
        block_counts[site_blocks[sites[entry]], lane] += site_counts[entry]


@kernel
def raise_max_scores(
    tier: ZoneTier,
    totals: ScanTotals,
    block_counts: Int32Array,
    zone_counts: Int32Array,
    max_scores: Float64Array,
    start: int,
    stop: int,
) -> None:
    """Raise each lane's entry of `max_scores` to its best zone of the centers `start:stop`.

    `block_counts` is (blocks, `BATCH_SIZE`), and `zone_counts` is scratch space by lane.
    """
    for center in range(start, stop):
        group = tier.center_groups[center]
        min_score = np.inf
        for lane in range(BATCH_SIZE):
            min_score = min(min_score, max_scores[lane])
        for sequence in range(len(tier.sequences)):
            min_count = tier.min_counts[sequence] / totals.count_unit
            expected = 0.0
            for lane in range(BATCH_SIZE):
                zone_counts[lane] = 0
            for step in range(tier.sequences[sequence, 0], tier.sequences[sequence, 1]):
                block = _get_block(tier, center, step)
                expected += tier.block_expected[block]
                if step and expected > _MAX_SHARE * totals.case_totals[group]:
                    break
                max_count = np.int32(0)
                for lane in range(BATCH_SIZE):
                    count = np.int32(zone_counts[lane] + block_counts[block, lane])
                    zone_counts[lane] = count
                    max_count = max(max_count, count)
                if max_count <= min_count:
                    continue
                if (
                    _score_zone(totals, group, to_int64(max_count), expected, min_score)
                    <= min_score
                ):
                    continue
                for lane in range(BATCH_SIZE):
                    if zone_counts[lane] <= min_count:
                        continue
                    score = _score_zone(
                        totals, group, zone_counts[lane], expected, max_scores[lane]
                    )
                    max_scores[lane] = max(max_scores[lane], score)


@kernel
def write_best_zones(
    tier: ZoneTier,
    totals: ScanTotals,
    block_counts: Int32Array,
    best_zones: CandidateZones,
    start: int,
    stop: int,
) -> None:
    """Write the best zone of each of the centers `start:stop`. `block_counts` is (blocks, 1).

    The scores of `best_zones` must be initialized to 0.
    """
    for center in range(start, stop):
        group = tier.center_groups[center]
        for sequence in range(len(tier.sequences)):
            min_count = tier.min_counts[sequence] / totals.count_unit
            expected = 0.0
            count = 0
            for step in range(tier.sequences[sequence, 0], tier.sequences[sequence, 1]):
                block = _get_block(tier, center, step)
                expected += tier.block_expected[block]
                if step and expected > _MAX_SHARE * totals.case_totals[group]:
                    break
                count += block_counts[block, 0]
                min_score = best_zones.scores[center] * _TIE_FACTOR
                score = _score_zone(totals, group, count, expected, min_score)
                if score > min_score and count > min_count:
                    best_zones.scores[center] = score
                    best_zones.starts[center] = tier.sequences[sequence, 0]
                    best_zones.stops[center] = step + 1


@kernel
def select_zones(
    tier: ZoneTier,
    block_sites: Int32Array,
    block_starts: Int32Array,
    candidates: CandidateZones,
    first_id: int,
    zone_cost: float,
    selection: ZoneSelection,
) -> None:
    """Offer each of `candidates` to `selection`. Their ids start at `first_id`.

    A candidate replaces the zones that it overlaps if it scores higher than each, and if its score
    less `zone_cost` is at least the sum of theirs. So one zone cannot span distinct hot spots.
    Block `b` has the sites `block_sites[block_starts[b] : block_starts[b + 1]]`.
    """
    for candidate in range(len(candidates.scores)):
        candidate_id = first_id + candidate
        center = candidates.centers[candidate]
        score = candidates.scores[candidate]
        overlap_count = 0
        rival_gain = 0.0
        is_better = True
        step = candidates.starts[candidate]
        while is_better and step < candidates.stops[candidate]:
            block = _get_block(tier, center, step)
            step += 1
            for site in block_sites[block_starts[block] : block_starts[block + 1]]:
                owner = selection.site_owners[site]
                if owner < 0 or not selection.is_selected[owner]:
                    continue
                if selection.last_rivals[owner] != candidate_id:
                    selection.last_rivals[owner] = candidate_id
                    selection.overlapped[overlap_count] = owner
                    overlap_count += 1
                    rival_gain += max(selection.scores[owner] - zone_cost, 0.0)
                    is_better &= score > selection.scores[owner] * _TIE_FACTOR
                    is_better &= max(score - zone_cost, 0.0) >= rival_gain
        if not is_better:
            continue
        for owner in selection.overlapped[:overlap_count]:
            selection.is_selected[owner] = False
        selection.is_selected[candidate_id] = True
        for step in range(candidates.starts[candidate], candidates.stops[candidate]):
            block = _get_block(tier, center, step)
            for site in block_sites[block_starts[block] : block_starts[block + 1]]:
                selection.site_owners[site] = candidate_id
