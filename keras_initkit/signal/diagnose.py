"""One forward and backward pass that changes nothing."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit import _arguments, _keras_private
from keras_initkit.signal import backends, batches, findings, walk
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.layout import Layouts
from keras_initkit.signal.readings import report_of
from keras_initkit.signal.recorder import Recorder
from keras_initkit.signal.sample import Sample, unpack
from keras_initkit_reports.report import Report

# float16 gradients underflow unless the loss is scaled up, and overflow if it is scaled too far.
_FLOAT16_SCALES = (2.0**12, 2.0**6, 1.0)


def diagnose(model: Any, x: Any, y: Any = None, *, sample_weight: Any = None, layers: Any = None) -> Report:
    """Measure each layer on one batch, as a training step would see it, and say what is wrong.

    Weights, moving statistics, seeds and metrics stay as they are. A model that is not built yet
    is built first.

    >>> dense = [keras.layers.Dense(64, "relu", kernel_initializer="random_normal") for _ in range(12)]
    >>> x = np.random.default_rng(0).normal(size=(128, 64))
    >>> diagnose(keras.Sequential(dense), x).findings[0].kind
    'vanishing_activations'

    Args:
        model: A Keras model, or a single layer.
        x: One batch (an array, or a list or dict of them), or a dataset, whose first batch is used.
        y: The targets of the model's compiled loss. Without them, noise is back-propagated.
        sample_weight: Weights for the loss, as in `fit`.
        layers: Which layers to measure, as in `VarianceMonitor`.
    """
    if not isinstance(model, keras.layers.Layer):
        raise _arguments.invalid("model", model, "Pass a Keras 3 model.")
    select = walk.selector(layers)
    compiled = getattr(model, "compiled", False)
    if y is not None and not compiled:
        raise ValueError("`y` needs a loss. Call model.compile(loss=...) first, or leave `y` out.")
    x, y, sample_weight = batches.first_batch(x, y, sample_weight)
    batches.build_for(model, x)
    walk.check_selection(model, layers)

    half = any(layer.compute_dtype == "float16" for layer in _keras_private.all_layers(model))
    for scale in _FLOAT16_SCALES if half else [1.0]:
        sample = _measure(model, (x, y if compiled else None, sample_weight), select, scale)
        if not sample.skipped:
            break
    return report_of(sample, findings.find(sample))


def _measure(model: Any, data: Any, select: walk.Selector | None, scale: float) -> Sample:
    variables, layouts = list(model.variables), Layouts()
    trainable = [variable for variable in variables if variable.trainable and "float" in variable.dtype]

    def run(values: list[Tensor], data: Any, grad: Callable[..., list[Tensor]]) -> Tensor:
        state = list(zip(variables, values, strict=True))
        with keras.StatelessScope(state) as scope:
            recorder = Recorder(model, select, follows_updates=False)

        def loss(weights: list[Tensor]) -> Tensor:
            mapping = state + list(zip(trainable, weights, strict=True))
            with keras.StatelessScope(mapping, collect_losses=True):
                return scale * _loss(model, *data)

        recorder.on_scale_loss()
        with recorder.listening():
            gradients = grad(loss, [scope.get_current_value(variable) for variable in trainable])
        recorder.on_gradients(gradients, trainable, {"scale": scale, "may_skip": True})
        vector = recorder.pack(layouts)
        if recorder.error:
            raise recorder.error
        return vector

    with backends.load().untraced():
        vector = backends.load().differentiate(run, variables, data)
    return unpack(ops.convert_to_numpy(vector)[None], layouts, step=None)


def _loss(model: Any, x: Any, y: Any, sample_weight: Any) -> Tensor:
    with batches.blaming("x", x):
        outputs = _keras_private.call(model, x, training=True)
    if y is not None:
        with batches.blaming("y", y):
            return _keras_private.compute_loss(model, x, y, outputs, sample_weight)
    rng = np.random.default_rng(0)
    floats = [t for t in keras.tree.flatten(outputs) if ops.is_tensor(t) and "float" in str(t.dtype)]
    total = ops.zeros((), "float32")
    for output in floats:
        noise = ops.convert_to_tensor(np.float32(rng.standard_normal(tuple(output.shape))))
        total = total + ops.mean(ops.cast(output, "float32") * noise)
    return total
