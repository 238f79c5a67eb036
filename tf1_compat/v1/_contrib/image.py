"""The projective transforms of `contrib.image`. A transform maps an output pixel to where it is read from."""

from typing import Any

import tensorflow.compat.v1 as tf

__all__ = [
    "angles_to_projective_transforms",
    "rotate",
    "transform",
    "translate",
    "translations_to_projective_transforms",
]


def angles_to_projective_transforms(
    angles: Any, image_height: Any, image_width: Any, name: str | None = None
) -> Any:
    """Counterclockwise turns about the centre, in radians."""
    angles = tf.reshape(tf.cast(angles, tf.float32), [-1])
    cos, sin, zero = tf.cos(angles), tf.sin(angles), tf.zeros_like(angles)
    x, y = ((tf.cast(size, tf.float32) - 1) / 2 for size in (image_width, image_height))
    return tf.stack([cos, -sin, x - cos * x + sin * y, sin, cos, y - sin * x - cos * y, zero, zero], 1, name)


def translations_to_projective_transforms(translations: Any, name: str | None = None) -> Any:
    dx, dy = tf.unstack(tf.reshape(tf.cast(translations, tf.float32), [-1, 2]), axis=1)
    one, zero = tf.ones_like(dx), tf.zeros_like(dx)
    return tf.stack([one, zero, -dx, zero, one, -dy, zero, zero], 1, name)


def _size(images: Any) -> Any:
    start = int(images.shape.ndims == 4)
    return tf.shape(images)[start : start + 2]


def transform(
    images: Any,
    transforms: Any,
    interpolation: str = "NEAREST",
    output_shape: Any = None,
    name: str | None = None,
) -> Any:
    """Transform one image, with or without channels, or a batch. What falls outside is 0."""
    images = tf.convert_to_tensor(images)
    if images.shape.ndims not in (2, 3, 4):
        raise TypeError(f"Images have two to four axes, but the shape is {images.shape}.")
    missing = {2: [0, 3], 3: [0], 4: []}[images.shape.ndims]
    batch = images
    for axis in missing:
        batch = tf.expand_dims(batch, axis)
    outputs = tf.raw_ops.ImageProjectiveTransformV2(
        images=batch,
        transforms=tf.reshape(tf.cast(transforms, tf.float32), [-1, 8]),
        output_shape=_size(images) if output_shape is None else output_shape,
        interpolation=interpolation.upper(),
        name=name,
    )
    if output_shape is None:
        outputs.set_shape(batch.shape)
    return tf.squeeze(outputs, missing) if missing else outputs


def rotate(images: Any, angles: Any, interpolation: str = "NEAREST", name: str | None = None) -> Any:
    size = _size(images := tf.convert_to_tensor(images))
    return transform(
        images, angles_to_projective_transforms(angles, size[0], size[1]), interpolation, name=name
    )


def translate(images: Any, translations: Any, interpolation: str = "NEAREST", name: str | None = None) -> Any:
    return transform(images, translations_to_projective_transforms(translations), interpolation, name=name)
