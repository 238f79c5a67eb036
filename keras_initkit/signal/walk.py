"""The layers, bare operations and weights of a model, each with the path that names it."""

import fnmatch
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import keras

from keras_initkit import _arguments, _keras_private

Selector = Callable[[str, Any], bool]

_LOOPS = (keras.layers.RNN, keras.layers.TimeDistributed)
_ELEMENTWISE = re.compile("alpha|beta|bias|gamma|mean|scale|variance")


@dataclass(frozen=True, slots=True)
class Site:
    """A layer or an operation, at the first place where the model holds it."""

    path: str  # "" for the model
    operation: Any
    in_loop: bool  # It runs once for each time step, so its parent's output speaks for it.
    tapped: bool  # Its output is measured.
    selected: bool  # It is picked, or lies in a layer that is.
    weights: dict[str, Any]  # those of its own that are measured, by path


def walk(model: Any, select: Selector | None = None) -> dict[int, Site]:
    """Every site in `model`, by the `id` of its operation, parents before children."""
    sites: dict[int, Site] = {}
    paths: set[str] = set()
    variables: set[int] = set()

    def claim(parent: str, name: str) -> str:
        path = base = f"{parent}/{name}" if parent else name
        copies = 0
        while path in paths:  # Keras lets the sublayers of a subclass share a name.
            copies += 1
            path = f"{base}_{copies}"
        paths.add(path)
        return path

    def visit(operation: Any, path: str, *, in_loop: bool, in_selected: bool) -> None:
        selected = select is None or (bool(path) and select(path, operation))
        weights = {}
        if (selected or in_selected) and isinstance(operation, keras.layers.Layer):
            for variable in _keras_private.own_weights(operation):
                if id(variable) not in variables and "float" in variable.dtype and all(variable.shape):
                    variables.add(id(variable))
                    weights[claim(path, variable.name)] = variable
        tapped = selected and bool(path) and not in_loop
        sites[id(operation)] = Site(path, operation, in_loop, tapped, selected or in_selected, weights)
        for child in _children(operation):
            if id(child) not in sites and not isinstance(child, keras.layers.InputLayer):
                looped = in_loop or isinstance(operation, _LOOPS)
                visit(child, claim(path, child.name), in_loop=looped, in_selected=selected or in_selected)

    visit(
        model,
        "" if isinstance(model, keras.Model) else claim("", model.name),
        in_loop=False,
        in_selected=False,
    )
    return sites


def every_path(operation: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """All that lies below `operation`, once for each place that holds it."""
    for child in {id(child): child for child in _children(operation)}.values():
        child_path = f"{path}/{child.name}" if path else child.name
        yield child_path, child
        yield from every_path(child, child_path)


def _children(operation: Any) -> Iterator[Any]:
    if isinstance(operation, keras.Sequential):
        yield from operation.layers
    elif isinstance(operation, keras.layers.Layer):
        if isinstance(operation, keras.Function):
            yield from operation.operations
        yield from _keras_private.sublayers(operation)


def is_kernel(variable: Any) -> bool:
    """Whether `variable` mixes or looks up its input, where others scale or shift it unit by unit."""
    return len(variable.shape) > 1 and not _ELEMENTWISE.search(variable.name)


def has_kernel(operation: Any) -> bool:
    if not isinstance(operation, keras.layers.Layer):
        return False
    looped = isinstance(operation, _LOOPS)
    return any(map(is_kernel, operation.weights if looped else _keras_private.own_weights(operation)))


def learns_before_its_sublayers(operation: Any) -> bool:
    """Whether `operation` has a trainable weight of its own that it may feed to its sublayers."""
    return (
        isinstance(operation, keras.layers.Layer)
        and any(weight.trainable for weight in _keras_private.own_weights(operation))
        and bool(_keras_private.sublayers(operation))
    )


def items(layers: Any) -> list[Any]:
    """A `layers=` argument as a list."""
    if layers is None:
        return []
    return list(layers) if isinstance(layers, list | tuple | set) else [layers]


def selector(layers: Any, argument: str = "layers") -> Selector | None:
    """The test that a `layers=` argument stands for. Errors call it `argument`."""
    if layers is None:
        return None
    tests = [_test(item, argument) for item in items(layers)]
    return lambda path, operation: any(test(path, operation) for test in tests)


def check_selection(model: Any, layers: Any) -> None:
    """Raise if `layers` picks nothing in `model`."""
    if layers is None:
        return
    sites = walk(model, selector(layers)).values()
    if not any(site.tapped or site.weights for site in sites):
        raise picks_nothing(model, "layers", layers)


def picks_nothing(model: Any, argument: str, value: Any) -> ValueError:
    paths = [site.path for site in walk(model).values() if site.path]
    names = ", ".join(paths[:8]) + (", ..." if len(paths) > 8 else "")
    remedy = f'It picks no layer. Use a class, or a name or pattern ("dense*") from: {names}.'
    return _arguments.invalid(argument, value, remedy)


def _matches(pattern: str, path: str, name: str) -> bool:
    # A converted model's layers lie side by side, and only their names say which scope holds which.
    is_in_scope = name.startswith(f"{pattern}/")
    return is_in_scope or any(text == pattern or fnmatch.fnmatchcase(text, pattern) for text in (path, name))


def _test(item: Any, argument: str) -> Selector:
    if isinstance(item, str):
        return lambda path, operation: _matches(item, path, operation.name)
    if isinstance(item, re.Pattern):
        return lambda path, operation: item.search(path) is not None
    if isinstance(item, type):
        return lambda path, operation: isinstance(operation, item)
    if isinstance(item, keras.Operation):
        return lambda path, operation: operation is item
    if callable(item):
        return lambda path, operation: isinstance(operation, keras.layers.Layer) and bool(item(operation))
    remedy = 'Pass a name pattern such as "encoder/*", a class, a function of a layer, or a list of these.'
    raise _arguments.invalid(argument, item, remedy)
