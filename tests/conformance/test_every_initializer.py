import json

import keras
import numpy as np
import pytest
from conformance.catalog import INITIALIZERS, lowest_rank
from helpers import to_numpy
from hypothesis import given
from hypothesis import strategies as st

pytestmark = pytest.mark.parametrize("kind", INITIALIZERS)


@given(data=st.data(), seed=st.integers(0, 2**31))
def test_a_seed_makes_a_pure_function_that_survives_its_config(kind, data, seed):
    shape = tuple(data.draw(st.lists(st.integers(1, 7), min_size=lowest_rank(kind), max_size=4)))
    initializer = kind(seed=np.int64(seed))
    clone = keras.initializers.deserialize(json.loads(json.dumps(keras.initializers.serialize(initializer))))
    values = to_numpy(initializer(shape))
    assert values.shape == shape
    np.testing.assert_array_equal(to_numpy(initializer(shape)), values)
    np.testing.assert_array_equal(to_numpy(clone(shape)), values)


def test_unseeded_draws_differ_and_follow_the_keras_seed(kind):
    def kernels():
        keras.utils.set_random_seed(1)
        attention = keras.layers.MultiHeadAttention(4, 4, kernel_initializer=kind())
        attention.build((None, 3, 8), (None, 3, 8))
        return [to_numpy(weight).tobytes() for weight in attention.weights if weight.name == "kernel"]

    assert len(set(kernels())) == 4
    assert kernels() == kernels()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_precision_is_the_rounded_float32_draw(kind, dtype):
    half, single = kind(seed=0)((3, 9, 5), dtype), kind(seed=0)((3, 9, 5))
    assert keras.backend.standardize_dtype(half.dtype) == dtype
    assert bool(keras.ops.all(half == keras.ops.cast(single, dtype)))


def test_an_empty_shape(kind):
    shape = (1,) * (lowest_rank(kind) - 2) + (0, 3)
    assert tuple(kind()(shape).shape) == shape
