"""`enable`, which does for a notebook what `tf1-compat run` does for a script."""

import builtins
import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from tf1_compat import v1


def enable(
    *,
    graph_mode: bool = True,
    packages: Iterable[str] = (),
    tf1: Iterable[str | Path] = (),
    tf2: Iterable[str | Path] = (),
) -> None:
    """From here on, `import tensorflow` gives `tf1_compat.v1`: in this notebook, and in your TF1 modules.

    A module that is TF2 code keeps today's TensorFlow.

    Args:
        graph_mode: Switch eager execution off, as it was in TF1. Keras 3 on TensorFlow can't train after
            that, so pass False to import model code for `from_function`.
        packages: Installed packages that are TF1 code too. Others get today's TensorFlow.
        tf1: Files and folders that are TF1 code, where their version is unclear.
        tf2: Files and folders that are TF2 code.
    """
    from tf1_compat_rewriter.imports import redirect
    from tf1_compat_rewriter.loading import choices, rewrite_imported_modules

    choices.add(tf1, tf2)
    rewrite_imported_modules(packages)
    if graph_mode:
        v1.disable_v2_behavior()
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
