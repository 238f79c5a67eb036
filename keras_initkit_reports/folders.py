"""Where a `log_dir` lies, and the runs and event files in it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fsspec

SUFFIX = ".initkit"


def resolve(log_dir: str | os.PathLike[str]) -> tuple[Any, str]:
    """The file system of `log_dir`, and its path there."""
    if "://" in (name := os.fspath(log_dir)):
        return fsspec.url_to_fs(name)
    # fsspec would take a "::" in a folder's name for a chain of URLs.
    return fsspec.filesystem("file"), Path(os.path.abspath(os.path.expanduser(name))).as_posix()


def event_files(filesystem: Any, folder: str) -> list[str]:
    """The files that a monitor wrote in `folder`, oldest first."""
    names = filesystem.ls(folder, detail=False) if filesystem.isdir(folder) else []
    return sorted(name for name in names if name.endswith(SUFFIX))


def with_events(filesystem: Any, root: str) -> list[str]:
    """The folders in or below `root` that hold such files."""
    paths = _local_files(root) if "file" in filesystem.protocol else filesystem.find(root)
    return sorted({path.rpartition("/")[0] for path in paths if path.endswith(SUFFIX)})


def _local_files(root: str) -> Iterator[str]:
    """It follows links, as TensorBoard does, except those that lead back up."""
    for folder, subfolders, names in os.walk(root, followlinks=True):
        yield from (Path(folder, name).as_posix() for name in names)
        above = {parent.resolve() for parent in Path(folder, "name").parents}
        subfolders[:] = [name for name in subfolders if Path(folder, name).resolve() not in above]
