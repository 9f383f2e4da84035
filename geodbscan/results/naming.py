"""The name of each cluster: a user's, or one from a layer, a street or the gazetteer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from geodbscan_resources import GEONAMES_CREDIT

from ..data.arrow import set_null_where
from ..runtime import Progress
from ..settings.edits import list_cuts
from ..settings.user_defined_names import UserDefinedName
from .anchors import anchor_cluster, find_anchored_point
from .change import get_change
from .geometry import compute_center_positions, get_extents, get_member_coordinates
from .names.features import NameLayer, name_clusters_by_street
from .names.reverse_geocoding import reverse_geocode_clusters
from .names.text import TEXT_DTYPE, append_districts, compute_compass_directions, disambiguate_names
from .store import ResultStore, StoredValue


class ClusterNames(NamedTuple):
    texts: pa.Array  # By cluster. Null where the layer is not georeferenced.
    credits: list[str]


@StoredValue
def get_user_name_labels(store: ResultStore, progress: Progress) -> dict[UserDefinedName, int]:
    """Get the label of the cluster that each user-defined name belongs to, or -1."""
    cuts = list_cuts(store.settings.edit)
    points = {
        name: find_anchored_point(store, name.anchor, cuts, progress)
        for name in store.settings.name_at
    }
    return {
        name: -1 if point is None else int(store.labels[point]) for name, point in points.items()
    }


@StoredValue
def get_cluster_names(store: ResultStore, progress: Progress) -> ClusterNames:
    """Get the names. A user-defined one replaces that of its cluster, and changes no other."""
    if not store.cluster_count:
        return ClusterNames(pa.nulls(0, TEXT_DTYPE), [])
    return _apply_user_names(store, _generate_names(store, True, progress), progress)


@StoredValue
def get_coarse_names(store: ResultStore, progress: Progress) -> ClusterNames:
    """Get names that give no street or landmark, and so say no more than a zone does."""
    if not (store.cluster_count and (store.settings.network or store.settings.name_from)):
        return get_cluster_names(store, progress)
    return _apply_user_names(store, _generate_names(store, False, progress), progress)


def _apply_user_names(
    store: ResultStore, generated: ClusterNames, progress: Progress
) -> ClusterNames:
    user_texts = np.full(store.cluster_count + 1, None)
    for name, label in get_user_name_labels(store, progress).items():
        # Clusters that merge keep both their names.
        user_texts[label] = " + ".join(filter(None, (user_texts[label], name.text)))
    user_column = pa.array(user_texts[:-1], TEXT_DTYPE)
    credits = generated.credits if user_column.null_count else []
    return ClusterNames(pc.coalesce(user_column, generated.texts), credits)


def _generate_names(store: ResultStore, uses_streets: bool, progress: Progress) -> ClusterNames:
    """Name clusters for a line or a point, else by reverse geocoding, and add their districts."""
    names, credits = ClusterNames(pa.nulls(store.cluster_count, TEXT_DTYPE), [])
    if uses_streets:
        names, credits = _name_from_layers(store, progress)
    directions = pa.nulls(store.cluster_count, TEXT_DTYPE)
    size_order = np.argsort(-store.members.sizes, kind="stable")
    if names.null_count and store.prepared.is_georeferenced:
        coordinates = get_member_coordinates(store, progress)
        geocoded = reverse_geocode_clusters(
            store.members, coordinates, get_extents(store), progress
        )
        has_no_direction = pc.or_(names.is_valid(), ~geocoded.has_no_bearing)
        names = pc.coalesce(names, geocoded.names)
        lon, lat = compute_center_positions(store, progress)
        directions = set_null_where(
            has_no_direction, compute_compass_directions(names, lon, lat, size_order)
        )
        credits = [*credits, GEONAMES_CREDIT]
    if store.name_layer:
        districts = store.name_layer.name_districts(
            store.prepared, store.labels, store.cluster_count
        )
        names = append_districts(names, districts)
    return ClusterNames(disambiguate_names(names, directions, size_order), credits)


def _name_from_layers(store: ResultStore, progress: Progress) -> ClusterNames:
    extents = get_extents(store, progress)
    if store.name_layer:
        names = store.name_layer.name_by_nearest(store.prepared, extents).texts
        if not names.null_count:
            return ClusterNames(names, [])
    distance = store.input.distance
    street_layer = None if store.saved else distance.load_reference_layer(progress)
    if street_layer is None:
        return ClusterNames(pa.nulls(store.cluster_count, TEXT_DTYPE), [])
    street_rows = store.input.search.match_reference_rows(progress)
    assert street_rows is not None
    names = name_clusters_by_street(street_layer, street_rows, store.labels, store.cluster_count)
    if named_lines := NameLayer.from_named_lines(street_layer):
        names = named_lines.name_by_nearest(store.prepared, extents, names).texts
    return ClusterNames(names, distance.credits)


def anchor_user_name(
    store: ResultStore, label: int, text: str, progress: Progress
) -> UserDefinedName:
    """Build a user-defined name with `text`, anchored to the cluster `label`."""
    return UserDefinedName(anchor_cluster(store, label, progress), text.strip())


def inherit_user_names(store: ResultStore, progress: Progress) -> ResultStore:
    """Move each previous user-defined name to its cluster's successor, unless that has one."""
    if not (store.previous and store.previous.settings.name_at):
        return store
    successors = get_change(store, progress).successors
    labels = get_user_name_labels(store, progress)
    previous_labels = get_user_name_labels(store.previous, progress)
    renamed_labels = {label for name, label in labels.items() if name not in previous_labels}
    names = list(store.settings.name_at)
    for name, previous_label in previous_labels.items():
        successor = int(successors[previous_label]) if previous_label >= 0 else -1
        if successor < 0 or labels.get(name) == successor:
            continue
        if name in names:
            names.remove(name)
        if successor not in renamed_labels:
            names.append(anchor_user_name(store, successor, name.text, progress))
    if tuple(names) == store.settings.name_at:
        return store
    return replace(store, settings=replace(store.settings, name_at=tuple(names)))
