"""Names a file that turned out not to be TensorFlow's."""

from pathlib import Path

_FOREIGN = {
    b"PK\x03\x04": "a zip archive",
    b"\x89HDF": "an HDF5 file",
    b"\x1f\x8b": "a gzip archive",
    b"\xff\xfe": "UTF-16 text",
    b"<!DOCTYPE": "a web page",
    b"version https://git-lfs": "a Git LFS pointer (run `git lfs pull`)",
}


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(32)


def foreign_format(path: Path) -> str | None:
    head = first_bytes(path)
    return next((name for start, name in _FOREIGN.items() if head.startswith(start)), None)
