"""Variables, conditions and loops. A body is a function of `run` and of its block's parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat._tensorflow import tf
from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.table import lowers
from tf1_compat.convert.ops.values import Raw, Sizes, as_tensor

Body = Callable[..., list[Any]]
Step = Callable[[Sequence[Any], Sequence[Any]], tuple[list[Any], list[Any]]]


def _tensors(items: Sequence[Any]) -> list[Any]:
    return [ops.convert_to_tensor(as_tensor(item)) for item in items]


class _ShapeChangeError(ValueError):
    """TensorFlow and JAX compile a loop for one shape of its state."""


def _steady(before: Sequence[Any], after: Sequence[Any]) -> list[Any]:
    """`after`, a loop's next state, as tensors."""
    after = _tensors(after)
    for old, new in zip(before, after, strict=True):
        if keras.backend.backend() != "torch" and not values.shapes_agree(old.shape, new.shape):
            raise _ShapeChangeError(
                f"its state goes from the shape {tuple(old.shape)} to {tuple(new.shape)}, which TensorFlow "
                "and JAX allow only in a loop with a fixed number of steps. Give it one, or convert one step."
            )
    return after


@lowers("Variable")
def variable(*, name: str, run: Any) -> Any:
    return run.read(name)


@lowers("OwnGradient")
def own_gradient(x: Raw, *, run: Any) -> Any:
    if run.training:
        raise ValueError(
            "TF1 gave it a gradient of its own, which a graph doesn't record, so the model can infer but "
            "can't train. Write that gradient with tf.stop_gradient, or cut the graph there."
        )
    return x


@lowers("Cond")
def cond(condition: Raw, *captured: Raw, then: Body, otherwise: Body, draws: bool, run: Any) -> Any:
    if values.is_host(condition):
        return (then if condition else otherwise)(run, *captured)
    inner = run.seeded(run.seeds(1)[0]) if draws else run
    branches = [lambda body=body: _tensors(body(inner, *captured)) for body in (then, otherwise)]
    return list(ops.cond(ops.reshape(condition, ()), *branches))


@lowers("While")
def while_loop(*inputs: Raw, carried: int, test: Body, body: Body, run: Any) -> Any:
    """A loop with no bound. JAX can run it, but can't differentiate it."""
    captured = inputs[carried:]
    final = ops.while_loop(
        lambda *state: as_tensor(test(run, *state, *captured)[0]),
        lambda *state: tuple(_steady(state, body(run, *state, *captured))),
        tuple(_tensors(inputs[:carried])),
    )
    return list(final)


@lowers("Scan")
def scan(
    steps: Sizes,
    *inputs: Raw,
    carried: int,
    scanned: int,
    stacked: list[str],
    body: Body,
    draws: bool,
    run: Any,
) -> Any:
    """`inputs` are the first state, the sequences and the captured values, in that order.

    The outputs are the last state, and one sequence for each dtype in `stacked`.
    """
    state, sequences, captured = inputs[:carried], inputs[carried:][:scanned], inputs[carried + scanned :]
    if draws:
        sequences = (*sequences, run.seeds(steps))

    def step(state: Sequence[Any], items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        results = body(run.seeded(items[-1]) if draws else run, *state, *items[:scanned], *captured)
        return results[:carried], results[carried:]

    def on_tensors(state: Sequence[Any], items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        following, outputs = step(state, items or ())
        return _steady(state, following), _tensors(outputs)

    backend = keras.backend.backend()
    try:
        if backend == "torch" and steps:
            state, outputs = _unrolled(step, state, sequences, steps)
        elif backend == "tensorflow":
            state, outputs = _tensorflow_scan(
                on_tensors, _tensors(state), _tensors(sequences), steps, stacked
            )
        else:
            state, outputs = ops.scan(on_tensors, _tensors(state), _tensors(sequences) or None, steps)
    except _ShapeChangeError:
        if not isinstance(steps, int):
            raise
        state, outputs = _unrolled(step, state, sequences, steps)
    return [*state, *outputs]


def _unrolled(step: Step, state: Sequence[Any], sequences: Sequence[Any], steps: int) -> tuple[Any, Any]:
    """For a state that grows, and for torch, where Keras' scan makes the backward pass quadratic."""
    columns = [list(map(np.asarray, x)) if values.is_host(x) else ops.unstack(x) for x in sequences]
    rows = []
    for index in range(steps):
        state, outputs = step(state, [column[index] for column in columns])
        rows.append(outputs)
    return state, [ops.stack([as_tensor(x) for x in column]) for column in zip(*rows, strict=True)]


def _tensorflow_scan(
    step: Step, state: list[Any], sequences: list[Any], steps: Any, dtypes: list[str]
) -> tuple[Any, Any]:
    """Keras' scan wants outputs shaped like the state on TensorFlow, and XLA can't differentiate it."""
    sources = [tf.TensorArray(x.dtype, steps, element_shape=x.shape[1:]).unstack(x) for x in sequences]

    def advance(index: Any, state: list[Any], sinks: list[Any]) -> tuple[Any, Any, Any]:
        following, outputs = step(state, [source.read(index) for source in sources])
        following = [tf.ensure_shape(new, old.shape) for new, old in zip(following, state, strict=True)]
        return index + 1, following, [sink.write(index, x) for sink, x in zip(sinks, outputs, strict=True)]

    sinks = [tf.TensorArray(dtype, steps) for dtype in dtypes]
    _, state, sinks = tf.while_loop(
        lambda index, *_: index < steps, advance, (0, state, sinks), maximum_iterations=steps
    )
    length = steps if isinstance(steps, int) else None
    return state, [tf.ensure_shape(x, (length, *x.shape[1:])) for x in (sink.stack() for sink in sinks)]
