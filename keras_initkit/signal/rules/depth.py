"""What the rules need to know of a model's shape, worked out once for each layout."""

import functools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from keras_initkit.signal.layout import Array, Layout, Part


@dataclass(frozen=True)
class Depth:
    """Indices into a layout's layers and weights.

    The head's scale is set by the task, or to zero on purpose, so most rules look only at the
    body: the layers from `start` up to `head`.
    """

    start: int
    top: int
    head: int
    computes: Array  # for each layer, whether it has a kernel or an activation
    dead_limits: Array  # for each layer, the dead fraction that chance can't explain
    unit_weights: Array  # trainable kernels of the body that have several units
    siblings: list[list[int]]  # those among them that share an attention or bidirectional layer
    weight_rows: Array  # for each weight, the layer that it belongs to, or -1


@functools.lru_cache(maxsize=16)
def depth_of(layout: Layout) -> Depth:
    layers = layout.layers
    row_of = {layer.name: row for row, layer in enumerate(layers)}
    start, top, head = (
        sum(layer.part < part for layer in layers) for part in (Part.BODY, Part.TOP, Part.HEAD)
    )

    def owners(path: str) -> list[int]:
        parts = path.split("/")
        paths = ("/".join(parts[:end]) for end in range(len(parts), 0, -1))
        return [row_of[path] for path in paths if path in row_of]

    weight_rows, unit_weights, siblings = [], [], defaultdict(list)
    for index, weight in enumerate(layout.weights):
        rows = owners(weight.layer)
        weight_rows.append(rows[0] if rows else -1)
        if weight.has_units and rows and rows[0] < head:
            unit_weights.append(index)
            clones = [r for r in rows if "Attention" in layers[r].type or layers[r].type == "Bidirectional"]
            if clones:
                siblings[clones[0]].append(index)

    # Deep in a healthy network all examples look alike, so each unit is off for all of them with
    # probability one half. Allow four standard deviations of that.
    chance = 0.5 + 2 / np.sqrt([layer.units for layer in layers])
    return Depth(
        start=start,
        top=min(top, head - 1),
        head=head,
        computes=np.array([layer.has_kernel or layer.behaviour is not None for layer in layers]),
        dead_limits=np.minimum(chance, 1),
        unit_weights=np.array(unit_weights, int),
        siblings=list(siblings.values()),
        weight_rows=np.array(weight_rows, int),
    )
