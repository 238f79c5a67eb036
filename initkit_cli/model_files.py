"""Loads a model from a file that may come from anywhere, running none of its code."""

import importlib
import json
import os
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from initkit_cli.startup import importing

_LARGEST_CONFIG = 64 << 20  # bytes, which is some 50,000 layers
_DEEPEST_CONFIG = 200  # levels of JSON, of which a model within a model takes three
_UNTRAINED = {"optimizer": "sgd", "metrics": None, "weighted_metrics": None}


def _compile_config(path: Path) -> dict[str, Any]:
    """The arguments of the model's `compile`. It needs no Keras, so a bad file is refused at once."""
    name = repr(os.fspath(path))
    try:
        with zipfile.ZipFile(path) as archive, archive.open("config.json") as file:
            text = file.read(_LARGEST_CONFIG + 1)
        if len(text) > _LARGEST_CONFIG:
            raise OverflowError
        config = json.loads(text)
        _check_depth(config, _DEEPEST_CONFIG)
        return config.get("compile_config") or {}
    except OverflowError:
        raise ValueError(
            f"{name} has a config.json of over {_LARGEST_CONFIG >> 20} MiB, the limit."
        ) from None
    except RecursionError:
        raise ValueError(f"{name} is nested over {_DEEPEST_CONFIG} levels deep, the limit.") from None
    except (zipfile.BadZipFile, zlib.error, AttributeError, KeyError, ValueError) as error:
        raise ValueError(f"{name} is corrupt, or is not a .keras file from model.save().") from error


def _check_depth(value: Any, levels: int) -> None:
    if levels < 0:
        raise RecursionError
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_depth(item, levels - 1)


def load_model(path: Path, modules: Sequence[str]) -> Any:
    """The model with its loss, but without its optimizer and metrics, which may need other packages."""
    if path.suffix != ".keras":
        raise ValueError(
            f"{os.fspath(path)!r} is not a .keras file. Save one with model.save('model.keras')."
        )
    compiled = _compile_config(path)

    with importing():
        import keras

        import tf1_compat  # noqa: F401  registers its classes, and those of keras_initkit
        from keras_initkit._keras_private import SafeModeScope
        from keras_initkit.signal.batches import first_line

    own = {name: value for module in modules for name, value in _objects_in(module).items()}
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20_000))  # Keras takes a frame for each layer.
    try:
        with keras.saving.custom_object_scope(own), SafeModeScope():
            model = keras.saving.load_model(path, compile=False, safe_mode=True)
            if compiled:
                model.compile_from_config(compiled | {k: v for k, v in _UNTRAINED.items() if k in compiled})
        return model
    except Exception as error:
        cause: BaseException = error
        while deeper := cause.__cause__ or cause.__context__:
            cause = deeper
        reason = first_line(cause).partition(". ")[0].rstrip(".")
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
