"""Measures what each layer puts out, and the gradient that comes back to it."""

import copy
import functools
import itertools
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import keras

from keras_initkit import _keras_private
from keras_initkit.signal import moments
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.behaviour import behaviour_of
from keras_initkit.signal.chain import KernelChain
from keras_initkit.signal.layout import Block, LayerInfo
from keras_initkit.signal.ledger import Ledger
from keras_initkit.signal.loss_scales import LossScales
from keras_initkit.signal.masks import Masks
from keras_initkit.signal.passes import BackwardPasses
from keras_initkit.signal.walk import Site, has_kernel


class Shares(NamedTuple):
    """Processes that each take the mean loss of their share of a batch, and average their gradients."""

    processes: int
    maximum: Callable[[Tensor], Tensor]  # over all of them


class OutputRecorder:
    def __init__(self, model: Any, ledger: Ledger, scales: LossScales) -> None:
        self.layers: list[LayerInfo] = []
        self._ledger, self._scales, self._backend = ledger, scales, ledger.backend
        self.passes = BackwardPasses(self._backend)
        self._masks = Masks()
        self._keeps: dict[Block, Tensor | None] = {}
        self._calls: Counter[str] = Counter()
        self._chain, self._kernels_before = KernelChain(model), list[int]()
        self._channels_first = False  # An activation layer doesn't say, so it goes by the layer before.

    def record(self, site: Site, inputs: Any, outputs: Any, *, backward: bool) -> Any:
        """Follow one call. Returns the outputs, with taps on them if the `backward` pass matters."""
        operation, call, indices = site.operation, self._calls[site.path], itertools.count()
        if mixes := has_kernel(operation):
            self._record_kernel(operation, next(iter(keras.tree.flatten(inputs)), None))
        if mixes or hasattr(operation, "data_format"):
            self._channels_first = getattr(operation, "data_format", None) == "channels_first"

        def record_output(output: Any) -> Any:
            index = next(indices)
            mask = self._masks.of_output(site, inputs, output)
            if not site.tapped or (value := self._ledger.detach(output)) is None:
                return self._masks.remember(output, mask)
            self._calls[site.path] = call + 1
            name = site.path + (f"/call_{call}" if call else "") + (f"/output_{index}" if index else "")
            keep = self._keep(mask)
            units = value.shape[1 if self._channels_first else -1] if len(value.shape) > 1 else 1
            behaviour = None if index else behaviour_of(operation)
            layer = LayerInfo(name, type(operation).__name__, units or 1, mixes, behaviour)
            self._record_activation(layer, value, keep)
            return self._masks.remember(self._tap(name, output, keep) if backward else output, mask)

        recorded = _map_leaves(record_output, outputs)
        return recorded if site.tapped else outputs

    def on_update(self, gradients: list[Any]) -> None:
        for block, gradient in self.passes.sums_in(gradients).items():
            self._measure_gradient(block, gradient)

    def finish(self, shares: Shares | None) -> None:
        rows = self._ledger.rows
        for index, layer in enumerate(self.layers):
            self.layers[index] = layer._replace(part=self._chain.part_at(self._kernels_before[index]))
            names = (layer.name,)
            if "peaks" in (row := rows["activation", names]):
                peaks = row.pop("peaks")
                row["dead"] = self._backend.fraction_not_positive(shares.maximum(peaks) if shares else peaks)
            if ("logits", names) in rows:
                rows["gradient", names] = rows.pop(("logits", names))
            if ("gradient", names) in rows:
                gradient = rows["gradient", names]
                gradient |= self._scales.of(layer.name)
                if shares:
                    gradient["scale"] = gradient.get("scale", 1.0) * shares.processes

    def _record_activation(self, layer: LayerInfo, x: Tensor, keep: Tensor | None) -> None:
        self.layers.append(layer)
        self._kernels_before.append(self._chain.length)
        traits = {"behaviour": layer.behaviour, "channels_first": self._channels_first}
        row = self._ledger.measure(moments.summarize_activation, x.shape, x, keep, **traits)
        self._ledger.rows["activation", (layer.name,)] = row

    def _record_kernel(self, layer: Any, x: Any) -> None:
        self._chain.append(layer, x)
        # What enters the first kernel is the yardstick for the variances after it.
        if self._chain.length == 1 and (value := self._ledger.detach(x)) is not None:
            keep = self._keep(self._masks.of(x))
            self._ledger.rows["input", ("",)] = self._ledger.measure(moments.summarize, x.shape, value, keep)

    def _record_gradient(self, kind: str, name: str, keep: Any, gradient: Tensor) -> None:
        with self._ledger.guard():
            if self._backend.detach(gradient, self._ledger.trace) is not None:
                block = kind, (name,)
                self._keeps[block] = keep
                self._measure_gradient(block, self.passes.add(block, gradient))
                self._scales.on_gradient(name)

    def _measure_gradient(self, block: Block, gradient: Tensor) -> None:
        """It takes the place of an earlier pass's."""
        if (value := self._ledger.detach(gradient)) is not None:
            self._ledger.rows[block] = self._ledger.measure(
                moments.summarize, value.shape, value, self._keeps[block]
            )

    def _tap(self, name: str, output: Tensor, keep: Tensor | None) -> Tensor:
        def tap(kind: str, x: Tensor) -> Tensor:
            return self._backend.tap(x, functools.partial(self._record_gradient, kind, name, keep))

        tapped = tap("gradient", output)
        if (logits := self._backend.logits(output)) is not None:
            setattr(tapped, _keras_private.LOGITS, tap("logits", logits))
        if (mask := _keras_private.get_mask(output)) is not None:
            _keras_private.set_mask(tapped, mask)
        return tapped

    def _keep(self, mask: Any) -> Tensor | None:
        keep = self._backend.detach(mask, self._ledger.trace)
        return None if keep is None else self._backend.whole(keep)


def _map_leaves(function: Callable[[Any], Any], nest: Any) -> Any:
    """`keras.tree.map_structure`, except that dicts keep their order, which a model may rely on."""
    if isinstance(nest, dict):
        mapped = copy.copy(nest)
        for key in sorted(nest, key=str):
            mapped[key] = _map_leaves(function, nest[key])
        return mapped
    if isinstance(nest, list | tuple):
        return getattr(nest, "_make", type(nest))([_map_leaves(function, item) for item in nest])
    return function(nest)
