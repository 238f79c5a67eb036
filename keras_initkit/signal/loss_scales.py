"""Works out which loss scale is in each layer's gradient, in a step that may have several."""

import itertools
from typing import Any

Scale = dict[str, Any]  # the `scale`, and whether its optimizer `may_skip` a step that overflows


class LossScales:
    """Follows a step's order: losses are scaled, gradients flow, then optimizers take them."""

    def __init__(self) -> None:
        self._scaled = 0  # losses that were scaled and await their optimizer
        self._updates: list[tuple[list[str], Scale]] = []  # since the last backward pass
        self._takers: dict[str, list[tuple[list[str], Scale]]] = {}

    def on_scale_loss(self) -> None:
        self._scaled += 1

    def on_gradient(self, layer: str) -> None:
        if self._updates:
            self._updates = []
        # A pass before any loss was scaled, such as a gradient penalty's, carries no scale.
        self._takers[layer] = self._updates if self._scaled else []

    def on_update(self, weights: list[str], scale: Scale) -> None:
        self._updates.append((weights, scale))
        self._scaled = max(self._scaled - 1, 0)

    def of(self, layer: str) -> Scale:
        """Of several optimizers in a row, the one whose weights lie nearest to `layer` counts."""
        takers = self._takers[layer]
        if len(takers) < 2:
            return takers[0][1] if takers else {}
        return max(takers, key=lambda taker: max((_shared(layer, path) for path in taker[0]), default=0))[1]


def _shared(a: str, b: str) -> int:
    """How many leading names two paths have in common."""
    pairs = zip(a.split("/"), b.split("/"), strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
