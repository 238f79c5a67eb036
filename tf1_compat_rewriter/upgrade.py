"""Upgrading files, folders and notebooks."""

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
from tf1_compat_rewriter.programs import graph_mode_edits
from tf1_compat_rewriter.project import Project, Script
from tf1_compat_rewriter.support import first_missing

_NOT_THE_PROJECTS = {"__pycache__", "dist-packages", "node_modules", "site-packages"}


@dataclass
class Change:
    path: Path
    old: str
    new: str
    encoding: str

    def diff(self) -> bytes:
        old, new = (io.BytesIO(text.encode(self.encoding)).readlines() for text in (self.old, self.new))
        name = os.fsencode(self.path)
        lines = difflib.diff_bytes(difflib.unified_diff, old, new, name, name)
        return b"".join(s if s.endswith(b"\n") else s + b"\n\\ No newline at end of file\n" for s in lines)

    def write(self) -> None:
        """Replace the file at once, so that it is never half written. A link to it stays a link."""
        target = self.path.resolve()
        if not os.access(target, os.W_OK):
            raise PermissionError("the file is read-only")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".tf1-compat-") as folder:
            draft = Path(folder, target.name)
            draft.write_bytes(self.new.encode(self.encoding))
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
    read: dict[Path, tuple[documents.Document, Script]] = {}
    for real, path in {path.resolve(): path for root in paths for path in _files(root)}.items():
        result.files += 1
        try:
            document = documents.read(path)
        except documents.Unreadable as error:
            result.unreadable.append(f"{path}:{error}")
        else:
            read[path] = document, Script(real, document.code)

    project = Project(script for _, script in read.values())
    for path, (document, script) in read.items():
        if edits := document.code.import_edits() + graph_mode_edits(project, script):
            result.changes.append(Change(path, document.text, document.edited(edits), document.encoding))
        for line, name in script.uses:
            if missing := first_missing(name):
                result.unsupported.append(f"{path}:{document.place(line)}: {explain(missing, name)}")
    return result


def _files(root: Path) -> Iterator[Path]:
    """`root`, or the code under it. Links, hidden folders and environments are passed over."""
    if not root.exists():
        raise FileNotFoundError(f"{root} does not exist.")
    if not root.is_dir():
        yield root
        return
    for path in sorted(root.iterdir()):
        if path.is_symlink() or path.name.startswith(".") or path.name in _NOT_THE_PROJECTS:
            continue
        if path.is_dir():
            if not any((path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta")):
                yield from _files(path)
        elif path.suffix in documents.MAX_BYTES and path.is_file():
            yield path
