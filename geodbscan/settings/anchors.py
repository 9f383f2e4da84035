"""The position by which a name or an edit finds its cluster, whatever the radius."""

import math
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote, unquote


class ClusterAnchor(NamedTuple):
    """A position in a cluster, as the text X,Y[,GROUP[,TIME]], which has no spaces.

    >>> str(ClusterAnchor.parse("4,52,a%2Cb,2024-05-01T10:00"))
    '4.0,52.0,a%2Cb,2024-05-01T10:00:00.000'
    """

    x: float  # Longitude and latitude, if the layer is georeferenced.
    y: float
    group: str | None = None  # `group` and `time` distinguish clusters at the same position.
    time: datetime | None = None  # In UTC.

    @classmethod
    def parse(cls, text: str) -> ClusterAnchor:
        """Parse `text`, or raise `ValueError`."""
        x, y, *qualifiers = text.split(",", 3)
        group = unquote(qualifiers[0]) if qualifiers else None
        time = datetime.fromisoformat(qualifiers[1].strip()) if qualifiers[1:] else None
        if not math.isfinite(float(x) + float(y)) or (time and time.tzinfo):
            raise ValueError(text)
        return cls(float(x), float(y), group, time)

    def __str__(self) -> str:
        parts = [repr(self.x), repr(self.y)]
        if self.group is not None or self.time:
            parts.append(quote(self.group or ""))
        if self.time:
            parts.append(self.time.isoformat("T", "milliseconds"))
        return ",".join(parts)
