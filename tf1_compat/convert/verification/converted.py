"""Runs a converted model as `fit` and `predict` would, and leaves it as it was."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from tf1_compat.convert.model import ConvertedModel
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.ops.values import native
from tf1_compat.convert.verification.draws import fixed_in_new_models
from tf1_compat.convert.verification.results import LOSSES, Kind, Quantity, Results, cotangent


class Converted:
    def __init__(self, model: ConvertedModel, output_names: Sequence[str]) -> None:
        blueprint, weights = model.blueprint, model.named_weights
        if any(draws(program.nodes) for program in (blueprint.inference, blueprint.training) if program):
            with fixed_in_new_models():
                model = ConvertedModel(blueprint, read=lambda x: ops.convert_to_numpy(weights[x.name]))
        self._model, self._output_names = model, output_names
        self._names = {id(variable): name for name, variable in model.named_weights.items()}
        self._weights = [variable.value for variable in model.trainable_variables]

    def run(self, inputs: Sequence[Any], *, training: bool) -> Results:
        outputs, states, losses = self._call(self._weights, inputs, training)
        results: Results = {
            Quantity(Kind.OUTPUT, name): ops.convert_to_numpy(output)
            for name, output in zip(self._output_names, outputs, strict=True)
        }
        for variable, new in zip(self._model.non_trainable_variables, states, strict=True):
            if name := self._names.get(id(variable)):
                results[Quantity(Kind.UPDATE, name)] = (
                    ops.convert_to_numpy(variable),
                    ops.convert_to_numpy(new),
                )
        return results | {LOSSES: sum((ops.convert_to_numpy(loss).sum() for loss in losses), 0.0)}

    def gradients(self, inputs: Sequence[Any]) -> Results:
        """Those of the outputs in training, each weighted by `cotangent`, and of the losses."""
        specs = self._model.blueprint.inputs
        floats = [spec.name for spec in specs if "float" in spec.dtype]

        arrays = {
            spec.name: ops.convert_to_tensor(x, native(spec.dtype))
            for spec, x in zip(specs, inputs, strict=True)
        }

        def objective(weights: list[Any], tensors: list[Any]) -> Any:
            given = arrays | dict(zip(floats, tensors, strict=True))
            outputs, _, losses = self._call(weights, list(given.values()), True)
            terms = [ops.cast(y, "float32") * _cotangent_of(y) for y in outputs if "float" in str(y.dtype)]
            return sum(ops.cast(ops.sum(term), "float32") for term in terms + losses)

        slopes = ops.grad(objective, (0, 1))(self._weights, [arrays[name] for name in floats])
        names = [*(self._names[id(variable)] for variable in self._model.trainable_variables), *floats]
        return {
            Quantity(Kind.GRADIENT, name): ops.convert_to_numpy(slope)
            for name, slope in zip(names, [*slopes[0], *slopes[1]], strict=True)
        }

    def _call(self, weights: list[Any], inputs: Sequence[Any], training: bool) -> tuple[Any, Any, Any]:
        states = [ops.copy(variable.value) for variable in self._model.non_trainable_variables]
        outputs, states, losses = self._model.stateless_call(
            weights, states, list(inputs), training=training, return_losses=True
        )
        return keras.tree.flatten(outputs), states, list(losses)


def _cotangent_of(output: Any) -> Any:
    return ops.convert_to_tensor(np.asarray(cotangent(tuple(output.shape))))
