import keras
import numpy as np
import pytest
from conformance.catalog import LAYERS
from helpers import data, run_python, to_numpy
from keras import layers

from keras_initkit.layers import LayerNormLSTMCell, WeightNormalization, fold_weight_normalization

RNG = np.random.default_rng(0)
SEQUENCES = RNG.normal(size=(4, 5, 3)).astype("float32")


# These run op by op, each of which JAX would compile. The conformance tests cover it.
not_on_jax = pytest.mark.backends("tensorflow", "torch")


def close(actual, expected, atol=1e-5):
    np.testing.assert_allclose(to_numpy(actual), to_numpy(expected), atol=atol)


@not_on_jax
@pytest.mark.parametrize(
    ("make", "shape", "kernels"),
    [
        (lambda: layers.Dense(4, use_bias=False), (3,), 1),
        (lambda: layers.Dense(4, lora_rank=2), (3,), 1),
        (lambda: layers.Conv1D(4, 3, padding="causal", dilation_rate=2), (5, 3), 1),
        (lambda: layers.Bidirectional(layers.LSTM(4)), (5, 3), 4),
        (lambda: layers.RNN([layers.GRUCell(4), LayerNormLSTMCell(2)]), (5, 3), 4),
        (lambda: layers.ConvLSTM1D(2, 2), (3, 4, 3), 2),
        (lambda: layers.TimeDistributed(layers.Conv1D(2, 2)), (3, 4, 3), 1),
    ],
)
def test_wrapping_changes_no_output_and_a_kernels_length_no_longer_matters(make, shape, kernels):
    layer, x = make(), RNG.normal(size=(2, *shape)).astype("float32")
    expected = to_numpy(layer(x))
    wrapper = WeightNormalization(layer)
    close(wrapper(x), expected)
    assert len({weight.path for weight in wrapper.weights}) - len({w.path for w in layer.weights}) == kernels
    for weight in layer.weights:
        if weight.name.endswith("kernel"):
            weight.assign(weight * 7)
    close(wrapper(x), expected)
    close(wrapper.fold()(x), expected)
    wrapper.adopt_kernels()
    close(wrapper(x), layer(x), atol=1e-4)


def test_a_layer_built_inside_a_subclass_starts_at_its_kernels_lengths():
    class Block(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = WeightNormalization(layers.Dense(3))

        def call(self, x):
            return self.inner(x)

    model = Block()
    model.compile("sgd", "mse")
    x = data()[0]
    close(model.predict(x, verbose=0), model.inner.layer(x))


def test_squares_that_overflow_or_underflow_half_precision_do_no_harm():
    layer = WeightNormalization(layers.Dense(4, dtype="mixed_float16"))
    expected = to_numpy(layer(SEQUENCES))
    kernel = to_numpy(layer.layer.kernel).copy()
    for factor in (1e6, 1e-4):
        layer.layer.kernel.assign(kernel * factor)
        close(layer(SEQUENCES), expected, atol=5e-3)


@pytest.mark.backends("tensorflow")  # On the others, Keras computes in float32.
@pytest.mark.parametrize("dtype", ["float64", "float16"])
def test_weights_of_another_precision(dtype):
    layer = WeightNormalization(layers.Dense(4, dtype=dtype), data_init=True)
    y = layer(SEQUENCES, training=True)
    assert y.dtype == dtype
    close(to_numpy(y).var(axis=(0, 1)), np.ones(4), atol=20 * np.finfo(dtype).eps)


def test_a_kernel_of_zeros_learns():
    x = data()[0]
    model = keras.Sequential([WeightNormalization(layers.Dense(1, kernel_initializer="zeros"))])
    model.compile(keras.optimizers.Adam(0.05), "mse")
    assert model.fit(x, x[:, :1], epochs=15, batch_size=8, verbose=0).history["loss"][-1] < 0.05


def test_states_dropout_and_losses_work_as_without_the_wrapper():
    def make():
        keras.utils.set_random_seed(0)
        return layers.LSTM(
            4, stateful=True, dropout=0.5, seed=1, activity_regularizer="l2", kernel_regularizer="l1"
        )

    histories = []
    for layer in (make(), WeightNormalization(make())):
        model = keras.Sequential([keras.Input(batch_shape=SEQUENCES.shape), layer])
        model.compile(keras.optimizers.SGD(0.0), "mse")
        histories.append([model.train_on_batch(SEQUENCES, np.ones((4, 4))) for _ in range(3)])
    assert len(set(map(float, histories[0]))) == 3
    np.testing.assert_allclose(*histories, rtol=1e-5)


def test_initial_and_returned_states():
    inputs = [keras.Input((5, 3)), keras.Input((4,))]
    gru = layers.GRU(4, return_sequences=True, return_state=True)
    model = keras.Model(inputs, WeightNormalization(gru)(inputs[0], initial_state=inputs[1]))
    state = keras.ops.ones((4, 4))
    for actual, expected in zip(
        model([SEQUENCES, np.ones((4, 4))]), gru(SEQUENCES, initial_state=state), strict=True
    ):
        close(actual, expected)


def test_a_frozen_layer_stays_frozen():
    assert not WeightNormalization(layers.Dense(2, trainable=False)).trainable
    layer = WeightNormalization(layers.Dense(2), data_init=True, trainable=False)
    close(layer(SEQUENCES, training=True), layer.layer(SEQUENCES))
    assert layer.trainable_weights == []


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: layers.Dense(4), (3,)),
        (lambda: layers.Conv2D(4, 2), (4, 4, 3)),
        (lambda: layers.Conv2DTranspose(4, 3, strides=2), (3, 3, 2)),
        (lambda: layers.DepthwiseConv1D(2, depth_multiplier=2), (5, 2)),
        (lambda: layers.SeparableConv1D(4, 2), (5, 3)),
    ],
)
def test_the_first_training_batch_alone_standardizes_each_unit_in_turn(make, shape, tmp_path):
    x = RNG.normal(50, 30, size=(32, *shape)).astype("float32")
    first = WeightNormalization(make(), data_init=True)
    first.layer.activation = keras.activations.relu
    model = keras.Sequential(
        [keras.Input(shape), first, WeightNormalization(layers.Dense(4), data_init=True)]
    )
    model.compile(keras.optimizers.SGD(0.0), "mse")
    target = model.predict_on_batch(x)
    assert target.var() > 10
    model.train_on_batch(x, target)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    model.compile(keras.optimizers.SGD(0.0), "mse")
    model.train_on_batch(5 * x, target)

    linear = model.layers[0].fold()
    linear.activation = None
    for sums in (linear(x), model.predict_on_batch(x)):
        units = to_numpy(sums).reshape(-1, 4)
        close(units.mean(axis=0), np.zeros(4), atol=1e-3)
        close(units.var(axis=0), np.ones(4), atol=1e-3)


@pytest.mark.parametrize("kind", [layers.SimpleRNN, layers.GRU, layers.LSTM])
def test_data_init_of_a_recurrent_layer_skips_padding_and_keeps_its_bias(kind):
    x = RNG.normal(5, 9, size=(8, 5, 3)).astype("float32")
    layer = WeightNormalization(kind(2), data_init=True)
    layer(layers.Masking()(np.pad(x, [(0, 0), (0, 4), (0, 0)])), training=True)
    cell = layer.fold().cell
    bias, first_bias = (np.atleast_2d(to_numpy(c.bias)) for c in (cell, layer.layer.cell))
    sums = x.reshape(-1, 3) @ to_numpy(cell.kernel) + bias[0]
    close(sums.var(axis=0), np.ones(bias.shape[1]), atol=1e-3)
    close(np.vstack([sums.mean(axis=0), bias[1:]]), first_bias, atol=1e-3)


@pytest.mark.backends("jax", "torch")  # TensorFlow has no such convolution on a CPU.
def test_data_init_with_channels_first():
    layer = WeightNormalization(layers.Conv1D(4, 2, data_format="channels_first"), data_init=True)
    close(to_numpy(layer(9 * SEQUENCES, training=True)).var(axis=(0, 2)), np.ones(4), atol=1e-3)


def test_data_init_in_mixed_precision_and_with_a_layer_called_twice():
    keras.config.set_dtype_policy("mixed_float16")
    x, inputs = 300 * data()[0], keras.Input((6,))
    layer = WeightNormalization(layers.Dense(6), data_init=True)
    model = keras.Model(inputs, layer(layer(inputs)))
    model.compile(keras.optimizers.SGD(0.0), "mse")
    model.train_on_batch(x, x / 300)
    close(to_numpy(layer(x)).astype("float32").var(axis=0), np.ones(6), atol=0.02)


@pytest.mark.parametrize("x", [np.full((1, 3), 2.0), np.zeros((8, 3)), np.full((7, 3), 0.1)])
def test_data_init_leaves_a_constant_unit_alone(x):
    layer = WeightNormalization(layers.Dense(4), data_init=True)
    close(layer(x, training=True), layer.layer(x))


@pytest.mark.backends("tensorflow")
def test_replicas_agree_after_data_init_and_the_model_exports(tmp_path):
    code = """
        import tensorflow as tf
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        import keras, numpy as np, keras_initkit as initkit
        keras.utils.set_random_seed(0)
        with tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]).scope():
            layer = initkit.layers.WeightNormalization(keras.layers.Dense(2), data_init=True)
            model = keras.Sequential([keras.Input((3,)), layer])
            model.compile("sgd", "mse")
        x = np.random.default_rng(0).normal(0, 50, (2048, 3)).astype("float32")
        model.fit(x, np.zeros((2048, 2)), batch_size=1024, verbose=0)
        np.testing.assert_array_equal(*layer.data_scale.value.values)
        y = model.predict(x, verbose=0)
        assert 0.7 < y.var() < 1.3
        model.export("exported", verbose=False)
        exported = tf.saved_model.load("exported")
        np.testing.assert_allclose(exported.serve(x), y, atol=1e-5)
    """
    run_python(code, cwd=tmp_path)


@not_on_jax
@pytest.mark.parametrize("name", [name for name in LAYERS if name.startswith("wn_")])
def test_folding_keeps_the_outputs(name):
    model, x = LAYERS[name].model(), LAYERS[name].inputs()
    folded = fold_weight_normalization(model)
    assert type(folded.layers[0]) is type(model.layers[0].layer)
    close(folded(x), model(x))


def test_folding_a_graph_with_shared_nested_and_bare_parts_makes_an_independent_copy():
    inputs = keras.Input((5, 3))
    shared = WeightNormalization(layers.Dense(3, "tanh"))
    nested = keras.Sequential([layers.BatchNormalization(), WeightNormalization(layers.Dense(3))])
    each_step = layers.TimeDistributed(WeightNormalization(layers.Dense(3)))
    hidden = each_step(nested(shared(shared(inputs)) + inputs))
    model = keras.Model(inputs, WeightNormalization(layers.Dense(2), name="head")(hidden))
    model.set_weights([w + RNG.uniform(0, 0.5, w.shape) for w in model.get_weights()])
    expected = to_numpy(model(SEQUENCES))

    folded = fold_weight_normalization(model)
    model.set_weights([0 * w for w in model.get_weights()])
    close(folded(SEQUENCES), expected)
    assert "WeightNormalization" not in folded.to_json()
    assert (folded.output_names, len(folded.weights)) == (["head"], len(model.weights) - 4)


def test_what_cannot_be_folded_or_normalized_is_refused():
    hidden = layers.Pipeline([WeightNormalization(layers.Dense(2), name="inner")])
    with pytest.raises(ValueError, match="'inner' can't be folded"):
        fold_weight_normalization(keras.Sequential([keras.Input((3,)), hidden]))
    with pytest.raises(ValueError, match=r"`model`.*built"):
        fold_weight_normalization(keras.Sequential([layers.Dense(2)]))
    layer = WeightNormalization(layers.Dense(2))
    with pytest.raises(ValueError, match="no weights to fold"):
        layer.fold()
    layer(SEQUENCES)
    layer.layer.quantize("int8")
    with pytest.raises(ValueError, match="Fold, then quantize"):
        layer(SEQUENCES)
