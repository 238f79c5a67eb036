import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import to_numpy
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from keras_initkit import initializers

PINNED = json.loads(Path(__file__).with_name("pinned.json").read_text())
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


@pytest.mark.parametrize("name", PINNED)
def test_seeded_values_are_pinned_for_every_backend_and_release(name):
    values = to_numpy(getattr(initializers, name)(seed=7)((600, 500))).ravel()[::49999]
    np.testing.assert_allclose(
        values, PINNED[name], rtol=0, atol=1e-6 if re.search("Orthogonal|Linear", name) else 0
    )


def test_einsum_dense_gets_its_true_fan_in():
    layer = keras.layers.EinsumDense("ab,bcd->acd", (16, 32), kernel_initializer=initializers.HeNormal())
    layer.build((None, 100))
    assert to_numpy(layer.kernel).var() == pytest.approx(2 / 100, rel=0.03)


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
