"""Incremental parsing and validation of XML files."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from ...runtime import Progress
from ..limits import check_memory
from ..source import NotDataError, build_corrupt_file_error

_CHUNK_BYTES = 2**16  # Parsing holds the GIL, so other threads run only between chunks.
_PARSE_ERRORS = (ElementTree.ParseError, expat.ExpatError, ValueError, LookupError)


def check_root(path: Path, root_tag: str) -> None:
    """Raise `DataError` unless the file fits in memory and its root element is `root_tag`."""
    check_memory(path.name, 10 * path.stat().st_size)
    try:
        with path.open("rb") as file:
            _, root = next(ElementTree.iterparse(file, ["start"]))
            actual_tag = root.tag.rpartition("}")[2]
    except _PARSE_ERRORS as error:
        raise build_corrupt_file_error(path, f"a {root_tag.upper()} file", error) from None
    if actual_tag != root_tag:
        raise NotDataError(
            f"{path.name} is XML of the kind <{actual_tag[:40]}>, not {root_tag.upper()}: "
            "convert it."
        )


def parse_xml(
    path: Path, root_tag: str, progress: Progress
) -> Iterator[tuple[ElementTree.Element, bool]]:
    """Parse the file in chunks.

    After each chunk, yields a wrapper element around the root, and whether the tree is complete.
    """
    check_root(path, root_tag)
    file_size = path.stat().st_size
    builder = ElementTree.TreeBuilder()
    wrapper = builder.start("top", {})
    parser = ElementTree.XMLParser(target=builder)
    with path.open("rb") as file:
        while True:
            progress.report_fraction(file.tell() / file_size)
            try:
                chunk = file.read(_CHUNK_BYTES)
                if chunk:
                    parser.feed(chunk)
                else:
                    parser.close()
            except _PARSE_ERRORS as error:
                raise build_corrupt_file_error(path, f"a {root_tag.upper()} file", error) from None
            yield wrapper, not chunk
            if not chunk:
                return


def check_well_formed(path: Path, format_description: str, data: bytes) -> None:
    """Raise `DataError` if `data` is malformed XML, at which GDAL would stop without an error."""
    parser = expat.ParserCreate()
    try:
        for start in range(0, len(data), _CHUNK_BYTES):
            parser.Parse(data[start : start + _CHUNK_BYTES])
        parser.Parse(b"", True)
    except _PARSE_ERRORS as error:
        raise build_corrupt_file_error(path, format_description, error) from None
