"""The few names of the core that TensorFlow 2 dropped, or whose behaviour it changed."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat._tensorflow import constant_shape
from tf1_compat.v1 import _old_python
from tf1_compat.v1._rules import arguments, mark_eager_program
from tf1_compat_rewriter import remedies

VERSION = "1.15.5"
MIN_FUSED_EPSILON = 1.001e-5  # cuDNN's limit, which 1.15 applied on every device


class ModeKeys:
    """What model code compares its `mode` with. The rest of `tf.estimator` is not supported."""

    TRAIN, EVAL, PREDICT = "train", "eval", "infer"


class LearnModeKeys:
    """`tf.contrib.learn.ModeKeys`."""

    TRAIN, EVAL, INFER = "train", "eval", "infer"


def disable_v2_behavior() -> None:
    """Make the whole process a TF1 program: graph mode, and the names of its day, such as `np.float`."""
    _old_python.restore()
    remedies.show_in_tracebacks()
    tf.disable_v2_behavior()


def enable_eager_execution(config: Any = None, device_policy: Any = None, execution_mode: Any = None) -> None:
    """Run ops at once. A shape's items stay `Dimension` objects, and `tf.keras` stays that of 1.15."""
    mark_eager_program()
    tf.disable_v2_tensorshape()
    tf.enable_eager_execution(config, device_policy, execution_mode)


def list_devices() -> list[str]:
    return [device.name for device in tf.config.list_logical_devices()]


def _with_static_shape(transposed_convolution: Callable[..., Any]) -> Callable[..., Any]:
    """1.15 took the whole static shape from `output_shape`, where TensorFlow 2 leaves the batch open."""

    @functools.wraps(transposed_convolution)
    def convolve(*args: Any, **kwargs: Any) -> Any:
        outputs = transposed_convolution(*args, **kwargs)
        shape = args[2] if len(args) > 2 else kwargs["output_shape"]
        if not tf.executing_eagerly():
            outputs.set_shape(constant_shape(tf.convert_to_tensor(shape, tf.int32)))
        return outputs

    return convolve


atrous_conv2d_transpose = _with_static_shape(tf.nn.atrous_conv2d_transpose)
conv1d_transpose = _with_static_shape(tf.nn.conv1d_transpose)
conv2d_transpose = _with_static_shape(tf.nn.conv2d_transpose)
conv3d_transpose = _with_static_shape(tf.nn.conv3d_transpose)


@functools.wraps(tf.nn.fused_batch_norm)
def fused_batch_norm(*args: Any, **kwargs: Any) -> Any:
    call = arguments(tf.nn.fused_batch_norm, *args, **kwargs)
    call["epsilon"] = max(call["epsilon"], MIN_FUSED_EPSILON)
    return tf.nn.fused_batch_norm(**call)


@functools.wraps(tf.nn.depthwise_conv2d_native)
def depthwise_conv2d_native(*args: Any, **kwargs: Any) -> Any:
    """1.15's kernel ignored `dilations`, so that is how its checkpoints were trained."""
    call = arguments(tf.nn.depthwise_conv2d_native, *args, **kwargs)
    return tf.nn.depthwise_conv2d_native(**call | {"dilations": [1, 1, 1, 1]})


def angle(input: Any, name: str | None = None) -> Any:
    """That of a real number was 0, even if it is negative."""
    values = tf.convert_to_tensor(input)
    return tf.math.angle(values, name) if values.dtype.is_complex else tf.zeros_like(values, name=name)


def _by_keyword(cross_entropy: Callable[..., Any]) -> Callable[..., Any]:
    """Early code passes the logits first. 1.15 refused that, where TensorFlow 2 takes them for the labels."""

    @functools.wraps(cross_entropy)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if args:
            raise ValueError(f"Call `{cross_entropy.__name__}` with keywords: labels=..., logits=...")
        return cross_entropy(**kwargs)

    return checked


sigmoid_cross_entropy_with_logits = _by_keyword(tf.nn.sigmoid_cross_entropy_with_logits)
softmax_cross_entropy_with_logits = _by_keyword(tf.nn.softmax_cross_entropy_with_logits)
sparse_softmax_cross_entropy_with_logits = _by_keyword(tf.nn.sparse_softmax_cross_entropy_with_logits)


def remove_squeezable_dimensions(predictions: Any, labels: Any, name: str | None = None) -> Any:
    """contrib's has the predictions first, where the core's has the labels."""
    return v1.python.ops.confusion_matrix.remove_squeezable_dimensions(predictions, labels, name=name)


def scalar() -> Any:
    return tf.TensorShape([])


def vector(length: Any) -> Any:
    return tf.TensorShape([length])


def matrix(rows: Any, cols: Any) -> Any:
    return tf.TensorShape([rows, cols])
