"""An eager forward pass in which each weighted layer's call goes through a function of ours."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_initkit import _keras_private
from keras_initkit._patching import never, replaced
from keras_initkit.initialization.parts import Part, Run
from keras_initkit.layers import WeightNormalization
from keras_initkit.signal import backends, batches

# It gets a part, the first tensor that it was called on, and the call; it returns the outputs.
Handler = Callable[[Part, Any, Run], Any]


class Pass:
    def __init__(self, model: Any, parts: list[Part]) -> None:
        self.model, self._layers, self._parts = model, _keras_private.all_layers(model), parts
        self.inside: Part | None = None

    def run(self, x: Any, handle: Handler = lambda part, x, run: run(), *, training: bool) -> Any:
        backend = backends.load()
        drawn = {id(variable) for part in self._parts if part.drawn for variable, _ in part.kernels}
        with backend.eagerly(), backend.untraced(), contextlib.ExitStack() as stack:
            for layer in self._layers:
                self._simplify(layer, drawn, stack)
            for part in self._parts:
                hook = self._hook(part, handle, backend.trace())
                stack.enter_context(replaced(part.layer, "call", hook))
            with batches.blaming("x", x):
                return _keras_private.call(self.model, x, training=training)

    def _hook(self, part: Part, handle: Handler, trace: object) -> Callable[..., Any]:
        call, backend = part.layer.call, backends.load()

        def hook(*args: Any, **kwargs: Any) -> Any:
            first = next(iter(keras.tree.flatten([args, list(kwargs.values())])), None)
            # In a cell or in the body of a compiled loop, there is nothing to measure.
            if self.inside or backend.trace() is not trace or backend.detach(first, trace) is None:
                return call(*args, **kwargs)
            self.inside = part
            try:
                return handle(part, first, functools.partial(call, *args, **kwargs))
            finally:
                self.inside = None

        hook.__signature__ = inspect.signature(call)  # type: ignore[attr-defined]
        return hook

    def _simplify(self, layer: Any, drawn: set[int], stack: contextlib.ExitStack) -> None:
        """Have `layer` compute the same in full precision, and call what it wraps once, in plain sight."""
        if getattr(layer, _keras_private.REMAT_MODE) is not None:
            stack.enter_context(replaced(layer, _keras_private.REMAT_MODE, None))
        if layer.dtype_policy.name in ("mixed_float16", "mixed_bfloat16"):
            stack.callback(setattr, layer, "dtype_policy", layer.dtype_policy)
            layer.dtype_policy = "float32"
        if isinstance(layer, keras.layers.Bidirectional):
            for name in _keras_private.FUSES_DIRECTIONS:
                stack.enter_context(replaced(layer, name, never))
        if isinstance(layer, keras.layers.TimeDistributed):
            stack.enter_context(replaced(layer, "call", functools.partial(_all_steps_at_once, layer.layer)))
        if isinstance(layer, WeightNormalization) and drawn.intersection(map(id, layer.weights)):
            stack.enter_context(replaced(layer, "call", functools.partial(_at_face_value, layer.layer)))


def _all_steps_at_once(layer: Any, inputs: Any, **_: Any) -> Any:
    outputs = layer(ops.reshape(inputs, (-1, *inputs.shape[2:])))
    return ops.reshape(outputs, (*inputs.shape[:2], *outputs.shape[1:]))


def _at_face_value(layer: Any, inputs: Any, **_: Any) -> Any:
    return layer(inputs)
