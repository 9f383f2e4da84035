"""The objects of an OpenStreetMap file, in whatever order it stores them."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import osmium

from ...runtime import Progress
from ..limits import check_memory
from ..parse.xml import check_root, check_well_formed
from ..source import build_corrupt_file_error

type Extract = osmium.io.FileBuffer

FORMAT_NAME = "an OpenStreetMap extract"
_FILE_HEADER = re.compile(rb"(?s)\x00\x00\x00.\n\tOSMHeader")
_MEMORY_PER_FILE_BYTE = 6


def read_extracts(path: Path) -> list[Extract]:
    """Read the file at `path`, which may be several extracts one after the other."""
    check_memory(path.name, _MEMORY_PER_FILE_BYTE * path.stat().st_size)
    content = path.read_bytes()
    if path.suffix.lower() == ".osm":
        check_root(path, "osm")
        check_well_formed(path, FORMAT_NAME, content)
        return [osmium.io.FileBuffer(content, "osm")]
    if not _FILE_HEADER.match(content):
        raise build_corrupt_file_error(path, FORMAT_NAME, "it does not start like one")
    starts = [match.start() for match in _FILE_HEADER.finditer(content)]
    ranges = itertools.pairwise([*starts, len(content)])
    return [osmium.io.FileBuffer(content[start:stop], "pbf") for start, stop in ranges]


def iterate_ways(extracts: list[Extract], way_filter: Any, progress: Progress) -> Iterator[Any]:
    """Yield the ways that pass `way_filter`, after a first pass that indexes all nodes."""
    locator = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locator.ignore_errors()
    for extract in extracts:
        with osmium.io.Reader(extract, osmium.osm.NODE) as reader:
            osmium.apply(reader, locator)
    for extract in extracts:
        ways = osmium.FileProcessor(extract, osmium.osm.WAY)
        for way in ways.with_filter(way_filter).with_filter(locator):
            progress.raise_if_cancelled()
            yield way


def iterate_tagged(extracts: list[Extract], kinds: Any, keys: Sequence[str]) -> Iterator[Any]:
    """Yield the objects of `kinds`, such as `osmium.osm.NODE`, that have one of the tag `keys`."""
    for extract in extracts:
        yield from osmium.FileProcessor(extract, kinds).with_filter(osmium.filter.KeyFilter(*keys))
