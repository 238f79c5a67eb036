"""1.15's layers in `keras.applications`, as programs pick them by index and load their weights by name."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from tf_keras.src import backend, layers
from tf_keras.src.applications import densenet, imagenet_utils, mobilenet, mobilenet_v2, resnet

from tf1_compat.v1._rules import Function
from tf1_compat.v1._tf_keras.patching import replaces

# An edit gets a layer's class and arguments, and gives what to call in its place.
Edit = Callable[..., Function]

_edits: ContextVar[Mapping[str, Edit] | None] = ContextVar("edits", default=None)


@replaces(layers.VersionAwareLayers, "__getattr__")
def _offer_edited_layers(get: Function, source: Any, kind: str) -> Any:
    """The applications get their layers here. An edit is found by a layer's name, or else by its class."""
    layer_class, edits = get(source, kind), _edits.get()
    if not edits:
        return layer_class

    def create(*args: Any, **kwargs: Any) -> Any:
        edit = edits.get(kwargs.get("name", kind))
        return edit(layer_class, *args, **kwargs) if edit else layer_class(*args, **kwargs)

    return create


def _renamed(name: str) -> Edit:
    return lambda layer_class, *args, **kwargs: layer_class(*args, **kwargs | {"name": name})


def _padded_first(padding: Function) -> Edit:
    def edit(convolution: Any, *args: Any, **kwargs: Any) -> Function:
        def call(x: Any) -> Any:
            padded = layers.ZeroPadding2D(padding(x), name=f"{kwargs['name']}_pad")(x)
            return convolution(*args, **kwargs | {"padding": "valid"})(padded)

        return call

    return edit


def _reshaped_afterwards(pooling: Any, keepdims: bool = False) -> Function:
    shape = (-1, 1, 1) if backend.image_data_format() == "channels_first" else (1, 1, -1)
    return (lambda x: layers.Reshape(shape, name="reshape_1")(pooling()(x))) if keepdims else pooling()


def _edit(module: Any, builder: str, **edits: Edit) -> None:
    @replaces(module, builder)
    def build(original: Function, *args: Any, **kwargs: Any) -> Any:
        token = _edits.set(edits)
        try:
            return original(*args, **kwargs)
        finally:
            _edits.reset(token)


_edit(densenet, "DenseNet", predictions=_renamed("fc1000"))
_edit(resnet, "ResNet", predictions=_renamed("probs"))
_edit(
    mobilenet,
    "MobileNet",
    conv1=_padded_first(lambda x: ((0, 1), (0, 1))),
    GlobalAveragePooling2D=_reshaped_afterwards,
    predictions=_renamed("act_softmax"),
)
_edit(
    mobilenet_v2,
    "MobileNetV2",
    Conv1=_padded_first(lambda x: imagenet_utils.correct_pad(x, 3)),
    predictions=_renamed("Logits"),
)
