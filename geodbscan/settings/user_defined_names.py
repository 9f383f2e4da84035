"""User-defined cluster names: the values of the `name_at` option."""

import contextlib
from typing import NamedTuple

from ..errors import SettingError
from .anchors import ClusterAnchor


class UserDefinedName(NamedTuple):
    """A cluster name that is anchored to a position, so that it survives a change of `eps`.

    >>> UserDefinedName.parse("-87.6,41.75=79th = Cottage Grove").text
    '79th = Cottage Grove'
    """

    anchor: ClusterAnchor
    text: str

    @classmethod
    def parse(cls, raw_value: object) -> UserDefinedName:
        anchor, _, text = str(raw_value).partition("=")
        with contextlib.suppress(ValueError):
            if text.strip():
                return cls(ClusterAnchor.parse(anchor), text.strip())
        raise SettingError(f"write LONGITUDE,LATITUDE=NAME, not {raw_value!r}.")

    def __str__(self) -> str:
        return f"{self.anchor}={self.text}"
