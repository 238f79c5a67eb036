"""`contrib.layers.batch_norm`.

1.15 had three implementations behind this name. They differ in the order of their variables, in whether
the moving variance has Bessel's correction, and in what `trainable=False` does, so all three are kept.
"""

import inspect
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1 import _core
from tf1_compat.v1._contrib import utils
from tf1_compat.v1._contrib.arg_scope import add_arg_scope
from tf1_compat.v1._contrib.normalization import known_rank, reshaped, shift_and_scale
from tf1_compat.v1._contrib.variables import add_once, model_variable
from tf1_compat.v1._init_ops import Ones, Zeros

__all__ = ["batch_norm"]

_INITIALIZERS = {"moving_mean": Zeros, "moving_variance": Ones, "beta": Zeros, "gamma": Ones}


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Any = None,
    param_regularizers: Any = None,
    updates_collections: Any = tf.GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: Any = 0.99,
    adjustment: Any = None,
) -> Any:
    """Batch normalization (Ioffe and Szegedy 2015), by default in training mode and without a scale.

    The updates of the moving statistics join `updates_collections`. With None, they run with the output.
    """
    layer = _BatchNorm(**locals())
    inputs = tf.convert_to_tensor(inputs)
    ordinary = updates_collections == tf.GraphKeys.UPDATE_OPS and not zero_debias_moving_mean
    fusable = fused in (None, True) and batch_weights is None and not renorm and adjustment is None
    own_fusion = fusable and known_rank(inputs) in ((2,) if ordinary else (2, 4))
    getter = None if own_fusion else _as_model_variable
    with tf.variable_scope(scope, "BatchNorm", [inputs], reuse=reuse, custom_getter=getter) as scope:
        if own_fusion:
            outputs = layer.apply_fused(inputs)
        elif ordinary and batch_weights is None:
            outputs = layer.apply_core_layer(inputs, scope)
        elif renorm:
            raise ValueError(
                "`renorm` can't be combined with `batch_weights`, `zero_debias_moving_mean` or "
                "`updates_collections` other than the default."
            )
        else:
            outputs = layer.apply_moments(inputs)
        return utils.finish(outputs, activation_fn, outputs_collections, scope)


def _as_model_variable(getter: Any, name: str, **options: Any) -> Any:
    shared = inspect.signature(model_variable).parameters.keys() & options.keys()
    return model_variable(name, **{key: options[key] for key in shared}, custom_getter=getter)


class _BatchNorm(SimpleNamespace):
    """The arguments of `batch_norm`, and its implementations."""

    def apply_fused(self, inputs: Any) -> Any:
        dtype = (
            tf.float32 if inputs.dtype.base_dtype in (tf.float16, tf.bfloat16) else inputs.dtype.base_dtype
        )
        beta, gamma, *moving = self._variables(inputs, dtype, self.param_regularizers)
        channels = utils.channel_dimension(inputs.shape, self.data_format)
        beta = tf.constant(0.0, dtype, [channels]) if beta is None else beta
        gamma = tf.constant(1.0, dtype, [channels]) if gamma is None else gamma
        flat = inputs.shape.ndims == 2
        images = tf.reshape(inputs, [-1, 1, 1, channels]) if flat else inputs
        options = {"epsilon": self.epsilon, "data_format": "NHWC" if flat else self.data_format}
        outputs, *moments = utils.smart_cond(
            self.is_training,
            lambda: _core.fused_batch_norm(images, gamma, beta, **options),
            lambda: _core.fused_batch_norm(images, gamma, beta, *moving, is_training=False, **options),
        )
        outputs = self._with_updates(outputs, moving, moments)
        outputs = tf.reshape(outputs, tf.shape(inputs)) if flat else outputs
        outputs.set_shape(inputs.shape)
        return outputs

    def apply_moments(self, inputs: Any) -> Any:
        beta, gamma, *moving = self._variables(inputs, inputs.dtype.base_dtype, None)
        rank = known_rank(inputs)
        axis = utils.channel_axis(self.data_format) % rank
        axes = [i for i in range(rank) if i != axis]
        if utils.constant_value(self.is_training) in (None, True):
            if self.batch_weights is None:
                moments = tf.nn.moments(inputs, axes)
            else:
                weights = tf.reshape(self.batch_weights, [-1] + [1] * (rank - 1))
                moments = tf.nn.weighted_moments(inputs, axes, weights)
            statistics = utils.smart_cond(self.is_training, lambda: list(moments), lambda: moving)
            inputs = self._with_updates(inputs, moving, moments)
        else:
            statistics = moving
        parameters = [*statistics, beta, gamma]
        if axis != rank - 1:
            parameters = reshaped(parameters, [-1] + [1] * (rank - 2))
        outputs = tf.nn.batch_normalization(inputs, *parameters, self.epsilon)
        outputs.set_shape(inputs.shape)
        return outputs

    def apply_core_layer(self, inputs: Any, scope: Any) -> Any:
        regularizers = self.param_regularizers or {}
        layer = v1.layers.BatchNormalization(
            axis=utils.channel_axis(self.data_format),
            momentum=self.decay,
            epsilon=self.epsilon,
            center=self.center,
            scale=self.scale,
            beta_regularizer=regularizers.get("beta"),
            gamma_regularizer=regularizers.get("gamma"),
            trainable=self.trainable,
            renorm=self.renorm,
            renorm_clipping=self.renorm_clipping,
            renorm_momentum=self.renorm_decay,
            adjustment=self.adjustment,
            fused=self.fused,
            name=scope.name,
            _scope=scope,
            _reuse=self.reuse,
            **{f"{name}_initializer": self._initializer(name) for name in _INITIALIZERS},
        )
        outputs = layer(inputs, training=self.is_training)
        for name in _INITIALIZERS:
            for collection in utils.get_variable_collections(self.variables_collections, name) or []:
                if (variable := getattr(layer, name)) is not None:
                    add_once(collection, variable)
        return outputs

    def _initializer(self, name: str) -> Any:
        return (self.param_initializers or {}).get(name, _INITIALIZERS[name]())

    def _variables(self, inputs: Any, dtype: Any, regularizers: Any) -> list[Any]:
        """beta, gamma, and the moving mean and variance."""
        options = {"shape": [utils.channel_dimension(inputs.shape, self.data_format)], "dtype": dtype}
        collections = self.variables_collections
        variables = shift_and_scale(
            self.center,
            self.scale,
            self.param_initializers,
            collections,
            regularizers,
            trainable=self.trainable,
            **options,
        )
        with tf.variable_scope(tf.get_variable_scope()) as unpartitioned:
            unpartitioned.set_partitioner(None)
            return variables + [
                utils.layer_variable(
                    name, collections, initializer=self._initializer(name), trainable=False, **options
                )
                for name in ("moving_mean", "moving_variance")
            ]

    def _with_updates(self, tensor: Any, moving: list[Any], moments: Any) -> Any:
        """Arrange for the moving statistics to follow `moments` in training, and pass `tensor` on."""
        if utils.constant_value(self.is_training) not in (None, True):
            return tensor

        def update() -> list[Any]:
            average = v1.python.training.moving_averages.assign_moving_average
            return [
                average(moving[0], moments[0], self.decay, zero_debias=self.zero_debias_moving_mean),
                average(moving[1], moments[1], self.decay, zero_debias=False),
            ]

        def after_update() -> Any:
            with tf.control_dependencies(update()):
                return tf.identity(tensor)

        if self.updates_collections is None:
            return utils.smart_cond(self.is_training, after_update, lambda: tensor)
        for op in utils.smart_cond(self.is_training, update, lambda: moving):
            tf.add_to_collections(self.updates_collections, op)
        return tensor
