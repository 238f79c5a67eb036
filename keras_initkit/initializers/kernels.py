"""Which entries of a kernel connect which inputs to which outputs."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_initkit import _arguments

MODES = ("fan_in", "fan_out", "fan_avg")
_LAYOUTS = ("standard", "depthwise", "transposed")


class Blocks(NamedTuple):
    """Any kernel, seen as `groups` independent ones of shape `(*window, inputs, outputs)`."""

    groups: int
    window: tuple[int, ...]
    inputs: int
    outputs: int


@dataclass
class Kernel:
    """What a shape does not say about a kernel. Every initializer takes these fields as keywords.

    Args:
        layout: `"standard"` for `(*window, inputs, outputs)`, `"depthwise"` for
            `(*window, channels, multiplier)`, or `"transposed"` for `(*window, outputs, inputs)`.
        groups: Those of a grouped convolution.
        strides: Those of the convolution. They spread a transposed one's inputs over more outputs.
        input_axes: The kernel's axes that are summed over. `EinsumDense` passes them itself.
        output_axes: The kernel's axes that make the output.
    """

    layout: str = "standard"
    groups: int = 1
    strides: int | Sequence[int] = 1
    input_axes: Sequence[int] | None = None
    output_axes: Sequence[int] | None = None

    def __post_init__(self) -> None:
        def count(name: str, value: Any) -> int:
            return _arguments.integer(name, value, minimum=1, remedy=f"Pass the convolution's own `{name}`.")

        _arguments.one_of("layout", self.layout, _LAYOUTS)
        self.groups = count("groups", self.groups)
        if isinstance(self.strides, Sequence):
            self.strides = [count("strides", stride) for stride in self.strides]
        else:
            self.strides = count("strides", self.strides)
        if self.groups > 1 and self.layout != "standard":
            raise _arguments.invalid("groups", self.groups, f"A {self.layout} kernel takes no `groups`.")

    def get_config(self) -> dict[str, Any]:
        return asdict(self)

    def blocks(self, shape: Sequence[int]) -> Blocks:
        if axes := self._axes(len(shape)):
            groups, inputs, outputs = (math.prod(shape[axis] for axis in part) for part in axes)
            return Blocks(groups, (), inputs, outputs)
        if len(shape) < 2:
            return Blocks(1, (), math.prod(shape), math.prod(shape))
        window, (rows, columns) = tuple(shape[:-2]), shape[-2:]
        if self.layout == "depthwise":
            return Blocks(rows, window, 1, columns)
        if self.layout == "transposed":
            return Blocks(1, window, columns, rows)
        if columns % self.groups:
            raise _arguments.invalid("shape", shape, f"Its last axis must split into {self.groups} parts.")
        return Blocks(self.groups, window, rows, columns // self.groups)

    def stride(self, shape: Sequence[int]) -> int:
        """The strides along all axes of the window, multiplied."""
        rank = len(self.blocks(shape).window)
        if not isinstance(self.strides, Sequence):
            return self.strides**rank
        if len(self.strides) != rank:
            raise _arguments.invalid("strides", self.strides, f"The window of {shape} has {rank} axes.")
        return math.prod(self.strides)

    def spread(self, shape: Sequence[int]) -> int:
        """Over how many output positions the window is shared out, so that each sees only a part."""
        return self.stride(shape) if self.layout == "transposed" else 1

    def fan(self, mode: str, shape: Sequence[int]) -> float:
        """How many inputs feed one output, how many outputs one input feeds, or the mean of both."""
        _, window, inputs, outputs = self.blocks(shape)
        taps = math.prod(window) / self.spread(shape)
        fan_in, fan_out = taps * inputs, math.prod(window) * outputs * self.spread(shape) / self.stride(shape)
        return {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[mode] or 1.0

    def arrange(self, blocks: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
        """The kernel whose groups are the matrices `blocks`, with a row for each tap and input."""
        if axes := self._axes(len(shape)):
            order = [axis for part in axes for axis in part]
            return blocks.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))
        if self.layout == "transposed":
            return blocks.reshape(*shape[:-2], shape[-1], shape[-2]).swapaxes(-1, -2)
        return blocks.swapaxes(0, 1).reshape(shape)

    def _axes(self, rank: int) -> tuple[list[int], list[int], list[int]] | None:
        """The axes of groups, inputs and outputs, where they are stated."""
        if self.input_axes is None or self.output_axes is None:
            return None
        inputs, outputs = ([range(rank)[i] for i in part] for part in (self.input_axes, self.output_axes))
        return [axis for axis in range(rank) if axis not in inputs + outputs], inputs, outputs
