"""Which elements of each output are padding, even where Keras drops the mask.

It does so inside an attention layer and after a recurrent one, though the positions stay what they were.
"""

import weakref
from typing import Any

import keras
from keras import ops

from keras_initkit import _keras_private
from keras_initkit.signal.backends import Tensor
from keras_initkit.signal.moments import mask_fits
from keras_initkit.signal.walk import Site

_RECURRENT = (keras.layers.RNN, keras.layers.Bidirectional)
_SCORES_RANK = 4  # batch, head, query, key


class Masks:
    def __init__(self) -> None:
        self._known: dict[int, tuple[Any, Tensor]] = {}  # by a tensor's id: a weak reference, and its mask
        self._projections: dict[tuple[str, str], Tensor | None] = {}  # by an attention layer's path and part

    def of(self, x: Any) -> Tensor | None:
        if not ops.is_tensor(x):
            return None
        mask = _keras_private.get_mask(x)
        if mask is None and id(x) in self._known and self._known[id(x)][0]() is x:
            mask = self._known[id(x)][1]
        return mask if mask_fits(x, mask) else None

    def remember(self, x: Any, mask: Tensor | None) -> Any:
        """Returns `x`."""
        if mask is not None:
            self._known[id(x)] = weakref.ref(x), mask
        return x

    def of_output(self, site: Site, inputs: Any, output: Any) -> Tensor | None:
        """A mask of the leading axes of `output`, or for attention scores, one of them all."""
        if not ops.is_tensor(output):
            return None
        if mask_fits(output, mask := _keras_private.get_mask(output)):
            return mask
        if not self._known:
            return None
        mask = self._inherited(site.operation, next(iter(keras.tree.flatten(inputs)), None))
        mask = self._in_attention(site, output, mask)
        of_scores = mask is not None and len(mask.shape) == len(output.shape) == _SCORES_RANK
        return mask if of_scores or mask_fits(output, mask) else None

    def _inherited(self, layer: Any, x: Any) -> Tensor | None:
        mask = self.of(x)
        if mask is None or not _keeps_positions(layer, len(mask.shape)):
            return None
        return ops.flip(mask, axis=1) if getattr(layer, "go_backwards", False) else mask

    def _in_attention(self, site: Site, output: Tensor, mask: Tensor | None) -> Tensor | None:
        """Later parts of an attention layer take their masks from its projections."""
        parent, layer = site.path.rpartition("/")[0], site.operation
        if isinstance(layer, keras.layers.EinsumDense) and layer.name in ("query", "key"):
            self._projections[parent, layer.name] = mask if mask is None or len(mask.shape) == 2 else None
        queries, keys = (self._projections.get((parent, name)) for name in ("query", "key"))
        if isinstance(layer, keras.layers.EinsumDense) and layer.name == "attention_output":
            return queries
        weighs = isinstance(layer, keras.layers.Softmax | keras.layers.Dropout)
        if not weighs or len(output.shape) != _SCORES_RANK or (queries is None and keys is None):
            return mask
        rows = True if queries is None else queries[:, None, :, None]
        columns = True if keys is None else keys[:, None, None, :]
        return ops.logical_and(rows, columns)


def _keeps_positions(layer: Any, axes: int) -> bool:
    """Whether the first `axes` of the output of `layer` are those of its first input."""
    if isinstance(layer, _RECURRENT):
        return layer.return_sequences
    if isinstance(layer, keras.layers.EinsumDense):
        inputs, _, output = _keras_private.einsum_labels(layer)
        return inputs[:axes] == output[:axes]
    if isinstance(layer, keras.layers.TimeDistributed | keras.layers.Add):
        return True
    passes_on = getattr(type(layer), "compute_mask", None) is keras.layers.Layer.compute_mask
    return passes_on and layer.supports_masking
