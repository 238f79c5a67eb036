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

from tf1_compat_rewriter import documents, eager_code, surroundings
from tf1_compat_rewriter.advice import explain
from tf1_compat_rewriter.imports import Edit
from tf1_compat_rewriter.project import Project, Script
from tf1_compat_rewriter.support import first_missing
from tf1_compat_rewriter.switches import graph_mode_edits
from tf1_compat_rewriter.verdicts import Choices, Verdict, Version
from tf1_compat_rewriter.versions import Judge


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
    left_alone: list[str] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)


_LEFT_ALONE = {
    Version.TF2: "is TF2 code",
    Version.COMPAT: "runs on tensorflow.compat.v1 as it is",
    Version.EITHER: "computes the same on both versions",
}


def plan(paths: Iterable[Path], choices: Choices | None = None) -> Plan:
    result, paths = Plan(), list(paths)
    read: dict[Path, tuple[documents.Document, Script, list[Edit]]] = {}
    files = {path.resolve(): path for root in paths for path in surroundings.files(root, result.unreadable)}
    result.files = len(files)
    for real, path in files.items():
        try:
            document = documents.read(path)
            with documents.reporting():
                read[path] = document, Script(real, document), document.code.import_edits()
            document.code.keep_outline()
        except documents.Unreadable as error:
            result.unreadable.append(f"{path}:{error}")

    project = Project(script for _, script, _ in read.values())
    judge = _judge(project, paths, choices or Choices())
    verdicts = judge.verdicts()
    eager_code.set_aside(verdicts, judge.evidence)
    for path, (document, script, edits) in read.items():
        if script.is_left_alone:
            _explain(result, path, script, verdicts[script], would_change=bool(edits))
            continue
        if switches := graph_mode_edits(project, script):
            result.warnings += _eager_modules(project, path, script)
        if edits := edits + switches:
            result.changes.append(Change(path, document.text, document.edited(edits), document.encoding))
        for line, name in dict.fromkeys((use.line, use.name) for use in script.uses):
            if missing := first_missing(name):
                result.unsupported.append(f"{path}:{document.place(line)}: {explain(missing, name)}")
    result.warnings += _not_named(project, judge, verdicts, {script for _, script, _ in read.values()})
    return result


def _not_named(
    project: Project, judge: Judge, verdicts: dict[Script, Verdict], named: set[Script]
) -> Iterator[str]:
    """TF1 modules that the upgraded files import, and that would go on with TF2's meaning."""
    for module in project.imported_by(script for script in named if not script.is_left_alone):
        evidence = judge.evidence(module)
        if module in named or module not in verdicts or evidence.is_upgraded or evidence.borrows_tf:
            continue
        if verdicts[module].version in (Version.TF1, Version.UNCLEAR):
            for line, text in evidence.other_meanings[:1]:
                yield f"{module}:{line}: upgrade this file too, as the others import it, and {text}."


def _judge(project: Project, paths: list[Path], choices: Choices) -> Judge:
    """The rest of the repository is read only where it may have a say."""
    judge = Judge(project, choices)
    if any(map(judge.needs_its_project, project.scripts)):
        others = list(surroundings.scripts_around(paths, known=project.scripts))
        return Judge(Project([*project.scripts, *others]), choices) if others else judge
    return judge


def _explain(result: Plan, path: Path, script: Script, verdict: Verdict, *, would_change: bool) -> None:
    if not would_change:
        return
    place = f"{path}:{script.place(verdict.line)}" if verdict.line else str(path)
    if verdict.version is Version.UNCLEAR:
        result.unclear.append(f"{place}: TF1 or TF2? {verdict.reason}")
    else:
        reason = f" ({verdict.reason})" if verdict.reason else ""
        result.left_alone.append(f"{place}: left alone, as it {_LEFT_ALONE[verdict.version]}{reason}")


def _eager_modules(project: Project, path: Path, program: Script) -> Iterator[str]:
    for module in project.imported_by([program]):
        for line, text in module.needs_eager[:1]:
            yield (
                f"{module}:{line}: this TF2 code needs eager execution for {text}. "
                f"{path} imports it and switches that off, so it must not call this code."
            )
