"""Manual corrections of clusters: the values of the `edit` option."""

import contextlib
import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..errors import SettingError
from .anchors import ClusterAnchor

type Vertices = tuple[tuple[float, float], ...]  # In the coordinates of a `ClusterAnchor`.


class Cut(NamedTuple):
    """What divides a cluster: one line, whose ends are extended, or the rings of polygons."""

    shape: Literal["line", "polygon"]
    paths: tuple[Vertices, ...]

    @classmethod
    def parse(cls, words: list[str]) -> Cut:
        """Parse "line X,Y ...", or "polygon X,Y ..." once for each ring. Raise `ValueError`."""
        shape = words[0]
        paths = tuple(
            tuple(ClusterAnchor.parse(vertex)[:2] for vertex in path.split())
            for path in " ".join(words).split(shape)[1:]
        )
        vertex_count = min(len(set(path)) for path in paths)
        if shape == "line" and len(paths) == 1 and vertex_count >= 2:
            return cls("line", paths)
        if shape == "polygon" and vertex_count >= 3:
            return cls("polygon", paths)
        raise ValueError(shape)

    def __str__(self) -> str:
        paths = (" ".join(f"{x!r},{y!r}" for x, y in path) for path in self.paths)
        return " ".join(f"{self.shape} {path}" for path in paths)


def list_cuts(edits: Iterable[ClusterEdit]) -> tuple[Cut, ...]:
    return tuple(dict.fromkeys(edit.cut for edit in edits if edit.cut))


class ClusterEdit(NamedTuple):
    """One correction of the clusters at `anchors`.

    >>> str(ClusterEdit.parse("Split 4,52  line 4,51 4.5,53"))
    'split 4.0,52.0 line 4.0,51.0 4.5,53.0'
    """

    operation: Literal["merge", "split", "drop"]
    anchors: tuple[ClusterAnchor, ...]
    cut: Cut | None = None  # Of a split.
    # Of a drop: the ground distance from the anchor within which the cluster lay.
    extent: float = math.inf

    @classmethod
    def parse(cls, raw_value: object) -> ClusterEdit:
        if isinstance(raw_value, cls):
            return raw_value
        operation, *words = str(raw_value).split() or [""]
        with contextlib.suppress(ValueError):
            match operation.lower(), words:
                case "merge", [_, _, *_]:
                    return cls("merge", tuple(map(ClusterAnchor.parse, words)))
                case "split", [anchor, _, *_]:
                    return cls("split", (ClusterAnchor.parse(anchor),), Cut.parse(words[1:]))
                case "drop", [anchor]:
                    return cls("drop", (ClusterAnchor.parse(anchor),))
                case "drop", [anchor, "within", extent] if float(extent) >= 0:
                    return cls("drop", (ClusterAnchor.parse(anchor),), extent=float(extent))
        raise SettingError(
            "write 'merge X,Y X,Y', 'drop X,Y', 'split X,Y line X,Y X,Y' or 'split X,Y polygon X,Y "
            f"X,Y X,Y', not {str(raw_value)[:200]!r}."
        )

    def __str__(self) -> str:
        words: list[object] = [self.operation, *self.anchors]
        if self.cut:
            words.append(self.cut)
        if math.isfinite(self.extent):
            words += ["within", self.extent]
        return " ".join(map(str, words))
