"""Measures one training step from inside, and packs the result into one vector on the device."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import keras

from keras_initkit import _keras_private
from keras_initkit.signal import backends, moments, taps
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.behaviour import behaviour_of
from keras_initkit.signal.loss_scales import LossScales
from keras_initkit.signal.sample import Block, Cell, LayerInfo, Layout, Layouts, WeightInfo
from keras_initkit.signal.walk import Selector, Site, has_kernel, is_kernel, learns_before_its_sublayers, walk

_LARGEST_STACKED, _STACK = 1 << 14, 1 << 18  # elements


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
        self._rows: dict[Block, dict[str, Any]] = {}
        self._differentiated: set[str] = set()
        self._calls: Counter[str] = Counter()
        self._scales = LossScales()
        self._channels_first = False
        self._learning = False  # whether anything so far has a weight that takes a gradient
        self._survey()

    def listening(self) -> contextlib.AbstractContextManager[None]:
        return taps.listening(self, self._model)

    def on_build(self, layer: Any) -> None:
        if not _keras_private.in_symbolic_scope() and self._backend.trace() is self._trace:
            with self._guard():
                self._survey()

    def on_output(self, operation: Any, inputs: Any, outputs: Any) -> Any:
        site = self._sites.get(id(operation))
        self._learning = self._learning or bool(getattr(operation, "trainable_weights", None))
        if site is None or not site.tapped or self.error:
            return outputs
        call = self._calls[site.path]
        name = f"{site.path}/call_{call}" if call else site.path
        nested, first_row = isinstance(outputs, list | tuple | dict), len(self._layers)
        flat = keras.tree.flatten(outputs) if nested else [outputs]
        for index, output in enumerate(flat):
            flat[index] = self._tap(site, f"{name}/output_{index}" if index else name, output, inputs)
        self._calls[site.path] += len(self._layers) > first_row
        return keras.tree.pack_sequence_as(outputs, flat) if nested else flat[0]

    def on_scale_loss(self) -> None:
        self._scales.on_scale_loss()

    def on_update(self, optimizer: Any, gradients: list[Any], variables: list[Any]) -> None:
        with self._guard():
            scale = {"scale": optimizer.scale_loss(1.0)}
            if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
                scale["may_skip"] = 1.0
            self.on_gradients(gradients, variables, scale)

    def on_gradients(self, gradients: list[Any], variables: list[Any], scale: dict[str, Any]) -> None:
        """Record the gradients of a loss that was multiplied by `scale["scale"]`."""
        found = {
            self._weights[id(variable)][0]: self._backend.shaped_like(value, variable)
            for gradient, variable in zip(gradients, variables, strict=False)
            if id(variable) in self._weights and (value := self._detach(gradient)) is not None
        }
        # A weight's later updates in the step no longer start from the value that we log.
        for paths in _alike({path: found[path] for path in found if path not in self._differentiated}):
            values = [self._backend.sum_over_replicas(found[path]) for path in paths]
            self._rows["weight_gradient", paths] = self._measure_alike(values, None, pick=False) | scale
        self._differentiated.update(found)
        self._scales.on_update(list(found), scale)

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
            self._learning |= learns_before_its_sublayers(site.operation)
            for path, variable in site.weights.items():
                if id(variable) not in self._weights:
                    self._weights[id(variable)] = (path, site, variable, self._backend.snapshot(variable))

    def _tap(self, site: Site, name: str, output: Any, inputs: Any) -> Any:
        if (value := self._detach(output)) is None:
            return output
        operation = site.operation
        mask = _keras_private.get_mask(output)
        keep = self._mask(output, mask)
        with self._guard():
            if mask is None:
                keep = self._mask(output, _steps_taken(operation, inputs, output))
            mixes = has_kernel(operation)
            if mixes or hasattr(operation, "data_format"):
                self._channels_first = getattr(operation, "data_format", None) == "channels_first"
            if mixes and not any(layer.has_kernel for layer in self._layers):
                self._measure_input(keras.tree.flatten(inputs)[:1])
            behaviour = None if "/output_" in name[len(site.path) :] else behaviour_of(operation)
            units = value.shape[1 if self._channels_first else -1] if len(value.shape) > 1 else 1
            self._layers.append(LayerInfo(name, type(operation).__name__, units or 1, mixes, behaviour))
            self._rows["activation", (name,)] = self._measure(
                moments.summarize_activation,
                value,
                keep,
                behaviour=behaviour,
                channels_first=self._channels_first,
            )

        if not self._learning:  # A tap would keep TensorFlow from pruning a frozen trunk's backward pass.
            return output

        def record_gradient(kind: str) -> Callable[[Tensor], None]:
            def on_gradient(gradient: Tensor) -> None:
                with self._guard():
                    if (value := self._detach(gradient)) is not None:
                        # Of several backward passes, as in a gradient penalty, the last is the loss's.
                        self._rows[kind, (name,)] = self._measure(moments.summarize, value, keep)
                        self._scales.on_gradient(name)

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
                self._rows["input", ("",)] = self._measure(
                    moments.summarize, value, self._mask(x, _keras_private.get_mask(x))
                )

    def _mask(self, x: Tensor, mask: Any) -> Tensor | None:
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

    def _measure_alike(
        self, tensors: list[Tensor], later: list[Tensor] | None, *, pick: bool
    ) -> dict[str, Any]:
        summary = self._backend.fuse(moments.summarize_alike)(tensors, later, pick=pick)
        return {"count": math.prod(tensors[0].shape), **summary}

    def _finish(self, updated: bool) -> None:
        variables = {path: variable for path, _, variable, _ in self._weights.values()}
        for changing in (True, False):
            before = {
                p: first for p, _, v, first in self._weights.values() if (updated and v.trainable) == changing
            }
            for paths in _alike(before):
                after = (
                    [self._backend.detach(variables[p].value, self._trace) for p in paths]
                    if changing
                    else None
                )
                self._rows["weight", paths] = self._measure_alike(
                    [before[path] for path in paths], after, pick=True
                )
        for layer in self._layers:
            names = (layer.name,)
            row = self._rows["activation", names]
            if "peaks" in row:
                row["dead"] = self._backend.fraction_not_positive(row.pop("peaks"))
            if ("logits", names) in self._rows:
                self._rows["gradient", names] = self._rows.pop(("logits", names))
            if ("gradient", names) in self._rows:
                self._rows["gradient", names] |= self._scales.of(layer.name)

    def _pack(self, layouts: Layouts) -> Tensor:
        numbers: dict[Cell, float] = {}
        scalars: dict[Cell, Tensor] = {}
        arrays: dict[Cell, Tensor] = {}
        for block, row in self._rows.items():
            for field, value in row.items():
                if isinstance(value, int | float):
                    numbers[block, field] = value
                else:
                    (arrays if len(value.shape) else scalars)[block, field] = value
        weights = tuple(
            WeightInfo(
                path,
                site.path,
                type(site.operation).__name__,
                variable.trainable and is_kernel(variable) and variable.shape[-1] > 1,
            )
            for path, site, variable, _ in self._weights.values()
        )
        layout = Layout(tuple(self._layers), weights, (*numbers, *scalars), tuple(arrays))
        header = [layouts.index(layout), *numbers.values()]
        return self._backend.pack(header, list(scalars.values()), list(arrays.values()))

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """An eager step can't be taken back, so a fault in measuring it must not stop it halfway."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error


def _alike(tensors: dict[str, Tensor]) -> Iterator[tuple[str, ...]]:
    """The keys of `tensors`, in groups of one shape and dtype that are cheap to copy into a stack."""
    groups = defaultdict(list)
    for path, tensor in tensors.items():
        groups[tuple(tensor.shape), tensor.dtype].append(path)
    for (shape, _), paths in groups.items():
        size = math.prod(shape)
        step = 1 if size > _LARGEST_STACKED else _STACK // size
        yield from (tuple(paths[start : start + step]) for start in range(0, len(paths), step))


def _steps_taken(operation: Any, inputs: Any, output: Tensor) -> Tensor | None:
    """The mask of a recurrent layer's output sequence, which the layer obeys but does not pass on."""
    if not (inputs and isinstance(operation, keras.layers.RNN | keras.layers.Bidirectional)):
        return None
    mask = _keras_private.get_mask(inputs[0])
    if mask is None or len(output.shape) != len(inputs[0].shape):
        return None
    return keras.ops.flip(mask, axis=1) if getattr(operation, "go_backwards", False) else mask
