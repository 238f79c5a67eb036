"""Layers whose weights follow from theory alone: embeddings, normalizations and slopes."""

import math
from collections.abc import Callable
from typing import Any

import keras

from keras_initkit.initialization.draft import Draft
from keras_initkit.initialization.parts.base import Part, Target, View


class Table(Part):
    """An embedding. Each output is a single weight, so that is its fan, in every scheme."""

    @property
    def frozen(self) -> bool:
        return super().frozen or not self.weights["embeddings"].trainable

    @property
    def drawn(self) -> bool:
        return super().drawn and self._is_free(self.weights["embeddings"])

    def reset(self, draft: Draft) -> None:
        if (reverse := self.weights.get("reverse_embeddings")) is not None:
            draft.set(reverse, self._normal(draft, reverse, 1 / self.layer.output_dim))

    def draw(self, draft: Draft, target: Target) -> None:
        # A table that also makes the logits is a kernel there, and must not blow them up.
        tied = target.tied or getattr(self.layer, "tie_weights", False)
        table, variance = self.weights["embeddings"], 1 / self.layer.output_dim if tied else target.variance
        draft.set(table, self._normal(draft, table, variance))


class Norm(Part):
    def __init__(self, layer: Any, path: str, is_free: Callable[[Any], bool]) -> None:
        super().__init__(layer, path, is_free)
        self.reads = View(first=layer.axis in (1, [1], (1,)))

    def draw(self, draft: Draft, target: Target) -> None:
        for name, variable in self.weights.items():
            if name in ("gamma", "scale", "beta"):
                draft.set(variable, 0.0 if name == "beta" else math.sqrt(target.variance))
            else:  # Moving statistics describe weights that are gone.
                draft.set_statistic(variable, 0.0 if name.endswith("mean") else 1.0)


class Activation(Part):
    """An activation layer. It has no weights, but shows what the layer before it goes through."""


class Slopes(Part):
    """A `PReLU`. It is part of the activation that the survey finds, so it is set before that."""

    watched = False

    def reset(self, draft: Draft) -> None:
        alpha = self.layer.alpha
        draft.set(alpha, keras.ops.convert_to_numpy(self.layer.alpha_initializer(alpha.shape)))


class Scores(Part):
    """The factors on the scores of `Attention` and `AdditiveAttention`."""

    watched = False

    def reset(self, draft: Draft) -> None:
        for variable in self.layer.trainable_weights:
            shape = tuple(variable.shape)
            draft.set(variable, self._normal(draft, variable, 1 / shape[0]) if shape else 1.0)
