"""The image functions of `scipy.misc`, which most TF1 vision code reads its data with.

An array that is not uint8 is first stretched to 0..255, from its own minimum to its own maximum.
"""

from typing import Any

import numpy as np
from PIL import Image

__all__ = ["bytescale", "imread", "imresize", "imrotate", "imsave", "toimage"]


def _filter(interp: str) -> Image.Resampling:
    return Image.Resampling["BICUBIC" if interp == "cubic" else interp.upper()]


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> Any:
    if data.dtype == np.uint8:
        return data
    bottom, top = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
    stretched = (data - bottom) * ((high - low) / (float(top - bottom) or 1)) + low
    return (np.clip(stretched, low, high) + 0.5).astype(np.uint8)


def toimage(
    arr: Any,
    high: int = 255,
    low: int = 0,
    cmin: Any = None,
    cmax: Any = None,
    *,
    mode: str | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """Without `channel_axis`, the channels are the first axis of size 3, or else of size 4."""
    pixels = np.asarray(arr)
    if pixels.ndim == 3 and {3, 4} & set(pixels.shape):
        first = pixels.shape.index(3 if 3 in pixels.shape else 4)
        pixels = np.moveaxis(pixels, first if channel_axis is None else channel_axis, 2)
    modes = {(): ["L", "F"], (3,): ["RGB"], (4,): ["RGBA"]}.get(pixels.shape[2:], [])
    if pixels.ndim < 2 or not modes or mode not in [None, *modes]:
        raise ValueError(
            f"An array of shape {np.shape(arr)} with `mode` {mode!r} is no image. Use two axes for 'L' "
            "or 'F', and a third of size 3 for 'RGB' or 4 for 'RGBA'."
        )
    return Image.fromarray(np.float32(pixels) if mode == "F" else bytescale(pixels, cmin, cmax, high, low))


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Any:
    with Image.open(name) as file:
        if mode is None and file.mode == "P":
            mode = "RGBA" if "transparency" in file.info else "RGB"
        image = file.convert(mode or file.mode)
    if flatten or image.mode == "1":
        image = image.convert("F" if flatten else "L")
    return np.array(image)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    toimage(arr, channel_axis=2).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> Any:
    """`size` is a height and a width, a fraction, or if it is an integer, a percentage."""
    image = toimage(arr, mode=mode)
    if np.ndim(size) == 0:
        factor = size / 100 if isinstance(size, int | np.integer) else size
        size = int(image.height * factor), int(image.width * factor)
    return np.array(image.resize((size[1], size[0]), _filter(interp)))


def imrotate(arr: Any, angle: float, interp: str = "bilinear") -> Any:
    return np.array(toimage(arr).rotate(angle, _filter(interp)))
