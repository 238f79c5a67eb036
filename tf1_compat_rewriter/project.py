"""The files of a program, and which of them import which."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tf1_compat_rewriter import documents, usage
from tf1_compat_rewriter.imports import statements
from tf1_compat_rewriter.resolver import join


def imported_names(node: ast.AST) -> Iterator[str]:
    """Dotted names that may be modules. A relative one starts with its dots."""
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            yield from ("." * level + join(module or "", alias.name) for alias in names)


class Script:
    """What one file imports, and which of TensorFlow's names it uses."""

    def __init__(self, path: Path, document: documents.Document) -> None:
        code = document.code
        self.path, self.code, self.source, self.place = path, code, document.source, document.place
        self.imports = {name for node in statements(code.tree) for name in imported_names(node)}
        mentioned = "tensorflow" in code.text or "tf1_compat" in code.text
        self.uses = usage.uses(code.tree) if mentioned else []
        self.is_left_alone = False
        self._find_eager_needs: Callable[[], list[usage.Mark]] = list

    def __str__(self) -> str:
        here = Path.cwd()
        return str(self.path.relative_to(here) if self.path.is_relative_to(here) else self.path)

    def leave_alone(self, find_eager_needs: Callable[[], list[usage.Mark]] = list) -> None:
        """It goes on with today's TensorFlow, so nothing in it is a reason for graph mode."""
        self.uses, self.is_left_alone, self._find_eager_needs = [], True, find_eager_needs

    @property
    def needs_eager(self) -> list[usage.Mark]:
        """The search is slow, and matters only for the few TF2 files that a TF1 program imports."""
        return self._find_eager_needs()

    def lines_using(self, pattern: re.Pattern[str]) -> list[int]:
        return [use.line for use in self.uses if pattern.match(use.name)]


class Project:
    """Scripts, and the modules beside them that they import."""

    def __init__(self, scripts: Iterable[Script], roots: Iterable[Path] = ()) -> None:
        """`roots` are where Python looks for modules, if that is known."""
        self._roots = set(roots)
        self._scripts: dict[Path, Script | None] = {script.path: script for script in scripts}
        self._stems: dict[str, list[Path]] = defaultdict(list)  # a/b for both a/b.py and a/b/__init__.py
        for path in self._scripts:
            if path.suffix == ".py":
                stem = path.parent if path.stem == "__init__" else path.with_suffix("")
                self._stems[stem.name].append(stem)
        self._find = functools.cache(self._find_modules)
        self._reaching = functools.cache(self._find_reaching)

    def modules(self, importer: Script, names: Iterable[str]) -> set[Script]:
        return {module for name in names for module in self._find(importer.path.parent, name)}

    @property
    def scripts(self) -> list[Script]:
        """Those that were given, and all that they import."""
        return list(self._importers)

    def importers(self, script: Script) -> list[Script]:
        return self._importers[script]

    def importing(
        self, scripts: Iterable[Script], stop: Callable[[Script], bool] | None = None
    ) -> list[Script]:
        """`scripts`, and all that import them. The search goes no further up than where `stop` holds."""
        return _reachable(scripts, self._importers, stop)

    def imported_by(self, scripts: Iterable[Script]) -> list[Script]:
        """`scripts`, and all that they import."""
        return _reachable(scripts, self._imported)

    def reaches(self, script: Script, test: Callable[[Script], object]) -> bool:
        """Whether `test` holds for `script`, or for anything that it imports."""
        return script in self._reaching(test)

    @functools.cached_property
    def _imported(self) -> dict[Script, list[Script]]:
        pending = [script for script in self._scripts.values() if script]
        imported: dict[Script, list[Script]] = {}
        for script in pending:
            if script not in imported:
                modules = self.modules(script, script.imports) - {script}
                imported[script] = sorted(modules, key=lambda module: str(module.path))
                pending += imported[script]
        return imported

    @functools.cached_property
    def _importers(self) -> dict[Script, list[Script]]:
        importers: dict[Script, list[Script]] = {script: [] for script in self._imported}
        for script, modules in self._imported.items():
            for module in modules:
                importers[module].append(script)
        return importers

    def _find_reaching(self, test: Callable[[Script], object]) -> set[Script]:
        return set(self.importing(filter(test, self._importers)))

    def _find_modules(self, folder: Path, name: str) -> list[Script]:
        """The files that importing `name` runs: from `folder`, or else from wherever in the project."""
        parts = tuple(name.lstrip(".").split("."))
        prefixes = [parts[:end] for end in range(1, len(parts) + 1)]
        if dots := len(name) - len(name.lstrip(".")):
            roots = set([folder, *folder.parents][dots - 1 : dots])
        elif parts[0] in ("tensorflow", "tf1_compat", "keras", "keras_initkit"):
            return []
        elif (folder / parts[0]).is_dir() or (folder / f"{parts[0]}.py").is_file():
            roots = {folder}
        else:
            roots = self._roots | {
                stem.parents[len(prefix) - 1]
                for prefix in prefixes
                for stem in self._stems[prefix[-1]]
                if stem.parts[-len(prefix) :] == prefix
            }
        stems = [root.joinpath(*prefix) for root in roots for prefix in prefixes]
        paths = [path for stem in stems for path in (stem / "__init__.py", Path(f"{stem}.py"))]
        return [script for path in paths if (script := self._load(path))]

    def _load(self, path: Path) -> Script | None:
        if path not in self._scripts:
            try:
                self._scripts[path] = Script(path, documents.read(path))
            except documents.Unreadable:  # Its own import will say so.
                self._scripts[path] = None
        return self._scripts[path]


def _reachable(
    start: Iterable[Script], links: dict[Script, list[Script]], stop: Callable[[Script], bool] | None = None
) -> list[Script]:
    """Nearest first. `stop` is not asked about `start`."""
    found = dict.fromkeys(start)
    pending = list(found)
    for script in pending:
        for linked in links[script]:
            if linked not in found:
                found[linked] = None
                if not (stop and stop(linked)):
                    pending.append(linked)
    return list(found)
