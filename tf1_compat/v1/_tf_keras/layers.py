"""1.15's feedforward layers, and what they did with masks."""

import re
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow import inside_function
from tf_keras.src import backend, layers
from tf_keras.src.engine.functional import Functional
from tf_keras.src.layers.normalization.batch_normalization import BatchNormalizationBase
from tf_keras.src.utils import generic_utils

from tf1_compat.v1._core import MIN_FUSED_EPSILON
from tf1_compat.v1._rules import Function, arguments
from tf1_compat.v1._tf_keras.patching import replaces


@replaces(generic_utils, "to_snake_case")
def _break_before_a_digit(snake_case: Function, name: str) -> str:
    """1.15 also broke a class name before a capital and a digit: `conv_lst_m2d`."""
    return snake_case(re.sub(r"(?<=[A-Z])(?=[A-Z]\d)", "_", name))


@replaces(BatchNormalizationBase, "build")
def _fuse_only_images(build: Function, layer: Any, input_shape: Any) -> None:
    """The fused kernel corrects the moving variance, and 1.15 had none for five axes."""
    if tf.TensorShape(input_shape).ndims == 5:
        layer.fused = False
    build(layer, input_shape)
    if layer.fused:
        layer.epsilon = max(layer.epsilon, MIN_FUSED_EPSILON)


@replaces(BatchNormalizationBase, "call")
@replaces(layers.Softmax, "call")
def _include_masked_steps(call: Function, *args: Any, **kwargs: Any) -> Any:
    """Today these leave masked steps out of their sums."""
    return call(**arguments(call, *args, **kwargs) | {"mask": None})


@replaces(layers.ReLU, "__init__")
def _drop_the_mask(init: Function, layer: Any, *args: Any, **kwargs: Any) -> None:
    """1.15 misspelled `supports_masking` here. It also took a negative threshold."""
    call = arguments(init, layer, *args, **kwargs)
    init(**call | {"threshold": 0.0})
    layer.threshold = backend.cast_to_floatx(call["threshold"])
    layer.supports_masking = False


@replaces(layers.TimeDistributed, "call")
def _step_without_the_mask(
    call: Function, layer: Any, inputs: Any, training: Any = None, mask: Any = None
) -> Any:
    """With a known batch size, a custom layer runs step by step. Today it skips masked steps."""
    stepwise = _has_batch_size(inputs) and not layer._always_use_reshape
    return call(layer, inputs, training, None if stepwise else mask)


@replaces(layers.TimeDistributed, "compute_mask")
def _pass_the_mask_on(compute_mask: Function, layer: Any, inputs: Any, mask: Any = None) -> Any:
    return mask if _has_batch_size(inputs) else compute_mask(layer, inputs, mask)


def _has_batch_size(inputs: Any) -> bool:
    return bool(backend.int_shape(tf.nest.flatten(inputs)[0])[0])


@replaces(layers.Lambda, "call")
def _own_new_variables(call: Function, layer: Any, *args: Any, **kwargs: Any) -> Any:
    """A variable that the function creates is a weight, which later calls reuse. Today it is refused."""
    by_name = vars(layer).setdefault("_variables_by_name", {})

    def create_once(create: Function, **options: Any) -> Any:
        if options["name"] not in by_name:
            variable = by_name[options["name"]] = create(**options)
            (layer._trainable_weights if variable.trainable else layer._non_trainable_weights).append(
                variable
            )
            backend.track_variable(variable)
        return by_name[options["name"]]

    with tf.variable_creator_scope(create_once):
        return call(layer, *args, **kwargs)


@replaces(Functional, "_conform_to_reference_input")
def _keep_integers_and_fractions(conform: Function, model: Any, tensor: Any, ref_input: Any) -> Any:
    """A model took a tensor as it was. Today's cast to the dtype of `Input` cuts fractions and large ids."""
    changes_kind = isinstance(tensor, tf.Tensor) and tensor.dtype.is_floating != ref_input.dtype.is_floating
    # An eager `fit` or `predict` runs in a function, and did cast its data.
    return tensor if changes_kind and not inside_function() else conform(model, tensor, ref_input)
