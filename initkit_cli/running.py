"""`tf1-compat run`: what `python` does to start a program, with TF1's imports and graph mode."""

import ast
import builtins
import runpy
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from types import ModuleType, TracebackType

from initkit_cli.startup import importing
from tf1_compat_rewriter import loading, remedies
from tf1_compat_rewriter.programs import keeps_eager, settings_end
from tf1_compat_rewriter.project import Project, Script

_START = "__tf1_start__"
_MACHINERY = (
    "<frozen importlib",
    "<frozen runpy",
    str(Path(loading.__file__).parent),
    __file__,
    ast.__file__,
)


def run_script(script: str, args: Sequence[str], packages: Iterable[str]) -> int:
    """Do as `python script *args` does. Only a Keras 3 program keeps eager execution on."""
    path = Path(script).absolute()
    if not path.is_file():
        raise FileNotFoundError(f"{script} is not a file.")
    if path.suffix.lower() == ".ipynb":
        raise ValueError(
            f"{script} is a notebook. Call tf1_compat.enable() in its first cell, or upgrade it."
        )

    def execute() -> None:
        program = Script(path.resolve(), loading.read(path))
        project, tree = Project([program]), loading.rewritten(path)
        main = sys.modules["__main__"] = ModuleType("__main__")
        loader = loading.Loader("__main__", str(path))
        vars(main).update(__file__=str(path), __loader__=loader, __builtins__=builtins)
        if not keeps_eager(project, program):
            if line := settings_end(project, program):  # TensorFlow reads them as it loads.
                vars(main)[_START] = _start_graph_mode
                at = sum(node.lineno <= line for node in tree.body)
                tree.body[at:at] = ast.increment_lineno(ast.parse(f"{_START}()"), line - 1).body
            else:
                _start_graph_mode()
        exec(loading.compiled(tree, path), vars(main))

    return _run(execute, path.resolve().parent, [script, *args], packages)


def run_module(module: str, args: Sequence[str], packages: Iterable[str]) -> int:
    """Do as `python -m module *args` does."""

    def execute() -> None:
        _start_graph_mode()
        runpy.run_module(module, run_name="__main__", alter_sys=True)

    return _run(execute, Path.cwd(), ["-m", *args], [*packages, module.partition(".")[0]])


def _run(execute: Callable[[], None], folder: Path, argv: list[str], packages: Iterable[str]) -> int:
    sys.argv[:] = argv
    sys.path[: not sys.flags.safe_path] = [str(folder)]
    loading.rewrite_imported_modules(packages)
    remedies.show_in_tracebacks()
    try:
        execute()
    except Exception as error:
        frames = _own_frames(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0


def _start_graph_mode() -> None:
    with importing():
        import tf1_compat.v1

        tf1_compat.v1.disable_v2_behavior()


def _own_frames(frames: TracebackType | None) -> TracebackType | None:
    """The traceback that plain `python` would show."""
    kept = []
    while frames:
        if not frames.tb_frame.f_code.co_filename.startswith(_MACHINERY):
            kept.append(frames)
        frames = frames.tb_next
    for frame in reversed(kept):
        frame.tb_next, frames = frames, frame
    return frames
