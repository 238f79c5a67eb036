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
from tf1_compat_rewriter.programs import is_left_alone, keeps_eager, settings_end, uses_tf1
from tf1_compat_rewriter.project import Project, Script
from tf1_compat_rewriter.verdicts import Version

_START = "__tf1_start__"
_MACHINERY = (
    "<frozen importlib",
    "<frozen runpy",
    str(Path(loading.__file__).parent),
    __file__,
    ast.__file__,
)


def run_script(script: str, args: Sequence[str], packages: Iterable[str]) -> int:
    """Do as `python script *args` does. Only a program of Keras 3 or TF2 keeps eager execution on."""
    path = Path(script).absolute()
    if not path.is_file():
        raise FileNotFoundError(f"{script} is not a file.")
    if path.suffix.lower() == ".ipynb":
        raise ValueError(
            f"{script} is a notebook. Call tf1_compat.enable() in its first cell, or upgrade it."
        )

    def execute() -> None:
        program = loading.read(path)
        project, tree = loading.judge(program), loading.rewritten(path)
        main = sys.modules["__main__"] = ModuleType("__main__")
        loader = loading.Loader("__main__", str(path))
        vars(main).update(__file__=str(path), __loader__=loader, __builtins__=builtins)
        if _needs_graph_mode(project, program):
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
        path = _main_file(module)
        program = loading.read(path) if path else None
        if program is None or _needs_graph_mode(loading.judge(program), program):
            _start_graph_mode()
        runpy.run_module(module, run_name="__main__", alter_sys=True)

    return _run(execute, Path.cwd(), ["-m", *args], [*packages, module.partition(".")[0]])


def _main_file(module: str) -> Path | None:
    """The file that `python -m` would run. Its packages are not imported, as they may build graphs."""
    stems = [Path(folder, *module.split(".")) for folder in sys.path]
    files = (file for stem in stems for file in (stem / "__main__.py", stem.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


def _needs_graph_mode(project: Project, program: Script) -> bool:
    """A program of today's TensorFlow or of Keras 3 starts as it does under `python`."""
    if loading.version_of(program) in (Version.TF2, Version.COMPAT):
        return False
    has_only_modern_code = project.reaches(program, is_left_alone) and not project.reaches(program, uses_tf1)
    return not has_only_modern_code and not keeps_eager(project, program)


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
