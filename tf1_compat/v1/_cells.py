"""`tf.nn.rnn_cell`, which tf-keras keeps."""

from tf_keras.src.layers.rnn.legacy_cells import GRUCell, LayerRNNCell, LSTMCell, LSTMStateTuple, RNNCell

__all__ = ["GRUCell", "LSTMCell", "LSTMStateTuple", "LayerRNNCell", "RNNCell"]
