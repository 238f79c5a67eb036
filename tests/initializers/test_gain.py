import math

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import keras_initkit as initkit

REFERENCES = {
    "linear": lambda z: z,
    "relu": lambda z: max(z, 0),
    "relu6": lambda z: min(max(z, 0), 6),
    "tanh": math.tanh,
    "sigmoid": special.expit,
    "gelu": lambda z: z * special.ndtr(z),
    "silu": lambda z: z * special.expit(z),
    "mish": lambda z: z * math.tanh(math.log1p(math.exp(z))),
    "elu": lambda z: z if z > 0 else math.expm1(z),
    "hard_tanh": lambda z: min(max(z, -1), 1),
    "hard_shrink": lambda z: z * (abs(z) > 0.5),
    "exponential": math.exp,
}


@pytest.mark.parametrize("name", REFERENCES)
def test_gain_matches_adaptive_integration(name):
    def integrand(z):
        return REFERENCES[name](z) ** 2 * stats.norm.pdf(z)

    expected = integrate.quad(integrand, -12, 12, points=[-1, -0.5, 0, 0.5, 1, 6])[0] ** -0.5
    assert initkit.gain(name) == pytest.approx(expected, rel=1e-6)
    assert initkit.gain(keras.activations.get(name)) == pytest.approx(expected, rel=1e-6)


@given(st.floats(0, 2, width=32, allow_subnormal=False))
def test_leaky_relu_has_hes_closed_form(slope):
    assert initkit.gain(keras.layers.LeakyReLU(slope)) == pytest.approx(math.sqrt(2 / (1 + slope**2)))


def test_an_unbuilt_layer_stays_unbuilt():
    layer = keras.layers.PReLU(keras.initializers.Constant(0.5), dtype="mixed_bfloat16")
    assert initkit.gain(layer) == pytest.approx(math.sqrt(2 / 1.25))
    assert not layer.built


def test_a_built_prelu_counts_its_learned_slopes():
    layer = keras.layers.PReLU(shared_axes=[1])
    layer.build((None, 5, 2))
    layer.set_weights([np.array([[0.0, 1.0]])])
    assert initkit.gain(layer) == pytest.approx(math.sqrt(2 / 1.5))


def test_gain_works_while_a_model_is_built_symbolically():
    class Late(keras.layers.Layer):
        def build(self, shape):
            self.gain = initkit.gain("tanh")

        def call(self, x):
            return x

    class Outer(keras.layers.Layer):
        def __init__(self):
            super().__init__()
            self.late = Late()

        def call(self, x):
            return self.late(x)

    outer = Outer()
    outer(keras.Input((3,)))
    assert outer.late.gain == pytest.approx(1.5925, abs=1e-4)


@pytest.mark.parametrize(
    ("activation", "message"),
    [
        ("rleu", "'rleu'.*Did you mean 'relu'"),
        ("softmax", "'softmax'.*elementwise"),
        ("glu", "'glu'.*elementwise"),
        (3, "3.*Pass a name"),
        (keras.layers.ReLU, "ReLU.*Pass a name"),
        (keras.ops.zeros_like, "not zero everywhere"),
        (keras.ops.log, "nan.*finite"),
    ],
)
def test_bad_activations(activation, message):
    with pytest.raises(ValueError, match=f"`activation`: .*{message}"):
        initkit.gain(activation)
