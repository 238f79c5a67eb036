"""Loads models and data from files that may come from anywhere, running none of their code."""

import contextlib
import importlib
import os
import sys
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

_INPUT_NAMES = ("x", "x_train", "inputs", "features", "images", "arr_0")
_TARGET_NAMES = ("y", "y_train", "targets", "labels", "arr_1")


def require(*paths: Path | None) -> None:
    for path in filter(None, paths):
        if not path.is_file():
            raise FileNotFoundError(f"{os.fspath(path)!r} is not a file.")


def load_model(path: Path, modules: Sequence[str]) -> Any:
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise ValueError(f"{os.fspath(path)!r} is corrupt, or is not a .keras file from model.save().")
    import keras

    import tf1_compat  # noqa: F401  registers its classes, and those of keras_initkit
    from keras_initkit.signal.batches import first_line

    own = {name: value for module in modules for name, value in _objects_in(module).items()}
    try:
        return keras.saving.load_model(path, custom_objects=own, safe_mode=True)
    except Exception as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        reason = first_line(cause).partition(". ")[0]
        if "Could not locate" in reason:
            reason += ". Name the module that defines it with --import"
        raise ValueError(f"Can't load {os.fspath(path)!r}: {reason}.") from error


def _objects_in(module: str) -> dict[str, Any]:
    """Import `module` as `python` would from here, and return the classes and functions it defines."""
    folder, name = (Path(module).parent, Path(module).stem) if module.endswith(".py") else (Path(), module)
    sys.path.insert(0, os.fspath(folder.absolute()))
    try:
        members = vars(importlib.import_module(name))
    except Exception as error:
        raise ImportError(f"Can't --import {module!r}: {error!r}") from error
    return {
        key: value for key, value in members.items() if str(getattr(value, "__module__", "")).startswith(name)
    }


def load_batch(path: Path | None, model: Any, size: int) -> tuple[Any, Any]:
    """The first `size` examples in `path`, with their targets if the model has a loss for them."""
    import keras

    from keras_initkit.signal.batches import noise_for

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
    with _reading(path):
        arrays, targets = (
            [np.atleast_1d(stored[k])[:size] for k in keys] for keys in (input_keys, target_keys)
        )
    y = None
    if targets and model.compiled:
        y = targets[0] if len(targets) == 1 else keras.tree.pack_sequence_as(model.output, targets)
    if len(inputs) > 1 or isinstance(getattr(model, "input", None), dict):
        return keras.tree.pack_sequence_as(model.input, arrays), y
    return arrays[0], y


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
