"""Makes sure that no attribute which changes an op's result goes unread."""

from collections.abc import Iterator, Mapping
from typing import Any

from tf1_compat.convert.ops.table import LOWERINGS

# These change no result, whatever their value.
WITHOUT_EFFECT = frozenset(
    {
        *("grad_a", "grad_b", "grad_x", "grad_y", "use_cudnn_on_gpu"),  # hints to a kernel
        *("num_split", "shape"),  # The inputs say the same.
        *("incompatible_shape_error", "validate_indices"),  # A bad input is an error either way.
        "align",  # It lays out several diagonals, which are refused.
    }
)


def unread_attributes(op_def: Any, attributes: Mapping[str, Any]) -> Iterator[str]:
    """The names of those `attributes` that aren't at their default, and that the op's lowering ignores."""
    known = {*WITHOUT_EFFECT, *LOWERINGS[op_def.name].attributes}
    for argument in op_def.input_arg:  # The inputs themselves have their type and number.
        known.update((argument.type_attr, argument.type_list_attr, argument.number_attr))
    for declared in op_def.attr:
        value = attributes.get(declared.name, declared.default_value)
        if declared.name not in known and value != declared.default_value:
            yield declared.name
