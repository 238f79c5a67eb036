import json
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import run_python, to_numpy
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from keras_initkit import initializers

ALL = [getattr(initializers, name) for name in initializers.__all__]
every_initializer = pytest.mark.parametrize("kind", ALL)
shapes = st.lists(st.integers(1, 7), min_size=2, max_size=4).map(tuple)


@pytest.mark.parametrize(
    ("initializer", "variance", "distribution"),
    [
        (initializers.GlorotNormal(0), 2 / (360 + 900), stats.truncnorm(-2, 2)),
        (initializers.GlorotUniform(0), 2 / (360 + 900), stats.uniform(-1, 2)),
        (initializers.HeNormal(0), 2 / 360, stats.truncnorm(-2, 2)),
        (initializers.HeUniform(0), 2 / 360, stats.uniform(-1, 2)),
        (initializers.LecunNormal(0), 1 / 360, stats.truncnorm(-2, 2)),
        (initializers.LecunUniform(0), 1 / 360, stats.uniform(-1, 2)),
        (initializers.HeNormal(0, activation="gelu"), 1.5335**2 / 360, stats.truncnorm(-2, 2)),
        (initializers.GlorotUniform(0, keras.ops.tanh), 1.5925**2 / 630, stats.uniform(-1, 2)),
        (initializers.VarianceScaling(3, "fan_out", "untruncated_normal", 0), 3 / 900, stats.norm()),
    ],
)
def test_variance_and_shape_of_the_distribution(initializer, variance, distribution):
    values = to_numpy(initializer((3, 3, 40, 100))).ravel()
    assert isinstance(initializer, keras.initializers.VarianceScaling)
    assert values.var() == pytest.approx(variance, rel=0.02)
    assert stats.kstest(values / variance**0.5 * distribution.std(), distribution.cdf).pvalue > 1e-3


def test_the_chunks_of_a_large_draw_are_independent():
    values = to_numpy(initializers.HeNormal(0)((4, 1 << 18)))
    assert np.abs(np.corrcoef(values) - np.eye(4)).max() < 0.01


@given(shapes, st.integers(-(2**70), 2**70), st.floats(0.1, 3))
def test_orthogonal_is_orthogonal(shape, seed, gain):
    matrix = to_numpy(initializers.Orthogonal(gain, seed)(shape)).reshape(-1, shape[-1]) / gain
    gram = matrix.T @ matrix if len(matrix) >= shape[-1] else matrix @ matrix.T
    np.testing.assert_allclose(gram, np.eye(len(gram)), atol=1e-5)


def test_orthogonal_is_uniform_over_the_group():
    draws = np.array([to_numpy(initializers.Orthogonal(seed=seed)((3, 3))) for seed in range(1000)])
    for entry in draws.reshape(-1, 9).T:  # A coordinate of a point on the sphere is uniform.
        assert stats.kstest(entry, stats.uniform(-1, 2).cdf).pvalue > 1e-3
    assert abs(np.linalg.det(draws).mean()) < 0.1


@every_initializer
@given(shape=shapes, seed=st.integers(0, 2**31))
def test_a_seed_makes_a_pure_function_that_survives_its_config(kind, shape, seed):
    initializer = kind(seed=np.int64(seed))
    clone = keras.initializers.deserialize(json.loads(json.dumps(keras.initializers.serialize(initializer))))
    values = to_numpy(initializer(shape))
    assert values.shape == shape
    np.testing.assert_array_equal(to_numpy(initializer(shape)), values)
    np.testing.assert_array_equal(to_numpy(clone(shape)), values)


@every_initializer
def test_seeded_values_are_pinned_for_every_backend_and_release(kind):
    pinned = json.loads(Path(__file__).with_name("pinned.json").read_text())[kind.__name__]
    values = to_numpy(kind(seed=7)((600, 500))).ravel()[::49999]
    np.testing.assert_allclose(values, pinned, rtol=0, atol=1e-6 if "Orthogonal" in kind.__name__ else 0)


@every_initializer
def test_unseeded_draws_differ_and_follow_the_keras_seed(kind):
    def kernels():
        keras.utils.set_random_seed(1)
        attention = keras.layers.MultiHeadAttention(2, 4, kernel_initializer=kind())
        attention.build((None, 3, 8), (None, 3, 8))
        return [to_numpy(weight).tobytes() for weight in attention.weights if weight.name == "kernel"]

    assert len(set(kernels())) == 4
    assert kernels() == kernels()


@every_initializer
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_the_rounded_float32_draw(kind, dtype):
    half, single = kind(seed=0)((9, 5), dtype), kind(seed=0)((9, 5))
    assert keras.backend.standardize_dtype(half.dtype) == dtype
    assert bool(keras.ops.all(half == keras.ops.cast(single, dtype)))


@every_initializer
def test_an_empty_shape(kind):
    assert tuple(kind()((0, 3)).shape) == (0, 3)


def test_einsum_dense_gets_its_true_fan_in():
    layer = keras.layers.EinsumDense("ab,bcd->acd", (16, 32), kernel_initializer=initializers.HeNormal())
    layer.build((None, 100))
    assert to_numpy(layer.kernel).var() == pytest.approx(2 / 100, rel=0.03)


def test_a_model_loads_in_a_new_process_without_its_activations_code(tmp_path):
    kernels = [kind(seed=1) for kind in ALL] + [initializers.HeNormal(1, lambda z: z * keras.ops.sin(z))]
    layers = [keras.layers.Dense(4, kernel_initializer=initializer) for initializer in kernels]
    keras.Sequential([keras.Input((4,)), *layers]).save(tmp_path / "model.keras")
    code = """
        import sys, keras, keras_initkit
        for layer in keras.saving.load_model(sys.argv[1]).layers:
            print(bool(keras.ops.all(keras.ops.equal(layer.kernel, layer.kernel_initializer((4, 4))))))
    """
    assert run_python(code, tmp_path / "model.keras").split() == ["True"] * len(layers)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: initializers.VarianceScaling(-1), "`scale`: -1. Pass a positive"),
        (lambda: initializers.VarianceScaling(float("nan")), "`scale`: nan. Pass a positive"),
        (lambda: initializers.VarianceScaling(mode="FAN_IN"), "`mode`: 'FAN_IN'. Did you mean 'fan_in'"),
        (lambda: initializers.VarianceScaling(distribution="x"), "`distribution`: 'x'. Use one of"),
        (lambda: initializers.HeNormal(activation="rleu"), "`activation`: 'rleu'. Did you mean"),
        (lambda: initializers.HeNormal(seed=0.5), "`seed`: 0.5. Pass an integer"),
        (lambda: initializers.HeNormal()((2, 2), "int32"), "`dtype`: 'int32'. .*float32"),
        (lambda: initializers.HeNormal()((None, 2)), r"`shape`: \(None, 2\). Give every axis"),
        (lambda: initializers.Orthogonal(gain="relu"), "`gain`: 'relu'. Pass a positive"),
        (lambda: initializers.Orthogonal()((3,)), r"`shape`: \(3,\). .*two axes"),
    ],
)
def test_bad_arguments_name_the_argument_the_value_and_the_remedy(call, message):
    with pytest.raises(ValueError, match=message):
        call()
