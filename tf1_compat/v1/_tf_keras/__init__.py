"""Where tf-keras has drifted from 1.15's `tf.keras` in names or in numbers, this undoes it for TF1 code.

It changes the classes themselves, so that it also reaches the layers that `load_model` and
`keras.applications` create. Each change asks `tf1_rules` first, and so leaves other code as it was.
"""

from tf_keras.src.layers.rnn.legacy_cells import GRUCell, LayerRNNCell, LSTMStateTuple, RNNCell

from tf1_compat.convert.capture.keras_layers import keep_layers_with_their_graphs
from tf1_compat.v1._tf_keras import (  # noqa: F401 (each patches tf-keras)
    applications,
    backend,
    callbacks,
    deprecations,
    eager_training,
    layers,
    losses,
    metrics,
    optimizers,
    patching,
    preprocessing,
    recurrent,
    signatures,
)

__all__ = ["GRUCell", "LSTMStateTuple", "LayerRNNCell", "RNNCell"]

patching.update_aliases()
keep_layers_with_their_graphs()
