"""What a packed vector holds, and where. It is known while tracing, so only numbers are transferred."""

import enum
import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_initkit.signal.behaviour import Behaviour
from keras_initkit.signal.moments import PICKS

Array = NDArray[Any]
Block = tuple[str, tuple[str, ...]]  # a kind of tensor, and the names of some that were measured together
Cell = tuple[Block, str]  # a field of a block

FIELDS = {
    "count": 0.0,  # what each field is where it was not measured
    "total": np.nan,
    "scatter": np.nan,
    "scale": 1.0,
    "may_skip": 0.0,
    "wait": 0.0,  # batches until an optimizer that accumulates applies this gradient
    "dead": np.nan,
    "saturated": np.nan,
    "change": np.nan,
}
DEFAULTS = np.array([*FIELDS.values(), *[np.nan] * PICKS], np.float32)


class Part(enum.IntEnum):
    """Where an output lies along the whole model's kernels, whichever layers are measured."""

    STEM = 0  # before the first kernel
    BODY = 1
    TOP = 2  # from the body's last kernel on
    HEAD = 3  # from the kernels that make the model's outputs on


class LayerInfo(NamedTuple):
    name: str
    type: str
    units: int
    has_kernel: bool
    behaviour: Behaviour | None
    part: Part = Part.STEM


class WeightInfo(NamedTuple):
    name: str
    layer: str
    layer_type: str
    has_units: bool  # It is a trainable kernel with more than one column.


@dataclass(frozen=True)
class Layout:
    """What a vector holds: its layout's index, the `numbers`, then the `arrays`."""

    layers: tuple[LayerInfo, ...]  # in the order in which their outputs were made
    weights: tuple[WeightInfo, ...]
    numbers: tuple[Cell, ...]  # one value for the whole block
    arrays: tuple[Cell, ...]  # one value, or one run of picks, for each name in the block

    def __hash__(self) -> int:
        return len(self.numbers)  # Caches look a layout up at every sample, and hold only a few.

    @functools.cached_property
    def rows(self) -> dict[tuple[str, str], int]:
        """All tensors share one table, so that each piece of arithmetic runs once a sample."""
        keys = [(kind, layer.name) for kind in ("activation", "gradient") for layer in self.layers]
        keys += [(kind, weight.name) for kind in ("weight", "weight_gradient") for weight in self.weights]
        return {key: row for row, key in enumerate([*keys, ("input", "")])}

    @functools.cached_property
    def sources(self) -> tuple[Array, Array]:
        """Where each field of each row, and each row's picks, lie in a vector followed by `DEFAULTS`."""
        fields = np.repeat(np.arange(-len(DEFAULTS), -PICKS)[:, None], len(self.rows), axis=1)
        picks = np.full(len(self.rows), -PICKS)
        start = 1
        for index, ((kind, names), field) in enumerate([*self.numbers, *self.arrays]):
            width = 0 if index < len(self.numbers) else PICKS if field == "picks" else 1
            target = picks if field == "picks" else fields[list(FIELDS).index(field)]
            target[[self.rows[kind, name] for name in names]] = start + width * np.arange(len(names))
            start += width * len(names) or 1
        return fields, picks[:, None] + np.arange(PICKS)


class Layouts:
    """Numbers the layouts met so far: a compiled step has one for each time it was traced."""

    def __init__(self) -> None:
        self._indices: dict[Layout, int] = {}

    def index(self, layout: Layout) -> int:
        return self._indices.setdefault(layout, len(self._indices))

    def __getitem__(self, index: int) -> Layout:
        return list(self._indices)[index]
