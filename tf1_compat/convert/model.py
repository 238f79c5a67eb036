"""The Keras model that a conversion gives. Nothing here needs TensorFlow."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit._keras_private import in_symbolic_scope, inside_layer_call
from keras_initkit.initializers import sampling
from tf1_compat.convert import freezing, program
from tf1_compat.convert import inputs as conforming
from tf1_compat.convert.execution import Environment, Run, outside_graph
from tf1_compat.convert.feeding import fed_with_care
from tf1_compat.convert.narrowing import Narrowing
from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.checks import Alarm
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.plan import Plan
from tf1_compat.convert.program import Blueprint, Reader, Spec, Stage, Weight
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
        self.alarm = Alarm()
        self.narrowing = Narrowing(blueprint, self.alarm)
        self.symbols = [
            _input(spec, self.narrowing.declared_type(spec))
            for spec in blueprint.inputs
            if spec.shape is not None
        ]
        self.layers = {layer.name: layer for layer in layers}
        self.inference = Plan(blueprint.inference, self.layers)
        training = Plan(blueprint.training, self.layers) if blueprint.training else self.inference
        self._training = {frozenset[str](): training}  # by the moving averages that are frozen
        self._averages = freezing.moving_averages(training.program, blueprint.inference)

    def training(self) -> Plan:
        frozen = frozenset(name for name in self._averages.values() if not self.owners[name].trainable)
        if frozen not in self._training:
            source = freezing.with_frozen(self._training[frozenset()].program, self._averages, frozen)
            self._training[frozen] = Plan(source, self.layers)
        return self._training[frozen]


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
    def alarm(self) -> Alarm:
        return self._parts.alarm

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

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if any(map(conforming.is_wide, self.blueprint.inputs)):
            inputs = self._before_narrowing(inputs)
        return super().__call__(inputs, *args, **kwargs)

    def _before_narrowing(self, inputs: Any) -> Any:
        """Keras is about to narrow arrays as it makes tensors of them. An outer model may have already."""
        parts, flat = self._parts, self._flatten(inputs)
        if any(map(keras.backend.is_keras_tensor, flat)):
            if not all(any(x is symbol for symbol in parts.symbols) for x in flat):
                self.map_inputs(parts.narrowing.declare, inputs)
            return inputs
        if inside_layer_call():
            parts.narrowing.is_nested = True
        # A step on JAX enters the outer model by `call`, which leaves no trace.
        is_traced = keras.backend.backend() == "jax" and not all(map(values.is_concrete, flat))
        if not in_symbolic_scope() and (inside_layer_call() or (is_traced and parts.narrowing.is_nested)):
            inputs = self.map_inputs(parts.narrowing.from_outer_model, inputs)
        return self.map_inputs(conforming.as_tensor, inputs)

    def map_inputs(self, function: Callable[[Any, Spec], Any], inputs: Any) -> Any:
        """`inputs`, in the same structure, with `function` applied to each and its spec."""
        leaves = keras.tree.flatten(inputs)
        positions = self._flatten(keras.tree.pack_sequence_as(inputs, range(len(leaves))))
        for position, spec in zip(positions, self.blueprint.inputs, strict=True):
            leaves[position] = function(leaves[position], spec)
        return keras.tree.pack_sequence_as(inputs, leaves)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        parts = self._parts
        plan = parts.training() if training else parts.inference
        source, results = plan.program, self._follow(plan, self._flatten(inputs), bool(training))
        for loss in source.losses:
            self.add_loss(ops.sum(values.as_tensor(results[loss])))
        for name, value in source.updates:
            if parts.owners[name].trainable:
                parts.variables[name].assign(ops.stop_gradient(values.as_tensor(results[value])))
        outputs = [ops.convert_to_tensor(values.as_tensor(results[output])) for output in source.outputs]
        return _nest(parts.blueprint.output_nest, outputs)

    def _follow(self, plan: Plan, inputs: Sequence[Any], training: bool) -> Environment:
        tensors = [conforming.conform(x, spec) for x, spec in zip(inputs, self.blueprint.inputs, strict=True)]
        tensors, watch = self._parts.narrowing.watching(plan.program, tensors)
        low = self.compute_dtype if self.compute_dtype != self.variable_dtype else None
        updated = dict(plan.program.updates)
        return plan(
            tensors,
            Run(self._parts.variables, updated, self.seed_generator, training, low, watch, self.alarm),
        )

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
        inputs = self.map_inputs(conforming.as_symbol, inputs)
        pairs = zip(self._flatten(inputs), blueprint.inputs, strict=True)
        if all(list(x.shape) == spec.shape for x, spec in pairs) and None not in [
            x.shape for x in blueprint.outputs
        ]:
            return _nest(blueprint.output_nest, [symbol_of(spec) for spec in blueprint.outputs])
        return super().compute_output_spec(inputs, training=training)

    # What a graph-mode program may call, to check and keep its conversion.
    get_weights = outside_graph()(keras.Model.get_weights)
    predict = outside_graph()(fed_with_care(keras.Model.predict))
    save = outside_graph()(keras.Model.save)
    save_weights = outside_graph()(keras.Model.save_weights)

    fit = fed_with_care(keras.Model.fit)
    evaluate = fed_with_care(keras.Model.evaluate)
    train_on_batch = fed_with_care(keras.Model.train_on_batch)
    test_on_batch = fed_with_care(keras.Model.test_on_batch)
    predict_on_batch = fed_with_care(keras.Model.predict_on_batch)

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


def _input(spec: Spec, dtype: str) -> Any:
    name = spec.name.replace("/", "_").replace(":", "_")
    return keras.Input(batch_shape=spec.shape, dtype=dtype, name=name)


def _nest(nest: Any, leaves: Sequence[Any]) -> Any:
    return leaves[nest] if isinstance(nest, int) else keras.tree.map_structure(leaves.__getitem__, nest)
