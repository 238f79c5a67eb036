"""1.15's order, names and defaults of arguments, where tf-keras has changed them."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from tf_keras.src import layers, losses, metrics
from tf_keras.src.engine import base_layer, base_layer_v1, training
from tf_keras.src.layers.rnn import gru_v1, lstm_v1
from tf_keras.src.premade_models.linear import LinearModel
from tf_keras.src.preprocessing import image, text
from tf_keras.src.saving import saving_api
from tf_keras.src.utils import vis_utils

from tf1_compat.v1._rules import Function
from tf1_compat.v1._tf_keras.patching import replaces


def _restore(
    owner: Any,
    name: str = "__init__",
    *,
    newer: Sequence[str] = (),
    before: Mapping[str, str] = {},
    renamed: Mapping[str, str] = {},
    defaults: Mapping[str, Any] = {},
) -> None:
    """Take the calls that 1.15 took.

    Args:
        newer: Parameters that 1.15 lacked, and that now push others aside. They remain as keywords.
        before: Parameters that have lost their place, each with the one that followed it.
        renamed: Old names of keywords, with today's.
        defaults: Those of 1.15.
    """
    parameters = inspect.signature(getattr(owner, name)).parameters.values()
    order = [
        p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD and p.name not in [*newer, *before]
    ]
    for moved, follower in before.items():
        order.insert(order.index(follower) if follower else len(order), moved)

    @replaces(owner, name)
    def call(original: Function, *args: Any, **kwargs: Any) -> Any:
        named = {renamed.get(key, key): value for key, value in kwargs.items()}
        by_position = dict(zip(order, args, strict=False))
        if len(args) > len(order) or named.keys() & by_position.keys():
            raise TypeError(
                f"`{original.__qualname__}` got an argument twice, or too many. It takes {order}."
            )
        first = [by_position.pop(order[0])] if args else []  # `self` may pass through a decorator's `*args`.
        return original(*first, **{**defaults, **by_position, **named})


for _layer in (layers.Conv1D, layers.Conv2D, layers.Conv3D):
    _restore(_layer, newer=["groups"])
for _layer in (layers.Conv3DTranspose, layers.DepthwiseConv2D):
    _restore(_layer, newer=["dilation_rate"])
for _layer in (gru_v1.GRU, lstm_v1.LSTM):
    _restore(_layer, before={"implementation": "return_sequences"})
_restore(gru_v1.GRUCell, before={"implementation": "reset_after"})
_restore(layers.ConvLSTM2D, newer=["return_state"])
_restore(base_layer.Layer, "add_metric", before={"aggregation": "name"})
_restore(LinearModel, defaults={"kernel_initializer": "glorot_uniform"})

for _loss in (losses.BinaryCrossentropy, losses.CategoricalCrossentropy):
    _restore(_loss, newer=["axis"])
for _sparse in (losses.SparseCategoricalCrossentropy, metrics.SparseCategoricalCrossentropy):
    _restore(_sparse, newer=["ignore_class"])
for _metric in (metrics.SensitivityAtSpecificity, metrics.SpecificityAtSensitivity):
    _restore(_metric, newer=["class_id"])

# A model in a graph has methods of its own, which kept their order.
_restore(training.Model, "compile", before={"sample_weight_mode": "weighted_metrics"})
_restore(training.Model, "fit", newer=["validation_batch_size"])
_restore(training.Model, "load_weights", newer=["skip_mismatch"])
_restore(training.Model, "predict", defaults={"verbose": 0})
_restore(saving_api, "save_model", before={"include_optimizer": "save_format"})
for _drawing in ("model_to_dot", "plot_model"):
    _restore(vis_utils, _drawing, newer=["show_dtype"])

_restore(image.ImageDataGenerator, newer=["interpolation_order"])
_restore(image.ImageDataGenerator, "flow", newer=["ignore_class_split"])
for _splitter in ("one_hot", "text_to_word_sequence"):
    _restore(text, _splitter, renamed={"text": "input_text"})


@replaces(base_layer.Layer, "add_update")
@replaces(base_layer_v1.Layer, "add_update")
def _infer_the_inputs(add_update: Function, layer: Any, updates: Any, inputs: Any = None) -> None:
    """1.15 took `inputs`, but already worked out for itself what an update depends on."""
    add_update(layer, updates)
