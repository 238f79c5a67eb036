"""Measures one training step from inside, and packs the result into one vector on the device."""

import contextlib
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import keras

from keras_initkit import _keras_private
from keras_initkit.signal import backends, moments, taps
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.behaviour import behaviour_of
from keras_initkit.signal.sample import Cell, LayerInfo, Layout, Layouts, WeightInfo
from keras_initkit.signal.walk import Selector, Site, has_kernel, is_kernel, walk


class Recorder:
    """Create it where the step begins, run the step under `listening()`, then call `pack`.

    It works alike on the values of an eager step and on the tracers of a compiled one.
    """

    def __init__(self, model: Any, select: Selector | None) -> None:
        self.error: Exception | None = None
        self._model, self._select = model, select
        self._backend = backends.load()
        self._trace = self._backend.trace()
        self._layers: list[LayerInfo] = []
        self._weights: dict[int, tuple[str, Site, Any, Tensor]] = {}  # path, owner, variable, first value
        self._rows: dict[tuple[str, str], dict[str, Any]] = {}  # by kind and name
        self._calls: Counter[str] = Counter()
        self._scales: list[tuple[list[str], dict[str, Any]]] = []  # for each update: its weights and scale
        self._updates_before: dict[str, int] = {}  # how many came before each layer's gradient
        self._channels_first = False
        self._survey()

    def listening(self) -> contextlib.AbstractContextManager[None]:
        return taps.listening(self, self._model)

    def on_build(self, layer: Any) -> None:
        if not _keras_private.in_symbolic_scope() and self._backend.trace() is self._trace:
            with self._guard():
                self._survey()

    def on_output(self, operation: Any, inputs: Any, outputs: Any) -> Any:
        site = self._sites.get(id(operation))
        if site is None or not site.tapped or self.error:
            return outputs
        call = self._calls[site.path]
        name = f"{site.path}/call_{call}" if call else site.path
        flat, first_row = keras.tree.flatten(outputs), len(self._layers)
        for index, output in enumerate(flat):
            flat[index] = self._tap(site, f"{name}/output_{index}" if index else name, output, inputs)
        self._calls[site.path] += len(self._layers) > first_row
        return keras.tree.pack_sequence_as(outputs, flat) if keras.tree.is_nested(outputs) else flat[0]

    def on_update(self, optimizer: Any, gradients: list[Any], variables: list[Any]) -> None:
        with self._guard():
            scale = {"scale": optimizer.scale_loss(1.0)}
            if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
                scale["may_skip"] = 1.0
            self.on_gradients(gradients, variables, scale)

    def on_gradients(self, gradients: list[Any], variables: list[Any], scale: dict[str, Any]) -> None:
        """Record the gradients of a loss that was multiplied by `scale["scale"]`."""
        paths = []
        for gradient, variable in zip(gradients, variables, strict=False):
            if id(variable) in self._weights and (value := self._detach(gradient)) is not None:
                paths.append(path := self._weights[id(variable)][0])
                # A weight's later updates in the step no longer start from the value that we log.
                if ("weight_gradient", path) not in self._rows:
                    summary = self._measure(moments.summarize, self._backend.sum_over_replicas(value), None)
                    self._rows["weight_gradient", path] = summary | scale
        self._scales.append((paths, scale))

    def pack(self, layouts: Layouts, *, updated: bool = True) -> Tensor | None:
        """The step's statistics, or None after an `error`. Variables must hold their new values."""
        with self._guard():
            if self.error is None:
                self._finish(updated)
                return self._pack(layouts)
        return None

    def _survey(self) -> None:
        self._sites = walk(self._model, self._select)
        for site in self._sites.values():
            for path, variable in site.weights.items():
                if id(variable) not in self._weights:
                    self._weights[id(variable)] = (path, site, variable, self._backend.snapshot(variable))

    def _tap(self, site: Site, name: str, output: Any, inputs: Any) -> Any:
        if (value := self._detach(output)) is None:
            return output
        operation = site.operation
        mask = _keras_private.get_mask(output)
        keep = self._mask(output)
        with self._guard():
            mixes = has_kernel(operation)
            if mixes or hasattr(operation, "data_format"):
                self._channels_first = getattr(operation, "data_format", None) == "channels_first"
            if mixes and not any(layer.has_kernel for layer in self._layers):
                self._measure_input(keras.tree.flatten(inputs)[:1])
            behaviour = None if "/output_" in name[len(site.path) :] else behaviour_of(operation)
            units = value.shape[1 if self._channels_first else -1] if len(value.shape) > 1 else 1
            self._layers.append(LayerInfo(name, type(operation).__name__, units or 1, mixes, behaviour))
            self._rows["activation", name] = self._measure(
                moments.summarize_activation,
                value,
                keep,
                behaviour=behaviour,
                channels_first=self._channels_first,
            )

        def record_gradient(kind: str) -> Callable[[Tensor], None]:
            def on_gradient(gradient: Tensor) -> None:
                with self._guard():
                    if (value := self._detach(gradient)) is not None:
                        # Of several backward passes, as in a gradient penalty, the last is the loss's.
                        self._rows[kind, name] = self._measure(moments.summarize, value, keep)
                        self._updates_before[name] = len(self._scales)

            return on_gradient

        tapped = self._backend.tap(output, record_gradient("gradient"))
        if (logits := self._backend.logits(output)) is not None:
            setattr(tapped, _keras_private.LOGITS, self._backend.tap(logits, record_gradient("logits")))
        if mask is not None:
            _keras_private.set_mask(tapped, mask)
        return tapped

    def _measure_input(self, inputs: list[Any]) -> None:
        """What enters the first kernel is the yardstick for the variances after it."""
        for x in inputs:
            if (value := self._detach(x)) is not None:
                self._rows["input", ""] = self._measure(moments.summarize, value, self._mask(x))

    def _mask(self, x: Tensor) -> Tensor | None:
        mask = _keras_private.get_mask(x)
        fits = mask is not None and moments.mask_fits(x, mask)
        return self._backend.detach(mask, self._trace) if fits else None

    def _detach(self, x: Any) -> Tensor | None:
        value = self._backend.detach(x, self._trace)
        if value is None or "float" not in str(value.dtype) or 0 in tuple(value.shape)[1:]:
            return None
        return value

    def _measure(self, function: Callable[..., Any], x: Tensor, *args: Any, **static: Any) -> dict[str, Any]:
        with self._backend.resume(self._trace):
            summary = self._backend.fuse(function)(x, *args, **static)
        return summary if "count" in summary else {**summary, "count": math.prod(x.shape)}

    def _finish(self, updated: bool) -> None:
        for path, _, variable, before in self._weights.values():
            row = self._rows["weight", path] = self._measure(moments.summarize, before, None)
            if updated and variable.trainable:
                after = self._backend.detach(variable.value, self._trace)
                row["change"] = self._backend.fuse(moments.squared_distance)(after, before)
        for layer in self._layers:
            row = self._rows["activation", layer.name]
            if "peaks" in row:
                row["dead"] = self._backend.fraction_not_positive(row.pop("peaks"))
            if ("logits", layer.name) in self._rows:
                self._rows["gradient", layer.name] = self._rows.pop(("logits", layer.name))
            if ("gradient", layer.name) in self._rows:
                self._rows["gradient", layer.name] |= self._scale_of(layer.name)

    def _scale_of(self, name: str) -> dict[str, Any]:
        """The loss scale in a layer's gradient: that of the nearest optimizer to act after it."""
        later = self._scales[self._updates_before[name] :]
        if len(later) > 1:
            later.sort(key=lambda u: -max((len(os.path.commonprefix([name, p])) for p in u[0]), default=0))
        return later[0][1] if later else {}

    def _pack(self, layouts: Layouts) -> Tensor:
        numbers: dict[Cell, float] = {}
        scalars: dict[Cell, Tensor] = {}
        picks: dict[tuple[str, str], Tensor] = {}
        for (kind, name), row in self._rows.items():
            picks[kind, name] = row.pop("picks")
            for field, value in row.items():
                (numbers if isinstance(value, int | float) else scalars)[kind, name, field] = value
        weights = tuple(
            WeightInfo(path, site.path, type(site.operation).__name__, variable.trainable and is_kernel(variable) and variable.shape[-1] > 1)
            for path, site, variable, _ in self._weights.values()
        )
        layout = Layout(tuple(self._layers), weights, (*numbers, *scalars), tuple(picks))
        header = [layouts.index(layout), *numbers.values()]
        return self._backend.pack(header, list(scalars.values()), list(picks.values()))

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """An eager step can't be taken back, so a fault in measuring it must not stop it halfway."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error
