"""The one distribution of `contrib.distributions` that model code often needs beyond `tf.distributions`."""

from typing import Any

import tensorflow.compat.v1 as tf

__all__ = ["MultivariateNormalDiag"]


class MultivariateNormalDiag(tf.distributions.Distribution):
    """Independent normals along the last axis, as one event."""

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        terms = [] if scale_diag is None else [tf.convert_to_tensor(scale_diag)]
        if scale_identity_multiplier is not None:
            terms.append(tf.expand_dims(scale_identity_multiplier, -1))
        self.loc = tf.zeros_like(scale_diag) if loc is None else tf.convert_to_tensor(loc)
        scale = sum(terms) if terms else tf.ones_like(self.loc)
        self.normal = tf.distributions.Normal(self.loc, scale, validate_args)
        reparameterized = tf.distributions.FULLY_REPARAMETERIZED
        super().__init__(self.loc.dtype, reparameterized, validate_args, allow_nan_stats, name=name)

    def _batch_shape(self) -> Any:
        return self.normal.batch_shape[:-1]

    def _batch_shape_tensor(self) -> Any:
        return self.normal.batch_shape_tensor()[:-1]

    def _event_shape(self) -> Any:
        return self.normal.batch_shape[-1:]

    def _event_shape_tensor(self) -> Any:
        return self.normal.batch_shape_tensor()[-1:]

    def _sample_n(self, n: Any, seed: int | None = None) -> Any:
        return self.normal.sample(n, seed)

    def _log_prob(self, value: Any) -> Any:
        return tf.reduce_sum(self.normal.log_prob(value), -1)

    def _entropy(self) -> Any:
        return tf.reduce_sum(self.normal.entropy(), -1)

    def _mean(self) -> Any:
        return self.normal.mean()

    _mode = _mean

    def _stddev(self) -> Any:
        return self.normal.stddev()


@tf.distributions.RegisterKL(MultivariateNormalDiag, MultivariateNormalDiag)
def _divergence(a: MultivariateNormalDiag, b: MultivariateNormalDiag, name: str | None = None) -> Any:
    return tf.reduce_sum(tf.distributions.kl_divergence(a.normal, b.normal), -1, name=name)
