"""Calls that NumPy and Python accepted in TF1's day, and now refuse.

They belong to built-in types, or to functions that other libraries know by identity, so they can't be
patched. `route` sends them through `call` in the program's own modules, and nowhere else.
"""

import ast
import contextlib
import re
import sys
from collections.abc import Callable
from typing import Any

_NAME = "__tf1_old_calls__"


def _as_scalar(convert: Any, array: Any) -> Any:
    return convert(array.item())


def _as_ragged(convert: Any, rows: Any, dtype: Any = None, **options: Any) -> Any:
    """Rows of unequal length made an array of objects, and `copy=False` allowed a copy where it took one."""
    if options.get("copy") is False:
        return call(convert, rows, dtype, **options | {"copy": None})
    return convert(rows, object if dtype is None else dtype, **options)


def _save_ragged(save: Any, file: Any, rows: Any, **options: Any) -> None:
    import numpy as np

    save(file, np.array(rows, object), **options)


def _from_bytes(_: Any, string: bytes, *args: Any, **options: Any) -> Any:
    import numpy as np

    return np.frombuffer(string, *args, **options).copy()


def _with_shape(reshape: Any, a: Any, *, newshape: Any, **options: Any) -> Any:
    return reshape(a, newshape, **options)


def _as_list(function: Any, items: Any, *args: Any, **options: Any) -> Any:
    return function(list(items), *args, **options)


def _as_integers(draw: Any, *bounds: Any) -> Any:
    return draw(*(int(bound) if int(bound) == bound else bound for bound in bounds))


_RETRIES: dict[str, Callable[..., Any]] = {
    "float": _as_scalar,
    "int": _as_scalar,
    "np.array": _as_ragged,
    "np.asarray": _as_ragged,
    "np.fromstring": _from_bytes,
    "np.hstack": _as_list,
    "np.reshape": _with_shape,
    "np.save": _save_ragged,
    "np.stack": _as_list,
    "np.vstack": _as_list,
    "random.randint": _as_integers,
    "random.randrange": _as_integers,
    "random.sample": _as_list,
}
_BY_NAME = {name.rpartition(".")[2]: retry for name, retry in _RETRIES.items()}


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call `function`. Only if it refuses is it tried again, in the way that it once worked."""
    try:
        return function(*args, **kwargs)
    except (TypeError, ValueError):
        with contextlib.suppress(Exception):
            return _BY_NAME[function.__name__](function, *args, **kwargs)
        raise


def tostring(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    gone = not hasattr(owner, "tostring") and hasattr(owner, "tobytes")
    return (owner.tobytes if gone else owner.tostring)(*args, **kwargs)


def widened(value: Any) -> Any:
    """A NumPy integer became 64 bits wide when it met a Python int. Today it wraps around."""
    numpy = sys.modules.get("numpy")
    is_narrow = numpy is not None and isinstance(value, numpy.integer) and value.dtype != "uint64"
    return value.astype("int64") if is_narrow else value


def route(tree: ast.Module, *, widen: bool = True) -> None:
    """Change `int(x)` into `call(int, x)` and so on, at the same lines and columns.

    `widen` gives shifts and powers their old values. It alone changes a result that works today.
    """
    nodes: list[ast.AST] = [tree]
    routed = False
    for node in nodes:
        if not _is_compiled(node):
            nodes.extend(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and (target := _target(node.func)):
            helper, first = target
            node.func = _helper(helper, node.func)
            node.args.insert(0, first)
            routed = True
        elif widen and isinstance(node, ast.BinOp) and _wraps_in_silence(node):
            node.left, node.right = (_widening(operand) for operand in (node.left, node.right))
            routed = True
    if routed:
        at = next(index for index, node in enumerate(tree.body) if not _is_preamble(node))
        tree.body[at:at] = ast.parse(f"import {__name__} as {_NAME}").body


def _helper(name: str, place: ast.expr) -> ast.expr:
    module = ast.copy_location(ast.Name(_NAME, ast.Load()), place)
    return ast.copy_location(ast.Attribute(module, name, ast.Load()), place)


def _wraps_in_silence(node: ast.BinOp) -> bool:
    """NumPy reports the overflow of a sum or a product, but not that of a shift or a power."""
    literals = [each.value for each in (node.left, node.right) if isinstance(each, ast.Constant)]
    return isinstance(node.op, ast.LShift | ast.Pow) and [type(value) for value in literals] == [int]


def _widening(operand: ast.expr) -> ast.expr:
    if isinstance(operand, ast.Constant):
        return operand
    return ast.copy_location(ast.Call(_helper("widened", operand), [operand], []), operand)


def _target(function: ast.expr) -> tuple[str, ast.expr] | None:
    match function:
        case ast.Attribute(owner, "tostring"):
            return "tostring", owner
        case ast.Name(name) if name in _RETRIES:
            return "call", function
        case ast.Attribute(ast.Name(module), name) if f"{module.replace('numpy', 'np')}.{name}" in _RETRIES:
            return "call", function
    return None


def _is_compiled(node: ast.AST) -> bool:
    """Numba reads a function's bytecode, and would not know `call`."""
    return isinstance(node, ast.FunctionDef) and any(
        re.search("jit|vectorize", ast.unparse(decorator)) for decorator in node.decorator_list
    )


def _is_preamble(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.ImportFrom("__future__"):
            return True
    return False
