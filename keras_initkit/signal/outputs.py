"""Measures what each layer puts out, and the gradient that comes back to it."""

import functools
from collections import Counter
from typing import Any

import keras

from keras_initkit import _keras_private
from keras_initkit.signal import moments
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.behaviour import behaviour_of
from keras_initkit.signal.layout import LayerInfo
from keras_initkit.signal.ledger import Ledger
from keras_initkit.signal.loss_scales import LossScales
from keras_initkit.signal.walk import Site, has_kernel


class OutputRecorder:
    def __init__(self, ledger: Ledger, scales: LossScales) -> None:
        self.layers: list[LayerInfo] = []
        self._ledger, self._scales, self._backend = ledger, scales, ledger.backend
        self._calls: Counter[str] = Counter()
        self._channels_first = False  # An activation layer doesn't say, so it goes by the layer before.
        self._met_a_kernel = False

    def record(self, site: Site, inputs: Any, outputs: Any, *, backward: bool) -> Any:
        """Measure one call. Returns the outputs, with taps on them if the `backward` pass matters."""
        call = self._calls[site.path]
        stem = f"{site.path}/call_{call}" if call else site.path
        nested = isinstance(outputs, list | tuple | dict)
        flat = keras.tree.flatten(outputs) if nested else [outputs]
        for index, output in enumerate(flat):
            if (value := self._ledger.detach(output)) is not None:
                self._calls[site.path] = call + 1
                name = f"{stem}/output_{index}" if index else stem
                mask = _keras_private.get_mask(output)
                keep = self._keep(value, _steps_taken(site.operation, inputs) if mask is None else mask)
                self._record_activation(site.operation, name, value, keep, inputs, is_main=not index)
                flat[index] = self._tap(name, output, keep) if backward else output
        return keras.tree.pack_sequence_as(outputs, flat) if nested else flat[0]

    def finish(self) -> None:
        rows = self._ledger.rows
        for layer in self.layers:
            names = (layer.name,)
            if "peaks" in (row := rows["activation", names]):
                row["dead"] = self._backend.fraction_not_positive(row.pop("peaks"))
            if ("logits", names) in rows:
                rows["gradient", names] = rows.pop(("logits", names))
            if ("gradient", names) in rows:
                rows["gradient", names] |= self._scales.of(layer.name)

    def _record_activation(
        self, operation: Any, name: str, x: Tensor, keep: Tensor | None, inputs: Any, *, is_main: bool
    ) -> None:
        mixes = has_kernel(operation)
        if mixes or hasattr(operation, "data_format"):
            self._channels_first = getattr(operation, "data_format", None) == "channels_first"
        if mixes and not self._met_a_kernel:
            self._met_a_kernel = True
            self._record_input(next(iter(keras.tree.flatten(inputs)), None))
        behaviour = behaviour_of(operation) if is_main else None
        units = x.shape[1 if self._channels_first else -1] if len(x.shape) > 1 else 1
        self.layers.append(LayerInfo(name, type(operation).__name__, units or 1, mixes, behaviour))
        traits = {"behaviour": behaviour, "channels_first": self._channels_first}
        row = self._ledger.measure(moments.summarize_activation, x.shape, x, keep, **traits)
        self._ledger.rows["activation", (name,)] = row

    def _record_input(self, x: Any) -> None:
        """What enters the first kernel is the yardstick for the variances after it."""
        if (value := self._ledger.detach(x)) is not None:
            keep = self._keep(value, _keras_private.get_mask(x))
            self._ledger.rows["input", ("",)] = self._ledger.measure(moments.summarize, x.shape, value, keep)

    def _record_gradient(self, kind: str, name: str, shape: Any, keep: Any, gradient: Tensor) -> None:
        """Of several backward passes through one call, the last is kept."""
        with self._ledger.guard():
            if (value := self._ledger.detach(gradient)) is not None:
                self._ledger.rows[kind, (name,)] = self._ledger.measure(moments.summarize, shape, value, keep)
                self._scales.on_gradient(name)

    def _tap(self, name: str, output: Tensor, keep: Tensor | None) -> Tensor:
        def tap(kind: str, x: Tensor) -> Tensor:
            return self._backend.tap(x, functools.partial(self._record_gradient, kind, name, x.shape, keep))

        tapped = tap("gradient", output)
        if (logits := self._backend.logits(output)) is not None:
            setattr(tapped, _keras_private.LOGITS, tap("logits", logits))
        if (mask := _keras_private.get_mask(output)) is not None:
            _keras_private.set_mask(tapped, mask)
        return tapped

    def _keep(self, x: Tensor, mask: Any) -> Tensor | None:
        fits = mask is not None and moments.mask_fits(x, mask)
        return self._backend.detach(mask, self._ledger.trace) if fits else None


def _steps_taken(operation: Any, inputs: Any) -> Tensor | None:
    """The mask of a recurrent layer's output sequence, which the layer obeys but does not pass on."""
    if not (inputs and isinstance(operation, keras.layers.RNN | keras.layers.Bidirectional)):
        return None
    mask = _keras_private.get_mask(inputs[0])
    if mask is None or not operation.return_sequences:
        return None
    return keras.ops.flip(mask, axis=1) if getattr(operation, "go_backwards", False) else mask
