"""Detection and repair of stray quotes in a text table, which Arrow would parse as quoting."""

import re

import numpy as np

from ...errors import DataError
from ...runtime import Progress, run_in_chunks

_CHUNK_BYTES = 2**19  # Small enough for a chunk's quote offsets to fit in the CPU cache.
_QUOTED_CELL_PATTERN = re.compile(rb'"[^"]*+(?:""[^"]*+)*+"')
_LOCATION_PATTERN = re.compile(rb"\s*(-?\d+([.,]\d+)?\s*$|POINT)")


def repair_quotes(
    input_name: str, body: bytes, delimiter: bytes, column_count: int, line_offset: int
) -> bytes:
    """Remove the padding around quoted cells in `body`, and quote cells such as `"Big" Lake`.

    A quote that is not closed on its line is literal text in tab-separated files, where quoting is
    unusual. In other files it is an error, unless it starts a multiline cell that contains no rows.
    If all quoting follows RFC 4180, only ditto marks that would enclose rows are an error.
    `line_offset` is the number of lines before `body`, for error messages.
    """
    terminators = re.escape(delimiter) + rb"\r\n"
    opening_pattern = re.compile(rb'(?<![^%b]) *(?=")' % terminators)
    closing_pattern = re.compile(rb" *(?![^%b])" % terminators)
    unquoted_pattern = re.compile(rb"[^%b]*" % terminators)
    ditto_pattern = re.compile(rb'(?s)"[%b].*(?<=[%b])"' % (terminators, terminators))
    cell_pattern = rb'(?:%b|[^"%b]*+)' % (_QUOTED_CELL_PATTERN.pattern, terminators)
    rfc_4180_pattern = rb"(?:%b(?:[%b]|\Z))*+" % (cell_pattern, terminators)
    is_rfc_4180 = delimiter != b"\t" and re.fullmatch(rfc_4180_pattern, body)

    def encloses_rows(quoted_cell: re.Match[bytes]) -> bool:
        is_trusted = is_rfc_4180 and not ditto_pattern.fullmatch(quoted_cell[0])
        return not is_trusted and _contains_data_row(quoted_cell, delimiter, column_count)

    chunks = []
    offset = 0
    while opening := opening_pattern.search(body, offset):
        quoted_cell = _QUOTED_CELL_PATTERN.match(body, opening.end())
        closing = quoted_cell and closing_pattern.match(body, quoted_cell.end())
        chunks.append(body[offset : opening.start()])
        if quoted_cell and closing and not encloses_rows(quoted_cell):
            chunks.append(quoted_cell[0])
            offset = closing.end()
            continue
        cell = unquoted_pattern.match(body, opening.end())
        assert cell
        if cell[0].count(b'"') == 1 and delimiter != b"\t":
            line_number = line_offset + len(body[: opening.end() + 1].splitlines())
            raise DataError(
                f"A quotation mark in line {line_number:,} of {input_name} is never closed on its "
                "row: correct that line, or get a whole copy if the file was cut short."
            )
        chunks.append(b'"%b"' % cell[0].replace(b'"', b'""'))
        offset = cell.end()
    return b"".join([*chunks, body[offset:]])


def has_simple_quoting(data: bytes, body_offset: int, delimiter: bytes) -> bool:
    """Check that quotes after `body_offset` only enclose single-line cells, or are escaped."""
    newline = b"\n" if b"\n" in data else b"\r"
    invalid_chunk_offsets = []
    allowed_neighbor_mask = np.zeros(256, np.bool_)
    allowed_neighbor_mask[list(delimiter + b'"\r\n')] = True

    def find_line_start(offset: int) -> int:
        """Find the first line start in `data` at or after the body's byte `offset`."""
        if not offset:
            return body_offset
        return data.find(newline, body_offset + offset - 1) + 1 or len(data)

    def check_chunk(start: int, stop: int) -> None:
        start = find_line_start(start)
        stop = find_line_start(stop)
        chunk = np.frombuffer(data, np.uint8, stop - start, start)
        quote_offsets = np.flatnonzero(chunk == ord('"'))
        line_ends = np.append(np.flatnonzero(chunk == ord(newline)), len(chunk))
        preceding_bytes = chunk.take(quote_offsets[::2] - 1, mode="clip")
        following_bytes = chunk.take(quote_offsets[1::2] + 1, mode="clip")
        has_valid_neighbors = (
            allowed_neighbor_mask.take(preceding_bytes).all()
            and allowed_neighbor_mask.take(following_bytes).all()
        )
        if not has_valid_neighbors or (quote_offsets.searchsorted(line_ends) & 1).any():
            invalid_chunk_offsets.append(start)

    run_in_chunks(check_chunk, len(data) - body_offset, Progress(), _CHUNK_BYTES, _CHUNK_BYTES)
    return not invalid_chunk_offsets


def _contains_data_row(quoted_cell: re.Match[bytes], delimiter: bytes, column_count: int) -> bool:
    """Check whether a continuation line of `quoted_cell` is a complete row with a location."""
    lines = quoted_cell[0].splitlines()[1:]
    if lines:  # The last line continues after the closing quote.
        following_text = quoted_cell.string[quoted_cell.end() : quoted_cell.end() + 65_536]
        lines[-1] += following_text.partition(b"\n")[0].partition(b"\r")[0]
    for line in lines:
        cells = line.split(delimiter)
        enclosed_text = line.partition(b'"')[0]
        coordinate_count = sum(
            2 if b"POINT" in cell else 1 for cell in cells if _LOCATION_PATTERN.match(cell)
        )
        is_complete_row = len(cells) == column_count and coordinate_count >= 2
        if is_complete_row and (delimiter in enclosed_text or not enclosed_text):
            return True
    return False
