"""What the `tf.keras` layers of a live graph know, and the graph doesn't."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from tf1_compat._tensorflow import tf
from tf1_compat.convert.capture.graph_def import normal_ref
from tf1_compat.convert.program import Ref

_SCOPE = "keras_losses"
_BUILT = ("tf.keras layers",)  # A collection whose key is no string stays out of files.


@functools.cache
def keep_layers_with_their_graphs() -> None:
    """A graph doesn't refer to the layers that built it, so `Dense(8)(x)` would take its losses with it."""
    from tf_keras.src.engine import base_layer, base_layer_v1

    def noting(method: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(method)
        def noted(layer: Any, *args: Any, **kwargs: Any) -> None:
            if not tf.compat.v1.executing_eagerly_outside_functions():
                with tf.init_scope():
                    tf.compat.v1.get_collection_ref(_BUILT).append(layer)
            method(layer, *args, **kwargs)

        return noted

    for kind in (base_layer.Layer, base_layer_v1.Layer):
        # A model may be given a loss, and never be called.
        kind._maybe_build, kind.add_loss = noting(kind._maybe_build), noting(kind.add_loss)


class KerasLayers:
    """The layers that were called in `graph`. Those of `tf.layers` use its collections instead."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        noted = {id(layer): layer for layer in graph.get_collection(_BUILT)}
        nested = {id(inner): inner for layer in noted.values() for inner in layer._flatten_layers()}
        self._layers = [layer for layer in nested.values() if getattr(layer, "_keras_style", True)]

    def frozen(self) -> set[str]:
        """The variables of the layers that aren't trainable."""
        layers = (layer for layer in self._layers if not layer.trainable)
        return {
            x.op.name for layer in layers for x in layer._trainable_weights + layer._non_trainable_weights
        }

    def updates(self) -> list[str]:
        updates = (x for layer in self._layers for x in layer._updates if not callable(x))
        return [getattr(x, "op", x).name for x in self._in_graph(updates)]

    def losses(self, proto: Any) -> list[Ref]:
        """A weight's regularizer is called only on demand, so its nodes are added to `proto`, the graph's."""
        made = self._in_graph(x for layer in self._layers for x in layer._losses)
        pending = [compute for layer in self._layers for compute in layer._callable_losses]
        return [normal_ref(x.name) for x in made] + (self._computed(pending, proto) if pending else [])

    def _in_graph(self, items: Iterable[Any]) -> list[Any]:
        return [item for item in items if getattr(item, "graph", None) is self._graph]

    def _computed(self, functions: list[Callable[[], Any]], proto: Any) -> list[Ref]:
        """They run in a graph of their own, so that the user's stays as it is."""
        with (
            self._graph.as_default(),
            tf.compat.v2.__internal__.FuncGraph(_SCOPE).as_default() as scratch,
            tf.name_scope(_SCOPE),
        ):
            losses = [tf.identity(loss) for compute in functions if (loss := compute()) is not None]
        captured = {inner.op.name: normal_ref(outer.name) for outer, inner in scratch.captures}
        added = scratch.as_graph_def(add_shapes=True)
        for node in (node for node in added.node if node.name not in captured):
            node.input[:] = [captured.get(source, source) for source in node.input]
            proto.node.append(node)
        proto.library.MergeFrom(added.library)
        return [normal_ref(loss.name) for loss in losses]
