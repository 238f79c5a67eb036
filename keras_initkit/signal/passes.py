"""Adds up the backward passes whose gradients go into one update, as when a loss is taken in parts."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from keras_initkit.signal.backends import Backend, Tensor
from keras_initkit.signal.layout import Block


class BackwardPasses:
    """On torch the calls to `backward` say what adds up. In a TensorFlow graph the wiring does."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._accumulating = self._more_may_follow = False
        self._accumulated: dict[Block, Tensor] = {}
        self._traced: dict[Block, list[Tensor]] = defaultdict(list)

    @contextlib.contextmanager
    def accumulating(self, *, afresh: bool, more_may_follow: bool) -> Iterator[None]:
        """Around a pass that adds to the weights' `grad`."""
        if afresh:
            self._accumulated.clear()
        self._accumulating, self._more_may_follow = True, more_may_follow
        try:
            yield
        finally:
            self._accumulating = False

    def add(self, block: Block, gradient: Tensor) -> Tensor:
        """Returns the gradient of this call so far."""
        if self._backend.is_in_graph(gradient):
            self._traced[block].append(gradient)
        if self._accumulating and block in self._accumulated:
            gradient = gradient + self._accumulated.pop(block)
        if self._accumulating and self._more_may_follow:
            self._accumulated[block] = gradient.detach()
        return gradient

    def sums_in(self, gradients: list[Any]) -> dict[Block, Tensor]:
        """The gradient of each call that several traced passes bring to the weights' `gradients`."""
        self._accumulated.clear()
        several = {block: passes for block, passes in self._traced.items() if len(passes) > 1}
        self._traced.clear()
        if not several:
            return {}
        feeds_update = self._backend.feeds(gradients)
        # A pass that a later one depends on is part of the loss, as a gradient penalty is.
        feeds_later = [
            self._backend.feeds([later for passes in several.values() for later in passes[index + 1 :]])
            for index in range(max(map(len, several.values())))
        ]
        sums = {}
        for block, passes in several.items():
            parts = [
                part
                for index, part in enumerate(passes)
                if feeds_update(part) and not feeds_later[index](part)
            ]
            if len(parts) > 1:
                sums[block] = sum(parts[1:], parts[0])
        return sums
