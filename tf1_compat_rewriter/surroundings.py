"""Finding the files under a folder, and the project around a file."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tf1_compat_rewriter import documents
from tf1_compat_rewriter.places import INSTALL_FOLDERS
from tf1_compat_rewriter.project import Script
from tf1_compat_rewriter.verdicts import Version

_ENVIRONMENT_MARKS = {"conda-meta", "pyvenv.cfg"}
_REQUIREMENTS = ("requirements.txt", "setup.py", "pyproject.toml", "environment.yml")
_TF1_PIN = re.compile(
    r"\btensorflow(?:[-_][cg]pu)?\s*(?:(?:==?|~=|<=?)\s*1\.|(?:>=?\s*[\d.]+\s*,\s*)?<\s*2(?![.\d]*[1-9]))"
)
_TF2_PIN = re.compile(r"\btensorflow(?:[-_][cg]pu)?\s*(?:==?|~=|>=?)\s*2\b")


def files(root: Path, unreadable: list[str]) -> Iterator[Path]:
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


def scripts_around(paths: Iterable[Path], known: Iterable[Script]) -> Iterator[Script]:
    """The other files of the projects that `paths` lie in. They are read as evidence, and never changed."""
    seen = {script.path for script in known}
    folders = {path if path.is_dir() else path.parent for path in map(Path.resolve, paths)}
    for root in sorted({_project_root(folder) or folder for folder in folders}):
        for path in files(root, []) if not _is_shared(root) else sorted(root.glob("*.py")):
            if path not in seen:
                seen.add(path)
                with contextlib.suppress(documents.Unreadable):
                    script = Script(path, documents.read(path))
                    script.code.keep_outline()
                    yield script


def _is_shared(folder: Path) -> bool:
    """Whether it is a place such as / or the home folder, whose subfolders are other projects."""
    return len(folder.parts) <= 2 or Path.home().is_relative_to(folder)


def _project_root(folder: Path) -> Path | None:
    """The repository, or else the nearest folder with requirements, or else the working folder."""
    around = [each for each in (folder, *folder.parents) if not _is_shared(each)]
    if INSTALL_FOLDERS & set(folder.parts):
        return None
    for marks in ([".git"], _REQUIREMENTS):
        for each in around:
            if any(os.path.exists(each / mark) for mark in marks):
                return each
    return Path.cwd() if Path.cwd() in around else None


def pinned_version(folder: Path) -> Version | None:
    """The version of TensorFlow that the nearest requirements ask for."""
    root = _project_root(folder) or folder
    for each in (folder, *folder.parents):
        for name in _REQUIREMENTS if each.is_relative_to(root) else ():
            with contextlib.suppress(OSError):
                text = (each / name).read_text(errors="replace") if (each / name).is_file() else ""
                old, new = _TF1_PIN.search(text), _TF2_PIN.search(text)
                if old or new:
                    return None if old and new else Version.TF1 if old else Version.TF2
    return None
