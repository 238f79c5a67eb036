"""The best that users write today: a second forward and backward pass, compiled where that helps.

It yields less than the monitor does (no gradients of activations, histograms or event file).
"""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops


def side_pass(model: Any, x: Any, y: Any) -> Callable[[], Any]:
    probe = keras.Model(model.input, [layer.output for layer in model.operations[1:]])
    x, y = ops.convert_to_tensor(x), ops.convert_to_tensor(y)
    weights = [weight.value for weight in probe.trainable_variables]
    others = [weight.value for weight in probe.non_trainable_variables]

    def forward(weights: list[Any], x: Any, y: Any) -> tuple[Any, list[Any]]:
        outputs, _ = probe.stateless_call(weights, others, x, training=True)
        return model.loss(y, outputs[-1]), outputs

    def variances(tensors: list[Any]) -> Any:
        return ops.stack([ops.var(ops.convert_to_tensor(tensor, sparse=False)) for tensor in tensors])

    if keras.backend.backend() == "jax":
        import jax

        def run(weights: list[Any], x: Any, y: Any) -> Any:
            gradients, outputs = jax.grad(forward, has_aux=True)(weights, x, y)
            return variances([*outputs, *weights, *gradients])

        run = jax.jit(run)
    elif keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        def run(weights: list[Any], x: Any, y: Any) -> Any:
            with tf.GradientTape() as tape:
                loss, outputs = forward(weights, x, y)
            return variances([*outputs, *weights, *map(tf.convert_to_tensor, tape.gradient(loss, weights))])

        run = tf.function(run, jit_compile=model.jit_compile, autograph=False)
    else:
        import torch

        def run(weights: list[Any], x: Any, y: Any) -> Any:
            loss, outputs = forward(weights, x, y)
            gradients = torch.autograd.grad(loss, weights)
            with torch.no_grad():
                return variances([*outputs, *weights, *gradients])

    return lambda: ops.convert_to_numpy(run(weights, x, y))
