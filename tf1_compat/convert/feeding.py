"""`fit` and its kin, for a model that must see its data before Keras narrows it to 32 bits."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import keras
from keras import ops

from keras_initkit._keras_private import (
    can_convert_arrays,
    get_data_adapter,
    keeping_state,
    super_batch_iterator,
)
from tf1_compat.convert import inputs
from tf1_compat.convert.ops import values

_ADAPTER_OPTIONS = ("y", "sample_weight", "shuffle", "class_weight")


def fed_with_care(method: Callable[..., Any]) -> Callable[..., Any]:
    """`method` is one of `keras.Model`'s, whose data is called `x`."""
    signature = inspect.signature(method)

    @functools.wraps(method)
    def wrapper(model: Any, *args: Any, **kwargs: Any) -> Any:
        if any(map(inputs.is_wide, model.blueprint.inputs)):
            bound = signature.bind(model, *args, **kwargs)
            bound.apply_defaults()
            _prepare(model, bound.arguments, batched=method.__name__.endswith("_on_batch"))
            args, kwargs = bound.args[1:], bound.kwargs
        with _surviving_errors(model) if keras.backend.backend() == "jax" else contextlib.nullcontext():
            return method(model, *args, **kwargs)

    return wrapper


def _prepare(model: Any, arguments: dict[str, Any], *, batched: bool) -> None:
    if arguments.get("kwargs", {}).get("_use_cached_eval_dataset") or arguments["x"] is None:
        return
    if batched:
        arguments["x"] = model.map_inputs(inputs.screened, arguments["x"])
        return
    options = {key: value for key, value in arguments.items() if key in _ADAPTER_OPTIONS}
    arguments["x"] = _prepared(model, arguments["x"], options)
    if (validation := arguments.get("validation_data")) is not None:
        x, *rest = validation if isinstance(validation, tuple | list) else (validation,)
        arguments["validation_data"] = (_prepared(model, x, {}), *rest)


def _prepared(model: Any, x: Any, options: dict[str, Any]) -> Any:
    if can_convert_arrays(x):
        return model.map_inputs(inputs.packed, x)
    if values.native("int64") == "int64" or all(spec.dtype != "int64" for spec in model.blueprint.inputs):
        return x
    if hasattr(x, "collate_fn") and keras.backend.backend() == "torch":
        return x  # A `DataLoader`'s tensors reach the call as they are.
    return _screening(model, get_data_adapter(x, **options))


def _screening(model: Any, adapter: Any) -> Any:
    """Makes a dataset's adapter show each batch to `model` while it is still in NumPy's types."""

    def batches() -> Iterator[Any]:
        for batch in adapter.get_numpy_iterator():
            model.map_inputs(inputs.screened, keras.utils.unpack_x_y_sample_weight(batch)[0])
            yield batch

    def for_jax(super_batch: int | None = None) -> Iterator[Any]:
        return super_batch_iterator(batches(), super_batch) if super_batch else batches()

    def for_torch() -> Iterator[Any]:
        for batch in batches():
            yield keras.tree.map_structure(ops.convert_to_tensor, batch, none_is_leaf=False)

    adapter.get_jax_iterator, adapter.get_torch_dataloader = for_jax, for_torch
    return adapter


@contextlib.contextmanager
def _surviving_errors(model: Any) -> Iterator[None]:
    """On JAX, an error in a step would cost the model its weights."""

    def stop() -> None:
        model.stop_training = model.stop_evaluating = model.stop_predicting = True

    with keeping_state(model), model.alarm.deferred(stop):
        yield
