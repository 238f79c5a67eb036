"""Running TF1 programs unedited: their imports are rewritten as they load, and no file changes."""

import builtins
import importlib
import runpy
import site
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tf1_compat import v1

# These are written for today's TensorFlow, wherever they are installed.
_OURS = {"initkit_cli", "keras_initkit", "tf1_compat", "tf1_compat_rewriter"}
_MODERN = {*_OURS, "keras", "libcst", "tensorboard", "tensorflow", "tf_keras"}


class _RewritingLoader(SourceFileLoader):
    """Rewritten code never goes through `__pycache__`, where a plain `python` would find it."""

    def get_code(self, fullname: str) -> CodeType:
        from tf1_compat_rewriter.imports import rewrite

        source = rewrite(decode_source(self.get_data(self.path)), self.path)
        return compile(source, self.path, "exec", dont_inherit=True)


class _Finder:
    """Gives the rewriting loader to the user's own modules, and to the installed packages that they name."""

    def __init__(self) -> None:
        self.packages: set[str] = set()
        self._installed = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        package = fullname.partition(".")[0]
        if package in _MODERN:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next((spec for finder in others if (spec := finder.find_spec(fullname, path, target))), None)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            file = Path(spec.loader.path)
            if package in self.packages or not any(map(file.is_relative_to, self._installed)):
                spec.loader = _RewritingLoader(fullname, spec.loader.path)
        return spec


_finder = _Finder()


def _switch_on(graph_mode: bool, packages: Iterable[str]) -> None:
    _finder.packages.update([packages] if isinstance(packages, str) else packages)
    if _finder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _finder)
    if graph_mode:
        v1.disable_v2_behavior()


def enable(*, graph_mode: bool = True, packages: Iterable[str] = ()) -> None:
    """From here on, `import tensorflow` gives `tf1_compat.v1`: in this notebook, and in your own modules.

    Args:
        graph_mode: Switch eager execution off, as it was in TF1. Keras 3 on TensorFlow can't train after
            that, so pass False to import model code for `from_function`.
        packages: Installed packages that are TF1 code too. Others get today's TensorFlow.
    """
    from tf1_compat_rewriter.imports import redirect

    _switch_on(graph_mode, packages)
    caller, plain_import = sys._getframe(1).f_globals, builtins.__import__

    # The caller is compiled already, so its imports are redirected as they run.
    def redirecting_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        ours = globals is caller or (globals or {}).get("__name__") == "__main__"
        if ours and not level and redirect(name) != name:
            module = importlib.import_module(redirect(name))
            return plain_import(module.__name__, fromlist=fromlist) if fromlist else v1
        return plain_import(name, globals, locals, fromlist, level)

    builtins.__import__ = redirecting_import


def run(script: str, args: Sequence[str], packages: Iterable[str] = ()) -> None:
    """Do as `python script *args` does. Only a Keras 3 program keeps eager execution on."""
    from tf1_compat_rewriter.imports import Code
    from tf1_compat_rewriter.programs import keeps_eager
    from tf1_compat_rewriter.project import Project, Script

    path = Path(script).absolute()
    program = Script(path.resolve(), Code(decode_source(path.read_bytes()), str(path)))
    _switch_on(not keeps_eager(Project([program]), program), packages)
    loader = _RewritingLoader("__main__", str(path))
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=str(path), __loader__=loader, __builtins__=builtins)
    sys.argv[:] = [script, *args]
    sys.path[: not sys.flags.safe_path] = [str(path.resolve().parent)]
    exec(loader.get_code("__main__"), vars(main))


def run_module(module: str, args: Sequence[str], packages: Iterable[str] = ()) -> None:
    """Do as `python -m module *args` does."""
    sys.path[: not sys.flags.safe_path] = [str(Path.cwd())]
    _switch_on(True, [*packages, module.partition(".")[0]])
    sys.argv[1:] = args
    runpy.run_module(module, run_name="__main__", alter_sys=True)
