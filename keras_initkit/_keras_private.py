"""Every private name of Keras that this package relies on.

tests/test_keras_private.py says which one moved when an upgrade breaks something.
"""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import keras
from keras.src import backend as _backend
from keras.src.backend.common import get_keras_mask as get_mask
from keras.src.backend.common import in_symbolic_scope
from keras.src.backend.common import set_keras_mask as set_mask
from keras.src.backend.common.global_state import get_global_attribute
from keras.src.backend.common.stateless_scope import in_stateless_scope
from keras.src.saving.serialization_lib import SafeModeScope
from keras.src.trainers.data_adapters import get_data_adapter
from keras.src.trainers.data_adapters.array_data_adapter import can_convert_arrays
from keras.src.trainers.data_adapters.data_adapter_utils import PartialBatchList, super_batch_iterator

__all__ = [
    "PartialBatchList",
    "SafeModeScope",
    "can_convert_arrays",
    "get_data_adapter",
    "get_mask",
    "in_stateless_scope",
    "in_symbolic_scope",
    "set_mask",
    "super_batch_iterator",
]

# (owner, attribute) pairs, to be replaced while a step is recorded.
BUILD_ON_FIRST_CALL = (keras.layers.Layer, "_maybe_build")
ASSIGN = (_backend.common.KerasVariable, "assign")
REMAT = (_backend.ops, "remat")

# Where one of these says yes, a `Bidirectional` on a GPU runs its two layers without calling them.
FUSES_DIRECTIONS = ("_can_attempt_fused_lstm", "_can_attempt_fused_gru")

compute_output_spec = _backend.compute_output_spec

# In a `train_function`: each backend's function for one step, and TensorFlow's loop over several.
JAX_STEP, TORCH_STEP = "step_function", "train_step"
TF_STEP, TF_LOOP = "one_step_on_data", "multi_step_on_iterator"

LOGITS = "_keras_logits"  # on the output of a softmax or sigmoid, for cross-entropies to read
REMAT_MODE = "_remat_mode"  # on a layer that was made in a RematScope


class LayerWithoutNameScope(keras.layers.Layer):
    """Its `name` may be set to one with slashes, which the name scope of a call would refuse."""

    def _open_name_scope(self) -> Any:
        return contextlib.nullcontext()


def sublayers(layer: Any) -> list[Any]:
    return layer._flatten_layers(include_self=False, recursive=False)


def all_layers(model: Any) -> list[Any]:
    """`model` and every layer below it."""
    return model._flatten_layers()


def own_weights(layer: Any) -> list[Any]:
    """The weights of `layer` without those of its sublayers."""
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def optimized_variables(optimizer: Any) -> list[Any]:
    return optimizer._trainable_variables


def update_count(optimizer: Any) -> int:
    """The batches that `optimizer` took, where `iterations` counts accumulated ones as one."""
    return int(keras.ops.convert_to_numpy(getattr(optimizer, "inner_optimizer", optimizer)._iterations))


def until_update(optimizer: Any) -> Any:
    """How many batches after the next `optimizer` will take before it applies their gradients."""
    steps = optimizer.gradient_accumulation_steps
    return keras.ops.cast(steps - 1 - keras.ops.mod(optimizer._iterations, steps), "float32")


def train_function_part(train_function: Any, name: str) -> Any:
    """A function that a `train_function` of Keras' making calls, or None for one of any other."""
    if not getattr(train_function, "__globals__", {}).get("__name__", "").startswith("keras."):
        return None
    return inspect.getclosurevars(train_function).nonlocals.get(name)


def new_tensorflow_step(model: Any) -> Any:
    """A new copy, not yet traced, of the `tf.function` that Keras makes of `train_step`."""
    return train_function_part(keras.Model._make_function(model, model.train_step), TF_STEP).__wrapped__


def is_seed_state(variable: Any) -> bool:
    return variable.name == "seed_generator_state"


def compute_loss(model: Any, x: Any, y: Any, y_pred: Any, sample_weight: Any) -> Any:
    """`model.compute_loss` in training, whether or not an override takes `training`."""
    return model._compute_loss(x, y, y_pred, sample_weight, training=True)


def call(model: Any, x: Any, *, training: bool) -> Any:
    return model(x, training=training) if model._call_has_training_arg else model(x)


def einsum_labels(layer: Any) -> tuple[str, str, str]:
    """The axes of a built `EinsumDense`'s input, kernel and output, with any ellipsis spelled out."""
    return layer.einsum_axes.inputs, layer.einsum_axes.kernel, layer.einsum_axes.output


def full_precision(layer: Any) -> Any:
    """A scope in which `layer`'s variables read as they are stored, whatever its policy."""
    return _backend.common.AutocastScope(layer.variable_dtype)


def stored_precision() -> Any:
    """A scope in which any variable reads as it is stored, even inside a layer's call."""
    return _backend.common.AutocastScope(None)


def takes_mask(layer: Any) -> bool:
    return layer._call_has_mask_arg


def inside_layer_call() -> bool:
    """Whether some layer's `__call__` is under way."""
    return get_global_attribute("current_call_ctx") is not None


@contextlib.contextmanager
def keeping_state(model: Any) -> Iterator[None]:
    """On JAX, Keras takes a model's values out for a step, and after an error it leaves them out."""
    if getattr(model, "_jax_state_synced", True):
        model._jax_state = None  # That of an earlier call must not come back.
    optimizer = getattr(model, "optimizer", None)
    variables = [*model.variables, *model.metrics_variables, *(optimizer.variables if optimizer else ())]
    before = [(variable, variable._value) for variable in variables]
    try:
        yield
    except BaseException:
        model.state_sync()
        for variable, value in before:
            if variable._value is None:  # The first step failed, before it used any up.
                variable._value = value
        raise
