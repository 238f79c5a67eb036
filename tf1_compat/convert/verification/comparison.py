"""The trials of the check, and its verdict."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tf1_compat._tensorflow import tf
from tf1_compat.convert import limits
from tf1_compat.convert.lowering import Capture
from tf1_compat.convert.model import ConvertedModel
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.program import Blueprint, walk
from tf1_compat.convert.verification.converted import Converted
from tf1_compat.convert.verification.inputs import Recipe, first_guesses
from tf1_compat.convert.verification.original import Original, nudged, opened
from tf1_compat.convert.verification.precision import full_float32
from tf1_compat.convert.verification.results import Kind, Quantity, Results, allowances, distance

# Batch norm over two examples gives ±1 whatever they are, and hides every fault before it.
_TRAINING_BATCH = 5
_LARGE_IDS = (2**40, 2**31 - 1, 2**15 - 1, 255)
_NUDGE = 0.01  # times the tolerance. By default that is ten roundings of a float32.
_NUDGE_MARGIN = 4  # One nudge is one sample of what rounding does.
_OTHER_INPUTS = 1e-3  # how far real inputs are moved, to get them off a kink
_BACKWARD_ELEMENTS = 2**29  # The backward pass keeps the activations. These are 2 GiB.


@dataclass
class Check:
    largest: float = 0.0  # the largest difference of an output, in the first trial
    faults: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # what couldn't be compared, and why


def compare(
    captured: Capture, model: ConvertedModel, inputs: Sequence[Any] | None = None, tolerance: float = 1e-4
) -> Check:
    """Compare outputs in inference, and outputs, updates, losses and gradients in training.

    Args:
        captured: The original.
        model: Its conversion, which is left as it was.
        inputs: Real inputs. Without them, random ones are drawn.
        tolerance: The largest difference of an output, relative to its scale where that exceeds 1.

    Raises:
        ValueError: The original fails on the inputs, or gives nothing finite.
    """
    converted = Converted(model, captured.endpoints.flat_outputs)
    with full_float32(), opened(captured) as original:
        trials = _Trials(captured, model.blueprint, original, converted, tolerance)
        if inputs is None:
            trials.on_random_inputs()
        else:
            trials.on_real_inputs(inputs)
    return trials.check


class _Trials:
    def __init__(
        self,
        captured: Capture,
        blueprint: Blueprint,
        original: Original,
        converted: Converted,
        tolerance: float,
    ) -> None:
        self.check = Check()
        self._captured, self._blueprint, self._tolerance = captured, blueprint, tolerance
        self._original, self._converted = original, converted

    def on_real_inputs(self, inputs: Sequence[Any]) -> None:
        self._first([inputs], "these inputs", "")
        self._training(inputs, [nudged(x, _OTHER_INPUTS) for x in inputs])

    def on_random_inputs(self) -> None:
        guesses = list(first_guesses(self._captured.inputs))
        index = self._first((x.draw() for x in guesses), "random inputs", " Pass real ones (--data).")
        first = guesses[index]
        harder = (
            replace(first, batch_size=n, signed=x)
            for n in (_TRAINING_BATCH, first.batch_size)
            for x in (True, False)
        )
        recipe = next(filter(self._is_taken, harder), first)
        if recipe != first:
            self._inference(recipe.draw(), "on other inputs")
        self._large_ids(recipe)
        self._training(recipe.draw(), replace(recipe, seed=1).draw())

    def _first(self, candidates: Iterable[Sequence[Any]], what: str, remedy: str) -> int:
        """Compare inference on the first of `candidates` that the original takes, and return its index."""
        failure = None
        for index, inputs in enumerate(candidates):
            try:
                expected = self._original.run(inputs, training=False)
            except tf.errors.OpError as error:
                failure = failure or error
                continue
            outputs = {x: np.asarray(y) for x, y in expected.items() if x.kind is Kind.OUTPUT}
            if void := [x for x, y in outputs.items() if y.size and not np.isfinite(y).any()]:
                raise ValueError(
                    f"The original's {void[0]} is not finite, so it can't be compared. "
                    "Pass real inputs (--data)."
                )
            actual = self._converted.run(inputs, training=False)
            self.check.largest = max(distance(x, y, actual[x]) for x, y in outputs.items())
            self._record(self._faults(inputs, expected, actual, training=False), "")
            self._doubled_batch(inputs, outputs)
            return index
        assert failure is not None
        raise ValueError(f"The original graph fails on {what}: {_reason(failure)}.{remedy}") from failure

    def _inference(self, inputs: Sequence[Any], where: str) -> None:
        expected, actual = (x.run(inputs, training=False) for x in (self._original, self._converted))
        self._record(self._faults(inputs, expected, actual, training=False), where)

    def _doubled_batch(self, inputs: Sequence[Any], outputs: Results) -> None:
        """The original takes only one size. Each example twice over must give each result twice over."""
        was_fixed = all(x.shape and x.shape[0] for x in self._captured.inputs)
        is_free = all(x.shape and x.shape[0] is None for x in self._blueprint.inputs)
        if not (was_fixed and is_free) or draws(self._blueprint.inference.nodes):
            return
        actual = self._converted.run([np.concatenate([x, x]) for x in inputs], training=False)
        expected, halves = dict(outputs), {}
        for quantity, output in outputs.items():
            grown = np.flatnonzero(
                np.not_equal(output.shape, actual[quantity].shape[-output.ndim :][: output.ndim])
            )
            is_doubled = len(grown) == 1 and actual[quantity].shape[grown[0]] == 2 * output.shape[grown[0]]
            if is_doubled and output.shape[grown[0]] == len(inputs[0]):
                halves[quantity] = np.split(actual[quantity], 2, grown[0])[1]
            else:
                del expected[quantity]  # Its examples are interleaved with something else.
        self._record(self._faults(inputs, expected, halves, training=False), "at twice the batch size")

    def _large_ids(self, recipe: Recipe) -> None:
        """Give each integer input the largest range that the original takes."""
        weights = (x for scope in self._blueprint.scopes for x in scope.weights)
        tables = sorted({x.shape[0] for x in weights if x.shape}, reverse=True)[: len(_LARGE_IDS)]
        has_loop = any(node.op == "While" for node in walk(self._blueprint.inference.nodes))
        bounds = sorted({*tables, *(() if has_loop else _LARGE_IDS)}, reverse=True)  # An id may count steps.
        for index, spec in enumerate(recipe.specs):
            fitting = (
                x
                for x in bounds
                if "int" in spec.dtype and recipe.id_bounds[index] < x <= np.iinfo(spec.dtype).max
            )
            for bound in fitting:
                wider = replace(
                    recipe, id_bounds=(*recipe.id_bounds[:index], bound, *recipe.id_bounds[index + 1 :])
                )
                if self._is_taken(wider):
                    with self._attempt(f"{spec.name!r} up to {bound:,}"):
                        self._inference(wider.draw(), f"for {spec.name!r} up to {bound:,}")
                        break

    def _training(self, inputs: Sequence[Any], others: Sequence[Any]) -> None:
        """A fault must show on `others` too, as one input may lie on a kink or a tie."""
        if self.check.faults:
            return
        faults = self._training_faults(inputs)
        again = self._training_faults(others) if faults else {}
        self._record({x: gap for x, gap in faults.items() if x in again}, "in training")

    def _training_faults(self, inputs: Sequence[Any]) -> dict[Quantity, float]:
        with self._attempt("training"):
            actual = self._converted.run(inputs, training=True)
            expected = self._original.run(inputs, training=True)
            if faults := self._faults(inputs, expected, actual, training=True):
                return faults
            with self._attempt("gradients"):
                self._require_room(inputs)
                expected = self._original.run(inputs, training=True, gradients=True)
                gradients = {x: y for x, y in expected.items() if x.kind is Kind.GRADIENT}
                actual = self._converted.gradients(inputs) if gradients else {}
                faults = self._faults(inputs, gradients, actual, training=True)
                if faults and (name := self._original.overwritten):
                    raise ValueError(
                        f"TF1 overwrites {name!r} in place, before its backward pass has read it"
                    )
                return faults
        return {}

    def _require_room(self, inputs: Sequence[Any]) -> None:
        batch_size = max((len(x) for x in inputs if np.ndim(x)), default=1)
        shapes = [
            scope.output.shape for scope in self._blueprint.scopes if scope.output and scope.output.shape
        ]
        size = sum(limits.elements(shape) * (batch_size if shape[0] is None else 1) for shape in shapes)
        limits.require(size, _BACKWARD_ELEMENTS, "its layers' outputs have {} elements")

    def _faults(
        self, inputs: Sequence[Any], expected: Results, actual: Results, *, training: bool
    ) -> dict[Quantity, float]:
        """What differs by more than the tolerance, and by more than rounding can move the original itself."""
        allowed = allowances(expected, self._tolerance)
        gaps = {x: distance(x, y, actual[x]) for x, y in expected.items() if x in actual}
        faults = {x: gap for x, gap in gaps.items() if gap > allowed[x]}
        for nudge in (_NUDGE * self._tolerance, -_NUDGE * self._tolerance):
            if faults:
                gradients = any(x.kind is Kind.GRADIENT for x in faults)
                moved = self._original.run(inputs, training=training, gradients=gradients, nudge=nudge)
                drift = {x: np.nan_to_num(distance(x, expected[x], moved[x]), posinf=0.0) for x in faults}
                faults = {x: gap for x, gap in faults.items() if gap > allowed[x] + _NUDGE_MARGIN * drift[x]}
        return faults

    def _record(self, faults: dict[Quantity, float], where: str) -> None:
        self.check.faults += [f"{quantity} by {gap:.3g} {where}".strip() for quantity, gap in faults.items()]

    def _is_taken(self, recipe: Recipe) -> bool:
        try:
            return all(np.isfinite(y).all() for y in self._original.outputs(recipe.draw()))
        except tf.errors.OpError:
            return False

    @contextlib.contextmanager
    def _attempt(self, what: str) -> Iterator[None]:
        """An error is no wrong number: either side may refuse this, or lack a gradient."""
        try:
            yield
        except Exception as error:
            if (note := f"{what}: {_reason(error)}") not in self.check.unchecked:
                self.check.unchecked.append(note)


def _reason(error: Exception) -> str:
    if not isinstance(error, tf.errors.OpError):
        return " ".join(str(error).split())[:400].removesuffix(".")
    return [line for line in error.message.splitlines() if line.strip() and "[[" not in line][-1][:300]
