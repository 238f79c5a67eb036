"""The likely cause of a change of scale at a layer, and the line of code that would mend it."""

from keras_initkit.signal.layout import Layout

_NORMALIZE = "x = keras.layers.LayerNormalization()(x)"
FOR_A_RESIDUAL_STREAM = ("each residual branch adds its variance to the stream", _NORMALIZE)


def initializer_for(layout: Layout, row: int) -> str:
    """The arguments that keep the variance level in a stack of layers like the one at `row`."""
    nearest = (*layout.layers[row:], *reversed(layout.layers[:row]))
    behaviour = next((layer.behaviour for layer in nearest if layer.behaviour), None)
    if behaviour is None or behaviour.name in ("tanh", "selu", "elu", "softsign"):
        return "kernel_initializer=initkit.initializers.LecunNormal()"
    if behaviour.name in ("sigmoid", "hard_sigmoid"):  # No scale of weights makes up for its slope of 1/4.
        return 'activation="tanh", kernel_initializer=initkit.initializers.LecunNormal()'
    activation = f'"{behaviour.name}"' if behaviour.name else "activation"
    return f"kernel_initializer=initkit.initializers.HeNormal(activation={activation})"


def for_shrinking(layout: Layout, row: int) -> tuple[str, str]:
    fix = initializer_for(layout, row)
    if fix.startswith("activation"):
        return "a sigmoid passes on at most a quarter of each change", fix
    if _is_plain(layout, row):
        return "the weights are too small for the layers' width", fix
    return "this layer scales its input down", _NORMALIZE


def for_growing(layout: Layout, row: int) -> tuple[str, str]:
    if layout.layers[row].type == "Add":
        return FOR_A_RESIDUAL_STREAM
    if _is_plain(layout, row):
        return "the weights are too large for the layers' width or input", initializer_for(layout, row)
    return "this layer scales its input up", _NORMALIZE


def for_growing_gradients(layout: Layout, row: int) -> tuple[str, str]:
    if sum(layer.type == "BatchNormalization" for layer in layout.layers[:row]) > 10:
        return "each batch norm in a stack without shortcuts amplifies them", "x = x + block(x)"
    return for_growing(layout, row)


def _is_plain(layout: Layout, row: int) -> bool:
    layer = layout.layers[row]
    return layer.has_kernel or layer.behaviour is not None
