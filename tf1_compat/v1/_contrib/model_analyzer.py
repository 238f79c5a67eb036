"""`slim.model_analyzer`: the sizes of a model's variables and tensors, printed as 1.15 printed them."""

from collections.abc import Iterable
from typing import Any

__all__ = ["analyze_ops", "analyze_vars", "tensor_description"]


def tensor_description(var: Any) -> str:
    sizes = ["?" if size is None else str(size) for size in var.shape.as_list()]
    return f"({var.dtype.name} {'x'.join(sizes)})"


def _heading(title: str) -> list[str]:
    return ["-" * 9, title, "-" * 9]


def analyze_ops(graph: Any, print_info: bool = False) -> int:
    """The number of elements in all outputs of known shape."""
    lines, total = _heading("Operations: name -> (type shapes) [size]"), 0
    for op in graph.get_operations():
        size = sum(output.shape.num_elements() or 0 for output in op.outputs)
        if print_info:
            lines.append(f"{op.name} \t-> {', '.join(map(tensor_description, op.outputs))} [{size}]")
        total += size
    if print_info:
        print(*lines, sep="\n")
    return total


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    """The number of elements, and of bytes."""
    lines, total, total_bytes = _heading("Variables: name (type shape) [size]"), 0, 0
    for var in variables:
        size = var.shape.num_elements() or 0
        lines.append(f"{var.name} {tensor_description(var)} [{size}, bytes: {size * var.dtype.size}]")
        total, total_bytes = total + size, total_bytes + size * var.dtype.size
    if print_info:
        print(
            *lines, f"Total size of variables: {total}", f"Total bytes of variables: {total_bytes}", sep="\n"
        )
    return total, total_bytes
