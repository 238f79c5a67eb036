"""The functions of `tf.image` whose results have changed since 1.15."""

from typing import Any

import tensorflow.compat.v1 as tf


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Any:
    """Hue is a circle, so any `delta` would do. Today eager execution refuses one past a full turn."""
    return tf.image.adjust_hue(image, delta % 1 if tf.executing_eagerly() and abs(delta) > 1 else delta, name)


def per_image_standardization(image: Any) -> Any:
    """The result has the image's dtype, so an integer image is scaled back to its range, and saturates."""
    image = tf.convert_to_tensor(image)
    standardized = tf.image.per_image_standardization(tf.image.convert_image_dtype(image, tf.float32))
    if image.dtype == tf.float32:
        return standardized
    return tf.image.convert_image_dtype(standardized, image.dtype, saturate=True)


def resize_image_with_pad(
    image: Any,
    target_height: Any,
    target_width: Any,
    method: int = tf.image.ResizeMethod.BILINEAR,
    align_corners: bool = False,
) -> Any:
    """The sizes are worked out in float64. In today's float32, some round to another pixel."""
    with tf.name_scope(None, "resize_image_with_pad", [image]):
        image = tf.convert_to_tensor(image, name="image")
        if image.shape.ndims is None:
            image.set_shape([None] * 3)
        size = tf.cast(tf.shape(image)[-3:-1], tf.float64)
        target = tf.stack([tf.cast(length, tf.float64) for length in (target_height, target_width)])
        fitted = size / tf.reduce_max(size / target)
        top, left = tf.unstack(tf.cast((target - fitted) / 2, tf.int32))
        resized = tf.image.resize_images(image, tf.cast(fitted, tf.int32), method, align_corners)
        return tf.image.pad_to_bounding_box(resized, top, left, target_height, target_width)
