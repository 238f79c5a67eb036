"""NumPy 1 made `np.uint8(200) + 100` a 64-bit 300. NumPy 2 wraps it to 44, which is refused here.

NumPy reports an overflow only after it has happened, and without its operands. So the right value can't be
had, and the operands are looked up in the source of the line that is running.
"""

import ast
import functools
import itertools
import linecache
import os
import re
import sys
import warnings
from pathlib import Path
from types import CodeType, FrameType

import numpy as np

from tf1_compat._callers import is_tf2_code
from tf1_compat_rewriter.places import INSTALL_FOLDERS, modern_files

_UNKNOWN = object()
_WITHOUT_EFFECTS = (ast.Attribute, ast.BinOp, ast.Constant, ast.Name, ast.Subscript, ast.Tuple, ast.UnaryOp)


def refuse_overflows() -> None:
    """A program that has chosen what happens on an overflow keeps its choice."""
    if np.geterr()["over"] == "warn" and np.geterrcall() is None:
        np.seterrcall(_Log())
        np.seterr(over="log")


class _Log:
    def write(self, message: str) -> None:
        frame = sys._getframe(1)
        if "scalar" in message and _was_widened(frame) and not _expects_numpy_2(frame):
            raise OverflowError(
                "A narrow NumPy integer has overflowed. In TF1's day NumPy widened it to 64 bits when it met "
                "a Python int, and now it wraps around. Write int(value), or array.astype(int) beforehand."
            )
        warnings.warn(message.removeprefix("Warning: ").strip(), RuntimeWarning, stacklevel=2)


def _expects_numpy_2(frame: FrameType) -> bool:
    return is_tf2_code(frame) or os.path.realpath(frame.f_code.co_filename) in modern_files


def _was_widened(frame: FrameType) -> bool:
    """Whether the overflow met a Python int: as an operand, or as the 0 that a running total starts from."""
    match _running_node(frame.f_code, frame.f_lasti):
        case ast.Call(ast.Name("sum"), [items]):
            if isinstance(items, ast.GeneratorExp | ast.ListComp):
                items = items.generators[0].iter
            return not _is_wide(_value(items, frame))
        case ast.AugAssign(ast.Name() | ast.Attribute() as total) | ast.Assign([total]) if not _starts_narrow(
            total, frame.f_code
        ):
            return _is_narrow(_value(total, frame))
        case (
            ast.AugAssign(left, _, right)
            | ast.BinOp(left, _, right)
            | ast.Assign(value=ast.BinOp(left, _, right))
        ):
            operands = _value(left, frame), _value(right, frame)
            return any(type(each) is int for each in operands) and not any(map(_is_wide, operands))
    return False


@functools.cache
def _starts_narrow(total: ast.expr, code: CodeType) -> bool:
    """Whether the file starts `total` as `np.uint32(0)` or the like, as a checksum that is meant to wrap."""
    source = "".join(linecache.getlines(code.co_filename))
    starts = re.findall(rf"\b{re.escape(ast.unparse(total))}\s*=\s*(\d|\w+\.u?int\d+\()", source)
    return bool(starts) and not any(map(str.isdigit, starts))


@functools.cache
def _running_node(code: CodeType, offset: int) -> ast.AST | None:
    """The expression at a byte `offset` of the program's own code. For `a = a + b`, the whole statement."""
    if INSTALL_FOLDERS & set(Path(code.co_filename).parts):
        return None
    span = next(itertools.islice(code.co_positions(), offset // 2, None))  # An instruction takes two bytes.
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except SyntaxError:
        return None
    for node in ast.walk(tree):
        match node:
            case ast.Assign([total], ast.BinOp(left, ast.Add()) as value) if _span(value) == span:
                return node if ast.unparse(total) == ast.unparse(left) else value
            case ast.AugAssign() | ast.BinOp() | ast.Call() if _span(node) == span:
                return node
    return None


def _span(node: ast.expr | ast.stmt) -> tuple[int | None, ...]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _value(node: ast.expr, frame: FrameType) -> object:
    """An expression is evaluated a second time only if it calls nothing."""
    if not all(isinstance(part, _WITHOUT_EFFECTS) for part in ast.walk(node) if isinstance(part, ast.expr)):
        return _UNKNOWN
    try:
        with np.errstate(all="ignore"):
            return eval(ast.unparse(node), frame.f_globals, frame.f_locals)
    except Exception:
        return _UNKNOWN


def _is_narrow(value: object) -> bool:
    return isinstance(value, np.integer) and value.itemsize < np.dtype(np.int64).itemsize


def _is_wide(value: object) -> bool:
    """Whether it is, or starts with, a float or a 64-bit integer. Those overflowed in NumPy 1 too."""
    if isinstance(value, np.ndarray):
        value = value.dtype.type(0)
    elif isinstance(value, list | tuple) and value:
        return _is_wide(value[0])
    return isinstance(value, float | np.number) and not _is_narrow(value)
