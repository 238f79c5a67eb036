"""Decides which weights someone chose or trained, from their origins and from the layers round them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initialization.kept import origins
from keras_initkit.initialization.kept.origins import Origin, Weight
from keras_initkit.initialization.kept.sources import generators_restored
from keras_initkit.initializers.sampling import Array
from keras_initkit.signal.walk import Site, is_kernel

CHOSEN = "a constant that was chosen for it"
LOADED = "trained, loaded or assigned"


@dataclass(frozen=True, eq=False)
class Verdict:
    """A weight that is not ours to draw."""

    layer: Any
    variable: Any
    reason: str
    restored: Array | None = None  # The chosen constant, where the weight has moved on from it.

    @property
    def values(self) -> Array:
        return origins.read(self.variable) if self.restored is None else self.restored


class _Evidence:
    """What one layer's own weights say of it."""

    def __init__(self, site: Site) -> None:
        self.site, self.weights = site, origins.weights_of(site.operation)
        self.origins = {weight.origin for weight in self.weights}
        kernels = [weight for weight in self.weights if is_kernel(weight.variable)]
        vectors = [weight for weight in self.weights if not is_kernel(weight.variable)]
        self.is_drawn = any(kernel.origin is Origin.DRAWN for kernel in kernels)
        # A bias or a gain leaves its constant at the first step, however short the training.
        moved = any(vector.origin is Origin.ASSIGNED and not vector.is_flat for vector in vectors)
        # Where the bias was drawn too, only the kernel can show it.
        has_random_vector = any(vector.origin is Origin.RANDOM for vector in vectors)
        grown = has_random_vector and any(k.origin is Origin.ASSIGNED and not k.is_flat for k in kernels)
        self.is_trained = (moved or grown) and not self.is_drawn
        self.is_untouched = not moved and any(map(_is_at_start, vectors))
        assigned = any(weight.origin is Origin.ASSIGNED for weight in kernels or vectors)
        self.is_loaded = self.is_trained or (assigned and not self.is_drawn)


def decide(model: Any, sites: list[Site], *, picked: bool, named: Collection[int]) -> dict[int, Verdict]:
    """The weights of the layers at `sites` that must not be drawn, by their `id`.

    Args:
        model: The model that holds the layers.
        sites: The layers that would be set, in the model's order.
        picked: Whether the caller picked them, and so insists on replacing what was loaded.
        named: The `id`s of the layers that the caller picked one by one. Their kernels are drawn in any case.
    """
    with generators_restored():
        layers = [_Evidence(site) for site in sites]
    fitted = _fitted(model, layers)
    loaded = set() if picked else _loaded(model, [layer for layer in layers if layer not in fitted])
    verdicts = []
    for evidence in layers:
        layer = evidence.site.operation
        if evidence in loaded:
            verdicts += [Verdict(layer, variable, LOADED) for variable in _keras_private.own_weights(layer)]
            continue
        was_replaced = evidence.is_loaded or Origin.COPIED in evidence.origins
        is_spent = was_replaced or (evidence in fitted and not evidence.is_drawn)
        for weight in evidence.weights:
            is_overruled = id(layer) in named and is_kernel(weight.variable)
            if not is_overruled and (verdict := _as_chosen(layer, weight, is_spent=is_spent)):
                verdicts.append(verdict)
    return {id(verdict.variable): verdict for verdict in verdicts}


def _as_chosen(layer: Any, weight: Weight, *, is_spent: bool) -> Verdict | None:
    """The verdict on a weight of a layer that is to be set. In a spent layer, training has moved it."""
    if weight.origin is Origin.ASSIGNED and not is_spent:
        return Verdict(layer, weight.variable, CHOSEN)
    if weight.chosen_value is None:
        return None
    if not weight.is_at_chosen_value:
        return Verdict(layer, weight.variable, CHOSEN, restored=weight.chosen_value)
    return None if is_spent and weight.is_guessed_number else Verdict(layer, weight.variable, CHOSEN)


def _loaded(model: Any, layers: list[_Evidence]) -> set[_Evidence]:
    """The layers that hold trained or given weights.

    After a short training a kernel still looks like a draw. Then the layer's bias tells, or else the
    layers after it, as a new head comes after the trained trunk.
    """
    loaded = {layer for layer in layers if layer.is_loaded}
    is_all_from_a_file = not any(layer.is_drawn for layer in layers)
    is_untrained_file = not loaded and any(layer.is_untouched for layer in layers)
    trained_blocks = {block for layer in layers if layer.is_trained for block in _blocks(layer.site.path)}
    stepped = _layers_of_stepped_models(model)
    next_is_trained = any_later_is_trained = False
    for layer in reversed(layers):
        if layer.is_drawn or layer.is_loaded:
            pass
        elif Origin.COPIED in layer.origins:
            is_untrained = (layer.is_untouched and not any_later_is_trained) or is_untrained_file
            if not (is_all_from_a_file and is_untrained):
                loaded.add(layer)
        elif Origin.RANDOM in layer.origins and not layer.is_untouched:
            in_trained_block = layer.site.path.rpartition("/")[0] in trained_blocks
            if next_is_trained or in_trained_block or id(layer.site.operation) in stepped:
                loaded.add(layer)
        if layer.is_trained or layer.is_drawn or layer.is_untouched:
            next_is_trained = layer.is_trained
        any_later_is_trained |= layer.is_trained
    # Any call in training mode moves a normalization's statistics. They go with the layer next to it.
    for index, layer in enumerate(layers):
        neighbours = layers[index - 1 : index] or layers[1:2]
        if loaded.intersection(neighbours) and _has_moved_statistics(layer):
            loaded.add(layer)
    return loaded


def _layers_of_stepped_models(model: Any) -> set[int]:
    """The layers of each model in `model` whose optimizer has taken steps, as that of a loaded one has."""
    optimizers = [(layer, getattr(layer, "optimizer", None)) for layer in _keras_private.all_layers(model)]
    return {
        id(layer)
        for holder, optimizer in optimizers
        if isinstance(optimizer, keras.Optimizer) and _keras_private.update_count(optimizer)
        for layer in _keras_private.all_layers(holder)
    }


def _blocks(path: str) -> list[str]:
    """The paths of the layers that hold the one at `path`, the model's aside."""
    names = path.split("/")
    return ["/".join(names[:count]) for count in range(1, len(names))]


def _is_at_start(vector: Weight) -> bool:
    if vector.origin is Origin.CONSTANT:
        return not vector.is_guessed_number or vector.chosen_value is None
    return vector.origin is Origin.DRAWN


def _is_as_last_kept(layer: _Evidence) -> bool:
    return bool(layer.weights) and all(weight.is_as_last_kept for weight in layer.weights)


def _has_moved_statistics(evidence: _Evidence) -> bool:
    own = _keras_private.own_weights(evidence.site.operation)
    means = [variable for variable in own if variable.name.endswith("moving_mean")]
    return any(np.any(origins.read(mean)) for mean in means)


def _fitted(model: Any, layers: list[_Evidence]) -> set[_Evidence]:
    """The layers that `model` has trained in this process. Those that it kept frozen are not among them."""
    if not _was_fitted(model):
        return set()
    fitted = {layer for layer in layers if not _is_as_last_kept(layer)}
    optimizer = getattr(model, "optimizer", None)
    if optimizer is None or not optimizer.built:  # It was compiled again, and no longer knows.
        return fitted
    optimized = {id(variable) for variable in _keras_private.optimized_variables(optimizer)}
    return {layer for layer in fitted if all(id(weight.variable) in optimized for weight in layer.weights)}


def _was_fitted(model: Any) -> bool:
    """Whether this very model was trained in this process. Neither mark is saved with it."""
    has_history = isinstance(getattr(model, "history", None), keras.callbacks.History)
    return has_history or getattr(model, "train_function", None) is not None
