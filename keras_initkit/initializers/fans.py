"""How many inputs feed one output of a kernel, and how many outputs one input feeds."""

import math
from collections.abc import Sequence

MODES = ("fan_in", "fan_out", "fan_avg")


def fan(
    mode: str,
    shape: Sequence[int],
    input_axes: Sequence[int] | None = None,
    output_axes: Sequence[int] | None = None,
) -> float:
    """The fan that `mode` names, at least 1. Without axes, the kernel is `(*window, inputs, outputs)`."""
    if input_axes is not None and output_axes is not None:
        fan_in = math.prod(shape[axis] for axis in input_axes)
        fan_out = math.prod(shape[axis] for axis in output_axes)
    elif len(shape) < 2:
        fan_in = fan_out = math.prod(shape)
    else:
        window = math.prod(shape[:-2])
        fan_in, fan_out = window * shape[-2], window * shape[-1]
    return max(1.0, {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[mode])
