"""Upgrading files, folders and notebooks."""

import contextlib
import difflib
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tf1_compat_rewriter import documents
from tf1_compat_rewriter.advice import explain
from tf1_compat_rewriter.imports import Edit
from tf1_compat_rewriter.project import INSTALL_FOLDERS, Project, Script
from tf1_compat_rewriter.support import first_missing
from tf1_compat_rewriter.switches import graph_mode_edits

_ENVIRONMENT_MARKS = {"conda-meta", "pyvenv.cfg"}


@dataclass
class Change:
    path: Path
    old: str
    new: str
    encoding: str

    def diff(self) -> bytes:
        old, new = (io.BytesIO(text.encode(self.encoding)).readlines() for text in (self.old, self.new))
        name = os.fsencode(self.path) + b"\t" * (" " in str(self.path))  # `patch` reads up to the tab.
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, name, name)
        return b"".join(s if s.endswith(b"\n") else s + b"\n\\ No newline at end of file\n" for s in lines)

    def write(self) -> None:
        """Replace the file at once, so that it is never half written. A link to it stays a link."""
        target = self.path.resolve()
        if not os.access(target, os.W_OK):
            raise PermissionError("the file is read-only")
        if target.read_bytes().decode(self.encoding, "replace") != self.old:
            raise OSError("the file has changed since it was read")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".tf1-compat-") as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(self.new.encode(self.encoding))
            with contextlib.suppress(
                PermissionError, AttributeError
            ):  # It matters to root, and not on Windows.
                os.chown(draft, target.stat().st_uid, target.stat().st_gid)
            shutil.copymode(target, draft)
            draft.replace(target)


@dataclass
class Plan:
    """All that an upgrade would do. Each message starts with its file and line."""

    files: int = 0
    changes: list[Change] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


def plan(paths: Iterable[Path]) -> Plan:
    result = Plan()
    read: dict[Path, tuple[documents.Document, Script, list[Edit]]] = {}
    files = {path.resolve(): path for root in paths for path in _files(root, result.unreadable)}
    result.files = len(files)
    for real, path in files.items():
        try:
            document = documents.read(path)
            with documents.reporting():
                read[path] = document, Script(real, document.code), document.code.import_edits()
            document.code.keep_outline()
        except documents.Unreadable as error:
            result.unreadable.append(f"{path}:{error}")

    project = Project(script for _, script, _ in read.values())
    for path, (document, script, edits) in read.items():
        if edits := edits + graph_mode_edits(project, script):
            result.changes.append(Change(path, document.text, document.edited(edits), document.encoding))
        for line, name in script.uses:
            if missing := first_missing(name):
                result.unsupported.append(f"{path}:{document.place(line)}: {explain(missing, name)}")
    return result


def _files(root: Path, unreadable: list[str]) -> Iterator[Path]:
    """`root`, or the code under it. Links, hidden folders and environments are passed over."""

    def report(error: OSError) -> None:
        unreadable.append(f"{error.filename}: can't be read: {error.strerror}")

    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist.")
    if not root.is_dir():
        yield root
        return
    for folder, folders, names in os.walk(root, onerror=report):
        environment = _ENVIRONMENT_MARKS & {*folders, *names} and Path(folder) != root
        folders[:] = [] if environment else sorted(filter(_is_the_projects, folders))
        for name in [] if environment else sorted(filter(_is_the_projects, names)):
            path = Path(folder, name)
            if path.suffix.lower() in documents.MAX_BYTES and not os.path.islink(path):
                yield path


def _is_the_projects(name: str) -> bool:
    return not name.startswith(".") and name not in {"__pycache__", "node_modules", *INSTALL_FOLDERS}
