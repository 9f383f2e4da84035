"""The files of second layers, and content hashes that detect changes to them."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

from ..errors import DataError
from ..formatting import mention_option
from ..settings.layers import LayerReference
from ..settings.options import OptionSet
from .registry import find_dataset_parts, is_mapinfo_table, resolve_dataset_path


def list_layer_files(reference: LayerReference) -> list[Path]:
    """List the files that reading `reference` may open, in a stable order."""
    if reference.frame is not None or not reference.exists:
        return []
    path = resolve_dataset_path(reference.path.expanduser().absolute())
    if path.is_dir():
        # A program that has a File Geodatabase open leaves lock files in it.
        return sorted(file for file in path.rglob("*") if file.is_file() and file.suffix != ".lock")
    if path.suffix.lower() in (".shp", ".mif") or is_mapinfo_table(path):
        return [part for _, part in sorted(find_dataset_parts(path).items())]
    return [path]


def list_referenced_files(options: OptionSet) -> list[Path]:
    """List the files of all second layers that `options` name."""
    references = options.get_layer_references().values()
    return [file for reference in references for file in list_layer_files(reference)]


def compute_content_hash(reference: LayerReference) -> str | None:
    """Compute the SHA-256 of the SHA-256 digests of a layer's files, or None if it has none."""
    try:
        digests = [
            _hash_file(file, file.stat().st_mtime_ns, file.stat().st_size)
            for file in list_layer_files(reference)
        ]
    except OSError as error:
        raise DataError(f"{reference.path.name} cannot be read: {error.strerror}.") from None
    return hashlib.sha256(b"".join(digests)).hexdigest() if digests else None


@functools.lru_cache(maxsize=256)
def _hash_file(path: Path, modified_ns: int, size: int) -> bytes:
    """Hash the bytes of `path`. The other arguments only invalidate the cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def compute_layer_hashes(option_sets: Iterable[OptionSet]) -> dict[str, str]:
    """Compute the content hash of each second layer, by option. No later run needs `previous`."""
    hashes = {}
    for options in option_sets:
        for option, reference in options.get_layer_references().items():
            if option == "previous":
                continue
            content_hash = compute_content_hash(reference)
            if content_hash:
                hashes[option] = content_hash
    return hashes


def has_changed(reference: LayerReference) -> bool:
    """Check whether the content hash of `reference` differs from the one stored in a result."""
    if reference.stored_hash is None:
        return False
    return compute_content_hash(reference) not in (None, reference.stored_hash)


def describe_changed_layers(option_sets: Iterable[OptionSet], result_name: str) -> list[str]:
    """Build a notice for each stored second layer whose content has changed."""
    return [
        f"{reference.path.name} has changed since {result_name} was made with it as "
        f"{mention_option(option)}. Clustering uses it as it is now."
        for options in option_sets
        for option, reference in options.get_layer_references().items()
        if has_changed(reference)
    ]


def check_unchanged(reference: LayerReference | None, option: str) -> None:
    """Raise `DataError` if the file of `reference` does not have its stored content hash."""
    if reference and has_changed(reference):
        raise DataError(
            f"The {reference.path.name} beside the result differs from the one that it was made "
            f"with: name the right file with {mention_option(option)}, or this one to use it "
            "anyway."
        )
