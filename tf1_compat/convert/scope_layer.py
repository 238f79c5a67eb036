"""The layer that stands for one TF1 variable scope."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit._keras_private import LayerWithoutNameScope
from keras_initkit.initialization.kept.origins import mark_as_loaded
from tf1_compat.convert.execution import Run, function_of_weight, outside_graph
from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.network import ACTIVATIONS, leaky_relu
from tf1_compat.convert.program import Reader, Scope, Stage, Weight


class ScopeLayer(LayerWithoutNameScope):
    """Owns the variables of one TF1 scope, and bears its name. Only its model can call it."""

    def __init__(self, scope: Scope, activation: Callable[[Any], Any] | None, read: Reader) -> None:
        # Keras keeps slashes for paths, and torch keeps dots for modules.
        *parents, leaf = filter(None, scope.name.replace(".", "_").split("/"))
        super().__init__(name=leaf, dtype="float32", autocast=False)
        with contextlib.ExitStack() as paths:
            for parent in parents:
                paths.enter_context(keras.name_scope(parent))
            self._run = Run({weight.name: self._add(scope, weight, read) for weight in scope.weights})
        self._scope, self.name, self.built = scope, scope.name, True
        if activation:
            self.activation = activation
        if scope.output and scope.output.shape is not None:
            self(keras.KerasTensor(()))  # summary() reads a layer's shape from its calls.

    def _add(self, scope: Scope, weight: Weight, read: Reader) -> Any:
        stem = scope.name if weight.name.startswith(f"{scope.name}/") else scope.name.rpartition("/")[0]
        name = weight.name.removeprefix(f"{stem}/")
        dtype = values.native(weight.dtype)
        return self.add_weight(
            name=name.replace("/", "_").replace(".", "_"),
            shape=weight.shape,
            dtype=dtype,
            initializer=lambda shape, dtype: ops.convert_to_tensor(narrowed(read(weight), weight), dtype),
            trainable=weight.trainable,
            regularizer=weight.regularizer and function_of_weight(weight.regularizer),
            constraint=weight.constraint and function_of_weight(weight.constraint),
            autocast=False,
            aggregation="mean" if "float" in dtype else "only_first_replica",
        )

    @property
    def named_weights(self) -> Mapping[str, Any]:
        return self._run.variables

    def call(self, inputs: Any, stage: Callable[[Any], Any] | None = None) -> Any:
        if stage is None:
            raise ValueError(
                f"{self.name!r} is part of a converted graph, and can't be called alone. To get its output, "
                "convert again with that tensor among the outputs."
            )
        outputs = stage(inputs)
        return self.activation(outputs) if hasattr(self, "activation") else outputs

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        return symbol_of(self._scope.output)

    def save_own_variables(self, store: Any) -> None:
        with outside_graph():
            for index, variable in enumerate(self.named_weights.values()):
                store[str(index)] = ops.convert_to_numpy(variable)

    def load_own_variables(self, store: Any) -> None:
        with outside_graph():
            for index, weight in enumerate(self._scope.weights):
                self.named_weights[weight.name].assign(narrowed(store[str(index)], weight))
        mark_as_loaded(self)


def narrowed(value: Any, weight: Weight) -> Any:
    """`value` as an array of the type that `weight` has on this backend, if it fits in that."""
    array = np.asarray(value)
    values.require_fit(array, weight.dtype, f"The variable {weight.name!r}")
    return array.astype(values.native(weight.dtype), copy=False)


def symbol_of(spec: Any) -> Any:
    return keras.KerasTensor(spec.shape, values.native(spec.dtype))


def activation_of(stages: Sequence[Stage]) -> Callable[[Any], Any] | None:
    """The activation that all of `stages` end in, if they do."""
    ends = [stage.nodes[-1] for stage in stages]
    if not ends or any((end.op, end.attrs) != (ends[0].op, ends[0].attrs) for end in ends):
        return None
    if ends[0].op == "LeakyRelu":
        return functools.partial(leaky_relu, alpha=ends[0].attrs["alpha"])
    return ACTIVATIONS.get(ends[0].op)
