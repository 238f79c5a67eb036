"""What the rules need to know of a model's shape, worked out once for each layout."""

import functools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from keras_initkit.signal.layout import Array, Layout


@dataclass(frozen=True)
class Depth:
    """Indices into a layout's layers and weights.

    The head is the last layer with a kernel and whatever follows it. Its scale is set by the
    task, or to zero on purpose, so most rules look only at the body: the layers before `head`.
    """

    kernels: Array  # the layers with a kernel
    head: int
    top: int  # the body's last kernel
    dead_limits: Array  # for each layer, the dead fraction that chance can't explain
    unit_weights: Array  # trainable kernels of the body that have several units
    siblings: list[list[int]]  # those among them that share an attention or bidirectional layer
    weight_rows: Array  # for each weight, the layer that it belongs to, or -1


@functools.lru_cache(maxsize=16)
def depth_of(layout: Layout) -> Depth:
    layers = layout.layers
    row_of = {layer.name: row for row, layer in enumerate(layers)}
    kernels = np.flatnonzero([layer.has_kernel for layer in layers])
    head = int(kernels[-1]) if len(kernels) > 1 else len(layers)

    def owners(path: str) -> list[int]:
        parts = path.split("/")
        paths = ("/".join(parts[:end]) for end in range(len(parts), 0, -1))
        return [row_of[path] for path in paths if path in row_of]

    weight_rows, unit_weights, siblings = [], [], defaultdict(list)
    for index, weight in enumerate(layout.weights):
        rows = owners(weight.layer)
        weight_rows.append(rows[0] if rows else -1)
        if weight.has_units and rows and rows[0] < kernels.max(initial=0):
            unit_weights.append(index)
            clones = [r for r in rows if "Attention" in layers[r].type or layers[r].type == "Bidirectional"]
            if clones:
                siblings[clones[0]].append(index)

    # Deep in a healthy network all examples look alike, so each unit is off for all of them with
    # probability one half. Allow four standard deviations of that.
    chance = 0.5 + 2 / np.sqrt([layer.units for layer in layers])
    return Depth(
        kernels=kernels,
        head=head,
        top=int(kernels[-2]) if len(kernels) > 1 else 0,
        dead_limits=np.minimum(chance, 1),
        unit_weights=np.array(unit_weights, int),
        siblings=list(siblings.values()),
        weight_rows=np.array(weight_rows, int),
    )
