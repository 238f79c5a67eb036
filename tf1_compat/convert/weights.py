"""A Keras model's weights by their TF1 names: listing them, and filling them from a checkpoint."""

import posixpath
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import keras

from keras_initkit._arguments import invalid
from keras_initkit._keras_private import all_layers, sublayers
from keras_initkit.initialization.kept.origins import mark_as_loaded
from tf1_compat.convert.capture.checkpoint import Checkpoint, PathLike
from tf1_compat.convert.errors import abridged
from tf1_compat.convert.execution import outside_graph
from tf1_compat.convert.model import ConvertedModel
from tf1_compat.convert.program import Weight
from tf1_compat.convert.scope_layer import narrowed

Names = Mapping[str, str | None] | Callable[[str], str | None]


def _converted_parts(layer: Any) -> list[ConvertedModel]:
    if isinstance(layer, ConvertedModel):
        return [layer]
    parts = [part for child in sublayers(layer) for part in _converted_parts(child)]
    return list({id(part): part for part in parts}.values())


def _hand_written(model: Any) -> list[tuple[str, Any]]:
    converted = {id(weight) for part in _converted_parts(model) for weight in part.weights}
    return [(x.path.removeprefix(f"{model.name}/"), x) for x in model.weights if id(x) not in converted]


def _check_model(model: Any) -> None:
    if not isinstance(model, keras.layers.Layer) or not model.built:
        raise invalid("model", model, "Pass a Keras model that is built. Calling it once builds it.")


def variables(model: Any) -> dict[str, Any]:
    """The variables of a converted model, or of those inside `model`, by their TF1 names.

    A name that two converted models share is prefixed with the second one's name. For a model with
    no converted part, the names are the paths that `load_checkpoint` knows its weights by.

    Args:
        model: A built Keras model or layer.

    Returns:
        A new dict of the model's own `keras.Variable`s, such as `{"conv1/weights": ...}`.
    """
    _check_model(model)
    found: dict[str, Any] = {}
    for part in _converted_parts(model):
        found |= {f"{part.name}/{x}" if x in found else x: weight for x, weight in part.named_weights.items()}
    return found or dict(_hand_written(model))


def load_checkpoint(
    model: Any, path: PathLike, *, names: Names | None = None, moving_averages: bool = False
) -> None:
    """Fill `model` from a TF1 checkpoint, by name. On any error, no weight changes.

    What else the checkpoint holds, such as optimizer slots, is passed over.

    Args:
        model: A converted model, a model that holds some, or a hand-written one.
        path: The checkpoint's prefix, one of its files, or its folder.
        names: From a variable's name in the model to its name in the checkpoint, or to None to leave
            it alone. It is a function, or a dict in which a key that ends in "/" renames a whole scope.
        moving_averages: Load the shadows that `tf.train.ExponentialMovingAverage` kept.

    Raises:
        FileNotFoundError: There is no checkpoint at `path`.
        ValueError: It is damaged, or variables are missing from it or have other shapes. One error
            lists them all.
    """
    _check_model(model)
    checkpoint, parts, own = Checkpoint(path), _converted_parts(model), _hand_written(model)
    targets = [
        (w, part.named_weights[w.name])
        for part in parts
        for scope in part.blueprint.scopes
        for w in scope.weights
    ]
    targets += [(Weight(name, list(x.shape), x.dtype, x.trainable), x) for name, x in own]
    rename = _renaming(names, [weight.whole_name for weight, _ in targets])
    # Beside converted parts, a layer is taken to be new if the checkpoint has nothing for it. What it has for
    # a converted part is not for a `dense` that happens to have the same name.
    taken = {rename(weight.whole_name) for weight, _ in targets[: len(targets) - len(own)]}
    unknown = {x for x, _ in own if parts and rename(x) == x and (x not in checkpoint.shapes or x in taken)}
    # One that it knows in part is not: the rest are missing.
    known = {posixpath.dirname(x) for x, _ in own if x not in unknown and rename(x)}
    new = {id(x): name for name, x in own if name in unknown and posixpath.dirname(name) not in known}
    wanted = [
        (replace(weight, name=key, part_of=weight.part_of and (key, weight.part_of[1])), variable)
        for weight, variable in targets
        if id(variable) not in new and (key := rename(weight.whole_name))
    ]
    _require_keras_gates(model, {id(variable): weight.name for weight, variable in wanted}, checkpoint)
    read = checkpoint.open([weight for weight, _ in wanted], moving_averages=moving_averages)
    arrays = [narrowed(read(weight), weight) for weight, _ in wanted]
    if new:
        listed = abridged(list(map(repr, new.values())), 8)
        warnings.warn(f"Not in the checkpoint, and left as they were: {listed}. See `names=`.", stacklevel=2)
    with outside_graph():
        for _, variable in reversed(wanted):
            variable.assign(arrays.pop())
    filled = {id(variable) for _, variable in wanted}
    for layer in all_layers(model):
        if layer.weights and all(
            id(variable) in filled for variable in layer.trainable_weights or layer.weights
        ):
            mark_as_loaded(layer)


def _require_keras_gates(model: Any, keys: Mapping[int, str], checkpoint: Checkpoint) -> None:
    """The bias of TF1's LSTM cell has the shape of Keras', so it would load. `keys` are by variable."""
    for cell in (layer for layer in all_layers(model) if isinstance(layer, keras.layers.LSTMCell)):
        key = keys.get(id(cell.bias), "")
        joint_shape = [cell.kernel.shape[0] + cell.units, cell.kernel.shape[1]]
        kernels = (posixpath.join(posixpath.dirname(key), name) for name in ("kernel", "weights", "Matrix"))
        if key and any(checkpoint.shapes.get(name) == joint_shape for name in kernels):
            raise ValueError(
                f"{key!r} is from a TF1 LSTM cell, which orders its gates differently from Keras' and adds a "
                "`forget_bias` that the checkpoint doesn't hold. The model is unchanged. Convert the cell's "
                "code with from_function, and load the checkpoint into that."
            )


def _renaming(names: Names | None, known: list[str]) -> Callable[[str], str | None]:
    if callable(names):
        return names
    table = {
        key.removesuffix(":0"): value and value.removesuffix(":0") for key, value in (names or {}).items()
    }

    if idle := sorted(table.keys() - {key for name in known for key in _keys_for(name)}):
        remedy = f"Its keys are names in the model, such as {abridged(list(map(repr, known)), 6)}."
        raise invalid("names", idle, remedy)

    def rename(name: str) -> str | None:
        key = next((key for key in _keys_for(name) if key in table), None)
        if key is None:
            return name
        return None if (new := table[key]) is None else new + name[len(key) :]

    return rename


def _keys_for(name: str) -> list[str]:
    """The keys that cover `name`: itself, and then each scope that holds it, out to the root."""
    return [name, *(name[:end] for end in reversed(range(len(name))) if not end or name[end - 1] == "/")]
