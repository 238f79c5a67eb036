"""The MNIST reader of TensorFlow's tutorials. With the same seed it gives the same batches."""

import gzip
import math
import os
import tempfile
import urllib.request
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import tensorflow.compat.v1 as tf

__all__ = [
    "DataSet",
    "dense_to_one_hot",
    "extract_images",
    "extract_labels",
    "load_mnist",
    "read_data_sets",
]

MAX_BYTES = 2 * 2**30
DEFAULT_SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"


class DataSet:
    """Images and labels, which `next_batch` goes through in a new order each epoch."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = tf.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        graph_seed, op_seed = tf.get_seed(seed)
        np.random.seed(graph_seed if seed is None else op_seed)
        dtype = tf.as_dtype(dtype).base_dtype
        if dtype not in (tf.uint8, tf.float32):
            raise TypeError(f"Invalid `dtype`: {dtype.name!r}. Use tf.float32 or tf.uint8.")
        if not fake_data:
            if len(images) != len(labels):
                raise ValueError(f"There are {len(images)} images, but {len(labels)} labels.")
            if reshape:
                images = images.reshape(len(images), math.prod(images.shape[1:]))
            if dtype == tf.float32:
                images = images.astype(np.float32) * (1 / 255)
        self.one_hot = one_hot
        self._images, self._labels = images, labels
        self._num_examples = 10000 if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0

    # Programs set the private names to cut a set down, so these follow them.
    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[Any, Any]:
        if fake_data:
            return [[1] * 784] * batch_size, [[1] + [0] * 9 if self.one_hot else 0] * batch_size
        if shuffle and self._epochs_completed == self._index_in_epoch == 0:
            self._shuffle()
        left = self._num_examples - self._index_in_epoch
        if batch_size <= left:
            return self._take(batch_size)
        last = self._take(left)
        self._epochs_completed += 1
        self._index_in_epoch = 0
        if shuffle:
            self._shuffle()
        first = self._take(batch_size - left)
        return np.concatenate([last[0], first[0]]), np.concatenate([last[1], first[1]])

    def _take(self, count: int) -> tuple[Any, Any]:
        rows = slice(self._index_in_epoch, self._index_in_epoch + count)
        self._index_in_epoch += count
        return self._images[rows], self._labels[rows]

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]


class Datasets(NamedTuple):
    train: DataSet
    validation: DataSet
    test: DataSet


def _read_idx(file: IO[bytes], axes: int) -> Any:
    print("Extracting", file.name)
    with gzip.GzipFile(fileobj=file) as stream:
        if stream.read(4) != bytes([0, 0, 8, axes]):
            raise ValueError(f"{file.name} is not an MNIST file of {'images' if axes == 3 else 'labels'}.")
        shape = np.frombuffer(stream.read(4 * axes), ">u4").tolist()
        if math.prod(shape) > MAX_BYTES:
            raise ValueError(f"{file.name} has the shape {shape}, which is over {MAX_BYTES // 2**30} GB.")
        return np.frombuffer(stream.read(math.prod(shape)), np.uint8).reshape(shape)


def extract_images(f: IO[bytes]) -> Any:
    return _read_idx(f, 3)[..., None]


def dense_to_one_hot(labels_dense: Any, num_classes: int) -> Any:
    return np.eye(num_classes)[labels_dense.ravel()]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> Any:
    labels = _read_idx(f, 1)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


def maybe_download(filename: str, work_directory: str, source_url: str) -> str:
    """The file's path. If it is not there, it is fetched from `source_url` first."""
    path = Path(work_directory, filename)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            try:
                draft, _ = urllib.request.urlretrieve(source_url, Path(folder, filename))
            except OSError as error:
                raise OSError(f"{path} is missing, and {source_url} can't be fetched: {error}") from error
            os.replace(draft, path)
    return str(path)


def read_data_sets(
    train_dir: str,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = tf.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = DEFAULT_SOURCE_URL,
) -> Datasets:
    """MNIST, or any set in its format, from the four `.gz` files in `train_dir`."""
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in Datasets._fields))

    def read(part: str) -> tuple[Any, Any]:
        paths = [
            maybe_download(name, train_dir, (source_url or DEFAULT_SOURCE_URL) + name)
            for name in (f"{part}-images-idx3-ubyte.gz", f"{part}-labels-idx1-ubyte.gz")
        ]
        with open(paths[0], "rb") as images, open(paths[1], "rb") as labels:
            return extract_images(images), extract_labels(labels, one_hot)

    (images, labels), cut = read("train"), validation_size
    if not 0 <= cut <= len(images):
        raise ValueError(f"Invalid `validation_size`: {cut}. Pass a number from 0 to {len(images)}.")
    parts = [(images[cut:], labels[cut:]), (images[:cut], labels[:cut]), read("t10k")]
    return Datasets(*(DataSet(*part, dtype=dtype, reshape=reshape, seed=seed) for part in parts))


def load_mnist(train_dir: str = "MNIST-data") -> Datasets:
    return read_data_sets(train_dir)


def load_dataset(name: str, size: str = "small", test_with_fake_data: bool = False) -> Datasets:
    """`size` and `test_with_fake_data` were for DBpedia alone."""
    if name != "mnist":
        raise ValueError(f"Invalid `name`: {name!r}. Only 'mnist' is supported. Use sklearn.datasets.")
    return load_mnist()
