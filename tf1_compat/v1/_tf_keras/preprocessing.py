"""1.15's image augmentation."""

from typing import Any

import numpy as np
from scipy import ndimage
from tf_keras.src.preprocessing import image

from tf1_compat.v1._rules import Function, arguments
from tf1_compat.v1._tf_keras.patching import replaces


@replaces(image, "apply_affine_transform")
def _shift_rows_by_tx(
    _: Function,
    x: Any,
    theta: float = 0,
    tx: float = 0,
    ty: float = 0,
    shear: float = 0,
    zx: float = 1,
    zy: float = 1,
    row_axis: int = 0,
    col_axis: int = 1,
    channel_axis: int = 2,
    fill_mode: str = "nearest",
    cval: float = 0.0,
    order: int = 1,
) -> Any:
    """Today `tx` shifts columns, so `height_shift_range` shifts the width. The centre has moved by 1."""
    if (theta, tx, ty, shear, zx, zy) == (0, 0, 0, 0, 1, 1):
        return x
    angle, slant = np.deg2rad([theta, shear])
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix = rotation @ [[1, -np.sin(slant)], [0, np.cos(slant)]] @ np.diag([zx, zy])
    centre = np.array([x.shape[row_axis], x.shape[col_axis]]) / 2 + 0.5
    offset = centre - matrix @ centre + rotation @ [tx, ty]
    channels = [
        ndimage.affine_transform(channel, matrix, offset, order=order, mode=fill_mode, cval=cval)
        for channel in np.moveaxis(x, channel_axis, 0)
    ]
    return np.stack(channels, channel_axis)


@replaces(image, "random_rotation")
@replaces(image, "random_shear")
@replaces(image, "random_zoom")
def _centre_on_the_first_two_axes(transform: Function, *args: Any, **kwargs: Any) -> Any:
    """1.15 did not pass `row_axis` and `col_axis` on."""
    return transform(**arguments(transform, *args, **kwargs) | {"row_axis": 0, "col_axis": 1})


@replaces(image, "apply_brightness_shift")
def _stretch_to_bytes(shift: Function, x: Any, brightness: float, scale: bool = True) -> Any:
    """An image was always stretched to 0..255 first. Today the generator keeps its range."""
    return shift(x, brightness, scale=True)


@replaces(image.ImageDataGenerator, "fit")
def _add_epsilon_to_the_variance(fit: Function, generator: Any, *args: Any, **kwargs: Any) -> None:
    """Today ZCA adds it to the singular values, and drops the directions that the sample lacks."""
    if not generator.zca_whitening:
        return fit(generator, *args, **kwargs)
    call = arguments(fit, generator, *args, **kwargs)
    sample = _augmented_sample(generator, call["x"], call["rounds"] if call["augment"] else 0, call["seed"])
    try:
        generator.zca_whitening = False
        fit(generator, sample)
    finally:
        generator.zca_whitening = True
    sample = sample * (generator.rescale or 1) - generator.mean
    rows = sample.reshape(len(sample), -1)
    directions, variances, _ = np.linalg.svd(rows.T @ rows / len(rows))
    whitening = (directions / np.sqrt(variances + generator.zca_epsilon)) @ directions.T
    generator.zca_whitening_matrix = generator.principal_components = whitening
    return None


def _augmented_sample(generator: Any, x: Any, rounds: int, seed: int | None) -> Any:
    if seed is not None:
        np.random.seed(seed)
    x = np.asarray(x, generator.dtype)
    return np.array([generator.random_transform(one) for _ in range(rounds) for one in x]) if rounds else x


@replaces(image.DataFrameIterator, "_filter_classes")
def _number_classes_alphabetically(keep: Function, frame: Any, y_col: str, classes: Any) -> Any:
    """Today given classes are numbered in their own order."""
    return keep(frame, y_col, classes and sorted(classes))
