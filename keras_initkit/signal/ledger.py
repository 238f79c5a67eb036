"""Collects one step's measurements on the device, and packs them into a single vector."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

from keras_initkit.signal import backends
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.layout import Block, Cell, LayerInfo, Layout, Layouts, WeightInfo

Row = dict[str, Any]  # tensors or Python numbers, by field


class Ledger:
    """It belongs to the trace that it was created in, and takes only values that can reach it."""

    def __init__(self) -> None:
        self.backend = backends.load()
        self.trace = self.backend.trace()
        self.rows: dict[Block, Row] = {}
        self.error: Exception | None = None

    def detach(self, x: Any) -> Tensor | None:
        """The value of `x`, if it is a tensor of floats that can be measured."""
        value = self.backend.detach(x, self.trace)
        if value is None or "float" not in str(value.dtype) or 0 in tuple(value.shape)[1:]:
            return None
        return self.backend.whole(value)

    def measure(self, summarize: Callable[..., Row], shape: Any, *args: Any, **static: Any) -> Row:
        """The row that `summarize` gives, with a `count` from `shape` unless it has its own."""
        with self.backend.resume(self.trace):
            row = self.backend.fuse(summarize)(*args, **static)
        return row if "count" in row else {**row, "count": math.prod(shape)}

    def pack(self, layers: list[LayerInfo], weights: list[WeightInfo], layouts: Layouts) -> Tensor:
        numbers: dict[Cell, float] = {}
        scalars: dict[Cell, Tensor] = {}
        arrays: dict[Cell, Tensor] = {}
        for block, row in self.rows.items():
            for field, value in row.items():
                if isinstance(value, int | float):
                    numbers[block, field] = value
                else:
                    (arrays if len(value.shape) else scalars)[block, field] = value
        layout = Layout(tuple(layers), tuple(weights), (*numbers, *scalars), tuple(arrays))
        header = [layouts.index(layout), *numbers.values()]
        return self.backend.pack(header, list(scalars.values()), list(arrays.values()))

    @contextlib.contextmanager
    def guard(self) -> Iterator[None]:
        """An eager step can't be taken back, so a fault in measuring it must not stop it halfway."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error
