"""What running a model's Python code can move: random generators, and counters on its layers."""

import contextlib
import functools
import inspect
import random
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from keras_initkit import _keras_private
from keras_initkit._patching import replaced
from keras_initkit.signal import backends

Key = tuple[int, str]  # the id of an owner, and the name of its attribute

GLOBAL_GENERATORS = {(id(random), ""), (id(np.random), "")}

_CODE = ("call", "function", "activation", "compute_loss", "train_step")  # attributes that may be the user's
_watching = threading.RLock()


class _Saved(NamedTuple):
    value: Any
    put: Callable[[Any], object]


class PythonState:
    """The present state of the global generators, and of the generators and numbers that `model` holds."""

    def __init__(self, model: Any = None) -> None:
        self._model = model
        self._saved = {
            (id(random), ""): _Saved(random.getstate(), random.setstate),
            (id(np.random), ""): _Saved(np.random.get_state(), np.random.set_state),
        }
        self._save_generators(backends.load().generators())
        for layer in _keras_private.all_layers(model) if model is not None else []:
            if not type(layer).__module__.startswith("keras.") or hasattr(layer, "function"):
                self._save_layer(layer)

    def moved(self) -> set[Key]:
        now = PythonState(self._model)._saved
        return {key for key in self._saved.keys() & now.keys() if not _same(self._saved[key][0], now[key][0])}

    def restore(self, keys: Iterable[Key] | None = None) -> None:
        """Put back what `keys` name, or else all that has moved."""
        for key in self._saved.keys() & set(self.moved() if keys is None else keys):
            value, put = self._saved[key]
            put(value)

    def _save_layer(self, layer: Any) -> None:
        attributes = vars(layer)
        for name, value in attributes.items():
            if type(value) in (int, float):
                self._saved[id(layer), name] = _Saved(value, functools.partial(attributes.__setitem__, name))
        self._save_generators(attributes.values())
        for name in _CODE:
            self._save_generators(_named_by(getattr(layer, name, None)))

    def _save_generators(self, candidates: Iterable[Any]) -> None:
        for value in candidates:
            if saved := _save_generator(value):
                self._saved[id(value), ""] = saved


def _save_generator(value: Any) -> _Saved | None:
    if isinstance(value, np.random.Generator):
        return _Saved(value.bit_generator.state, functools.partial(setattr, value.bit_generator, "state"))
    if type(value) is random.Random:
        return _Saved(value.getstate(), value.setstate)
    if isinstance(value, np.random.RandomState) or type(value).__module__ == "torch._C":
        return _Saved(value.get_state(), value.set_state) if hasattr(value, "get_state") else None
    return None


def _named_by(function: Any) -> list[Any]:
    """The globals and the enclosing variables that `function` uses."""
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function) or (function.__module__ or "").startswith("keras."):
        return []
    values = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # not assigned yet
            values.append(cell.cell_contents)
    return values


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, dict):
        return all(_same(a[key], b[key]) for key in a)
    if isinstance(a, tuple):
        return all(map(_same, a, b))
    return bool(np.array_equal(a, b) if hasattr(a, "shape") else a == b)


@contextlib.contextmanager
def watching_global_generators() -> Iterator[set[Key]]:
    """Collects those that this thread draws from. Their state can't tell, as a data loader may draw too."""
    drawn: set[Key] = set()
    thread = threading.get_ident()

    def watched(module: Any, draw: Callable[..., Any]) -> Callable[..., Any]:
        def watched_draw(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() == thread:
                drawn.add((id(module), ""))
            return draw(*args, **kwargs)

        watched_draw.autograph_info__ = None  # type: ignore[attr-defined]  # AutoGraph leaves it alone.
        return watched_draw

    with _watching, contextlib.ExitStack() as stack:
        for module, kind in ((random, random.Random), (np.random, np.random.RandomState)):
            for name, value in list(vars(module).items()):
                if isinstance(getattr(value, "__self__", None), kind):
                    stack.enter_context(replaced(module, name, watched(module, value)))
        yield drawn
