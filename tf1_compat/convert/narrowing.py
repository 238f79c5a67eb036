"""By default JAX and torch compute 64-bit types in 32 bits. That must not change what a model gives."""

import contextlib
import functools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat.convert.execution import Run, Step, Watch
from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.checks import Alarm, checked
from tf1_compat.convert.program import Blueprint, Node, Program, Spec, blocks_of
from tf1_compat.convert.widths import INDICES, PERIODIC, SMALL, Widths

# A result that wrapped round is off by 2**32, and float32's estimate of one that fits by a few hundred.
_ESTIMATE_ERROR = 2**16
# Losing ten of float32's 24 bits leaves an error of about 1e-4, which is the conversion's own tolerance.
_CANCELLATION = 2**10
_TURN = 2 * math.pi


class Narrowing:
    """Refuses the calls of one model in which 32 bits would change a value, and lets all others pass."""

    def __init__(self, blueprint: Blueprint, alarm: Alarm) -> None:
        self._blueprint, self._alarm = blueprint, alarm
        self._widths: dict[int, Widths] = {}  # by the identity of its program, which it keeps alive
        self._declared_int32: set[str] = set()
        self.is_nested = False  # whether it was ever called as a layer of another model

    def _widths_of(self, program: Program) -> Widths:
        if id(program) not in self._widths:
            weights = [weight for scope in self._blueprint.scopes for weight in scope.weights]
            self._widths[id(program)] = Widths(program, self._blueprint.inputs, weights)
        return self._widths[id(program)]

    def _is_among(self, spec: Spec, group: str) -> bool:
        """Whether the input is in the attribute `group` of either program's `Widths`."""
        position = self._blueprint.inputs.index(spec)
        programs = filter(None, (self._blueprint.inference, self._blueprint.training))
        return any(x.inputs[position] in getattr(self._widths_of(x), group) for x in programs)

    def declared_type(self, spec: Spec) -> str:
        """The type of the model's own symbol for an input, from which a larger model may be built."""
        keeps_bits = spec.dtype == "int64" and self._is_among(spec, "unbounded")
        return spec.dtype if keeps_bits else values.native(spec.dtype)

    def watching(self, program: Program, inputs: list[Any]) -> tuple[list[Any], Watch | None]:
        """The checked `inputs`, and what checks the nodes of `program`, if any need it."""
        if values.native("int64") == "int64":
            return inputs, _in_64_bits if keras.backend.backend() == "jax" else None
        widths = self._widths_of(program)
        if not widths.integers and not widths.floats:
            return inputs, None
        inputs = [
            self._checked(x, _has_units(x), f"The input {spec.name!r}") if name in widths.floats else x
            for x, name, spec in zip(inputs, program.inputs, self._blueprint.inputs, strict=True)
        ]
        return inputs, functools.partial(self._run, widths)

    def _run(self, widths: Widths, step: Step, inputs: list[Any], run: Run) -> Any:
        node, result = step.node, step(inputs, run)
        if not ops.is_tensor(result):
            return result
        if node.name in widths.integers and (node.op != "Cast" or values.is_float(inputs[0])):
            return self._checked(result, _is_whole(step, inputs, result), f"The result of {node.name!r}")
        if node.name in widths.floats:
            return self._checked(result, _is_precise(node, inputs, result), f"The result of {node.name!r}")
        return result

    def _checked(self, x: Any, holds: Any, subject: str) -> Any:
        message = f"{subject} needs 64 bits, and Keras would narrow it to 32. {values.USE_64_BITS}"
        return checked(x, holds, message, self._alarm)

    def declare(self, symbol: Any, spec: Spec) -> Any:
        """Notes the type that a larger model, as it is built, gives an input."""
        self.is_nested = True
        if symbol.dtype == "int32":
            self._declared_int32.add(spec.name)
        elif symbol.dtype == "int64" and values.native("int64") != "int64":
            self._refuse_if_hashed(spec)
        return symbol

    def _refuse_if_hashed(self, spec: Spec) -> None:
        if spec.dtype == "int64" and self._is_among(spec, "hashed"):
            raise ValueError(_narrowed_outside(spec))

    def from_outer_model(self, x: Any, spec: Spec) -> Any:
        """An input that an outer model's `fit` may have narrowed already, which only its size betrays."""
        if not ops.is_tensor(x):
            return x
        if values.is_float(x):
            group = "floats" if spec.dtype == "float64" else "unbounded"
            if keras.config.floatx() == "float64" == values.dtype_of(x) or not self._is_among(spec, group):
                return x
            return checked(x, _was_not_rounded(x), _rounded_outside(spec), self._alarm)
        # On torch, the outer model widens it again. On JAX, a subclass narrows an array in any mode.
        is_narrow_on_jax = keras.backend.backend() == "jax" and values.dtype_of(x) == "int32"
        if spec.name in self._declared_int32 or not (is_narrow_on_jax or values.native("int64") != "int64"):
            return x
        self._refuse_if_hashed(spec)
        if not self._is_among(spec, "floats" if spec.dtype == "float64" else "unbounded"):
            return x
        return checked(x, _has_units(x), _narrowed_outside(spec), self._alarm)


def _in_64_bits(step: Step, inputs: list[Any], run: Run) -> Any:
    """In Keras' 64-bit mode, JAX still makes 32-bit constants inside functions such as `max` and `divide`."""
    import jax

    is_wide = any(not values.is_host(x) and np.dtype(x.dtype).itemsize == 8 for x in inputs)
    with jax.enable_x64() if is_wide and not blocks_of(step.node) else contextlib.nullcontext():
        return step(inputs, run)


def _narrowed_outside(spec: Spec) -> str:
    return (
        f"The input {spec.name!r} may need 64 bits, and an outer model narrows it to 32 before this one sees "
        f'it. {values.USE_64_BITS} Then give the outer model a keras.Input(dtype="int64"), or int64 tensors. '
        'If the values fit in 32 bits, say so with keras.Input(dtype="int32") instead.'
    )


def _rounded_outside(spec: Spec) -> str:
    steps = [f'Give the outer model a keras.Input(dtype="{spec.dtype}").']
    if values.native(spec.dtype) != spec.dtype:
        steps.append(values.USE_64_BITS)
    if spec.dtype == "float64":
        steps.append(
            'Keras also rounds arrays in `fit` and its kin: call keras.config.set_floatx("float64"), or '
            "feed a dataset."
        )
    return f"The input {spec.name!r} needs 64 bits, and an outer model rounded it to 32. {' '.join(steps)}"


def _estimate(value: Any) -> Any:
    return ops.stop_gradient(ops.cast(values.as_tensor(value), "float32"))


def _is_whole(step: Step, inputs: list[Any], result: Any) -> Any:
    """Whether an integer result is near the one that floats give, as they can't wrap round."""
    if step.node.op == "Cast":
        return ~ops.any(abs(_estimate(inputs[0])) >= 2.0**31)
    if step.node.op == "LeftShift":
        estimate = _estimate(inputs[0]) * 2 ** _estimate(inputs[1])
    else:
        estimate = step.with_data(_estimate, inputs, skipped=INDICES.get(step.node.op, -1))
    return ops.all(abs(estimate - _estimate(result)) < _ESTIMATE_ERROR)


def _is_large(x: Any) -> Any:
    x = _estimate(x)
    return (abs(x) >= values.FLOAT32_WHOLE) & ops.isfinite(x)


def _has_units(x: Any) -> Any:
    """Whether float32 tells all whole numbers apart as far out as `x` reaches."""
    return ~ops.any(_is_large(x))


def _was_not_rounded(x: Any) -> Any:
    """Whether `x` is small, or has digits that float32 would have dropped."""
    has_digits = ops.cast(_estimate(x), values.dtype_of(x)) != x
    return _has_units(x) | ops.any(_is_large(x) & has_digits)


def _is_precise(node: Node, inputs: Sequence[Any], result: Any) -> Any:
    if node.op in PERIODIC:
        period = abs(_estimate(inputs[1])) if len(inputs) > 1 else _TURN
        size = abs(_estimate(inputs[0]))
        return ~ops.any((size > period * _CANCELLATION) & (size != ops.floor(size)) | (size >= SMALL))
    if node.op not in ("Add", "AddV2", "Sub") or 0 in result.shape:
        return _has_units(result)
    # One example may lie at the mean by chance, so a difference is judged by its column's largest.
    axes = tuple(range(max(len(result.shape) - 1, min(len(result.shape), 1))))
    before = ops.max(abs(ops.broadcast_to(_estimate(inputs[0]), result.shape)), axes or None)
    after = ops.max(abs(_estimate(result)), axes or None)
    return _has_units(result) & ~ops.any((before >= SMALL) & (before > after * _CANCELLATION))
