"""Takes a batch for a model from a NumPy file of any size, without pickle."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
from numpy.lib import format as npy

from keras_initkit.signal.batches import check_size, noise_for

_INPUT_NAMES = ("x", "x_train", "inputs", "features", "images", "arr_0")
_TARGET_NAMES = ("y", "y_train", "targets", "labels", "arr_1")


def load_batch(path: Path | None, model: Any, size: int) -> tuple[Any, Any]:
    """The first `size` examples in `path`, with their targets if the model has a loss for them."""
    inputs = getattr(model, "inputs", None) or []
    size = (inputs and inputs[0].shape[0]) or size  # A stateful model has a batch size of its own.
    if path is None:
        try:
            return noise_for(model, size), None
        except ValueError as error:
            raise ValueError(f"{error} Pass a batch with --data.") from error
    with _reading(path):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    stored = {"x": loaded} if isinstance(loaded, np.ndarray) else loaded
    input_keys = _keys(path, stored, [spec.name for spec in inputs], _INPUT_NAMES, required=True)
    target_keys = _keys(path, stored, getattr(model, "output_names", []), _TARGET_NAMES, required=False)
    arrays, targets = ([_head(path, stored, key, size) for key in keys] for keys in (input_keys, target_keys))
    y = None
    if targets and model.compiled:
        y = targets[0] if len(targets) == 1 else keras.tree.pack_sequence_as(model.output, targets)
    if len(inputs) > 1 or isinstance(getattr(model, "input", None), dict):
        return keras.tree.pack_sequence_as(model.input, arrays), y
    return arrays[0], y


def _head(path: Path, stored: Any, key: str, rows: int) -> Any:
    """The first `rows` of an array. NumPy maps a .npy, but would inflate the whole of one in a .npz."""
    if isinstance(stored, dict):
        head = np.atleast_1d(stored[key])[:rows]
        check_size(head.shape)
        return head
    with contextlib.ExitStack() as stack:
        with _reading(path):
            file = stack.enter_context(stored.zip.open(f"{key}.npy"))
            is_short = npy.read_magic(file) == (1, 0)
            whole, by_column, dtype = (npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0)(
                file
            )
        shape = whole if by_column or not whole else (min(rows, whole[0]), *whole[1:])
        check_size(shape)
        with _reading(path):
            values = np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype)
            return np.atleast_1d(values.reshape(shape, order="F" if by_column else "C"))[:rows].copy()


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ValueError(
            f"Can't read {os.fspath(path)!r}: it is corrupt, holds pickled objects, or is not a .npy or .npz "
            "file. Save plain arrays with np.savez(file, x=x, y=y)."
        ) from error


def _keys(
    path: Path, stored: Any, names: Sequence[str], usual: Sequence[str], *, required: bool
) -> list[str]:
    """The arrays that go by the model's own `names`, or else the one that has a `usual` name."""
    if names and all(name in stored for name in names):
        return list(names)
    by_lower_case = {key.lower(): key for key in stored}
    found = [by_lower_case[name] for name in usual if name in by_lower_case][:1]
    if required and len(stored) == 1:
        found = list(stored)
    if len(names) <= 1 and found:
        return found
    if required:
        wanted = " and ".join(map(repr, names)) if len(names) > 1 else "'x'"
        raise ValueError(f"{os.fspath(path)!r} holds {list(stored)}, but the model needs {wanted}.")
    return []
