"""The initializers on kernels that are not plain matrices, measured through Keras' own layers."""

import tracemalloc

import keras
import numpy as np
import pytest
from helpers import to_numpy
from hypothesis import given
from hypothesis import strategies as st
from keras import layers
from scipy.special import expit

import keras_initkit as initkit
from keras_initkit.initializers import DeltaOrthogonal, LecunNormal, LooksLinear, Orthogonal, VarianceScaling

seeds = st.integers(0, 2**31)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, "float32")


def is_orthogonal(matrix):
    gram = matrix.T @ matrix if len(matrix) >= matrix.shape[1] else matrix @ matrix.T
    return np.allclose(gram, np.eye(len(gram)), atol=1e-5)


CONVOLUTIONS = {
    "depthwise": lambda init: layers.DepthwiseConv2D(3, depthwise_initializer=init(layout="depthwise")),
    "separable": lambda init: layers.SeparableConv2D(
        64, 3, depthwise_initializer=init(layout="depthwise"), pointwise_initializer=init()
    ),
    "transposed": lambda init: layers.Conv2DTranspose(16, 3, kernel_initializer=init(layout="transposed")),
    "strided transposed": lambda init: layers.Conv2DTranspose(
        128, 4, 2, kernel_initializer=init(layout="transposed", strides=2)
    ),
    "grouped": lambda init: layers.Conv2D(64, 3, groups=8, kernel_initializer=init(groups=8)),
    "strided": lambda init: layers.Conv2D(32, 4, (2, 1), kernel_initializer=init(strides=(2, 1))),
}


@pytest.mark.parametrize("name", CONVOLUTIONS)
@pytest.mark.parametrize("kind", [LecunNormal, Orthogonal])
def test_a_convolution_keeps_the_variance(name, kind):
    y = to_numpy(CONVOLUTIONS[name](lambda **kernel: kind(seed=0, **kernel))(noise(4, 12, 12, 64)))
    assert y[:, 2:-2, 2:-2].var() == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_fan_out_keeps_the_variance_of_gradients(name):
    def init(**kernel):
        return VarianceScaling(mode="fan_out", **kernel)

    model = keras.Sequential([layers.Conv2D(64, 1), CONVOLUTIONS[name](init)])
    before, after = initkit.diagnose(model, noise(2, 40, 40, 1)).layers
    assert before.gradient_variance / after.gradient_variance == pytest.approx(1, rel=0.2)


def test_orthogonal_attention_keeps_the_variance():
    attention = layers.MultiHeadAttention(8, 8, kernel_initializer=Orthogonal())
    attention.build((None, 5, 64), (None, 5, 64))
    for part in (attention.query_dense, attention.key_dense, attention.value_dense, attention.output_dense):
        assert is_orthogonal(to_numpy(part.kernel).reshape(64, 64))


@pytest.mark.parametrize(("layer", "gates"), [(layers.LSTM, 4), (layers.GRU, 3)])
def test_each_gate_is_orthogonal(layer, gates):
    recurrent = layer(9, recurrent_initializer=Orthogonal(seed=0, blocks=gates))
    recurrent.build((None, 3, 5))
    blocks = np.split(to_numpy(recurrent.cell.recurrent_kernel), gates, axis=1)
    assert all(map(is_orthogonal, blocks))
    assert len({block.tobytes() for block in blocks}) == gates


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.integers(1, 9), st.integers(1, 9), seeds)
def test_delta_orthogonal_is_one_orthogonal_tap(window, inputs, outputs, seed):
    kernel = to_numpy(DeltaOrthogonal(2.0, seed)((*window, inputs, outputs))) / 2
    central = kernel[tuple((size - 1) // 2 for size in window)]
    assert is_orthogonal(central)
    assert np.count_nonzero(kernel) == np.count_nonzero(central)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize("groups", [1, 3])
def test_delta_orthogonal_keeps_each_positions_length_under_same_padding(size, groups):
    x = noise(2, 5, 5, 6)
    conv = layers.Conv2D(
        12, size, padding="same", groups=groups, kernel_initializer=DeltaOrthogonal(groups=groups)
    )
    np.testing.assert_allclose(
        np.linalg.norm(to_numpy(conv(x)), axis=-1), np.linalg.norm(x, axis=-1), rtol=1e-5
    )


@given(st.integers(6, 13), seeds, st.sampled_from([(lambda z: np.maximum(z, 0)), (lambda z: z * expit(z))]))
def test_a_looks_linear_stack_keeps_lengths_and_angles(width, seed, activation):
    x = noise(5, 3)
    y = x @ to_numpy(LooksLinear(seed=seed, mirror="outputs")((3, width)))
    for depth in range(1, 7):
        y = activation(y) @ to_numpy(LooksLinear(seed=seed + depth)((width, width)))
    y = activation(y) @ to_numpy(LooksLinear(seed=seed + 7, mirror="inputs")((width, 8)))
    np.testing.assert_allclose(y @ y.T, x @ x.T, atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "activation", "gain"),
    [(Orthogonal, "tanh", 1.5925), (DeltaOrthogonal, "relu", 2**0.5), (LooksLinear, "leaky_relu", 1 / 1.2)],
)
def test_the_activation_sets_the_gain(kind, activation, gain):
    scaled, plain = (to_numpy(kind(seed=0, **given)((3, 4, 4))) for given in ({"activation": activation}, {}))
    np.testing.assert_allclose(scaled, plain * gain, rtol=1e-4)


@pytest.mark.parametrize(
    ("initializer", "shape", "pinned"),
    [
        (Orthogonal(seed=7, blocks=4), (6, 24), [-0.277649, 0.716872, -0.242919, 0.106488]),
        (DeltaOrthogonal(seed=7, groups=2), (3, 5, 6), [-0.277982, -0.071613, 0.158291, 0.44125]),
        (LooksLinear(seed=7), (3, 5, 7), [-0.770427, 0.260983, 0.770427, -0.260983]),
        (
            Orthogonal(seed=7, layout="transposed", strides=2),
            (2, 3, 4),
            [-0.378493, -0.081684, -0.171823, -0.224719],
        ),
        (
            Orthogonal(seed=7, input_axes=[0], output_axes=[1, 2]),
            (6, 2, 3),
            [-0.277649, -0.371924, 0.415475, 0.151992],
        ),
    ],
)
def test_seeded_values_are_pinned_for_each_arrangement(initializer, shape, pinned):
    clone = type(initializer).from_config(initializer.get_config())
    for values in (to_numpy(initializer(shape)), to_numpy(clone(shape))):
        np.testing.assert_allclose(values[values != 0][::7][:4], pinned, atol=2e-6)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_a_large_draw_takes_little_more_memory_than_its_result(dtype, monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    tracemalloc.start()
    values = LecunNormal().draw((4096, 2048), dtype)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.4 * values.nbytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LecunNormal(layout="transpose"), "`layout`: 'transpose'. Did you mean 'transposed'"),
        (lambda: LecunNormal(groups=0), "`groups`: 0"),
        (lambda: LecunNormal(groups=2, layout="depthwise"), "`groups`: 2. A depthwise"),
        (lambda: LecunNormal(groups=3)((3, 4, 8)), r"`shape`: \(3, 4, 8\). .* 3 parts"),
        (lambda: LecunNormal(strides=(2, 2))((3, 4, 8)), r"`strides`: \[2, 2\]. .* has 1 axes"),
        (lambda: Orthogonal(blocks=4)((3, 9)), r"`shape`: \(3, 9\). .* 4 parts"),
        (lambda: Orthogonal(blocks=2, layout="transposed"), "`blocks`: 2"),
        (lambda: LooksLinear(mirror="input"), "`mirror`: 'input'. Did you mean 'inputs'"),
        (lambda: LooksLinear(activation=keras.ops.abs), r"E\[\(f\(z\) - f\(-z\)\)\^2\] is 0"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
