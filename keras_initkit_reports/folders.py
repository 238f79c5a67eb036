"""Where a `log_dir` lies, and the runs and event files in it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fsspec

from keras_initkit_reports import uploads

SUFFIX = ".initkit"


def resolve(log_dir: str | os.PathLike[str]) -> tuple[Any, str]:
    """The file system of `log_dir`, and its path there."""
    if "://" in (name := os.fspath(log_dir)):
        uploads.wait_for_all()  # An interrupted `fit` may have left some under way.
        filesystem, root = fsspec.core.url_to_fs(name)
        filesystem.invalidate_cache()
        return filesystem, root.rstrip("/") or root
    # fsspec would take a "::" in a folder's name for a chain of URLs.
    return fsspec.filesystem("file"), Path(os.path.abspath(os.path.expanduser(name))).as_posix()


def is_local(filesystem: Any) -> bool:
    return "file" in filesystem.protocol


def listing(filesystem: Any, folder: str, word: str) -> dict[str, int]:
    """The size, by name, of each entry of `folder` with `word` in its name. A missing folder has none."""
    filesystem.invalidate_cache()  # fsspec's own listings never expire.
    try:
        if is_local(filesystem):
            return _local_listing(folder, word)
        entries = filesystem.ls(folder, detail=True)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    sizes = {entry["name"].rstrip("/").rpartition("/")[2]: entry["size"] for entry in entries}
    return {name: size for name, size in sizes.items() if word in name}


def put(filesystem: Any, path: str, data: bytes) -> None:
    """Write a whole file, with any folders that it needs, but never create a bucket."""
    try:
        filesystem.pipe_file(path, data)
    except FileNotFoundError:
        bucket = path.partition("/")[0]  # empty where paths start at a root
        if bucket and not is_local(filesystem) and not filesystem.exists(bucket):
            raise FileNotFoundError(f"there is no bucket {bucket!r}") from None
        filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
        filesystem.pipe_file(path, data)


def event_files(filesystem: Any, folder: str) -> list[str]:
    """The files that a monitor wrote in `folder`, oldest first."""
    names = sorted(listing(filesystem, folder, SUFFIX))
    return [f"{folder}/{name}" for name in names if name.endswith(SUFFIX)]


def with_events(filesystem: Any, root: str) -> list[str]:
    """The folders in or below `root` that hold such files."""
    paths = _local_files(root) if is_local(filesystem) else filesystem.find(root)
    return sorted({path.rpartition("/")[0] for path in paths if path.endswith(SUFFIX)})


def _local_files(root: str) -> Iterator[str]:
    """It follows links, as TensorBoard does, except those that lead back up."""
    for folder, subfolders, names in os.walk(root, followlinks=True):
        yield from (Path(folder, name).as_posix() for name in names)
        above = {parent.resolve() for parent in Path(folder, "name").parents}
        subfolders[:] = [name for name in subfolders if Path(folder, name).resolve() not in above]


def _local_listing(folder: str, word: str) -> dict[str, int]:
    sizes = {}
    for name in os.listdir(folder):
        if word in name:
            with contextlib.suppress(FileNotFoundError):  # Another process has just removed it.
                sizes[name] = os.path.getsize(f"{folder}/{name}")
    return sizes
