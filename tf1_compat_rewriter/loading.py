"""Rewriting a program's modules in memory, as they are imported."""

import ast
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_loader
from pathlib import Path
from types import CodeType
from typing import Any

from tf1_compat_rewriter import children, documents, eager_code, old_calls
from tf1_compat_rewriter.imports import Code, apply
from tf1_compat_rewriter.places import INSTALL_FOLDERS, modern_files
from tf1_compat_rewriter.programs import own_switches
from tf1_compat_rewriter.project import Project, Script
from tf1_compat_rewriter.switches import guard_in_line
from tf1_compat_rewriter.verdicts import Choices, Verdict, Version
from tf1_compat_rewriter.versions import RunningJudge

# These are written for today's TensorFlow, wherever they are installed.
_OURS = {"initkit_cli", "keras_initkit", "keras_initkit_reports", "tf1_compat", "tf1_compat_rewriter"}
_MODERN = {*_OURS, "keras", "libcst", "tensorboard", "tensorflow", "tf_keras"}
_PARENTS_MAIN = "__tf1_main__"  # the name under which a spawned child finds the script
_STDLIB = sysconfig.get_path("stdlib")

choices = Choices()
_judged: dict[Path, tuple[Script, Verdict | None]] = {}  # None for a file that doesn't use TensorFlow
_loaded: dict[str, Version] = {}


def read(path: Path) -> Script:
    """If the file has no code, the error is Python's own, or of its kind."""
    try:
        return Script(path.resolve(), documents.read(path))
    except documents.Unreadable as error:
        cause = error.__cause__
        pythons_own = isinstance(cause, SyntaxError) and cause.lineno
        raise (cause if cause and pythons_own else SyntaxError(f"{path}:{error}")) from None


def judge(start: Script, importer: Version | None = None) -> Project:
    """Decide the version of `start` and of all that it imports. A main program has no `importer`."""
    folders = [Path(folder).resolve() for folder in sys.path if not _is_installed(Path(folder))]
    project = Project([start], roots=folders)
    running = RunningJudge(project, choices, start, importer)
    verdicts = running.verdicts()
    eager_code.set_aside(verdicts, running.evidence)
    for script in project.scripts:
        verdict, loaded = verdicts.get(script), _loaded.get(str(script.path))
        if verdict and loaded and {verdict.version, loaded} == {Version.TF1, Version.TF2}:
            for line, text in running.evidence(script).other_meanings[:1]:
                reason = f"{text}; it is loaded as {loaded.value}, and {start} is of the other version"
                raise _unclear(script, Verdict(Version.UNCLEAR, reason, line))
        _judged[script.path] = script, verdict
        if _is_modern(project, script, verdicts):
            modern_files.add(str(script.path))
        else:
            modern_files.discard(str(script.path))
    return project


def _is_modern(project: Project, script: Script, verdicts: dict[Script, Verdict]) -> bool:
    """Whether it runs today. A file without TensorFlow goes by the nearest files with it that import it."""
    nearest = [script] if script in verdicts else project.importing([script], stop=verdicts.__contains__)
    versions = {verdicts[each].version for each in nearest if each in verdicts}
    return bool(versions) and versions <= {Version.TF2, Version.COMPAT}


def version_of(script: Script) -> Version | None:
    verdict = _judged[script.path][1]
    if verdict and verdict.version is Version.UNCLEAR:
        raise _unclear(script, verdict)
    return verdict.version if verdict else None


def _unclear(script: Script, verdict: Verdict) -> RuntimeError:
    return RuntimeError(
        f"{script.path}:{verdict.line}: TF1 or TF2? {verdict.reason}. "
        "Say which, with --tf1 PATH or --tf2 PATH for `run`, tf1=[PATH] or tf2=[PATH] for `enable`, "
        "or a line `# tf1-compat: tf1` or `tf2` in the file."
    )


def rewritten(path: Path) -> ast.Module:
    """The file's tree: with TF1's imports and calls, unless it is TF2 code.

    Only as the main program does a TF1 file choose graph mode.
    """
    data = path.read_bytes()
    if not any(word in data for word in (b"tensorflow", b"tf1_compat")) and path.resolve() not in _judged:
        tree = ast.parse(data, path)
        old_calls.route(tree)
        return tree
    script = _judged_script(path)
    code, version = script.code, version_of(script)
    if version:
        _loaded[str(script.path)] = version
    edits = [] if script.is_left_alone else code.import_edits()
    guards = [guard_in_line(code, node) for node in own_switches(script)]
    tree = Code(apply(code.text, edits + guards), str(path)).tree
    if version is not Version.TF2:
        old_calls.route(tree, widen=str(script.path) not in modern_files)
    elif _is_in_graph_mode():
        eager_code.guard(tree, script.needs_eager, str(path))
    return tree


def _judged_script(path: Path) -> Script:
    """A file is judged anew if no import statement led to it, or if it was edited for a reload."""
    script = read(path)
    known = _judged.get(script.path)
    if known is None or known[0].code.text != script.code.text:
        _loaded.pop(str(script.path), None)
        judge(script, _importers_version())
    return _judged[script.path][0]


def _importers_version() -> Version:
    """That of the nearest caller which has one. Without any, it is a notebook that has called `enable`."""
    for frame, _ in traceback.walk_stack(None):
        version = _loaded.get(os.path.realpath(frame.f_code.co_filename))
        if version in (Version.TF1, Version.TF2, Version.COMPAT):
            return Version.TF1 if version is Version.TF1 else Version.TF2
    return Version.TF1


def _is_in_graph_mode() -> bool:
    tensorflow = sys.modules.get("tensorflow")
    return tensorflow is not None and not tensorflow.compat.v1.executing_eagerly_outside_functions()


def _is_installed(path: Path) -> bool:
    return not INSTALL_FOLDERS.isdisjoint(path.parts) or path.is_relative_to(_STDLIB)


def compiled(tree: ast.Module, path: Path) -> CodeType:
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(3 * limit)  # Python 3.11 allows source three times the depth that it allows a tree.
    try:
        return compile(tree, path, "exec", dont_inherit=True)
    finally:
        sys.setrecursionlimit(limit)


class Loader(SourceFileLoader):
    """Rewritten code never goes through `__pycache__`, where a plain `python` would find it."""

    def get_code(self, fullname: str) -> CodeType:
        return compiled(rewritten(path := Path(self.path)), path)


class _Finder:
    """Gives `Loader` to the user's own modules, and to the installed packages that they name."""

    def __init__(self) -> None:
        self.packages: set[str] = set()
        self.main_path = ""

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if fullname == _PARENTS_MAIN:
            return spec_from_loader(fullname, Loader(fullname, self.main_path))
        package = fullname.partition(".")[0]
        if package in _MODERN:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next((spec for finder in others if (spec := finder.find_spec(fullname, path, target))), None)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return spec
        if package in self.packages or not _is_installed(Path(spec.loader.path)):
            spec.loader = Loader(fullname, spec.loader.path)
        return spec


_finder = _Finder()


def rewrite_imported_modules(packages: Iterable[str]) -> None:
    """From now on, rewrite the user's own modules, and those of the installed `packages`."""
    _finder.packages.update([packages] if isinstance(packages, str) else packages)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)
    children.prepare_with(_pass_on)


def _pass_on(preparation: children.Preparation) -> None:
    loader = getattr(sys.modules["__main__"], "__loader__", None)
    if isinstance(loader, Loader) and preparation.pop("init_main_from_path", None):
        _finder.main_path = loader.path
        preparation["init_main_from_name"] = _PARENTS_MAIN  # By its path, it would bypass the finder.
    preparation[__name__] = children.Call(_resume, _finder.main_path, _finder.packages, choices, _loaded)


def _resume(main_path: str, packages: set[str], parents_choices: Choices, loaded: dict[str, Version]) -> None:
    """In a child process, take each file for what its parent took it for."""
    _finder.main_path = main_path
    choices.update(parents_choices)
    old = [path for path, version in loaded.items() if version is Version.TF1]
    choices.add(tf1=filter(os.path.exists, old), tf2=filter(os.path.exists, loaded.keys() - old))
    rewrite_imported_modules(packages)
