"""Detection of text encodings, and conversion to UTF-8."""

import codecs
from pathlib import Path

import numpy as np

from ...errors import DataError, SettingError
from ...formatting import mention_option
from ..limits import check_memory

_SAMPLE_BYTES = 200_000
# Windows writes its own extensions under the names of these standards.
_WINDOWS_SUPERSETS = {"shift_jis": "cp932", "gb2312": "gbk", "euc_kr": "cp949", "big5": "cp950"}


def resolve_codec_name(encoding: str) -> str:
    """Resolve `encoding` to its canonical codec name, or to that of its Windows superset."""
    try:
        "".encode(encoding)
    except LookupError, ValueError:
        raise SettingError(
            f"{mention_option('encoding')}: {encoding!r} is not a text encoding. Try utf-8, "
            "cp1252, gbk "
            "or shift_jis."
        ) from None
    name = codecs.lookup(encoding).name
    return _WINDOWS_SUPERSETS.get(name, name)


def detect_encoding(data: bytes) -> str:
    """Detect the encoding from a sample at the first non-ASCII byte, where the evidence starts."""
    if data.isascii() and b"\0" not in data[:_SAMPLE_BYTES]:
        return "utf-8"
    import chardet

    non_ascii_offset = int(np.argmax(np.frombuffer(data, np.int8) < 0))
    start = max(non_ascii_offset - 1000, 0) // 4 * 4
    detection = chardet.detect(
        data[start : start + _SAMPLE_BYTES],
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
    )
    return resolve_codec_name(detection["encoding"] or "utf-8")


def describe_guessed_encoding(encoding: str) -> list[str]:
    """Build a notice that `encoding` is a guess, unless it is Unicode, which is certain."""
    if encoding.startswith("utf"):
        return []
    return [
        f"The text seems to be in {encoding}. If letters look wrong, name another "
        f"{mention_option('encoding')}."
    ]


def build_encoding_error(input_name: str, encoding: str) -> DataError:
    """Build the error for a file that cannot be decoded as `encoding`."""
    return DataError(
        f"{input_name} is not {encoding} text throughout: name its encoding with "
        f"{mention_option('encoding')}, such as cp1252, gbk or utf-16."
    ).with_option("encoding")


def read_as_utf8(
    path: Path, requested_encoding: str | None, memory_factor: int
) -> tuple[bytes, str, list[str]]:
    """Read a file as UTF-8 bytes, and also return its original encoding and any notices.

    `memory_factor` is the memory that parsing requires, as a multiple of the file size.
    """
    check_memory(path.name, memory_factor * path.stat().st_size)
    data = path.read_bytes()
    encoding = (
        resolve_codec_name(requested_encoding) if requested_encoding else detect_encoding(data)
    )
    notices = [] if requested_encoding else describe_guessed_encoding(encoding)
    if encoding == "utf-8" and data.isascii():  # ASCII needs no decoding, which avoids a copy.
        return data, encoding, notices
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding, notices
    except UnicodeError:
        raise build_encoding_error(path.name, encoding) from None
