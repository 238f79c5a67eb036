"""Hooks on layer calls and optimizer updates, for which Keras has no public ones.

They are set on the classes, so that they reach layers made in mid-step, and only while a step is
being traced or run eagerly. Other threads pass straight through them.
"""

import contextlib
import functools
import importlib
import inspect
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import keras

from keras_initkit import _keras_private
from keras_initkit._patching import never, replaced


class Listener(Protocol):
    def on_build(self, layer: Any) -> None: ...

    def on_output(self, operation: Any, inputs: Any, outputs: Any) -> Any:
        """Returns the outputs that the model goes on with."""

    def on_assign(self, variable: Any) -> None: ...

    def on_accumulation(self, *, more_may_follow: bool) -> contextlib.AbstractContextManager[None]:
        """A context for a backward pass that adds to the weights' `grad` on torch."""

    def on_scale_loss(self) -> None: ...

    def on_update(self, optimizer: Any, gradients: list[Any], variables: list[Any]) -> None: ...


class _Thread(threading.local):
    listener: Listener | None = None


# Those that define an update of their own. A user's subclass reaches one of them through super().
_OPTIMIZERS = {
    *keras.optimizers.Optimizer.__mro__,
    keras.optimizers.LossScaleOptimizer,
    keras.optimizers.MultiOptimizer,
}

_thread = _Thread()
_lock = threading.Lock()
_listening: set[object] = set()
_hooks = contextlib.ExitStack()


@contextlib.contextmanager
def listening(listener: Listener, model: Any) -> Iterator[None]:
    """Tell `listener` what this thread does with layers and optimizers."""
    # Rematerializing the model as a whole would hide every layer, and saves nothing at the peak.
    with _hooked(), _switch_to(listener), replaced(model, _keras_private.REMAT_MODE, None):
        yield


@contextlib.contextmanager
def _hooked() -> Iterator[None]:
    """The first thread in installs the hooks, and the last one out removes them."""
    entry = object()
    try:
        with _lock:
            if not _listening:
                _install()
            _listening.add(entry)
        yield
    finally:
        with _lock:
            _listening.discard(entry)
            if not _listening:
                _hooks.close()


@contextlib.contextmanager
def _switch_to(listener: Listener | None) -> Iterator[None]:
    outer, _thread.listener = _thread.listener, listener
    try:
        yield
    finally:
        _thread.listener = outer


def _install() -> None:
    _hook(keras.layers.Layer, "__call__", _call)
    _hook(keras.Operation, "__call__", _call_operation)
    _hook(*_keras_private.BUILD_ON_FIRST_CALL, _build)
    _hook(*_keras_private.REMAT, _remat)
    _hook(*_keras_private.ASSIGN, _assign)
    for name in _keras_private.FUSES_DIRECTIONS:
        _hook(keras.layers.Bidirectional, name, never)
    if keras.backend.backend() == "torch":
        _hook(importlib.import_module("torch.autograd"), "backward", _backward)
    for owner in _OPTIMIZERS:
        for name, hook in (
            ("scale_loss", _scale_loss),
            ("apply", _apply),
            ("stateless_apply", _stateless_apply),
        ):
            if name in vars(owner):
                _hook(owner, name, hook)


def _hook(owner: Any, name: str, hook: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    _hooks.callback(setattr, owner, name, original)
    setattr(owner, name, _dispatcher(original, hook))


@functools.lru_cache(maxsize=32)
def _dispatcher(original: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        if _thread.listener is None:
            return original(*args, **kwargs)
        return hook(_thread.listener, original, *args, **kwargs)

    # TensorFlow's AutoGraph leaves Keras' code alone. This mark gets the same for the hook.
    dispatch.autograph_info__ = None  # type: ignore[attr-defined]
    return dispatch


def _call(listener: Listener, original: Any, operation: Any, /, *args: Any, **kwargs: Any) -> Any:
    outputs = original(operation, *args, **kwargs)
    return outputs if _keras_private.in_symbolic_scope() else listener.on_output(operation, args, outputs)


def _call_operation(listener: Listener, original: Any, operation: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(operation, keras.layers.Layer):  # seen in Layer.__call__, once it has its mask
        return original(operation, *args, **kwargs)
    return _call(listener, original, operation, *args, **kwargs)


def _build(listener: Listener, original: Any, layer: Any, /, *args: Any) -> None:
    if not layer.built:
        with _switch_to(None):
            original(layer, *args)
        listener.on_build(layer)


def _remat(listener: Listener, original: Any, function: Any) -> Any:
    """What runs under remat is in a trace of its own, and runs again during the backward pass."""

    def unheard(*args: Any, **kwargs: Any) -> Any:
        with _switch_to(None):
            return function(*args, **kwargs)

    return original(unheard)


def _assign(listener: Listener, original: Any, variable: Any, value: Any) -> Any:
    with _keras_private.stored_precision():
        listener.on_assign(variable)
    return original(variable, value)


def _backward(listener: Listener, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    options = inspect.signature(original).bind(*args, **kwargs).arguments
    if options.get("create_graph") or options.get("inputs") is not None:
        return original(*args, **kwargs)
    with listener.on_accumulation(more_may_follow=bool(options.get("retain_graph"))):
        return original(*args, **kwargs)


def _scale_loss(listener: Listener, original: Any, optimizer: Any, loss: Any) -> Any:
    listener.on_scale_loss()
    return original(optimizer, loss)


def _apply(
    listener: Listener, original: Any, optimizer: Any, grads: Any, trainable_variables: Any = None
) -> Any:
    variables = None if trainable_variables is None else list(trainable_variables)
    with _switch_to(None):  # An optimizer may wrap others.
        listener.on_update(optimizer, grads, variables or _keras_private.optimized_variables(optimizer))
        return original(optimizer, grads, variables)


def _stateless_apply(
    listener: Listener,
    original: Any,
    optimizer: Any,
    optimizer_variables: Any,
    grads: Any,
    trainable_variables: Any,
) -> Any:
    with _switch_to(None):
        with keras.StatelessScope(list(zip(optimizer.variables, optimizer_variables, strict=False))):
            listener.on_update(optimizer, grads, _keras_private.optimized_variables(optimizer))
        return original(optimizer, optimizer_variables, grads, trainable_variables)
