"""One program without choices for each difference that was found, so that every recording has them all."""

from .training import SMALL

SEQUENCES = """x, y = padded(1 + ids(2, 4, 4)), hot(4, 4, 3)
m = loaded(k.Sequential([L.Embedding(3, 2, mask_zero=True, input_length=4), {}]))
m.compile({}, {}, ['accuracy', 'logcosh'], weighted_metrics=['acc'])
m.fit(x, y, 3, 1, 0, sample_weight=unit(4), shuffle=False).history, m.get_weights()"""
SOFTMAX = "L.Dense(3, 'softmax')"
SERIES = "padded(normal(3, 4, 2))"

TEMPLATES = {
    "samples": [
        SEQUENCES.format(SOFTMAX, "'adagrad'", "'categorical_crossentropy'"),
        SEQUENCES.format(f"L.ReLU(), {SOFTMAX}", "'sgd'", "'binary_crossentropy'"),
        SEQUENCES.format(
            "L.Dense(3), L.Softmax()", "k.optimizers.SGD(1, clipnorm=0.02, clipvalue=0.01)", "'mse'"
        ),
        "k.losses.binary_crossentropy(t(hot(4, 2)), k.activations.softmax(t(normal(4, 2))))",
        "k.losses.categorical_crossentropy(t(hot(4, 2)), k.activations.softmax(t(normal(4, 2))), True)",
        "k.losses.categorical_crossentropy(t(hot(2, 5, 3)), t(probabilities(2, 5, 3)), label_smoothing=0.3)",
        "k.losses.sparse_categorical_crossentropy(t([[0]]), k.activations.softmax(t([[[-40.0, 0.0]]])))",
        "k.losses.MeanSquaredError()(t(unit(4)), t(unit(4, 1)))",
        "k.losses.Huber(0.3, 'none')(t(normal(4, 2)), t(normal(4, 2)))",
        "k.losses.BinaryCrossentropy(False, 0, 'sum')(t(bits(4, 2)), t(unit(4, 2)))",
        "streamed(k.metrics.SensitivityAtSpecificity(0.4, 7), lambda: [bits(9), unit(9)])",
        "streamed(k.metrics.AUC(11), lambda: [bits(40), ids(11, 40) / np.float32(10)])",
        "k.metrics.sparse_categorical_accuracy(t(ids(3, 6, 1, 1)), t(unit(6, 1, 3)))",
        "K.ctc_decode(t(probabilities(3, 7, 4)), t([7, 4, 2]))",
        "K.batch_dot(t(normal(2, 3, 3)), t(normal(2, 3, 3)), -1)",
        f"through(L.BatchNormalization(), {SERIES}, masked=True, training=True)",
        f"through(L.Conv1D(3, 2, 1, 'same', 'channels_last', 1, 'relu'), {SERIES})",
        f"through(L.SimpleRNN(2, stateful=True), {SERIES}, initial_state=t(normal(3, 2)))",
        "c = L.GRUCell(2, recurrent_dropout=0.5, implementation=2)\n"
        "c.get_recurrent_dropout_mask_for_cell = lambda h, training, count=1: [t([[2.0, 0.0]])] * count\n"
        f"through(L.RNN(c, unroll=True), {SERIES}, training=True)",
        "class Double(L.Layer):\n    call = lambda self, x: 2 * x + 1\n"
        f"through(L.TimeDistributed(Double()), {SERIES}, masked=True)",
        f"{SMALL}stop = k.callbacks.EarlyStopping('a', patience=9, restore_best_weights=True)\n"
        "fit(scripted('a', [3, 1, 2, 2, 2, 2]), stop), m.get_weights()",
        f"{SMALL}fit(scripted('val_auc', [1, 2, 3, 4, 5, 6]), k.callbacks.EarlyStopping('val_auc'))",
        "x, g = unit(9, 2, 2, 3), k.preprocessing.image.ImageDataGenerator(zca_whitening=True, "
        "zca_epsilon=0.1)\n"
        "g.fit(x)\ng.standardize(x[0])",
        "k.preprocessing.image.ImageDataGenerator(brightness_range=(2, 2)).random_transform(unit(3, 3, 3))",
        "m = k.applications.MobileNet((33, 33, 3), 0.25, weights=None, classes=2)\n"
        "[(layer.name, layer.output_shape[1:]) for layer in m.layers[1:4] + m.layers[-6:]], len(m.layers)",
        f"{SMALL}m.compile(k.optimizers.SGD(0.1, decay=0.1), 'mse', ['mae', 'mae'])\n"
        "fit()\nK.set_value(m.optimizer.decay, 2.0)\nfit()",
        f"{SMALL}batches, held_out = (pair for pair in [(x, y)] * 4), (normal(40, 2), normal(40, 1))\n"
        "m.fit_generator(batches, 2, 1, 0, validation_data=held_out, workers=0).history",
        f"{SMALL}m.compile('sgd', k.losses.MeanSquaredError('none'))\nm.train_on_batch(x, y)",
        "m = loaded(k.Sequential([L.Dense(2, input_shape=[3]), L.Lambda(lambda z: z[:, 0])]))\n"
        "m.compile('sgd', 'mse')\nm.train_on_batch(normal(5, 3), normal(5))",
        "tf.math.angle(t([-1.0, 2.0])), tf.angle(t([1j]))",
        "tf.image.per_image_standardization(t(ids(255, 3, 3, 3).astype('uint8')))",
        "tf.image.resize_image_with_pad(t(unit(4, 3, 1)), 7, 7)",
    ]
}
