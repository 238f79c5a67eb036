import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from keras_initkit import fixed_point, gain, variance_map


@given(st.floats(-2, 2), st.floats(0.01, 30), st.floats(-1, 1), st.floats(0.5, 2))
def test_relu_matches_its_closed_form(mean, variance, omega, tau):
    m, s = mean * omega, np.sqrt(variance * tau)
    first = m * stats.norm.cdf(m / s) + s * stats.norm.pdf(m / s)
    second = (m**2 + s**2) * stats.norm.cdf(m / s) + m * s * stats.norm.pdf(m / s)
    mapped = variance_map("relu", mean, variance, omega=omega, tau=tau)
    assert mapped == pytest.approx((first, second - first**2), rel=1e-4, abs=1e-6)


def test_it_predicts_a_wide_random_layer():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 2, (200, 1000))
    y = np.tanh(x @ rng.normal(0, (1.5 / 1000) ** 0.5, (1000, 4000)) + rng.normal(0.3, 0.5, 4000))
    mapped = variance_map("tanh", 0.5, 0.75, tau=1.5, omega_variance=1.5, bias_mean=0.3, bias_variance=0.25)
    assert mapped == pytest.approx((y.mean(), y.var()), abs=0.01)


@pytest.mark.parametrize("activation", ["gelu", "sigmoid", keras.layers.LeakyReLU(0.2)])
def test_it_agrees_with_gain(activation):
    mean, variance = variance_map(activation, 0, 1)
    assert (mean**2 + variance) ** -0.5 == pytest.approx(gain(activation), rel=1e-9)


def test_arguments_broadcast():
    means, variances = np.linspace(-1, 1, 20)[:, None], np.linspace(0, 2, 15)
    mapped = variance_map("linear", means, variances, omega=0.5, tau=3)
    np.testing.assert_allclose(mapped, np.broadcast_arrays(means / 2, 3 * variances), atol=1e-6)


def test_selu_has_klambauers_fixed_point_and_jacobian():
    point = fixed_point("selu", -0.4, 9.0)
    assert (point.mean, point.variance, point.stable) == pytest.approx((0, 1, True), abs=1e-5)
    np.testing.assert_allclose(point.jacobian, [[0, 0.088834], [0, 0.782648]], atol=1e-5)


def test_the_jacobian_is_the_maps_derivative():
    weights = {"omega": 0.4, "tau": 1.5, "omega_variance": 0.5, "bias_mean": 0.3, "bias_variance": 0.1}
    point = fixed_point("tanh", **weights)
    at = np.array([point.mean, point.variance])
    assert variance_map("tanh", *at, **weights) == pytest.approx(at, abs=1e-6)
    up, down = (
        np.array(variance_map("tanh", *(at[:, None] + h * np.eye(2)), **weights)) for h in (1e-3, -1e-3)
    )
    np.testing.assert_allclose(point.jacobian, (up - down) / 2e-3, atol=1e-4)


@pytest.mark.parametrize(("activation", "rate"), [("tanh", 0.461), ("gelu", 1.144), ("relu", 1.0)])
def test_at_its_gain_an_activation_may_attract_or_repel(activation, rate):
    tau = gain(activation) ** 2
    point = fixed_point(activation, *variance_map(activation, 0, 1), tau=tau, omega_variance=tau)
    assert tau * (point.mean**2 + point.variance) == pytest.approx(1, abs=1e-3)
    assert (point.rate, point.stable) == (pytest.approx(rate, abs=1e-3), rate < 1)


@pytest.mark.parametrize(
    ("activation", "tau", "rate"),
    [("tanh", 0.5, 0.5), ("relu", 1, 0.3408), ("linear", 2, 2), ("gelu", 1, 0.25)],
)
def test_a_fixed_point_at_no_variance(activation, tau, rate):
    point = fixed_point(activation, tau=tau)
    assert (point.variance, point.rate) == pytest.approx((0, rate), abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: variance_map("selu", 0, -1), "`variance`: -1"),
        (lambda: variance_map("selu", np.nan, 1), "`mean`: nan"),
        (lambda: variance_map("selu", 0, 1, tau="1"), "`tau`: '1'"),
        (lambda: variance_map("slu", 0, 1), "`activation`: 'slu'. Did you mean"),
        (lambda: variance_map("softmax", 0, 1), "`activation`: 'softmax'. It mixes"),
        (lambda: variance_map("exponential", 0, 1e4), "`activation`: 'exponential'. It is not finite"),
        (lambda: fixed_point("selu", tau=[1, 2]), "numbers, not arrays"),
        (lambda: fixed_point("linear", tau=2, bias_variance=1), "No fixed point"),
        (lambda: fixed_point("linear", bias_variance=1), "No fixed point"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
