"""Weight normalization (Salimans and Kingma 2016)."""

import math
from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from keras_initkit import _arguments, _keras_private
from keras_initkit._patching import replaced
from keras_initkit.layers import _kernels
from keras_initkit.layers._overlay import Overlay

_EPSILON = 1e-12  # on a squared length, so that a kernel of zeros can still learn


@dataclass
class _Kernel:
    """A wrapped kernel. Keras doesn't look inside, so its variable stays the wrapped layer's alone."""

    owner: Any
    direction: Any
    summed_axes: tuple[int, ...]
    scale: Any = None

    def lengths(self) -> Any:
        with _keras_private.full_precision(self.owner):
            return ops.reshape(ops.sqrt(self._squared_lengths(_widened(self.direction.value))), (-1,))

    def normalized(self, factor: Any = None) -> Any:
        stored = self.direction.value
        direction, scale = _widened(stored), _widened(self.scale.value)
        if factor is not None:
            scale = scale * _widened(factor)
        inverse = ops.rsqrt(self._squared_lengths(direction))
        return ops.cast(direction * (inverse * ops.reshape(scale, inverse.shape)), stored.dtype)

    def _squared_lengths(self, direction: Any) -> Any:
        return ops.sum(ops.square(direction), self.summed_axes, keepdims=True) + _EPSILON


@keras.saving.register_keras_serializable("keras_initkit")
class WeightNormalization(keras.layers.Wrapper):
    """Runs `layer` with each unit's weights as `scale * v / |v|`, and learns `scale` and `v` apart.

    `v` is the layer's own kernel. `scale` starts at `|v|`, so wrapping changes no output, and a
    trained layer can be wrapped too.

    >>> layer = WeightNormalization(keras.layers.Conv2DTranspose(4, 3), data_init=True)
    >>> y = layer(100 * keras.random.normal((8, 5, 5, 2)), training=True)
    >>> round(keras.ops.convert_to_numpy(y).var().item(), 3), type(layer.fold()).__name__
    (1.0, 'Conv2DTranspose')

    Args:
        layer: A dense, convolutional or recurrent layer, or a `Bidirectional` or `TimeDistributed`
            round one.
        data_init: Whether the first training batch rescales each unit to variance 1 before its
            activation, and centres it on its bias. In a recurrent layer, that is the input's share.
    """

    def __init__(self, layer: Any, data_init: bool = False, **kwargs: Any) -> None:
        _check(layer, data_init)
        super().__init__(layer, **({"dtype": layer.dtype_policy, "trainable": layer.trainable} | kwargs))
        self.data_init = data_init
        self.supports_masking = layer.supports_masking
        self._takes_mask = _keras_private.takes_mask(layer)

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        owners = _kernels.owners(self.layer)
        kernels = [_Kernel(owner, *kernel) for owner in owners for kernel in _kernels.kernels(owner)]
        if not kernels:
            raise _arguments.invalid("layer", self.layer, "It has no `kernel` or `recurrent_kernel`.")
        names = [f"{kernel.direction.name}_scale" for kernel in kernels]
        for index, (kernel, name) in enumerate(zip(kernels, names, strict=True)):
            copies = names[:index].count(name)
            self._add_scale(kernel, f"{name}_{copies}" if copies else name)
        self._kernels = kernels
        if self.data_init:
            # JAX's training step keeps only what a call assigns to non-trainable weights.
            state = {"trainable": False, "autocast": False, "aggregation": "mean"}
            units = tuple(self._calibrated_kernel().scale.shape)
            self.data_scale = self.add_weight(name="data_scale", shape=units, initializer="ones", **state)
            self.data_shift = self.add_weight(name="data_shift", shape=units, initializer="zeros", **state)
            self.calibrated = self.add_weight(name="calibrated", shape=(), initializer="zeros", **state)

    def _add_scale(self, kernel: _Kernel, name: str) -> None:
        sizes = [size for axis, size in enumerate(kernel.direction.shape) if axis not in kernel.summed_axes]
        kernel.scale = self.add_weight(
            name=name,
            shape=(math.prod(sizes),),
            initializer=lambda shape, dtype: ops.cast(ops.stop_gradient(kernel.lengths()), dtype),
            autocast=False,
        )

    def call(self, inputs: Any, initial_state: Any = None, mask: Any = None, training: Any = None) -> Any:
        if self.data_init and training and self.trainable:
            self._calibrate_once(inputs, mask)
        arguments = {} if initial_state is None else {"initial_state": initial_state}
        if self._takes_mask and mask is not None:
            arguments["mask"] = mask
        with Overlay(self.layer, self._effective_values()):
            return self.layer(inputs, **arguments)

    def fold(self) -> Any:
        """A new plain layer, under this one's name, that computes the same with no normalizing."""
        if not self.built:
            raise ValueError(f"{self.name!r} has no weights to fold yet. Build it or call it first.")
        plain = type(self.layer).from_config(self.layer.get_config() | {"name": self.name})
        plain.build(self.get_build_config()["input_shape"])
        values = self._effective_values()
        for target, source in zip(plain.weights, self.layer.weights, strict=True):
            target.assign(ops.stop_gradient(values.get(id(source), source.value)))
        plain.trainable = self.trainable
        return plain

    def adopt_kernels(self) -> None:
        """Take the wrapped layer's weights at face value. Call it after assigning to them."""
        for kernel in self._kernels:
            kernel.scale.assign(kernel.lengths())
        if self.data_init:
            self._store_calibration(ops.ones_like(self.data_scale), ops.zeros_like(self.data_shift))

    def _effective_values(self) -> dict[int, Any]:
        """What stands in for the layer's variables, by their `id`, at full precision."""
        calibrated = self._calibrated_kernel() if self.data_init else None
        values = {}
        with _keras_private.full_precision(self.layer):
            for kernel in self._kernels:
                if kernel.owner.quantization_mode:
                    raise ValueError(f"{self.name!r} wraps a quantized kernel. Fold, then quantize.")
                factor = self.data_scale.value if kernel is calibrated else None
                values[id(kernel.direction)] = kernel.normalized(factor)
            if calibrated and (bias := calibrated.owner.bias) is not None:
                shift = self.data_shift.value
                if bias.ndim == 2:  # A GRU has two rows of biases, and the input's comes first.
                    shift = ops.stack([shift, ops.zeros_like(shift)])
                values[id(bias)] = bias.value + shift
        return values

    def _calibrated_kernel(self) -> _Kernel:
        return self._kernels[0 if isinstance(self.layer, keras.layers.RNN) else -1]

    def _calibrate_once(self, inputs: Any, mask: Any) -> None:
        if keras.backend.backend() == "torch" and not _keras_private.in_symbolic_scope():
            # Assigning at every step would also spoil the graph of an earlier call.
            if self.calibrated.value == 0:
                self._store_calibration(*self._measure(inputs, mask))
            return
        stored = (ops.convert_to_tensor(self.data_scale), ops.convert_to_tensor(self.data_shift))
        calibration = ops.cond(self.calibrated > 0, lambda: stored, lambda: self._measure(inputs, mask))
        self._store_calibration(*map(ops.stop_gradient, calibration))

    def _store_calibration(self, scale: Any, shift: Any) -> None:
        self.data_scale.assign(scale)
        self.data_shift.assign(shift)
        self.calibrated.assign(1.0)

    def _measure(self, inputs: Any, mask: Any) -> tuple[Any, Any]:
        """The factor and the shift that standardize each unit's weighted sum over this batch."""
        sums = _widened(ops.stop_gradient(self._weighted_sums(inputs)))
        if getattr(self.layer, "data_format", None) == "channels_first":
            sums = ops.moveaxis(sums, 1, -1)
        counted = ops.ones_like(sums[..., :1])
        if mask is not None and (self.supports_masking or self._takes_mask):
            counted = counted * ops.cast(ops.expand_dims(mask, -1), sums.dtype)
        axes = tuple(range(len(sums.shape) - 1))
        share = counted / ops.maximum(ops.sum(counted), 1)
        mean = ops.sum(share * sums, axes)
        variance = ops.sum(share * ops.square(sums - mean), axes)
        varies = variance > 1e-10 * ops.square(mean)  # A unit that is constant here is left alone.
        scale = ops.rsqrt(ops.where(varies, variance, 1))
        shift = ops.where(varies, -mean * scale, 0)
        return ops.cast(scale, self.variable_dtype), ops.cast(shift, self.variable_dtype)

    def _weighted_sums(self, inputs: Any) -> Any:
        values = self._effective_values()
        if isinstance(self.layer, keras.layers.RNN):
            return ops.matmul(_widened(inputs), _widened(values[id(self._calibrated_kernel().direction)]))
        if self.layer.use_bias:
            values[id(self.layer.bias)] = ops.zeros(self.layer.bias.shape, self.layer.variable_dtype)
        with (
            Overlay(self.layer, values),
            _keras_private.full_precision(self.layer),
            replaced(self.layer, "activation", None),
        ):
            return self.layer.call(ops.cast(inputs, self.layer.variable_dtype))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.layer.compute_output_shape(input_shape)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        return self.layer.compute_mask(inputs, previous_mask)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "data_init": self.data_init}


def _check(layer: Any, data_init: Any) -> None:
    if _kernels.is_cell(layer):
        remedy = "Wrap the RNN that runs this cell, so that its kernels are normalized once a sequence."
        raise _arguments.invalid("layer", layer, remedy)
    if not all(map(_kernels.is_supported, _kernels.owners(layer))):
        raise _arguments.invalid("layer", layer, "Pass a dense, convolutional or recurrent Keras layer.")
    if not isinstance(data_init, bool):
        raise _arguments.invalid("data_init", data_init, "Pass True or False.")
    plain_rnn = isinstance(layer, keras.layers.RNN) and type(layer.cell) in _kernels.PLAIN_CELLS
    if data_init and not (plain_rnn or _kernels.is_dense_or_convolution(layer)):
        remedy = "It takes Dense, a convolution, SimpleRNN, GRU or LSTM. For others, use initkit.initialize."
        raise _arguments.invalid("data_init", data_init, remedy)


def _widened(x: Any) -> Any:
    """`x` in float32 or wider, since squares overflow and underflow in half precision."""
    return ops.cast(x, "float64" if keras.backend.standardize_dtype(x.dtype) == "float64" else "float32")
