"""Measures one training step from inside."""

import contextlib
from collections.abc import Callable
from typing import Any

import keras

from keras_initkit import _keras_private
from keras_initkit.signal import taps
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.layout import Layouts
from keras_initkit.signal.ledger import Ledger
from keras_initkit.signal.loss_scales import LossScales, Scale
from keras_initkit.signal.outputs import OutputRecorder, Shares
from keras_initkit.signal.walk import Selector, learns_before_its_sublayers, walk
from keras_initkit.signal.weights import WeightRecorder


class Recorder:
    """Create it where the step begins, run the step under `listening()`, then call `pack`.

    It works alike on the values of an eager step and on the tracers of a compiled one.

    Args:
        follows_updates: Whether to measure how far the step moves each trainable weight.
        snapshot: Copies a weight for that, in place of the backend's function.
    """

    def __init__(
        self,
        model: Any,
        select: Selector | None,
        *,
        follows_updates: bool = True,
        snapshot: Callable[[Any], Tensor] | None = None,
    ) -> None:
        self._model, self._select = model, select
        self._ledger, self._scales = Ledger(), LossScales()
        self._outputs = OutputRecorder(model, self._ledger, self._scales)
        snapshot = snapshot or self._ledger.backend.snapshot
        self._weights = WeightRecorder(self._ledger, snapshot if follows_updates else None)
        # Until something has a trainable weight, a tap would only keep TensorFlow from pruning the
        # backward pass of a frozen trunk.
        self._learning = False
        self._survey()

    @property
    def error(self) -> Exception | None:
        return self._ledger.error

    @property
    def measured(self) -> list[Any]:
        """What has been measured so far, by name."""
        return sorted(self._ledger.rows)

    def listening(self) -> contextlib.AbstractContextManager[None]:
        return taps.listening(self, self._model)

    def on_build(self, layer: Any) -> None:
        if not _keras_private.in_symbolic_scope() and self._ledger.backend.trace() is self._ledger.trace:
            self._survey()

    def on_output(self, operation: Any, inputs: Any, outputs: Any) -> Any:
        self._learning = self._learning or bool(getattr(operation, "trainable_weights", None))
        if not self.error and (site := self._sites.get(id(operation))) and site.path and not site.in_loop:
            with self._ledger.guard():
                return self._outputs.record(site, inputs, outputs, backward=self._learning)
        return outputs

    def on_assign(self, variable: Any) -> None:
        pass

    def on_accumulation(self, *, more_may_follow: bool) -> contextlib.AbstractContextManager[None]:
        afresh = all(weight.value.grad is None for weight in self._model.trainable_weights)
        return self._outputs.passes.accumulating(afresh=afresh, more_may_follow=more_may_follow)

    def on_scale_loss(self) -> None:
        self._scales.on_scale_loss()

    def on_update(self, optimizer: Any, gradients: list[Any], variables: list[Any]) -> None:
        with self._ledger.guard():
            may_skip = isinstance(optimizer, keras.optimizers.LossScaleOptimizer)
            scale = {"scale": optimizer.scale_loss(1.0), "may_skip": may_skip}
            self.on_gradients(gradients, variables, scale, _waits(optimizer, variables))

    def on_gradients(
        self, gradients: list[Any], variables: list[Any], scale: Scale, waits: dict[int, Tensor] | None = None
    ) -> None:
        """`waits` has, by the id of a variable, the batches until its accumulated gradient is applied."""
        with self._ledger.guard():
            if not self.error:
                self._outputs.on_update(gradients)
                names = self._weights.record_gradients(gradients, variables, scale, waits or {})
                self._scales.on_update(names, scale)

    def pack(self, layouts: Layouts, shares: Shares | None = None) -> Tensor | None:
        """The step's statistics, or None after an `error`. Variables must hold their new values."""
        with self._ledger.guard():
            if not self.error:
                self._weights.finish()
                self._outputs.finish(shares)
                return self._ledger.pack(self._outputs.layers, self._weights.infos, layouts)
        return None

    def _survey(self) -> None:
        with self._ledger.guard():
            self._sites = walk(self._model, self._select)
            for site in self._sites.values():
                self._learning |= learns_before_its_sublayers(site.operation)
            with _keras_private.stored_precision():  # A layer may be built inside another's call.
                self._weights.remember(self._sites.values())


def _waits(optimizer: Any, variables: list[Any]) -> dict[int, Tensor]:
    """For each variable whose gradients are accumulated, by id, the batches after this until its update."""
    if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        return _waits(optimizer.inner_optimizer, variables)
    if isinstance(optimizer, keras.optimizers.MultiOptimizer):
        parts = [_waits(part, _keras_private.optimized_variables(part)) for part in optimizer.optimizers]
        return {key: wait for part in parts for key, wait in part.items()}
    if not optimizer.gradient_accumulation_steps:
        return {}
    return dict.fromkeys(map(id, variables), _keras_private.until_update(optimizer))
