"""Each rule on a model that is sick by construction, and on designs that only look sick."""

import keras
import numpy as np
import pytest
from helpers import compiled, data
from keras import initializers, layers, ops
from keras.initializers import Constant, RandomNormal

import keras_initkit as initkit

X, Y = data(rows=64, features=32)


def stack(depth, activation="relu", init="he_normal", /, before=(), head="glorot_uniform", **at_layer_2):
    options = [{"activation": activation, "kernel_initializer": init} for _ in range(depth)]
    options[2] |= at_layer_2
    hidden = [layers.Dense(32, name=f"layer_{i}", **option) for i, option in enumerate(options)]
    last = layers.Dense(3, kernel_initializer=head, name="head")
    return compiled(keras.Sequential([keras.Input((32,)), *before, *hidden, last]))


def residual(blocks, branch, head="glorot_uniform"):
    h = inputs = keras.Input((32,))
    h = layers.Dense(32)(h)
    for _ in range(blocks):
        h = h + branch(layers.Dense(32, "relu", kernel_initializer="he_normal")(h))
    return compiled(keras.Model(inputs, layers.Dense(3, kernel_initializer=head)(h)))


def attention(seed):
    inputs = keras.Input((32,))
    h = layers.Reshape((4, 8))(inputs)
    h = layers.MultiHeadAttention(
        2, 4, kernel_initializer=initkit.initializers.GlorotUniform(seed), name="mha"
    )(h, h)
    return compiled(keras.Model(inputs, layers.Dense(3)(layers.Flatten()(h))))


def functional(outputs_of):
    inputs = keras.Input((32,))
    return compiled(keras.Model(inputs, outputs_of(inputs)))


def two_zero_heads(x):
    h = layers.Dense(32, "relu")(x)
    return layers.Dense(3, kernel_initializer="zeros")(h) + layers.Dense(3, kernel_initializer="zeros")(h)


def masked_logits(fill):
    def outputs_of(x):
        weights = layers.Softmax()(ops.where(np.arange(32) < 5, layers.Dense(32)(x), fill))
        return layers.Dense(3)(layers.Dense(32, "tanh")(weights))

    return functional(outputs_of)


SICK = {
    "one tiny kernel": (
        lambda: stack(5, kernel_initializer=RandomNormal(0, 1e-6)),
        "vanishing_activations",
        "layer_2",
    ),
    "below float32's squares": (
        lambda: stack(5, kernel_initializer=RandomNormal(0, 1e-25)),
        "vanishing_activations",
        "layer_2",
    ),
    "one huge kernel": (
        lambda: stack(5, kernel_initializer=RandomNormal(0, 100)),
        "exploding_activations",
        "layer_2",
    ),
    "above float32's squares": (
        lambda: stack(5, kernel_initializer=RandomNormal(0, 1e22)),
        "exploding_activations",
        "layer_2",
    ),
    "growth up to NaN": (
        lambda: stack(14, "linear", RandomNormal(0, 1e3)),
        "exploding_activations",
        "layer_0",
    ),
    "sigmoids": (lambda: stack(10, "sigmoid", "glorot_uniform"), "vanishing_gradients", "layer_9"),
    "a negative bias": (lambda: stack(5, bias_initializer=Constant(-20)), "dead_units", "layer_2"),
    "dead gelus": (lambda: stack(5, "gelu", bias_initializer=Constant(-20)), "dead_units", "layer_2"),
    "unit normal tanh": (lambda: stack(3, "tanh", RandomNormal(0, 1)), "saturated_units", "layer_0"),
    "a user's own squash": (
        lambda: stack(4, activation=lambda z: 3 * ops.erf(9 * z)),
        "saturated_units",
        "layer_2",
    ),
    "zeros": (lambda: stack(3, "relu", "zeros", head="zeros"), "symmetric_units", "layer_0"),
    "one constant kernel": (
        lambda: stack(5, kernel_initializer=Constant(0.03)),
        "symmetric_units",
        "layer_2",
    ),
    "seeded attention": (lambda: attention(seed=1), "symmetric_units", "mha/query"),
    "a log": (lambda: stack(5, activation=ops.log), "non_finite", "layer_2"),
    "a root at zero": (lambda: stack(5, activation=lambda z: ops.sqrt(z * 0) + z), "non_finite", "layer_2"),
}

HEALTHY = {
    "deep he": lambda: stack(12),
    "a zero head": lambda: stack(4, head="zeros"),
    "one seed for every layer": lambda: stack(4, "relu", initializers.HeNormal(0)),
    "identity kernels": lambda: stack(4, "tanh", "identity"),
    "tiny inputs": lambda: stack(4, before=[layers.Rescaling(1e-5)]),
    "huge inputs": lambda: stack(4, before=[layers.Rescaling(1e3)]),
    "zero branches and head": lambda: residual(
        4, lambda h: layers.Dense(32, kernel_initializer="zeros")(h), "zeros"
    ),
    "faint branches": lambda: residual(4, lambda h: 1e-6 * layers.Dense(32)(h)),
    "two zero heads": lambda: functional(two_zero_heads),
    "logits masked with -inf": lambda: masked_logits(-np.inf),
    "logits masked with -1e9": lambda: masked_logits(-1e9),
    "a confident logistic regression": lambda: functional(
        layers.Dense(3, "sigmoid", kernel_initializer=RandomNormal(0, 9))
    ),
    "unseeded attention": lambda: attention(seed=None),
}


@pytest.mark.parametrize("case", SICK)
def test_the_root_cause_comes_first_at_its_layer(case):
    build, kind, layer = SICK[case]
    findings = initkit.diagnose(build(), X, Y).findings
    assert (findings[0].kind, findings[0].layer) == (kind, layer)
    assert len({finding.kind for finding in findings}) == len(findings)
    assert repr(layer) in findings[0].message
    assert findings[0].message.endswith(findings[0].fix)
    if "float32" in case:
        assert "non_finite" not in [finding.kind for finding in findings]


@pytest.mark.parametrize("case", HEALTHY)
@pytest.mark.filterwarnings("ignore:.*from_logits")
def test_no_false_alarm(case):
    assert initkit.diagnose(HEALTHY[case](), X, Y).findings == []


@pytest.mark.parametrize(
    ("stddev", "picked", "kind"),
    [(0.03, "layer_1?", "vanishing_activations"), (1.0, ["layer_0", "layer_11"], "exploding_activations")],
)
def test_picking_a_few_layers_does_not_hide_the_trouble(stddev, picked, kind):
    report = initkit.diagnose(stack(12, "relu", RandomNormal(0, stddev)), X, Y, layers=picked)
    assert (len(report.layers), report.findings[0].kind) == (2, kind)


def test_gradients_that_explode_alone():
    findings = initkit.diagnose(stack(90, "tanh", initkit.initializers.VarianceScaling(7.0)), X).findings
    assert [finding.kind for finding in findings] == ["exploding_gradients"]


def test_a_growing_residual_stream_is_told_to_normalize():
    finding = initkit.diagnose(
        residual(20, lambda h: layers.Dense(32, kernel_initializer="he_normal")(h)), X
    ).findings[0]
    assert finding.kind == "exploding_activations"
    assert "LayerNormalization" in finding.fix


@pytest.mark.parametrize(("spoil", "cause"), [("x", "the input holds them"), ("y", "NaN among the targets")])
def test_a_nan_in_the_data_is_blamed_on_the_data(spoil, cause):
    arrays = {"x": X.copy(), "y": X[:, :3].copy()}
    arrays[spoil][5, 1] = np.nan
    (finding,) = initkit.diagnose(compiled(stack(3), loss="mse"), **arrays).findings
    assert (finding.kind, finding.layer) == ("non_finite", "layer_0" if spoil == "x" else "head")
    assert cause in finding.message


@pytest.mark.parametrize(
    ("activation", "init"),
    [
        ("relu", RandomNormal(0, 0.01)),
        ("silu", RandomNormal(0, 0.01)),
        ("relu", RandomNormal(0, 1)),
        ("tanh", RandomNormal(0, 1)),
        ("sigmoid", "glorot_uniform"),
    ],
)
def test_the_suggested_line_mends_the_model(activation, init):
    fix = initkit.diagnose(stack(10, activation, init), X, Y).findings[0].fix
    options = {"activation": activation} | eval(f"dict({fix})")
    assert (
        initkit.diagnose(stack(10, options["activation"], options["kernel_initializer"]), X, Y).findings == []
    )
