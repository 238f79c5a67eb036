"""What to use in place of the names that `tf1_compat.v1` lacks."""

_KERAS = "Build the model function in a graph and convert it with tf1_compat.from_function, then use fit()."
_ESTIMATORS = f"Estimators are not supported. {_KERAS}"
_TPUS = "TF1's TPU support is gone. Convert the model to Keras 3, and use keras.distribution."
_TREES = "Use the ydf package (Yggdrasil Decision Forests) or scikit-learn."
_PROBABILITY = "Use the tensorflow-probability package."
_ADVICE = {
    "estimator": _ESTIMATORS,
    "python.estimator": _ESTIMATORS,
    "contrib.estimator": _ESTIMATORS,
    "contrib.learn": _ESTIMATORS,
    "contrib.predictor": "Use tf1_compat.from_saved_model.",
    "contrib.tpu": _TPUS,
    "contrib.cluster_resolver": _TPUS,
    "contrib.boosted_trees": _TREES,
    "contrib.tensor_forest": _TREES,
    "contrib.factorization": "Use scikit-learn's KMeans, GaussianMixture or NMF.",
    "contrib.bayesflow": _PROBABILITY,
    "contrib.distributions": _PROBABILITY,
    "contrib.cudnn_rnn": "Use tf.keras.layers.CuDNNLSTM or CuDNNGRU, or a cell under tf.nn.dynamic_rnn.",
    "contrib.data": "Use tf.data.Dataset's methods, or tf.data.experimental.",
    "contrib.distribute": "Use tf.distribute.",
    "contrib.eager": "Use tf.GradientTape, tf.keras.Model and tf.train.Checkpoint.",
    "contrib.ffmpeg": "Use tf.audio.decode_wav, or the tensorflow-io package.",
    "contrib.gan": "Use the tensorflow-gan package.",
    "contrib.image": "Use tf.image, or keras.ops.image.",
    "contrib.layers": "Use tf.layers, or tf.feature_column for feature columns.",
    "contrib.losses": "Use tf.losses.",
    "contrib.metrics": "Use tf.metrics.",
    "contrib.opt": "Use an optimizer of tf.train or tf.keras.optimizers.",
    "contrib.quantize": "Quantize after training, with tf.lite.TFLiteConverter.",
    "contrib.rnn": "Use a cell of tf.nn.rnn_cell, or subclass tf.nn.rnn_cell.RNNCell.",
    "contrib.seq2seq": "Subclass Helper, Decoder or AttentionMechanism of tf.contrib.seq2seq.",
    "contrib.slim": "Use tf.data for input, and tf.train.MonitoredSession for evaluation.",
    "contrib.slim.nets": "Copy the network from research/slim in tensorflow/models, or convert its .meta.",
    "contrib.summary": "Use tf.summary.",
    "contrib": "It left TensorFlow with tf.contrib. Copy its source into your program, or use Keras 3.",
    "examples": "Use keras.datasets.",
    "keras": "tf.keras is the tf-keras package, which dropped this name. Use its successor in Keras 3.",
    "python": "It was private to TensorFlow. Use the public name for it, under tf.",
    "": "Check the spelling, or use its successor in tf.compat.v2.",
}
BEFORE_1_0 = {
    "audio_summary": "summary.audio",
    "batch_matmul": "matmul",
    "complex_abs": "abs",
    "histogram_summary": "summary.histogram",
    "image_summary": "summary.image",
    "inv": "reciprocal",
    "merge_all_summaries": "summary.merge_all",
    "merge_summary": "summary.merge",
    "mul": "multiply",
    "neg": "negative",
    "nn.rnn": "nn.static_rnn",
    "nn.seq2seq": "contrib.legacy_seq2seq",
    "pack": "stack",
    "scalar_summary": "summary.scalar",
    "select": "where",
    "sub": "subtract",
    "train.SummaryWriter": "summary.FileWriter",
    "unpack": "unstack",
}


def explain(name: str, as_written: str | None = None) -> str:
    """Why `tf.<name>` fails, and what to do. The user may have written a name within it, or an alias."""
    if name in BEFORE_1_0:
        return f"tf.{name} was gone by TensorFlow 1.15. Use tf.{BEFORE_1_0[name]}."
    scope = name
    while scope not in _ADVICE:
        scope = scope.rpartition(".")[0]
    return f"tf.{as_written or name} is not in tf1_compat.v1. {_ADVICE[scope]}"
