"""Generalized divisive normalization (Ballé et al. 2016): `x / sqrt(beta + x^2 @ gamma)`."""

from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1

__all__ = ["GDN", "gdn"]


@tf.custom_gradient
def _at_least(values: Any, bound: Any) -> Any:
    """A floor that still lets a gradient through if it would lift a value off the floor."""
    return tf.maximum(values, bound), lambda g: (g * tf.cast((values >= bound) | (g < 0), g.dtype), None)


class GDN(v1.layers.Layer):
    """The variables are the square roots of `beta` and `gamma`, which keeps those positive."""

    def __init__(
        self,
        inverse: bool = False,
        beta_min: float = 1e-6,
        gamma_init: float = 0.1,
        reparam_offset: float = 2**-18,
        data_format: str = "channels_last",
        activity_regularizer: Any = None,
        trainable: bool = True,
        name: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.inverse, self._axis = inverse, {"channels_first": 1, "channels_last": -1}[data_format]
        self._beta_min, self._gamma_init, self._pedestal = beta_min, gamma_init, reparam_offset**2

    def build(self, input_shape: Any) -> None:
        def positive(name: str, initial: Any, floor: float) -> Any:
            root = self.add_weight(
                name, initial.shape, initializer=lambda *_, **__: tf.sqrt(initial + self._pedestal)
            )
            bound = tf.constant((floor + self._pedestal) ** 0.5, root.dtype.base_dtype)
            return tf.square(_at_least(tf.identity(root), bound)) - self._pedestal

        channels = int(input_shape[self._axis])
        self.beta = positive("reparam_beta", tf.ones([channels], self.dtype), self._beta_min)
        self.gamma = positive("reparam_gamma", self._gamma_init * tf.eye(channels, dtype=self.dtype), 0)

    def call(self, inputs: Any) -> Any:
        pooled = tf.einsum(
            "bi...,ij->bj..." if self._axis == 1 else "b...i,ij->b...j", tf.square(inputs), self.gamma
        )
        norm = tf.sqrt(
            pooled + tf.reshape(self.beta, [-1] + [1] * (inputs.shape.ndims - 2) * (self._axis == 1))
        )
        return inputs * norm if self.inverse else inputs / norm


def gdn(
    inputs: Any,
    inverse: bool = False,
    beta_min: float = 1e-6,
    gamma_init: float = 0.1,
    reparam_offset: float = 2**-18,
    data_format: str = "channels_last",
    activity_regularizer: Any = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: Any = None,
) -> Any:
    """A `GDN` of these arguments, applied to `inputs`."""
    options = (
        inverse,
        beta_min,
        gamma_init,
        reparam_offset,
        data_format,
        activity_regularizer,
        trainable,
        name,
    )
    return GDN(*options, dtype=inputs.dtype.base_dtype, _scope=name, _reuse=reuse)(inputs)
