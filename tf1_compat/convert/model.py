"""The Keras model that a conversion gives, and its layers. Nothing here needs TensorFlow."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_initkit.initializers import sampling
from tf1_compat._tensorflow import eager_mode, tf
from tf1_compat.convert import program
from tf1_compat.convert.execution import Environment, Routine, Run, function_of_weight
from tf1_compat.convert.ops import values
from tf1_compat.convert.ops.network import ACTIVATIONS
from tf1_compat.convert.ops.stochastic import draws
from tf1_compat.convert.program import Blueprint, Program, Reader, Ref, Scope, Spec, Stage, Weight


@contextlib.contextmanager
def outside_graph() -> Iterator[None]:
    """Keras 3 on TensorFlow needs eager execution, which a TF1 program has switched off."""
    in_graph = (
        keras.backend.backend() == "tensorflow" and not tf.compat.v1.executing_eagerly_outside_functions()
    )
    with eager_mode() if in_graph else contextlib.nullcontext():
        yield


def _redraw(weight: Weight) -> Any:
    if weight.std and weight.trainable:
        return sampling.draw("untruncated_normal", weight.shape, weight.std, weight.dtype, None) + weight.mean
    return np.full(weight.shape, weight.mean)


class ScopeLayer(keras.layers.Layer):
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
            initializer=lambda shape, dtype: ops.convert_to_tensor(np.asarray(read(weight), dtype), dtype),
            trainable=weight.trainable,
            regularizer=weight.regularizer and function_of_weight(weight.regularizer),
            constraint=weight.constraint and function_of_weight(weight.constraint),
            autocast=False,
            aggregation="mean" if "float" in dtype else "only_first_replica",
        )

    def _open_name_scope(self) -> Any:
        """Keras' own would refuse the slashes in `name`."""
        return contextlib.nullcontext()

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
        return _symbol(self._scope.output)

    def save_own_variables(self, store: Any) -> None:
        with outside_graph():
            for index, variable in enumerate(self.named_weights.values()):
                store[str(index)] = ops.convert_to_numpy(variable)

    def load_own_variables(self, store: Any) -> None:
        with outside_graph():
            for index, variable in enumerate(self.named_weights.values()):
                variable.assign(np.asarray(store[str(index)], variable.dtype))


def _symbol(spec: Any) -> Any:
    return keras.KerasTensor(spec.shape, values.native(spec.dtype))


def _activation_of(stages: Sequence[Stage]) -> Callable[[Any], Any] | None:
    """The activation that all of `stages` end in, if they do."""
    ends = [stage.nodes[-1] for stage in stages]
    if not ends or any((end.op, end.attrs) != (ends[0].op, ends[0].attrs) for end in ends):
        return None
    if ends[0].op == "LeakyRelu":
        return functools.partial(keras.activations.leaky_relu, negative_slope=ends[0].attrs["alpha"])
    return ACTIVATIONS.get(ends[0].op)


class Plan:
    """A program, made ready to run through `layers`."""

    def __init__(self, source: Program, layers: Mapping[str, ScopeLayer]) -> None:
        self.program = source
        self._stages: list[tuple[Stage, Any, Routine, Ref, list[Ref]]] = []
        kept = {*source.outputs, *source.losses, *(value for _, value in source.updates)}
        for stage in reversed(source.stages):
            layer, nodes, result = layers.get(stage.layer or ""), stage.nodes, stage.output
            if hasattr(layer, "activation"):
                nodes, result = nodes[:-1], nodes[-1].inputs[0]
            own = {node.name for node in stage.nodes}
            used = {x for node in stage.nodes for x in node.inputs if program.producer(x) not in own} | {
                result
            }
            spent = list(used - kept)
            kept |= used
            self._stages.append((stage, layer, Routine(nodes, kept), result, spent))
        self._stages.reverse()

    def __call__(self, inputs: Sequence[Any], run: Run) -> Environment:
        environment = dict(zip(self.program.inputs, inputs, strict=True))
        for stage, layer, routine, result, spent in self._stages:
            if layer is None:
                routine(environment, run)
            else:
                compute = functools.partial(_run_stage, routine, environment, run, stage.input, result)
                environment[stage.output] = layer(values.as_tensor(environment[stage.input]), stage=compute)
            for source in spent:
                environment.pop(source, None)
        return environment


def _run_stage(routine: Routine, environment: Environment, run: Run, source: Ref, result: Ref, x: Any) -> Any:
    environment[source] = x
    routine(environment, run)
    return values.as_tensor(environment[result])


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
    """A TF1 graph as a Keras model. `tf1_compat.from_function` and its siblings make one."""

    def __init__(self, blueprint: Blueprint, *, read: Reader = _redraw, name: str | None = None) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        programs = list(filter(None, (blueprint.inference, blueprint.training)))
        stages: dict[str | None, list[Stage]] = {scope.name: [] for scope in blueprint.scopes}
        for stage in (stage for source in programs for stage in source.stages if stage.layer):
            stages[stage.layer].append(stage)
        with outside_graph(), keras.name_scope(self.name.replace(".", "_")):
            self.scopes = [ScopeLayer(s, _activation_of(stages[s.name]), read) for s in blueprint.scopes]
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
        return plan(
            tensors, Run(self._parts.variables, dict(plan.program.updates), self.seed_generator, training)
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
        pairs = zip(self._flatten(inputs), blueprint.inputs, strict=True)
        if all(list(x.shape) == spec.shape for x, spec in pairs) and None not in [
            x.shape for x in blueprint.outputs
        ]:
            return _nest(blueprint.output_nest, [_symbol(spec) for spec in blueprint.outputs])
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
        model = cls(program.from_json(config["blueprint"]), name=config["name"])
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
    if spec.shape is not None:
        sizes = [size if isinstance(size, int) else None for size in x.shape]
        pairs = zip(sizes, spec.shape, strict=False)
        if len(sizes) != len(spec.shape) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
            raise ValueError(
                f"The input {spec.name!r} must have the shape {tuple(spec.shape)}, but has {tuple(sizes)}."
            )
    return x
