"""The Keras model that a conversion gives. Nothing here needs TensorFlow."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit.initializers import sampling
from tf1_compat.convert import program
from tf1_compat.convert.execution import Environment, Run, outside_graph
from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.plan import Plan
from tf1_compat.convert.program import Blueprint, Program, Reader, Spec, Stage, Weight
from tf1_compat.convert.scope_layer import ScopeLayer, activation_of, symbol_of


def _redraw(weight: Weight) -> Any:
    if weight.std and weight.trainable:
        return sampling.draw("untruncated_normal", weight.shape, weight.std, weight.dtype, None) + weight.mean
    return np.full(weight.shape, weight.mean)


class _Parts:
    """Kept in a plain object, which Keras doesn't search for state."""

    def __init__(self, blueprint: Blueprint, layers: Sequence[ScopeLayer]) -> None:
        self.blueprint = blueprint
        self.owners = {name: layer for layer in layers for name in layer.named_weights}
        self.variables = {name: layer.named_weights[name] for name, layer in self.owners.items()}
        self.symbols = [_input(spec) for spec in blueprint.inputs if spec.shape is not None]
        by_name = {layer.name: layer for layer in layers}
        self.inference = Plan(blueprint.inference, by_name)
        self.training = Plan(blueprint.training, by_name) if blueprint.training else self.inference


@keras.saving.register_keras_serializable("tf1_compat")
class ConvertedModel(keras.Model):
    """A TF1 graph as a Keras model. `tf1_compat.from_function` and its siblings make one.

    It has a layer for each variable scope, and compiles, fits and saves on any backend. A call takes the
    inputs in the structure that they were named in, as a list, or as a dict by their TF1 names. Under a
    mixed-precision `dtype_policy`, its products and convolutions run in the lower precision.

    To load one with `keras.saving.load_model`, import `tf1_compat` first.
    """

    def __init__(
        self, blueprint: Blueprint, *, read: Reader = _redraw, name: str | None = None, dtype: Any = None
    ) -> None:
        super().__init__(name=name, dtype=dtype, autocast=False)
        programs = list(filter(None, (blueprint.inference, blueprint.training)))
        stages: dict[str | None, list[Stage]] = {scope.name: [] for scope in blueprint.scopes}
        for stage in (stage for source in programs for stage in source.stages if stage.layer):
            stages[stage.layer].append(stage)
        with outside_graph(), keras.name_scope(self.name.replace(".", "_")):
            self.scopes = [ScopeLayer(s, activation_of(stages[s.name]), read) for s in blueprint.scopes]
            is_random = any(draws(source.nodes) for source in programs)
            self.seed_generator = keras.random.SeedGenerator() if is_random else None
            self._parts, self.built = _Parts(blueprint, self.scopes), True
            if all(spec.shape is not None for spec in blueprint.inputs + blueprint.outputs):
                self(_nest(blueprint.input_nest, self.inputs))  # for `input` and `output`

    @property
    def blueprint(self) -> Blueprint:
        return self._parts.blueprint

    @property
    def named_weights(self) -> Mapping[str, Any]:
        """The variables, by their TF1 names."""
        return self._parts.variables

    @property
    def inputs(self) -> list[Any]:
        return self._parts.symbols

    @property
    def outputs(self) -> list[Any]:
        return keras.tree.flatten(self.output)

    @property
    def input_shape(self) -> Any:
        return _nest(self.blueprint.input_nest, [x.shape and tuple(x.shape) for x in self.blueprint.inputs])

    @property
    def output_shape(self) -> Any:
        return _nest(self.blueprint.output_nest, [x.shape and tuple(x.shape) for x in self.blueprint.outputs])

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        parts = self._parts
        plan = parts.training if training else parts.inference
        source, results = plan.program, self._follow(plan, self._flatten(inputs), bool(training))
        for loss in source.losses:
            self.add_loss(ops.sum(values.as_tensor(results[loss])))
        for name, value in source.updates:
            if parts.owners[name].trainable:
                parts.variables[name].assign(ops.stop_gradient(values.as_tensor(results[value])))
        outputs = [ops.convert_to_tensor(values.as_tensor(results[output])) for output in source.outputs]
        return _nest(parts.blueprint.output_nest, outputs)

    def evaluate_program(self, source: Program, inputs: Sequence[Any]) -> list[Any]:
        """The flat outputs of `source` on this model's weights. No loss is added, and no variable updated."""
        results = self._follow(Plan(source, {layer.name: layer for layer in self.scopes}), inputs, False)
        return [values.as_tensor(results[output]) for output in source.outputs]

    def _follow(self, plan: Plan, inputs: Sequence[Any], training: bool) -> Environment:
        tensors = [_conform(x, spec) for x, spec in zip(inputs, self.blueprint.inputs, strict=True)]
        low = self.compute_dtype if self.compute_dtype != self.variable_dtype else None
        updated = dict(plan.program.updates)
        return plan(tensors, Run(self._parts.variables, updated, self.seed_generator, training, low))

    def _flatten(self, inputs: Any) -> list[Any]:
        """Inputs come in the structure that they were given in, in order, or by their TF1 names."""
        nest, specs = self.blueprint.input_nest, self.blueprint.inputs
        flat = keras.tree.flatten(inputs)
        if isinstance(inputs, dict) and len(specs) > 1:
            keys = sorted(nest) if isinstance(nest, dict) else [spec.name for spec in specs]
            named = {key.removesuffix(":0"): x for key, x in inputs.items()} | inputs
            if missing := [key for key in keys if key not in named]:
                raise ValueError(
                    f"The model's inputs are {keys}, but {missing} are not among {list(inputs)}."
                )
            flat = keras.tree.flatten([named[key] for key in keys])
        if len(flat) != len(specs):
            names = [spec.name for spec in specs]
            raise ValueError(f"The model takes {len(specs)} input(s), {names}, but got {len(flat)}.")
        return flat

    def compute_output_spec(self, inputs: Any, training: bool | None = None) -> Any:
        blueprint = self.blueprint
        pairs = zip(self._flatten(inputs), blueprint.inputs, strict=True)
        if all(list(x.shape) == spec.shape for x, spec in pairs) and None not in [
            x.shape for x in blueprint.outputs
        ]:
            return _nest(blueprint.output_nest, [symbol_of(spec) for spec in blueprint.outputs])
        return super().compute_output_spec(inputs, training=training)

    # What a graph-mode program may call, to check and keep its conversion.
    get_weights = outside_graph()(keras.Model.get_weights)
    predict = outside_graph()(keras.Model.predict)
    save = outside_graph()(keras.Model.save)
    save_weights = outside_graph()(keras.Model.save_weights)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "trainable": self.trainable,
            "frozen": [layer.name for layer in self.scopes if not layer.trainable],
            "dtype": self.dtype_policy.name,
            "format": program.FORMAT,
            "blueprint": program.to_json(self.blueprint),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "ConvertedModel":
        if config["format"] != program.FORMAT:
            raise ValueError(
                f"The model is stored in format {config['format']!r}, and this release reads format "
                f"{program.FORMAT}. Upgrade keras-initkit."
            )
        blueprint = program.from_json(config["blueprint"])
        model = cls(blueprint, name=config["name"], dtype=config.get("dtype", "float32"))
        model.trainable, frozen = config["trainable"], set(config["frozen"])
        for layer in model.scopes:
            layer.trainable = layer.name not in frozen
        return model


def _input(spec: Spec) -> Any:
    name = spec.name.replace("/", "_").replace(":", "_")
    return keras.Input(batch_shape=spec.shape, dtype=values.native(spec.dtype), name=name)


def _nest(nest: Any, leaves: Sequence[Any]) -> Any:
    return leaves[nest] if isinstance(nest, int) else keras.tree.map_structure(leaves.__getitem__, nest)


def _conform(x: Any, spec: Spec) -> Any:
    x = ops.convert_to_tensor(x, values.native(spec.dtype))
    if spec.shape is not None and not values.shapes_agree(x.shape, spec.shape):
        raise ValueError(
            f"The input {spec.name!r} must have the shape {tuple(spec.shape)}, but has {tuple(x.shape)}."
        )
    return x
