"""Images of ten classes, standardized.

The digits are Alpaydin and Kaynak's (UCI), as shipped with scikit-learn. Fashion-MNIST is by Xiao,
Rasul and Vollgraf (Zalando Research).
"""

import gzip
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Data(NamedTuple):
    x: Array
    y: Array
    x_test: Array
    y_test: Array

    def reshaped(self, *shape: int) -> "Data":
        """With each example in this shape."""
        x, x_test = (images.reshape(len(images), *shape) for images in (self.x, self.x_test))
        return self._replace(x=x, x_test=x_test)


def load(source: str, examples: int) -> Data:
    """At most `examples` images for training and as many for testing, as (count, rows, columns)."""
    if source == "digits":
        from sklearn.datasets import load_digits
        from sklearn.model_selection import train_test_split

        digits = load_digits()
        x, x_test, y, y_test = train_test_split(digits.images, digits.target, random_state=0)
    elif source == "fashion-mnist":
        (x, y), (x_test, y_test) = keras.datasets.fashion_mnist.load_data()
    elif (folder := Path(source).expanduser()).is_dir():
        names = ("train-images", "train-labels", "t10k-images", "t10k-labels")
        x, y, x_test, y_test = (_read_idx(folder, name) for name in names)
    else:
        raise SystemExit(f"--data {source}: use digits, fashion-mnist, or a folder of idx files.")
    x, x_test = x[:examples].astype("float32"), x_test[:examples].astype("float32")
    y, y_test = y[:examples].astype("int32"), y_test[:examples].astype("int32")
    return Data((x - x.mean()) / x.std(), y, (x_test - x.mean()) / x.std(), y_test)


def _read_idx(folder: Path, name: str) -> Array:
    """Two zero bytes, the type, the rank, a big-endian size for each axis, and then the bytes."""
    path = min((path for path in folder.glob(f"{name}*") if path.is_file()), default=None)
    if path is None:
        raise SystemExit(f"--data {folder}: it has no file {name}*.")
    try:
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
        return np.frombuffer(raw, "u1", offset=4 + shape.nbytes).reshape(shape)
    except (EOFError, IndexError, OSError, ValueError) as error:
        raise SystemExit(f"--data {folder}: {path.name} is not a whole idx file.") from error
