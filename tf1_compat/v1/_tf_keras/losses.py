"""1.15's losses: how they treat masks, ranks and activations, and the two formulas that changed."""

from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow import __internal__ as tf_internal
from tf_keras.src import backend, losses
from tf_keras.src.engine import training_v1
from tf_keras.src.utils import losses_utils

from tf1_compat.v1._rules import Function, arguments
from tf1_compat.v1._tf_keras.patching import replaces


@replaces(losses_utils, "apply_valid_mask")
def _leave_masks_to_the_model(_: Function, values: Any, weights: Any, mask: Any, reduction: str) -> Any:
    """A loss object knew nothing of masks. Today it applies them, and averages over the unmasked steps."""
    return weights


@replaces(training_v1.Model, "_prepare_total_loss")
def _mask_by_weighting(prepare: Function, model: Any, masks: list[Any]) -> Any:
    """A masked step weighs nothing, but still counts in the average."""
    endpoints = model._training_endpoints
    given = [endpoint.sample_weight for endpoint in endpoints]
    try:
        for endpoint, mask in zip(endpoints, masks, strict=False):
            endpoint.sample_weight = losses_utils.apply_mask(endpoint.output, endpoint.sample_weight, mask)
        return prepare(model, [None] * len(masks))
    finally:
        for endpoint, weights in zip(endpoints, given, strict=True):
            endpoint.sample_weight = weights


@replaces(losses.LossFunctionWrapper, "call")
def _keep_ranks(_: Function, loss: Any, y_true: Any, y_pred: Any) -> Any:
    """Targets and predictions kept their ranks. Today one drops a last axis of 1 to match the other."""
    autograph = tf_internal.autograph
    function = autograph.tf_convert(loss.fn, autograph.control_status_ctx())
    return function(y_true, y_pred, **loss._fn_kwargs)


@replaces(backend, "_get_logits")
def _undo_only_the_matching_op(
    _: Function, output: Any, from_logits: bool, op_type: str, loss_name: str
) -> tuple[Any, bool]:
    """Today a cross-entropy skips any last softmax or sigmoid, even one that belongs to another loss."""
    if not from_logits and tf.is_symbolic_tensor(output) and output.op.type == op_type:
        return output.op.inputs[0], True
    return output, from_logits


@replaces(losses, "categorical_crossentropy")
def _smooth_over_the_second_axis(cross_entropy: Function, *args: Any, **kwargs: Any) -> Any:
    """1.15 took the size of axis 1 for the number of classes, in a sequence too."""
    call = arguments(cross_entropy, *args, **kwargs)
    smoothing = call.pop("label_smoothing")
    if tf.is_tensor(smoothing) or smoothing:
        targets = tf.cast(call["y_true"], tf.convert_to_tensor(call["y_pred"]).dtype)
        classes = tf.cast(tf.shape(targets)[1], targets.dtype)
        call["y_true"] = targets * (1.0 - smoothing) + smoothing / classes
    return cross_entropy(**call)


@replaces(losses, "huber")
def _huber_of_each_element(huber: Function, y_true: Any, y_pred: Any, delta: float = 1.0) -> Any:
    """Today it averages the last axis."""
    return huber(tf.expand_dims(y_true, -1), tf.expand_dims(y_pred, -1), delta)


@replaces(losses, "cosine_similarity")
def _positive_cosine(cosine: Function, *args: Any, **kwargs: Any) -> Any:
    return -cosine(*args, **kwargs)


losses.cosine_proximity = losses.cosine_similarity  # `compile` looks a loss up by name in this module.
