"""Errors that depend on the data, and so can be raised only while a step runs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit._keras_private import in_stateless_scope, in_symbolic_scope
from tf1_compat._tensorflow import tf
from tf1_compat.convert.ops import bounds, values
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Tensor


class Alarm:
    """What a compiled step on JAX calls when a check fails."""

    def __init__(self) -> None:
        self._listener: Callable[[str], None] | None = None

    def ring(self, message: str) -> None:
        if self._listener is None:
            raise ValueError(message)
        self._listener(message)

    @contextlib.contextmanager
    def deferred(self, stop: Callable[[], None]) -> Iterator[None]:
        """Calls `stop`, and raises on leaving. A step that raised would use up the weights it was given."""
        messages, outer = list[str](), self._listener

        def listen(message: str) -> None:
            messages.append(message)
            stop()

        self._listener = listen
        try:
            yield
        finally:
            self._listener = outer
        if messages:
            raise ValueError(messages[0])


@lowers("Check")
def check(holds: Tensor, *, message: str, run: Any) -> Any:
    """One of the graph's own assertions. Nothing takes its result."""
    holds = ops.all(holds)
    if not bounds.may_raise() or (values.is_concrete(holds) and in_stateless_scope()):
        return np.array(True)  # It is a trial, as by `initialize`, on values that may be made up.
    if keras.backend.backend() == "jax" and not values.is_concrete(holds):
        import jax

        report = functools.partial(_report, message, run.alarm)
        jax.lax.cond(holds, lambda: None, lambda: jax.debug.callback(report, holds))
    else:
        checked(holds, holds, message, run.alarm)
    return np.array(True)


def _report(message: str, alarm: Alarm, holds: Any) -> Any:
    if not holds:  # Under `vmap`, both branches of a condition run.
        alarm.ring(message)
    return np.True_


def checked(x: Any, holds: Any, message: str, alarm: Alarm) -> Any:
    """`x`, once the boolean scalar `holds` is seen to be true.

    XLA on TensorFlow can't raise an error, so there a float `x` becomes NaN.
    """
    backend = keras.backend.backend()
    if in_symbolic_scope():
        return x
    if backend == "torch" or values.is_concrete(holds):
        if not getattr(holds, "is_meta", False) and not holds:
            raise ValueError(message)
        return x
    if backend == "jax":
        return ops.where(_heard(holds, message, alarm), x, ops.zeros_like(x))
    with tf.control_dependencies([tf.debugging.Assert(holds, [message])]):
        return tf.where(holds, x, tf.constant(np.nan, x.dtype)) if values.is_float(x) else tf.identity(x)


def _heard(holds: Any, message: str, alarm: Alarm) -> Any:
    """True, but JAX can't know that without making the check. It calls the host only if the check fails."""
    import jax

    report = functools.partial(_report, message, alarm)

    def ask_host() -> Any:
        return jax.pure_callback(report, jax.ShapeDtypeStruct((), bool), holds, vmap_method="sequential")

    return jax.lax.cond(holds, lambda: holds, ask_host)
