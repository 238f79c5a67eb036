"""Finds and reads TF1 checkpoints, and fills Keras models from them."""

import contextlib
import difflib
import os
import re
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_initkit._arguments import invalid
from keras_initkit._keras_private import sublayers
from tf1_compat._tensorflow import tf
from tf1_compat.convert.errors import abridged
from tf1_compat.convert.model import ConvertedModel, outside_graph
from tf1_compat.convert.program import Reader, Weight

PathLike = str | os.PathLike[str]
Names = Mapping[str, str | None] | Callable[[str], str | None]

_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_LATEST = re.compile(rb'^\W*model_checkpoint_path: *"(.*)"', re.MULTILINE)
_SHADOW = "/ExponentialMovingAverage"
_SLOT = re.compile(
    r"/(Ada(m|grad|delta)\w*|Ftrl|Momentum|RMSProp|adam_[mv]|ExponentialMovingAverage)(_\d+)?$"
)


def find_prefix(path: PathLike) -> Path:
    """The checkpoint that `path` means: a prefix, one of its files, or its folder."""
    path = Path(path)
    prefix = path.with_name(_SUFFIX.sub("", path.name)) if path.name else path
    if Path(f"{prefix}.index").is_file():
        return prefix
    if path.is_dir():
        return _latest(path)
    if path.is_file() and path.name == "checkpoint":
        return _latest(path.parent)
    if prefix.is_file():
        return prefix  # the single file of TensorFlow 0.11 and before
    if path.is_file() and path.suffix == ".meta":
        return _latest(path.parent)
    nearby = abridged(sorted(repr(file.stem) for file in path.parent.glob("*.index")), 8)
    hint = f" Its folder has {nearby}." if nearby else ""
    raise FileNotFoundError(
        f"There is no checkpoint at {os.fspath(path)!r}: {prefix.name}.index is missing.{hint}"
    )


def _latest(folder: Path) -> Path:
    from google.protobuf.text_encoding import CUnescape

    state = folder / "checkpoint"
    if state.is_file() and (line := _LATEST.search(state.read_bytes())):
        # The path may be from another machine, so a file of that name beside it comes first.
        named = os.fsdecode(CUnescape(line[1].decode()))
        for prefix in (folder / re.split(r"[/\\]", named)[-1], folder / named):
            if Path(f"{prefix}.index").is_file() or prefix.is_file():
                return prefix
    found = sorted(
        file.with_suffix("") for pattern in ("*.index", "variables/*.index") for file in folder.glob(pattern)
    )
    if len(found) == 1:
        return found[0]
    if not found:
        raise FileNotFoundError(f"There is no checkpoint in {os.fspath(folder)!r}: it has no .index file.")
    listed = abridged([repr(prefix.name) for prefix in found], 8)
    raise ValueError(
        f"{os.fspath(folder)!r} has several checkpoints, and no record of the latest. Name one: {listed}."
    )


class Checkpoint:
    def __init__(self, path: PathLike) -> None:
        self.prefix = find_prefix(path)
        prefix = self.prefix
        if "[" in os.fspath(prefix.parent):  # TensorFlow would take the folder's name for a pattern.
            prefix = Path(links := tempfile.mkdtemp(), "folder", prefix.name)
            weakref.finalize(self, shutil.rmtree, links)
            prefix.parent.symlink_to(self.prefix.parent.absolute())
        with self._reading():
            self._reader = tf.train.load_checkpoint(os.fspath(prefix))
            self.shapes: dict[str, list[int]] = self._reader.get_variable_to_shape_map()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (tf.errors.OpError, ValueError, RuntimeError, IndexError) as error:
            raise ValueError(
                f"Can't read the checkpoint {os.fspath(self.prefix)!r}: a file of it is missing or "
                f"truncated, or is not a TensorFlow checkpoint ({str(error).strip()[:200]})."
            ) from error

    def open(self, weights: Sequence[Weight], *, moving_averages: bool = False) -> Reader:
        """Raises one error that lists each of `weights` that is missing, or has another shape."""

        def key_of(weight: Weight) -> str:
            name = weight.whole_name
            averaged = moving_averages and (weight.trainable or name + _SHADOW in self.shapes)
            return name + _SHADOW * averaged

        def read(weight: Weight) -> Any:
            with self._reading():
                value: Any = np.asarray(self._reader.get_tensor(key_of(weight)))
            starts = weight.part_of[1] if weight.part_of else ()
            return value[(*(slice(x, x + n) for x, n in zip(starts, weight.shape, strict=False)), ...)]

        spare = sorted(key for key in self.shapes if moving_averages or not _SLOT.search(key))
        if faults := [fault for weight in weights if (fault := self._fault(weight, key_of(weight), spare))]:
            heading = f"The checkpoint {os.fspath(self.prefix)!r} doesn't fit the model, which is unchanged:"
            raise ValueError("\n  ".join([heading, *faults]))
        return read

    def _fault(self, weight: Weight, key: str, spare: list[str]) -> str:
        if key not in self.shapes:
            scoped = [name for name in spare if name.endswith(f"/{key}") or key.endswith(f"/{name}")]
            alike = [name for name in spare if self.shapes[name] == weight.shape]
            near = (
                scoped[:3]
                or difflib.get_close_matches(key, alike[:200])
                or difflib.get_close_matches(key, spare[:200])
            )
            return f"{key!r} is missing" + (f" (near: {', '.join(map(repr, near))});" if near else ";")
        stored = self.shapes[key]
        if weight.part_of and len(stored) == len(weight.shape):
            fits = (np.add(weight.part_of[1], weight.shape) <= stored).all()
        else:
            fits = stored == weight.shape
        return (
            ""
            if fits
            else f"{key!r} has the shape {tuple(stored)}, but the model's is {tuple(weight.shape)};"
        )


def _converted_parts(layer: Any) -> list[ConvertedModel]:
    if isinstance(layer, ConvertedModel):
        return [layer]
    parts = [part for child in sublayers(layer) for part in _converted_parts(child)]
    return list({id(part): part for part in parts}.values())


def _hand_written(model: Any) -> list[tuple[str, Any]]:
    converted = {id(weight) for part in _converted_parts(model) for weight in part.weights}
    return [(x.path.removeprefix(f"{model.name}/"), x) for x in model.weights if id(x) not in converted]


def _check_model(model: Any) -> None:
    if not isinstance(model, keras.layers.Layer) or not model.built:
        raise invalid("model", model, "Pass a Keras model that is built. Calling it once builds it.")


def variables(model: Any) -> dict[str, Any]:
    """The variables of a converted model, or of those inside `model`, by their TF1 names.

    A name that two converted models share is prefixed with the second one's name. For a model with
    no converted part, the names are the paths that `load_checkpoint` knows its weights by.
    """
    _check_model(model)
    found: dict[str, Any] = {}
    for part in _converted_parts(model):
        found |= {f"{part.name}/{x}" if x in found else x: weight for x, weight in part.named_weights.items()}
    return found or dict(_hand_written(model))


def load_checkpoint(
    model: Any, path: PathLike, *, names: Names | None = None, moving_averages: bool = False
) -> None:
    """Fill `model` from a TF1 checkpoint, by name. On any error, no weight changes.

    Args:
        model: A converted model, a model that holds some, or a hand-written one.
        path: The checkpoint's prefix, one of its files, or its folder.
        names: From a variable's name in the model to its name in the checkpoint, or to None to leave
            it alone. It is a function, or a dict in which a key that ends in "/" renames a whole scope.
        moving_averages: Load the shadows that `tf.train.ExponentialMovingAverage` kept.
    """
    _check_model(model)
    checkpoint, parts, own = Checkpoint(path), _converted_parts(model), _hand_written(model)
    targets = [
        (w, part.named_weights[w.name])
        for part in parts
        for scope in part.blueprint.scopes
        for w in scope.weights
    ]
    targets += [(Weight(name, list(x.shape), x.dtype, x.trainable), x) for name, x in own]
    rename = _renaming(names, [weight.whole_name for weight, _ in targets])
    # Beside converted parts, a layer that the checkpoint doesn't know is taken to be new.
    new = [name for name, _ in own if parts and rename(name) == name and name not in checkpoint.shapes]
    wanted = [
        (replace(weight, name=key, part_of=weight.part_of and (key, weight.part_of[1])), variable)
        for weight, variable in targets
        if weight.name not in new and (key := rename(weight.whole_name))
    ]
    read = checkpoint.open([weight for weight, _ in wanted], moving_averages=moving_averages)
    arrays = [read(weight).astype(variable.dtype, copy=False) for weight, variable in wanted]
    if new:
        listed = abridged(list(map(repr, new)), 8)
        warnings.warn(f"Not in the checkpoint, and left as they were: {listed}. See `names=`.", stacklevel=2)
    with outside_graph():
        for _, variable in reversed(wanted):
            variable.assign(arrays.pop())


def _renaming(names: Names | None, known: list[str]) -> Callable[[str], str | None]:
    if callable(names):
        return names
    table = {
        key.removesuffix(":0"): value and value.removesuffix(":0") for key, value in (names or {}).items()
    }

    def covers(key: str, name: str) -> bool:
        return key == name or (key[-1:] in "/" and name.startswith(key))

    if idle := [key for key in table if not any(covers(key, name) for name in known)]:
        remedy = f"Its keys are names in the model, such as {abridged(list(map(repr, known)), 6)}."
        raise invalid("names", idle, remedy)

    def rename(name: str) -> str | None:
        key = max((key for key in table if covers(key, name)), key=len, default=None)
        if key is None:
            return name
        return None if (new := table[key]) is None else new + name[len(key) :]

    return rename
