"""Extraction of zip, gzip and bzip2 files into a temporary directory, never beside the input."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

import pyarrow as pa

from ..errors import DataError
from ..runtime import Progress
from .limits import check_memory, check_unpacked_size
from .source import build_corrupt_file_error

_CORRUPT_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a zip file, raising `DataError` if it is corrupt, encrypted or too large."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_unpacked_size(path.name, sum(member.file_size for member in archive.infolist()))
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise DataError(f"{path.name} has a password: unpack it and open what it holds.")
            yield archive
    except (*_CORRUPT_ZIP_ERRORS, UnicodeDecodeError) as error:
        raise build_corrupt_file_error(path, "a zip file", error) from None


def extract_zip(path: Path, directory: Path, progress: Progress) -> None:
    """Extract the zip file at `path` into `directory`, skipping macOS metadata files."""
    with open_zip(path) as archive:
        unpacked_bytes = sum(member.file_size for member in archive.infolist())
        if unpacked_bytes > shutil.disk_usage(directory).free:
            raise DataError(
                f"There is not enough disk space to unpack {path.name} in {directory.parent}."
            )
        for member in archive.infolist():
            progress.raise_if_cancelled()
            parts = PurePosixPath(member.filename).parts
            if not any(part == "__MACOSX" or part.startswith("._") for part in parts):
                archive.extract(member, directory)


def decompress_file(path: Path, directory: Path, progress: Progress) -> Path:
    """Decompress the .gz or .bz2 at `path` into `directory`, and return the new file's path."""
    output_path = directory / path.stem
    codec, format_name = ("gzip", "gzip") if path.suffix.lower() == ".gz" else ("bz2", "bzip2")
    with pa.input_stream(path, compression=codec) as stream, output_path.open("wb") as output_file:
        while True:
            progress.raise_if_cancelled()
            try:
                block = stream.read_buffer(2**23)
            except OSError as error:
                raise build_corrupt_file_error(path, f"a {format_name} file", error) from None
            if not output_file.write(block):
                return output_path
            check_unpacked_size(path.name, output_file.tell())
            check_memory(path.name, 4 * output_file.tell())
