"""The constants that keep a model from training, and so are replaced though someone chose them."""

import collections
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_initkit import _keras_private
from keras_initkit.initialization.kept.origins import is_flat, is_zero
from keras_initkit.initialization.kept.verdicts import CHOSEN, Verdict
from keras_initkit.initialization.parts import Part
from keras_initkit.initialization.parts.custom import is_bias
from keras_initkit.initialization.survey import Call
from keras_initkit.initializers.kernels import Kernel
from keras_initkit.initializers.sampling import Array
from keras_initkit.signal.walk import is_kernel

# A layer starts out with a variance of at most 1, so past this bias 98% of its sums have the same sign.
_SWAMPING_BIAS = 2.0


def harmful(model: Any, parts: list[Part], calls: list[Call], kept: dict[int, Verdict]) -> set[int]:
    """The `id`s of the weights in `kept` that must go. Without `calls`, the wiring counts for nothing."""
    found = {id(variable) for part in parts for variable in _symmetric(part, kept)}
    found |= {id(variable) for call in calls for variable in _blocking(call, kept)}
    # Where one constant was given to everything, none of it was a choice for one layer.
    for block in _keras_private.all_layers(model):
        if block is model or (found and _keras_private.sublayers(block)):
            kernels = [id(variable) for variable in block.weights if is_kernel(variable)]
            is_sick = block is model or not found.isdisjoint(kernels)
            if is_sick and all(key in kept and _is_one_value(kept[key].values) for key in kernels):
                found.update(kernels)
    return found | _of_the_same_value(found, kept)


def may_block(verdict: Verdict) -> bool:
    """Whether it is a zero or a large negative bias, which does harm in some places."""
    variable, values = verdict.variable, verdict.values
    if _carries_the_signal(variable):
        return values.size > 1 and is_zero(values)
    is_shift = is_bias(verdict.layer, variable) or variable.name == "beta"
    return is_shift and values.size > 1 and bool(values.max() <= -_SWAMPING_BIAS)


def is_in_a_safe_place(verdict: Verdict, calls: list[Call]) -> bool:
    """Whether the wiring shows it at the output or in a gate, or as the zeros that end a residual branch."""
    for call in calls:
        if any(part and verdict.layer is part.layer for part in (call.part, call.norm_before)):
            ends_a_branch = bool(call.branch) and _carries_the_signal(verdict.variable)
            return ends_a_branch or call.is_gate or call.curve is not None
    return False


def _is_one_value(values: Array) -> bool:
    return is_flat(values) or is_zero(values)


def _symmetric(part: Part, kept: dict[int, Verdict]) -> Iterator[Any]:
    layouts = {id(variable): kernel for variable, kernel in part.kernels}
    for variable in (variable for layer in part.layers for variable in _keras_private.own_weights(layer)):
        if id(variable) in kept and is_kernel(variable):
            layout = layouts.get(id(variable), Kernel())
            if _is_symmetric(kept[id(variable)].values, layout):
                yield variable


def _is_symmetric(values: Array, kernel: Kernel) -> bool:
    """Whether the kernel's units would all compute the same, or its one unit just add its inputs up."""
    _, _, inputs, outputs = kernel.blocks(values.shape)
    if is_zero(values):  # Zeros are judged by where they are.
        return False
    if outputs > 1:
        has_equal_units = kernel.layout == "standard" and (values == values[..., :1]).all()
        return is_flat(values) or (values.shape[-1] > 1 and kernel.groups == 1 and has_equal_units)
    is_average = abs(values.flat[0]) * inputs <= 1.01
    return is_flat(values) and inputs > 1 and not is_average  # A box filter has one input to a unit.


def _blocking(call: Call, kept: dict[int, Verdict]) -> Iterator[Any]:
    """Zeros that leave the next layer no input or never get a gradient, and biases that drown the signal.

    At the end of the model or of a residual branch, and in a gate, they do no harm.
    """
    is_hidden = any(reader.part.layer.trainable for reader in call.readers)
    for part in filter(None, (call.part, call.norm_before)):
        for layer in part.layers:
            for variable in _keras_private.own_weights(layer):
                if id(variable) not in kept:
                    continue
                values = kept[id(variable)].values
                if _carries_the_signal(variable):
                    if is_zero(values) and (is_hidden or call.is_rectified):
                        yield variable
                elif _is_last_shift(call, part, layer, variable) and _is_set_anew(call, kept):
                    is_dead = call.is_rectified and values.max() <= -_SWAMPING_BIAS
                    if is_dead or (is_hidden and np.abs(values).min() >= _SWAMPING_BIAS):
                        yield variable


def _carries_the_signal(variable: Any) -> bool:
    is_factor = is_kernel(variable) or variable.name in ("gamma", "scale")
    return is_factor and variable.name != "recurrent_kernel"


def _is_last_shift(call: Call, part: Part, layer: Any, variable: Any) -> bool:
    """Whether `variable` is added just before the activation. A normalization cancels the bias before it."""
    if call.norm_before:
        return part is call.norm_before and variable.name == "beta"
    return is_bias(layer, variable)


def _is_set_anew(call: Call, kept: dict[int, Verdict]) -> bool:
    """A loaded kernel has a scale of its own, which its bias was trained for."""
    verdicts = [kept.get(id(variable)) for variable, _ in call.part.kernels]
    return not any(verdict and verdict.reason != CHOSEN for verdict in verdicts)


def _of_the_same_value(found: set[int], kept: dict[int, Verdict]) -> set[int]:
    """The weights that share both their layer and their one value with a harmful kernel."""
    constants = collections.defaultdict(set)
    for key in found:
        if is_kernel(kept[key].variable):
            constants[id(kept[key].layer)].add(kept[key].values.flat[0])
    return {
        key
        for key, verdict in kept.items()
        if any((verdict.values == constant).all() for constant in constants.get(id(verdict.layer), ()))
    }
