"""Variables, conditions and loops. A body is a function of `run` and of its block's parameters."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat._tensorflow import tf
from tf1_compat.convert.ops import bounds, values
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
    test: Body | None = None,
    run: Any,
) -> Any:
    """`inputs` are the first state, the sequences and the captured values, in that order.

    The outputs are the last state, and one sequence for each dtype in `stacked`. Once `test` fails, the
    remaining steps don't run. They keep the state, and give zeros.
    """
    state, sequences, captured = inputs[:carried], inputs[carried:][:scanned], inputs[carried + scanned :]
    if draws:
        sequences = (*sequences, run.seeds(steps))

    def arguments(state: Sequence[Any], items: Sequence[Any]) -> tuple[Any, ...]:
        return run.seeded(items[-1]) if draws else run, *state, *items[:scanned], *captured

    def step(state: Sequence[Any], items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        results = body(*arguments(state, items))
        return results[:carried], results[carried:]

    if test is None:
        state, outputs = _scan(step, state, sequences, steps, stacked)
        return [*state, *outputs]
    blanks = _blank_outputs(step, state, sequences) if stacked else []

    def step_if_running(state: Sequence[Any], items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        *state, running = _tensors(state)
        given = arguments(state, items)
        running &= ops.reshape(as_tensor(test(*given)[0]), ())

        def advance() -> list[Any]:
            results = body(*given)
            return _steady(state, results[:carried]) + _tensors(results[carried:])

        results = ops.cond(running, advance, lambda: [*state, *blanks])
        return [*results[:carried], running], list(results[carried:])

    state, outputs = _scan(step_if_running, [*state, np.array(True)], sequences, steps, stacked)
    return [*state[:carried], *outputs]


def _first_or_zeros(sequence: Any) -> Any:
    zeros = ops.zeros((1, *ops.shape(sequence)[1:]), values.dtype_of(sequence))
    return ops.concatenate([sequence[:1], zeros])[0]


def _blank_outputs(step: Step, state: Sequence[Any], sequences: Sequence[Any]) -> list[Any]:
    """Zeros like the outputs of a step. One is run for their shapes, which a compiler leaves out."""
    items = [_first_or_zeros(x) for x in _tensors(sequences)]
    with bounds.without_errors():
        return [ops.zeros_like(x) for x in _tensors(step(_tensors(state), items)[1])]


def _scan(
    step: Step, state: Sequence[Any], sequences: Sequence[Any], steps: Any, dtypes: list[str]
) -> tuple[Any, Any]:
    def on_tensors(state: Sequence[Any], items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        following, outputs = step(state, items or ())
        return _steady(state, following), _tensors(outputs)

    backend = keras.backend.backend()
    try:
        if backend == "torch" and steps:
            return _unrolled(step, state, sequences, steps)
        if backend == "torch":
            return state, [x[None][:0] for x in _blank_outputs(step, state, sequences)] if dtypes else []
        if backend == "tensorflow":
            return _tensorflow_scan(on_tensors, _tensors(state), _tensors(sequences), steps, dtypes)
        return tuple(ops.scan(on_tensors, _tensors(state), _tensors(sequences) or None, steps))
    except _ShapeChangeError:
        if not isinstance(steps, int):
            raise
        return _unrolled(step, state, sequences, steps)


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
