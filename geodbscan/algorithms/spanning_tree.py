"""The minimum spanning tree under mutual reachability, by Borůvka's method on any search.

The mutual reachability of two points is max(their distance, their two core distances).
"""

from dataclasses import replace

import numpy as np

from ..data.arrays import AnyArray, BoolArray, Float64Array, Int32Array
from ..engine.edge_lists import unite_edges
from ..engine.radius_query import NeighborPairs
from ..engine.spanning_tree import SpanningTree
from ..engine.union_find import label_sets
from ..neighbors.search import NeighborSearch
from ..runtime import Progress

_LOCAL_RADIUS = 1.25  # Times a point's core distance.
_MIN_LOCAL_SHARE = 0.1  # Of the components. If local queries settle fewer, a global step follows.
_LENGTH_BITS = 32  # Lengths are rounded to these, since equal paths may add up differently.


def build_spanning_tree(
    search: NeighborSearch, min_samples: int, progress: Progress
) -> SpanningTree:
    """Build the tree's edges, shortest first. Parts that no path connects get infinite edges.

    In a core distance, the points at one location count for at most half of `min_samples`.
    """
    _, representatives, location_indices, stack_sizes = np.unique(
        search.compute_location_keys(progress),
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    min_weight = max(min_samples, 2)
    weights = np.minimum(stack_sizes, (min_weight + 1) // 2).astype(np.float64)
    locations = search.subset(representatives)
    locations = locations.with_points(replace(locations.points, weights=weights))
    core_distances = locations.compute_core_distances(min(min_weight, weights.sum()), progress)
    progress.begin_stage("Linking points")
    tree = _BoruvkaForest(locations, core_distances, progress).merge_all_components()
    point_representatives = representatives[location_indices]
    duplicates = np.flatnonzero(point_representatives != np.arange(len(search)))
    duplicate_ends = np.column_stack([point_representatives[duplicates], duplicates])
    ends = np.concatenate([representatives[tree.endpoints], duplicate_ends]).astype(np.int32)
    mantissas, exponents = np.frexp(
        np.append(tree.lengths, core_distances[location_indices[duplicates]])
    )
    lengths = np.ldexp(np.rint(np.ldexp(mantissas, _LENGTH_BITS)), exponents - _LENGTH_BITS)
    order = np.argsort(lengths)
    return SpanningTree(ends[order], lengths[order])


class _BoruvkaForest:
    """Components that each round joins by their shortest outgoing edges."""

    def __init__(
        self, search: NeighborSearch, core_distances: Float64Array, progress: Progress
    ) -> None:
        self._search = search
        self._core_distances = core_distances
        self._progress = progress
        self._indices = np.arange(len(search), dtype=np.int32)
        self._parents = self._indices.copy()
        self._components = self._indices.copy()
        # By point: no outgoing edge from it is shorter; whether a local query could find one.
        self._lower_bounds = core_distances.copy()
        self._is_on_boundary = np.isfinite(core_distances)
        # By component: the shortest outgoing edge that this round has found.
        self._shortest_edges = SpanningTree(np.empty((0, 2), np.int32), np.empty(0))

    def merge_all_components(self) -> SpanningTree:
        """Merge all components, and return the edges of the spanning tree."""
        chunks = [self._shortest_edges]
        while (component_count := int(self._components.max()) + 1) > 1:
            self._shortest_edges = SpanningTree(
                np.zeros((component_count, 2), np.int32), np.full(component_count, np.inf)
            )
            certain_mask = self._search_locally()
            if certain_mask.mean() < _MIN_LOCAL_SHARE:
                certain_mask = self._search_globally()
            if not certain_mask.any():
                certain_mask = self._connect_unreachable()
            chunks.append(self._merge_components(certain_mask))
        return SpanningTree(*map(np.concatenate, zip(*chunks, strict=True)))

    def _search_locally(self) -> BoolArray:
        """Query just past the core distances. Mark the components whose edge is then certain."""
        points = np.flatnonzero(self._is_on_boundary)
        radii = _LOCAL_RADIUS * self._core_distances[points]
        self._is_on_boundary[points] = self._query_outgoing(points, radii) <= radii
        lengths = self._shortest_edges.lengths
        bounds = np.full(len(lengths), np.inf)
        np.minimum.at(bounds, self._components, self._lower_bounds)
        return np.asarray((lengths <= bounds) & np.isfinite(lengths))

    def _search_globally(self) -> BoolArray:
        """Find every component's shortest outgoing edge, and mark those that have one.

        Two components differ in some bit of their numbers, so nearest-target searches over all bits
        give each point's distance to any other component. Few points can then beat the best edge.
        """
        foreign_distances = np.full(len(self._indices), np.inf)
        for bit in range(int(self._components.max()).bit_length()):
            bit_mask = (self._components >> bit & 1).astype(np.bool_)
            for target_mask in (bit_mask, ~bit_mask):
                distances, targets = self._search.find_nearest(target_mask, self._progress)
                np.minimum(foreign_distances, distances, out=foreign_distances)
                points = np.flatnonzero(targets >= 0)
                self._offer_edges(points, targets[points], distances[points])
        np.maximum(self._lower_bounds, foreign_distances, out=self._lower_bounds)
        upper_bounds = self._shortest_edges.lengths[self._components]
        points = np.flatnonzero(self._lower_bounds < upper_bounds)
        self._query_outgoing(points, upper_bounds[points])
        return np.isfinite(self._shortest_edges.lengths)

    def _connect_unreachable(self) -> BoolArray:
        """Connect every component to the first point with an edge of infinite length."""
        self._shortest_edges.endpoints[self._components, 0] = self._indices
        self._shortest_edges.endpoints[:, 1] = 0
        return np.ones(len(self._shortest_edges.lengths), np.bool_)

    def _query_outgoing(self, points: AnyArray, radii: Float64Array) -> Float64Array:
        """Offer the outgoing edges within `radii` of `points`, and return each one's shortest."""
        min_lengths = np.full(len(points), np.inf)

        def offer_pairs(pairs: NeighborPairs) -> None:
            sources = points[pairs.queries]
            is_outgoing = self._components[sources] != self._components[pairs.references]
            lengths = self._offer_edges(
                sources[is_outgoing], pairs.references[is_outgoing], pairs.distances[is_outgoing]
            )
            np.minimum.at(min_lengths, pairs.queries[is_outgoing], lengths)

        self._search.query_radius(
            self._search, points, radii, offer_pairs, self._progress.create_silent_child()
        )
        bounds = np.minimum(min_lengths, radii)
        self._lower_bounds[points] = np.maximum(self._lower_bounds[points], bounds)
        return min_lengths

    def _offer_edges(
        self, sources: AnyArray, targets: Int32Array, distances: Float64Array
    ) -> Float64Array:
        """Update the shortest edge of each source's component. Return the edges' lengths."""
        core_distances = np.maximum(self._core_distances[sources], self._core_distances[targets])
        lengths: Float64Array = np.maximum(distances, core_distances)
        components = self._components[sources]
        np.minimum.at(self._shortest_edges.lengths, components, lengths)
        shortest_indices = np.flatnonzero(lengths == self._shortest_edges.lengths[components])
        self._shortest_edges.endpoints[components[shortest_indices]] = np.column_stack(
            [sources[shortest_indices], targets[shortest_indices]]
        )
        return lengths

    def _merge_components(self, component_mask: BoolArray) -> SpanningTree:
        """Add the shortest edges of the marked components, less those that would close a cycle."""
        ends = self._shortest_edges.endpoints[component_mask]
        sources, targets = ends.T.copy()
        is_new = np.empty(len(ends), np.bool_)
        unite_edges(self._parents, self._indices, sources, targets, is_new)
        all_points = self._indices >= 0
        self._components = label_sets(
            self._parents.copy(), self._indices, all_points, self._progress.create_silent_child()
        )
        return SpanningTree(ends[is_new], self._shortest_edges.lengths[component_mask][is_new])
