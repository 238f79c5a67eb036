"""Finds and reads TF1 checkpoints."""

import contextlib
import difflib
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.formats import foreign_format
from tf1_compat.convert.errors import abridged
from tf1_compat.convert.program import Reader, Weight

PathLike = str | os.PathLike[str]

_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_STEP = re.compile(r"-\d+$")
_LATEST = re.compile(rb'^\W*model_checkpoint_path: *"(.*)"', re.MULTILINE)
# TensorFlow takes a path for a pattern, and only in UTF-8.
_MISREAD = re.compile(r"[\[*?\\\ud800-\udfff]")
_SHADOW = "/ExponentialMovingAverage"
_SLOT = re.compile(
    r"/(Ada(m|grad|delta)\w*|Ftrl|Momentum|RMSProp|adam_[mv]|ExponentialMovingAverage)(_\d+)?$"
)
_HINTS = 20  # Each search for near names reads all the names.


def find_prefix(path: PathLike) -> Path:
    """The checkpoint that `path` means: a prefix, one of its files, or its folder."""
    path = Path(path)
    prefix = path.with_name(_SUFFIX.sub("", path.name)) if path.name else path
    if path.is_file() and path.name == "checkpoint":
        return _latest(path.parent)
    if _exists(prefix):
        return prefix
    if path.is_dir():
        return _latest(path)
    if path.is_file() and path.suffix == ".meta":
        return _standing_in(_latest(path.parent), prefix)
    raise _missing(prefix)


def _exists(prefix: Path) -> bool:
    """Up to TensorFlow 0.11, a checkpoint was a single file."""
    return os.path.isfile(f"{prefix}.index") or os.path.isfile(prefix)


def _missing(prefix: Path) -> FileNotFoundError:
    nearby = abridged(sorted(repr(file.stem) for file in prefix.parent.glob("*.index")), 8)
    hint = f" Its folder has {nearby}." if nearby else ""
    return FileNotFoundError(
        f"There is no checkpoint at {os.fspath(prefix)!r}: {prefix.name}.index is missing.{hint}"
    )


def _standing_in(found: Path, wanted: Path) -> Path:
    """Files may have been renamed, but another step of the same run holds other weights."""
    if _STEP.search(wanted.name) and _STEP.sub("", found.name) == _STEP.sub("", wanted.name):
        raise _missing(wanted)
    return found


def _recorded(state: Path) -> str:
    """The path of the latest checkpoint, as Saver wrote it, or "" if there is no readable record."""
    from google.protobuf.text_encoding import CUnescape

    with contextlib.suppress(OSError, UnicodeError):
        if line := _LATEST.search(state.read_bytes()):
            return os.fsdecode(CUnescape(line[1].decode()))
    return ""


def _latest(folder: Path) -> Path:
    named = _recorded(folder / "checkpoint")
    # The path may be from another machine, so a file of that name beside it comes first.
    beside = folder / re.split(r"[/\\]", named)[-1]
    if named and (prefix := next(filter(_exists, (beside, folder / named)), None)):
        return prefix
    found = sorted(
        file.with_suffix("") for pattern in ("*.index", "variables/*.index") for file in folder.glob(pattern)
    )
    if len(found) == 1:
        return _standing_in(found[0], beside) if named else found[0]
    if not found:
        raise FileNotFoundError(f"There is no checkpoint in {os.fspath(folder)!r}: it has no .index file.")
    listed = abridged([repr(prefix.name) for prefix in found], 8)
    raise ValueError(
        f"{os.fspath(folder)!r} has several checkpoints, and no record of the latest. Name one: {listed}."
    )


class Checkpoint:
    def __init__(self, path: PathLike) -> None:
        self.prefix = find_prefix(path)
        self._opened = self._linked() if _MISREAD.search(self.prefix.as_posix()) else self.prefix
        with self._reading():
            self._reader = tf.train.load_checkpoint(os.fspath(self._opened))
            self.shapes: dict[str, list[int]] = self._reader.get_variable_to_shape_map()

    def _files(self) -> list[Path]:
        return sorted(x for x in self.prefix.parent.iterdir() if _SUFFIX.sub("", x.name) == self.prefix.name)

    def _linked(self) -> Path:
        """The same files under a plain prefix."""
        weakref.finalize(self, shutil.rmtree, folder := tempfile.mkdtemp())
        for file in self._files():
            Path(folder, "model" + file.name.removeprefix(self.prefix.name)).symlink_to(file.absolute())
        return Path(folder, "model")

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (tf.errors.OpError, ValueError, RuntimeError, IndexError) as error:
            foreign = (
                f"{file.name} is {kind}, and" for file in self._files() if (kind := foreign_format(file))
            )
            fault = next(foreign, "a file of it is missing or truncated, or is")
            reason = str(error).strip().replace(os.fspath(self._opened), self.prefix.name)[:200]
            raise ValueError(
                f"Can't read {os.fspath(self.prefix)!r}: {fault} not a TensorFlow checkpoint ({reason})."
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

        if misfits := [weight for weight in weights if not _fits(weight, self.shapes.get(key_of(weight)))]:
            spare = sorted(key for key in self.shapes if moving_averages or not _SLOT.search(key))
            faults = [self._fault(x, key_of(x), spare if i < _HINTS else []) for i, x in enumerate(misfits)]
            heading = f"The checkpoint {os.fspath(self.prefix)!r} doesn't fit the model, which is unchanged:"
            raise ValueError("\n  ".join([heading, *faults]))
        return read

    def _fault(self, weight: Weight, key: str, spare: list[str]) -> str:
        if key in self.shapes:
            return (
                f"{key!r} has the shape {tuple(self.shapes[key])}, but the model's is {tuple(weight.shape)};"
            )
        scoped = [name for name in spare if name.endswith(f"/{key}") or key.endswith(f"/{name}")]
        alike = [name for name in spare if self.shapes[name] == weight.shape]
        near = (
            scoped[:3]
            or difflib.get_close_matches(key, alike[:200])
            or difflib.get_close_matches(key, spare[:200])
        )
        return f"{key!r} is missing" + (f" (near: {', '.join(map(repr, near))});" if near else ";")


def _fits(weight: Weight, stored: list[int] | None) -> bool:
    if weight.part_of and stored and len(stored) == len(weight.shape):
        return bool((np.add(weight.part_of[1], weight.shape) <= stored).all())
    return stored == weight.shape
